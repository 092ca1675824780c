package ecs

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	awsecs "github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"github.com/ensure/ensure/internal/ptr"
)

// usage is the revisions of a family that something in the region uses.
type usage struct {
	family string
	used   map[int]bool
	at     time.Time // when the scan ended
}

// scanUsage reads every cluster. Any read that fails is an error, since it could hide a user.
func scanUsage(ctx context.Context, client *awsecs.Client, log *slog.Logger, family string) (usage, error) {
	u := usage{family: family, used: map[int]bool{}}
	for clusters, err := range listClusters(ctx, client, log) {
		if err != nil {
			return u, err
		}
		for _, cluster := range clusters {
			if err := u.scanCluster(ctx, client, log, cluster); err != nil && !failedWith(err, "ClusterNotFoundException") {
				return u, fmt.Errorf("finding what cluster %s uses: %w", shortName(cluster), err)
			}
		}
	}
	u.at = time.Now()
	return u, nil
}

func (u *usage) scanCluster(ctx context.Context, client *awsecs.Client, log *slog.Logger, cluster string) error {
	for service, err := range listServices(ctx, client, log, cluster) {
		if err != nil {
			return err
		}
		u.add(service.TaskDefinition)
		for _, deployment := range service.Deployments {
			u.add(deployment.TaskDefinition)
		}
		for _, set := range service.TaskSets {
			u.add(set.TaskDefinition)
		}
	}
	// A task that has been told to stop may run on for a long time.
	for _, desired := range []types.DesiredStatus{types.DesiredStatusRunning, types.DesiredStatusStopped} {
		for task, err := range listTasks(ctx, client, log, awsecs.ListTasksInput{Cluster: &cluster, Family: &u.family, DesiredStatus: desired}) {
			if err != nil {
				return err
			}
			if ptr.Value(task.LastStatus) != string(types.DesiredStatusStopped) {
				u.add(task.TaskDefinitionArn)
			}
		}
	}
	return nil
}

func (u *usage) add(arn *string) {
	if ref, ok := parseRevisionRef(ptr.Value(arn)); ok && ref.family == u.family {
		u.used[ref.revision] = true
	}
}
