package ecs

import (
	"context"
	"slices"
	"strings"

	awsecs "github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"github.com/ensure/ensure/ecs/internal/awsapi"
	"github.com/ensure/ensure/ecs/internal/ecsapi"
	"github.com/ensure/ensure/internal/clone"
	"github.com/ensure/ensure/internal/errs"
	"github.com/ensure/ensure/internal/ptr"
)

// ExportTaskDefinition returns the spec of a revision. ref is an ARN, "family:revision", or a family, which stands
// for its newest ACTIVE revision. A missing revision is [ensure.ErrNotFound]. The spec holds environment values
// and log options, so treat it as a secret.
//
// The spec plans as unchanged: for an older revision, it has Revision set. The one exception is a
// deregistered revision, which nothing makes ACTIVE again. Its spec registers a copy.
func ExportTaskDefinition(ctx context.Context, c *awsecs.Client, ref string) (TaskDefinitionSpec, error) {
	var problems errs.Problems
	if validateRevisionRef(&problems, "ref", ref); ref == "" {
		problems.Add("ref", "is required")
	}
	return inspect(ctx, c, subject(ecsapi.TaskDefinitionKind, ecsapi.ShortName(ref)), &problems, func(ctx context.Context, client *ecsapi.Client) (spec TaskDefinitionSpec, _ error) {
		found, err := findRevision(ctx, client, ref)
		if err != nil {
			return spec, err
		}
		spec = exportedDefinition(found)
		if parsed, _ := ecsapi.ParseRevisionRef(ref); parsed.Revision == 0 || !found.Active() {
			return spec, nil
		}
		newest, err := client.NewestActive(ctx, spec.Family)
		if newest.Number() != found.Number() {
			spec.Revision = found.Number()
		}
		return spec, err
	})
}

// ExportDeployment returns the spec of a service and of the revision that it is set to run. [Deploy] plans the spec as
// unchanged, even if that revision is not the family's newest, since KeepRevision is set. DesiredCount stays nil, so
// that the spec does not fight autoscaling. The spec holds environment values and log options, so treat it as a secret.
//
// After a rollout that failed and was not rolled back, the service is set to run the failed revision; roll back first.
//
// Monitoring and GatewayConnectors stay unset if the caller may not read service revisions. A missing service is
// [ensure.ErrNotFound]. Under the CODE_DEPLOY and EXTERNAL controllers the spec has NoWait, and if the service names
// no revision, its TaskDefinition is empty.
func ExportDeployment(ctx context.Context, c *awsecs.Client, cluster, service string) (DeploySpec, error) {
	var problems errs.Problems
	validateServiceName(&problems, cluster, service)
	return inspect(ctx, c, serviceSubject(cluster, service), &problems, func(ctx context.Context, client *ecsapi.Client) (spec DeploySpec, _ error) {
		live, err := activeService(ctx, client, cluster, service)
		if err != nil {
			return spec, err
		}
		if arn := taskDefinitionOf(live); arn != "" {
			running, err := findRevision(ctx, client, arn)
			if err != nil {
				return spec, err
			}
			spec.TaskDefinition, spec.KeepRevision = exportedDefinition(running), true
		}
		current, err := client.PrimaryServiceRevision(ctx, cluster, live)
		if awsapi.Denied(err) {
			err = nil
		}
		spec.Service, spec.NoWait = exportedService(cluster, live, current), checkRollsOut(live.DeploymentController) != nil
		return spec, err
	})
}

// ExportCluster returns a spec that [EnsureCluster] plans as unchanged. cluster is a name or an ARN, and empty means
// the cluster named "default". A missing cluster is [ensure.ErrNotFound].
func ExportCluster(ctx context.Context, c *awsecs.Client, cluster string) (ClusterSpec, error) {
	var problems errs.Problems
	name := ecsapi.ClusterName(cluster)
	validateName(&problems, "cluster", name)
	return inspect(ctx, c, subject(ecsapi.ClusterKind, name), &problems, func(ctx context.Context, client *ecsapi.Client) (ClusterSpec, error) {
		live, err := activeCluster(ctx, client, cluster)
		if err != nil {
			return ClusterSpec{}, err
		}
		return clone.WithoutEmpty(ClusterSpec{
			Name: name, Settings: settingList(settingValues(live.Settings)), Configuration: live.Configuration,
			CapacityProviders: slices.Sorted(slices.Values(live.CapacityProviders)), DefaultCapacityProviderStrategy: live.DefaultCapacityProviderStrategy,
			ServiceConnectNamespace: ptr.IfSet(ptr.Value(ptr.Value(live.ServiceConnectDefaults).Namespace)), Tags: settableTags(live.Tags),
		}), nil
	})
}

// exportedDefinition sorts the lists that ECS returns in any order, so that two exports give the same file.
func exportedDefinition(r *revision) TaskDefinitionSpec {
	spec := clone.WithoutEmpty(specOf(r))
	for i := range spec.Containers {
		container := &spec.Containers[i]
		container.PortMappings = edited(container.PortMappings, func(port *types.PortMapping) { omitZero(&port.HostPort) })
		slices.SortStableFunc(container.Environment, func(a, b types.KeyValuePair) int { return strings.Compare(ptr.Value(a.Name), ptr.Value(b.Name)) })
		slices.SortStableFunc(container.Secrets, func(a, b types.Secret) int { return strings.Compare(ptr.Value(a.Name), ptr.Value(b.Name)) })
	}
	for i, volume := range spec.Volumes {
		if ptr.Value(ptr.Value(volume.Host).SourcePath) == "" {
			spec.Volumes[i].Host = nil
		}
	}
	return spec
}

// exportedService leaves out the defaults, and what ECS reports but refuses to be given.
func exportedService(cluster string, live *types.Service, current types.ServiceRevision) ServiceSpec {
	u := describedSettings(live)
	spec := ServiceSpec{
		Cluster: cluster, Name: ptr.Value(live.ServiceName), Tags: settableTags(live.Tags),
		CapacityProviderStrategy: u.CapacityProviderStrategy, PlatformVersion: ptr.Value(u.PlatformVersion), NetworkConfiguration: u.NetworkConfiguration,
		DeploymentConfiguration: u.DeploymentConfiguration, ServiceConnectConfiguration: u.ServiceConnectConfiguration,
		LoadBalancers: u.LoadBalancers, ServiceRegistries: u.ServiceRegistries,
		PlacementConstraints: u.PlacementConstraints, PlacementStrategy: edited(u.PlacementStrategy, respellPlacement),
		AvailabilityZoneRebalancing: live.AvailabilityZoneRebalancing, VolumeConfigurations: u.VolumeConfigurations, VPCLatticeConfigurations: u.VpcLatticeConfigurations,
		EnableExecuteCommand: ptr.IfSet(live.EnableExecuteCommand), EnableECSManagedTags: ptr.IfSet(live.EnableECSManagedTags),
		HealthCheckGracePeriodSeconds: ptr.IfSet(int(ptr.Value(u.HealthCheckGracePeriodSeconds))),
		GatewayConnectors:             current.GatewayConnectors,
	}
	if len(spec.CapacityProviderStrategy) == 0 {
		spec.LaunchType = live.LaunchType
	}
	if live.SchedulingStrategy != types.SchedulingStrategyReplica {
		spec.SchedulingStrategy = live.SchedulingStrategy
	}
	if role := ptr.Value(live.RoleArn); !strings.Contains(role, serviceLinkedRole) {
		spec.Role = role
	}
	if controller(&u) != types.DeploymentControllerTypeEcs {
		spec.DeploymentController = u.DeploymentController
	}
	if live.PropagateTags != types.PropagateTagsNone {
		spec.PropagateTags = live.PropagateTags
	}
	if len(resolutions(current.Monitoring)) > 0 {
		spec.Monitoring = current.Monitoring
	}
	return clone.WithoutEmpty(spec)
}

// serviceLinkedRole is part of the ARN of the role that ECS gives to a service itself.
const serviceLinkedRole = ":role/aws-service-role/"
