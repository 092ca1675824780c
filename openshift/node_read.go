package openshift

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/errs"
	"github.com/ensure/ensure/openshift/internal/kube"
)

// NodeResult is the outcome of a call on a node.
type NodeResult struct {
	ensure.Report

	// Node is the node after the call. After a dry run of [EnsureNode] it is the node as it would be, and
	// after [RemoveNode] it is the node before its removal. It is nil if the node does not exist.
	Node *corev1.Node `json:"-"`
}

func nodeTarget(name string) kube.Target { return kube.Target{Resource: "nodes", Name: name} }

// validateNodeName accepts upper case, since every call lower-cases the name.
func validateNodeName(problems *errs.Problems, field, name string) {
	if name = strings.ToLower(name); len(validation.IsDNS1123Subdomain(name)) > 0 {
		problems.Add(field, "%q must be a DNS name of up to 253 letters, digits, hyphens and dots, with no final dot", name)
	}
}

// nodeState is what a read of a node has found.
type nodeState struct {
	node *corev1.Node // nil if the node does not exist
	raw  kube.Object  // the server's JSON, which may have fields that the Go type lacks; nil for a planned node

	// hasKubelet means that a kubelet has reported for the node at least once. The node's conditions do not
	// tell, as a controller writes them too.
	hasKubelet bool
}

func (s *session) readNode(ctx context.Context, name string) (nodeState, error) {
	return s.readNodeBy(ctx, s.api.Get, name)
}

// followNode is readNode for a wait. It may return the previous read again, until a watch has told of a change.
func (s *session) followNode(ctx context.Context, name string) (nodeState, error) {
	return s.readNodeBy(ctx, s.api.Follow, name)
}

func (s *session) readNodeBy(ctx context.Context, get func(context.Context, kube.Target, runtime.Object) (kube.Object, error), name string) (nodeState, error) {
	if state, ok := s.plannedNode(ctx, name); ok {
		return state, nil
	}
	node := new(corev1.Node)
	raw, err := get(ctx, nodeTarget(name), node)
	if raw == nil {
		return nodeState{}, err
	}
	return nodeState{node: node, raw: raw, hasKubelet: node.Status.NodeInfo.KubeletVersion != ""}, nil
}

func blankNode(name string) *corev1.Node {
	return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}
}

func errNoNode(name string) error {
	return errs.NotFound(nodeKind, name, "there is no such node; start its kubelet, or register it with EnsureNode")
}

func isReadyCondition(c corev1.NodeCondition) bool { return c.Type == corev1.NodeReady }

func readyCondition(node *corev1.Node) corev1.NodeCondition {
	conditions := node.Status.Conditions
	if i := slices.IndexFunc(conditions, isReadyCondition); i >= 0 {
		return conditions[i]
	}
	return corev1.NodeCondition{Status: corev1.ConditionUnknown}
}
