package contract

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure"
)

// verdicts are the errors that say something of the spec or of the server's state.
var verdicts = []error{
	ensure.ErrInvalid, ensure.ErrNotFound, ensure.ErrImmutable, ensure.ErrRefused, ensure.ErrConflict, ensure.ErrRolloutFailed,
}

// trial is one scenario in one world.
type trial struct {
	*testing.T
	Scenario
	world    World
	proxy    *Proxy
	secrets  []string
	realTime bool
	rivals   map[string]Rival // the sweep's and the scenario's, and the twin
}

// outcome is how a call went.
type outcome struct {
	traffic
	report ensure.Report
	filled []string // the result's other fields
	err    error

	stateBefore, state string // of a rehearsal
}

// rehearse makes the call with no fault.
func (t trial) rehearse() outcome {
	before := t.world.State()
	clean := t.call(nil, 0)
	require.ErrorIs(t, clean.err, t.Fails)
	clean.stateBefore, clean.state = before, t.world.State()
	if clean.writes > 0 && !t.Act {
		require.NotEqual(t, before, clean.state, "the state must show what the call does")
	}
	return clean
}

// withstand requires a true success or an honest error, and then that a rerun ends where the clean call did.
func (t trial) withstand(f fault, at int, clean outcome, result *caseResult) {
	if stall := f.answer; f.stalls && t.realTime { // the library's own limit is minutes
		f.answer = func(x exchange) {
			defer time.AfterFunc(time.Second, x.cancel).Stop()
			stall(x)
		}
	}
	last := t.call(&f, at)
	result.struck = last.requests >= at
	if f.outage && result.struck && t.isWaiting(last.beforeFault, clean) {
		require.ErrorIs(t, last.err, t.Fails, "a wait that is under way must outlast an outage")
	}

	// An error that the call is meant to end in can come with a failure as well.
	if errors.Is(last.err, t.Fails) && (t.Fails == nil || last.writes == clean.writes && !doubts(last.report)) {
		assert.Equal(t, clean.report.Action, last.report.Action)
		assert.ElementsMatch(t, touched(clean.report), touched(last.report), "the diff of a success")
		assert.False(t, doubts(last.report), "a success leaves nothing in doubt")
		assert.Equal(t, clean.writes, last.writes, "a false success")
		assert.Equal(t, clean.state, t.world.State(), "a false success")
		if last.err == nil {
			assert.Subset(t, last.filled, clean.filled, "the result of a success")
		}
	} else {
		t.checkFailure(last, clean)
	}

	if !t.Act || last.writes == 0 {
		last = t.call(nil, 0)
		require.ErrorIs(t, last.err, t.Fails, "the rerun")
		assert.Equal(t, clean.state, t.world.State(), "the state after the rerun")
		assert.GreaterOrEqual(t, last.writes, clean.writes, "a write was lost")
	}
	assert.LessOrEqual(t, last.writes, clean.writes, "a write was repeated")
}

func (t trial) checkFailure(failed, clean outcome) {
	require.Error(t, failed.err, "a false success")
	for _, kind := range verdicts {
		if !errors.Is(kind, t.Fails) {
			require.NotErrorIs(t, failed.err, kind, "a fault says nothing of the spec or the state")
		}
	}
	assert.Contains(t, failed.err.Error(), failed.report.Resource)
	assert.Subset(t, touched(clean.report), touched(failed.report))
	if failed.writes == 0 {
		assert.Empty(t, failed.report.Changes, "reported, but not written")
	} else {
		assert.True(t, failed.report.Changed() || doubts(failed.report), "written, but not reported")
	}
}

// call makes the call with no deadline, so the library alone must end a stall.
func (t trial) call(f *fault, at int) (o outcome) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var cancelled atomic.Pointer[time.Time]
	t.proxy.arm(f, at, func() {
		cancelled.Store(new(time.Now()))
		cancel()
	})
	hung := time.AfterFunc(time.Hour, cancel)

	result, err := t.observe(ctx, t.Call)
	assert.True(t, hung.Stop(), "the call hung")
	if since := cancelled.Load(); since != nil && !t.realTime {
		assert.Zero(t, time.Since(*since), "the call outlived its context")
	}
	t.proxy.endFault()
	o.report, o.err = ensure.ReportOf(result), err
	o.filled = filled("", reflect.ValueOf(result))
	o.traffic, _ = t.proxy.counts()
	t.Logf("%d requests, %d writes so far, error %v\n%s", o.requests, o.writes, err, o.report.Diff())
	return o
}

// observe makes a call, which must show no secret.
func (t trial) observe(ctx context.Context, call call[ensure.Result]) (ensure.Result, error) {
	seen := observe(ctx, t.T, call, false)
	for _, secret := range t.secrets {
		assert.NotContains(t, seen.shown, secret, "a secret was shown")
	}
	return seen.result, seen.err
}

// touched leaves out the values of changes, which can hold IDs.
func touched(report ensure.Report) (paths []string) {
	for _, change := range report.Changes {
		path, _, _ := strings.Cut(change.Path, "[")
		paths = append(paths, string(change.Action)+" "+path)
	}
	return paths
}

// filled names the fields of a result that are set, other than its report. Their values can be IDs.
func filled(path string, v reflect.Value) (paths []string) {
	for field, value := range v.Fields() {
		if !field.Anonymous && !value.IsZero() {
			paths = append(paths, path+field.Name)
			if value.Kind() == reflect.Struct && field.IsExported() && field.Type != reflect.TypeFor[time.Time]() {
				paths = append(paths, filled(path+field.Name+".", value)...)
			}
		}
	}
	return paths
}

func doubts(report ensure.Report) bool {
	return slices.ContainsFunc(report.Warnings, func(warning string) bool { return strings.Contains(warning, "no clear response") })
}
