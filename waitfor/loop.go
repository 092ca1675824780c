package waitfor

import (
	"context"
	"slices"
	"time"
)

// pollResult is the outcome of one poll of a leaf.
type pollResult struct {
	leaf *node
	seen observation
	took time.Duration
}

// alarm says when the next poll is due: at a time, unless that is zero, or sooner at a file event.
type alarm struct {
	at   time.Time
	wake <-chan struct{}
}

// loop polls each leaf at the leaf's own pace, and evaluates the conditions whenever a poll ends. Only the
// polls run on other goroutines.
type loop struct {
	goal, abort *node // without Options.Abort, abort is an empty node, which never holds
	lastPoll    time.Time
	progress    progress

	round   int // polls that start together share a round number
	running int
	done    chan pollResult

	aborted *observation
	cancel  context.CancelFunc // ends the running polls
}

// run returns the observation that ended the wait: the goal met, a fatal error, or else the latest
// observation. Every poll has ended when run returns.
func (l *loop) run(ctx context.Context) observation {
	l.done = make(chan pollResult, len(l.goal.leaves)+len(l.abort.leaves))
	defer func() {
		for l.cancel(); l.running > 0; l.running-- {
			<-l.done
		}
	}()
	for {
		// A leaf is polled again if it did not hold, or to confirm that it still holds.
		seen, confirm := l.goal.evaluate()
		if seen.met || seen.fatal != nil {
			return seen
		}
		if l.aborted == nil {
			reason, more := l.abort.evaluate()
			if confirm = append(confirm, more...); reason.met || reason.fatal != nil {
				defer l.beginAbort(reason).Stop()
			}
		}

		due, next := l.schedule(confirm)
		if ended(ctx) != nil {
			due, next = nil, alarm{}
		}
		switch {
		case len(due) > 0:
			l.start(ctx, due)
		case l.running == 0 && next.at.IsZero():
			return seen
		default:
			l.await(ctx, next)
		}
	}
}

// beginAbort schedules one last poll of the goal, and returns the timer that limits that poll.
func (l *loop) beginAbort(reason observation) *time.Timer {
	l.aborted, l.lastPoll = &reason, time.Now()
	for _, leaf := range l.goal.leaves {
		leaf.hadLastPoll = false
	}
	return time.AfterFunc(abortPollTime, l.cancel)
}

// schedule returns the leaves to poll now, and when to call schedule again.
func (l *loop) schedule(confirm []*node) (due []*node, later alarm) {
	leaves := l.goal.leaves
	if l.aborted == nil {
		leaves = slices.Concat(leaves, l.abort.leaves)
	}
	now := time.Now()
	for _, leaf := range leaves {
		next := earliest(leaf.last.next, l.lastPoll)
		switch {
		case leaf.running:
		case slices.Contains(confirm, leaf):
			due = append(due, leaf)
		case leaf.last.met || leaf.hadLastPoll:
		case !next.After(now) || isClosed(leaf.last.wake):
			due = append(due, leaf)
		default:
			if later.at.IsZero() || next.Before(later.at) {
				later.at = next
			}
			// The leaves share one watcher, so all wake channels that are still open are the same channel.
			if later.wake == nil {
				later.wake = leaf.last.wake
			}
		}
	}
	return due, later
}

func (l *loop) start(ctx context.Context, leaves []*node) {
	l.round++
	for _, leaf := range leaves {
		leaf.running, leaf.round, leaf.hadLastPoll = true, l.round, !time.Now().Before(l.lastPoll)
		poll := func() pollResult {
			start := time.Now()
			return pollResult{leaf, leaf.poll(ctx), time.Since(start)}
		}
		if len(l.goal.leaves)+len(l.abort.leaves) == 1 { // a single leaf blocks no other, so it needs no goroutine
			l.finish(ctx, poll())
		} else {
			l.running++
			go func() { l.done <- poll() }()
		}
	}
}

// await returns when a poll ends, when the next poll is due, or when progress must be logged.
func (l *loop) await(ctx context.Context, next alarm) {
	wakeAt, stop := l.progress.nextLog(), ctx.Done()
	if !next.at.IsZero() {
		wakeAt = earliest(wakeAt, next.at)
	} else if l.running > 0 {
		stop = nil // the running polls end with the context, and their results are still needed
	}
	timer := time.NewTimer(time.Until(wakeAt))
	defer timer.Stop()
	select {
	case finished := <-l.done:
		l.running--
		l.finish(ctx, finished)
	case <-timer.C:
		l.progress.log(ctx, l.goal)
	case <-next.wake:
	case <-stop:
	}
}

func (l *loop) finish(ctx context.Context, finished pollResult) {
	leaf := finished.leaf
	leaf.record(finished.seen, finished.took, ended(ctx) != nil)

	// An attempt ends when the goal's polls of this round have ended, unless a leaf must still be confirmed.
	inRound := func(other *node) bool { return other.running && other.round == leaf.round }
	seen, confirm := l.goal.evaluate()
	decided := seen.met || seen.fatal != nil
	if decided || slices.Contains(l.goal.leaves, leaf) && len(confirm) == 0 && !slices.ContainsFunc(l.goal.leaves, inRound) {
		l.progress.attempt(ctx, l.goal, seen)
	}
}
