package swarm_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	engine "github.com/docker/docker/api/types/swarm"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/swarm"
)

const (
	moment   = 3 * time.Second
	slowStop = 11 * time.Second // as seen of a real daemon under load
	election = 20 * time.Second // the longest that a follower stays with a dead leader
	forever  = 24 * time.Hour
)

// actAs has the daemon show info for a while, and refuse all else but a forced leave.
func (h *host) actAs(lasts time.Duration, info engine.Info, refusal string) {
	end := time.Now().Add(lasts)
	h.on("", func(w http.ResponseWriter, r *http.Request) {
		switch {
		case time.Now().After(end), r.URL.Query().Has("force"):
			h.daemon.ServeHTTP(w, r)
		case strings.HasSuffix(r.URL.Path, "/info"):
			writeInfo(w, info)
		case strings.HasSuffix(r.URL.Path, "/leave"):
			http.Error(w, "You are attempting to leave the swarm on a node that is participating as a manager.", http.StatusServiceUnavailable)
		default:
			http.Error(w, refusal, http.StatusServiceUnavailable)
		}
	})
}

const (
	notAManager   = "This node is not a swarm manager."
	beingPrepared = notAManager + " Manager is being prepared."
)

// betweenRoles has the daemon act for a while like one whose manager runs but does not answer yet.
func (h *host) betweenRoles(lasts time.Duration) {
	h.actAs(lasts, engine.Info{NodeID: h.info().NodeID, LocalNodeState: engine.LocalNodeStateActive}, beingPrepared)
}

func writeInfo(w http.ResponseWriter, info engine.Info) {
	_ = json.NewEncoder(w).Encode(struct{ Swarm engine.Info }{info})
}

// A real daemon takes up each role after EnsureNode has returned.
func TestEachRoleCanBeUsedAtOnce(t *testing.T) {
	everywhere(t, 2, func(t *testing.T, hosts []*host) {
		first, h := hosts[0], hosts[1]
		cluster := first.ensureCluster(swarm.ClusterSpec{}).Cluster
		id := h.join(first, swarm.RoleWorker)

		once(first, swarm.EnsureNode, swarm.NodeSpec{Node: id, Role: swarm.RoleManager}, ensure.Updated)
		assert.Equal(t, cluster.ID, h.ensureCluster(swarm.ClusterSpec{}).Cluster.ID)
		once(first, swarm.EnsureNode, swarm.NodeSpec{Node: id, Role: swarm.RoleWorker}, ensure.Updated)
		once(h, swarm.EnsureJoined, swarm.JoinSpec{Manager: first.client, Role: swarm.RoleWorker}, ensure.Unchanged)
		twice(h, swarm.EnsureLeft, swarm.LeaveSpec{}, ensure.Removed)
	})
}

func TestManagerThatIsStartingIsNoWorker(t *testing.T) {
	onFakes(t, 2, func(t *testing.T, hosts []*host) {
		first, h := hosts[0], hosts[1]
		token := first.ensureCluster(swarm.ClusterSpec{}).Cluster.ManagerToken
		h.join(first, swarm.RoleManager)

		h.betweenRoles(moment)
		once(h, swarm.EnsureCluster, swarm.ClusterSpec{}, ensure.Unchanged)
		h.betweenRoles(moment)
		once(h, swarm.EnsureJoined, swarm.JoinSpec{Manager: first.client, Role: swarm.RoleManager}, ensure.Unchanged)
		h.betweenRoles(moment)
		refused(h, swarm.EnsureLeft, swarm.LeaveSpec{}, ensure.ErrRefused, "1 of 2 managers")
		h.betweenRoles(moment)
		refused(h, swarm.ForceNewCluster, anyForce, ensure.ErrRefused, "set DropManagers")
		h.betweenRoles(moment)
		once(h, swarm.EnsureJoined, swarm.JoinSpec{RemoteAddrs: []string{first.addr}, Token: token, Role: swarm.RoleManager}, ensure.Unchanged)

		h.actAs(forever, engine.Info{NodeID: h.info().NodeID, LocalNodeState: engine.LocalNodeStateActive}, notAManager)
		refused(h, swarm.EnsureJoined, swarm.JoinSpec{Manager: first.client, Role: swarm.RoleManager}, ensure.ErrRefused, "still acts as a worker")

		h.betweenRoles(forever)
		refusesMember(h, "is starting or stopping")
		refused(h, swarm.ForceNewCluster, anyForce, ensure.ErrRefused, "is starting or stopping")
		refused(h, swarm.EnsureJoined, swarm.JoinSpec{Manager: first.client, Role: swarm.RoleManager}, ensure.ErrRefused, "is starting or stopping")
		refused(h, swarm.EnsureLeft, swarm.LeaveSpec{Force: true}, ensure.ErrRefused, "may erase it")
		left := once(h, swarm.EnsureLeft, everyConsent, ensure.Removed)
		assert.Contains(t, left.Warnings[0], "cost it its quorum")
	})
}

// Real daemons pass through these states as they create a swarm, restart its manager, or stop it.
func TestManagerInTransitIsWaitedFor(t *testing.T) {
	const (
		noSwarmYet = "This node is not part of a swarm"
		stopped    = "rpc error: code = Unavailable desc = transport is closing"
		closing    = "rpc error: code = Canceled desc = grpc: the client connection is closing"
	)
	const pending, active = engine.LocalNodeStatePending, engine.LocalNodeStateActive
	for name, c := range map[string]struct {
		info    engine.Info
		refusal string
	}{
		"making its keys":    {engine.Info{LocalNodeState: pending}, notAManager},
		"joining as manager": {engine.Info{LocalNodeState: pending, NodeID: "id", RemoteManagers: []engine.Peer{{Addr: "m:2377"}}}, beingPrepared},
		"making its swarm":   {engine.Info{LocalNodeState: pending, NodeID: "id", ControlAvailable: true, Error: noSwarmYet}, noSwarmYet},
		"stopped":            {engine.Info{LocalNodeState: active, NodeID: "id", ControlAvailable: true, Error: stopped}, stopped},
		"closing":            {engine.Info{LocalNodeState: active, NodeID: "id", ControlAvailable: true, Error: closing}, closing},
	} {
		t.Run(name, func(t *testing.T) {
			onFakes(t, 1, func(t *testing.T, hosts []*host) {
				h := hosts[0]
				h.ensureCluster(swarm.ClusterSpec{})
				h.actAs(election, c.info, c.refusal)
				once(h, swarm.EnsureCluster, swarm.ClusterSpec{}, ensure.Unchanged)
				h.actAs(election, c.info, c.refusal)
				once(h, swarm.ForceNewCluster, anyForce, ensure.Updated)

				h.actAs(forever, c.info, c.refusal)
				_, err := swarm.InspectCluster(t.Context(), h.client)
				require.ErrorIs(t, err, ensure.ErrRefused)
				assert.NotContains(t, err.Error(), "ForceNewCluster")
				refused(h, swarm.ForceNewCluster, anyForce, ensure.ErrRefused, "restore its network")
			})
		})
	}
}

func TestJoinIsAwaitedThroughItsLastStage(t *testing.T) {
	onFakes(t, 2, func(_ *testing.T, hosts []*host) {
		first, h := hosts[0], hosts[1]
		token := first.ensureCluster(swarm.ClusterSpec{}).Cluster.WorkerToken
		id := h.join(first, swarm.RoleWorker)
		info := engine.Info{LocalNodeState: engine.LocalNodeStatePending, RemoteManagers: h.info().RemoteManagers}
		h.on("/info", func(w http.ResponseWriter, _ *http.Request) {
			writeInfo(w, info)
			info.NodeID = id
			h.actAs(moment, info, notAManager)
		})
		once(h, swarm.EnsureJoined, through(token, first.addr), ensure.Unchanged)
	})
}

func TestDaemonThatJoinsAsManagerNeedsConsentToLeave(t *testing.T) {
	onFakes(t, 2, func(_ *testing.T, hosts []*host) {
		first, h := hosts[0], hosts[1]
		first.ensureCluster(swarm.ClusterSpec{})
		info := engine.Info{LocalNodeState: engine.LocalNodeStatePending, RemoteManagers: first.info().RemoteManagers}
		info.NodeID = h.join(first, swarm.RoleManager)
		h.actAs(moment, info, beingPrepared)
		refused(h, swarm.EnsureLeft, swarm.LeaveSpec{}, ensure.ErrRefused, "1 of 2 managers")
	})
}

// A daemon can answer a join or an unlock just before its manager does.
func TestNewManagerIsNotReportedAsAWorker(t *testing.T) {
	onFakes(t, 2, func(t *testing.T, hosts []*host) {
		first, h := hosts[0], hosts[1]
		lagAfter := func(path string) {
			h.on(path, func(w http.ResponseWriter, r *http.Request) {
				h.daemon.ServeHTTP(w, r)
				h.betweenRoles(moment)
			})
		}
		token := first.ensureCluster(swarm.ClusterSpec{}).Cluster.ManagerToken
		lagAfter("/join")
		assert.Equal(t, swarm.RoleManager, once(h, swarm.EnsureJoined, through(token, first.addr), ensure.Created).Role)

		key := lock(h).UnlockKey
		lagAfter("/unlock")
		assert.Equal(t, swarm.RoleManager, once(h, swarm.EnsureUnlocked, swarm.UnlockSpec{Key: key}, ensure.Updated).Role)
	})
}

// The daemon ends an init with an update of its own, which another writer can beat.
func TestInitThatLosesItsLastRaceHasCreatedTheSwarm(t *testing.T) {
	onFakes(t, 1, func(_ *testing.T, hosts []*host) {
		h := hosts[0]
		h.on("/init", func(w http.ResponseWriter, r *http.Request) {
			h.daemon.ServeHTTP(httptest.NewRecorder(), r)
			http.Error(w, "error updating cluster settings: rpc error: code = Unknown desc = update out of sequence", http.StatusInternalServerError)
		})
		twice(h, swarm.EnsureCluster, swarm.ClusterSpec{SnapshotInterval: 5000}, ensure.Created)
	})
}

func TestDemotedDaemonIsGivenTimeToStopItsManager(t *testing.T) {
	onFakes(t, 2, func(t *testing.T, hosts []*host) {
		first, h := hosts[0], hosts[1]
		first.ensureCluster(swarm.ClusterSpec{})
		h.join(first, swarm.RoleWorker)

		end := time.Now().Add(moment)
		h.on("/info", func(w http.ResponseWriter, _ *http.Request) {
			info := h.info()
			info.ControlAvailable = time.Now().Before(end)
			writeInfo(w, info)
		})
		once(h, swarm.EnsureJoined, swarm.JoinSpec{Manager: first.client, Role: swarm.RoleWorker}, ensure.Unchanged)

		end = time.Now().Add(slowStop)
		h.on("/info", func(w http.ResponseWriter, _ *http.Request) {
			info := h.info()
			if time.Now().Before(end) {
				info.ControlAvailable, info.Error = true, "rpc error: code = Unavailable"
			}
			writeInfo(w, info)
		})
		once(h, swarm.EnsureLeft, swarm.LeaveSpec{}, ensure.Removed)

		h.join(first, swarm.RoleWorker)
		h.betweenRoles(slowStop)
		result, err := swarm.EnsureLeft(t.Context(), h.client, swarm.LeaveSpec{}, nil)
		require.NoError(t, err)
		assert.Contains(t, result.Diff(), `"worker" -> "inactive"`)
	})
}

func TestWorkerThatIsPromotedAsItLeaves(t *testing.T) {
	onFakes(t, 2, func(t *testing.T, hosts []*host) {
		first, h := hosts[0], hosts[1]
		first.ensureCluster(swarm.ClusterSpec{})
		promotion := swarm.NodeSpec{Node: h.join(first, swarm.RoleWorker), Role: swarm.RoleManager}
		h.on("/leave", func(w http.ResponseWriter, r *http.Request) {
			_, err := swarm.EnsureNode(t.Context(), first.client, promotion, nil)
			assert.NoError(t, err)
			h.daemon.ServeHTTP(w, r)
		})
		_, err := swarm.EnsureLeft(t.Context(), h.client, swarm.LeaveSpec{}, nil)
		require.ErrorIs(t, err, ensure.ErrRefused)
		require.ErrorContains(t, err, "1 of 2 managers")
	})
}

func TestForceNewClusterSeesAManagerThatHasJustJoined(t *testing.T) {
	onFakes(t, 2, func(t *testing.T, hosts []*host) {
		h := hosts[0]
		h.ensureCluster(swarm.ClusterSpec{})
		alone := h.info()
		id := hosts[1].join(h, swarm.RoleManager)
		h.on("/info", func(w http.ResponseWriter, _ *http.Request) { writeInfo(w, alone) })

		refused(h, swarm.ForceNewCluster, swarm.ForceNewClusterSpec{}, ensure.ErrRefused, "set DropManagers")
		result := once(h, swarm.ForceNewCluster, swarm.ForceNewClusterSpec{DropManagers: true}, ensure.Updated)
		assert.Contains(t, paths(result.Report), "managers["+id+"]")
	})
}
