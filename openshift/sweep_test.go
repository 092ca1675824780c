package openshift_test

import (
	"context"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/testbed/contract"
	"github.com/ensure/ensure/openshift"
)

// world is a cluster with a second client, which is behind the proxy.
type world struct {
	*cluster
	proxied *openshift.Client
}

func newWorld(c *cluster, proxy *contract.Proxy) world {
	dial := proxy.Dialer(contract.Restartable{
		Handler:  c.server,
		Stopping: failWith(http.StatusTooManyRequests, "The apiserver is shutting down, please try again later."),
		Starting: failWith(http.StatusForbidden, `User "user" cannot get resource "nodes"`),
	})
	return world{c, must(openshift.NewClient(openshift.ClientConfig{REST: &rest.Config{
		Host: "http://127.0.0.1",
		Dial: func(ctx context.Context, _, _ string) (net.Conn, error) { return dial(ctx) },
	}}))}
}

func (w world) Close() { require.NoError(w, w.proxied.Close()) }

func (w world) State() string {
	state := map[string]any{}
	if w.exists(w.nodePath()) {
		node := w.node()
		state["node"] = []any{node.Labels, node.Annotations, ownTaints(node), node.Spec.Unschedulable, node.Status.Capacity, node.Status.Allocatable, node.Status.Addresses, node.Status.NodeInfo.BootID}
	}
	for _, pod := range get[corev1.PodList](w.cluster, w.podPath("")).Items {
		state[pod.Name] = pod.DeletionTimestamp == nil
	}
	for _, request := range get[certificatesv1.CertificateSigningRequestList](w.cluster, requestsPath).Items {
		if name, own := strings.CutPrefix(request.Name, w.namespace()+"-"); own {
			var conditions []certificatesv1.RequestConditionType
			for _, condition := range request.Status.Conditions {
				conditions = append(conditions, condition.Type)
			}
			state[name] = conditions
		}
	}
	return contract.Snapshot(w.T, state)
}

// busy makes a node with a pod to evict, and one to leave.
func (w world) busy() {
	w.report(corev1.ConditionTrue, "1")
	w.addPod("web")
	w.addPod("static", static)
}

// patchNode is a rival that leaves a missing node alone.
func (w world) patchNode(patch func(corev1.Node) any) contract.Rival {
	return contract.Rival{Write: func() {
		if w.exists(w.nodePath()) {
			w.do(http.MethodPatch, w.nodePath(), patch(w.node()))
		}
	}}
}

func (w world) deletePod(name string) contract.Rival {
	return contract.Rival{Write: func() { w.try(http.MethodDelete, w.podPath(name), "") }}
}

// schedulePod is the scheduler, which keeps to a cordon.
func (w world) schedulePod() contract.Rival {
	return contract.Rival{Write: func() {
		if !w.node().Spec.Unschedulable {
			w.addPod("new")
		}
	}}
}

func (w world) deny(request string) contract.Rival {
	name := w.namespace() + "-" + request
	return contract.Rival{Write: func() {
		if w.pending(name) {
			w.do(http.MethodPatch, requestsPath+"/"+name+"/approval", `{"status": {"conditions": [{"type": "Denied", "status": "True"}]}}`)
		}
	}}
}

// rivals are the other writers of any node.
func (w world) rivals() map[string]contract.Rival {
	type object = map[string]any
	return map[string]contract.Rival{
		"label and taint": w.patchNode(func(node corev1.Node) any {
			taints := append([]corev1.Taint{noSchedule("theirs")}, node.Spec.Taints...)
			return object{"metadata": object{"labels": texts{"theirs": "1"}}, "spec": object{"taints": taints}}
		}),
		"uncordon":        w.patchNode(func(corev1.Node) any { return `{"spec": {"unschedulable": false}}` }),
		"delete the node": {Write: func() { w.try(http.MethodDelete, w.nodePath(), "") }},
		"kubelet":         {Write: func() { w.report(corev1.ConditionTrue, "2") }},
	}
}

func scenarios() map[string]func(world) contract.Scenario {
	return map[string]func(world) contract.Scenario{
		"register a node": func(w world) contract.Scenario {
			return contract.Call(openshift.EnsureNode, w.proxied, openshift.NodeSpec{Name: w.name, HostIP: "192.0.2.1", CPU: "2", Memory: "1Gi"})
		},
		"update a node": func(w world) contract.Scenario {
			once(w.cluster, openshift.EnsureNode, openshift.NodeSpec{
				Name: w.name, CPU: "2", Memory: "1Gi", Labels: map[string]string{"team": "a"}, Taints: []corev1.Taint{noSchedule("old")},
			}, ensure.Created)
			return contract.Call(openshift.EnsureNode, w.proxied, openshift.NodeSpec{
				Name: w.name, CPU: "4", Labels: map[string]string{"zone": "b"}, Taints: []corev1.Taint{noSchedule("new")},
			})
		},
		"wait for a node": func(w world) contract.Scenario {
			w.report(corev1.ConditionTrue, "1")
			return contract.Call(openshift.WaitForNode, w.proxied, openshift.NodeWait{Name: w.name}).Waiting().
				Against("delete the node", contract.Rival{Write: func() { // and register it again, or the wait could not end
					w.do(http.MethodDelete, w.nodePath(), "")
					w.report(corev1.ConditionTrue, "2")
				}})
		},
		"drain a node": func(w world) contract.Scenario {
			w.busy()
			w.addPod("api")
			w.addDaemonSet()
			w.addPod("agent", ownedBy("DaemonSet", "agent"))
			return contract.Call(openshift.EnsureDrained, w.proxied, openshift.DrainSpec{Node: w.name, IgnoreDaemonSets: true, Force: true}).Waiting().
				Against("evict a pod", w.deletePod("api")).Against("schedule a pod", w.schedulePod())
		},
		"delete a node's pods": func(w world) contract.Scenario {
			w.busy()
			w.addPod("api", budgeted)
			w.addBudget("web", 1)
			spec := openshift.DrainSpec{Node: w.name, PodSelector: "app=web", DisableEviction: true, GracePeriod: new(time.Duration(0))}
			return contract.Call(openshift.EnsureDrained, w.proxied, spec).Waiting().Against("evict a pod", w.deletePod("api"))
		},
		"drain and remove a node": func(w world) contract.Scenario {
			w.busy()
			return contract.Call(openshift.RemoveNode, w.proxied, openshift.NodeRemoval{Name: w.name, Drain: &openshift.DrainSpec{}}).Waiting().
				Against("evict a pod", w.deletePod("web"))
		},
		"remove an empty node": func(w world) contract.Scenario {
			w.report(corev1.ConditionTrue, "1")
			return contract.Call(openshift.RemoveNode, w.proxied, openshift.NodeRemoval{Name: w.name}).Waiting()
		},
		"spare a busy node": func(w world) contract.Scenario {
			w.busy()
			return contract.Call(openshift.RemoveNode, w.proxied, openshift.NodeRemoval{Name: w.name}).Failing(ensure.ErrRefused).
				Against("evict a pod", w.deletePod("web"))
		},
		"approve certificates": func(w world) contract.Scenario {
			w.report(corev1.ConditionTrue, "1")
			w.ask(w.servingRequest("serving"))
			flawed := w.servingRequest("flawed")
			flawed.DNSNames = []string{"other.example.com"}
			w.ask(flawed)
			spec := w.certificates()
			spec.WaitForServing = true
			return contract.Call(openshift.EnsureCertificatesApproved, w.proxied, spec).Waiting().
				Against("deny the request", w.deny("serving"))
		},
		"admit a kubelet": func(w world) contract.Scenario {
			w.ask(w.bootstrapRequest("first"))
			return contract.Call(openshift.EnsureCertificatesApproved, w.proxied, w.certificates()).Against("deny the request", w.deny("first"))
		},
	}
}

func sweep(stage func(*testing.T, func(*cluster))) contract.Sweep[world] {
	return contract.Sweep[world]{
		Scenarios: scenarios(),
		Outages:   true,
		Twin:      func(w world, _ any) any { return w.client },
		Rivals:    world.rivals,
		Stage: func(t *testing.T, proxy *contract.Proxy, test func(*testing.T, world)) {
			stage(t, func(c *cluster) { test(c.T, newWorld(c, proxy)) })
		},
	}
}

func TestFaults(t *testing.T) {
	t.Parallel()
	sweep(onFake).Run(t)
}
