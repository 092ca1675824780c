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
	"github.com/ensure/ensure/internal/fault"
)

// Reason is why an attempt is worth repeating. Each reason has a budget of its own.
type Reason int

const (
	// Fault is a failure of the server or the network. It is retried for under a second.
	Fault Reason = iota
	// Conflict is a race with another writer. After about half a minute it is ensure.ErrConflict.
	Conflict
	// Fresh is a prerequisite that may have been created just now. It gets about a second.
	Fresh
	// Passing is a refusal by a server that is starting or stopping some part of itself. It gets about half a minute.
	Passing
	// Lag is eventual consistency. It is retried for about two minutes.
	Lag
	// ReadThrottled is retried for about two minutes on end.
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
	maxPause     = 10 * time.Second
	maxPollPause = time.Second / 2

	// quietLimit is how long a wait that sees nothing new goes without a line in the log.
	quietLimit = 30 * time.Second
)

func (r Reason) waits() bool { return r == Wait || r == Poll }

func (r Reason) budget() (attempts int, firstPause time.Duration) {
	const soon = 50 * time.Millisecond
	switch r {
	case Fault:
		return 5, soon
	case Fresh:
		return 6, soon
	case Passing, Conflict:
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
func Do(ctx context.Context, log *slog.Logger, attempt func() error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	start := time.Now()
	failures := map[Reason]int{}
	var previous error
	var logged time.Time
	for {
		err := attempt()
		reason, again := ReasonOf(err)
		if previous != nil && ctx.Err() != nil && errors.Is(err, ctx.Err()) {
			// What was seen before says more than a request that was cut short.
			return Because(spent, cutShort(err, previous))
		}
		if !again {
			return err
		}
		news := previous == nil || previous.Error() != err.Error()
		previous = err
		forgive(failures, reason, err)
		failures[reason]++
		count := failures[reason]
		if err := giveUp(ctx, reason, count, time.Since(start), err); err != nil {
			return Because(spent, err)
		}

		if ctx.Err() == nil {
			pause := backoff(reason, count)
			if !reason.waits() {
				log.InfoContext(ctx, "trying again", "attempt", count, "pause", pause, "cause", err.Error())
			} else if news || time.Since(logged) >= quietLimit {
				logged = time.Now()
				log.InfoContext(ctx, "waiting", "seen", err.Error())
			}
			select {
			case <-ctx.Done():
			case <-time.After(pause):
			}
		}
		if ctx.Err() != nil {
			return Because(spent, cutShort(ctx.Err(), err))
		}
	}
}

// cutShort only quotes what was last seen. That was no verdict yet, so its kind must not show through.
func cutShort(end, seen error) error { return fmt.Errorf("%w; last seen: %s", end, seen.Error()) }

// forgive renews the budgets that count failures on end, once another outcome comes between.
func forgive(failures map[Reason]int, latest Reason, err error) {
	if latest != ReadThrottled {
		delete(failures, ReadThrottled)
	}
	if _, ok := errors.AsType[*progressed](err); ok || latest.waits() {
		delete(failures, Fault)
	}
}

// giveUp returns the final error once the reason's budget is spent.
func giveUp(ctx context.Context, reason Reason, count int, elapsed time.Duration, cause error) error {
	_, hasDeadline := ctx.Deadline()
	switch attempts, _ := reason.budget(); {
	case reason.waits() && !hasDeadline && elapsed >= WaitLimit:
		return cutShort(fmt.Errorf("%w after %s", context.DeadlineExceeded, WaitLimit), cause)
	case count < attempts:
		return nil
	case reason == Fresh, reason == Passing:
		return cause
	case reason == Conflict:
		return fault.New(ensure.ErrConflict, "gave up after %d attempts: %w", count, cause)
	default:
		return fmt.Errorf("gave up after %d attempts: %w", count, cause)
	}
}

// backoff doubles with each failure. Half of it is random, so that rivals spread out.
func backoff(reason Reason, failures int) time.Duration {
	_, first := reason.budget()
	ceiling := min(first<<min(failures-1, 16), maxPause)
	if reason == Poll {
		ceiling = min(ceiling, maxPollPause)
	}
	return ceiling/2 + rand.N(ceiling/2) //nolint:gosec // jitter is no secret
}
