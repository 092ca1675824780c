package ecs

import (
	"maps"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"github.com/ensure/ensure/ecs/internal/ecsapi"
	"github.com/ensure/ensure/internal/errs"
)

// TaskSpec describes one run of a task, such as a database migration.
type TaskSpec struct {
	// Cluster is a name or an ARN. Empty means the cluster named "default".
	Cluster string

	// TaskDefinition is an ARN, "family:revision", or a family, which stands for its newest ACTIVE
	// revision. It is required unless LikeService is set.
	TaskDefinition string

	// LikeService names a service of the cluster. The task takes the service's network, capacity, platform,
	// placement rules and volumes, and by default its task definition. It joins no load balancer, and has no Service Connect.
	LikeService string

	// Container gets Command and Environment, and its exit code decides whether the run has succeeded.
	// It may be empty if only one container is essential.
	Container string

	// Command replaces the container's command, but not its entry point. No shell reads it.
	Command []string

	// Environment adds to the container's variables, and overrides those of the same name.
	Environment map[string]string

	// ShowEnvironment names the variables whose values the diff may show.
	ShowEnvironment []string

	// Once is a key, such as the version that a migration is for. Once a run of the task definition's family
	// with the key has succeeded in the cluster, later calls are [ensure.Unchanged], whatever the rest of the
	// spec. Empty means that every call runs a task. See [RunTask] for what the record of a run can promise.
	Once string

	// LaunchType and CapacityProviderStrategy exclude each other, and either replaces the capacity of LikeService.
	LaunchType               types.LaunchType
	CapacityProviderStrategy []types.CapacityProviderStrategyItem

	// PlatformVersion and NetworkConfiguration replace those of LikeService.
	PlatformVersion      string
	NetworkConfiguration *types.NetworkConfiguration

	// CPU, Memory and TaskRoleARN replace those of the task definition.
	CPU, Memory, TaskRoleARN string

	// Tags are put on the task.
	Tags map[string]string

	// Timeout limits the call, and when it passes, a task that this call has started is stopped. Zero means the context's deadline,
	// or else 10 minutes. Those two limits end only the wait, and leave the task running.
	Timeout time.Duration

	// Log, if set, follows the container's log while the task runs. Package tasklogs makes a LogFollower.
	Log LogFollower `json:"-"`
}

// Validate returns an [*ensure.InvalidError] with every problem of the spec, or nil. It sends no request.
// [RunTask] also checks the spec against the task definition.
func (s TaskSpec) Validate() error {
	var problems errs.Problems
	validateName(&problems, "cluster", ecsapi.ClusterName(s.Cluster))
	validateRevisionRef(&problems, "taskDefinition", s.TaskDefinition)
	if s.LikeService != "" {
		validateName(&problems, "likeService", s.LikeService)
	} else if s.TaskDefinition == "" {
		problems.Add("taskDefinition", "is required unless likeService is set")
	}
	s.validateRun(&problems)
	return problems.Err()
}

// validateRun checks the fields that a task of DeploySpec.Before has too.
func (s *TaskSpec) validateRun(problems *errs.Problems) {
	const maxOverrides = 8192
	size := 0
	for _, text := range slices.Concat(s.Command, slices.Collect(maps.Keys(s.Environment)), slices.Collect(maps.Values(s.Environment))) {
		size += len([]rune(text))
	}
	if size > maxOverrides {
		problems.Add("command", "together with environment it has %d characters, and ECS allows %d", size, maxOverrides)
	}
	if _, unnamed := s.Environment[""]; unnamed {
		problems.Add("environment", "a variable needs a name")
	}
	if s.LaunchType != "" && len(s.CapacityProviderStrategy) > 0 {
		problems.Add("launchType", "launchType and capacityProviderStrategy exclude each other; set only one of them")
	}
	validateSizes(problems, s.CPU, s.Memory)
	validateTags(problems, s.Tags, nil)
	problems.Duration("timeout", s.Timeout)
	checkRequired(problems, checker().RunTask, new(s.launch(nil)))
}
