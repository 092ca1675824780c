package ecs

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"github.com/ensure/ensure/ecs/internal/awsapi"
	"github.com/ensure/ensure/ecs/internal/ecsapi"
	"github.com/ensure/ensure/internal/converge"
	"github.com/ensure/ensure/internal/ptr"
)

// This file reads a rollout's record, which ECS calls a service deployment. Only the record has the lifecycle
// stage and the cause of a rollback. Reading it takes rights that a wait can do without.

type stage = types.ServiceDeploymentLifecycleStage

// preProductionShift has no constant in the SDK. LINEAR and CANARY return to it before each shift of traffic.
const preProductionShift stage = "PRE_PRODUCTION_TRAFFIC_SHIFT"

var stageOrder = []stage{
	types.ServiceDeploymentLifecycleStageReconcileService,
	types.ServiceDeploymentLifecycleStagePreScaleUp,
	types.ServiceDeploymentLifecycleStageScaleUp,
	types.ServiceDeploymentLifecycleStagePostScaleUp,
	types.ServiceDeploymentLifecycleStageTestTrafficShift,
	types.ServiceDeploymentLifecycleStagePostTestTrafficShift,
	preProductionShift,
	types.ServiceDeploymentLifecycleStageProductionTrafficShift,
	types.ServiceDeploymentLifecycleStagePostProductionTrafficShift,
	types.ServiceDeploymentLifecycleStageBakeTime,
	types.ServiceDeploymentLifecycleStageCleanUp,
}

// isAfter reports whether both stages are known, and the first comes later.
func isAfter(first, second stage) bool {
	i := slices.Index(stageOrder, second)
	return i >= 0 && slices.Index(stageOrder, first) > i
}

func untilWarnings(until stage) []string {
	if until == "" || slices.Contains(stageOrder, until) {
		return nil
	}
	return []string{fmt.Sprintf("until: %q is not a known stage such as BAKE_TIME, so the wait may last to the end of the deployment", until)}
}

func hasStages(config *types.DeploymentConfiguration) bool {
	c := ptr.Value(config)
	return cmp.Or(c.Strategy, types.DeploymentStrategyRolling) != types.DeploymentStrategyRolling || len(c.LifecycleHooks) > 0
}

func pausesAt(config *types.DeploymentConfiguration, at stage) bool {
	return slices.ContainsFunc(ptr.Value(config).LifecycleHooks, func(hook types.DeploymentLifecycleHook) bool {
		return hook.TargetType == types.DeploymentLifecycleHookTargetTypePause && slices.Contains(hook.LifecycleStages, types.DeploymentLifecycleHookStage(at))
	})
}

// awaitedHook returns the ID of the PAUSE hook that holds a deployment, if any. The record may be nil.
func awaitedHook(record *types.ServiceDeployment) string {
	for _, hook := range ptr.Value(record).LifecycleHookDetails {
		if hook.Status == types.DeploymentLifecycleHookStatusAwaitingAction && record.Status == types.ServiceDeploymentStatusInProgress {
			return ptr.Value(hook.HookId)
		}
	}
	return ""
}

// isRollingBack accepts a nil record.
func isRollingBack(record *types.ServiceDeployment) bool {
	status := ptr.Value(record).Status
	return status == types.ServiceDeploymentStatusRollbackRequested || status == types.ServiceDeploymentStatusRollbackInProgress
}

// deploymentOf returns the ID of the deployment that a record, which may be nil, is about.
func deploymentOf(record *types.ServiceDeployment) string {
	return ecsapi.DeploymentID(ptr.Value(ptr.Value(record).TargetServiceRevision).Arn)
}

// judgeStage adds what the record says to a wait that a fresh description of the service has found pending.
func (r *rollout) judgeStage(ctx context.Context, live *types.Service, wait converge.Progress) (converge.Progress, error) {
	if live.CurrentServiceDeployment == nil || r.recordDenied || !hasStages(r.configuration) {
		return wait, nil
	}
	record, err := r.client.DescribeRecord(ctx, r.cluster, *live.CurrentServiceDeployment)
	if err != nil && r.until != "" {
		return wait, fmt.Errorf("until: the stage is read with ecs:DescribeServiceDeployments: %w", err)
	}
	if r.recordDenied = awsapi.Denied(err); deploymentOf(record) != r.id() {
		return wait, nil
	}
	switch r.record = record; {
	case isRollingBack(record):
		return wait, rolloutFailed("%s is being rolled back", r)
	case r.hasReachedStage():
		return converge.Progress{}, nil
	case record.LifecycleStage != "":
		wait.Text += "; its stage is " + string(record.LifecycleStage)
	}
	if hook := awaitedHook(record); hook != "" {
		wait.Text += ", and hook " + hook + " has paused it until ContinueDeployment or RollBackService"
	}
	return wait, nil
}

func (r *rollout) hasReachedStage() bool {
	switch current := r.record.LifecycleStage; {
	case r.until == "" || r.record.Status != types.ServiceDeploymentStatusInProgress:
		return false
	case !pausesAt(r.configuration, r.until):
		return current == r.until || isAfter(current, r.until)
	case current == r.until:
		return awaitedHook(r.record) != ""
	case r.until == preProductionShift: // the next shift pauses again
		return isAfter(current, types.ServiceDeploymentLifecycleStageProductionTrafficShift)
	default:
		return isAfter(current, r.until)
	}
}

// recordedCause returns what the record of a failed rollout says, to be added to the rollout's error.
func (r *rollout) recordedCause(ctx context.Context) string {
	record, err := r.findRecord(ctx)
	switch {
	case awsapi.Denied(err) && r.followed.FailedTasks == 0:
		return "; to see whether an alarm, a hook or a person ended it, allow ecs:ListServiceDeployments and ecs:DescribeServiceDeployments"
	case ptr.Value(record).StatusReason == nil: // any other failure only costs detail
		return ""
	default:
		return "; ECS's record says " + recordText(record)
	}
}

// findRecord returns nil if the followed deployment has no record.
func (r *rollout) findRecord(ctx context.Context) (*types.ServiceDeployment, error) {
	if isRollingBack(r.record) || r.id() == "" {
		return r.record, nil
	}
	history, err := r.client.History(ctx, r.cluster, r.name)
	for _, brief := range history {
		if ecsapi.DeploymentID(brief.TargetServiceRevisionArn) == r.id() {
			return r.client.DescribeRecord(ctx, r.cluster, ptr.Value(brief.ServiceDeploymentArn))
		}
	}
	return nil, err
}

// recordText can quote a hook's details, so it must be cleared of secrets.
func recordText(record *types.ServiceDeployment) string {
	text := string(record.Status) + ": " + strings.TrimSuffix(cmp.Or(ptr.Value(record.StatusReason), "no reason is given"), ".")
	if alarms := ptr.Value(record.Alarms).TriggeredAlarmNames; len(alarms) > 0 {
		text += " (" + strings.Join(alarms, ", ") + ")"
	}
	return text
}
