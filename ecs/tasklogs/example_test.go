package tasklogs_test

import (
	"context"
	"log"
	"os"

	"github.com/aws/aws-sdk-go-v2/service/cloudwatchlogs"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"github.com/ensure/ensure/ecs"
	"github.com/ensure/ensure/ecs/ecstest"
	"github.com/ensure/ensure/ecs/tasklogs"
)

func definition() ecs.TaskDefinitionSpec {
	return ecs.TaskDefinitionSpec{Family: "web", Memory: "512", Containers: []types.ContainerDefinition{{
		Name: new("web"), Image: new("app:1"),
		LogConfiguration: &types.LogConfiguration{
			LogDriver: types.LogDriverAwslogs,
			Options:   map[string]string{"awslogs-region": "us-east-1", "awslogs-group": "/ecs/web", "awslogs-stream-prefix": "ecs"},
		},
	}}}
}

// demonstration returns an ECS whose tasks write two lines.
func demonstration() *ecstest.Server {
	server := ecstest.NewServer()
	server.SetTask(ecstest.Task{Log: []string{"applying 0042_orders", "done"}})
	if _, err := ecs.EnsureTaskDefinition(context.Background(), server.Client(), definition(), nil); err != nil {
		log.Fatal(err)
	}
	return server
}

func ExampleFollow() {
	server := demonstration()
	defer server.Close()
	logs := cloudwatchlogs.NewFromConfig(server.Config())

	spec := ecs.TaskSpec{TaskDefinition: "web", Command: []string{"migrate"}, Log: tasklogs.Follow(logs, os.Stdout)}
	if _, err := ecs.RunTask(context.Background(), server.Client(), spec, nil); err != nil {
		log.Print(err)
	}
	// Output:
	// applying 0042_orders
	// done
}

func ExampleCopy() {
	server := demonstration()
	defer server.Close()
	ctx, logs := context.Background(), cloudwatchlogs.NewFromConfig(server.Config())

	result, err := ecs.RunTask(ctx, server.Client(), ecs.TaskSpec{TaskDefinition: "web", Command: []string{"migrate"}}, nil)
	if err == nil {
		err = tasklogs.Copy(ctx, logs, result.Log, os.Stdout)
	}
	if err != nil {
		log.Print(err)
	}
	// Output:
	// applying 0042_orders
	// done
}
