package ecs_test

import (
	"testing"
	"time"

	awsecs "github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/ecs"
	"github.com/ensure/ensure/ecs/ecstest"
)

func (f *fixture) cluster(spec ecs.ClusterSpec) ecs.ClusterResult {
	f.Helper()
	result, err := ecs.EnsureCluster(f.Context(), f.client, spec, nil)
	require.NoError(f, err)
	return result
}

func insights(value string) []types.ClusterSetting {
	return []types.ClusterSetting{{Name: types.ClusterSettingNameContainerInsights, Value: &value}}
}

func strategy(providers ...string) []types.CapacityProviderStrategyItem {
	items := []types.CapacityProviderStrategyItem{}
	for _, provider := range providers {
		items = append(items, types.CapacityProviderStrategyItem{CapacityProvider: &provider, Weight: 1})
	}
	return items
}

const namespaceARN = "arn:aws:servicediscovery:us-east-1:123456789012:namespace/ns-1"

func fullCluster() ecs.ClusterSpec {
	return ecs.ClusterSpec{
		Name: "prod", Settings: insights("enabled"), Tags: map[string]string{"team": "a"}, ServiceConnectNamespace: new(namespaceARN),
		CapacityProviders: []string{"FARGATE", "FARGATE_SPOT"}, DefaultCapacityProviderStrategy: strategy("FARGATE", "FARGATE_SPOT"),
		Configuration: &types.ClusterConfiguration{
			ExecuteCommandConfiguration: &types.ExecuteCommandConfiguration{KmsKeyId: new("exec-key")},
			ManagedStorageConfiguration: &types.ManagedStorageConfiguration{KmsKeyId: new("storage-key")},
		},
	}
}

func TestEachClusterSettingChangesNothingElse(t *testing.T) {
	for want, spec := range map[string]ecs.ClusterSpec{
		`~ settings[containerInsights]: "enabled" -> "enhanced"`: {Settings: insights("enhanced")},
		`~ configuration.executeCommandConfiguration.logging: "DEFAULT" -> "NONE"`: {Configuration: &types.ClusterConfiguration{
			ExecuteCommandConfiguration: &types.ExecuteCommandConfiguration{Logging: types.ExecuteCommandLoggingNone},
		}},
		`~ capacityProviders: ["FARGATE", "FARGATE_SPOT"] -> ["FARGATE", "FARGATE_SPOT", "gpu"]`: {CapacityProviders: []string{"gpu", "FARGATE", "FARGATE_SPOT"}},
		`- defaultCapacityProviderStrategy[FARGATE_SPOT]`:                                        {DefaultCapacityProviderStrategy: strategy("FARGATE")},
		`- serviceConnectNamespace: "` + namespaceARN + `"`:                                      {ServiceConnectNamespace: new("")},
		`- tags[team]: "a"`: {RemoveTags: []string{"team"}},
	} {
		withECS(t, func(t *testing.T, f *fixture) {
			f.cluster(fullCluster())
			spec.Name = "prod"
			assert.Equal(t, []string{want}, changes(f.cluster(spec).Report))
			assert.Equal(t, []string{"DescribeClusters"}, f.requests(func() { f.cluster(spec) }))

			// Only that one change stands between the cluster and its first spec.
			restored := f.cluster(fullCluster())
			assert.LessOrEqual(t, len(restored.Changes), 1, restored.Diff())
		})
	}
}

func TestNamespaceByName(t *testing.T) {
	withECS(t, func(t *testing.T, f *fixture) {
		spec := ecs.ClusterSpec{Name: "default", ServiceConnectNamespace: new("internal")}
		assert.Contains(t, f.cluster(spec).Warnings[0], "creates the Cloud Map namespace")
		again := f.cluster(spec)
		assert.False(t, again.Changed())
		assert.Contains(t, again.Warnings[0], "give an ARN")
	})
}

func TestClusterRefusals(t *testing.T) {
	withECS(t, func(t *testing.T, f *fixture) {
		refused(f, ecs.EnsureCluster, ecs.ClusterSpec{Settings: append(insights("a"), insights("b")...)}, ensure.ErrInvalid, "name: is required", "given twice")
		refused(f, ecs.EnsureCluster, ecs.ClusterSpec{Name: "new", DefaultCapacityProviderStrategy: strategy("FARGATE")}, ensure.ErrInvalid, "give both lists")
		f.cluster(fullCluster())
		refused(f, ecs.EnsureCluster, ecs.ClusterSpec{Name: "prod", CapacityProviders: []string{"FARGATE"}}, ensure.ErrInvalid, "uses FARGATE_SPOT")

		f.definition(fargateWeb("a"))
		f.service(webService(t, "cluster: prod, taskDefinition: web, networkConfiguration: {subnets: [a]}"))
		_, err := ecs.EnsureCluster(t.Context(), f.client, ecs.ClusterSpec{Name: "prod", CapacityProviders: []string{}, DefaultCapacityProviderStrategy: strategy()}, nil)
		requireKind(t, err, ensure.ErrRefused, "in use")

		f.answer("DescribeClusters", `{"clusters": [{"status": "FAILED"}]}`)
		refused(f, ecs.EnsureCluster, fullCluster(), ensure.ErrRefused, "is FAILED")
		f.answer("DescribeClusters", `{}`)
		refused(f, ecs.EnsureCluster, fullCluster(), nil, "incomplete")
	})
}

func TestNewClusterIsAwaited(t *testing.T) {
	withECS(t, func(t *testing.T, f *fixture) {
		const missing, provisioning = `{"failures": [{"reason": "MISSING"}]}`, `{"status": "PROVISIONING"}`
		replies := []string{
			`{"clusters": [{"status": "DEPROVISIONING"}]}`, missing, `{"cluster": ` + provisioning + `}`,
			missing, `{"clusters": [` + provisioning + `]}`, `{"clusters": [{"status": "ACTIVE"}]}`,
		}
		f.intercept = func(string) (reply string) {
			reply, replies = replies[0], replies[1:]
			return reply
		}
		assert.Equal(t, "ACTIVE", *f.cluster(ecs.ClusterSpec{Name: "new"}).Cluster.Status)
	})
}

func TestOnlyAnEmptyClusterIsRemoved(t *testing.T) {
	withRelease(t, func(t *testing.T, f *fixture) {
		remove := func(opts *ensure.Options) error {
			_, err := ecs.RemoveCluster(t.Context(), f.client, ecs.ClusterRemoval{Name: "default"}, opts)
			return err
		}
		f.refuses(remove, ensure.ErrRefused, "services: 1, tasks: 4")
		_, err := ecs.RemoveService(t.Context(), f.client, ecs.ServiceRemoval{Name: "web", Force: true}, nil)
		require.NoError(t, err)

		f.before("DeleteCluster", func() {
			_, err := f.client.RunTask(t.Context(), &awsecs.RunTaskInput{TaskDefinition: new("web")})
			require.NoError(t, err)
		})
		requireKind(t, remove(nil), ensure.ErrRefused, "tasks: 1")

		f.cluster(ecs.ClusterSpec{Name: "empty"})
		f.Inject(ecstest.Fault{Operation: "DeleteCluster", Code: "UpdateInProgressException", Times: 3})
		result, err := ecs.RemoveCluster(t.Context(), f.client, ecs.ClusterRemoval{Name: "empty"}, nil)
		require.NoError(t, err)
		assert.Equal(t, ensure.Removed, result.Action)
		assert.Equal(t, ensure.Created, f.cluster(ecs.ClusterSpec{Name: "empty"}).Action)

		_, err = ecs.RemoveCluster(t.Context(), f.client, ecs.ClusterRemoval{}, nil)
		requireKind(t, err, ensure.ErrInvalid, "name: is required")
	})
}

func TestClusterRemovalWaitsForTasksThatAreStopping(t *testing.T) {
	withHistory(t, 1, func(t *testing.T, f *fixture) {
		task := f.runTask("web")
		_, err := f.client.StopTask(t.Context(), &awsecs.StopTaskInput{Task: task})
		require.NoError(t, err)
		removal := ecs.ClusterRemoval{Name: "default"}

		plan, err := ecs.RemoveCluster(t.Context(), f.client, removal, dryRun)
		require.NoError(t, err)
		assert.Equal(t, []string{"a real run would wait first: 1 of its tasks have yet to stop"}, plan.Warnings)

		time.AfterFunc(time.Minute, func() { // the fake lets a task stop once it has been described
			_, err := f.client.DescribeTasks(t.Context(), &awsecs.DescribeTasksInput{Tasks: []string{*task}})
			assert.NoError(t, err)
		})
		f.ResetCalls()
		result, err := ecs.RemoveCluster(t.Context(), f.client, removal, nil)
		require.NoError(t, err)
		assert.Equal(t, plan.Changes, result.Changes)
		assert.Len(t, f.writes(), 1)
	})
}
