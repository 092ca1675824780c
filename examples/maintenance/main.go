// Maintenance takes a node out of service and brings it back: it drains the node, waits for the
// connections to one of its ports to end, runs a command, waits for the node to be Ready, and uncordons it.
//
// Run it on the node, with a kubeconfig that oc would find:
//
//	maintenance -node worker-1 -port 443 systemctl restart kubelet
//
// With no arguments it demonstrates these steps on an in-memory API server and a real local socket.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"os/signal"

	"github.com/ensure/ensure/openshift"
	"github.com/ensure/ensure/waitfor"
)

func main() {
	node := flag.String("node", "", "the name of this machine's node")
	port := flag.Int("port", 443, "the local port whose connections must end first")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	var err error
	if len(os.Args) == 1 {
		err = demonstrate(ctx, os.Stdout)
	} else {
		err = run(ctx, os.Stdout, *node, *port, flag.Args())
	}
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "maintenance:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, out io.Writer, node string, port int, command []string) error {
	if node == "" || len(command) == 0 {
		return errors.New("give -node and a command, or no arguments")
	}
	// Check that the command exists before the node is drained.
	if _, err := exec.LookPath(command[0]); err != nil {
		return err
	}
	if _, err := waitfor.Check(ctx, waitfor.Drained{Port: port}); err != nil {
		return err
	}
	client, err := openshift.NewClient(openshift.ClientConfig{})
	if err != nil {
		return err
	}
	defer func() { _ = client.Close() }()

	return maintenance{out: out, log: slog.Default(), client: client, node: node, port: port, work: func(ctx context.Context) error {
		process := exec.CommandContext(ctx, command[0], command[1:]...) //nolint:gosec // the user names it
		process.Stdout, process.Stderr = out, os.Stderr
		return process.Run()
	}}.run(ctx)
}
