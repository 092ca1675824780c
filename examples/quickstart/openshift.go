package main

import (
	"context"
	"io"

	corev1 "k8s.io/api/core/v1"

	"github.com/ensure/ensure/openshift"
	"github.com/ensure/ensure/openshift/openshifttest"
)

// tourOpenShift registers a node, and then changes it.
func tourOpenShift(ctx context.Context, out io.Writer) error {
	server := openshifttest.NewServer()
	defer server.Close()
	client := server.Client() // for a real cluster, use openshift.NewClient

	spec := openshift.NodeSpec{Name: "worker-1", HostIP: "192.0.2.3", CPU: "4", Memory: "16Gi"}
	node, err := openshift.EnsureNode(ctx, client, spec, nil)
	if err := show(out, "OpenShift: register a node", node, err); err != nil {
		return err
	}
	spec.Memory, spec.Taints = "16384Mi", []corev1.Taint{{Key: "gpu", Effect: corev1.TaintEffectNoSchedule}}
	node, err = openshift.EnsureNode(ctx, client, spec, nil)
	return show(out, "OpenShift: taint it, and spell its memory another way", node, err)
}
