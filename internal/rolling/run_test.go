package rolling_test

import (
	"context"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/errs"
	"github.com/ensure/ensure/internal/rolling"
)

var (
	workers = []string{"a", "b", "c", "d"}
	mixed   = []string{"m1", "m2", "m3", "w1", "w2", "w3"}
)

func TestPlanRunAndRerun(t *testing.T) {
	inCluster(t, mixed, func(t *testing.T, c *cluster) {
		c.change("m1", func(n *node) { n.Leader = true })
		plan, err := c.maintain(t.Context(), spec{}, dryRun)
		require.NoError(t, err)
		assert.Zero(t, c.writes)
		assert.Empty(t, c.worked)

		result := c.mustMaintain(t, spec{})
		order := []string{"w1", "w2", "w3", "m2", "m3", "m1"}
		assert.Equal(t, order, c.worked)
		assert.Equal(t, order, plan.Maintained)
		assert.Equal(t, order, result.Maintained)
		assert.Equal(t, plan.Report.Changes, result.Report.Changes)
		assert.Equal(t, []ensure.Change{
			{Path: "maintenance[patch]", Action: ensure.Created, After: "draining"},
			{Path: "availability", Action: ensure.Updated, Before: "active", After: "drain"},
			{Path: "maintenance[patch]", Action: ensure.Updated, Before: "draining", After: "working"},
			{Path: "maintenance[patch]", Action: ensure.Updated, Before: "working", After: "worked"},
			{Path: "availability", Action: ensure.Updated, Before: "drain", After: "active"},
			{Path: "maintenance[patch]", Action: ensure.Updated, Before: "worked", After: "done"},
		}, result.Report.Parts[0].Changes)
		assert.Empty(t, result.Report.Warnings)
		assert.Equal(t, 1, c.mostDrained)
		assert.Zero(t, c.hold)

		c.writes, c.lists = 0, 0
		again := c.mustMaintain(t, spec{})
		assert.Equal(t, ensure.Unchanged, again.Report.Action)
		assert.ElementsMatch(t, mixed, again.AlreadyDone)
		assert.Equal(t, [2]int{0, 1}, [2]int{c.writes, c.lists})

		assert.Len(t, c.mustMaintain(t, spec{ID: "other"}).Maintained, 6)
		assert.Empty(t, c.mustMaintain(t, spec{}).Maintained, "a later ID does not undo an earlier ID")
	})
}

func TestEventsCountNodes(t *testing.T) {
	inCluster(t, workers[:2], func(t *testing.T, c *cluster) {
		type count struct {
			status      string
			done, total int
		}
		var seen []count
		_, err := c.maintain(t.Context(), spec{}, &ensure.Options{OnEvent: func(e ensure.Event) {
			if e.Kind == ensure.EventWaiting {
				seen = append(seen, count{e.Status, e.Done, e.Total})
			}
		}})
		require.NoError(t, err)
		assert.Equal(t, []count{
			{"node a: draining", 0, 2}, {"node a: working", 0, 2}, {"node a: waiting for it to be back", 0, 2}, {"node a: done", 1, 2},
			{"node b: draining", 1, 2}, {"node b: working", 1, 2}, {"node b: waiting for it to be back", 1, 2}, {"node b: done", 2, 2},
		}, seen)
	})
}

func TestManagersGoAloneAndTheLeaderLast(t *testing.T) {
	inCluster(t, mixed, func(t *testing.T, c *cluster) {
		c.change("m3", func(n *node) { n.Leader = true })
		c.mustMaintain(t, spec{MaxUnavailable: 5, Work: func(_ context.Context, n native) error {
			if n.name[0] == 'm' {
				c.locked(func() { assert.Equal(t, []string{n.name}, c.drainedNodes()) })
			}
			if n.name == "m1" { // an election
				c.change("m3", func(n *node) { n.Leader = false })
				c.change("m2", func(n *node) { n.Leader = true })
			}
			return nil
		}})
		assert.Equal(t, []string{"m1", "m3", "m2"}, c.worked[3:])
		assert.Equal(t, 3, c.mostDrained)
	})
}

func TestNodesThatAreDownCount(t *testing.T) {
	inCluster(t, workers, func(t *testing.T, c *cluster) {
		c.change("b", down)
		c.refused(t, spec{}, "MaxUnavailable is 1, and b is down")

		// A turn may last longer than any wait, while the next node waits for its place.
		slow := spec{MaxUnavailable: 2, Work: func(context.Context, native) error { time.Sleep(time.Hour); return nil }}
		for _, opts := range []*ensure.Options{dryRun, nil} {
			result, err := c.maintain(t.Context(), slow, opts)
			require.ErrorIs(t, err, ensure.ErrRefused)
			require.ErrorContains(t, err, "not every node can be maintained: b is down")
			assert.Equal(t, []string{"a", "c", "d"}, result.Maintained)
			assert.Equal(t, []string{"b"}, result.Remaining)
		}
		assert.Equal(t, 1, c.mostDrained)
		c.refused(t, slow, "b is down")

		c.change("b", up)
		assert.Equal(t, []string{"b"}, c.mustMaintain(t, spec{}).Maintained)
	})
}

func TestANodeThatGoesDownIsWaitedFor(t *testing.T) {
	inCluster(t, workers, func(t *testing.T, c *cluster) {
		result, err := c.maintain(t.Context(), spec{Work: func(context.Context, native) error { c.change("d", down); return nil }}, nil)
		require.ErrorIs(t, err, context.DeadlineExceeded)
		require.ErrorContains(t, err, "MaxUnavailable is 1, and d is down")
		assert.Equal(t, []string{"b", "c", "d"}, result.Remaining)
		assert.Empty(t, c.drainedNodes())
	})
}

func TestQuorum(t *testing.T) {
	inCluster(t, mixed, func(t *testing.T, c *cluster) {
		c.change("m3", func(n *node) { n.Down, n.Selected = "is down", false })
		c.refused(t, spec{BreakQuorum: true}, "without m1, 1 of 3 managers would be up, which is no quorum: m3 is down")
	})
	inCluster(t, []string{"m1", "m2"}, func(t *testing.T, c *cluster) {
		c.refused(t, spec{}, "without m2, 1 of 2 managers", "set BreakQuorum")
		assert.Len(t, c.mustMaintain(t, spec{BreakQuorum: true}).Maintained, 2)
	})
	inCluster(t, []string{"m1"}, func(t *testing.T, c *cluster) { c.refused(t, spec{}, "m1 is a single-node cluster") })
}

func TestQuorumIsCheckedAgainAfterTheDrain(t *testing.T) {
	inCluster(t, mixed[:3], func(t *testing.T, c *cluster) {
		_, err := c.maintain(t.Context(), spec{MaxUnavailable: 2}, &ensure.Options{OnEvent: func(e ensure.Event) {
			if e.Status == "node m1: draining" {
				c.change("m2", down)
			}
		}})
		require.ErrorIs(t, err, context.DeadlineExceeded)
		require.ErrorContains(t, err, "no quorum: m2 is down")
		assert.Empty(t, c.worked)
	})
}

func TestAvailabilityIsRestoredToWhatItWas(t *testing.T) {
	inCluster(t, workers, func(t *testing.T, c *cluster) {
		c.change("b", func(n *node) { n.Availability = "drain" })
		c.change("c", func(n *node) { n.Availability = "pause" })
		assert.Equal(t, workers, c.mustMaintain(t, spec{}).Maintained)
		assert.Equal(t, []string{"b"}, c.drainedNodes())
		assert.Equal(t, "pause", c.get("c").Availability)
	})
}

func TestEveryBlockerStopsTheCallAtTheStart(t *testing.T) {
	inCluster(t, workers, func(t *testing.T, c *cluster) {
		c.blocked = map[string]bool{"b": true, "d": true}
		c.refused(t, spec{}, "node b: refused: a task fits no other node", "node d: refused: a task")
		plan, _ := c.maintain(t.Context(), spec{}, dryRun)
		assert.Equal(t, workers, plan.Maintained)
		assert.Equal(t, []string{"blocks the maintenance: refused: a task fits no other node"}, plan.Report.Parts[3].Warnings)
	})
}

func TestAFailureStartsNoFurtherNode(t *testing.T) {
	for text, work := range map[string]func(context.Context, native) error{
		"apt failed": failOn("a"),
		"panic":      func(_ context.Context, n native) error { return []error{nil}[strings.Index("ba", n.name)] },
		"Goexit": func(_ context.Context, n native) error {
			if n.name == "a" {
				runtime.Goexit()
			}
			return nil
		},
	} {
		inCluster(t, workers, func(t *testing.T, c *cluster) {
			result, err := c.maintain(t.Context(), spec{MaxUnavailable: 2, Work: func(ctx context.Context, n native) error {
				if n.name == "b" {
					time.Sleep(time.Second)
				}
				return work(ctx, n)
			}}, nil)
			require.ErrorContains(t, err, text)
			require.ErrorContains(t, err, "node a: its work failed")
			require.ErrorContains(t, err, "call again with the same ID")
			assert.Equal(t, [][]string{{"b"}, {"a"}, {"c", "d"}}, [][]string{result.Maintained, result.Unfinished, result.Remaining})
			assert.Equal(t, []string{"a"}, c.drainedNodes())
			assert.Zero(t, c.hold)

			result = c.mustMaintain(t, spec{})
			assert.Equal(t, []string{"a", "c", "d"}, result.Maintained)
			assert.Equal(t, []string{"a: Work is repeated, because an earlier call began it and did not record its end"}, result.Report.Warnings)
		})
	}
}

func TestAnotherIDsUnfinishedNode(t *testing.T) {
	inCluster(t, workers, func(t *testing.T, c *cluster) {
		_, err := c.maintain(t.Context(), spec{ID: "old", Work: failOn("b")}, nil)
		require.ErrorIs(t, err, errWork)
		c.refused(t, spec{}, `b is unfinished in the maintenance "old" (finish that maintenance, or make it active)`)

		c.change("b", func(n *node) { n.Availability = "active" })
		result := c.mustMaintain(t, spec{})
		assert.Equal(t, workers, result.Maintained)
		assert.Contains(t, result.Report.Changes, ensure.Change{Path: "nodes[b].maintenance[old]", Action: ensure.Removed, Before: "working"})
	})
}

func TestAnUnfinishedNodeGoesFirstHoweverItStands(t *testing.T) {
	inCluster(t, mixed, func(t *testing.T, c *cluster) {
		_, err := c.maintain(t.Context(), spec{Work: failOn("m2")}, nil)
		require.ErrorIs(t, err, errWork)
		c.change("m2", func(n *node) { n.Down, n.Selected = "is down", false })
		c.add("a")

		mend := spec{Work: func(_ context.Context, n native) error { c.change(n.name, up); return nil }}
		plan, err := c.maintain(t.Context(), mend, dryRun)
		require.NoError(t, err)
		assert.Equal(t, []string{"m2", "a", "m3"}, plan.Maintained)
		assert.Equal(t, plan.Maintained, c.mustMaintain(t, mend).Maintained)
	})
}

func TestABusyNodeIsWaitedOut(t *testing.T) {
	inCluster(t, workers[:2], func(t *testing.T, c *cluster) {
		var once bool
		_, err := c.maintain(t.Context(), spec{Work: func(_ context.Context, n native) error {
			assert.Empty(t, c.get(n.name).Busy)
			return nil
		}}, &ensure.Options{OnEvent: func(e ensure.Event) {
			if e.Status == "node a: draining" && !once {
				once = true
				c.change("a", func(n *node) { n.Busy = "is being updated" })
				time.AfterFunc(time.Minute, func() { c.change("a", func(n *node) { n.Busy, n.Availability = "", "active" }) })
			}
		}})
		require.NoError(t, err, "the update's end put the node back in service, so it is drained again")
		assert.Equal(t, workers[:2], c.worked)
	})
}

func TestNodesThatComeAndGo(t *testing.T) {
	inCluster(t, workers, func(t *testing.T, c *cluster) {
		result := c.mustMaintain(t, spec{Work: func(_ context.Context, n native) error {
			c.add(n.name + "-new")
			c.locked(func() { delete(c.nodes, "d") })
			return nil
		}})
		assert.Equal(t, workers[:3], result.Maintained)
		assert.Equal(t, []string{"1 of the selected nodes left the cluster during the call"}, result.Report.Warnings)

		_, err := c.maintain(t.Context(), spec{Work: func(_ context.Context, n native) error {
			c.locked(func() { delete(c.nodes, n.name) })
			return nil
		}}, nil)
		require.ErrorIs(t, err, ensure.ErrConflict, "a Work that removes nodes must not remove them all")
	})
	inCluster(t, nil, func(t *testing.T, c *cluster) {
		assert.Equal(t, []string{"no node is selected"}, c.mustMaintain(t, spec{}).Report.Warnings)
	})
}

func TestValidate(t *testing.T) {
	work := failOn("")
	for text, s := range map[string]rolling.Spec[native]{
		"id: is required":   {Work: work},
		"has 129 bytes":     {ID: strings.Repeat("x", 129), Work: work},
		"printable":         {ID: "a\nb", Work: work},
		"either end":        {ID: "a ", Work: work},
		"must not be negat": {ID: "a", MaxUnavailable: -1, Work: work},
		"work: is required": {ID: "a"},
	} {
		var problems errs.Problems
		s.Validate(&problems)
		assert.ErrorContains(t, problems.Err(), text)
	}
}
