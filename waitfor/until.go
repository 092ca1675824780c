package waitfor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/fault"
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
	// awaited condition met after all.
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
	logEvery       = 5 * time.Second
)

// Until waits for a condition. The first look is immediate, and the last is at the deadline: it may
// run up to 50 ms past [Options.Timeout], but never past the end of the context.
//
// A timeout matches [context.DeadlineExceeded], and says what was awaited and what was last seen.
// Bad input is [ensure.ErrInvalid], before any waiting.
func Until(ctx context.Context, condition Condition, opts *Options) (Result, error) {
	opts = cmp.Or(opts, &Options{})
	w := newWait(opts.Interval, true)
	defer w.close()

	limited, cancel, lastLook := limit(ctx, w.start, opts.Timeout)
	defer cancel()
	if opts.Delay < 0 || opts.Interval < 0 {
		w.faults.Addf("Delay and Interval cannot be negative")
	}
	l := loop{wait: w, opts: opts, condition: condition, goal: w.prepare(limited, condition), lastLook: lastLook}
	l.either = l.goal
	if opts.Abort != nil {
		l.either = &tracked{probe: anyOf(w, []*tracked{l.goal, w.prepare(limited, opts.Abort)})}
	}

	err := w.faults.Err(ensure.ErrInvalid)
	if ended(limited) != nil {
		err = errTimedOut // which may be why a name did not resolve
	} else if err == nil {
		err = l.run(limited)
	}
	timedOut := errors.Is(err, errTimedOut)
	if timedOut {
		err = l.timeout(ctx)
	}
	err = fault.In("wait for "+describe(condition, true), err)
	if timedOut && opts.Message != "" && errors.Is(err, context.DeadlineExceeded) {
		err = fault.Reword(err, opts.Message)
	}
	return w.result(l.goal.last), err
}

// Check looks once. A condition that does not hold is no error: [Result.Met] is false, and
// [Result.Detail] says why. A file that cannot be looked at is an error, as is bad input.
func Check(ctx context.Context, condition Condition) (Result, error) {
	w := newWait(0, false)
	defer w.close()
	goal := w.prepare(ctx, condition)
	err := cmp.Or(ended(ctx), w.faults.Err(ensure.ErrInvalid))
	if err == nil {
		w.attempts++
		if seen := goal.look(ctx); !seen.met {
			err = cmp.Or(ended(ctx), seen.fatal, seen.obstacle)
		}
	}
	return w.result(goal.last), fault.In("check "+describe(condition, true), err)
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
		return ctx, func() {}, lastLook
	}
	deadline := start.Add(min(timeout, forever))
	limited, cancel := context.WithDeadline(ctx, deadline.Add(lastLookTime))
	return limited, cancel, earliest(lastLook, deadline)
}

// errTimedOut is how the loop says that time or the context ran out.
var errTimedOut = errors.New("timed out")

type loop struct {
	*wait
	opts      *Options
	condition Condition
	goal      *tracked
	either    *tracked // goal, or else Abort
	lastLook  time.Time
	nextLog   time.Time
}

func (l *loop) run(ctx context.Context) error {
	observation{next: l.start.Add(min(l.opts.Delay, forever))}.await(ctx, l.lastLook, nil)
	for ctx.Err() == nil {
		l.lookAtAll = !time.Now().Before(l.lastLook)
		seen := l.either.look(ctx)
		aborted := seen.met && !l.goal.last.met
		if aborted {
			seen = l.lookAfterAbort(ctx)
		}
		l.report(ctx)

		switch {
		case seen.fatal != nil:
			return seen.fatal
		case seen.met:
			return nil
		case aborted:
			return fmt.Errorf("%w by %s%s", ErrAborted, describe(l.opts.Abort, true), l.lastSeen())
		case l.lookAtAll:
			return errTimedOut
		}
		seen.await(ctx, l.lastLook, nil)
	}
	return errTimedOut
}

// lookAfterAbort catches what a producer did just before it exited.
func (l *loop) lookAfterAbort(ctx context.Context) observation {
	ctx, cancel := context.WithTimeout(ctx, abortLookTime)
	defer cancel()
	l.lookAtAll = true
	return l.goal.look(ctx)
}

func (l *loop) report(ctx context.Context) {
	l.attempts++
	result := l.result(l.goal.last)
	if log := l.opts.Logger; log != nil && !result.Met && !time.Now().Before(l.nextLog) {
		l.nextLog = time.Now().Add(logEvery)
		log.InfoContext(ctx, "waiting", "for", describe(l.condition, false),
			"elapsed", result.Elapsed.Round(time.Millisecond), "seen", result.Detail)
	}
	if l.opts.OnAttempt != nil {
		l.opts.OnAttempt(result)
	}
}

// timeout returns the error for a wait that ran out of time, or whose context was cancelled.
func (l *loop) timeout(ctx context.Context) error {
	// The last look started ahead of the context's deadline; the caller should find that passed.
	if deadline, ok := ctx.Deadline(); ok && time.Until(deadline) <= lastLookTime/2 {
		<-ctx.Done()
	}
	cause, verb := cmp.Or(ctx.Err(), context.DeadlineExceeded), "timed out"
	if errors.Is(cause, context.Canceled) {
		verb = "cancelled"
	}
	text := fmt.Sprintf("%s after %s%s", verb, time.Since(l.start).Round(time.Millisecond), l.lastSeen())
	return fault.Reword(errors.Join(cause, l.goal.last.obstacle), text)
}

func (l *loop) lastSeen() string {
	if l.goal.last.detail == "" {
		return ""
	}
	return "; last seen: " + l.goal.last.detail
}
