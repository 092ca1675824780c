package ecs

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/old/converge"
	"github.com/ensure/ensure/internal/old/retry"
)

// history is what a call remembers from one plan to the next. ECS has no versions and no conditional
// writes, so only the call's own earlier writes tell a stale read from another writer's change.
type history struct {
	waiting bool                 // a plan has had to wait, so failed reads are outlasted
	writes  map[string]pastWrite // by the step's name

	staleRead, newRole retry.Patience
}

type pastWrite struct {
	changes []ensure.Change
	unclear bool // it may or may not have taken effect
}

// review takes the outcome of planning, and adjusts it for what the call has done before.
func (h *history) review(plan converge.Plan, err error) (converge.Plan, error) {
	if err != nil {
		return plan, h.readFailure(err)
	}
	h.waiting = h.waiting || plan.WaitFor != ""
	for i := range plan.Steps {
		step := &plan.Steps[i]
		past, sent := h.writes[step.Name]
		h.record(step)
		switch {
		case !sent:
		case past.unclear:
			keepLandedChanges(step, past.changes)
		default:
			if err := h.repeat(step, past.changes); err != nil {
				return plan, err
			}
		}
	}
	return plan, nil
}

func (h *history) readFailure(err error) error {
	if !h.waiting {
		return err
	}
	return failureInWait(err)
}

// record has the step's write noted in the history.
func (h *history) record(step *converge.Step) {
	name, changes, send := step.Name, slices.Clone(step.Changes), step.Write
	step.Write = func(ctx context.Context) error {
		err := send(ctx)
		if _, sent := h.writes[name]; err == nil || !sent && converge.IsUnclear(err) {
			if h.writes == nil {
				h.writes = map[string]pastWrite{}
			}
			h.writes[name], h.staleRead = pastWrite{changes, err != nil}, retry.Patience{}
		}
		return h.retryNewRole(err)
	}
}

// repeat prepares a step that is planned again after it was written.
func (h *history) repeat(step *converge.Step, written []ensure.Change) error {
	const staleReadLimit = 10 * time.Second
	if countShared(step.Changes, written) == len(step.Changes) {
		// The old values are back, or the read is stale.
		unseen := fmt.Errorf("ECS accepted %s, but shows the values from before it", step.Name)
		switch {
		case h.staleRead.Lasts(staleReadLimit):
			return retry.Because(retry.Lag, unseen)
		case step.Unrepeatable:
			return retry.Because(retry.Conflict, unseen)
		}
		step.Changes, step.Warnings = nil, nil // the report has them already
	}
	step.Versioned = true // or it would be skipped as done
	return nil
}

// keepLandedChanges is for a step that is planned again after an unclear write. ECS applies a write
// whole, so if none of its changes is still due it took effect, and another writer has overwritten a part.
func keepLandedChanges(step *converge.Step, sent []ensure.Change) {
	if step.Name == registration || countShared(step.Changes, sent) > 0 {
		return
	}
	landed := slices.DeleteFunc(slices.Clone(sent), func(c ensure.Change) bool {
		return slices.ContainsFunc(step.Changes, func(due ensure.Change) bool { return due.Path == c.Path })
	})
	step.Changes = append(landed, step.Changes...)
}

// countShared returns how many of the changes are among the earlier ones too, with the same values.
func countShared(changes, earlier []ensure.Change) (count int) {
	for _, change := range changes {
		if slices.ContainsFunc(earlier, func(c ensure.Change) bool { return reflect.DeepEqual(c, change) }) {
			count++
		}
	}
	return count
}

// retryNewRole allows for IAM, which denies iam:PassRole on a role for some seconds after its creation.
func (h *history) retryNewRole(err error) error {
	const limit = 15 * time.Second
	switch {
	case !failedWith(err, "AccessDeniedException", "iam:PassRole") && !failedWith(err, clientException, "iam:PassRole"):
		return err
	case h.newRole.Lasts(limit):
		return retry.Because(retry.Lag, fmt.Errorf("the role may be new: %w", err))
	default:
		return fmt.Errorf("still denied after retrying for %s in case the role is new; allow iam:PassRole on it: %w", limit, err)
	}
}

// confirmIf has unclear writes credited only while their resource is still there. Otherwise a step
// would count as done when it has merely dropped out of the plan, with the resource.
func confirmIf(steps []converge.Step, stillThere func() bool) {
	for i := range steps {
		steps[i].Confirm = stillThere
	}
}
