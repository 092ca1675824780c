package ecs_test

import (
	"context"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"github.com/ensure/ensure/ecs"
	"github.com/ensure/ensure/ecs/ecstest"
	"github.com/ensure/ensure/specfile"
)

// serving returns an ECS on which the service "web" has run each of the images, and whose one-off tasks succeed.
func serving(images ...string) *ecstest.Server {
	server := ecstest.NewServer()
	server.SetTask(ecstest.Task{})
	for _, image := range images {
		must(ecs.Deploy(context.Background(), server.Client(), release(image), nil))
	}
	return server
}

// A new tag on a definition that another tool owns.
func ExampleExportDeployment() {
	server := serving("httpd:2.4")
	defer server.Close()
	ctx, client := context.Background(), server.Client()

	spec := must(ecs.ExportDeployment(ctx, client, "default", "web"))
	spec.TaskDefinition = must(spec.TaskDefinition.WithImageTag("web", "2.5"))
	fmt.Print(must(ecs.Deploy(ctx, client, spec, nil)).Diff())
	// Output:
	// ~ ecs deployment default/web
	//     ~ taskDefinition.containers[web].image: "httpd:2.4" -> "httpd:2.5"
	//     ~ service.taskDefinition: "web:1" -> "web (new revision)"
}

func ExampleExportTaskDefinition() {
	server := serving("httpd:2.4", "httpd:2.5")
	defer server.Close()

	spec := must(ecs.ExportTaskDefinition(context.Background(), server.Client(), "web:1"))
	fmt.Println(*spec.Containers[0].Image, spec.Revision)
	// Output: httpd:2.4 1
}

func ExampleExportCluster() {
	server := serving()
	defer server.Close()

	spec := must(ecs.ExportCluster(context.Background(), server.Client(), "default"))
	fmt.Printf("%s", must(specfile.Marshal(spec)))
	// Output:
	// name: default
	// settings:
	//   - name: containerInsights
	//     value: disabled
}

func ExampleTaskDefinitionSpec_WithImage() {
	original := web("httpd:2.4")
	changed := must(original.WithImage("web", "nginx:1.29"))
	fmt.Println(*original.Containers[0].Image, *changed.Containers[0].Image)
	// Output: httpd:2.4 nginx:1.29
}

func ExampleTaskDefinitionSpec_WithImageTag() {
	pinned := web("registry.example:5000/shop@sha256:" + strings.Repeat("0", 64))
	fmt.Println(*must(pinned.WithImageTag("web", "v2")).Containers[0].Image)
	// Output: registry.example:5000/shop:v2
}

func ExampleRunTask() {
	server := serving("shop:1")
	defer server.Close()
	ctx, client := context.Background(), server.Client()

	spec := ecs.TaskSpec{LikeService: "web", Command: []string{"./manage", "backfill"}, Once: "backfill-orders"}
	result := must(ecs.RunTask(ctx, client, spec, nil))
	fmt.Println(result.Action, *result.ExitCode, result.StopCode)
	fmt.Println(must(ecs.RunTask(ctx, client, spec, nil)).Action)
	// Output:
	// created 0 EssentialContainerExited
	// unchanged
}

func ExampleDeploy_before() {
	server := serving("shop:1")
	defer server.Close()
	ctx, client := context.Background(), server.Client()
	server.SetTask(ecstest.Task{Image: "shop:2", ExitCode: 1})

	spec := release("shop:2")
	spec.Before = []ecs.TaskSpec{{Command: []string{"./manage", "migrate"}}}
	result, err := ecs.Deploy(ctx, client, spec, nil)
	fmt.Println(err != nil, *result.Before[0].ExitCode, must(ecs.InspectService(ctx, client, "", "web")).TaskDefinition)
	// Output: true 1 web:1
}

func ExampleRollBackService() {
	server := serving("httpd:2.4", "httpd:2.5")
	defer server.Close()

	fmt.Print(must(ecs.RollBackService(context.Background(), server.Client(), ecs.ServiceRollback{Name: "web"}, nil)).Diff())
	// Output:
	// ~ ecs service default/web
	//     ~ taskDefinition.containers[web].image: "httpd:2.5" -> "httpd:2.4"
	//     ~ service.taskDefinition: "web:2" -> "web:1"
}

// A blue/green deployment that pauses for a smoke test before it gets production traffic.
func ExampleContinueDeployment() {
	server := serving("httpd:2.4")
	defer server.Close()
	ctx, client := context.Background(), server.Client()
	server.SetRollout(ecstest.Rollout{Staged: true})

	spec := release("httpd:2.5")
	spec.Until = types.ServiceDeploymentLifecycleStagePostScaleUp
	spec.Service.DeploymentConfiguration = &types.DeploymentConfiguration{
		Strategy: types.DeploymentStrategyBlueGreen, BakeTimeInMinutes: new(int32(15)),
		LifecycleHooks: []types.DeploymentLifecycleHook{{TargetType: "PAUSE", LifecycleStages: []types.DeploymentLifecycleHookStage{"POST_SCALE_UP"}}},
	}
	held := must(ecs.Deploy(ctx, client, spec, nil))
	fmt.Print(must(ecs.ContinueDeployment(ctx, client, ecs.DeploymentContinuation{Name: "web", HookID: held.HookID}, nil)).Diff())
	// Output:
	// ~ ecs service default/web
	//     ~ deployment: "paused at POST_SCALE_UP" -> "continued"
}

func ExampleInspectService() {
	server := serving("httpd:2.4", "httpd:2.5")
	defer server.Close()

	for _, record := range must(ecs.InspectService(context.Background(), server.Client(), "default", "web")).History {
		fmt.Println(record.TaskDefinition, record.Status)
	}
	// Output:
	// web:2 SUCCESSFUL
	// web:1 SUCCESSFUL
}

func ExampleListServices() {
	server := serving("httpd:2.4")
	defer server.Close()

	for _, service := range must(ecs.ListServices(context.Background(), server.Client(), "default")) {
		fmt.Println(service.Name, service.TaskDefinition, service.RunningCount, service.Stable)
	}
	// Output: web web:1 4 true
}
