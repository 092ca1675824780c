package waitfor

import "time"

// pace bounds the pause between polls. Within the bounds, the pause is a tenth of the time waited so far,
// so that polling adds at most a tenth to the time that the awaited event takes.
type pace struct{ floor, ceiling time.Duration }

var (
	// fastPace is for a poll that costs microseconds and that no other program notices.
	fastPace = pace{time.Millisecond, 22 * time.Millisecond}
	// watchedPace is for a watched file, in case a file event is missed.
	watchedPace = pace{time.Millisecond, 200 * time.Millisecond}
	// callbackPace is for the caller's own code, whose cost is unknown.
	callbackPace = pace{50 * time.Millisecond, time.Second}
	// slowPace is for a poll that another host or a server notices.
	slowPace = pace{250 * time.Millisecond, time.Second}
)

const (
	// quietPeriod is how long text must stay unchanged before an unterminated line counts as complete.
	quietPeriod = 250 * time.Millisecond
	// forever is a limit that is never reached, but that does not overflow when added to a time.
	forever = 100 * 365 * 24 * time.Hour
)

// slowedFor lengthens the pause, so that polls that each take cost use at most a tenth of the time.
func (p pace) slowedFor(cost time.Duration) pace {
	floor := max(p.floor, min(9*cost, 2*time.Second))
	return pace{floor, max(p.ceiling, floor)}
}

// after returns when the next poll is due.
func (w *wait) after(p pace) time.Time {
	now := time.Now()
	if w.interval > 0 {
		return now.Add(min(w.interval, forever))
	}
	return now.Add(min(max(now.Sub(w.start)/10, p.floor), p.ceiling))
}

func earliest(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}
