package converge_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/converge"
	"github.com/ensure/ensure/internal/diff"
	"github.com/ensure/ensure/internal/retry"
)

// script returns a resource whose plans, and the outcomes of whose writes, are given in advance.
// The last plan repeats, and writes succeed once the outcomes run out.
func script(plans [][]string, outcomes []converge.Outcome, written *[]string) planner {
	return func(context.Context, converge.History) (plan converge.Plan, _ error) {
		for _, name := range plans[0] {
			s := step(name)
			s.Unrepeatable, s.Versioned = name == "once", name == "versioned"
			s.Write = func(context.Context) converge.Outcome {
				if *written = append(*written, name); len(*written) > len(outcomes) {
					return converge.Done()
				}
				return outcomes[len(*written)-1]
			}
			plan.Steps = append(plan.Steps, s)
		}
		if len(plans) > 1 {
			plans = plans[1:]
		}
		return plan, nil
	}
}

func TestWrites(t *testing.T) {
	type list = []string
	done, failed := converge.Done(), converge.Failed(errBroken)
	lost, raced := converge.Unclear(errBroken), converge.Retry(retry.Conflict, errBroken)
	for name, c := range map[string]struct {
		plans             []list
		outcomes          []converge.Outcome
		staleReads        bool
		written, reported list
		fails, warns      bool
	}{
		"a failure keeps the earlier writes": {
			plans: []list{{"a", "b"}}, outcomes: []converge.Outcome{done, failed}, written: list{"a", "b"}, reported: list{"a"}, fails: true,
		},
		"a lost response that took effect is reported": {
			plans: []list{{"a", "b"}, {"b"}}, outcomes: []converge.Outcome{lost}, written: list{"a", "b"}, reported: list{"a", "b"},
		},
		"a lost request is sent again": {
			plans: []list{{"a"}}, outcomes: []converge.Outcome{lost}, written: list{"a", "a"}, reported: list{"a"},
		},
		"what a rival did is not ours": {
			plans: []list{{"a"}, {}}, outcomes: []converge.Outcome{raced}, written: list{"a"}, reported: list{},
		},
		"a stale read repeats nothing": {
			plans: []list{{"a", "b"}}, outcomes: []converge.Outcome{done, raced}, written: list{"a", "b", "b"}, reported: list{"a", "b"},
		},
		"a versioned write that was undone is repeated": {
			plans: []list{{"versioned", "b"}}, outcomes: []converge.Outcome{done, raced},
			written: list{"versioned", "b", "versioned", "b"}, reported: list{"versioned", "versioned", "b"},
		},
		"with stale reads, a write that shows late is not repeated": {
			plans: []list{{"a", "b"}, {"a", "b"}, {"b"}}, outcomes: []converge.Outcome{done, raced}, staleReads: true,
			written: list{"a", "b", "b"}, reported: list{"a", "b"},
		},
		"with stale reads, a write that never shows is repeated": {
			plans: []list{{"a", "b"}}, outcomes: []converge.Outcome{done, raced}, staleReads: true,
			written: list{"a", "b", "a", "b"}, reported: list{"a", "b"}, warns: true,
		},
		"an unrepeatable write is looked for again": {
			plans: []list{{"once"}, {"once"}, {"once"}, {}}, outcomes: []converge.Outcome{lost}, written: list{"once"}, reported: list{"once"},
		},
		"an outcome that stays unknown is a warning": {
			plans: []list{{"a"}}, outcomes: []converge.Outcome{lost, failed}, written: list{"a", "a"}, reported: list{}, fails: true, warns: true,
		},
		"a write may warn": {
			plans: []list{{"a"}}, outcomes: []converge.Outcome{converge.Done("careful")}, written: list{"a"}, reported: list{"a"}, warns: true,
		},
		"a write may succeed in part": {
			plans: []list{{"a"}}, outcomes: []converge.Outcome{{Err: errBroken, Partial: []ensure.Change{{Path: "half"}}}},
			written: list{"a"}, reported: list{"half"}, fails: true,
		},
		"a skipped write holds up no other": {
			plans: []list{{"a", "b"}}, outcomes: []converge.Outcome{{Skipped: true}}, written: list{"a", "b"}, reported: list{"b"},
		},
		"a write that must wait is planned again": {
			plans: []list{{"a", "b"}}, outcomes: []converge.Outcome{converge.Waiting("busy")}, written: list{"a", "a", "b"}, reported: list{"a", "b"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			var written []string
			report, _, err := timed(t, converge.Call{Kind: "thing", StaleReads: c.staleReads}, script(c.plans, c.outcomes, &written), nil)
			assert.Equal(t, c.fails, errors.Is(err, errBroken), err)
			assert.Equal(t, c.written, written)
			assert.Equal(t, c.reported, diff.Paths(report.Changes))
			assert.Equal(t, len(c.reported) > 0, report.Changed())
			assert.Equal(t, c.warns, len(report.Warnings) > 0, report.Warnings)
		})
	}
}

func TestNoWriteAfterTheContextEnds(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	first := step("a")
	first.Write = func(context.Context) converge.Outcome {
		cancel()
		return converge.Done()
	}
	report, err := converge.Run(ctx, thing, always(steps(first, step("b"))), nil)
	require.ErrorIs(t, err, context.Canceled)
	assert.Equal(t, []string{"a"}, diff.Paths(report.Changes))
}

func TestPlanIsToldWhatWasWritten(t *testing.T) {
	type seen struct{ wrote, unclear, sent bool }
	var told []seen
	lost := step("b", converge.Unclear(errBroken))
	_, _, err := timed(t, thing, planner(func(_ context.Context, past converge.History) (converge.Plan, error) {
		told = append(told, seen{past.Wrote("a"), past.Unclear("b"), past.Sent("b", "c")})
		return steps(step("a"), lost), nil
	}), nil)
	require.NoError(t, err)
	assert.Equal(t, []seen{{}, {true, true, true}}, told)
}

func TestConcurrentStepsAreReportedByName(t *testing.T) {
	plan := converge.Plan{Steps: []converge.Step{step("first")}, Parallelism: 2}
	for i, name := range []string{"a", "b", "c", "d"} {
		s := step(name)
		s.Concurrent, s.Write = true, func(context.Context) converge.Outcome {
			time.Sleep(time.Duration(4-i) * time.Second)
			return converge.Done()
		}
		plan.Steps = append(plan.Steps, s)
	}
	report, took, err := timed(t, thing, always(plan), nil)
	require.NoError(t, err)
	assert.Equal(t, []string{"first", "a", "b", "c", "d"}, diff.Paths(report.Changes))
	assert.Equal(t, 5*time.Second, took)
}
