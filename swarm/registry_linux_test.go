//go:build integration

package swarm_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/testbed/dockerd"
	"github.com/ensure/ensure/swarm"
)

const privateImage = dockerd.Registry + "/app:1"

var login = swarm.RegistryAuth{Username: dockerd.RegistryUser, Password: ensure.NewSecret(dockerd.RegistryPassword)}

func withRealRegistry(t *testing.T) (*host, *dockerd.Daemon) {
	t.Parallel()
	h := realHosts(t, dockerd.Current, 1)[0]
	h.ensureCluster(swarm.ClusterSpec{})
	daemon := h.machine.(*dockerd.Daemon)
	daemon.StartRegistry()
	daemon.Push(privateImage, "first")
	return h, daemon
}

func TestRegistryAuthLetsNodesPull(t *testing.T) {
	h, daemon := withRealRegistry(t)
	spec := web()
	spec.Image, spec.Replicas, spec.Restart.Condition = privateImage, new(1), "none"
	require.ErrorIs(t, h.await(once(h, swarm.EnsureService, spec, ensure.Created)), ensure.ErrRolloutFailed, "without a login")

	spec.RegistryAuth = login
	once(h, swarm.EnsureService, spec, ensure.Unchanged)
	require.NoError(t, h.await(once(h, swarm.RestartService, swarm.ServiceRestart{Name: "web", RegistryAuth: login}, ensure.Updated)))

	// An update without a login keeps the stored login.
	daemon.Push(dockerd.Registry+"/app:2", "second")
	h.deploy(swarm.ServiceSpec{Name: "web", Image: dockerd.Registry + "/app:2"}, ensure.Updated)
}

func TestResolveImageFollowsATag(t *testing.T) {
	h, daemon := withRealRegistry(t)
	spec := web()
	spec.Image, spec.Replicas, spec.ResolveImage, spec.RegistryAuth = privateImage, new(1), true, login
	first := h.deploy(spec, ensure.Created)
	assert.True(t, strings.HasPrefix(first.Image, privateImage+"@sha256:"), first.Image)

	daemon.Push(privateImage, "second")
	once(h, swarm.EnsureService, swarm.ServiceSpec{Name: "web", Image: privateImage}, ensure.Unchanged)
	second := h.deploy(spec, ensure.Updated)
	assert.NotEqual(t, first.Image, second.Image)
	assert.Equal(t, "second", daemon.CLI("inspect", "--format", "{{.Config.Labels.build}}", daemon.CLI("ps", "--quiet")))

	wrong, absent := spec, spec
	wrong.RegistryAuth.Password, absent.Image = ensure.NewSecret("hunter3"), dockerd.Registry+"/app:absent"
	for _, spec := range []swarm.ServiceSpec{wrong, absent} {
		result, err := swarm.EnsureService(t.Context(), h.client, spec, nil)
		require.ErrorContains(t, err, "asking the registry for "+spec.Image)
		assert.NotContains(t, err.Error(), "hunter")
		assert.False(t, result.Changed())
		t.Log(err)
	}
}
