package swarm

import (
	"context"
	"slices"
	"time"

	"github.com/docker/docker/api/types/network"
	engine "github.com/docker/docker/api/types/swarm"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/old/converge"
	"github.com/ensure/ensure/internal/old/fault"
	"github.com/ensure/ensure/internal/old/retry"
	"github.com/ensure/ensure/internal/ptr"
	"github.com/ensure/ensure/swarm/internal/dockerapi"
)

// NetworkRemoval names a network of the swarm to delete.
type NetworkRemoval struct {
	_ [0]func()

	// Name is required.
	Name string
}

// RemoveNetwork deletes a network of the swarm, never a daemon's local one. While a service or a container
// uses it, it is [ensure.ErrRefused], naming them. One that is missing is [ensure.Unchanged].
//
// It waits up to a minute for the tasks of a service that has just been removed, and then for the network to go.
func RemoveNetwork(ctx context.Context, c *Client, removal NetworkRemoval, opts *ensure.Options) (NetworkResult, error) {
	call := networkRemovalCall{client: c, name: removal.Name}
	report, err := converge.Run(ctx, networkResource(removal.Name), &call, opts)
	return networkResult(report, call.doomed), err
}

type networkRemovalCall struct {
	client *Client
	name   string

	doomed   *network.Inspect
	stopping retry.Patience
}

func (r *networkRemovalCall) Validate(context.Context) error {
	var faults fault.List
	r.client.validate(&faults, "the client")
	validateBlobName(&faults, "Name", r.name, maxBlobName)
	validateNetworkName(&faults, r.name)
	return faults.Err(ensure.ErrInvalid)
}

// find returns nil unless the network is the swarm's, and the one that was first seen.
func (r *networkRemovalCall) find(ctx context.Context) (*network.Inspect, error) {
	networks, err := listSwarmNetworks(ctx, r.client, r.name)
	live := findNetwork(networks, r.name)
	if ptr.Value(live).Scope != swarmScope || r.doomed != nil && live.ID != r.doomed.ID {
		return nil, err
	}
	return live, nil
}

func (r *networkRemovalCall) Plan(ctx context.Context) (plan converge.Plan, _ error) {
	live, err := r.find(ctx)
	if live == nil {
		return plan, resumeWait(&r.stopping, err)
	}
	r.doomed = live
	if users, err := r.users(ctx); err != nil {
		return plan, err
	} else if len(users) > 0 {
		return plan, errInUse(users)
	}
	step := converge.Step{Name: "NetworkDelete", Action: ensure.Removed, Changes: []ensure.Change{{Path: "id", Action: ensure.Removed, Before: live.ID}}, Write: r.delete}
	if live.Ingress {
		step.Warnings = []string{"no service can publish an ingress port until the swarm has another routing mesh"}
	}
	return converge.Plan{Steps: []converge.Step{step}}, nil
}

func (r *networkRemovalCall) users(ctx context.Context) ([]string, error) {
	inUse, err := readUsage(ctx, r.client)
	if err != nil {
		return nil, err
	}
	joins := func(a engine.NetworkAttachmentConfig) bool { return a.Target == r.doomed.ID }
	users := inUse.usersOf(func(spec engine.ServiceSpec) bool {
		meshed := slices.ContainsFunc(ptr.Value(spec.EndpointSpec).Ports, func(p engine.PortConfig) bool { return p.PublishMode == engine.PortConfigPublishModeIngress })
		return slices.ContainsFunc(attachments(spec), joins) || r.doomed.Ingress && meshed
	})
	// A plain container on an attachable network is a task too, of a runtime that lists leave out.
	containers, err := listTasks(ctx, r.client, "runtime", string(engine.RuntimeNetworkAttachment))
	for _, task := range containers {
		if !hasEnded(task) && slices.ContainsFunc(task.Spec.Networks, joins) {
			users = append(users, "container "+ptr.Value(task.Spec.NetworkAttachmentSpec).ContainerID+" on node "+task.NodeID)
		}
	}
	return users, err
}

func (r *networkRemovalCall) delete(ctx context.Context) error {
	err := r.client.api.RemoveNetwork(ctx, r.doomed.ID)
	if dockerapi.Says(err, "is in use by") && r.stopping.Lasts(time.Minute) {
		return retry.Pending("its last tasks are stopping")
	}
	return err
}

// Settle waits for the daemon's own part of the network to go, since until then it is still listed.
func (r *networkRemovalCall) Settle(ctx context.Context) error {
	if r.doomed == nil {
		return nil
	}
	retry.Answered(ctx)
	live, err := r.find(ctx)
	if live != nil {
		return retry.Pending("the daemon still lists the network")
	}
	return awaitManager(err)
}
