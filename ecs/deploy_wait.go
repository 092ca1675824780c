package ecs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/old/converge"
	"github.com/ensure/ensure/internal/old/retry"
	"github.com/ensure/ensure/internal/ptr"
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
	failure := d.rollout.await(retry.UnderWay(ctx), d.spec.Timeout, known)
	if !d.spec.RollBack || ctx.Err() != nil || !d.rollout.expired && !errors.Is(failure, ensure.ErrRolloutFailed) {
		return failure
	}
	return d.rollBack(ctx, failure, report, opts)
}

// follow has the rollout watch the service's primary deployment.
func (d *deployCall) follow(service *types.Service) {
	r, before := &d.rollout, ptr.Value(d.before)
	r.followed, r.definition, r.configuration = primaryDeployment(service), d.definition.definition, service.DeploymentConfiguration
	r.pinned, r.satisfiedBy = d.spec.TaskDefinition.Revision != 0, d.satisfiedBy
	// A new deployment shows by itself that a look is fresh. Any count but the old one does too.
	if ptr.Value(primaryDeployment(&before).Id) == r.id() && before.DesiredCount != service.DesiredCount {
		r.staleCount = func(desired int32) bool { return desired == before.DesiredCount }
	}
}

// satisfiedBy reports whether the service still has those of the spec's settings that a deployment
// rolls out, other than the task definition.
func (d *deployCall) satisfiedBy(ctx context.Context, live *types.Service) (bool, error) {
	want, _ := d.spec.Service.wantedSettings()
	want.TaskDefinition = nil
	current, err := liveSettings(ctx, d.service.client, live, needsRevision(&want))
	if err != nil {
		return false, err
	}
	update, refusal := d.spec.Service.compare(live, current, want)
	return refusal == nil && !startsDeployment(converge.Step{Changes: update.Changes}), nil
}

// checkWait refuses a wait that could not end, and warns of a limit that is too short. In a dry run that
// would start no deployment, it also finds the answer that the wait would begin with.
func (d *deployCall) checkWait(ctx context.Context, plan *converge.Plan) error {
	if d.spec.NoWait {
		return nil
	}
	live := d.service.read
	if err := checkRollsOut(cmp.Or(d.spec.Service.DeploymentController, ptr.Value(live).DeploymentController)); err != nil {
		return fmt.Errorf("%w, and set NoWait here", err)
	}
	starts := live == nil || slices.ContainsFunc(plan.Steps, startsDeployment)
	if starts || primaryDeployment(live).RolloutState == types.DeploymentRolloutStateInProgress {
		plan.Warnings = append(plan.Warnings, shortLimitWarnings(ctx, d.spec.Timeout, d.service.configuration)...)
	}
	if !d.dry || starts {
		return nil
	}
	d.follow(live)
	switch err := d.rollout.judge(live); {
	case isWait(err):
		plan.Warnings = append(plan.Warnings, "a real run would wait: "+err.Error())
	case err != nil:
		if d.foreseen = err; d.spec.RollBack && d.previousRevision(live) != "" {
			plan.Warnings = append(plan.Warnings, "a real run would roll back to "+shortName(d.previousRevision(live)))
		}
	}
	return nil
}

func startsDeployment(step converge.Step) bool {
	inPlace := []string{
		"desiredCount", "deploymentConfiguration", "healthCheckGracePeriodSeconds", "placement", "enable",
		"propagateTags", "availabilityZoneRebalancing", "tags[",
	}
	return slices.ContainsFunc(step.Changes, func(c ensure.Change) bool {
		return !slices.ContainsFunc(inPlace, func(prefix string) bool { return strings.HasPrefix(c.Path, prefix) })
	})
}
