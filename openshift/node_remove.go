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
	// It goes with Drain only if Drain has a PodSelector, and then consents to losing the pods that the drain leaves.
	Force bool
}

// Validate returns an [*ensure.InvalidError] with every problem that [RemoveNode] finds in the removal before its
// first request, or nil. It needs no client.
func (r NodeRemoval) Validate() error {
	var problems errs.Problems
	validateNodeName(&problems, "name", r.Name)
	if r.Drain != nil {
		r.Drain.validateOptions(&problems, "drain.")
		if drained, name := strings.ToLower(r.Drain.Node), strings.ToLower(r.Name); drained != "" && drained != name {
			problems.Add("drain.node", "%q is not Name; leave Drain.Node empty", r.Drain.Node)
		}
		if r.Force && r.Drain.PodSelector == "" {
			problems.Add("force", "set Drain or Force, not both, unless Drain has a PodSelector")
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
// Drain.Timeout limits the drain alone.
// A kubelet that is still running registers the node again only when the kubelet is restarted.
//
// The report warns if the node belongs to a Machine object, a machine-config update is under way, or the node is
// part of the control plane.
func RemoveNode(ctx context.Context, c *Client, removal NodeRemoval, opts *ensure.Options) (NodeResult, error) {
	removal.Name = strings.ToLower(removal.Name)
	call := nodeRemovalCall{client: c, deletion: nodeDeletion{session: newWaitingSession(c), removal: removal}}
	defer call.deletion.api.Close()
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
	drainer := drainBeforeDeletion{drain: newDrain(ctx, r.client, spec), target: &r.deletion.target, force: removal.Force}
	defer drainer.api.Close()
	drain := converge.Child{ID: "drain", Call: drainer.call(), Planner: drainer}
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
func (t *removalTarget) refresh(ctx context.Context, read func(context.Context, string) (nodeState, error), name string) error {
	if t.gone {
		return nil
	}
	live, err := read(ctx, name)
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
	force  bool
}

func (d drainBeforeDeletion) Plan(ctx context.Context, past converge.History) (converge.Plan, error) {
	return d.planProven(past, func() (plan converge.Plan, _ error) {
		err := d.target.refresh(ctx, d.followNode, d.spec.Node)
		if err == nil && !d.target.gone && d.target.node.DeletionTimestamp == nil {
			if plan, err = d.planRound(ctx, d.target.nodeState, past); err == nil {
				err = d.checkUnselected(ctx)
			}
		}
		plan.LastWarnings = d.target.controllerWarnings
		return plan, err
	})
}

// checkUnselected refuses, before the cordon, a drain that would leave pods for the deletion to take with it.
func (d drainBeforeDeletion) checkUnselected(ctx context.Context) error {
	if d.force {
		return nil
	}
	lost, err := d.lostWithNode(ctx, d.spec, d.latest.unselected)
	if len(lost) == 0 {
		return err
	}
	return errs.Refused("PodSelector leaves pods on the node (%s); move them, or set Force to lose them with the node", errs.List(mostListed, lost))
}
