package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/swarm"
)

type site struct {
	out     io.Writer
	manager *swarm.Client
	workers []*swarm.Client
	opts    *ensure.Options
}

// bringUp forms the swarm and deploys the service. It is safe to run again, even after an interruption.
func (s site) bringUp(ctx context.Context, image string) error {
	if err := s.formSwarm(ctx); err != nil {
		return err
	}
	return s.runApplication(ctx, image)
}

func (s site) formSwarm(ctx context.Context) error {
	cluster, err := swarm.EnsureCluster(ctx, s.manager, swarm.ClusterSpec{TaskHistoryRetentionLimit: new(2)}, s.opts)
	if err := s.show(cluster.Report, err); err != nil {
		return err
	}
	for _, worker := range s.workers {
		member, err := swarm.EnsureJoined(ctx, worker, swarm.JoinSpec{Manager: s.manager, Role: swarm.RoleWorker}, s.opts)
		if err := s.show(member.Report, err); err != nil {
			return err
		}
		if member.NodeID == "" {
			continue // in a dry run, the node has no ID yet
		}
		node, err := swarm.EnsureNode(ctx, s.manager, swarm.NodeSpec{Node: member.NodeID, Labels: map[string]string{"tier": "app"}}, s.opts)
		if err := s.show(node.Report, err); err != nil {
			return err
		}
	}
	return nil
}

func (s site) runApplication(ctx context.Context, image string) error {
	network, err := swarm.EnsureNetwork(ctx, s.manager, swarm.NetworkSpec{Name: "backend"}, s.opts)
	if err := s.show(network.Report, err); err != nil {
		return err
	}
	token, err := swarm.EnsureSecret(ctx, s.manager, swarm.SecretSpec{Name: "token", Data: ensure.NewSecret("example-token"), Versioned: true}, s.opts)
	if err := s.show(token.Report, err); err != nil {
		return err
	}
	greeting, err := swarm.EnsureConfig(ctx, s.manager, swarm.ConfigSpec{Name: "greeting", Data: []byte("Hello from the swarm.\n"), Versioned: true}, s.opts)
	if err := s.show(greeting.Report, err); err != nil {
		return err
	}

	service, err := swarm.EnsureService(ctx, s.manager, swarm.ServiceSpec{
		Name: "web", Image: image, Replicas: new(2),
		Secrets:   []swarm.File{{Name: token.Name, Target: "token"}},
		Configs:   []swarm.File{{Name: greeting.Name, Target: "/greeting.txt"}},
		Networks:  []swarm.Attachment{{Name: "backend"}},
		Ports:     []swarm.Port{{Target: 8080, Published: 8080, Mode: "host"}},
		Placement: swarm.Placement{Constraints: []string{"node.labels.tier == app"}},
		Update:    swarm.UpdatePolicy{FailureAction: "rollback"},
	}, s.opts)
	if err := s.show(service.Report, err); err != nil || service.DryRun {
		return err
	}
	_, err = swarm.WaitForService(ctx, s.manager, swarm.ServiceWait{Name: "web", Since: service.Since, Timeout: 5 * time.Minute}, s.opts)
	return err
}

func (s site) show(report ensure.Report, err error) error {
	if report.DryRun && errors.Is(err, ensure.ErrNotFound) {
		err = nil // in a real run, an earlier step would have created the missing resource
	}
	if err == nil || report.Changed() {
		fmt.Fprint(s.out, report.Diff())
	}
	return err
}
