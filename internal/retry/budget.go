package retry

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/ensure/ensure/internal/errs"
)

// newRoleLimit is how long a NewRole is retried. IAM needs the time, however many attempts fit into it.
const newRoleLimit = 15 * time.Second

// Budget counts the failures of one call, by reason. The zero value is ready.
type Budget struct {
	// Timeout is ensure.Options.RetryTimeout.
	Timeout time.Duration

	failures map[Reason]int
	failing  Stopwatch // since the first of the server's failures in a row
	newRole  Stopwatch // since the first NewRole
}

// Count records a failure, and returns its number and the pause to take before the next attempt.
func (b *Budget) Count(reason Reason) (attempt int, pause time.Duration) {
	if b.failures == nil {
		b.failures = map[Reason]int{}
	}
	// These two budgets count only failures in a row.
	for _, other := range []Reason{ReadThrottled, Denied} {
		if other != reason {
			delete(b.failures, other)
		}
	}
	b.failures[reason]++
	policy := reason.policy()
	return b.failures[reason], Backoff(b.failures[reason], policy.firstPause, policy.longest)
}

// ResetCounts clears the counts of consecutive failures, after a poll or a write has succeeded. Otherwise a
// long call would end at its fifth failure, however far apart they came.
func (b *Budget) ResetCounts() {
	for _, reason := range []Reason{WriteFailed, ReadFailed, ClientGaveUp, ReadThrottled, Denied} {
		delete(b.failures, reason)
	}
	b.failing = Stopwatch{}
}

// UntilDeadline reports whether a failure is retried for as long as the call may wait, with no budget.
func (r Reason) UntilDeadline(waiting bool) bool {
	return r == Restarting || waiting && (r == ReadFailed || r == ClientGaveUp || r == ReadThrottled)
}

// Spent returns the call's error if the failure that was last counted may not be retried, and otherwise nil.
func (b *Budget) Spent(reason Reason, err error, waiting bool) error {
	count := b.failures[reason]
	more := count < reason.policy().attempts
	if reason.serverFailed() && b.Timeout != 0 {
		more = b.failing.Under(b.Timeout)
	}
	if reason == NewRole {
		more = b.newRole.Under(newRoleLimit)
	}
	switch {
	case reason == Denied && !waiting:
		return err
	case more:
		return nil
	case reason == Conflict:
		return errs.Conflict("gave up after %d attempts: %w", count, err)
	case count == 1, reason == NotYetVisible, reason == Transitioning, reason == Denied, reason == NewRole:
		return err // the error itself says what to do
	default:
		return fmt.Errorf("gave up after %d attempts: %w", count, err)
	}
}

// Backoff returns a pause that doubles with each attempt. Half of it is random, so that rivals spread out.
func Backoff(attempt int, first, longest time.Duration) time.Duration {
	ceiling := min(first<<min(attempt-1, 16), longest)
	return ceiling/2 + rand.N(ceiling/2) //nolint:gosec // jitter is no secret
}
