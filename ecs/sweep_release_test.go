package ecs_test

import (
	"context"
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/cloudwatchlogs"
	awsecs "github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/ecs"
	"github.com/ensure/ensure/ecs/ecstest"
	"github.com/ensure/ensure/ecs/tasklogs"
	"github.com/ensure/ensure/internal/testbed/contract"
)

// releaseScenarios cover tasks, rollbacks and stages.
func releaseScenarios() map[string]func(world) contract.Scenario {
	task := ecs.TaskSpec{LikeService: "web", Command: []string{"migrate"}, Environment: map[string]string{"TOKEN": "hunter2"}}
	const replayed = "RunTask with the token of the twin's task changes nothing"
	second := ecs.DeploySpec{TaskDefinition: secretive(2), Service: ecs.ServiceSpec{Name: "web"}}
	return map[string]func(world) contract.Scenario{
		"run a task": func(w world) contract.Scenario {
			w.running(1)
			w.SetTask(ecstest.Task{Reads: 1})
			return contract.Call(ecs.RunTask, w.proxied, task).Acting()
		},
		"run a task once": func(w world) contract.Scenario {
			w.running(1)
			w.SetTask(ecstest.Task{})
			spec := task
			spec.Once = "v1"
			return contract.Call(ecs.RunTask, w.proxied, spec).Exempt(contract.Twin, contract.OwnWrites, replayed)
		},
		"stop a task that takes too long": func(w world) contract.Scenario {
			w.running(1)
			spec := task
			spec.Timeout = time.Millisecond
			return contract.Call(ecs.RunTask, w.proxied, spec).Failing(context.DeadlineExceeded).Acting()
		},
		"migrate and deploy": func(w world) contract.Scenario {
			w.running(2)
			w.SetTask(ecstest.Task{})
			spec := second
			spec.Before = []ecs.TaskSpec{{Command: task.Command, Environment: task.Environment}}
			return contract.Call(ecs.Deploy, w.proxied, spec).Exempt(contract.Twin, contract.OwnWrites, replayed)
		},
		"go back a revision": func(w world) contract.Scenario {
			w.running(1)
			w.deploy(second)
			return contract.Call(ecs.RollBackService, w.proxied, ecs.ServiceRollback{Name: "web", From: "web:2"}).WaitingAfterWrites()
		},
		"stop a deployment": func(w world) contract.Scenario {
			w.running(1)
			w.SetRollout(ecstest.Rollout{Image: "app:2", Duration: 1000 * time.Hour, Reads: 1})
			spec := second
			spec.NoWait = true
			w.deploy(spec)
			return contract.Call(ecs.RollBackService, w.proxied, ecs.ServiceRollback{Name: "web", From: "web:2"}).WaitingAfterWrites()
		},
		"continue a deployment": func(w world) contract.Scenario {
			w.running(1)
			hook := w.deploy(w.staged(paused, afterTest)).HookID
			return contract.Call(ecs.ContinueDeployment, w.proxied, ecs.DeploymentContinuation{Name: "web", HookID: hook})
		},
		"wait for a stage": func(w world) contract.Scenario {
			w.running(1)
			w.deploy(w.staged(paused, "POST_SCALE_UP"))
			return contract.Call(ecs.WaitForService, w.proxied, ecs.ServiceWait{Name: "web", Until: afterTest}).Waiting()
		},
	}
}

func sweepReaders(t *testing.T) {
	t.Parallel()
	contract.Sweep[world]{Stage: stageWorld, Outages: true, Scenarios: map[string]func(world) contract.Scenario{
		"export a definition": func(w world) contract.Scenario {
			w.running(2)
			return reading(w, func(ctx context.Context, c *awsecs.Client) (any, error) {
				return ecs.ExportTaskDefinition(ctx, c, "web:1")
			})
		},
		"export a deployment": func(w world) contract.Scenario {
			w.running(1)
			return reading(w, func(ctx context.Context, c *awsecs.Client) (any, error) {
				return ecs.ExportDeployment(ctx, c, "", "web")
			})
		},
		"export a cluster": func(w world) contract.Scenario {
			w.cluster()
			return reading(w, func(ctx context.Context, c *awsecs.Client) (any, error) { return ecs.ExportCluster(ctx, c, "prod") })
		},
		"inspect a service": func(w world) contract.Scenario {
			w.running(1)
			return reading(w, func(ctx context.Context, c *awsecs.Client) (any, error) { return ecs.InspectService(ctx, c, "", "web") })
		},
		"copy a log": func(w world) contract.Scenario {
			w.SetTask(ecstest.Task{Log: strings.Fields(strings.Repeat("line ", 150))})
			w.definition(logging(web("app")))
			log := w.run(migration()).Log
			return reading(w, func(ctx context.Context, c *awsecs.Client) (any, error) {
				config, text := w.Config(), new(strings.Builder)
				config.HTTPClient = c.Options().HTTPClient
				err := tasklogs.Copy(ctx, cloudwatchlogs.NewFromConfig(config), log, text)
				return text.String(), err
			})
		},
		"list services": func(w world) contract.Scenario {
			w.running(1)
			return reading(w, func(ctx context.Context, c *awsecs.Client) (any, error) { return ecs.ListServices(ctx, c, "") })
		},
	}}.Run(t)
}

// reading makes a scenario of a function that only reads. Whatever goes wrong, it must give all the facts, or say what it lacks.
func reading(w world, read func(context.Context, *awsecs.Client) (any, error)) contract.Scenario {
	return contract.Scenario{Call: func(ctx context.Context, _ *ensure.Options) (ensure.Result, error) {
		facts, err := read(ctx, w.proxied)
		if status, _ := facts.(ecs.ServiceStatus); err == nil && len(status.Warnings) == 0 {
			want, err := read(w.Context(), w.client)
			require.NoError(w, err)
			assert.JSONEq(w, string(must(json.Marshal(want))), string(must(json.Marshal(facts))))
		}
		return ensure.Report{Action: ensure.Unchanged}, err
	}}
}
