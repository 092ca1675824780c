//go:build integration

package openshift_test

import (
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/client-go/rest"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/testbed/kubeapi"
	"github.com/ensure/ensure/openshift"
)

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// userClient talks straight to the server, as a user whose rights come from RBAC. It counts the responses.
func userClient(t *testing.T, server realServer, responses *atomic.Int32) *openshift.Client {
	config := rest.CopyConfig(server.Config)
	config.BearerToken = server.UserToken
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(r *http.Request) (*http.Response, error) {
			defer responses.Add(1)
			return next.RoundTrip(r)
		})
	})
	client, err := openshift.NewClient(openshift.ClientConfig{REST: config})
	require.NoError(t, err)
	t.Cleanup(func() { _ = client.Close() })
	return client
}

func TestRestartsOfARealServer(t *testing.T) {
	t.Parallel()
	server, err := startRealServer()
	require.NoError(t, err)
	t.Cleanup(server.Stop)
	c := newRealCluster(t, server)
	c.grant(rbacv1.Subject{Kind: "User", Name: kubeapi.User}, rule("", "nodes", "get", "list", "watch", "patch", "delete"), rule("", "pods", "list", "watch"),
		rule("", "pods/eviction", "create"), rule("apps", "daemonsets", "get"), rule("certificates.k8s.io", "*", "*"))

	var finishers []func()
	for name, prepare := range longCalls {
		c, responses := newRealCluster(t, server), new(atomic.Int32)
		finishers = append(finishers, prepare(c).start(c, userClient(t, server, responses)))
		c.until(name+" get under way", func() bool { return responses.Load() >= 3 })
	}

	// Meanwhile, nothing may say that a node is absent or has no pods.
	c.crowd(0)
	var looking sync.WaitGroup
	var restarted atomic.Bool
	client := userClient(t, server, new(atomic.Int32))
	looking.Go(func() {
		for ; !restarted.Load(); time.Sleep(5 * time.Millisecond) {
			result, err := openshift.RemoveNode(t.Context(), client, openshift.NodeRemoval{Name: c.name}, dryRun)
			assert.Error(t, err, result.Diff())
		}
	})
	err = errors.Join(server.RestartAPIServer(syscall.SIGTERM), server.RestartAPIServer(syscall.SIGKILL))
	restarted.Store(true)
	looking.Wait()
	require.NoError(t, err)

	for _, finish := range finishers {
		finish()
	}
}

// addWebhook has the server ask handler about each eviction in the test's namespace.
func (c *cluster) addWebhook(handler http.HandlerFunc) {
	webhook := httptest.NewTLSServer(handler)
	c.Cleanup(webhook.Close)
	ca := must(json.Marshal(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: webhook.Certificate().Raw})))
	c.do(http.MethodPost, "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations", fmt.Sprintf(`{
		"metadata": {"name": %[1]q}, "webhooks": [{
			"name": "evictions.example.com", "admissionReviewVersions": ["v1"], "sideEffects": "None",
			"clientConfig": {"url": %[2]q, "caBundle": %[3]s},
			"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": %[1]q}},
			"rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods/eviction"]}]}]}`, c.namespace(), webhook.URL, ca))
}

// The pod named db-N is denied with the status N, and for db-0 the webhook itself fails.
func TestWebhookOfARealServer(t *testing.T) {
	t.Parallel()
	onRealServer(t, func(c *cluster) {
		c.crowd(10)
		guarded := []string{"db-0", "db-400", "db-403", "db-500"}
		for _, name := range guarded {
			c.addPod(name)
		}
		c.addWebhook(func(w http.ResponseWriter, r *http.Request) {
			var review struct{ Request struct{ UID, Name string } }
			assert.NoError(c, json.NewDecoder(r.Body).Decode(&review))
			status, err := strconv.Atoi(strings.TrimPrefix(review.Request.Name, "db-"))
			if err == nil && status == 0 {
				w.WriteHeader(http.StatusBadGateway)
				return
			}
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprintf(w, `{"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview",
				"response": {"uid": %q, "allowed": %t, "status": {"code": %d, "message": "its operator will move the pod"}}}`, review.Request.UID, err != nil, status)
		})
		c.until("the webhook take effect", func() bool {
			return c.try(http.MethodPost, c.podPath("db-403")+"/eviction?dryRun=All",
				`{"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": "db-403"}}`).Code == http.StatusForbidden
		})

		// The operator moves its pods once the drain has been denied each many times.
		var evictions atomic.Int32
		c.on("POST /eviction", func(w http.ResponseWriter, r *http.Request) {
			if evictions.Add(1) == 35 {
				assert.Equal(c, guarded, c.podsLeft())
				c.do(http.MethodDelete, c.podPath(""), "")
			}
			c.server.ServeHTTP(w, r)
		})
		result, err := openshift.EnsureDrained(c.within(2*time.Minute), c.client, openshift.DrainSpec{Node: c.name, Parallelism: 1}, nil)
		require.NoError(c, err)
		assert.Equal(c, ensure.Updated, result.Action)
		assert.Len(c, result.Changes, 1+11)
		assert.Empty(c, result.Warnings)
	})
}
