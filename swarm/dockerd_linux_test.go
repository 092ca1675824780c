//go:build integration

package swarm_test

import (
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"strings"
	"testing"
	"time"

	engine "github.com/docker/docker/api/types/swarm"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/testbed/contract"
	"github.com/ensure/ensure/internal/testbed/dockerd"
	"github.com/ensure/ensure/swarm"
)

// releases are those that the contract and the restarts are tested on. All else runs on the current one.
var releases = []dockerd.Release{dockerd.Current, dockerd.Oldest}

func init() {
	onRealDaemons = func(t *testing.T, count int, test scenario) { test(t, realHosts(t, dockerd.Current, count)) }
	onEachRelease = func(t *testing.T, count int, test scenario) {
		for _, release := range releases {
			t.Run(release.Name, func(t *testing.T) {
				t.Parallel()
				test(t, realHosts(t, release, count))
			})
		}
	}
}

func realHosts(t *testing.T, release dockerd.Release, count int) (hosts []*host) {
	network := release.NewNetwork(t)
	for i := range count {
		hosts = append(hosts, realHost(t, network, hostname(i)))
	}
	return hosts
}

func realHost(t *testing.T, network *dockerd.Network, name string) *host {
	daemon := network.Start(t, name)
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: "docker"})
	proxy.Transport = &http.Transport{DialContext: daemon.Dial, DisableKeepAlives: true}
	proxy.ErrorLog = log.New(io.Discard, "", 0)
	h := &host{machine: daemon, t: t, name: name, addr: daemon.Addr, daemon: proxy}
	h.client = h.newClient()
	return h
}

func TestFaultsOnARealDaemon(t *testing.T) {
	t.Parallel()
	shared := realHost(t, dockerd.NewNetwork(t), "node-1")
	sample := sweep()
	sample.Sample = 19
	sample.Stage = func(t *testing.T, proxy *contract.Proxy, test func(*testing.T, world)) {
		h := &host{machine: shared.machine, t: t, name: shared.name, addr: shared.addr, daemon: shared.daemon}
		h.client = h.newClient()
		h.until("inactive", func() bool {
			h.raw(http.MethodPost, "/swarm/leave?force=1", "")
			return h.info().LocalNodeState == engine.LocalNodeStateInactive
		})
		test(t, newWorld([]*host{h}, proxy))
	}
	sample.Run(t)
}

func TestConnectionsToRealDaemons(t *testing.T) {
	t.Parallel()
	network := dockerd.NewNetwork(t)
	start := func(flags ...string) (daemon *dockerd.Daemon, tcp string) {
		listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
		require.NoError(t, err)
		defer func() { _ = listener.Close() }()
		return network.StartOn(t, "node-1", listener, flags...), "tcp://" + listener.Addr().String()
	}
	certs, config := mutualTLS(t)
	plain, plainHost := start("--tls=false")
	_, tlsHost := start("--tlsverify", "--tlscacert", filepath.Join(certs, "ca.pem"),
		"--tlscert", filepath.Join(certs, "cert.pem"), "--tlskey", filepath.Join(certs, "key.pem"))

	for name, config := range map[string]swarm.ClientConfig{
		"unix":            {Host: "unix://" + plain.Socket},
		"tcp":             {Host: plainHost},
		"tls":             {Host: tlsHost, TLS: config},
		"docker":          {Docker: dockerClient(t, "unix://"+plain.Socket, "")},
		"docker with tls": {Docker: dockerClient(t, tlsHost, certs)},
	} {
		assert.Equal(t, name, labelThrough(t, config, name).Labels["through"])
	}
}

// Leaving is the daemon's only way out of the error state, and would erase this one's swarm.
func TestManagerThatCannotStartIsNotCleared(t *testing.T) {
	t.Parallel()
	h := realHost(t, dockerd.NewNetwork(t), "node-1")
	cluster := h.ensureCluster(swarm.ClusterSpec{ListenAddr: h.addr}).Cluster
	daemon := h.machine.(*dockerd.Daemon)
	daemon.Run("ip addr del " + h.addr + "/24 dev eth0")
	daemon.Restart()

	join := swarm.JoinSpec{RemoteAddrs: []string{"192.0.2.2"}, Token: cluster.ManagerToken}
	refused(h, swarm.EnsureJoined, join, ensure.ErrRefused, "cannot assign requested address")
	refused(h, swarm.EnsureLeft, swarm.LeaveSpec{Force: true}, ensure.ErrRefused, "may erase it")

	daemon.Run("ip addr add " + h.addr + "/24 dev eth0")
	daemon.Restart()
	assert.Equal(t, cluster.ID, h.ensureCluster(swarm.ClusterSpec{}).Cluster.ID)
}

func TestServiceMadeByTheCLIIsAdopted(t *testing.T) {
	t.Parallel()
	h := realHost(t, dockerd.NewNetwork(t), "node-1").readyForTasks()
	h.addPrerequisites()
	h.machine.(*dockerd.Daemon).CLI(strings.Fields(`service create --detach --no-resolve-image --name web --replicas 2 --env B=2 --env A=1
		--network net --endpoint-mode dnsrr --publish mode=host,target=8080 --secret key --config source=conf,target=/conf
		--mount type=volume,source=data,target=/data --mount type=tmpfs,target=/tmp --constraint node.role==manager --cap-add NET_ADMIN
		--limit-cpu 0.5 --limit-memory 64M --restart-condition on-failure --update-delay 1s --host db:192.0.2.9 --label a=b ` + image + ` serve`)...)
	require.NoError(t, h.await(swarm.ServiceResult{}))
	tasks := h.runningTasks()

	spec := swarm.ServiceSpec{
		Name: "web", Image: image, Args: []string{"serve"}, Replicas: new(2), Env: map[string]string{"A": "1", "B": "2"},
		Networks: []swarm.Attachment{{Name: "net"}}, EndpointMode: "dnsrr", Ports: []swarm.Port{{Target: 8080, Mode: "host"}},
		Secrets: []swarm.File{{Name: "key"}}, Configs: []swarm.File{{Name: "conf", Target: "/conf"}},
		Mounts:    []swarm.Mount{{Type: "tmpfs", Target: "/tmp"}, {Source: "data", Target: "/data"}},
		Placement: swarm.Placement{Constraints: []string{"node.role == manager"}}, Security: swarm.Security{CapAdd: []string{"net_admin"}},
		Limits: swarm.Limits{CPUs: new(0.5), Memory: new(int64(64 << 20))}, Restart: swarm.RestartPolicy{Condition: "on-failure"},
		Update: swarm.UpdatePolicy{Delay: new(time.Second), Parallelism: new(1)}, Hosts: []string{"192.0.2.9 db"}, Labels: map[string]string{"a": "b"},
	}
	once(h, swarm.EnsureService, spec, ensure.Unchanged)
	spec.Labels["a"] = "c"
	h.deploy(spec, ensure.Updated)
	time.Sleep(2 * time.Second) // for any restart to show
	assert.Equal(t, tasks, h.runningTasks())
}

func TestTaskThatStartsAndThenFailsIsNoSuccess(t *testing.T) {
	t.Parallel()
	h := realHost(t, dockerd.NewNetwork(t), "node-1").readyForTasks()
	spec := web()
	spec.Args, spec.Update.Monitor = []string{"exit", "3"}, 10*time.Second
	once(h, swarm.EnsureService, spec, ensure.Created)
	_, err := swarm.WaitForService(t.Context(), h.client, swarm.ServiceWait{Name: "web", Timeout: 25 * time.Second}, nil)
	require.ErrorContains(t, err, "non-zero exit (3)")
}

// It runs alone, since Docker allows an attachment only 20 seconds.
func TestNetworkOfAPlainContainerIsInUse(t *testing.T) {
	h := realHost(t, dockerd.NewNetwork(t), "node-1").readyForTasks()
	daemon := h.machine.(*dockerd.Daemon)
	once(h, swarm.EnsureNetwork, swarm.NetworkSpec{Name: "net", Attachable: new(true)}, ensure.Created)
	id := daemon.CLI("run", "--detach", "--network", "net", image)
	refused(h, swarm.RemoveNetwork, swarm.NetworkRemoval{Name: "net"}, ensure.ErrRefused, "container "+id)
	once(h, swarm.EnsureNetwork, swarm.NetworkSpec{Name: "net", Attachable: new(true)}, ensure.Unchanged)

	daemon.CLI("network", "create", "local")
	refused(h, swarm.EnsureNetwork, swarm.NetworkSpec{Name: "local"}, ensure.ErrImmutable, "local bridge network")
	once(h, swarm.RemoveNetwork, swarm.NetworkRemoval{Name: "local"}, ensure.Unchanged)
}
