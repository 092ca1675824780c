package ecs

import (
	"context"

	awsecs "github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/ecs/internal/awsapi"
	"github.com/ensure/ensure/ecs/internal/ecsapi"
	"github.com/ensure/ensure/internal/converge"
	"github.com/ensure/ensure/internal/errs"
	"github.com/ensure/ensure/internal/ptr"
)

// ClusterRemoval names a cluster to delete.
type ClusterRemoval struct {
	_ [0]func()

	// Name is the cluster's name or ARN. It is required, also for the cluster named "default".
	Name string
}

// Validate returns an [*ensure.InvalidError] with every problem of the removal, or nil. It sends no request.
func (r ClusterRemoval) Validate() error {
	var problems errs.Problems
	validateName(&problems, "name", ecsapi.ShortName(r.Name))
	return problems.Err()
}

// RemoveCluster deletes a cluster. A cluster with any service, task or container instance is
// [ensure.ErrRefused]. A cluster that is missing or already deleted is [ensure.Unchanged].
//
// RemoveCluster waits for tasks that are only stopping, as after [RemoveService]: up to the context's deadline,
// or else for 10 minutes.
func RemoveCluster(ctx context.Context, c *awsecs.Client, removal ClusterRemoval, opts *ensure.Options) (ClusterResult, error) {
	ctx, client := ecsapi.Open(ctx, c)
	defer client.Close()
	call := clusterRemovalCall{client: client, removal: removal}
	report, err := converge.Run(ctx, subject(ecsapi.ClusterKind, ecsapi.ShortName(removal.Name)), &call, opts)
	return clusterResult(report, call.cluster), err
}

type clusterRemovalCall struct {
	client  *ecsapi.Client
	removal ClusterRemoval

	cluster   *types.Cluster // as last read or written
	mostTasks int            // that any read has shown, for the progress of the wait
}

func (c *clusterRemovalCall) Validate(problems *errs.Problems) {
	validateClient(problems, c.client)
	problems.Include("", c.removal.Validate())
}

func (c *clusterRemovalCall) Plan(ctx context.Context, _ converge.History) (plan converge.Plan, _ error) {
	live, err := c.client.DescribeCluster(ctx, c.removal.Name)
	if err != nil || live == nil {
		return plan, err
	}
	if c.cluster = live; *live.Status == ecsapi.Deprovisioning {
		return plan, nil
	}
	services, tasks := c.client.CountServices(ctx, live), int(live.RunningTasksCount+live.PendingTasksCount)
	inUse := services+live.RegisteredContainerInstancesCount > 0
	var wait converge.Progress
	if !inUse && tasks > 0 {
		if inUse, err = c.hasStandaloneTask(ctx); err != nil {
			return plan, err
		}
		wait, c.mostTasks = converge.Status("%d of its tasks have yet to stop", tasks), max(c.mostTasks, tasks)
		wait.Done, wait.Total = c.mostTasks-tasks, c.mostTasks
	}
	if inUse {
		return plan, errs.Refused("the cluster is not empty (services: %d, tasks: %d, container instances: %d); remove those first",
			services, tasks, live.RegisteredContainerInstancesCount)
	}
	change := deactivation()
	change.Before = *live.Status
	plan.Steps = []converge.Step{{Name: "DeleteCluster", Action: ensure.Removed, Changes: []ensure.Change{change}, Write: c.write}}
	plan.Predict = func(ctx context.Context) { c.client.PlanCluster(ctx, c.removal.Name, nil) }
	return waitFirst(wait, plan), nil
}

// hasStandaloneTask reports whether any task is meant to keep running. The tasks of a deleted service are not.
func (c *clusterRemovalCall) hasStandaloneTask(ctx context.Context) (bool, error) {
	for task, err := range c.client.Tasks(ctx, awsecs.ListTasksInput{Cluster: &c.removal.Name, DesiredStatus: types.DesiredStatusRunning}) {
		if err != nil || ecsapi.ServiceOf(task) == "" {
			return err == nil, err
		}
	}
	return false, nil
}

func (c *clusterRemovalCall) write(ctx context.Context) converge.Outcome {
	output, outcome := ecsapi.Write(ctx, c.client.DeleteCluster, &awsecs.DeleteClusterInput{Cluster: &c.removal.Name})
	return awsapi.Keep(&c.cluster, ptr.Value(output).Cluster, outcome)
}
