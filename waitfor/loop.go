package waitfor

import (
	"context"
	"errors"
	"slices"
	"time"
)

// pollResult is the outcome of one poll of a leaf.
type pollResult struct {
	leaf *node
	seen observation
	took time.Duration
}

// loop polls each leaf at the leaf's own pace, and evaluates the conditions whenever polls end. Only the
// polls run on other goroutines.
type loop struct {
	wait        *wait
	goal, abort *node // without Options.Abort, abort is an empty node, which never holds
	lastPoll    time.Time
	progress    progress

	queue   queue
	timer   *time.Timer
	running int
	done    chan pollResult

	round      int         // polls that start together share a round number
	unfinished map[int]int // for each round, how many of the goal's polls are running
	roundEnded bool        // since the goal was last evaluated

	aborted *observation
	cancel  context.CancelFunc // ends the running polls
}

// run returns the observation that ended the wait: the goal met, a fatal error, or else the latest
// observation. Every poll has ended when run returns.
func (l *loop) run(ctx context.Context) observation {
	leaves := slices.Concat(l.goal.leaves, l.abort.leaves)
	l.done, l.unfinished, l.timer = make(chan pollResult, len(leaves)), map[int]int{}, time.NewTimer(forever)
	defer l.stop(leaves)
	if ended(ctx) == nil {
		l.start(ctx, leaves)
	}
	for {
		seen, confirm := l.goal.evaluate()
		// An attempt ends with a round of the goal's polls, unless a leaf must still be confirmed.
		decided := seen.met || seen.fatal != nil
		if decided || l.roundEnded && len(confirm) == 0 {
			l.progress.attempt(ctx, l.goal, seen)
		}
		if l.roundEnded = false; decided {
			return l.goal.explain(seen)
		}
		if l.aborted == nil {
			reason, more := l.abort.evaluate()
			if reason.met || reason.fatal != nil {
				defer l.beginAbort(reason).Stop()
			}
			confirm = append(confirm, more...)
		}

		switch due := l.takeDue(ctx, confirm); {
		case len(due) > 0:
			l.start(ctx, due)
		case l.running == 0 && len(l.queue) == 0:
			return l.goal.explain(seen)
		default:
			l.await(ctx)
		}
		// Polls that have ended together are evaluated together, which keeps a large All linear.
		for range len(l.done) {
			l.finish(ctx, <-l.done)
		}
	}
}

func (l *loop) stop(leaves []*node) {
	l.timer.Stop()
	for l.cancel(); l.running > 0; l.running-- {
		<-l.done
	}
	for _, leaf := range leaves {
		leaf.join(nil)
	}
}

// beginAbort schedules one last poll of the goal, and returns the timer that limits that poll.
func (l *loop) beginAbort(reason observation) *time.Timer {
	l.aborted, l.lastPoll = &reason, time.Now()
	l.wait.aborting.Store(true)
	l.queue.clear()
	for _, leaf := range l.goal.leaves {
		if leaf.hadLastPoll = false; !leaf.running && !leaf.last.met {
			l.queue.schedule(leaf, l.lastPoll)
		}
	}
	return time.AfterFunc(abortPollTime, l.cancel)
}

// takeDue returns the leaves to poll now: those whose pause has ended, and those that must be confirmed.
func (l *loop) takeDue(ctx context.Context, confirm []*node) []*node {
	if ended(ctx) != nil {
		l.queue.clear()
		return nil
	}
	confirm = slices.DeleteFunc(confirm, func(leaf *node) bool { return leaf.running })
	return append(confirm, l.queue.takeDue(time.Now())...)
}

// errGoexit keeps a wait from hanging when the caller's function ends its goroutine, as t.FailNow does.
var errGoexit = errors.New("a condition's function called runtime.Goexit, as t.FailNow does")

func (l *loop) start(ctx context.Context, leaves []*node) {
	l.round++
	for _, leaf := range leaves {
		leaf.running, leaf.woken, leaf.round, leaf.hadLastPoll = true, false, l.round, !time.Now().Before(l.lastPoll)
		if l.running++; leaf.root() == l.goal {
			l.unfinished[l.round]++
		}
	}
	poll := func(leaf *node) {
		start, seen := time.Now(), observation{fatal: errGoexit}
		defer func() { l.done <- pollResult{leaf, seen, time.Since(start)} }()
		seen = leaf.poll(ctx)
	}
	if cap(l.done) == 1 { // a single leaf blocks no other, so it needs no goroutine
		poll(leaves[0])
		l.finish(ctx, <-l.done)
		return
	}
	for _, leaf := range leaves {
		go poll(leaf)
	}
}

// await returns when a poll ends, when the next poll is due, or when progress must be logged.
func (l *loop) await(ctx context.Context) {
	wakeAt, stop := l.progress.nextLog(), ctx.Done()
	if len(l.queue) > 0 {
		wakeAt = earliest(wakeAt, l.queue[0].due)
	} else {
		stop = nil // the running polls end with the context, and their results are still needed
	}
	l.timer.Reset(time.Until(wakeAt))
	select {
	case finished := <-l.done:
		l.finish(ctx, finished)
	case <-l.timer.C:
		l.progress.log(ctx, l.goal)
	case <-l.wait.inbox.filled:
		for _, leaf := range l.wait.inbox.take() {
			if leaf.woken = true; leaf.position != 0 {
				l.queue.schedule(leaf, time.Time{})
			}
		}
	case <-stop:
	}
}

// finish records a poll's result, and schedules the leaf's next poll.
func (l *loop) finish(ctx context.Context, finished pollResult) {
	leaf := finished.leaf
	l.running--
	leaf.record(finished.seen, finished.took, ended(ctx) != nil)
	ofGoal := leaf.root() == l.goal
	if ofGoal {
		if l.unfinished[leaf.round]--; l.unfinished[leaf.round] == 0 {
			delete(l.unfinished, leaf.round)
			l.roundEnded = true
		}
	}

	switch {
	case leaf.last.met || leaf.last.fatal != nil || leaf.hadLastPoll || !ofGoal && l.aborted != nil:
		leaf.join(nil)
	case leaf.woken:
		l.queue.schedule(leaf, time.Time{})
	default:
		l.queue.schedule(leaf, earliest(l.wait.nextPoll(leaf), l.lastPoll))
	}
}
