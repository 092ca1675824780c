// Ensuredrained is the smallest program that does what `oc adm drain` does.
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
	result, err := openshift.EnsureDrained(context.Background(), client, openshift.DrainSpec{Node: os.Args[2]}, nil)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(len(result.Changes), "changes")
}
