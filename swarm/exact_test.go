package swarm_test

import (
	"net/http"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/specfile"
	"github.com/ensure/ensure/swarm"
)

func (h *host) export() swarm.ServiceSpec {
	h.t.Helper()
	spec, err := swarm.ExportService(h.t.Context(), h.client, "web")
	require.NoError(h.t, err)
	once(h, swarm.EnsureService, must(specfile.Parse[swarm.ServiceSpec](must(specfile.Marshal(spec)))), ensure.Unchanged)
	return spec
}

func TestExactResetsEachFieldThatIsUnset(t *testing.T) {
	everywhere(t, 1, func(t *testing.T, hosts []*host) {
		h := hosts[0]
		h.ensureCluster(swarm.ClusterSpec{})
		h.addPrerequisites()
		spec := everyField()
		spec.Isolation, spec.EndpointMode, spec.Placement.Platforms, spec.UnsetEnv = "", "", nil, []string{"PATH"}
		once(h, swarm.EnsureService, spec, ensure.Created)
		spec.Exact = true
		once(h, swarm.EnsureService, spec, ensure.Unchanged)

		for field, value := range reflect.ValueOf(&spec).Elem().Fields() {
			if value.IsZero() || slices.Contains([]string{"Name", "Exact", "Image", "Replicas"}, field.Name) {
				continue
			}
			value.SetZero()
			for _, path := range paths(twice(h, swarm.EnsureService, spec, ensure.Updated).Report) {
				assert.True(t, strings.HasPrefix(strings.ToLower(path), strings.ToLower(strings.TrimPrefix(field.Name, "Unset"))), "unsetting %s changed %s", field.Name, path)
			}
			assert.True(t, reflect.ValueOf(h.export()).FieldByName(field.Name).IsZero(), field.Name)
		}
		assert.Equal(t, swarm.ServiceSpec{Name: "web", Exact: true, Image: "never-pulled:latest", Replicas: new(0)}, h.export())
	})
}

func TestExactLeavesThePinTheCounterAndTheReplicas(t *testing.T) {
	everywhere(t, 1, func(t *testing.T, hosts []*host) {
		h := hosts[0]
		h.ensureCluster(swarm.ClusterSpec{})
		pinned := swarm.ServiceSpec{
			Name: "web", Image: image + "@sha256:" + strings.Repeat("a", 64), Replicas: new(0), User: "app",
			Placement: swarm.Placement{Platforms: []string{"linux/amd64"}},
		}
		once(h, swarm.EnsureService, pinned, ensure.Created)
		once(h, swarm.RestartService, swarm.ServiceRestart{Name: "web"}, ensure.Updated)

		spec := swarm.ServiceSpec{Name: "web", Image: image, Exact: true}
		assert.Equal(t, []ensure.Change{{Path: "user", Action: ensure.Removed, Before: "app"}}, twice(h, swarm.EnsureService, spec, ensure.Updated).Changes)
		assert.Equal(t, pinned.Image, h.web().Spec.TaskTemplate.ContainerSpec.Image)
		assert.EqualValues(t, 1, h.web().Spec.TaskTemplate.ForceUpdate)
		assert.Zero(t, *h.web().Spec.Mode.Replicated.Replicas)

		spec.Image = absentImage
		assert.Equal(t, []string{"image", "placement.platforms"}, paths(twice(h, swarm.EnsureService, spec, ensure.Updated).Report))
		refused(h, swarm.EnsureService, swarm.ServiceSpec{Name: "web", Exact: true}, ensure.ErrInvalid, "image: is required")

		once(h, swarm.EnsureService, swarm.ServiceSpec{Name: "agent", Image: absentImage, Mode: swarm.ModeGlobal}, ensure.Created)
		refused(h, swarm.EnsureService, swarm.ServiceSpec{Name: "agent", Image: absentImage, Exact: true}, ensure.ErrImmutable, "mode")
	})
}

func TestVariableWithoutAValue(t *testing.T) {
	everywhere(t, 1, func(t *testing.T, hosts []*host) {
		h := hosts[0]
		h.ensureCluster(swarm.ClusterSpec{})
		env := func() []string { return h.web().Spec.TaskTemplate.ContainerSpec.Env }
		spec := swarm.ServiceSpec{Name: "web", Image: image, Replicas: new(0), UnsetEnv: []string{"A"}}
		twice(h, swarm.EnsureService, spec, ensure.Created)
		assert.Equal(t, []string{"A"}, env())
		assert.Equal(t, []string{"A"}, h.export().UnsetEnv)

		spec.UnsetEnv, spec.Env = nil, map[string]string{"A": ""}
		once(h, swarm.EnsureService, spec, ensure.Unchanged)
		spec.Exact = true
		twice(h, swarm.EnsureService, spec, ensure.Updated)
		assert.Equal(t, []string{"A="}, env())

		spec.UnsetEnv = []string{"A"}
		refused(h, swarm.EnsureService, spec, ensure.ErrInvalid, "env[A]: is both set and named in UnsetEnv")
	})
}

func TestExportIsShortAndCreatesTheSameService(t *testing.T) {
	everywhere(t, 1, func(t *testing.T, hosts []*host) {
		h := hosts[0]
		_, err := swarm.ExportService(t.Context(), h.client, "web")
		requireKind(t, err, ensure.ErrNotFound, "swarm cluster")
		h.ensureCluster(swarm.ClusterSpec{})
		_, err = swarm.ExportService(t.Context(), h.client, "web")
		requireKind(t, err, ensure.ErrNotFound, "swarm service web")
		h.addPrerequisites()

		for _, spec := range []swarm.ServiceSpec{
			everyField(),
			{Name: "web", Image: absentImage, Mode: swarm.ModeGlobal, Networks: []swarm.Attachment{{Name: "host"}}},
			{Name: "web", Image: absentImage, Mode: swarm.ModeReplicatedJob, MaxConcurrent: new(2), TotalCompletions: new(1)},
			{Name: "web", Image: absentImage, Mode: swarm.ModeReplicatedJob, MaxConcurrent: new(2)},
		} {
			once(h, swarm.EnsureService, spec, ensure.Created)
			exported := h.export()
			h.raw(http.MethodDelete, "/services/web", "")
			once(h, swarm.EnsureService, exported, ensure.Created)
			once(h, swarm.EnsureService, spec, ensure.Unchanged)
			h.raw(http.MethodDelete, "/services/web", "")
		}

		once(h, swarm.EnsureService, swarm.ServiceSpec{
			Name: "web", Image: absentImage, Secrets: []swarm.File{{Name: "key", Mode: 0o400}}, Ports: []swarm.Port{{Target: 80, Mode: "host"}},
			Update: swarm.UpdatePolicy{Delay: new(time.Minute)}, Limits: swarm.Limits{CPUs: new(0.5)}, Args: []string{"--port", "80"},
		}, ensure.Created)
		assert.Equal(t, `name: web
exact: true
image: localhost:1/absent:1
args: [--port, "80"]
secrets:
  - name: key
    mode: 0400
ports:
  - target: 80
    mode: host
replicas: 1
limits:
  cpus: 0.5
update:
  delay: 1m
`, string(must(specfile.Marshal(h.export()))))
	})
}
