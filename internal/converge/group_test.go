package converge_test

import (
	"context"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/converge"
	"github.com/ensure/ensure/internal/diff"
	"github.com/ensure/ensure/internal/errs"
	"github.com/ensure/ensure/internal/retry"
)

type children []converge.Child

func (children) Validate(*errs.Problems) {}

func (c children) RunChildren(ctx context.Context, group *converge.Group) error {
	return group.Run(ctx, 1, c...)
}

func child(id string, plan converge.Plan, after ...string) converge.Child {
	return converge.Child{Call: converge.Call{Kind: "part", Name: id}, Planner: always(plan), ID: id, After: after, Path: converge.Under(id)}
}

func TestParentJoinsTheReportsOfItsChildren(t *testing.T) {
	creation := step("image")
	creation.Action = ensure.Created
	wait := child("wait", converge.Plan{Warnings: []string{"slow"}}, "service")
	wait.OnlyWaits = true
	for main, want := range map[bool]ensure.Action{true: ensure.Created, false: ensure.Updated} {
		service := child("service", steps(creation), "definition")
		service.Main = main
		report, err := converge.RunParent(t.Context(), thing, children{child("definition", steps(creation)), service, wait}, nil)
		require.NoError(t, err)
		assert.Equal(t, want, report.Action)
		assert.Equal(t, []string{"definition.image", "service.image"}, diff.Paths(report.Changes))
		assert.Equal(t, []string{"slow"}, report.Warnings)
		require.Len(t, report.Parts, 2)
		assert.Equal(t, ensure.Report{
			Resource: "part service", ResourceKind: "part", ResourceName: "service", Action: ensure.Created, Changes: creation.Changes,
		}, report.Parts[1])
	}
}

func TestEachChildHasItsOwnBudget(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		raced := func(times int) converge.Plan {
			var outcomes []converge.Outcome
			for range times {
				outcomes = append(outcomes, converge.Retry(retry.Conflict, errBroken))
			}
			return steps(step("x", outcomes...))
		}
		all := children{child("a", raced(11)), child("b", raced(11), "a"), child("c", raced(12), "b"), child("d", raced(0), "c")}
		report, err := converge.RunParent(t.Context(), thing, all, nil)
		require.EqualError(t, err, "thing a: conflict: gave up after 12 attempts: broken")
		assert.Equal(t, []string{"a.x", "b.x"}, diff.Paths(report.Changes))
	})
}

func TestMissingPrerequisiteStopsOnlyARealRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lacking := converge.Plan{Steps: []converge.Step{step("x")}, Missing: errs.NotFound("cluster", "prod", "create it")}
		for opts, want := range map[*ensure.Options][]string{dryRun: {"a.x", "b.x"}, nil: {}} {
			report, err := converge.RunParent(t.Context(), thing, children{child("a", lacking), child("b", lacking, "a")}, opts)
			require.EqualError(t, err, "thing a: not found: cluster prod; create it")
			assert.Equal(t, want, diff.Paths(report.Changes))
		}
	})
}
