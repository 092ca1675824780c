package rolling_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/rolling"
)

// leftAt gives a node the state in which an earlier call left it.
func (c *cluster) leftAt(name, stage, restore, availability string) {
	c.change(name, func(n *node) {
		n.Availability, n.Stored[rolling.RecordKey] = availability, `{"format":1,"id":"patch","stage":"`+stage+`","restore":"`+restore+`"}`
	})
}

func TestWorkOnANodeThatWasDrainedBeforeCounts(t *testing.T) {
	for _, stage := range []string{"working", "worked"} {
		inCluster(t, mixed[:3], func(t *testing.T, c *cluster) {
			c.leftAt("m2", stage, "drain", "drain")
			c.refused(t, spec{ID: "other", MaxUnavailable: 3}, "no quorum: m2 is unfinished", "or remove its label ensure.maintenance")
		})
	}
}

func TestAResumedTurnObeysTheLimitUntilItsNodeIsDrained(t *testing.T) {
	for _, left := range [][3]string{
		{"draining", "active", "active"}, {"draining", "active", "pause"}, {"draining", "active", "drain"},
		{"working", "active", "active"}, {"working", "drain", "active"},
	} {
		inCluster(t, workers, func(t *testing.T, c *cluster) {
			c.leftAt("b", left[0], left[1], left[2])
			c.change("d", down)
			_, err := c.maintain(t.Context(), spec{}, nil)
			require.ErrorIs(t, err, ensure.ErrRefused)
			require.ErrorContains(t, err, "MaxUnavailable is 1, and d is down")
			assert.Empty(t, c.worked)
			assert.Equal(t, left[2], c.get("b").Availability)
		})
	}
}

func TestTurnsResumeUnderALowerLimit(t *testing.T) {
	inCluster(t, workers, func(t *testing.T, c *cluster) {
		c.leftAt("b", "draining", "active", "pause")
		c.leftAt("c", "draining", "active", "drain")
		c.leftAt("d", "working", "active", "drain")
		assert.Equal(t, []string{"d", "b", "c", "a"}, c.mustMaintain(t, spec{}).Maintained)
	})
}

func TestANodeThatAUserPutsInServiceStaysInService(t *testing.T) {
	for _, id := range []string{"patch", "other"} {
		for _, stage := range []string{"draining", "working"} {
			inCluster(t, workers, func(t *testing.T, c *cluster) {
				c.leftAt("b", stage, "drain", "active")
				assert.Len(t, c.mustMaintain(t, spec{ID: id}).Maintained, 4)
				assert.Empty(t, c.drainedNodes())
			})
		}
	}
}

func TestANodeCanBeGivenUpUnderTheSameID(t *testing.T) {
	for _, stage := range []string{"working", "worked"} {
		inCluster(t, workers, func(t *testing.T, c *cluster) {
			c.leftAt("b", stage, "active", "active")
			c.change("b", func(n *node) { n.Selected = false })
			assert.Equal(t, []string{"a", "c", "d"}, c.mustMaintain(t, spec{}).Maintained)
		})
	}
}

func TestAManagerThatStillVotesIsNeededForTheQuorum(t *testing.T) {
	inCluster(t, mixed[:3], func(t *testing.T, c *cluster) {
		c.leftAt("m1", "working", "active", "drain")
		c.change("m1", func(n *node) { n.Down = "is degraded" })
		c.change("m2", down)
		_, err := c.maintain(t.Context(), spec{MaxUnavailable: 3}, nil)
		require.ErrorIs(t, err, ensure.ErrRefused)
		require.ErrorContains(t, err, "without m1, 1 of 3 managers would be up")
		assert.Empty(t, c.worked)
	})
}

func TestReturnTimeoutCoversAnOutageOfTheAPI(t *testing.T) {
	inCluster(t, mixed[:1], func(t *testing.T, c *cluster) {
		c.mustMaintain(t, spec{BreakQuorum: true, ReturnTimeout: time.Hour, Work: func(context.Context, native) error {
			c.locked(func() { c.away = true })
			time.AfterFunc(15*time.Minute, func() { c.locked(func() { c.away = false }) })
			return nil
		}})
	})
}
