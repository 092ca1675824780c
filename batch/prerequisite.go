package batch

import (
	"context"
	"slices"
	"sync"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/converge"
	"github.com/ensure/ensure/internal/errs"
	"github.com/ensure/ensure/internal/planned"
)

// The library's calls show each other the state that they plan, server by server. A user's function has only its
// report and its error, so this file matches those by the kind and the name of a resource.

// rehearsals holds the dry runs of the library that one call of the batch has made.
type rehearsals struct {
	mu  sync.Mutex
	all []converge.Rehearsal
}

// hook returns the converge.RehearsalHook of the call that ctx belongs to.
func (r *rehearsals) hook(ctx context.Context) converge.RehearsalHook {
	return func(rehearsal converge.Rehearsal) bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.all = append(r.all, rehearsal)
		return r.wouldExist(ctx, rehearsal.Missing)
	}
}

// changing returns the dry runs that found something to change.
func (r *rehearsals) changing() []converge.Rehearsal {
	return slices.DeleteFunc(slices.Clone(r.all), func(rehearsal converge.Rehearsal) bool { return len(rehearsal.Changes) == 0 })
}

// creation stands for a resource that a report says would be created.
type creation struct{ byLibrary bool }

// record notes what a dry run's report would create and remove.
func (r *rehearsals) record(ctx context.Context, report ensure.Report) {
	kind, name := report.ResourceKind, report.ResourceName
	switch {
	case kind == "":
	case report.Action == ensure.Created:
		byLibrary := slices.ContainsFunc(r.all, func(ours converge.Rehearsal) bool { return ours.Kind == kind && ours.Name == name })
		planned.Put(ctx, kind, name, &creation{byLibrary})
	case report.Action == ensure.Removed:
		planned.Put[creation](ctx, kind, name, nil)
	}
	for _, part := range report.Parts {
		r.record(ctx, part)
	}
}

// wouldExist reports whether err only names prerequisites that earlier calls would create.
func (r *rehearsals) wouldExist(ctx context.Context, err error) bool {
	missing := errs.OnlyMissing(err)
	return missing != nil && !slices.ContainsFunc(missing, func(prerequisite *ensure.NotFoundError) bool {
		created, _ := planned.Get[creation](ctx, prerequisite.Kind, prerequisite.Name)
		// If the library misses what the library would create, the two calls are on different servers.
		return created == nil || created.byLibrary && slices.ContainsFunc(r.all, func(ours converge.Rehearsal) bool {
			return slices.Contains(errs.OnlyMissing(ours.Missing), prerequisite)
		})
	})
}
