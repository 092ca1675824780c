package openshift_test

import (
	"context"
	"fmt"
	"log"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/openshift"
	"github.com/ensure/ensure/openshift/openshifttest"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

// busyCluster has the Ready node worker-1, with one pod that no controller owns.
func busyCluster() *openshifttest.Server {
	server := openshifttest.NewServer()
	return must(server, server.Put(
		&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "worker-1"}, Status: corev1.NodeStatus{
			NodeInfo:   corev1.NodeSystemInfo{BootID: "second"},
			Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
		}},
		&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "debug"}, Spec: corev1.PodSpec{NodeName: "worker-1"}},
	))
}

func ExampleNewClient() {
	server := busyCluster()
	defer server.Close()

	// The zero config finds the cluster as oc does.
	client := must(openshift.NewClient(openshift.ClientConfig{REST: &rest.Config{Host: server.URL}}))
	defer func() { _ = client.Close() }()
	fmt.Println(must(openshift.WaitForNode(context.Background(), client, openshift.NodeWait{Name: "worker-1"}, nil)).Node.Name)
	// Output: worker-1
}

func ExampleEnsureNode() {
	server := openshifttest.NewServer()
	defer server.Close()
	ctx, client := context.Background(), server.Client()

	spec := openshift.NodeSpec{Name: "worker-2", HostIP: "192.0.2.2", CPU: "4", Memory: "16Gi"}
	fmt.Println(must(openshift.EnsureNode(ctx, client, spec, nil)).Action)

	spec.CPU, spec.Taints = "8", []corev1.Taint{{Key: "gpu", Value: "a100", Effect: corev1.TaintEffectNoSchedule}}
	fmt.Print(must(openshift.EnsureNode(ctx, client, spec, &ensure.Options{DryRun: true})).Diff())
	// Output:
	// created
	// ~ openshift node worker-2 (dry run)
	//     ~ allocatable[cpu]: 4 -> 8
	//     ~ capacity[cpu]: 4 -> 8
	//     + taints[gpu:NoSchedule]: "a100"
}

func ExampleParseResources() {
	spec := must(openshift.ParseResources([]byte(`{"capacity": {"cpu": 1, "memory": 1073741824}}`)))
	spec.Name = "worker-2"
	fmt.Println(spec.Name, spec.Capacity)
	// Output: worker-2 map[cpu:1 memory:1073741824]
}

func ExampleEnsureDrained() {
	server := busyCluster()
	defer server.Close()
	ctx, client := context.Background(), server.Client()

	_, err := openshift.EnsureDrained(ctx, client, openshift.DrainSpec{Node: "worker-1"}, nil)
	fmt.Println(err)
	fmt.Print(must(openshift.EnsureDrained(ctx, client, openshift.DrainSpec{Node: "worker-1", Force: true}, nil)).Diff())
	// Output:
	// openshift node worker-1: refused: the node has pods with no controller to replace them (set Force to lose them): shop/debug
	// ~ openshift node worker-1
	//     ~ unschedulable: false -> true
	//     - pods[shop/debug]
}

func ExampleRemoveNode() {
	server := busyCluster()
	defer server.Close()

	removal := openshift.NodeRemoval{Name: "worker-1", Drain: &openshift.DrainSpec{IgnoreDaemonSets: true, Force: true}}
	fmt.Print(must(openshift.RemoveNode(context.Background(), server.Client(), removal, nil)).Diff())
	// Output:
	// - openshift node worker-1
	//     ~ unschedulable: false -> true
	//     - pods[shop/debug]
	//     - node: "worker-1"
}

func ExampleWaitForNode() {
	server := busyCluster()
	defer server.Close()

	wait := openshift.NodeWait{Name: "worker-1", PreviousBootID: "first"}
	fmt.Println(must(openshift.WaitForNode(context.Background(), server.Client(), wait, nil)).Node.Status.NodeInfo.BootID)
	// Output: second
}

func ExampleEnsureCertificatesApproved() {
	server := openshifttest.NewServer()
	defer server.Close()
	must(server, server.Put(bootstrapRequest("worker-2", "csr-8b2br").object())) // as its kubelet would

	spec := openshift.CertificateSpec{Node: "worker-2", Addresses: []string{"192.0.2.2"}}
	fmt.Print(must(openshift.EnsureCertificatesApproved(context.Background(), server.Client(), spec, nil)).Diff())
	// Output:
	// ~ certificates of openshift node worker-2
	//     ~ clientRequests[csr-8b2br]: "pending" -> "approved"
}

func ExampleListNodes() {
	server := busyCluster()
	defer server.Close()

	for _, node := range must(openshift.ListNodes(context.Background(), server.Client(), "!node-role.kubernetes.io/control-plane")) {
		fmt.Println(node.Name)
	}
	// Output: worker-1
}

func ExampleEnsureMaintained() {
	server := busyCluster()
	defer server.Close()
	ctx, client := context.Background(), server.Client()

	spec := openshift.MaintenanceSpec{
		ID:          "kernel-6.12",
		Drain:       openshift.DrainSpec{IgnoreDaemonSets: true, Force: true},
		Reboots:     true,
		BreakQuorum: true, // the cluster has no other node
		Work: func(_ context.Context, node *corev1.Node) error {
			fmt.Println("rebooting", node.Name)
			node.Status.NodeInfo.BootID = "third"
			return server.Put(node) // as its kubelet would
		},
	}
	fmt.Println("maintained:", must(openshift.EnsureMaintained(ctx, client, spec, nil)).Maintained)
	fmt.Println("already done:", must(openshift.EnsureMaintained(ctx, client, spec, nil)).AlreadyDone)
	// Output:
	// rebooting worker-1
	// maintained: [worker-1]
	// already done: [worker-1]
}
