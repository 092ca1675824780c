package ecs

import (
	"cmp"
	"context"

	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"github.com/ensure/ensure/ecs/internal/ecsapi"
	"github.com/ensure/ensure/internal/converge"
	"github.com/ensure/ensure/internal/diff"
	"github.com/ensure/ensure/internal/planned"
	"github.com/ensure/ensure/internal/ptr"
)

// This file works out what a service would be after a plan, for the later calls of a dry run.
// It assumes that each rollout that the plan starts or waits for succeeds.

func (s *serviceCall) predictCreation(ctx context.Context, want settings) {
	future := types.Service{
		ServiceName: &s.spec.Name, Status: new(ecsapi.Active), Tags: tagList(s.spec.Tags), RoleArn: ptr.IfSet(s.spec.Role),
		LaunchType: s.spec.LaunchType, SchedulingStrategy: cmp.Or(s.spec.SchedulingStrategy, types.SchedulingStrategyReplica),
	}
	if future.LaunchType == "" && len(want.CapacityProviderStrategy) == 0 {
		if planned.WillBeRead(ctx) {
			cluster, _ := s.client.DescribeCluster(ctx, ecsapi.ClusterName(s.spec.Cluster)) // if this fails, assume no default strategy
			want.CapacityProviderStrategy = ptr.Value(cluster).DefaultCapacityProviderStrategy
		}
		if len(want.CapacityProviderStrategy) == 0 {
			future.LaunchType = types.LaunchTypeEc2
		}
	}
	stored := diff.Merge(serviceRules, s.spec.creationDefaults(), want).Merged
	s.client.PlanService(ctx, s.spec.Cluster, s.spec.Name, false, ecsapi.PlannedService{
		Service: afterDeployment(withSettings(future, stored), stored), RollsOut: true,
		Monitoring: want.Monitoring, GatewayConnectors: want.GatewayConnectors,
	})
}

func (s *serviceCall) predictUpdate(ctx context.Context, live *types.Service, update serviceUpdate) {
	service := *live
	service.Tags = predictTags(live.Tags, s.spec.Tags, s.spec.RemoveTags)
	if service.LaunchType = update.launchType(live); s.spec.returnsToLaunchType(live) {
		service.LaunchType = s.spec.LaunchType
	}
	service = withSettings(service, update.Merged)

	future := ecsapi.PlannedService{Service: &service, Monitoring: update.Patch.Monitoring, GatewayConnectors: update.Patch.GatewayConnectors}
	switch primary := ecsapi.PrimaryDeployment(live); {
	case startsDeployment(&update.Patch):
		future.Service, future.RollsOut = afterDeployment(service, update.Merged), true
	case update.Patch.DesiredCount != nil && primary.RolloutState != types.DeploymentRolloutStateFailed:
		future.Service, future.RollsOut = afterRollout(service, primary), true
	}
	s.client.PlanService(ctx, s.spec.Cluster, s.spec.Name, true, future)
}

func (s *serviceRestartCall) predict(ctx context.Context) {
	future := ecsapi.PlannedService{Service: afterDeployment(*s.service, describedSettings(s.service)), RollsOut: true}
	s.client.PlanService(ctx, s.restart.Cluster, s.restart.Name, true, future)
}

func (c *continuationCall) predict(ctx context.Context) {
	future := ecsapi.PlannedService{Service: afterRollout(*c.service, ecsapi.PrimaryDeployment(c.service)), RollsOut: true}
	c.client.PlanService(ctx, c.spec.Cluster, c.spec.Name, true, future)
}

// predictCompletion records the service after the wait for its primary deployment.
func (r *rollout) predictCompletion(ctx context.Context, live *types.Service) {
	r.client.PlanService(ctx, r.cluster, r.name, true, ecsapi.PlannedService{Service: afterRollout(*live, ecsapi.PrimaryDeployment(live))})
}

func (r *rollout) rolloutIsOnlyPlanned(ctx context.Context) bool {
	return ptr.Value(r.client.PlannedService(ctx, r.cluster, r.name)).RollsOut
}

// planAfterPlannedWrite reports whether an earlier call of a dry run decides the wait. The live
// deployments then say nothing about the rollout that a real run would wait for.
func (r *rollout) planAfterPlannedWrite(ctx context.Context) (_ converge.Plan, decided bool, _ error) {
	switch future := r.client.PlannedService(ctx, r.cluster, r.name); {
	case future != nil && future.Service == nil:
		return converge.Plan{Missing: errNoService(r.cluster, r.name)}, true, nil
	case future != nil && future.RollsOut:
		r.configuration = future.Service.DeploymentConfiguration
		return converge.Plan{Wait: converge.Status("the rollout of an earlier call's change")}, true, checkRollsOut(future.Service.DeploymentController)
	default:
		return converge.Plan{}, false, nil
	}
}

// creationDefaults returns what ECS fills in for a new service, as far as a later diff would show it.
func (s *ServiceSpec) creationDefaults() settings {
	config := types.DeploymentConfiguration{
		MaximumPercent: new(int32(200)), MinimumHealthyPercent: new(int32(100)),
		DeploymentCircuitBreaker: &types.DeploymentCircuitBreaker{
			ThresholdConfiguration: &types.ThresholdConfiguration{Type: types.ThresholdTypeBoundedPercent, Value: 50},
		},
	}
	if s.SchedulingStrategy == types.SchedulingStrategyDaemon {
		config.MaximumPercent, config.MinimumHealthyPercent = new(int32(100)), new(int32(0))
	}
	defaults := settings{DeploymentConfiguration: &config, DeploymentController: &types.DeploymentController{Type: types.DeploymentControllerTypeEcs}}
	if *cmp.Or(ptr.Value(s.DeploymentConfiguration).MaximumPercent, config.MaximumPercent) > 100 {
		defaults.AvailabilityZoneRebalancing = types.AvailabilityZoneRebalancingEnabled
	}
	return defaults
}

// storedConfiguration fills in the defaults of the optional blocks that a deployment configuration has.
func storedConfiguration(config *types.DeploymentConfiguration) *types.DeploymentConfiguration {
	if config == nil {
		return nil
	}
	var defaults types.DeploymentConfiguration
	if config.LinearConfiguration != nil {
		defaults.LinearConfiguration = &types.LinearConfiguration{StepPercent: new(10.0), StepBakeTimeInMinutes: new(int32(6))}
	}
	if config.CanaryConfiguration != nil {
		defaults.CanaryConfiguration = &types.CanaryConfiguration{CanaryPercent: new(5.0), CanaryBakeTimeInMinutes: new(int32(10))}
	}
	if config.EarlySuccessCriteria != nil {
		defaults.EarlySuccessCriteria = &types.DeploymentEarlySuccessCriteria{HealthyPercent: new(int32(100)), SourceServiceRevisionCleanup: "BLOCKING"}
	}
	stored := diff.Merge(serviceRules, defaults, *config).Merged
	stored.LifecycleHooks = edited(stored.LifecycleHooks, func(hook *types.DeploymentLifecycleHook) {
		timeout := ptr.Value(hook.TimeoutConfiguration)
		timeout.Action, timeout.TimeoutInMinutes = cmp.Or(timeout.Action, "ROLLBACK"), cmp.Or(timeout.TimeoutInMinutes, new(int32(defaultHookMinutes)))
		hook.TimeoutConfiguration = &timeout
	})
	return &stored
}

// withSettings returns the service with the settings that DescribeServices shows outside its deployments.
func withSettings(service types.Service, u settings) types.Service {
	service.TaskDefinition, service.DesiredCount = u.TaskDefinition, ptr.Value(u.DesiredCount)
	service.CapacityProviderStrategy, service.PlatformVersion = u.CapacityProviderStrategy, u.PlatformVersion
	if onFargate(service.LaunchType, u.CapacityProviderStrategy) {
		service.PlatformVersion = cmp.Or(u.PlatformVersion, new("LATEST"))
	}
	service.NetworkConfiguration, service.LoadBalancers, service.ServiceRegistries = u.NetworkConfiguration, u.LoadBalancers, u.ServiceRegistries
	service.DeploymentController, service.DeploymentConfiguration = u.DeploymentController, storedConfiguration(u.DeploymentConfiguration)
	service.HealthCheckGracePeriodSeconds, service.AvailabilityZoneRebalancing = u.HealthCheckGracePeriodSeconds, u.AvailabilityZoneRebalancing
	service.EnableExecuteCommand, service.EnableECSManagedTags = ptr.Value(u.EnableExecuteCommand), ptr.Value(u.EnableECSManagedTags)
	service.PropagateTags, service.PlacementConstraints = u.PropagateTags, u.PlacementConstraints
	service.PlacementStrategy = edited(u.PlacementStrategy, func(rule *types.PlacementStrategy) {
		if respelled, ok := map[string]string{"cpu": "CPU", "memory": "MEMORY", "host": "instanceId"}[ptr.Value(rule.Field)]; ok {
			rule.Field = &respelled
		}
	})
	return service
}

// afterDeployment returns the service once a new deployment of the settings has succeeded.
func afterDeployment(service types.Service, u settings) *types.Service {
	deployment := types.Deployment{
		Status: new("PRIMARY"), TaskDefinition: u.TaskDefinition,
		VolumeConfigurations: u.VolumeConfigurations, VpcLatticeConfigurations: u.VpcLatticeConfigurations,
	}
	if ptr.Value(u.ServiceConnectConfiguration).Enabled {
		deployment.ServiceConnectConfiguration = u.ServiceConnectConfiguration
	}
	return afterRollout(service, deployment)
}

// afterRollout returns the service once the primary deployment runs all of its tasks, and is the only deployment.
func afterRollout(service types.Service, primary types.Deployment) *types.Service {
	primary.RolloutState, primary.RolloutStateReason = types.DeploymentRolloutStateCompleted, nil
	primary.RunningCount, service.RunningCount, service.PendingCount = service.DesiredCount, service.DesiredCount, 0
	service.Deployments, service.CurrentServiceDeployment = []types.Deployment{primary}, nil
	return &service
}
