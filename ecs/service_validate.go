package ecs

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"github.com/ensure/ensure/internal/old/fault"
	"github.com/ensure/ensure/internal/ptr"
)

func validateServiceName(faults *fault.List, cluster, name string) {
	validateName(faults, "cluster", clusterName(cluster))
	validateName(faults, "name", name)
}

// validate records what ECS is sure to refuse, whatever the live state.
func (s *ServiceSpec) validate(ctx context.Context, faults *fault.List) {
	validateServiceName(faults, s.Cluster, s.Name)
	if _, ok := parseRevisionRef(s.TaskDefinition); !ok && s.TaskDefinition != "" {
		faults.Addf("taskDefinition: %q is not a family, family:revision or a task definition's ARN", s.TaskDefinition)
	}
	validateCount(faults, "desiredCount", s.DesiredCount)
	validateCount(faults, "initialCount", s.InitialCount)
	validateCount(faults, "healthCheckGracePeriodSeconds", s.HealthCheckGracePeriodSeconds)
	validateTags(faults, s.Tags, s.RemoveTags)

	vpc := ptr.Value(ptr.Value(s.NetworkConfiguration).AwsvpcConfiguration)
	validateLength(faults, "networkConfiguration.awsvpcConfiguration.subnets", vpc.Subnets, 16)
	validateLength(faults, "networkConfiguration.awsvpcConfiguration.securityGroups", vpc.SecurityGroups, 5)
	validateLength(faults, "capacityProviderStrategy", s.CapacityProviderStrategy, 20)
	validateLength(faults, "placementConstraints", s.PlacementConstraints, 10)
	validateLength(faults, "placementStrategy", s.PlacementStrategy, 5)
	validateLength(faults, "serviceRegistries", s.ServiceRegistries, 1)
	validateLength(faults, "gatewayConnectors", s.GatewayConnectors, 1)
	if vpc.Subnets != nil && len(vpc.Subnets) == 0 {
		faults.Addf("networkConfiguration.awsvpcConfiguration.subnets cannot be empty")
	}

	if s.LaunchType != "" && len(s.CapacityProviderStrategy) > 0 {
		faults.Addf("launchType and capacityProviderStrategy exclude each other; give one")
	}
	if s.PlatformVersion != "" && (s.LaunchType == types.LaunchTypeEc2 || s.LaunchType == types.LaunchTypeExternal) {
		faults.Addf("platformVersion is for Fargate only, and launchType is %s", s.LaunchType)
	}
	want, fargate := s.settings(), onFargate(s.LaunchType, s.CapacityProviderStrategy)
	if fargate {
		for _, path := range notOnFargateService(&want) {
			faults.Addf("%s is not available on Fargate", path)
		}
	}
	if s.SchedulingStrategy == types.SchedulingStrategyDaemon {
		for _, path := range append(notOnDaemon(&want), usedFeatures("", feature{"initialCount", s.InitialCount != nil}, feature{"Fargate", fargate})...) {
			faults.Addf("%s does not go with schedulingStrategy DAEMON", path)
		}
	}

	// What these two lack may yet come from the live service, so they are checked once merged.
	want.NetworkConfiguration, want.DeploymentConfiguration = nil, nil
	checkRequired(ctx, faults, checker().UpdateService, &want)
}

// notOnFargateService names the settings that a service on Fargate cannot have.
func notOnFargateService(u *settings) []string {
	classic := func(lb types.LoadBalancer) bool {
		return ptr.Value(lb.LoadBalancerName) != "" && ptr.Value(lb.TargetGroupArn) == ""
	}
	return usedFeatures("",
		feature{"placementConstraints", len(u.PlacementConstraints) > 0},
		feature{"placementStrategy", len(u.PlacementStrategy) > 0},
		feature{"loadBalancers: a Classic Load Balancer", slices.ContainsFunc(u.LoadBalancers, classic)},
	)
}

// notOnDaemon names the settings that a DAEMON service cannot have.
func notOnDaemon(u *settings) []string {
	return usedFeatures("",
		feature{"desiredCount", u.DesiredCount != nil},
		feature{"placementStrategy", len(u.PlacementStrategy) > 0},
		feature{"volumeConfigurations", len(u.VolumeConfigurations) > 0},
		feature{"deploymentConfiguration.maximumPercent above 100", ptr.Value(ptr.Value(u.DeploymentConfiguration).MaximumPercent) > 100},
		feature{"deploymentController " + string(controller(u)), controller(u) != types.DeploymentControllerTypeEcs},
	)
}

// dependsOnDefinition reports whether patch changes anything that checkAgainst looks at.
func dependsOnDefinition(patch *settings) bool {
	return patch.PlatformVersion != nil || patch.NetworkConfiguration != nil || len(patch.LoadBalancers) > 0
}

// checkAgainst records where a service with the settings u cannot run a task definition, which
// may be nil. ECS refuses these too, but only at the write, and often without naming the cause.
func (s *ServiceSpec) checkAgainst(faults *fault.List, definition *revision, launchType types.LaunchType, u *settings) {
	if definition == nil {
		return
	}
	d := definition.TaskDefinition
	name := "task definition " + shortName(ptr.Value(d.TaskDefinitionArn))

	version := ptr.Value(u.PlatformVersion)
	if needs := needsPlatform14(d); len(needs) > 0 && beforePlatform14(version) && !isWindows(d.RuntimePlatform) {
		faults.Addf("platformVersion is %s, but %s needs 1.4.0 or later for %s; set platformVersion to 1.4.0 or LATEST",
			version, name, strings.Join(needs, ", "))
	}

	awsvpc := d.NetworkMode == types.NetworkModeAwsvpc
	switch {
	case awsvpc && ptr.Value(u.NetworkConfiguration).AwsvpcConfiguration == nil && controller(u) != types.DeploymentControllerTypeExternal:
		faults.Addf("networkConfiguration is required, because %s has networkMode awsvpc", name)
	case !awsvpc && onFargate(launchType, u.CapacityProviderStrategy):
		faults.Addf("Fargate needs networkMode awsvpc, which %s does not have", name)
	case !awsvpc && ptr.Value(s.NetworkConfiguration).AwsvpcConfiguration != nil:
		faults.Addf("networkConfiguration needs networkMode awsvpc, which %s does not have", name)
	}

	for _, lb := range u.LoadBalancers {
		container, port := ptr.Value(lb.ContainerName), ptr.Value(lb.ContainerPort)
		if container != "" && !exposes(d, container, port) {
			faults.Addf("loadBalancers: %s has no container %q with containerPort %d", name, container, port)
		}
	}
}

func exposes(d *types.TaskDefinition, container string, port int32) bool {
	covers := func(mapping types.PortMapping) bool {
		var first, last int32
		_, err := fmt.Sscanf(ptr.Value(mapping.ContainerPortRange), "%d-%d", &first, &last)
		return ptr.Value(mapping.ContainerPort) == port || err == nil && first <= port && port <= last
	}
	return slices.ContainsFunc(d.ContainerDefinitions, func(c types.ContainerDefinition) bool {
		return ptr.Value(c.Name) == container && slices.ContainsFunc(c.PortMappings, covers)
	})
}
