//go:build integration

package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure/internal/testbed/dockerd"
	"github.com/ensure/ensure/swarm"
)

func TestSwarmOnRealDaemons(t *testing.T) {
	network := dockerd.NewNetwork(t)
	start := func(hostname string) (*dockerd.Daemon, *swarm.Client) {
		daemon := network.Start(t, hostname)
		daemon.LoadImage()
		client, err := swarm.NewClient(swarm.ClientConfig{Host: "unix://" + daemon.Socket})
		require.NoError(t, err)
		t.Cleanup(func() { _ = client.Close() })
		return daemon, client
	}
	daemon, manager := start("node-1")
	_, worker := start("node-2")

	var out strings.Builder
	require.NoError(t, formSwarm(t.Context(), &out, manager, worker, dockerd.Image))
	assert.Len(t, headings(out.String()), 4)
	assert.NotContains(t, out.String(), "\n= ")
	assert.Equal(t, "3/3", daemon.CLI("service", "ls", "--format", "{{.Replicas}}"))
}
