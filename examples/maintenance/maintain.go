package main

import (
	"context"
	"fmt"
	"io"
	"log/slog"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/openshift"
	"github.com/ensure/ensure/waitfor"
)

type maintenance struct {
	out    io.Writer
	log    *slog.Logger
	client *openshift.Client

	node string
	port int // on this machine, which is the node
	work func(context.Context) error
}

// run performs the maintenance. If a step fails, the node stays cordoned, and run can be called again.
func (m maintenance) run(ctx context.Context) error {
	opts := &ensure.Options{Logger: m.log}

	drained, err := openshift.EnsureDrained(ctx, m.client, openshift.DrainSpec{Node: m.node, IgnoreDaemonSets: true}, opts)
	fmt.Fprint(m.out, drained.Diff())
	if err != nil {
		return err
	}

	// The pods have gone, but a load balancer's connections to the host may still be open.
	inUse := waitfor.Drained{Port: m.port, States: []waitfor.TCPState{waitfor.Established, waitfor.CloseWait}}
	if _, err := waitfor.Until(ctx, inUse, &waitfor.Options{Logger: m.log}); err != nil {
		return err
	}
	fmt.Fprintln(m.out, "The node's connections have ended.")

	if err := m.work(ctx); err != nil {
		return fmt.Errorf("the work failed, and %s stays cordoned: %w", m.node, err)
	}

	// If this program runs on another machine and the work reboots the node, set PreviousBootID too.
	if _, err := openshift.WaitForNode(ctx, m.client, openshift.NodeWait{Name: m.node}, opts); err != nil {
		return err
	}
	fmt.Fprintln(m.out, "The node is Ready.")

	restored, err := openshift.EnsureNode(ctx, m.client, openshift.NodeSpec{Name: m.node, MustExist: true, Unschedulable: new(false)}, opts)
	fmt.Fprint(m.out, restored.Diff())
	return err
}
