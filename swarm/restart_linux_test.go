//go:build integration

package swarm_test

import (
	"net/http"
	"sync"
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

	calls := map[string]func(*swarm.Client) (ensure.Result, error){
		"EnsureCluster": func(c *swarm.Client) (ensure.Result, error) { return swarm.EnsureCluster(t.Context(), c, spec, nil) },
		"EnsureJoined": func(c *swarm.Client) (ensure.Result, error) {
			return swarm.EnsureJoined(t.Context(), c, through(cluster.ManagerToken, h.addr), nil)
		},
		"EnsureLeft": func(c *swarm.Client) (ensure.Result, error) {
			result, err := swarm.EnsureLeft(t.Context(), c, swarm.LeaveSpec{}, nil)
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
			for {
				result, err := call(clients[name])
				assert.False(t, result.Changed(), "%s: %s", name, result.Diff())
				assert.NotErrorIs(t, err, ensure.ErrNotFound, name)
				select {
				case <-exited:
					return
				case <-time.After(200 * time.Millisecond):
				}
			}
		})
	}
	callers.Wait()

	daemon.Start()
	once(h, swarm.EnsureUnlocked, swarm.UnlockSpec{Key: cluster.UnlockKey}, ensure.Updated)
	assert.Equal(t, cluster.ID, h.ensureCluster(spec).Cluster.ID)
	assert.Equal(t, http.StatusOK, h.raw(http.MethodGet, "/services/web", "").Code)
}
