package swarm_test

import (
	"strings"
	"testing"
	"time"

	engine "github.com/docker/docker/api/types/swarm"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/ptr"
	"github.com/ensure/ensure/swarm"
)

var anyUnlockKey = ensure.NewSecret("SWMKEY-1-" + strings.Repeat("A", 43))

// lock restarts managers under autolock.
func lock(hosts ...*host) swarm.Cluster {
	cluster := hosts[0].ensureCluster(swarm.ClusterSpec{AutolockManagers: new(true)}).Cluster
	time.Sleep(5 * time.Second) // for each to encrypt its keys, which no request shows
	for _, h := range hosts {
		h.Restart()
		require.Equal(h.t, engine.LocalNodeStateLocked, h.info().LocalNodeState)
	}
	return cluster
}

func TestRestartUnderAutolock(t *testing.T) {
	everywhere(t, 1, func(t *testing.T, hosts []*host) {
		h := hosts[0]
		cluster := lock(h)
		_, err := swarm.EnsureUnlocked(t.Context(), h.client, swarm.UnlockSpec{Key: anyUnlockKey}, nil)
		require.ErrorIs(t, err, ensure.ErrRefused)
		require.ErrorContains(t, err, "key: does not unlock")

		result := twice(h, swarm.EnsureUnlocked, swarm.UnlockSpec{Key: ensure.NewSecret(cluster.UnlockKey.Reveal() + "\n")}, ensure.Updated)
		assert.Equal(t, swarm.RoleManager, result.Role)
		assert.Equal(t, cluster, h.ensureCluster(swarm.ClusterSpec{}).Cluster)
		refused(h, swarm.ForceNewCluster, swarm.ForceNewClusterSpec{AutolockIsOff: true}, ensure.ErrRefused, "autolock is on")
	})
}

func TestManagersUnlockOneAfterAnother(t *testing.T) {
	everywhere(t, 2, func(t *testing.T, hosts []*host) {
		first, second := hosts[0], hosts[1]
		first.ensureCluster(swarm.ClusterSpec{})
		second.join(first, swarm.RoleManager)
		spec := swarm.UnlockSpec{Key: lock(first, second).UnlockKey}

		assert.Contains(t, once(first, swarm.EnsureUnlocked, spec, ensure.Updated).Warnings[0], "no quorum until")
		once(second, swarm.EnsureUnlocked, spec, ensure.Updated)
		first.until("led", func() bool { return first.info().Error == "" })
	})
}

func TestForceNewClusterAfterLostQuorum(t *testing.T) {
	everywhere(t, 3, func(t *testing.T, hosts []*host) {
		first, second, worker := hosts[0], hosts[1], hosts[2]
		spec := everySetting(t)
		spec.AutolockManagers, spec.DispatcherHeartbeatPeriod = nil, time.Second
		first.ensureCluster(spec)
		lost := second.join(first, swarm.RoleManager)
		worker.join(first, swarm.RoleWorker)

		refused(first, swarm.ForceNewCluster, anyForce, ensure.ErrRefused, "set DropManagers")
		assert.Empty(t, touched(first, func() {
			second.Disconnect()
			first.untilNoQuorum()
			refused(first, swarm.ForceNewCluster, swarm.ForceNewClusterSpec{}, ensure.ErrRefused, "set AutolockIsOff")
			result := once(first, swarm.ForceNewCluster, swarm.ForceNewClusterSpec{AutolockIsOff: true}, ensure.Updated)
			assert.Equal(t, []string{"state", "managers[" + lost + "]", "advertiseAddr", "listenAddr"}, paths(result.Report))
			assert.False(t, result.Cluster.CARotating)
			assert.Equal(t, 3, result.Cluster.CAForceRotate)
		}), "the CA, tokens and settings must stay")
		assert.Equal(t, first.addr+":3377", first.node(first.name).ManagerStatus.Addr)

		twice(second, swarm.EnsureLeft, everyConsent, ensure.Removed)
		refused(first, swarm.EnsureNode, swarm.NodeSpec{Node: lost, Role: swarm.RoleWorker}, ensure.ErrRefused, "remove it with RemoveNode")
		twice(first, swarm.RemoveNode, swarm.NodeRemoval{Node: second.name}, ensure.Removed)
		assert.Empty(t, touched(first, func() { once(first, swarm.ForceNewCluster, swarm.ForceNewClusterSpec{}, ensure.Updated) }))
	})
}

func TestForceNewClusterSaysHowToRecoverFromItsOwnFailure(t *testing.T) {
	everywhere(t, 2, func(t *testing.T, hosts []*host) {
		first, second := hosts[0], hosts[1]
		cluster := first.ensureCluster(swarm.ClusterSpec{}).Cluster
		_, err := swarm.ForceNewCluster(t.Context(), first.client, swarm.ForceNewClusterSpec{AdvertiseAddr: "eth9"}, nil)
		require.ErrorIs(t, err, ensure.ErrInvalid)
		require.ErrorContains(t, err, "restart the daemon")
		refused(first, swarm.EnsureCluster, swarm.ClusterSpec{}, ensure.ErrRefused, "restart the daemon")
		first.Restart()

		key := first.ensureCluster(swarm.ClusterSpec{AutolockManagers: new(true)}).Cluster.UnlockKey
		second.join(first, swarm.RoleManager)
		second.Disconnect()
		first.untilNoQuorum()
		_, err = swarm.ForceNewCluster(t.Context(), first.client, swarm.ForceNewClusterSpec{AutolockIsOff: true}, nil)
		require.ErrorIs(t, err, ensure.ErrRefused)
		require.ErrorContains(t, err, "restart the daemon and call EnsureUnlocked")

		second.Reconnect()
		first.Restart()
		once(first, swarm.EnsureUnlocked, swarm.UnlockSpec{Key: key}, ensure.Updated)
		first.until("led", func() bool { return ptr.Value(first.info().Cluster).ID == cluster.ID })
	})
}

// The daemon would be left inactive, with the bad address saved and its swarm at the mercy of the next init.
func TestForceNewClusterSurvivesAnAddressThatTheHostLacks(t *testing.T) {
	everywhere(t, 2, func(t *testing.T, hosts []*host) {
		h := hosts[0]
		const absent = "192.0.2.99"
		before := h.writes()
		result, err := swarm.EnsureCluster(t.Context(), h.client, swarm.ClusterSpec{ListenAddr: absent}, nil)
		require.ErrorIs(t, err, ensure.ErrRefused)
		assert.Empty(t, result.Warnings)
		assert.Equal(t, before+1, h.writes())

		cluster := h.ensureCluster(swarm.ClusterSpec{}).Cluster
		hosts[1].join(h, swarm.RoleManager)
		result, err = swarm.ForceNewCluster(t.Context(), h.client, swarm.ForceNewClusterSpec{ListenAddr: absent, DropManagers: true}, nil)
		require.ErrorIs(t, err, ensure.ErrRefused)
		require.ErrorContains(t, err, "came back on its default addresses")
		assert.Contains(t, result.Diff(), `listenAddr: "0.0.0.0:2377"`)

		hosts[1].Disconnect()
		h.Restart()
		assert.Equal(t, cluster, h.ensureCluster(swarm.ClusterSpec{}).Cluster)
	})
}
