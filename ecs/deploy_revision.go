package ecs

import (
	"cmp"
	"context"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/ecs/internal/ecsapi"
	"github.com/ensure/ensure/internal/converge"
	"github.com/ensure/ensure/internal/ptr"
)

// deployRevision is Deploy's first child. It finds or registers the spec's revision, once it has
// checked that the service could be moved to that revision.
type deployRevision struct{ *deployCall }

func (d deployRevision) Plan(ctx context.Context, past converge.History) (converge.Plan, error) {
	d.servicePlan = nil
	servicePlan, err := d.choose(ctx)
	if err == nil {
		err = d.planService(ctx, &servicePlan)
	}
	// ECS neither updates a service nor starts a one-off task on a deregistered revision.
	if kept := d.definition.revision; err == nil && kept != nil && !kept.Active() && !d.needsActive &&
		(!d.service.satisfied || !d.definition.hasTags(kept) || !d.beforeIsDone(kept)) {
		d.needsActive = true
		return d.Plan(ctx, past)
	}
	if err != nil {
		return converge.Plan{}, err
	}

	var plan converge.Plan
	if chosen := d.definition.revision; chosen != nil {
		d.servicePlan = &servicePlan
		plan, err = d.definition.planKeep(chosen)
	} else {
		var serving *revision
		if serving, err = d.servingRevision(ctx); err == nil {
			plan, err = d.definition.planRegister(serving)
		}
	}
	if plan.Missing = servicePlan.Missing; len(plan.Steps) > 0 {
		plan = waitFirst(servicePlan.Wait, plan)
	}
	return plan, err
}

func (d deployRevision) Settle(ctx context.Context, past converge.History) converge.Outcome {
	if past.Sent() {
		d.servicePlan = nil
	}
	return d.definition.Settle(ctx, past)
}

// choose reads the family and the service, and leaves the spec's revision in d.definition, if that revision exists.
// It returns the service's plan with no steps yet.
func (d *deployCall) choose(ctx context.Context) (servicePlan converge.Plan, err error) {
	// The service is read first if its revision may save the search through the family.
	if d.definition.revision = nil; !d.prefersRunning() {
		if err := d.definition.find(ctx); err != nil {
			return servicePlan, err
		}
	}
	if servicePlan, err = d.readService(ctx); err != nil {
		return servicePlan, err
	}
	switch running, err := d.runningIfPreferred(ctx); {
	case err != nil:
		return servicePlan, err
	case running != nil:
		d.definition.revision = running
	case d.prefersRunning():
		return servicePlan, d.definition.find(ctx)
	}
	return servicePlan, nil
}

// prefersRunning reports whether the service's own revision will do if it has the spec's content, however old it is.
func (d *deployCall) prefersRunning() bool {
	return (d.spec.KeepRevision || d.spec.TaskDefinition.ReuseOlder) && d.spec.TaskDefinition.Revision == 0
}

// runningIfPreferred returns the service's own revision if Deploy should keep it in place of the chosen revision,
// which saves replacing every task with an identical one. Otherwise it returns nil.
func (d *deployCall) runningIfPreferred(ctx context.Context) (*revision, error) {
	chosen, arn := d.definition.revision, taskDefinitionOf(d.service.read)
	ref, _ := ecsapi.ParseRevisionRef(arn)
	if ref.Family != d.spec.TaskDefinition.Family || d.spec.TaskDefinition.Revision != 0 || arn == chosen.ARN() {
		return nil, nil
	}
	if !d.prefersRunning() && !d.mayHaveRaced(ref.Revision) {
		return nil, nil
	}
	running, err := d.describe(ctx, arn)
	if usable := running.Active() || running != nil && d.spec.KeepRevision && !d.needsActive; !usable || !d.definition.matches(running) {
		return nil, err
	}
	if d.prefersRunning() || running.Number() > chosen.Number() {
		return running, nil
	}
	if together, err := d.registeredTogether(ctx, running, chosen); !together {
		return nil, err
	}
	return running, nil
}

// raceWindow is the longest time between the writes of callers that count as deploying at once.
const raceWindow = 5 * time.Minute

// mayHaveRaced reports whether another caller may have deployed the running revision at the same time as
// the chosen revision was registered, or since this call has read the family.
func (d *deployCall) mayHaveRaced(running int) bool {
	chosen := d.definition.revision
	if running > cmp.Or(chosen, d.definition.newest).Number() {
		return true
	}
	if chosen == nil || chosen.RegisteredAt == nil {
		return false
	}
	delay := ptr.Value(ecsapi.PrimaryDeployment(d.service.read).CreatedAt).Sub(*chosen.RegisteredAt)
	return delay > 0 && delay < raceWindow
}

// registeredTogether reports whether two revisions with the spec's content come from callers that deployed at once.
// Such revisions are close in time, and have no other content between them.
func (d *deployCall) registeredTogether(ctx context.Context, older, newer *revision) (bool, error) {
	if ptr.Value(newer.RegisteredAt).Sub(ptr.Value(older.RegisteredAt)) > raceWindow {
		return false, nil
	}
	for number := older.Number() + 1; number < newer.Number(); number++ {
		between, err := d.describe(ctx, ecsapi.RevisionName(d.spec.TaskDefinition.Family, number))
		if err != nil || between != nil && !d.definition.matches(between) {
			return false, err
		}
	}
	return true, nil
}

// describe reads each revision once, as its content never changes.
func (d *deployCall) describe(ctx context.Context, arn string) (_ *revision, err error) {
	if newest := d.definition.newest; newest.ARN() == arn {
		return newest, nil
	}
	if d.described[arn] == nil {
		d.described[arn], err = d.client.DescribeRevision(ctx, arn)
	}
	return d.described[arn], err
}

// servingRevision returns the revision that the plan compares the spec with, or nil if the service has none.
// Until the primary deployment is complete, that is the revision of the deployment that last completed.
func (d *deployCall) servingRevision(ctx context.Context) (*revision, error) {
	live, completed := d.service.read, func(d types.Deployment) bool { return d.RolloutState == types.DeploymentRolloutStateCompleted }
	arn := taskDefinitionOf(live)
	if earlier, ok := findDeployment(live, completed); ok && !completed(ecsapi.PrimaryDeployment(live)) {
		arn = ptr.Value(earlier.TaskDefinition)
	}
	if arn == "" {
		return nil, nil
	}
	return d.describe(ctx, arn)
}

// describeMove returns how the spec differs from the serving revision, for a move to a revision that existed
// before this call. For a new revision, the registration shows those changes.
func (d *deployCall) describeMove(ctx context.Context) (changes []ensure.Change, hidden any, _ error) {
	if d.definition.revision == nil || d.definition.revision == d.definition.registered {
		return nil, nil, nil
	}
	serving, err := d.servingRevision(ctx)
	if serving == nil {
		return nil, nil, err
	}
	changes = d.definition.compare(serving).Changes
	for i := range changes {
		changes[i].Path = contentPath + changes[i].Path
	}
	return changes, d.definition.withheld(serving), nil
}
