package main

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ensure/ensure/openshift/openshifttest"
)

func demonstrate(ctx context.Context, out io.Writer) error {
	cluster := openshifttest.NewServer()
	defer cluster.Close()
	if err := cluster.Put(readyNode(), pod()); err != nil {
		return err
	}

	// This client stays connected to the node for half a second.
	web := httptest.NewServer(http.NotFoundHandler())
	defer web.Close()
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", web.Listener.Addr().String())
	if err != nil {
		return err
	}
	time.AfterFunc(time.Second/2, func() { _ = conn.Close() })

	return maintenance{
		out: out, client: cluster.Client(), node: "worker-1", port: conn.RemoteAddr().(*net.TCPAddr).Port,
		work: func(context.Context) error {
			_, err := fmt.Fprintln(out, "The work is done here.")
			return err
		},
	}.run(ctx)
}

func readyNode() *corev1.Node {
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: "worker-1"},
		Status:     corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}},
	}
}

func pod() *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: "shop", Name: "web-7d4b9",
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: "web", Controller: new(true)}},
		},
		Spec: corev1.PodSpec{NodeName: "worker-1"},
	}
}
