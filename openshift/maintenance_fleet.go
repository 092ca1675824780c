package openshift

import (
	"cmp"
	"context"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/converge"
	"github.com/ensure/ensure/internal/errs"
	"github.com/ensure/ensure/internal/rolling"
	"github.com/ensure/ensure/openshift/internal/kube"
)

// The words for a node's availability. They are stored on nodes, so they must never change.
const (
	availabilityOpen     = "schedulable"
	availabilityCordoned = "cordoned"
)

type fleetNode = rolling.Node[*corev1.Node]

// fleet is a cluster as package rolling sees it. Each drain and each wait has a session of its own.
type fleet struct {
	*session
	client   *Client
	spec     MaintenanceSpec
	selector labels.Selector
	nodes    *kube.Mirror[*corev1.Node]

	single       atomic.Bool // the latest list had one node
	leasesDenied atomic.Bool // the caller may not read the kubelets' Leases
}

func newFleet(c *Client, spec MaintenanceSpec) *fleet {
	// Validate reports the problem of the selector.
	f := &fleet{session: newSession(c), client: c, spec: spec, selector: parseSelector(new(errs.Problems), "", spec.Selector)}
	// The quorum depends on nodes that are not selected, so the server must not filter the list.
	f.nodes = kube.NewMirror(f.api, nodesQuery(""), kube.Decode[corev1.Node])
	f.nodes.ListsFirst = true
	return f
}

func (f *fleet) Nodes(ctx context.Context) ([]fleetNode, error) {
	live, err := f.nodes.Read(ctx)
	if err != nil {
		return nil, err
	}
	live = f.withPlannedNodes(ctx, live)
	f.single.Store(len(live) == 1)
	nodes := make([]fleetNode, len(live))
	for i, node := range live {
		nodes[i] = f.describe(node)
	}
	return nodes, nil
}

func (f *fleet) describe(node *corev1.Node) fleetNode {
	described := fleetNode{
		Native: node, Name: node.Name, Selected: f.selector.Matches(labels.Set(node.Labels)),
		ID:      cmp.Or(string(node.UID), node.Name), // a node that is only planned has no UID
		Manager: isControlPlane(node) || f.single.Load(), Availability: availabilityOpen,
		InService: !node.Spec.Unschedulable, Drained: node.Spec.Unschedulable,
		Boot: node.Status.NodeInfo.BootID, Stored: node.Annotations,
	}
	if described.Drained {
		described.Availability = availabilityCordoned
	}
	if readyCondition(node).Status != corev1.ConditionTrue {
		described.Down, described.Silent = "is not Ready", true
	}
	switch failure := machineConfigFailure(node); {
	case node.DeletionTimestamp != nil:
		described.Down = "is being deleted"
	case failure != "":
		described.Down = "has a machine-config update that is " + failure
	case machineConfigUpdate(node) != "":
		described.Busy = "is in a machine-config update"
	}
	return described
}

func (f *fleet) Reread(ctx context.Context, node fleetNode) (*fleetNode, error) {
	live, err := f.readNode(ctx, node.Name)
	if live.node == nil || live.node.UID != node.Native.UID {
		return nil, err
	}
	f.nodes.Expect(live.node.ResourceVersion)
	return new(f.describe(live.node)), nil
}

func (f *fleet) Edit(node fleetNode, values map[string]string, availability string) rolling.Write {
	live, next := node.Native, node.Native.DeepCopy()
	next.Spec.Unschedulable = availability == availabilityCordoned
	changes := specChanges(live, next)
	for key, value := range values {
		if metav1.SetMetaDataAnnotation(&next.ObjectMeta, key, value); value == "" {
			delete(next.Annotations, key)
		}
	}
	return rolling.Write{
		Changes: changes,
		Send: func(ctx context.Context) converge.Outcome {
			stored, outcome := f.patchNode(ctx, live, "", specPatch(live, next, nil))
			if outcome.Succeeded() {
				f.nodes.Expect(stored.ResourceVersion)
				*live = *stored // Reread made live for this turn alone, and Work must get the node as it is stored
			}
			return kube.RetryWhileUnavailable(outcome)
		},
		Predict: func(ctx context.Context) {
			before, _ := f.plannedNode(ctx, next.Name)
			f.predictNode(ctx, next.Name, nodeState{node: next, hasKubelet: before.hasKubelet || next.Status.NodeInfo.KubeletVersion != ""})
		},
	}
}

// checkTurn returns an error if a node, which may be nil, is no longer in the turn that it was in. Otherwise a caller that
// has been held up, and has lost the lock, could cordon a node that the next caller has finished.
func checkTurn(node fleetNode, live *corev1.Node) error {
	switch {
	case live == nil || live.UID != node.Native.UID:
		return errs.Conflict("the node has been removed or replaced")
	case live.Annotations[rolling.RecordKey] == "":
		return errs.Conflict("another writer has removed its annotation %s", rolling.RecordKey)
	default:
		return nil
	}
}

func (f *fleet) Drain(ctx context.Context, node fleetNode, opts *ensure.Options) (ensure.Report, error) {
	var unobservable error
	if f.spec.Reboots && node.Boot == "" {
		unobservable = errs.Refused("it reports no boot ID, so its reboot could not be seen; deselect it, or do not set Reboots")
		if !opts.DryRun {
			return ensure.Report{}, unobservable
		}
	}
	spec := f.spec.Drain
	spec.Node = node.Name
	// A maintenance itself heeds the other hazards of a drain, or runs them on every node alike.
	call := drainCall{drain: newDrain(ctx, f.client, spec), hazards: hazards{singleNode: hazardOfLockOut}}
	call.check = func(live *corev1.Node) error { return checkTurn(node, live) }
	result, err := call.run(ctx, opts)
	if node.Manager && !opts.DryRun {
		f.api.Refresh() // the check of the quorum that follows must not rest on a watch
	}
	return result.Report, errs.Join(err, unobservable)
}
