package ecs

import (
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"github.com/ensure/ensure/ecs/internal/ecsapi"
	"github.com/ensure/ensure/internal/errs"
	"github.com/ensure/ensure/internal/ptr"
)

func validateServiceName(problems *errs.Problems, cluster, name string) {
	validateName(problems, "cluster", ecsapi.ClusterName(cluster))
	validateName(problems, "name", name)
}

// Validate returns an [*ensure.InvalidError] with every problem of the spec, or nil. It sends no request.
// [EnsureService] also checks the spec against the live service and its task definition.
func (s ServiceSpec) Validate() error {
	var problems errs.Problems
	s.validate(&problems)
	return problems.Err()
}

// validate records what ECS is sure to refuse, whatever the live state.
func (s *ServiceSpec) validate(problems *errs.Problems) {
	validateServiceName(problems, s.Cluster, s.Name)
	validateRevisionRef(problems, "taskDefinition", s.TaskDefinition)
	validateCount(problems, "desiredCount", s.DesiredCount)
	validateCount(problems, "initialCount", s.InitialCount)
	validateCount(problems, "healthCheckGracePeriodSeconds", s.HealthCheckGracePeriodSeconds)
	validateTags(problems, s.Tags, s.RemoveTags)

	vpc := ptr.Value(ptr.Value(s.NetworkConfiguration).AwsvpcConfiguration)
	validateLength(problems, "networkConfiguration.awsvpcConfiguration.subnets", vpc.Subnets, 16)
	validateLength(problems, "networkConfiguration.awsvpcConfiguration.securityGroups", vpc.SecurityGroups, 5)
	validateLength(problems, "capacityProviderStrategy", s.CapacityProviderStrategy, 20)
	validateLength(problems, "placementConstraints", s.PlacementConstraints, 10)
	validateLength(problems, "placementStrategy", s.PlacementStrategy, 5)
	validateLength(problems, "serviceRegistries", s.ServiceRegistries, 1)
	validateLength(problems, "gatewayConnectors", s.GatewayConnectors, 1)
	if vpc.Subnets != nil && len(vpc.Subnets) == 0 {
		problems.Add("networkConfiguration.awsvpcConfiguration.subnets", "cannot be empty")
	}

	if s.LaunchType != "" && len(s.CapacityProviderStrategy) > 0 {
		problems.Add("launchType", "launchType and capacityProviderStrategy exclude each other; set only one of them")
	}
	if s.PlatformVersion != "" && (s.LaunchType == types.LaunchTypeEc2 || s.LaunchType == types.LaunchTypeExternal) {
		problems.Add("platformVersion", "is for Fargate only, and launchType is %s", s.LaunchType)
	}
	want, fargate := s.settings(), onFargate(s.LaunchType, s.CapacityProviderStrategy)
	if fargate {
		forbid(problems, notOnFargateService(&want), "is not available on Fargate")
	}
	if s.SchedulingStrategy == types.SchedulingStrategyDaemon {
		forbid(problems, append(notOnDaemon(&want), usedFeatures("",
			feature{"initialCount", "", s.InitialCount != nil},
			feature{"launchType", "FARGATE", fargate && s.LaunchType != ""},
			feature{"capacityProviderStrategy", "Fargate", fargate && s.LaunchType == ""},
		)...), "does not go with schedulingStrategy DAEMON")
	}

	// The live service may supply what these two fields lack, so they are checked after the merge.
	want.NetworkConfiguration, want.DeploymentConfiguration = nil, nil
	checkRequired(problems, checker().UpdateService, &want)
}

// notOnFargateService names the settings that a service on Fargate cannot have.
func notOnFargateService(u *settings) []feature {
	classic := func(lb types.LoadBalancer) bool {
		return ptr.Value(lb.LoadBalancerName) != "" && ptr.Value(lb.TargetGroupArn) == ""
	}
	return usedFeatures("",
		feature{"placementConstraints", "", len(u.PlacementConstraints) > 0},
		feature{"placementStrategy", "", len(u.PlacementStrategy) > 0},
		feature{"loadBalancers", "a Classic Load Balancer", slices.ContainsFunc(u.LoadBalancers, classic)},
	)
}

// notOnDaemon names the settings that a DAEMON service cannot have.
func notOnDaemon(u *settings) []feature {
	return usedFeatures("",
		feature{"desiredCount", "", u.DesiredCount != nil},
		feature{"placementStrategy", "", len(u.PlacementStrategy) > 0},
		feature{"volumeConfigurations", "", len(u.VolumeConfigurations) > 0},
		feature{"deploymentConfiguration.maximumPercent", "above 100", ptr.Value(ptr.Value(u.DeploymentConfiguration).MaximumPercent) > 100},
		feature{"deploymentController", string(controller(u)), controller(u) != types.DeploymentControllerTypeEcs},
	)
}

// dependsOnDefinition reports whether patch changes anything that checkAgainst checks.
func dependsOnDefinition(patch *settings) bool {
	return patch.PlatformVersion != nil || patch.NetworkConfiguration != nil || len(patch.LoadBalancers) > 0
}

// checkAgainst records where a service with the settings u cannot run a task definition, which
// may be nil. ECS refuses these too, but only at the write, and often without naming the cause.
func (s *ServiceSpec) checkAgainst(problems *errs.Problems, definition *revision, launchType types.LaunchType, u *settings) {
	if definition == nil {
		return
	}
	d := definition.TaskDefinition
	name := "task definition " + ecsapi.ShortName(ptr.Value(d.TaskDefinitionArn))

	version := ptr.Value(u.PlatformVersion)
	if needs := needsPlatform14(d); len(needs) > 0 && beforePlatform14(version) && !isWindows(d.RuntimePlatform) {
		problems.Add("platformVersion", "is %s, but %s needs 1.4.0 or later for %s; set PlatformVersion to 1.4.0 or LATEST",
			version, name, joinFeatures(needs))
	}

	awsvpc := d.NetworkMode == types.NetworkModeAwsvpc
	switch {
	case awsvpc && ptr.Value(u.NetworkConfiguration).AwsvpcConfiguration == nil && controller(u) != types.DeploymentControllerTypeExternal:
		problems.Add("networkConfiguration", "is required, because %s has networkMode awsvpc", name)
	case !awsvpc && onFargate(launchType, u.CapacityProviderStrategy):
		problems.Add("taskDefinition", "Fargate needs networkMode awsvpc, which %s does not have", name)
	case !awsvpc && ptr.Value(s.NetworkConfiguration).AwsvpcConfiguration != nil:
		problems.Add("networkConfiguration", "needs networkMode awsvpc, which %s does not have", name)
	}

	for _, lb := range u.LoadBalancers {
		container, port := ptr.Value(lb.ContainerName), ptr.Value(lb.ContainerPort)
		if container != "" && !exposes(d, container, port) {
			problems.Add("loadBalancers", "%s has no container %q with containerPort %d", name, container, port)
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
