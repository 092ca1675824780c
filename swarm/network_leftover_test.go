package swarm_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/swarm"
)

// leaveOver plays a daemon that lists a network for a time after the swarm has deleted it. With loseReply,
// the deletion is the caller's first request, whose reply is lost.
func (h *host) leaveOver(name string, period time.Duration, loseReply bool) {
	id, end := once(h, swarm.EnsureNetwork, swarm.NetworkSpec{Name: name}, ensure.Created).ID, time.Now().Add(period)
	h.on("/networks/"+id, func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodDelete {
			h.daemon.ServeHTTP(w, r)
			return
		}
		if loseReply {
			loseReply = false
			panic(http.ErrAbortHandler)
		}
		if time.Now().After(end) {
			h.daemon.ServeHTTP(httptest.NewRecorder(), r)
		}
		http.Error(w, "network "+id+" not found", http.StatusInternalServerError)
	})
}

func TestRemovalWaitsForWhatADaemonKeepsOfADeletedNetwork(t *testing.T) {
	onFakes(t, 1, func(t *testing.T, hosts []*host) {
		h := hosts[0].readyForTasks()
		for loseReply, want := range map[bool]ensure.Action{false: ensure.Unchanged, true: ensure.Removed} {
			h.leaveOver("old", 20*time.Second, loseReply)
			assert.Equal(t, want, must(swarm.RemoveNetwork(t.Context(), h.client, swarm.NetworkRemoval{Name: "old"}, nil)).Action)
			assert.Len(t, must(swarm.ListNetworks(t.Context(), h.client)), 1, "only ingress is left")
		}

		h.leaveOver("old", time.Hour, false)
		result, err := swarm.RemoveNetwork(t.Context(), h.client, swarm.NetworkRemoval{Name: "old"}, nil)
		requireKind(t, err, ensure.ErrRefused, "restart the daemon")
		assert.False(t, result.Changed())
	})
}

func TestDeletedNetworkThatADaemonStillListsIsNotTakenForTheNetwork(t *testing.T) {
	onFakes(t, 1, func(t *testing.T, hosts []*host) {
		h := hosts[0].readyForTasks()
		gone := time.Now().Add(100 * time.Second)
		h.on("/networks", func(w http.ResponseWriter, r *http.Request) {
			if time.Now().After(gone) {
				h.daemon.ServeHTTP(w, r)
				return
			}
			_, _ = io.WriteString(w, `[{"Name":"old","Id":"a1","Scope":"swarm","Driver":"overlay","Peers":[{"Name":"b2","IP":"192.0.2.1"}]}]`)
		})
		_, err := swarm.EnsureNetwork(t.Context(), h.client, swarm.NetworkSpec{Name: "old"}, nil)
		requireKind(t, err, ensure.ErrRefused, "the swarm has deleted the network")
		once(h, swarm.EnsureNetwork, swarm.NetworkSpec{Name: "old"}, ensure.Created)
	})
}
