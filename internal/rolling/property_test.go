package rolling_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/rolling"
	"github.com/ensure/ensure/internal/testbed/property"
)

func oneOf[T any](t *rapid.T, values ...T) T { return rapid.SampledFrom(values).Draw(t, "value") }

// anyCluster draws a cluster as crashed calls, failing hosts and users may have left it.
func anyCluster(t *rapid.T) *cluster {
	c := &cluster{nodes: map[string]node{}}
	for _, name := range mixed {
		c.add(name)
		availability := oneOf(t, "active", "active", "pause", "drain")
		if stage := oneOf(t, "", "", "", "", "", "draining", "working", "worked"); stage != "" {
			c.leftAt(name, stage, oneOf(t, "active", "active", "drain"), availability)
		}
		c.change(name, func(n *node) {
			n.Availability, n.Selected = availability, oneOf(t, true, true, true, false)
			if !strings.Contains(n.Stored[rolling.RecordKey], "worked") { // no later Work would bring such a node back
				n.Down = oneOf(t, "", "", "", "", "", "", "is down")
			}
		})
		t.Logf("%+v", c.get(name))
	}
	return c
}

func TestACallEndsAsItsPlanSaysFromAnyState(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			c := anyCluster(t)
			s := spec{ID: oneOf(t, "patch", "patch", "other"), MaxUnavailable: oneOf(t, 1, 2, 3), Work: func(_ context.Context, n native) error {
				if n.name[0] == 'm' && c.get(n.name).Down == "" {
					for _, other := range mixed[:3] {
						if c.get(other).Down != "" {
							return errors.New("the work costs the quorum")
						}
					}
				}
				c.change(n.name, up)
				return nil
			}}
			plan, planErr := c.maintain(t.Context(), s, dryRun)
			result, err := c.maintain(t.Context(), s, nil)
			if planErr != nil {
				require.ErrorIs(t, planErr, ensure.ErrRefused)
				require.ErrorIs(t, err, ensure.ErrRefused, "the plan: %v", planErr)
				return
			}
			require.NoError(t, err)
			require.ElementsMatch(t, plan.Maintained, result.Maintained)
			require.ElementsMatch(t, plan.Report.Changes, result.Report.Changes)
			require.Empty(t, result.Unfinished)
		})
	})
}
