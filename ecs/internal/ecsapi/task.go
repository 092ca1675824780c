package ecsapi

import (
	"context"
	"slices"
	"strings"

	awsecs "github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"github.com/ensure/ensure/ecs/internal/awsapi"
	"github.com/ensure/ensure/internal/ptr"
)

// DescribeTask returns nil if ECS says that the task is missing, as it may for minutes after the task was started.
func (c *Client) DescribeTask(ctx context.Context, cluster, arn string) (*types.Task, error) {
	output, err := c.fleet.tasks.describe(ctx, c.fleet, cluster, arn, func(arns []string) (*awsecs.DescribeTasksOutput, error) {
		return awsapi.Read(ctx, c.DescribeTasks, &awsecs.DescribeTasksInput{Cluster: ptr.IfSet(cluster), Tasks: arns})
	})
	if err != nil {
		return nil, err
	}
	return pick("the task", arn, output.Tasks, output.Failures, func(task types.Task) *string { return task.TaskArn })
}

// TasksStartedBy returns the tasks of a family that have the StartedBy, whether they run or have stopped.
func (c *Client) TasksStartedBy(ctx context.Context, cluster, family, startedBy string) (tasks []types.Task, _ error) {
	if c.clusterIsOnlyPlanned(ctx, cluster) {
		return nil, nil
	}
	// ECS takes no filter beside startedBy. A task that stops meanwhile moves from the first list to the second.
	for _, filter := range []awsecs.ListTasksInput{{StartedBy: &startedBy}, {Family: &family, DesiredStatus: types.DesiredStatusStopped}} {
		filter.Cluster = ptr.IfSet(cluster)
		for task, err := range c.Tasks(ctx, filter) {
			if err != nil {
				return nil, nameMissingCluster(cluster, err)
			}
			if ptr.Value(task.StartedBy) == startedBy {
				tasks = append(slices.DeleteFunc(tasks, func(earlier types.Task) bool { return ptr.Value(earlier.TaskArn) == ptr.Value(task.TaskArn) }), task)
			}
		}
	}
	return tasks, nil
}

// HasStopped reports whether a task, which may be nil, has reached its only final status.
func HasStopped(task *types.Task) bool {
	return task != nil && ptr.Value(task.LastStatus) == string(types.DesiredStatusStopped)
}

// ServiceOf returns the name of a task's service. It is empty for a standalone task.
func ServiceOf(task types.Task) string {
	if name, ok := strings.CutPrefix(ptr.Value(task.Group), "service:"); ok {
		return name
	}
	return ""
}
