package ecs

import (
	awsecs "github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"github.com/ensure/ensure/internal/ptr"
)

// ServiceSpec describes a service. A field that is unset is left alone, inside structs too: giving only the
// subnets keeps the security groups. Inside a struct that you give, a bool or number that is not a pointer
// is always applied, even if it is false or 0.
//
// A nil list is left alone, and an empty list clears the setting. Any other list replaces the whole
// value, and what its items leave unset goes back to ECS's default.
//
// A field with no comment here is documented in [awsecs.CreateServiceInput].
type ServiceSpec struct {
	_ serviceForm

	// Cluster is a name or an ARN. Empty means the cluster named "default".
	Cluster string

	// Name is the service's name. It is required.
	Name string

	// MustExist makes a missing service [ensure.ErrNotFound], so that a mistyped name creates no second service.
	MustExist bool

	// TaskDefinition is an ARN, "family:revision", or a family, which stands for its newest
	// ACTIVE revision. It is required to create a service, except under the EXTERNAL controller.
	TaskDefinition string

	// DesiredCount is the number of tasks. Nil leaves the count alone, for autoscaling to set.
	DesiredCount *int

	// InitialCount is the number of tasks that a new service starts with when DesiredCount is
	// nil. It defaults to 1, and is never compared.
	InitialCount *int

	// LaunchType cannot be changed, and excludes CapacityProviderStrategy.
	LaunchType types.LaunchType

	// CapacityProviderStrategy can only be changed by forcing a new deployment, which the report
	// then warns of. An empty list returns to the launch type that the service was created with.
	// A move to Fargate removes the service's placement rules.
	CapacityProviderStrategy []types.CapacityProviderStrategyItem

	// PlatformVersion is Fargate's, such as "1.4.0" or "LATEST". EFS volumes need 1.4.0 or later.
	// "LATEST" is satisfied by any version that is not known to be older.
	PlatformVersion string

	// NetworkConfiguration is required for a task definition in awsvpc mode, and allowed for no other.
	NetworkConfiguration *types.NetworkConfiguration

	// SchedulingStrategy cannot be changed. A DAEMON service has no count.
	SchedulingStrategy types.SchedulingStrategy

	// Role is the name or ARN of the role that ECS calls a load balancer with.
	// It cannot be changed.
	Role string

	// DeploymentController decides what can be changed here: under CODE_DEPLOY and EXTERNAL,
	// a change that needs new tasks must be rolled out through that controller.
	DeploymentController *types.DeploymentController

	// ServiceConnectConfiguration with Enabled false turns Service Connect off.
	ServiceConnectConfiguration *types.ServiceConnectConfiguration

	DeploymentConfiguration       *types.DeploymentConfiguration
	LoadBalancers                 []types.LoadBalancer
	HealthCheckGracePeriodSeconds *int
	ServiceRegistries             []types.ServiceRegistry
	PlacementConstraints          []types.PlacementConstraint
	PlacementStrategy             []types.PlacementStrategy
	AvailabilityZoneRebalancing   types.AvailabilityZoneRebalancing
	VolumeConfigurations          []types.ServiceVolumeConfiguration
	VPCLatticeConfigurations      []types.VpcLatticeConfiguration
	EnableExecuteCommand          *bool
	EnableECSManagedTags          *bool
	PropagateTags                 types.PropagateTags

	// Monitoring and GatewayConnectors are held only by the service revision, so setting either
	// costs a DescribeServiceRevisions request.
	Monitoring        *types.MonitoringConfiguration
	GatewayConnectors []types.GatewayConnector

	// Tags are merged with the service's existing tags.
	Tags map[string]string

	// RemoveTags names tags to delete.
	RemoveTags []string

	// ShowLogOptions names the log options of Service Connect whose values the diff may show.
	ShowLogOptions []string
}

// settings is all of a service that can be changed in place. Both the spec and the live service
// are put in this shape to be compared.
type settings = awsecs.UpdateServiceInput

func (s *ServiceSpec) settings() settings {
	return settings{
		TaskDefinition:                ptr.IfSet(s.TaskDefinition),
		DesiredCount:                  narrow(s.DesiredCount),
		CapacityProviderStrategy:      s.CapacityProviderStrategy,
		PlatformVersion:               ptr.IfSet(s.PlatformVersion),
		NetworkConfiguration:          s.NetworkConfiguration,
		DeploymentController:          s.DeploymentController,
		ServiceConnectConfiguration:   s.ServiceConnectConfiguration,
		DeploymentConfiguration:       s.DeploymentConfiguration,
		LoadBalancers:                 s.LoadBalancers,
		HealthCheckGracePeriodSeconds: narrow(s.HealthCheckGracePeriodSeconds),
		ServiceRegistries:             s.ServiceRegistries,
		PlacementConstraints:          s.PlacementConstraints,
		PlacementStrategy:             s.PlacementStrategy,
		AvailabilityZoneRebalancing:   s.AvailabilityZoneRebalancing,
		VolumeConfigurations:          s.VolumeConfigurations,
		VpcLatticeConfigurations:      s.VPCLatticeConfigurations,
		EnableExecuteCommand:          s.EnableExecuteCommand,
		EnableECSManagedTags:          s.EnableECSManagedTags,
		PropagateTags:                 s.PropagateTags,
		Monitoring:                    s.Monitoring,
		GatewayConnectors:             s.GatewayConnectors,
	}
}

// createInput returns the request that creates the service with the settings u.
func (s *ServiceSpec) createInput(u *settings) *awsecs.CreateServiceInput {
	return &awsecs.CreateServiceInput{
		Cluster:            ptr.IfSet(s.Cluster),
		ServiceName:        ptr.IfSet(s.Name),
		LaunchType:         s.LaunchType,
		SchedulingStrategy: s.SchedulingStrategy,
		Role:               ptr.IfSet(s.Role),
		Tags:               tagList(s.Tags),

		TaskDefinition:                u.TaskDefinition,
		DesiredCount:                  u.DesiredCount,
		CapacityProviderStrategy:      nilIfEmpty(u.CapacityProviderStrategy),
		PlatformVersion:               u.PlatformVersion,
		NetworkConfiguration:          u.NetworkConfiguration,
		DeploymentController:          u.DeploymentController,
		ServiceConnectConfiguration:   u.ServiceConnectConfiguration,
		DeploymentConfiguration:       withAlarmNames(u.DeploymentConfiguration),
		LoadBalancers:                 nilIfEmpty(u.LoadBalancers),
		HealthCheckGracePeriodSeconds: u.HealthCheckGracePeriodSeconds,
		ServiceRegistries:             nilIfEmpty(u.ServiceRegistries),
		PlacementConstraints:          nilIfEmpty(u.PlacementConstraints),
		PlacementStrategy:             nilIfEmpty(u.PlacementStrategy),
		AvailabilityZoneRebalancing:   u.AvailabilityZoneRebalancing,
		VolumeConfigurations:          nilIfEmpty(u.VolumeConfigurations),
		VpcLatticeConfigurations:      nilIfEmpty(u.VpcLatticeConfigurations),
		EnableExecuteCommand:          ptr.Value(u.EnableExecuteCommand),
		EnableECSManagedTags:          ptr.Value(u.EnableECSManagedTags),
		PropagateTags:                 u.PropagateTags,
		Monitoring:                    u.Monitoring,
		GatewayConnectors:             nilIfEmpty(u.GatewayConnectors),
	}
}

// nilIfEmpty unsets an empty list, since a new resource has nothing to clear.
func nilIfEmpty[T any](list []T) []T {
	if len(list) == 0 {
		return nil
	}
	return list
}

// withAlarmNames lets alarms be turned off without naming any, which the SDK would refuse to send.
func withAlarmNames(config *types.DeploymentConfiguration) *types.DeploymentConfiguration {
	if config == nil || config.Alarms == nil || config.Alarms.Enable || config.Alarms.AlarmNames != nil {
		return config
	}
	named := *config
	named.Alarms = new(*config.Alarms)
	named.Alarms.AlarmNames = []string{}
	return &named
}

// narrow converts a number whose range has been validated.
func narrow(p *int) *int32 {
	if p == nil {
		return nil
	}
	return new(int32(*p)) //nolint:gosec // validated
}
