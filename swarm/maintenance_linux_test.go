//go:build integration

package swarm_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/docker/docker/api/types/container"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/testbed/dockerd"
	"github.com/ensure/ensure/swarm"
)

func (h *host) dockerd() *dockerd.Daemon { return h.machine.(*dockerd.Daemon) }

// caller stands in for a load balancer, since the routing mesh needs a kernel with IPVS.
type caller struct {
	hosts   []*host
	service string
	ports   sync.Map // the service's published ports, by *host

	calls, failures atomic.Int64
}

// discover asks a daemon for its own containers, which needs no leader.
func (c *caller) discover(h *host) {
	var containers []container.Summary
	_ = json.Unmarshal(h.raw(http.MethodGet, "/containers/json", "").Body.Bytes(), &containers) // a daemon that is down has none
	var ports []uint16
	for _, found := range containers {
		for _, port := range found.Ports {
			if found.Labels["com.docker.swarm.service.name"] == c.service && port.PublicPort != 0 && !slices.Contains(ports, port.PublicPort) {
				ports = append(ports, port.PublicPort)
			}
		}
	}
	c.ports.Store(h, ports)
}

// call asks every container of the service at once, and counts a failure if none answers.
func (c *caller) call() {
	var answered atomic.Bool
	var requests sync.WaitGroup
	for key, ports := range c.ports.Range {
		h := key.(*host)
		client := http.Client{Timeout: 5 * time.Second, Transport: &http.Transport{DialContext: h.dockerd().DialFromHost, DisableKeepAlives: true}}
		for _, port := range ports.([]uint16) {
			requests.Go(func() {
				response, err := client.Head(fmt.Sprintf("http://%s:%d/app", h.addr, port))
				if err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK {
					answered.Store(true)
				}
			})
		}
	}
	requests.Wait()
	if c.calls.Add(1); !answered.Load() {
		c.failures.Add(1)
	}
}

// underCalls runs act while each service is called every 20 ms. A call that hangs does not delay the next call.
func underCalls(hosts []*host, act func(), services ...string) (callers []*caller) {
	ctx, cancel := context.WithCancel(hosts[0].t.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer cancel()
	every := func(period time.Duration, do func()) {
		running.Go(func() {
			for tick := time.Tick(period); ctx.Err() == nil; <-tick {
				do()
			}
		})
	}
	for _, service := range services {
		c := &caller{hosts: hosts, service: service}
		callers = append(callers, c)
		for _, h := range hosts {
			c.discover(h)
			every(500*time.Millisecond, func() { c.discover(h) })
		}
		every(20*time.Millisecond, func() { running.Go(c.call) })
	}
	act()
	return callers
}

func TestRestartingEveryManagerDropsNoCall(t *testing.T) {
	t.Parallel()
	hosts := realHosts(t, dockerd.Current, 3)
	h := formSwarm(hosts, 3)
	h.ensureCluster(swarm.ClusterSpec{DispatcherHeartbeatPeriod: 5 * time.Second}) // the default, which a busy machine can keep
	set(world{host: h}, swarm.EnsureNetwork, swarm.NetworkSpec{Name: "net"})
	serving := func(name string, replicas int) swarm.ServiceSpec {
		return swarm.ServiceSpec{
			Name: name, Image: image, Args: []string{"late"}, Replicas: &replicas,
			Networks: []swarm.Attachment{{Name: "net"}}, EndpointMode: "dnsrr", Ports: []swarm.Port{{Target: 8080, Mode: "host"}},
		}
	}
	h.startOn("node-2", serving("one", 1))
	h.start(serving("three", 3))

	var sockets []string
	for _, h := range hosts {
		sockets = append(sockets, "unix://"+h.dockerd().Socket)
	}
	client := must(swarm.NewClient(swarm.ClientConfig{Hosts: sockets}))
	defer func() { assert.NoError(t, client.Close()) }()
	var log workLog
	spec := log.spec("restart", func(node swarm.Node) error {
		daemon := hostOf(hosts, node).dockerd()
		assert.Empty(t, daemon.CLI("ps", "--quiet"), "%s still runs a container", node.Hostname)
		<-daemon.Stop()
		daemon.Start()
		return nil
	})

	callers := underCalls(hosts, func() {
		result, err := swarm.EnsureMaintained(t.Context(), client, spec, &ensure.Options{Logger: slog.New(slog.NewTextHandler(t.Output(), nil))})
		require.NoError(t, err)
		assert.Empty(t, result.Warnings)
		assert.Equal(t, log.nodes, result.Maintained)
	}, "one", "three")
	for _, c := range callers {
		t.Logf("%s: %d calls, of which %d failed", c.service, c.calls.Load(), c.failures.Load())
		assert.Positive(t, c.calls.Load())
		assert.Zero(t, c.failures.Load(), c.service)
	}
	assert.ElementsMatch(t, []string{"node-1", "node-2", "node-3"}, log.nodes)
	h.requireMaintained("restart")
	h.requireCount("one", 1)
	h.requireCount("three", 3)

	control := underCalls(hosts, func() {
		set(world{host: h}, swarm.EnsureDrained, swarm.DrainSpec{Node: h.runsOn("one")[0]})
	}, "one")[0]
	t.Logf("in a drain without StartFirst: %d calls, of which %d failed", control.calls.Load(), control.failures.Load())
	assert.Positive(t, control.failures.Load(), "the caller must be able to see a gap")
}

func TestMaintenanceOfRealDaemonsResumes(t *testing.T) {
	t.Parallel()
	h := formSwarm(realHosts(t, dockerd.Current, 2), 1)
	h.startOn("node-2", named("web", 1))
	h.start(global("agent"))
	// Each call goes on where the last was cut off. A lock that is removed spares the wait for its dead holder.
	var log workLog
	spec := log.spec("kernel", func(swarm.Node) error {
		assert.Len(t, h.runsOn("agent"), 1, "the global service must be back on the other node")
		return nil
	})
	spec.BreakQuorum = true
	for _, cut := range []struct {
		write int
		path  string
		lands bool
	}{
		{1, "/services/", true},  // the higher count
		{1, "/nodes/", true},     // the drain
		{1, "/services/", false}, // the lower count
		{2, "/nodes/", false},    // the end of Work
		{1, "/nodes/", true},     // the end of Work
	} {
		ctx := h.cutOff(cut.write, cut.path, cut.lands)
		_, err := swarm.EnsureMaintained(ctx, h.client, spec, nil)
		require.ErrorIs(t, err, context.Canceled)
		require.NotEmpty(t, h.runsOn("web"))
		require.Contains(t, h.clusterLabels(), lockLabel)
		h.ensureCluster(swarm.ClusterSpec{RemoveLabels: []string{lockLabel}})
	}

	assert.Equal(t, []string{"node-2", "node-1"}, must(h.maintain(spec)).Maintained)
	assert.Equal(t, []string{"node-2", "node-2", "node-1"}, log.nodes)
	h.requireMaintained("kernel")
	h.requireCount("web", 1)
}

func TestTwoCallersOnRealDaemons(t *testing.T) {
	t.Parallel()
	hosts := realHosts(t, dockerd.Current, 3)
	formSwarm(hosts, 3)
	assert.Equal(t, 1, twoCallers(hosts, 1, 0, time.Second))
}

func TestWaitForAKilledNode(t *testing.T) {
	t.Parallel()
	hosts := realHosts(t, dockerd.Current, 2)
	h, worker := hosts[0], hosts[1].dockerd()
	h.ensureCluster(swarm.ClusterSpec{})
	hosts[1].join(h, swarm.RoleWorker)
	worker.Kill()
	require.EqualValues(t, "ready", h.node("node-2").Status.State)

	restart := sync.OnceFunc(worker.Start)
	var sawDown bool
	result, err := swarm.WaitForNode(t.Context(), h.client, swarm.NodeWait{Node: "node-2"}, &ensure.Options{OnEvent: func(e ensure.Event) {
		if e.Status == "the node is down" {
			sawDown = true
			restart()
		}
	}})
	require.NoError(t, err)
	assert.True(t, sawDown, "the wait believed a dead node")
	assert.Equal(t, "ready", result.Node.State)
}

// The fake has no task that crashes and runs by turns, no job that takes time, no pending global task and no plain container.
func TestDrainOfRealOddities(t *testing.T) {
	hosts := realHosts(t, dockerd.Current, 2) // it runs alone, since Docker allows an attachment only 20 seconds
	h, w := formSwarm(hosts, 1), world{host: hosts[0]}
	set(w, swarm.EnsureNetwork, swarm.NetworkSpec{Name: "net", Attachable: new(true)})
	hosts[1].dockerd().CLI("run", "--detach", "--network", "net", image)

	crashing, slow := named("crashing", 1), named("slow", 1)
	crashing.Args, crashing.Restart.Delay, crashing.Update.Monitor = []string{"exit", "1"}, new(time.Second), time.Minute
	slow.Args, slow.StopGracePeriod = []string{"linger"}, new(2*time.Second)
	job := swarm.ServiceSpec{Name: "job", Image: image, Mode: swarm.ModeReplicatedJob, Args: append([]string{"exit", "0"}, make([]string, 40)...)}
	huge := global("huge")
	huge.Reservations.Memory = new(int64(1) << 50)
	set(w, swarm.EnsureService, huge)
	h.only("node-2", func() {
		set(w, swarm.EnsureService, crashing)
		h.start(slow)
		h.until("crashing", func() bool {
			return len(must(swarm.ListTasks(t.Context(), h.client, swarm.TaskFilter{Service: "crashing"}))) > 2
		})
		set(w, swarm.EnsureService, job)
		h.until("busy with the job", func() bool { return len(h.runsOn("job")) == 1 })
		h.setAvailability("node-1", swarm.AvailabilityActive)
	})

	result := set(w, swarm.EnsureDrained, swarm.DrainSpec{Node: "node-2", StartFirst: true, Timeout: 2 * time.Minute})
	assert.Contains(t, result.Diff(), "not the 1 container on the swarm's networks")
	assert.NotContains(t, paths(result.Report), "services[crashing].replicas")
	assert.Empty(t, hosts[1].dockerd().CLI("ps", "--quiet", "--filter", "is-task=true"))
	tasks := must(swarm.ListTasks(t.Context(), h.client, swarm.TaskFilter{Service: "job"}))
	require.Len(t, tasks, 1)
	assert.Equal(t, "complete", tasks[0].State)
	assert.Equal(t, []string{"node-1"}, h.runsOn("slow"))
}

func TestAMoveUsesUpARestartAttempt(t *testing.T) {
	t.Parallel()
	h := formSwarm(realHosts(t, dockerd.Current, 2), 1)
	lost, saved := named("lost", 1), named("saved", 1)
	lost.Restart.MaxAttempts, saved.Restart.MaxAttempts = new(1), new(1)
	saved.Args, saved.StopGracePeriod = []string{"linger"}, new(2*time.Second)
	h.startOn("node-1", lost, saved)
	once(h, swarm.EnsureDrained, swarm.DrainSpec{Node: "node-1"}, ensure.Updated)
	h.setAvailability("node-1", swarm.AvailabilityActive)

	spec := swarm.DrainSpec{Node: "node-2", StartFirst: true, NeverTwice: []string{"lost"}}
	refused(h, swarm.EnsureDrained, spec, ensure.ErrRefused, "refused: service lost: Docker counts a move as a restart, and its restart policy may allow none for 1 task; change")
	spec.Force = true
	assert.Contains(t, once(h, swarm.EnsureDrained, spec, ensure.Updated).Diff(), "service lost: is left with fewer running tasks")
	assert.Empty(t, h.runsOn("lost"))
	assert.Equal(t, []string{"node-1"}, h.runsOn("saved"))
	h.requireCount("saved", 1)
}
