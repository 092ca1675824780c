package converge_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/diff"
	"github.com/ensure/ensure/internal/old/converge"
	"github.com/ensure/ensure/internal/old/retry"
)

var errBroken = errors.New("broken")

// script is a resource whose plans, and the outcomes of whose writes, are given in advance.
// The last plan repeats, and writes succeed once the outcomes run out.
type script struct {
	plans    [][]string
	outcomes []error
	written  []string
	onWrite  func()
}

func (*script) Validate(context.Context) error { return nil }

func (s *script) Plan(context.Context) (converge.Plan, error) {
	var plan converge.Plan
	for _, name := range s.plans[0] {
		plan.Steps = append(plan.Steps, converge.Step{
			Name: name, Action: ensure.Updated, Changes: []ensure.Change{{Path: name}}, Unrepeatable: name == "once",
			Write: func(context.Context) error { return s.write(name) },
		})
	}
	if len(s.plans) > 1 {
		s.plans = s.plans[1:]
	}
	return plan, nil
}

func (s *script) write(name string) error {
	s.written = append(s.written, name)
	if s.onWrite != nil {
		s.onWrite()
	}
	if len(s.outcomes) < len(s.written) {
		return nil
	}
	return s.outcomes[len(s.written)-1]
}

func TestRun(t *testing.T) {
	lost, raced := converge.Unclear(errBroken), retry.Because(retry.Conflict, errBroken)
	for name, c := range map[string]struct {
		script            script
		written, reported []string
		fails, doubts     bool
	}{
		"a failure keeps the earlier writes": {
			script:  script{plans: [][]string{{"a", "b"}}, outcomes: []error{nil, errBroken}},
			written: []string{"a", "b"}, reported: []string{"a"}, fails: true,
		},
		"a lost reply that took effect is reported": {
			script:  script{plans: [][]string{{"a", "b"}, {"b"}}, outcomes: []error{lost}},
			written: []string{"a", "b"}, reported: []string{"a", "b"},
		},
		"a lost request is sent again": {
			script:  script{plans: [][]string{{"a"}}, outcomes: []error{lost}},
			written: []string{"a", "a"}, reported: []string{"a"},
		},
		"what a rival did is not ours": {
			script:  script{plans: [][]string{{"a"}, {}}, outcomes: []error{raced}},
			written: []string{"a"}, reported: []string{},
		},
		"a stale read repeats nothing": {
			script:  script{plans: [][]string{{"a", "b"}}, outcomes: []error{nil, raced}},
			written: []string{"a", "b", "b"}, reported: []string{"a", "b"},
		},
		"an unrepeatable write is looked for again": {
			script:  script{plans: [][]string{{"once"}, {"once"}, {"once"}, {}}, outcomes: []error{lost}},
			written: []string{"once"}, reported: []string{"once"},
		},
		"an outcome that stays unknown is a warning": {
			script:  script{plans: [][]string{{"a"}}, outcomes: []error{lost, errBroken}},
			written: []string{"a", "a"}, reported: []string{}, fails: true, doubts: true,
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				report, err := converge.Run(t.Context(), "thing", &c.script, nil)
				assert.Equal(t, c.fails, errors.Is(err, errBroken), err)
				assert.Equal(t, c.written, c.script.written)
				assert.Equal(t, c.reported, diff.Paths(report.Changes))
				assert.Equal(t, len(c.reported) > 0, report.Changed())
				assert.Equal(t, c.doubts, len(report.Warnings) > 0)
			})
		})
	}
}

func TestNoWriteAfterTheContextEnds(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	resource := script{plans: [][]string{{"a", "b"}}, onWrite: cancel}
	report, err := converge.Run(ctx, "thing", &resource, nil)
	require.ErrorIs(t, err, context.Canceled)
	assert.Equal(t, []string{"a"}, resource.written)
	assert.Equal(t, []string{"a"}, diff.Paths(report.Changes))
}
