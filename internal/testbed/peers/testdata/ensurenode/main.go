// Ensurenode is the smallest program that does what applying node.yaml does.
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/ensure/ensure/openshift"
)

func main() {
	client, err := openshift.NewClient(openshift.ClientConfig{Kubeconfig: os.Args[1]})
	if err != nil {
		log.Fatal(err)
	}
	spec := openshift.NodeSpec{Name: "worker-1", Labels: map[string]string{"zone": "a"}}
	result, err := openshift.EnsureNode(context.Background(), client, spec, nil)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Action)
}
