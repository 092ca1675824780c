package rolling_test

import (
	"context"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/rolling"
)

const workedRecord = `{"format":1,"id":"patch","stage":"worked","restore":"active"}`

// Format 1 is stored on users' nodes. Add cases to these two tests, and change none.
func TestFormat1IsWritten(t *testing.T) {
	inCluster(t, workers[:1], func(t *testing.T, c *cluster) {
		c.change("a", func(n *node) { n.Availability, n.Boot, n.Stored["ensure.maintenance.done"] = "pause", "b1", `["old"]` })
		var stored []map[string]string
		_, err := c.maintain(t.Context(), spec{ID: `kernel "6.12"`}, &ensure.Options{OnEvent: func(e ensure.Event) {
			if e.Kind == ensure.EventWaiting {
				stored = append(stored, c.get("a").Stored)
			}
		}})
		require.NoError(t, err)
		during := func(record string) map[string]string {
			return map[string]string{"ensure.maintenance": record, "ensure.maintenance.done": `["old"]`}
		}
		assert.Equal(t, []map[string]string{
			during(`{"format":1,"id":"kernel \"6.12\"","stage":"draining","restore":"pause"}`),
			during(`{"format":1,"id":"kernel \"6.12\"","stage":"working","restore":"pause","boot":"b1"}`),
			during(`{"format":1,"id":"kernel \"6.12\"","stage":"worked","restore":"pause","boot":"b1"}`),
			{"ensure.maintenance.done": `["old","kernel \"6.12\""]`},
		}, stored)
	})
}

func TestFormat1IsRead(t *testing.T) {
	inCluster(t, workers, func(t *testing.T, c *cluster) {
		for name, stage := range map[string]string{"a": "draining", "b": "working", "c": "worked"} {
			c.change(name, func(n *node) {
				n.Availability = "drain"
				n.Stored["ensure.maintenance"] = `{"format":1,"id":"patch","stage":"` + stage + `","restore":"pause","boot":"b1"}`
			})
		}
		c.change("d", func(n *node) { n.Stored["ensure.maintenance.done"] = `["patch","later"]` })
		assert.ElementsMatch(t, workers[:3], c.mustMaintain(t, spec{}).Maintained)
		assert.ElementsMatch(t, workers[:2], c.worked)
		assert.Equal(t, "pause", c.get("c").Availability)
	})
}

func TestARepeatedWorkRecordsTheNewBoot(t *testing.T) {
	inCluster(t, workers[:1], func(t *testing.T, c *cluster) {
		c.change("a", func(n *node) { n.Boot = "b1" })
		_, err := c.maintain(t.Context(), spec{Work: failOn("a")}, nil)
		require.ErrorIs(t, err, errWork)
		c.change("a", func(n *node) { n.Boot = "b2" })
		c.mustMaintain(t, spec{Work: func(context.Context, native) error {
			assert.Contains(t, c.get("a").Stored[rolling.RecordKey], `"boot":"b2"`)
			return nil
		}})
	})
}

func TestUnreadableProgressIsRefused(t *testing.T) {
	for text, stored := range map[string][2]string{
		"has format 2; use the later release": {rolling.RecordKey, `{"format":2,"stage":["new"]}`},
		"is not the record of a maintenance":  {rolling.RecordKey, strings.Replace(workedRecord, "worked", "wroked", 1)},
		"correct it or remove it":             {rolling.RecordKey, "yes"},
		"is not a JSON array":                 {rolling.DoneKey, "patch"},
	} {
		inCluster(t, workers, func(t *testing.T, c *cluster) {
			c.change("b", func(n *node) { n.Stored[stored[0]] = stored[1] })
			c.refused(t, spec{}, "b cannot be judged (its label "+stored[0], text)
		})
	}
}

func TestANodeRemembers100IDs(t *testing.T) {
	inCluster(t, workers[:1], func(t *testing.T, c *cluster) {
		for i := range 100 {
			require.Empty(t, c.mustMaintain(t, spec{ID: strconv.Itoa(i)}).Report.Warnings)
		}
		assert.Equal(t, []string{`a: a node remembers 100 IDs, so it has forgotten "0"`}, c.mustMaintain(t, spec{}).Report.Warnings)
		assert.Empty(t, c.mustMaintain(t, spec{ID: "1"}).Maintained)
	})
}
