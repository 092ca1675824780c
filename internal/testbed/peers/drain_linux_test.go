package peers

import (
	"bytes"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/testbed/kubeapi"
	"github.com/ensure/ensure/openshift"
)

// createMany posts objects to a path, several at a time.
func createMany(b *testing.B, cluster *kubeapi.Cluster, path string, count int, object func(i int) string) {
	const writers = 16
	client, err := rest.HTTPClientFor(cluster.Config)
	require.NoError(b, err)
	var all sync.WaitGroup
	for first := range writers {
		all.Go(func() {
			for i := first; i < count; i += writers {
				response, err := client.Post(cluster.Config.Host+path, "application/json", strings.NewReader(object(i)))
				if assert.NoError(b, err) {
					body, _ := io.ReadAll(response.Body)
					assert.NoError(b, response.Body.Close())
					assert.Equal(b, http.StatusCreated, response.StatusCode, "%s", body)
				}
			}
		})
	}
	all.Wait()
}

// addBusyNode makes a node with pods. It has no kubelet, so an evicted pod is gone at once if its grace period is zero, or else never.
func addBusyNode(b *testing.B, cluster *kubeapi.Cluster, node string, pods, graceSeconds int) {
	createMany(b, cluster, "/api/v1/nodes", 1, func(int) string { return fmt.Sprintf(`{"metadata": {"name": %q}}`, node) })
	createMany(b, cluster, "/api/v1/namespaces/default/pods", pods, func(i int) string {
		return fmt.Sprintf(`{"metadata": {"name": "%[1]s-web-%[2]d",
			"ownerReferences": [{"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web", "uid": "1", "controller": true}]},
			"spec": {"nodeName": %[1]q, "terminationGracePeriodSeconds": %[3]d, "containers": [{"name": "app", "image": "app"}]}}`, node, i, graceSeconds)
	})
}

// BenchmarkDrain times whole processes that each drain a node of 250 pods.
func BenchmarkDrain(b *testing.B) {
	const pods, rounds = 250, 3
	cluster, cache, program := startKubernetes(b), b.TempDir(), build(b, "./testdata/ensuredrained")
	nodes := make(chan string, 2*rounds)
	for i := range cap(nodes) {
		name := fmt.Sprint("node-", i)
		addBusyNode(b, cluster, name, pods, 0)
		nodes <- name
	}
	prints(b, "node-0", "oc", "--kubeconfig", cluster.Kubeconfig, "--cache-dir", cache, "get", "nodes") // warms its cache

	times := medians(rounds,
		func() { prints(b, fmt.Sprint(1+pods, " changes"), program, cluster.Kubeconfig, <-nodes) },
		func() {
			prints(b, "drained", "oc", "--kubeconfig", cluster.Kubeconfig, "--cache-dir", cache, "adm", "drain", <-nodes)
		})
	report(b, times[0], map[string]time.Duration{"oc": times[1]})
}

// meter counts the bytes of response bodies, after decompression. It can also deny watches, as RBAC would.
type meter struct {
	next        http.RoundTripper
	deniesWatch bool
	bytes       *atomic.Int64
}

func (m meter) RoundTrip(request *http.Request) (*http.Response, error) {
	if m.deniesWatch && request.URL.Query().Has("watch") {
		return &http.Response{StatusCode: http.StatusForbidden, Body: io.NopCloser(bytes.NewReader(nil)), Request: request}, nil
	}
	response, err := m.next.RoundTrip(request)
	if err == nil {
		response.Body = struct {
			io.Reader
			io.Closer
		}{io.TeeReader(response.Body, m), response.Body}
	}
	return response, err
}

func (m meter) Write(read []byte) (int, error) {
	m.bytes.Add(int64(len(read)))
	return len(read), nil
}

// reportTraffic gives what ten seconds of a wait read, with watches and without, and the length of the timeout's error.
func reportTraffic(b *testing.B, cluster *kubeapi.Cluster, wait func(context.Context, *openshift.Client) error) {
	b.ReportMetric(0, "ns/op")
	for unit, deniesWatch := range map[string]bool{"MB": false, "polling-MB": true} {
		var read atomic.Int64
		config := rest.CopyConfig(cluster.Config)
		config.Wrap(func(next http.RoundTripper) http.RoundTripper { return meter{next, deniesWatch, &read} })
		client, err := openshift.NewClient(openshift.ClientConfig{REST: config})
		require.NoError(b, err)
		ctx, cancel := context.WithTimeout(b.Context(), 10*time.Second)
		err = wait(ctx, client)
		cancel()
		require.ErrorIs(b, err, context.DeadlineExceeded)
		require.NoError(b, client.Close())
		b.ReportMetric(float64(read.Load())/1e6, unit)
		b.ReportMetric(float64(len(err.Error())), "error-bytes")
	}
}

// BenchmarkTrafficOfADrain waits for 2,500 pods that are terminating.
func BenchmarkTrafficOfADrain(b *testing.B) {
	const pods = 2500
	cluster := startKubernetes(b)
	addBusyNode(b, cluster, "node", pods, 3600)
	client, err := openshift.NewClient(openshift.ClientConfig{REST: cluster.Config})
	require.NoError(b, err)
	defer func() { _ = client.Close() }()
	evicting, stop := context.WithCancel(b.Context())
	defer stop()
	_, err = openshift.EnsureDrained(evicting, client, openshift.DrainSpec{Node: "node"}, &ensure.Options{OnEvent: func(event ensure.Event) {
		if strings.HasPrefix(event.Status, fmt.Sprint(pods, " terminating")) {
			stop()
		}
	}})
	require.ErrorIs(b, err, context.Canceled)

	reportTraffic(b, cluster, func(ctx context.Context, client *openshift.Client) error {
		_, err := openshift.EnsureDrained(ctx, client, openshift.DrainSpec{Node: "node"}, nil)
		return err
	})
}

// BenchmarkTrafficOfACertificateWait waits for a node's first request among 5,000 requests of another node.
func BenchmarkTrafficOfACertificateWait(b *testing.B) {
	cluster := startKubernetes(b)
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(b, err)
	subject := pkix.Name{CommonName: "system:node:other", Organization: []string{"system:nodes"}}
	der, err := x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{Subject: subject}, key)
	require.NoError(b, err)
	request, err := json.Marshal(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: der}))
	require.NoError(b, err)
	createMany(b, cluster, "/apis/certificates.k8s.io/v1/certificatesigningrequests", 5000, func(i int) string {
		return fmt.Sprintf(`{"metadata": {"name": "csr-%d"}, "spec": {"request": %s,
			"signerName": "kubernetes.io/kube-apiserver-client-kubelet", "usages": ["digital signature", "client auth"]}}`, i, request)
	})

	reportTraffic(b, cluster, func(ctx context.Context, client *openshift.Client) error {
		_, err := openshift.EnsureCertificatesApproved(ctx, client, openshift.CertificateSpec{Node: "node", WaitForServing: true}, nil)
		return err
	})
}
