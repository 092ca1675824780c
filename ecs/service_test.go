package ecs_test

import (
	"strings"
	"testing"

	awsecs "github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/ecs"
)

// Beginnings of specs for the two revisions that withDefinitions registers.
const (
	onEC2     = "taskDefinition: 'web:1', "
	inVPC     = "taskDefinition: 'web:2', networkConfiguration: {subnets: [a, b], securityGroups: [g], assignPublicIp: ENABLED}, "
	onFargate = inVPC + "launchType: FARGATE, "

	codeDeploy = "deploymentController: {type: CODE_DEPLOY}, "
	connected  = "serviceConnectConfiguration: {enabled: true, namespace: ns, services: [{portName: http, clientAliases: [{port: 80}]}]}"
)

func withDefinitions(t *testing.T, test func(*testing.T, *fixture)) {
	t.Helper()
	withECS(t, func(t *testing.T, f *fixture) {
		f.definition(web("bridge"))
		f.definition(fargateWeb("awsvpc"))
		test(t, f)
	})
}

func TestServiceUpdates(t *testing.T) {
	const breaker = "deploymentConfiguration: {deploymentCircuitBreaker: {enable: true, rollback: true"
	for name, c := range map[string]struct {
		created, wanted string
		changes         []string
		sent, warning   string // sent is the inside of the request, less the service's name
	}{
		"unset is left alone":        {created: onFargate + "desiredCount: 7, enableExecuteCommand: true, " + connected},
		"the initial count is not":   {created: onEC2 + "initialCount: 0", wanted: "initialCount: 3"},
		"sets in another order":      {created: onFargate, wanted: "networkConfiguration: {subnets: [b, a]}"},
		"defaults spelled out":       {created: onEC2, wanted: "healthCheckGracePeriodSeconds: 0, propagateTags: NONE, schedulingStrategy: REPLICA, deploymentController: {type: ECS}, loadBalancers: []"},
		"LATEST read back as 1.4.0":  {created: onFargate + codeDeploy, wanted: "platformVersion: LATEST"},
		"placement in capitals":      {created: onEC2 + "placementStrategy: [{type: binpack, field: memory}]", wanted: "placementStrategy: [{type: binpack, field: memory}]"},
		"alarms that are off":        {created: onEC2, wanted: "deploymentConfiguration: {alarms: {enable: false}}"},
		"Service Connect that's off": {created: onEC2, wanted: "serviceConnectConfiguration: {enabled: false}"},
		"default monitoring":         {created: onEC2, wanted: "monitoring: {metricConfigurations: [{metricNames: [CPUUtilization], resolutionSeconds: 60}]}"},
		"breaker members not set":    {created: onEC2 + breaker + ", resetOnHealthyTask: false}}", wanted: breaker + "}}"},
		"a DAEMON's count":           {created: onEC2 + "schedulingStrategy: DAEMON", wanted: "desiredCount: 3", warning: "desiredCount is ignored"},
		"a namespace that is an ARN": {
			created: onEC2 + "serviceConnectConfiguration: {enabled: true, namespace: 'arn:aws:servicediscovery:::namespace/ns-1'}",
			wanted:  "serviceConnectConfiguration: {enabled: true, namespace: ns}", warning: "cannot be compared",
		},

		"count to zero": {
			created: onEC2, wanted: "desiredCount: 0",
			changes: []string{"~ desiredCount: 1 -> 0"}, sent: `"desiredCount": 0`,
		},
		"a flag off": {
			created: onEC2 + "enableExecuteCommand: true", wanted: "enableExecuteCommand: false",
			changes: []string{"~ enableExecuteCommand: true -> false"}, sent: `"enableExecuteCommand": false`,
		},
		"platform version": {
			created: onFargate + "platformVersion: 1.3.0", wanted: onFargate + "platformVersion: 1.4.0",
			changes: []string{`~ platformVersion: "1.3.0" -> "1.4.0"`}, sent: `"platformVersion": "1.4.0"`,
		},
		"an old pin is not LATEST": {
			created: onFargate + "platformVersion: 1.3.0", wanted: "platformVersion: LATEST",
			changes: []string{`~ platformVersion: "1.3.0" -> "LATEST"`}, sent: `"platformVersion": "LATEST"`,
		},
		"subnets keep the groups and the public IP": {
			created: onFargate, wanted: "networkConfiguration: {subnets: [c]}",
			changes: []string{`~ networkConfiguration.awsvpcConfiguration.subnets: ["a", "b"] -> ["c"]`},
			sent:    `"networkConfiguration": {"awsvpcConfiguration": {"subnets": ["c"], "securityGroups": ["g"], "assignPublicIp": "ENABLED"}}`,
		},
		"placement strategy is ordered": {
			created: onEC2 + "placementStrategy: [{type: spread, field: zone}, {type: spread, field: instanceId}]",
			wanted:  "placementStrategy: [{type: spread, field: instanceId}, {type: spread, field: zone}]",
			changes: []string{`~ placementStrategy[0].field: "zone" -> "instanceId"`, `~ placementStrategy[1].field: "instanceId" -> "zone"`},
			sent:    `"placementStrategy": [{"type": "spread", "field": "instanceId"}, {"type": "spread", "field": "zone"}]`,
		},
		"an empty list clears": {
			created: onEC2 + "loadBalancers: [{targetGroupArn: tg, containerName: web, containerPort: 80}]", wanted: "loadBalancers: []",
			changes: []string{"- loadBalancers[tg]"}, sent: `"loadBalancers": []`,
		},
		"breaker on": {
			created: onEC2 + "deploymentConfiguration: {maximumPercent: 150}", wanted: breaker + "}}",
			changes: []string{
				"~ deploymentConfiguration.deploymentCircuitBreaker.enable: false -> true",
				"~ deploymentConfiguration.deploymentCircuitBreaker.rollback: false -> true",
			},
			sent: `"deploymentConfiguration": {"deploymentCircuitBreaker": {"enable": true, "rollback": true}}`,
		},
		"a partial canary is not refilled with defaults": {
			created: onEC2 + "deploymentConfiguration: {strategy: CANARY, canaryConfiguration: {canaryBakeTimeInMinutes: 3}}",
			wanted:  "deploymentConfiguration: {canaryConfiguration: {canaryPercent: 12.5}}",
			changes: []string{"~ deploymentConfiguration.canaryConfiguration.canaryPercent: 5 -> 12.5"},
			sent:    `"deploymentConfiguration": {"canaryConfiguration": {"canaryPercent": 12.5, "canaryBakeTimeInMinutes": 3}}`,
		},
		"alarms off": {
			created: onEC2 + "deploymentConfiguration: {alarms: {enable: true, alarmNames: [a]}}", wanted: "deploymentConfiguration: {alarms: {enable: false}}",
			changes: []string{"~ deploymentConfiguration.alarms.enable: true -> false"},
			sent:    `"deploymentConfiguration": {"alarms": {"enable": false, "rollback": false, "alarmNames": ["a"]}}`,
		},
		"a hook keeps its timeout": {
			created: onEC2 + "deploymentConfiguration: {lifecycleHooks: [{hookTargetArn: f, lifecycleStages: [A], hookDetails: {b: 1, a: [true]}}]}",
			wanted:  "deploymentConfiguration: {lifecycleHooks: [{hookTargetArn: f, lifecycleStages: [B], hookDetails: {a: [true], b: 1}}]}",
			changes: []string{`~ deploymentConfiguration.lifecycleHooks[f/AWS_LAMBDA].lifecycleStages: ["A"] -> ["B"]`},
			sent: `"deploymentConfiguration": {"lifecycleHooks": [{"hookTargetArn": "f", "lifecycleStages": ["B"],
				"hookDetails": {"a": [true], "b": 1}, "timeoutConfiguration": {"action": "ROLLBACK", "timeoutInMinutes": 1440}}]}`,
		},
		"derived names follow the namespace": {
			created: onEC2 + connected, wanted: strings.Replace(connected, ": ns", ": other", 1),
			changes: []string{`~ serviceConnectConfiguration.namespace: "ns" -> "other"`},
			sent:    `"serviceConnectConfiguration": {"enabled": true, "namespace": "other", "services": [{"portName": "http", "clientAliases": [{"port": 80}]}]}`,
		},
		"a list's items are whole": {
			created: onEC2 + "volumeConfigurations: [{name: v, managedEBSVolume: {roleArn: r, volumeType: gp3, throughput: 200}}]",
			wanted:  "volumeConfigurations: [{name: v, managedEBSVolume: {roleArn: r, volumeType: st1}}]",
			changes: []string{
				"~ volumeConfigurations[v].managedEBSVolume.throughput: 200 -> 125",
				`~ volumeConfigurations[v].managedEBSVolume.volumeType: "gp3" -> "st1"`,
			},
			sent: `"volumeConfigurations": [{"name": "v", "managedEBSVolume": {"roleArn": "r", "volumeType": "st1", "filesystemType": "xfs"}}]`,
		},
		"a role with a path": {
			created: onEC2 + "role: /team/lb, loadBalancers: [{loadBalancerName: lb, containerName: web, containerPort: 80}]", wanted: "role: lb",
		},
		"a long number in a hook": {
			created: onEC2 + "deploymentConfiguration: {lifecycleHooks: [{hookDetails: {id: 9007199254740993, share: 0.5}}]}",
		},
		"what CODE_DEPLOY does not show": {created: onFargate + codeDeploy, wanted: "gatewayConnectors: [{portName: a}]", warning: "does not show them"},
		"Service Connect off": {
			created: onEC2 + connected, wanted: "serviceConnectConfiguration: {enabled: false}",
			changes: []string{"~ serviceConnectConfiguration.enabled: true -> false"}, sent: `"serviceConnectConfiguration": {"enabled": false}`,
		},
		"Service Connect's log options": {
			created: onEC2 + "serviceConnectConfiguration: {enabled: true, logConfiguration: {logDriver: splunk, options: {token: a}}}",
			wanted:  "serviceConnectConfiguration: {enabled: true, logConfiguration: {logDriver: awslogs}}",
			changes: []string{
				`~ serviceConnectConfiguration.logConfiguration.logDriver: "splunk" -> "awslogs"`,
				"- serviceConnectConfiguration.logConfiguration.options[token]: (sensitive)",
			},
			sent: `"serviceConnectConfiguration": {"enabled": true, "logConfiguration": {"logDriver": "awslogs"}}`,
		},
		"a field of the service revision": {
			created: onEC2 + "gatewayConnectors: [{portName: http}]", wanted: "gatewayConnectors: []",
			changes: []string{"- gatewayConnectors[http]"}, sent: `"gatewayConnectors": []`,
		},
		"new weights force a deployment": {
			created: inVPC + "capacityProviderStrategy: [{capacityProvider: FARGATE, weight: 1}]",
			wanted:  "capacityProviderStrategy: [{capacityProvider: FARGATE, weight: 2}]",
			changes: []string{"~ capacityProviderStrategy[FARGATE].weight: 1 -> 2"}, warning: "forces a new deployment",
			sent: `"forceNewDeployment": true, "capacityProviderStrategy": [{"capacityProvider": "FARGATE", "weight": 2}]`,
		},
		"from a launch type to a strategy": {
			created: onFargate, wanted: "capacityProviderStrategy: [{capacityProvider: FARGATE_SPOT}]",
			changes: []string{"+ capacityProviderStrategy[FARGATE_SPOT]", `- launchType: "FARGATE"`}, warning: "forces a new deployment",
			sent: `"forceNewDeployment": true, "capacityProviderStrategy": [{"capacityProvider": "FARGATE_SPOT"}]`,
		},
		"CODE_DEPLOY gets only the count": {
			created: onFargate + codeDeploy + "desiredCount: 2", wanted: "taskDefinition: web, desiredCount: 1, networkConfiguration: {subnets: [a, b]}",
			changes: []string{"~ desiredCount: 2 -> 1"}, sent: `"desiredCount": 1`,
		},
		"leaving CODE_DEPLOY": {
			created: onFargate + codeDeploy, wanted: "deploymentController: {type: ECS}, platformVersion: 1.3.0",
			changes: []string{`~ deploymentController.type: "CODE_DEPLOY" -> "ECS"`, `~ platformVersion: "1.4.0" -> "1.3.0"`},
			sent:    `"deploymentController": {"type": "ECS"}, "platformVersion": "1.3.0"`,
		},
		"EXTERNAL has no task definition": {
			created: "deploymentController: {type: EXTERNAL}", wanted: "desiredCount: 2",
			changes: []string{"~ desiredCount: 1 -> 2"}, sent: `"desiredCount": 2`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			withDefinitions(t, func(t *testing.T, f *fixture) {
				f.service(webService(t, c.created))
				assert.Equal(t, ensure.Unchanged, f.service(webService(t, c.created)).Action)

				f.ResetCalls()
				spec := webService(t, c.wanted)
				plan, err := ecs.EnsureService(t.Context(), f.client, spec, dryRun)
				require.NoError(t, err)
				result := f.service(spec)
				assert.ElementsMatch(t, c.changes, changes(result.Report))
				assert.Equal(t, c.warning != "", len(result.Warnings) > 0, result.Warnings)
				assert.Contains(t, result.Diff(), c.warning)
				plan.DryRun = false
				assert.Equal(t, result.Report, plan.Report)
				assert.Equal(t, webService(t, c.wanted), spec, "the spec was modified")

				if c.sent == "" {
					assert.Empty(t, f.writes())
					return
				}
				require.Len(t, f.writes(), 1)
				assert.JSONEq(t, `{"service": "web", `+c.sent+`}`, string(f.writes()[0].Input))
				assert.Equal(t, ensure.Unchanged, f.service(spec).Action)
			})
		})
	}
}

func TestServiceRefusals(t *testing.T) {
	const weighted = "capacityProviderStrategy: [{capacityProvider: FARGATE, weight: 1}], "
	const daemon = "schedulingStrategy: DAEMON, "
	for fragment, c := range map[string]struct {
		created, wanted string
		kind            error
	}{
		"; vpcLatticeConfigurations[0].portName":  {"", "desiredCount: -1, vpcLatticeConfigurations: [{}]", ensure.ErrInvalid},
		"desiredCount: -1":                        {"", "desiredCount: -1", ensure.ErrInvalid},
		`taskDefinition: "web:x"`:                 {"", "taskDefinition: 'web:x'", ensure.ErrInvalid},
		"exclude each other":                      {"", onFargate + weighted, ensure.ErrInvalid},
		"platformVersion: is for Fargate only":    {"", "launchType: EC2, platformVersion: 1.4.0", ensure.ErrInvalid},
		"securityGroups: 6 are given":             {"", "networkConfiguration: {securityGroups: [a, b, c, d, e, f]}", ensure.ErrInvalid},
		"subnets: cannot be empty":                {"", "networkConfiguration: {subnets: []}", ensure.ErrInvalid},
		"placementStrategy: is not available":     {"", weighted + "placementStrategy: [{type: random}]", ensure.ErrInvalid},
		"desiredCount: does not go with":          {"", daemon + "desiredCount: 1", ensure.ErrInvalid},
		"FARGATE does not go with":                {"", daemon + onFargate, ensure.ErrInvalid},
		"taskDefinition: is required":             {"", "desiredCount: 1", ensure.ErrInvalid},
		"networkConfiguration: is required":       {"", "taskDefinition: web", ensure.ErrInvalid},
		"Fargate needs networkMode awsvpc":        {onFargate, onEC2, ensure.ErrInvalid},
		"networkConfiguration: needs networkMode": {onEC2, "networkConfiguration: {subnets: [a]}", ensure.ErrInvalid},
		"awsvpcConfiguration.subnets: is require": {"", "taskDefinition: web, networkConfiguration: {securityGroups: [g]}", ensure.ErrInvalid},
		`no container "web" with containerPort`:   {onEC2, "loadBalancers: [{targetGroupArn: tg, containerName: web, containerPort: 81}]", ensure.ErrInvalid},

		"task definition web:9": {onEC2, "taskDefinition: 'web:9'", ensure.ErrNotFound},
		"cluster nowhere":       {"", "cluster: nowhere, desiredCount: 1", ensure.ErrNotFound},

		"launchType: is FARGATE and cannot become EC2":            {onFargate, "launchType: EC2", ensure.ErrImmutable},
		"schedulingStrategy: is REPLICA and cannot become DAEMON": {onEC2, daemon, ensure.ErrImmutable},
		"cannot become balancer":                                  {onEC2, "role: balancer", ensure.ErrImmutable},
		"an empty list returns the service":                       {inVPC + weighted, "launchType: FARGATE", ensure.ErrImmutable},

		"CODE_DEPLOY deployment controller ECS cannot update capacityProviderStrategy": {
			inVPC + weighted + codeDeploy, "capacityProviderStrategy: [{capacityProvider: FARGATE, weight: 2}]", ensure.ErrRefused,
		},
		"cannot update taskDefinition; use a CodeDeploy deployment": {onFargate + codeDeploy, onEC2, ensure.ErrRefused},
		"cannot update deploymentConfiguration; use a task set": {
			"deploymentController: {type: EXTERNAL}", "deploymentConfiguration: {maximumPercent: 150}", ensure.ErrRefused,
		},
	} {
		t.Run(fragment, func(t *testing.T) {
			withDefinitions(t, func(t *testing.T, f *fixture) {
				if c.created != "" {
					f.service(webService(t, c.created))
				}
				refused(f, ecs.EnsureService, webService(t, c.wanted), c.kind, fragment)
			})
		})
	}
}

func TestEFSNeedsPlatform14(t *testing.T) {
	withDefinitions(t, func(t *testing.T, f *fixture) {
		f.service(webService(t, onFargate+"platformVersion: 1.3.0"))
		withEFS := fargateWeb("efs")
		withEFS.Volumes = []types.Volume{{Name: new("data"), EfsVolumeConfiguration: &types.EFSVolumeConfiguration{FileSystemId: new("fs-1")}}}
		f.definition(withEFS)

		refused(f, ecs.EnsureService, webService(t, "taskDefinition: web"), ensure.ErrInvalid, "platformVersion: is 1.3.0", "EFS volume data", "1.4.0")
		assert.Equal(t, []string{`~ platformVersion: "1.3.0" -> "1.4.0"`, `~ taskDefinition: "web:2" -> "web:3"`},
			changes(f.service(webService(t, "taskDefinition: web, platformVersion: 1.4.0")).Report))
		refused(f, ecs.EnsureService, webService(t, "platformVersion: 1.3.0"), ensure.ErrInvalid, "EFS volume data")
	})
}

func TestUnchangedServiceRequests(t *testing.T) {
	const monitored = "monitoring: {metricConfigurations: [{metricNames: [CPUUtilization], resolutionSeconds: 20}]}"
	withDefinitions(t, func(t *testing.T, f *fixture) {
		arn := *f.service(webService(t, onFargate+monitored+", tags: {a: b}, "+connected)).Service.TaskDefinition
		for settings, extra := range map[string][]string{
			onFargate + "tags: {a: b}, " + connected: nil,
			"taskDefinition: '" + arn + "'":          nil,
			"taskDefinition: web":                    {"DescribeTaskDefinition"},
			onFargate + monitored:                    {"DescribeServiceRevisions"},
		} {
			assert.Equal(t, append([]string{"DescribeServices"}, extra...), f.requests(func() {
				assert.Equal(t, ensure.Unchanged, f.service(webService(t, settings)).Action)
			}))
		}
	})
}

func TestClusterDefaultStrategyIsUnmanaged(t *testing.T) {
	withDefinitions(t, func(t *testing.T, f *fixture) {
		cluster, err := f.client.CreateCluster(t.Context(), &awsecs.CreateClusterInput{
			CapacityProviders:               []string{"FARGATE_SPOT"},
			ClusterName:                     new("spot"),
			DefaultCapacityProviderStrategy: []types.CapacityProviderStrategyItem{{CapacityProvider: new("FARGATE_SPOT"), Weight: 1}},
		})
		require.NoError(t, err)
		spec := webService(t, inVPC)
		spec.Cluster = *cluster.Cluster.ClusterArn
		assert.Len(t, f.service(spec).Service.CapacityProviderStrategy, 1)
		assert.Equal(t, "= ecs service spot/web\n", f.service(spec).Diff())
	})
}

func TestReturningToTheLaunchType(t *testing.T) {
	for launchType, kind := range map[string]error{"FARGATE": nil, "EC2": ensure.ErrImmutable} {
		withDefinitions(t, func(t *testing.T, f *fixture) {
			f.service(webService(t, onFargate))
			f.service(webService(t, "capacityProviderStrategy: [{capacityProvider: FARGATE_SPOT}]"))
			result, err := ecs.EnsureService(t.Context(), f.client, webService(t, "capacityProviderStrategy: [], launchType: "+launchType), nil)
			require.ErrorIs(t, err, kind)
			assert.Equal(t, []string{"- capacityProviderStrategy[FARGATE_SPOT]", "+ launchType"}, changes(result.Report))
			assert.Equal(t, types.LaunchTypeFargate, result.Service.LaunchType)
		})
	}
}

func TestDryRunPlansPastMissingPrerequisites(t *testing.T) {
	withECS(t, func(t *testing.T, f *fixture) {
		spec := webService(t, onEC2+"cluster: new, tags: {a: b}")
		plan := func(missing string) ensure.Report {
			result, err := ecs.EnsureService(t.Context(), f.client, spec, dryRun)
			requireKind(t, err, ensure.ErrNotFound, missing)
			return result.Report
		}
		withoutCluster := plan("cluster new")
		failed, err := ecs.EnsureService(t.Context(), f.client, spec, nil)
		require.ErrorIs(t, err, ensure.ErrNotFound)
		assert.False(t, failed.Changed())

		_, err = f.client.CreateCluster(t.Context(), &awsecs.CreateClusterInput{ClusterName: new("new")})
		require.NoError(t, err)
		assert.Equal(t, withoutCluster, plan("task definition web:1"))
		f.definition(web("a"))
		assert.Equal(t, ensure.Created, withoutCluster.Action)
		assert.Equal(t, withoutCluster.Changes, f.service(spec).Changes)

		spec.TaskDefinition = "web:2"
		update := plan("task definition web:2")
		f.definition(web("b"))
		assert.Equal(t, update.Changes, f.service(spec).Changes)
	})
}

func TestServiceOnADeregisteredRevision(t *testing.T) {
	withDefinitions(t, func(t *testing.T, f *fixture) {
		f.service(webService(t, onEC2))
		f.deregister("web", 1)
		f.deregister("web", 2)
		assert.Equal(t, ensure.Updated, f.service(webService(t, onEC2+"desiredCount: 2")).Action)
		refused(f, ecs.EnsureService, webService(t, inVPC), ensure.ErrRefused, "web:2 is INACTIVE")
	})
}

func TestServicesThatOnlyECSCanMake(t *testing.T) {
	described := func(members string) string { return `{"services": [{"status": "ACTIVE", ` + members + `}]}` }
	withECS(t, func(t *testing.T, f *fixture) {
		f.answer("DescribeServices", described(`"serviceArn": "arn:aws:ecs:us-east-1:1:service/web"`))
		refused(f, ecs.EnsureService, webService(t, "tags: {a: b}"), ensure.ErrRefused, "long ARN format")

		f.answer("DescribeServices", described(`"platformVersion": "1.0.0", "platformFamily": "WINDOWS_SERVER_2022_CORE"`))
		assert.False(t, f.service(webService(t, "platformVersion: LATEST, availabilityZoneRebalancing: DISABLED")).Changed())

		f.answer("DescribeServices", described(`"deployments": [
			{"status": "ACTIVE", "volumeConfigurations": [{"name": "old"}]}, {"status": "PRIMARY", "volumeConfigurations": [{"name": "new"}]}]`))
		assert.False(t, f.service(webService(t, "volumeConfigurations: [{name: new}]")).Changed())

		f.answer("DescribeServices", described(`"deployments": [{"status": "PRIMARY", "id": "ecs-svc/2"}],
			"currentServiceRevisions": [{"arn": "arn:r/1"}, {"arn": "arn:r/2"}, {"arn": "arn:r/3"}]`))
		refused(f, ecs.EnsureService, webService(t, "gatewayConnectors: []"), nil, "could not describe the service revision: MISSING")
		assert.JSONEq(t, `{"serviceRevisionArns": ["arn:r/2"]}`, string(f.Calls()[0].Input))
	})
}

func TestRemoveService(t *testing.T) {
	withDefinitions(t, func(t *testing.T, f *fixture) {
		remove := func(removal ecs.ServiceRemoval) string {
			result, err := ecs.RemoveService(t.Context(), f.client, removal, nil)
			require.NoError(t, err)
			return strings.TrimSpace(result.Diff())
		}
		assert.Equal(t, "= ecs service default/web", remove(ecs.ServiceRemoval{Name: "web"}))
		assert.Equal(t, "= ecs service nowhere/web", remove(ecs.ServiceRemoval{Cluster: "nowhere", Name: "web"}))

		f.service(webService(t, onEC2+"desiredCount: 2"))
		for name, kind := range map[string]error{"web": ensure.ErrRefused, "": ensure.ErrInvalid} {
			f.refuses(func(opts *ensure.Options) error {
				_, err := ecs.RemoveService(t.Context(), f.client, ecs.ServiceRemoval{Name: name}, opts)
				return err
			}, kind)
		}
		assert.Contains(t, remove(ecs.ServiceRemoval{Name: "web", Force: true}), "removal stops the service's tasks (2 desired, 2 running")
		for range 3 { // DRAINING, then INACTIVE
			assert.Equal(t, "= ecs service default/web", remove(ecs.ServiceRemoval{Name: "web"}))
		}
	})
}
