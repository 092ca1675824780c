package rolling

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/converge"
	"github.com/ensure/ensure/internal/errs"
)

// turn takes one node through the stages, from wherever its record stands.
type turn[N any] struct {
	*maintenance[N]
	id     string
	node   member[N] // as last read, with the progress that has been written since
	opts   ensure.Options
	report ensure.Report
}

// child returns a node's turn as a child of the maintenance.
func (m *maintenance[N]) child(node member[N]) (*turn[N], converge.Child) {
	t := &turn[N]{maintenance: m, id: node.ID, node: node}
	return t, converge.Child{ID: t.id, Path: converge.Under("nodes[" + node.Name + "]"), Func: t.run}
}

func (t *turn[N]) run(ctx context.Context, opts *ensure.Options) (ensure.Report, error) {
	kind, name := t.spec.Terms.NodeKind, t.node.Name
	t.report = ensure.Report{Resource: kind + " " + name, ResourceKind: kind, ResourceName: name, Action: ensure.Unchanged, DryRun: opts.DryRun}
	t.opts = *opts
	// The previous node's work may have left the API unsteady, and giving up leaves this node drained.
	t.opts.RetryTimeout = cmp.Or(opts.RetryTimeout, time.Minute)
	t.opts.OnEvent = func(event ensure.Event) {
		if event.Resource = t.report.Resource; event.Kind == ensure.EventWaiting {
			event.Done, event.Total = t.count()
		}
		opts.OnEvent(event)
	}
	err := t.take(ctx)
	return t.report, errs.About(t.report.Resource, err)
}

func (t *turn[N]) take(ctx context.Context) error {
	if t.node.stage == working {
		t.report.Warnings = []string{"Work is repeated, because an earlier call began it and did not record its end"}
	}
	if err := t.advance(ctx, draining); err != nil || t.node.stage == done {
		return err
	}
	var blocked error // a dry run goes on, so that its plan is whole
	if t.node.stage != worked {
		if blocked = t.drainAndWork(ctx); blocked != nil && !t.opts.DryRun {
			return blocked
		}
	}
	t.tell(ctx, "waiting for it to be back")
	if err := t.include(t.fleet.AwaitReturn(ctx, t.node.Node, t.node.record.Boot, &t.opts)); err != nil {
		return errs.Join(blocked, fmt.Errorf("it is not back from its work, which has succeeded and so is never repeated: %w", err))
	}
	return errs.Join(blocked, t.advance(ctx, done))
}

func (t *turn[N]) drainAndWork(ctx context.Context) error {
	// OpenShift's machine-config operator ends an update by uncordoning the node, whoever cordoned it.
	const mostDrains = 3
	var blocked error
	for drains := 1; ; drains++ {
		t.tell(ctx, "draining")
		if blocked = t.include(t.fleet.Drain(ctx, t.node.Node, &t.opts)); blocked != nil && !t.opts.DryRun {
			return blocked
		}
		err := t.advance(ctx, working)
		if err == nil {
			break
		} else if !errors.Is(err, errUndrained) || drains == mostDrains {
			return errs.Join(blocked, err)
		}
	}
	if !t.opts.DryRun {
		t.tell(ctx, "working")
		if err := t.work(ctx); err != nil {
			return fmt.Errorf("its work failed: %w", err)
		}
	}
	return errs.Join(blocked, t.advance(ctx, worked))
}

// work calls the user's function on a goroutine of its own, so that neither a panic nor t.Fatal can skip the report.
func (t *turn[N]) work(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	ended := make(chan error)
	go func() {
		err := errors.New("it called runtime.Goexit")
		defer func() {
			if value := recover(); value != nil {
				err = errs.Recovered(value)
			}
			ended <- err
		}()
		err = t.spec.Work(ctx, t.node.Native)
	}()
	return <-ended
}

// advance stores the node's next stage.
func (t *turn[N]) advance(ctx context.Context, to stage) error {
	call := converge.Call{Kind: t.report.ResourceKind, Name: t.report.ResourceName}
	// After the work, the API may be away for as long as the node is. Giving up on the record would repeat the work.
	if (to == worked || to == done) && t.spec.ReturnTimeout > converge.DefaultWaitLimit {
		call.Timeout = t.spec.ReturnTimeout
	}
	step := &advance[N]{turn: t, from: t.node.stage, to: to}
	err := t.include(converge.Run(ctx, call, step, &t.opts))
	if err == nil && step.next != nil {
		t.node.record, t.node.stage = *step.next, to
	}
	return err
}

// include adds the report of a call on the node to the turn's report, and takes the node's name off the call's error.
func (t *turn[N]) include(part ensure.Report, err error) error {
	if t.report.Changes = append(t.report.Changes, part.Changes...); part.Changed() {
		t.report.Action = ensure.Updated
	}
	for _, warning := range part.Warnings {
		if !slices.Contains(t.report.Warnings, warning) {
			t.report.Warnings = append(t.report.Warnings, warning)
		}
	}
	if err == nil {
		return nil
	}
	return errs.Reword(err, strings.TrimPrefix(err.Error(), errs.Printable(part.Resource)+": "))
}
