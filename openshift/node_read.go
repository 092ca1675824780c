package openshift

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/old/fault"
	"github.com/ensure/ensure/openshift/internal/kube"
)

// NodeResult is the outcome of a call on a node.
type NodeResult struct {
	ensure.Report

	// Node is the node afterwards, or as a dry run of [EnsureNode] would make it, or as it was before
	// its removal. It is nil if there is none.
	Node *corev1.Node `json:"-"`
}

func nodeTarget(name string) kube.Target { return kube.Target{Resource: "nodes", Name: name} }

func nodeResource(name string) string { return strings.TrimSpace("openshift node " + name) }

func validateNodeName(faults *fault.List, field, name string) {
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		faults.Addf("%s %q must be a DNS name of up to 253 letters, digits, hyphens and dots, with no final dot", field, name)
	}
}

// node returns nil if there is none.
func (s *session) node(ctx context.Context, name string) (*corev1.Node, error) {
	node, _, err := s.nodeAsSent(ctx, name)
	return node, err
}

// nodeAsSent also returns the node's JSON, which may have fields that the Go type lacks.
func (s *session) nodeAsSent(ctx context.Context, name string) (*corev1.Node, kube.Object, error) {
	node := new(corev1.Node)
	raw, err := s.api.Get(ctx, nodeTarget(name), node)
	if raw == nil {
		return nil, nil, err
	}
	return node, raw, nil
}

func errNoNode() error {
	return fault.New(ensure.ErrNotFound, "there is no such node; its kubelet or EnsureNode registers it")
}

// hasKubelet reports whether a kubelet has ever reported for the node, which may be nil.
// Conditions do not tell, as a controller writes them too.
func hasKubelet(node *corev1.Node) bool {
	return node != nil && node.Status.NodeInfo.KubeletVersion != ""
}

func readyCondition(node *corev1.Node) corev1.NodeCondition {
	conditions := node.Status.Conditions
	if i := slices.IndexFunc(conditions, func(c corev1.NodeCondition) bool { return c.Type == corev1.NodeReady }); i >= 0 {
		return conditions[i]
	}
	return corev1.NodeCondition{Status: corev1.ConditionUnknown}
}
