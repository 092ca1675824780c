package swarm_test

import (
	"slices"
	"testing"
	"time"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/testbed/contract"
	"github.com/ensure/ensure/swarm"
)

func drainScenarios() map[string]func(world) contract.Scenario {
	busy := func(w world, constraints ...string) {
		service := named("web", 1)
		service.Env, service.Placement.Constraints = map[string]string{"PASSWORD": "hunter2"}, constraints
		formSwarm(w.hosts, 1).startOn("node-2", service)
	}
	return map[string]func(world) contract.Scenario{
		"drain a node": func(w world) contract.Scenario {
			busy(w)
			return contract.Call(swarm.EnsureDrained, w.proxied[0], swarm.DrainSpec{Node: "node-2"}).WaitingAfterWrites()
		},
		"start first": func(w world) contract.Scenario {
			busy(w)
			return contract.Call(swarm.EnsureDrained, w.proxied[0], swarm.DrainSpec{Node: "node-2", StartFirst: true}).WaitingAfterWrites()
		},
		"spare a pinned task": func(w world) contract.Scenario {
			busy(w, "node.role==worker")
			return contract.Call(swarm.EnsureDrained, w.proxied[0], swarm.DrainSpec{Node: "node-2"}).Failing(ensure.ErrRefused)
		},
		"wait for a node": func(w world) contract.Scenario {
			formSwarm(w.hosts, 1)
			w.hosts[1].Disconnect()
			w.untilDown("node-2")
			time.AfterFunc(200*time.Millisecond, w.hosts[1].Reconnect)
			return contract.Call(swarm.WaitForNode, w.proxied[0], swarm.NodeWait{Node: "node-2"}).Waiting()
		},
	}
}

func TestFaultsInADrain(t *testing.T) {
	t.Parallel()
	contract.Sweep[world]{
		Scenarios: drainScenarios(), Secrets: []string{"hunter2"}, Outages: true, Rivals: rivals,
		Twin: func(w world, client any) any { return w.hosts[slices.Index(w.proxied, client.(*swarm.Client))].client },
		Stage: func(t *testing.T, proxy *contract.Proxy, test func(*testing.T, world)) {
			onFakes(t, 2, func(t *testing.T, hosts []*host) { test(t, newWorld(hosts, proxy)) })
		},
	}.Run(t)
}
