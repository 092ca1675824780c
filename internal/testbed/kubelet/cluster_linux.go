// Package kubelet runs a Kubernetes cluster with real kubelets, whose pods run, for integration tests.
// Each node has namespaces and cgroups of its own, and sees the machine's files and settings read-only.
// It needs root, and cgroup v1.
package kubelet

import (
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"

	"github.com/ensure/ensure/internal/testbed/hosts"
	"github.com/ensure/ensure/internal/testbed/kubeapi"
)

// Cluster is a control plane that kubelets join as they join OpenShift. It approves no certificate by itself.
type Cluster struct {
	*kubeapi.Cluster

	network        *hosts.Network
	bootstrapToken string
}

// NewCluster starts a cluster with no nodes, which lasts until the test ends.
func NewCluster(tb testing.TB) *Cluster {
	tb.Helper()
	c := &Cluster{network: hosts.NewNetwork(tb)}
	var err error
	c.Cluster, err = kubeapi.StartOn(c.network.NewHost(tb))
	require.NoError(tb, err)
	tb.Cleanup(c.Stop)

	const namespace = "openshift-machine-config-operator"
	const accounts = "/api/v1/namespaces/" + namespace + "/serviceaccounts"
	c.create(tb, "/api/v1/namespaces", `{"metadata": {"name": "`+namespace+`"}}`)
	c.create(tb, accounts, `{"metadata": {"name": "node-bootstrapper"}}`)
	c.create(tb, "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings", `{"metadata": {"name": "node-bootstrapper"},
		"roleRef": {"kind": "ClusterRole", "name": "system:node-bootstrapper"},
		"subjects": [{"kind": "ServiceAccount", "namespace": "`+namespace+`", "name": "node-bootstrapper"}]}`)
	var issued struct{ Status struct{ Token string } }
	require.NoError(tb, json.Unmarshal(c.create(tb, accounts+"/node-bootstrapper/token", `{"spec": {}}`), &issued))
	c.bootstrapToken = issued.Status.Token
	return c
}

func (c *Cluster) create(tb testing.TB, path, object string) []byte {
	tb.Helper()
	client, err := rest.HTTPClientFor(c.Config)
	require.NoError(tb, err)
	response, err := client.Post(c.Config.Host+path, "application/json", strings.NewReader(object))
	require.NoError(tb, err)
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	require.NoError(tb, err)
	require.Equal(tb, http.StatusCreated, response.StatusCode, "%s", body)
	return body
}
