// Package converge is the loop behind every Ensure and Remove function: validate, read and
// compare, then write. It owns dry runs, retries and the report, so that a resource only has to
// say what differs and how to write it.
package converge

import (
	"cmp"
	"context"
	"errors"
	"log/slog"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/old/fault"
	"github.com/ensure/ensure/internal/old/retry"
)

// Resource is the subject of one call.
type Resource interface {
	// Validate reports every fault of the spec. It sends no request.
	Validate(ctx context.Context) error

	// Plan reads the live state and returns the writes that it calls for. It is called again
	// after each failure marked by retry.Because or Unclear.
	Plan(ctx context.Context) (Plan, error)
}

// Settler is a Resource whose writes take effect some time after they are accepted.
type Settler interface {
	// Settle looks at the outcome of a real run, with or without writes. It is called again
	// after each retry.Pending. From then on, or from retry.Answered, it outlasts the server's absence.
	Settle(ctx context.Context) error
}

// Plan is what one look at the server calls for. With no steps, the resource is as wanted.
type Plan struct {
	Steps    []Step
	Warnings []string

	// Missing is an ensure.ErrNotFound for a prerequisite of the steps. A real run fails with it;
	// a dry run returns it beside the steps.
	Missing error
	// WaitFor is a passing state that holds the steps up. A real run plans again until it is
	// gone; a dry run warns of it.
	WaitFor string

	// Remaining, if set, is asked after the steps what is still to come. Unless that is nothing,
	// a real run plans again.
	Remaining func() string
	// Parallelism is how many Concurrent steps are written at a time.
	Parallelism int
}

// Note records the first missing prerequisite, so that planning can go on without it.
// It returns any other error.
func (p *Plan) Note(err error) error {
	if !errors.Is(err, ensure.ErrNotFound) {
		return err
	}
	p.Missing = cmp.Or(p.Missing, err)
	return nil
}

// Step is one write, with all that it changes.
type Step struct {
	// Name identifies the step from one plan to the next, and in the log.
	Name     string
	Action   ensure.Action
	Changes  []ensure.Change
	Warnings []string
	Write    func(ctx context.Context) error

	// Unrepeatable means that sending the write twice does harm. After an unclear outcome it
	// is sent again only when several looks agree that it had no effect.
	Unrepeatable bool
	// Versioned means that the server refuses the write if the read was stale. So when it is planned
	// again after it was done, another writer has undone it, and it is sent again.
	Versioned bool
	// Confirm, if set, must find proof of the write before an unclear one is credited. Without it,
	// no longer being planned is proof enough.
	Confirm func() bool
	// Concurrent lets the step be written together with neighbours that say so too.
	Concurrent bool
}

// ErrPostponed is a Write's way to say that it changed nothing, and leaves it to a later plan.
// The plan's Remaining must see to it that there is one.
var ErrPostponed = errors.New("postponed")

// Unclear marks the failure of a write that the server may have carried out all the same.
func Unclear(err error) error {
	return retry.Because(retry.Fault, &unclear{err})
}

// IsUnclear reports whether err was marked by Unclear.
func IsUnclear(err error) bool {
	_, ok := errors.AsType[*unclear](err)
	return ok
}

type unclear struct{ error }

func (u *unclear) Unwrap() error { return u.error }

// Run brings resource to its wanted state, or in a dry run says how it would.
func Run(ctx context.Context, name string, resource Resource, opts *ensure.Options) (ensure.Report, error) {
	r := run{resource: resource, dry: opts != nil && opts.DryRun, log: Logger(name, opts)}
	err := resource.Validate(ctx)
	if err == nil {
		err = retry.Do(ctx, r.log, func() error { return r.attempt(ctx) })
	}
	if settler, ok := resource.(Settler); ok && err == nil && !r.dry {
		waiting := retry.AsWait(ctx)
		err = retry.Do(waiting, r.log, func() error { return settler.Settle(waiting) })
	}
	return r.report(name), fault.In(name, err)
}

// Logger returns the logger for a call about the named resource.
func Logger(name string, opts *ensure.Options) *slog.Logger {
	if opts == nil || opts.Logger == nil {
		return slog.New(slog.DiscardHandler)
	}
	return opts.Logger.With("resource", name)
}
