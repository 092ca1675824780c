package converge

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/ensure/ensure/internal/retry"
)

// DefaultWaitLimit limits a wait whose call has no Timeout, and whose context has no deadline.
const DefaultWaitLimit = 10 * time.Minute

// BeginWait says that the call is now watching something that goes on without it, such as a rollout. From then on
// it outlasts a server that is away until its deadline, and a denial for half a minute. Returning a Wait does the
// same, so BeginWait is only for the requests before that. It does nothing in a dry run.
func BeginWait(ctx context.Context) {
	if r := runOf(ctx); !r.DryRun {
		r.watching.Store(true)
	}
}

// IsDryRun reports whether ctx belongs to a dry run. It is for work that is no write, but that only a real run needs.
func IsDryRun(ctx context.Context) bool { return runOf(ctx).DryRun }

// Repeating reports whether the call has paused for a retry or a wait, and so must not reuse an earlier read.
func Repeating(ctx context.Context) bool { return runOf(ctx).repeating.Load() }

// Poll repeats attempt as the engine repeats a plan, with a budget of its own. It is for a wait or a retry in
// the middle of a read or a write, where starting over would cost too much. Its error is final.
func Poll(ctx context.Context, attempt func() Outcome) error {
	if err := runOf(ctx).newLoop().repeat(ctx, attempt); err != nil {
		return retry.Because(retry.Never, err)
	}
	return nil
}

// loop is the one place that waits and retries.
type loop struct {
	*run
	start  time.Time
	budget retry.Budget
	polls  int
	begun  bool // the loop has had to wait, which is as if BeginWait had been called

	progress Progress // of the latest attempt that was a wait
	failure  error    // of the latest attempt, if that failed

	shown   Progress // in the latest event
	shownAt time.Time
}

func (r *run) newLoop() *loop {
	return &loop{run: r, start: time.Now(), budget: retry.Budget{Timeout: r.RetryTimeout}}
}

// repeat calls attempt until it succeeds, fails for good, or runs out of time. It starts no attempt after ctx has ended.
func (l *loop) repeat(ctx context.Context, attempt func() Outcome) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	for {
		outcome := attempt()
		switch {
		case outcome.Succeeded():
			return nil
		case ctx.Err() != nil && errors.Is(outcome.Err, ctx.Err()):
			return l.cutShort(outcome.Err)
		case outcome.Err != nil && outcome.Retry == retry.Never:
			return outcome.Err
		}
		pause, err := l.next(ctx, outcome)
		if err != nil {
			return err
		}
		l.repeating.Store(true)
		if l.sleep(ctx, pause); ctx.Err() != nil {
			return l.cutShort(ctx.Err())
		}
	}
}

// sleep lets Call.Wake shorten the pause before a poll, but not the pause after a failure.
func (l *loop) sleep(ctx context.Context, pause time.Duration) {
	const shortest = 20 * time.Millisecond // so that a burst of changes leads to one poll
	wake, start := l.Wake, time.Now()
	if l.failure != nil {
		wake = nil
	}
	for end := time.After(pause); ; {
		select {
		case <-ctx.Done():
			return
		case <-end:
			return
		case <-wake:
			wake, end = nil, time.After(min(pause, shortest)-time.Since(start))
		}
	}
}

// next returns the pause before the next attempt, or the error if there is to be none.
func (l *loop) next(ctx context.Context, outcome Outcome) (time.Duration, error) {
	if l.failure = outcome.Err; outcome.Err == nil {
		longest := time.Second / 2
		if l.SlowPolls {
			longest = 10 * time.Second
		}
		l.budget.ResetCounts()
		l.progress, l.polls = outcome.Wait, l.polls+1
		pause := max(retry.Backoff(l.polls, 50*time.Millisecond, longest), l.progress.Pause)
		if l.Schedule != nil {
			pause = l.Schedule(pause)
		}
		return l.wait(ctx, l.progress, pause)
	}

	waiting := l.begun || l.watching.Load()
	attempt, pause := l.budget.Count(outcome.Retry)
	if outcome.Retry.UntilDeadline(waiting) {
		return l.wait(ctx, Progress{Text: outcome.Err.Error(), Done: l.progress.Done, Total: l.progress.Total}, pause)
	}
	if err := l.budget.Spent(outcome.Retry, outcome.Err, waiting); err != nil {
		return 0, err
	}
	if l.shown = (Progress{}); ctx.Err() == nil {
		l.retrying(ctx, outcome.Err, attempt, pause)
	}
	return pause, nil
}

// wait applies the default limit to a pause, and tells the user what was seen if that is news.
func (l *loop) wait(ctx context.Context, seen Progress, pause time.Duration) (time.Duration, error) {
	const reminder = 30 * time.Second
	l.begun, seen.Pause = true, 0
	if _, hasDeadline := ctx.Deadline(); !hasDeadline {
		limit := DefaultWaitLimit + l.progress.Extra
		if pause = min(pause, limit-time.Since(l.start)); pause <= 0 {
			l.timedOut.Store(true)
			return 0, l.cutShort(fmt.Errorf("%w after %s", context.DeadlineExceeded, limit))
		}
	}
	if ctx.Err() == nil && (seen != l.shown || time.Since(l.shownAt) >= reminder) {
		l.shown, l.shownAt = seen, time.Now()
		l.waiting(ctx, seen)
	}
	return pause, nil
}

// cutShort adds what was last seen to the error of a call that ran out of time. It only quotes the last
// failure: that would have been retried, so the call's error must not match its sentinel.
func (l *loop) cutShort(end error) error {
	var seen []string
	if l.progress.Pending() {
		seen = append(seen, l.progress.Text)
	}
	if l.failure != nil && l.failure.Error() != end.Error() {
		seen = append(seen, l.failure.Error())
	}
	if len(seen) == 0 {
		return end
	}
	return fmt.Errorf("%w; last seen: %s", end, strings.Join(seen, "; and then: "))
}
