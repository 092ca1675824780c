package swarm_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	engine "github.com/docker/docker/api/types/swarm"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/swarm"
)

// workLog records the calls of a maintenance's Work.
type workLog struct {
	mu            sync.Mutex
	nodes         []string
	running, most int
}

// spec returns a maintenance whose Work is act.
func (l *workLog) spec(id string, act func(swarm.Node) error) swarm.MaintenanceSpec {
	return swarm.MaintenanceSpec{ID: id, Work: func(_ context.Context, node swarm.Node) error {
		l.mu.Lock()
		l.running++
		l.nodes, l.most = append(l.nodes, node.Hostname), max(l.most, l.running)
		l.mu.Unlock()
		defer func() {
			l.mu.Lock()
			defer l.mu.Unlock()
			l.running--
		}()
		return act(node)
	}}
}

func nothing(swarm.Node) error { return nil }

func hostOf(hosts []*host, node swarm.Node) *host {
	return hosts[slices.IndexFunc(hosts, func(h *host) bool { return h.name == node.Hostname })]
}

// rebooting takes a fake's node away for a while, and returns before the node is back.
func rebooting(hosts []*host) func(swarm.Node) error {
	return func(node swarm.Node) error {
		h := hostOf(hosts, node)
		assert.Equal(h.t, swarm.AvailabilityDrain, node.Availability)
		h.Disconnect()
		time.AfterFunc(30*time.Second, h.Reconnect)
		return nil
	}
}

func (h *host) maintain(spec swarm.MaintenanceSpec) (swarm.MaintenanceResult, error) {
	return swarm.EnsureMaintained(h.t.Context(), h.client, spec, nil)
}

func (h *host) clusterLabels() map[string]string { return get[engine.Swarm](h, "/swarm").Spec.Labels }

// requireMaintained requires that every node is done and active, and that nothing else of the maintenance is left.
func (h *host) requireMaintained(id string) {
	h.t.Helper()
	for _, node := range get[[]engine.Node](h, "/nodes") {
		require.Equal(h.t, engine.NodeAvailabilityActive, node.Spec.Availability, node.Description.Hostname)
		require.Contains(h.t, node.Spec.Labels[doneLabel], `"`+id+`"`, node.Description.Hostname)
		require.NotContains(h.t, node.Spec.Labels, recordLabel, node.Description.Hostname)
	}
}

// workedOn returns the nodes on which the end of a maintenance's Work is recorded.
func (h *host) workedOn(id string) (names []string) {
	for _, node := range get[[]engine.Node](h, "/nodes") {
		if labels := node.Spec.Labels; strings.Contains(labels[doneLabel], `"`+id+`"`) || strings.Contains(labels[recordLabel], `"worked"`) {
			names = append(names, node.Description.Hostname)
		}
	}
	return names
}

func TestMaintenanceRebootsEveryNodeWithNoGap(t *testing.T) {
	t.Parallel()
	onFakes(t, 5, func(t *testing.T, hosts []*host) {
		h := formSwarm(hosts, 3)
		h.startOn("node-4", named("web", 1))
		h.start(global("agent"))
		counts := h.watchWeb()
		var log workLog
		spec, order := log.spec("kernel", rebooting(hosts)), []string{"node-4", "node-5", "node-2", "node-3", "node-1"}

		var plan swarm.MaintenanceResult
		reads := h.sent(func() { plan = must(swarm.EnsureMaintained(t.Context(), h.client, spec, dryRun)) })
		assert.Equal(t, []string{"GET /nodes", "GET /swarm", "GET /tasks", "GET /services", "GET /tasks"}, reads)
		assert.Equal(t, order, plan.Maintained)
		assert.Contains(t, paths(plan.Report), "nodes[node-4].services[web].replicas")
		assert.Empty(t, log.nodes)

		result, err := h.maintain(spec)
		require.NoError(t, err)
		assert.Equal(t, order, result.Maintained)
		assert.Equal(t, order, log.nodes)
		assert.Empty(t, result.Warnings)
		fewest, _ := counts()
		assert.Equal(t, 1, fewest)
		h.requireMaintained("kernel")
		h.requireCount("web", 1)
		assert.Empty(t, h.clusterLabels())

		assert.Equal(t, []string{"GET /nodes"}, h.sent(func() { result = must(h.maintain(spec)) }))
		assert.False(t, result.Changed())
		assert.ElementsMatch(t, order, result.AlreadyDone)
	})
}

func TestMaintenanceThatIsCutOffAtAnyWriteResumes(t *testing.T) {
	t.Parallel()
	for _, lands := range []bool{false, true} {
		for write, cut := 1, true; cut; write++ {
			t.Run(fmt.Sprintf("write %d, lands %t", write, lands), func(t *testing.T) {
				cut = false
				onFakes(t, 3, func(t *testing.T, hosts []*host) {
					h := formSwarm(hosts, 3)
					h.startOn("node-2", named("web", 1))
					cut = resumesAfterCutOff(h, "kernel", h.cutOff(write, "/", lands), func() {})
					h.requireCount("web", 1)
					assert.Len(t, h.runsOn("web"), 1)
				})
			})
		}
	}
}

// resumesAfterCutOff runs a maintenance until ctx ends, and again. It reports whether ctx has ended.
func resumesAfterCutOff(h *host, id string, ctx context.Context, between func()) (cut bool) { //nolint:revive // the context is the test's subject
	var first, second workLog
	if _, err := swarm.EnsureMaintained(ctx, h.client, first.spec(id, nothing), nil); ctx.Err() == nil {
		require.NoError(h.t, err)
	}
	cut, recorded := ctx.Err() != nil, h.workedOn(id)
	h.on("", h.daemon.ServeHTTP)
	between()

	result, err := h.maintain(second.spec(id, nothing))
	require.NoError(h.t, err)
	h.requireMaintained(id)
	assert.Subset(h.t, first.nodes, recorded)
	assert.ElementsMatch(h.t, slices.Concat(result.Maintained, result.AlreadyDone), slices.Concat(recorded, second.nodes), "Work is due where its end was not recorded")
	for _, node := range second.nodes {
		if slices.Contains(first.nodes, node) {
			assert.Contains(h.t, result.Diff(), "Work is repeated")
		}
	}
	return cut
}

func TestTwoCallersNeverExceedMaxUnavailable(t *testing.T) {
	t.Parallel()
	for _, headStart := range []time.Duration{0, time.Millisecond, 10 * time.Second} {
		t.Run(headStart.String(), func(t *testing.T) {
			onFakes(t, 7, func(t *testing.T, hosts []*host) {
				h := formSwarm(hosts, 3)
				h.startOn("node-4", named("web", 1))
				counts := h.watchWeb()
				assert.Equal(t, 2, twoCallers(hosts, 2, headStart, time.Minute))
				fewest, _ := counts()
				assert.Equal(t, 1, fewest)
			})
		})
	}
}

// twoCallers starts two maintenances, of which one must be refused. It returns how many nodes were out of service at most.
func twoCallers(hosts []*host, limit int, headStart, workTime time.Duration) (most int) {
	h := hosts[0]
	var mu sync.Mutex
	var log workLog
	countOut := func(swarm.Node) error {
		time.Sleep(workTime)
		nodes, err := swarm.ListNodes(h.t.Context(), h.client)
		mu.Lock()
		defer mu.Unlock()
		most = max(most, len(slices.DeleteFunc(nodes, func(n swarm.Node) bool { return n.Availability == swarm.AvailabilityActive })))
		return err
	}
	ids, failures := []string{"first", "second"}, make([]error, 2)
	var callers sync.WaitGroup
	for i, id := range ids {
		spec := log.spec(id, countOut)
		spec.MaxUnavailable = limit
		callers.Go(func() {
			time.Sleep(time.Duration(i) * headStart)
			_, failures[i] = hosts[i].maintain(spec)
		})
	}
	callers.Wait()

	winner := slices.Index(failures, nil)
	require.GreaterOrEqual(h.t, winner, 0, failures)
	requireKind(h.t, failures[1-winner], ensure.ErrRefused, "another maintenance is running ("+ids[winner])
	h.requireMaintained(ids[winner])
	assert.Len(h.t, log.nodes, len(hosts))
	assert.LessOrEqual(h.t, log.most, limit)
	return most
}

func TestMaintenanceRestoresWhatEachNodeWas(t *testing.T) {
	t.Parallel()
	onFakes(t, 4, func(t *testing.T, hosts []*host) {
		h := formSwarm(hosts, 1)
		h.startOn("node-2", named("a", 1))
		h.startOn("node-4", named("b", 1))
		h.setAvailability("node-2", swarm.AvailabilityPause)
		h.setAvailability("node-3", swarm.AvailabilityDrain)
		spec := new(workLog).spec("kernel", rebooting(hosts))
		spec.Role = "Worker"

		assert.Len(t, must(h.maintain(spec)).Maintained, 3)
		for node, want := range map[string]engine.NodeAvailability{"node-2": "pause", "node-3": "drain", "node-4": "active"} {
			assert.Equal(t, want, h.node(node).Spec.Availability, node)
		}
	})
}

func TestFailedWorkLeavesItsNodeDrained(t *testing.T) {
	onFakeSwarm(t, func(t *testing.T, h *host, hosts []*host) {
		broken := errors.New("disk full")
		spec := new(workLog).spec("kernel", func(swarm.Node) error { return broken })
		spec.Role = swarm.RoleWorker
		result, err := h.maintain(spec)
		requireKind(t, err, broken, "node-2", "call again with the same ID")
		assert.Equal(t, [][]string{{"node-2"}, {"node-3"}}, [][]string{result.Unfinished, result.Remaining})
		assert.Equal(t, engine.NodeAvailabilityDrain, h.node("node-2").Spec.Availability)
		assert.Empty(t, h.clusterLabels())

		spec.Work, spec.ReturnTimeout = new(workLog).spec("", rebooting(hosts)).Work, 10*time.Second
		_, err = h.maintain(spec)
		requireKind(t, err, context.DeadlineExceeded, "the node is down")
		time.Sleep(time.Minute)
		spec.ReturnTimeout = 0
		assert.Equal(t, []string{"node-2", "node-3"}, must(h.maintain(spec)).Maintained)
	})
}

func TestATurnThatAnotherCallerHasEndedDrainsNothing(t *testing.T) {
	onFakeSwarm(t, func(t *testing.T, h *host, _ []*host) {
		spec := new(workLog).spec("kernel", nothing)
		spec.Nodes = []string{"node-2"}
		_, err := swarm.EnsureMaintained(t.Context(), h.client, spec, &ensure.Options{OnEvent: func(event ensure.Event) {
			if strings.HasSuffix(event.Status, "draining") {
				_, err := swarm.EnsureNode(t.Context(), h.client, swarm.NodeSpec{Node: "node-2", RemoveLabels: []string{recordLabel}}, nil)
				assert.NoError(t, err)
			}
		}})
		requireKind(t, err, ensure.ErrConflict, "removed its label")
		assert.Equal(t, engine.NodeAvailabilityActive, h.node("node-2").Spec.Availability)
	})
}

func TestMaintenanceFindsEveryBlockerBeforeItStarts(t *testing.T) {
	onFakeSwarm(t, func(t *testing.T, h *host, _ []*host) {
		pinned := named("pinned", 1)
		pinned.Placement.Constraints = []string{"node.hostname==node-3"}
		h.start(pinned)
		spec := new(workLog).spec("kernel", nothing)
		refused(h, swarm.EnsureMaintained, spec, ensure.ErrRefused, "node-3: refused: service pinned")
		refused(h, swarm.EnsureMaintained, spec, ensure.ErrRefused, "set BreakQuorum")

		spec.BreakQuorum, spec.Drain.Force = true, true
		assert.Len(t, must(h.maintain(spec)).Maintained, 3)
		h.start(pinned)
	})
}

func TestTwoTurnsDoNotTakeAServicesLastNode(t *testing.T) {
	onFakeSwarm(t, func(t *testing.T, h *host, hosts []*host) {
		service := named("web", 2)
		service.Placement.Constraints = []string{"node.role==worker"}
		h.start(service)
		counts, spec := h.watchWeb(), new(workLog).spec("kernel", rebooting(hosts))
		spec.Role, spec.MaxUnavailable = swarm.RoleWorker, 2

		result, err := h.maintain(spec)
		requireKind(t, err, ensure.ErrRefused, "would fit no other node")
		assert.Len(t, result.Maintained, 1)
		assert.Equal(t, result.Unfinished, must(h.maintain(spec)).Maintained)
		fewest, _ := counts()
		assert.Equal(t, 1, fewest)
	})
}

func TestMaintenanceSelectsNodes(t *testing.T) {
	onFakeSwarm(t, func(t *testing.T, h *host, _ []*host) {
		for _, node := range []string{"node-1", "node-3"} {
			set(world{host: h}, swarm.EnsureNode, swarm.NodeSpec{Node: node, Labels: map[string]string{"zone": "a"}})
		}
		work := new(workLog).spec("", nothing).Work
		for want, spec := range map[string]swarm.MaintenanceSpec{
			"node-2 node-3": {Role: swarm.RoleWorker},
			"node-3 node-1": {Selector: []string{"zone=a"}},
			"node-2 node-1": {Nodes: []string{"node-1", h.node("node-2").ID}},
			"node-3":        {Selector: []string{"zone"}, Role: swarm.RoleWorker, Nodes: []string{"node-2", "node-3"}},
		} {
			spec.ID, spec.Work, spec.BreakQuorum = want, work, true
			assert.Equal(t, strings.Fields(want), twice(h, swarm.EnsureMaintained, spec, ensure.Updated).Maintained)
		}
		refused(h, swarm.EnsureMaintained, swarm.MaintenanceSpec{ID: "a", Work: work, Nodes: []string{"node-2", "node-9"}}, ensure.ErrNotFound, "node-9")

		bad := swarm.MaintenanceSpec{
			Nodes: []string{}, Selector: []string{"=a"}, Role: "boss", MaxUnavailable: -1, StopFirst: true, ReturnTimeout: 30,
			Drain: swarm.DrainSpec{Node: "node-1", BreakQuorum: true, StartFirst: true, Timeout: 30},
		}
		for field := range strings.FieldsSeq("id work nodes selector role maxUnavailable stopFirst returnTimeout drain.node drain.breakQuorum drain.timeout") {
			refused(h, swarm.EnsureMaintained, bad, ensure.ErrInvalid, field+":")
		}
	})
}

func TestStopFirstRunsNothingTwice(t *testing.T) {
	onFakeSwarm(t, func(t *testing.T, h *host, _ []*host) {
		h.startOn("node-2", named("web", 1))
		counts, spec := h.watchWeb(), new(workLog).spec("kernel", nothing)
		spec.StopFirst, spec.BreakQuorum = true, true
		assert.Len(t, must(h.maintain(spec)).Maintained, 3)
		_, most := counts()
		assert.Equal(t, 1, most)
	})
}

// Later releases must read these labels, so the expected texts are only ever added to.
func TestWhatAMaintenanceStores(t *testing.T) {
	onFakeSwarm(t, func(t *testing.T, h *host, _ []*host) {
		h.startOn("node-2", named("web", 1))
		id, stored := h.node("node-2").ID, map[string]bool{}
		varying := regexp.MustCompile(` on .*, process \d+, call \w+|\d\d:\d\d:[\d.]+|` + id)
		spec := new(workLog).spec("kernel", nothing)
		spec.Nodes = []string{"node-2"}
		_, err := swarm.EnsureMaintained(t.Context(), h.client, spec, &ensure.Options{OnEvent: func(ensure.Event) {
			for owner, labels := range map[string]map[string]string{"node": h.node(id).Spec.Labels, "cluster": h.clusterLabels(), "service": h.service("web").Labels} {
				for key, value := range labels {
					stored[owner+" "+key+" "+varying.ReplaceAllString(value, "…")] = true
				}
			}
		}})
		require.NoError(t, err)
		assert.Equal(t, []string{
			`cluster ensure.maintenance.lock {"holder":"kernel…","renewed":"2000-01-01T…Z","seconds":15}`,
			`node ensure.maintenance {"format":1,"id":"kernel","stage":"draining","restore":"active"}`,
			`node ensure.maintenance {"format":1,"id":"kernel","stage":"worked","restore":"active"}`,
			`node ensure.maintenance {"format":1,"id":"kernel","stage":"working","restore":"active"}`,
			`node ensure.maintenance.done ["kernel"]`,
			`service ensure.maintenance.replicas {"node":"…","from":1,"to":2}`,
		}, slices.Sorted(maps.Keys(stored)))
	})
}

func TestReplaceLabelsSparesAMaintenance(t *testing.T) {
	onFakeSwarm(t, func(t *testing.T, h *host, _ []*host) {
		spec := new(workLog).spec("kernel", func(node swarm.Node) error {
			result, err := swarm.EnsureNode(t.Context(), h.client, swarm.NodeSpec{Node: node.ID, ReplaceLabels: true}, nil)
			assert.False(t, result.Changed())
			assert.False(t, h.ensureCluster(swarm.ClusterSpec{ReplaceLabels: true}).Changed())
			return err
		})
		spec.Nodes = []string{"node-2"}
		twice(h, swarm.EnsureMaintained, spec, ensure.Updated)

		twice(h, swarm.EnsureNode, swarm.NodeSpec{Node: "node-2", ReplaceLabels: true, RemoveLabels: []string{doneLabel}}, ensure.Updated)
		h.ensureCluster(swarm.ClusterSpec{Labels: map[string]string{lockLabel: "mine"}})
		refused(h, swarm.EnsureMaintained, spec, ensure.ErrRefused, "is not a lock; remove it")
	})
}

func TestTheLockChangesNoSettingOfTheCluster(t *testing.T) {
	everywhere(t, 1, func(t *testing.T, hosts []*host) {
		h, settings := hosts[0], everySetting(t)
		before := h.ensureCluster(settings).Cluster
		spec := new(workLog).spec("kernel", func(swarm.Node) error {
			time.Sleep(3 * time.Second) // for a renewal
			return nil
		})
		spec.BreakQuorum = true
		twice(h, swarm.EnsureMaintained, spec, ensure.Updated)

		after := once(h, swarm.EnsureCluster, settings, ensure.Unchanged).Cluster
		assert.Equal(t, before, after)
		assert.NotEmpty(t, after.UnlockKey.Reveal())
	})
}
