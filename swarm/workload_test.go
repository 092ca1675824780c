package swarm_test

import (
	"context"
	"net/http"
	"strconv"
	"strings"
	"testing"

	engine "github.com/docker/docker/api/types/swarm"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/testbed/contract"
	"github.com/ensure/ensure/swarm"
	"github.com/ensure/ensure/swarm/swarmtest"
)

func resource[Spec, Removal any, Result ensure.Result](h *host, ensureIt function[Spec, Result], remove function[Removal, Result], removal Removal, spec, drifted func() Spec) contract.Resource[Spec, Result] {
	return contract.Resource[Spec, Result]{
		Spec: spec, Drifted: drifted, Writes: h.writes, Secrets: []string{"hunter2", "hunter3"},
		Ensure: func(ctx context.Context, spec Spec, opts *ensure.Options) (Result, error) {
			return ensureIt(ctx, h.client, spec, opts)
		},
		Remove: func(ctx context.Context, opts *ensure.Options) (Result, error) {
			return remove(ctx, h.client, removal, opts)
		},
	}
}

func TestWorkloadContract(t *testing.T) {
	t.Parallel()
	run := func(t *testing.T, hosts []*host) {
		h := hosts[0].readyForTasks()
		labels := func(value string) map[string]string { return map[string]string{"team": value} }
		secret := func(team string) func() swarm.SecretSpec {
			return func() swarm.SecretSpec {
				return swarm.SecretSpec{Name: "a", Data: ensure.NewSecret("hunter2"), Labels: labels(team), ReplaceLabels: true}
			}
		}
		config := func(team string) func() swarm.ConfigSpec {
			return func() swarm.ConfigSpec {
				return swarm.ConfigSpec{Name: "a", Data: []byte("a\x00"), TemplateDriver: "golang", Labels: labels(team)}
			}
		}
		service := func(password string, exact bool) func() swarm.ServiceSpec {
			return func() swarm.ServiceSpec {
				spec := web()
				spec.Exact = exact
				spec.Env, spec.Mounts = map[string]string{"PASSWORD": password}, []swarm.Mount{{Type: "tmpfs", Target: "/tmp"}}
				spec.Logging = swarm.Logging{Driver: "json-file", Options: map[string]string{"tag": password}}
				return spec
			}
		}
		network := func() swarm.NetworkSpec {
			return swarm.NetworkSpec{Name: "a", Subnets: []swarm.Subnet{{CIDR: "10.9.0.0/24"}}, Attachable: new(true), Encrypted: new(true), Labels: labels("a")}
		}
		t.Run("secret", resource(h, swarm.EnsureSecret, swarm.RemoveSecret, swarm.SecretRemoval{Name: "a"}, secret("a"), secret("b")).Run)
		t.Run("config", resource(h, swarm.EnsureConfig, swarm.RemoveConfig, swarm.ConfigRemoval{Name: "a"}, config("a"), config("b")).Run)
		t.Run("network", resource(h, swarm.EnsureNetwork, swarm.RemoveNetwork, swarm.NetworkRemoval{Name: "a"}, network, nil).Run)
		for _, exact := range []bool{false, true} {
			services := resource(h, swarm.EnsureService, swarm.RemoveService, swarm.ServiceRemoval{Name: "web", Force: true}, service("hunter2", exact), service("hunter3", exact))
			services.Export = func(ctx context.Context) (swarm.ServiceSpec, error) { return swarm.ExportService(ctx, h.client, "web") }
			t.Run("service, exact "+strconv.FormatBool(exact), services.Run)
		}
	}
	t.Run("fake", func(t *testing.T) { run(t, fakeHosts(t, startFakes(t, 1))) })
	if onEachRelease != nil {
		onEachRelease(t, 1, run)
	}
}

func password(text string) swarm.SecretSpec {
	return swarm.SecretSpec{Name: "password", Data: ensure.NewSecret(text), Versioned: true}
}

func TestSecretIsRotatedByARollingUpdate(t *testing.T) {
	withSwarm(t, func(t *testing.T, h *host) {
		use := func(secret swarm.SecretResult) swarm.ServiceSpec {
			spec := web()
			spec.Secrets = []swarm.File{{Name: secret.Name, Target: "password"}}
			return spec
		}
		first := twice(h, swarm.EnsureSecret, password("one"), ensure.Created)
		h.deploy(use(first), ensure.Created)
		old := h.runningTasks()
		second := twice(h, swarm.EnsureSecret, password("two"), ensure.Created)
		assert.Equal(t, "password-v2", second.Name)
		assert.Equal(t, first.ID, once(h, swarm.EnsureSecret, password("one"), ensure.Unchanged).ID)

		prune := swarm.SecretRemoval{Name: "password", UnusedVersions: true, Keep: second.Name}
		once(h, swarm.RemoveSecret, prune, ensure.Unchanged)
		once(h, swarm.RemoveSecret, swarm.SecretRemoval{Name: "password", UnusedVersions: true, Keep: first.Name}, ensure.Unchanged)
		refused(h, swarm.RemoveSecret, swarm.SecretRemoval{Name: "password", UnusedVersions: true, Keep: "password-v9"}, ensure.ErrNotFound, "set Keep to")
		refused(h, swarm.EnsureService, use(swarm.SecretResult{Name: "password"}), ensure.ErrNotFound, `versions, ["password-v1" "password-v2"]`)
		refused(h, swarm.RemoveSecret, swarm.SecretRemoval{Name: first.Name}, ensure.ErrRefused, "in use by service web")

		rolling, err := swarm.EnsureService(t.Context(), h.client, use(second), nil)
		require.NoError(t, err)
		assert.Contains(t, rolling.Diff(), `~ secrets[password].name: "password-v1" -> "password-v2"`+"\n    ! this restarts every task")
		require.NoError(t, h.await(rolling))
		assert.NotContains(t, h.runningTasks(), old[0])
		assert.Equal(t, []string{"secrets[password-v1]"}, paths(twice(h, swarm.RemoveSecret, prune, ensure.Removed).Report))
		assert.Contains(t, once(h, swarm.RemoveSecret, swarm.SecretRemoval{Name: "password"}, ensure.Unchanged).Warnings[0], "its versions stay")
	})
}

func TestWhatAnUnfinishedUpdateCouldRollBackToIsInUse(t *testing.T) {
	withSwarm(t, func(t *testing.T, h *host) {
		spec := web()
		spec.Configs = []swarm.File{{Name: once(h, swarm.EnsureConfig, swarm.ConfigSpec{Name: "c", Data: []byte("a"), Versioned: true}, ensure.Created).Name}}
		h.deploy(spec, ensure.Created)
		spec.Configs, spec.Image = []swarm.File{}, absentImage
		require.ErrorIs(t, h.await(once(h, swarm.EnsureService, spec, ensure.Updated)), ensure.ErrRolloutFailed)
		once(h, swarm.RemoveConfig, swarm.ConfigRemoval{Name: "c", UnusedVersions: true}, ensure.Unchanged)
		refused(h, swarm.RemoveConfig, swarm.ConfigRemoval{Name: "c-v1"}, ensure.ErrRefused, "until its update completes")
	})
}

func TestContentOfSecretsAndConfigs(t *testing.T) {
	everywhere(t, 1, func(t *testing.T, hosts []*host) {
		h := hosts[0]
		h.ensureCluster(swarm.ClusterSpec{})
		secret := func(name, data string) swarm.SecretSpec {
			return swarm.SecretSpec{Name: name, Data: ensure.NewSecret(data)}
		}
		label := func(name string) string {
			return get[engine.Secret](h, "/secrets/"+name).Spec.Labels["ensure.fingerprint"]
		}
		once(h, swarm.EnsureSecret, secret("a", "same"), ensure.Created)
		once(h, swarm.EnsureSecret, secret("ab", "same"), ensure.Created)
		assert.Regexp(t, `^v1\.\w{26}\.[\w-]{43}$`, label("a"))
		assert.NotEqual(t, strings.Split(label("a"), ".")[2], strings.Split(label("ab"), ".")[2], "each has its own salt")
		refused(h, swarm.EnsureSecret, secret("a", "same\x00"), ensure.ErrImmutable, "data: differs")

		// The first is the format as it is stored for good, worked out with Python's hashlib.
		for name, stored := range map[string]string{"golden": "v1.SALT.mV6uHd5q--41K6-wlU7WrzrNRC7TF8jqdpcfNOegRwk", "foreign": "", "future": "v9.a.b"} {
			h.raw(http.MethodPost, "/secrets/create", `{"Name": "`+name+`", "Data": "c2FtZQ==", "Labels": {"ensure.fingerprint": "`+stored+`"}}`)
		}
		once(h, swarm.EnsureSecret, secret("golden", "same"), ensure.Unchanged)
		refused(h, swarm.EnsureSecret, secret("future", "same"), ensure.ErrRefused, "cannot be known")
		accepting := secret("foreign", "other")
		refused(h, swarm.EnsureSecret, accepting, ensure.ErrRefused, "cannot be known")
		accepting.AcceptUnknown = true
		assert.Contains(t, once(h, swarm.EnsureSecret, accepting, ensure.Unchanged).Warnings[0], "cannot be known")

		largest := swarm.ConfigSpec{Name: "a", Data: make([]byte, 1000<<10-1)}
		twice(h, swarm.EnsureConfig, largest, ensure.Created)
		once(h, swarm.EnsureSecret, secret("largest", strings.Repeat("x", 500<<10-1)), ensure.Created)
		refused(h, swarm.EnsureConfig, swarm.ConfigSpec{Name: "a", Data: []byte("other")}, ensure.ErrImmutable, "set Versioned")

		// A name that only looks like a version is neither reused nor pruned.
		once(h, swarm.EnsureConfig, swarm.ConfigSpec{Name: "b-v7", Data: []byte("b")}, ensure.Created)
		assert.Equal(t, "b-v8", twice(h, swarm.EnsureConfig, swarm.ConfigSpec{Name: "b", Data: []byte("b"), Versioned: true}, ensure.Created).Name)
		assert.Equal(t, []string{"configs[b-v8]"}, paths(twice(h, swarm.RemoveConfig, swarm.ConfigRemoval{Name: "b", UnusedVersions: true}, ensure.Removed).Report))
	})
}

// Labels stay on servers, so every later release must read these. The keys are from Python's hashlib.
func TestStoredLabelsAreReadAndWritten(t *testing.T) {
	withSwarm(t, func(t *testing.T, h *host) {
		h.raw(http.MethodPost, "/secrets/create", `{"Name": "password-v1", "Data": "b25l", "Labels": {
			"ensure.version-of": "password", "ensure.fingerprint": "v1.SALT.1ZHNcdAMr3ef-4QpzOla_4MgZeGVp9XyY2xOMGjpP4E"}}`)
		assert.Equal(t, "password-v1", once(h, swarm.EnsureSecret, password("one"), ensure.Unchanged).Name)

		once(h, swarm.EnsureSecret, password("two"), ensure.Created)
		assert.Equal(t, map[string]string{"ensure.version-of": "password", "ensure.fingerprint": "v1.SALT.KxZu0Wsfa1NWAhDeR8MFllTc2vE9yavAoRpqBe70RYY"},
			get[engine.Secret](h, "/secrets/password-v2").Spec.Labels)
	})
}

func TestNetworks(t *testing.T) {
	withSwarm(t, func(t *testing.T, h *host) {
		subnet := func(name, cidr string) swarm.NetworkSpec {
			return swarm.NetworkSpec{Name: name, Subnets: []swarm.Subnet{{CIDR: cidr}}}
		}
		created := twice(h, swarm.EnsureNetwork, subnet("net", "10.9.0.0/24"), ensure.Created)
		assert.Equal(t, []swarm.Subnet{{CIDR: "10.9.0.0/24", Gateway: "10.9.0.1"}}, created.Subnets)
		assert.Len(t, twice(h, swarm.EnsureNetwork, swarm.NetworkSpec{Name: "picked", Internal: new(false)}, ensure.Created).Subnets, 1)

		other := subnet("net", "10.8.0.0/24")
		other.Attachable, other.Labels = new(true), map[string]string{"a": "b"}
		refused(h, swarm.EnsureNetwork, other, ensure.ErrImmutable, "attachable: is false and cannot become true")
		refused(h, swarm.EnsureNetwork, subnet("wide", "10.9.0.0/16"), ensure.ErrRefused, "overlaps 10.9.0.0/24 of the network net")
		refused(h, swarm.EnsureNetwork, swarm.NetworkSpec{Name: "mesh", Ingress: new(true)}, ensure.ErrRefused, "routing mesh")

		// Another writer takes the subnet between the check and the write.
		h.on("/networks/create", func(w http.ResponseWriter, r *http.Request) {
			h.raw(r.Method, "/networks/create", `{"Name": "rival", "Driver": "overlay", "IPAM": {"Config": [{"Subnet": "10.7.0.0/24"}]}}`)
			h.until("done with the rival", func() bool { return get[struct{ Driver string }](h, "/networks/rival").Driver != "" })
			h.daemon.ServeHTTP(w, r)
		})
		_, err := swarm.EnsureNetwork(t.Context(), h.client, subnet("late", "10.7.0.0/24"), nil)
		require.ErrorIs(t, err, ensure.ErrRefused)
		require.ErrorContains(t, err, "has not allocated it")
		twice(h, swarm.RemoveNetwork, swarm.NetworkRemoval{Name: "late"}, ensure.Removed)

		spec := web()
		spec.Networks, spec.EndpointMode = []swarm.Attachment{{Name: "net"}}, "dnsrr"
		h.deploy(spec, ensure.Created)
		refused(h, swarm.RemoveNetwork, swarm.NetworkRemoval{Name: "net"}, ensure.ErrRefused, "in use by service web")
		once(h, swarm.RemoveService, swarm.ServiceRemoval{Name: "web", Force: true}, ensure.Removed)
		twice(h, swarm.RemoveNetwork, swarm.NetworkRemoval{Name: "net"}, ensure.Removed)
	})
}

func TestWorkloadsNeedAManager(t *testing.T) {
	everywhere(t, 2, func(t *testing.T, hosts []*host) {
		h := hosts[1]
		refused(h, swarm.EnsureService, everyField(), ensure.ErrNotFound, "in no swarm")
		refused(h, swarm.EnsureSecret, password("a"), ensure.ErrNotFound, "in no swarm")
		refused(h, swarm.EnsureNetwork, swarm.NetworkSpec{Name: "a"}, ensure.ErrNotFound, "in no swarm")
		refused(h, swarm.EnsureConfig, conf("a"), ensure.ErrNotFound, "in no swarm")
		refused(h, swarm.RestartService, swarm.ServiceRestart{Name: "a"}, ensure.ErrNotFound, "in no swarm")
		refused(h, swarm.WaitForService, swarm.ServiceWait{Name: "a"}, ensure.ErrNotFound, "in no swarm")
		refused(h, swarm.RemoveService, swarm.ServiceRemoval{Name: "a"}, ensure.ErrRefused, "in no swarm")
		refused(h, swarm.RemoveSecret, swarm.SecretRemoval{Name: "a"}, ensure.ErrRefused, "in no swarm")
		refused(h, swarm.RemoveNetwork, swarm.NetworkRemoval{Name: "a"}, ensure.ErrRefused, "in no swarm")
		plan, _ := swarm.EnsureSecret(t.Context(), h.client, password("a"), dryRun)
		assert.Equal(t, "password-v1", plan.Name)

		hosts[0].ensureCluster(swarm.ClusterSpec{})
		h.join(hosts[0], swarm.RoleWorker)
		refused(h, swarm.RemoveNetwork, swarm.NetworkRemoval{Name: "a"}, ensure.ErrRefused, "is a worker")
		refused(h, swarm.RemoveService, swarm.ServiceRemoval{Name: "a"}, ensure.ErrRefused, "is a worker")
		refused(h, swarm.RemoveConfig, swarm.ConfigRemoval{Name: "a"}, ensure.ErrRefused, "is a worker")
	})
}

func TestFailedWorkloadWritesConverge(t *testing.T) {
	for _, fault := range []swarmtest.Fault{{}, {AfterActing: true}} {
		onFakes(t, 1, func(_ *testing.T, hosts []*host) {
			h := hosts[0].readyForTasks()
			survives(h, fault, "SecretCreate", swarm.EnsureSecret, password("a"))
			survives(h, fault, "NetworkCreate", swarm.EnsureNetwork, swarm.NetworkSpec{Name: "a"})
			survives(h, fault, "ServiceCreate", swarm.EnsureService, web())
			survives(h, fault, "ServiceUpdate", swarm.EnsureService, swarm.ServiceSpec{Name: "web", User: "1"})
			survives(h, fault, "ServiceUpdate", swarm.RestartService, swarm.ServiceRestart{Name: "web"})
			survives(h, fault, "ServiceDelete", swarm.RemoveService, swarm.ServiceRemoval{Name: "web", Force: true})
			survives(h, fault, "NetworkDelete", swarm.RemoveNetwork, swarm.NetworkRemoval{Name: "a"})
			survives(h, fault, "SecretDelete", swarm.RemoveSecret, swarm.SecretRemoval{Name: "password", UnusedVersions: true})
		})
	}
}

func TestInvalidWorkloadSpecs(t *testing.T) {
	onFakes(t, 1, func(_ *testing.T, hosts []*host) {
		h, data := hosts[0], ensure.NewSecret("a")
		invalid(h, swarm.EnsureSecret, map[string]swarm.SecretSpec{
			"has 0 bytes": {Name: "a"}, "512000 bytes": {Name: "a", Data: ensure.NewSecret(strings.Repeat("x", 500<<10))},
			`name: "a/b"`: {Name: "a/b", Data: data}, "up to 58": {Name: strings.Repeat("a", 59), Data: data, Versioned: true},
			"driver: supplies": {Name: "a", Data: data, Driver: "vault"}, "is reserved": {Name: "a", Data: data, RemoveLabels: []string{"ensure.fingerprint"}},
		})
		invalid(h, swarm.EnsureConfig, map[string]swarm.ConfigSpec{"1024000 bytes": {Name: "a", Data: make([]byte, 1000<<10)}})
		invalid(h, swarm.RemoveSecret, map[string]swarm.SecretRemoval{"must be a version": {Name: "a", UnusedVersions: true, Keep: "b-v1"}})
		subnets := func(subnets ...swarm.Subnet) swarm.NetworkSpec { return swarm.NetworkSpec{Name: "a", Subnets: subnets} }
		invalid(h, swarm.EnsureNetwork, map[string]swarm.NetworkSpec{
			"Docker's own": {Name: "host"}, "use Encrypted": {Name: "a", Options: map[string]string{"encrypted": "false"}},
			`name: "a.b"`: {Name: "a.b"}, "cannot be attachable": {Name: "a", Ingress: new(true), Attachable: new(true)},
			"takes no Gateway": subnets(swarm.Subnet{CIDR: "0.0.0.0/24", Gateway: "0.0.0.9"}),
			"no host bits":     subnets(swarm.Subnet{CIDR: "10.1.0.5/24"}),
			"].gateway":        subnets(swarm.Subnet{CIDR: "10.1.0.0/24", Gateway: "10.2.0.1"}),
			"].ipRange":        subnets(swarm.Subnet{CIDR: "10.1.0.0/24", IPRange: "10.1.0.0/16"}),
			"overlaps another": subnets(swarm.Subnet{CIDR: "10.1.0.0/24"}, swarm.Subnet{CIDR: "10.0.0.0/8"}),
		})
	})
}
