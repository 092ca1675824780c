package peers

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/testbed/dockerd"
	"github.com/ensure/ensure/swarm"
	"github.com/ensure/ensure/swarm/stack"
)

// newSwarm returns a one-node swarm on Docker 29, and a function that makes a new client for it.
func newSwarm(b *testing.B) (*dockerd.Daemon, func() *swarm.Client) {
	daemon := dockerd.NewNetwork(b).Start(b, "node-1")
	connect := func() *swarm.Client {
		client, err := swarm.NewClient(swarm.ClientConfig{Host: "unix://" + daemon.Socket})
		require.NoError(b, err)
		b.Cleanup(func() { _ = client.Close() })
		return client
	}
	_, err := swarm.EnsureCluster(b.Context(), connect(), swarm.ClusterSpec{}, nil)
	require.NoError(b, err)
	return daemon, connect
}

// composeFile returns a stack whose tasks stay pending, since no node has their label.
func composeFile(b *testing.B, services, replicas int) stack.Source {
	var text strings.Builder
	text.WriteString("configs: {site: {file: stack.yml}}\nnetworks: {back: {ipam: {config: [{subnet: 10.8.0.0/16}]}}}\nservices:\n")
	for i := range services {
		fmt.Fprintf(&text, `  s%[1]d:
    image: localhost:1/app:%[1]d
    command: serve --port 80
    environment: {NAME: s%[1]d, LEVEL: "${LEVEL:-info}"}
    networks: [back]
    configs: [site]
    deploy:
      replicas: %[2]d
      labels: [team=shop]
      placement: {constraints: [node.labels.nowhere == true]}
      resources: {limits: {cpus: "0.5", memory: 64M}}
      update_config: {order: start-first}
`, i, replicas)
	}
	path := filepath.Join(b.TempDir(), "stack.yml")
	require.NoError(b, os.WriteFile(path, []byte(text.String()), 0o600))
	return stack.Source{Name: "shop", Files: []string{path}, Env: map[string]string{}}
}

// BenchmarkStack deploys an unchanged stack with a new client each time, and neither side waits for its tasks.
func BenchmarkStack(b *testing.B) {
	for _, services := range []int{100, 1000} {
		b.Run(fmt.Sprint("services=", services), func(b *testing.B) {
			daemon, connect := newSwarm(b)
			source := composeFile(b, services, 0)
			docker := func() {
				daemon.CLI("stack", "deploy", "--detach", "--resolve-image", "never", "--compose-file", source.Files[0], source.Name)
			}
			docker()
			var spec stack.Spec
			load := func() {
				var err error
				spec, err = stack.Load(b.Context(), source)
				require.NoError(b, err)
				spec.NoWait = true
			}
			deploy := func() {
				result, err := stack.Ensure(b.Context(), connect(), spec, nil)
				require.NoError(b, err)
				require.Equal(b, ensure.Unchanged, result.Action)
			}
			times := medians(5, func() { load(); deploy() }, deploy, docker)
			report(b, times[0], map[string]time.Duration{"docker": times[2]})
			b.ReportMetric(times[1].Seconds()*1000, "ensure-alone-ms")
			b.ReportMetric(float64(times[2])/float64(times[1]), "ensure-alone-x")
		})
	}
}

// BenchmarkPendingTasks gives the share of a core that a wait for 1,000 pending tasks takes.
func BenchmarkPendingTasks(b *testing.B) {
	for _, services := range []int{1, 1000} {
		b.Run(fmt.Sprint("services=", services), func(b *testing.B) {
			_, connect := newSwarm(b)
			spec, err := stack.Load(b.Context(), composeFile(b, services, 1000/services))
			require.NoError(b, err)
			client := connect()
			spec.NoWait = true
			_, err = stack.Ensure(b.Context(), client, spec, nil)
			require.NoError(b, err)
			require.Eventually(b, func() bool {
				tasks, err := swarm.ListTasks(b.Context(), client, swarm.TaskFilter{})
				return err == nil && len(tasks) == 1000 && tasks[0].State == "pending" && tasks[999].State == "pending"
			}, time.Minute, time.Second)

			const period = 20 * time.Second
			before := cpuTime(b)
			if spec.NoWait, spec.Timeout = false, period; services == 1 {
				_, err = swarm.WaitForService(b.Context(), client, swarm.ServiceWait{Name: "shop_s0", Timeout: period}, nil)
			} else {
				_, err = stack.Ensure(b.Context(), client, spec, nil)
			}
			require.ErrorIs(b, err, context.DeadlineExceeded)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(100*float64(cpuTime(b)-before)/float64(period), "%-of-a-core")
		})
	}
}

// BenchmarkSecrets checks 200 unchanged secrets with a new client, in each format of the fingerprint.
func BenchmarkSecrets(b *testing.B) {
	_, connect := newSwarm(b)
	check := func(name string, key ensure.Secret) func() {
		spec := stack.Spec{Name: name, FingerprintKey: key}
		for i := range 200 {
			spec.Secrets = append(spec.Secrets, swarm.SecretSpec{Name: fmt.Sprint(name, i), Data: ensure.NewSecret(fmt.Sprint(i))})
		}
		deploy := func() {
			_, err := stack.Ensure(b.Context(), connect(), spec, nil)
			require.NoError(b, err)
		}
		deploy()
		return deploy
	}
	times := medians(1, check("keyed", ensure.NewSecret("a key for this benchmark")), check("slow", ensure.Secret{}))
	report(b, times[0], map[string]time.Duration{"without-a-key": times[1]})
}
