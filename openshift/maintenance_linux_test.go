//go:build integration

package openshift_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/client-go/rest"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/testbed/kubelet"
	"github.com/ensure/ensure/openshift"
)

// A cluster has one lock, so these tests take turns on a server of their own.
func TestMaintenanceOnARealServer(t *testing.T) {
	t.Parallel()
	server, err := startRealServer()
	require.NoError(t, err)
	t.Cleanup(server.Stop)
	stage := func(name string, test func(*cluster)) {
		t.Run(name, func(t *testing.T) { test(newRealCluster(t, server)) })
	}

	stage("contract", maintenanceContract)
	stage("two callers", twoCallers)
	stage("least rights", maintenanceWithLeastRights)
	t.Run("cut-offs", func(t *testing.T) {
		cuts := cutOffAtEveryWrite(func(test func(*cluster)) { test(newRealCluster(t, server)) }, 2, 1)
		assert.GreaterOrEqual(t, cuts, 2*(1+2*6-1+1), "a conflict with the node controller adds a write")
	})
	stage("2,000 nodes", func(c *cluster) {
		finishedRunOverManyNodes(c)
		pagesShowOneMoment(c)
	})
}

// These are the rights that the manual lists.
func maintenanceWithLeastRights(c *cluster) {
	const leases = "coordination.k8s.io"
	type rules = []rbacv1.PolicyRule
	lock := func(verbs ...string) rbacv1.PolicyRule {
		named := rule(leases, "leases", verbs...)
		named.ResourceNames = []string{"ensure-maintenance"}
		return named
	}
	p := c.newPool(2)
	c.addDaemonSet()
	c.addPod("agent", ownedBy("DaemonSet", "agent"), on(p.names[0]))
	spec := p.spec()
	spec.Drain.IgnoreDaemonSets = true
	spec.Work = func(_ context.Context, node *corev1.Node) error {
		renewed := c.do(http.MethodGet, lockPath, "")
		c.until("the lock renewed", func() bool { return !slices.Equal(renewed, c.do(http.MethodGet, lockPath, "")) })
		p.boot(node.Name, corev1.ConditionTrue, "2")
		return nil
	}
	withLeastRights(c, "maintain", openshift.EnsureMaintained, spec,
		rules{rule("", "nodes", "get", "list"), rule("", "pods", "list"), rule("apps", "daemonsets", "get"), lock("get")},
		rules{rule("", "nodes", "patch"), rule("", "pods/eviction", "create"), rule(leases, "leases", "create"), lock("patch", "delete")})
	p.requireDone()

	c.addPod("db", on(p.names[0]))
	withLeastRights(c, "delete", openshift.EnsureDrained, openshift.DrainSpec{Node: p.names[0], IgnoreDaemonSets: true, DisableEviction: true},
		rules{rule("", "nodes", "get"), rule("", "pods", "list"), rule("apps", "daemonsets", "get")},
		rules{rule("", "nodes", "patch"), rule("", "pods", "delete")})
}

// fewestReady follows every change of a workload's pods. The function that it returns ends that, and returns the
// fewest pods that were ever Ready and not terminating.
func (l lab) fewestReady(server realServer, workload string) func() int {
	path := l.podPath("") + "?labelSelector=app=" + workload
	list, ready := get[corev1.PodList](l.cluster, path), map[string]bool{}
	note := func(pod corev1.Pod, deleted bool) {
		if ready[pod.Name] = true; deleted || !isServing(pod) {
			delete(ready, pod.Name)
		}
	}
	for _, pod := range list.Items {
		note(pod, false)
	}
	response, err := must(rest.HTTPClientFor(server.Config)).Get(server.Config.Host + path + "&watch=true&resourceVersion=" + list.ResourceVersion) //nolint:bodyclose // by the function below
	require.NoError(l, err)
	fewest, ended := len(ready), make(chan struct{})
	go func() {
		defer close(ended)
		for decoder := json.NewDecoder(response.Body); ; fewest = min(fewest, len(ready)) {
			var event struct {
				Type   string
				Object corev1.Pod
			}
			if decoder.Decode(&event) != nil {
				return
			}
			note(event.Object, event.Type == "DELETED")
		}
	}()
	return func() int {
		select {
		case <-ended:
			assert.Fail(l, "the watch of the pods ended early")
		default:
		}
		_ = response.Body.Close()
		<-ended
		return fewest
	}
}

func TestMaintenanceOfRealNodes(t *testing.T) {
	t.Parallel()
	const replicas, minAvailable = 3, 2
	bed := kubelet.NewCluster(t)
	server, err := proxyTo(bed.Cluster)
	require.NoError(t, err)
	l, hosts := lab{cluster: newRealCluster(t, server)}, map[string]*kubelet.Node{}
	var names []string
	for i := range 3 {
		host := bed.StartNode(t, fmt.Sprint("worker-", i))
		l.join(certificatesOf(host))
		names, hosts[host.Name] = append(names, host.Name), host
	}
	l.addWorkload("deployments", "web", fmt.Sprintf(`"replicas": %d,`, replicas))
	l.addBudget("web", minAvailable)
	l.until("the pods run", func() bool { return len(l.readyPods("web")) == replicas })

	fewest := l.fewestReady(server, "web")
	var rebooted []string
	bootIDs := map[string]string{}
	spec := openshift.MaintenanceSpec{ID: "kernel", Reboots: true, Work: func(_ context.Context, node *corev1.Node) error {
		assert.NotContains(l, l.readyPods("web"), node.Name)
		for _, other := range must(openshift.ListNodes(l.Context(), l.client, "")) {
			assert.Equal(l, other.Name == node.Name, other.Spec.Unschedulable, other.Name)
			assert.NotEqual(l, bootIDs[other.Name], other.Status.NodeInfo.BootID, "%s is not back", other.Name)
		}
		rebooted, bootIDs[node.Name] = append(rebooted, node.Name), node.Status.NodeInfo.BootID
		hosts[node.Name].Reboot()
		return nil
	}}
	result, err := openshift.EnsureMaintained(l.within(10*time.Minute), l.client, spec, nil)
	require.NoError(t, err)
	assert.Equal(t, names, result.Maintained)
	assert.Empty(t, result.Warnings)
	assert.Equal(t, names, once(l.cluster, openshift.EnsureMaintained, spec, ensure.Unchanged).AlreadyDone)
	assert.Equal(t, names, rebooted, "each node reboots once")
	assert.Equal(t, minAvailable, fewest(), "the budget is used, and never broken")

	// Without Reboots, a host that Work has stopped reads Ready, and only its Lease tells that it is not back.
	spec = openshift.MaintenanceSpec{ID: "restart", Selector: corev1.LabelHostname + "=" + names[2], ReturnTimeout: 3 * time.Second}
	spec.Work = func(context.Context, *corev1.Node) error {
		hosts[names[2]].PowerOff()
		return nil
	}
	_, err = openshift.EnsureMaintained(l.Context(), l.client, spec, nil)
	require.ErrorIs(t, err, context.DeadlineExceeded)
	hosts[names[2]].Reboot()
	spec.ReturnTimeout = 0
	assert.Equal(t, names[2:], must(openshift.EnsureMaintained(l.Context(), l.client, spec, nil)).Maintained)
}
