package swarm

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	engine "github.com/docker/docker/api/types/swarm"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/old/converge"
	"github.com/ensure/ensure/internal/old/fault"
	"github.com/ensure/ensure/internal/old/retry"
	"github.com/ensure/ensure/swarm/internal/dockerapi"
)

// NodeRemoval names a node to take off a swarm's list.
type NodeRemoval struct {
	_ [0]func()

	// Node is a full ID or an exact host name. It is required.
	Node string

	// Force consents to removing a node that is not down. Its daemon is not told, so its containers
	// may run on, and it needs [EnsureLeft] before it can join again.
	Force bool

	// Demote consents to removing a manager, by demoting it first.
	Demote bool

	// AllDown removes every node of that name that is down, and keeps the others. It clears the
	// entries that a daemon leaves behind each time that it rejoins.
	AllDown bool

	// WaitForDown is how long to wait for a node that has just left to read down. Zero means four of
	// the swarm's heartbeats and 5 seconds, which is 25 seconds by default, and twice that after an
	// election. Negative means no wait.
	WaitForDown time.Duration
}

// RemoveNode takes a node off the swarm's list, through a manager other than that node. One that is
// not listed is [ensure.Unchanged].
//
// Without the consent of its field in [NodeRemoval], each of these is [ensure.ErrRefused]: a node that
// does not go down, a manager, and a host name that several nodes have. So is a demotion that would cost
// the swarm its quorum. A dry run waits for the node to go down too, so that it gives the same answer.
func RemoveNode(ctx context.Context, c *Client, removal NodeRemoval, opts *ensure.Options) (NodeResult, error) {
	call := nodeRemovalCall{client: c, removal: removal}
	report, err := converge.Run(ctx, nodeResource(removal.Node), &call, opts)
	return nodeResult(report, call.node), err
}

type nodeRemovalCall struct {
	client  *Client
	removal NodeRemoval

	nodes     []dockerapi.Node // as last read
	node      dockerapi.Node
	chosen    []dockerapi.Node // at the first plan, so that a namesake who joins later is safe
	heartbeat time.Duration
	waiting   retry.Patience
	demoted   bool
}

func (r *nodeRemovalCall) Validate(context.Context) error {
	var faults fault.List
	r.client.validate(&faults, "the client")
	validateNodeName(&faults, r.removal.Node)
	if r.removal.AllDown && r.removal.Force {
		faults.Addf("AllDown keeps the nodes that Force would remove; set one of them")
	}
	return faults.Err(ensure.ErrInvalid)
}

func (r *nodeRemovalCall) Plan(ctx context.Context) (converge.Plan, error) {
	var plan converge.Plan
	nodes, err := listNodes(ctx, r.client)
	if err != nil && r.demoted {
		err = awaitManager(err)
	}
	if err != nil {
		return plan, resumeWait(&r.waiting, err)
	}
	r.nodes = nodes
	doomed, err := r.choose(ctx, nodes, &plan)
	if err != nil {
		return plan, err
	}
	if len(doomed) > 0 {
		r.chosen = doomed
	}
	for _, node := range doomed {
		r.node = node
		if actingManager(node) {
			plan.Steps = append(plan.Steps, r.demotion(node))
		}
		plan.Steps = append(plan.Steps, r.deletion(node))
	}
	return plan, nil
}

// choose returns the nodes to remove, once nothing stands in the way.
func (r *nodeRemovalCall) choose(ctx context.Context, nodes []dockerapi.Node, plan *converge.Plan) ([]dockerapi.Node, error) {
	matches := named(nodes, r.removal.Node)
	if r.chosen != nil {
		matches = slices.DeleteFunc(matches, func(n dockerapi.Node) bool { return len(named(r.chosen, n.ID)) == 0 })
	}
	up := slices.DeleteFunc(slices.Clone(matches), isDown)
	allowedUp := 0
	switch {
	case r.removal.AllDown:
		matches = slices.DeleteFunc(matches, func(n dockerapi.Node) bool { return !isDown(n) })
		allowedUp = 1 // the host's present entry
	case len(matches) > 1:
		return nil, ambiguous(matches)
	}
	for _, node := range matches {
		if err := r.checkManager(ctx, nodes, node); err != nil {
			r.node = node
			return nil, err
		}
	}
	if len(up) <= allowedUp || r.removal.Force {
		return matches, nil
	}

	switch waiting, err := r.stillWaiting(ctx, up); {
	case err != nil:
		return nil, err
	case waiting:
		return nil, retry.Pending("node %s is %s, not down", up[0].ID, up[0].Status.State)
	case r.removal.AllDown:
		plan.Warnings = append(plan.Warnings, fmt.Sprintf("%d nodes with this host name are not down, and stay", len(up)))
		return matches, nil
	default:
		r.node = up[0]
		return nil, fault.New(ensure.ErrRefused, "it is %s, not down; have it leave with EnsureLeft first, or set Force", up[0].Status.State)
	}
}

func (r *nodeRemovalCall) checkManager(ctx context.Context, nodes []dockerapi.Node, node dockerapi.Node) error {
	if !actingManager(node) {
		return nil
	}
	if !r.removal.Demote {
		return fault.New(ensure.ErrRefused, "node %s is a manager; demote it with EnsureNode first, or set Demote", node.ID)
	}
	if err := checkDemotion(nodes, node); err != nil {
		return err
	}
	local, err := r.client.local(ctx)
	if err == nil && local.NodeID == node.ID {
		return fault.New(ensure.ErrRefused, "it is the client's own daemon, which could not finish once demoted; use another manager's client")
	}
	return err
}

func (r *nodeRemovalCall) stillWaiting(ctx context.Context, up []dockerapi.Node) (bool, error) {
	if r.removal.WaitForDown != 0 {
		return r.waiting.Lasts(r.removal.WaitForDown), nil
	}
	if r.heartbeat == 0 {
		live, err := inspectSwarm(ctx, r.client)
		if err != nil {
			return false, err
		}
		r.heartbeat = cmp.Or(live.Spec.Dispatcher.HeartbeatPeriod, 5*time.Second)
	}
	// A node reads down after three heartbeats, each with some leeway. A new leader allows twice that.
	limit := 4*r.heartbeat + 5*time.Second
	if slices.ContainsFunc(up, func(n dockerapi.Node) bool { return n.Status.State == engine.NodeStateUnknown }) {
		limit *= 2
	}
	return r.waiting.Lasts(limit), nil
}

func (r *nodeRemovalCall) demotion(node dockerapi.Node) converge.Step {
	next, changes := compareNode(node.Spec, NodeSpec{Role: RoleWorker})
	changes[0].Path = nodePath(node) + "." + changes[0].Path
	return converge.Step{
		Name: "NodeUpdate " + node.ID, Action: ensure.Updated, Changes: changes, Versioned: true,
		Confirm: func() bool { return len(named(r.nodes, node.ID)) > 0 }, // and not a removal by another writer
		Write: func(ctx context.Context) error {
			r.demoted = true
			return r.client.api.UpdateNode(ctx, node, next)
		},
	}
}

func (r *nodeRemovalCall) deletion(node dockerapi.Node) converge.Step {
	step := converge.Step{
		Name: "NodeDelete " + node.ID, Action: ensure.Removed,
		Changes: []ensure.Change{{Path: nodePath(node), Action: ensure.Removed, Before: node.Description.Hostname}},
		Write: func(ctx context.Context) error {
			if inRaft(node) {
				return retry.Pending("node %s is not yet a worker", node.ID)
			}
			return r.client.api.RemoveNode(ctx, node.ID, r.removal.Force)
		},
	}
	if !isDown(node) {
		step.Warnings = []string{"the node is not down; its containers may run on until its daemon leaves with EnsureLeft"}
	}
	return step
}

func nodePath(node dockerapi.Node) string { return "nodes[" + node.ID + "]" }
