package swarm_test

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"time"

	engine "github.com/docker/docker/api/types/swarm"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure/swarm"
)

const (
	recordLabel = "ensure.maintenance"
	doneLabel   = "ensure.maintenance.done"
	lockLabel   = "ensure.maintenance.lock"
	extraLabel  = "ensure.maintenance.replicas"
)

// formSwarm makes the first hosts managers and the rest workers, all with the image. It returns the leader.
func formSwarm(hosts []*host, managers int) *host {
	leader := hosts[0].readyForTasks()
	leader.ensureCluster(quick)
	for i, h := range hosts[1:] {
		role := swarm.RoleWorker
		if i+1 < managers {
			role = swarm.RoleManager
		}
		if h.join(leader, role); h.fake == nil {
			h.machine.(interface{ LoadImage() }).LoadImage()
		}
	}
	return leader
}

// named is a service that starts, stops and is judged quickly.
func named(name string, replicas int) swarm.ServiceSpec {
	spec := web()
	spec.Name, spec.Replicas, spec.Update.Monitor = name, &replicas, time.Second
	return spec
}

func global(name string) swarm.ServiceSpec {
	spec := named(name, 0)
	spec.Mode, spec.Replicas = swarm.ModeGlobal, nil
	return spec
}

func (h *host) setAvailability(node string, availability swarm.Availability) {
	h.t.Helper()
	set(world{host: h}, swarm.EnsureNode, swarm.NodeSpec{Node: node, Availability: availability})
}

// start creates services, and waits until they run.
func (h *host) start(specs ...swarm.ServiceSpec) {
	h.t.Helper()
	for _, spec := range specs {
		set(world{host: h}, swarm.EnsureService, spec)
	}
	for _, spec := range specs {
		set(world{host: h}, swarm.WaitForService, swarm.ServiceWait{Name: spec.Name, Timeout: 2 * time.Minute})
	}
}

// only runs act while one node alone takes tasks.
func (h *host) only(node string, act func()) {
	h.t.Helper()
	others := slices.DeleteFunc(must(swarm.ListNodes(h.t.Context(), h.client)), func(n swarm.Node) bool { return n.Hostname == node })
	for _, other := range others {
		h.setAvailability(other.ID, swarm.AvailabilityPause)
	}
	act()
	for _, other := range others {
		h.setAvailability(other.ID, other.Availability)
	}
}

func (h *host) startOn(node string, specs ...swarm.ServiceSpec) {
	h.t.Helper()
	h.only(node, func() { h.start(specs...) })
}

// runsOn returns the host name for each running task of a service.
func (h *host) runsOn(service string) (nodes []string) {
	h.t.Helper()
	tasks, err := swarm.ListTasks(h.t.Context(), h.client, swarm.TaskFilter{Service: service})
	require.NoError(h.t, err)
	for _, task := range tasks {
		if task.State == "running" && task.DesiredState != "remove" {
			nodes = append(nodes, task.Node)
		}
	}
	return slices.Sorted(slices.Values(nodes))
}

func (h *host) service(name string) engine.ServiceSpec {
	return get[engine.Service](h, "/services/"+name).Spec
}

// requireCount also requires that no drain's label is left.
func (h *host) requireCount(service string, want int) {
	h.t.Helper()
	spec := h.service(service)
	require.EqualValues(h.t, want, *spec.Mode.Replicated.Replicas)
	require.NotContains(h.t, spec.Labels, extraLabel)
}

// watchWeb counts the running tasks of the service "web" after each request to a fake, and so in each state that the fake passes through.
func (h *host) watchWeb() (counts func() (fewest, most int)) {
	id := h.web().ID
	var mu sync.Mutex
	var seen []int
	h.on("", func(w http.ResponseWriter, r *http.Request) {
		h.daemon.ServeHTTP(w, r)
		var tasks []engine.Task
		if json.Unmarshal(h.raw(http.MethodGet, "/tasks", "").Body.Bytes(), &tasks) != nil {
			return // the manager is away
		}
		mu.Lock()
		defer mu.Unlock()
		seen = append(seen, len(slices.DeleteFunc(tasks, func(t engine.Task) bool { return t.ServiceID != id || t.Status.State != engine.TaskStateRunning })))
	})
	return func() (fewest, most int) {
		mu.Lock()
		defer mu.Unlock()
		return slices.Min(seen), slices.Max(seen)
	}
}

// editTasks changes each task in the lists that the client reads. It is for the states that the fake does not reach.
func (h *host) editTasks(edit func(*engine.Task)) {
	h.on("/tasks", func(w http.ResponseWriter, r *http.Request) {
		reply := httptest.NewRecorder()
		h.daemon.ServeHTTP(reply, r)
		var tasks []engine.Task
		assert.NoError(h.t, json.Unmarshal(reply.Body.Bytes(), &tasks))
		for i := range tasks {
			edit(&tasks[i])
		}
		assert.NoError(h.t, json.NewEncoder(w).Encode(tasks))
	})
}

// cutOff returns a context that ends at the client's nth write to a path that contains part. The write arrives if lands is set.
func (h *host) cutOff(n int, part string, lands bool) context.Context {
	ctx, cancel := context.WithCancel(h.t.Context())
	h.t.Cleanup(cancel)
	h.mu.Lock()
	defer h.mu.Unlock()
	h.intercept = func(_ http.ResponseWriter, r *http.Request) bool {
		if r.Method != http.MethodPost || !strings.Contains(r.URL.Path, part) {
			return false
		}
		h.mu.Lock()
		n--
		cuts := n == 0
		h.mu.Unlock()
		if cuts && lands {
			h.daemon.ServeHTTP(httptest.NewRecorder(), r)
		}
		if cuts {
			cancel()
			panic(http.ErrAbortHandler)
		}
		return false
	}
	return ctx
}
