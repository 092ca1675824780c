package rolling

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/converge"
	"github.com/ensure/ensure/internal/errs"
)

// rehearse plans every turn that is due, and returns all that blocks any of them. Each turn is planned
// on the cluster as it is now, once the unfinished turns have ended.
func (m *maintenance[N]) rehearse(ctx context.Context, group *converge.Group) ([]*turn[N], error) {
	const parallelism = 8
	due := m.latest.due()
	turns, children, blockers := make([]*turn[N], len(due)), make([]converge.Child, len(due)), make([]error, len(due))
	var resumed []string
	for i, node := range due {
		turns[i], children[i] = m.child(node)
		children[i].After = slices.Clone(resumed)
		children[i].Func = func(ctx context.Context, opts *ensure.Options) (ensure.Report, error) {
			report, err := turns[i].run(ctx, opts)
			if errors.Is(err, ensure.ErrRefused) {
				// The text of the joined errors is cut short, and the report is not.
				report.Warnings = append(report.Warnings, "blocks the maintenance: "+strings.TrimPrefix(err.Error(), errs.Printable(report.Resource)+": "))
				blockers[i], err = err, nil
			}
			return report, err
		}
		if node.begun() {
			resumed = append(resumed, children[i].ID)
		}
	}
	err := group.Run(ctx, parallelism, children...)
	return turns, errs.Join(slices.Concat([]error{err}, m.latest.refusals(everyNode), blockers)...)
}

// check is the dry run that precedes a real run's first new turn, so that a blocker on the last node stops the call
// before the first node is drained.
func (m *maintenance[N]) check(ctx context.Context) error {
	if len(m.latest.due()) == 0 {
		return m.latest.leftOut()
	}
	opts := &ensure.Options{DryRun: true, RetryTimeout: m.options.RetryTimeout}
	_, err := converge.RunParent(ctx, converge.Call{Label: "checking the nodes"}, checker[N]{m}, opts)
	return err
}

type checker[N any] struct{ *maintenance[N] }

func (c checker[N]) RunChildren(ctx context.Context, group *converge.Group) error {
	_, err := c.rehearse(ctx, group)
	return err
}
