package swarm_test

import (
	"encoding/json"
	"net/http"
	"strings"
	"sync"
	"testing"

	engine "github.com/docker/docker/api/types/swarm"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/swarm"
)

func through(token ensure.Secret, addrs ...string) swarm.JoinSpec {
	return swarm.JoinSpec{RemoteAddrs: addrs, Token: token}
}

func TestWholeLife(t *testing.T) {
	everywhere(t, 3, func(t *testing.T, hosts []*host) {
		first, second, third := hosts[0], hosts[1], hosts[2]
		cluster := twice(first, swarm.EnsureCluster, quick, ensure.Created).Cluster

		asWorker := through(ensure.NewSecret("\uFEFF"+cluster.WorkerToken.Reveal()+"\r\n"), first.addr)
		asWorker.AdvertiseAddr, asWorker.Availability = "eth0", swarm.AvailabilityDrain
		worker := twice(second, swarm.EnsureJoined, asWorker, ensure.Created)
		assert.Equal(t, swarm.RoleWorker, worker.Role)
		assert.Equal(t, engine.NodeAvailabilityDrain, first.node(worker.NodeID).Spec.Availability)
		manager := twice(third, swarm.EnsureJoined, through(cluster.ManagerToken, first.addr+":2377"), ensure.Created)
		assert.Equal(t, swarm.RoleManager, manager.Role)

		labels := map[string]string{"zone": "a"}
		labelled := twice(first, swarm.EnsureNode, swarm.NodeSpec{Node: second.name, Labels: labels}, ensure.Updated)
		assert.Equal(t, swarm.Node{
			ID: worker.NodeID, Hostname: second.name, Addr: second.addr, State: "ready",
			Role: swarm.RoleWorker, Availability: swarm.AvailabilityDrain, Labels: labels, EngineVersion: first.node(worker.NodeID).Description.Engine.EngineVersion,
		}, labelled.Node)

		twice(first, swarm.EnsureNode, swarm.NodeSpec{Node: second.name, Role: swarm.RoleManager}, ensure.Updated)
		assert.NotNil(t, first.node(worker.NodeID).ManagerStatus, "the promotion must have taken effect")
		demoted := twice(first, swarm.EnsureNode, swarm.NodeSpec{Node: worker.NodeID, Role: swarm.RoleWorker}, ensure.Updated)
		assert.Nil(t, first.node(worker.NodeID).ManagerStatus, "the demotion must have taken effect")
		assert.Equal(t, labels, demoted.Node.Labels)

		assert.Equal(t, worker.NodeID, twice(second, swarm.EnsureLeft, swarm.LeaveSpec{}, ensure.Removed).NodeID)
		twice(first, swarm.RemoveNode, swarm.NodeRemoval{Node: second.name}, ensure.Removed)

		// The leader hands over, through its own client.
		result, err := swarm.EnsureNode(t.Context(), first.client, swarm.NodeSpec{Node: first.name, Role: swarm.RoleWorker}, nil)
		require.NoError(t, err)
		assert.Equal(t, swarm.RoleWorker, result.Node.Role)
		first.leave()
		twice(third, swarm.RemoveNode, swarm.NodeRemoval{Node: first.name}, ensure.Removed)

		refused(third, swarm.EnsureLeft, swarm.LeaveSpec{Force: true, BreakQuorum: true}, ensure.ErrRefused, "set Force and EraseSwarm")
		erased := twice(third, swarm.EnsureLeft, swarm.LeaveSpec{Force: true, EraseSwarm: true}, ensure.Removed)
		assert.Contains(t, erased.Diff(), `- cluster: "`+cluster.ID)
	})
}

func TestManagerNeedsEachConsentToLeave(t *testing.T) {
	everywhere(t, 3, func(t *testing.T, hosts []*host) {
		first, second, third := hosts[0], hosts[1], hosts[2]
		first.ensureCluster(quick)
		second.join(first, swarm.RoleManager)
		refused(second, swarm.EnsureLeft, swarm.LeaveSpec{Force: true, EraseSwarm: true}, ensure.ErrRefused, "1 of 2 managers")

		id := third.join(first, swarm.RoleManager)
		refused(third, swarm.EnsureLeft, swarm.LeaveSpec{}, ensure.ErrRefused, "or set Force")
		twice(third, swarm.EnsureLeft, swarm.LeaveSpec{Force: true, BreakQuorum: true}, ensure.Removed)
		first.until("aware", func() bool { return first.node(id).ManagerStatus.Reachability == engine.ReachabilityUnreachable })

		refused(first, swarm.EnsureNode, swarm.NodeSpec{Node: second.name, Role: swarm.RoleWorker}, ensure.ErrRefused, "1 of 2 managers")
		refused(first, swarm.RemoveNode, swarm.NodeRemoval{Node: second.name, Demote: true, Force: true}, ensure.ErrRefused, "no quorum")
		refused(first, swarm.RemoveNode, swarm.NodeRemoval{Node: third.name, Force: true}, ensure.ErrRefused, "set Demote")
		removed := twice(first, swarm.RemoveNode, swarm.NodeRemoval{Node: third.name, Demote: true}, ensure.Removed)
		assert.Equal(t, []string{"nodes[" + id + "].role", "nodes[" + id + "]"}, paths(removed.Report))

		refused(first, swarm.RemoveNode, swarm.NodeRemoval{Node: first.name, Demote: true, Force: true}, ensure.ErrRefused, "own daemon")
		left := twice(second, swarm.EnsureLeft, swarm.LeaveSpec{Force: true, BreakQuorum: true}, ensure.Removed)
		assert.Contains(t, left.Warnings[0], "lose their quorum")
	})
}

func TestManagersThatLeaveAtOnceKeepTheQuorum(t *testing.T) {
	everywhere(t, 3, func(t *testing.T, hosts []*host) {
		first := hosts[0]
		first.ensureCluster(swarm.ClusterSpec{})
		var checked, callers sync.WaitGroup
		for _, h := range hosts[1:] {
			h.join(first, swarm.RoleManager)
			checked.Add(1)
			arrive := sync.OnceFunc(checked.Done)
			h.on("/update", func(w http.ResponseWriter, r *http.Request) {
				arrive()
				checked.Wait() // each has seen three managers
				h.daemon.ServeHTTP(w, r)
			})
		}
		for _, h := range hosts[1:] {
			callers.Go(func() {
				result, err := swarm.EnsureLeft(t.Context(), h.client, swarm.LeaveSpec{Force: true}, nil)
				assert.Len(t, result.Changes, 2)
				assert.NoError(t, err)
			})
		}
		callers.Wait()
		first.until("the only manager", func() bool { return first.info().Managers == 1 })
	})
}

func TestLeaderLeavesByForce(t *testing.T) {
	everywhere(t, 3, func(t *testing.T, hosts []*host) {
		hosts[0].ensureCluster(swarm.ClusterSpec{})
		hosts[1].join(hosts[0], swarm.RoleManager)
		hosts[2].join(hosts[0], swarm.RoleManager)
		result := twice(hosts[0], swarm.EnsureLeft, swarm.LeaveSpec{Force: true}, ensure.Removed)
		assert.Contains(t, result.Diff(), `"manager" -> "worker"`)
		hosts[1].until("one of two managers", func() bool { return hosts[1].info().Managers == 2 })
	})
}

func TestJoinTriesEachAddress(t *testing.T) {
	everywhere(t, 3, func(t *testing.T, hosts []*host) {
		first, refusing, joiner := hosts[0], hosts[1], hosts[2]
		token := first.ensureCluster(swarm.ClusterSpec{}).Cluster.WorkerToken
		const silent = "192.0.2.200"
		result := twice(joiner, swarm.EnsureJoined, through(token, silent, refusing.addr, first.addr), ensure.Created)
		assert.Empty(t, result.Warnings)
		assert.Len(t, get[[]engine.Node](first, "/nodes"), 2)
	})
}

func TestFailedJoinLeavesNothingBehind(t *testing.T) {
	onFakes(t, 2, func(t *testing.T, hosts []*host) {
		first, joiner := hosts[0], hosts[1]
		token := first.ensureCluster(swarm.ClusterSpec{}).Cluster.WorkerToken
		result, err := swarm.EnsureJoined(t.Context(), joiner.client, through(token, first.addr+":1", "192.0.2.200"), nil)
		require.ErrorContains(t, err, "192.0.2.1:1: connect: connection refused")
		require.ErrorContains(t, err, "through 192.0.2.200:2377")
		require.NotErrorIs(t, err, ensure.ErrRefused)
		assert.False(t, result.Changed())
		assert.Equal(t, engine.LocalNodeStateInactive, joiner.info().LocalNodeState)
	})
}

func TestJoinRefusals(t *testing.T) {
	everywhere(t, 2, func(t *testing.T, hosts []*host) {
		first, joiner := hosts[0], hosts[1]
		old := first.ensureCluster(swarm.ClusterSpec{}).Cluster.WorkerToken
		cluster := once(first, swarm.Rotate, swarm.RotateSpec{WorkerToken: true}, ensure.Updated).Cluster

		before := joiner.writes()
		_, err := swarm.EnsureJoined(t.Context(), joiner.client, through(old, first.addr, first.addr), nil)
		require.ErrorIs(t, err, ensure.ErrRefused)
		require.ErrorContains(t, err, "may have been rotated")
		assert.Equal(t, before+1, joiner.writes(), "another address would not help")
		refused(joiner, swarm.EnsureJoined, swarm.JoinSpec{Manager: first.client, Token: old}, ensure.ErrRefused, "leave it empty")
		refused(joiner, swarm.EnsureJoined, swarm.JoinSpec{Manager: first.client, Token: cluster.WorkerToken, Role: swarm.RoleManager},
			ensure.ErrInvalid, "is the worker token")

		spec := through(cluster.WorkerToken, first.addr)
		spec.AdvertiseAddr = "eth9"
		_, err = swarm.EnsureJoined(t.Context(), joiner.client, spec, nil)
		require.ErrorIs(t, err, ensure.ErrInvalid, "the daemon would ignore the interface")

		spec.DataPathAddr, spec.Role = "eth0", swarm.RoleManager
		result, err := swarm.EnsureJoined(t.Context(), joiner.client, spec, nil)
		require.ErrorContains(t, err, "is a worker, not a manager")
		assert.Equal(t, "member", result.Changes[0].After)
		assert.Contains(t, result.Warnings[0], "no interface eth9")
	})
}

func TestMemberOfTheWrongSwarmOrRole(t *testing.T) {
	everywhere(t, 3, func(t *testing.T, hosts []*host) {
		ours, theirs, worker := hosts[0], hosts[1], hosts[2]
		our, their := ours.ensureCluster(swarm.ClusterSpec{}).Cluster, theirs.ensureCluster(swarm.ClusterSpec{}).Cluster
		id := worker.join(ours, swarm.RoleWorker)
		warnings := func(h *host, spec swarm.JoinSpec) string {
			return strings.Join(once(h, swarm.EnsureJoined, spec, ensure.Unchanged).Warnings, "")
		}

		refused(ours, swarm.EnsureJoined, through(their.ManagerToken, theirs.addr), ensure.ErrRefused, "another swarm")
		refused(ours, swarm.EnsureJoined, through(their.ManagerToken, theirs.addr, ours.addr), ensure.ErrRefused, "another swarm")
		refused(ours, swarm.EnsureJoined, through(our.WorkerToken, ours.addr), ensure.ErrRefused, "is a manager, not a worker")
		assert.Empty(t, warnings(ours, swarm.JoinSpec{RemoteAddrs: []string{"m.example.com"}, Token: our.WorkerToken, AnyRole: true}))

		assert.Empty(t, warnings(worker, through(our.WorkerToken, ours.addr)))
		assert.Contains(t, warnings(worker, through(their.WorkerToken, theirs.addr)), "may be in another swarm")
		refused(worker, swarm.EnsureJoined, swarm.JoinSpec{Manager: theirs.client}, ensure.ErrRefused, "another swarm")
		refused(worker, swarm.EnsureJoined, swarm.JoinSpec{Manager: ours.client, Token: our.ManagerToken}, ensure.ErrRefused, "is a worker, not a manager")

		once(ours, swarm.Rotate, swarm.RotateSpec{WorkerToken: true, ManagerToken: true}, ensure.Updated)
		assert.Contains(t, warnings(ours, through(our.ManagerToken, ours.addr)), "no longer")
		assert.Contains(t, warnings(ours, through(our.ManagerToken, "m.example.com")), "has been rotated")
		assert.Contains(t, warnings(worker, swarm.JoinSpec{Manager: ours.client, Token: our.WorkerToken}), "no longer")

		once(ours, swarm.RemoveNode, swarm.NodeRemoval{Node: id, Force: true}, ensure.Removed)
		refused(worker, swarm.EnsureJoined, swarm.JoinSpec{Manager: ours.client}, ensure.ErrRefused, "once it has been removed")
	})
}

// blockedJoin leaves the daemon pending, as another client's join would.
func blockedJoin(joiner, manager *host, token ensure.Secret) {
	joiner.Disconnect()
	body, err := json.Marshal(engine.JoinRequest{ListenAddr: "0.0.0.0", RemoteAddrs: []string{manager.addr}, JoinToken: token.Reveal()})
	require.NoError(joiner.t, err)
	require.Contains(joiner.t, joiner.raw(http.MethodPost, "/swarm/join", string(body)).Body.String(), "Timeout was reached")
}

func untilFailed(h *host) {
	h.until("failed", func() bool { return h.info().LocalNodeState == engine.LocalNodeStateError })
}

func TestJoinAwaitsOneUnderWay(t *testing.T) {
	everywhere(t, 2, func(t *testing.T, hosts []*host) {
		first, joiner := hosts[0], hosts[1]
		token := first.ensureCluster(swarm.ClusterSpec{}).Cluster.WorkerToken
		blockedJoin(joiner, first, token)
		joiner.on("/info", func(w http.ResponseWriter, r *http.Request) {
			joiner.daemon.ServeHTTP(w, r)
			joiner.Reconnect()
		})
		result, err := swarm.EnsureJoined(t.Context(), joiner.client, through(token, first.addr), nil)
		require.NoError(t, err)
		assert.Equal(t, swarm.RoleWorker, result.Role)
		assert.Len(t, get[[]engine.Node](first, "/nodes"), 2)
	})
}

func TestJoinClearsAFailedOne(t *testing.T) {
	everywhere(t, 2, func(t *testing.T, hosts []*host) {
		first, joiner := hosts[0], hosts[1]
		token := first.ensureCluster(swarm.ClusterSpec{}).Cluster.WorkerToken
		blockedJoin(joiner, first, token)
		untilFailed(joiner)
		joiner.Reconnect()
		result := twice(joiner, swarm.EnsureJoined, through(token, first.addr), ensure.Created)
		assert.Contains(t, result.Diff(), `~ state: "error" -> "inactive"`)
	})
}

func TestPlanOnBareHosts(t *testing.T) {
	onFakes(t, 2, func(t *testing.T, hosts []*host) {
		first, second := hosts[0], hosts[1]
		assert.Empty(t, once(first, swarm.EnsureLeft, swarm.LeaveSpec{}, ensure.Unchanged).NodeID)
		joined, err := swarm.EnsureJoined(t.Context(), second.client, swarm.JoinSpec{Manager: first.client}, dryRun)
		require.ErrorIs(t, err, ensure.ErrNotFound)
		node, err := swarm.EnsureNode(t.Context(), first.client, swarm.NodeSpec{Node: second.name, Labels: map[string]string{"a": "b"}}, dryRun)
		require.ErrorIs(t, err, ensure.ErrNotFound)

		first.ensureCluster(swarm.ClusterSpec{})
		assert.Equal(t, joined.Changes, once(second, swarm.EnsureJoined, swarm.JoinSpec{Manager: first.client}, ensure.Created).Changes)
		assert.Equal(t, node.Changes, once(first, swarm.EnsureNode, swarm.NodeSpec{Node: second.name, Labels: map[string]string{"a": "b"}}, ensure.Updated).Changes)
	})
}
