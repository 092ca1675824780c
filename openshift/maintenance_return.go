package openshift

import (
	"context"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/converge"
	"github.com/ensure/ensure/openshift/internal/kube"
)

func (f *fleet) AwaitReturn(ctx context.Context, node fleetNode, boot string, opts *ensure.Options) (ensure.Report, error) {
	if opts.DryRun && node.Down == "" {
		return ensure.Report{}, nil // only Work, which a dry run does not call, could take the node down
	}
	wait := NodeWait{Name: node.Name, MachineConfigDone: true}
	if f.spec.Reboots {
		wait.PreviousBootID = boot
	}
	waiter := nodeReturn{nodeWaitCall: nodeWaitCall{session: newWaitingSession(f.client), wait: wait}, fleet: f, node: node}
	waiter.pods = waiter.podsOf(node.Name)
	defer waiter.api.Close()
	call := waiter.onNode(node.Name)
	call.Timeout = f.spec.ReturnTimeout
	return converge.Run(ctx, call, &waiter, opts)
}

// nodeReturn waits for a node after Work. A node reads Ready for most of a minute after its kubelet has stopped, so
// the wait also needs a sign of life: a new boot ID or, failing that, a renewal of the kubelet's Lease.
type nodeReturn struct {
	nodeWaitCall
	fleet *fleet
	node  fleetNode
	pods  nodePods

	renewed *metav1.MicroTime // at the first read of the Lease
}

func (r *nodeReturn) Plan(ctx context.Context, past converge.History) (converge.Plan, error) {
	converge.BeginWait(ctx) // Work may have restarted the API server
	return r.planWait(past, func() (converge.Plan, error) { return r.plan(ctx, past) }, func(converge.Plan) bool { return false })
}

func (r *nodeReturn) plan(ctx context.Context, past converge.History) (converge.Plan, error) {
	plan, err := r.awaitKubelet(ctx, past)
	if err == nil && !plan.Wait.Pending() && isControlPlane(r.seen) {
		plan.Wait.Text, err = r.awaitEtcd(ctx)
	}
	return plan, err
}

// awaitEtcd returns "" once the node's etcd is Ready, or if no static pod runs etcd there. A kubelet is Ready
// before etcd has rejoined its quorum.
func (r *nodeReturn) awaitEtcd(ctx context.Context) (status string, _ error) {
	pods, err := r.pods.read(ctx)
	for _, pod := range pods {
		if isMirror(pod) && pod.Name == "etcd-"+r.wait.Name && !isReady(pod) {
			status = "the pod " + podName(pod) + " is not Ready"
		}
	}
	return status, err
}

func (r *nodeReturn) awaitKubelet(ctx context.Context, past converge.History) (converge.Plan, error) {
	plan, err := r.nodeWaitCall.Plan(ctx, past)
	if plan.LastWarnings = nil; err == nil {
		err = checkTurn(r.node, r.seen)
	}
	if err != nil || plan.Wait.Pending() || r.wait.PreviousBootID != "" || r.seen.Status.NodeInfo.KubeletVersion == "" {
		return plan, err
	}
	if !r.fleet.leasesDenied.Load() {
		if plan.Wait.Text, err = r.awaitRenewal(ctx); !kube.LacksRight(err) {
			return plan, err
		}
		r.fleet.leasesDenied.Store(true)
	}
	plan.Warnings = []string{"the node was taken to be back because it reads Ready, as it does for most of a minute after its kubelet stops; " +
		"allow get on the leases in " + corev1.NamespaceNodeLease + ", so that the call can wait for the kubelet's heartbeat"}
	return plan, nil
}

// awaitRenewal returns "" once the kubelet has renewed its Lease, or if the node has no Lease.
func (r *nodeReturn) awaitRenewal(ctx context.Context) (status string, _ error) {
	var lease coordinationv1.Lease
	if _, err := r.api.Follow(ctx, leaseTarget(corev1.NamespaceNodeLease, r.wait.Name), &lease); err != nil {
		return "", err
	}
	if r.renewed == nil {
		r.renewed = lease.Spec.RenewTime
	}
	if r.renewed == nil || lease.Spec.RenewTime != nil && !lease.Spec.RenewTime.Equal(r.renewed) {
		return "", nil
	}
	return "its kubelet has not renewed its Lease since the work ended", nil
}
