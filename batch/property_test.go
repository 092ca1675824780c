package batch_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/batch"
	"github.com/ensure/ensure/internal/testbed/property"
)

// forAnySite checks a property on new servers and a fake clock.
func forAnySite(t *testing.T, holds func(*rapid.T, *site)) {
	t.Parallel()
	property.Check(t, func(t *rapid.T) {
		s := startServers()
		defer s.close()
		rapid.SyncTest(t, func(t *rapid.T) {
			s.addBusyNode("busy")
			site := s.connect(nil)
			defer site.Close()
			holds(t, site)
		})
	})
}

// planAndApply requires the same actions, changes and kinds of error from both.
func planAndApply(t *rapid.T, site *site, calls []batch.Call, opts batch.Options) (batch.Summary, error) {
	site.versions.Clear()
	planning := opts
	planning.DryRun = true
	plan, _ := batch.Run(t.Context(), calls, &planning)
	applied, err := batch.Run(t.Context(), calls, &opts)
	for i, want := range applied.Outcomes {
		got := plan.Outcomes[i]
		about := []any{"%s\nthe plan:\n%s\nthe apply:\n%s", want.Name, plan.Diff(), applied.Diff()}
		require.Equal(t, kindOf(want.Err), kindOf(got.Err), about...)
		require.Equal(t, want.Skipped, got.Skipped, about...)
		if want.Err == nil {
			require.Equal(t, want.Report.Action, got.Report.Action, about...)
			require.Equal(t, withoutUnassigned(want.Report.Changes, got.Report.Changes), got.Report.Changes, about...)
		}
	}
	require.NotContains(t, plan.Markdown()+applied.Diff(), "hunter")
	return applied, err
}

// withoutUnassigned empties the ID of a resource that the plan both creates and removes, since only the server can assign it.
func withoutUnassigned(applied, planned []ensure.Change) []ensure.Change {
	if applied = slices.Clone(applied); len(applied) == 1 && len(planned) == 1 && planned[0].Path == "id" && planned[0].Before == "" {
		applied[0].Before = ""
	}
	return applied
}

func kindOf(err error) string {
	for _, kind := range []error{nil, ensure.ErrInvalid, ensure.ErrNotFound, ensure.ErrImmutable, ensure.ErrRefused} {
		if errors.Is(err, kind) {
			return fmt.Sprint(kind)
		}
	}
	return err.Error()
}

func TestPlanIsTheApplyAndASecondApplyIsUnchanged(t *testing.T) {
	forAnySite(t, func(t *rapid.T, site *site) {
		for range 3 {
			g := &generator{T: t, site: site}
			g.wholeSite()
			calls := rapid.Permutation(g.calls).Draw(t, "order")
			opts := batch.Options{Parallelism: oneOf(g, 0, 1)}
			applied, err := planAndApply(t, site, calls, opts)
			require.NoError(t, err, applied.Diff())

			again, err := batch.Run(t.Context(), calls, &opts)
			require.NoError(t, err)
			require.False(t, again.Changed(), again.Diff())
		}
	})
}

// These calls may undo each other, lack their prerequisites, or be refused.
func TestPlanOfAnySequenceIsItsApply(t *testing.T) {
	forAnySite(t, func(t *rapid.T, site *site) {
		g := &generator{T: t, site: site}
		if g.often() {
			g.wholeSite()
			_, err := batch.Run(t.Context(), g.calls, nil)
			require.NoError(t, err)
		}
		for _, platform := range []string{"ecs", "swarm", "openshift"} {
			g.calls = nil
			for range 8 {
				g.anyCall(platform)
			}
			_, _ = planAndApply(t, site, g.calls, batch.Options{Parallelism: 1, KeepGoing: true})
		}
	})
}
