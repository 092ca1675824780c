package swarm

import (
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/docker/docker/api/types/network"
	engine "github.com/docker/docker/api/types/swarm"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/converge"
	"github.com/ensure/ensure/internal/errs"
	"github.com/ensure/ensure/internal/ptr"
	"github.com/ensure/ensure/internal/retry"
	"github.com/ensure/ensure/swarm/internal/dockerapi"
)

// NetworkRemoval names a network of the swarm to delete.
type NetworkRemoval struct {
	_ [0]func()

	// Name is required.
	Name string
}

// Validate returns the [ensure.InvalidError] that [RemoveNetwork] would return for s, or nil. It sends no request.
func (s NetworkRemoval) Validate() error {
	var problems errs.Problems
	validateBlobName(&problems, "name", s.Name, maxBlobName)
	validateNetworkName(&problems, s.Name)
	return problems.Err()
}

// RemoveNetwork deletes a network of the swarm, never a daemon's local network. While services or containers use the
// network, it returns [ensure.ErrRefused] and names them. If the network does not exist, the result is [ensure.Unchanged].
//
// It waits up to a minute for the tasks of a service that has just been removed to stop, and then until the network is gone.
func RemoveNetwork(ctx context.Context, c *Client, removal NetworkRemoval, opts *ensure.Options) (NetworkResult, error) {
	call := networkRemovalCall{client: c, removal: removal}
	report, err := converge.Run(ctx, c.call(kindNetwork, removal.Name), &call, opts)
	return networkResult(report, call.target), err
}

type networkRemovalCall struct {
	client  *Client
	removal NetworkRemoval

	target   *network.Inspect
	stopping retry.Stopwatch
}

func (r *networkRemovalCall) Validate(problems *errs.Problems) {
	r.client.validate(problems, "client")
	problems.Include("", r.removal.Validate())
}

// find returns nil unless the network is the swarm's, and has the ID that the first plan saw.
func (r *networkRemovalCall) find(ctx context.Context) (*network.Inspect, error) {
	networks, err := listSwarmNetworks(ctx, r.client, r.removal.Name)
	live := findNetwork(networks, r.removal.Name)
	if ptr.Value(live).Scope != swarmScope || r.target != nil && live.ID != r.target.ID {
		return nil, err
	}
	return live, nil
}

func (r *networkRemovalCall) Plan(ctx context.Context, _ converge.History) (plan converge.Plan, _ error) {
	live, err := r.find(ctx)
	if live == nil {
		return plan, resumeWait(&r.stopping, err)
	}
	r.target = live
	if users, err := r.users(ctx); err != nil {
		return plan, err
	} else if len(users) > 0 {
		return plan, errInUse(users)
	}
	step := converge.Step{Name: "NetworkDelete", Action: ensure.Removed, Changes: []ensure.Change{{Path: "id", Action: ensure.Removed, Before: assigned(live.ID)}}, Write: r.delete}
	if live.Ingress {
		step.Warnings = []string{"no service can publish an ingress port until the swarm has another routing mesh"}
	}
	plan.Steps = []converge.Step{step}
	plan.Predict = func(ctx context.Context) { predict[network.Inspect](ctx, r.client, live.Name, nil) }
	return plan, nil
}

func (r *networkRemovalCall) users(ctx context.Context) ([]string, error) {
	inUse, err := readUsage(ctx, r.client)
	if err != nil {
		return nil, err
	}
	joins := func(a engine.NetworkAttachmentConfig) bool { return a.Target == r.target.ID }
	users := inUse.usersOf(func(spec engine.ServiceSpec) bool {
		meshed := slices.ContainsFunc(ptr.Value(spec.EndpointSpec).Ports, func(p engine.PortConfig) bool { return p.PublishMode == engine.PortConfigPublishModeIngress })
		return slices.ContainsFunc(attachments(spec), joins) || r.target.Ingress && meshed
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

func (r *networkRemovalCall) delete(ctx context.Context) converge.Outcome {
	outcome := r.client.api.RemoveNetwork(ctx, r.target.ID)
	// Once the swarm has deleted a network, a daemon that ran its tasks lists its own part for a while, and cannot delete it.
	leftOver := dockerapi.Status(outcome.Err) == http.StatusInternalServerError && dockerapi.MessageContains(outcome.Err, r.target.ID+" not found")
	switch {
	case leftOver && r.stopping.Under(time.Minute):
		return converge.Waiting(stillListed)
	case leftOver:
		return converge.Failed(errs.Refused(keptTooLong))
	case dockerapi.MessageContains(outcome.Err, "is in use by") && r.stopping.Under(time.Minute):
		return converge.Waiting("the last tasks on the network are stopping")
	default:
		return outcome
	}
}

const (
	stillListed = "the daemon still lists the network"
	keptTooLong = "the swarm has deleted the network, but the daemon still has its own part; try again once the network's last tasks have stopped, or restart the daemon"
)

// Settle waits for the daemon's own part of the network to go, since until then it is still listed.
func (r *networkRemovalCall) Settle(ctx context.Context, _ converge.History) converge.Outcome {
	if r.target == nil {
		return converge.Done()
	}
	converge.BeginWait(ctx)
	live, err := r.find(ctx)
	if live != nil {
		return converge.Waiting(stillListed)
	}
	return converge.Failed(awaitManager(err))
}
