package swarm_test

import (
	"context"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/swarm"
)

// freeze answers each list of nodes as the daemon does now, until the function that it returns is called.
func (h *host) freeze() (thaw func()) {
	nodes := h.raw(http.MethodGet, "/nodes", "").Body.Bytes()
	h.on("/nodes", func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(nodes) })
	return func() { h.on("/nodes", h.daemon.ServeHTTP) }
}

func TestWaitForNodeOutwaitsAStaleState(t *testing.T) {
	onFakeSwarm(t, func(t *testing.T, h *host, hosts []*host) {
		time.AfterFunc(7500*time.Millisecond, h.freeze()) // three heartbeats of 2 seconds, each as late as can be
		hosts[1].Disconnect()
		result, err := swarm.WaitForNode(t.Context(), h.client, swarm.NodeWait{Node: "node-2", Timeout: time.Minute}, nil)
		requireKind(t, err, context.DeadlineExceeded, "the node is down")
		assert.Equal(t, "down", result.Node.State)
		assert.Equal(t, []string{"a real run would wait first: the node is down"}, must(swarm.WaitForNode(t.Context(), h.client, swarm.NodeWait{Node: "node-2"}, dryRun)).Warnings)

		time.AfterFunc(time.Second, hosts[1].Reconnect)
		result, err = swarm.WaitForNode(t.Context(), h.client, swarm.NodeWait{Node: "node-2", Timeout: 2 * time.Second}, nil)
		require.NoError(t, err, "a node that is seen to return needs no further proof")
		assert.Equal(t, "ready", result.Node.State)
	})
}

func TestWaitForANodeThatNeverLeft(t *testing.T) {
	onFakeSwarm(t, func(t *testing.T, h *host, _ []*host) {
		_, err := swarm.WaitForNode(t.Context(), h.client, swarm.NodeWait{Node: "node-2", Timeout: 8 * time.Second}, nil)
		requireKind(t, err, context.DeadlineExceeded, "so does a stopped node for up to 8.5s")
		once(h, swarm.WaitForNode, swarm.NodeWait{Node: "node-2", Timeout: 10 * time.Second}, ensure.Unchanged)

		refused(h, swarm.WaitForNode, swarm.NodeWait{Node: "node"}, ensure.ErrNotFound, "join it")
		refused(h, swarm.WaitForNode, swarm.NodeWait{Node: "node-2", Timeout: 30}, ensure.ErrInvalid, "timeout:")
	})
}

func TestWaitForTheClientsOwnManager(t *testing.T) {
	onFakeSwarm(t, func(t *testing.T, h *host, _ []*host) {
		key := h.ensureCluster(swarm.ClusterSpec{AutolockManagers: new(true)}).Cluster.UnlockKey
		client := h.fake.Client()
		defer func() { assert.NoError(t, client.Close()) }()
		h.fake.Stop()
		time.AfterFunc(time.Minute, h.Restart)
		time.AfterFunc(2*time.Minute, func() { h.raw(http.MethodPost, "/swarm/unlock", `{"UnlockKey": "`+key.Reveal()+`"}`) })

		result, err := swarm.WaitForNode(t.Context(), client, swarm.NodeWait{Node: "node-1"}, nil)
		require.NoError(t, err)
		assert.Equal(t, "reachable", result.Node.Reachability)
	})
}

func TestWaitForNodeNeedsAManagerToBeReachable(t *testing.T) {
	t.Parallel()
	onFakes(t, 3, func(t *testing.T, hosts []*host) {
		h := formSwarm(hosts, 3)
		hosts[2].Disconnect()
		h.freeze() // while the node is unreachable, and still ready
		result, err := swarm.WaitForNode(t.Context(), h.client, swarm.NodeWait{Node: "node-3", Timeout: time.Minute}, nil)
		requireKind(t, err, context.DeadlineExceeded, "the node is unreachable")
		assert.Equal(t, "ready", result.Node.State)
	})
}

func TestWaitForNodeDoesNotFollowTheHostName(t *testing.T) {
	onFakeSwarm(t, func(t *testing.T, h *host, hosts []*host) {
		id := h.node("node-2").ID
		time.AfterFunc(time.Second, func() {
			hosts[1].leave()
			hosts[1].join(h, swarm.RoleWorker)
			h.raw(http.MethodDelete, "/nodes/"+id+"?force=1", "")
		})
		_, err := swarm.WaitForNode(t.Context(), h.client, swarm.NodeWait{Node: "node-2"}, nil)
		requireKind(t, err, ensure.ErrConflict, "removed meanwhile")
	})
}
