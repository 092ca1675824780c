package ecs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	awsecs "github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/ecs/internal/awsapi"
	"github.com/ensure/ensure/ecs/internal/ecsapi"
	"github.com/ensure/ensure/internal/converge"
	"github.com/ensure/ensure/internal/diff"
	"github.com/ensure/ensure/internal/ptr"
	"github.com/ensure/ensure/internal/retry"
)

// rollBack undoes the rollout that ended in failure, and returns the call's error.
func (d *deployCall) rollBack(ctx context.Context, group *converge.Group, failure error) error {
	if isRollingBack(d.rollout.record) {
		return fmt.Errorf("%w (ECS has taken over, so this call did not roll it back)", failure)
	}
	u := &rollback{deploy: d}
	err := retryIfPruned(ctx, func() error {
		return group.Run(ctx, 1,
			converge.Child{ID: "copy", Call: d.definition.subject(), Planner: rollbackCopy{u}, Path: converge.Under("rollback")},
			converge.Child{ID: "rollback", After: []string{"copy"}, Call: d.serviceSubject(), Planner: rollbackService{u}, Path: converge.Under("rollback")})
	})
	// The rollback's own errors are only quoted, so that the call's error matches what happened to the rollout.
	target := ecsapi.ShortName(u.target())
	switch {
	case u.needless:
		return nil
	case err != nil:
		return fmt.Errorf("%w; the rollback: %s", failure, err.Error())
	case !d.rolledBack:
		return fmt.Errorf("%w (%s)", failure, cmp.Or(u.declined, "a real run would roll back to "+target))
	}

	r := &d.rollout
	back := &rollout{
		client: r.client, cluster: r.cluster, name: r.name, timeout: r.timeout,
		followed: ecsapi.PrimaryDeployment(u.service), service: u.service, configuration: u.service.DeploymentConfiguration,
	}
	err = group.Run(ctx, 1, converge.Child{ID: "rollout", Call: back.subject(), Planner: deployRollout{rollout: back}, OnlyWaits: true})
	if r.service, d.recovered = back.service, err == nil; err != nil {
		return fmt.Errorf("%w; the rollback to %s did not succeed either: %s", failure, target, err.Error())
	}
	return fmt.Errorf("%w; it has been rolled back to %s", failure, target)
}

// rollback is the state that the children of a rollback share. Each of their plans decides from a read
// of its own, so that a rollback never undoes any deployment but the one that Deploy has followed.
type rollback struct {
	deploy *deployCall

	previous string              // the ARN of the revision to go back to
	copy     *taskDefinitionCall // registers a copy of previous, if that has been deregistered
	service  *types.Service      // as last read or written
	yielding retry.Stopwatch     // the time that ECS has had to roll back by itself

	needless bool   // the rollout has succeeded since its last poll
	declined string // why nothing is rolled back
}

func (u *rollback) isCalledOff() bool { return u.needless || u.declined != "" }

// decide reads the service, and may call the rollback off. It returns what the rollback must wait for first, if anything.
func (u *rollback) decide(ctx context.Context) (wait converge.Progress, _ error) {
	const ecsTurn = time.Minute
	converge.BeginWait(ctx)
	r := &u.deploy.rollout
	live, err := activeService(ctx, r.client, r.cluster, r.name)
	if err != nil {
		return wait, err
	}
	if r.timedOut {
		if err := r.followSuccessor(ctx, live); err != nil {
			return wait, err
		}
	}
	primary := ecsapi.PrimaryDeployment(live)
	u.service, u.previous = live, cmp.Or(u.previous, u.deploy.previousRevision(live))

	switch ours, failed := ptr.Value(primary.Id) == r.id(), primary.RolloutState == types.DeploymentRolloutStateFailed; {
	case !ours && r.id() != "" && predates(live, r.followed):
		return wait, retry.Because(retry.Inconsistent, errors.New("ECS does not show the deployment"))
	case !ours:
		u.declined = "the service has moved on, so this call did not roll it back"
	case r.timedOut && r.hasSucceeded(live):
		u.needless = true
	case r.adopted && !failed:
		u.declined = "another caller started this deployment and it has not failed, so this call did not roll it back"
	case u.previous == "":
		u.declined = "there is no earlier revision to roll back to"
	case failed && rollsBackByItself(live) && u.yielding.Under(ecsTurn):
		return converge.Status("ECS should roll the deployment back by itself"), nil
	default:
		return wait, checkWritable(live)
	}
	return wait, nil
}

func (r *rollout) hasSucceeded(live *types.Service) bool {
	wait, err := r.judge(live)
	return err == nil && !wait.Pending()
}

// target returns the ARN of the previous revision, or of its copy.
func (u *rollback) target() string { return cmp.Or(ptr.Value(u.copy).revision.ARN(), u.previous) }

// rollbackCopy registers a copy of the previous revision if that has been deregistered, since ECS moves
// no service to a deregistered revision.
type rollbackCopy struct{ *rollback }

func (u rollbackCopy) Plan(ctx context.Context, _ converge.History) (plan converge.Plan, _ error) {
	wait, err := u.decide(ctx)
	if err != nil || u.isCalledOff() {
		return plan, err
	}
	if u.copy == nil {
		previous, err := u.deploy.client.DescribeRevision(ctx, u.previous)
		if err != nil || previous == nil || previous.Active() {
			return plan, err
		}
		u.copy = &taskDefinitionCall{client: u.deploy.client, spec: specOf(previous), numberIsShown: true, isCopy: true}
	}
	if err := u.copy.find(ctx); err != nil || u.copy.revision != nil {
		return plan, err
	}
	step := converge.Step{Action: ensure.Updated, Changes: []ensure.Change{{Path: "copyOf", Action: ensure.Created, After: ecsapi.ShortName(u.previous)}}}
	return waitFirst(wait, u.copy.registrationPlan(step, diff.Overlay(u.copy.inheritedTags(), u.copy.spec.Tags))), nil
}

// rollbackService points the service at the previous revision, or at its copy.
type rollbackService struct{ *rollback }

func (u rollbackService) Plan(ctx context.Context, _ converge.History) (converge.Plan, error) {
	if u.isCalledOff() {
		return converge.Plan{}, nil
	}
	wait, err := u.decide(ctx)
	if err != nil || u.isCalledOff() {
		return converge.Plan{}, err
	}
	failed, target := u.deploy.rollout.definition.ARN(), u.target()
	return waitFirst(wait, converge.Plan{Steps: []converge.Step{{
		Name: updateService, Action: ensure.Updated, Write: u.write,
		Changes: []ensure.Change{{Path: "taskDefinition", Action: ensure.Updated, Before: ecsapi.ShortName(failed), After: ecsapi.ShortName(target)}},
		Confirm: func() bool {
			u.deploy.rolledBack = taskDefinitionOf(u.service) == target
			return u.deploy.rolledBack
		},
	}}}), nil
}

func (u rollbackService) write(ctx context.Context) converge.Outcome {
	r := &u.deploy.rollout
	input := &awsecs.UpdateServiceInput{Cluster: ptr.IfSet(r.cluster), Service: &r.name, TaskDefinition: new(u.target())}
	output, outcome := ecsapi.Write(ctx, r.client.UpdateService, input)
	outcome = awsapi.Keep(&u.service, ptr.Value(output).Service, endIfPruned(outcome))
	u.deploy.rolledBack = outcome.Succeeded()
	return outcome
}

func rollsBackByItself(live *types.Service) bool {
	config := ptr.Value(live.DeploymentConfiguration)
	breaker, alarms := ptr.Value(config.DeploymentCircuitBreaker), ptr.Value(config.Alarms)
	return breaker.Enable && breaker.Rollback || alarms.Enable && alarms.Rollback
}

// previousRevision returns the last revision that is known to have run, since the revision just before may have failed too.
func (d *deployCall) previousRevision(live *types.Service) string {
	for _, deployment := range append(slices.Clone(live.Deployments), ecsapi.PrimaryDeployment(d.before)) { // newest first
		proven := deployment.RolloutState == types.DeploymentRolloutStateCompleted || deployment.RolloutState == "" || rollingBack(deployment)
		if arn := ptr.Value(deployment.TaskDefinition); proven && arn != d.rollout.definition.ARN() {
			return arn
		}
	}
	return ""
}
