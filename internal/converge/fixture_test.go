package converge_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/converge"
	"github.com/ensure/ensure/internal/errs"
)

var (
	errBroken = errors.New("broken")
	thing     = converge.Call{Kind: "thing", Name: "a"}
	dryRun    = &ensure.Options{DryRun: true}
)

// planner is a resource that is just its Plan.
type planner func(context.Context, converge.History) (converge.Plan, error)

func (planner) Validate(*errs.Problems) {}

func (p planner) Plan(ctx context.Context, past converge.History) (converge.Plan, error) {
	return p(ctx, past)
}

func always(plan converge.Plan) planner {
	return func(context.Context, converge.History) (converge.Plan, error) { return plan, nil }
}

type settler struct {
	planner
	settle func(converge.History) converge.Outcome
}

func (s settler) Settle(_ context.Context, past converge.History) converge.Outcome {
	return s.settle(past)
}

// step returns an update of the path that is its name. Its writes have the outcomes in turn, and then succeed.
func step(name string, outcomes ...converge.Outcome) converge.Step {
	return converge.Step{
		Name: name, Action: ensure.Updated, Changes: []ensure.Change{{Path: name}},
		Write: func(context.Context) (outcome converge.Outcome) {
			if len(outcomes) > 0 {
				outcome, outcomes = outcomes[0], outcomes[1:]
			}
			return outcome
		},
	}
}

func steps(list ...converge.Step) converge.Plan { return converge.Plan{Steps: list} }

// timed runs a call on a fake clock, and returns how long it took there.
func timed(t *testing.T, call converge.Call, resource converge.Resource, opts *ensure.Options) (report ensure.Report, took time.Duration, err error) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		report, err = converge.Run(t.Context(), call, resource, opts)
		took = time.Since(start)
	})
	return report, took, err
}
