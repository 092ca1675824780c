package ecs_test

import (
	"context"
	"strings"
	"testing"

	awsecs "github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/ecs"
)

// foreseen checks that the plan warns of a refusal, and that the strict fake then makes one.
func foreseen[Spec any, R ensure.Result](f *fixture, call func(context.Context, *awsecs.Client, Spec, *ensure.Options) (R, error), spec Spec, fragment string) {
	f.Helper()
	plan, err := call(f.Context(), f.client, spec, dryRun)
	require.NoError(f, err)
	warnings := ensure.ReportOf(plan).Warnings
	require.NotEmpty(f, warnings, fragment)
	assert.True(f, strings.HasPrefix(warnings[0], "ECS will refuse"), warnings[0])
	assert.Contains(f, warnings[0], fragment)

	result, err := call(f.Context(), f.client, spec, nil)
	requireKind(f.T, err, ensure.ErrInvalid, "StatusCode: 400")
	assert.Equal(f, warnings[:1], ensure.ReportOf(result).Warnings)
}

func TestPlanWarnsOfADefinitionThatECSWillRefuse(t *testing.T) {
	const fargate = "launch_type: FARGATE, networkMode: awsvpc, memory: 512, cpu: 256, "
	const awslogs = "logConfiguration: {logDriver: awslogs, options: {awslogs-group: g, awslogs-region: r, awslogs-stream-prefix: p}}"
	pair := func(first, second string) ecs.TaskDefinitionSpec {
		return parseDefinition(t, "{family: web, memory: 64, containers: [{name: a, image: a, "+first+"}, {name: b, image: b, "+second+"}]}")
	}
	fromECR := fargateWeb("123456789012.dkr.ecr.us-east-1.amazonaws.com/web")
	for fragment, spec := range map[string]ecs.TaskDefinitionSpec{
		"containers[web].startTimeout":     shorthand{container: "startTimeout: 0"}.spec(t),
		"containers[web].stopTimeout":      shorthand{container: "stopTimeout: 1"}.spec(t),
		"there is no container nobody":     pair("dependsOn: [{containerName: nobody, condition: START}]", ""),
		"a loop":                           pair("dependsOn: [{containerName: b, condition: START}]", "dependsOn: [{containerName: a, condition: START}]"),
		"containers[a].dependsOn":          pair("dependsOn: [{containerName: a, condition: START}]", ""),
		"SUCCESS needs":                    pair("dependsOn: [{containerName: b, condition: SUCCESS}]", ""),
		"COMPLETE needs":                   pair("dependsOn: [{containerName: b, condition: COMPLETE}]", ""),
		"HEALTHY needs":                    pair("dependsOn: [{containerName: b, condition: HEALTHY}]", ""),
		"awslogs-group and awslogs-region": shorthand{container: "logConfiguration: {logDriver: awslogs}"}.spec(t),
		"awslogs on Fargate needs":         shorthand{fargate, awslogs}.spec(t),
		"memoryReservation":                shorthand{container: "memoryReservation: 65"}.spec(t),
		`cpu: "1 core"`:                    shorthand{task: "cpu: 1 core"}.spec(t),
		"Fargate does not offer 300":       shorthand{task: "launch_type: FARGATE, networkMode: awsvpc, memory: 512, cpu: 300"}.spec(t),
		"the containers have 512 in all":   shorthand{"cpu: 256", "cpu: 512"}.spec(t),
		"cpuArchitecture: AMD64":           shorthand{task: "runtimePlatform: {cpuArchitecture: AMD64}"}.spec(t),
		"operatingSystemFamily: Linux":     shorthand{task: fargate + "runtimePlatform: {operatingSystemFamily: Linux}"}.spec(t),
		"containers[web].secrets needs":    shorthand{container: "secrets: [{name: A, valueFrom: a}]"}.spec(t),
		"secretOptions needs":              shorthand{container: "logConfiguration: {logDriver: splunk, secretOptions: [{name: a, valueFrom: a}]}"}.spec(t),
		"ECR on Fargate needs":             fromECR,
		"needs awslogs-stream-prefix":      shorthand{fargate + "executionRoleArn: run", strings.Replace(awslogs, ", awslogs-stream-prefix: p", "", 1)}.spec(t),
		"awsfirelens needs":                shorthand{container: "logConfiguration: {logDriver: awsfirelens}"}.spec(t),
		"A is in both":                     shorthand{"executionRoleArn: run", "secrets: [{name: A, valueFrom: a}], environment: [{name: A, value: a}]"}.spec(t),
		"more than the task's":             shorthand{task: "memory: 32"}.spec(t),
		"named http too":                   pair("portMappings: [{containerPort: 1, name: http}]", "portMappings: [{containerPort: 2, name: http}]"),
		"hostname does not go":             shorthand{fargate, "hostname: a"}.spec(t),
		"links does not go":                shorthand{"networkMode: awsvpc", "links: [a]"}.spec(t),
		"extraHosts does not go":           shorthand{"networkMode: awsvpc", "extraHosts: [{hostname: a, ipAddress: a}]"}.spec(t),
		"interval must be":                 shorthand{container: "healthCheck: {command: [CMD, a], interval: 4}"}.spec(t),
		"retries must be":                  shorthand{container: "healthCheck: {command: [CMD, a], retries: 11}"}.spec(t),
		"startPeriod must be":              shorthand{container: "healthCheck: {command: [CMD, a], startPeriod: 301}"}.spec(t),
		"healthCheck.timeout must be":      shorthand{container: "healthCheck: {command: [CMD, a], timeout: 1}"}.spec(t),
		"restartAttemptPeriod must be":     shorthand{container: "restartPolicy: {enabled: true, restartAttemptPeriod: 59}"}.spec(t),
		`"app:"`:                           web("app:"),
		`"app:${TAG}"`:                     web("app:${TAG}"),
		`":latest"`:                        web(":latest"),
	} {
		t.Run(fragment, func(t *testing.T) {
			withECS(t, func(_ *testing.T, f *fixture) {
				foreseen(f, ecs.EnsureTaskDefinition, spec, fragment)
				service := ecs.ServiceSpec{Name: "web"}
				if spec.NetworkMode == types.NetworkModeAwsvpc {
					service = webService(f, "networkConfiguration: {subnets: [a]}")
				}
				foreseen(f, ecs.Deploy, ecs.DeploySpec{TaskDefinition: spec, Service: service}, fragment)
			})
		})
	}
}

func TestPlanWarnsOfAServiceThatECSWillRefuse(t *testing.T) {
	const threshold = "deploymentConfiguration: {deploymentCircuitBreaker: {enable: true, thresholdConfiguration: "
	const metrics = "monitoring: {metricConfigurations: [{resolutionSeconds: "
	for fragment, settings := range map[string]string{
		"maximumPercent must be 100 or more":        "availabilityZoneRebalancing: DISABLED, deploymentConfiguration: {maximumPercent: 0}",
		"minimumHealthyPercent must be 100 or less": "deploymentConfiguration: {minimumHealthyPercent: 101}",
		"set availabilityZoneRebalancing":           "availabilityZoneRebalancing: ENABLED, deploymentConfiguration: {maximumPercent: 100}",
		"COUNT cannot be 0":                         threshold + "{type: COUNT, value: 0}}}",
		"BOUNDED_PERCENT cannot be 101":             threshold + "{type: BOUNDED_PERCENT, value: 101}}}",
		"type: SHARE":                               threshold + "{type: SHARE, value: 1}}}",
		"needs strategy LINEAR":                     "deploymentConfiguration: {strategy: BLUE_GREEN, linearConfiguration: {stepPercent: 20}}",
		"needs strategy CANARY":                     "deploymentConfiguration: {canaryConfiguration: {canaryPercent: 20}}",
		"needs strategy ROLLING":                    "deploymentConfiguration: {strategy: BLUE_GREEN, earlySuccessCriteria: {enable: true}}",
		"resolutionSeconds must be 20 or 60":        metrics + "30, metricNames: [CPUUtilization]}]}",
		"healthyPercent must be between 80 and 100": "deploymentConfiguration: {minimumHealthyPercent: 80, earlySuccessCriteria: {enable: true, healthyPercent: 50}}",
		"only one provider can have a base":         "capacityProviderStrategy: [{capacityProvider: a, base: 1, weight: 1}, {capacityProvider: b, base: 1}]",
		"a weight above 0":                          "capacityProviderStrategy: [{capacityProvider: a}, {capacityProvider: b}]",
		"both a loadBalancerName":                   "loadBalancers: [{loadBalancerName: a, targetGroupArn: b, containerName: web, containerPort: 80}]",
		"LiveTaskCount":                             metrics + "20, metricNames: [LiveTaskCount]}]}",
		"CPUUtilization is given twice":             metrics + "20, metricNames: [CPUUtilization, CPUUtilization]}]}",
		"metricNames is empty":                      metrics + "20, metricNames: [CPUUtilization]}, {resolutionSeconds: 60, metricNames: []}]}",
	} {
		t.Run(fragment, func(t *testing.T) {
			withDefinitions(t, func(t *testing.T, f *fixture) {
				foreseen(f, ecs.EnsureService, webService(t, onEC2+settings), fragment)
				f.service(webService(t, onEC2))
				foreseen(f, ecs.EnsureService, webService(t, settings), fragment)
			})
		})
	}
	withDefinitions(t, func(t *testing.T, f *fixture) {
		foreseen(f, ecs.EnsureService, webService(t, onEC2+"schedulingStrategy: replica"), "schedulingStrategy: replica")

		// Rebalancing is on by default, unless the service is created with no room for it.
		const noRoom = "deploymentConfiguration: {maximumPercent: 100, minimumHealthyPercent: 50}"
		assert.Empty(t, f.service(webService(t, onEC2+noRoom)).Warnings)
		f.service(webService(t, "availabilityZoneRebalancing: ENABLED, deploymentConfiguration: {maximumPercent: 200}"))
		foreseen(f, ecs.EnsureService, webService(t, noRoom), "set availabilityZoneRebalancing")
		assert.Empty(t, f.service(webService(t, "availabilityZoneRebalancing: DISABLED, "+noRoom)).Warnings)
	})
}

func TestPlanWarnsOfWhatTheLiveServiceRulesOut(t *testing.T) {
	const daemon = onEC2 + "schedulingStrategy: DAEMON"
	for fragment, c := range map[string]struct{ created, wanted string }{
		"placementStrategy is not available on Fargate": {onFargate, "placementStrategy: [{type: random}]"},
		"placementStrategy does not go with":            {daemon, "placementStrategy: [{type: random}]"},
		"maximumPercent above 100 does not go with":     {daemon, "deploymentConfiguration: {maximumPercent: 200}"},
		"ENABLED does not go with":                      {daemon, "availabilityZoneRebalancing: ENABLED"},
		"needs the ECS deployment controller":           {onFargate + codeDeploy, "deploymentConfiguration: {deploymentCircuitBreaker: {enable: true}}"},
	} {
		withDefinitions(t, func(t *testing.T, f *fixture) {
			f.service(webService(t, c.created))
			foreseen(f, ecs.EnsureService, webService(t, c.wanted), fragment)
		})
	}
}

func TestPlanWarnsOfTwoBasesInADefaultStrategy(t *testing.T) {
	for _, name := range []string{"default", "new"} {
		withECS(t, func(_ *testing.T, f *fixture) {
			foreseen(f, ecs.EnsureCluster, ecs.ClusterSpec{
				Name: name, CapacityProviders: []string{"a", "b"},
				DefaultCapacityProviderStrategy: []types.CapacityProviderStrategyItem{{CapacityProvider: new("a"), Base: 1}, {CapacityProvider: new("b"), Base: 1}},
			}, "only one provider can have a base")
		})
	}
}

func TestPlanWarnsOfExecLoggingThatECSWillRefuse(t *testing.T) {
	for _, name := range []string{"default", "new"} {
		withECS(t, func(_ *testing.T, f *fixture) {
			foreseen(f, ecs.EnsureCluster, execLogging(name, types.ExecuteCommandLoggingOverride, ""), "OVERRIDE needs")
			foreseen(f, ecs.EnsureCluster, execLogging(name, "", "sessions"), "needs logging OVERRIDE")
		})
	}
}

func TestDefinitionsThatECSTakes(t *testing.T) {
	const fargate = "launch_type: FARGATE, networkMode: awsvpc, cpu: 256, memory: 512, "
	for name, accepted := range map[string]shorthand{
		"a long startTimeout on Fargate": {fargate, "startTimeout: 121"},
		"a long stopTimeout on EC2":      {container: "stopTimeout: 121, startTimeout: 2"},
		"a reservation of all memory":    {container: "memoryReservation: 64"},
		"Windows on ARM64":               {task: "runtimePlatform: {operatingSystemFamily: WINDOWS_SERVER_2022_CORE, cpuArchitecture: ARM64}"},
		"awslogs on EC2 without a role":  {container: "logConfiguration: {logDriver: awslogs, options: {awslogs-group: g, awslogs-region: r}}"},
		"a variable that is repeated":    {container: "environment: [{name: A, value: a}, {name: A, value: a}, {name: A}, {}]"},
		"a plugin's volume name": {
			"volumes: [{name: shared/logs/web, dockerVolumeConfiguration: {driver: plugin, scope: shared}}]",
			"mountPoints: [{sourceVolume: shared/logs/web, containerPath: /logs}]",
		},
	} {
		t.Run(name, func(t *testing.T) {
			withECS(t, func(t *testing.T, f *fixture) {
				assert.Empty(t, f.definition(accepted.spec(t)).Warnings)
				assert.Equal(t, ensure.Unchanged, f.definition(accepted.spec(t)).Action)
			})
		})
	}
}

func TestPlanWarnsOfWhatOnlyTheDocumentationForbids(t *testing.T) {
	for container, want := range map[string]string{
		"environmentFiles: [{type: s3, value: a}]":   "environmentFiles needs an executionRoleArn, according to AWS",
		"healthCheck: {command: [CMD], timeout: 61}": "healthCheck.timeout must be between 2 and 60, according to AWS",
	} {
		withECS(t, func(t *testing.T, f *fixture) {
			plan, err := ecs.EnsureTaskDefinition(t.Context(), f.client, shorthand{container: container}.spec(t), dryRun)
			require.NoError(t, err)
			require.Len(t, plan.Warnings, 1)
			assert.Contains(t, plan.Warnings[0], want)
		})
	}
}
