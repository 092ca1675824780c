package swarm_test

import (
	"fmt"
	"io"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/swarm"
	"github.com/ensure/ensure/swarm/swarmtest"
)

// survives makes a call whose first write of that operation fails, and requires the report of a clean one.
func survives[Spec any, Result ensure.Result](h *host, fault swarmtest.Fault, operation string, f function[Spec, Result], spec Spec) {
	h.t.Helper()
	plan, err := f(h.t.Context(), h.client, spec, dryRun)
	require.NoError(h.t, err)
	fault.Operation = operation
	h.fake.Inject(fault)
	h.fake.ResetCalls()
	result, err := f(h.t.Context(), h.client, spec, nil)
	require.NoError(h.t, err, operation)

	want, got := ensure.ReportOf(plan), ensure.ReportOf(result)
	assert.True(h.t, got.Changed(), operation)
	assert.Equal(h.t, want.Action, got.Action, operation)
	assert.Equal(h.t, want.Changes, got.Changes, operation)
	sent := 0
	for _, call := range h.fake.Calls() {
		if call.Operation == operation {
			sent++
		}
	}
	assert.Equal(h.t, map[bool]int{true: 1, false: 2}[fault.AfterActing], sent, operation)
}

func TestFailedWritesConverge(t *testing.T) {
	for _, fault := range []swarmtest.Fault{
		{}, {AfterActing: true}, {Status: http.StatusTooManyRequests},
		{Status: http.StatusInternalServerError}, {Status: http.StatusBadGateway, AfterActing: true},
	} {
		t.Run(fmt.Sprint(fault.Status, fault.AfterActing), func(t *testing.T) {
			onFakes(t, 2, func(t *testing.T, hosts []*host) {
				first, second := hosts[0], hosts[1]
				survives(first, fault, "SwarmInit", swarm.EnsureCluster, swarm.ClusterSpec{SnapshotInterval: 10000})
				once(first, swarm.EnsureLeft, everyConsent, ensure.Removed)
				survives(first, fault, "SwarmUpdate", swarm.EnsureCluster, withCA(newCA(t, 10*year)))
				survives(first, fault, "SwarmUpdate", swarm.EnsureCluster, swarm.ClusterSpec{CAForceRotate: new(1)})
				survives(first, fault, "SwarmUpdate", swarm.Rotate, swarm.RotateSpec{WorkerToken: true})
				survives(second, fault, "SwarmJoin", swarm.EnsureJoined, swarm.JoinSpec{Manager: first.client})
				survives(first, fault, "NodeUpdate", swarm.EnsureNode, swarm.NodeSpec{Node: second.name, Role: swarm.RoleManager})
				survives(second, fault, "NodeUpdate", swarm.EnsureNode, swarm.NodeSpec{Node: second.name, Role: swarm.RoleWorker})
				survives(first, fault, "NodeUpdate", swarm.EnsureNode, swarm.NodeSpec{Node: second.name, Role: swarm.RoleManager})
				survives(second, fault, "SwarmLeave", swarm.EnsureLeft, everyConsent)
				survives(first, fault, "SwarmInit", swarm.ForceNewCluster, anyForce)
				survives(first, fault, "NodeDelete", swarm.RemoveNode, swarm.NodeRemoval{Node: second.name})
				survives(first, fault, "SwarmUnlock", swarm.EnsureUnlocked, swarm.UnlockSpec{Key: lock(first).UnlockKey})
			})
		})
	}
}

func TestUnknownIsNeverAbsent(t *testing.T) {
	status := func(code int) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(code) }
	}
	body := func(text string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, text) }
	}
	for _, answer := range []http.HandlerFunc{
		status(401), status(403), status(404), status(429), status(500), status(503),
		body(""), body("{}"), body("null"), body("[]"), body("[{}]"), body("<html>"), body(`{"ID":"abc`),
	} {
		onFakes(t, 1, func(t *testing.T, hosts []*host) {
			h := hosts[0]
			h.ensureCluster(swarm.ClusterSpec{AutolockManagers: new(true)})
			before := h.writes()
			fails := func(_ any, err error) {
				t.Helper()
				require.Error(t, err)
				for _, kind := range []error{ensure.ErrNotFound, ensure.ErrRefused, ensure.ErrInvalid, ensure.ErrConflict} {
					require.NotErrorIs(t, err, kind)
				}
			}
			for _, path := range []string{"/swarm", "/unlockkey"} {
				h.on(path, answer)
				fails(swarm.EnsureCluster(t.Context(), h.client, swarm.ClusterSpec{SnapshotInterval: 1}, nil))
			}
			h.on("/nodes", answer)
			fails(swarm.RemoveNode(t.Context(), h.client, swarm.NodeRemoval{Node: "other"}, nil))
			fails(swarm.EnsureLeft(t.Context(), h.client, everyConsent, nil))
			h.on("/info", answer)
			fails(swarm.EnsureLeft(t.Context(), h.client, everyConsent, nil))
			h.on("/_ping", answer)
			fails(swarm.InspectCluster(t.Context(), h.newClient()))
			assert.Equal(t, before, h.writes())
		})
	}
}

func TestEndlessConflictAndDenial(t *testing.T) {
	onFakes(t, 1, func(t *testing.T, hosts []*host) {
		h, spec := hosts[0], swarm.ClusterSpec{SnapshotInterval: 1}
		h.ensureCluster(swarm.ClusterSpec{})
		h.fake.Inject(swarmtest.Fault{Operation: "SwarmUpdate", Times: -1, Status: 500, Message: "update out of sequence"})
		result, err := swarm.EnsureCluster(t.Context(), h.client, spec, nil)
		require.ErrorIs(t, err, ensure.ErrConflict)
		assert.False(t, result.Changed())

		h.fake.ClearFaults()
		h.fake.Inject(swarmtest.Fault{Operation: "SwarmUpdate", Status: 403, Message: "denied by plugin"})
		_, err = swarm.EnsureCluster(t.Context(), h.client, spec, nil)
		require.ErrorContains(t, err, "denied by plugin")
	})
}

// Docker would let each of these leave without force, and erase its copy of the swarm.
func TestManagerThatIsNotRunningIsKept(t *testing.T) {
	for advice, info := range map[string]string{
		"no space left":      `{"LocalNodeState": "error", "Error": "manager stopped: no space left on device"}`,
		"restart the daemon": `{"LocalNodeState": "active"}`,
	} {
		onFakes(t, 2, func(_ *testing.T, hosts []*host) {
			h := hosts[1]
			hosts[0].ensureCluster(swarm.ClusterSpec{})
			h.on("/info", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, `{"Swarm": `+info+`}`) })
			refused(h, swarm.EnsureJoined, swarm.JoinSpec{Manager: hosts[0].client}, ensure.ErrRefused, advice)
			refused(h, swarm.EnsureLeft, swarm.LeaveSpec{Force: true}, ensure.ErrRefused, "may erase it")
		})
	}
}
