package swarm_test

import (
	"context"
	"io"
	"net"
	"net/http"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/fake"
	"github.com/ensure/ensure/swarm"
	"github.com/ensure/ensure/swarm/swarmtest"
)

func TestStoppingDaemonIsNotBelieved(t *testing.T) {
	onFakes(t, 2, func(t *testing.T, hosts []*host) {
		h, other := hosts[0], hosts[1].ensureCluster(swarm.ClusterSpec{}).Cluster
		cluster := h.ensureCluster(swarm.ClusterSpec{AutolockManagers: new(true)}).Cluster
		once(h, swarm.EnsureService, web(), ensure.Created)
		ctx := t.Context()
		for name, call := range map[string]func(*swarm.Client) (ensure.Result, error){
			"cluster": func(c *swarm.Client) (ensure.Result, error) {
				return swarm.EnsureCluster(ctx, c, swarm.ClusterSpec{}, nil)
			},
			"join": func(c *swarm.Client) (ensure.Result, error) {
				return swarm.EnsureJoined(ctx, c, through(other.WorkerToken, hosts[1].addr), nil)
			},
			"leave":   func(c *swarm.Client) (ensure.Result, error) { return swarm.EnsureLeft(ctx, c, swarm.LeaveSpec{}, nil) },
			"unlock":  func(c *swarm.Client) (ensure.Result, error) { return swarm.EnsureUnlocked(ctx, c, anyUnlock, nil) },
			"service": func(c *swarm.Client) (ensure.Result, error) { return swarm.EnsureService(ctx, c, web(), dryRun) },
			"wait": func(c *swarm.Client) (ensure.Result, error) {
				return swarm.WaitForService(ctx, c, swarm.ServiceWait{Name: "web"}, nil)
			},
		} {
			client := h.fake.Client()
			require.Equal(t, cluster.ID, must(swarm.InspectCluster(ctx, client)).ID) // which leaves a connection open
			h.fake.Stop()
			result, err := call(client)
			require.ErrorContains(t, err, "connection refused", name)
			require.NotErrorIs(t, err, ensure.ErrNotFound, name)
			assert.False(t, result.Changed(), name)
			require.NoError(t, client.Close())

			h.fake.Restart()
			once(h, swarm.EnsureUnlocked, swarm.UnlockSpec{Key: cluster.UnlockKey}, ensure.Updated)
		}
	})
}

// goAway has the daemon drop every connection for a while, from the next request whose path ends in suffix.
func (h *host) goAway(suffix string, lasts time.Duration, back func()) {
	h.on(suffix, func(w http.ResponseWriter, r *http.Request) {
		h.on("", h.daemon.ServeHTTP)
		h.fake.Inject(swarmtest.Fault{Times: -1})
		time.AfterFunc(lasts, func() {
			h.fake.ClearFaults()
			back()
		})
		h.daemon.ServeHTTP(w, r)
	})
}

func TestWaitOutlastsARestartThatEndsLocked(t *testing.T) {
	onFakes(t, 1, func(t *testing.T, hosts []*host) {
		h := hosts[0]
		key := h.ensureCluster(swarm.ClusterSpec{AutolockManagers: new(true)}).Cluster.UnlockKey
		h.deploy(web(), ensure.Created)
		h.goAway("/tasks", 3*time.Second, h.fake.Restart)
		time.AfterFunc(time.Minute, func() { h.raw(http.MethodPost, "/swarm/unlock", `{"UnlockKey": "`+key.Reveal()+`"}`) })

		start := time.Now()
		require.NoError(t, h.await(swarm.ServiceResult{}))
		assert.Greater(t, time.Since(start), time.Minute+5*time.Second, "tasks that read as running after a restart must be watched again")
	})
}

func TestWaitForADaemonThatStaysAwayEndsAtItsDeadline(t *testing.T) {
	onFakes(t, 1, func(t *testing.T, hosts []*host) {
		h := hosts[0].readyForTasks()
		h.deploy(web(), ensure.Created)
		h.fake.Inject(swarmtest.Fault{Operation: "TaskList", Times: -1})
		start := time.Now()
		require.ErrorIs(t, h.await(swarm.ServiceResult{}), context.DeadlineExceeded)
		assert.Equal(t, 2*time.Minute, time.Since(start))

		h.fake.Inject(swarmtest.Fault{Times: -1})
		_, err := swarm.WaitForService(t.Context(), h.client, swarm.ServiceWait{Name: "web"}, nil)
		require.ErrorContains(t, err, "gave up after 5 attempts", "a daemon that never answers is no wait")
	})
}

func TestNodeIsGivenItsWholeTimeToGoDownAfterAnOutage(t *testing.T) {
	onFakes(t, 2, func(t *testing.T, hosts []*host) {
		h := hosts[0]
		h.ensureCluster(swarm.ClusterSpec{})
		hosts[1].join(h, swarm.RoleWorker)
		time.AfterFunc(time.Second, func() {
			h.goAway("/nodes", time.Minute, func() { time.AfterFunc(10*time.Second, hosts[1].Disconnect) })
		})
		result, err := swarm.RemoveNode(t.Context(), h.client, swarm.NodeRemoval{Node: hosts[1].name}, nil)
		require.NoError(t, err)
		assert.Equal(t, ensure.Removed, result.Action)
	})
}

// onlyLocalNetworks is what a daemon lists, as a success, when it cannot read the swarm.
const onlyLocalNetworks = `[{"Name": "host", "Id": "1", "Scope": "local"}]`

func TestNetworkListWithoutTheSwarmsIsNotBelieved(t *testing.T) {
	onFakes(t, 1, func(t *testing.T, hosts []*host) {
		h := hosts[0]
		w := world{host: h}
		w.serve()
		set(w, swarm.EnsureNetwork, swarm.NetworkSpec{Name: "other"})
		hiccup := func() {
			h.on("/networks", func(w http.ResponseWriter, _ *http.Request) {
				h.on("", h.daemon.ServeHTTP)
				_, _ = io.WriteString(w, onlyLocalNetworks)
			})
		}
		hiccup()
		assert.False(t, must(swarm.EnsureNetwork(t.Context(), h.client, swarm.NetworkSpec{Name: "net"}, dryRun)).Changed())
		hiccup()
		once(h, swarm.EnsureService, idle(), ensure.Unchanged)
		hiccup()
		assert.Equal(t, ensure.Removed, set(w, swarm.RemoveNetwork, swarm.NetworkRemoval{Name: "other"}).Action)
	})
}

func TestLeaderHasItsAddressAfterAFailover(t *testing.T) {
	everywhere(t, 2, func(t *testing.T, hosts []*host) {
		first, h := hosts[0], hosts[1]
		first.ensureCluster(swarm.ClusterSpec{})
		id := h.join(first, swarm.RoleManager)
		set(world{host: first}, swarm.EnsureNode, swarm.NodeSpec{Node: first.name, Role: swarm.RoleWorker})
		h.until("the leader, at 0.0.0.0", func() bool {
			return h.raw(http.MethodGet, "/nodes/"+id, "").Code == http.StatusOK && h.node(id).Status.Addr == "0.0.0.0"
		})
		assert.Equal(t, h.addr, once(h, swarm.EnsureNode, swarm.NodeSpec{Node: id}, ensure.Unchanged).Node.Addr)
	})
}

func TestWaitIsNotUnderWayUntilItHasSeenTheService(t *testing.T) {
	onFakes(t, 1, func(t *testing.T, hosts []*host) {
		h := hosts[0].readyForTasks()
		for status, requests := range map[int]int{http.StatusForbidden: 1, http.StatusInternalServerError: 5} {
			client, lists := h.newClient(), 0
			h.on("/services", func(w http.ResponseWriter, _ *http.Request) {
				lists++
				http.Error(w, "no", status)
			})
			_, err := swarm.WaitForService(t.Context(), client, swarm.ServiceWait{Name: "web"}, nil)
			require.ErrorContains(t, err, "Error response from daemon: no")
			assert.Equal(t, requests, lists)
		}
	})
}

func TestOnlyAnAbsenceOfTheDaemonProlongsAWait(t *testing.T) {
	onFakes(t, 1, func(t *testing.T, hosts []*host) {
		h := hosts[0].readyForTasks()
		spec := web()
		spec.Update.Monitor = time.Minute
		h.deploy(spec, ensure.Created)
		waited := func() time.Duration {
			start := time.Now()
			require.NoError(t, h.await(swarm.ServiceResult{}))
			return time.Since(start)
		}
		h.fake.Inject(swarmtest.Fault{Operation: "TaskList", Status: http.StatusTooManyRequests})
		assert.Less(t, waited(), time.Second, "throttled")

		h.fake.Inject(swarmtest.Fault{Operation: "TaskList", Status: http.StatusBadGateway})
		assert.InDelta(t, 5.5, waited().Seconds(), 0.5, "away")

		h.on("/tasks", func(w http.ResponseWriter, r *http.Request) {
			h.on("", h.daemon.ServeHTTP)
			time.Sleep(10 * time.Second)
			h.daemon.ServeHTTP(w, r)
		})
		assert.InDelta(t, 15.5, waited().Seconds(), 0.5, "restarted behind a socket that stays open")
	})
}

func TestReadingAWriteBackIsNoWait(t *testing.T) {
	onFakes(t, 1, func(t *testing.T, hosts []*host) {
		h := hosts[0].readyForTasks()
		h.on("/create", func(w http.ResponseWriter, r *http.Request) {
			h.daemon.ServeHTTP(w, r)
			h.fake.Inject(swarmtest.Fault{Times: -1})
		})
		result, err := swarm.EnsureService(t.Context(), h.client, web(), nil)
		require.ErrorContains(t, err, "gave up after 5 attempts")
		assert.Equal(t, ensure.Created, result.Action)
	})
}

func TestCloseEndsADialThatHangs(t *testing.T) {
	onFakes(t, 1, func(t *testing.T, hosts []*host) {
		pipes := &fake.Pipes{Handler: hosts[0].fake}
		defer pipes.Close()
		var dials, ended atomic.Int32
		client := must(swarm.NewClient(swarm.ClientConfig{Docker: dialer(func(ctx context.Context) (net.Conn, error) {
			if dials.Add(1) == 1 {
				return pipes.Dial(ctx)
			}
			<-ctx.Done()
			ended.Add(1)
			return nil, ctx.Err()
		})}))
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err := swarm.EnsureLeft(ctx, client, swarm.LeaveSpec{}, nil)
		require.ErrorIs(t, err, context.DeadlineExceeded)
		require.NoError(t, client.Close())
		synctest.Wait()
		assert.EqualValues(t, 1, ended.Load())
	})
}

func TestReadIsRepeatedAtTheVersionOfAnUpgradedDaemon(t *testing.T) {
	onFakes(t, 1, func(t *testing.T, hosts []*host) {
		h := hosts[0].readyForTasks()
		h.fake.SetAPIVersion("1.51")
		once(h, swarm.EnsureService, web(), ensure.Created)
		h.fake.SetAPIVersion("1.55")
		var reads []string
		h.on("/services", func(w http.ResponseWriter, r *http.Request) {
			reads = append(reads, r.URL.Path)
			h.daemon.ServeHTTP(w, r)
		})
		must(swarm.EnsureService(t.Context(), h.client, web(), nil))
		assert.Equal(t, []string{"/v1.51/services", "/v1.55/services"}, reads)
	})
}
