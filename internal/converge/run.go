package converge

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/planned"
	"github.com/ensure/ensure/internal/retry"
)

// run is the state of one resource's call.
type run struct {
	*observer
	Child

	planWarnings []string    // of the latest plan
	lastWarnings []string    // of the latest plan
	watching     atomic.Bool // see BeginWait
	repeating    atomic.Bool // see Repeating
	timedOut     atomic.Bool // a wait has reached the default limit

	mu       sync.Mutex // guards the rest while steps are written together
	past     History
	warnings []string // of outcomes
	rereads  int      // still owed to an Unrepeatable step whose outcome is unclear
	stale    retry.Stopwatch
}

type runKey struct{}

func runOf(ctx context.Context) *run {
	if r, ok := ctx.Value(runKey{}).(*run); ok {
		return r
	}
	return &run{observer: newObserver("", ensure.Options{})}
}

// converge runs one resource that has been validated. Its error does not name the resource yet.
func converge(ctx context.Context, o *observer, child Child) (ensure.Report, error) {
	r := &run{observer: o, Child: child}
	ctx = context.WithValue(ctx, runKey{}, r)
	limited := ctx
	if r.Timeout > 0 {
		var cancel context.CancelFunc
		limited, cancel = context.WithTimeout(ctx, r.Timeout)
		defer cancel()
	}

	var err error
	if r.DryRun {
		err = r.rehearse(limited)
	} else {
		err = r.apply(limited)
	}
	if explainer, ok := r.Planner.(Explainer); ok && err != nil {
		// A timeout of the network matches context.DeadlineExceeded too, and says nothing of the resource.
		timedOut := errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil && (limited.Err() != nil || r.timedOut.Load())
		err = explainer.Explain(ctx, err, timedOut)
	}
	return r.report(), err
}

func (r *run) plan(ctx context.Context) (Plan, error) {
	r.past.outdated = false
	plan, err := r.Plan(ctx, r.past)
	if err == nil || len(plan.Warnings) > 0 {
		r.planWarnings = plan.Warnings
	}
	if err == nil || len(plan.LastWarnings) > 0 {
		r.lastWarnings = plan.LastWarnings
	}
	return plan, err
}

// apply plans and writes until a plan is through, and then waits for its effect.
func (r *run) apply(ctx context.Context) error {
	l := r.newLoop()
	err := l.repeat(ctx, func() Outcome {
		plan, err := r.plan(ctx)
		switch {
		case err != nil:
			return Failed(err)
		case plan.Missing != nil && !plan.AwaitsMissing:
			return Retry(retry.NotYetVisible, plan.Missing)
		case plan.Undecided && len(plan.Steps) == 0:
			// The plan does not know its steps yet, so their absence is no proof that an unclear write took effect.
			return Outcome{Wait: plan.Wait}
		}
		if outcome := r.writePlan(ctx, plan, &l.budget); !outcome.Succeeded() {
			return outcome
		}
		return Outcome{Err: plan.Refusal, Wait: plan.Wait}
	})
	if _, settles := r.Planner.(Settler); err != nil || !settles {
		return err
	}
	return r.newLoop().repeat(ctx, func() Outcome { return r.settle(ctx) })
}

func (r *run) settle(ctx context.Context) Outcome {
	settler, ok := r.Planner.(Settler)
	if !ok {
		return Done()
	}
	outcome := settler.Settle(ctx, r.past)
	if r.past.outdated = true; !outcome.Wait.Pending() {
		r.warnings = append(r.warnings, outcome.Warnings...)
	}
	return outcome
}

// rehearse is a dry run: it takes the steps of the first plan that is decided for done.
func (r *run) rehearse(ctx context.Context) error {
	var plan Plan
	err := r.newLoop().repeat(ctx, func() (outcome Outcome) {
		var err error
		switch plan, err = r.plan(ctx); {
		case err != nil:
			return Failed(err)
		case plan.Undecided:
			return Outcome{Wait: plan.Wait}
		case len(plan.Steps)+len(plan.Later) == 0 && !plan.Wait.Pending() && cmp.Or(plan.Missing, plan.Refusal) == nil:
			outcome = r.settle(ctx)
			plan.Wait, outcome.Wait = outcome.Wait, Progress{}
		}
		return outcome
	})
	if err != nil {
		return err
	}
	if plan.Wait.Pending() && len(plan.Steps) == 0 {
		r.warnings = append(r.warnings, "a real run would wait first: "+plan.Wait.Text)
	}
	r.past.done = slices.Concat(plan.Steps, plan.Later)
	plan.Missing = noteRehearsal(ctx, r.Call, plan)
	if plan.Predict != nil && planned.Active(ctx) {
		plan.Predict(ctx)
	}
	return cmp.Or(plan.Missing, plan.Refusal)
}

func (r *run) report() ensure.Report {
	report := r.emptyReport(r.DryRun)
	warnings := slices.Clone(r.planWarnings)
	for _, step := range inReportOrder(r.past.done) {
		// Creation and removal outrank the updates that go with them.
		if report.Action == ensure.Unchanged || step.Action != ensure.Updated {
			report.Action = step.Action
		}
		report.Changes, warnings = append(report.Changes, step.Changes...), append(warnings, step.Warnings...)
	}
	for _, step := range r.past.doubted {
		warnings = append(warnings, step.Name+" got no clear response and may have taken effect; call again to find out")
	}
	report.Warnings = distinct(warnings, r.warnings, r.lastWarnings)
	if r.ServerWarnings != nil {
		report.Warnings = distinct(report.Warnings, r.ServerWarnings())
	}
	return report
}

// inReportOrder sorts neighbouring Concurrent steps by name, since they finish in any order.
func inReportOrder(steps []Step) []Step {
	steps = slices.Clone(steps)
	for rest := steps; len(rest) > 0; {
		together := nextTogether(rest)
		slices.SortStableFunc(together, func(a, b Step) int { return cmp.Compare(a.Name, b.Name) })
		rest = rest[len(together):]
	}
	return steps
}

// distinct joins lists of warnings, with each warning only once.
func distinct(lists ...[]string) (warnings []string) {
	seen := map[string]bool{}
	for _, warning := range slices.Concat(lists...) {
		if !seen[warning] {
			seen[warning], warnings = true, append(warnings, warning)
		}
	}
	return warnings
}
