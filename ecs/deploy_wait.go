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
	"github.com/ensure/ensure/internal/converge"
	"github.com/ensure/ensure/internal/ptr"
	"github.com/ensure/ensure/internal/retry"
)

// finish does all that follows the writes, and adds any rollback to the report.
func (d *deployCall) finish(ctx context.Context, report *ensure.Report, opts *ensure.Options) error {
	if err := d.service.checkLaunchType(); err != nil || d.spec.NoWait || d.dry {
		return cmp.Or(err, d.foreseen)
	}
	// A write's reply names the deployment, but its counts are from before ECS has acted.
	known := d.service.read
	if d.service.written != nil {
		known = nil
	}
	d.follow(d.service.latest())
	failure := d.rollout.await(ctx, d.spec.Timeout, known)
	if !d.spec.RollBack || ctx.Err() != nil || !d.rollout.expired && !errors.Is(failure, ensure.ErrRolloutFailed) {
		return failure
	}

	undo := rollbackCall{deploy: d}
	undone, err := converge.Run(ctx, "the rollback", &undo, opts)
	report.Changes, report.Warnings = append(report.Changes, undone.Changes...), append(report.Warnings, undone.Warnings...)
	if d.rolledBack = undone.Changed(); d.rolledBack && !report.Changed() {
		report.Action = ensure.Updated
	}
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

// follow has the rollout watch the service's primary deployment.
func (d *deployCall) follow(service *types.Service) {
	r, before := &d.rollout, ptr.Value(d.before)
	r.followed, r.definition = primaryDeployment(service), d.definition.definition
	// A new deployment shows by itself that a look is fresh. Any count but the old one does too.
	if ptr.Value(primaryDeployment(&before).Id) == r.id() && before.DesiredCount != service.DesiredCount {
		r.staleCount = func(desired int32) bool { return desired == before.DesiredCount }
	}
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

// rollbackCall points a service at its previous revision. Each attempt decides from one read, so that
// it never undoes a deployment but the one that was followed.
type rollbackCall struct {
	deploy *deployCall

	previous string
	service  *types.Service // as last read or written
	yielding retry.Patience

	needless bool   // the rollout has succeeded since its last look
	declined string // why there is no write
}

func (*rollbackCall) Validate(context.Context) error { return nil }

func (u *rollbackCall) Plan(ctx context.Context) (plan converge.Plan, _ error) {
	const ownTurn = time.Minute
	r := &u.deploy.rollout
	live, err := describeService(ctx, r.client, r.cluster, r.name)
	if err != nil || ptr.Value(ptr.Value(live).Status) != statusActive {
		return plan, cmp.Or(err, errNoService())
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
		change := ensure.Change{Path: "rollback.taskDefinition", Action: ensure.Updated, Before: shortName(r.wanted()), After: shortName(u.previous)}
		plan.Steps = []converge.Step{{
			Name: "UpdateService", Action: ensure.Updated, Changes: []ensure.Change{change}, Write: u.write,
			Confirm: func() bool { return ptr.Value(u.service.TaskDefinition) == u.previous },
		}}
	}
	return plan, nil
}

func rollsBackByItself(live *types.Service) bool {
	config := ptr.Value(live.DeploymentConfiguration)
	breaker, alarms := ptr.Value(config.DeploymentCircuitBreaker), ptr.Value(config.Alarms)
	return breaker.Enable && breaker.Rollback || alarms.Enable && alarms.Rollback
}

func (u *rollbackCall) write(ctx context.Context) error {
	r := &u.deploy.rollout
	output, err := write(ctx, r.client.UpdateService, &awsecs.UpdateServiceInput{Cluster: ptr.IfSet(r.cluster), Service: &r.name, TaskDefinition: &u.previous})
	return keepReply(&u.service, ptr.Value(output).Service, err)
}

// await returns what became of the rollback's own rollout.
func (u *rollbackCall) await(ctx context.Context) string {
	r := &u.deploy.rollout
	back := rollout{client: r.client, cluster: r.cluster, name: r.name, log: r.log, followed: primaryDeployment(u.service), service: u.service}
	err := back.await(ctx, u.deploy.spec.Timeout, nil)
	r.service, u.deploy.recovered = back.service, err == nil
	if err != nil {
		return fmt.Sprintf("the rollback to %s did not succeed either: %v", shortName(u.previous), err)
	}
	return "it has been rolled back to " + shortName(u.previous)
}
