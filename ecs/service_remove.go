package ecs

import (
	"context"
	"errors"
	"fmt"

	awsecs "github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/ecs/internal/awsapi"
	"github.com/ensure/ensure/ecs/internal/ecsapi"
	"github.com/ensure/ensure/internal/converge"
	"github.com/ensure/ensure/internal/errs"
	"github.com/ensure/ensure/internal/ptr"
)

// ServiceRemoval names a service to delete.
type ServiceRemoval struct {
	_ [0]func()

	// Cluster is a name or an ARN. Empty means the cluster named "default".
	Cluster string

	// Name is the service's name. It is required.
	Name string

	// Force allows the removal to stop the service's tasks.
	Force bool
}

// Validate returns an [*ensure.InvalidError] with every problem of the removal, or nil. It sends no request.
func (r ServiceRemoval) Validate() error {
	var problems errs.Problems
	validateServiceName(&problems, r.Cluster, r.Name)
	return problems.Err()
}

// RemoveService deletes a service, and does not wait for its tasks to stop. If the service or its cluster is
// missing or already deleted, the result is [ensure.Unchanged].
//
// A service that has or wants any task is [ensure.ErrRefused] unless [ServiceRemoval.Force] is set.
// A service in Express Mode is always [ensure.ErrRefused].
func RemoveService(ctx context.Context, c *awsecs.Client, removal ServiceRemoval, opts *ensure.Options) (ServiceResult, error) {
	ctx, client := ecsapi.Open(ctx, c)
	defer client.Close()
	call := serviceRemovalCall{client: client, removal: removal}
	report, err := converge.Run(ctx, serviceSubject(removal.Cluster, removal.Name), &call, opts)
	return serviceResult(report, call.service), err
}

// serviceRemovalCall is the converge.Resource of one RemoveService. The engine does the dry run,
// the retries, the events and the report.
type serviceRemovalCall struct {
	client  *ecsapi.Client
	removal ServiceRemoval

	service *types.Service // as last read or written, for the result
}

// Validate runs first, and sends no request.
func (s *serviceRemovalCall) Validate(problems *errs.Problems) {
	validateClient(problems, s.client)
	problems.Include("", s.removal.Validate())
}

// Plan reads the service and decides what to write. It runs again after each failure that is worth a retry,
// so a deletion whose response was lost is not sent twice.
func (s *serviceRemovalCall) Plan(ctx context.Context, _ converge.History) (converge.Plan, error) {
	live, err := s.client.DescribeService(ctx, s.removal.Cluster, s.removal.Name)
	// A missing cluster has no services. Any other failure leaves the state unknown, which is not the same as absent.
	if err != nil && !errors.Is(err, ensure.ErrNotFound) {
		return converge.Plan{}, err
	}
	if s.service = live; !ecsapi.IsActive(live) {
		return converge.Plan{}, nil
	}
	if err := checkWritable(live); err != nil {
		return converge.Plan{}, err
	}

	step := converge.Step{Name: "DeleteService", Action: ensure.Removed, Changes: []ensure.Change{deactivation()}, Write: s.write}
	if live.DesiredCount+live.RunningCount+live.PendingCount > 0 {
		tasks := fmt.Sprintf("%d desired, %d running, %d pending", live.DesiredCount, live.RunningCount, live.PendingCount)
		if !s.removal.Force {
			return converge.Plan{}, errs.Refused("the service has tasks (%s); scale it to 0 and let them stop, or set Force", tasks)
		}
		step.Warnings = []string{"the removal stops the service's tasks (" + tasks + ")"}
	}
	return converge.Plan{Steps: []converge.Step{step}, Predict: s.predict}, nil
}

// write sends the request once. Its outcome tells the engine whether to stop, or to plan again.
func (s *serviceRemovalCall) write(ctx context.Context) converge.Outcome {
	output, outcome := ecsapi.Write(ctx, s.client.DeleteService, &awsecs.DeleteServiceInput{
		Cluster: ptr.IfSet(s.removal.Cluster),
		Service: &s.removal.Name,
		Force:   ptr.IfSet(s.removal.Force),
	})
	return awsapi.Keep(&s.service, ptr.Value(output).Service, outcome)
}

// predict runs in place of write in the dry run of a batch. After it, DescribeService tells later calls that the service is gone.
func (s *serviceRemovalCall) predict(ctx context.Context) {
	s.client.PlanServiceRemoval(ctx, s.removal.Cluster, s.removal.Name)
}
