// Package retry is the policy for failed requests: which failures are worth another attempt, how often,
// and after what pause. Package converge applies it.
package retry

import (
	"errors"
	"time"
)

// Reason says why a failure is worth another attempt. Each reason has a budget of its own.
type Reason int

const (
	// Never is a failure that is final.
	Never Reason = iota

	// WriteFailed is a write that failed in the server or the network.
	WriteFailed
	// ReadFailed is a read that failed in the server or the network.
	ReadFailed
	// ClientGaveUp is a ReadFailed that the SDK has retried already.
	ClientGaveUp
	// ReadThrottled is a read over a rate limit.
	ReadThrottled
	// WriteThrottled is a write over a rate limit, which is far lower than that of reads.
	WriteThrottled
	// Denied is a request that was not authorized. Only a wait retries it, since a server that is
	// starting denies everyone for a moment.
	Denied
	// NewRole is a denial that lasts for some seconds after an IAM role is created.
	NewRole

	// Conflict is a race with another writer. When its budget is spent, it is ensure.ErrConflict.
	Conflict
	// NotYetVisible is a prerequisite that may have been created just now.
	NotYetVisible
	// Inconsistent is a server whose parts do not agree yet, as ECS's may not for minutes after a write.
	Inconsistent
	// Transitioning is a server that is starting or stopping some part of itself.
	Transitioning
	// Restarting is a Transitioning that the call must outlast, to see what became of its write.
	Restarting
)

// policy is the budget of a reason, and its pauses, which double from the first to the longest.
type policy struct {
	attempts            int
	firstPause, longest time.Duration
}

func (r Reason) policy() policy {
	const soon, longest = 50 * time.Millisecond, 10 * time.Second
	switch r {
	case WriteFailed, ReadFailed:
		return policy{5, soon, 2 * time.Second} // under a second
	case ClientGaveUp:
		return policy{1, soon, 2 * time.Second}
	case NotYetVisible:
		return policy{6, soon, longest} // about a second
	case NewRole:
		return policy{0, time.Second, time.Second} // see newRoleLimit
	case Transitioning, Conflict, Denied:
		return policy{12, soon, longest} // about half a minute
	case Inconsistent:
		return policy{25, soon, longest} // about two minutes
	case ReadThrottled:
		return policy{20, time.Second / 2, longest} // about two minutes
	case WriteThrottled:
		return policy{28, time.Second, longest} // about three minutes
	default:
		return policy{1, soon, time.Second / 2}
	}
}

// serverFailed reports whether ensure.Options.RetryTimeout applies to the reason.
func (r Reason) serverFailed() bool { return r == WriteFailed || r == ReadFailed || r == ClientGaveUp }

// Because gives the error of a read, or of a plan, its reason. A write's reason goes in its converge.Outcome.
func Because(reason Reason, err error) error { return &reasonedError{err, reason} }

// ReasonOf returns the outermost reason that err was given, or Never.
func ReasonOf(err error) Reason {
	if reasoned, ok := errors.AsType[*reasonedError](err); ok {
		return reasoned.reason
	}
	return Never
}

type reasonedError struct {
	error
	reason Reason
}

func (e *reasonedError) Unwrap() error { return e.error }
