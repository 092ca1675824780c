package openshift_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/rest"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/diff"
	"github.com/ensure/ensure/internal/fake"
	"github.com/ensure/ensure/openshift"
	"github.com/ensure/ensure/openshift/openshifttest"
)

// These are set under the build tag integration.
var (
	onRealServer    func(t *testing.T, test func(*cluster))
	onOwnRealServer func(t *testing.T, test func(*cluster)) // for a test that would slow the others
	stopRealServer  = func() {}
)

func TestMain(m *testing.M) {
	goleak.VerifyTestMain(runner(func() int {
		defer func() { stopRealServer() }()
		return m.Run()
	}))
}

type runner func() int

func (r runner) Run() int { return r() }

var dryRun = &ensure.Options{DryRun: true}

// whenWaiting returns options that call act with each new status of a wait.
func whenWaiting(act func(status string)) *ensure.Options {
	return &ensure.Options{OnEvent: func(event ensure.Event) {
		if event.Kind == ensure.EventWaiting {
			act(event.Status)
		}
	}}
}

// cluster is an API server, with a client whose requests are counted. Tests share the real one, so
// each has a node name and a namespace of its own.
type cluster struct {
	*testing.T
	name   string
	client *openshift.Client
	server http.Handler
	fake   *openshifttest.Server // nil on the real one

	mu       sync.Mutex
	requests []string
	hooks    map[string]http.HandlerFunc
}

var clusters atomic.Int32

func newCluster(t *testing.T, server http.Handler) *cluster {
	c := &cluster{T: t, name: fmt.Sprint("node-", clusters.Add(1), ".example.com"), server: server, hooks: map[string]http.HandlerFunc{}}
	c.fake, _ = server.(*openshifttest.Server)
	c.client = c.clientAs("")
	return c
}

// everywhere runs a test on the fake, and on the real server if there is one.
func everywhere(t *testing.T, test func(*cluster)) {
	t.Parallel()
	t.Run("fake", func(t *testing.T) { onFake(t, test) })
	if onRealServer != nil {
		t.Run("real", func(t *testing.T) { onRealServer(t, test) })
	}
}

// onFake runs a test on a fake clock, so that retries and waits take no time.
func onFake(t *testing.T, test func(*cluster)) {
	server := openshifttest.NewServer()
	defer server.Close()
	synctest.Test(t, func(t *testing.T) { test(newCluster(t, server)) })
}

func (c *cluster) clientAs(user string) *openshift.Client {
	pipes := &fake.Pipes{Handler: c}
	c.Cleanup(pipes.Close)
	client, err := openshift.NewClient(openshift.ClientConfig{REST: &rest.Config{
		Host: "http://127.0.0.1", Impersonate: rest.ImpersonationConfig{UserName: user},
		Dial: func(ctx context.Context, _, _ string) (net.Conn, error) { return pipes.Dial(ctx) },
	}})
	require.NoError(c, err)
	return client
}

func (c *cluster) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	verb := r.Method
	if r.URL.Query().Has("watch") {
		verb = "WATCH"
	}
	request := verb + " " + r.URL.Path
	answer := c.server.ServeHTTP
	c.mu.Lock()
	c.requests = append(c.requests, request)
	for pattern, hook := range c.hooks {
		if method, suffix, _ := strings.Cut(pattern, " "); verb == method && strings.HasSuffix(request, suffix) {
			answer = hook
		}
	}
	c.mu.Unlock()
	answer(w, r)
}

// on has answer stand in for the server, for a method or WATCH, and the end of a path.
func (c *cluster) on(pattern string, answer http.HandlerFunc) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.hooks[pattern] = answer
}

// before has another writer get in ahead of the first such request.
func (c *cluster) before(pattern string, interfere func()) {
	first := sync.OnceFunc(interfere)
	c.on(pattern, func(w http.ResponseWriter, r *http.Request) {
		first()
		c.server.ServeHTTP(w, r)
	})
}

// sent returns the requests that act makes.
func (c *cluster) sent(act func()) []string {
	c.mu.Lock()
	before := len(c.requests)
	c.mu.Unlock()
	act()
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.requests[before:]
}

func (c *cluster) writes() (count int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, request := range c.requests {
		if !strings.HasPrefix(request, "GET") && !strings.HasPrefix(request, "WATCH") {
			count++
		}
	}
	return count
}

// try sends a request behind the library's back. The body is JSON text, or a value to encode.
func (c *cluster) try(method, path string, body any, header ...string) *httptest.ResponseRecorder {
	encoded, err := json.Marshal(body)
	require.NoError(c, err)
	if text, ok := body.(string); ok {
		encoded = []byte(text)
	}
	request := httptest.NewRequest(method, path, bytes.NewReader(encoded))
	request.Header.Set("Content-Type", "application/json")
	if method == http.MethodPatch {
		request.Header.Set("Content-Type", "application/merge-patch+json")
	}
	for i := 0; i < len(header); i += 2 {
		request.Header.Add(header[i], header[i+1])
	}
	reply := httptest.NewRecorder()
	c.server.ServeHTTP(reply, request)
	return reply
}

func (c *cluster) do(method, path string, body any, header ...string) []byte {
	c.Helper()
	reply := c.try(method, path, body, header...)
	require.Less(c, reply.Code, http.StatusMultipleChoices, "%s %s: %s", method, path, reply.Body)
	return reply.Body.Bytes()
}

func get[T any](c *cluster, path string) (value T) {
	c.Helper()
	require.NoError(c, json.Unmarshal(c.do(http.MethodGet, path, ""), &value))
	return value
}

func (c *cluster) exists(path string) bool {
	return c.try(http.MethodGet, path, "").Code == http.StatusOK
}

func (c *cluster) until(what string, holds func() bool) {
	c.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !holds(); time.Sleep(50 * time.Millisecond) {
		require.True(c, time.Now().Before(deadline), "never saw %s", what)
	}
}

// untilStuck lets a call reach the state that it cannot get past, also on a real server under load.
const untilStuck = 12 * time.Second

func (c *cluster) within(limit time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(c.Context(), limit)
	c.Cleanup(cancel)
	return ctx
}

func (c *cluster) nodePath() string { return "/api/v1/nodes/" + c.name }

func (c *cluster) node() corev1.Node { return get[corev1.Node](c, c.nodePath()) }

func (c *cluster) createNode(name string) {
	c.do(http.MethodPost, "/api/v1/nodes", corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}})
}

// report plays the kubelet.
func (c *cluster) report(ready corev1.ConditionStatus, bootID string) {
	if !c.exists(c.nodePath()) {
		c.createNode(c.name)
	}
	c.do(http.MethodPatch, c.nodePath()+"/status", fmt.Sprintf(`{"status": {
		"nodeInfo": {"kubeletVersion": "v1.34.3", "bootID": %q},
		"capacity": {"cpu": "8", "memory": "32Gi", "pods": "250"}, "allocatable": {"cpu": "7500m", "memory": "30Gi", "pods": "250"},
		"addresses": [{"type": "InternalIP", "address": "192.0.2.1"}],
		"conditions": [{"type": "Ready", "status": %q, "reason": "Kubelet", "lastHeartbeatTime": %q}]}}`,
		bootID, ready, time.Now().UTC().Format(time.RFC3339)))
}

// machineConfig plays the machine-config operator, which wants the configuration "new".
func (c *cluster) machineConfig(node, state, current string) {
	const prefix = "machineconfiguration.openshift.io/"
	c.do(http.MethodPatch, "/api/v1/nodes/"+node, map[string]any{"metadata": map[string]any{"annotations": texts{
		prefix + "state": state, prefix + "currentConfig": current, prefix + "desiredConfig": "new", prefix + "reason": "the disk is full",
	}}})
}

// ownTaints leaves out those of the node controller, which come and go.
func ownTaints(node corev1.Node) (taints []string) {
	for _, taint := range node.Spec.Taints {
		if !strings.HasPrefix(taint.Key, "node.kubernetes.io/") {
			taints = append(taints, taint.ToString())
		}
	}
	return taints
}

func (c *cluster) namespace() string { return strings.TrimSuffix(c.name, ".example.com") }

func (c *cluster) podPath(name string) string {
	return strings.TrimSuffix("/api/v1/namespaces/"+c.namespace()+"/pods/"+name, "/")
}

// addPod starts a pod of a ReplicaSet on the node, which ends at once when evicted, unless edited.
func (c *cluster) addPod(name string, edits ...func(*corev1.Pod)) {
	pod := corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: corev1.PodSpec{
			NodeName: c.name, TerminationGracePeriodSeconds: new(int64(0)), Containers: []corev1.Container{{Name: "app", Image: "app"}},
		},
		Status: corev1.PodStatus{Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}},
	}
	ownedBy("ReplicaSet", "web")(&pod)
	for _, edit := range edits {
		edit(&pod)
	}
	c.do(http.MethodPost, c.podPath(""), pod)
	if reply := c.try(http.MethodPatch, c.podPath(name)+"/status", map[string]any{"status": pod.Status}); reply.Code != http.StatusNotFound {
		require.Equal(c, http.StatusOK, reply.Code, reply.Body)
	}
}

func ownedBy(kind, name string) func(*corev1.Pod) {
	return func(pod *corev1.Pod) {
		pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: kind, Name: name, UID: "1", Controller: new(true)}}
	}
}

func unmanaged(pod *corev1.Pod) { pod.OwnerReferences = nil }
func budgeted(pod *corev1.Pod)  { pod.Labels = map[string]string{"app": "web"} }
func elsewhere(pod *corev1.Pod) { pod.Spec.NodeName = "elsewhere" }
func completed(pod *corev1.Pod) { pod.Status = corev1.PodStatus{Phase: corev1.PodSucceeded} }
func lingering(pod *corev1.Pod) { pod.Finalizers = []string{"example.com/hold"} }

func static(pod *corev1.Pod) {
	pod.Annotations, pod.OwnerReferences = map[string]string{corev1.MirrorPodAnnotationKey: "1"}, nil
}

func withEmptyDir(pod *corev1.Pod) {
	pod.Spec.Volumes = []corev1.Volume{{Name: "scratch", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}}
}

func (c *cluster) addBudget(name string, minAvailable int) {
	c.do(http.MethodPost, "/apis/policy/v1/namespaces/"+c.namespace()+"/poddisruptionbudgets", policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: policyv1.PodDisruptionBudgetSpec{
			MinAvailable: new(intstr.FromInt(minAvailable)), Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": "web"}},
		},
	})
}

// addDaemonSet makes the one named agent.
func (c *cluster) addDaemonSet() {
	c.do(http.MethodPost, "/apis/apps/v1/namespaces/"+c.namespace()+"/daemonsets", `{"metadata": {"name": "agent"}, "spec": {
		"selector": {"matchLabels": {"a": "b"}},
		"template": {"metadata": {"labels": {"a": "b"}}, "spec": {"containers": [{"name": "app", "image": "app"}]}}}}`)
}

// function is any of the package's entry points.
type function[Spec, Result any] func(context.Context, *openshift.Client, Spec, *ensure.Options) (Result, error)

// once makes a call as a dry run and then for real. Both must report the action and the same changes.
func once[Spec any, Result ensure.Result](c *cluster, f function[Spec, Result], spec Spec, want ensure.Action) Result {
	c.Helper()
	before := c.writes()
	planned, err := f(c.Context(), c.client, spec, dryRun)
	require.NoError(c, err)
	require.Equal(c, before, c.writes(), "a dry run wrote")
	result, err := f(c.Context(), c.client, spec, nil)
	require.NoError(c, err)

	plan, report := ensure.ReportOf(planned), ensure.ReportOf(result)
	require.Equal(c, want, report.Action, report.Diff())
	assert.Equal(c, want, plan.Action)
	assert.Equal(c, report.Changes, plan.Changes)
	assert.Equal(c, report.Changed(), c.writes() > before, "writes must go with a change")
	return result
}

// twice is once, and then requires that the call changes nothing more.
func twice[Spec any, Result ensure.Result](c *cluster, f function[Spec, Result], spec Spec, want ensure.Action) Result {
	c.Helper()
	result := once(c, f, spec, want)
	once(c, f, spec, ensure.Unchanged)
	return result
}

// refused requires the same error of a dry run and a real one, and no write.
func refused[Spec, Result any](c *cluster, f function[Spec, Result], spec Spec, kind error, texts ...string) {
	c.Helper()
	before := c.writes()
	for _, opts := range []*ensure.Options{dryRun, nil} {
		_, err := f(c.Context(), c.client, spec, opts)
		require.ErrorIs(c, err, kind, texts)
		assert.Equal(c, errors.Is(err, ensure.ErrInvalid), errors.As(err, new(*ensure.InvalidError)), err)
		assert.Equal(c, errors.Is(err, ensure.ErrNotFound), errors.As(err, new(*ensure.NotFoundError)), err)
		for _, text := range texts {
			require.ErrorContains(c, err, text)
		}
	}
	require.Equal(c, before, c.writes(), "a refused call wrote")
}

func paths(report ensure.Report) string { return strings.Join(diff.Paths(report.Changes), " ") }
