package scaling_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestActionsAreTheWholeList(t *testing.T) {
	withService(t, func(t *testing.T, f *fixture) {
		const past = "{name: launch, schedule: 'at(1999-01-01T00:00:00)', min: 0, max: 0}"
		f.ensure("initialMin: 1, initialMax: 4, actions: [" + morning + "]")
		assert.False(t, f.ensure("initialMin: 1").Changed(), "nil leaves them alone")
		assert.Equal(t, []string{
			"+ actions[launch].max: 0", "+ actions[launch].min: 0", `+ actions[launch].schedule: "at(1999-01-01T00:00:00)"`, "- actions[morning]",
		}, changes(f.ensure("actions: ["+past+"]")))
		assert.Equal(t, []string{"- actions[launch]"}, changes(f.ensure("actions: []")))
	})
}

func TestActionDifferences(t *testing.T) {
	const start, end = "startTime: '2030-01-01T08:00:00Z'", "endTime: '2031-01-01T08:00:00Z'"
	for name, c := range map[string]struct {
		live, want string
		changes    []string
	}{
		"no time zone is UTC":      {"min: 1", "min: 1, timezone: UTC", nil},
		"UTC is no time zone":      {"min: 1, timezone: UTC", "min: 1", nil},
		"a time zone is cleared":   {"min: 1, timezone: Europe/Paris", "min: 1", []string{`~ actions[a].timezone: "Europe/Paris" -> "UTC"`}},
		"one instant, respelled":   {"min: 1, " + start, "min: 1, startTime: '2030-01-01T09:00:00.999+01:00'", nil},
		"an update keeps its span": {"min: 1, " + start + ", " + end, "min: 2, " + start + ", " + end, []string{"~ actions[a].min: 1 -> 2"}},
		"an end is cleared":        {"min: 1, " + end, "min: 1", []string{`- actions[a].endTime: "2031-01-01T08:00:00Z"`}},
		"a bound is cleared":       {"min: 0, max: 2", "max: 2", []string{"- actions[a].min: 0"}},
	} {
		t.Run(name, func(t *testing.T) {
			withService(t, func(t *testing.T, f *fixture) {
				const head = "initialMin: 1, initialMax: 4, actions: [{name: a, schedule: rate(1 day), "
				f.ensure(head + c.live + "}]")
				assert.ElementsMatch(t, c.changes, changes(f.ensure(head+c.want+"}]")))
			})
		})
	}
}

func TestEnforcingABoundThatAnActionRewritesIsWarnedOf(t *testing.T) {
	withService(t, func(t *testing.T, f *fixture) {
		const (
			actions = "actions: [" + morning + ", {name: night, schedule: rate(1 day), min: 1, max: 6}]"
			warning = "min is rewritten by actions[morning], and each call sets it back to 1; set InitialMin in place of Min"
		)
		assert.Contains(t, f.ensure("min: 1, max: 6, "+actions).Warnings, warning)
		assert.Equal(t, []string{warning}, f.ensure("min: 1, max: 6, "+actions).Warnings, "also with nothing to change")
		assert.Empty(t, f.ensure("initialMin: 1, max: 6, "+actions).Warnings)

		f.setBounds(4, 6)
		assert.Contains(t, f.ensure("min: 1").Warnings, warning, "also of actions that the spec leaves alone")
		assert.Contains(t, f.ensure("max: 7").Warnings, "max is rewritten by actions[night], and each call sets it back to 7; set InitialMax in place of Max")
	})
}
