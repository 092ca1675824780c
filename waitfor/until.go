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

// ErrAborted is matched by the error of a wait that [Options.Abort] ended.
var ErrAborted = errors.New("aborted")

// Options adjusts one wait. A nil *Options means the zero value.
type Options struct {
	// Timeout limits the wait. Zero means the context's deadline, or else 5 minutes. Negative
	// means no limit but the context's.
	Timeout time.Duration

	// Delay comes before the first look, and counts toward Timeout.
	Delay time.Duration

	// Interval is a fixed pause between looks. Zero adapts it: milliseconds while a look is cheap
	// and local, up to a second when it reaches another host or completes a connection, and cut
	// short by file events.
	Interval time.Duration

	// Message replaces the text of the timeout error.
	Message string

	// Abort ends the wait early with [ErrAborted] when it holds, unless one last look finds the
	// awaited condition met after all. So does an error from it, which is then wrapped: a [Func]
	// can give its reason that way.
	Abort Condition

	// Logger is told of progress every few seconds, but never of a pattern, which a wait on the
	// same log would then find. Nil is silent.
	Logger *slog.Logger

	// OnAttempt is called after each look, on the goroutine of the wait.
	OnAttempt func(Result)
}

// Result is how a wait stands. It is filled in beside an error, too.
type Result struct {
	// Met means that the condition held.
	Met bool `json:"met"`

	// Elapsed is the time since the call began. In JSON it is in nanoseconds.
	Elapsed time.Duration `json:"elapsed"`

	// Attempts counts the looks.
	Attempts int `json:"attempts"`

	// Detail says, for people, what the last look saw if the condition did not hold.
	Detail string `json:"detail,omitempty"`

	// Groups holds a pattern's captures, without the whole match; one that took no part is empty.
	// NamedGroups holds those that have names.
	Groups      []string          `json:"groups,omitempty"`
	NamedGroups map[string]string `json:"namedGroups,omitempty"`
}

const (
	defaultTimeout = 5 * time.Minute
	lastLookTime   = 50 * time.Millisecond // what a look at the deadline is given
	abortLookTime  = time.Second           // and one after Abort has come true
)

// Until waits for a condition. The first look is immediate, and the last is at the deadline: it may
// run up to 50 ms past [Options.Timeout], but never past the end of the context.
//
// A timeout matches [context.DeadlineExceeded], and says what was awaited and what was last seen.
// Bad input is [ensure.ErrInvalid], before any waiting.
func Until(ctx context.Context, condition Condition, opts *Options) (Result, error) {
	opts = cmp.Or(opts, &Options{})
	start := time.Now()
	looks, cancel, lastLook := limit(ctx, start, opts.Timeout)
	defer cancel()
	w := newWait(looks, start, opts.Interval, true)
	defer w.close()

	w.checkNotNegative("delay", opts.Delay)
	w.checkNotNegative("interval", opts.Interval)
	l := loop{
		goal: w.prepare(looks, "", condition), abort: &node{}, lastLook: lastLook, cancel: cancel,
		progress: progress{opts: opts, condition: condition, start: start},
	}
	if opts.Abort != nil {
		l.abort = w.prepare(looks, "abort", opts.Abort)
	}
	what := "wait for " + describe(condition, true)
	if err := w.err(); err != nil && ended(looks) == nil {
		return l.progress.result(observation{}), errs.About(what, err)
	}

	_ = Sleep(looks, min(opts.Delay, time.Until(lastLook))) // the loop sees to an ended context
	seen := l.run(looks)
	var err error
	switch {
	case seen.met || seen.fatal != nil:
		err = errs.About(what, seen.fatal)
	case l.aborted != nil:
		err = errs.About(what, abortion(opts.Abort, *l.aborted, seen))
	default:
		err = errs.About(what, timeout(ctx, start, seen))
		if opts.Message != "" && !errors.Is(ctx.Err(), context.Canceled) {
			err = errs.Reword(err, opts.Message)
		}
	}
	return l.progress.result(seen), err
}

// Check looks once. A condition that does not hold is no error: [Result.Met] is false, and
// [Result.Detail] says why. A file that cannot be looked at is an error, as is bad input.
func Check(ctx context.Context, condition Condition) (Result, error) {
	start := time.Now()
	looks, cancel := context.WithCancel(ctx)
	defer cancel()
	w := newWait(looks, start, 0, false)
	defer w.close()

	l := loop{
		goal: w.prepare(looks, "", condition), abort: &node{}, lastLook: start, cancel: cancel,
		progress: progress{opts: &Options{}, start: start},
	}
	var seen observation
	err := w.err()
	if err == nil {
		seen = l.run(looks)
	}
	if seen.blind {
		err = seen.cause
	}
	if !seen.met {
		err = cmp.Or(ended(ctx), seen.fatal, err)
	}
	return l.progress.result(seen), errs.About("check "+describe(condition, true), err)
}

// Sleep pauses for d, or until the context ends, when it returns the context's error.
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

// limit returns the context that looks run under, and when the last one is due.
func limit(ctx context.Context, start time.Time, timeout time.Duration) (context.Context, context.CancelFunc, time.Time) {
	lastLook := start.Add(forever)
	if deadline, ok := ctx.Deadline(); ok {
		// Nothing may run past the context, so the last look starts just ahead of it.
		lastLook = deadline.Add(-min(lastLookTime/2, deadline.Sub(start)/10))
	} else if timeout == 0 {
		timeout = defaultTimeout
	}
	if timeout <= 0 {
		looks, cancel := context.WithCancel(ctx)
		return looks, cancel, lastLook
	}
	deadline := start.Add(min(timeout, forever))
	limited, cancel := context.WithDeadline(ctx, deadline.Add(lastLookTime))
	return limited, cancel, earliest(lastLook, deadline)
}

// timeout returns the error for a wait that ran out of time, or whose context was cancelled.
func timeout(ctx context.Context, start time.Time, seen observation) error {
	// The last look started ahead of the context's deadline; the caller should find that passed.
	if deadline, ok := ctx.Deadline(); ok && time.Until(deadline) <= lastLookTime/2 {
		<-ctx.Done()
	}
	elapsed := time.Since(start).Round(time.Millisecond)
	if errors.Is(ctx.Err(), context.Canceled) {
		return errs.Reword(context.Canceled, fmt.Sprintf("cancelled after %s%s", elapsed, lastSeen(seen)))
	}
	return errs.Reword(errors.Join(context.DeadlineExceeded, seen.cause), fmt.Sprintf("timed out after %s%s", elapsed, lastSeen(seen)))
}

func abortion(abort Condition, reason, seen observation) error {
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
