package contract

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure"
)

// Twin is the name of the rival that makes the scenario's own call.
const Twin = "twin"

// Rival is another writer, which gets in between two requests of a call.
type Rival struct {
	// Write acts behind the proxy. It also runs wholly before and wholly after the call, so it must
	// allow for an object that is not there.
	Write func()

	// Call is for a rival that is a call of the library, in place of Write. Its client must be behind
	// the proxy. A rival named [Twin] that has neither makes the scenario's call, with the client of [Sweep.Twin].
	Call func(context.Context, *ensure.Options) (ensure.Result, error)

	// Fair are errors that the call may end in because the rival came in the middle of it.
	Fair []error
}

// Check is one of the checks against a rival that [Scenario.Exempt] can waive.
type Check int

const (
	// SerialState requires the state that the call and the rival leave when one runs after the other.
	SerialState Check = iota
	// OwnWrites requires a report of a change if, and only if, the call itself wrote.
	OwnWrites
)

type exemption struct {
	rival  string
	check  Check
	reason string
}

// serial is how a call and a rival went when one ran wholly before the other.
type serial struct {
	err, rivalErr, rerunErr error
	state                   string // after the rerun
	rivalWrote              bool
}

// interfere runs a rival whole, and returns the error of its Call.
func (t trial) interfere(name string) error {
	rival := t.rivals[name]
	if rival.Write != nil {
		rival.Write()
		return nil
	}
	require.NotNil(t, rival.Call, "the rival needs a Write or a Call, or as a twin a scenario that is made by Call")
	result, err := t.observe(t.Context(), rival.Call)
	t.Logf("the rival: error %v\n%s", err, result.Diff())
	return err
}

// rehearseRivalFirst runs the rival, and then the call.
func (t trial) rehearseRivalFirst(name string, clean outcome) (s serial) {
	s.rivalErr = t.interfere(name)
	s.rivalWrote = t.world.State() != clean.stateBefore
	first := t.call(nil, 0)
	s.err, s.rerunErr = first.err, t.rerun(first)
	s.state = t.world.State()
	return s
}

// rehearseRivalLast makes the call, and then runs the rival.
func (t trial) rehearseRivalLast(name string, clean outcome) (s serial) {
	first := t.call(nil, 0)
	s.rivalErr = t.interfere(name)
	s.rivalWrote = t.world.State() != clean.state
	s.err, s.rerunErr = first.err, t.rerun(first)
	s.state = t.world.State()
	return s
}

// rerun repeats a call, unless it is an act that has had an effect. It returns the error of the last call.
func (t trial) rerun(first outcome) error {
	if t.Act && first.writes > 0 {
		return first.err
	}
	return t.call(nil, 0).err
}

// race lets a rival in just before a request, and requires an outcome that a serial order also has.
func (t trial) race(name string, at int, orders [2]serial, result *caseResult) {
	var rivalErr error
	raced := t.call(&fault{acts: true, before: func(exchange) { rivalErr = t.interfere(name) }, answer: exchange.pass}, at)
	if result.struck = raced.requests >= at; !result.struck {
		return
	}
	exempt := func(check Check) bool {
		i := slices.IndexFunc(t.exemptions, func(e exemption) bool { return e.rival == name && e.check == check })
		if i >= 0 {
			result.exempt = true
			t.Log("exempt:", t.exemptions[i].reason)
		}
		return i >= 0
	}
	fair := append([]error{ensure.ErrConflict}, t.rivals[name].Fair...)

	t.checkError("the call", raced.err, fair, orders[0].err, orders[1].err)
	t.checkError("the rival", rivalErr, fair, orders[0].rivalErr, orders[1].rivalErr)
	assert.False(t, doubts(raced.report), "every request was answered, so nothing is in doubt")
	if wrote := raced.writes > 0; wrote != raced.report.Changed() && !exempt(OwnWrites) {
		assert.False(t, wrote, "written, but not reported")
		assert.True(t, wrote, "reported, but not written")
	}

	// A rerun meets no rival, so it has no excuse for a conflict.
	if !t.Act || raced.writes == 0 {
		t.checkError("the rerun", t.rerun(raced), t.rivals[name].Fair, orders[0].rerunErr, orders[1].rerunErr)
	}
	if state := t.world.State(); state != orders[0].state && state != orders[1].state && !exempt(SerialState) {
		assert.Equal(t, orders[0].state, state, "the state of neither serial order; expected is with the rival first")
		if orders[0].state != orders[1].state {
			assert.Equal(t, orders[1].state, state, "the state of neither serial order; expected is with the rival last")
		}
	}
}

// checkError requires an error that is fair, or an outcome of the same kind as in a serial order.
func (t trial) checkError(whose string, err error, fair []error, rivalFirst, rivalLast error) {
	if err == nil || !slices.ContainsFunc(fair, func(kind error) bool { return errors.Is(err, kind) }) {
		assert.Contains(t, []string{kindOf(rivalFirst), kindOf(rivalLast)}, kindOf(err), "%s ends as in neither serial order: %v", whose, err)
	}
}

// kindOf names what a caller can tell of an error without reading its text.
func kindOf(err error) string {
	if err == nil {
		return "success"
	}
	kinds := append([]error{context.DeadlineExceeded, context.Canceled}, verdicts...)
	return fmt.Sprint("error ", slices.DeleteFunc(kinds, func(kind error) bool { return !errors.Is(err, kind) }))
}
