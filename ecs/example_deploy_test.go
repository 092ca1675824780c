package ecs_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/ecs"
	"github.com/ensure/ensure/ecs/ecstest"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

// A Fargate service that mounts EFS, from its cluster up.
func ExampleDeploy() {
	server := ecstest.NewServer()
	defer server.Close()
	ctx, client := context.Background(), server.Client()

	cluster := ecs.ClusterSpec{Name: "tools", CapacityProviders: []string{"FARGATE"}}
	spec := ecs.DeploySpec{
		TaskDefinition: ecs.TaskDefinitionSpec{
			Family: "shell", CPU: "256", Memory: "0.5GB", ExecutionRoleARN: "ecsTaskExecutionRole",
			NetworkMode: types.NetworkModeAwsvpc, RequiresCompatibilities: []types.Compatibility{types.CompatibilityFargate},
			Containers: []types.ContainerDefinition{{
				Name: new("shell"), Image: new("shell:1"), Essential: new(true),
				PortMappings: []types.PortMapping{{ContainerPort: new(int32(22))}},
				MountPoints:  []types.MountPoint{{SourceVolume: new("home"), ContainerPath: new("/home")}},
			}},
			Volumes: []types.Volume{{Name: new("home"), EfsVolumeConfiguration: &types.EFSVolumeConfiguration{
				FileSystemId: new("fs-12345678"), TransitEncryption: types.EFSTransitEncryptionDisabled,
			}}},
		},
		Service: ecs.ServiceSpec{
			Cluster: "tools", Name: "shell", DesiredCount: new(1), LaunchType: types.LaunchTypeFargate, PlatformVersion: "1.4.0",
			NetworkConfiguration: &types.NetworkConfiguration{AwsvpcConfiguration: &types.AwsVpcConfiguration{
				Subnets: []string{"subnet-a"}, SecurityGroups: []string{"sg-a", "sg-b"}, AssignPublicIp: types.AssignPublicIpEnabled,
			}},
		},
	}
	for range 2 {
		fmt.Println(must(ecs.EnsureCluster(ctx, client, cluster, nil)).Action, must(ecs.Deploy(ctx, client, spec, nil)).Action)
	}

	spec.Service.PlatformVersion = "1.3.0"
	_, err := ecs.Deploy(ctx, client, spec, nil)
	fmt.Println(err)
	// Output:
	// created created
	// unchanged unchanged
	// ecs deployment tools/shell: invalid: service.platformVersion: is 1.3.0, but task definition shell:1 needs 1.4.0 or later for the EFS volume home; set PlatformVersion to 1.4.0 or LATEST
}

func ExampleDeploy_rollBack() {
	server := ecstest.NewServer()
	defer server.Close()
	ctx, client := context.Background(), server.Client()
	must(ecs.Deploy(ctx, client, release("httpd:2.4"), nil))

	server.SetRollout(ecstest.Rollout{Image: "httpd:2.5", Outcome: ecstest.Fail})
	spec := release("httpd:2.5")
	spec.RollBack, spec.Timeout = true, 5*time.Minute
	result, err := ecs.Deploy(ctx, client, spec, nil)
	fmt.Println(errors.Is(err, ensure.ErrRolloutFailed), result.RolledBack)
	fmt.Print(result.Diff())
	// Output:
	// true true
	// ~ ecs deployment default/web
	//     ~ taskDefinition.containers[web].image: "httpd:2.4" -> "httpd:2.5"
	//     ~ service.taskDefinition: "web:1" -> "web (new revision)"
	//     ~ rollback.taskDefinition: "web:2" -> "web:1"
}

func ExampleRestartService() {
	server := ecstest.NewServer()
	defer server.Close()
	ctx, client := context.Background(), server.Client()
	must(ecs.Deploy(ctx, client, release("httpd:2.4"), nil))

	fmt.Print(must(ecs.RestartService(ctx, client, ecs.ServiceRestart{Name: "web"}, nil)).Diff())
	// Output:
	// ~ ecs service default/web
	//     + deployment: "forced"
}

func ExampleWaitForService() {
	server := ecstest.NewServer()
	defer server.Close()
	ctx, client := context.Background(), server.Client()
	server.SetRollout(ecstest.Rollout{Reads: 2})
	must(ecs.EnsureTaskDefinition(ctx, client, web("httpd:2.4"), nil))

	started := must(ecs.EnsureService(ctx, client, ecs.ServiceSpec{Name: "web", TaskDefinition: "web", DesiredCount: new(3)}, nil))
	done := must(ecs.WaitForService(ctx, client, ecs.ServiceWait{Name: "web", DeploymentID: started.DeploymentID}, nil))
	fmt.Println(started.Service.RunningCount, done.Service.RunningCount)
	// Output: 0 3
}

func ExampleEnsureCluster() {
	server := ecstest.NewServer()
	defer server.Close()

	spec := ecs.ClusterSpec{Name: "default", Settings: []types.ClusterSetting{{Name: "containerInsights", Value: new("enabled")}}}
	fmt.Print(must(ecs.EnsureCluster(context.Background(), server.Client(), spec, nil)).Diff())
	// Output:
	// ~ ecs cluster default
	//     ~ settings[containerInsights]: "disabled" -> "enabled"
}

func ExampleRemoveCluster() {
	server := ecstest.NewServer()
	defer server.Close()

	fmt.Println(must(ecs.RemoveCluster(context.Background(), server.Client(), ecs.ClusterRemoval{Name: "default"}, nil)).Action)
	// Output: removed
}

func ExamplePruneTaskDefinitions() {
	server := ecstest.NewServer()
	defer server.Close()
	ctx, client := context.Background(), server.Client()
	must(ecs.Deploy(ctx, client, release("httpd:2.2"), nil))
	must(ecs.EnsureTaskDefinition(ctx, client, web("httpd:2.3"), nil))
	must(ecs.EnsureTaskDefinition(ctx, client, web("httpd:2.4"), nil))

	result := must(ecs.PruneTaskDefinitions(ctx, client, ecs.PruneSpec{Family: "web", Keep: 1}, nil))
	fmt.Print(result.Diff())
	fmt.Println("in use:", result.InUse)
	// Output:
	// - ecs task definitions web
	//     ~ revisions[2].status: "ACTIVE" -> "INACTIVE"
	// in use: [1]
}
