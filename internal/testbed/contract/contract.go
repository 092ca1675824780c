// Package contract holds any resource to the rules that all of them share, on a fake or a real
// server: a Resource goes through its whole life, and a Sweep meets each request of a call with a
// fault, an outage or a rival.
package contract

import (
	"context"
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/batch"
	"github.com/ensure/ensure/specfile"
)

// Resource plugs a resource into the suite.
type Resource[Spec any, R ensure.Result] struct {
	// Spec and Drifted return two specs for the one resource that differ in what they manage.
	// Each call must build a new value, so that a modified one can be told from the original.
	// Drifted is nil for a resource with nothing to update.
	Spec, Drifted func() Spec

	// Exists means that the resource is there from the start, as one that Ensure cannot create.
	Exists bool

	// Several means that Ensure and Remove are batches, whose report has no single subject.
	Several bool

	Ensure func(context.Context, Spec, *ensure.Options) (R, error)
	Remove func(context.Context, *ensure.Options) (R, error)

	// Export, if set, returns the live resource as a spec.
	Export func(context.Context) (Spec, error)

	// Writes counts the write requests sent so far.
	Writes func() int

	// Secrets are the values in the specs that must never be shown.
	Secrets []string
}

// Run takes the resource through its whole life.
func (r Resource[Spec, R]) Run(t *testing.T) {
	t.Helper()
	type stage struct {
		name string
		call call[R]
		want ensure.Action
	}
	stages := []stage{
		{"create", r.ensure(t, r.Spec), ensure.Created},
		{"no-op", r.ensure(t, r.Spec), ensure.Unchanged},
	}
	if r.Exists {
		stages[0].name, stages[0].want = "adopt", ensure.Updated
	}
	if r.Drifted != nil {
		stages = append(stages,
			stage{"drift", r.ensure(t, r.Drifted), ensure.Updated},
			stage{"no-op after drift", r.ensure(t, r.Drifted), ensure.Unchanged},
			stage{"correct drift", r.ensure(t, r.Spec), ensure.Updated},
			stage{"no-op after correction", r.ensure(t, r.Spec), ensure.Unchanged})
	}
	stages = append(stages, stage{"remove", r.Remove, ensure.Removed}, stage{"remove again", r.Remove, ensure.Unchanged})
	for _, stage := range stages {
		if !t.Run(stage.name, func(t *testing.T) {
			if r.check(t, stage.call, stage.want); r.Export != nil && (stage.want == ensure.Created || stage.want == ensure.Updated) {
				r.checkExport(t)
			}
		}) {
			return
		}
	}
}

// RunOnce is Run for a call that acts once, and has neither drift nor removal. It starts no subtest, so it works on a fake clock.
func (r Resource[Spec, R]) RunOnce(t *testing.T, want ensure.Action) {
	t.Helper()
	r.check(t, r.ensure(t, r.Spec), want)
	r.check(t, r.ensure(t, r.Spec), ensure.Unchanged)
}

// checkExport requires that the resource's export, once it has been through a file, changes nothing.
func (r Resource[Spec, R]) checkExport(t *testing.T) {
	before := r.Writes()
	exported, err := r.Export(t.Context())
	require.NoError(t, err)
	file, err := specfile.Marshal(exported)
	require.NoError(t, err)
	parsed, err := specfile.Parse[Spec](file)
	require.NoError(t, err)
	assert.Equal(t, exported, parsed)

	result, err := r.Ensure(t.Context(), parsed, nil)
	require.NoError(t, err)
	assert.False(t, result.Changed(), "%s\n%s", result.Diff(), file)
	assert.Equal(t, before, r.Writes(), "an export must lead to no write")
}

type call[R ensure.Result] func(context.Context, *ensure.Options) (R, error)

func (r Resource[Spec, R]) ensure(t *testing.T, build func() Spec) call[R] {
	return func(ctx context.Context, opts *ensure.Options) (R, error) {
		spec := build()
		result, err := r.Ensure(ctx, spec, opts)
		assert.Equal(t, build(), spec, "the spec was modified")
		return result, err
	}
}

// check makes one call with an ended context, as a dry run alone and in a batch, and for real.
func (r Resource[Spec, R]) check(t *testing.T, call call[R], want ensure.Action) {
	before := r.Writes()

	ended, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := call(ended, nil)
	require.ErrorIs(t, err, context.Canceled)
	require.Equal(t, before, r.Writes(), "wrote after its context ended")

	plan := r.observe(t, call, true)
	checkPrediction(t, call, plan)
	require.Equal(t, before, r.Writes(), "a dry run wrote")

	actual := r.observe(t, call, false)
	require.Equal(t, want, actual.Action, actual.Diff())
	assert.NotEmpty(t, actual.Resource)
	assert.Equal(t, actual.Changed(), len(actual.Changes) > 0, "changes must go with a change")
	assert.Equal(t, actual.Changed(), r.Writes() > before, "writes must go with a change")
	assert.Equal(t, actual.Action, plan.Action, "the dry run's action")
	assert.Equal(t, actual.Changes, plan.Changes, "the dry run's changes")
}

// checkPrediction plans a call twice in one batch. The second must see all that the first would write.
func checkPrediction[R ensure.Result](t *testing.T, call call[R], alone ensure.Report) {
	fn := func(ctx context.Context, _, _ struct{}, opts *ensure.Options) (R, error) { return call(ctx, opts) }
	summary, err := batch.Run(t.Context(), []batch.Call{
		batch.New("first", fn, struct{}{}, struct{}{}),
		batch.New("second", fn, struct{}{}, struct{}{}).After("first"),
	}, &batch.Options{DryRun: true})
	require.NoError(t, err)
	assert.Equal(t, alone.Changes, summary.Outcomes[0].Report.Changes, "the plan in a batch")
	assert.False(t, summary.Outcomes[1].Report.Changed(), "a later call must see the plan:\n%s", summary.Diff())
}

// observe makes a call, checks all that it shows, and returns its report.
func (r Resource[Spec, R]) observe(t *testing.T, call call[R], dryRun bool) ensure.Report {
	seen := observe(t.Context(), t, call, dryRun)
	result := seen.result
	require.NoError(t, seen.err)

	encoded, err := json.Marshal(result)
	require.NoError(t, err)
	var decoded R
	require.NoError(t, json.Unmarshal(encoded, &decoded))
	again, err := json.Marshal(decoded)
	require.NoError(t, err)
	assert.JSONEq(t, string(encoded), string(again), "the result's JSON must read back")

	report := ensure.ReportOf(result)
	assert.Equal(t, dryRun, report.DryRun)
	assert.Equal(t, report, ensure.ReportOf(decoded), "the JSON must hold the whole report")
	for _, secret := range r.Secrets {
		assert.NotContains(t, seen.shown, secret)
	}
	if !r.Several {
		seen.checkFrame(t)
		assert.NotEmpty(t, report.ResourceKind)
		assert.Contains(t, report.Resource, report.ResourceName)
	}
	return report
}
