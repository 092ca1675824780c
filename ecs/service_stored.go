package ecs

import (
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"github.com/ensure/ensure/internal/ptr"
)

// wantedSettings returns the spec's settings in the form that ECS accepts and stores, with a warning
// where that form means something else.
func (s *ServiceSpec) wantedSettings() (want settings, warnings []string) {
	want = s.settings()
	if want.Monitoring != nil && want.Monitoring.MetricConfigurations == nil {
		// UpdateService answers an empty object with a 500.
		want.Monitoring = new(*want.Monitoring)
		want.Monitoring.MetricConfigurations = []types.MetricConfiguration{}
	}

	want.PlacementStrategy = edited(want.PlacementStrategy, respellPlacement)
	want.PlacementConstraints = edited(want.PlacementConstraints, func(rule *types.PlacementConstraint) { omitZero(&rule.Expression) })
	want.LoadBalancers = edited(want.LoadBalancers, func(lb *types.LoadBalancer) { omitZero(&lb.LoadBalancerName, &lb.TargetGroupArn) })
	want.ServiceRegistries = edited(want.ServiceRegistries, func(registry *types.ServiceRegistry) {
		omitZero(&registry.ContainerName)
		omitZero(&registry.ContainerPort, &registry.Port)
	})

	config := ptr.Value(want.DeploymentConfiguration)
	if breaker := ptr.Value(config.DeploymentCircuitBreaker); breaker.Rollback && !breaker.Enable {
		breaker.Rollback = false
		config.DeploymentCircuitBreaker, want.DeploymentConfiguration = &breaker, &config
		warnings = []string{"deploymentConfiguration.deploymentCircuitBreaker.rollback has no effect unless enable is set, and ECS stores it as false"}
	}
	return want, warnings
}

// respellPlacement is for two fields that ECS describes in capitals, but asks for in lower case.
func respellPlacement(rule *types.PlacementStrategy) {
	if field := ptr.Value(rule.Field); field == "CPU" || field == "MEMORY" {
		rule.Field = new(strings.ToLower(field))
	}
	omitZero(&rule.Field)
}

// alignTargetGroups leaves the load balancers alone if they differ only in their target groups, under
// a controller whose blue/green deployments move the service from one group to the other.
func alignTargetGroups(current, want *settings) (warnings []string) {
	owner := controller(current)
	if owner == types.DeploymentControllerTypeEcs || want.DeploymentController != nil && controller(want) != owner ||
		len(want.LoadBalancers) != len(current.LoadBalancers) {
		return nil
	}
	unpaired := slices.Clone(current.LoadBalancers)
	for _, wanted := range want.LoadBalancers {
		i := slices.IndexFunc(unpaired, func(live types.LoadBalancer) bool {
			return ptr.Value(live.ContainerName) == ptr.Value(wanted.ContainerName) && ptr.Value(live.ContainerPort) == ptr.Value(wanted.ContainerPort)
		})
		if i < 0 {
			return nil
		}
		group := ptr.Value(unpaired[i].TargetGroupArn)
		if !slices.ContainsFunc(want.LoadBalancers, func(lb types.LoadBalancer) bool { return ptr.Value(lb.TargetGroupArn) == group }) {
			warnings = append(warnings, "loadBalancers is left as it is: the "+string(owner)+" deployment controller has put the service in target group "+group)
		}
		unpaired = slices.Delete(unpaired, i, i+1)
	}
	if len(warnings) > 0 {
		want.LoadBalancers = nil
	}
	return warnings
}
