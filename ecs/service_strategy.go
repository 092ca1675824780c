package ecs

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/diff"
	"github.com/ensure/ensure/internal/ptr"
)

// alignStrategy prepares both settings for a change of deployment strategy, on copies. ECS drops the old
// strategy's traffic steps by itself, so alignStrategy returns their removal. ECS refuses early success
// criteria with any strategy but ROLLING, so want turns them off.
func alignStrategy(current, want *settings) (dropped []ensure.Change) {
	live, given := ptr.Value(current.DeploymentConfiguration), ptr.Value(want.DeploymentConfiguration)
	if given.Strategy == "" || given.Strategy == cmp.Or(live.Strategy, types.DeploymentStrategyRolling) {
		return nil
	}
	current.DeploymentConfiguration, want.DeploymentConfiguration = &live, &given

	if given.Strategy != types.DeploymentStrategyRolling && given.EarlySuccessCriteria == nil && ptr.Value(live.EarlySuccessCriteria).Enable {
		given.EarlySuccessCriteria = &types.DeploymentEarlySuccessCriteria{}
	}
	before := live
	if given.Strategy != types.DeploymentStrategyCanary {
		live.CanaryConfiguration = nil
	}
	if given.Strategy != types.DeploymentStrategyLinear {
		live.LinearConfiguration = nil
	}
	return diff.Compare(serviceRules, settings{DeploymentConfiguration: &before}, settings{DeploymentConfiguration: &live}).Changes
}

// trafficSteps returns how often a deployment shifts production traffic, and how many minutes it
// waits between two shifts. Unset values are ECS's defaults.
func trafficSteps(config *types.DeploymentConfiguration) (shifts int, minutes int32) {
	switch c := ptr.Value(config); c.Strategy {
	case types.DeploymentStrategyCanary:
		return 2, *cmp.Or(ptr.Value(c.CanaryConfiguration).CanaryBakeTimeInMinutes, new(int32(10)))
	case types.DeploymentStrategyLinear:
		linear := ptr.Value(c.LinearConfiguration)
		percent := max(*cmp.Or(linear.StepPercent, new(10.0)), 1)
		return int(math.Ceil(100 / percent)), *cmp.Or(linear.StepBakeTimeInMinutes, new(int32(6)))
	default:
		return 1, 0
	}
}

// bakeTime returns how long even a healthy deployment stands still: between its traffic steps, and after the last.
func bakeTime(config *types.DeploymentConfiguration) time.Duration {
	if cmp.Or(ptr.Value(config).Strategy, types.DeploymentStrategyRolling) == types.DeploymentStrategyRolling {
		return 0 // ECS keeps the bake time of an earlier strategy, but does not use it
	}
	shifts, minutes := trafficSteps(config)
	return (time.Duration(shifts-1)*time.Duration(minutes) + time.Duration(ptr.Value(ptr.Value(config).BakeTimeInMinutes))) * time.Minute
}

// defaultHookMinutes is the timeout of a lifecycle hook that sets none.
const defaultHookMinutes = 24 * 60

// pauseTime returns the longest that PAUSE hooks can hold a healthy deployment.
func pauseTime(config *types.DeploymentConfiguration) (total time.Duration) {
	shifts, _ := trafficSteps(config)
	for _, hook := range ptr.Value(config).LifecycleHooks {
		if hook.TargetType != types.DeploymentLifecycleHookTargetTypePause {
			continue
		}
		timeout := time.Duration(*cmp.Or(ptr.Value(hook.TimeoutConfiguration).TimeoutInMinutes, new(int32(defaultHookMinutes)))) * time.Minute
		for _, at := range hook.LifecycleStages {
			if total += timeout; at == types.DeploymentLifecycleHookStage(preProductionShift) {
				total += time.Duration(shifts-1) * timeout
			}
		}
	}
	return total
}

// shortLimitWarnings warns if a wait will end before even a healthy deployment can.
func shortLimitWarnings(ctx context.Context, timeout time.Duration, config *types.DeploymentConfiguration, until stage) []string {
	needed := bakeTime(config)
	if isAfter(types.ServiceDeploymentLifecycleStagePostProductionTrafficShift, until) {
		needed = 0
	} else if isAfter(types.ServiceDeploymentLifecycleStageCleanUp, until) {
		needed -= time.Duration(ptr.Value(ptr.Value(config).BakeTimeInMinutes)) * time.Minute
	}
	var limit string
	switch deadline, bounded := ctx.Deadline(); {
	case needed <= 0:
		return nil
	case timeout > 0 && timeout <= needed:
		limit = "Timeout is " + timeout.String()
	case bounded && time.Until(deadline) <= needed:
		limit = "the context's deadline is near"
	default:
		return nil
	}
	return []string{fmt.Sprintf("%s, but bake time and traffic steps alone take %s, so a healthy rollout will time out", limit, needed)}
}
