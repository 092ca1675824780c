// Maintenance runs a command once for each node of a cluster, a few nodes at a time, while the node is drained.
// The command finds the node's name in $NODE. After a failure or a Ctrl-C, run the same line again to go on.
//
// On OpenShift or Kubernetes, with a kubeconfig that oc would find:
//
//	maintenance -id kernel-6.12 -select node-role.kubernetes.io/worker -max 2 -reboots -apply ./patch.sh
//
// On Docker Swarm:
//
//	maintenance -id docker-29.5 -swarm tcp://m1:2376,tcp://m2:2376,tcp://m3:2376 -certs ~/.docker -apply ./upgrade.sh
//
// Without -apply it only prints its plan. With no arguments it demonstrates both platforms on in-memory servers.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"

	"github.com/docker/go-connections/tlsconfig"

	"github.com/ensure/ensure/openshift"
	"github.com/ensure/ensure/swarm"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, os.Stdout, os.Args[1:])
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "maintenance:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, out io.Writer, args []string) error {
	if len(args) == 0 {
		return demonstrate(ctx, out)
	}
	m, flags := maintenance{out: out}, flag.NewFlagSet("maintenance", flag.ExitOnError)
	flags.StringVar(&m.id, "id", "", "names the maintenance; each node is worked on once for each ID")
	flags.StringVar(&m.selector, "select", "", "a label selector, or on Swarm one label; empty selects every node")
	flags.IntVar(&m.maxUnavailable, "max", 1, "how many nodes may be unavailable at a time")
	flags.BoolVar(&m.reboots, "reboots", false, "on OpenShift, wait for a new boot ID after the command")
	flags.BoolVar(&m.apply, "apply", false, "do it, instead of only planning")
	managers := flags.String("swarm", "", "the swarm's managers, separated by commas; empty means OpenShift")
	certs := flags.String("certs", "", "a directory with the managers' ca.pem, and your cert.pem and key.pem")
	_ = flags.Parse(args) // it exits on an error

	var err error
	if m.work, err = command(flags.Args()); err != nil {
		return err
	}
	if *managers == "" {
		client, err := openshift.NewClient(openshift.ClientConfig{})
		if err != nil {
			return err
		}
		defer func() { _ = client.Close() }()
		return m.onOpenShift(ctx, client)
	}
	if m.reboots {
		return errors.New("a swarm does not show a reboot; leave out -reboots, and have the command wait until the node has gone down")
	}
	client, err := swarmClient(strings.Split(*managers, ","), *certs)
	if err != nil {
		return err
	}
	defer func() { _ = client.Close() }()
	return m.onSwarm(ctx, client)
}

// command checks that the program exists, so that a typing error drains no node.
func command(args []string) (func(ctx context.Context, node string) error, error) {
	if len(args) == 0 {
		return nil, errors.New("give the command to run for each node")
	}
	program, err := exec.LookPath(args[0])
	return func(ctx context.Context, node string) error {
		process := exec.CommandContext(ctx, program, args[1:]...) //nolint:gosec // the user names it
		process.Env, process.Stdout, process.Stderr = append(os.Environ(), "NODE="+node), os.Stdout, os.Stderr
		return process.Run()
	}, err
}

func swarmClient(managers []string, certs string) (_ *swarm.Client, err error) {
	config := swarm.ClientConfig{Hosts: managers}
	if certs != "" {
		config.TLS, err = tlsconfig.Client(tlsconfig.Options{
			CAFile: filepath.Join(certs, "ca.pem"), CertFile: filepath.Join(certs, "cert.pem"), KeyFile: filepath.Join(certs, "key.pem"),
		})
		if err != nil {
			return nil, err
		}
	}
	return swarm.NewClient(config)
}
