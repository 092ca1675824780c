package ecstest_test

import (
	"context"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"github.com/ensure/ensure/ecs"
	"github.com/ensure/ensure/ecs/ecstest"
)

func ExampleNewServer() {
	server := ecstest.NewServer()
	defer server.Close()

	// ECS registers the revision, but its reply never arrives.
	server.Inject(ecstest.Fault{Operation: "RegisterTaskDefinition", AfterActing: true})

	result, err := ecs.EnsureTaskDefinition(context.Background(), server.Client(), ecs.TaskDefinitionSpec{
		Family:     "web",
		Memory:     "512",
		Containers: []types.ContainerDefinition{{Name: new("web"), Image: new("httpd:2.4")}},
	}, nil)
	fmt.Println(result.Action, result.Revision, err)
	for _, call := range server.Calls() {
		fmt.Println(call.Operation)
	}
	// Output:
	// created 1 <nil>
	// DescribeTaskDefinition
	// RegisterTaskDefinition
	// DescribeTaskDefinition
}
