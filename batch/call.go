package batch

import (
	"context"
	"reflect"
	"slices"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/errs"
)

// Call is one function with its arguments. Make it with [New]. It can be used in any number of runs.
type Call struct {
	name  string
	after []string

	spec     any
	validate func() error
	run      func(context.Context, *ensure.Options) (ensure.Result, error)
}

// New returns a call of fn with a client and a spec. The name identifies the call in [Call.After], the summary
// and the events, and must be unique in its batch.
//
// A function of your own must write nothing when [ensure.Options.DryRun] is set, and should pass its context and
// options on to the functions that it calls. If its spec has a method Validate() error, [Run] calls that first.
// If it creates something that later calls need, it should report [ensure.Created] with a ResourceKind and a
// ResourceName, such as "swarm network" and "backend". A dry run then ignores a later call's
// [ensure.NotFoundError] for that resource.
func New[C, S any, R ensure.Result](name string, fn func(context.Context, C, S, *ensure.Options) (R, error), client C, spec S) Call {
	if fn == nil {
		return Call{name: name}
	}
	return Call{
		name: name, spec: spec,
		validate: func() error { return validate(spec) },
		run: func(ctx context.Context, opts *ensure.Options) (ensure.Result, error) {
			return fn(ctx, client, spec, opts)
		},
	}
}

// After returns a copy of the call that starts only once the named calls have succeeded.
func (c Call) After(names ...string) Call {
	c.after = slices.Concat(c.after, names)
	return c
}

// validate finds a Validate method with either kind of receiver.
func validate[S any](spec S) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = errs.Recovered(value)
		}
	}()
	type validator interface{ Validate() error }
	if value := reflect.ValueOf(spec); value.Kind() == reflect.Pointer && value.IsNil() {
		return nil // only fn knows what nil means
	}
	for _, receiver := range []any{spec, &spec} {
		if v, ok := receiver.(validator); ok {
			return v.Validate()
		}
	}
	return nil
}
