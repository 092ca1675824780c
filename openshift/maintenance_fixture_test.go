package openshift_test

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ensure/ensure/openshift"
)

const (
	lockPath  = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/ensure-maintenance"
	recordKey = "ensure.maintenance"
	doneKey   = "ensure.maintenance.done"
)

// pool is some nodes to maintain, each with one pod. Its Work plays a reboot.
type pool struct {
	*cluster
	names []string

	mu         sync.Mutex
	worked     []string
	mostAtOnce int // of the nodes that were cordoned during any Work
}

func (c *cluster) newPool(size int) *pool {
	p := &pool{cluster: c}
	for i := range size {
		name := fmt.Sprint(c.namespace(), "-", i)
		p.names = append(p.names, name)
		c.do(http.MethodPost, "/api/v1/nodes", corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: texts{"pool": c.namespace()}}})
		p.boot(name, corev1.ConditionTrue, "1")
		c.addPod("web-"+strconv.Itoa(i), on(name))
	}
	return p
}

func on(node string) func(*corev1.Pod) { return func(pod *corev1.Pod) { pod.Spec.NodeName = node } }

// withPool runs a test on the fake.
func withPool(t *testing.T, size int, test func(*pool)) {
	onFake(t, func(c *cluster) { test(c.newPool(size)) })
}

func (p *pool) boot(node string, ready corev1.ConditionStatus, bootID string) {
	p.do(http.MethodPatch, "/api/v1/nodes/"+node+"/status", fmt.Sprintf(
		`{"status": {"nodeInfo": {"kubeletVersion": "v1.34.3", "bootID": %q}, "conditions": [{"type": "Ready", "status": %q}]}}`, bootID, ready))
}

func (p *pool) patch(node, patch string) { p.do(http.MethodPatch, "/api/v1/nodes/"+node, patch) }

func (p *pool) spec() openshift.MaintenanceSpec {
	return openshift.MaintenanceSpec{ID: "kernel", Selector: "pool=" + p.namespace(), Reboots: true, Work: p.reboot}
}

func (p *pool) reboot(_ context.Context, node *corev1.Node) error {
	assert.Empty(p, get[corev1.PodList](p.cluster, "/api/v1/pods?fieldSelector=spec.nodeName="+node.Name).Items, "Work on a node with pods")
	cordoned := p.cordoned()
	assert.Contains(p, cordoned, node.Name)
	p.boot(node.Name, corev1.ConditionTrue, node.Status.NodeInfo.BootID+"+")
	p.mu.Lock()
	defer p.mu.Unlock()
	p.worked, p.mostAtOnce = append(p.worked, node.Name), max(p.mostAtOnce, len(cordoned))
	return nil
}

func (p *pool) nodes() []corev1.Node {
	return get[corev1.NodeList](p.cluster, "/api/v1/nodes?labelSelector=pool="+p.namespace()).Items
}

func (p *pool) namesOf(matches func(corev1.Node) bool) (names []string) {
	for _, node := range p.nodes() {
		if matches(node) {
			names = append(names, node.Name)
		}
	}
	return names
}

func (p *pool) cordoned() []string {
	return p.namesOf(func(node corev1.Node) bool { return node.Spec.Unschedulable })
}

// requireDone requires that every node is done, that only the given nodes are cordoned, and that the lock is gone.
func (p *pool) requireDone(cordoned ...string) {
	p.Helper()
	require.Equal(p, p.names, p.namesOf(func(node corev1.Node) bool {
		return node.Annotations[doneKey] == `["kernel"]` && node.Annotations[recordKey] == ""
	}))
	require.Equal(p, cordoned, p.cordoned())
	require.False(p, p.exists(lockPath))
}

func (p *pool) timesWorked(node string) int {
	return len(slices.DeleteFunc(slices.Clone(p.worked), func(name string) bool { return name != node }))
}

func (p *pool) maintain(spec openshift.MaintenanceSpec) openshift.MaintenanceResult {
	p.Helper()
	result, err := openshift.EnsureMaintained(p.Context(), p.client, spec, nil)
	require.NoError(p, err)
	return result
}
