package ecs

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	awsecs "github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/old/fault"
	"github.com/ensure/ensure/internal/ptr"
)

// A service goes through these states, and some time after the last ECS forgets it.
const (
	statusActive   = "ACTIVE"
	statusDraining = "DRAINING"
	statusInactive = "INACTIVE"
)

// describeService returns nil if ECS says that the service is missing, and ensure.ErrNotFound if
// its cluster is.
func describeService(ctx context.Context, client *awsecs.Client, cluster, name string) (*types.Service, error) {
	output, err := read(ctx, client.DescribeServices, &awsecs.DescribeServicesInput{
		Cluster:  ptr.IfSet(cluster),
		Services: []string{name},
		Include:  []types.ServiceField{types.ServiceFieldTags},
	})
	switch {
	case failedWith(err, "ClusterNotFoundException"):
		return nil, fault.New(ensure.ErrNotFound, "cluster %s; create it first, or check the region: %w", clusterName(cluster), err)
	case err != nil:
		return nil, err
	case len(output.Services) > 0:
		service := &output.Services[0]
		if status := ptr.Value(service.Status); !slices.Contains([]string{statusActive, statusDraining, statusInactive}, status) {
			return nil, fmt.Errorf("the service has the unknown status %q", status)
		}
		return service, nil
	case len(output.Failures) > 0 && ptr.Value(output.Failures[0].Reason) == "MISSING":
		return nil, nil
	default:
		return nil, describeFailure("the service", output.Failures)
	}
}

func describeFailure(subject string, failures []types.Failure) error {
	if len(failures) == 0 {
		return errEmptyReply
	}
	reason := strings.TrimSpace(ptr.Value(failures[0].Reason) + " " + ptr.Value(failures[0].Detail))
	return fmt.Errorf("ECS could not describe %s: %s", subject, reason)
}

func primaryDeployment(service *types.Service) types.Deployment {
	for _, deployment := range service.Deployments {
		if ptr.Value(deployment.Status) == "PRIMARY" {
			return deployment
		}
	}
	return types.Deployment{}
}

// needsRevision reports whether want sets anything that only the service revision holds.
func needsRevision(want *settings) bool {
	return want.Monitoring != nil || want.GatewayConnectors != nil
}

// liveSettings gathers a service's settings from the three places that ECS keeps them in.
// The service revision takes a request, so it is read only when asked for.
func liveSettings(ctx context.Context, client *awsecs.Client, service *types.Service, withRevision bool) (settings, error) {
	primary := primaryDeployment(service)
	live := settings{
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
	if !withRevision || len(service.CurrentServiceRevisions) == 0 {
		return live, nil
	}
	revision, err := primaryRevision(ctx, client, service)
	live.Monitoring, live.GatewayConnectors = revision.Monitoring, revision.GatewayConnectors
	return live, err
}

// primaryRevision returns the service revision that the primary deployment rolls out.
func primaryRevision(ctx context.Context, client *awsecs.Client, service *types.Service) (types.ServiceRevision, error) {
	// Deployment ecs-svc/123 has the revision whose ARN ends in /123.
	number := strings.TrimPrefix(ptr.Value(primaryDeployment(service).Id), "ecs-svc/")
	var arns []string
	for _, current := range service.CurrentServiceRevisions {
		if shortName(ptr.Value(current.Arn)) == number {
			arns = []string{ptr.Value(current.Arn)}
			break
		}
		arns = append(arns, ptr.Value(current.Arn))
	}
	output, err := read(ctx, client.DescribeServiceRevisions, &awsecs.DescribeServiceRevisionsInput{ServiceRevisionArns: arns})
	if err != nil {
		return types.ServiceRevision{}, err
	}
	if len(output.ServiceRevisions) < len(arns) {
		return types.ServiceRevision{}, describeFailure("the service revision", output.Failures)
	}
	return slices.MaxFunc(output.ServiceRevisions, func(a, b types.ServiceRevision) int {
		return ptr.Value(a.CreatedAt).Compare(ptr.Value(b.CreatedAt))
	}), nil
}
