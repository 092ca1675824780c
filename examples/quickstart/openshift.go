package main

import (
	"context"
	"io"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ensure/ensure/openshift"
	"github.com/ensure/ensure/openshift/openshifttest"
)

// tourOpenShift reboots each node of a cluster in turn, and then finds that nothing is left to do.
func tourOpenShift(ctx context.Context, out io.Writer) error {
	server := openshifttest.NewServer()
	defer server.Close()
	client := server.Client() // for a real cluster, use openshift.NewClient
	if err := server.Put(readyNode("worker-1"), readyNode("worker-2"), podOn("worker-1")); err != nil {
		return err
	}

	spec := openshift.MaintenanceSpec{
		ID:      "kernel-6.12",
		Reboots: true,
		Work: func(_ context.Context, node *corev1.Node) error { // on a real cluster, patch and reboot the node
			node.Status.NodeInfo.BootID = "second"
			return server.Put(node)
		},
	}
	for _, title := range []string{"drain and reboot every node, one at a time", "the same maintenance again"} {
		result, err := openshift.EnsureMaintained(ctx, client, spec, nil)
		if err := show(out, "OpenShift: "+title, result, err); err != nil {
			return err
		}
	}
	return nil
}

func readyNode(name string) *corev1.Node {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}
	node.Status.NodeInfo.BootID = "first"
	node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
	return node
}

func podOn(node string) *corev1.Pod {
	owner := metav1.OwnerReference{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: "web", Controller: new(true)}
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web-7d4b9", OwnerReferences: []metav1.OwnerReference{owner}},
		Spec:       corev1.PodSpec{NodeName: node},
	}
}
