//go:build integration

package openshift_test

import (
	"bytes"
	"io"
	"log"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/testbed/kubeapi"
	"github.com/ensure/ensure/openshift"
)

type realServer struct {
	*kubeapi.Cluster
	*httputil.ReverseProxy
}

func startRealServer() (realServer, error) {
	started, err := kubeapi.Start()
	if err != nil {
		return realServer{}, err
	}
	return proxyTo(started)
}

// proxyTo sends requests on to the cluster, as its administrator.
func proxyTo(started *kubeapi.Cluster) (_ realServer, err error) {
	target, _ := url.Parse(started.Config.Host)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.ErrorLog = log.New(io.Discard, "", 0)
	proxy.Transport, err = rest.TransportFor(started.Config)
	return realServer{started, proxy}, err
}

func init() {
	shared := sync.OnceValues(func() (realServer, error) {
		server, err := startRealServer()
		if server.Cluster != nil {
			stopRealServer = server.Stop
		}
		return server, err
	})
	onOwnRealServer = func(t *testing.T, test func(*cluster)) {
		server, err := startRealServer()
		require.NoError(t, err)
		t.Cleanup(server.Stop)
		test(newCluster(t, server))
	}
	onRealServer = func(t *testing.T, test func(*cluster)) {
		server, err := shared()
		require.NoError(t, err)
		test(newRealCluster(t, server))
	}
}

// newRealCluster gives a test its namespace, and lets it ask for certificates as any user.
func newRealCluster(t *testing.T, server realServer) *cluster {
	c := newCluster(t, server)
	c.do(http.MethodPost, "/api/v1/namespaces", corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: c.namespace()}})
	c.grant(rbacv1.Subject{Kind: "Group", Name: "system:authenticated"}, rule("certificates.k8s.io", "certificatesigningrequests", "create"))
	return c
}

func TestFaultsOnARealServer(t *testing.T) {
	t.Parallel()
	sample := sweep(onRealServer)
	sample.Sample = 7
	sample.Run(t)
}

func rule(group, resource string, verbs ...string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{APIGroups: []string{group}, Resources: []string{resource}, Verbs: verbs}
}

// grant returns once the server acts on it.
func (c *cluster) grant(to rbacv1.Subject, rules ...rbacv1.PolicyRule) {
	const api = "/apis/rbac.authorization.k8s.io/v1/"
	meta := metav1.ObjectMeta{Name: c.namespace() + to.Name}
	c.do(http.MethodPost, api+"clusterroles", rbacv1.ClusterRole{ObjectMeta: meta, Rules: rules})
	c.do(http.MethodPost, api+"clusterrolebindings", rbacv1.ClusterRoleBinding{
		ObjectMeta: meta, Subjects: []rbacv1.Subject{to}, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: meta.Name},
	})
	review := `{"spec": {"resourceAttributes": {"group": "` + rules[0].APIGroups[0] + `", "resource": "` + rules[0].Resources[0] + `", "verb": "` + rules[0].Verbs[0] + `"}}}`
	c.until("the grant", func() bool {
		return bytes.Contains(c.do(http.MethodPost, "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", review, "Impersonate-User", to.Name), []byte(`"allowed":true`))
	})
}

func (c *cluster) account(name string, rules ...rbacv1.PolicyRule) *openshift.Client {
	c.grant(rbacv1.Subject{Kind: "User", Name: c.namespace() + name}, rules...)
	return c.clientAs(c.namespace() + name)
}

// withLeastRights plans with the reads alone, and acts with the writes too.
func withLeastRights[Spec any, Result ensure.Result](c *cluster, name string, f function[Spec, Result], spec Spec, reads, writes []rbacv1.PolicyRule) {
	reader := c.account(name+"-reader", reads...)
	plan, err := f(c.Context(), reader, spec, dryRun)
	require.NoError(c, err, name)
	require.True(c, ensure.ReportOf(plan).Changed(), name)
	_, err = f(c.Context(), reader, spec, nil)
	require.ErrorContains(c, err, "forbidden", name)

	result, err := f(c.Context(), c.account(name+"-writer", slices.Concat(reads, writes)...), spec, nil)
	require.NoError(c, err, name)
	assert.Equal(c, ensure.ReportOf(plan).Changes, ensure.ReportOf(result).Changes, name)
}

// These are the rights that the manual lists.
func TestLeastRights(t *testing.T) {
	t.Parallel()
	onRealServer(t, func(c *cluster) {
		type rules = []rbacv1.PolicyRule
		getNodes, listPods := rule("", "nodes", "get"), rule("", "pods", "list")
		withLeastRights(c, "create", openshift.EnsureNode, openshift.NodeSpec{Name: c.name}, rules{getNodes}, rules{rule("", "nodes", "create")})
		withLeastRights(c, "update", openshift.EnsureNode, openshift.NodeSpec{Name: c.name, CPU: "64", Labels: map[string]string{"a": "b"}},
			rules{getNodes}, rules{rule("", "nodes", "patch"), rule("", "nodes/status", "patch")})

		c.ask(c.bootstrapRequest("first"))
		signers := rule("certificates.k8s.io", "signers", "approve")
		signers.ResourceNames = []string{certificatesv1.KubeAPIServerClientKubeletSignerName, certificatesv1.KubeletServingSignerName}
		withLeastRights(c, "approve", openshift.EnsureCertificatesApproved, openshift.CertificateSpec{Node: c.name},
			rules{getNodes, rule("certificates.k8s.io", "certificatesigningrequests", "list")},
			rules{rule("certificates.k8s.io", "certificatesigningrequests/approval", "update"), signers})

		c.addDaemonSet()
		c.addPod("agent", ownedBy("DaemonSet", "agent"))
		c.addPod("web")
		withLeastRights(c, "drain", openshift.EnsureDrained, openshift.DrainSpec{Node: c.name, IgnoreDaemonSets: true},
			rules{getNodes, listPods, rule("apps", "daemonsets", "get")}, rules{rule("", "nodes", "patch"), rule("", "pods/eviction", "create")})
		withLeastRights(c, "remove", openshift.RemoveNode, openshift.NodeRemoval{Name: c.name},
			rules{getNodes, listPods, rule("apps", "daemonsets", "get")}, rules{rule("", "nodes", "delete")})

		_, err := openshift.RemoveNode(c.Context(), c.clientAs("nobody"), openshift.NodeRemoval{Name: c.name}, nil)
		require.ErrorContains(c, err, "forbidden", "although the node is missing")
	})
}

func TestKubeconfigOfARealServer(t *testing.T) {
	t.Parallel()
	onRealServer(t, func(c *cluster) {
		server := c.server.(realServer)
		client, err := openshift.NewClient(openshift.ClientConfig{Kubeconfig: server.Kubeconfig})
		require.NoError(c, err)
		result, err := openshift.EnsureNode(c.Context(), client, openshift.NodeSpec{Name: c.name}, nil)
		require.NoError(c, err)
		assert.Equal(c, ensure.Created, result.Action)
		require.NoError(c, client.Close())

		stranger := rest.CopyConfig(server.Config)
		stranger.BearerToken = "expired"
		client, err = openshift.NewClient(openshift.ClientConfig{REST: stranger})
		require.NoError(c, err)
		_, err = openshift.RemoveNode(c.Context(), client, openshift.NodeRemoval{Name: "absent"}, nil)
		require.ErrorContains(c, err, "Unauthorized")
		require.NoError(c, client.Close())
	})
}

func TestNewNodeStaysTaintedUntilItsKubeletReports(t *testing.T) {
	t.Parallel()
	onRealServer(t, func(c *cluster) {
		tainted := func(name string) bool {
			return slices.ContainsFunc(get[corev1.Node](c, "/api/v1/nodes/"+name).Spec.Taints, func(taint corev1.Taint) bool {
				return taint.Key == corev1.TaintNodeNotReady && taint.Effect == corev1.TaintEffectNoSchedule
			})
		}
		once(c, openshift.EnsureNode, openshift.NodeSpec{Name: c.name, Capacity: map[string]string{"pods": "250"}}, ensure.Created)
		c.createNode("plain." + c.name)
		c.until("the controller lift the taint of a node made by hand", func() bool { return !tainted("plain." + c.name) })
		time.Sleep(time.Second)
		assert.True(c, tainted(c.name))

		c.report(corev1.ConditionTrue, "1")
		c.until("the taint lifted", func() bool { return !tainted(c.name) })
	})
}

func TestApprovedRequestsAreSigned(t *testing.T) {
	t.Parallel()
	onRealServer(t, func(c *cluster) {
		names := []string{c.ask(c.bootstrapRequest("client")), c.ask(c.servingRequest("serving"))}
		once(c, openshift.EnsureCertificatesApproved, c.certificates(), ensure.Updated)
		for _, name := range names {
			c.until("a certificate", func() bool { return len(c.request(name).Status.Certificate) > 0 })
		}
	})
}

func TestTerminatingNamespaceIsAwaited(t *testing.T) {
	t.Parallel()
	onRealServer(t, func(c *cluster) {
		c.report(corev1.ConditionTrue, "1")
		c.addPod("web")
		c.do(http.MethodDelete, "/api/v1/namespaces/"+c.namespace(), "")
		c.until("the namespace terminate", func() bool { return c.try(http.MethodPost, c.podPath(""), "{}").Code == http.StatusForbidden })
		_, err := openshift.EnsureDrained(c.within(untilStuck), c.client, openshift.DrainSpec{Node: c.name}, nil)
		require.ErrorContains(c, err, "1 going with their namespace")
	})
}

// This is the answer that TestPodOfADeletedNamespaceHoldsUpNoOther plays.
func TestEvictionFromADeletedNamespace(t *testing.T) {
	t.Parallel()
	onRealServer(t, func(c *cluster) {
		c.crowd(0)
		namespace := "/api/v1/namespaces/" + c.namespace()
		c.do(http.MethodDelete, namespace, "")
		emptied := get[corev1.Namespace](c, namespace)
		emptied.Spec.Finalizers = nil
		c.do(http.MethodPut, namespace+"/finalize", emptied)
		c.until("the server answer that the namespace is missing", func() bool {
			reply := c.try(http.MethodPost, c.podPath("db")+"/eviction?dryRun=All", `{"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": "db"}}`)
			return reply.Code == http.StatusNotFound
		})
		_, err := openshift.EnsureDrained(c.within(untilStuck), c.client, openshift.DrainSpec{Node: c.name}, nil)
		require.ErrorContains(c, err, `1 held by the server (namespaces "`+c.namespace()+`" not found)`)
	})
}
