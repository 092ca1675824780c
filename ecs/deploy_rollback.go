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
	"github.com/ensure/ensure/internal/old/converge"
	"github.com/ensure/ensure/internal/old/retry"
	"github.com/ensure/ensure/internal/ptr"
)

const rollbackPath = "rollback.taskDefinition"

// rollBack undoes the rollout that ended in failure, adds its writes to the report, and returns the call's error.
func (d *deployCall) rollBack(ctx context.Context, failure error, report *ensure.Report, opts *ensure.Options) error {
	undo := rollbackCall{deploy: d, history: history{waiting: true}}
	undone, err := converge.Run(retry.UnderWay(ctx), "the rollback", &undo, opts)
	report.Changes, report.Warnings = append(report.Changes, undone.Changes...), append(report.Warnings, undone.Warnings...)
	if undone.Changed() && !report.Changed() {
		report.Action = ensure.Updated
	}
	d.rolledBack = slices.ContainsFunc(undone.Changes, func(c ensure.Change) bool { return c.Path == rollbackPath })
	// The rollback's own errors are only text, so that the call's error matches what happened to the rollout.
	switch {
	case undo.needless:
		return nil
	case err != nil:
		return fmt.Errorf("%w; %s", failure, err.Error())
	case !d.rolledBack:
		return fmt.Errorf("%w; %s", failure, undo.declined)
	default:
		return fmt.Errorf("%w; %s", failure, undo.await(ctx))
	}
}

// rollbackCall points a service at its previous revision. Each attempt decides from one read, so that
// it never undoes a deployment but the one that was followed.
type rollbackCall struct {
	deploy  *deployCall
	history history

	previous string              // the ARN of the revision to go back to
	copy     *taskDefinitionCall // registers a copy of previous, if that has been deregistered
	service  *types.Service      // as last read or written
	yielding retry.Patience

	needless bool   // the rollout has succeeded since its last look
	declined string // why there is no write
}

func (*rollbackCall) Validate(context.Context) error { return nil }

func (u *rollbackCall) Plan(ctx context.Context) (converge.Plan, error) {
	return u.history.review(u.plan(ctx))
}

func (u *rollbackCall) plan(ctx context.Context) (plan converge.Plan, _ error) {
	const ownTurn = time.Minute
	r := &u.deploy.rollout
	live, err := describeService(ctx, r.client, r.cluster, r.name)
	if err != nil || ptr.Value(ptr.Value(live).Status) != statusActive {
		return plan, cmp.Or(err, errNoService())
	}
	if r.expired {
		if err := r.followSuccessor(ctx, live); err != nil {
			return plan, err
		}
	}
	primary := primaryDeployment(live)
	u.service, u.previous = live, cmp.Or(u.previous, u.deploy.previousRevision(live))

	switch ours := ptr.Value(primary.Id) == r.id(); {
	case !ours && r.predates(live):
		return plan, retry.Because(retry.Lag, errors.New("ECS does not show the deployment"))
	case !ours:
		u.declined = "the service has moved on, so this call did not roll it back"
	case r.expired && r.judge(live) == nil:
		u.needless = true
	case u.previous == "":
		u.declined = "there is no earlier revision to roll back to"
	case primary.RolloutState == types.DeploymentRolloutStateFailed && rollsBackByItself(live) && u.yielding.Lasts(ownTurn):
		return plan, waiting("ECS should roll it back")
	default:
		return u.planWrites(ctx)
	}
	return plan, nil
}

func (u *rollbackCall) planWrites(ctx context.Context) (plan converge.Plan, _ error) {
	if err := checkWritable(u.service); err != nil {
		return plan, err
	}
	if plan, err := u.planCopy(ctx); err != nil || len(plan.Steps) > 0 {
		return plan, err
	}
	target := u.target()
	change := ensure.Change{Path: rollbackPath, Action: ensure.Updated, Before: shortName(u.deploy.rollout.wanted()), After: shortName(target)}
	plan.Steps = []converge.Step{{
		Name: "UpdateService", Action: ensure.Updated, Changes: []ensure.Change{change}, Write: u.write,
		Confirm: func() bool { return taskDefinitionOf(u.service) == target },
	}}
	return plan, nil
}

// planCopy registers a copy of the previous revision if that has been deregistered, since ECS moves
// no service to such a revision. The plan is empty once there is an ACTIVE revision to go back to.
func (u *rollbackCall) planCopy(ctx context.Context) (plan converge.Plan, _ error) {
	client := u.deploy.rollout.client
	if u.copy == nil {
		previous, err := describeRevision(ctx, client, u.previous)
		if err != nil || previous == nil || previous.active() {
			return plan, err
		}
		u.copy = &taskDefinitionCall{client: client, spec: specOf(previous)}
	}
	if u.copy.definition != nil {
		return plan, nil
	}
	copying, err := u.copy.plan(ctx)
	i := slices.IndexFunc(copying.Steps, isRegistration)
	if i < 0 {
		return plan, err
	}
	step := copying.Steps[i]
	step.Action, step.Changes = ensure.Updated, []ensure.Change{{Path: "rollback.copyOf", Action: ensure.Created, After: shortName(u.previous)}}
	return converge.Plan{Steps: []converge.Step{step}, Remaining: func() string { return "the copy is registered, and the service is next" }}, nil
}

// target returns the ARN of the previous revision, or of its copy.
func (u *rollbackCall) target() string {
	if u.copy == nil || u.copy.definition == nil {
		return u.previous
	}
	return ptr.Value(u.copy.definition.TaskDefinitionArn)
}

func (u *rollbackCall) write(ctx context.Context) error {
	r := &u.deploy.rollout
	output, err := write(ctx, r.client.UpdateService, &awsecs.UpdateServiceInput{Cluster: ptr.IfSet(r.cluster), Service: &r.name, TaskDefinition: new(u.target())})
	return keepReply(&u.service, ptr.Value(output).Service, err)
}

// await returns what became of the rollback's own rollout.
func (u *rollbackCall) await(ctx context.Context) string {
	r := &u.deploy.rollout
	back := rollout{
		client: r.client, cluster: r.cluster, name: r.name, log: r.log,
		followed: primaryDeployment(u.service), service: u.service, configuration: u.service.DeploymentConfiguration,
	}
	err := back.await(retry.UnderWay(ctx), u.deploy.spec.Timeout, nil)
	r.service, u.deploy.recovered = back.service, err == nil
	if err != nil {
		return fmt.Sprintf("the rollback to %s did not succeed either: %v", shortName(u.target()), err)
	}
	return "it has been rolled back to " + shortName(u.target())
}

func rollsBackByItself(live *types.Service) bool {
	config := ptr.Value(live.DeploymentConfiguration)
	breaker, alarms := ptr.Value(config.DeploymentCircuitBreaker), ptr.Value(config.Alarms)
	return breaker.Enable && breaker.Rollback || alarms.Enable && alarms.Rollback
}

// previousRevision is the last that is known to have run, since the one just before may have failed too.
func (d *deployCall) previousRevision(live *types.Service) string {
	before := ptr.Value(d.before)
	for _, deployment := range append(slices.Clone(live.Deployments), primaryDeployment(&before)) { // newest first
		proven := deployment.RolloutState == types.DeploymentRolloutStateCompleted || deployment.RolloutState == "" || rollingBack(deployment)
		if arn := ptr.Value(deployment.TaskDefinition); proven && arn != d.rollout.wanted() {
			return arn
		}
	}
	return ""
}
