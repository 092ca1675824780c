package swarm

import (
	"context"
	"fmt"

	engine "github.com/docker/docker/api/types/swarm"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/converge"
	"github.com/ensure/ensure/internal/errs"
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

// Validate returns the [ensure.InvalidError] that [RestartService] would return for s, or nil. It sends no request.
func (s ServiceRestart) Validate() error {
	var problems errs.Problems
	validateDNSLabel(&problems, s.Name)
	return problems.Err()
}

// RestartService replaces every task, following the service's update policy, or runs a job again, on every call.
// It changes nothing else, and does not wait; [WaitForService] does.
func RestartService(ctx context.Context, c *Client, restart ServiceRestart, opts *ensure.Options) (ServiceResult, error) {
	call := serviceRestartCall{client: c, restart: restart}
	report, err := converge.Run(ctx, c.call(kindService, restart.Name), &call, opts)
	result := serviceResult(report, call.live)
	result.RestartsTasks = report.Changed()
	return result, err
}

type serviceRestartCall struct {
	client  *Client
	restart ServiceRestart

	live   *dockerapi.Service
	before *dockerapi.Service // as read before the latest write with an unclear outcome
}

func (r *serviceRestartCall) Validate(problems *errs.Problems) {
	r.client.validate(problems, "client")
	problems.Include("", r.restart.Validate())
}

func (r *serviceRestartCall) Plan(ctx context.Context, past converge.History) (plan converge.Plan, err error) {
	if r.live, err = findService(ctx, r.client, r.restart.Name); err == nil && r.live == nil {
		err = errNoService(r.restart.Name)
	}
	if err := plan.NoteMissing(r.client.asPrerequisite(err)); err != nil {
		return plan, err
	}
	next := ptr.Value(r.live).Spec
	counter := next.TaskTemplate.ForceUpdate
	if past.Unclear() && r.before.ID == ptr.Value(r.live).ID && counter > r.before.Spec.TaskTemplate.ForceUpdate {
		return plan, nil
	}
	change := forceChange(next)
	next.TaskTemplate.ForceUpdate++
	write := serviceWrite(ptr.Value(r.live).Spec, next, r.restart.RegistryAuth)
	plan.Steps = []converge.Step{{
		Name: "ServiceUpdate", Action: ensure.Updated, Changes: append([]ensure.Change{change}, r.restart.RegistryAuth.changes(ensure.Updated)...),
		Withheld: write.Login,
		Write: func(ctx context.Context) converge.Outcome {
			outcome := r.client.api.UpdateService(ctx, *r.live, write)
			if outcome.Unclear {
				r.before = r.live
			}
			return outcome
		},
	}}
	if r.live != nil {
		plan.Predict = func(ctx context.Context) { predictService(ctx, r.client, r.live, next) }
	}
	return plan, nil
}

// forceChange is the change that raises a service's counter of forced updates.
func forceChange(stored engine.ServiceSpec) ensure.Change {
	counter := stored.TaskTemplate.ForceUpdate
	return ensure.Change{Path: "forceUpdate", Action: ensure.Updated, Before: fmt.Sprint(counter), After: fmt.Sprint(counter + 1)}
}
