package ecs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/ecs/internal/ecsapi"
	"github.com/ensure/ensure/internal/converge"
	"github.com/ensure/ensure/internal/errs"
	"github.com/ensure/ensure/internal/ptr"
)

// deployService is the child of Deploy that points the service at the revision.
type deployService struct{ *deployCall }

func (d deployService) Plan(ctx context.Context, past converge.History) (converge.Plan, error) {
	d.tasksAreDone = true
	if plan := d.servicePlan; plan != nil {
		d.servicePlan = nil
		return *plan, nil
	}
	plan, err := d.readService(ctx)
	if err != nil {
		return plan, err
	}
	// Another caller may have deployed the same content since the revision was chosen.
	running, err := d.runningIfPreferred(ctx)
	if err != nil {
		return plan, err
	}
	if running.Active() && d.definition.hasTags(running) {
		d.definition.revision = running
	}
	if err := d.planService(ctx, &plan); err != nil {
		return plan, err
	}
	if ours, failed := d.service.failedUpdate(past); failed {
		d.follow(d.service.read)
		d.rollout.followed, d.rollout.service = ours, d.service.read
		return plan, d.rollout.displacedBy(ecsapi.PrimaryDeployment(d.service.read))
	}
	return plan, nil
}

func (d deployService) Settle(ctx context.Context, past converge.History) converge.Outcome {
	return d.service.Settle(ctx, past)
}

// Explain adds the evidence to the error of a deployment that failed before the wait began.
func (d deployService) Explain(ctx context.Context, err error, _ bool) error {
	return d.rollout.Explain(ctx, err, false)
}

func (d *deployCall) readService(ctx context.Context) (converge.Plan, error) {
	plan, err := d.service.readService(ctx)
	d.before = cmp.Or(d.before, d.service.read)
	for _, deployment := range ptr.Value(d.service.read).Deployments {
		if ref, _ := ecsapi.ParseRevisionRef(ptr.Value(deployment.TaskDefinition)); ref.Family == d.spec.TaskDefinition.Family {
			d.definition.inService = max(d.definition.inService, ref.Revision)
		}
	}
	if err == nil && d.checkService != nil {
		err = d.checkService(d.service.read)
	}
	return plan, err
}

// planService adds the steps that make the service run the spec's revision, which need not exist yet.
func (d *deployCall) planService(ctx context.Context, plan *converge.Plan) error {
	if d.service.definition = d.definition.revision; d.service.definition == nil {
		unregistered := d.spec.TaskDefinition.definition()
		unregistered.TaskDefinitionArn = new(newRevisionName(d.spec.TaskDefinition.Family))
		d.service.definition = &revision{TaskDefinition: &unregistered}
	}
	d.service.mayChooseAgain = d.definition.registered == nil
	if err := d.service.planWrites(ctx, plan); errors.Is(err, ensure.ErrInvalid) {
		var problems errs.Problems
		problems.Include("service", err)
		return problems.Err()
	} else if err != nil {
		return err
	}
	return cmp.Or(d.checkBefore(), d.checkWait(ctx, plan))
}

// checkWait refuses a wait that could not end, and warns of a time limit that is too short.
func (d *deployCall) checkWait(ctx context.Context, plan *converge.Plan) error {
	if d.spec.NoWait {
		return nil
	}
	live := d.service.read
	if err := checkRollsOut(cmp.Or(d.spec.Service.DeploymentController, ptr.Value(live).DeploymentController)); err != nil {
		return fmt.Errorf("%w, and set NoWait here", err)
	}
	if d.service.deploys || ecsapi.PrimaryDeployment(live).RolloutState == types.DeploymentRolloutStateInProgress {
		plan.Warnings = slices.Concat(plan.Warnings, untilWarnings(d.spec.Until), shortLimitWarnings(ctx, d.spec.Timeout, d.service.configuration, d.spec.Until))
	}
	return nil
}

// deployRollout is the child of Deploy that waits as WaitForService does.
type deployRollout struct {
	*rollout
	// impliedByPlan means that the service's plan has a deployment, so a dry run need not warn of the wait.
	impliedByPlan bool
}

func (d *deployCall) newRollout() deployRollout {
	d.follow(d.service.latest())
	// A write's response names the deployment, but its counts are from before ECS has acted.
	if d.service.written == nil {
		d.rollout.justRead = d.service.read
	}
	return deployRollout{rollout: &d.rollout, impliedByPlan: !d.service.satisfied}
}

func (r deployRollout) Plan(ctx context.Context, past converge.History) (converge.Plan, error) {
	if r.impliedByPlan && r.rolloutIsOnlyPlanned(ctx) {
		return converge.Plan{}, nil
	}
	converge.BeginWait(ctx)
	return r.rollout.Plan(ctx, past)
}

// follow makes the rollout watch the service's primary deployment. The service may be nil.
func (d *deployCall) follow(service *types.Service) {
	r, before, now := &d.rollout, ptr.Value(d.before), ptr.Value(service)
	r.followed, r.definition, r.configuration = ecsapi.PrimaryDeployment(service), d.definition.revision, now.DeploymentConfiguration
	r.pinned, r.satisfiedBy = d.spec.TaskDefinition.Revision != 0, d.satisfiedBy
	// A new deployment shows by itself that a read is fresh. Without one, any count but the old count shows it.
	if ptr.Value(ecsapi.PrimaryDeployment(&before).Id) == r.id() && before.DesiredCount != now.DesiredCount {
		r.staleCount = func(desired int32) bool { return desired == before.DesiredCount }
	}
}

// satisfiedBy reports whether the service still has the spec's settings, as far as a deployment
// rolls them out. It leaves out the task definition.
func (d *deployCall) satisfiedBy(ctx context.Context, live *types.Service) (bool, error) {
	want, _ := d.spec.Service.wantedSettings()
	want.TaskDefinition = nil
	current, err := d.service.liveSettings(ctx, live, &want)
	if err != nil {
		return false, err
	}
	update, refusal := d.spec.Service.compare(live, current, want)
	return refusal == nil && !startsDeployment(&update.Patch), nil
}
