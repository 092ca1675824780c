package swarm

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	engine "github.com/docker/docker/api/types/swarm"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/converge"
	"github.com/ensure/ensure/internal/errs"
	"github.com/ensure/ensure/internal/retry"
	"github.com/ensure/ensure/swarm/internal/dockerapi"
)

// NodeRemoval names a node to take off a swarm's list.
type NodeRemoval struct {
	_ [0]func()

	// Node is a full ID or an exact host name. It is required.
	Node string

	// Force consents to removing a node that is not down. Its daemon is not told, so its containers
	// may run on, and the daemon needs [EnsureLeft] before it can join again.
	Force bool

	// Demote consents to removing a manager, by demoting it first.
	Demote bool

	// AllDown removes every node of that name that is down, and keeps the others. It clears the
	// entries that a daemon leaves behind each time that it rejoins.
	AllDown bool

	// WaitForDown is how long to wait for a node that has just left to be marked down. Zero means four of
	// the swarm's heartbeats and 5 seconds, which is 25 seconds by default, and twice that after an
	// election. Negative means no wait.
	WaitForDown time.Duration
}

// Validate returns the [ensure.InvalidError] that [RemoveNode] would return for s, or nil. It sends no request.
func (s NodeRemoval) Validate() error {
	var problems errs.Problems
	validateNodeName(&problems, s.Node)
	if s.AllDown && s.Force {
		problems.Add("allDown", "keeps the nodes that Force would remove; set only one of AllDown and Force")
	}
	return problems.Err()
}

// RemoveNode takes a node off the swarm's list, through a manager other than that node. If the node is
// not listed, the result is [ensure.Unchanged].
//
// It returns [ensure.ErrRefused] for a node that does not go down (unless Force is set), a manager (unless Demote is
// set), a host name that several nodes have (unless AllDown is set), and a demotion that would cost the swarm its
// quorum. A dry run also waits for the node to go down, so that it gives the same answer.
func RemoveNode(ctx context.Context, c *Client, removal NodeRemoval, opts *ensure.Options) (NodeResult, error) {
	call := nodeRemovalCall{client: c, removal: removal}
	report, err := converge.Run(ctx, c.call(kindNode, removal.Node), &call, opts)
	return nodeResult(report, call.node), err
}

type nodeRemovalCall struct {
	client  *Client
	removal NodeRemoval

	nodes     []dockerapi.Node // as last read
	node      dockerapi.Node
	chosen    []dockerapi.Node // at the first plan, so that a node that joins later with the same host name stays
	heartbeat time.Duration
	waiting   retry.Stopwatch
}

func (r *nodeRemovalCall) Validate(problems *errs.Problems) {
	r.client.validate(problems, "client")
	problems.Include("", r.removal.Validate())
}

func (r *nodeRemovalCall) Plan(ctx context.Context, past converge.History) (converge.Plan, error) {
	nodes, err := listNodes(ctx, r.client)
	if slices.ContainsFunc(r.chosen, func(n dockerapi.Node) bool { return past.Sent(demotionOf(n)) }) {
		err = awaitManager(err)
	}
	if err != nil {
		return converge.Plan{}, resumeWait(&r.waiting, err)
	}
	r.nodes = nodes
	var plan converge.Plan
	targets, err := r.choose(ctx, nodes, &plan)
	if err != nil || len(targets) == 0 {
		return plan, err
	}
	r.chosen = targets
	steps := &plan.Steps
	for _, node := range targets {
		r.node = node
		if actingManager(node) {
			*steps = append(*steps, r.demotion(node))
		}
		if inRaft(node) && !plan.Wait.Pending() {
			plan.Wait, steps = converge.Status("node %s is not yet a worker", nodeLabel(node)), &plan.Later
		}
		*steps = append(*steps, r.deletion(node))
	}
	plan.Predict = func(ctx context.Context) { predictNodeRemovals(ctx, r.client, targets) }
	return plan, nil
}

func demotionOf(node dockerapi.Node) string { return stepDemote + " " + node.ID }

// choose returns the nodes to remove, or makes the plan wait for a node to go down.
func (r *nodeRemovalCall) choose(ctx context.Context, nodes []dockerapi.Node, plan *converge.Plan) ([]dockerapi.Node, error) {
	matches := findNodes(nodes, r.removal.Node)
	if r.chosen != nil {
		matches = slices.DeleteFunc(matches, func(n dockerapi.Node) bool { return len(findNodes(r.chosen, n.ID)) == 0 })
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
		*plan = converge.Undecided("node %s is %s, not down", nodeLabel(up[0]), up[0].Status.State)
		return nil, nil
	case r.removal.AllDown:
		plan.Warnings = append(plan.Warnings, fmt.Sprintf("%d nodes with this host name are not down, and stay", len(up)))
		return matches, nil
	default:
		r.node = up[0]
		return nil, errs.Refused("the node is %s, not down; have it leave with EnsureLeft first, or set Force", up[0].Status.State)
	}
}

func (r *nodeRemovalCall) checkManager(ctx context.Context, nodes []dockerapi.Node, node dockerapi.Node) error {
	if !actingManager(node) {
		return nil
	}
	if !r.removal.Demote {
		return errs.Refused("node %s is a manager; demote it with EnsureNode first, or set Demote", nodeLabel(node))
	}
	if err := checkDemotion(nodes, node); err != nil {
		return err
	}
	local, err := r.client.local(ctx)
	if err == nil && local.NodeID == node.ID {
		return errs.Refused("the node is the client's own daemon, which cannot remove itself once it is demoted; use another manager's client")
	}
	return err
}

func (r *nodeRemovalCall) stillWaiting(ctx context.Context, up []dockerapi.Node) (bool, error) {
	if r.removal.WaitForDown != 0 {
		return r.waiting.Under(r.removal.WaitForDown), nil
	}
	if r.heartbeat == 0 {
		live, err := inspectSwarm(ctx, r.client)
		if err != nil {
			return false, err
		}
		r.heartbeat = cmp.Or(live.Spec.Dispatcher.HeartbeatPeriod, 5*time.Second)
	}
	// A node is marked down after three heartbeats, each with some leeway. A new leader allows twice that.
	limit := 4*r.heartbeat + 5*time.Second
	if slices.ContainsFunc(up, func(n dockerapi.Node) bool { return n.Status.State == engine.NodeStateUnknown }) {
		limit *= 2
	}
	return r.waiting.Under(limit), nil
}

func (r *nodeRemovalCall) demotion(node dockerapi.Node) converge.Step {
	next, changes := compareNode(node.Spec, NodeSpec{Role: RoleWorker})
	changes[0].Path = nodePath(node) + "." + changes[0].Path
	return converge.Step{
		Name: demotionOf(node), Action: ensure.Updated, Changes: changes, Versioned: true,
		Confirm: func() bool { return len(findNodes(r.nodes, node.ID)) > 0 }, // and not a removal by another writer
		Write: func(ctx context.Context) converge.Outcome {
			return r.client.api.UpdateNode(ctx, node, next)
		},
	}
}

func (r *nodeRemovalCall) deletion(node dockerapi.Node) converge.Step {
	step := converge.Step{
		Name: "NodeDelete " + node.ID, Action: ensure.Removed,
		Changes: []ensure.Change{{Path: nodePath(node), Action: ensure.Removed, Before: node.Description.Hostname}},
		Write: func(ctx context.Context) converge.Outcome {
			return r.client.api.RemoveNode(ctx, node.ID, r.removal.Force)
		},
	}
	if !isDown(node) {
		step.Warnings = []string{"the node is not down; its containers may run on until its daemon leaves with EnsureLeft"}
	}
	return step
}

func nodePath(node dockerapi.Node) string { return "nodes[" + assigned(node.ID) + "]" }
