package swarm_test

import (
	"context"
	"fmt"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/swarm"
)

func ExampleListNodes() {
	server, client := runningSwarm()
	defer server.Close()

	for _, node := range must(swarm.ListNodes(context.Background(), client)) {
		fmt.Println(node.Hostname, node.State, node.Leader, node.Reachability, node.EngineVersion)
	}
	// Output: node-1 ready true reachable 29.0.0
}

func ExampleListServices() {
	server, client := runningSwarm()
	defer server.Close()

	for _, service := range must(swarm.ListServices(context.Background(), client)) {
		fmt.Printf("%s %s %d/%d\n", service.Name, service.Image, service.Running, service.Desired)
	}
	// Output: web httpd:2.4 1/1
}

func ExampleListTasks() {
	server, client := runningSwarm()
	defer server.Close()

	for _, task := range must(swarm.ListTasks(context.Background(), client, swarm.TaskFilter{Service: "web"})) {
		fmt.Println(task.Slot, task.Node, task.State)
	}
	// Output: 1 node-1 running
}

func ExampleListSecrets() {
	server, client := runningSwarm()
	defer server.Close()
	ctx := context.Background()
	must(swarm.EnsureSecret(ctx, client, swarm.SecretSpec{Name: "db", Data: ensure.NewSecret("example"), Versioned: true}, nil))

	for _, secret := range must(swarm.ListSecrets(ctx, client, "ensure.version-of=db")) {
		fmt.Println(secret.Name)
	}
	// Output: db-v1
}

func ExampleListConfigs() {
	server, client := runningSwarm()
	defer server.Close()
	ctx := context.Background()
	must(swarm.EnsureConfig(ctx, client, swarm.ConfigSpec{Name: "site", Data: []byte("Listen 80"), Labels: map[string]string{"team": "web"}}, nil))

	for _, config := range must(swarm.ListConfigs(ctx, client, "team")) {
		fmt.Println(config.Name, config.Labels)
	}
	// Output: site map[team:web]
}

func ExampleListNetworks() {
	server, client := runningSwarm()
	defer server.Close()

	for _, network := range must(swarm.ListNetworks(context.Background(), client)) {
		fmt.Println(network.Name)
	}
	// Output: ingress
}
