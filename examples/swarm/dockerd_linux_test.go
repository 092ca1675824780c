//go:build integration

package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/ensure/ensure/internal/testbed/dockerd"
)

func TestOnRealDaemons(t *testing.T) {
	network := dockerd.NewNetwork(t)
	var hosts []string
	var daemons []*dockerd.Daemon
	for _, name := range []string{"node-1", "node-2", "node-3"} {
		daemon := network.Start(t, name)
		daemon.LoadImage()
		hosts, daemons = append(hosts, "unix://"+daemon.Socket), append(daemons, daemon)
	}
	planAndApply(t, hosts)

	for _, worker := range daemons[1:] {
		assert.Equal(t, "Hello from the swarm.\n", daemons[0].Fetch("http://"+worker.Addr+":8080/greeting.txt"))
		assert.Equal(t, "example-token", daemons[0].Fetch("http://"+worker.Addr+":8080/run/secrets/token"))
	}
	tasks := func() []string { return strings.Fields(daemons[0].CLI("service", "ps", "--quiet", "web")) }
	before := tasks()
	assert.Len(t, before, 2)
	assert.Equal(t, 9, strings.Count(output(t, hosts, true), "= swarm "))
	assert.ElementsMatch(t, before, tasks())
}
