package ecs

import (
	"context"
	"fmt"
	"strings"
	"time"

	awsecs "github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"github.com/ensure/ensure/ecs/internal/ecsapi"
	"github.com/ensure/ensure/internal/ptr"
)

// usage is the revisions of a family that something in the region uses.
type usage struct {
	family string
	used   map[int]bool
	at     time.Time // when the scan ended
	spent  bool      // a batch has relied on this scan, so the next batch needs a new scan

	// planned holds the services that earlier calls of a dry run would write. They replace the live services and their tasks.
	planned map[string]*types.Service
}

// scanUsage reads every cluster. Any read that fails is an error, since it could hide a use.
func scanUsage(ctx context.Context, client *ecsapi.Client, family string) (usage, error) {
	u := usage{family: family, used: map[int]bool{}, planned: client.PlannedServices(ctx)}
	for _, service := range u.planned {
		u.addService(ptr.Value(service))
	}
	for clusters, err := range client.ClusterARNs(ctx) {
		if err != nil {
			return u, err
		}
		for _, cluster := range clusters {
			if err := u.scanCluster(ctx, client, cluster); err != nil && !ecsapi.ClusterIsMissing(err) {
				return u, fmt.Errorf("finding what cluster %s uses: %w", ecsapi.ShortName(cluster), err)
			}
		}
	}
	u.at = time.Now()
	return u, nil
}

func (u *usage) scanCluster(ctx context.Context, client *ecsapi.Client, cluster string) error {
	for service, err := range client.Services(ctx, cluster) {
		if err != nil {
			return err
		}
		if _, replaced := u.planned[ecsapi.ServiceName(cluster, ptr.Value(service.ServiceName))]; !replaced {
			u.addService(service)
		}
	}
	// A task that has been told to stop may run on for a long time.
	for _, desired := range []types.DesiredStatus{types.DesiredStatusRunning, types.DesiredStatusStopped} {
		for task, err := range client.Tasks(ctx, awsecs.ListTasksInput{Cluster: &cluster, Family: &u.family, DesiredStatus: desired}) {
			if err != nil {
				return err
			}
			_, replaced := u.planned[ecsapi.ServiceName(cluster, serviceOf(task))]
			if !replaced && ptr.Value(task.LastStatus) != string(types.DesiredStatusStopped) {
				u.add(task.TaskDefinitionArn)
			}
		}
	}
	return nil
}

// serviceOf returns the name of a task's service. It is empty for a standalone task.
func serviceOf(task types.Task) string {
	if name, ok := strings.CutPrefix(ptr.Value(task.Group), "service:"); ok {
		return name
	}
	return ""
}

func (u *usage) addService(service types.Service) {
	u.add(service.TaskDefinition)
	for _, deployment := range service.Deployments {
		u.add(deployment.TaskDefinition)
	}
	for _, set := range service.TaskSets {
		u.add(set.TaskDefinition)
	}
}

func (u *usage) add(arn *string) {
	if ref, ok := ecsapi.ParseRevisionRef(ptr.Value(arn)); ok && ref.Family == u.family {
		u.used[ref.Revision] = true
	}
}
