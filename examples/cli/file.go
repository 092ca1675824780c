package main

import (
	"fmt"
	"os"
	"reflect"

	"github.com/ensure/ensure/ecs"
	"github.com/ensure/ensure/openshift"
	"github.com/ensure/ensure/specfile"
	"github.com/ensure/ensure/swarm"
)

// resource is one item of the file. Exactly one field is set.
type resource struct {
	ECSCluster    *ecs.ClusterSpec
	ECSDeployment *ecs.DeploySpec
	SwarmNetwork  *swarm.NetworkSpec
	SwarmSecret   *swarm.SecretSpec
	SwarmService  *swarm.ServiceSpec
	SwarmStack    *composeStack
	OpenshiftNode *openshift.NodeSpec
}

func load(path string) ([]resource, error) {
	data, err := os.ReadFile(path) //nolint:gosec // the user names the file
	if err != nil {
		return nil, err
	}
	file, err := specfile.Parse[struct{ Resources []resource }](data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	for i, r := range file.Resources {
		kinds := 0
		for _, spec := range reflect.ValueOf(r).Fields() {
			if !spec.IsNil() {
				kinds++
			}
		}
		if kinds != 1 {
			return nil, fmt.Errorf("%s: resources[%d] must have one kind and its spec, and has %d", path, i, kinds)
		}
	}
	return file.Resources, nil
}
