package openshift

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/old/converge"
	"github.com/ensure/ensure/internal/old/fault"
	"github.com/ensure/ensure/openshift/internal/kube"
)

// NodeRemoval names a node to delete.
type NodeRemoval struct {
	_ [0]func()

	// Name is required.
	Name string

	// Drain has the node drained first, as by [EnsureDrained]. Its Node may be left empty.
	Drain *DrainSpec

	// Force consents to deleting a node that still runs pods. Those are then deleted about a minute
	// later, without regard to their budgets or grace periods. It is the way for a host that is gone.
	Force bool
}

// RemoveNode deletes a node. While that runs pods other than static ones and those of DaemonSets, it is
// [ensure.ErrRefused] unless the removal sets Drain or Force. A node that is missing is [ensure.Unchanged].
// Only Drain cordons the node, and so rules out a pod that is bound just as it is deleted.
//
// It waits for any finalizers, and for an API server that becomes unavailable during the call, until the context's
// deadline or else for 10 minutes. A kubelet that is still running registers again only when it is restarted.
//
// The report warns if a Machine backs the node, a machine-config update is under way, or the node is
// part of the control plane.
func RemoveNode(ctx context.Context, c *Client, removal NodeRemoval, opts *ensure.Options) (NodeResult, error) {
	removal.Name = strings.ToLower(removal.Name)
	call := nodeRemovalCall{session: newSession(c), removal: removal}
	if removal.Drain != nil {
		call.drain = newDrain(ctx, call.session, *removal.Drain)
	}
	report, err := call.run(asWait(ctx, opts), nodeResource(removal.Name), &call, opts)
	if call.drain != nil {
		err = call.drain.conclude(report, err)
	}
	return NodeResult{Report: report, Node: call.target}, err
}

type nodeRemovalCall struct {
	*session
	removal NodeRemoval
	drain   *drain // nil unless asked for

	target  *corev1.Node
	deleted bool // by this call, as far as it can tell
}

func (r *nodeRemovalCall) Validate(context.Context) error {
	var faults fault.List
	r.validate(&faults)
	validateNodeName(&faults, "Name", r.removal.Name)
	if drain := r.removal.Drain; drain != nil {
		drain.validateParallelism(&faults)
		if drain.Node != "" && !strings.EqualFold(drain.Node, r.removal.Name) {
			faults.Addf("Drain.Node %q is not Name", drain.Node)
		}
		if r.removal.Force {
			faults.Addf("set Drain or Force, not both")
		}
	}
	return faults.Err(ensure.ErrInvalid)
}

func (r *nodeRemovalCall) Plan(ctx context.Context) (plan converge.Plan, err error) {
	node, err := r.node(ctx, r.removal.Name)
	switch {
	case err != nil, node == nil:
		return plan, err
	case r.target != nil && node.UID != r.target.UID:
		return r.planReplaced()
	}
	r.target, r.controllerWarnings = node, removalHazards.on(node)
	if node.DeletionTimestamp != nil {
		held := fmt.Sprintf("the node is being deleted, and is held by the finalizers %v", node.Finalizers)
		return converge.Plan{Warnings: []string{held}, Remaining: func() string { return held }}, nil
	}

	if r.drain != nil {
		plan, err = r.planDrain(ctx, node)
	} else if !r.removal.Force {
		err = r.checkEmpty(ctx, node)
	}
	if err != nil {
		return plan, err
	}
	return r.withDeletion(plan, node), nil
}

// planReplaced spares a node that has registered under the name since the call began.
func (r *nodeRemovalCall) planReplaced() (converge.Plan, error) {
	const replaced = "a new node has registered under the name, and stays"
	if !r.deleted {
		return converge.Plan{}, fault.New(ensure.ErrConflict, replaced)
	}
	return converge.Plan{Warnings: []string{replaced}}, nil
}

func (r *nodeRemovalCall) planDrain(ctx context.Context, node *corev1.Node) (converge.Plan, error) {
	plan, err := r.drain.plan(ctx, node)
	if late := r.drain.latecomers; err == nil && plan.Remaining == nil && len(late) > 0 {
		return plan, fault.New(ensure.ErrRefused, "pods arrived in spite of the cordon (%s); move them, or set Force", strings.Join(late, ", "))
	}
	return plan, err
}

func (r *nodeRemovalCall) checkEmpty(ctx context.Context, node *corev1.Node) error {
	pods, err := r.pods(ctx, node.Name)
	if err != nil {
		return err
	}
	// With every consent, a drain would evict just the pods that are at stake.
	t, err := newDrain(ctx, r.session, DrainSpec{IgnoreDaemonSets: true, DeleteEmptyDirData: true, Force: true}).triage(ctx, pods)
	var running []string
	for _, pod := range slices.Concat(t.evict, t.leaving) {
		if !finished(pod) {
			running = append(running, podName(pod))
		}
	}
	if len(running) > 0 {
		return fault.New(ensure.ErrRefused, "it runs pods (%s); set Drain to move them first, or Force", strings.Join(running, ", "))
	}
	return err
}

// withDeletion ends the plan with the deletion, which waits for whatever else remains of it.
func (r *nodeRemovalCall) withDeletion(plan converge.Plan, node *corev1.Node) converge.Plan {
	draining := plan.Remaining != nil
	step := converge.Step{
		Name: "delete", Action: ensure.Removed, Changes: []ensure.Change{{Path: "node", Action: ensure.Removed, Before: node.Name}},
		Write: func(ctx context.Context) error {
			if draining {
				return converge.ErrPostponed
			}
			options := metav1.NewPreconditionDeleteOptions(string(node.UID))
			if len(node.Finalizers) > 0 { // or the server would accept this deletion after another caller's, too
				options.Preconditions.ResourceVersion = &node.ResourceVersion
			}
			err := r.api.Write(ctx, http.MethodDelete, nodeTarget(node.Name), options, nil)
			r.deleted = r.deleted || err == nil || converge.IsUnclear(err)
			if r.drain != nil { // a webhook that guards nodes may have been among the evicted pods
				return kube.Outlast(err)
			}
			return err
		},
	}
	if r.removal.Force {
		step.Warnings = []string{"any pods of the node are deleted without regard to their budgets"}
	}
	if hasKubelet(node) && readyCondition(node).Status != corev1.ConditionUnknown {
		step.Warnings = append(step.Warnings, "its kubelet is still reporting, and registers again only when it is restarted")
	}
	plan.Steps = append(plan.Steps, step)
	if !draining {
		plan.Remaining = func() string { return "the node has not been seen to go" }
	}
	return plan
}
