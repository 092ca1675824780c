package scaling_test

import (
	"context"
	"fmt"
	"log"

	"github.com/aws/aws-sdk-go-v2/service/applicationautoscaling"
	"github.com/aws/aws-sdk-go-v2/service/applicationautoscaling/types"
	ecstypes "github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"github.com/ensure/ensure/ecs"
	"github.com/ensure/ensure/ecs/ecstest"
	"github.com/ensure/ensure/ecs/scaling"
	"github.com/ensure/ensure/specfile"
)

func ExampleEnsure() {
	server := serverWithService()
	defer server.Close()
	ctx, client := context.Background(), applicationautoscaling.NewFromConfig(server.Config())

	cpu := &types.TargetTrackingScalingPolicyConfiguration{
		TargetValue:                   new(60.0),
		PredefinedMetricSpecification: &types.PredefinedMetricSpecification{PredefinedMetricType: types.MetricTypeECSServiceAverageCPUUtilization},
	}
	spec := scaling.Spec{Service: "web", Min: new(2), Max: new(10), Policies: []scaling.Policy{{Name: "cpu", TargetTracking: cpu}}}
	result, err := scaling.Ensure(ctx, client, spec, nil)
	fmt.Println(result.Action, err)

	cpu.TargetValue = new(75.0)
	result, err = scaling.Ensure(ctx, client, spec, nil)
	fmt.Print(result.Diff(), err)
	// Output:
	// created <nil>
	// ~ ecs scalable target default/web
	//     ~ policies[cpu].targetTracking.targetValue: 60 -> 75
	// <nil>
}

func ExampleRemove() {
	server := serverWithService()
	defer server.Close()
	ctx, client := context.Background(), applicationautoscaling.NewFromConfig(server.Config())
	scheduleMornings(ctx, client)

	result, err := scaling.Remove(ctx, client, scaling.Removal{Service: "web"}, nil)
	fmt.Print(result.Diff(), err)
	// Output:
	// - ecs scalable target default/web
	//     - max: 10
	//     - min: 1
	//     - actions[morning]
	// <nil>
}

func ExampleExport() {
	server := serverWithService()
	defer server.Close()
	ctx, client := context.Background(), applicationautoscaling.NewFromConfig(server.Config())
	scheduleMornings(ctx, client)

	spec, err := scaling.Export(ctx, client, "default", "web")
	if err != nil {
		log.Print(err)
		return
	}
	file, err := specfile.Marshal(spec)
	fmt.Print(string(file), err)
	// Output:
	// cluster: default
	// service: web
	// max: 10
	// initialMin: 1
	// suspended:
	//   dynamicScalingInSuspended: false
	//   dynamicScalingOutSuspended: false
	//   scheduledScalingSuspended: false
	// policies: []
	// actions:
	//   - name: morning
	//     schedule: "cron(0 8 ? * MON-FRI *)"
	//     min: 4
	// <nil>
}

// serverWithService starts an in-memory AWS that runs the service web.
func serverWithService() *ecstest.Server {
	server := ecstest.NewServer()
	_, err := ecs.Deploy(context.Background(), server.Client(), ecs.DeploySpec{
		TaskDefinition: ecs.TaskDefinitionSpec{
			Family: "web", Memory: "512", Containers: []ecstypes.ContainerDefinition{{Name: new("web"), Image: new("httpd:2.4")}},
		},
		Service: ecs.ServiceSpec{Name: "web"},
	}, nil)
	if err != nil {
		log.Fatal(err)
	}
	return server
}

// scheduleMornings uses InitialMin, since its action rewrites the minimum.
func scheduleMornings(ctx context.Context, client *applicationautoscaling.Client) {
	_, err := scaling.Ensure(ctx, client, scaling.Spec{
		Service: "web", InitialMin: new(1), Max: new(10),
		Actions: []scaling.ScheduledAction{{Name: "morning", Schedule: "cron(0 8 ? * MON-FRI *)", Min: new(4)}},
	}, nil)
	if err != nil {
		log.Fatal(err)
	}
}
