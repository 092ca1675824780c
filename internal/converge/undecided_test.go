package converge_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure/internal/converge"
)

func TestUndecidedPlanDoesNotProveAnUnclearWrite(t *testing.T) {
	join := steps(step("join", converge.Unclear(errBroken), converge.Failed(errBroken)))
	plans := []converge.Plan{join, converge.Undecided("a join is under way"), join}
	report, _, err := timed(t, thing, planner(func(context.Context, converge.History) (plan converge.Plan, _ error) {
		plan, plans = plans[0], plans[1:]
		return plan, nil
	}), nil)
	require.ErrorIs(t, err, errBroken)
	assert.False(t, report.Changed())
}
