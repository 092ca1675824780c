package stack_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	engine "github.com/docker/docker/api/types/swarm"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/swarm"
	"github.com/ensure/ensure/swarm/stack"
	"github.com/ensure/ensure/swarm/swarmtest"
)

// The docker command can delete all of a stack while a node is still setting up a task. The manager learns the
// task's state late, and the node creates its own part of the deleted network until it has stopped the task.
func TestRemoveWaitsForTheTasksOfAStackThatIsAlreadyDeleted(t *testing.T) {
	t.Parallel()
	for _, state := range []engine.TaskState{engine.TaskStateAssigned, engine.TaskStateAccepted, engine.TaskStatePreparing, engine.TaskStateRunning} {
		t.Run(string(state), func(t *testing.T) {
			t.Parallel()
			daemon := swarmtest.NewServer()
			defer daemon.Close()
			must(swarm.EnsureCluster(t.Context(), daemon.Client(), swarm.ClusterSpec{}, nil))
			node := must(swarm.ListNodes(t.Context(), daemon.Client()))[0]
			task := engine.Task{ID: "last", ServiceID: "deleted", NodeID: node.ID, Status: engine.TaskStatus{State: state}}
			task.Spec.ContainerSpec = &engine.ContainerSpec{Labels: map[string]string{"com.docker.stack.namespace": "shop"}}

			const listsWithTheTask = 3
			var lists atomic.Int64
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if !strings.HasSuffix(r.URL.Path, "/tasks") || lists.Add(1) > listsWithTheTask {
					daemon.ServeHTTP(w, r)
					return
				}
				w.Header().Set("Content-Type", "application/json")
				assert.NoError(t, json.NewEncoder(w).Encode([]engine.Task{task}))
			}))
			defer server.Close()
			client := must(swarm.NewClient(swarm.ClientConfig{Host: "tcp://" + server.Listener.Addr().String()}))
			defer func() { _ = client.Close() }()

			result, err := stack.Remove(t.Context(), client, stack.Removal{Name: "shop"}, nil)
			require.NoError(t, err)
			assert.Equal(t, ensure.Unchanged, result.Action)
			assert.EqualValues(t, listsWithTheTask+1, lists.Load())
		})
	}
}
