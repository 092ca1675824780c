package contract

import (
	"context"
	"fmt"
	"maps"
	"runtime/debug"
	"slices"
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

// Sweep makes each request of each scenario go wrong in each way, one case at a time.
type Sweep[W World] struct {
	// Stage runs a test in a new world.
	Stage     func(t *testing.T, proxy *Proxy, test func(*testing.T, W))
	Scenarios map[string]func(W) Scenario
	// Secrets are the values in the scenarios that must never be shown.
	Secrets []string

	// Outages adds, at each request, a server that is killed or stops gracefully, and comes back.
	// A [Restartable] says how it answers meanwhile.
	Outages bool

	// Twin, if set, makes the call of each scenario that writes its own rival. Given the client of a
	// [Call], it returns another caller's client for the same server, behind the proxy.
	Twin func(world W, client any) any
	// Rivals, if set, returns rivals for every scenario, by name. Each is left out of the scenarios
	// in which it changes nothing. [Scenario.Against] adds a rival to one scenario.
	Rivals func(W) map[string]Rival

	// Sample is for real servers, where retries and stalls take real time. It leaves out outages and
	// the faults that last, and tries only every Sample'th of the other cases, in turn.
	Sample int
}

// Run logs how many cases it ran.
func (s Sweep[W]) Run(t *testing.T) {
	// Each case builds servers and clients and throws them away, so at the default setting a quarter of the time
	// goes to collecting a small heap.
	debug.SetGCPercent(400)
	run := &sweepRun[W]{Sweep: s}
	t.Cleanup(func() { t.Logf("%s, in %d scenarios", &run.tally, len(s.Scenarios)) })
	for _, name := range slices.Sorted(maps.Keys(s.Scenarios)) {
		t.Run(name, func(t *testing.T) {
			if s.Sample == 0 {
				t.Parallel()
			}
			run.scenario(t, name)
		})
	}
}

// sweepRun is the state of one Run.
type sweepRun[W World] struct {
	Sweep[W]
	tally tally
	turn  int // with Sample, the number of cases considered
}

func (s *sweepRun[W]) scenario(t *testing.T, name string) {
	var clean outcome
	var own, rivals map[string]Rival
	s.try(t, name, func(t trial) {
		clean, own, rivals = t.rehearse(), t.ownRivals, t.rivals
		for _, e := range t.exemptions {
			require.Contains(t, slices.Collect(maps.Keys(rivals)), e.rival, "an exemption names no rival")
			require.NotEmpty(t, e.reason, "an exemption needs a reason")
		}
	})
	if t.Failed() {
		return
	}

	faults := everyFault()
	if s.Outages && s.Sample == 0 {
		faults = append(faults, everyOutage()...)
	}
	for at := 1; at <= clean.requests; at++ {
		for i, f := range faults {
			if (s.Sample > 0 || (at+i)%faultStride == 0) && s.inTurn() && (s.Sample == 0 || !f.lasts) {
				s.runCase(t, name, fmt.Sprintf("request %d %s", at, f.name), func(t trial, result *caseResult) {
					result.outage = f.outage
					t.withstand(f, at, clean, result)
				})
			}
		}
	}
	for _, rival := range slices.Sorted(maps.Keys(rivals)) {
		if _, isOwn := own[rival]; rival != Twin || isOwn || clean.writes > 0 {
			t.Run("rival "+rival, func(t *testing.T) { s.against(t, name, rival, isOwn, clean) })
		}
	}
}

// against runs the cases of one rival, which share one rehearsal of each serial order.
func (s *sweepRun[W]) against(t *testing.T, name, rival string, isOwn bool, clean outcome) {
	var requests []int
	for at := 1; at <= clean.requests; at++ {
		if s.inTurn() {
			requests = append(requests, at)
		}
	}
	if len(requests) == 0 {
		return
	}

	var orders [2]serial
	s.try(t, name, func(t trial) { orders[0] = t.rehearseRivalFirst(rival, clean) })
	s.try(t, name, func(t trial) { orders[1] = t.rehearseRivalLast(rival, clean) })
	if t.Failed() {
		return
	}
	if rival != Twin && !orders[0].rivalWrote && !orders[1].rivalWrote {
		require.False(t, isOwn, "the state must show what the rival does")
		t.Log("left out, as the rival changes nothing here")
		return
	}
	for _, at := range requests {
		s.runCase(t, name, fmt.Sprintf("before request %d", at), func(t trial, result *caseResult) {
			result.rival = true
			t.race(rival, at, orders, result)
		})
	}
}

// inTurn reports whether the next case is in the sample.
func (s *sweepRun[W]) inTurn() bool {
	if s.Sample == 0 {
		return true
	}
	s.turn++
	return s.turn%s.Sample == 0
}

func (s *sweepRun[W]) runCase(t *testing.T, scenario, name string, test func(trial, *caseResult)) {
	var result caseResult
	passed := t.Run(name, func(t *testing.T) { s.try(t, scenario, func(t trial) { test(t, &result) }) })
	s.tally.add(result, passed)
}

// try runs a test in a new world that is ready for the named scenario.
func (s *sweepRun[W]) try(t *testing.T, name string, test func(trial)) {
	proxy := new(Proxy)
	s.Stage(t, proxy, func(t *testing.T, world W) {
		defer proxy.close()
		scenario := s.Scenarios[name](world)
		proxy.refusal, proxy.uncounted = scenario.Refusal, scenario.Uncounted
		test(trial{
			T: t, Scenario: scenario, world: world, proxy: proxy, secrets: s.Secrets, realTime: s.Sample > 0,
			rivals: s.rivalsOf(world, scenario),
		})

		world.Close()
		open := func() int { _, conns := proxy.counts(); return conns }
		for deadline := time.Now().Add(5 * time.Second); open() > 0 && time.Now().Before(deadline); {
			time.Sleep(time.Millisecond)
		}
		assert.Zero(t, open(), "connections outlive their client")
	})
}

func (s *sweepRun[W]) rivalsOf(world W, scenario Scenario) map[string]Rival {
	rivals := map[string]Rival{}
	if s.Rivals != nil {
		maps.Copy(rivals, s.Rivals(world))
	}
	maps.Copy(rivals, scenario.ownRivals)
	if twin := rivals[Twin]; s.Twin != nil {
		if twin.Call == nil && scenario.callAs != nil {
			twin.Call = func(ctx context.Context, opts *ensure.Options) (ensure.Result, error) {
				return scenario.callAs(s.Twin(world, scenario.client)).Call(ctx, opts)
			}
		}
		rivals[Twin] = twin
	}
	return rivals
}
