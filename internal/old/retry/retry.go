// Package retry repeats an attempt, with jittered backoff, for as long as the reason for its
// failure deserves.
package retry

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"math/rand/v2"
	"time"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/old/fault"
)

// Reason is why an attempt is worth repeating. Each reason has a budget of its own.
type Reason int

const (
	// Fault is a write's failure in the server or the network. It is retried for under a second.
	Fault Reason = iota
	// Unavailable is a read's failure in the server or the network. It is retried for under a second,
	// except in a wait that is under way, which goes on until its deadline.
	Unavailable
	// Denied is a read that was not authorized. It is final, except in a wait that is under way, which
	// retries for about half a minute: a server that is starting denies everyone for a moment.
	Denied
	// Conflict is a race with another writer. After about half a minute it is ensure.ErrConflict.
	Conflict
	// Fresh is a prerequisite that may have been created just now. It gets about a second.
	Fresh
	// Passing is a refusal by a server that is starting or stopping some part of itself. It gets about half a minute.
	Passing
	// Lag is eventual consistency. It is retried for about two minutes.
	Lag
	// ReadThrottled is retried for about two minutes in a row, or until the deadline of a wait that is under way.
	ReadThrottled
	// WriteThrottled is retried for about three minutes, as writes have far lower rates.
	WriteThrottled
	// Wait is a state that ends by itself. It lasts until the context's deadline, or else WaitLimit.
	Wait
	// Poll is a Wait for a server whose reads are cheap: it looks at least twice a second.
	Poll

	// spent marks a failure that has used up its budget, so that no enclosing Do starts afresh.
	spent
)

// WaitLimit bounds a Wait or Poll whose context has no deadline.
const WaitLimit = 10 * time.Minute

// WithTimeout applies the Timeout of a spec, where zero sets none.
func WithTimeout(ctx context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	if timeout <= 0 {
		return ctx, func() {}
	}
	return context.WithTimeout(ctx, timeout)
}

const (
	maxPause            = 10 * time.Second
	maxPollPause        = time.Second / 2
	maxUnavailablePause = 2 * time.Second

	// quietLimit is how long a wait that sees nothing new goes without a line in the log.
	quietLimit = 30 * time.Second
)

func (r Reason) waits() bool { return r == Wait || r == Poll }

func (r Reason) budget() (attempts int, firstPause time.Duration) {
	const soon = 50 * time.Millisecond
	switch r {
	case Fault, Unavailable:
		return 5, soon
	case Fresh:
		return 6, soon
	case Passing, Conflict, Denied:
		return 12, soon
	case Lag:
		return 25, soon
	case ReadThrottled:
		return 20, time.Second / 2
	case WriteThrottled:
		return 28, time.Second
	default:
		return math.MaxInt, soon
	}
}

// Because marks err as worth another attempt.
func Because(reason Reason, err error) error {
	return &marked{err, reason}
}

// AfterProgress says of a marked failure that something was achieved before it, which renews the
// budget for faults. Otherwise a long task would end at its fifth, however far apart they came.
func AfterProgress(err error) error {
	if _, again := ReasonOf(err); !again {
		return err
	}
	return &progressed{err}
}

type progressed struct{ error }

func (p *progressed) Unwrap() error { return p.error }

// ReasonOf returns the reason that err was marked with, if any.
func ReasonOf(err error) (Reason, bool) {
	if again, ok := errors.AsType[*marked](err); ok && again.reason != spent {
		return again.reason, true
	}
	return 0, false
}

// Pending returns the error of a Poll that is not over, which says what was seen.
func Pending(format string, args ...any) error {
	return Because(Poll, fmt.Errorf(format, args...))
}

type marked struct {
	error
	reason Reason
}

func (m *marked) Unwrap() error { return m.error }

// Do calls attempt until it returns nil or an error not marked by Because, the reason's budget
// is spent, or ctx ends. It starts no attempt after ctx has ended.
//
// A wait is under way once an attempt has ended in Wait or Poll, or as AsWait and UnderWay say.
func Do(ctx context.Context, log *slog.Logger, attempt func() error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	l := loop{log: log, start: time.Now(), failures: map[Reason]int{}}
	for {
		err := attempt()
		if l.latest != nil && ctx.Err() != nil && errors.Is(err, ctx.Err()) {
			// What was seen before says more than a request that was cut short.
			return Because(spent, l.cutShort(err))
		}
		reason, again := ReasonOf(err)
		if !again {
			return err
		}
		l.record(reason, err)
		if err := l.giveUp(ctx, reason); err != nil {
			return Because(spent, err)
		}
		if l.pause(ctx, reason); ctx.Err() != nil {
			return Because(spent, l.cutShort(ctx.Err()))
		}
	}
}

// loop is what one call of Do remembers between attempts.
type loop struct {
	log      *slog.Logger
	start    time.Time
	failures map[Reason]int

	latest   error // of any attempt
	progress error // of the latest attempt that ended in Wait or Poll

	logged     time.Time
	loggedText string
}

func (l *loop) record(reason Reason, err error) {
	// These budgets count failures in a row.
	for _, other := range []Reason{ReadThrottled, Denied} {
		if other != reason {
			delete(l.failures, other)
		}
	}
	if _, ok := errors.AsType[*progressed](err); ok || reason.waits() {
		delete(l.failures, Fault)
		delete(l.failures, Unavailable)
	}
	l.failures[reason]++
	if l.latest = err; reason.waits() {
		l.progress = err
	}
}

func (l *loop) underWay(ctx context.Context) bool { return l.progress != nil || underWay(ctx) }

// untilDeadline reports whether the reason is retried for as long as the wait may last.
func (l *loop) untilDeadline(ctx context.Context, reason Reason) bool {
	return reason.waits() || l.underWay(ctx) && (reason == Unavailable || reason == ReadThrottled)
}

// giveUp returns the final error once the reason's budget is spent.
func (l *loop) giveUp(ctx context.Context, reason Reason) error {
	if l.untilDeadline(ctx, reason) {
		if _, hasDeadline := ctx.Deadline(); hasDeadline || time.Since(l.start) < WaitLimit {
			return nil
		}
		return l.cutShort(fmt.Errorf("%w after %s", context.DeadlineExceeded, WaitLimit))
	}
	count := l.failures[reason]
	switch attempts, _ := reason.budget(); {
	case reason == Denied && !l.underWay(ctx):
		return l.latest
	case count < attempts:
		return nil
	case reason == Fresh, reason == Passing, reason == Denied:
		return l.latest
	case reason == Conflict:
		return fault.New(ensure.ErrConflict, "gave up after %d attempts: %w", count, l.latest)
	default:
		return fmt.Errorf("gave up after %d attempts: %w", count, l.latest)
	}
}

func (l *loop) pause(ctx context.Context, reason Reason) {
	if ctx.Err() != nil {
		return
	}
	count, seen := l.failures[reason], l.latest.Error()
	pause := backoff(reason, count)
	switch {
	case !l.untilDeadline(ctx, reason):
		l.loggedText = ""
		l.log.InfoContext(ctx, "trying again", "attempt", count, "pause", pause, "cause", seen)
	case seen != l.loggedText || time.Since(l.logged) >= quietLimit:
		l.logged, l.loggedText = time.Now(), seen
		l.log.InfoContext(ctx, "waiting", "seen", seen)
	}
	select {
	case <-ctx.Done():
	case <-time.After(pause):
	}
}

// cutShort only quotes what was last seen. An attempt that would have been repeated is no verdict,
// so its sentinel must not show through.
func (l *loop) cutShort(end error) error {
	if reason, _ := ReasonOf(l.latest); l.progress != nil && !reason.waits() {
		return fmt.Errorf("%w; last seen: %s; and then: %s", end, l.progress.Error(), l.latest.Error())
	}
	if l.latest.Error() == end.Error() {
		return end
	}
	return fmt.Errorf("%w; last seen: %s", end, l.latest.Error())
}

// backoff doubles with each failure. Half of it is random, so that rivals spread out.
func backoff(reason Reason, failures int) time.Duration {
	_, first := reason.budget()
	ceiling := min(first<<min(failures-1, 16), maxPause)
	switch reason {
	case Poll:
		ceiling = min(ceiling, maxPollPause)
	case Unavailable:
		ceiling = min(ceiling, maxUnavailablePause)
	}
	return ceiling/2 + rand.N(ceiling/2) //nolint:gosec // jitter is no secret
}
