package converge

import (
	"cmp"
	"context"
	"errors"
	"sync"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/errs"
	"github.com/ensure/ensure/internal/planned"
	"github.com/ensure/ensure/internal/runner"
)

// Parent is a call that works on several resources.
type Parent interface {
	// Validate adds every problem of the spec and the client, the problems of the children too.
	Validate(problems *errs.Problems)
	// RunChildren calls Group.Run, more than once if the later children depend on how the earlier children end.
	RunChildren(ctx context.Context, group *Group) error
}

// RunParent is Run for a call that works on several resources. Its report joins the reports of the children.
func RunParent(ctx context.Context, call Call, parent Parent, opts *ensure.Options) (ensure.Report, error) {
	return observed(ctx, call, opts, parent.Validate, func(ctx context.Context, o *observer) (ensure.Report, error) {
		group := newGroup(call, o)
		if call.ChecksFirst && !o.DryRun {
			group.checked = newGroup(call, o.forCheck())
			group.checked.isCheck = true
			if err := group.checked.runParent(ctx, parent); err != nil {
				return call.emptyReport(false), err
			}
		}
		err := group.runParent(ctx, parent)
		return group.parts.report(), err
	})
}

// Group runs the children of one call, and collects their reports.
type Group struct {
	observer *observer
	parts    parts

	isCheck bool   // the group is the dry run of Call.ChecksFirst
	checked *Group // the finished dry run, or nil

	reports sync.Map // the latest ensure.Report of each child, by its ID

	started []Child // by Start, since the last Wait
	running sync.WaitGroup
}

func newGroup(call Call, o *observer) *Group {
	return &Group{observer: o, parts: parts{joined: call.emptyReport(o.DryRun)}}
}

func (g *Group) runParent(ctx context.Context, parent Parent) error {
	ctx = context.WithValue(ctx, runKey{}, &run{observer: g.observer})
	return parent.RunChildren(planned.Enclosing(ctx, g.observer.DryRun).Context(ctx), g)
}

// Warn adds warnings that belong to no child.
func (g *Group) Warn(warnings ...string) { g.parts.warn("", warnings) }

// GoesOnAfter reports whether the parent should run further children after err, which may be nil.
// A dry run goes on after a missing prerequisite, so that its report is whole.
func (g *Group) GoesOnAfter(err error) bool {
	return err == nil || g.observer.DryRun && errs.OnlyMissing(err) != nil
}

// Run runs the children in the order of their After, up to parallelism at a time, and starts none after a failure.
// In a dry run a missing prerequisite stops no sibling, so that the report is whole.
func (g *Group) Run(ctx context.Context, parallelism int, children ...Child) error {
	nodes, reports, failures := make([]runner.Node, len(children)), make([]ensure.Report, len(children)), make([]error, len(children))
	for i, child := range children {
		nodes[i], reports[i] = runner.Node{Name: child.ID, After: child.After, Unbounded: child.Awaits != ""}, child.emptyReport(g.observer.DryRun)
	}
	var problems errs.Problems
	graph := runner.NewGraph(&problems, nodes)
	if err := problems.Err(); err != nil {
		return err
	}

	opts := runner.Options{DryRun: g.observer.DryRun, Parallelism: parallelism}
	results := graph.Run(ctx, opts, func(ctx context.Context, i int) error {
		reports[i], failures[i] = g.runChild(ctx, children[i])
		if g.reports.Store(children[i].ID, reports[i]); opts.DryRun && errors.Is(failures[i], ensure.ErrNotFound) {
			return nil
		}
		return failures[i]
	})
	var interrupted error
	for i, result := range results {
		if failures[i] = cmp.Or(failures[i], result.Err); result.Skipped == "" {
			g.parts.include(children[i], reports[i])
		} else {
			interrupted = ctx.Err()
		}
	}
	return cmp.Or(errs.Join(failures...), interrupted)
}

// Start runs a child of a real run on a goroutine of its own, and then calls ended there. It is for a parent that
// picks each child as it goes. The parent must call Wait.
func (g *Group) Start(ctx context.Context, child Child, ended func(error)) {
	g.started = append(g.started, child)
	g.running.Go(func() {
		report, err := g.runChild(ctx, child)
		g.reports.Store(child.ID, report)
		ended(err)
	})
}

// Wait returns when the children of Start have ended, and adds their reports in the order of their starts.
func (g *Group) Wait() {
	g.running.Wait()
	for _, child := range g.started {
		report, _ := g.reportOf(child.ID)
		g.parts.include(child, report)
	}
	g.started = nil
}

func (g *Group) runChild(ctx context.Context, child Child) (ensure.Report, error) {
	if child.Awaits != "" {
		// The check is of what would be written, and a rollout that is only planned cannot be polled.
		if awaited, _ := g.reportOf(child.Awaits); g.isCheck || awaited.DryRun && awaited.Changed() {
			return ensure.Report{}, nil
		}
	} else if checked, ok := g.checked.reportOf(child.ID); ok && !checked.Changed() && !child.Recheck {
		checked.DryRun = false
		return checked, nil
	}
	if child.Func != nil {
		return child.Func(ctx, g.observer.forFunc(child))
	}
	return converge(ctx, g.observer, child)
}

// reportOf accepts a nil group.
func (g *Group) reportOf(id string) (report ensure.Report, ok bool) {
	if g != nil {
		stored, _ := g.reports.Load(id)
		report, ok = stored.(ensure.Report)
	}
	return report, ok
}
