package ensure

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// These errors say what kind of failure a call met; test for them with [errors.Is].
// A wait that runs out of time matches [context.DeadlineExceeded] instead. A failure of
// transport, permission or throttling matches only its wrapped cause.
var (
	// ErrInvalid means that a spec or file is wrong in itself, or that two specs disagree.
	// [InvalidError] has the details.
	ErrInvalid = errors.New("invalid")

	// ErrNotFound means that a prerequisite, such as a cluster, is missing. [NotFoundError] names it.
	// A dry run also returns the report that it would give once the prerequisite exists.
	ErrNotFound = errors.New("not found")

	// ErrImmutable means that the resource would have to be removed and created again.
	ErrImmutable = errors.New("immutable")

	// ErrRefused means that the live state forbids the change, or that the change needs a
	// consent, such as Force, that the spec does not give.
	ErrRefused = errors.New("refused")

	// ErrConflict means that other writers kept changing the resource.
	ErrConflict = errors.New("conflict")

	// ErrRolloutFailed means that a rollout failed, was rolled back or was superseded.
	// [RolloutError] has the details.
	ErrRolloutFailed = errors.New("rollout failed")
)

// InvalidError lists what is wrong with a spec or a file. It matches [ErrInvalid].
type InvalidError struct {
	// Problems holds every problem. The error's text shows the first 25.
	Problems []Problem
}

// Problem is one mistake in a spec or a file.
type Problem struct {
	_ [0]func()

	// Field is the path of the field, spelled as in [Change.Path]: "containers[web].image".
	// It is empty if no single field is to blame, or if the server did not say which.
	Field string

	// Message says what is wrong, and quotes no secret.
	Message string
}

// Error implements the error interface.
func (e *InvalidError) Error() string {
	const most = 25
	var texts []string
	for _, problem := range e.Problems[:min(len(e.Problems), most)] {
		texts = append(texts, joinGiven(": ", problem.Field, problem.Message))
	}
	if more := len(e.Problems) - most; more > 0 {
		texts = append(texts, fmt.Sprintf("and %d more", more))
	}
	return errorText(ErrInvalid, texts...)
}

// Unwrap returns [ErrInvalid].
func (*InvalidError) Unwrap() error { return ErrInvalid }

// NotFoundError names a prerequisite that is missing. It matches [ErrNotFound].
// If several are missing, the call's error wraps a NotFoundError for each.
type NotFoundError struct {
	_ [0]func()

	// Kind and Name are as in [Report.ResourceKind] and [Report.ResourceName]: "swarm network" and "backend".
	Kind, Name string

	// Advice says how to create the prerequisite. It may be empty.
	Advice string
}

// Error implements the error interface.
func (e *NotFoundError) Error() string {
	return errorText(ErrNotFound, joinGiven(" ", e.Kind, e.Name), e.Advice)
}

// Unwrap returns [ErrNotFound].
func (*NotFoundError) Unwrap() error { return ErrNotFound }

// RolloutError says why a rollout failed. It matches [ErrRolloutFailed]. No field quotes a secret.
type RolloutError struct {
	// Reason says how the rollout ended, with the server's own reason if it gave any.
	Reason string

	// StopReasons says why the rollout's tasks stopped. It holds up to three different reasons.
	StopReasons []string

	// Events holds the service's latest event messages, oldest first. Only ECS has them.
	Events []string
}

// Error implements the error interface.
func (e *RolloutError) Error() string {
	list := func(title string, items []string) string {
		if len(items) == 0 {
			return ""
		}
		return title + ": " + strings.Join(items, " | ")
	}
	return errorText(ErrRolloutFailed, e.Reason, list("why tasks stopped", e.StopReasons), list("recent events", e.Events))
}

// Unwrap returns [ErrRolloutFailed].
func (*RolloutError) Unwrap() error { return ErrRolloutFailed }

func errorText(kind error, details ...string) string {
	return escaped(joinGiven(": ", kind.Error(), joinGiven("; ", details...)))
}

// joinGiven joins the texts that are not empty.
func joinGiven(separator string, texts ...string) string {
	return strings.Join(slices.DeleteFunc(texts, func(text string) bool { return text == "" }), separator)
}
