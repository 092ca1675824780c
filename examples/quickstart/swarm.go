package main

import (
	"context"
	_ "embed"
	"io"
	"os"
	"path/filepath"

	"github.com/ensure/ensure/swarm"
	"github.com/ensure/ensure/swarm/stack"
	"github.com/ensure/ensure/swarm/swarmtest"
)

//go:embed compose.yaml
var compose []byte

// tourSwarm forms a swarm of two daemons, and deploys a Compose stack on it.
func tourSwarm(ctx context.Context, out io.Writer) error {
	first := swarmtest.NewServer()
	defer first.Close()
	second := first.NewPeer("node-2")
	defer second.Close()
	return formSwarm(ctx, out, first.Client(), second.Client(), "httpd:2.4") // for real daemons, use dockerenv.NewClient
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
	deployed, err := deployStack(ctx, manager, map[string]string{"IMAGE": image, "REPLICAS": "2"})
	if err := show(out, "Swarm: deploy a Compose stack", deployed, err); err != nil {
		return err
	}
	deployed, err = deployStack(ctx, manager, map[string]string{"IMAGE": image, "REPLICAS": "3"})
	return show(out, "Swarm: deploy it again, with one variable changed", deployed, err)
}

func deployStack(ctx context.Context, manager *swarm.Client, variables map[string]string) (stack.Result, error) {
	// The file is embedded, so that the quick start runs from any directory.
	dir, err := os.MkdirTemp("", "quickstart")
	if err != nil {
		return stack.Result{}, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	file := filepath.Join(dir, "compose.yaml")
	if err := os.WriteFile(file, compose, 0o600); err != nil {
		return stack.Result{}, err
	}

	spec, err := stack.Load(ctx, stack.Source{Name: "shop", Files: []string{file}, Env: variables})
	if err != nil {
		return stack.Result{}, err
	}
	return stack.Ensure(ctx, manager, spec, nil)
}
