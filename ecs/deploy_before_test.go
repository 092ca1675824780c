package ecs_test

import (
	"context"
	"slices"
	"strconv"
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

func migrating(image string, commands ...string) ecs.DeploySpec {
	spec := release(image)
	for _, command := range commands {
		spec.Before = append(spec.Before, ecs.TaskSpec{Command: []string{command}})
	}
	return spec
}

func withMigrations(t *testing.T, test func(*testing.T, *fixture)) {
	withRelease(t, func(t *testing.T, f *fixture) {
		f.SetTask(ecstest.Task{Reads: 2})
		f.ResetCalls()
		test(t, f)
	})
}

func (f *fixture) writeNames() (names []string) {
	for _, call := range f.writes() {
		names = append(names, call.Operation)
	}
	return names
}

func TestBeforeRunsBetweenTheRevisionAndTheService(t *testing.T) {
	withMigrations(t, func(t *testing.T, f *fixture) {
		spec := migrating("new", "migrate", "seed")
		plan, err := ecs.Deploy(t.Context(), f.client, spec, dryRun)
		require.NoError(t, err)
		require.Empty(t, f.writes())

		result := f.deploy(spec)
		assert.Equal(t, []string{"RegisterTaskDefinition", "RunTask", "TagResource", "RunTask", "TagResource", "UpdateService"}, f.writeNames())
		assert.Equal(t, plan.Changes, result.Changes)
		assert.Equal(t, ensure.Updated, result.Action)
		assert.Equal(t, []string{
			`~ taskDefinition.containers[web].image: "good" -> "new"`,
			`+ before[0].command: ["migrate"]`, `+ before[0].container: "web"`, `+ before[0].launchType: "EC2"`,
			`+ before[0].taskDefinition: "web (new revision)"`,
			`+ before[0].taskDefinition.tags[ensure:before:1045746cadf6fd2ee7d74fb5bea8730b]`, // the key is a stored format
		}, changes(result.Report)[:6])
		require.Len(t, result.Before, 2)
		assert.Equal(t, result.TaskDefinitionARN, result.Before[1].TaskDefinitionARN)
		assert.Equal(t, new(0), result.Before[1].ExitCode)

		time.Sleep(48 * time.Hour)
		assert.Len(t, f.requests(func() { assert.False(t, f.deploy(spec).Changed()) }), 2)

		f.ResetCalls()
		f.deploy(migrating("new", "check", "migrate", "seed"))
		assert.Equal(t, []string{"RunTask", "TagResource"}, f.writeNames(), "only the added task runs")

		f.ResetCalls()
		f.deploy(migrating("newer", "migrate", "seed"))
		assert.Equal(t, 2, f.countRequests()["RunTask"], "a new revision runs its tasks")
		assert.Len(t, f.tagsOf("web:3"), 2, "and inherits no record of them")
	})
}

func TestBeforeIsLikeTheServiceAsItWillBe(t *testing.T) {
	withECS(t, func(t *testing.T, f *fixture) {
		f.SetTask(ecstest.Task{})
		spec := migrating("a", "migrate")
		spec.TaskDefinition, spec.Service = fargateWeb("a"), webService(t, "launchType: FARGATE, networkConfiguration: {subnets: [a], securityGroups: [sg]}")
		assert.Equal(t, ensure.Created, f.deploy(spec).Action)
		assert.Equal(t, types.LaunchTypeFargate, sent[awsecs.RunTaskInput](f, "RunTask").LaunchType)

		spec.TaskDefinition, spec.Service = fargateWeb("b"), webService(t, "networkConfiguration: {subnets: [b]}")
		f.deploy(spec)
		input := sent[awsecs.RunTaskInput](f, "RunTask")
		assert.Equal(t, types.LaunchTypeFargate, input.LaunchType)
		assert.Equal(t, []string{"b", "sg"}, slices.Concat(input.NetworkConfiguration.AwsvpcConfiguration.Subnets, input.NetworkConfiguration.AwsvpcConfiguration.SecurityGroups))
	})
}

func TestFailedTaskLeavesTheServiceAndTheRetryResumes(t *testing.T) {
	withMigrations(t, func(t *testing.T, f *fixture) {
		f.SetTask(ecstest.Task{Command: []string{"seed"}, ExitCode: 2})
		spec := migrating("new", "migrate", "seed", "check")
		spec.RollBack, spec.Service.DesiredCount = true, new(9)
		result := f.failsToDeploy(spec, ensure.ErrRolloutFailed, "the service is left as it was", "exited with code 2")
		assert.NotContains(t, f.writeNames(), "UpdateService")
		assert.False(t, result.RolledBack)
		require.Len(t, result.Before, 2)
		assert.Equal(t, new(2), result.Before[1].ExitCode)

		f.SetTask(ecstest.Task{})
		f.ResetCalls()
		result = f.deploy(spec)
		assert.Equal(t, []string{"RunTask", "TagResource", "RunTask", "TagResource", "UpdateService"}, f.writeNames())
		assert.False(t, result.Before[0].Changed())
		assert.Equal(t, "web:2", f.running())
	})
}

func TestInterruptedDeploymentDoesNotMigrateTwice(t *testing.T) {
	withMigrations(t, func(t *testing.T, f *fixture) {
		f.SetTask(ecstest.Task{Duration: 5 * time.Minute})
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		_, err := ecs.Deploy(ctx, f.client, migrating("new", "migrate"), nil)
		require.ErrorIs(t, err, context.DeadlineExceeded)

		f.deploy(migrating("new", "migrate"))
		assert.Len(t, f.tasks(), 1)
	})
}

func TestCallersThatDeployAtOnceMigrateOnce(t *testing.T) {
	withMigrations(t, func(t *testing.T, f *fixture) {
		f.SetTask(ecstest.Task{Duration: time.Minute})
		require.NoError(t, atOnce(5, func(int) error {
			_, err := ecs.Deploy(t.Context(), f.otherClient(), migrating("new", "migrate"), nil)
			return err
		}))
		assert.Len(t, f.tasks(), 1)
	})
}

func TestMigrationWaitsForThatOfOtherContent(t *testing.T) {
	withMigrations(t, func(t *testing.T, f *fixture) {
		f.SetTask(ecstest.Task{Image: "slow", Duration: 5 * time.Minute})
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		start := time.Now()
		_, err := ecs.Deploy(ctx, f.client, migrating("slow", "migrate"), nil)
		require.Error(t, err)

		f.intercept = func(operation string) string {
			assert.True(t, operation != "RunTask" || time.Since(start) >= 5*time.Minute, "two migrations overlap")
			return ""
		}
		f.deploy(migrating("fixed", "migrate"))
		assert.Len(t, f.tasks(), 2)
	})
}

func TestRecordThatAnotherToolCopiedDoesNotCount(t *testing.T) {
	withMigrations(t, func(t *testing.T, f *fixture) {
		f.deploy(migrating("new", "migrate"))
		copied := web("newer")
		copied.Tags = f.tagsOf("web:2")
		f.definition(copied)
		assert.True(t, f.deploy(migrating("newer", "migrate")).Before[0].Changed())
	})
}

func TestBeforeWithOnceHoldsForLaterRevisions(t *testing.T) {
	withMigrations(t, func(t *testing.T, f *fixture) {
		for i, image := range []string{"a", "b"} {
			spec := migrating(image, "seed")
			spec.Before[0].Once = "seed"
			plan, err := ecs.Deploy(t.Context(), f.client, spec, dryRun)
			require.NoError(t, err)
			result := f.deploy(spec)
			assert.Equal(t, i == 0, result.Before[0].Changed())
			assert.Equal(t, plan.Changes, result.Changes)
			time.Sleep(2 * time.Hour)
		}
	})
}

func TestServiceIsReadAgainAfterTheTasks(t *testing.T) {
	withMigrations(t, func(t *testing.T, f *fixture) {
		f.definition(web("new"))
		f.before("DescribeTasks", func() { f.service(webService(t, "desiredCount: 7")) })
		assert.Contains(t, changes(f.deploy(migrating("new", "migrate")).Report), `~ service.desiredCount: 7 -> 4`)
	})
}

func TestManyServicesOfOneRevisionKeepTheirRecords(t *testing.T) {
	withMigrations(t, func(t *testing.T, f *fixture) {
		for i := range 20 {
			f.run(once(strconv.Itoa(i)))
		}
		for round := range 2 {
			for i := range 25 {
				spec := migrating("good", "migrate")
				spec.Service.Name = "s" + strconv.Itoa(i)
				assert.Equal(t, round == 0, f.deploy(spec).Changed())
			}
			time.Sleep(2 * time.Hour)
		}
		assert.False(t, f.run(once("0")).Changed())

		spec := migrating("good", "a", "b")
		spec.Before[0].Once, spec.Before[1].Once = "a", "b"
		plan, err := ecs.Deploy(t.Context(), f.client, spec, dryRun)
		require.NoError(t, err)
		result := f.deploy(spec)
		assert.Equal(t, plan.Changes, result.Changes, "each task drops another old record")
		assert.Contains(t, result.Warnings[0], "oldest record")
	})
}

func TestBeforeIsCheckedBeforeAnyWrite(t *testing.T) {
	withMigrations(t, func(_ *testing.T, f *fixture) {
		spec := migrating("new", "migrate")
		spec.Before = append(spec.Before, ecs.TaskSpec{Container: "wbe", TaskDefinition: "other", Timeout: -1})
		refused(f, ecs.Deploy, spec, ensure.ErrInvalid, "before[1].container", "before[1].taskDefinition", "before[1].timeout")
		refused(f, ecs.Deploy, migrating("new", "migrate", "migrate"), ensure.ErrInvalid, "before[1].command: is that of before[0]")
		spec = migrating("new", "migrate", "seed")
		spec.Before[0].Once, spec.Before[1].Once = "v2", "v2"
		refused(f, ecs.Deploy, spec, ensure.ErrInvalid, "before[1].once")

		spec = migrating("new", "migrate")
		spec.Before[0].LaunchType = types.LaunchTypeFargate
		refused(f, ecs.Deploy, spec, ensure.ErrInvalid, "before[0].taskDefinition: Fargate needs networkMode awsvpc")

		spec = migrating("new", "migrate")
		spec.Service.Name, spec.Service.MustExist = "wbe", true
		refused(f, ecs.Deploy, spec, ensure.ErrNotFound, "default/wbe", "MustExist")
		refused(f, ecs.EnsureService, ecs.ServiceSpec{Name: "wbe", MustExist: true}, ensure.ErrNotFound, "MustExist")
	})
}
