package ecs_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	awsecs "github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/ecs"
	"github.com/ensure/ensure/ecs/ecstest"
)

func ExampleEnsureTaskDefinition() {
	server := ecstest.NewServer()
	defer server.Close()
	ctx, client := context.Background(), server.Client() // or the SDK's NewFromConfig

	spec := ecs.TaskDefinitionSpec{
		Family:     "web",
		Memory:     "512",
		Containers: []types.ContainerDefinition{{Name: new("web"), Image: new("httpd:2.4")}},
	}
	result, err := ecs.EnsureTaskDefinition(ctx, client, spec, nil)
	fmt.Println(result.Action, result.Revision, err)

	spec.Containers[0].Image = new("httpd:2.5")
	plan, err := ecs.EnsureTaskDefinition(ctx, client, spec, &ensure.Options{DryRun: true})
	fmt.Print(plan.Diff(), err)
	// Output:
	// created 1 <nil>
	// ~ ecs task definition web (dry run)
	//     ~ containers[web].image: "httpd:2.4" -> "httpd:2.5"
	// <nil>
}

func ExampleRemoveTaskDefinition() {
	server := ecstest.NewServer()
	defer server.Close()
	ctx, client := context.Background(), server.Client()
	registerWeb(ctx, client)

	for range 2 {
		result, err := ecs.RemoveTaskDefinition(ctx, client, ecs.TaskDefinitionRemoval{Family: "web", Revision: 1}, nil)
		fmt.Println(result.Action, err)
	}
	// Output:
	// removed <nil>
	// unchanged <nil>
}

func ExampleEnsureService() {
	server := ecstest.NewServer()
	defer server.Close()
	ctx, client := context.Background(), server.Client()
	registerWeb(ctx, client)

	created, err := ecs.EnsureService(ctx, client, ecs.ServiceSpec{Name: "web", TaskDefinition: "web"}, nil)
	fmt.Println(created.Action, err)

	// What a spec leaves out is left alone, so this only scales.
	scaled, err := ecs.EnsureService(ctx, client, ecs.ServiceSpec{Name: "web", DesiredCount: new(3)}, nil)
	fmt.Print(scaled.Diff(), err)
	// Output:
	// created <nil>
	// ~ ecs service default/web
	//     ~ desiredCount: 1 -> 3
	// <nil>
}

func ExampleRemoveService() {
	server := ecstest.NewServer()
	defer server.Close()
	ctx, client := context.Background(), server.Client()
	registerWeb(ctx, client)
	created, err := ecs.EnsureService(ctx, client, ecs.ServiceSpec{Name: "web", TaskDefinition: "web"}, nil)
	fmt.Println(created.Action, err)

	_, err = ecs.RemoveService(ctx, client, ecs.ServiceRemoval{Name: "web"}, nil)
	fmt.Println("refused while it has tasks:", errors.Is(err, ensure.ErrRefused))

	removed, err := ecs.RemoveService(ctx, client, ecs.ServiceRemoval{Name: "web", Force: true}, nil)
	fmt.Println(removed.Action, err)
	// Output:
	// created <nil>
	// refused while it has tasks: true
	// removed <nil>
}

func ExampleParseTaskDefinition() {
	spec, err := ecs.ParseTaskDefinition([]byte(`{"family": "web", "cpu": 256}`))
	fmt.Println(spec.Family, spec.CPU, err)

	_, err = ecs.ParseTaskDefinition([]byte("family: web\nmemroy: 512"))
	fmt.Println(err)
	// Output:
	// web 256 <nil>
	// ecs task definition file: invalid: line 2: unknown key "memroy"; the nearest known key is "memory"
}

func ExampleParseService() {
	spec, err := ecs.ParseService([]byte(`
name: web
platform_version: 1.4.0
network_configuration:
  subnets: [subnet-1]
  assign_public_ip: yes
`))
	fmt.Println(spec.PlatformVersion, spec.NetworkConfiguration.AwsvpcConfiguration.AssignPublicIp, err)
	// Output: 1.4.0 ENABLED <nil>
}

func registerWeb(ctx context.Context, client *awsecs.Client) {
	_, err := ecs.EnsureTaskDefinition(ctx, client, ecs.TaskDefinitionSpec{
		Family:     "web",
		Memory:     "512",
		Containers: []types.ContainerDefinition{{Name: new("web"), Image: new("httpd:2.4")}},
	}, nil)
	if err != nil {
		log.Fatal(err)
	}
}
