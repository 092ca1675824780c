package openshift

import (
	"cmp"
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

// EnsureNode registers a node, or corrects the fields of one that the spec gives. A node that it
// registers is not Ready, and so gets no pods, until a kubelet reports for it.
//
// A node that is being deleted is [ensure.ErrRefused]. The report warns if a machine-config update is under
// way, if the call changes the labels or taints of a node that a Machine backs, or if it cordons or taints a
// control-plane node.
func EnsureNode(ctx context.Context, c *Client, spec NodeSpec, opts *ensure.Options) (NodeResult, error) {
	spec.Name = strings.ToLower(spec.Name)
	call := nodeCall{session: newSession(c), spec: spec}
	report, err := call.run(ctx, nodeResource(spec.Name), &call, opts)
	report.Warnings = append(report.Warnings, call.altered...)
	if report.DryRun {
		return NodeResult{Report: report, Node: call.planned}, err
	}
	return NodeResult{Report: report, Node: call.stored}, err
}

type nodeCall struct {
	*session
	spec NodeSpec

	resources       resources
	stored, planned *corev1.Node
	altered         []string // warnings of values that the server did not store as they were sent
}

func (n *nodeCall) Validate(context.Context) error {
	var faults fault.List
	n.validate(&faults)
	n.spec.validate(&faults)
	n.resources = parseResources(&faults, n.spec)
	return faults.Err(ensure.ErrInvalid)
}

func (n *nodeCall) Plan(ctx context.Context) (plan converge.Plan, err error) {
	var sent kube.Object
	switch n.stored, sent, err = n.nodeAsSent(ctx, n.spec.Name); {
	case err != nil:
		return plan, err
	case n.stored == nil && n.spec.MustExist:
		plan, err = n.planUpdate(n.blank(), nil, true)
		plan.Missing = errNoNode()
		return plan, err
	case n.stored == nil:
		return n.planCreation(ctx)
	case n.stored.DeletionTimestamp != nil:
		return plan, fault.New(ensure.ErrRefused, "it is being deleted, held by the finalizers %v; wait for that with RemoveNode", n.stored.Finalizers)
	default:
		return n.planUpdate(n.stored, sent, hasKubelet(n.stored))
	}
}

func (n *nodeCall) blank() *corev1.Node {
	return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: n.spec.Name}}
}

func (n *nodeCall) planCreation(ctx context.Context) (converge.Plan, error) {
	resources, warnings, err := n.resources.withMachineDefaults(ctx, n.spec.Name)
	if err != nil {
		return converge.Plan{}, err
	}
	blank := n.blank()
	node, err := edited(blank, n.spec, resources)
	if err != nil {
		return converge.Plan{}, err
	}
	warnings = append(warnings, yieldToNodeController(blank, node, n.spec)...)
	// Without this condition the controller lifts the not-ready taint at once, and for the next
	// minute pods are bound to a node that cannot run them.
	now := metav1.Now().Rfc3339Copy()
	node.Status.Conditions = []corev1.NodeCondition{{
		Type: corev1.NodeReady, Status: corev1.ConditionFalse, Reason: "AwaitingKubelet", Message: "No kubelet has reported yet.",
		LastHeartbeatTime: now, LastTransitionTime: now,
	}}
	n.planned = node

	changes := append(specChanges(blank, node), statusChanges(blank, node)...)
	for i := range changes {
		changes[i].Action, changes[i].Before = ensure.Created, ""
	}
	return converge.Plan{Steps: []converge.Step{{
		Name: "create", Action: ensure.Created, Changes: changes, Warnings: warnings,
		Confirm: func() bool { return n.stored != nil && createdAs(n.stored, node, specChanges(blank, node)) },
		Write: func(ctx context.Context) error {
			stored := new(corev1.Node)
			if err := n.api.Write(ctx, http.MethodPost, nodeTarget(""), node, stored); err != nil {
				return err
			}
			n.stored = stored
			n.warnIfAltered(changes)
			return nil
		},
	}}}, nil
}

// createdAs reports whether a stored node is the one that was sent, and not one that its kubelet or another
// writer has registered meanwhile. A kubelet replaces the Ready condition, but keeps labels and the like.
func createdAs(stored, sent *corev1.Node, metadata []ensure.Change) bool {
	has, had := readyCondition(stored), readyCondition(sent)
	if has.Reason == had.Reason {
		return has.LastHeartbeatTime.Equal(&had.LastHeartbeatTime)
	}
	return len(metadata) > 0 && len(unmet(stored, metadata)) == 0
}

func (n *nodeCall) planUpdate(live *corev1.Node, sent kube.Object, kubelet bool) (plan converge.Plan, err error) {
	next, err := edited(live, n.spec, n.resources)
	if err != nil {
		return plan, err
	}
	if kubelet {
		plan.Warnings = yieldToKubelet(live, next, n.resources)
	} else {
		plan.Warnings = yieldToNodeController(live, next, n.spec)
	}
	n.planned = next
	// After a write whose reply was lost, the next plan has no change left to warn of.
	if len(n.controllerWarnings) == 0 {
		n.controllerWarnings = editHazards(live, next).on(live)
	}

	// The node ignores a status that is written to it, so these are two writes. The status goes first,
	// so that its capacity is right before any uncordon.
	plan.Steps = slices.Concat(
		n.step(live, "status", statusChanges(live, next), statusPatch(live, next, sent)),
		n.step(live, "", specChanges(live, next), specPatch(live, next, sent)))
	return plan, nil
}

// step returns the write for the changes, if there are any.
func (n *nodeCall) step(live *corev1.Node, subresource string, changes []ensure.Change, patch nodePatch) []converge.Step {
	if len(changes) == 0 {
		return nil
	}
	step := converge.Step{Name: strings.TrimSpace("patch " + subresource), Action: ensure.Updated, Changes: changes, Versioned: true}
	// A patch also stops being planned when the node is deleted, or when a kubelet takes over its fields.
	step.Confirm = func() bool { return n.stored != nil && n.stored.UID == live.UID && len(unmet(n.stored, changes)) == 0 }
	step.Write = func(ctx context.Context) (err error) {
		if n.stored, err = n.patchNode(ctx, n.stored, subresource, patch); err == nil {
			n.warnIfAltered(changes)
		}
		return err
	}
	for _, change := range changes {
		if change.Action != ensure.Removed && strings.HasSuffix(change.Path, ":"+string(corev1.TaintEffectNoExecute)+"]") {
			step.Warnings = append(step.Warnings, change.Path+" evicts the pods that do not tolerate it, without regard to disruption budgets")
		}
	}
	return []converge.Step{step}
}

// warnIfAltered compares the server's response to a write with the changes that were sent.
func (n *nodeCall) warnIfAltered(changes []ensure.Change) {
	for _, change := range unmet(n.stored, changes) {
		n.altered = append(n.altered, fmt.Sprintf("the server stored %s as %s instead of %s, so every call will write it again; look for a mutating admission webhook",
			change.Path, cmp.Or(change.Before, "unset"), cmp.Or(change.After, "unset")))
	}
}
