package contract_test

import (
	"context"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/testbed/contract"
)

type scenario = func(toyWorld) contract.Scenario

func create(f flaw) scenario {
	return func(w toyWorld) contract.Scenario {
		return contract.Call(ensureItem, w.proxied, toySpec{Value: "hunter2", Flaw: f})
	}
}

func withItem(spec toySpec) scenario {
	return func(w toyWorld) contract.Scenario {
		w.server.edit(func(stored *item) { stored.Value, stored.Label, stored.Creations = "old", "own", 1 })
		return contract.Call(ensureItem, w.proxied, spec)
	}
}

func update(f flaw) scenario { return withItem(toySpec{Value: "hunter2", Flaw: f}) }

func wait(f flaw) scenario {
	return then(withItem(toySpec{Wait: true, Flaw: f}), contract.Scenario.Waiting)
}

func updateAndWait(f flaw) scenario {
	return then(withItem(toySpec{Value: "hunter2", Wait: true, Flaw: f}), contract.Scenario.WaitingAfterWrites)
}

// afterARead reads the item before the call, which leaves a connection open.
func afterARead(base scenario) scenario {
	return func(w toyWorld) contract.Scenario {
		s := base(w)
		call := s.Call
		s.Call = func(ctx context.Context, opts *ensure.Options) (ensure.Result, error) {
			if result, err := ensureItem(ctx, w.proxied, toySpec{}, opts); err != nil {
				return result, err
			}
			return call(ctx, opts)
		}
		return s
	}
}

// messy is a call with a rival that fails if it finds the item written but not yet ready. With poison,
// the rival instead makes every later call fail.
func messy(poison bool) scenario {
	return func(w toyWorld) contract.Scenario {
		s := updateAndWait(none)(w)
		call, poisoned := s.Call, false
		s.Call = func(ctx context.Context, opts *ensure.Options) (ensure.Result, error) {
			if poisoned {
				return toyResult{}, ensure.ErrConflict
			}
			return call(ctx, opts)
		}
		return s.Against("tidy", contract.Rival{Call: func(context.Context, *ensure.Options) (_ ensure.Result, err error) {
			w.server.edit(func(stored *item) {
				halfway := stored.Value != "old" && !stored.Ready
				if stored.Label, poisoned = "tidy", halfway && poison; halfway && !poison {
					err = ensure.ErrRefused
				}
			})
			return toyResult{}, err
		}})
	}
}

func then(base scenario, adjust func(contract.Scenario) contract.Scenario) scenario {
	return func(w toyWorld) contract.Scenario { return adjust(base(w)) }
}

func exempt(base scenario, rival string, check contract.Check, reason string) scenario {
	return then(base, func(s contract.Scenario) contract.Scenario { return s.Exempt(rival, check, reason) })
}

func toySweep(only scenario) contract.Sweep[toyWorld] {
	return contract.Sweep[toyWorld]{
		Stage: stageToy, Scenarios: map[string]scenario{"call": only}, Secrets: []string{"hunter2"}, Outages: true,
		Twin: func(w toyWorld, _ any) any { return w.direct },
		Rivals: func(w toyWorld) map[string]contract.Rival {
			return map[string]contract.Rival{
				"label": {Write: func() { w.server.edit(func(stored *item) { stored.Label = "rival" }) }},
				"idle":  {Write: func() {}},
			}
		},
	}
}

// sweepApart runs a sweep in a process of its own, so that it can fail, and hands check what it printed.
func sweepApart(t *testing.T, sweep contract.Sweep[toyWorld], check func(output string, err error)) {
	const marker = "ENSURE_TEST_SWEEP"
	if os.Getenv(marker) == t.Name() {
		sweep.Run(t)
		return
	}
	t.Parallel()
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run", "^"+strings.ReplaceAll(t.Name(), "/", "$/^")+"$")
	cmd.Env = append(os.Environ(), marker+"="+t.Name(), "GORACE=atexit_sleep_ms=0")
	output, err := cmd.CombinedOutput()
	check(string(output), err)
}

// Each request meets 18 faults and 4 outages, the rival that labels and, if the call writes, its twin.
func TestRightCallsSurviveAndAreCounted(t *testing.T) {
	fair := func(w toyWorld) contract.Scenario {
		s, kinds := update(blamesTheSpec)(w), []error{ensure.ErrInvalid}
		label := toySweep(nil).Rivals(w)["label"]
		return s.Against("label", contract.Rival{Write: label.Write, Fair: kinds}).Against(contract.Twin, contract.Rival{Fair: kinds})
	}
	const twoRequests = "48 of 48 fault cases survived (8 outages; 4 rivals, 0 of them by an exemption)"
	for name, c := range map[string]struct {
		scenario scenario
		count    string
	}{
		"create":          {create(none), twoRequests},
		"update":          {update(none), twoRequests},
		"a conflict":      {update(stopsAtAConflict), twoRequests},
		"a fair error":    {fair, twoRequests},
		"wait":            {wait(none), "69 of 69 fault cases survived (12 outages; 3 rivals, 0 of them"},
		"update and wait": {updateAndWait(none), "120 of 120 fault cases survived (20 outages; 10 rivals, 0 of them"},
		"an exempt state": {
			exempt(update(writesBlindly), "label", contract.SerialState, "no version"), "48 of 48 fault cases survived (8 outages; 4 rivals, 1 of them",
		},
		"an exempt report": {
			exempt(update(hidesItsWrite), "label", contract.OwnWrites, "undone"), "48 of 48 fault cases survived (8 outages; 4 rivals, 1 of them",
		},
	} {
		t.Run(name, func(t *testing.T) {
			sweepApart(t, toySweep(c.scenario), func(output string, err error) {
				require.NoError(t, err, output)
				assert.Contains(t, output, c.count)
			})
		})
	}
}

func TestWrongCallsAreCaught(t *testing.T) {
	const outlast, neitherState = "must outlast an outage", "the state of neither serial order"
	for name, c := range map[string]struct {
		scenario        scenario
		failing, saying string
	}{
		"believes a stopping server":  {update(believesStopping), "request_1_stopping", "a false success"},
		"believes an open connection": {afterARead(update(believesStopping)), "request_1_stopping_after_answering", "a false success"},
		"gives up on a killed server": {wait(givesUpWhenAway), "request_2_killed", outlast},
		"gives up after one answer":   {wait(givesUpWhenAway), "request_1_stopping_after_answering", outlast},
		"gives up when denied":        {wait(givesUpWhenDenied), "request_2_killed_after_acting", outlast},
		"gives up after its write":    {updateAndWait(givesUpWhenAway), "request_3_killed", outlast},

		"loses the write of a rival": {update(writesBlindly), "rival_label/before_request_2", neitherState},
		"creates twice":              {create(writesBlindly), "rival_twin/before_request_2", neitherState},
		"blames the spec":            {update(blamesTheSpec), "rival_label/before_request_2", "the call ends as in neither serial order"},
		"quotes the secret":          {update(quotesTheSecret), "rival_twin/before_request_2", "a secret was shown"},
		"claims the write of a twin": {update(claimsTheRivalsWrite), "rival_twin/before_request_2", "reported, but not written"},
		"hides its write":            {update(hidesItsWrite), "rival_label/before_request_2", "written, but not reported"},
		"doubts a refusal":           {update(doubtsARefusal), "rival_twin/before_request_2", "nothing is in doubt"},

		"leaves a mess for a rival": {messy(false), "rival_tidy/before_request_3", "the rival ends as in neither serial order"},
		"leaves a mess for a rerun": {messy(true), "rival_tidy/before_request_3", "the rerun ends as in neither serial order"},

		"is exempt from another check":    {exempt(update(writesBlindly), "label", contract.OwnWrites, "undone"), "rival_label/before_request_2", neitherState},
		"is exempt against another rival": {exempt(update(writesBlindly), contract.Twin, contract.SerialState, "no version"), "rival_label/before_request_2", neitherState},
		"is exempt against no rival":      {exempt(update(none), "typo", contract.SerialState, "no version"), "", "names no rival"},
		"is exempt for no reason":         {exempt(update(none), "label", contract.SerialState, ""), "", "needs a reason"},
		"has no twin": {
			then(update(none), func(s contract.Scenario) contract.Scenario { return contract.Scenario{Call: s.Call} }), "rival_twin", "the rival needs",
		},
		"has a rival that does nothing": {
			then(update(none), func(s contract.Scenario) contract.Scenario {
				return s.Against("idle", contract.Rival{Write: func() {}})
			}),
			"rival_idle", "must show what the rival does",
		},
	} {
		t.Run(name, func(t *testing.T) {
			sweepApart(t, toySweep(c.scenario), func(output string, err error) {
				require.Error(t, err, output)
				assert.Contains(t, output, "--- FAIL: "+strings.TrimSuffix(t.Name()+"/call/"+c.failing, "/")+" ")
				assert.Contains(t, output, c.saying)
			})
		})
	}
}

// A wait need not outlast a server that never answered it, nor an outage before its last write.
func TestAWaitMayFailBeforeItIsUnderWay(t *testing.T) {
	for name, c := range map[string]struct {
		scenario scenario
		passing  string
	}{
		"wait":            {wait(givesUpWhenAway), "request_1_killed_after_acting"},
		"update and wait": {updateAndWait(givesUpWhenAway), "request_2_killed_after_acting"},
	} {
		t.Run(name, func(t *testing.T) {
			sweepApart(t, toySweep(c.scenario), func(output string, _ error) {
				assert.Contains(t, output, "--- PASS: "+t.Name()+"/call/"+c.passing+" ")
			})
		})
	}
}
