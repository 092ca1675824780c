package ecs

import (
	"context"
	"errors"
	"fmt"

	awsecs "github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/old/converge"
	"github.com/ensure/ensure/internal/old/fault"
	"github.com/ensure/ensure/internal/ptr"
)

// ServiceRemoval names a service to delete.
type ServiceRemoval struct {
	_ [0]func()

	// Cluster is a name or an ARN. Empty means the cluster named "default".
	Cluster string

	// Name is required.
	Name string

	// Force consents to stopping the service's tasks.
	Force bool
}

// RemoveService deletes a service. A service that has or wants any task is [ensure.ErrRefused]
// unless [ServiceRemoval.Force] is set. A service that is missing or already deleted, or whose
// cluster is, is [ensure.Unchanged]. It does not wait for tasks to stop.
// A service in Express Mode is [ensure.ErrRefused].
func RemoveService(ctx context.Context, c *awsecs.Client, removal ServiceRemoval, opts *ensure.Options) (ServiceResult, error) {
	call := serviceRemovalCall{client: c, removal: removal}
	report, err := converge.Run(ctx, serviceResource(removal.Cluster, removal.Name), &call, opts)
	return serviceResult(report, call.service), err
}

type serviceRemovalCall struct {
	client  *awsecs.Client
	removal ServiceRemoval

	service *types.Service
}

func (s *serviceRemovalCall) Validate(context.Context) error {
	var faults fault.List
	validateClient(&faults, s.client)
	validateServiceName(&faults, s.removal.Cluster, s.removal.Name)
	return faults.Err(ensure.ErrInvalid)
}

func (s *serviceRemovalCall) Plan(ctx context.Context) (converge.Plan, error) {
	live, err := describeService(ctx, s.client, s.removal.Cluster, s.removal.Name)
	if err != nil && !errors.Is(err, ensure.ErrNotFound) {
		return converge.Plan{}, err
	}
	s.service = live
	if ptr.Value(ptr.Value(live).Status) != statusActive {
		return converge.Plan{}, nil
	}

	if err := checkWritable(live); err != nil {
		return converge.Plan{}, err
	}

	step := converge.Step{Name: "DeleteService", Action: ensure.Removed, Changes: []ensure.Change{deactivation()}, Write: s.delete}
	if live.DesiredCount+live.RunningCount+live.PendingCount > 0 {
		tasks := fmt.Sprintf("%d desired, %d running, %d pending", live.DesiredCount, live.RunningCount, live.PendingCount)
		if !s.removal.Force {
			return converge.Plan{}, fault.New(ensure.ErrRefused, "it has tasks (%s); scale it to 0 and let them stop, or set Force", tasks)
		}
		step.Warnings = []string{"removal stops its tasks (" + tasks + ")"}
	}
	return converge.Plan{Steps: []converge.Step{step}}, nil
}

func (s *serviceRemovalCall) delete(ctx context.Context) error {
	output, err := write(ctx, s.client.DeleteService, &awsecs.DeleteServiceInput{
		Cluster: ptr.IfSet(s.removal.Cluster),
		Service: &s.removal.Name,
		Force:   ptr.IfSet(s.removal.Force),
	})
	return keepReply(&s.service, ptr.Value(output).Service, err)
}
