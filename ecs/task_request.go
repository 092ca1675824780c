package ecs

import (
	"cmp"
	"context"
	"maps"
	"reflect"
	"slices"
	"strings"

	awsecs "github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/ecs/internal/awsapi"
	"github.com/ensure/ensure/ecs/internal/ecsapi"
	"github.com/ensure/ensure/internal/converge"
	"github.com/ensure/ensure/internal/diff"
	"github.com/ensure/ensure/internal/errs"
	"github.com/ensure/ensure/internal/ptr"
)

// taskSource is what a task is made from, beside its spec.
type taskSource struct {
	revision *revision
	like     *types.Service // nil unless the task is to be like a service
}

// sourceFromSpec returns ensure.ErrNotFound together with as much as exists.
func (t *taskCall) sourceFromSpec(ctx context.Context) (source taskSource, err error) {
	var missing converge.Plan
	if t.spec.LikeService != "" {
		source.like, err = activeService(ctx, t.client, t.spec.Cluster, t.spec.LikeService)
	} else if converge.IsDryRun(ctx) { // a real run learns of a missing cluster from its write
		if _, err = activeCluster(ctx, t.client, t.spec.Cluster); awsapi.Denied(err) {
			err = nil
		}
	}
	if err := missing.NoteMissing(err); err != nil {
		return source, err
	}
	name := cmp.Or(t.spec.TaskDefinition, taskDefinitionOf(source.like))
	if name == "" {
		return source, cmp.Or(missing.Missing, errs.Invalid("taskDefinition", "is required, since service %s names none", t.spec.LikeService))
	}
	source.revision, err = findRevision(ctx, t.client, name)
	if err := missing.NoteMissing(err); err != nil {
		return source, err
	}
	return source, missing.Missing
}

// likeSettings returns a service with the settings, for a task to take after.
func likeSettings(launchType types.LaunchType, u settings) *types.Service {
	return afterDeployment(withSettings(types.Service{LaunchType: launchType}, u), u)
}

// launch returns the part of a request that says where the task runs. The service may be nil.
func (s *TaskSpec) launch(like *types.Service) awsecs.RunTaskInput {
	service := ptr.Value(like)
	input := awsecs.RunTaskInput{
		LaunchType: s.LaunchType, CapacityProviderStrategy: nilIfEmpty(s.CapacityProviderStrategy), PlatformVersion: ptr.IfSet(s.PlatformVersion),
		NetworkConfiguration: cmp.Or(s.NetworkConfiguration, service.NetworkConfiguration),
		EnableExecuteCommand: service.EnableExecuteCommand, EnableECSManagedTags: service.EnableECSManagedTags,
		VolumeConfigurations: taskVolumes(ecsapi.PrimaryDeployment(like).VolumeConfigurations),
	}
	// A service's platform and placement rules suit only its own capacity.
	if input.LaunchType == "" && input.CapacityProviderStrategy == nil {
		if input.CapacityProviderStrategy = nilIfEmpty(service.CapacityProviderStrategy); input.CapacityProviderStrategy == nil {
			input.LaunchType = service.LaunchType
		}
		input.PlatformVersion = cmp.Or(input.PlatformVersion, service.PlatformVersion)
		input.PlacementConstraints, input.PlacementStrategy = nilIfEmpty(service.PlacementConstraints), nilIfEmpty(edited(service.PlacementStrategy, respellPlacement))
	}
	if service.PropagateTags == types.PropagateTagsTaskDefinition { // RunTask refuses the other values
		input.PropagateTags = service.PropagateTags
	}
	return input
}

// taskVolumes gives a task new EBS volumes like those of a service's tasks. ECS deletes them with the task.
func taskVolumes(service []types.ServiceVolumeConfiguration) (volumes []types.TaskVolumeConfiguration) {
	for _, volume := range service {
		ebs := ptr.Value(volume.ManagedEBSVolume)
		volumes = append(volumes, types.TaskVolumeConfiguration{Name: volume.Name, ManagedEBSVolume: &types.TaskManagedEBSVolumeConfiguration{
			RoleArn: ebs.RoleArn, Encrypted: ebs.Encrypted, KmsKeyId: ebs.KmsKeyId, FilesystemType: ebs.FilesystemType,
			VolumeType: ebs.VolumeType, SizeInGiB: ebs.SizeInGiB, Iops: ebs.Iops, Throughput: ebs.Throughput,
			SnapshotId: ebs.SnapshotId, VolumeInitializationRate: ebs.VolumeInitializationRate,
			TagSpecifications: edited(ebs.TagSpecifications, func(tags *types.EBSTagSpecification) {
				if tags.PropagateTags == types.PropagateTagsService {
					tags.PropagateTags = ""
				}
			}),
		}})
	}
	return volumes
}

// request is the same for the same spec, since ECS compares it literally with the request that first had its token.
func (s *TaskSpec) request(source taskSource, container string) *awsecs.RunTaskInput {
	override := types.ContainerOverride{Name: &container, Command: nilIfEmpty(s.Command)}
	for _, name := range slices.Sorted(maps.Keys(s.Environment)) {
		override.Environment = append(override.Environment, types.KeyValuePair{Name: new(name), Value: new(s.Environment[name])})
	}
	input := s.launch(source.like)
	input.Cluster, input.TaskDefinition, input.Tags = ptr.IfSet(s.Cluster), source.revision.TaskDefinitionArn, tagList(s.Tags)
	input.Overrides = &types.TaskOverride{
		ContainerOverrides: []types.ContainerOverride{override},
		Cpu:                ptr.IfSet(s.CPU), Memory: ptr.IfSet(s.Memory), TaskRoleArn: ptr.IfSet(s.TaskRoleARN),
	}
	return &input
}

// shownTask is what the diff says of a task, beside the settings that a service has too.
type shownTask struct {
	TaskDefinition, Container string
	Command                   []string
	Environment               map[string]string
	CPU, Memory, TaskRoleARN  string
	LaunchType                types.LaunchType
	Tags                      map[string]string
}

var taskRules = diff.Rules{}.Add(reflect.TypeFor[shownTask](), map[string]diff.Rule{"Environment": {Sensitive: true}, "TaskRoleARN": {Name: "taskRoleArn"}})

// changes lists a request. definition is the name to show for the task definition.
func (s *TaskSpec) changes(input *awsecs.RunTaskInput, source taskSource, definition string) []ensure.Change {
	own := diff.Creation(taskRules, shownTask{
		TaskDefinition: definition, Container: *input.Overrides.ContainerOverrides[0].Name, Command: s.Command, Environment: s.Environment,
		CPU: s.CPU, Memory: s.Memory, TaskRoleARN: s.TaskRoleARN, LaunchType: input.LaunchType, Tags: s.Tags,
	})
	shared := diff.Creation(serviceRules, settings{
		CapacityProviderStrategy: input.CapacityProviderStrategy, PlatformVersion: input.PlatformVersion, NetworkConfiguration: input.NetworkConfiguration,
		PlacementConstraints: input.PlacementConstraints, PlacementStrategy: input.PlacementStrategy, PropagateTags: input.PropagateTags,
		EnableExecuteCommand: ptr.IfSet(input.EnableExecuteCommand), EnableECSManagedTags: ptr.IfSet(input.EnableECSManagedTags),
		VolumeConfigurations: ecsapi.PrimaryDeployment(source.like).VolumeConfigurations,
	})
	shown := shownValues{}
	shown.add("environment", s.Environment, s.ShowEnvironment)
	return reveal(append(own, shared...), nil, shown)
}

// chooseContainer returns the container whose exit code counts.
func (s *TaskSpec) chooseContainer(containers []types.ContainerDefinition) (types.ContainerDefinition, error) {
	if s.Container != "" {
		i, err := findContainer(containers, s.Container)
		if err != nil {
			return types.ContainerDefinition{}, err
		}
		return containers[i], nil
	}
	candidates := slices.DeleteFunc(slices.Clone(containers), func(c types.ContainerDefinition) bool { return !essential(c) })
	if len(candidates) != 1 {
		return types.ContainerDefinition{}, errs.Invalid("container", "is required, since %d containers are essential: %s", len(candidates), containerNames(candidates))
	}
	return candidates[0], nil
}

func findContainer(containers []types.ContainerDefinition, name string) (int, error) {
	i := slices.IndexFunc(containers, func(c types.ContainerDefinition) bool { return ptr.Value(c.Name) == name })
	if i < 0 {
		return i, errs.Invalid("container", "the task definition has no container %q; it has %s", name, cmp.Or(containerNames(containers), "none"))
	}
	return i, nil
}

func containerNames(containers []types.ContainerDefinition) string {
	names := make([]string, len(containers))
	for i, container := range containers {
		names[i] = ptr.Value(container.Name)
	}
	return strings.Join(names, ", ")
}

// checkLaunch finds where a request cannot run its task definition, with the checks of a service.
func checkLaunch(input *awsecs.RunTaskInput, definition *revision) error {
	var problems errs.Problems
	asService := ServiceSpec{NetworkConfiguration: input.NetworkConfiguration}
	asService.checkAgainst(&problems, definition, input.LaunchType, &settings{
		CapacityProviderStrategy: input.CapacityProviderStrategy, PlatformVersion: input.PlatformVersion, NetworkConfiguration: input.NetworkConfiguration,
	})
	return problems.Err()
}
