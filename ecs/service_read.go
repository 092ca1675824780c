package ecs

import (
	"cmp"
	"context"

	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"github.com/ensure/ensure/ecs/internal/ecsapi"
	"github.com/ensure/ensure/internal/errs"
	"github.com/ensure/ensure/internal/ptr"
)

// needsRevision reports whether want sets anything that only the service revision holds.
func needsRevision(want *settings) bool {
	return want.Monitoring != nil || want.GatewayConnectors != nil
}

// liveSettings gathers a service's settings from the three places that ECS keeps them in.
// The service revision takes a request, so it is read only if want needs it.
func (s *serviceCall) liveSettings(ctx context.Context, service *types.Service, want *settings) (settings, error) {
	live := describedSettings(service)
	if !needsRevision(want) {
		return live, nil
	}
	revision, err := s.client.PrimaryServiceRevision(ctx, s.spec.Cluster, service)
	live.Monitoring, live.GatewayConnectors = revision.Monitoring, revision.GatewayConnectors
	return live, err
}

// describedSettings returns the settings that DescribeServices shows.
func describedSettings(service *types.Service) settings {
	primary := ecsapi.PrimaryDeployment(service)
	return settings{
		TaskDefinition:                ptr.IfSet(taskDefinitionOf(service)),
		DesiredCount:                  new(service.DesiredCount),
		CapacityProviderStrategy:      service.CapacityProviderStrategy,
		PlatformVersion:               service.PlatformVersion,
		NetworkConfiguration:          service.NetworkConfiguration,
		DeploymentController:          service.DeploymentController,
		DeploymentConfiguration:       service.DeploymentConfiguration,
		LoadBalancers:                 service.LoadBalancers,
		HealthCheckGracePeriodSeconds: service.HealthCheckGracePeriodSeconds,
		ServiceRegistries:             service.ServiceRegistries,
		PlacementConstraints:          service.PlacementConstraints,
		PlacementStrategy:             service.PlacementStrategy,
		AvailabilityZoneRebalancing:   cmp.Or(service.AvailabilityZoneRebalancing, types.AvailabilityZoneRebalancingDisabled),
		EnableExecuteCommand:          new(service.EnableExecuteCommand),
		EnableECSManagedTags:          new(service.EnableECSManagedTags),
		PropagateTags:                 service.PropagateTags,

		ServiceConnectConfiguration: primary.ServiceConnectConfiguration,
		VolumeConfigurations:        primary.VolumeConfigurations,
		VpcLatticeConfigurations:    primary.VpcLatticeConfigurations,
	}
}

// activeService describes a service that must exist. A service that is missing or deleted is ensure.ErrNotFound.
func activeService(ctx context.Context, client *ecsapi.Client, cluster, name string) (*types.Service, error) {
	live, err := client.DescribeService(ctx, cluster, name)
	if err != nil || !ecsapi.IsActive(live) {
		return nil, cmp.Or(err, errNoService(cluster, name))
	}
	return live, nil
}

func errNoService(cluster, name string) error {
	return errs.NotFound(ecsapi.ServiceKind, ecsapi.ServiceName(cluster, name), "there is no such service; create it with EnsureService or Deploy")
}
