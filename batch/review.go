package batch

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/errs"
)

// reviewed plans, and applies only if the plan has the reviewed fingerprint.
func (b *batch) reviewed(ctx context.Context) (Summary, error) {
	check := *b
	check.onlyDelays = !b.DryRun
	plan, err := check.pass(ctx, true)
	if err == nil && plan.Fingerprint != strings.TrimSpace(b.Reviewed) {
		err = errs.About("batch", errs.Refused("the plan is not the one that was reviewed: a spec, a secret, the live state "+
			"or ReviewKey has changed since, or a part of the plan has been applied; plan again, and review the new plan, "+
			"which changes %s", changingCalls(plan)))
	}
	switch {
	case b.DryRun:
		return plan, err
	case err != nil:
		return b.notStarted("the reviewed plan could not be confirmed", func(i int) error { return plan.Outcomes[i].Err }), err
	}

	summary, err := b.pass(ctx, false)
	summary.Fingerprint = plan.Fingerprint
	for i, planned := range plan.Outcomes {
		if outcome := &summary.Outcomes[i]; !covers(planned.Report, outcome.Report) {
			outcome.warn("the reviewed plan lacks some of these changes: another writer has acted since, or the call needs a dependency")
		}
	}
	return summary, err
}

func changingCalls(plan Summary) string {
	const most = 10
	var names []string
	for _, outcome := range plan.Outcomes {
		if outcome.Report.Changed() {
			names = append(names, outcome.Name)
		}
	}
	switch {
	case len(names) == 0:
		return "nothing"
	case len(names) > most:
		return fmt.Sprintf("%q and %d more", names[:most], len(names)-most)
	default:
		return fmt.Sprintf("%q", names)
	}
}

// covers reports whether a plan has every path that the apply changed. It ignores values, since a plan lacks
// the values that the server assigns.
func covers(plan, applied ensure.Report) bool {
	planned := map[string]bool{}
	for _, change := range plan.Changes {
		planned[change.Path] = true
	}
	return (plan.Changed() || !applied.Changed()) && !slices.ContainsFunc(applied.Changes, func(c ensure.Change) bool { return !planned[c.Path] })
}
