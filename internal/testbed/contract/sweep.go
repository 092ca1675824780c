package contract

import (
	"context"
	"errors"
	"fmt"
	"maps"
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

// World is a set of servers, with clients that reach them through a Proxy.
type World interface {
	// State reads all that the servers hold, behind the proxy, as a Snapshot.
	State() string
	// Close closes the clients.
	Close()
}

// Scenario is a call for which a World has been made ready.
type Scenario struct {
	Call func(context.Context, *ensure.Options) (ensure.Result, error)
	// Fails is the error that the call is meant to end in, if any.
	Fails error
	// Act means that the call is not idempotent, so is made again only if it had no effect.
	Act bool
	// Refusal, if set, is part of an error that the server gives to a write that it has carried out.
	Refusal string
}

// Call binds one of the library's functions to its arguments.
func Call[Client, Spec any, R ensure.Result](f func(context.Context, Client, Spec, *ensure.Options) (R, error), client Client, spec Spec) Scenario {
	return Scenario{Call: func(ctx context.Context, opts *ensure.Options) (ensure.Result, error) {
		return f(ctx, client, spec, opts)
	}}
}

// Failing returns s as one that is meant to end in kind.
func (s Scenario) Failing(kind error) Scenario {
	s.Fails = kind
	return s
}

// Acting returns s as one that is not idempotent.
func (s Scenario) Acting() Scenario {
	s.Act = true
	return s
}

// Sweep makes each request of each scenario go wrong in each way, one case at a time.
type Sweep[W World] struct {
	// Stage runs a test in a new world.
	Stage     func(t *testing.T, proxy *Proxy, test func(*testing.T, W))
	Scenarios map[string]func(W) Scenario
	// Secrets are the values in the scenarios that must never be shown.
	Secrets []string

	// Sample is for real servers, where retries and stalls take real time. It leaves out the faults
	// that last, and tries only every Sample'th of the other cases, in turn.
	Sample int
}

// Run logs how many cases it ran.
func (s Sweep[W]) Run(t *testing.T) {
	var cases, survived atomic.Int64
	t.Cleanup(func() {
		t.Logf("%d of %d fault cases survived, in %d scenarios", survived.Load(), cases.Load(), len(s.Scenarios))
	})

	turn := 0
	for _, name := range slices.Sorted(maps.Keys(s.Scenarios)) {
		t.Run(name, func(t *testing.T) {
			if s.Sample == 0 {
				t.Parallel()
			}
			var clean outcome
			s.try(t, name, func(t trial) { clean = t.rehearse() })
			if t.Failed() {
				return
			}
			for at := 1; at <= clean.requests; at++ {
				for _, f := range everyFault() {
					if s.Sample > 0 {
						if turn++; f.lasts || turn%s.Sample != 0 {
							continue
						}
					}
					var struck bool
					passed := t.Run(fmt.Sprintf("request %d %s", at, f.name), func(t *testing.T) {
						s.try(t, name, func(t trial) { t.withstand(f, at, clean, &struck) })
					})
					// On a real server, a call may need fewer looks than it did before.
					if struck {
						cases.Add(1)
					}
					if struck && passed {
						survived.Add(1)
					}
				}
			}
		})
	}
}

func (s Sweep[W]) try(t *testing.T, name string, test func(trial)) {
	proxy := new(Proxy)
	s.Stage(t, proxy, func(t *testing.T, world W) {
		defer proxy.close()
		scenario := s.Scenarios[name](world)
		proxy.refusal = scenario.Refusal
		test(trial{T: t, Scenario: scenario, world: world, proxy: proxy, secrets: s.Secrets, realTime: s.Sample > 0})

		world.Close()
		open := func() int { _, _, conns := proxy.counts(); return conns }
		for deadline := time.Now().Add(5 * time.Second); open() > 0 && time.Now().Before(deadline); {
			time.Sleep(time.Millisecond)
		}
		assert.Zero(t, open(), "connections outlive their client")
	})
}

// trial is one scenario in one world.
type trial struct {
	*testing.T
	Scenario
	world    World
	proxy    *Proxy
	secrets  []string
	realTime bool
}

// outcome is how a call went.
type outcome struct {
	report   ensure.Report
	filled   []string // the result's other fields
	err      error
	requests int
	writes   int // since the world began
	state    string
}

// rehearse makes the call with no fault.
func (t trial) rehearse() outcome {
	before := t.world.State()
	clean := t.call(nil, 0)
	require.ErrorIs(t, clean.err, t.Fails)
	clean.state = t.world.State()
	if clean.writes > 0 && !t.Act {
		require.NotEqual(t, before, clean.state, "the state must show what the call does")
	}
	return clean
}

// withstand requires a true success or an honest error, and then that a rerun ends where the clean call did.
func (t trial) withstand(f fault, at int, clean outcome, struck *bool) {
	if stall := f.answer; f.stalls && t.realTime { // the library's own limit is minutes
		f.answer = func(x exchange) {
			defer time.AfterFunc(time.Second, x.cancel).Stop()
			stall(x)
		}
	}
	last := t.call(&f, at)
	*struck = last.requests >= at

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
	for _, kind := range []error{
		ensure.ErrInvalid, ensure.ErrNotFound, ensure.ErrImmutable, ensure.ErrRefused, ensure.ErrConflict, ensure.ErrRolloutFailed,
	} {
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

	result, shown, err := observe(ctx, t.Call, false)
	assert.True(t, hung.Stop(), "the call hung")
	if since := cancelled.Load(); since != nil && !t.realTime {
		assert.Zero(t, time.Since(*since), "the call outlived its context")
	}
	for _, secret := range t.secrets {
		assert.NotContains(t, shown, secret)
	}
	o.report, o.err = ensure.ReportOf(result), err
	o.filled = filled("", reflect.ValueOf(result))
	o.requests, o.writes, _ = t.proxy.counts()
	t.Logf("%d requests, %d writes so far, error %v\n%s", o.requests, o.writes, err, o.report.Diff())
	return o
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
	return slices.ContainsFunc(report.Warnings, func(warning string) bool { return strings.Contains(warning, "no clear reply") })
}
