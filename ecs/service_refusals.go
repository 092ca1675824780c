package ecs

import (
	"cmp"

	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"github.com/ensure/ensure/internal/ptr"
)

// serviceRefusals lists why ECS is expected to refuse a write. sent is the request's settings, and
// merged is the service's once the write is made.
func serviceRefusals(scheduling types.SchedulingStrategy, sent, merged *settings) refusals {
	const at = "deploymentConfiguration."
	var r refusals
	addIfUnknown(&r, "schedulingStrategy", scheduling)
	monitoringRefusals(&r, ptr.Value(sent.Monitoring))

	given, config := ptr.Value(sent.DeploymentConfiguration), ptr.Value(merged.DeploymentConfiguration)
	r.addIf(scheduling != types.SchedulingStrategyDaemon && given.MaximumPercent != nil && *given.MaximumPercent < 100, at+"maximumPercent must be 100 or more")
	r.addIf(ptr.Value(given.MinimumHealthyPercent) > 100, at+"minimumHealthyPercent must be 100 or less")
	if given.MaximumPercent != nil || sent.AvailabilityZoneRebalancing != "" {
		r.addIf(config.MaximumPercent != nil && *config.MaximumPercent <= 100 && merged.AvailabilityZoneRebalancing == types.AvailabilityZoneRebalancingEnabled,
			at+"maximumPercent of 100 or less leaves no room to rebalance; set availabilityZoneRebalancing to DISABLED")
	}

	strategy := cmp.Or(config.Strategy, types.DeploymentStrategyRolling)
	r.addIf(given.LinearConfiguration != nil && strategy != types.DeploymentStrategyLinear, at+"linearConfiguration needs strategy LINEAR")
	r.addIf(given.CanaryConfiguration != nil && strategy != types.DeploymentStrategyCanary, at+"canaryConfiguration needs strategy CANARY")
	r.addIf(ptr.Value(given.EarlySuccessCriteria).Enable && strategy != types.DeploymentStrategyRolling, at+"earlySuccessCriteria needs strategy ROLLING")

	if threshold := ptr.Value(given.DeploymentCircuitBreaker).ThresholdConfiguration; threshold != nil {
		const at = at + "deploymentCircuitBreaker.thresholdConfiguration"
		addIfUnknown(&r, at+".type", threshold.Type)
		r.addIf(threshold.Value < 1 || threshold.Type != types.ThresholdTypeCount && threshold.Value > 100,
			at+": %s cannot be %d", threshold.Type, threshold.Value)
	}
	return r
}

func monitoringRefusals(r *refusals, monitoring types.MonitoringConfiguration) {
	seen := map[string]bool{}
	for i, config := range monitoring.MetricConfigurations {
		at, seconds := itemPath("monitoring.metricConfigurations", i, nil), ptr.Value(config.ResolutionSeconds)
		r.addIf(seconds != 20 && seconds != 60, "%s.resolutionSeconds must be 20 or 60", at)
		r.addIf(len(config.MetricNames) == 0, "%s.metricNames is empty", at)
		for _, name := range config.MetricNames {
			r.addIf(name != "CPUUtilization" && name != "MemoryUtilization", "%s: %s is neither CPUUtilization nor MemoryUtilization", at, name)
			r.addIf(seen[name], "%s: %s is given twice", at, name)
			seen[name] = true
		}
	}
}
