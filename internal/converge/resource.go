// Package converge is the engine behind every call of the library: validate, read and compare, write, then wait.
// It owns dry runs, retries, polling, events and the report. A resource only says what differs, and how to write it.
package converge

import (
	"context"
	"errors"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/errs"
)

// Resource is the subject of one call. It may also be a Settler and an Explainer.
type Resource interface {
	// Validate adds every problem of the spec and the client. It sends no request.
	Validate(problems *errs.Problems)
	Planner
}

// Planner decides what to write.
type Planner interface {
	// Plan reads the live state, compares it with the spec, and returns the writes that are needed.
	// The engine calls it again after each wait, and after each failure that is worth a retry.
	// The plan's warnings count even if there is an error.
	Plan(ctx context.Context, past History) (Plan, error)
}

// Settler is a resource whose writes take effect some time after the server accepts them.
type Settler interface {
	// Settle checks the effect once the last plan has been written, also if that plan was empty. The engine calls
	// it again for as long as it returns Waiting. A dry run calls it once, and only if the plan is empty.
	Settle(ctx context.Context, past History) Outcome
}

// Explainer is a resource that can say more about why its call failed.
type Explainer interface {
	// Explain returns the call's final error, given the engine's. timedOut means that the call's own time
	// limit has passed, while ctx is still alive.
	Explain(ctx context.Context, err error, timedOut bool) error
}

// Plan is what one read of the server calls for. The zero value means that the resource is as wanted.
type Plan struct {
	// Steps are written in order.
	Steps    []Step
	Warnings []string
	// LastWarnings are Warnings that the report lists after those of the steps and the outcomes.
	LastWarnings []string

	// Wait, if set, makes the engine pause after the Steps and then plan again. A dry run does not wait.
	Wait Progress
	// Later are the steps that will follow the Wait. Only a dry run reports them, and nothing writes them.
	Later []Step
	// Undecided means that the steps depend on how the Wait ends, so a dry run waits too.
	Undecided bool

	// Missing names the prerequisites that the steps lack. A real run fails with it before any write.
	// A dry run returns it together with the steps.
	Missing error
	// AwaitsMissing means that the Wait is for what is Missing, so a real run waits and does not fail.
	AwaitsMissing bool

	// Refusal ends the call once the Steps are written. A dry run returns it together with the steps.
	Refusal error

	// Predict stores the state after the plan with planned.Put, for the later calls of a dry run.
	// The engine also calls it if Missing or Refusal is set.
	Predict func(ctx context.Context)

	// Parallelism is how many Concurrent steps are written at a time.
	Parallelism int
}

// Undecided returns the plan for a state that must pass before anything can be decided.
func Undecided(format string, args ...any) Plan {
	return Plan{Wait: Status(format, args...), Undecided: true}
}

// NoteMissing moves an ensure.ErrNotFound into Missing, so that planning can go on. It returns any other error.
func (p *Plan) NoteMissing(err error) error {
	if !errors.Is(err, ensure.ErrNotFound) {
		return err
	}
	p.Missing = errs.Join(p.Missing, err)
	return nil
}

// Step is one write, with all that it changes.
type Step struct {
	// Name identifies the step from one plan to the next, and in the log.
	Name     string
	Action   ensure.Action
	Changes  []ensure.Change
	Warnings []string

	// Write sends the request once.
	Write func(ctx context.Context) Outcome

	// Withheld holds the old and new values that Changes does not show, such as passwords. They go only
	// into the keyed fingerprint of a batch's plan, so they must be plain data that is the same at each read.
	Withheld any

	// Confirm looks for proof of a write whose outcome was Unclear, in what the latest plan has read. Without
	// Confirm, it is proof enough that the step is no longer planned.
	Confirm func() bool
	// Unrepeatable means that sending the write twice does harm. After an Unclear outcome it is sent
	// again only when several reads agree that it had no effect.
	Unrepeatable bool
	// Versioned means that the server refuses the write if the read was stale. So if the step is planned
	// again after it was written, another writer has undone it, and it is written again.
	Versioned bool
	// Concurrent lets the step be written together with the Concurrent steps next to it.
	Concurrent bool
}
