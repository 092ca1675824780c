// Ensurecluster is the smallest program that does what swarm.yaml does.
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/ensure/ensure/swarm"
)

func main() {
	client, err := swarm.NewClient(swarm.ClientConfig{Host: os.Args[1]})
	if err != nil {
		log.Fatal(err)
	}
	spec := swarm.ClusterSpec{TaskHistoryRetentionLimit: new(7), Labels: map[string]string{"env": "test"}}
	result, err := swarm.EnsureCluster(context.Background(), client, spec, nil)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Action)
}
