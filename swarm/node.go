package swarm

import (
	"cmp"
	"context"
	"errors"
	"strings"

	engine "github.com/docker/docker/api/types/swarm"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/diff"
	"github.com/ensure/ensure/internal/old/converge"
	"github.com/ensure/ensure/internal/old/fault"
	"github.com/ensure/ensure/internal/old/retry"
	"github.com/ensure/ensure/swarm/internal/dockerapi"
)

// EnsureNode sets a node's labels, role and availability, through a manager. A node that has not
// joined is [ensure.ErrNotFound]. A host name that several nodes have, and a demotion that would cost
// the swarm its quorum, are [ensure.ErrRefused].
//
// When the spec gives a role, it waits for the swarm to count the node in that role, until the context's
// deadline or else 10 minutes. The node's own daemon can follow some seconds later. A node that is down
// becomes a manager only on its return, and the report warns of that.
func EnsureNode(ctx context.Context, c *Client, spec NodeSpec, opts *ensure.Options) (NodeResult, error) {
	call := nodeCall{client: c, spec: spec}
	report, err := converge.Run(ctx, nodeResource(spec.Node), &call, opts)
	if err == nil && call.promotionDeferred() {
		report.Warnings = append(report.Warnings, "the node is down, so it becomes a manager only when it returns")
	}
	return nodeResult(report, call.node), err
}

type nodeCall struct {
	client *Client
	spec   NodeSpec

	node     dockerapi.Node
	sent     *engine.NodeSpec
	outdated bool
}

func (n *nodeCall) Validate(context.Context) error {
	var faults fault.List
	n.client.validate(&faults, "the client")
	validateNodeName(&faults, n.spec.Node)
	n.spec.Role, n.spec.Availability = n.spec.Role.normal(), n.spec.Availability.normal()
	n.spec.Role.validate(&faults)
	n.spec.Availability.validate(&faults)
	n.spec.labels().validate(&faults)
	return faults.Err(ensure.ErrInvalid)
}

func (n *nodeCall) Plan(ctx context.Context) (converge.Plan, error) {
	var plan converge.Plan
	nodes, err := listNodes(ctx, n.client)
	switch {
	case n.demotedItself(err):
		return plan, nil
	case n.sent != nil && err != nil:
		return plan, awaitManager(err)
	}
	if err := plan.Note(asPrerequisite(err)); err != nil {
		return plan, err
	}

	name := n.spec.Node
	if n.sent != nil {
		name = n.node.ID // not a namesake that has joined since
	}
	switch matches := named(nodes, name); len(matches) {
	case 0:
		if n.sent != nil {
			return plan, errRemovedMeanwhile()
		}
		n.node = dockerapi.Node{}
		plan.Missing = cmp.Or(plan.Missing, fault.New(ensure.ErrNotFound, "no node has this ID or host name; join it with EnsureJoined"))
	case 1:
		n.node = matches[0]
	default:
		return plan, ambiguous(matches)
	}
	n.outdated = false

	next, changes := compareNode(n.node.Spec, n.spec)
	if n.node.Spec.Role == engine.NodeRoleManager && next.Role == engine.NodeRoleWorker {
		if err := checkDemotion(nodes, n.node); err != nil {
			return plan, err
		}
	}
	if len(changes) > 0 {
		plan.Steps = []converge.Step{{Name: "NodeUpdate", Action: ensure.Updated, Changes: changes, Write: func(ctx context.Context) error {
			n.sent, n.outdated = &next, true
			return n.client.api.UpdateNode(ctx, n.node, next)
		}}}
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
func (n *nodeCall) Settle(ctx context.Context) error {
	if n.spec.Role != "" {
		retry.Answered(ctx)
	}
	if n.outdated {
		nodes, err := listNodes(ctx, n.client)
		if n.demotedItself(err) {
			return nil
		}
		if err != nil {
			return awaitManager(err)
		}
		matches := named(nodes, n.node.ID)
		if len(matches) == 0 {
			return errRemovedMeanwhile()
		}
		n.node = matches[0]
	}
	n.outdated = true

	_, undone := compareNode(n.node.Spec, n.spec)
	switch role := n.spec.Role; {
	case role != "" && role != Role(n.node.Spec.Role):
		return fault.New(ensure.ErrConflict, "another writer has made the node a %s again", n.node.Spec.Role)
	case len(undone) > 0:
		return errOverwritten(undone)
	case role == RoleManager && !inRaft(n.node) && !isDown(n.node), role == RoleWorker && inRaft(n.node):
		return retry.Pending("the node is not yet a %s", role)
	default:
		return nil
	}
}

// errOverwritten takes the changes that are due again just after a write.
func errOverwritten(due []ensure.Change) error {
	return fault.New(ensure.ErrConflict, "another writer has changed %s again", strings.Join(diff.Paths(due), ", "))
}

func errRemovedMeanwhile() error {
	return fault.New(ensure.ErrConflict, "the node was removed meanwhile")
}

// demotedItself reports whether err shows that our write has made the client's own daemon a worker.
// If so, it takes the node to be as written, since that daemon can no longer read it.
func (n *nodeCall) demotedItself(err error) bool {
	refusal, ok := errors.AsType[*stateError](err)
	if !ok || n.sent == nil || refusal.local.state != worker || refusal.local.NodeID != n.node.ID || n.spec.Role != RoleWorker {
		return false
	}
	n.node.Spec, n.node.ManagerStatus, n.outdated = *n.sent, nil, false
	return true
}

func (n *nodeCall) promotionDeferred() bool {
	return n.spec.Role == RoleManager && !inRaft(n.node) && isDown(n.node)
}
