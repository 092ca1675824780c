package ecs_test

import (
	"encoding/json"
	"strconv"
	"testing"

	awsecs "github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/ecs"
	"github.com/ensure/ensure/ecs/ecstest"
)

// These tests are for settings that decide which other settings ECS accepts.

// execLogging leaves the log configuration unset if group is empty.
func execLogging(cluster string, mode types.ExecuteCommandLogging, group string) ecs.ClusterSpec {
	exec := &types.ExecuteCommandConfiguration{Logging: mode}
	if group != "" {
		exec.LogConfiguration = &types.ExecuteCommandLogConfiguration{CloudWatchLogGroupName: &group}
	}
	return ecs.ClusterSpec{Name: cluster, Configuration: &types.ClusterConfiguration{ExecuteCommandConfiguration: exec}}
}

func TestNewExecLoggingModeDropsTheLogConfiguration(t *testing.T) {
	for _, mode := range []types.ExecuteCommandLogging{types.ExecuteCommandLoggingNone, types.ExecuteCommandLoggingDefault} {
		withECS(t, func(t *testing.T, f *fixture) {
			first := execLogging("prod", types.ExecuteCommandLoggingOverride, "sessions")
			first.Configuration.ExecuteCommandConfiguration.KmsKeyId = new("key")
			f.cluster(first)
			assert.Len(t, f.cluster(execLogging("prod", "", "other")).Changes, 1, "the mode is left alone")

			result := f.cluster(execLogging("prod", mode, ""))
			assert.Equal(t, []string{
				`- configuration.executeCommandConfiguration.logConfiguration.cloudWatchLogGroupName: "other"`,
				`~ configuration.executeCommandConfiguration.logging: "OVERRIDE" -> "` + string(mode) + `"`,
			}, changes(result.Report))
			assert.Equal(t, "key", *result.Cluster.Configuration.ExecuteCommandConfiguration.KmsKeyId)
			assert.False(t, f.cluster(execLogging("prod", mode, "")).Changed())
		})
	}
}

func TestNewStrategyDropsWhatItForbids(t *testing.T) {
	for name, c := range map[string]struct {
		created, wanted string
		changes         []string
	}{
		"canary": {"strategy: CANARY, canaryConfiguration: {canaryPercent: 20}", "strategy: ROLLING", []string{
			`~ deploymentConfiguration.strategy: "CANARY" -> "ROLLING"`,
			"- deploymentConfiguration.canaryConfiguration.canaryBakeTimeInMinutes: 10", "- deploymentConfiguration.canaryConfiguration.canaryPercent: 20",
		}},
		"linear": {"strategy: LINEAR, linearConfiguration: {}", "strategy: BLUE_GREEN", []string{
			`~ deploymentConfiguration.strategy: "LINEAR" -> "BLUE_GREEN"`,
			"- deploymentConfiguration.linearConfiguration.stepBakeTimeInMinutes: 6", "- deploymentConfiguration.linearConfiguration.stepPercent: 10",
		}},
		"early success": {"earlySuccessCriteria: {enable: true}", "strategy: BLUE_GREEN", []string{
			`~ deploymentConfiguration.strategy: "ROLLING" -> "BLUE_GREEN"`, "~ deploymentConfiguration.earlySuccessCriteria.enable: true -> false",
		}},
	} {
		t.Run(name, func(t *testing.T) {
			withDefinitions(t, func(t *testing.T, f *fixture) {
				f.service(webService(t, onEC2+"deploymentConfiguration: {"+c.created+"}"))
				spec := webService(t, "deploymentConfiguration: {"+c.wanted+"}")
				result := f.service(spec)
				assert.ElementsMatch(t, c.changes, changes(result.Report))
				assert.Empty(t, result.Warnings)
				assert.False(t, f.service(spec).Changed())
			})
		})
	}
}

func TestMoveToFargateDropsPlacementRules(t *testing.T) {
	withDefinitions(t, func(t *testing.T, f *fixture) {
		f.service(webService(t, inVPC+"launchType: EC2, placementStrategy: [{type: random}], placementConstraints: [{type: distinctInstance}]"))
		spec := webService(t, "capacityProviderStrategy: [{capacityProvider: FARGATE, weight: 1}]")
		assert.Subset(t, changes(f.service(spec).Report), []string{"- placementConstraints[distinctInstance]", "- placementStrategy[0]"})
		assert.False(t, f.service(spec).Changed())
	})
}

func TestEmptyMonitoringClears(t *testing.T) {
	withDefinitions(t, func(t *testing.T, f *fixture) {
		f.service(webService(t, onEC2+"monitoring: {metricConfigurations: [{metricNames: [CPUUtilization], resolutionSeconds: 20}]}"))
		f.ResetCalls()
		spec := ecs.ServiceSpec{Name: "web", Monitoring: &types.MonitoringConfiguration{}}
		assert.Equal(t, []string{"- monitoring.metricConfigurations[0]"}, changes(f.service(spec).Report))
		assert.JSONEq(t, `{"service": "web", "monitoring": {"metricConfigurations": []}}`, string(f.writes()[0].Input))
		assert.False(t, f.service(spec).Changed())

		f.ResetCalls()
		spec.Name, spec.TaskDefinition = "new", "web:1"
		f.service(spec)
		assert.NotContains(t, string(f.writes()[0].Input), "monitoring")
	})
}

func (f *fixture) managedInstances(cluster, name string) {
	_, err := f.client.CreateCapacityProvider(f.Context(), &awsecs.CreateCapacityProviderInput{
		Name: &name, Cluster: &cluster,
		ManagedInstancesProvider: &types.CreateManagedInstancesProviderConfiguration{
			InfrastructureRoleArn: new("role"),
			InstanceLaunchTemplate: &types.InstanceLaunchTemplate{
				Ec2InstanceProfileArn: new("profile"), NetworkConfiguration: &types.ManagedInstancesNetworkConfiguration{},
			},
		},
	})
	require.NoError(f, err)
}

func TestManagedInstancesProviderIsNeitherComparedNorSent(t *testing.T) {
	withECS(t, func(t *testing.T, f *fixture) {
		spec := ecs.ClusterSpec{Name: "prod", CapacityProviders: []string{"FARGATE", "group"}}
		f.cluster(spec)
		for i := range 10 {
			f.managedInstances("prod", "managed"+strconv.Itoa(i))
		}
		assert.Equal(t, []string{"DescribeClusters", "DescribeCapacityProviders", "DescribeCapacityProviders"}, f.requests(func() {
			assert.False(t, f.cluster(spec).Changed())
		}))

		spec.CapacityProviders = []string{"FARGATE", "managed0"}
		spec.DefaultCapacityProviderStrategy = strategy("managed9")
		f.ResetCalls()
		assert.Equal(t, []string{
			`~ capacityProviders: ["FARGATE", "group"] -> ["FARGATE"]`, "+ defaultCapacityProviderStrategy[managed9].weight: 1",
		}, changes(f.cluster(spec).Report))
		assert.Contains(t, string(f.writes()[0].Input), `"capacityProviders":["FARGATE"]`)
		assert.Len(t, f.cluster(ecs.ClusterSpec{Name: "prod", DefaultCapacityProviderStrategy: strategy("FARGATE")}).Changes, 2)
	})
}

func TestProvidersChangeWithoutTheRightToDescribeThem(t *testing.T) {
	withECS(t, func(t *testing.T, f *fixture) {
		f.cluster(ecs.ClusterSpec{Name: "prod", CapacityProviders: []string{"group"}})
		spec := ecs.ClusterSpec{Name: "prod", CapacityProviders: []string{"FARGATE"}}
		f.answer("DescribeCapacityProviders", "{}")
		refused(f, ecs.EnsureCluster, spec, nil, "incomplete")

		f.intercept = nil
		f.Inject(ecstest.Fault{Operation: "DescribeCapacityProviders", Code: "AccessDeniedException"})
		result := f.cluster(spec)
		assert.Equal(t, ensure.Updated, result.Action)
		assert.Contains(t, result.Diff(), "allow ecs:DescribeCapacityProviders")
	})
}

func TestExpressServiceIsComparedButNeverWritten(t *testing.T) {
	withECS(t, func(t *testing.T, f *fixture) {
		_, err := f.client.CreateExpressGatewayService(t.Context(), &awsecs.CreateExpressGatewayServiceInput{
			ServiceName: new("web"), ExecutionRoleArn: new("execution"), InfrastructureRoleArn: new("infrastructure"),
			PrimaryContainer: &types.ExpressGatewayContainer{Image: new("app")},
		})
		require.NoError(t, err)
		assert.False(t, f.service(webService(t, "taskDefinition: default-web, desiredCount: 1")).Changed())
		_, err = ecs.WaitForService(t.Context(), f.client, ecs.ServiceWait{Name: "web"}, nil)
		require.NoError(t, err)

		described, err := json.Marshal(f.describe())
		require.NoError(t, err)
		own, err := ecs.ParseService(described)
		require.NoError(t, err)
		assert.Contains(t, own.TaskDefinition, "default-web:1")

		for _, settings := range []string{"desiredCount: 2", "tags: {a: b}"} {
			refused(f, ecs.EnsureService, webService(t, settings), ensure.ErrRefused, "Express Mode")
		}
		refused(f, ecs.Deploy, ecs.DeploySpec{TaskDefinition: fargateWeb("new"), Service: ecs.ServiceSpec{Name: "web"}}, ensure.ErrRefused, "Express Mode")
		refused(f, ecs.RestartService, ecs.ServiceRestart{Name: "web"}, ensure.ErrRefused, "Express Mode")
		refused(f, ecs.RemoveService, ecs.ServiceRemoval{Name: "web", Force: true}, ensure.ErrRefused, "Express Mode")
	})
}
