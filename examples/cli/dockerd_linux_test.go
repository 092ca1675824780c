//go:build integration

package main

import (
	"testing"

	"github.com/ensure/ensure/internal/testbed/dockerd"
	"github.com/ensure/ensure/internal/testbed/environment"
)

func TestWholeLifeOnARealDaemon(t *testing.T) {
	start(t)
	daemon := dockerd.NewNetwork(t).Start(t, "node-1")
	daemon.LoadImage()
	daemon.CLI("swarm", "init")
	environment.OnlyDocker(t, "unix://"+daemon.Socket)

	// The namespace has no virtual IPs.
	local := []string{"image: httpd:2.4", "image: localhost:1/app:1\n      endpointMode: dnsrr"}
	wholeLife(t, edited(t, local...), edited(t, append(local, "example-token", "another-token")...))
}
