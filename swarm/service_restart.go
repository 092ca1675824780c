package swarm

import (
	"context"
	"fmt"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/old/converge"
	"github.com/ensure/ensure/internal/old/fault"
	"github.com/ensure/ensure/internal/ptr"
	"github.com/ensure/ensure/swarm/internal/dockerapi"
)

// ServiceRestart names a service whose tasks to replace.
type ServiceRestart struct {
	_ [0]func()

	// Name is required.
	Name string

	// RegistryAuth, if it is given, replaces the login that the service has.
	RegistryAuth RegistryAuth
}

// RestartService replaces every task by the service's update policy, or runs a job again, on every call.
// It changes nothing else, and does not wait; [WaitForService] does.
func RestartService(ctx context.Context, c *Client, restart ServiceRestart, opts *ensure.Options) (ServiceResult, error) {
	call := serviceRestartCall{client: c, restart: restart}
	report, err := converge.Run(ctx, serviceResource(restart.Name), &call, opts)
	result := serviceResult(report, call.live)
	result.RestartsTasks = report.Changed()
	return result, err
}

type serviceRestartCall struct {
	client  *Client
	restart ServiceRestart

	live    *dockerapi.Service
	doubted *dockerapi.Service // as it was before a write that got no clear reply
}

func (r *serviceRestartCall) Validate(context.Context) error {
	var faults fault.List
	r.client.validate(&faults, "the client")
	validateDNSLabel(&faults, r.restart.Name)
	return faults.Err(ensure.ErrInvalid)
}

func (r *serviceRestartCall) Plan(ctx context.Context) (plan converge.Plan, err error) {
	if r.live, err = findService(ctx, r.client, r.restart.Name); err == nil && r.live == nil {
		err = errNoService()
	}
	if err := plan.Note(asPrerequisite(err)); err != nil {
		return plan, err
	}
	next := ptr.Value(r.live).Spec
	counter := next.TaskTemplate.ForceUpdate
	if r.doubted != nil && r.doubted.ID == ptr.Value(r.live).ID && counter > r.doubted.Spec.TaskTemplate.ForceUpdate {
		return plan, nil
	}
	next.TaskTemplate.ForceUpdate++
	change := ensure.Change{Path: "forceUpdate", Action: ensure.Updated, Before: fmt.Sprint(counter), After: fmt.Sprint(counter + 1)}
	plan.Steps = []converge.Step{{
		Name: "ServiceUpdate", Action: ensure.Updated, Changes: append([]ensure.Change{change}, r.restart.RegistryAuth.changes(ensure.Updated)...),
		Write: func(ctx context.Context) error {
			err := r.client.api.UpdateService(ctx, *r.live, serviceWrite(r.live.Spec, next, r.restart.RegistryAuth))
			if converge.IsUnclear(err) {
				r.doubted = r.live
			}
			return err
		},
	}}
	return plan, nil
}
