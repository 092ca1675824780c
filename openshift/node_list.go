package openshift

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/ensure/ensure/internal/converge"
	"github.com/ensure/ensure/internal/errs"
	"github.com/ensure/ensure/openshift/internal/kube"
)

// ListNodes returns the nodes that a label selector matches, as they were at one moment, sorted by name. The selector is
// as for `oc get nodes -l`, such as "node-role.kubernetes.io/worker,zone in (a,b)". Empty means every node.
//
// It reads 500 nodes a request. If the selector is malformed, the error matches
// [github.com/ensure/ensure.ErrInvalid], and no request is sent.
func ListNodes(ctx context.Context, c *Client, selector string) ([]corev1.Node, error) {
	s := newSession(c)
	var problems errs.Problems
	s.validate(&problems, nil)
	wanted := parseSelector(&problems, "selector", selector)

	var nodes []corev1.Node
	err := converge.Inspect(ctx, converge.Call{Kind: "openshift nodes"}, problems.Err(), func(ctx context.Context) error {
		live, _, err := kube.List(ctx, s.api, nodesQuery(selector), kube.Decode[corev1.Node])
		if err != nil {
			return err
		}
		for _, node := range s.withPlannedNodes(ctx, live) {
			if wanted.Matches(labels.Set(node.Labels)) {
				nodes = append(nodes, *node.DeepCopy())
			}
		}
		return nil
	})
	return nodes, err
}

func nodesQuery(selector string) kube.Query {
	const pageSize = 500
	return kube.Query{Target: nodeTarget(""), Labels: selector, PageSize: pageSize}
}

// parseSelector returns a selector that matches nothing if it adds a problem.
func parseSelector(problems *errs.Problems, field, text string) labels.Selector {
	selector, err := labels.Parse(text)
	if err != nil {
		problems.Add(field, "%q is not a label selector such as \"role=web,zone in (a,b)\": %v", text, err)
		return labels.Nothing()
	}
	return selector
}
