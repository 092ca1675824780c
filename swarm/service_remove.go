package swarm

import (
	"context"
	"slices"

	engine "github.com/docker/docker/api/types/swarm"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/old/converge"
	"github.com/ensure/ensure/internal/old/fault"
	"github.com/ensure/ensure/internal/ptr"
	"github.com/ensure/ensure/swarm/internal/dockerapi"
)

// ServiceRemoval names a service to delete.
type ServiceRemoval struct {
	_ [0]func()

	// Name is required.
	Name string

	// Force consents to stopping the service's tasks.
	Force bool
}

// RemoveService deletes a service. While that has or wants any task, it is [ensure.ErrRefused] unless
// [ServiceRemoval.Force] is set. One that is missing is [ensure.Unchanged]. It does not wait for tasks to stop.
func RemoveService(ctx context.Context, c *Client, removal ServiceRemoval, opts *ensure.Options) (ServiceResult, error) {
	call := serviceRemovalCall{client: c, removal: removal}
	report, err := converge.Run(ctx, serviceResource(removal.Name), &call, opts)
	return serviceResult(report, call.doomed), err
}

type serviceRemovalCall struct {
	client  *Client
	removal ServiceRemoval

	doomed *dockerapi.Service
}

func (r *serviceRemovalCall) Validate(context.Context) error {
	var faults fault.List
	r.client.validate(&faults, "the client")
	validateDNSLabel(&faults, r.removal.Name)
	return faults.Err(ensure.ErrInvalid)
}

func (r *serviceRemovalCall) Plan(ctx context.Context) (plan converge.Plan, _ error) {
	live, err := findService(ctx, r.client, r.removal.Name)
	switch {
	case err != nil || live == nil:
		return plan, err
	case r.doomed != nil && live.ID != r.doomed.ID:
		return converge.Plan{Warnings: []string{"a new service has been created under the name, and stays"}}, nil
	}
	r.doomed = live

	step := converge.Step{
		Name: "ServiceDelete", Action: ensure.Removed, Changes: []ensure.Change{{Path: "id", Action: ensure.Removed, Before: live.ID}},
		Write: func(ctx context.Context) error {
			return r.client.api.RemoveService(ctx, live.ID)
		},
	}
	switch busy, err := r.busy(ctx, live); {
	case err != nil:
		return plan, err
	case busy && !r.removal.Force:
		return plan, fault.New(ensure.ErrRefused, "it has or wants tasks; scale it to 0 and let them stop, or set Force")
	case busy:
		step.Warnings = []string{"removal stops its tasks"}
	}
	return converge.Plan{Steps: []converge.Step{step}}, nil
}

func (r *serviceRemovalCall) busy(ctx context.Context, live *dockerapi.Service) (bool, error) {
	if spec := decodeService(live.Spec, nil); spec.Mode == ModeGlobal || ptr.Value(spec.Replicas) > 0 {
		return true, nil
	}
	tasks, err := listTasks(ctx, r.client, "service", live.ID)
	return slices.ContainsFunc(tasks, func(t engine.Task) bool { return !hasEnded(t) }), err
}
