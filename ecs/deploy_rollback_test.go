package ecs_test

import (
	"context"
	"slices"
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

func TestRollBack(t *testing.T) {
	for outcome, kind := range map[ecstest.Outcome]error{ecstest.Fail: ensure.ErrRolloutFailed, ecstest.Hang: context.DeadlineExceeded} {
		withRelease(t, func(t *testing.T, f *fixture) {
			f.SetRollout(ecstest.Rollout{Image: "bad", Outcome: outcome})
			f.SetRollout(ecstest.Rollout{Image: "worse", Outcome: outcome})
			spec := release("bad")
			spec.Timeout, spec.RollBack = time.Minute, true
			result := f.failsToDeploy(spec, kind, "it has been rolled back to web:1")
			assert.True(t, result.RolledBack)
			assert.True(t, result.Recovered)
			assert.Contains(t, changes(result.Report), `~ rollback.taskDefinition: "web:2" -> "web:1"`)
			assert.Len(t, f.describe().Deployments, 1, "it waits for the rollback")

			// A rerun after a crash, and a failure on top of a failure, go back to what last worked.
			for _, image := range []string{"bad", "worse"} {
				crashed := release("bad")
				crashed.NoWait, crashed.TaskDefinition.ReuseOlder = true, true
				f.deploy(crashed)
				spec.TaskDefinition = web(image)
				assert.Equal(t, ensure.Updated, f.failsToDeploy(spec, kind, "rolled back to web:1").Action)
			}
		})
	}
}

func TestRollBackThatCannotBeMade(t *testing.T) {
	withECS(t, func(t *testing.T, f *fixture) {
		f.SetRollout(ecstest.Rollout{Image: "bad", Outcome: ecstest.Fail})
		spec := release("bad")
		spec.RollBack = true
		f.failsToDeploy(spec, ensure.ErrRolloutFailed, "no earlier revision")

		f.deploy(release("good"))
		f.SetRollout(ecstest.Rollout{Outcome: ecstest.Fail})
		assert.False(t, f.failsToDeploy(spec, ensure.ErrRolloutFailed, "the rollback to web:2 did not succeed either").Recovered)

		f.deregister("web", 2)
		f.before("ListTasks", func() { f.Inject(ecstest.Fault{Operation: "RegisterTaskDefinition", Code: "AccessDeniedException"}) })
		assert.False(t, f.failsToDeploy(spec, ensure.ErrRolloutFailed, "the rollback: operation error ECS: RegisterTaskDefinition").RolledBack)
	})
}

func TestNoRollBackOnceTheContextHasEnded(t *testing.T) {
	withRelease(t, func(t *testing.T, f *fixture) {
		f.SetRollout(ecstest.Rollout{Image: "bad", Outcome: ecstest.Hang})
		spec := release("bad")
		spec.RollBack, spec.Timeout = true, time.Hour
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		_, err := ecs.Deploy(ctx, f.client, spec, nil)
		require.ErrorIs(t, err, context.DeadlineExceeded)
		require.ErrorContains(t, err, "0 of 4 tasks running")
		assert.Equal(t, "web:2", f.running())
	})
}

func guarded(image string) ecs.DeploySpec {
	spec := release(image)
	spec.RollBack, spec.Timeout = true, 90*time.Second
	return spec
}

func TestHealthyReleaseIsNeverRolledBack(t *testing.T) {
	for name, trouble := range map[string]func(*fixture){
		"ECS cannot be reached for a while": func(f *fixture) { f.Inject(ecstest.Fault{Operation: "DescribeServices", Times: 25}) },
		"autoscaling gets in first":         func(f *fixture) { f.service(ecs.ServiceSpec{Name: "web", DesiredCount: new(8)}) },
		"it completes just after the last look": func(f *fixture) {
			f.SetRollout(ecstest.Rollout{Outcome: ecstest.Hang})
			f.before("ListTasks", func() { f.SetRollout(ecstest.Rollout{}) })
		},
	} {
		withRelease(t, func(t *testing.T, f *fixture) {
			spec := guarded("better")
			spec.Service.DesiredCount = new(6)
			f.before("UpdateService", func() { f.before("DescribeServices", func() { trouble(f) }) })
			assert.False(t, f.deploy(spec).RolledBack, name)
			assert.Equal(t, "web:2", f.running(), name)
		})
	}
}

func TestRollbackSparesAHotfixAndSeesThroughStaleReads(t *testing.T) {
	withRelease(t, func(t *testing.T, f *fixture) {
		f.SetRollout(ecstest.Rollout{Image: "bad", Outcome: ecstest.Fail})
		f.before("ListTasks", func() {
			f.Inject(ecstest.Fault{Operation: "UpdateService", Code: "ThrottlingException"})
			f.before("UpdateService", func() { f.before("DescribeServices", func() { f.deploy(release("hotfix")) }) })
		})
		f.failsToDeploy(guarded("bad"), ensure.ErrRolloutFailed, "did not roll it back")
		assert.Equal(t, "web:3", f.running())

		f.Lag(4)
		f.before("ListTasks", func() { f.Inject(ecstest.Fault{Operation: "UpdateService", AfterActing: true}) })
		assert.True(t, f.failsToDeploy(guarded("bad"), ensure.ErrRolloutFailed, "rolled back to web:3").Recovered)
		assert.Equal(t, "web:3", f.running())
	})
}

func TestRollbackIsLeftToECSOnlyForAWhile(t *testing.T) {
	withRelease(t, func(t *testing.T, f *fixture) {
		f.SetRollout(ecstest.Rollout{Image: "bad", Outcome: ecstest.Fail})
		spec, start := guarded("bad"), time.Now()
		spec.Service.DeploymentConfiguration = &types.DeploymentConfiguration{DeploymentCircuitBreaker: &types.DeploymentCircuitBreaker{Enable: true, Rollback: true}}
		f.failsToDeploy(spec, ensure.ErrRolloutFailed, "it has been rolled back to web:1")
		assert.Greater(t, time.Since(start), time.Minute, "on the fake clock")
	})
}

func TestNoRollbackToARevisionThatNeverRan(t *testing.T) {
	withECS(t, func(_ *testing.T, f *fixture) {
		f.SetRollout(ecstest.Rollout{Outcome: ecstest.Hang})
		f.failsToDeploy(guarded("first"), context.DeadlineExceeded, "no earlier revision")
		f.failsToDeploy(guarded("fix"), context.DeadlineExceeded, "no earlier revision")
	})
}

func TestTimeoutDoesNotRollBackADeploymentThatAnotherCallerStarted(t *testing.T) {
	withRelease(t, func(t *testing.T, f *fixture) {
		f.SetRollout(ecstest.Rollout{Image: "slow", Outcome: ecstest.Hang})
		f.after("UpdateService", func() {
			_, err := ecs.RestartService(t.Context(), f.client, ecs.ServiceRestart{Name: "web"}, nil)
			require.NoError(t, err)
		})
		assert.False(t, f.failsToDeploy(guarded("slow"), context.DeadlineExceeded, "another caller started this deployment").RolledBack)
		assert.Equal(t, "web:2", f.running())
	})
}

func TestRollbackCopyHasTheTagsOfItsOriginal(t *testing.T) {
	withECS(t, func(t *testing.T, f *fixture) {
		good, bad := release("good"), guarded("bad")
		good.TaskDefinition.Tags, bad.TaskDefinition.Tags = map[string]string{"commit": "good"}, map[string]string{"commit": "bad", "new": "1"}
		f.deploy(good)
		f.SetRollout(ecstest.Rollout{Image: "bad", Outcome: ecstest.Fail})
		f.before("ListTasks", func() { f.deregister("web", 1) })
		f.failsToDeploy(bad, ensure.ErrRolloutFailed, "rolled back to web:3")

		copied, err := f.client.DescribeTaskDefinition(t.Context(), &awsecs.DescribeTaskDefinitionInput{
			TaskDefinition: new("web:3"), Include: []types.TaskDefinitionField{types.TaskDefinitionFieldTags},
		})
		require.NoError(t, err)
		assert.Equal(t, []types.Tag{{Key: new("commit"), Value: new("good")}}, copied.Tags)
	})
}

func TestUpdateThatECSRolledBackIsNotSentAgain(t *testing.T) {
	withRelease(t, func(t *testing.T, f *fixture) {
		f.SetRollout(ecstest.Rollout{Image: "bad", Outcome: ecstest.RollBack})
		f.definition(web("bad"))
		f.Inject(ecstest.Fault{Operation: "TagResource", Code: "ThrottlingException", Times: 3})
		f.ResetCalls()
		_, err := ecs.EnsureService(t.Context(), f.client, ecs.ServiceSpec{Name: "web", TaskDefinition: "web:2", Tags: map[string]string{"a": "1"}}, nil)
		requireKind(t, err, ensure.ErrConflict, "is not sent again")
		assert.Len(t, slices.DeleteFunc(f.writes(), func(call ecstest.Call) bool { return call.Operation != "UpdateService" }), 1)
	})
}
