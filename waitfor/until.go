package waitfor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/ensure/ensure/internal/errs"
)

// ErrAborted means that [Options.Abort] ended the wait. Test for it with [errors.Is].
var ErrAborted = errors.New("aborted")

// Options adjusts one wait. A nil *Options means the zero value.
type Options struct {
	// Timeout limits the wait. Zero means the context's deadline, or 5 minutes if the context has none. A
	// negative value means that only the context limits the wait.
	Timeout time.Duration

	// Delay is a pause before the first poll. It counts toward Timeout.
	Delay time.Duration

	// Interval is a fixed pause between polls. Zero means that the pause adapts: it is a few milliseconds
	// while polls are cheap and local, and up to a second when a poll reaches another host or completes a
	// connection. A file event or new output ends an adaptive pause early. When hundreds of conditions are
	// awaited in one process, their adaptive pauses grow, so that they share a limited rate of polls.
	Interval time.Duration

	// Message replaces the text of the timeout error.
	Message string

	// Abort is a second condition. When it holds, the awaited condition is polled one last time, and if that
	// poll does not succeed, the wait ends with [ErrAborted]. An error from Abort has the same effect, and the
	// wait's error wraps it, so a [Func] can give its reason by returning an error.
	Abort Condition

	// Logger receives a progress record every few seconds, and the result's warnings. Records never include a
	// pattern, because a wait on the same log would then match its own record. Nil means no logging.
	Logger *slog.Logger

	// OnAttempt is called after each poll, on the goroutine that called [Until].
	OnAttempt func(Result)
}

// Result is the state of a wait. It is filled in even when an error is returned.
type Result struct {
	// Met means that the condition held.
	Met bool `json:"met"`

	// Elapsed is the time since the call began. In JSON it is in nanoseconds.
	Elapsed time.Duration `json:"elapsed"`

	// Attempts counts the polls.
	Attempts int `json:"attempts"`

	// Detail says what the last poll saw, if the condition did not hold. It is meant for people to read.
	Detail string `json:"detail,omitempty"`

	// Groups holds the text of a pattern's capture groups, without the whole match. A group that took no part
	// in the match is empty. NamedGroups holds the groups that have names.
	Groups      []string          `json:"groups,omitempty"`
	NamedGroups map[string]string `json:"namedGroups,omitempty"`

	// AnyIndexes says which condition of an [Any] held, by its index. There is one index for each Any that
	// made the wait succeed, in the order in which they are written: Any{a, Any{b, c}} gives [0] if a held, and
	// [1 0] if b held.
	AnyIndexes []int `json:"anyIndexes,omitempty"`

	// Warnings says what the wait could not check, although it succeeded. For example, [Drained] needs a
	// privilege to see the connections that NAT forwards.
	Warnings []string `json:"warnings,omitempty"`
}

const (
	defaultTimeout = 5 * time.Minute
	lastPollTime   = 50 * time.Millisecond // the time limit of the poll at the deadline
	abortPollTime  = time.Second           // the time limit of the poll after Abort has come to hold
)

// Until polls a condition until it holds. The first poll is immediate, and the last poll starts at the
// deadline. The last poll may run up to 50 ms past [Options.Timeout], but never past the end of the
// context.
//
// A timeout matches [context.DeadlineExceeded], and its text says what was awaited and what the last poll
// saw. An invalid condition or option is an [ensure.InvalidError], which is returned before any waiting.
func Until(ctx context.Context, condition Condition, opts *Options) (Result, error) {
	opts = cmp.Or(opts, &Options{})
	start := time.Now()
	pollCtx, cancel, lastPoll := limit(ctx, start, opts.Timeout)
	defer cancel()
	w := newWait(pollCtx, start, opts.Interval, true)
	defer w.close()

	w.checkNotNegative("delay", opts.Delay)
	w.checkNotNegative("interval", opts.Interval)
	l := loop{
		wait: w, goal: w.prepare(pollCtx, "", condition), abort: &node{}, lastPoll: lastPoll, cancel: cancel,
		progress: progress{opts: opts, condition: condition, start: start},
	}
	if opts.Abort != nil {
		l.abort = w.prepare(pollCtx, "abort", opts.Abort)
	}
	what := "wait for " + describe(condition, true)
	if err := w.err(); err != nil && ended(pollCtx) == nil {
		return l.progress.result(observation{}), errs.About(what, err)
	}

	_ = Sleep(pollCtx, min(opts.Delay, time.Until(lastPoll))) // the loop handles a context that has ended
	seen := l.run(pollCtx)
	var err error
	switch {
	case seen.met || seen.fatal != nil:
		err = errs.About(what, seen.fatal)
	case l.aborted != nil:
		err = errs.About(what, abortError(opts.Abort, *l.aborted, seen))
	default:
		err = errs.About(what, timeoutError(ctx, start, seen))
		if opts.Message != "" && !errors.Is(ctx.Err(), context.Canceled) {
			err = errs.Reword(err, opts.Message)
		}
	}
	return l.progress.result(seen), err
}

// Check polls a condition once. A condition that does not hold is not an error: [Result.Met] is false, and
// [Result.Detail] says why. A file that cannot be accessed is an error, and so is an invalid condition.
func Check(ctx context.Context, condition Condition) (Result, error) {
	start := time.Now()
	pollCtx, cancel := context.WithCancel(ctx)
	defer cancel()
	w := newWait(pollCtx, start, 0, false)
	defer w.close()

	l := loop{
		wait: w, goal: w.prepare(pollCtx, "", condition), abort: &node{}, lastPoll: start, cancel: cancel,
		progress: progress{opts: &Options{}, start: start},
	}
	var seen observation
	err := w.err()
	if err == nil {
		seen = l.run(pollCtx)
	}
	if seen.pollFailed {
		err = errs.Reword(seen.cause, seen.detail)
	}
	if !seen.met {
		err = cmp.Or(ended(ctx), seen.fatal, err)
	}
	return l.progress.result(seen), errs.About("check "+describe(condition, true), err)
}

// Sleep pauses for d. If the context ends first, Sleep returns the context's error.
func Sleep(ctx context.Context, d time.Duration) error {
	if d > 0 {
		timer := time.NewTimer(d)
		defer timer.Stop()
		select {
		case <-timer.C:
			return nil
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

// limit returns the context that polls run under, and the time at which the last poll is due.
func limit(ctx context.Context, start time.Time, timeout time.Duration) (context.Context, context.CancelFunc, time.Time) {
	lastPoll := start.Add(forever)
	if deadline, ok := ctx.Deadline(); ok {
		// No poll may run past the context's deadline, so the last poll starts just before it.
		lastPoll = deadline.Add(-min(lastPollTime/2, deadline.Sub(start)/10))
	} else if timeout == 0 {
		timeout = defaultTimeout
	}
	if timeout <= 0 {
		pollCtx, cancel := context.WithCancel(ctx)
		return pollCtx, cancel, lastPoll
	}
	deadline := start.Add(min(timeout, forever))
	limited, cancel := context.WithDeadline(ctx, deadline.Add(lastPollTime))
	return limited, cancel, earliest(lastPoll, deadline)
}

// timeoutError returns the error for a wait that ran out of time, or whose context was cancelled.
func timeoutError(ctx context.Context, start time.Time, seen observation) error {
	// The last poll started before the context's deadline. Wait for the deadline, so that the caller
	// finds ctx.Err() set.
	if deadline, ok := ctx.Deadline(); ok && time.Until(deadline) <= lastPollTime/2 {
		<-ctx.Done()
	}
	elapsed := time.Since(start).Round(time.Millisecond)
	if errors.Is(ctx.Err(), context.Canceled) {
		return errs.Reword(context.Canceled, fmt.Sprintf("cancelled after %s%s", elapsed, lastSeen(seen)))
	}
	return errs.Reword(errors.Join(context.DeadlineExceeded, seen.cause), fmt.Sprintf("timed out after %s%s", elapsed, lastSeen(seen)))
}

func abortError(abort Condition, reason, seen observation) error {
	switch {
	case reason.fatal != nil:
		return fmt.Errorf("%w: %w%s", ErrAborted, reason.fatal, lastSeen(seen))
	case len(reason.match.Groups) > 0:
		return fmt.Errorf("%w by %s, which captured %q%s", ErrAborted, describe(abort, true), reason.match.Groups, lastSeen(seen))
	default:
		return fmt.Errorf("%w by %s%s", ErrAborted, describe(abort, true), lastSeen(seen))
	}
}

func lastSeen(seen observation) string {
	if seen.detail == "" {
		return ""
	}
	return "; last seen: " + seen.detail
}
