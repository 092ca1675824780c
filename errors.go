package ensure

import "errors"

// These errors say what kind of failure a call met; test for them with [errors.Is].
// A wait that runs out of time matches [context.DeadlineExceeded] instead. A failure of
// transport, permission or throttling matches only its wrapped cause.
var (
	// ErrInvalid means that a spec or file is wrong in itself, or that two specs disagree.
	ErrInvalid = errors.New("invalid")

	// ErrNotFound means that a prerequisite, such as a cluster, is missing. A dry run returns
	// it together with the report that it would give once the prerequisite exists.
	ErrNotFound = errors.New("not found")

	// ErrImmutable means that the difference cannot be made in place.
	ErrImmutable = errors.New("immutable")

	// ErrRefused means that the live state forbids the change, or that the change needs a
	// consent that the spec does not give.
	ErrRefused = errors.New("refused")

	// ErrConflict means that other writers kept winning.
	ErrConflict = errors.New("conflict")

	// ErrRolloutFailed means that a rollout failed, was rolled back or was superseded.
	ErrRolloutFailed = errors.New("rollout failed")
)
