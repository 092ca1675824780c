package ecs_test

import (
	"strconv"
	"testing"
	"time"

	awsecs "github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/ecs"
	"github.com/ensure/ensure/ecs/ecstest"
)

func TestOnceOutlivesTheTaskAndTheRevision(t *testing.T) {
	withTask(t, func(t *testing.T, f *fixture) {
		f.run(once("v1"))
		// The key and the value are a stored format.
		assert.Equal(t, map[string]string{"ensure:once:356ac117ffc3448999777f280e3d364b": "1 " + time.Now().UTC().Format(time.RFC3339)}, f.tagsOf("web:1"))

		time.Sleep(48 * time.Hour)
		assert.Equal(t, []string{"DescribeTaskDefinition"}, f.requests(func() { assert.False(t, f.run(once("v1")).Changed()) }))
		assert.Equal(t, []string{`~ containers[web].image: "app:1" -> "app:2"`}, changes(f.definition(logging(web("app:2"))).Report))
		assert.False(t, f.run(once("v1")).Changed())

		older := once("v2")
		older.TaskDefinition = "web:1"
		assert.Len(t, f.run(older).Changes, 5, "the task, and a record on its revision and on the newest")
		assert.False(t, f.run(once("v2")).Changed())

		_, err := ecs.EnsureCluster(t.Context(), f.client, ecs.ClusterSpec{Name: "staging"}, nil)
		require.NoError(t, err)
		elsewhere := once("v1")
		elsewhere.Cluster = "staging"
		assert.True(t, f.run(elsewhere).Changed(), "another cluster has another database")
	})
}

func TestOnceRecordsLaterWhatItCouldNotRecord(t *testing.T) {
	withTask(t, func(t *testing.T, f *fixture) {
		f.Inject(ecstest.Fault{Operation: "TagResource", Code: "AccessDeniedException"})
		_, err := ecs.RunTask(t.Context(), f.client, once("v1"), nil)
		requireKind(t, err, nil, "has succeeded, but that may not be recorded", "AccessDenied")
		time.Sleep(50 * time.Minute)
		assert.Equal(t, ensure.Updated, f.run(once("v1")).Action)
		assert.Len(t, f.tasks(), 1)
	})
}

func TestCallersWithOneKeyShareOneTask(t *testing.T) {
	withTask(t, func(t *testing.T, f *fixture) {
		f.SetTask(ecstest.Task{Duration: time.Minute})
		require.NoError(t, atOnce(8, func(i int) error {
			spec := once("v1")
			spec.Tags = map[string]string{"job": strconv.Itoa(i % 2)} // ECS calls the same token with other tags a conflict
			_, err := ecs.RunTask(t.Context(), f.otherClient(), spec, nil)
			return err
		}))
		assert.Len(t, f.tasks(), 1)
	})
}

func TestCallersWithOneKeyKeepTheirTokenWhileThereIsNoRoom(t *testing.T) {
	withTask(t, func(t *testing.T, f *fixture) {
		f.SetTask(ecstest.Task{PlacementFailure: "RESOURCE:CPU"})
		defer time.AfterFunc(10*time.Second, func() { f.SetTask(ecstest.Task{Duration: time.Minute}) }).Stop()
		require.NoError(t, atOnce(4, func(int) error { return second(ecs.RunTask(t.Context(), f.client, once("v1"), nil)) }))
		for _, call := range f.writes() {
			if call.Operation == "RunTask" {
				assert.Contains(t, string(call.Input), *sent[awsecs.RunTaskInput](f, "RunTask").ClientToken)
			}
		}
	})
}

func TestHalfARecordIsOnTheRevisionThatOthersInheritFrom(t *testing.T) {
	withTask(t, func(t *testing.T, f *fixture) {
		f.definition(web("app:2"))
		f.before("TagResource", func() {
			f.before("TagResource", func() { f.deny("TagResource") })
		})
		older := once("v1")
		older.TaskDefinition = "web:1"
		require.Error(t, second(ecs.RunTask(t.Context(), f.client, older, nil)))
		assert.Len(t, f.tagsOf("web:2"), 1)
		assert.False(t, f.run(older).Changed())
	})
}

func TestOnceRunsAgainAfterAFailureThatListsDoNotShow(t *testing.T) {
	withTask(t, func(t *testing.T, f *fixture) {
		f.SetTask(ecstest.Task{ExitCode: 1})
		_, err := ecs.RunTask(t.Context(), f.client, once("v1"), nil)
		require.ErrorIs(t, err, ensure.ErrRolloutFailed)
		f.SetTask(ecstest.Task{})
		f.answer("ListTasks", `{"taskArns": []}`)
		assert.Equal(t, new(0), f.run(once("v1")).ExitCode)
	})
}

func TestRecordsMakeRoom(t *testing.T) {
	withTask(t, func(t *testing.T, f *fixture) {
		for i := range 22 {
			f.run(once(strconv.Itoa(i)))
			time.Sleep(2 * time.Hour)
		}
		assert.Len(t, f.tagsOf("web"), 20)
		assert.False(t, f.run(once("2")).Changed())
		assert.True(t, f.run(once("1")).Changed(), "the oldest record has gone")

		crowded := web("app:2")
		crowded.Tags = map[string]string{}
		for i := range 49 {
			crowded.Tags[strconv.Itoa(i)] = "x"
		}
		f.definition(crowded)
		assert.False(t, f.run(once("1")).Changed(), "the newest record is inherited")

		crowded.Containers[0].Image, crowded.Tags["last"] = new("app:3"), "x"
		f.definition(crowded)
		refused(f, ecs.RunTask, once("new"), ensure.ErrRefused, "cannot be recorded")
	})
}
