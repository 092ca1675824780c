package ecs

import (
	awsecs "github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"github.com/ensure/ensure/internal/ptr"
)

// TaskDefinitionSpec describes a task definition. Revisions are immutable, so unlike other specs
// this spec is the whole definition: an unset field means ECS's default, not "leave alone".
//
// A field with no comment here is documented in [awsecs.RegisterTaskDefinitionInput].
type TaskDefinitionSpec struct {
	_ taskDefinitionForm

	// Family names the definition. It is required.
	Family string

	// Containers needs at least one essential container. Their order does not matter.
	Containers []types.ContainerDefinition

	Volumes []types.Volume

	// NetworkMode defaults to bridge on Linux. Fargate needs awsvpc.
	NetworkMode types.NetworkMode

	// TaskRoleARN and ExecutionRoleARN each take an ARN or a role's name.
	TaskRoleARN, ExecutionRoleARN string

	// CPU is in units, as in "256", or vCPUs, as in "0.25 vCPU".
	CPU string

	// Memory is in MiB, as in "512", or GB, as in "0.5GB".
	Memory string

	RequiresCompatibilities       []types.Compatibility
	RuntimePlatform               *types.RuntimePlatform
	EphemeralStorage              *types.EphemeralStorage
	PlacementConstraints          []types.TaskDefinitionPlacementConstraint
	ProxyConfiguration            *types.ProxyConfiguration
	InferenceAccelerators         []types.InferenceAccelerator
	TrustedExecutionConfiguration *types.TrustedExecutionConfiguration
	IPCMode                       types.IpcMode
	PIDMode                       types.PidMode
	EnableFaultInjection          bool

	// Tags are merged with the revision's existing tags, and changing them registers no revision.
	// A new revision inherits the tags of the family's newest ACTIVE revision.
	Tags map[string]string

	// RemoveTags names tags to delete.
	RemoveTags []string

	// ShowEnvironment and ShowLogOptions name the environment variables and the log options, of any container,
	// whose values the diff may show. It withholds all others.
	ShowEnvironment, ShowLogOptions []string

	// Revision pins the result to one revision. If that revision exists, it must be ACTIVE and match
	// the spec. Otherwise it is registered, but only if Revision is the family's next number.
	Revision int

	// ReuseOlder accepts any matching ACTIVE revision, not only the newest, at the cost of a
	// request for each revision tried. The family's name may then resolve to other content, so
	// refer to the result by its ARN. [Deploy] tries the service's own revision first.
	// ReuseOlder has no effect if Revision is set.
	ReuseOlder bool
}

// definition returns the spec in the shape that ECS describes it.
func (s *TaskDefinitionSpec) definition() types.TaskDefinition {
	return types.TaskDefinition{
		Family:                        ptr.IfSet(s.Family),
		ContainerDefinitions:          edited(s.Containers, omitContainerBlanks),
		Volumes:                       edited(s.Volumes, omitVolumeBlanks),
		NetworkMode:                   s.NetworkMode,
		TaskRoleArn:                   ptr.IfSet(s.TaskRoleARN),
		ExecutionRoleArn:              ptr.IfSet(s.ExecutionRoleARN),
		Cpu:                           ptr.IfSet(s.CPU),
		Memory:                        ptr.IfSet(s.Memory),
		RequiresCompatibilities:       s.RequiresCompatibilities,
		RuntimePlatform:               s.RuntimePlatform,
		EphemeralStorage:              s.EphemeralStorage,
		PlacementConstraints:          s.PlacementConstraints,
		ProxyConfiguration:            s.ProxyConfiguration,
		InferenceAccelerators:         s.InferenceAccelerators, //nolint:staticcheck // deprecated, but old revisions have it
		TrustedExecutionConfiguration: s.TrustedExecutionConfiguration,
		IpcMode:                       s.IPCMode,
		PidMode:                       s.PIDMode,
		EnableFaultInjection:          ptr.IfSet(s.EnableFaultInjection),
	}
}

// specOf returns the spec that would register a revision again.
func specOf(r *revision) TaskDefinitionSpec {
	return TaskDefinitionSpec{
		Family:                        ptr.Value(r.Family),
		Containers:                    r.ContainerDefinitions,
		Volumes:                       r.Volumes,
		NetworkMode:                   r.NetworkMode,
		TaskRoleARN:                   ptr.Value(r.TaskRoleArn),
		ExecutionRoleARN:              ptr.Value(r.ExecutionRoleArn),
		CPU:                           ptr.Value(r.Cpu),
		Memory:                        ptr.Value(r.Memory),
		RequiresCompatibilities:       r.RequiresCompatibilities,
		RuntimePlatform:               r.RuntimePlatform,
		EphemeralStorage:              r.EphemeralStorage,
		PlacementConstraints:          r.PlacementConstraints,
		ProxyConfiguration:            r.ProxyConfiguration,
		InferenceAccelerators:         r.InferenceAccelerators, //nolint:staticcheck // deprecated, but old revisions have it
		TrustedExecutionConfiguration: r.TrustedExecutionConfiguration,
		IPCMode:                       r.IpcMode,
		PIDMode:                       r.PidMode,
		EnableFaultInjection:          ptr.Value(r.EnableFaultInjection),
		Tags:                          withoutRecords(settableTags(r.Tags)),
	}
}

// registerInput is built from the value that is compared, so that the request and the diff cannot disagree.
func (s *TaskDefinitionSpec) registerInput(tags map[string]string) *awsecs.RegisterTaskDefinitionInput {
	d := s.definition()
	return &awsecs.RegisterTaskDefinitionInput{
		Family:                        d.Family,
		ContainerDefinitions:          d.ContainerDefinitions,
		Volumes:                       d.Volumes,
		NetworkMode:                   d.NetworkMode,
		TaskRoleArn:                   d.TaskRoleArn,
		ExecutionRoleArn:              d.ExecutionRoleArn,
		Cpu:                           d.Cpu,
		Memory:                        d.Memory,
		RequiresCompatibilities:       d.RequiresCompatibilities,
		RuntimePlatform:               d.RuntimePlatform,
		EphemeralStorage:              d.EphemeralStorage,
		PlacementConstraints:          d.PlacementConstraints,
		ProxyConfiguration:            d.ProxyConfiguration,
		InferenceAccelerators:         d.InferenceAccelerators, //nolint:staticcheck // deprecated, but old revisions have it
		TrustedExecutionConfiguration: d.TrustedExecutionConfiguration,
		IpcMode:                       d.IpcMode,
		PidMode:                       d.PidMode,
		EnableFaultInjection:          d.EnableFaultInjection,
		Tags:                          tagList(tags),
	}
}
