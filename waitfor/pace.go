package waitfor

import (
	"math/rand/v2"
	"sync/atomic"
	"time"
)

// pace bounds the pause between polls. Within the bounds, the pause is a tenth of the time waited so far,
// so that polling adds at most a tenth to the time that the awaited event takes. The zero pace has no pause.
type pace struct {
	floor, ceiling time.Duration
	crowd          *crowd // if not nil, the pause grows past the ceiling when the crowd is large
}

var (
	// fastPace is for a poll that costs microseconds and that no other program notices.
	fastPace = pace{time.Millisecond, 22 * time.Millisecond, &unwatched}
	// watchedPace is for a leaf that events wake, in case an event is missed.
	watchedPace = pace{time.Millisecond, 200 * time.Millisecond, &watched}
	// partlyWatchedPace is for a leaf that events wake in most cases, but not in all.
	partlyWatchedPace = pace{fastPace.floor, fastPace.ceiling, &watched}
	// callbackPace is for the caller's own code, whose cost is unknown.
	callbackPace = pace{floor: 50 * time.Millisecond, ceiling: time.Second}
	// slowPace is for a poll that another host or a server notices.
	slowPace = pace{floor: 250 * time.Millisecond, ceiling: time.Second}
)

const (
	// quietPeriod is how long text must stay unchanged before an unterminated line counts as complete.
	quietPeriod = 250 * time.Millisecond
	// forever is a limit that is never reached, but that does not overflow when added to a time.
	forever = 100 * 365 * 24 * time.Hour
)

// slowedFor lengthens the pause, so that polls that each take cost use at most a tenth of the time.
func (p pace) slowedFor(cost time.Duration) pace {
	p.floor = max(p.floor, min(9*cost, 2*time.Second))
	p.ceiling = max(p.ceiling, p.floor)
	return p
}

// pause returns the pause after a time of waiting.
func (p pace) pause(waited time.Duration) time.Duration {
	return min(max(waited/10, p.floor), p.ceiling)
}

// crowd counts leaves of all the waits in the process, which share one rate of polls.
type crowd struct {
	size           atomic.Int64
	pollsPerSecond int64
}

var (
	unwatched = crowd{pollsPerSecond: 4000}
	// Events wake the leaves of this crowd, so polling them less often seldom delays a wait.
	watched = crowd{pollsPerSecond: 500}
)

// join moves a leaf to a crowd, or out of its crowd if c is nil.
func (n *node) join(c *crowd) {
	if n.crowd != nil {
		n.crowd.size.Add(-1)
	}
	if n.crowd = c; c != nil {
		c.size.Add(1)
	}
}

// turn returns when a member may poll again, which is no sooner than its own pause allows.
func (c *crowd) turn(now time.Time, pause time.Duration) time.Time {
	const longest, tick = 5 * time.Second, 20 * time.Millisecond
	share := min(time.Duration(c.size.Load())*time.Second/time.Duration(c.pollsPerSecond), longest)
	if share <= max(pause, 2*tick) {
		return now.Add(max(pause, share))
	}
	// Waking the process costs more than a poll, so polls fall on common ticks. Jitter spreads the members
	// that started together over the ticks.
	turn := now.Add(max(pause, share-rand.N(share/4))) //nolint:gosec // jitter
	return turn.Add(-time.Duration(turn.UnixNano()) % tick)
}

// nextPoll returns when a leaf that does not hold is due again.
func (w *wait) nextPoll(leaf *node) time.Time {
	now, p := time.Now(), leaf.last.pace
	if w.interval > 0 {
		return now.Add(min(w.interval, forever))
	}
	pause := p.pause(now.Sub(w.start))
	if !w.shares {
		return now.Add(pause)
	}
	if leaf.join(p.crowd); p.crowd == nil {
		return now.Add(pause)
	}
	return p.crowd.turn(now, pause)
}

func earliest(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}
