package converge

import (
	"context"
	"errors"
	"log/slog"
	"reflect"
	"slices"
	"sync"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/old/retry"
)

// extraLooks is how often an unrepeatable write is looked for again, in case reads are stale.
const extraLooks = 2

// run is the state of one call.
type run struct {
	resource Resource
	dry      bool
	log      *slog.Logger

	warnings []string // of the latest plan

	mu      sync.Mutex // while steps are written together
	done    []Step
	doubted []Step // sent, with an unclear outcome
	looks   int    // still owed to doubted
}

func (r *run) attempt(ctx context.Context) error {
	plan, err := r.resource.Plan(ctx)
	if err != nil {
		return err
	}
	r.warnings = plan.Warnings
	switch {
	case r.dry:
		r.done = plan.Steps
		if plan.WaitFor != "" {
			r.warnings = append(r.warnings, "a real run would wait first: "+plan.WaitFor)
		}
		return plan.Missing
	case plan.Missing != nil:
		return retry.Because(retry.Fresh, plan.Missing)
	case plan.WaitFor != "":
		return retry.Because(retry.Wait, errors.New(plan.WaitFor))
	}

	if err := r.resolveDoubts(ctx, plan.Steps); err != nil {
		return err
	}
	// A stale read can plan a step that is already done.
	todo := slices.DeleteFunc(slices.Clone(plan.Steps), func(s Step) bool { return !s.Versioned && contains(r.done, s.Name) })
	before := len(r.done)
	err = r.writeAll(ctx, todo, max(plan.Parallelism, 1))
	if slices.ContainsFunc(r.done[before:], func(s Step) bool { return !s.Versioned }) {
		err = retry.AfterProgress(err)
	}
	if err != nil || plan.Remaining == nil {
		return err
	}
	if remaining := plan.Remaining(); remaining != "" {
		return retry.Pending("%s", remaining)
	}
	return nil
}

// resolveDoubts credits each unclear write that is no longer called for.
func (r *run) resolveDoubts(ctx context.Context, planned []Step) error {
	for _, step := range slices.Clone(r.doubted) {
		again := slices.IndexFunc(planned, func(s Step) bool { return s.Name == step.Name })
		switch {
		case again >= 0:
			r.creditPart(ctx, step, planned[again])
		case step.Confirm == nil || step.Confirm():
			r.finish(ctx, step)
		default:
			r.doubted = without(r.doubted, step.Name)
		}
	}
	if len(r.doubted) == 0 || r.looks == 0 {
		return nil
	}
	r.looks--
	return retry.Because(retry.Lag, errors.New(r.doubted[0].Name+" got no clear reply and shows no effect yet"))
}

// creditPart is for an unclear update that is planned again. A server applies a write whole, so if none of its
// changes is still due as it was, it took effect, and another writer has overwritten a part.
func (r *run) creditPart(ctx context.Context, sent, due Step) {
	if sent.Action != ensure.Updated || sent.Unrepeatable || sent.Confirm != nil && !sent.Confirm() {
		return
	}
	landed := slices.Clone(sent.Changes)
	for _, change := range due.Changes {
		if slices.ContainsFunc(sent.Changes, func(c ensure.Change) bool { return reflect.DeepEqual(c, change) }) {
			return
		}
		landed = slices.DeleteFunc(landed, func(c ensure.Change) bool { return c.Path == change.Path })
	}
	if len(landed) > 0 {
		r.doubted = without(r.doubted, sent.Name)
		sent.Name, sent.Changes = sent.Name+", in part", landed
		r.finish(ctx, sent)
	}
}

func (r *run) writeAll(ctx context.Context, steps []Step, parallelism int) (err error) {
	for len(steps) > 0 && err == nil {
		together := slices.IndexFunc(steps, func(s Step) bool { return !s.Concurrent })
		switch together {
		case 0:
			err, steps = r.write(ctx, steps[0]), steps[1:]
		case -1:
			return r.writeTogether(ctx, steps, parallelism)
		default:
			err, steps = r.writeTogether(ctx, steps[:together], parallelism), steps[together:]
		}
	}
	return err
}

// writeTogether starts no more writes after a failure, but lets those under way end, so that the
// report has them. A final error outranks one that would be retried.
func (r *run) writeTogether(ctx context.Context, steps []Step, parallelism int) (failure error) {
	next := func(err error) (step Step, ok bool) {
		r.mu.Lock()
		defer r.mu.Unlock()
		if _, retried := retry.ReasonOf(failure); err != nil && (failure == nil || retried) {
			failure = err
		}
		if ok = failure == nil && len(steps) > 0; ok {
			step, steps = steps[0], steps[1:]
		}
		return step, ok
	}
	var writers sync.WaitGroup
	for range min(parallelism, len(steps)) {
		writers.Go(func() {
			for step, ok := next(nil); ok; {
				step, ok = next(r.write(ctx, step))
			}
		})
	}
	writers.Wait()
	return failure
}

func (r *run) write(ctx context.Context, step Step) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	err := step.Write(ctx)
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case err == nil:
		r.finish(ctx, step)
	case errors.Is(err, ErrPostponed):
		return nil
	case IsUnclear(err):
		r.doubted = append(without(r.doubted, step.Name), step)
		if step.Unrepeatable {
			r.looks = extraLooks
		}
	}
	return err
}

func (r *run) finish(ctx context.Context, step Step) {
	r.done = append(r.done, step)
	if r.doubted = without(r.doubted, step.Name); len(r.doubted) == 0 {
		r.looks = 0
	}
	r.log.InfoContext(ctx, string(step.Action), "write", step.Name, "changes", len(step.Changes))
}

func (r *run) report(name string) ensure.Report {
	report := ensure.Report{Resource: name, Action: ensure.Unchanged, DryRun: r.dry}
	report.Warnings = append(report.Warnings, r.warnings...)
	for _, step := range r.done {
		// Creation and removal outrank the updates that go with them.
		if report.Action == ensure.Unchanged || step.Action != ensure.Updated {
			report.Action = step.Action
		}
		report.Changes = append(report.Changes, step.Changes...)
		report.Warnings = append(report.Warnings, step.Warnings...)
	}
	for _, step := range r.doubted {
		report.Warnings = append(report.Warnings, step.Name+" got no clear reply and may have taken effect; call again to find out")
	}
	return report
}

func contains(steps []Step, name string) bool {
	return slices.ContainsFunc(steps, func(s Step) bool { return s.Name == name })
}

func without(steps []Step, name string) []Step {
	return slices.DeleteFunc(steps, func(s Step) bool { return s.Name == name })
}
