package peers

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/testbed/kubeapi"
	"github.com/ensure/ensure/openshift"
)

func startKubernetes(b *testing.B) *kubeapi.Cluster {
	cluster, err := kubeapi.Start()
	require.NoError(b, err)
	b.Cleanup(cluster.Stop)
	return cluster
}

// BenchmarkUnchangedNode times whole processes that find a node as they want it. The peers' caches are warm.
func BenchmarkUnchangedNode(b *testing.B) {
	kubeconfig, cache := startKubernetes(b).Kubeconfig, b.TempDir()
	program := build(b, "./testdata/ensurenode")
	apply := func(outcome string) {
		prints(b, outcome, "oc", "--kubeconfig", kubeconfig, "--cache-dir", cache, "apply", "--filename", "testdata/node.yaml")
	}
	play := func() { playbook(b, "testdata/openshift.yaml", "kubeconfig="+kubeconfig) }
	apply("created")
	play()

	times := medians(11, func() { prints(b, "unchanged", program, kubeconfig) }, func() { apply("unchanged") }, play)
	report(b, times[0], map[string]time.Duration{"oc": times[1], "ansible": times[2]})
}

// BenchmarkManyNodes gives the time for each of 2,000 nodes, ensured one after another, beside that
// under client-go's default rate limit.
func BenchmarkManyNodes(b *testing.B) {
	config := startKubernetes(b).Config
	each := func(nodes int, want ensure.Action) time.Duration {
		client, err := openshift.NewClient(openshift.ClientConfig{REST: config})
		require.NoError(b, err)
		defer func() { _ = client.Close() }()
		start := time.Now()
		for i := range nodes {
			result, err := openshift.EnsureNode(b.Context(), client, openshift.NodeSpec{Name: "node-" + strconv.Itoa(i), CPU: "2", Memory: "8Gi"}, nil)
			require.NoError(b, err)
			require.Equal(b, want, result.Action)
		}
		return time.Since(start) / time.Duration(nodes)
	}
	created, unchanged := each(2000, ensure.Created), each(2000, ensure.Unchanged)
	config.QPS = rest.DefaultQPS
	report(b, unchanged, map[string]time.Duration{"limited": each(100, ensure.Unchanged)})
	b.ReportMetric(created.Seconds()*1000, "create-ms")
}
