package stack

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/converge"
	"github.com/ensure/ensure/internal/errs"
	"github.com/ensure/ensure/swarm"
	"github.com/ensure/ensure/swarm/internal/dockerapi"
)

// Removal names a stack to delete.
type Removal struct {
	_ [0]func()

	// Name is required.
	Name string

	// Force consents to stopping the stack's tasks.
	Force bool

	// Timeout limits the wait for the tasks to stop. Zero means the context's deadline, or else 10 minutes.
	Timeout time.Duration
}

// Validate returns the [ensure.InvalidError] that [Remove] would return for r, or nil. It sends no request.
func (r Removal) Validate() error {
	var problems errs.Problems
	validateName(&problems, r.Name)
	problems.Duration("timeout", r.Timeout)
	return problems.Err()
}

// Remove deletes every service, secret, config and network that has the stack's label. It never deletes a volume, or an
// object that was made outside the stack. It returns once the tasks have stopped and the networks are
// gone, so the stack can be deployed again at once.
// If the stack does not exist, the result is [ensure.Unchanged], once any tasks that it has left have stopped.
// If another client deleted the stack while a task was starting, the task's node may list its own part of a
// network for a moment longer; [Ensure] waits for that part to go.
//
// It returns [ensure.ErrRefused], before any write, if a service has or wants tasks and [Removal.Force] is not set,
// or if something outside the stack uses one of its objects.
func Remove(ctx context.Context, c *swarm.Client, removal Removal, opts *ensure.Options) (Result, error) {
	report, err := runParent(ctx, removal.Name, &removeCall{client: c, removal: removal}, opts)
	return Result{Report: report}, err
}

type removeCall struct {
	client  *swarm.Client
	removal Removal

	found *inventory // what the swarm had before the first write
}

func (r *removeCall) Validate(problems *errs.Problems) {
	validateClient(problems, r.client)
	problems.Include("", r.removal.Validate())
}

func (r *removeCall) RunChildren(ctx context.Context, group *converge.Group) (err error) {
	if r.found == nil {
		// As for any removal, a daemon that is in no swarm proves nothing about the swarm that the caller means.
		if r.found, err = takeInventory(ctx, r.client, r.removal.Name); errors.Is(err, ensure.ErrNotFound) {
			return errs.Refused("the daemon is in no swarm; use a manager's client")
		} else if err != nil {
			return err
		}
	}
	services, others := asMain(r.found.serviceRemovals(r.client, r.removal.Force)), asMain(r.found.otherRemovals(r.client))
	if err := group.Run(ctx, parallelism, services...); err != nil {
		return err
	}
	// Tasks can be left even if nothing else is, since `docker stack rm` does not wait for them.
	stopping := converge.Child{ID: "tasks", Call: converge.Call{Timeout: r.removal.Timeout}, Planner: r, OnlyWaits: true, Recheck: true}
	if all := slices.Concat(services, others); len(all) > 0 {
		stopping.Awaits = all[0].ID
	}
	if err := group.Run(ctx, 1, stopping); err != nil || len(others) == 0 {
		return err
	}
	left, err := r.found.remaining(ctx, r.client, r.removal.Name)
	if err != nil {
		return err
	}
	return group.Run(ctx, parallelism, asMain(left.otherRemovals(r.client))...)
}

func asMain(removals []removal) (children []converge.Child) {
	for _, r := range removals {
		r.Main = true
		children = append(children, r.Child)
	}
	return children
}

// Plan waits for the tasks of the removed services to end. Until then their nodes hold on to the
// networks, and would reject the tasks of a new network of the same name.
func (r *removeCall) Plan(ctx context.Context, _ converge.History) (converge.Plan, error) {
	tasks, err := swarm.ListTasks(ctx, r.client, swarm.TaskFilter{Label: selector(r.removal.Name)})
	tasks = slices.DeleteFunc(tasks, func(task swarm.Task) bool {
		// The manager hears of a task's progress late, so a task that reads as assigned may be creating its networks.
		return task.Service != "" || !slices.Contains([]string{"assigned", "accepted", "preparing", "ready", "starting", "running"}, task.State)
	})
	if err != nil || len(tasks) == 0 {
		return converge.Plan{}, err
	}
	nodes, err := swarm.ListNodes(ctx, r.client)
	// A task on a node that is down never reads as stopped.
	tasks = slices.DeleteFunc(tasks, func(task swarm.Task) bool {
		return !slices.ContainsFunc(nodes, func(node swarm.Node) bool { return node.ID == task.NodeID && node.State != "down" })
	})
	if err != nil || len(tasks) == 0 {
		return converge.Plan{}, err
	}
	return converge.Plan{Wait: converge.Progress{Text: fmt.Sprintf("%d tasks are stopping", len(tasks)), Pause: dockerapi.PollPause(len(tasks))}}, nil
}
