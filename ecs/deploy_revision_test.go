package ecs_test

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/ecs"
	"github.com/ensure/ensure/ecs/ecstest"
)

// planAndDeploy checks that a dry run has the changes of the real run, and returns them.
func (f *fixture) planAndDeploy(spec ecs.DeploySpec) []string {
	f.Helper()
	plan, err := ecs.Deploy(f.Context(), f.client, spec, dryRun)
	require.NoError(f, err)
	assert.Equal(f, plan.Changes, f.deploy(spec).Changes)
	return changes(plan.Report)
}

func TestDeployShowsWhatChangesForTheRunningService(t *testing.T) {
	admin := func(image string) ecs.DeploySpec {
		spec := release(image)
		spec.TaskDefinition.TaskRoleARN = "admin"
		return spec
	}
	const role, toNew = `+ taskDefinition.taskRoleArn: "admin"`, `~ service.taskDefinition: "web:1" -> "web (new revision)"`
	const image = `~ taskDefinition.containers[web].image: "good" -> "better"`
	for name, c := range map[string]struct {
		spec ecs.DeploySpec
		want []string
	}{
		"the newest revision":   {admin("good"), []string{role, `~ service.taskDefinition: "web:1" -> "web:2"`}},
		"a new revision":        {admin("better"), []string{image, role, toNew}},
		"without the role":      {release("better"), []string{image, toNew}},
		"a copy of the running": {release("good"), []string{`+ taskDefinition.revision: "web (new revision)"`, toNew}},
	} {
		t.Run(name, func(t *testing.T) {
			withRelease(t, func(t *testing.T, f *fixture) {
				f.definition(admin("good").TaskDefinition)
				assert.Equal(t, c.want, f.planAndDeploy(c.spec))
			})
		})
	}
	for _, outcome := range []ecstest.Outcome{ecstest.RollBack, ecstest.Fail} {
		withRelease(t, func(t *testing.T, f *fixture) {
			f.SetRollout(ecstest.Rollout{Image: "bad", Outcome: outcome})
			f.failsToDeploy(admin("bad"), ensure.ErrRolloutFailed)
			assert.Equal(t, []string{image, role}, f.planAndDeploy(admin("better"))[:2], outcome)
		})
	}
	withRelease(t, func(t *testing.T, f *fixture) {
		f.SetRollout(ecstest.Rollout{Image: "bad", Outcome: ecstest.Hang})
		f.failsToDeploy(admin("bad"), context.DeadlineExceeded)
		assert.Equal(t, []string{image, role}, f.planAndDeploy(admin("better"))[:2], "a rollout that never ran a task")
	})
}

func TestReuseOlderPrefersTheRunningRevision(t *testing.T) {
	withRelease(t, func(t *testing.T, f *fixture) {
		for _, image := range []string{"other", "good"} {
			f.definition(web(image))
		}
		spec := release("good")
		spec.TaskDefinition.ReuseOlder = true
		assert.Equal(t, []string{"DescribeServices", "DescribeTaskDefinition"}, f.requests(func() {
			result := f.deploy(spec)
			assert.Equal(t, ensure.Unchanged, result.Action)
			assert.Equal(t, 1, result.Revision)
		}))
		assert.Equal(t, []string{`~ service.taskDefinition: "web:1" -> "web:3"`}, f.planAndDeploy(release("good")), "without ReuseOlder")

		f.deregister("web", 3)
		assert.Equal(t, 1, f.deploy(spec).Revision, "only an ACTIVE revision is reused")
	})
}

func TestDeployRequests(t *testing.T) {
	withECS(t, func(t *testing.T, f *fixture) {
		f.deploy(release("good"))
		assert.Equal(t, []string{
			"DescribeTaskDefinition", "DescribeServices", "RegisterTaskDefinition", "DescribeServices", "UpdateService", "DescribeServices",
		}, f.requests(func() { f.deploy(release("better")) }))

		f.definition(web("best"))
		assert.Equal(t, []string{"DescribeTaskDefinition", "DescribeServices", "DescribeTaskDefinition", "UpdateService", "DescribeServices"},
			f.requests(func() { f.deploy(release("best")) }))
	})
}

func TestFiveCallersDeployTheSameSpec(t *testing.T) {
	withRelease(t, func(t *testing.T, f *fixture) {
		// All read before any writes, at both stages.
		f.intercept = func(operation string) string {
			if operation == "RegisterTaskDefinition" || operation == "UpdateService" {
				time.Sleep(time.Second)
			}
			return ""
		}
		var callers sync.WaitGroup
		results := make([]ecs.DeployResult, 5)
		for i := range results {
			callers.Go(func() {
				var err error
				results[i], err = ecs.Deploy(t.Context(), f.client, guarded("better"), nil)
				assert.NoError(t, err)
			})
		}
		callers.Wait()
		live := f.describe()
		for _, result := range results {
			assert.Equal(t, *live.TaskDefinition, result.TaskDefinitionARN)
			assert.Equal(t, *live.Deployments[0].Id, result.DeploymentID)
		}
		assert.Equal(t, ensure.Unchanged, f.deploy(release("better")).Action)
	})
}

func TestDeployKeepsTheSameContentThatARivalDeployedFirst(t *testing.T) {
	withRelease(t, func(t *testing.T, f *fixture) {
		f.after("RegisterTaskDefinition", func() {
			copied := release("better")
			copied.TaskDefinition.Revision = 3
			f.deploy(copied)
			f.ResetCalls()
		})
		assert.Equal(t, 3, f.deploy(release("better")).Revision)
		assert.Empty(t, f.writes())
	})
}

func TestOnlyTheSameContentSupersedesWithSuccess(t *testing.T) {
	restart := func(f *fixture) string {
		result, err := ecs.RestartService(f.Context(), f.client, ecs.ServiceRestart{Name: "web"}, nil)
		require.NoError(f, err)
		return result.DeploymentID
	}
	withRelease(t, func(t *testing.T, f *fixture) {
		first, second := restart(f), restart(f)
		result, err := ecs.WaitForService(t.Context(), f.client, ecs.ServiceWait{Name: "web", DeploymentID: first}, nil)
		require.NoError(t, err)
		assert.Equal(t, second, result.DeploymentID)

		spec := release("better")
		spec.Service = webService(t, "serviceRegistries: [{registryArn: ours}]")
		f.after("UpdateService", func() { f.service(webService(t, "serviceRegistries: []")) })
		f.failsToDeploy(spec, ensure.ErrRolloutFailed, "superseded")

		f.SetRollout(ecstest.Rollout{Image: "bad", Outcome: ecstest.Fail})
		f.after("UpdateService", func() { restart(f) })
		f.failsToDeploy(release("bad"), ensure.ErrRolloutFailed, "has failed")
	})
}

func TestDefaultLimitCoversBakeTimeAndSteps(t *testing.T) {
	for configuration, takes := range map[string]time.Duration{
		"strategy: BLUE_GREEN, bakeTimeInMinutes: 30": 30 * time.Minute,
		"strategy: CANARY, bakeTimeInMinutes: 5":      15 * time.Minute,
		"strategy: LINEAR":                            54 * time.Minute,
		"strategy: LINEAR, linearConfiguration: {stepPercent: 30, stepBakeTimeInMinutes: 10}": 30 * time.Minute,
	} {
		t.Run(configuration, func(t *testing.T) {
			withRelease(t, func(t *testing.T, f *fixture) {
				f.service(webService(t, "deploymentConfiguration: {"+configuration+"}"))
				f.SetRollout(ecstest.Rollout{Image: "better", Outcome: ecstest.Hang})
				time.AfterFunc(takes+9*time.Minute, func() { f.SetRollout(ecstest.Rollout{}) })
				spec := release("better")
				spec.RollBack = true
				result := f.deploy(spec)
				assert.False(t, result.RolledBack)
				assert.Empty(t, result.Warnings)

				f.SetRollout(ecstest.Rollout{Outcome: ecstest.Hang})
				f.service(webService(t, onEC2))
				start := time.Now()
				_, err := ecs.WaitForService(t.Context(), f.client, ecs.ServiceWait{Name: "web"}, nil)
				require.ErrorIs(t, err, context.DeadlineExceeded)
				assert.Equal(t, takes+10*time.Minute, time.Since(start), "on the fake clock")
			})
		})
	}
}

func TestOnlyAHealthyDeploymentGetsTheTimeOfPauseHooks(t *testing.T) {
	for rollout, limit := range map[*ecstest.Rollout]time.Duration{{Reads: 1e6}: 30 * time.Minute, {Outcome: ecstest.Hang}: 10 * time.Minute} {
		withRelease(t, func(t *testing.T, f *fixture) {
			f.SetRollout(*rollout)
			spec, start := release("better"), time.Now()
			spec.Service = webService(t, "deploymentConfiguration: {lifecycleHooks: "+
				"[{targetType: PAUSE, lifecycleStages: [POST_SCALE_UP], timeoutConfiguration: {timeoutInMinutes: 20}}]}")
			f.failsToDeploy(spec, context.DeadlineExceeded)
			assert.Equal(t, limit, time.Since(start), "on the fake clock")
		})
	}
}

func TestLimitBelowTheBakeTimeIsAWarning(t *testing.T) {
	withRelease(t, func(t *testing.T, f *fixture) {
		spec := guarded("better")
		spec.Service = webService(t, "deploymentConfiguration: {strategy: BLUE_GREEN, bakeTimeInMinutes: 30}")
		plan, err := ecs.Deploy(t.Context(), f.client, spec, dryRun)
		require.NoError(t, err)
		require.Len(t, plan.Warnings, 1)
		assert.Contains(t, plan.Warnings[0], "Timeout is 1m30s, but bake time and traffic steps alone take 30m0s")
		assert.Equal(t, plan.Warnings, f.deploy(spec).Warnings)
		assert.Empty(t, f.deploy(spec).Warnings, "there is no rollout to wait for")

		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		plan, err = ecs.Deploy(ctx, f.client, release("best"), dryRun)
		require.NoError(t, err)
		assert.Contains(t, plan.Diff(), "the context's deadline")

		f.SetRollout(ecstest.Rollout{Outcome: ecstest.Hang})
		f.service(webService(t, onEC2))
		waiting, err := ecs.WaitForService(t.Context(), f.client, ecs.ServiceWait{Name: "web", Timeout: time.Minute}, dryRun)
		require.NoError(t, err)
		assert.Contains(t, waiting.Diff(), "alone take 30m0s")
	})
}

func TestRollBackToADeregisteredRevision(t *testing.T) {
	for name, trouble := range map[string]func(*fixture){
		"before the call": func(f *fixture) { f.deregister("web", 1) },
		"just before the rollback": func(f *fixture) {
			f.before("ListTasks", func() { f.before("UpdateService", func() { f.deregister("web", 1) }) })
		},
		"and the copy's reply is lost": func(f *fixture) {
			f.deregister("web", 1)
			f.before("ListTasks", func() { f.Inject(ecstest.Fault{Operation: "RegisterTaskDefinition", AfterActing: true}) })
		},
	} {
		t.Run(name, func(t *testing.T) {
			withRelease(t, func(t *testing.T, f *fixture) {
				f.SetRollout(ecstest.Rollout{Image: "bad", Outcome: ecstest.Fail})
				trouble(f)
				result := f.failsToDeploy(guarded("bad"), ensure.ErrRolloutFailed, "rolled back to web:3")
				assert.True(t, result.Recovered)
				assert.Equal(t, 2, result.Revision)
				assert.Subset(t, changes(result.Report), []string{`+ rollback.copyOf: "web:1"`, `~ rollback.taskDefinition: "web:2" -> "web:3"`})
				assert.Equal(t, ensure.Unchanged, f.deploy(release("good")).Action)
			})
		})
	}
}

func TestDeployRegistersAgainIfItsRevisionIsPruned(t *testing.T) {
	withRelease(t, func(t *testing.T, f *fixture) {
		f.definition(web("better"))
		f.before("UpdateService", func() { f.deregister("web", 2) })
		assert.Equal(t, []string{
			`~ taskDefinition.containers[web].image: "good" -> "better"`, `~ service.taskDefinition: "web:1" -> "web (new revision)"`,
		}, changes(f.deploy(release("better")).Report))
		assert.Equal(t, "web:3", f.running())
	})
}

func TestDeployRegistersNothingIfARivalHasJustDeployedTheSame(t *testing.T) {
	withRelease(t, func(t *testing.T, f *fixture) {
		f.before("DescribeServices", func() { f.deploy(release("better")) })
		assert.Equal(t, ensure.Unchanged, f.deploy(release("better")).Action)
	})
}
