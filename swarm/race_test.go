package swarm_test

import (
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/swarm"
)

// together makes a call from many goroutines at once, and requires each to succeed.
func together[Spec, Result any](h *host, callers int, f function[Spec, Result], spec func(caller int) Spec) []Result {
	results := make([]Result, callers)
	var group sync.WaitGroup
	for i := range results {
		group.Go(func() {
			var err error
			results[i], err = f(h.t.Context(), h.client, spec(i), nil)
			assert.NoError(h.t, err)
		})
	}
	group.Wait()
	return results
}

// insteadOnce has a rival act in place of the next request whose path ends in suffix, which fails with message.
func (h *host) insteadOnce(suffix, message string, rival func()) {
	h.on(suffix, func(w http.ResponseWriter, _ *http.Request) {
		h.on("", h.daemon.ServeHTTP)
		rival()
		http.Error(w, message, http.StatusInternalServerError)
	})
}

func TestOneOfManyCallersCreatesANetwork(t *testing.T) {
	withoutTasks(t, func(t *testing.T, h *host) {
		changed := 0
		for _, result := range together(h, 200, swarm.EnsureNetwork, func(int) swarm.NetworkSpec { return swarm.NetworkSpec{Name: "net"} }) {
			if result.Changed() {
				changed++
			}
		}
		assert.Equal(t, 1, changed)

		// A caller that loses by a moment gets past the daemon's own check of the name.
		h.insteadOnce("/create", "rpc error: code = Unknown desc = name conflicts with an existing object", func() {
			h.raw(http.MethodPost, "/networks/create", `{"Name": "close", "Driver": "overlay"}`)
		})
		result, err := swarm.EnsureNetwork(t.Context(), h.client, swarm.NetworkSpec{Name: "close"}, nil)
		require.NoError(t, err)
		assert.False(t, result.Changed())
	})
}

func TestEachOfManyCallersGetsItsVersion(t *testing.T) {
	withoutTasks(t, func(t *testing.T, h *host) {
		names := map[string]bool{}
		for i, result := range together(h, 6, swarm.EnsureConfig, func(i int) swarm.ConfigSpec { return conf(strconv.Itoa(i)) }) {
			assert.Equal(t, result.Name, once(h, swarm.EnsureConfig, conf(strconv.Itoa(i)), ensure.Unchanged).Name)
			names[result.Name] = true
		}
		assert.Len(t, names, 6)

		version := 6
		h.on("/create", func(w http.ResponseWriter, r *http.Request) {
			if version++; version <= 9 {
				h.raw(r.Method, "/configs/create", `{"Name": "conf-v`+strconv.Itoa(version)+`", "Data": "YQ=="}`)
			}
			h.daemon.ServeHTTP(w, r)
		})
		result, err := swarm.EnsureConfig(t.Context(), h.client, conf("three times unlucky"), nil)
		require.NoError(t, err)
		assert.Equal(t, "conf-v10", result.Name)
	})
}

func TestWriteThatNeverHappenedIsNotReported(t *testing.T) {
	onFakes(t, 1, func(t *testing.T, hosts []*host) {
		h := hosts[0].readyForTasks()
		w := world{host: h}
		spec := swarm.ServiceSpec{Name: "web", Image: image, User: "a"}
		creation := set(w, swarm.EnsureService, spec).Changes
		set(w, swarm.EnsureService, swarm.ServiceSpec{Name: "web", User: "b"})

		h.insteadOnce("/update", "failure", func() { h.raw(http.MethodDelete, "/services/web", "") })
		assert.Equal(t, creation, set(w, swarm.EnsureService, spec).Changes, "the update of a service that a rival removed")

		h.raw(http.MethodDelete, "/services/web", "")
		h.insteadOnce("/create", "failure", func() {
			h.raw(http.MethodPost, "/services/create", `{"Name": "web", "TaskTemplate": {"ContainerSpec": {"Image": "`+image+`"}}}`)
		})
		adopted := set(w, swarm.EnsureService, spec)
		assert.Equal(t, ensure.Updated, adopted.Action, "the creation of a service that a rival created")
		assert.Equal(t, []string{"user"}, paths(adopted.Report))

		config := swarm.ConfigSpec{Name: "conf", Data: []byte("a"), Labels: map[string]string{"team": "a"}}
		creation = set(w, swarm.EnsureConfig, config).Changes
		set(w, swarm.EnsureConfig, swarm.ConfigSpec{Name: "conf", Data: []byte("a"), ReplaceLabels: true})
		h.insteadOnce("/update", "failure", func() { h.raw(http.MethodDelete, "/configs/conf", "") })
		assert.Equal(t, creation, set(w, swarm.EnsureConfig, config).Changes, "the update of a config that a rival removed")
	})
}

// afterOnce has a rival act just after the next update, whose response is lost if lose is set.
func (h *host) afterOnce(lose bool, rival func()) {
	h.on("/update", func(w http.ResponseWriter, r *http.Request) {
		h.on("", h.daemon.ServeHTTP)
		if lose {
			http.Error(w, "gateway", http.StatusBadGateway)
			w = httptest.NewRecorder()
		}
		h.daemon.ServeHTTP(w, r)
		rival()
	})
}

func TestWriteThatARivalUndoesIsAConflict(t *testing.T) {
	onFakes(t, 1, func(t *testing.T, hosts []*host) {
		h := hosts[0].readyForTasks()
		w := world{host: h}
		set(w, swarm.EnsureService, web())

		h.afterOnce(false, func() { set(w, swarm.EnsureService, swarm.ServiceSpec{Name: "web", Replicas: new(9)}) })
		_, err := swarm.EnsureService(t.Context(), h.client, swarm.ServiceSpec{Name: "web", Replicas: new(5)}, nil)
		requireKind(t, err, ensure.ErrConflict, "replicas")

		h.afterOnce(false, func() { set(w, swarm.EnsureNode, swarm.NodeSpec{Node: h.name, Availability: "active"}) })
		_, err = swarm.EnsureNode(t.Context(), h.client, swarm.NodeSpec{Node: h.name, Availability: "drain"}, nil)
		requireKind(t, err, ensure.ErrConflict, "availability")

		h.afterOnce(false, func() { set(w, swarm.EnsureCluster, swarm.ClusterSpec{Labels: map[string]string{"a": "rival"}}) })
		_, err = swarm.EnsureCluster(t.Context(), h.client, swarm.ClusterSpec{Labels: map[string]string{"a": "ours"}}, nil)
		requireKind(t, err, ensure.ErrConflict, "labels[a]")
	})
}

func TestLostUpdateThatARivalPartlyUndoesIsReported(t *testing.T) {
	onFakes(t, 1, func(t *testing.T, hosts []*host) {
		h := hosts[0].readyForTasks()
		w := world{host: h}
		set(w, swarm.EnsureService, web())
		h.afterOnce(true, func() { set(w, swarm.EnsureService, swarm.ServiceSpec{Name: "web", Replicas: new(9)}) })
		result := set(w, swarm.EnsureService, swarm.ServiceSpec{Name: "web", Image: "new:2", Replicas: new(5)})
		assert.Equal(t, []string{"image", "replicas"}, paths(result.Report))
		assert.True(t, result.RestartsTasks)
	})
}

func TestLeavingManagerIsDemotedAgainAfterARivalsPromotion(t *testing.T) {
	onFakes(t, 3, func(t *testing.T, hosts []*host) {
		h, leaver := hosts[0], hosts[2]
		h.ensureCluster(swarm.ClusterSpec{})
		hosts[1].join(h, swarm.RoleManager)
		leaver.join(h, swarm.RoleManager)
		leaver.afterOnce(false, func() {
			set(world{host: h}, swarm.EnsureNode, swarm.NodeSpec{Node: leaver.name, Role: swarm.RoleManager})
		})
		assert.Equal(t, ensure.Removed, set(world{host: leaver}, swarm.EnsureLeft, swarm.LeaveSpec{Force: true}).Action)
	})
}
