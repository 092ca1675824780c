package openshift

import (
	"context"
	"strings"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/converge"
	"github.com/ensure/ensure/internal/errs"
)

// NodeRemoval names a node to delete.
type NodeRemoval struct {
	_ [0]func()

	// Name is the node's name, and is required.
	Name string

	// Drain, if set, drains the node first, as [EnsureDrained] does. Drain.Node may be left empty.
	Drain *DrainSpec

	// Force consents to deleting a node that still runs pods. Kubernetes deletes the pods about a minute later,
	// without regard to their disruption budgets or grace periods. Use Force for a host that is gone.
	Force bool
}

// Validate returns an [*ensure.InvalidError] with every problem that [RemoveNode] finds in the removal before its
// first request, or nil. It needs no client.
func (r NodeRemoval) Validate() error {
	var problems errs.Problems
	validateNodeName(&problems, "name", r.Name)
	if r.Drain != nil {
		r.Drain.validateParallelism(&problems, "drain.parallelism")
		if drained, name := strings.ToLower(r.Drain.Node), strings.ToLower(r.Name); drained != "" && drained != name {
			problems.Add("drain.node", "%q is not Name; leave Drain.Node empty", r.Drain.Node)
		}
		if r.Force {
			problems.Add("force", "set Drain or Force, not both")
		}
	}
	return problems.Err()
}

// RemoveNode deletes a node. If the node runs pods other than static pods and the pods of DaemonSets, the error
// matches [ensure.ErrRefused] unless the removal sets Drain or Force. A missing node is [ensure.Unchanged].
// Only Drain cordons the node, so without Drain a pod may be scheduled just as the node is deleted.
// The report's Parts hold the drain, if there is a drain, and then the deletion.
//
// RemoveNode waits for any finalizers, and for an API server that becomes unavailable during the call. It waits until
// the context's deadline. If the context has none, the drain and the deletion may each take 10 minutes.
// A kubelet that is still running registers the node again only when the kubelet is restarted.
//
// The report warns if the node belongs to a Machine object, a machine-config update is under way, or the node is
// part of the control plane.
func RemoveNode(ctx context.Context, c *Client, removal NodeRemoval, opts *ensure.Options) (NodeResult, error) {
	removal.Name = strings.ToLower(removal.Name)
	call := nodeRemovalCall{client: c, deletion: nodeDeletion{session: newWaitingSession(c), removal: removal}}
	report, err := converge.RunParent(ctx, converge.Call{Kind: nodeKind, Name: removal.Name}, &call, opts)
	return NodeResult{Report: report, Node: call.deletion.target.node}, err
}

type nodeRemovalCall struct {
	client   *Client
	deletion nodeDeletion
}

func (r *nodeRemovalCall) Validate(problems *errs.Problems) {
	r.deletion.validate(problems, r.deletion.removal.Validate())
}

func (r *nodeRemovalCall) RunChildren(ctx context.Context, group *converge.Group) error {
	removal := r.deletion.removal
	deletion := converge.Child{ID: "deletion", Call: r.deletion.onNode(removal.Name), Planner: &r.deletion, Main: true}
	if removal.Drain == nil {
		return group.Run(ctx, 1, deletion)
	}
	spec := *removal.Drain
	spec.Node = removal.Name
	drainer := drainBeforeDeletion{drain: newDrain(ctx, r.client, spec), target: &r.deletion.target}
	drain := converge.Child{ID: "drain", Call: drainer.onNode(removal.Name), Planner: drainer}
	drain.Label, deletion.After = "drain of "+nodeLabel(removal.Name), []string{drain.ID}
	return group.Run(ctx, 1, drain, deletion)
}

// removalTarget follows the node that a removal found at its first read, through the drain and the deletion.
type removalTarget struct {
	nodeState // as of the latest read that found the node

	gone     bool // a read has found no node, or a replacement
	replaced bool // another node has registered under the name

	controllerWarnings []string
}

// refresh reads the node again, unless it is gone.
func (t *removalTarget) refresh(ctx context.Context, s *session, name string) error {
	if t.gone {
		return nil
	}
	live, err := s.readNode(ctx, name)
	switch {
	case err != nil:
	case live.node == nil:
		t.gone = true
	case t.node != nil && live.node.UID != t.node.UID:
		t.gone, t.replaced = true, true
	default:
		t.nodeState, t.controllerWarnings = live, removalHazards.on(live.node)
	}
	return err
}

// drainBeforeDeletion drains the target. It leaves a node that is gone, or is being deleted, to the deletion.
type drainBeforeDeletion struct {
	*drain
	target *removalTarget
}

func (d drainBeforeDeletion) Plan(ctx context.Context, past converge.History) (plan converge.Plan, _ error) {
	err := d.target.refresh(ctx, d.session, d.spec.Node)
	if err == nil && !d.target.gone && d.target.node.DeletionTimestamp == nil {
		plan, err = d.planRound(ctx, d.target.nodeState, past)
	}
	plan.LastWarnings = d.target.controllerWarnings
	return plan, err
}
