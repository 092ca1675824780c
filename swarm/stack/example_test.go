package stack_test

import (
	"context"
	"fmt"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/swarm"
	"github.com/ensure/ensure/swarm/stack"
	"github.com/ensure/ensure/swarm/swarmtest"
)

func ExampleLoad() {
	spec, err := stack.Load(context.Background(), stack.Source{Name: "shop", Files: []string{"testdata/shop/compose.yaml"}, Env: map[string]string{"TAG": "2.5"}})
	if err != nil {
		fmt.Println(err)
		return
	}
	for _, service := range spec.Services {
		fmt.Println(service.Name, service.Image, spec.DependsOn[service.Name])
	}
	fmt.Println(spec.Warnings)
	// Output:
	// shop_cache redis:7 []
	// shop_web httpd:2.5 [shop_cache]
	// [services.web.container_name: testdata/shop/compose.yaml:4: has no effect in a Swarm stack, and is ignored]
}

// runningShop has the stack "shop".
func runningShop() (*swarmtest.Server, *swarm.Client, stack.Spec) {
	server := swarmtest.NewServer()
	ctx, client := context.Background(), server.Client()
	must(swarm.EnsureCluster(ctx, client, swarm.ClusterSpec{}, nil))
	spec := must(stack.Load(ctx, stack.Source{Name: "shop", Files: []string{"testdata/shop/compose.yaml"}, Env: map[string]string{}}))
	spec.Warnings = nil
	must(stack.Ensure(ctx, client, spec, nil))
	return server, client, spec
}

func ExampleEnsure() {
	server, client, spec := runningShop()
	defer server.Close()

	spec.Services[1].Image = "httpd:2.5"
	plan, err := stack.Ensure(context.Background(), client, spec, &ensure.Options{DryRun: true})
	fmt.Print(plan.Diff(), err)
	// Output:
	// ~ swarm stack shop (dry run)
	//     ~ services[shop_web].image: "httpd:2.4" -> "httpd:2.5"
	//     ~ services[shop_web].labels[com.docker.stack.image]: "httpd:2.4" -> "httpd:2.5"
	//     ! shop_web: this restarts every task
	// <nil>
}

func ExampleRemove() {
	server, client, _ := runningShop()
	defer server.Close()

	result, err := stack.Remove(context.Background(), client, stack.Removal{Name: "shop", Force: true}, nil)
	for _, part := range result.Parts {
		fmt.Println(part.Action, part.Resource)
	}
	fmt.Println(err)
	// Output:
	// removed swarm service shop_cache
	// removed swarm service shop_web
	// removed swarm network shop_default
	// <nil>
}
