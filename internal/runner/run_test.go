package runner_test

import (
	"context"
	"maps"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/ensure/ensure/internal/errs"
	"github.com/ensure/ensure/internal/planned"
	"github.com/ensure/ensure/internal/runner"
	"github.com/ensure/ensure/internal/testbed/property"
)

func run(t require.TestingT, ctx context.Context, dry bool, nodes []runner.Node, call func(context.Context, int)) { //nolint:revive // t goes first in a helper
	var problems errs.Problems
	graph := runner.NewGraph(&problems, nodes)
	require.NoError(t, problems.Err())
	results := graph.Run(ctx, runner.Options{DryRun: dry, Parallelism: 4}, func(ctx context.Context, position int) error {
		call(ctx, position)
		return nil
	})
	require.Equal(t, make([]runner.Result, len(nodes)), results)
}

func visible(ctx context.Context) map[string]bool {
	names := map[string]bool{}
	for _, object := range planned.All[int](ctx, "server") {
		names[object.Name] = true
	}
	return names
}

func TestCallSeesExactlyTheCallsThatItComesAfter(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		nodes := make([]runner.Node, rapid.IntRange(1, 20).Draw(t, "calls"))
		want, got := make([]map[string]bool, len(nodes)), make([]map[string]bool, len(nodes))
		for i := range nodes {
			nodes[i].Name, want[i] = strconv.Itoa(i), map[string]bool{}
			for before := range i {
				if rapid.IntRange(0, 4).Draw(t, "edge") == 0 {
					nodes[i].After, want[i][nodes[before].Name] = append(nodes[i].After, nodes[before].Name), true
					maps.Copy(want[i], want[before])
				}
			}
		}
		run(t, t.Context(), true, nodes, func(ctx context.Context, position int) {
			got[position] = visible(ctx)
			planned.Put(ctx, "server", nodes[position].Name, &position)
		})
		require.Equal(t, want, got)
	})
}

func TestRunInsideACallSharesItsPlanOnlyIfBothAreDry(t *testing.T) {
	for _, innerIsDry := range []bool{true, false} {
		var inner, last map[string]bool
		nodes := []runner.Node{{Name: "first"}, {Name: "nested", After: []string{"first"}}, {Name: "last", After: []string{"nested"}}}
		run(t, t.Context(), true, nodes, func(ctx context.Context, position int) {
			switch position {
			case 0:
				planned.Put(ctx, "server", "outer", new(1))
			case 1:
				run(t, ctx, innerIsDry, nodes[:1], func(ctx context.Context, _ int) {
					inner = visible(ctx)
					planned.Put(ctx, "server", "inner", new(1))
				})
			default:
				last = visible(ctx)
			}
		})
		assert.Equal(t, innerIsDry, inner["outer"])
		assert.Equal(t, innerIsDry, last["inner"])
	}
}

func TestLaterPlanReplacesAnEarlierOne(t *testing.T) {
	nodes := []runner.Node{{Name: "a"}, {Name: "b", After: []string{"a"}}, {Name: "c", After: []string{"b", "a"}}}
	run(t, t.Context(), true, nodes, func(ctx context.Context, position int) {
		switch position {
		case 0:
			planned.Put(ctx, "server", "1", new(1))
			planned.Put(ctx, "server", "2", new(2))
			planned.Put(ctx, "another server", "4", new(4))
		case 1:
			planned.Put[int](ctx, "server", "1", nil)
		default:
			assert.Equal(t, []int{3, 2}, planned.Over(ctx, "server", []int{1, 3}, strconv.Itoa))
		}
	})
}
