package waitfor

import (
	"context"
	"slices"
	"time"
)

// look is the outcome of one call of a leaf's probe.
type look struct {
	leaf *node
	seen observation
	took time.Duration
}

// alarm is when the next look is due: at a time, unless that is zero, or sooner at a file event.
type alarm struct {
	at   time.Time
	wake <-chan struct{}
}

// loop looks at each leaf at the leaf's own pace, and judges the conditions whenever a look ends.
// Only the probes run on other goroutines.
type loop struct {
	goal, abort *node // with no Abort, that is an empty node, which never holds
	lastLook    time.Time
	progress    progress

	round   int // the looks that start together have one number
	running int
	done    chan look

	aborted *observation
	cancel  context.CancelFunc // ends the looks
}

// run returns what decided the wait: the goal met, a fatal error, or the last that was seen.
// No look outlives it.
func (l *loop) run(ctx context.Context) observation {
	l.done = make(chan look, len(l.goal.leaves)+len(l.abort.leaves))
	defer func() {
		for l.cancel(); l.running > 0; l.running-- {
			<-l.done
		}
	}()
	for {
		// A look is due for a leaf that did not hold, or to confirm one that did.
		seen, confirm := l.goal.judge()
		if seen.met || seen.fatal != nil {
			return seen
		}
		if l.aborted == nil {
			reason, more := l.abort.judge()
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

// beginAbort gives the goal its one last look, and returns the timer that limits it.
func (l *loop) beginAbort(reason observation) *time.Timer {
	l.aborted, l.lastLook = &reason, time.Now()
	for _, leaf := range l.goal.leaves {
		leaf.hadLastLook = false
	}
	return time.AfterFunc(abortLookTime, l.cancel)
}

// schedule returns the leaves to look at now, and when to ask again.
func (l *loop) schedule(confirm []*node) (due []*node, later alarm) {
	leaves := l.goal.leaves
	if l.aborted == nil {
		leaves = slices.Concat(leaves, l.abort.leaves)
	}
	now := time.Now()
	for _, leaf := range leaves {
		next := earliest(leaf.last.next, l.lastLook)
		switch {
		case leaf.running:
		case slices.Contains(confirm, leaf):
			due = append(due, leaf)
		case leaf.last.met || leaf.hadLastLook:
		case !next.After(now) || isClosed(leaf.last.wake):
			due = append(due, leaf)
		default:
			if later.at.IsZero() || next.Before(later.at) {
				later.at = next
			}
			// The leaves share one watcher, so their channels that are still open are the same one.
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
		leaf.running, leaf.round, leaf.hadLastLook = true, l.round, !time.Now().Before(l.lastLook)
		take := func() look {
			start := time.Now()
			return look{leaf, leaf.probe(ctx), time.Since(start)}
		}
		if len(l.goal.leaves)+len(l.abort.leaves) == 1 { // it holds up nothing, so needs no goroutine
			l.finish(ctx, take())
		} else {
			l.running++
			go func() { l.done <- take() }()
		}
	}
}

// await returns at the end of a look, at next, or when progress is due in the log.
func (l *loop) await(ctx context.Context, next alarm) {
	wakeAt, stop := l.progress.nextLog(), ctx.Done()
	if !next.at.IsZero() {
		wakeAt = earliest(wakeAt, next.at)
	} else if l.running > 0 {
		stop = nil // the looks end with the context, and each has its say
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

func (l *loop) finish(ctx context.Context, finished look) {
	leaf := finished.leaf
	leaf.record(finished.seen, finished.took, ended(ctx) != nil)

	// An attempt is over when the goal's looks of that round are, unless they call for a confirmation.
	inRound := func(other *node) bool { return other.running && other.round == leaf.round }
	seen, confirm := l.goal.judge()
	decided := seen.met || seen.fatal != nil
	if decided || slices.Contains(l.goal.leaves, leaf) && len(confirm) == 0 && !slices.ContainsFunc(l.goal.leaves, inRound) {
		l.progress.attempt(ctx, l.goal, seen)
	}
}
