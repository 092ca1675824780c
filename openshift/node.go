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
	"github.com/ensure/ensure/internal/converge"
	"github.com/ensure/ensure/internal/errs"
)

// EnsureNode registers a node, or corrects the fields that the spec sets in an existing node. A node that
// EnsureNode registers is not Ready, and so gets no pods, until a kubelet reports for it.
//
// If the node is being deleted, the error matches [ensure.ErrRefused]. The report warns if a machine-config
// update is under way, if the call changes the labels or taints of a node that belongs to a Machine object, or if the call
// cordons or taints a control-plane node.
func EnsureNode(ctx context.Context, c *Client, spec NodeSpec, opts *ensure.Options) (NodeResult, error) {
	spec.Name = strings.ToLower(spec.Name)
	// Validate reports the problems of the quantities.
	call := nodeCall{session: newSession(c), spec: spec, resources: parseResources(new(errs.Problems), spec)}
	report, err := converge.Run(ctx, call.onNode(spec.Name), &call, opts)
	if report.Changed() && call.unwritten != nil {
		return NodeResult{Report: report, Node: call.unwritten}, err
	}
	return NodeResult{Report: report, Node: call.stored}, err
}

type nodeCall struct {
	*session
	spec      NodeSpec
	resources resources

	stored    *corev1.Node // from the latest read or write
	unwritten *corev1.Node // the node as planned; nil once a write has been sent

	// controllerWarnings are kept from plan to plan. After a write whose response was lost, the next plan
	// has no change left to warn of.
	controllerWarnings []string
}

func (n *nodeCall) Validate(problems *errs.Problems) { n.validate(problems, n.spec.Validate()) }

func (n *nodeCall) Plan(ctx context.Context, past converge.History) (plan converge.Plan, err error) {
	live, err := n.readNode(ctx, n.spec.Name)
	var next *corev1.Node
	switch n.stored = live.node; {
	case err != nil:
	case live.node == nil && n.spec.MustExist:
		live = nodeState{node: blankNode(n.spec.Name), hasKubelet: true}
		plan, next, err = n.planUpdate(live)
		plan.Missing = errNoNode(n.spec.Name)
	case live.node == nil:
		plan, next, err = n.planCreation(ctx)
	case live.node.DeletionTimestamp != nil:
		err = errs.Refused("the node is being deleted, and is held by the finalizers %v; RemoveNode waits until it is gone", live.node.Finalizers)
	default:
		plan, next, err = n.planUpdate(live)
	}
	if !past.Sent() {
		n.unwritten = next
	}
	plan.LastWarnings = n.controllerWarnings
	if len(plan.Steps) > 0 {
		plan.Predict = func(ctx context.Context) { n.predictWritten(ctx, next, live.hasKubelet) }
	}
	return plan, err
}

// planCreation also returns the node as it would be.
func (n *nodeCall) planCreation(ctx context.Context) (converge.Plan, *corev1.Node, error) {
	resources, warnings, err := n.resources.withMachineDefaults(ctx, n.spec.Name)
	if err != nil {
		return converge.Plan{}, nil, err
	}
	blank := blankNode(n.spec.Name)
	node, err := edited(blank, n.spec, resources)
	if err != nil {
		return converge.Plan{}, nil, err
	}
	warnings = append(warnings, yieldToNodeController(blank, node, n.spec)...)
	// Without this condition the controller lifts the not-ready taint at once, and for the next
	// minute pods are bound to a node that cannot run them.
	now := metav1.Now().Rfc3339Copy()
	node.Status.Conditions = []corev1.NodeCondition{{
		Type: corev1.NodeReady, Status: corev1.ConditionFalse, Reason: "AwaitingKubelet", Message: "No kubelet has reported yet.",
		LastHeartbeatTime: now, LastTransitionTime: now,
	}}

	changes := append(specChanges(blank, node), statusChanges(blank, node)...)
	for i := range changes {
		changes[i].Action, changes[i].Before = ensure.Created, ""
	}
	return converge.Plan{Steps: []converge.Step{{
		Name: "create", Action: ensure.Created, Changes: changes, Warnings: warnings,
		Confirm: func() bool { return n.stored != nil && createdAs(n.stored, node, specChanges(blank, node)) },
		Write: func(ctx context.Context) converge.Outcome {
			stored := new(corev1.Node)
			return n.afterWrite(n.api.Write(ctx, http.MethodPost, nodeTarget(""), node, stored), stored, changes)
		},
	}}}, node, nil
}

// createdAs reports whether the stored node is the node that was sent, and was not registered meanwhile by its
// kubelet or by another writer. A kubelet replaces the Ready condition, but keeps labels, annotations and taints.
func createdAs(stored, sent *corev1.Node, metadata []ensure.Change) bool {
	has, had := readyCondition(stored), readyCondition(sent)
	if has.Reason == had.Reason {
		return has.LastHeartbeatTime.Equal(&had.LastHeartbeatTime)
	}
	return len(metadata) > 0 && len(unmet(stored, metadata)) == 0
}

// planUpdate also returns the node as it would be.
func (n *nodeCall) planUpdate(state nodeState) (plan converge.Plan, next *corev1.Node, err error) {
	live := state.node
	if next, err = edited(live, n.spec, n.resources); err != nil {
		return plan, nil, err
	}
	if state.hasKubelet {
		plan.Warnings = yieldToKubelet(live, next, n.resources)
	} else {
		plan.Warnings = yieldToNodeController(live, next, n.spec)
	}
	if len(n.controllerWarnings) == 0 {
		n.controllerWarnings = editHazards(live, next).on(live)
	}

	// The server ignores a status that is written to the node itself, so these are two writes. The status
	// goes first, so that the capacity is right before any uncordon.
	plan.Steps = slices.Concat(
		n.step(live, "status", statusChanges(live, next), statusPatch(live, next, state.raw)),
		n.step(live, "", specChanges(live, next), specPatch(live, next, state.raw)))
	return plan, next, nil
}

// step returns the write for the changes, if there are any.
func (n *nodeCall) step(live *corev1.Node, subresource string, changes []ensure.Change, patch nodePatch) []converge.Step {
	if len(changes) == 0 {
		return nil
	}
	step := converge.Step{Name: strings.TrimSpace("patch " + subresource), Action: ensure.Updated, Changes: changes, Versioned: true}
	// A patch also stops being planned when the node is deleted, or when a kubelet takes over its fields.
	step.Confirm = func() bool { return n.stored != nil && n.stored.UID == live.UID && len(unmet(n.stored, changes)) == 0 }
	step.Write = func(ctx context.Context) converge.Outcome {
		stored, outcome := n.patchNode(ctx, n.stored, subresource, patch)
		return n.afterWrite(outcome, stored, changes)
	}
	for _, change := range changes {
		if change.Action != ensure.Removed && strings.HasSuffix(change.Path, ":"+string(corev1.TaintEffectNoExecute)+"]") {
			step.Warnings = append(step.Warnings, change.Path+" evicts the pods that do not tolerate it, without regard to disruption budgets")
		}
	}
	return []converge.Step{step}
}

// afterWrite keeps the node that the server returned. It adds a warning for each change that the server did not
// store as it was sent.
func (n *nodeCall) afterWrite(outcome converge.Outcome, stored *corev1.Node, changes []ensure.Change) converge.Outcome {
	if n.unwritten = nil; !outcome.Succeeded() {
		return outcome
	}
	n.stored = stored
	for _, change := range unmet(stored, changes) {
		outcome.Warnings = append(outcome.Warnings, fmt.Sprintf(
			"the server stored %s as %s instead of %s, so every call will write it again; look for a mutating admission webhook",
			change.Path, cmp.Or(change.Before, "unset"), cmp.Or(change.After, "unset")))
	}
	return outcome
}
