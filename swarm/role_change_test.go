package swarm_test

import (
	"context"
	"encoding/json"
	"net/http"
	"strings"
	"testing"
	"time"

	engine "github.com/docker/docker/api/types/swarm"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/swarm"
)

const forever = 24 * time.Hour

// betweenRoles has the daemon act for a while like one whose manager runs but does not answer, as
// when that starts or stops. listed says whether it counts itself among the managers meanwhile.
func (h *host) betweenRoles(lasts time.Duration, listed bool) {
	info := engine.Info{NodeID: h.info().NodeID, LocalNodeState: engine.LocalNodeStateActive}
	if listed {
		info.RemoteManagers = []engine.Peer{{NodeID: info.NodeID, Addr: h.addr + ":2377"}}
	}
	end := time.Now().Add(lasts)
	h.mu.Lock()
	defer h.mu.Unlock()
	h.intercept = func(w http.ResponseWriter, r *http.Request) bool {
		switch {
		case time.Now().After(end):
			return false
		case strings.HasSuffix(r.URL.Path, "/info"):
			_ = json.NewEncoder(w).Encode(struct{ Swarm engine.Info }{info})
		case strings.HasSuffix(r.URL.Path, "/leave"):
			http.Error(w, "You are attempting to leave the swarm on a node that is participating as a manager.", http.StatusServiceUnavailable)
		default:
			http.Error(w, "This node is not a swarm manager.", http.StatusServiceUnavailable)
		}
		return true
	}
}

func TestEachRoleCanBeUsedAtOnce(t *testing.T) {
	everywhere(t, 2, func(t *testing.T, hosts []*host) {
		first, h := hosts[0], hosts[1]
		cluster := first.ensureCluster(swarm.ClusterSpec{}).Cluster
		id := h.join(first, swarm.RoleWorker)

		once(first, swarm.EnsureNode, swarm.NodeSpec{Node: id, Role: swarm.RoleManager}, ensure.Updated)
		assert.Equal(t, cluster.ID, h.ensureCluster(swarm.ClusterSpec{}).Cluster.ID)
		once(first, swarm.EnsureNode, swarm.NodeSpec{Node: id, Role: swarm.RoleWorker}, ensure.Updated)
		twice(h, swarm.EnsureLeft, swarm.LeaveSpec{}, ensure.Removed)
	})
}

func TestManagerThatIsStartingIsNoWorker(t *testing.T) {
	onFakes(t, 2, func(t *testing.T, hosts []*host) {
		first, h := hosts[0], hosts[1]
		first.ensureCluster(swarm.ClusterSpec{})
		h.join(first, swarm.RoleManager)

		h.betweenRoles(3*time.Second, true)
		once(h, swarm.EnsureCluster, swarm.ClusterSpec{}, ensure.Unchanged)
		h.betweenRoles(3*time.Second, true)
		once(h, swarm.EnsureJoined, swarm.JoinSpec{Manager: first.client, Role: swarm.RoleManager}, ensure.Unchanged)
		h.betweenRoles(3*time.Second, true)
		refused(h, swarm.EnsureLeft, swarm.LeaveSpec{}, ensure.ErrRefused, "1 of 2 managers")

		h.betweenRoles(forever, true)
		refused(h, swarm.EnsureCluster, swarm.ClusterSpec{}, ensure.ErrRefused, "is a worker")
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err := swarm.InspectCluster(ctx, h.client)
		require.ErrorIs(t, err, context.DeadlineExceeded)
		require.ErrorContains(t, err, "changing its role")
	})
}

func TestLeaveWaitsForAManagerThatIsStopping(t *testing.T) {
	onFakes(t, 2, func(t *testing.T, hosts []*host) {
		first, h := hosts[0], hosts[1]
		first.ensureCluster(swarm.ClusterSpec{})
		h.join(first, swarm.RoleWorker)

		h.betweenRoles(forever, false)
		result, err := swarm.EnsureLeft(t.Context(), h.client, swarm.LeaveSpec{}, nil)
		require.ErrorIs(t, err, ensure.ErrRefused)
		assert.False(t, result.Changed())

		h.betweenRoles(3*time.Second, false)
		twice(h, swarm.EnsureLeft, swarm.LeaveSpec{}, ensure.Removed)
	})
}
