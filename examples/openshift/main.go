// Openshift takes a node from registration to retirement, on an in-memory API server.
package main

import (
	"context"
	"fmt"
	"io"
	"os"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/openshift"
	"github.com/ensure/ensure/openshift/openshifttest"
)

func main() {
	if err := run(context.Background(), os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(ctx context.Context, out io.Writer) error {
	server := openshifttest.NewServer()
	defer server.Close()
	client := server.Client() // for a real cluster, use openshift.NewClient(openshift.ClientConfig{})
	show := func(title string, report ensure.Report, err error) error {
		fmt.Fprintf(out, "# %s\n%s\n", title, report.Diff())
		return err
	}

	spec := openshift.NodeSpec{
		Name: "worker-1", HostIP: "192.0.2.1", CPU: "4", Memory: "16Gi",
		Labels: map[string]string{"topology.kubernetes.io/zone": "a"},
	}
	node, err := openshift.EnsureNode(ctx, client, spec, nil)
	if err := show("Register the node", node.Report, err); err != nil {
		return err
	}

	if err := playKubelet(server, node.Node); err != nil {
		return err
	}
	if _, err := openshift.WaitForNode(ctx, client, openshift.NodeWait{Name: spec.Name}, nil); err != nil {
		return err
	}
	spec.CPU, spec.Taints = "8", []corev1.Taint{{Key: "retiring", Effect: corev1.TaintEffectNoSchedule}}
	node, err = openshift.EnsureNode(ctx, client, spec, nil)
	if err := show("Change it, now that it has a kubelet", node.Report, err); err != nil {
		return err
	}

	removal := openshift.NodeRemoval{Name: spec.Name, Drain: &openshift.DrainSpec{IgnoreDaemonSets: true}}
	node, err = openshift.RemoveNode(ctx, client, removal, nil)
	return show("Drain and remove it", node.Report, err)
}

// playKubelet does what a real kubelet would: it makes the node Ready, and runs a pod on it.
func playKubelet(server *openshifttest.Server, node *corev1.Node) error {
	node.Status.NodeInfo.KubeletVersion = "v1.34.3"
	node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
	return server.Put(node, &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: "shop", Name: "web-7d4b9",
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: "web", Controller: new(true)}},
		},
		Spec: corev1.PodSpec{NodeName: node.Name},
	})
}
