package ecs_test

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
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

func migration() ecs.TaskSpec {
	return ecs.TaskSpec{TaskDefinition: "web", Command: []string{"migrate"}}
}

func once(key string) ecs.TaskSpec {
	spec := migration()
	spec.Once = key
	return spec
}

// withTask has revision 1, and tasks that succeed after a few looks.
func withTask(t *testing.T, test func(*testing.T, *fixture)) {
	withECS(t, func(t *testing.T, f *fixture) {
		f.SetTask(ecstest.Task{Reads: 2})
		f.definition(logging(web("app:1")))
		f.ResetCalls()
		test(t, f)
	})
}

func logging(spec ecs.TaskDefinitionSpec) ecs.TaskDefinitionSpec {
	spec.Containers[0].LogConfiguration = &types.LogConfiguration{
		LogDriver: types.LogDriverAwslogs,
		Options:   map[string]string{"awslogs-region": "us-east-1", "awslogs-group": "/ecs/web", "awslogs-stream-prefix": "ecs"},
	}
	return spec
}

func (f *fixture) run(spec ecs.TaskSpec) ecs.TaskResult {
	f.Helper()
	result, err := ecs.RunTask(f.Context(), f.client, spec, nil)
	require.NoError(f, err)
	return result
}

// tasks returns the one-off tasks that ECS still knows.
func (f *fixture) tasks() (arns []string) {
	f.Helper()
	for _, status := range []types.DesiredStatus{types.DesiredStatusRunning, types.DesiredStatusStopped} {
		output, err := f.client.ListTasks(f.Context(), &awsecs.ListTasksInput{DesiredStatus: status})
		require.NoError(f, err)
		if len(output.TaskArns) == 0 {
			continue
		}
		described, err := f.client.DescribeTasks(f.Context(), &awsecs.DescribeTasksInput{Tasks: output.TaskArns})
		require.NoError(f, err)
		for _, task := range described.Tasks {
			if task.StartedBy != nil && strings.HasPrefix(*task.StartedBy, "ensure-") && !strings.Contains(strings.Join(arns, " "), *task.TaskArn) {
				arns = append(arns, *task.TaskArn)
			}
		}
	}
	return arns
}

// sent returns the input of the last request of an operation.
func sent[Input any](f *fixture, operation string) (input Input) {
	f.Helper()
	var body json.RawMessage
	for _, call := range f.Calls() {
		if call.Operation == operation {
			body = call.Input
		}
	}
	require.NoError(f, json.Unmarshal(body, &input))
	return input
}

func (f *fixture) tagsOf(ref string) map[string]string {
	f.Helper()
	output, err := f.client.DescribeTaskDefinition(f.Context(), &awsecs.DescribeTaskDefinitionInput{TaskDefinition: &ref, Include: []types.TaskDefinitionField{"TAGS"}})
	require.NoError(f, err)
	tags := map[string]string{}
	for _, tag := range output.Tags {
		tags[*tag.Key] = *tag.Value
	}
	return tags
}

func TestTaskSaysHowItEndedAndWhereItsLogIs(t *testing.T) {
	withTask(t, func(t *testing.T, f *fixture) {
		spec := migration()
		spec.Environment, spec.ShowEnvironment = map[string]string{"PASSWORD": "hunter2", "STEP": "up"}, []string{"STEP"}
		plan, err := ecs.RunTask(t.Context(), f.client, spec, dryRun)
		require.NoError(t, err)
		assert.Empty(t, f.writes())

		var result ecs.TaskResult
		assert.Equal(t, []string{"DescribeTaskDefinition", "RunTask", "DescribeTasks", "DescribeTasks", "DescribeTasks"}, f.requests(func() { result = f.run(spec) }))
		assert.Equal(t, []string{
			`+ command: ["migrate"]`, `+ container: "web"`, `+ environment[PASSWORD]: (sensitive)`, `+ environment[STEP]: "up"`, `+ taskDefinition: "web:1"`,
		}, changes(result.Report))
		assert.Equal(t, plan.Changes, result.Changes)
		assert.Equal(t, ensure.Created, result.Action)
		assert.Equal(t, new(0), result.ExitCode)
		assert.Equal(t, types.TaskStopCodeEssentialContainerExited, result.StopCode)
		id := result.ARN[strings.LastIndex(result.ARN, "/")+1:]
		assert.Equal(t, ecs.TaskLog{Region: "us-east-1", Group: "/ecs/web", Stream: "ecs/web/" + id}, result.Log)
		encoded, err := json.Marshal(result)
		require.NoError(t, err)
		assert.NotContains(t, string(encoded), "hunter2")

		assert.NotEqual(t, result.ARN, f.run(spec).ARN, "without Once every call runs a task")
	})
}

func TestTaskThatDidNotSucceed(t *testing.T) {
	for name, c := range map[string]struct {
		script ecstest.Task
		text   string
		code   *int
	}{
		"exit code":       {ecstest.Task{ExitCode: 3}, "container web exited with code 3", new(3)},
		"never ran":       {ecstest.Task{StoppedReason: "CannotPullContainerError: hunter2 is wrong"}, "TaskFailedToStart; why tasks stopped: CannotPullContainerError: (sensitive) is wrong", nil},
		"no room":         {ecstest.Task{PlacementFailure: "RESOURCE:MEMORY"}, "could not place the task: RESOURCE:MEMORY", nil},
		"lacks attribute": {ecstest.Task{PlacementFailure: "ATTRIBUTE"}, "could not place the task: ATTRIBUTE", nil},
	} {
		t.Run(name, func(t *testing.T) {
			withTask(t, func(t *testing.T, f *fixture) {
				f.SetTask(c.script)
				spec := once("v1")
				spec.Environment = map[string]string{"PASSWORD": "hunter2"}
				result, err := ecs.RunTask(t.Context(), f.client, spec, nil)
				requireKind(t, err, ensure.ErrRolloutFailed, c.text)
				assert.Equal(t, c.code, result.ExitCode)
				assert.NotContains(t, result.StoppedReason, "hunter2")
				assert.Equal(t, c.script.PlacementFailure == "", result.Changed())
				assert.Empty(t, f.tagsOf("web:1"), "a failure is not recorded")

				f.SetTask(ecstest.Task{})
				assert.Equal(t, ensure.Created, f.run(spec).Action, "the next call runs it again")
			})
		})
	}
}

func TestTaskIsPlacedOnceThereIsRoom(t *testing.T) {
	withTask(t, func(t *testing.T, f *fixture) {
		f.SetTask(ecstest.Task{PlacementFailure: "RESOURCE:CPU"})
		defer time.AfterFunc(5*time.Second, func() { f.SetTask(ecstest.Task{}) }).Stop()
		f.run(migration())
		assert.Len(t, f.tasks(), 1)
	})
}

func TestTaskThatIsStoppedByHandHasFailedThoughItExitsWithZero(t *testing.T) {
	withTask(t, func(t *testing.T, f *fixture) {
		f.before("DescribeTasks", func() {
			running, err := f.client.ListTasks(t.Context(), new(awsecs.ListTasksInput))
			require.NoError(t, err)
			_, err = f.client.StopTask(t.Context(), &awsecs.StopTaskInput{Task: &running.TaskArns[0]})
			require.NoError(t, err)
		})
		result, err := ecs.RunTask(t.Context(), f.client, migration(), nil)
		requireKind(t, err, ensure.ErrRolloutFailed, "UserInitiated")
		assert.Equal(t, new(0), result.ExitCode)
	})
}

func TestTaskWithoutAnExitCodeHasFailed(t *testing.T) {
	withTask(t, func(t *testing.T, f *fixture) {
		f.answer("DescribeTasks", `{"tasks": [{"lastStatus": "STOPPED", "stopCode": "EssentialContainerExited", "containers": [{"name": "web"}, {"name": "other", "exitCode": 0}]}]}`)
		_, err := ecs.RunTask(t.Context(), f.client, migration(), nil)
		requireKind(t, err, ensure.ErrRolloutFailed, "container web has no exit code")
	})
}

func TestNewTaskMayBeMissingForAWhile(t *testing.T) {
	withTask(t, func(t *testing.T, f *fixture) {
		f.Lag(5)
		f.run(migration())

		f.answer("DescribeTasks", `{"tasks": [], "failures": [{"reason": "MISSING"}]}`)
		_, err := ecs.RunTask(t.Context(), f.client, migration(), nil)
		requireKind(t, err, ensure.ErrRolloutFailed, "its outcome is unknown")
	})
}

func TestTaskChoosesItsContainer(t *testing.T) {
	withTask(t, func(t *testing.T, f *fixture) {
		two := web("app:1")
		two.Containers = append(two.Containers, types.ContainerDefinition{Name: new("proxy"), Image: new("envoy")})
		f.definition(two)
		spec := migration()
		refused(f, ecs.RunTask, spec, ensure.ErrInvalid, "container: is required", "proxy")
		spec.Container = "wbe"
		refused(f, ecs.RunTask, spec, ensure.ErrInvalid, `no container "wbe"`)

		spec.Container = "web"
		result := f.run(spec)
		assert.Equal(t, new(0), result.ExitCode, "the proxy's 143 does not count")
		assert.Empty(t, result.Warnings)

		f.answer("DescribeTasks", `{"tasks": [{"lastStatus": "STOPPED", "stopCode": "EssentialContainerExited", "containers": [{"name": "proxy", "exitCode": 1}, {"name": "web", "exitCode": 0}]}]}`)
		assert.Contains(t, f.run(spec).Warnings[0], "essential container proxy exited with code 1")

		f.answer("DescribeTasks", `{"tasks": [{"lastStatus": "STOPPED", "stopCode": "EssentialContainerExited",
			"containers": [{"name": "proxy", "exitCode": 137, "reason": "OutOfMemoryError: Container killed"}, {"name": "web", "exitCode": 0}]}]}`)
		requireKind(t, second(ecs.RunTask(t.Context(), f.client, spec, nil)), ensure.ErrRolloutFailed, "proxy ran out of memory")
	})
}

func TestTaskIsLikeItsService(t *testing.T) {
	withTask(t, func(t *testing.T, f *fixture) {
		definition := fargateWeb("app:2")
		definition.Volumes = []types.Volume{{Name: new("data"), ConfiguredAtLaunch: new(true)}}
		f.definition(definition)
		f.service(webService(t, `taskDefinition: "web:2", capacityProviderStrategy: [{capacityProvider: FARGATE_SPOT, weight: 1}], platformVersion: 1.4.0,
			networkConfiguration: {subnets: [subnet-a], securityGroups: [sg-a]}, enableExecuteCommand: true, propagateTags: SERVICE,
			volumeConfigurations: [{name: data, managedEBSVolume: {roleArn: ebs, sizeInGiB: 5}}]`))
		f.definition(web("app:3"))

		spec := ecs.TaskSpec{LikeService: "web", Command: []string{"migrate"}}
		f.run(spec)
		input := sent[awsecs.RunTaskInput](f, "RunTask")
		assert.True(t, strings.HasSuffix(*input.TaskDefinition, "/web:2"), "the service's revision, not the newest")
		assert.Equal(t, "FARGATE_SPOT", *input.CapacityProviderStrategy[0].CapacityProvider)
		assert.Equal(t, []string{"sg-a"}, input.NetworkConfiguration.AwsvpcConfiguration.SecurityGroups)
		assert.Equal(t, int32(5), *input.VolumeConfigurations[0].ManagedEBSVolume.SizeInGiB)
		assert.Equal(t, "1.4.0", *input.PlatformVersion)
		assert.True(t, input.EnableExecuteCommand)
		assert.Empty(t, input.PropagateTags)

		spec.LaunchType = types.LaunchTypeFargate
		f.run(spec)
		assert.Empty(t, sent[awsecs.RunTaskInput](f, "RunTask").CapacityProviderStrategy)

		refused(f, ecs.RunTask, ecs.TaskSpec{TaskDefinition: "web:2"}, ensure.ErrInvalid, "networkConfiguration: is required")
	})
}

func TestTaskNamesWhatIsMissing(t *testing.T) {
	withTask(t, func(t *testing.T, f *fixture) {
		refused(f, ecs.RunTask, ecs.TaskSpec{LikeService: "wbe"}, ensure.ErrNotFound, "default/wbe")
		refused(f, ecs.RunTask, ecs.TaskSpec{TaskDefinition: "wbe"}, ensure.ErrNotFound, "wbe")
		for _, opts := range []*ensure.Options{dryRun, nil} {
			requireKind(t, second(ecs.RunTask(t.Context(), f.client, ecs.TaskSpec{TaskDefinition: "web", Cluster: "none"}, opts)), ensure.ErrNotFound, "ecs cluster none")
		}
		refused(f, ecs.RunTask, ecs.TaskSpec{
			Command: []string{strings.Repeat("x", 9000)}, LaunchType: "EC2", CapacityProviderStrategy: strategy("FARGATE"), CPU: "lots", Timeout: -1,
		}, ensure.ErrInvalid, "taskDefinition: is required", "ECS allows 8192", "exclude each other", "cpu", "timeout")
		f.deregister("web", 1)
		refused(f, ecs.RunTask, ecs.TaskSpec{TaskDefinition: "web:1"}, ensure.ErrRefused, "INACTIVE")
	})
}

func TestLostReplyStartsNoSecondTask(t *testing.T) {
	for _, key := range []string{"", "v1"} {
		withTask(t, func(t *testing.T, f *fixture) {
			f.SetTask(ecstest.Task{ExitCode: 1})
			f.Inject(ecstest.Fault{Operation: "RunTask", AfterActing: true})
			if key == "" { // the token alone must do
				f.Inject(ecstest.Fault{Operation: "ListTasks", Code: "AccessDeniedException", Times: -1})
			}
			result, err := ecs.RunTask(t.Context(), f.client, once(key), nil)
			requireKind(t, err, ensure.ErrRolloutFailed, "code 1")
			assert.Equal(t, ensure.Created, result.Action)
			f.ClearFaults()
			assert.Len(t, f.tasks(), 1)
		})
	}
}

func TestTimeoutStopsTheTask(t *testing.T) {
	for name, fault := range map[string]ecstest.Fault{
		"plainly":                {Operation: "None"},
		"when the reply is lost": {Operation: "StopTask", AfterActing: true},
		"when polls fail":        {Operation: "DescribeTasks", Code: "ServerException", Times: -1},
	} {
		t.Run(name, func(t *testing.T) {
			withTask(t, func(t *testing.T, f *fixture) {
				f.SetTask(ecstest.Task{Duration: 24 * time.Hour})
				f.Inject(fault)
				spec, start := migration(), time.Now()
				spec.Timeout = 25 * time.Minute
				result, err := ecs.RunTask(t.Context(), f.client, spec, nil)
				requireKind(t, err, nil, "after 25m0s", "has been stopped")
				require.ErrorIs(t, err, context.DeadlineExceeded)
				assert.WithinRange(t, time.Now(), start.Add(spec.Timeout), start.Add(spec.Timeout+time.Minute))
				assert.Contains(t, changes(result.Report), `~ desiredStatus: "RUNNING" -> "STOPPED"`)
				assert.Equal(t, types.TaskStopCodeUserInitiated, result.StopCode)
			})
		})
	}
}

func TestTaskThatCannotBeStoppedIsSaidToRunOn(t *testing.T) {
	withTask(t, func(t *testing.T, f *fixture) {
		f.SetTask(ecstest.Task{Duration: time.Hour})
		f.Inject(ecstest.Fault{Operation: "StopTask", Code: "AccessDeniedException"})
		spec := migration()
		spec.Timeout = time.Minute
		_, err := ecs.RunTask(t.Context(), f.client, spec, nil)
		requireKind(t, err, nil, "may still be running", "AccessDenied")
		require.ErrorIs(t, err, context.DeadlineExceeded)
	})
}

func TestOtherLimitsLeaveTheTaskRunningForTheNextCall(t *testing.T) {
	withTask(t, func(t *testing.T, f *fixture) {
		f.SetTask(ecstest.Task{Duration: 15 * time.Minute})
		first, err := ecs.RunTask(t.Context(), f.client, once("v1"), nil)
		requireKind(t, err, nil, "has not been stopped")
		require.ErrorIs(t, err, context.DeadlineExceeded)

		hasty := once("v1")
		hasty.Timeout = time.Minute
		requireKind(t, second(ecs.RunTask(t.Context(), f.client, hasty, nil)), nil, "since another call started it")

		plan, err := ecs.RunTask(t.Context(), f.client, once("v1"), dryRun)
		require.NoError(t, err)
		last := f.run(once("v1"))
		assert.Equal(t, first.ARN, last.ARN)
		assert.Equal(t, ensure.Updated, last.Action, "it only records the run")
		assert.Equal(t, plan.Changes, last.Changes)
		assert.Zero(t, f.countRequests()["StopTask"])
	})
}

func TestLogFollowerEndsWithTheCallAndOnlyWarns(t *testing.T) {
	for warning, follower := range map[string]ecs.LogFollower{
		"denied":           func(context.Context, ecs.TaskLog, <-chan struct{}) error { return errors.New("denied") },
		"panic":            func(context.Context, ecs.TaskLog, <-chan struct{}) error { panic("oops") },
		"context canceled": func(ctx context.Context, _ ecs.TaskLog, _ <-chan struct{}) error { <-ctx.Done(); return ctx.Err() },
	} {
		withTask(t, func(t *testing.T, f *fixture) {
			spec := migration()
			spec.Log = follower
			warnings := f.run(spec).Warnings
			require.Len(t, warnings, 1)
			assert.Regexp(t, "^the log may be incomplete: .*"+warning, warnings[0])

			f.definition(web("app:2"))
			assert.Contains(t, f.run(spec).Warnings[0], "does not have the awslogs driver")
		})
	}
}
