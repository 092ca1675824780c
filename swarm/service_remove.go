package swarm

import (
	"context"
	"slices"

	engine "github.com/docker/docker/api/types/swarm"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/converge"
	"github.com/ensure/ensure/internal/errs"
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

// Validate returns the [ensure.InvalidError] that [RemoveService] would return for s, or nil. It sends no request.
func (s ServiceRemoval) Validate() error {
	var problems errs.Problems
	validateDNSLabel(&problems, s.Name)
	return problems.Err()
}

// RemoveService deletes a service. While the service has or wants any task, it returns [ensure.ErrRefused] unless
// [ServiceRemoval.Force] is set. If the service does not exist, the result is [ensure.Unchanged].
// It does not wait for tasks to stop.
func RemoveService(ctx context.Context, c *Client, removal ServiceRemoval, opts *ensure.Options) (ServiceResult, error) {
	call := serviceRemovalCall{client: c, removal: removal}
	report, err := converge.Run(ctx, c.call(kindService, removal.Name), &call, opts)
	return serviceResult(report, call.target), err
}

type serviceRemovalCall struct {
	client  *Client
	removal ServiceRemoval

	target *dockerapi.Service
}

func (r *serviceRemovalCall) Validate(problems *errs.Problems) {
	r.client.validate(problems, "client")
	problems.Include("", r.removal.Validate())
}

func (r *serviceRemovalCall) Plan(ctx context.Context, _ converge.History) (plan converge.Plan, _ error) {
	live, err := findService(ctx, r.client, r.removal.Name)
	switch {
	case err != nil || live == nil:
		return plan, err
	case r.target != nil && live.ID != r.target.ID:
		return converge.Plan{Warnings: []string{"a new service has been created under the name, and stays"}}, nil
	}
	r.target = live

	step := converge.Step{
		Name: "ServiceDelete", Action: ensure.Removed, Changes: []ensure.Change{{Path: "id", Action: ensure.Removed, Before: assigned(live.ID)}},
		Write: func(ctx context.Context) converge.Outcome {
			return r.client.api.RemoveService(ctx, live.ID)
		},
	}
	switch busy, err := r.busy(ctx, live); {
	case err != nil:
		return plan, err
	case busy && !r.removal.Force:
		return plan, errs.Refused("the service has or wants tasks; scale it to 0 and let them stop, or set Force")
	case busy:
		step.Warnings = []string{"removal stops its tasks"}
	}
	plan.Steps = []converge.Step{step}
	plan.Predict = func(ctx context.Context) { predict[dockerapi.Service](ctx, r.client, r.removal.Name, nil) }
	return plan, nil
}

func (r *serviceRemovalCall) busy(ctx context.Context, live *dockerapi.Service) (bool, error) {
	if spec := decodeService(live.Spec, nil); spec.Mode == ModeGlobal || ptr.Value(spec.Replicas) > 0 {
		return true, nil
	}
	tasks, err := listTasks(ctx, r.client, "service", live.ID)
	return slices.ContainsFunc(tasks, func(t engine.Task) bool { return !hasEnded(t) }), err
}
