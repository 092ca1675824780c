package openshift

import (
	"cmp"
	"context"
	"slices"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/ensure/ensure/internal/planned"
)

// This file lets a dry run see what the earlier calls of its batch would have written. Outside a run of several
// calls nothing is stored, and nothing is found.

// predictNode records a node as it would be. A state without a node is a removal.
func (s *session) predictNode(ctx context.Context, name string, state nodeState) {
	planned.Put(ctx, s.api.Server(), name, &nodeState{node: state.node.DeepCopy(), hasKubelet: state.hasKubelet})
}

// plannedNode returns a copy, because the node may end up in a result that the user modifies.
func (s *session) plannedNode(ctx context.Context, name string) (nodeState, bool) {
	state, ok := planned.Get[nodeState](ctx, s.api.Server(), name)
	if !ok {
		return nodeState{}, false
	}
	return nodeState{node: state.node.DeepCopy(), hasKubelet: state.hasKubelet}, true
}

// withPlannedNodes returns a list of nodes as it would be, sorted by name. The caller must not modify the nodes.
func (s *session) withPlannedNodes(ctx context.Context, live []*corev1.Node) []*corev1.Node {
	states := make([]nodeState, len(live))
	for i, node := range live {
		states[i].node = node
	}
	var nodes []*corev1.Node
	for _, state := range planned.Over(ctx, s.api.Server(), states, func(state nodeState) string { return state.node.Name }) {
		if state.node != nil {
			nodes = append(nodes, state.node)
		}
	}
	slices.SortFunc(nodes, func(a, b *corev1.Node) int { return cmp.Compare(a.Name, b.Name) })
	return nodes
}

// predictWritten records a node that EnsureNode would write, with what the server and the node controller
// then change in it.
func (s *session) predictWritten(ctx context.Context, node *corev1.Node, hasKubelet bool) {
	node = node.DeepCopy()
	if len(node.Status.Allocatable) == 0 {
		node.Status.Allocatable = node.Status.Capacity.DeepCopy()
	}
	for _, label := range copiedLabels {
		_, hasCopy := node.Labels[label.beta]
		if value, ok := node.Labels[label.stable]; ok && hasCopy {
			node.Labels[label.beta] = value
		}
	}
	s.predictNode(ctx, node.Name, nodeState{node: node, hasKubelet: hasKubelet})
}

// predictDrained records that a node would be cordoned, and that the pods would be gone.
func (s *session) predictDrained(ctx context.Context, state nodeState, pods []*corev1.Pod) {
	state.node = cordoned(state.node)
	s.predictNode(ctx, state.node.Name, state)
	for _, pod := range pods {
		planned.Put[corev1.Pod](ctx, s.api.Server(), podName(pod), nil)
	}
}

func (s *session) isPlannedAway(ctx context.Context, pod *corev1.Pod) bool {
	_, evicted := planned.Get[corev1.Pod](ctx, s.api.Server(), podName(pod))
	return evicted
}

// predictAwaited records a node as it would be when a wait that is not over yet has ended. Only a kubelet
// can make a node Ready, and a missing node is assumed to be registered by its kubelet.
func (s *session) predictAwaited(ctx context.Context, wait NodeWait, seen *corev1.Node) {
	node := blankNode(wait.Name)
	if seen != nil {
		node = seen.DeepCopy()
	}
	if !wait.OnlyExists {
		others := slices.DeleteFunc(node.Status.Conditions, isReadyCondition)
		node.Status.Conditions = slices.Concat(others, []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}})
	}
	if wait.MachineConfigDone {
		finishMachineConfigUpdate(node)
	}
	s.predictNode(ctx, wait.Name, nodeState{node: node, hasKubelet: true})
}

// predictApproved records the approvals. A kubelet registers its node before it requests a serving certificate,
// so a wait for that request also predicts the node.
func (s *session) predictApproved(ctx context.Context, v review, decided verdict) {
	if v.spec.WaitForServing && decided.refusal == nil && !v.joined && !slices.ContainsFunc(v.requests, certificateRequest.serving) {
		s.predictAwaited(ctx, NodeWait{Name: v.spec.Node, OnlyExists: true}, v.node)
	}
	for _, request := range decided.approve {
		approved := request.DeepCopy()
		approved.Status.Conditions = append(approved.Status.Conditions, request.approvalCondition())
		planned.Put(ctx, s.api.Server(), approved.Name, approved)
	}
}

// withPlannedApproval returns the request as it would be. The caller must not modify the result.
func (s *session) withPlannedApproval(ctx context.Context, live *certificatesv1.CertificateSigningRequest) *certificatesv1.CertificateSigningRequest {
	if approved, ok := planned.Get[certificatesv1.CertificateSigningRequest](ctx, s.api.Server(), live.Name); ok {
		return approved
	}
	return live
}
