package swarm_test

import (
	"context"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/swarm"
)

// withoutTasks runs a test everywhere, on one manager whose services are to have no replicas.
func withoutTasks(t *testing.T, test func(*testing.T, *host)) {
	everywhere(t, 1, func(t *testing.T, hosts []*host) {
		hosts[0].ensureCluster(swarm.ClusterSpec{})
		test(t, hosts[0])
	})
}

func TestDNSServerInAnotherSpellingSettles(t *testing.T) {
	withoutTasks(t, func(t *testing.T, h *host) {
		spec := swarm.ServiceSpec{Name: "web", Image: image, Replicas: new(0), DNS: swarm.DNS{Servers: []string{"2001:DB8:0:0:0:0:0:53"}}}
		assert.Empty(t, twice(h, swarm.EnsureService, spec, ensure.Created).Warnings)
	})
}

func TestSubnetThatGivesOnlyASizeSettles(t *testing.T) {
	withoutTasks(t, func(t *testing.T, h *host) {
		subnets := func(name string, cidrs ...string) (spec swarm.NetworkSpec) {
			for _, cidr := range cidrs {
				spec.Subnets = append(spec.Subnets, swarm.Subnet{CIDR: cidr})
			}
			spec.Name = name
			return spec
		}
		assert.Regexp(t, `^10\..*/24$`, twice(h, swarm.EnsureNetwork, subnets("one", "0.0.0.0/24"), ensure.Created).Subnets[0].CIDR)
		assert.Len(t, twice(h, swarm.EnsureNetwork, subnets("three", "0.0.0.0/25", "10.9.0.0/25", "0.0.0.0/25"), ensure.Created).Subnets, 3)
		refused(h, swarm.EnsureNetwork, subnets("one", "0.0.0.0/26"), ensure.ErrImmutable, "subnets: is")
		twice(h, swarm.EnsureNetwork, subnets("mapped", "::ffff:10.8.0.0/120"), ensure.Created)

		if h.fake != nil { // an older daemon would use the addresses from 0.0.0.0
			h.fake.SetAPIVersion("1.51")
			refused(h, swarm.EnsureNetwork, subnets("old", "0.0.0.0/24"), ensure.ErrRefused, "needs API version 1.52")
		}
	})
}

func TestBindOptionsThatDockerDropsDoNotRunAJobAgain(t *testing.T) {
	withoutTasks(t, func(t *testing.T, h *host) {
		spec := swarm.ServiceSpec{Name: "web", Image: image, Mode: swarm.ModeReplicatedJob, Restart: swarm.RestartPolicy{Condition: "none"}, Mounts: []swarm.Mount{
			{Source: "/srv", Target: "/a", CreateMountpoint: true},
			{Source: "/srv", Target: "/b", ReadOnly: true, ReadOnlyNonRecursive: true},
			{Source: "/srv", Target: "/c", ReadOnly: true, ReadOnlyForceRecursive: true, Propagation: "rslave"},
		}}
		created := once(h, swarm.EnsureService, spec, ensure.Created)
		assert.NotContains(t, paths(created.Report), "mounts[/a].createMountpoint")
		again := once(h, swarm.EnsureService, spec, ensure.Unchanged)
		require.Len(t, again.Warnings, 3)
		assert.Equal(t, "mounts[/a].createMountpoint: has no effect, because Docker does not store it for a service", again.Warnings[0])
		assert.Equal(t, again.Warnings, created.Warnings)
	})
}

func TestSamePathInAnotherSpellingRestartsNothing(t *testing.T) {
	withoutTasks(t, func(t *testing.T, h *host) {
		h.addPrerequisites()
		targets := func(secret, config, mount string) swarm.ServiceSpec {
			return swarm.ServiceSpec{
				Name: "web", Image: image, Replicas: new(0), Mounts: []swarm.Mount{{Type: "tmpfs", Target: mount}},
				Secrets: []swarm.File{{Name: "key", Target: secret}}, Configs: []swarm.File{{Name: "conf", Target: config}},
			}
		}
		once(h, swarm.EnsureService, targets("pw", "/conf", "/tmp/"), ensure.Created)
		once(h, swarm.EnsureService, targets("/run/secrets/pw", "", "/tmp"), ensure.Unchanged)
		moved := twice(h, swarm.EnsureService, targets("/pw", "", "/tmp"), ensure.Updated)
		assert.Contains(t, paths(moved.Report), "secrets[pw]")
	})
}

// Each of these was held against a real daemon, which stores it and acts on it.
func TestWhatDockerTakesIsAccepted(t *testing.T) {
	withoutTasks(t, func(t *testing.T, h *host) {
		h.addPrerequisites()
		for name, spec := range map[string]swarm.ServiceSpec{
			"plugin-volume":  {Mounts: []swarm.Mount{{Source: "shared/logs/web", Target: "/a", Driver: "rexray"}, {Source: "shared/db", Target: "/b"}}},
			"templated-bind": {Mounts: []swarm.Mount{{Type: "bind", Source: `{{index .Service.Labels "dir"}}`, Target: "/a"}}},
			"upper-case": {
				Isolation: "Default", Ports: []swarm.Port{{Target: 80, Protocol: "TCP", Mode: "Host"}},
				Mounts: []swarm.Mount{{Type: "BIND", Source: "/a", Target: "/a", Propagation: "RSlave"}},
			},
			"default-logging": {Logging: swarm.Logging{Options: map[string]string{"max-size": "1m"}}},
			"no-pid-limit":    {Limits: swarm.Limits{PIDs: new(int64(-1))}},
			"large-ids":       {Secrets: []swarm.File{{Name: "key", UID: "4294967294", GID: "4294967294"}}},
			"empty-label-key": {Labels: map[string]string{"": "a"}},
			"job-rollback":    {Mode: swarm.ModeGlobalJob, Restart: swarm.RestartPolicy{Condition: "none"}, Rollback: swarm.UpdatePolicy{Order: "start-first"}},
		} {
			if spec.Name, spec.Image = name, image; spec.Mode == "" {
				spec.Replicas = new(0)
			}
			assert.Empty(t, twice(h, swarm.EnsureService, spec, ensure.Created).Warnings, name)
		}
		twice(h, swarm.EnsureNode, swarm.NodeSpec{Node: h.name, Role: "Manager", Availability: "Pause"}, ensure.Updated)

		twice(h, swarm.EnsureNetwork, swarm.NetworkSpec{Name: "safe", Options: map[string]string{"encrypted": "true"}}, ensure.Created)
		once(h, swarm.EnsureNetwork, swarm.NetworkSpec{Name: "safe", Encrypted: new(true)}, ensure.Unchanged)
		twice(h, swarm.EnsureNetwork, swarm.NetworkSpec{Name: "part", Subnets: []swarm.Subnet{{CIDR: "10.9.0.0/24", IPRange: "10.9.0.130/25"}}}, ensure.Created)
	})
}

func TestSeccompProfileThatDockerIgnoresIsAWarning(t *testing.T) {
	withoutTasks(t, func(t *testing.T, h *host) {
		spec := swarm.ServiceSpec{Name: "web", Image: image, Replicas: new(0), Security: swarm.Security{SeccompProfile: "{}"}}
		assert.Equal(t, []string{`security.seccompProfile: has no effect unless Seccomp is "custom"`}, twice(h, swarm.EnsureService, spec, ensure.Created).Warnings)
		spec.Security.Seccomp = "custom"
		assert.NotContains(t, twice(h, swarm.EnsureService, spec, ensure.Updated).Diff(), "no effect")
	})
}

func TestTemplateErrorQuotesNoPartOfASecret(t *testing.T) {
	withoutTasks(t, func(t *testing.T, h *host) {
		// The first is refused before any request. Only the daemon knows that the others call no function of its own.
		for _, value := range []string{"x{{hunter2", "x{{hunter2}}", "{{hunt}}"} {
			_, err := swarm.EnsureService(t.Context(), h.client, swarm.ServiceSpec{Name: "web", Image: image, Env: map[string]string{"PW": value}}, nil)
			require.ErrorIs(t, err, ensure.ErrInvalid)
			assert.Regexp(t, `PW(\]:)? is not a valid template`, err.Error())
			assert.NotContains(t, err.Error(), "hunt")
		}
		once(h, swarm.EnsureService, swarm.ServiceSpec{Name: "web", Image: image, Replicas: new(0), Env: map[string]string{"PW": `x{{"{{"}}hunter2`}}, ensure.Created)
	})
}

func TestTaskErrorQuotesNoPartOfATemplate(t *testing.T) {
	onFakes(t, 1, func(t *testing.T, hosts []*host) {
		h := hosts[0].readyForTasks()
		h.fake.FailImage(image, `failed to expand templated secret abc: template: expansion:1: function "hunter2" not defined`)
		once(h, swarm.EnsureService, web(), ensure.Created)
		_, err := swarm.WaitForService(t.Context(), h.client, swarm.ServiceWait{Name: "web", Timeout: time.Minute}, nil)
		require.ErrorIs(t, err, context.DeadlineExceeded)
		require.ErrorContains(t, err, "templated secret abc: a value is not a valid template")
		assert.NotContains(t, err.Error(), "hunter2")
	})
}

func TestOnlyDockersOwnVerdictBlamesTheSpec(t *testing.T) {
	onFakes(t, 1, func(t *testing.T, hosts []*host) {
		h := hosts[0].readyForTasks()
		h.on("/create", func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, "the gateway takes 1 MB", http.StatusRequestEntityTooLarge)
		})
		result, err := swarm.EnsureConfig(t.Context(), h.client, conf("a"), nil)
		require.ErrorContains(t, err, "the gateway takes 1 MB")
		require.NotErrorIs(t, err, ensure.ErrInvalid)
		assert.Empty(t, result.Warnings)
	})
}

func TestTwoSpellingsOfOneTargetAreRefused(t *testing.T) {
	onFakes(t, 1, func(t *testing.T, hosts []*host) {
		_, err := swarm.EnsureService(t.Context(), hosts[0].client, swarm.ServiceSpec{
			Name: "web", Mounts: []swarm.Mount{{Source: "a", Target: "/data"}, {Source: "b", Target: "/data/"}},
			Secrets: []swarm.File{{Name: "pw"}, {Name: "other", Target: "/run/secrets/pw"}},
		}, nil)
		requireKind(t, err, ensure.ErrInvalid, "[/data/]: is given twice", "[/run/secrets/pw]: the target is given twice")
	})
}

func TestTaskErrorThatOnlyResemblesASecretStaysReadable(t *testing.T) {
	onFakes(t, 1, func(t *testing.T, hosts []*host) {
		h := hosts[0].readyForTasks()
		const message = "postgres cannot stat /srv/default.conf.template: permission denied"
		h.fake.FailImage(image, message)
		spec := swarm.ServiceSpec{Name: "web", Image: image, Env: map[string]string{"PGDATA": "/var/lib/postgres/data"}}
		require.ErrorContains(t, h.await(once(h, swarm.EnsureService, spec, ensure.Created)), message)
	})
}
