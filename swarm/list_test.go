package swarm_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/swarm"
)

func TestLists(t *testing.T) {
	everywhere(t, 2, func(t *testing.T, hosts []*host) {
		h, ctx := hosts[0], t.Context()
		_, err := swarm.ListServices(ctx, h.client)
		requireKind(t, err, ensure.ErrNotFound, "in no swarm")
		h.readyForTasks().deploy(web(), ensure.Created)
		worker := hosts[1].join(h, swarm.RoleWorker)
		_, err = swarm.ListNetworks(ctx, hosts[1].client)
		requireKind(t, err, ensure.ErrRefused, "is a worker")
		_, err = swarm.ListNodes(ctx, h.client, "=a")
		requireKind(t, err, ensure.ErrInvalid, "labels")

		team := map[string]string{"team": "a=b"}
		once(h, swarm.EnsureNode, swarm.NodeSpec{Node: worker, Labels: team}, ensure.Updated)
		h.until("aware of the worker's name", func() bool { return h.node(worker).Description.Hostname != "" })
		nodes := must(swarm.ListNodes(ctx, h.client))
		require.Len(t, nodes, 2)
		assert.Equal(t, []any{"node-1", true, "reachable"}, []any{nodes[0].Hostname, nodes[0].Leader, nodes[0].Reachability})
		assert.Equal(t, []any{"node-2", false, ""}, []any{nodes[1].Hostname, nodes[1].Leader, nodes[1].Reachability})
		assert.NotEmpty(t, nodes[0].EngineVersion)
		assert.Len(t, must(swarm.ListNodes(ctx, h.client, "team")), 1)

		once(h, swarm.EnsureService, swarm.ServiceSpec{Name: "idle", Image: image, Replicas: new(0), Labels: team}, ensure.Created)
		services := must(swarm.ListServices(ctx, h.client))
		require.Len(t, services, 2)
		assert.Equal(t, swarm.Service{ID: h.web().ID, Name: "web", Image: image, Mode: swarm.ModeReplicated, Running: 2, Desired: 2, Labels: map[string]string{}}, services[1])
		assert.Equal(t, services[:1], must(swarm.ListServices(ctx, h.client, "team=a=b")))
		assert.Empty(t, must(swarm.ListServices(ctx, h.client, "team=a=b", "other")))

		h.addPrerequisites()
		once(h, swarm.EnsureNetwork, swarm.NetworkSpec{Name: "a", Labels: team}, ensure.Created)
		names := func(objects []swarm.Object, err error) (names []string) {
			require.NoError(t, err)
			for _, object := range objects {
				names = append(names, object.Name)
				assert.False(t, object.ID == "" || object.CreatedAt.IsZero(), object.Name)
			}
			return names
		}
		assert.Equal(t, []string{"a", "ingress", "net"}, names(swarm.ListNetworks(ctx, h.client)))
		assert.Equal(t, []string{"a"}, names(swarm.ListNetworks(ctx, h.client, "team")))
		assert.Equal(t, []string{"key"}, names(swarm.ListSecrets(ctx, h.client)))
		assert.Equal(t, []string{"conf"}, names(swarm.ListConfigs(ctx, h.client)))
		assert.Empty(t, names(swarm.ListConfigs(ctx, h.client, "team")))

		tasks := must(swarm.ListTasks(ctx, h.client, swarm.TaskFilter{}))
		require.Len(t, tasks, 2)
		assert.Equal(t, []any{"web", 1, "node-1", "running", (*int)(nil)}, []any{tasks[0].Service, tasks[0].Slot, tasks[0].Node, tasks[0].State, tasks[0].ExitCode})
		assert.Equal(t, tasks, must(swarm.ListTasks(ctx, h.client, swarm.TaskFilter{Node: "node-1"})))
		assert.Empty(t, must(swarm.ListTasks(ctx, h.client, swarm.TaskFilter{Service: "web", Node: worker})))
		for _, missing := range []swarm.TaskFilter{{Service: "we"}, {Node: worker[:5]}} {
			_, err = swarm.ListTasks(ctx, h.client, missing)
			requireKind(t, err, ensure.ErrNotFound)
		}
	})
}

func TestLogs(t *testing.T) {
	withSwarm(t, func(t *testing.T, h *host) {
		task := once(h, swarm.RunJob, h.exiting(0, "one", "two", "three"), ensure.Created).Tasks[0]
		read := func(spec swarm.LogSpec) string {
			var log strings.Builder
			require.NoError(t, swarm.CopyLog(t.Context(), h.client, spec, &log))
			return log.String()
		}
		assert.Equal(t, "one\ntwo\nthree\n", read(swarm.LogSpec{Service: "migrate"}))
		assert.Regexp(t, `^\d{4}-\S+Z three\n$`, read(swarm.LogSpec{Task: task.ID, Tail: 1, Timestamps: true}))
		assert.Empty(t, read(swarm.LogSpec{Task: task.ID, Since: time.Now().Add(time.Minute)}))

		var log strings.Builder
		if h.fake == nil { // the fake ends a followed log
			ctx, cancel := context.WithTimeout(t.Context(), 3*time.Second)
			defer cancel()
			require.ErrorIs(t, swarm.CopyLog(ctx, h.client, swarm.LogSpec{Service: "migrate", Follow: true}, &log), context.DeadlineExceeded)
			assert.Equal(t, "one\ntwo\nthree\n", log.String())
		}
		requireKind(t, swarm.CopyLog(t.Context(), h.client, swarm.LogSpec{Task: task.ID[:5]}, &log), ensure.ErrNotFound, "full ID")
		requireKind(t, swarm.CopyLog(t.Context(), h.client, swarm.LogSpec{Service: "migr"}, &log), ensure.ErrNotFound, "swarm service migr")
		requireKind(t, swarm.CopyLog(t.Context(), h.client, swarm.LogSpec{Tail: -1}, nil), ensure.ErrInvalid, "either Service or Task", "tail", "w: is nil")
	})
}
