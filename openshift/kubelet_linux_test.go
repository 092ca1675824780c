//go:build integration

package openshift_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/testbed/app"
	"github.com/ensure/ensure/internal/testbed/kubelet"
	"github.com/ensure/ensure/openshift"
)

// lab is a cluster with two real kubelets. The fixture's own node is the first.
type lab struct {
	*cluster
	first, second *kubelet.Node
}

// The stages share one cluster, which takes long to start, and each goes on from where the one before ended.
func TestLifeOfRealNodes(t *testing.T) {
	t.Parallel()
	bed := kubelet.NewCluster(t)
	server, err := proxyTo(bed.Cluster)
	require.NoError(t, err)
	c := newRealCluster(t, server)
	l := lab{c, bed.StartNode(t, c.name), bed.StartNode(t, "second.example.com")}

	for _, stage := range []struct {
		name string
		run  func(lab)
	}{
		{"bootstrap", lab.bootstrap},
		{"a kubelet that restarts before its approval", lab.restartBeforeApproval},
		{"drain under a budget", lab.drainUnderABudget},
		{"labels", lab.labels},
		{"reboot", lab.reboot},
		{"reinstall", lab.reinstall},
		{"removal", lab.removal},
	} {
		passed := t.Run(stage.name, func(t *testing.T) {
			l.T = t
			stage.run(l)
		})
		if !passed {
			break
		}
	}
}

func certificatesOf(node *kubelet.Node) openshift.CertificateSpec {
	return openshift.CertificateSpec{Node: node.Name, Addresses: []string{node.Addr}, WaitForServing: true}
}

// join approves both certificates, and requires that the API server can then reach the kubelet over verified TLS.
func (l lab) join(spec openshift.CertificateSpec) {
	l.Helper()
	result, err := openshift.EnsureCertificatesApproved(l.within(3*time.Minute), l.client, spec, nil)
	require.NoError(l, err)
	assert.Regexp(l, `^clientRequests\[\S+\] servingRequests\[\S+\]$`, paths(result.Report))
	l.awaitNode(openshift.NodeWait{Name: spec.Node})
	l.until("the kubelet serve", func() bool { return l.exists("/api/v1/nodes/" + spec.Node + "/proxy/healthz") })
	once(l.cluster, openshift.EnsureCertificatesApproved, spec, ensure.Unchanged)
}

func (l lab) awaitNode(wait openshift.NodeWait) *corev1.Node {
	l.Helper()
	result, err := openshift.WaitForNode(l.within(3*time.Minute), l.client, wait, nil)
	require.NoError(l, err)
	return result.Node
}

// awaitPending returns the names of the pending requests, oldest first, once there are that many.
func (l lab) awaitPending(count int) (names []string) {
	l.until(fmt.Sprint(count, " pending requests"), func() bool {
		requests := get[certificatesv1.CertificateSigningRequestList](l.cluster, requestsPath).Items
		slices.SortFunc(requests, func(a, b certificatesv1.CertificateSigningRequest) int {
			return a.CreationTimestamp.Compare(b.CreationTimestamp.Time)
		})
		names = nil
		for _, request := range requests {
			if len(request.Status.Conditions) == 0 {
				names = append(names, request.Name)
			}
		}
		return len(names) == count
	})
	return names
}

func (l lab) bootstrap() {
	l.first.AddStaticPod("static", "---\n"+`{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "static", "namespace": "`+l.namespace()+`"},
  "spec": {"containers": [{"name": "app", "image": "`+app.Image+`"}]}}`)
	l.join(certificatesOf(l.first))
}

func (l lab) restartBeforeApproval() {
	stale := l.awaitPending(1)[0]
	l.second.Reboot()
	newest := slices.DeleteFunc(l.awaitPending(2), func(name string) bool { return name == stale })[0]
	spec := certificatesOf(l.second)
	refused(l.cluster, openshift.EnsureCertificatesApproved, spec, ensure.ErrRefused, "uses only its newest request")
	spec.TrustedRequest = newest
	l.join(spec)
	assert.True(l, l.pending(stale))
}

func isServing(pod corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

// readyPods returns the node of each pod of a workload that is Ready and not terminating.
func (l lab) readyPods(workload string) (nodes []string) {
	for _, pod := range get[corev1.PodList](l.cluster, l.podPath("")).Items {
		if isServing(pod) && strings.HasPrefix(pod.Name, workload+"-") {
			nodes = append(nodes, pod.Spec.NodeName)
		}
	}
	return nodes
}

func (l lab) addWorkload(resource, name, fields string) {
	l.do(http.MethodPost, "/apis/apps/v1/namespaces/"+l.namespace()+"/"+resource, fmt.Sprintf(`{"metadata": {"name": %[1]q}, "spec": {%[2]s
		"selector": {"matchLabels": {"app": %[1]q}},
		"template": {"metadata": {"labels": {"app": %[1]q}}, "spec": {"terminationGracePeriodSeconds": 2, "containers": [{
			"name": "app", "image": %[3]q, "args": ["linger"],
			"readinessProbe": {"tcpSocket": {"port": 8080}, "initialDelaySeconds": 1, "periodSeconds": 1, "timeoutSeconds": 30}}]}}}}`, name, fields, app.Image))
}

func (l lab) setCordon(node *kubelet.Node, cordoned bool) {
	l.Helper()
	twice(l.cluster, openshift.EnsureNode, openshift.NodeSpec{Name: node.Name, MustExist: true, Unschedulable: &cordoned}, ensure.Updated)
}

func (l lab) drainUnderABudget() {
	const replicas, minAvailable = 3, 2
	l.setCordon(l.second, true)
	l.addWorkload("daemonsets", "agent", "")
	l.addWorkload("deployments", "web", fmt.Sprintf(`"replicas": %d,`, replicas))
	l.addBudget("web", minAvailable)
	l.until("the pods run", func() bool {
		return len(l.readyPods("web")) == replicas && len(l.readyPods("agent")) == 2 && len(l.readyPods("static")) == 1
	})
	l.setCordon(l.second, false)

	// A fall in the number of ready pods begins with an eviction, so count them after each.
	fewest := make(chan int, 1)
	fewest <- replicas
	l.on("POST /eviction", func(w http.ResponseWriter, r *http.Request) {
		l.server.ServeHTTP(w, r)
		fewest <- min(<-fewest, len(l.readyPods("web")))
	})
	refused(l.cluster, openshift.EnsureDrained, openshift.DrainSpec{Node: l.name}, ensure.ErrRefused, "IgnoreDaemonSets")
	result := twice(l.cluster, openshift.EnsureDrained, openshift.DrainSpec{Node: l.name, IgnoreDaemonSets: true}, ensure.Updated)
	l.on("POST /eviction", l.server.ServeHTTP)
	assert.Len(l, result.Changes, 1+replicas)
	assert.Len(l, result.Skipped, 2)
	assert.GreaterOrEqual(l, <-fewest, minAvailable)
	assert.Len(l, get[corev1.PodList](l.cluster, "/api/v1/pods?fieldSelector=spec.nodeName="+l.name).Items, 2, "the DaemonSet's pod and the static one")
	l.until("the pods run on the other node", func() bool {
		return slices.Equal(l.readyPods("web"), slices.Repeat([]string{l.second.Name}, replicas))
	})
}

func (l lab) labels() {
	const nodeIP = "alpha.kubernetes.io/provided-node-ip"
	before := l.node()
	spec := openshift.NodeSpec{
		Name: l.name, CPU: "999", HostIP: "192.0.2.99", Capacity: texts{"example.com/gpu": "2"},
		Labels:       texts{corev1.LabelTopologyZone: "a", corev1.LabelHostname: "other", corev1.LabelOSStable: "plan9", betaOS: "plan9"},
		RemoveLabels: []string{corev1.LabelArchStable}, Annotations: texts{attachDetach: "false", nodeIP: "192.0.2.99"},
	}
	result := twice(l.cluster, openshift.EnsureNode, spec, ensure.Updated)
	assert.Equal(l, "capacity[example.com/gpu] labels[topology.kubernetes.io/zone]", paths(result.Report))
	assert.Len(l, result.Warnings, 8)
	l.until("the kubelet offer the resource", func() bool { return len(l.node().Status.Allocatable) > len(before.Status.Allocatable) })

	// Had the other values been written, they would have been undone: some at once, and the rest when the kubelet starts.
	l.mark(spec.Labels, spec.Annotations)
	l.do(http.MethodPatch, l.nodePath(), `{"metadata": {"labels": {"kubernetes.io/arch": null}}}`)
	l.until("the kubelet put back its labels", func() bool {
		node := l.node()
		return node.Labels[corev1.LabelOSStable] == "linux" && node.Labels[betaOS] == "linux" &&
			node.Labels[corev1.LabelArchStable] == before.Labels[corev1.LabelArchStable] && node.Annotations[nodeIP] == ""
	})
	l.first.Reboot()
	after := l.awaitNode(openshift.NodeWait{Name: l.name, PreviousBootID: before.Status.NodeInfo.BootID})
	before.Labels[corev1.LabelTopologyZone] = "a"
	assert.Equal(l, before.Labels, after.Labels)
	assert.Equal(l, before.Annotations, after.Annotations)
}

func (l lab) reboot() {
	before := l.node().Status.NodeInfo.BootID
	l.first.PowerOff()
	assert.Equal(l, before, l.awaitNode(openshift.NodeWait{Name: l.name}).Status.NodeInfo.BootID, "a node that is down still reads Ready")
	wait := openshift.NodeWait{Name: l.name, PreviousBootID: before}
	plan, err := openshift.WaitForNode(l.Context(), l.client, wait, dryRun)
	require.NoError(l, err)
	assert.Contains(l, plan.Warnings[0], "new boot ID")

	l.first.Reboot()
	after := l.awaitNode(wait)
	assert.NotEqual(l, before, after.Status.NodeInfo.BootID)
	assert.True(l, after.Spec.Unschedulable)
	once(l.cluster, openshift.EnsureCertificatesApproved, certificatesOf(l.first), ensure.Unchanged)
	l.setCordon(l.first, false)
}

func (l lab) reinstall() {
	l.first.Reinstall()
	l.awaitPending(2) // beside the one that the second node left
	spec := certificatesOf(l.first)
	refused(l.cluster, openshift.EnsureCertificatesApproved, spec, ensure.ErrRefused, "set Rejoin")
	spec.Rejoin = true
	l.join(spec)
}

func (l lab) removal() {
	path := "/api/v1/nodes/" + l.second.Name
	removal := openshift.NodeRemoval{Name: l.second.Name}
	refused(l.cluster, openshift.RemoveNode, removal, ensure.ErrRefused, "the node runs pods")
	removal.Drain = &openshift.DrainSpec{IgnoreDaemonSets: true}
	result := twice(l.cluster, openshift.RemoveNode, removal, ensure.Removed)
	assert.Contains(l, result.Warnings[0], "registers again only when it is restarted")
	l.until("the pods run on the first node", func() bool { return slices.Equal(l.readyPods("web"), []string{l.name, l.name, l.name}) })
	assert.False(l, l.exists(path))

	l.second.Reboot()
	assert.NotEqual(l, result.Node.UID, l.awaitNode(openshift.NodeWait{Name: l.second.Name}).UID)
}
