package ecs_test

import (
	"encoding/json"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ecs/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/ecs"
	"github.com/ensure/ensure/ecs/ecstest"
)

func (f *fixture) inspect() ecs.ServiceStatus {
	f.Helper()
	status, err := ecs.InspectService(f.Context(), f.client, "", "web")
	require.NoError(f, err)
	return status
}

func TestInspectServiceGivesStatusAndHistory(t *testing.T) {
	withRelease(t, func(t *testing.T, f *fixture) {
		assert.True(t, f.inspect().Stable)
		f.SetRollout(ecstest.Rollout{Image: "bad", Outcome: ecstest.RollBack})
		f.failsToDeploy(release("bad"), ensure.ErrRolloutFailed)
		for !f.inspect().Stable {
			continue
		}
		held := f.deploy(f.staged(paused, afterTest))

		f.ResetCalls()
		status := f.inspect()
		assert.Len(t, f.Calls(), 6)
		assert.Equal(t, "web:3", status.TaskDefinition)
		assert.False(t, status.Stable)
		require.Len(t, status.Deployments, 2)
		assert.Equal(t, held.DeploymentID, status.Deployments[0].ID)
		assert.Equal(t, 4, status.Deployments[1].RunningCount)
		assert.Contains(t, status.Events[0].Message, "deployment completed")

		var history []string
		for _, record := range status.History {
			history = append(history, record.TaskDefinition+" "+string(record.Status)+" "+string(record.Stage))
		}
		assert.Equal(t, []string{"web:3 IN_PROGRESS POST_TEST_TRAFFIC_SHIFT", "web:2 ROLLBACK_SUCCESSFUL ", "web:1 SUCCESSFUL "}, history)
		assert.Equal(t, held.HookID, status.History[0].HookID)
		assert.Contains(t, status.History[1].Reason, "circuit breaker")

		f.deny("ListServiceDeployments", "DescribeTaskDefinition")
		status = f.inspect()
		assert.Len(t, status.Warnings, 2)
		assert.Empty(t, status.History)
		assert.Empty(t, status.Events)
	})
}

func TestInspectServiceMasksSecretsInEvents(t *testing.T) {
	withECS(t, func(t *testing.T, f *fixture) {
		spec := release("app")
		spec.TaskDefinition.Containers[0].Environment = []types.KeyValuePair{{Name: new("QUOTED"), Value: new("deployment completed")}}
		f.deploy(spec)
		encoded, err := json.Marshal(f.inspect())
		require.NoError(t, err)
		assert.Contains(t, string(encoded), "(sensitive)")
		assert.NotContains(t, string(encoded), "deployment completed")
	})
}

func TestListServices(t *testing.T) {
	withFleet(t, 25, func(t *testing.T, f *fixture) {
		_, err := ecs.RemoveService(t.Context(), f.client, ecs.ServiceRemoval{Name: "s0", Force: true}, nil)
		require.NoError(t, err)
		f.ResetCalls()
		list, err := ecs.ListServices(t.Context(), f.client, "")
		require.NoError(t, err)
		assert.Equal(t, map[string]int{"ListServices": 1, "DescribeServices": 3}, f.countRequests())
		require.Len(t, list, 24)
		assert.Equal(t, []any{"s10", "s10:1", 1, true}, []any{list[1].Name, list[1].TaskDefinition, list[1].RunningCount, list[1].Stable})
	})
}

func TestReadersTellMissingFromUnknown(t *testing.T) {
	withRelease(t, func(t *testing.T, f *fixture) {
		ctx := t.Context()
		for name, read := range map[string]func(cluster, name string) error{
			"InspectService":       func(cluster, name string) error { return second(ecs.InspectService(ctx, f.client, cluster, name)) },
			"ExportDeployment":     func(cluster, name string) error { return second(ecs.ExportDeployment(ctx, f.client, cluster, name)) },
			"ListServices":         func(cluster, _ string) error { return second(ecs.ListServices(ctx, f.client, cluster)) },
			"ExportCluster":        func(cluster, _ string) error { return second(ecs.ExportCluster(ctx, f.client, cluster)) },
			"ExportTaskDefinition": func(_, name string) error { return second(ecs.ExportTaskDefinition(ctx, f.client, name)) },
		} {
			f.ResetCalls()
			require.NoError(t, read("", "web"), name)
			requireKind(t, read("none", "none"), ensure.ErrNotFound, "none")
			requireKind(t, read("a b", "a b"), ensure.ErrInvalid, `"a b"`)
			f.deny("")
			requireKind(t, read("", "web"), nil, "AccessDenied")
			f.ClearFaults()
			assert.Empty(t, f.writes())
		}
	})
}

func second[T any](_ T, err error) error { return err }
