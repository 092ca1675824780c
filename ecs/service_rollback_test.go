package ecs_test

import (
	"testing"
	"time"

	awsecs "github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/ecs"
	"github.com/ensure/ensure/ecs/ecstest"
)

var goBack = ecs.ServiceRollback{Name: "web"}

// rollBack also requires that a dry run gives the same changes.
func (f *fixture) rollBack(spec ecs.ServiceRollback) ecs.ServiceResult {
	f.Helper()
	f.ResetCalls()
	plan, err := ecs.RollBackService(f.Context(), f.client, spec, dryRun)
	require.NoError(f, err)
	require.Empty(f, f.writes())
	result, err := ecs.RollBackService(f.Context(), f.client, spec, nil)
	require.NoError(f, err)
	assert.Equal(f, plan.Changes, result.Changes)
	return result
}

// start begins a deployment with an outcome, and does not wait for it.
func (f *fixture) start(spec ecs.DeploySpec, outcome ecstest.Outcome) ecs.DeployResult {
	f.Helper()
	f.SetRollout(ecstest.Rollout{Image: *spec.TaskDefinition.Containers[0].Image, Outcome: outcome})
	spec.NoWait = true
	return f.deploy(spec)
}

func (f *fixture) deny(operations ...string) {
	for _, operation := range operations {
		f.Inject(ecstest.Fault{Operation: operation, Code: "AccessDeniedException", Times: -1})
	}
}

func TestRollbackSkipsRevisionsThatNeverRan(t *testing.T) {
	withRelease(t, func(t *testing.T, f *fixture) {
		f.definition(web("undeployed"))
		f.start(release("failed"), ecstest.Fail)
		f.describe()
		idle := release("idle")
		idle.Service.DesiredCount = new(0)
		f.deploy(idle)
		f.deploy(release("buggy"))

		result := f.rollBack(goBack)
		assert.Equal(t, []string{`~ taskDefinition.containers[web].image: "buggy" -> "good"`, `~ service.taskDefinition: "web:5" -> "web:1"`}, changes(result.Report))
		assert.Equal(t, []string{"UpdateService"}, f.writeNames())
		assert.Equal(t, int32(4), result.Service.RunningCount)
		assert.Equal(t, *f.describe().Deployments[0].Id, result.DeploymentID)
	})
}

func TestRollbackKnowsARevisionThatWasScaledUpLater(t *testing.T) {
	withECS(t, func(t *testing.T, f *fixture) {
		idle := release("good")
		idle.Service.DesiredCount = new(0)
		f.deploy(idle)
		f.deploy(release("good"))
		f.deploy(release("buggy"))
		f.rollBack(goBack)
		assert.Equal(t, "web:1", f.running())
	})
}

func TestRollbackFromARevisionIsIdempotent(t *testing.T) {
	withRelease(t, func(t *testing.T, f *fixture) {
		spec := ecs.ServiceRollback{Name: "web", From: f.deploy(release("buggy")).TaskDefinitionARN}
		assert.True(t, f.rollBack(spec).Changed())
		again := f.rollBack(spec)
		assert.False(t, again.Changed())
		assert.Equal(t, []string{"nothing is rolled back: the service is on web:1, not web:2"}, again.Warnings)

		assert.True(t, f.rollBack(ecs.ServiceRollback{Name: "web", To: "web:2"}).Changed())
		assert.False(t, f.rollBack(ecs.ServiceRollback{Name: "web", To: "web:2"}).Changed())
	})
}

func TestRollbackStopsADeploymentThroughECS(t *testing.T) {
	for _, to := range []string{"", "web:1"} {
		withRelease(t, func(t *testing.T, f *fixture) {
			spec := release("stuck")
			spec.Service.ServiceRegistries = webService(t, "serviceRegistries: [{registryArn: arn}]").ServiceRegistries
			stuck := f.start(spec, ecstest.Hang)

			result := f.rollBack(ecs.ServiceRollback{Name: "web", To: to})
			assert.Equal(t, []string{"StopServiceDeployment"}, f.writeNames())
			assert.Equal(t, []string{
				`~ taskDefinition.containers[web].image: "stuck" -> "good"`, `- service.serviceRegistries[arn]`,
				`~ service.taskDefinition: "web:2" -> "web:1"`, `~ service.deployment: "in progress" -> "rolled back"`,
			}, changes(result.Report))
			assert.Len(t, result.Service.Deployments, 1, "it waits for the rollback")
			assert.NotEqual(t, stuck.DeploymentID, result.DeploymentID)

			_, err := ecs.WaitForService(t.Context(), f.client, ecs.ServiceWait{Name: "web", DeploymentID: stuck.DeploymentID}, nil)
			requireKind(t, err, ensure.ErrRolloutFailed, "ROLLBACK_SUCCESSFUL", "rolled back by user")
		})
	}
}

func TestRollbackToAnotherRevisionSupersedesTheDeployment(t *testing.T) {
	withRelease(t, func(t *testing.T, f *fixture) {
		f.deploy(release("second"))
		f.start(release("stuck"), ecstest.Hang)
		f.rollBack(ecs.ServiceRollback{Name: "web", To: "web:1"})
		assert.Equal(t, []string{"UpdateService"}, f.writeNames())
		assert.Equal(t, "web:1", f.running())
	})
}

func TestRollbackThatHasBegunIsOnlyAwaited(t *testing.T) {
	withRelease(t, func(t *testing.T, f *fixture) {
		f.deploy(release("second"))
		f.SetRollout(ecstest.Rollout{Image: "second", Duration: time.Minute})
		f.start(release("stuck"), ecstest.Hang)
		first := f.rollBack(ecs.ServiceRollback{Name: "web", NoWait: true})
		assert.Len(t, first.Service.Deployments, 2)
		assert.Equal(t, "web:2", f.running())

		second := f.rollBack(goBack)
		assert.False(t, second.Changed())
		assert.Len(t, second.Service.Deployments, 1)

		assert.Contains(t, f.rollBack(goBack).Warnings[0], "rolled back already, so this goes back further")
		assert.Equal(t, "web:1", f.running())
	})
}

func TestRollbackOfADeploymentThatEndsFirst(t *testing.T) {
	withRelease(t, func(t *testing.T, f *fixture) {
		f.start(release("slow"), ecstest.Hang)
		f.before("StopServiceDeployment", func() {
			f.SetRollout(ecstest.Rollout{Image: "slow"})
			f.describe()
		})
		result, err := ecs.RollBackService(t.Context(), f.client, goBack, nil)
		require.NoError(t, err)
		assert.NotContains(t, result.Diff(), "rolled back")
		assert.Equal(t, "web:1", f.running())
	})
}

func TestRollbackToADeregisteredRevisionUsesACopy(t *testing.T) {
	withRelease(t, func(t *testing.T, f *fixture) {
		buggy := release("buggy")
		buggy.TaskDefinition.Tags = map[string]string{"commit": "bad"}
		f.deploy(buggy)
		f.deregister("web", 1)
		assert.Contains(t, f.rollBack(goBack).Warnings[0], "web:1 has been deregistered")
		assert.Equal(t, "web:3", f.running())
		assert.Empty(t, f.tagsOf("web:3"))
		assert.False(t, f.rollBack(ecs.ServiceRollback{Name: "web", To: "web:1"}).Changed())
	})
}

func TestRollbackYieldsToANewerDeployment(t *testing.T) {
	withRelease(t, func(t *testing.T, f *fixture) {
		f.deploy(release("buggy"))
		f.before("DescribeServiceRevisions", func() { f.deploy(release("fixed")) })
		_, err := ecs.RollBackService(t.Context(), f.client, goBack, nil)
		requireKind(t, err, ensure.ErrConflict, "web:3")
		assert.Equal(t, "web:3", f.running())
	})
}

func TestRollbackDoesNotGoForwardOnAStaleRead(t *testing.T) {
	withRelease(t, func(t *testing.T, f *fixture) {
		f.deploy(release("second"))
		f.before("ListServiceDeployments", func() { f.deploy(release("buggy")) })
		_, err := ecs.RollBackService(t.Context(), f.client, goBack, nil)
		require.NoError(t, err)
		assert.Equal(t, "web:2", f.running())
	})
}

func TestRollbackJustAfterADeploymentIsNotFooledByStaleReads(t *testing.T) {
	for lag := range 4 {
		for _, spec := range []ecs.ServiceRollback{goBack, {Name: "web", From: "web:3"}, {Name: "web", To: "web:2"}} {
			withRelease(t, func(t *testing.T, f *fixture) {
				f.deploy(release("second"))
				f.definition(web("stuck"))
				f.Lag(lag)
				f.start(release("stuck"), ecstest.Hang)
				result, err := ecs.RollBackService(t.Context(), f.client, spec, nil)
				require.NoError(t, err)
				assert.Contains(t, changes(result.Report), `~ service.taskDefinition: "web:3" -> "web:2"`)
			})
		}
	}
}

func TestRollbackFromARevisionLeavesItDuringARestart(t *testing.T) {
	withRelease(t, func(t *testing.T, f *fixture) {
		f.deploy(release("buggy"))
		f.SetRollout(ecstest.Rollout{Image: "buggy", Duration: time.Hour})
		require.NoError(t, second(ecs.RestartService(t.Context(), f.client, ecs.ServiceRestart{Name: "web"}, nil)))
		f.rollBack(ecs.ServiceRollback{Name: "web", From: "web:2"})
		assert.Equal(t, "web:1", f.running())
	})
}

func TestRollbackAfterARollbackWarns(t *testing.T) {
	withRelease(t, func(t *testing.T, f *fixture) {
		f.deploy(release("second"))
		f.SetRollout(ecstest.Rollout{Image: "bad", Outcome: ecstest.Fail})
		bad := release("bad")
		bad.RollBack = true
		f.failsToDeploy(bad, ensure.ErrRolloutFailed)
		assert.Contains(t, f.rollBack(goBack).Warnings[0], "goes back further")
		assert.Contains(t, f.rollBack(goBack).Warnings[0], "web:2 is newer than web:1")
	})
}

func TestRollbackDoesNotLeaveADeregisteredRevisionToECS(t *testing.T) {
	withRelease(t, func(t *testing.T, f *fixture) {
		f.start(release("stuck"), ecstest.Hang)
		f.deregister("web", 1)
		f.rollBack(goBack)
		assert.Equal(t, []string{"RegisterTaskDefinition", "UpdateService"}, f.writeNames())
	})
}

func TestRollbackAfterTheRecordOfTheGoodRevisionHasExpired(t *testing.T) {
	withRelease(t, func(t *testing.T, f *fixture) {
		f.deploy(release("buggy"))
		history, err := f.client.ListServiceDeployments(t.Context(), &awsecs.ListServiceDeploymentsInput{Service: new("web")})
		require.NoError(t, err)
		latest := history.ServiceDeployments[1]
		f.answer("ListServiceDeployments", `{"serviceDeployments": [{"status": "SUCCESSFUL", "serviceDeploymentArn": "`+
			*latest.ServiceDeploymentArn+`", "targetServiceRevisionArn": "`+*latest.TargetServiceRevisionArn+`"}]}`)
		f.rollBack(goBack)
		assert.Equal(t, "web:1", f.running())
	})
}

func TestRollbackWithoutTheRightToReadRecords(t *testing.T) {
	withRelease(t, func(t *testing.T, f *fixture) {
		f.deny("ListServiceDeployments", "DescribeServiceDeployments")
		f.start(release("stuck"), ecstest.Hang)
		f.rollBack(goBack)
		assert.Equal(t, "web:1", f.running())

		f.deploy(release("buggy"))
		refused(f, ecs.RollBackService, goBack, nil, "name a revision in To", "AccessDenied")
		f.rollBack(ecs.ServiceRollback{Name: "web", To: "web:1"})
		assert.Equal(t, "web:1", f.running())
	})
}

func TestRollbackRefusals(t *testing.T) {
	withRelease(t, func(t *testing.T, f *fixture) {
		refused(f, ecs.RollBackService, goBack, ensure.ErrRefused, "no other revision that has run")
		refused(f, ecs.RollBackService, ecs.ServiceRollback{Name: "wbe"}, ensure.ErrNotFound, "default/wbe")
		refused(f, ecs.RollBackService, ecs.ServiceRollback{Name: "web", To: "web:9"}, ensure.ErrNotFound, "web:9")
		refused(f, ecs.RollBackService, ecs.ServiceRollback{To: "web", From: "3", NoWait: true, Timeout: time.Hour}, ensure.ErrInvalid, "name", "to:", "from:", "noWait")

		f.deploy(release("second"))
		f.SetRollout(ecstest.Rollout{Outcome: ecstest.Fail})
		f.service(webService(t, "serviceRegistries: [{registryArn: arn}]"))
		refused(f, ecs.RollBackService, goBack, ensure.ErrRefused, "deploy the earlier settings")

		f.service(ecs.ServiceSpec{Name: "first", TaskDefinition: "web"})
		f.SetRollout(ecstest.Rollout{Outcome: ecstest.Hang})
		refused(f, ecs.RollBackService, ecs.ServiceRollback{Name: "first"}, ensure.ErrRefused, "no other revision that has run")

		f.service(webService(t, "deploymentController: {type: CODE_DEPLOY}"))
		refused(f, ecs.RollBackService, goBack, ensure.ErrRefused, "CODE_DEPLOY")
	})
}

func TestRollbackThatFailsIsAnError(t *testing.T) {
	withRelease(t, func(t *testing.T, f *fixture) {
		f.start(release("stuck"), ecstest.Hang)
		f.SetRollout(ecstest.Rollout{Image: "good", Outcome: ecstest.Fail})
		result, err := ecs.RollBackService(t.Context(), f.client, goBack, nil)
		requireKind(t, err, ensure.ErrRolloutFailed, "web:1")
		assert.True(t, result.Changed())
	})
}
