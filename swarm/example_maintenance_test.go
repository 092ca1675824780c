package swarm_test

import (
	"context"
	"fmt"
	"time"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/swarm"
)

// busySwarm has the service "web" on the manager node-1, and the idle worker node-2.
func busySwarm() (client *swarm.Client, stop func()) {
	manager, client := runningSwarm()
	worker := manager.NewPeer("node-2")
	ctx := context.Background()
	must(swarm.EnsureCluster(ctx, client, swarm.ClusterSpec{DispatcherHeartbeatPeriod: 100 * time.Millisecond}, nil))
	must(swarm.EnsureJoined(ctx, worker.Client(), swarm.JoinSpec{Manager: client}, nil))
	return client, func() {
		worker.Close()
		manager.Close()
	}
}

func ExampleEnsureDrained() {
	client, stop := busySwarm()
	defer stop()
	ctx := context.Background()

	result := must(swarm.EnsureDrained(ctx, client, swarm.DrainSpec{Node: "node-1", StartFirst: true}, nil))
	for _, change := range result.Changes {
		if change.Action == ensure.Updated {
			fmt.Println(change.Path, change.Before, "->", change.After)
		}
	}
	_, err := swarm.EnsureDrained(ctx, client, swarm.DrainSpec{Node: "node-2"}, nil)
	fmt.Println(err)
	// Output:
	// availability active -> pause
	// services[web].replicas 1 -> 2
	// availability pause -> drain
	// services[web].replicas 2 -> 1
	// swarm node node-2: refused: service web: 1 task would fit no other node (no other node is ready and active); change that, or set Force to accept it
}

func ExampleWaitForNode() {
	client, stop := busySwarm()
	defer stop()

	node := must(swarm.WaitForNode(context.Background(), client, swarm.NodeWait{Node: "node-2", Timeout: 5 * time.Minute}, nil)).Node
	fmt.Println(node.Hostname, node.State)
	// Output: node-2 ready
}

func ExampleEnsureMaintained() {
	client, stop := busySwarm()
	defer stop()

	spec := swarm.MaintenanceSpec{
		ID:          "kernel-6.12",
		BreakQuorum: true, // this swarm has only one manager
		Work: func(_ context.Context, node swarm.Node) error {
			fmt.Println("patching", node.Hostname)
			return nil
		},
	}
	fmt.Println("maintained:", must(swarm.EnsureMaintained(context.Background(), client, spec, nil)).Maintained)
	fmt.Println("already done:", must(swarm.EnsureMaintained(context.Background(), client, spec, nil)).AlreadyDone)
	// Output:
	// patching node-2
	// patching node-1
	// maintained: [node-2 node-1]
	// already done: [node-2 node-1]
}
