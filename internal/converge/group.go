package converge

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/errs"
	"github.com/ensure/ensure/internal/planned"
	"github.com/ensure/ensure/internal/runner"
)

// Child is one resource of a call that works on several. It has its own report and its own retry budget.
type Child struct {
	Call
	Planner

	// ID names the child for the After of its siblings. A child that is run again keeps its ID, and so its place in Parts.
	ID string
	// After names the siblings that must succeed first.
	After []string

	// Path turns a path of the child's report into a path of the parent's. Nil keeps the paths.
	Path func(string) string
	// Main means that creating or removing the child creates or removes the parent. Any other change updates the parent.
	Main bool
	// OnlyWaits keeps the child out of the report's Parts. Its warnings still count.
	OnlyWaits bool
}

// Under returns a Child.Path that puts a prefix before each path.
func Under(prefix string) func(string) string {
	return func(path string) string { return prefix + "." + path }
}

func (c Child) changesInParent(changes []ensure.Change) []ensure.Change {
	changes = slices.Clone(changes)
	for i := 0; c.Path != nil && i < len(changes); i++ {
		changes[i].Path = c.Path(changes[i].Path)
	}
	return changes
}

// Parent is a call that works on several resources.
type Parent interface {
	// Validate adds every problem of the spec and the client, those of the children too.
	Validate(problems *errs.Problems)
	// RunChildren calls Group.Run, more than once if the later children depend on how the earlier ones end.
	RunChildren(ctx context.Context, group *Group) error
}

// RunParent is Run for a call that works on several resources. Its report joins the reports of the children.
func RunParent(ctx context.Context, call Call, parent Parent, opts *ensure.Options) (ensure.Report, error) {
	return observed(ctx, call, opts, parent.Validate, func(ctx context.Context, o *observer) (ensure.Report, error) {
		group := Group{observer: o, report: call.emptyReport(o.DryRun)}
		err := parent.RunChildren(planned.Enclosing(ctx, o.DryRun).Context(ctx), &group)
		return group.report, err
	})
}

// Group runs the children of one call, and collects their reports.
type Group struct {
	observer *observer
	report   ensure.Report
	partIDs  []string // of the child of each part
}

// Run runs the children in the order of their After, up to parallelism at a time, and starts none after a failure.
// In a dry run a missing prerequisite stops no sibling, so that the report is whole.
func (g *Group) Run(ctx context.Context, parallelism int, children ...Child) error {
	nodes, reports, failures := make([]runner.Node, len(children)), make([]ensure.Report, len(children)), make([]error, len(children))
	for i, child := range children {
		nodes[i], reports[i] = runner.Node{Name: child.ID, After: child.After}, child.emptyReport(g.observer.DryRun)
	}
	var problems errs.Problems
	graph := runner.NewGraph(&problems, nodes)
	if err := problems.Err(); err != nil {
		return err
	}

	opts := runner.Options{DryRun: g.observer.DryRun, Parallelism: parallelism}
	results := graph.Run(ctx, opts, func(ctx context.Context, i int) error {
		if reports[i], failures[i] = converge(ctx, g.observer, children[i]); opts.DryRun && errors.Is(failures[i], ensure.ErrNotFound) {
			return nil
		}
		return failures[i]
	})
	var interrupted error
	for i, result := range results {
		if failures[i] = cmp.Or(failures[i], result.Err); result.Skipped == "" {
			g.include(children[i], reports[i])
		} else {
			interrupted = ctx.Err()
		}
	}
	return cmp.Or(errs.Join(failures...), interrupted)
}

func (g *Group) include(child Child, part ensure.Report) {
	report := &g.report
	switch {
	case child.Main && part.Changed() && part.Action != ensure.Updated:
		report.Action = part.Action
	case part.Changed() && !report.Changed():
		report.Action = ensure.Updated
	}
	report.Changes = append(report.Changes, child.changesInParent(part.Changes)...)
	report.Warnings = distinct(report.Warnings, part.Warnings)
	switch earlier := slices.Index(g.partIDs, child.ID); {
	case child.OnlyWaits:
	case earlier >= 0 && !report.Parts[earlier].Changed():
		report.Parts[earlier] = part
	case earlier < 0 || part.Changed():
		report.Parts, g.partIDs = append(report.Parts, part), append(g.partIDs, child.ID)
	}
}
