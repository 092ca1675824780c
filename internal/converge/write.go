package converge

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/retry"
)

const (
	// rereads is how many more plans must call for an Unrepeatable step before it is sent again, in case reads are stale.
	rereads = 2
	// staleReadLimit is how long a server with StaleReads may show the values from before a write.
	staleReadLimit = 10 * time.Second
)

// writePlan writes the plan's steps, except those that the call has written already.
func (r *run) writePlan(ctx context.Context, plan Plan, budget *retry.Budget) Outcome {
	r.resolveDoubts(ctx, slices.Concat(plan.Steps, plan.Later))
	if len(r.past.doubted) > 0 && r.rereads > 0 {
		r.rereads--
		return Retry(retry.Inconsistent, fmt.Errorf("%s got no clear response and shows no effect yet", r.past.doubted[0].Name))
	}
	steps, outcome := r.due(plan.Steps)
	for len(steps) > 0 && outcome.Succeeded() {
		together, before := nextTogether(steps), r.past.done
		outcome, steps = r.writeTogether(ctx, together, max(plan.Parallelism, 1)), steps[len(together):]
		// A step that another writer keeps undoing is no progress.
		if slices.ContainsFunc(r.past.done[len(before):], func(s Step) bool { return len(named(before, s.Name)) == 0 }) {
			budget.ResetCounts()
		}
	}
	return outcome
}

// resolveDoubts decides, by a new plan, whether each write with an unclear outcome took effect.
func (r *run) resolveDoubts(ctx context.Context, planned []Step) {
	for _, sent := range r.past.doubted {
		due := changesOf(named(planned, sent.Name))
		switch again := len(named(planned, sent.Name)) > 0; {
		case !again && (sent.Confirm == nil || sent.Confirm()):
			r.finish(ctx, sent)
		case !again:
			r.past.doubted = without(r.past.doubted, sent.Name)
		case sent.Action == ensure.Updated && sent.Confirm != nil && countShared(due, sent.Changes) == 0 && sent.Confirm():
			// A server applies a write whole. No change is still due as it was sent, so the
			// write took effect, and another writer has overwritten a part of it.
			sent.Changes = slices.DeleteFunc(slices.Clone(sent.Changes), func(c ensure.Change) bool {
				return slices.ContainsFunc(due, func(overwritten ensure.Change) bool { return overwritten.Path == c.Path })
			})
			r.finishPart(ctx, sent)
		}
	}
}

// due returns the steps to write. A step that has been written is planned again after a stale read, or
// after another writer has undone it.
func (r *run) due(planned []Step) (steps []Step, _ Outcome) {
	for _, step := range planned {
		switch written := named(r.past.done, step.Name); {
		case len(written) == 0, step.Versioned:
		case !r.StaleReads:
			continue
		case countShared(step.Changes, changesOf(written)) == len(step.Changes):
			unseen := fmt.Errorf("the server accepted %s, but shows the values from before it", step.Name)
			if r.stale.Under(staleReadLimit) {
				return nil, Retry(retry.Inconsistent, unseen)
			}
			if step.Unrepeatable {
				return nil, Retry(retry.Conflict, unseen)
			}
			step.Changes = nil // the report has them already
			step.Warnings = []string{step.Name + " was sent again, because another writer had undone it"}
		}
		steps = append(steps, step)
	}
	return steps, Done()
}

// nextTogether returns the first step, with the steps after it if they are all Concurrent.
func nextTogether(steps []Step) []Step {
	if end := slices.IndexFunc(steps, func(s Step) bool { return !s.Concurrent }); end >= 0 {
		return steps[:max(end, 1)]
	}
	return steps
}

// writeTogether starts no more writes after a failure, but lets those that are running end, so that the
// report has them. A final failure outranks a failure that would be retried.
func (r *run) writeTogether(ctx context.Context, steps []Step, parallelism int) (worst Outcome) {
	if len(steps) == 1 {
		return r.write(ctx, steps[0])
	}
	next := func(latest Outcome) (step Step, ok bool) {
		r.mu.Lock()
		defer r.mu.Unlock()
		if !latest.Succeeded() && (worst.Err == nil || latest.Err != nil && worst.Retry != retry.Never) {
			worst = latest
		}
		if ok = worst.Succeeded() && len(steps) > 0; ok {
			step, steps = steps[0], steps[1:]
		}
		return step, ok
	}
	var writers sync.WaitGroup
	for range min(parallelism, len(steps)) {
		writers.Go(func() {
			for step, ok := next(Done()); ok; {
				step, ok = next(r.write(ctx, step))
			}
		})
	}
	writers.Wait()
	return worst
}

// write sends one step and records its outcome. It returns a success for a step that was Skipped.
func (r *run) write(ctx context.Context, step Step) Outcome {
	if err := ctx.Err(); err != nil {
		return Failed(err)
	}
	outcome := step.Write(ctx)

	r.mu.Lock()
	defer r.mu.Unlock()
	if r.past.outdated = true; !outcome.Wait.Pending() {
		r.warnings = append(r.warnings, outcome.Warnings...)
	}
	if outcome.Succeeded() || outcome.Unclear {
		r.past.sent, r.stale = append(r.past.sent, step.Name), retry.Stopwatch{}
	}
	switch {
	case outcome.Succeeded():
		r.finish(ctx, step)
	case len(outcome.Partial) > 0:
		step.Changes = outcome.Partial
		r.finishPart(ctx, step)
	case outcome.Unclear:
		if r.past.doubted = append(without(r.past.doubted, step.Name), step); step.Unrepeatable {
			r.rereads = rereads
		}
	}
	outcome.Skipped = false
	return outcome
}

// finish puts a step in the report.
func (r *run) finish(ctx context.Context, step Step) {
	r.past.done = append(r.past.done, step)
	if r.past.doubted = without(r.past.doubted, step.Name); len(r.past.doubted) == 0 {
		r.rereads = 0
	}
	r.wrote(ctx, step, r.changesInParent(step.Changes))
}

// finishPart puts some changes of a step in the report, and leaves the step itself to be written.
func (r *run) finishPart(ctx context.Context, part Step) {
	if len(part.Changes) > 0 {
		r.past.doubted = without(r.past.doubted, part.Name)
		part.Name += ", in part"
		r.finish(ctx, part)
	}
}
