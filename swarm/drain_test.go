package swarm_test

import (
	"context"
	"encoding/json"
	"net/http"
	"testing"
	"time"

	engine "github.com/docker/docker/api/types/swarm"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/batch"
	"github.com/ensure/ensure/internal/testbed/contract"
	"github.com/ensure/ensure/swarm"
)

// onFakeSwarm runs a test on a manager and two workers.
func onFakeSwarm(t *testing.T, test func(t *testing.T, h *host, hosts []*host)) {
	t.Parallel()
	onFakes(t, 3, func(t *testing.T, hosts []*host) { test(t, formSwarm(hosts, 1), hosts) })
}

func TestDrainContract(t *testing.T) {
	everywhere(t, 2, func(t *testing.T, hosts []*host) {
		h, secret := formSwarm(hosts, 1), named("one", 1)
		secret.Env = map[string]string{"PASSWORD": "hunter2"}
		h.startOn("node-2", secret, named("two", 2))
		h.start(named("spread", 2), global("agent"))

		contract.Resource[swarm.DrainSpec, swarm.DrainResult]{
			Spec: func() swarm.DrainSpec { return swarm.DrainSpec{Node: "node-2", StartFirst: true} },
			Ensure: func(ctx context.Context, spec swarm.DrainSpec, opts *ensure.Options) (swarm.DrainResult, error) {
				return swarm.EnsureDrained(ctx, h.client, spec, opts)
			},
			Writes: h.writes, Secrets: []string{"hunter2"},
		}.RunOnce(t, ensure.Updated)

		for service, count := range map[string]int{"one": 1, "two": 2, "spread": 2} {
			h.requireCount(service, count)
			assert.Equal(t, []string{"node-1", "node-1"}[:count], h.runsOn(service), service)
		}
		assert.Equal(t, []string{"node-1"}, h.runsOn("agent"))
		assert.Nil(t, get[engine.Service](h, "/services/spread").PreviousSpec, "a service that runs elsewhere was written")
	})
}

func TestDrainRefusesToLoseTasks(t *testing.T) {
	everywhere(t, 2, func(t *testing.T, hosts []*host) {
		h := formSwarm(hosts, 1)
		pinned, limited, unrestarted, lonely := named("pinned", 1), named("limited", 2), named("unrestarted", 1), global("lonely")
		pinned.Placement.Constraints, lonely.Placement.Constraints = []string{"NODE.Hostname != Node-1"}, []string{"node.role==worker"}
		limited.Placement.MaxPerNode, unrestarted.Restart.Condition = new(1), "none"
		h.startOn("node-2", pinned, unrestarted, lonely)
		h.start(limited)

		spec := swarm.DrainSpec{Node: "node-2", StartFirst: true}
		losses := []string{
			"service limited: 1 task would fit no other node (Placement.MaxPerNode is 1 on 1 node)",
			"service lonely: is global, and runs on no other node",
			`service pinned: 1 task would fit no other node (the constraint "NODE.Hostname != Node-1" is not met on 1 node)`,
			"service unrestarted: Docker counts a move as a restart",
		}
		for _, loss := range losses {
			refused(h, swarm.EnsureDrained, spec, ensure.ErrRefused, loss)
		}

		spec.Force = true
		result := once(h, swarm.EnsureDrained, spec, ensure.Updated)
		assert.Equal(t, []string{"availability"}, paths(result.Report))
		for _, loss := range losses {
			assert.Contains(t, result.Diff(), loss)
		}
		// Docker bears the refusals out.
		assert.Equal(t, []string{"node-1"}, h.runsOn("limited"))
		assert.Empty(t, append(h.runsOn("pinned"), append(h.runsOn("lonely"), h.runsOn("unrestarted")...)...))

		again := once(h, swarm.EnsureDrained, swarm.DrainSpec{Node: "node-2"}, ensure.Unchanged)
		assert.Contains(t, again.Diff(), "service pinned: is left with fewer running tasks than its count (no suitable node")
	})
}

func TestStartFirstKeepsATaskRunning(t *testing.T) {
	for name, c := range map[string]struct {
		spec         swarm.DrainSpec
		edit         func(*swarm.ServiceSpec)
		fewest, most int
		warning      string
	}{
		"not asked for": {fewest: 0, most: 1},
		"asked for":     {spec: swarm.DrainSpec{StartFirst: true}, fewest: 1, most: 2},
		"named in NeverTwice": {
			spec: swarm.DrainSpec{StartFirst: true, NeverTwice: []string{"web"}}, fewest: 0, most: 1, warning: "is down while its task moves, because NeverTwice",
		},
		"with a volume": {
			spec: swarm.DrainSpec{StartFirst: true}, fewest: 0, most: 1, warning: "two tasks could write to data at once",
			edit: func(s *swarm.ServiceSpec) { s.Mounts = []swarm.Mount{{Source: "data", Target: "/data"}} },
		},
		"with a volume that may be shared": {
			spec: swarm.DrainSpec{StartFirst: true}, fewest: 1, most: 2, warning: "the data in its volume data does not move",
			edit: func(s *swarm.ServiceSpec) {
				s.Mounts, s.Update.Order = []swarm.Mount{{Source: "data", Target: "/data"}}, "start-first"
			},
		},
		"with mounts that it cannot share": {
			spec: swarm.DrainSpec{StartFirst: true}, fewest: 1, most: 2,
			edit: func(s *swarm.ServiceSpec) {
				s.Mounts = []swarm.Mount{{Source: "/etc", Target: "/a", ReadOnly: true}, {Type: "tmpfs", Target: "/b"}}
			},
		},
		"with room for only one task": {
			spec: swarm.DrainSpec{StartFirst: true}, fewest: 1, most: 2,
			edit: func(s *swarm.ServiceSpec) {
				s.Placement.Constraints, s.Ports = []string{"node.role==worker"}, []swarm.Port{{Target: 80, Published: 80, Mode: "host"}}
			},
		},
	} {
		t.Run(name, func(t *testing.T) {
			onFakeSwarm(t, func(t *testing.T, h *host, _ []*host) {
				service := named("web", 1)
				if c.edit != nil {
					c.edit(&service)
				}
				h.startOn("node-2", service)
				counts := h.watchWeb()
				c.spec.Node = "node-2"
				result := twice(h, swarm.EnsureDrained, c.spec, ensure.Updated)

				fewest, most := counts()
				assert.Equal(t, []int{c.fewest, c.most}, []int{fewest, most})
				assert.Contains(t, result.Diff(), c.warning)
				assert.Equal(t, c.warning == "", len(result.Warnings) == 0, result.Warnings)
				assert.Len(t, h.runsOn("web"), 1)
				h.requireCount("web", 1)
			})
		})
	}
}

// A task reads as running before it listens.
func TestStartFirstLetsEachNewTaskLastBeforeAnotherStops(t *testing.T) {
	onFakeSwarm(t, func(t *testing.T, h *host, _ []*host) {
		service := named("web", 1)
		service.Update.Monitor = time.Minute
		h.startOn("node-2", service)
		h.editTasks(func(task *engine.Task) { task.Status.Timestamp = task.CreatedAt })

		var writes []time.Time
		_, err := swarm.EnsureDrained(t.Context(), h.client, swarm.DrainSpec{Node: "node-2", StartFirst: true}, &ensure.Options{OnEvent: func(e ensure.Event) {
			if e.Kind == ensure.EventWrote {
				writes = append(writes, time.Now())
			}
		}})
		require.NoError(t, err)
		require.Len(t, writes, 4)
		assert.GreaterOrEqual(t, writes[2].Sub(writes[1]), time.Minute, "from the extra replica to the drain")
		assert.GreaterOrEqual(t, writes[3].Sub(writes[2]), time.Minute, "from the drain to the lower count")
	})
}

func TestDrainLeavesTheNodeInServiceIfNoExtraReplicaStarts(t *testing.T) {
	onFakeSwarm(t, func(t *testing.T, h *host, _ []*host) {
		h.startOn("node-2", named("web", 1))
		h.fake.FailImage(image, "no such image")
		spec := swarm.DrainSpec{Node: "node-2", StartFirst: true, Timeout: time.Minute}
		result, err := swarm.EnsureDrained(t.Context(), h.client, spec, nil)
		requireKind(t, err, context.DeadlineExceeded, "(no such image)", "left at pause", "keep an extra replica until the drain is repeated: web")
		assert.Equal(t, ensure.Change{Path: "availability", Action: ensure.Updated, Before: "active", After: "pause"}, result.Changes[0])
		assert.Equal(t, []string{"node-2"}, h.runsOn("web"))

		h.fake.FailImage(image, "")
		twice(h, swarm.EnsureDrained, spec, ensure.Updated)
		h.requireCount("web", 1)
	})
}

func TestASecondDrainStillWaits(t *testing.T) {
	onFakeSwarm(t, func(t *testing.T, h *host, _ []*host) {
		h.startOn("node-2", named("web", 1))
		h.fake.FailImage(image, "no such image")
		spec := swarm.DrainSpec{Node: "node-2", Timeout: time.Minute}
		for _, want := range []ensure.Action{ensure.Updated, ensure.Unchanged} {
			result, err := swarm.EnsureDrained(t.Context(), h.client, spec, nil)
			requireKind(t, err, context.DeadlineExceeded, "web awaits 1 replacement (no such image)")
			assert.Equal(t, want, result.Action)
		}

		h.fake.FailImage(image, "")
		once(h, swarm.EnsureDrained, spec, ensure.Unchanged)
		assert.Len(t, h.runsOn("web"), 1)
		assert.Equal(t, []string{"GET /nodes", "GET /services", "GET /tasks"}, h.sent(func() { set(world{host: h}, swarm.EnsureDrained, spec) }))
	})
}

func TestDrainWaitsForATaskThatIsSlowToStop(t *testing.T) {
	onFakeSwarm(t, func(t *testing.T, h *host, _ []*host) {
		h.start(global("agent"))
		h.editTasks(func(task *engine.Task) { task.Status.State = engine.TaskStateRunning })
		_, err := swarm.EnsureDrained(t.Context(), h.client, swarm.DrainSpec{Node: "node-2", Timeout: time.Minute}, nil)
		requireKind(t, err, context.DeadlineExceeded, "the node still has 1 task (agent)")
	})
}

func TestDrainWaitsForAGlobalServiceToReturnElsewhere(t *testing.T) {
	onFakeSwarm(t, func(t *testing.T, h *host, _ []*host) {
		h.start(global("agent"))
		third := h.node("node-3").ID
		h.editTasks(func(task *engine.Task) {
			if task.NodeID == third {
				task.Status.State = engine.TaskStateStarting
			}
		})
		result, err := swarm.EnsureDrained(t.Context(), h.client, swarm.DrainSpec{Node: "node-2", Timeout: time.Minute}, nil)
		requireKind(t, err, context.DeadlineExceeded, "the global service agent is starting on another node")
		assert.False(t, result.Changed())
	})
}

func TestDrainOfANodeThatIsDown(t *testing.T) {
	onFakeSwarm(t, func(t *testing.T, h *host, hosts []*host) {
		pinned := named("pinned", 1)
		pinned.Placement.Constraints = []string{"node.hostname==node-2"}
		h.startOn("node-2", named("web", 1), pinned)
		hosts[1].Disconnect()
		h.until("aware of a stranded task", func() bool {
			return len(must(swarm.ListTasks(t.Context(), h.client, swarm.TaskFilter{Service: "pinned"}))) == 2
		})

		result := twice(h, swarm.EnsureDrained, swarm.DrainSpec{Node: "node-2", StartFirst: true}, ensure.Updated)
		assert.Contains(t, result.Diff(), "the node is down, so it cannot report that its tasks have stopped")
		assert.Equal(t, []string{"node-1", "node-2"}, h.runsOn("web"), "the second task only reads as running")
	})
}

func TestDrainGuardsAFragileQuorum(t *testing.T) {
	t.Parallel()
	onFakes(t, 4, func(t *testing.T, hosts []*host) {
		h := formSwarm(hosts, 3)
		once(h, swarm.EnsureDrained, swarm.DrainSpec{Node: "node-2"}, ensure.Updated)
		h.setAvailability("node-2", swarm.AvailabilityActive)

		hosts[2].Disconnect()
		refused(h, swarm.EnsureDrained, swarm.DrainSpec{Node: "node-2", Force: true}, ensure.ErrRefused, "1 of 3 managers are reachable")
		once(h, swarm.EnsureDrained, swarm.DrainSpec{Node: "node-3"}, ensure.Updated)
		once(h, swarm.EnsureDrained, swarm.DrainSpec{Node: "node-4"}, ensure.Updated)
		assert.Contains(t, once(h, swarm.EnsureDrained, swarm.DrainSpec{Node: "node-2", BreakQuorum: true}, ensure.Updated).Diff(), "no quorum")
	})
}

func TestStartFirstSparesAnUpdate(t *testing.T) {
	onFakeSwarm(t, func(t *testing.T, h *host, _ []*host) {
		spec := swarm.DrainSpec{Node: "node-2", StartFirst: true}
		h.only("node-2", func() {
			h.start(named("web", 2))
			require.Error(t, h.await(set(world{host: h}, swarm.EnsureService, swarm.ServiceSpec{Name: "web", Image: absentImage})))
		})
		refused(h, swarm.EnsureDrained, spec, ensure.ErrRefused, "service web: its update is paused")

		h.only("node-2", func() { h.start(swarm.ServiceSpec{Name: "web", Image: image, Args: []string{"serve"}}) })
		assert.Contains(t, once(h, swarm.EnsureDrained, spec, ensure.Updated).Diff(), "a rollback can no longer undo the last update")
	})
}

// interruptAfterRaise leaves node-2 paused, and the service "web" with an extra replica.
func (h *host) interruptAfterRaise() swarm.DrainSpec {
	spec := swarm.DrainSpec{Node: "node-2", StartFirst: true}
	h.startOn("node-2", named("web", 1))
	_, err := swarm.EnsureDrained(h.cutOff(1, "/services/", true), h.client, spec, nil)
	require.Error(h.t, err)
	require.Contains(h.t, h.service("web").Labels, extraLabel)
	return spec
}

func TestDrainKeepsTheCountOfAnotherWriter(t *testing.T) {
	for name, c := range map[string]struct {
		write func(*host)
		want  int
	}{
		"the docker command": {func(h *host) { h.scaleBehindOurBack("web", 4) }, 4},
		"the old count":      {func(h *host) { h.start(named("web", 1)) }, 1},
		"the raised count":   {func(h *host) { h.start(named("web", 2)) }, 2},
		"no count":           {func(h *host) { h.start(swarm.ServiceSpec{Name: "web", ReplaceLabels: true}) }, 1},
		"an export": {func(h *host) {
			exported := h.export()
			assert.Nil(h.t, exported.Replicas)
			assert.Empty(h.t, exported.Labels)
			once(h, swarm.EnsureService, exported, ensure.Unchanged)
		}, 1},
		"another node's drain": {func(h *host) {
			h.until("doubled", func() bool { return len(h.runsOn("web")) == 2 })
			h.setAvailability("node-2", swarm.AvailabilityDrain)
			h.setAvailability("node-3", swarm.AvailabilityDrain)
			h.until("moved", func() bool { return assert.ObjectsAreEqual([]string{"node-1", "node-1"}, h.runsOn("web")) })
			h.setAvailability("node-3", swarm.AvailabilityActive)
			once(h, swarm.EnsureDrained, swarm.DrainSpec{Node: "node-1", StartFirst: true}, ensure.Updated)
		}, 1},
	} {
		t.Run(name, func(t *testing.T) {
			onFakeSwarm(t, func(t *testing.T, h *host, _ []*host) {
				spec := h.interruptAfterRaise()
				c.write(h)
				set(world{host: h}, swarm.EnsureDrained, spec)
				h.requireCount("web", c.want)
				assert.Len(t, h.runsOn("web"), c.want)
				assert.NotContains(t, h.runsOn("web"), "node-2")
			})
		})
	}
}

func (h *host) scaleBehindOurBack(name string, count uint64) {
	service := get[engine.Service](h, "/services/"+name)
	service.Spec.Mode.Replicated.Replicas = &count
	reply := h.raw(http.MethodPost, "/services/"+name+"/update?version="+service.Version.String(), string(must(json.Marshal(service.Spec))))
	assert.Equal(h.t, http.StatusOK, reply.Code, reply.Body.String())
}

func TestDrainYieldsToAWriterWhoPutsTheNodeBack(t *testing.T) {
	onFakeSwarm(t, func(t *testing.T, h *host, _ []*host) {
		h.startOn("node-2", named("web", 1))
		_, err := swarm.EnsureDrained(t.Context(), h.client, swarm.DrainSpec{Node: "node-2"}, &ensure.Options{OnEvent: func(e ensure.Event) {
			if e.Kind == ensure.EventWrote {
				h.setAvailability("node-2", swarm.AvailabilityActive)
			}
		}})
		requireKind(t, err, ensure.ErrConflict, "another writer has set the availability to active")
	})
}

func TestAPlanFollowsTasksFromDrainToDrain(t *testing.T) {
	onFakeSwarm(t, func(t *testing.T, h *host, _ []*host) {
		service := named("web", 1)
		service.Placement.Constraints = []string{"node.role==worker"}
		h.startOn("node-2", service)
		_, err := batch.Run(t.Context(), inOrder(
			do(h.client, swarm.EnsureDrained, swarm.DrainSpec{Node: "node-2"}), do(h.client, swarm.EnsureDrained, swarm.DrainSpec{Node: "node-3"}),
		), &batch.Options{DryRun: true})
		requireKind(t, err, ensure.ErrRefused, "node-3", "service web: 1 task would fit no other node")
	})
}

func TestDrainNeedsWhatItNames(t *testing.T) {
	onFakeSwarm(t, func(_ *testing.T, h *host, hosts []*host) {
		refused(h, swarm.EnsureDrained, swarm.DrainSpec{Node: "node"}, ensure.ErrNotFound, "join it")
		refused(h, swarm.EnsureDrained, swarm.DrainSpec{Node: "node-2", NeverTwice: []string{"crn"}}, ensure.ErrNotFound, "NeverTwice names crn")
		refused(hosts[1], swarm.EnsureDrained, swarm.DrainSpec{Node: "node-2"}, ensure.ErrRefused, "is a worker")
		for _, field := range []string{"node", "neverTwice[0]", "timeout"} {
			refused(h, swarm.EnsureDrained, swarm.DrainSpec{NeverTwice: []string{""}, Timeout: 30}, ensure.ErrInvalid, field+":")
		}
	})
}
