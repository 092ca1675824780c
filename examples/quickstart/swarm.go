package main

import (
	"context"
	"io"

	"github.com/ensure/ensure/swarm"
	"github.com/ensure/ensure/swarm/swarmtest"
)

// tourSwarm forms a swarm of two daemons, and runs a service on it.
func tourSwarm(ctx context.Context, out io.Writer) error {
	first := swarmtest.NewServer()
	defer first.Close()
	second := first.NewPeer("node-2")
	defer second.Close()
	return formSwarm(ctx, out, first.Client(), second.Client(), "httpd:2.4") // for real daemons, use swarm.NewClient
}

func formSwarm(ctx context.Context, out io.Writer, manager, worker *swarm.Client, image string) error {
	cluster, err := swarm.EnsureCluster(ctx, manager, swarm.ClusterSpec{}, nil)
	if err := show(out, "Swarm: create it", cluster, err); err != nil {
		return err
	}
	member, err := swarm.EnsureJoined(ctx, worker, swarm.JoinSpec{Manager: manager}, nil)
	if err := show(out, "Swarm: add a worker", member, err); err != nil {
		return err
	}
	service, err := swarm.EnsureService(ctx, manager, swarm.ServiceSpec{Name: "web", Image: image, Replicas: new(2)}, nil)
	if err := show(out, "Swarm: run a service", service, err); err != nil {
		return err
	}
	service, err = swarm.EnsureService(ctx, manager, swarm.ServiceSpec{Name: "web", Replicas: new(3)}, nil)
	return show(out, "Swarm: scale it, leaving alone what the spec does not mention", service, err)
}
