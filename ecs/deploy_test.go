package ecs_test

import (
	"bytes"
	"context"
	"log/slog"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awsecs "github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/ecs"
	"github.com/ensure/ensure/ecs/ecstest"
)

func release(image string) ecs.DeploySpec {
	return ecs.DeploySpec{TaskDefinition: web(image), Service: ecs.ServiceSpec{Name: "web", DesiredCount: new(4)}}
}

func (f *fixture) deploy(spec ecs.DeploySpec) ecs.DeployResult {
	f.Helper()
	result, err := ecs.Deploy(f.Context(), f.client, spec, nil)
	require.NoError(f, err)
	return result
}

func (f *fixture) failsToDeploy(spec ecs.DeploySpec, kind error, fragments ...string) ecs.DeployResult {
	f.Helper()
	result, err := ecs.Deploy(f.Context(), f.client, spec, nil)
	requireKind(f.T, err, kind, fragments...)
	require.ErrorIs(f, err, kind)
	return result
}

func (f *fixture) describe() types.Service {
	f.Helper()
	output, err := f.client.DescribeServices(f.Context(), &awsecs.DescribeServicesInput{Services: []string{"web"}})
	require.NoError(f, err)
	return output.Services[0]
}

func (f *fixture) running() string { return strings.SplitAfter(*f.describe().TaskDefinition, "/")[1] }

// withRelease starts with revision 1 running, and rollouts that take a few looks.
func withRelease(t *testing.T, test func(*testing.T, *fixture)) {
	withECS(t, func(t *testing.T, f *fixture) {
		f.SetRollout(ecstest.Rollout{Reads: 3})
		f.deploy(release("good"))
		test(t, f)
	})
}

func TestDeployWaitsAndLogsTheCounts(t *testing.T) {
	withRelease(t, func(t *testing.T, f *fixture) {
		spec := release("better")
		spec.TaskDefinition.Tags, spec.Service.Tags = map[string]string{"a": "1"}, map[string]string{"a": "1"}
		plan, err := ecs.Deploy(t.Context(), f.client, spec, dryRun)
		require.NoError(t, err)
		assert.Empty(t, plan.TaskDefinitionARN)

		var log bytes.Buffer
		result, err := ecs.Deploy(t.Context(), f.client, spec, &ensure.Options{Logger: slog.New(slog.NewTextHandler(&log, nil))})
		require.NoError(t, err)
		assert.Equal(t, []string{
			`~ taskDefinition.containers[web].image: "good" -> "better"`, `+ taskDefinition.tags[a]: 1`,
			`~ service.taskDefinition: "web:1" -> "web (new revision)"`, `+ service.tags[a]: 1`,
		}, changes(result.Report))
		assert.Equal(t, result.Changes, plan.Changes)
		assert.Equal(t, 2, result.Revision)
		assert.Equal(t, result.TaskDefinitionARN, *result.Service.TaskDefinition)
		assert.Len(t, result.Service.Deployments, 1)
		assert.Contains(t, log.String(), "2 of 4 tasks running")
		assert.Equal(t, 1, strings.Count(log.String(), "3 of 4 tasks running"), "a count is logged when it changes")
	})
}

func TestUnchangedDeployIsTwoRequests(t *testing.T) {
	withRelease(t, func(t *testing.T, f *fixture) {
		assert.Equal(t, []string{"DescribeTaskDefinition", "DescribeServices"}, f.requests(func() {
			assert.Equal(t, ensure.Unchanged, f.deploy(release("good")).Action)
		}))
	})
}

func TestDeployChecksBothSpecsBeforeWritingEither(t *testing.T) {
	withRelease(t, func(_ *testing.T, f *fixture) {
		refuses := func(kind error, fragment string, edit func(*ecs.DeploySpec)) {
			spec := release("new")
			edit(&spec)
			refused(f, ecs.Deploy, spec, kind, fragment)
		}
		refuses(ensure.ErrInvalid, "service.networkConfiguration: is required", func(s *ecs.DeploySpec) { s.TaskDefinition = fargateWeb("new") })
		refuses(ensure.ErrInvalid, `no container "web" with containerPort 81`, func(s *ecs.DeploySpec) {
			s.Service.LoadBalancers = []types.LoadBalancer{{TargetGroupArn: new("arn:tg"), ContainerName: new("web"), ContainerPort: new(int32(81))}}
		})
		refuses(ensure.ErrInvalid, "leave it empty", func(s *ecs.DeploySpec) { s.Service.TaskDefinition = "web:1" })
		refuses(ensure.ErrInvalid, "taskDefinition.family: is required; service.name: is required", func(s *ecs.DeploySpec) { s.TaskDefinition.Family, s.Service.Name = "", "" })
		refuses(ensure.ErrInvalid, "that NoWait skips", func(s *ecs.DeploySpec) { s.NoWait, s.RollBack = true, true })
		refuses(ensure.ErrInvalid, "with a unit", func(s *ecs.DeploySpec) { s.Timeout = 300 })
		refuses(ensure.ErrImmutable, "schedulingStrategy", func(s *ecs.DeploySpec) {
			s.Service.SchedulingStrategy, s.Service.DesiredCount = types.SchedulingStrategyDaemon, nil
		})
		refuses(ensure.ErrNotFound, "cluster absent", func(s *ecs.DeploySpec) { s.Service.Cluster = "absent" })
	})
}

func TestDeployPlansAheadOfItsCluster(t *testing.T) {
	withECS(t, func(t *testing.T, f *fixture) {
		spec := release("good")
		spec.Service.Cluster = "later"
		plan, err := ecs.Deploy(t.Context(), f.client, spec, dryRun)
		require.ErrorIs(t, err, ensure.ErrNotFound)
		f.cluster(ecs.ClusterSpec{Name: "later"})
		result := f.deploy(spec)
		assert.Equal(t, ensure.Created, plan.Action)
		assert.Equal(t, result.Changes, plan.Changes)
	})
}

func TestSDKWaiterPassesOnARollbackThatDeployReports(t *testing.T) {
	withRelease(t, func(t *testing.T, f *fixture) {
		f.SetRollout(ecstest.Rollout{Image: "bad", Outcome: ecstest.RollBack, Reads: 2, ExitCode: 137})
		result := f.failsToDeploy(release("bad"), ensure.ErrRolloutFailed,
			"of web:2 was rolled back to web:1", "circuit breaker", "3 of its tasks stopped", "container web exited with code 137", "recent events: (service web)")
		assert.Equal(t, ensure.Updated, result.Action)
		assert.False(t, result.RolledBack, "ECS did it, not the call")

		f.service(ecs.ServiceSpec{Name: "web", TaskDefinition: "web:2"})
		require.NoError(t, awsecs.NewServicesStableWaiter(f.client).Wait(t.Context(), &awsecs.DescribeServicesInput{Services: []string{"web"}}, time.Hour))
		assert.Equal(t, "web:1", f.running())

		f.failsToDeploy(release("bad"), ensure.ErrRolloutFailed, "rolled back")
	})
}

func TestRerunGivesTheOutcomeOfTheFirstRun(t *testing.T) {
	withRelease(t, func(t *testing.T, f *fixture) {
		crashed := release("better")
		crashed.NoWait = true
		f.deploy(crashed)
		plan, err := ecs.Deploy(t.Context(), f.client, release("better"), dryRun)
		require.NoError(t, err)
		assert.Contains(t, plan.Warnings[0], "a real run would wait")
		result := f.deploy(release("better"))
		assert.Equal(t, ensure.Unchanged, result.Action)
		assert.Equal(t, types.DeploymentRolloutStateCompleted, result.Service.Deployments[0].RolloutState)

		f.SetRollout(ecstest.Rollout{Image: "bad", Outcome: ecstest.Fail, StoppedReason: "CannotPullContainerError: not found"})
		f.failsToDeploy(release("bad"), ensure.ErrRolloutFailed, "has failed", "CannotPullContainerError")
		refused(f, ecs.Deploy, release("bad"), ensure.ErrRolloutFailed, "has failed")

		scaled := release("bad")
		scaled.Service.DesiredCount, scaled.RollBack = new(9), true
		plan, err = ecs.Deploy(t.Context(), f.client, scaled, dryRun)
		require.ErrorIs(t, err, ensure.ErrRolloutFailed)
		require.ErrorContains(t, err, "a real run would roll back to web:2")
		assert.Equal(t, []string{"~ service.desiredCount: 4 -> 9", `~ rollback.taskDefinition: "web:3" -> "web:2"`}, changes(plan.Report))
		assert.Equal(t, plan.Changes, f.failsToDeploy(scaled, ensure.ErrRolloutFailed, "has been rolled back").Changes)
	})
}

func TestTimeoutSaysWhereItStood(t *testing.T) {
	withRelease(t, func(t *testing.T, f *fixture) {
		f.SetRollout(ecstest.Rollout{Image: "bad", Outcome: ecstest.Hang, StoppedReason: "splunk refused hunter2"})
		spec := release("bad")
		spec.TaskDefinition.Containers[0].LogConfiguration = &types.LogConfiguration{LogDriver: "splunk", Options: map[string]string{"splunk-token": "hunter2"}}
		for timeout, want := range map[time.Duration]time.Duration{0: 10 * time.Minute, time.Hour: time.Hour} {
			spec.Timeout = timeout
			start := time.Now()
			f.failsToDeploy(spec, context.DeadlineExceeded, "is IN_PROGRESS: 0 of 4 tasks running", "4 old ones left", "splunk refused (sensitive)")
			assert.InDelta(t, want, time.Since(start), float64(11*time.Second), "on the fake clock")
		}

		wait := ecs.ServiceWait{Name: "web", Timeout: time.Second}
		_, err := ecs.WaitForService(t.Context(), f.client, wait, nil)
		require.ErrorContains(t, err, "splunk refused (sensitive)")
		f.Inject(ecstest.Fault{Operation: "DescribeTaskDefinition", Code: "AccessDeniedException"})
		_, err = ecs.WaitForService(t.Context(), f.client, wait, nil)
		require.ErrorContains(t, err, "allow ecs:DescribeTaskDefinition")
		assert.NotContains(t, err.Error(), "hunter2")

		f.Inject(ecstest.Fault{Operation: "ListTasks", Code: "AccessDeniedException"})
		f.failsToDeploy(spec, context.DeadlineExceeded, "allow ecs:ListTasks")
	})
}

func TestDeployThroughStaleReads(t *testing.T) {
	withECS(t, func(t *testing.T, f *fixture) {
		f.Lag(5)
		f.SetRollout(ecstest.Rollout{Reads: 2})
		f.SetRollout(ecstest.Rollout{Image: "bad", Outcome: ecstest.RollBack})
		assert.EqualValues(t, 4, f.deploy(release("good")).Service.RunningCount, "past MISSING")

		scaled := release("good")
		scaled.Service.DesiredCount = new(12)
		f.Lag(0)
		f.definition(scaled.TaskDefinition) // uses up the stale reads of the family
		f.Lag(5)
		assert.EqualValues(t, 12, f.deploy(scaled).Service.RunningCount, "past the old count, which looks settled")
		f.failsToDeploy(release("bad"), ensure.ErrRolloutFailed, "rolled back")
	})
}

func TestDeploySupersededByAnother(t *testing.T) {
	withRelease(t, func(t *testing.T, f *fixture) {
		rival := release("rival")
		rival.NoWait = true
		f.before("UpdateService", func() { f.before("DescribeServices", func() { f.deploy(rival) }) })
		spec := release("better")
		spec.RollBack = true
		result := f.failsToDeploy(spec, ensure.ErrRolloutFailed, "superseded", "of web:3 has taken its place", "did not roll it back")
		assert.False(t, result.RolledBack)
		assert.Equal(t, "web:3", f.running())
	})
}

func TestDeploySurvivesLostReplies(t *testing.T) {
	for _, operation := range []string{"RegisterTaskDefinition", "UpdateService"} {
		for _, afterActing := range []bool{true, false} {
			withRelease(t, func(t *testing.T, f *fixture) {
				plan, err := ecs.Deploy(t.Context(), f.client, release("better"), dryRun)
				require.NoError(t, err)
				f.Inject(ecstest.Fault{Operation: operation, AfterActing: afterActing})
				result := f.deploy(release("better"))
				assert.Equal(t, plan.Changes, result.Changes)
				assert.Equal(t, "web:2", f.running())
				assert.Len(t, result.Service.Deployments, 1)
			})
		}
	}
}

func TestOtherControllersAreNeverWaitedFor(t *testing.T) {
	for _, controller := range []types.DeploymentControllerType{types.DeploymentControllerTypeCodeDeploy, types.DeploymentControllerTypeExternal} {
		withECS(t, func(t *testing.T, f *fixture) {
			spec := release("good")
			spec.Service.DeploymentController = &types.DeploymentController{Type: controller}
			refused(f, ecs.Deploy, spec, ensure.ErrRefused, string(controller), "set NoWait")
			spec.NoWait = true
			f.deploy(spec)

			refused(f, ecs.Deploy, release("good"), ensure.ErrRefused, string(controller))
			spec.TaskDefinition = web("better")
			refused(f, ecs.Deploy, spec, ensure.ErrRefused, "cannot update taskDefinition")
			f.refuses(func(opts *ensure.Options) error {
				_, err := ecs.WaitForService(t.Context(), f.client, ecs.ServiceWait{Name: "web"}, opts)
				return err
			}, ensure.ErrRefused, string(controller))
			f.refuses(func(opts *ensure.Options) error {
				_, err := ecs.RestartService(t.Context(), f.client, ecs.ServiceRestart{Name: "web"}, opts)
				return err
			}, ensure.ErrRefused, string(controller))
		})
	}
}

func TestHundredDeploysUnderThrottling(t *testing.T) {
	withECS(t, func(t *testing.T, f *fixture) {
		f.Throttle()
		f.SetRollout(ecstest.Rollout{Reads: 8})
		client := awsecs.New(f.client.Options(), func(o *awsecs.Options) { o.Retryer = retry.NewStandard() }) // with its retry quota
		for revision, image := range []string{"first", "second"} {
			var callers sync.WaitGroup
			for i := range 100 {
				callers.Go(func() {
					spec := release(image)
					spec.TaskDefinition.Family, spec.Service.Name = "app-"+strconv.Itoa(i), "app-"+strconv.Itoa(i)
					result, err := ecs.Deploy(t.Context(), client, spec, nil)
					assert.Equal(t, revision+1, result.Revision)
					assert.NoError(t, err)
				})
			}
			callers.Wait()
		}
		registrations := 0
		for _, call := range f.Calls() {
			if call.Operation == "RegisterTaskDefinition" {
				registrations++
			}
		}
		assert.Greater(t, registrations, 200, "some must have been throttled")
	})
}

func TestDeployKeepsItsRevisionWhenARivalRegisters(t *testing.T) {
	withRelease(t, func(t *testing.T, f *fixture) {
		f.Inject(ecstest.Fault{Operation: "RegisterTaskDefinition", AfterActing: true})
		f.Inject(ecstest.Fault{Operation: "UpdateService", Code: "ThrottlingException"})
		f.before("UpdateService", func() { f.definition(web("rival")) })
		assert.Equal(t, 2, f.deploy(release("better")).Revision)
		assert.Equal(t, "1 2 3", f.revisions(types.TaskDefinitionStatusActive))
	})
}
