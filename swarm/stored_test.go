package swarm_test

import (
	"bytes"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/swarm"
)

// storedSpec returns the service's spec in the daemon's own bytes.
func (h *host) storedSpec() string {
	return string(get[struct{ Spec json.RawMessage }](h, "/services/web").Spec)
}

// createEveryField stores a service with every field that Docker 29 has, spelled as this library would not spell them.
func (h *host) createEveryField() {
	h.ensureCluster(swarm.ClusterSpec{})
	spec := os.Expand(string(must(os.ReadFile("testdata/every_field.json"))), func(name string) string {
		switch name {
		case "net":
			return set(world{host: h}, swarm.EnsureNetwork, swarm.NetworkSpec{Name: name}).ID
		case "key":
			return set(world{host: h}, swarm.EnsureSecret, swarm.SecretSpec{Name: name, Data: ensure.NewSecret("a")}).ID
		default:
			return set(world{host: h}, swarm.EnsureConfig, swarm.ConfigSpec{Name: name, Data: []byte("a")}).ID
		}
	})
	reply := h.raw(http.MethodPost, "/services/create", spec)
	require.Less(h.t, reply.Code, http.StatusMultipleChoices, reply.Body.String())
	require.JSONEq(h.t, spec, h.storedSpec(), "the daemon must store every field")
}

func TestAnUpdateChangesNoOtherByte(t *testing.T) {
	everywhere(t, 1, func(t *testing.T, hosts []*host) {
		h := hosts[0]
		h.createEveryField()
		changes := func(from, to string, update func()) {
			t.Helper()
			before := h.storedSpec()
			require.Contains(t, before, from)
			update()
			assert.Equal(t, strings.Replace(before, from, to, 1), h.storedSpec())
		}
		for _, c := range []struct {
			spec     swarm.ServiceSpec
			from, to string
		}{
			{swarm.ServiceSpec{Labels: map[string]string{"team": "b"}}, `"team":"a"`, `"team":"b"`},
			{swarm.ServiceSpec{User: "1"}, `"User":"1000"`, `"User":"1"`},
			{swarm.ServiceSpec{Limits: swarm.Limits{PIDs: new(int64(5))}}, `"Pids":99`, `"Pids":5`},
			{swarm.ServiceSpec{Reservations: swarm.Reservations{CPUs: new(0.2)}}, `"NanoCPUs":100000000`, `"NanoCPUs":200000000`},
			{swarm.ServiceSpec{Security: swarm.Security{CapAdd: []string{"chown"}}}, `"net_admin"`, `"CAP_CHOWN"`},
			{swarm.ServiceSpec{Placement: swarm.Placement{MaxPerNode: new(3)}}, `"MaxReplicas":2`, `"MaxReplicas":3`},
			{swarm.ServiceSpec{Secrets: []swarm.File{{Name: "key", UID: "7", GID: "2", Mode: 0o400}}}, `key","UID":"1"`, `key","UID":"7"`},
		} {
			c.spec.Name = "web"
			changes(c.from, c.to, func() { assert.Len(t, twice(h, swarm.EnsureService, c.spec, ensure.Updated).Changes, 1) })
		}
		changes(`"ForceUpdate":7`, `"ForceUpdate":8`, func() { once(h, swarm.RestartService, swarm.ServiceRestart{Name: "web"}, ensure.Updated) })

		twice(h, swarm.EnsureService, swarm.ServiceSpec{Name: "web", Env: map[string]string{"B": "2", "UNSET": ""}}, ensure.Updated)
		assert.Equal(t, []string{"B=2", "UNSET"}, h.web().Spec.TaskTemplate.ContainerSpec.Env)
	})
}

// fromTheFuture has the daemon show a member that no Docker has yet, in each object of each spec.
// It returns a function that gives the objects of the latest update which lack the member.
func (h *host) fromTheFuture() (lacking func() []string) {
	const member = "Future"
	var walk func(path string, tree any, visit func(path string, object map[string]any))
	walk = func(path string, tree any, visit func(string, map[string]any)) {
		switch tree := tree.(type) {
		case []any:
			for _, item := range tree {
				walk(path, item, visit)
			}
		case map[string]any:
			for _, key := range slices.Collect(maps.Keys(tree)) {
				if !slices.Contains([]string{"Labels", "Options", "DriverOpts", "Sysctls"}, key) {
					walk(path+"."+key, tree[key], visit)
				}
			}
			visit(path, tree)
		}
	}
	decode := func(text []byte) (tree any) {
		decoder := json.NewDecoder(bytes.NewReader(text))
		decoder.UseNumber()
		assert.NoError(h.t, decoder.Decode(&tree))
		return tree
	}
	var sent []byte
	h.on("", func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/update") {
			sent = must(io.ReadAll(r.Body))
			r.Body = io.NopCloser(bytes.NewReader(sent))
		}
		if r.Method != http.MethodGet {
			h.daemon.ServeHTTP(w, r)
			return
		}
		reply := httptest.NewRecorder()
		h.daemon.ServeHTTP(reply, r)
		tree := decode(reply.Body.Bytes())
		walk("", tree, func(path string, object map[string]any) {
			if strings.HasPrefix(path, ".Spec") {
				object[member] = "kept"
			}
		})
		w.WriteHeader(reply.Code)
		_ = json.NewEncoder(w).Encode(tree)
	})
	return func() (paths []string) {
		walk("Spec", decode(sent), func(path string, object map[string]any) {
			if object[member] != "kept" {
				paths = append(paths, path)
			}
		})
		sent = nil
		return paths
	}
}

func TestAFieldOfAFutureDockerSurvivesEveryUpdate(t *testing.T) {
	onFakes(t, 3, func(t *testing.T, hosts []*host) {
		h := hosts[0]
		h.createEveryField()
		h.ensureCluster(swarm.ClusterSpec{ExternalCAs: []swarm.ExternalCA{{URL: "https://ca.example.com"}}})
		hosts[1].join(h, swarm.RoleManager)
		hosts[2].join(h, swarm.RoleManager)
		lacking, labels := h.fromTheFuture(), map[string]string{"new": "b"}

		// Each field changes, and each list keeps an item that changes.
		spec := everyField()
		spec.Mounts[1].Subpath, spec.Ports, spec.Secrets[0].Target = "other", spec.Ports[1:], "key"
		spec.Ports[0].Published, spec.Reservations.Generic = 53, map[string]int64{"ssd": 2}
		spec.Security.NoNewPrivileges, spec.Security.Seccomp, spec.Security.AppArmor = new(false), "default", "default"
		once(h, swarm.EnsureService, spec, ensure.Updated)
		assert.Empty(t, lacking(), "a service")
		once(h, swarm.RestartService, swarm.ServiceRestart{Name: "web"}, ensure.Updated)
		assert.Empty(t, lacking(), "a restart")

		cas := []swarm.ExternalCA{{URL: "https://ca.example.com", Options: labels}}
		once(h, swarm.EnsureCluster, swarm.ClusterSpec{SnapshotInterval: 1, ExternalCAs: cas}, ensure.Updated)
		assert.Empty(t, lacking(), "a swarm")
		once(h, swarm.Rotate, swarm.RotateSpec{WorkerToken: true}, ensure.Updated)
		assert.Empty(t, lacking(), "a rotation")
		once(h, swarm.EnsureSecret, swarm.SecretSpec{Name: "key", Data: ensure.NewSecret("a"), Labels: labels}, ensure.Updated)
		assert.Empty(t, lacking(), "a secret")
		once(h, swarm.EnsureConfig, swarm.ConfigSpec{Name: "conf", Data: []byte("a"), Labels: labels}, ensure.Updated)
		assert.Empty(t, lacking(), "a config")
		once(h, swarm.EnsureNode, swarm.NodeSpec{Node: h.name, Labels: labels}, ensure.Updated)
		assert.Empty(t, lacking(), "a node")
		once(h, swarm.RemoveNode, swarm.NodeRemoval{Node: hosts[2].name, Demote: true, Force: true}, ensure.Removed)
		assert.Empty(t, lacking(), "a demotion before a removal")
	})
}

func TestClientFollowsADaemonThatIsUpgraded(t *testing.T) {
	onFakes(t, 1, func(t *testing.T, hosts []*host) {
		h := hosts[0]
		h.fake.SetAPIVersion("1.41")
		h.ensureCluster(swarm.ClusterSpec{})
		spec := swarm.ServiceSpec{Name: "web", OOMScoreAdj: new(1)}
		refused(h, swarm.EnsureService, spec, ensure.ErrRefused, "needs API version")

		h.fake.SetAPIVersion("1.55")
		h.raw(http.MethodPost, "/services/create", `{"Name": "web", "TaskTemplate": {"ContainerSpec": {"Image": "a"}, "Resources": {"MemorySwappiness": 10}}}`)
		once(h, swarm.EnsureService, spec, ensure.Updated)
		assert.Contains(t, h.storedSpec(), `"MemorySwappiness":10`)

		h.fake.SetAPIVersion("1.46")
		once(h, swarm.EnsureService, spec, ensure.Unchanged)
	})
}

func TestNetworksInTheirOldPlaceCanBeRemoved(t *testing.T) {
	onFakes(t, 1, func(t *testing.T, hosts []*host) {
		h := hosts[0].readyForTasks()
		h.fake.SetAPIVersion("1.41")
		id := once(h, swarm.EnsureNetwork, swarm.NetworkSpec{Name: "net"}, ensure.Created).ID
		h.raw(http.MethodPost, "/services/create", `{"Name": "web", "TaskTemplate": {"ContainerSpec": {"Image": "a"}}, "Networks": [{"Target": "`+id+`"}]}`)
		once(h, swarm.EnsureService, swarm.ServiceSpec{Name: "web", Networks: []swarm.Attachment{}}, ensure.Updated)
		assert.NotContains(t, h.storedSpec(), id)
	})
}
