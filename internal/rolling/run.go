package rolling

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/converge"
	"github.com/ensure/ensure/internal/errs"
	"github.com/ensure/ensure/internal/ptr"
)

// Run gives each selected node its turn. validate adds the problems of the platform's spec and client.
func Run[N any](ctx context.Context, call converge.Call, fleet Fleet[N], spec Spec[N], validate func(*errs.Problems), opts *ensure.Options) (Result, error) {
	m := &maintenance[N]{fleet: fleet, spec: spec, validate: validate, options: ptr.Value(opts), lock: newLock(spec.ID, fleet.ReadLock)}
	report, err := converge.RunParent(ctx, call, m, opts)
	return m.result(report), err
}

// maintenance is the state of one call.
type maintenance[N any] struct {
	fleet    Fleet[N]
	spec     Spec[N]
	validate func(*errs.Problems)
	options  ensure.Options
	lock     *lock

	// selected holds the IDs that the first read selected. A drain can make an autoscaler add nodes, so a
	// call that took on new nodes might never end.
	selected map[string]bool
	latest   survey[N]  // as the call's own goroutine last read it
	turns    []*turn[N] // in the order in which they were started
	finished atomic.Int64
}

func (m *maintenance[N]) Validate(problems *errs.Problems) { m.validate(problems) }

func (m *maintenance[N]) RunChildren(ctx context.Context, group *converge.Group) error {
	if err := m.refresh(ctx); err != nil {
		return err
	}
	m.selected = map[string]bool{}
	for _, node := range m.latest.where(func(node member[N]) bool { return node.Selected }) {
		if m.selected[node.ID] = true; node.stage == done {
			m.finished.Add(1)
		}
	}
	if len(m.selected) == 0 {
		group.Warn("no node is selected")
	}
	if finished, total := m.count(); finished == total {
		return nil
	}

	if err := m.lock.check(ctx); err != nil {
		return err
	}
	if m.options.DryRun {
		var blockers error
		m.turns, blockers = m.rehearse(ctx, group)
		return errs.Join(blockers, m.latest.leftOut())
	}
	// While a node is drained, the other nodes may seem to have nowhere to move their work. So unfinished turns go before the check.
	resumes := slices.ContainsFunc(m.latest.due(), member[N].begun)
	if !resumes {
		if err := m.check(ctx); err != nil {
			return err
		}
	}
	warnings, err := m.lock.hold(ctx, func(ctx context.Context) error { return m.rollAll(ctx, group, resumes) })
	group.Warn(warnings...)
	return m.withAdvice(err)
}

// resume ends the unfinished turns, and then checks the other nodes. The turns that cost nothing go first, since
// no limit must keep their nodes out of service.
func (m *maintenance[N]) resume(ctx context.Context, group *converge.Group) error {
	for _, wanted := range []func(member[N]) bool{member[N].costsNothing, member[N].begun} {
		if err := errs.Join(m.latest.refusals(wanted)...); err != nil {
			return err
		}
		if err := m.roll(ctx, group, wanted); err != nil {
			return err
		}
	}
	return m.check(ctx)
}

func (m *maintenance[N]) rollAll(ctx context.Context, group *converge.Group, resumes bool) error {
	if resumes {
		if err := m.resume(ctx, group); err != nil {
			return err
		}
	}
	if err := m.roll(ctx, group, everyNode); err != nil {
		return err
	}
	if gone := len(m.selected) - len(m.latest.where(func(node member[N]) bool { return node.Selected })); gone > 0 {
		group.Warn(fmt.Sprintf("%d of the selected nodes left the cluster during the call", gone))
	}
	return m.latest.leftOut()
}

// survey reads the cluster once.
func (m *maintenance[N]) survey(ctx context.Context) (survey[N], error) {
	nodes, err := m.fleet.Nodes(ctx)
	if m.selected != nil {
		nodes = slices.Clone(nodes)
		for i := range nodes {
			nodes[i].Selected = m.selected[nodes[i].ID]
		}
	}
	return newSurvey(m.spec, nodes), err
}

func (m *maintenance[N]) refresh(ctx context.Context) error {
	return converge.Poll(ctx, func() converge.Outcome {
		s, err := m.survey(ctx)
		if err == nil {
			m.latest = s
		}
		return converge.Failed(err)
	})
}

// count returns how many of the selected nodes are done.
func (m *maintenance[N]) count() (finished, total int) {
	return int(m.finished.Load()), len(m.selected)
}

func (t *turn[N]) tell(ctx context.Context, status string) {
	if !t.opts.DryRun {
		finished, total := t.count()
		converge.Tell(ctx, converge.Progress{Text: t.report.Resource + ": " + status, Done: finished, Total: total})
	}
}

// withAdvice tells how to go on after a failure that has left nodes unfinished.
func (m *maintenance[N]) withAdvice(err error) error {
	unfinished := m.result(ensure.Report{}).Unfinished
	if err == nil || len(unfinished) == 0 {
		return err
	}
	return fmt.Errorf("%w; left drained, or partly drained: %s; call again with the same ID to go on, or to give a node up, deselect it and %s",
		err, errs.List(mostListed, unfinished), m.spec.Terms.Restore)
}

func (m *maintenance[N]) result(report ensure.Report) Result {
	result, started := Result{Report: report}, map[string]bool{}
	add := func(node member[N], changed bool) {
		list := &result.Remaining
		switch {
		case node.stage == done && changed:
			list = &result.Maintained
		case node.stage == done:
			list = &result.AlreadyDone
		case node.begun():
			list = &result.Unfinished
		}
		*list = append(*list, node.Name)
	}
	for _, t := range m.turns {
		started[t.id] = true
		add(t.node, t.report.Changed())
	}
	for _, node := range m.latest.all {
		if node.Selected && !started[node.ID] {
			add(node, false)
		}
	}
	return result
}
