package converge

import (
	"context"
	"slices"

	"github.com/ensure/ensure"
)

// Rehearsal is the dry run of one resource, with what its report leaves out.
type Rehearsal struct {
	Kind, Name string
	// Changes is empty if the resource is as wanted.
	Changes []ensure.Change
	// Withheld holds the Step.Withheld of each step that has any.
	Withheld []any
	// Missing is Plan.Missing.
	Missing error
}

// RehearsalHook is told of each dry run, from any goroutine. It reports whether all that is Missing would exist by then.
type RehearsalHook func(Rehearsal) (wouldExist bool)

type rehearsalKey struct{}

// OnRehearsal returns a context in which each dry run ends by calling hook, and the hooks that ctx has already.
func OnRehearsal(ctx context.Context, hook RehearsalHook) context.Context {
	outer, _ := ctx.Value(rehearsalKey{}).([]RehearsalHook)
	return context.WithValue(ctx, rehearsalKey{}, append(slices.Clip(outer), hook))
}

// noteRehearsal returns the plan's Missing, or nil if a hook knows that the prerequisites would exist.
func noteRehearsal(ctx context.Context, call Call, plan Plan) (missing error) {
	hooks, _ := ctx.Value(rehearsalKey{}).([]RehearsalHook)
	steps := slices.Concat(plan.Steps, plan.Later)
	rehearsal := Rehearsal{Kind: call.Kind, Name: call.Name, Changes: changesOf(steps), Missing: plan.Missing}
	for _, step := range steps {
		if step.Withheld != nil {
			rehearsal.Withheld = append(rehearsal.Withheld, step.Withheld)
		}
	}
	missing = plan.Missing
	for _, hook := range hooks {
		if hook(rehearsal) {
			missing = nil
		}
	}
	return missing
}
