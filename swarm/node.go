package swarm

import (
	"cmp"
	"context"
	"errors"
	"strings"

	engine "github.com/docker/docker/api/types/swarm"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/converge"
	"github.com/ensure/ensure/internal/diff"
	"github.com/ensure/ensure/internal/errs"
	"github.com/ensure/ensure/swarm/internal/dockerapi"
)

// EnsureNode sets a node's labels, role and availability, through a manager. It returns [ensure.ErrNotFound] if the
// node has not joined. It returns [ensure.ErrRefused] if several nodes have the host name, or if a demotion would
// cost the swarm its quorum.
//
// When the spec gives a role, it waits until the managers treat the node as having that role, up to the context's
// deadline or else 10 minutes. The node's own daemon can follow some seconds later. A node that is down
// becomes a manager only when it returns, and the report has a warning that says so.
func EnsureNode(ctx context.Context, c *Client, spec NodeSpec, opts *ensure.Options) (NodeResult, error) {
	spec.Role, spec.Availability = spec.Role.normal(), spec.Availability.normal()
	call := nodeCall{client: c, spec: spec}
	report, err := converge.Run(ctx, c.call(kindNode, spec.Node), &call, opts)
	return nodeResult(report, call.node), err
}

type nodeCall struct {
	client *Client
	spec   NodeSpec

	node      dockerapi.Node
	requested *engine.NodeSpec // in the latest update request
}

func (n *nodeCall) Validate(problems *errs.Problems) {
	n.client.validate(problems, "client")
	problems.Include("", n.spec.Validate())
}

func (n *nodeCall) Plan(ctx context.Context, _ converge.History) (converge.Plan, error) {
	var plan converge.Plan
	nodes, err := listNodes(ctx, n.client)
	switch {
	case n.demotedItself(err):
		return plan, nil
	case n.requested != nil && err != nil:
		return plan, awaitManager(err)
	}
	if err := plan.NoteMissing(n.client.asPrerequisite(err)); err != nil {
		return plan, err
	}

	name := n.spec.Node
	if n.requested != nil {
		name = n.node.ID // not a node that has joined since with the same host name
	}
	switch matches := findNodes(nodes, name); len(matches) {
	case 0:
		if n.requested != nil {
			return plan, errRemovedMeanwhile()
		}
		n.node = dockerapi.Node{}
		plan.Missing = cmp.Or(plan.Missing, errs.NotFound(kindNode, name, "no node has this ID or host name; join it with EnsureJoined"))
	case 1:
		n.node = matches[0]
	default:
		return plan, ambiguous(matches)
	}

	next, changes := compareNode(n.node.Spec, n.spec)
	if n.node.Spec.Role == engine.NodeRoleManager && next.Role == engine.NodeRoleWorker {
		if err := checkDemotion(nodes, n.node); err != nil {
			return plan, err
		}
	}
	if len(changes) > 0 {
		live := n.node
		plan.Steps = []converge.Step{{
			Name: "NodeUpdate", Action: ensure.Updated, Changes: changes, Warnings: n.promotionWarnings(),
			Confirm: func() bool { return n.node.ID == live.ID },
			Write: func(ctx context.Context) converge.Outcome {
				n.requested = &next
				return n.client.api.UpdateNode(ctx, live, next)
			},
		}}
		plan.Predict = func(ctx context.Context) { predictNode(ctx, n.client, live, next) }
	}
	return plan, nil
}

func compareNode(live engine.NodeSpec, want NodeSpec) (engine.NodeSpec, []ensure.Change) {
	next := live
	next.Role = cmp.Or(engine.NodeRole(want.Role), live.Role)
	next.Availability = cmp.Or(engine.NodeAvailability(want.Availability), live.Availability)
	var labelChanges []ensure.Change
	next.Labels, labelChanges = want.labels().apply(live.Labels)

	texts := func(spec engine.NodeSpec) map[string]string {
		return withoutEmpty(map[string]string{"role": string(spec.Role), "availability": string(spec.Availability)})
	}
	return next, append(diff.Texts(texts(live), texts(next)), labelChanges...)
}

// Settle reads the node again after a write, and waits until it acts in the wanted role.
func (n *nodeCall) Settle(ctx context.Context, past converge.History) converge.Outcome {
	if n.spec.Role != "" {
		converge.BeginWait(ctx)
	}
	if past.Outdated() {
		nodes, err := listNodes(ctx, n.client)
		if n.demotedItself(err) {
			return converge.Done()
		}
		if err != nil {
			return converge.Failed(awaitManager(err))
		}
		matches := findNodes(nodes, n.node.ID)
		if len(matches) == 0 {
			return converge.Failed(errRemovedMeanwhile())
		}
		n.node = matches[0]
	}

	_, undone := compareNode(n.node.Spec, n.spec)
	switch role := n.spec.Role; {
	case role != "" && role != Role(n.node.Spec.Role):
		return converge.Failed(errs.Conflict("another writer has made the node a %s again", n.node.Spec.Role))
	case len(undone) > 0:
		return converge.Failed(errOverwritten(undone))
	case role == RoleManager && !inRaft(n.node) && !isDown(n.node), role == RoleWorker && inRaft(n.node):
		return converge.Waiting("the node is not yet a %s", role)
	default:
		return converge.Done(n.promotionWarnings()...)
	}
}

// errOverwritten is the error for changes that are needed again right after they were written.
func errOverwritten(due []ensure.Change) error {
	return errs.Conflict("another writer has changed %s again", strings.Join(diff.Paths(due), ", "))
}

func errRemovedMeanwhile() error {
	return errs.Conflict("the node was removed meanwhile")
}

// demotedItself reports whether err shows that our write has made the client's own daemon a worker.
// If so, it assumes that the node is as written, since a worker cannot read nodes.
func (n *nodeCall) demotedItself(err error) bool {
	refusal, ok := errors.AsType[*stateError](err)
	if !ok || n.requested == nil || refusal.local.state != worker || refusal.local.NodeID != n.node.ID || n.spec.Role != RoleWorker {
		return false
	}
	n.node.Spec, n.node.ManagerStatus = *n.requested, nil
	return true
}

func (n *nodeCall) promotionWarnings() []string {
	if n.spec.Role == RoleManager && !inRaft(n.node) && isDown(n.node) {
		return []string{"the node is down, so it becomes a manager only when it returns"}
	}
	return nil
}
