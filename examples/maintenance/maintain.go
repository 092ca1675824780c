package main

import (
	"context"
	"fmt"
	"io"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/openshift"
	"github.com/ensure/ensure/swarm"
)

type maintenance struct {
	out            io.Writer
	id, selector   string
	maxUnavailable int
	reboots, apply bool
	work           func(ctx context.Context, node string) error
}

func (m maintenance) onOpenShift(ctx context.Context, client *openshift.Client) error {
	result, err := openshift.EnsureMaintained(ctx, client, openshift.MaintenanceSpec{
		ID: m.id, Selector: m.selector, MaxUnavailable: m.maxUnavailable, Reboots: m.reboots,
		Drain: openshift.DrainSpec{IgnoreDaemonSets: true},
		Work:  func(ctx context.Context, node *corev1.Node) error { return m.work(ctx, node.Name) },
	}, m.options())
	fmt.Fprint(m.out, result.Diff())
	return err
}

func (m maintenance) onSwarm(ctx context.Context, client *swarm.Client) error {
	result, err := swarm.EnsureMaintained(ctx, client, swarm.MaintenanceSpec{
		ID: m.id, Selector: strings.Fields(m.selector), MaxUnavailable: m.maxUnavailable,
		Work: func(ctx context.Context, node swarm.Node) error { return m.work(ctx, node.Hostname) },
	}, m.options())
	fmt.Fprint(m.out, result.Diff())
	return err
}

func (m maintenance) options() *ensure.Options {
	return &ensure.Options{DryRun: !m.apply, OnEvent: func(event ensure.Event) {
		if event.Kind == ensure.EventWaiting {
			fmt.Fprintf(m.out, "[%d of %d] %s\n", event.Done, event.Total, event.Status)
		}
	}}
}
