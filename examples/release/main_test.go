package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/ecs"
	"github.com/ensure/ensure/ecs/ecstest"
	"github.com/ensure/ensure/internal/testbed/environment"
)

func TestRelease(t *testing.T) {
	server := ecstest.NewServer()
	defer server.Close()
	environment.OnlyAWS(t, server.URL)
	definition, err := ecs.ParseTaskDefinition([]byte(`{family: shop, memory: 512, containers: [{name: web, image: "shop:v1",
		logConfiguration: {logDriver: awslogs, options: {awslogs-region: us-east-1, awslogs-group: shop, awslogs-stream-prefix: ecs}}}]}`))
	require.NoError(t, err)
	_, err = ecs.Deploy(t.Context(), server.Client(), ecs.DeploySpec{TaskDefinition: definition, Service: ecs.ServiceSpec{Name: "shop"}}, nil)
	require.NoError(t, err)

	release := func(args string, want error, running string) string {
		t.Helper()
		var out strings.Builder
		require.ErrorIs(t, run(t.Context(), &out, strings.Fields("-service shop -container web "+args)), want)
		status, err := ecs.InspectService(t.Context(), server.Client(), "", "shop")
		require.NoError(t, err)
		assert.Equal(t, running, status.TaskDefinition)
		return out.String()
	}
	server.SetTask(ecstest.Task{Log: []string{"migrated"}})
	assert.Contains(t, release("-plan -tag v2 migrate", nil, "shop:1"), `+ before[0].command: ["migrate"]`)
	assert.Regexp(t, `(?s)^migrated\n.*"shop:v1" -> "shop:v2"`, release("-tag v2 migrate", nil, "shop:2"))
	assert.Equal(t, "= ecs deployment default/shop\n", release("-tag v2 migrate", nil, "shop:2"))

	server.SetRollout(ecstest.Rollout{Image: "shop:v3", Outcome: ecstest.Fail})
	assert.Contains(t, release("-tag v3", ensure.ErrRolloutFailed, "shop:2"), `rollback.taskDefinition: "shop:3" -> "shop:2"`)
	release("-tag v3 -service shpo", ensure.ErrNotFound, "shop:2")
}
