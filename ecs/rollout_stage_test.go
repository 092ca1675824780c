package ecs_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ecs/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/ecs"
	"github.com/ensure/ensure/ecs/ecstest"
)

const (
	blueGreen = "strategy: BLUE_GREEN, bakeTimeInMinutes: 30"
	paused    = blueGreen + ", lifecycleHooks: [{targetType: PAUSE, lifecycleStages: [POST_TEST_TRAFFIC_SHIFT]}]"
	afterTest = types.ServiceDeploymentLifecycleStagePostTestTrafficShift
)

// staged returns a release of the image "new" that goes through its lifecycle stages.
func (f *fixture) staged(configuration string, until types.ServiceDeploymentLifecycleStage) ecs.DeploySpec {
	f.SetRollout(ecstest.Rollout{Image: "new", Staged: true})
	return ecs.DeploySpec{TaskDefinition: web("new"), Service: webService(f, "deploymentConfiguration: {"+configuration+"}"), Until: until}
}

func (f *fixture) wait(wait ecs.ServiceWait) ecs.ServiceResult {
	f.Helper()
	result, err := ecs.WaitForService(f.Context(), f.client, wait, nil)
	require.NoError(f, err)
	return result
}

func (f *fixture) resume(hook string) ecs.ServiceResult {
	f.Helper()
	result, err := ecs.ContinueDeployment(f.Context(), f.client, ecs.DeploymentContinuation{Name: "web", HookID: hook}, nil)
	require.NoError(f, err)
	return result
}

func TestWaitReportsStagesAndEndsAtTheChosenOne(t *testing.T) {
	withRelease(t, func(t *testing.T, f *fixture) {
		var seen strings.Builder
		spec, start := f.staged(blueGreen, types.ServiceDeploymentLifecycleStageBakeTime), time.Now()
		spec.Timeout = 5 * time.Minute
		result, err := ecs.Deploy(t.Context(), f.client, spec, &ensure.Options{OnEvent: func(e ensure.Event) { seen.WriteString(e.Status) }})
		require.NoError(t, err)
		assert.Equal(t, types.ServiceDeploymentLifecycleStageBakeTime, result.Stage)
		assert.Empty(t, result.Warnings, "the limit need not cover the bake time")
		assert.Contains(t, seen.String(), "its stage is TEST_TRAFFIC_SHIFT")

		assert.Equal(t, result.Stage, f.wait(ecs.ServiceWait{Name: "web", Until: afterTest}).Stage, "a stage that has passed ends the wait too")
		assert.Less(t, time.Since(start), 5*time.Minute)

		end := f.wait(ecs.ServiceWait{Name: "web", Until: "bake_time"})
		assert.Empty(t, end.Stage)
		assert.Contains(t, end.Warnings[0], "not a known stage")
		assert.Greater(t, time.Since(start), 30*time.Minute)
	})
}

func TestPausedDeploymentIsContinued(t *testing.T) {
	withRelease(t, func(t *testing.T, f *fixture) {
		result := f.deploy(f.staged(paused, afterTest))
		require.NotEmpty(t, result.HookID)

		_, err := ecs.WaitForService(t.Context(), f.client, ecs.ServiceWait{Name: "web", Timeout: time.Hour}, nil)
		require.ErrorIs(t, err, context.DeadlineExceeded)
		require.ErrorContains(t, err, "hook "+result.HookID+" has paused it until ContinueDeployment")

		assert.Contains(t, f.resume("other").Warnings[0], "paused by hook "+result.HookID)
		assert.Equal(t, []string{`~ deployment: "paused at POST_TEST_TRAFFIC_SHIFT" -> "continued"`}, changes(f.resume(result.HookID).Report))
		again := f.resume(result.HookID)
		assert.False(t, again.Changed())
		assert.Equal(t, []string{"nothing is continued: the service has no paused deployment"}, again.Warnings)
		assert.Len(t, f.wait(ecs.ServiceWait{Name: "web", DeploymentID: again.DeploymentID}).Service.Deployments, 1)
	})
}

func TestPausedDeploymentIsRolledBack(t *testing.T) {
	withRelease(t, func(t *testing.T, f *fixture) {
		f.deploy(f.staged(paused, afterTest))
		f.rollBack(goBack)
		assert.Equal(t, "web:1", f.running())
	})
}

func TestLinearDeploymentPausesBeforeEachShift(t *testing.T) {
	withRelease(t, func(t *testing.T, f *fixture) {
		const before = "PRE_PRODUCTION_TRAFFIC_SHIFT"
		hook := f.deploy(f.staged("strategy: LINEAR, bakeTimeInMinutes: 1, linearConfiguration: {stepPercent: 25, stepBakeTimeInMinutes: 0}, "+
			"lifecycleHooks: [{targetType: PAUSE, lifecycleStages: ["+before+"]}]", before)).HookID
		pauses := 0
		for ; hook != ""; pauses++ {
			f.Inject(ecstest.Fault{Operation: "ContinueServiceDeployment", AfterActing: true}) // the retry must not end the next pause
			require.True(t, f.resume("").Changed())
			hook = f.wait(ecs.ServiceWait{Name: "web", Until: before}).HookID
		}
		assert.Equal(t, 4, pauses)
	})
}

func TestRollbackIsToldFromTheRecord(t *testing.T) {
	const alarms = "alarms: {enable: true, rollback: true, alarmNames: [errors]}"
	for _, c := range []struct {
		configuration string
		outcome       ecstest.Outcome
		cause         string
	}{
		{alarms, ecstest.RollBackByAlarm, "one or more active alarms (errors)"},
		{blueGreen + ", " + alarms, ecstest.RollBackByAlarm, "one or more active alarms (errors)"},
		{blueGreen, ecstest.RollBackByHook, "lifecycle hook(s) failed"},
	} {
		for _, denied := range []bool{false, true} {
			withRelease(t, func(t *testing.T, f *fixture) {
				spec, cause := f.staged(c.configuration, ""), c.cause
				spec.RollBack = true
				f.SetRollout(ecstest.Rollout{Image: "new", Outcome: c.outcome, Reads: 2})
				if denied {
					f.deny("ListServiceDeployments", "DescribeServiceDeployments")
					cause = "allow ecs:ListServiceDeployments"
				}
				f.ResetCalls()
				assert.False(t, f.failsToDeploy(spec, ensure.ErrRolloutFailed, "rolled back", cause).RolledBack)
				assert.Equal(t, 1, f.countRequests()["UpdateService"], "the rollback is left to ECS")
			})
		}
	}
}

func TestOnlyUntilNeedsTheRightToReadRecords(t *testing.T) {
	withRelease(t, func(t *testing.T, f *fixture) {
		f.deny("DescribeServiceDeployments")
		_, err := ecs.Deploy(t.Context(), f.client, f.staged(blueGreen, types.ServiceDeploymentLifecycleStageBakeTime), nil)
		requireKind(t, err, nil, "until: the stage is read with ecs:DescribeServiceDeployments")

		f.ResetCalls()
		f.wait(ecs.ServiceWait{Name: "web"})
		assert.Equal(t, 1, f.countRequests()["DescribeServiceDeployments"])
	})
}
