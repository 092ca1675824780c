package ecs

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"github.com/ensure/ensure/ecs/internal/awsapi"
	"github.com/ensure/ensure/ecs/internal/ecsapi"
	"github.com/ensure/ensure/internal/errs"
	"github.com/ensure/ensure/internal/ptr"
	"github.com/ensure/ensure/internal/retry"
)

// rollbackTarget is where RollBackService takes a service.
type rollbackTarget struct {
	definition *revision
	warnings   []string

	// isWhereStopLeads means that ECS goes back to serviceRevision if the deployment with the ID insteadOf is stopped.
	isWhereStopLeads bool
	serviceRevision  types.ServiceRevision
	insteadOf        string
}

// readHistory also finds out whether the description of the service is stale, as it can be just after a deployment has begun.
func (u *serviceRollbackCall) readHistory(ctx context.Context) (err error) {
	future := u.client.PlannedService(ctx, u.spec.Cluster, u.spec.Name)
	if u.history, u.denial = nil, nil; ptr.Value(future).IsNew {
		return nil
	}
	if u.history, err = u.client.History(ctx, u.spec.Cluster, u.spec.Name); awsapi.Denied(err) {
		u.denial, err = err, nil
	}
	if len(u.history) == 0 || future != nil {
		return err
	}
	latest, primary := u.history[0], ecsapi.PrimaryDeployment(u.service)
	isCurrent := slices.Contains([]types.ServiceDeploymentStatus{
		types.ServiceDeploymentStatusPending, types.ServiceDeploymentStatusInProgress, types.ServiceDeploymentStatusSuccessful,
	}, latest.Status)
	if isCurrent && ecsapi.DeploymentID(latest.TargetServiceRevisionArn) != ptr.Value(primary.Id) && ptr.Value(latest.CreatedAt).After(ptr.Value(primary.CreatedAt)) {
		return retry.Because(retry.Inconsistent, errors.New("the service does not show its latest deployment"))
	}
	return nil
}

// chooseTarget goes through the service's successful deployments, newest first.
func (u *serviceRollbackCall) chooseTarget(ctx context.Context, inProgress bool) (_ *rollbackTarget, err error) {
	primary := ecsapi.PrimaryDeployment(u.service)
	target, name := &rollbackTarget{insteadOf: ptr.Value(primary.Id)}, u.spec.To
	future := ptr.Value(u.client.PlannedService(ctx, u.spec.Cluster, u.spec.Name))
	for _, ran := range slices.Backward(future.Ran) {
		if name == "" && ran != u.left {
			name = ran
		}
	}
	if name == "" || inProgress {
		if name, err = u.searchHistory(ctx, target, inProgress); awsapi.Denied(err) {
			name, err = u.searchDeployments(err)
		}
	}
	switch {
	case err != nil:
		return nil, err
	case name == "":
		return nil, errs.Refused("to: ECS's records show no other revision that has run; name a revision in To")
	}
	if target.definition, err = u.client.DescribeRevision(ctx, name); err == nil && target.definition == nil {
		ref, _ := ecsapi.ParseRevisionRef(name)
		err = errs.NotFound(ecsapi.TaskDefinitionKind, ref.Family, "revision %s has been deleted, or never existed; name another in To", ref)
	}
	if err != nil {
		return nil, err
	}
	// ECS may be unable to start the tasks of a deregistered revision again.
	target.isWhereStopLeads = target.isWhereStopLeads && (target.definition.Active() || name == u.left)
	if left, _ := ecsapi.ParseRevisionRef(u.left); u.spec.To == "" && left.Family == ptr.Value(target.definition.Family) && left.Revision < target.definition.Number() {
		target.warnings = append(target.warnings, ecsapi.ShortName(name)+" is newer than "+left.String()+", and may be what an earlier rollback left; set From or To to prevent that")
	}
	return target, nil
}

// searchHistory returns the name of the target's task definition, which is empty if there is no target.
func (u *serviceRollbackCall) searchHistory(ctx context.Context, target *rollbackTarget, inProgress bool) (string, error) {
	if len(u.history) == 0 {
		return u.spec.To, u.denial
	}
	failed, first, timesOnOwn := ecsapi.PrimaryDeployment(u.service).RolloutState == types.DeploymentRolloutStateFailed, true, 0
	for good, err := range u.successes(ctx, u.history) {
		if err != nil {
			return "", err
		}
		name := ptr.Value(good.TaskDefinition)
		target.serviceRevision, target.isWhereStopLeads = good.ServiceRevision, inProgress && first
		switch first = false; {
		case u.spec.To != "":
			target.isWhereStopLeads = target.isWhereStopLeads && ecsapi.ShortName(name) == ecsapi.ShortName(u.spec.To)
			return u.spec.To, nil
		case !good.hasRun:
		case name != u.left || target.isWhereStopLeads && u.spec.From == "":
			if u.spec.From == "" && u.hasGoneBack(timesOnOwn) {
				target.warnings = []string{"the latest deployment has been rolled back already, so this goes back further; set From to prevent that"}
			}
			return name, nil
		case failed:
			return "", errs.Refused("to: the failed deployment has the same revision as the last that succeeded, %s; deploy the earlier settings, or name a revision in To",
				ecsapi.ShortName(name))
		default:
			timesOnOwn++
		}
	}
	target.isWhereStopLeads = false
	return u.spec.To, nil
}

// hasGoneBack reports whether the last thing that happened was a rollback, by ECS or by an update after a failure.
// timesOnOwn counts the latest successes that had the service's present revision.
func (u *serviceRollbackCall) hasGoneBack(timesOnOwn int) bool {
	return u.history[0].Status == types.ServiceDeploymentStatusRollbackSuccessful ||
		timesOnOwn > 1 && len(u.history) > 1 && u.history[1].Status != types.ServiceDeploymentStatusSuccessful
}

// searchDeployments does without records. The service shows the earlier deployment only until a newer one completes.
func (u *serviceRollbackCall) searchDeployments(denial error) (string, error) {
	earlier, ok := findDeployment(u.service, func(d types.Deployment) bool {
		return d.RolloutState == types.DeploymentRolloutStateCompleted && d.RunningCount > 0 && ptr.Value(d.TaskDefinition) != u.left
	})
	switch {
	case u.spec.To != "":
		return u.spec.To, nil
	case ok:
		return ptr.Value(earlier.TaskDefinition), nil
	default:
		return "", fmt.Errorf("the last revision that has run is known only from ECS's records; allow reading them, or name a revision in To: %w", denial)
	}
}

// success is a service revision whose deployment has completed.
type success struct {
	types.ServiceRevision
	hasRun bool // a deployment of no tasks completes too
}

// successes yields the service revisions that have been rolled out in full, newest first, or one error.
func (u *serviceRollbackCall) successes(ctx context.Context, history []types.ServiceDeploymentBrief) iter.Seq2[success, error] {
	return func(yield func(success, error) bool) {
		hasRun := map[string]bool{} // by deployment ID; a change of count has no record, but a later record shows it
		for _, deployment := range u.service.Deployments {
			hasRun[ptr.Value(deployment.Id)] = deployment.RunningCount > 0
		}
		emit := func(arn *string) bool {
			revisions, err := u.client.ServiceRevisions(ctx, ptr.Value(arn))
			if shown, ok := revisions[ptr.Value(arn)]; ok || err != nil {
				return yield(success{shown, hasRun[ecsapi.DeploymentID(arn)]}, err) && err == nil
			}
			return true
		}
		for i, brief := range history {
			record, err := u.client.DescribeRecord(ctx, u.spec.Cluster, ptr.Value(brief.ServiceDeploymentArn))
			if err != nil {
				yield(success{}, err)
				return
			}
			sources, own := ptr.Value(record).SourceServiceRevisions, ptr.Value(ptr.Value(record).TargetServiceRevision)
			for _, summary := range append(slices.Clone(sources), own) {
				if summary.RunningTaskCount > 0 || summary.RequestedTaskCount > 0 {
					hasRun[ecsapi.DeploymentID(summary.Arn)] = true
				}
			}
			if brief.Status == types.ServiceDeploymentStatusSuccessful && !emit(brief.TargetServiceRevisionArn) {
				return
			}
			// The record of a revision that ran for over 90 days has expired. The oldest record names the revision that it replaced.
			if i == len(history)-1 && len(sources) == 1 && u.hasNotFailed(sources[0]) {
				emit(sources[0].Arn)
			}
		}
	}
}

// hasNotFailed is for a service revision that has no record of its own.
func (u *serviceRollbackCall) hasNotFailed(source types.ServiceRevisionSummary) bool {
	deployment, _ := deploymentByID(u.service, ecsapi.DeploymentID(source.Arn))
	return deployment.RolloutState != types.DeploymentRolloutStateFailed
}
