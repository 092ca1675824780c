package main

import (
	"context"
	"errors"
	"fmt"
	"io"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ensure/ensure/openshift/openshifttest"
	"github.com/ensure/ensure/swarm"
	"github.com/ensure/ensure/swarm/swarmtest"
)

var errFull = errors.New("no space left on device")

func demonstrate(ctx context.Context, out io.Writer) error {
	cluster := openshifttest.NewServer()
	defer cluster.Close()
	if err := cluster.Put(readyNode("worker-1"), readyNode("worker-2"), pod("worker-1")); err != nil {
		return err
	}
	m := maintenance{out: out, id: "kernel-6.12", apply: true, work: func(_ context.Context, node string) error {
		if node == "worker-2" {
			return errFull
		}
		return nil
	}}
	fmt.Fprintln(out, "# OpenShift: the work fails on the second node")
	err := m.onOpenShift(ctx, cluster.Client())
	if !errors.Is(err, errFull) {
		return err
	}
	fmt.Fprintln(out, err)

	fmt.Fprintln(out, "\n# The same call goes on from there")
	m.work = func(context.Context, string) error { return nil }
	if err := m.onOpenShift(ctx, cluster.Client()); err != nil {
		return err
	}

	fmt.Fprintln(out, "\n# Swarm: the plan for a worker that runs the only replica of a service")
	manager := swarmtest.NewServer()
	defer manager.Close()
	worker := manager.NewPeer("node-2")
	defer worker.Close()
	if err := formSwarm(ctx, manager.Client(), worker.Client()); err != nil {
		return err
	}
	m.selector, m.apply = "pool=web", false
	return m.onSwarm(ctx, manager.Client())
}

// formSwarm pauses the manager for a moment, so that the service's task goes to the worker.
func formSwarm(ctx context.Context, manager, worker *swarm.Client) error {
	_, created := swarm.EnsureCluster(ctx, manager, swarm.ClusterSpec{}, nil)
	_, joined := swarm.EnsureJoined(ctx, worker, swarm.JoinSpec{Manager: manager}, nil)
	_, labelled := swarm.EnsureNode(ctx, manager, swarm.NodeSpec{Node: "node-2", Labels: map[string]string{"pool": "web"}}, nil)
	_, paused := swarm.EnsureNode(ctx, manager, swarm.NodeSpec{Node: "node-1", Availability: swarm.AvailabilityPause}, nil)
	_, deployed := swarm.EnsureService(ctx, manager, swarm.ServiceSpec{Name: "web", Image: "httpd:2.4"}, nil)
	_, running := swarm.WaitForService(ctx, manager, swarm.ServiceWait{Name: "web"}, nil)
	_, resumed := swarm.EnsureNode(ctx, manager, swarm.NodeSpec{Node: "node-1", Availability: swarm.AvailabilityActive}, nil)
	return errors.Join(created, joined, labelled, paused, deployed, running, resumed)
}

func readyNode(name string) *corev1.Node {
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Status:     corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}},
	}
}

func pod(node string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: "shop", Name: "web-7d4b9",
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: "web", Controller: new(true)}},
		},
		Spec: corev1.PodSpec{NodeName: node},
	}
}
