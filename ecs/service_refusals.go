package ecs

import (
	"cmp"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"github.com/ensure/ensure/internal/ptr"
)

// serviceRefusals lists why ECS is expected to refuse a write. sent is the request's settings, and
// merged is the service's once the write is made.
func serviceRefusals(fixed fixedSettings, sent, merged *settings) refusals {
	var r refusals
	addIfUnknown(&r, "schedulingStrategy", fixed.SchedulingStrategy)
	monitoringRefusals(&r, ptr.Value(sent.Monitoring))
	providerRefusals(&r, "capacityProviderStrategy", sent.CapacityProviderStrategy)
	if len(sent.CapacityProviderStrategy) > 1 {
		weighted := func(item types.CapacityProviderStrategyItem) bool { return item.Weight > 0 }
		r.addIf(!slices.ContainsFunc(sent.CapacityProviderStrategy, weighted), "capacityProviderStrategy needs a provider with a weight above 0")
	}
	for i, lb := range sent.LoadBalancers {
		r.addIf(lb.LoadBalancerName != nil && lb.TargetGroupArn != nil, "loadBalancers[%d] has both a loadBalancerName and a targetGroupArn", i)
	}

	// A spec need not say that its service is on Fargate or a DAEMON, and then only the live service tells.
	daemon := fixed.SchedulingStrategy == types.SchedulingStrategyDaemon
	for _, path := range notOnFargateService(sent) {
		r.addIf(onFargate(fixed.LaunchType, merged.CapacityProviderStrategy), "%s is not available on Fargate", path)
	}
	for _, path := range append(notOnDaemon(sent), usedFeatures("",
		feature{"availabilityZoneRebalancing", "ENABLED", sent.AvailabilityZoneRebalancing == types.AvailabilityZoneRebalancingEnabled},
	)...) {
		r.addIf(daemon, "%s does not go with schedulingStrategy DAEMON", path)
	}
	deploymentRefusals(&r, daemon, sent, merged)
	return r
}

func deploymentRefusals(r *refusals, daemon bool, sent, merged *settings) {
	const at = "deploymentConfiguration."
	given, config := ptr.Value(sent.DeploymentConfiguration), ptr.Value(merged.DeploymentConfiguration)
	r.addIf(!daemon && given.MaximumPercent != nil && *given.MaximumPercent < 100, at+"maximumPercent must be 100 or more")
	r.addIf(ptr.Value(given.MinimumHealthyPercent) > 100, at+"minimumHealthyPercent must be 100 or less")
	if given.MaximumPercent != nil || sent.AvailabilityZoneRebalancing != "" {
		r.addIf(config.MaximumPercent != nil && *config.MaximumPercent <= 100 && merged.AvailabilityZoneRebalancing == types.AvailabilityZoneRebalancingEnabled,
			at+"maximumPercent of 100 or less leaves no room to rebalance; set availabilityZoneRebalancing to DISABLED")
	}

	strategy := cmp.Or(config.Strategy, types.DeploymentStrategyRolling)
	r.addIf(given.LinearConfiguration != nil && strategy != types.DeploymentStrategyLinear, at+"linearConfiguration needs strategy LINEAR")
	r.addIf(given.CanaryConfiguration != nil && strategy != types.DeploymentStrategyCanary, at+"canaryConfiguration needs strategy CANARY")
	r.addIf(ptr.Value(given.EarlySuccessCriteria).Enable && strategy != types.DeploymentStrategyRolling, at+"earlySuccessCriteria needs strategy ROLLING")
	early := ptr.Value(config.EarlySuccessCriteria)
	if early.Enable && (given.EarlySuccessCriteria != nil || given.MinimumHealthyPercent != nil) {
		r.addIfOutside(at+"earlySuccessCriteria.healthyPercent", early.HealthyPercent, ptr.Value(config.MinimumHealthyPercent), 100)
	}
	r.addIf(ptr.Value(given.DeploymentCircuitBreaker).Enable && controller(merged) != types.DeploymentControllerTypeEcs,
		at+"deploymentCircuitBreaker needs the ECS deployment controller")

	if threshold := ptr.Value(given.DeploymentCircuitBreaker).ThresholdConfiguration; threshold != nil {
		const at = at + "deploymentCircuitBreaker.thresholdConfiguration"
		addIfUnknown(r, at+".type", threshold.Type)
		r.addIf(threshold.Value < 1 || threshold.Type != types.ThresholdTypeCount && threshold.Value > 100,
			at+": %s cannot be %d", threshold.Type, threshold.Value)
	}
}

// providerRefusals is for the strategy of a service, and for the default strategy of a cluster.
func providerRefusals(r *refusals, at string, strategy []types.CapacityProviderStrategyItem) {
	withBase := slices.DeleteFunc(slices.Clone(strategy), func(item types.CapacityProviderStrategyItem) bool { return item.Base == 0 })
	r.addIf(len(withBase) > 1, "%s: only one provider can have a base", at)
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
