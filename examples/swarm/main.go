// Swarm sets up an application on three fresh Docker daemons: a manager and two workers, which run a
// replicated service with a network, a secret and a config.
//
// With no arguments, it runs the setup twice on in-memory daemons. Given three hosts, such as
// tcp://10.0.0.1:2375, it prints the changes that it would make to them. With -apply, it makes the changes.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/swarm"
	"github.com/ensure/ensure/swarm/swarmtest"
)

func main() {
	apply := flag.Bool("apply", false, "change the given hosts, instead of only planning")
	image := flag.String("image", "nginxinc/nginx-unprivileged:stable", "the service's image, which must listen on port 8080")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, os.Stdout, flag.Args(), *image, *apply)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(ctx context.Context, out io.Writer, hosts []string, image string, apply bool) error {
	if len(hosts) == 0 {
		return demonstrate(ctx, out, image)
	}
	if len(hosts) != 3 {
		return errors.New("give three hosts, the manager first, or none")
	}
	var clients []*swarm.Client
	for _, host := range hosts {
		client, err := swarm.NewClient(swarm.ClientConfig{Host: host})
		if err != nil {
			return err
		}
		defer func() { _ = client.Close() }()
		clients = append(clients, client)
	}
	return site{out, clients[0], clients[1:], &ensure.Options{DryRun: !apply}}.bringUp(ctx, image)
}

func demonstrate(ctx context.Context, out io.Writer, image string) error {
	first := swarmtest.NewServer()
	defer first.Close()
	second, third := first.NewPeer("node-2"), first.NewPeer("node-3")
	defer second.Close()
	defer third.Close()

	s := site{out: out, manager: first.Client(), workers: []*swarm.Client{second.Client(), third.Client()}}
	for _, title := range []string{"# The first run", "\n# The second run"} {
		fmt.Fprintln(out, title)
		if err := s.bringUp(ctx, image); err != nil {
			return err
		}
	}
	return nil
}
