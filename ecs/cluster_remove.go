package ecs

import (
	"context"
	"fmt"
	"log/slog"
	"strings"

	awsecs "github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/old/converge"
	"github.com/ensure/ensure/internal/old/fault"
	"github.com/ensure/ensure/internal/ptr"
)

// ClusterRemoval names a cluster to delete.
type ClusterRemoval struct {
	_ [0]func()

	// Name is required, also for the cluster named "default". It may be an ARN.
	Name string
}

// RemoveCluster deletes a cluster. A cluster with any service, task or container instance is
// [ensure.ErrRefused]. A cluster that is missing or already deleted is [ensure.Unchanged].
//
// Tasks that are only stopping, as after [RemoveService], are waited for: until the context's deadline,
// or else for 10 minutes.
func RemoveCluster(ctx context.Context, c *awsecs.Client, removal ClusterRemoval, opts *ensure.Options) (ClusterResult, error) {
	resource := "ecs cluster " + shortName(removal.Name)
	call := clusterRemovalCall{client: c, log: converge.Logger(resource, opts), name: removal.Name}
	report, err := converge.Run(ctx, resource, &call, opts)
	return clusterResult(report, call.cluster), err
}

type clusterRemovalCall struct {
	client *awsecs.Client
	log    *slog.Logger
	name   string

	cluster *types.Cluster
	history history
}

func (c *clusterRemovalCall) Validate(context.Context) error {
	var faults fault.List
	validateClient(&faults, c.client)
	validateName(&faults, "name", shortName(c.name))
	return faults.Err(ensure.ErrInvalid)
}

func (c *clusterRemovalCall) Plan(ctx context.Context) (converge.Plan, error) {
	return c.history.review(c.plan(ctx))
}

func (c *clusterRemovalCall) plan(ctx context.Context) (plan converge.Plan, _ error) {
	live, err := describeCluster(ctx, c.client, c.name)
	if err != nil || live == nil {
		return plan, err
	}
	if c.cluster = live; *live.Status == statusDeprovisioning {
		return plan, nil
	}
	tasks, others := live.RunningTasksCount+live.PendingTasksCount, live.ActiveServicesCount+live.RegisteredContainerInstancesCount
	inUse := others > 0
	if !inUse && tasks > 0 {
		if inUse, err = c.hasStandaloneTask(ctx); err != nil {
			return plan, err
		}
		plan.WaitFor = fmt.Sprintf("%d of its tasks have yet to stop", tasks)
	}
	if inUse {
		return plan, fault.New(ensure.ErrRefused, "it is not empty (services: %d, tasks: %d, container instances: %d); remove those first",
			live.ActiveServicesCount, tasks, live.RegisteredContainerInstancesCount)
	}
	change := deactivation()
	change.Before = *live.Status
	plan.Steps = []converge.Step{{Name: "DeleteCluster", Action: ensure.Removed, Changes: []ensure.Change{change}, Write: c.delete}}
	return plan, nil
}

// hasStandaloneTask reports whether a task is meant to run on. With no service left, those of one are not.
func (c *clusterRemovalCall) hasStandaloneTask(ctx context.Context) (bool, error) {
	for task, err := range listTasks(ctx, c.client, c.log, awsecs.ListTasksInput{Cluster: &c.name, DesiredStatus: types.DesiredStatusRunning}) {
		if err != nil || !strings.HasPrefix(ptr.Value(task.Group), "service:") {
			return err == nil, err
		}
	}
	return false, nil
}

func (c *clusterRemovalCall) delete(ctx context.Context) error {
	output, err := write(ctx, c.client.DeleteCluster, &awsecs.DeleteClusterInput{Cluster: &c.name})
	return keepReply(&c.cluster, ptr.Value(output).Cluster, err)
}
