package swarm_test

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/batch"
	"github.com/ensure/ensure/swarm"
)

// fingerprintOf plans a call whose spec the batch cannot see, and requires the same fingerprint twice.
func fingerprintOf[Spec any, Result ensure.Result](h *host, f function[Spec, Result], spec Spec) string {
	h.t.Helper()
	call := batch.New("call", func(ctx context.Context, c *swarm.Client, _ struct{}, opts *ensure.Options) (Result, error) {
		return f(ctx, c, spec, opts)
	}, h.client, struct{}{})
	plan := func() string {
		summary, err := batch.Run(h.t.Context(), []batch.Call{call}, &batch.Options{DryRun: true, ReviewKey: ensure.NewSecret(strings.Repeat("k", 32))})
		require.NoError(h.t, err)
		return summary.Fingerprint
	}
	first := plan()
	require.Equal(h.t, first, plan())
	return first
}

func TestFingerprintCoversWantedValues(t *testing.T) {
	t.Parallel()
	onFakes(t, 2, func(t *testing.T, hosts []*host) {
		h := hosts[0].readyForTasks()
		service := func(spec swarm.ServiceSpec) string {
			spec.Name, spec.Image = "web", "nginx"
			return fingerprintOf(h, swarm.EnsureService, spec)
		}
		options := func(value string) map[string]string { return map[string]string{"a": value, "b": "c"} }
		for name, plan := range map[string]func(value string) string{
			"env":         func(v string) string { return service(swarm.ServiceSpec{Env: options(v)}) },
			"log options": func(v string) string { return service(swarm.ServiceSpec{Logging: swarm.Logging{Options: options(v)}}) },
			"volume options": func(v string) string {
				return service(swarm.ServiceSpec{Mounts: []swarm.Mount{{Target: "/a", Driver: "local", DriverOptions: options(v)}}})
			},
			"login": func(v string) string {
				return service(swarm.ServiceSpec{RegistryAuth: swarm.RegistryAuth{Password: ensure.NewSecret(v)}})
			},
			"secret": func(v string) string {
				return fingerprintOf(h, swarm.EnsureSecret, swarm.SecretSpec{Name: "a", Data: ensure.NewSecret(v)})
			},
			"config": func(v string) string {
				return fingerprintOf(h, swarm.EnsureConfig, swarm.ConfigSpec{Name: "a", Data: []byte(v)})
			},
			"CA password": func(v string) string {
				return fingerprintOf(h, swarm.EnsureCluster, swarm.ClusterSpec{ExternalCAs: []swarm.ExternalCA{{URL: "https://ca:" + v + "@ca.example.com"}}})
			},
			"join token": func(v string) string {
				token := ensure.NewSecret("SWMTKN-1-" + strings.Repeat("a", 50) + "-" + strings.Repeat(v, 25))
				return fingerprintOf(hosts[1], swarm.EnsureJoined, through(token, h.addr))
			},
		} {
			assert.NotEqual(t, plan("x"), plan("y"), name)
		}

		h.ensureCluster(swarm.ClusterSpec{AutolockManagers: new(true)})
		h.Restart()
		unlock := func(v string) string {
			return fingerprintOf(h, swarm.EnsureUnlocked, swarm.UnlockSpec{Key: ensure.NewSecret("SWMKEY-1-" + strings.Repeat(v, 43))})
		}
		assert.NotEqual(t, unlock("x"), unlock("y"))
	})
}

func TestFingerprintCoversLiveValues(t *testing.T) {
	t.Parallel()
	onFakes(t, 1, func(t *testing.T, hosts []*host) {
		h := hosts[0].readyForTasks()
		service := func(password string) swarm.ServiceSpec {
			return swarm.ServiceSpec{Name: "web", Image: "nginx", Env: map[string]string{"PASSWORD": password}}
		}
		once(h, swarm.EnsureService, service("x"), ensure.Created)
		before := fingerprintOf(h, swarm.EnsureService, service("z"))
		once(h, swarm.EnsureService, service("y"), ensure.Updated)
		assert.NotEqual(t, before, fingerprintOf(h, swarm.EnsureService, service("z")))

		rotate := swarm.RotateSpec{WorkerToken: true}
		before = fingerprintOf(h, swarm.Rotate, rotate)
		once(h, swarm.Rotate, rotate, ensure.Updated)
		assert.NotEqual(t, before, fingerprintOf(h, swarm.Rotate, rotate))
	})
}
