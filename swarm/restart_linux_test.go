//go:build integration

package swarm_test

import (
	"context"
	"flag"
	"fmt"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/testbed/dockerd"
	"github.com/ensure/ensure/swarm"
)

// directClient talks to the daemon's own socket, so that its connections are kept alive as a user's are.
func directClient(t *testing.T, daemon *dockerd.Daemon) *swarm.Client {
	client, err := swarm.NewClient(swarm.ClientConfig{Host: "unix://" + daemon.Socket})
	require.NoError(t, err)
	t.Cleanup(func() { _ = client.Close() })
	return client
}

// While it stops its tasks, Docker 20.10 tells its open connections that it is in no swarm. An init or
// a join then cannot open the locked swarm on disk, and erases it.
func TestAutolockedSwarmSurvivesAGracefulStop(t *testing.T) {
	t.Parallel()
	onEachRelease(t, 1, survivesAGracefulStop)
}

func survivesAGracefulStop(t *testing.T, hosts []*host) {
	h := hosts[0].readyForTasks()
	daemon := h.machine.(*dockerd.Daemon)
	spec := swarm.ClusterSpec{AutolockManagers: new(true)}
	cluster := h.ensureCluster(spec).Cluster
	service := web()
	service.Args = []string{"linger"}
	h.deploy(service, ensure.Created)

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	calls := map[string]func(*swarm.Client) (ensure.Result, error){
		"EnsureCluster": func(c *swarm.Client) (ensure.Result, error) { return swarm.EnsureCluster(ctx, c, spec, nil) },
		"EnsureJoined": func(c *swarm.Client) (ensure.Result, error) {
			return swarm.EnsureJoined(ctx, c, through(cluster.ManagerToken, h.addr), nil)
		},
		"EnsureLeft": func(c *swarm.Client) (ensure.Result, error) {
			result, err := swarm.EnsureLeft(ctx, c, swarm.LeaveSpec{}, nil)
			assert.Error(t, err, "a manager was reported to have left")
			return result, err
		},
	}
	clients := map[string]*swarm.Client{}
	for name := range calls {
		clients[name] = directClient(t, daemon)
		_, err := swarm.InspectCluster(t.Context(), clients[name])
		require.NoError(t, err)
	}

	exited := daemon.Stop()
	var callers sync.WaitGroup
	for name, call := range calls {
		callers.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(200 * time.Millisecond) {
				result, err := call(clients[name])
				assert.False(t, result.Changed(), "%s: %s", name, result.Diff())
				assert.NotErrorIs(t, err, ensure.ErrNotFound, name)
			}
		})
	}
	<-exited
	cancel()
	callers.Wait()

	daemon.Start()
	once(h, swarm.EnsureUnlocked, swarm.UnlockSpec{Key: cluster.UnlockKey}, ensure.Updated)
	assert.Equal(t, cluster.ID, h.ensureCluster(spec).Cluster.ID)
	assert.Equal(t, http.StatusOK, h.raw(http.MethodGet, "/services/web", "").Code)
}

func TestWaitOutlastsAKilledDaemon(t *testing.T) {
	t.Parallel()
	onEachRelease(t, 1, func(t *testing.T, hosts []*host) {
		h := hosts[0].readyForTasks()
		daemon, spec := h.machine.(*dockerd.Daemon), web()
		spec.Update.Monitor = 10 * time.Second
		once(h, swarm.EnsureService, spec, ensure.Created)
		h.until("busy", func() bool { return len(h.runningTasks()) == 2 })
		killed := h.runningTasks()

		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		waiting, done := make(chan struct{}), make(chan error, 1)
		log := slog.New(slog.NewTextHandler(onWrite(sync.OnceFunc(func() { close(waiting) })), nil))
		client := directClient(t, daemon)
		go func() {
			_, err := swarm.WaitForService(ctx, client, swarm.ServiceWait{Name: "web", Timeout: 3 * time.Minute}, &ensure.Options{Logger: log})
			done <- err
		}()
		select {
		case <-waiting:
		case err := <-done:
			require.FailNow(t, "the wait ended before the kill", "%v", err)
		}
		daemon.Kill()
		time.Sleep(3 * time.Second)
		daemon.Start()

		require.NoError(t, <-done)
		running := h.runningTasks()
		assert.Len(t, running, 2)
		assert.NotContains(t, running, killed[0], "the wait was satisfied by tasks that died with the daemon")
	})
}

type onWrite func()

func (notify onWrite) Write(text []byte) (int, error) {
	notify()
	return len(text), nil
}

var restarts = flag.Int("restarts", 1, "how many times TestOneSwarmThroughRestarts stops, and how many times it kills, each release of Docker")

// Three callers keep ensuring what already holds, each on one client, while an autolocked daemon restarts.
// A call may fail, but it may not report a change, an absence or another swarm.
func TestOneSwarmThroughRestarts(t *testing.T) {
	t.Parallel()
	onEachRelease(t, 1, func(t *testing.T, hosts []*host) {
		h := hosts[0].readyForTasks()
		daemon, locked, service := h.machine.(*dockerd.Daemon), swarm.ClusterSpec{AutolockManagers: new(true)}, web()
		cluster, nodeID := h.ensureCluster(locked).Cluster, h.info().NodeID
		service.Args, service.Replicas, service.StopGracePeriod = []string{"linger"}, new(1), new(2*time.Second)
		serviceID := h.deploy(service, ensure.Created).ID

		ctx, cancel := context.WithCancel(t.Context())
		var callers sync.WaitGroup
		defer callers.Wait()
		defer cancel()
		var calls, successes atomic.Int64
		keepCalling := func(wantID string, call func(*swarm.Client) (report ensure.Report, id string, err error)) {
			client := directClient(t, daemon)
			callers.Go(func() {
				for ; ctx.Err() == nil; time.Sleep(50 * time.Millisecond) {
					report, id, err := call(client)
					calls.Add(1)
					assert.Equal(t, ensure.Unchanged, report.Action, report.Diff())
					assert.NotContains(t, fmt.Sprint(err), "in no swarm")
					assert.NotErrorIs(t, err, ensure.ErrNotFound) //nolint:testifylint // require must not end another goroutine
					if err == nil && assert.Equal(t, wantID, id) {
						successes.Add(1)
					}
				}
			})
		}
		keepCalling(cluster.ID, func(c *swarm.Client) (ensure.Report, string, error) {
			result, err := swarm.EnsureCluster(ctx, c, locked, nil)
			return result.Report, result.Cluster.ID, err
		})
		keepCalling("manager "+nodeID, func(c *swarm.Client) (ensure.Report, string, error) {
			result, err := swarm.EnsureJoined(ctx, c, through(cluster.ManagerToken, h.addr), nil)
			return result.Report, string(result.Role) + " " + result.NodeID, err
		})
		keepCalling(serviceID, func(c *swarm.Client) (ensure.Report, string, error) {
			result, err := swarm.EnsureService(ctx, c, service, nil)
			return result.Report, result.ID, err
		})

		for round := range 2 * *restarts {
			before := successes.Load()
			h.until("reached by the callers", func() bool { return successes.Load() > before+10 })
			if round%2 == 0 {
				<-daemon.Stop()
			}
			daemon.Restart()
			once(h, swarm.EnsureUnlocked, swarm.UnlockSpec{Key: cluster.UnlockKey}, ensure.Updated)
			require.Equal(t, cluster.ID, h.ensureCluster(locked).Cluster.ID)
			h.until("running the task again", func() bool { return daemon.CLI("ps", "--quiet") != "" })
		}
		t.Logf("%d stops and %d kills: %d calls, of which %d succeeded", *restarts, *restarts, calls.Load(), successes.Load())
	})
}
