package ecs_test

import (
	"context"
	"strconv"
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

func withHistory(t *testing.T, revisions int, test func(*testing.T, *fixture)) {
	withECS(t, func(t *testing.T, f *fixture) {
		for i := range revisions {
			f.definition(web("image-" + strconv.Itoa(i+1)))
		}
		test(t, f)
	})
}

func (f *fixture) prune(spec ecs.PruneSpec) ecs.PruneResult {
	f.Helper()
	spec.Family = "web"
	f.ResetCalls()
	plan, err := ecs.PruneTaskDefinitions(f.Context(), f.client, spec, dryRun)
	require.NoError(f, err)
	require.Empty(f, f.writes())
	result, err := ecs.PruneTaskDefinitions(f.Context(), f.client, spec, nil)
	require.NoError(f, err)
	assert.ElementsMatch(f, plan.Changes, result.Changes)
	return result
}

// revisions returns the numbers of one status, as text.
func (f *fixture) revisions(status types.TaskDefinitionStatus) string {
	time.Sleep(time.Minute) // out of any throttling
	output, err := f.client.ListTaskDefinitions(f.Context(), &awsecs.ListTaskDefinitionsInput{FamilyPrefix: new("web"), Status: status})
	require.NoError(f, err)
	var numbers []string
	for _, arn := range output.TaskDefinitionArns {
		numbers = append(numbers, arn[strings.LastIndex(arn, ":")+1:])
	}
	return strings.Join(numbers, " ")
}

func (f *fixture) runTask(definition string) *string {
	output, err := f.client.RunTask(f.Context(), &awsecs.RunTaskInput{TaskDefinition: &definition})
	require.NoError(f, err)
	return output.Tasks[0].TaskArn
}

func TestPruneSparesWhatIsInUse(t *testing.T) {
	withHistory(t, 12, func(t *testing.T, f *fixture) {
		for i := range 120 {
			f.cluster(ecs.ClusterSpec{Name: "c" + strconv.Itoa(1000+i)})
			f.service(ecs.ServiceSpec{Cluster: "c1000", Name: "s" + strconv.Itoa(1000+i), TaskDefinition: "web:12"})
		}
		f.service(ecs.ServiceSpec{Cluster: "c1000", Name: "z-on-the-last-page", TaskDefinition: "web:1", DesiredCount: new(0)})
		f.service(ecs.ServiceSpec{Cluster: "c1119", Name: "rolling", TaskDefinition: "web:2", DesiredCount: new(0)})
		f.SetRollout(ecstest.Rollout{Image: "image-3", Outcome: ecstest.Hang})
		f.service(ecs.ServiceSpec{Cluster: "c1119", Name: "rolling", TaskDefinition: "web:3"})
		f.runTask("web:4")
		f.runTask("web:5")
		f.deregister("web", 5)
		f.deregister("web", 7)
		other := web("a")
		other.Family = "web-other"
		f.definition(other)

		result := f.prune(ecs.PruneSpec{Keep: 2})
		assert.Equal(t, []int{1, 2, 3, 4}, result.InUse)
		assert.Equal(t, `~ revisions[6].status: "ACTIVE" -> "INACTIVE"`, changes(result.Report)[0])
		assert.Equal(t, "1 2 3 4 11 12", f.revisions(types.TaskDefinitionStatusActive))
		assert.False(t, f.prune(ecs.PruneSpec{Keep: 2}).Changed())

		assert.Equal(t, []int{1, 2, 3, 4, 5}, f.prune(ecs.PruneSpec{Keep: 1, Delete: true}).InUse)
		assert.Equal(t, "5", f.revisions(types.TaskDefinitionStatusInactive))
		assert.Equal(t, "6 7 8 9 10 11", f.revisions(types.TaskDefinitionStatusDeleteInProgress))
		assert.False(t, f.prune(ecs.PruneSpec{Keep: 1, Delete: true}).Changed())
	})
}

func TestPruneSparesATaskThatIsStillStopping(t *testing.T) {
	withHistory(t, 2, func(t *testing.T, f *fixture) {
		_, err := f.client.StopTask(t.Context(), &awsecs.StopTaskInput{Task: f.runTask("web:1")})
		require.NoError(t, err)
		for _, changed := range []bool{false, true} {
			result, err := ecs.PruneTaskDefinitions(t.Context(), f.client, ecs.PruneSpec{Family: "web", Keep: 1}, nil)
			require.NoError(t, err)
			assert.Equal(t, changed, result.Changed())
		}
	})
}

func TestLongPruneKeepsToTheRateAndCanBeInterrupted(t *testing.T) {
	withHistory(t, 900, func(t *testing.T, f *fixture) {
		f.Throttle()
		spec := ecs.PruneSpec{Family: "web", Keep: 3, Delete: true}
		ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second+time.Millisecond)
		defer cancel()
		first, err := ecs.PruneTaskDefinitions(ctx, f.client, spec, nil)
		require.ErrorIs(t, err, context.DeadlineExceeded)
		assert.Len(t, first.Changes, 40)

		// It takes a quarter of an hour, in which an old revision comes back into use.
		time.Sleep(time.Minute)
		time.AfterFunc(5*time.Minute, func() { f.runTask("web:800") })
		f.ResetCalls()
		second, err := ecs.PruneTaskDefinitions(t.Context(), f.client, spec, nil)
		require.NoError(t, err)
		assert.Equal(t, []int{800}, second.InUse)
		assert.Len(t, f.writes(), 1+(896-40)+90, "none was throttled")
		assert.Equal(t, "800 898 899 900", f.revisions(types.TaskDefinitionStatusActive))
		assert.Empty(t, f.revisions(types.TaskDefinitionStatusInactive))
	})
}

func TestPruneOutlastsThrottlingAndLostReplies(t *testing.T) {
	withHistory(t, 15, func(t *testing.T, f *fixture) {
		f.Inject(ecstest.Fault{Operation: "ListServices", Code: "ThrottlingException", Times: 10})
		f.Inject(ecstest.Fault{Operation: "DeregisterTaskDefinition", Code: "ThrottlingException", Times: 10})
		f.Inject(ecstest.Fault{Operation: "DeregisterTaskDefinition", AfterActing: true})
		f.Inject(ecstest.Fault{Operation: "DeleteTaskDefinitions", AfterActing: true})
		assert.Len(t, f.prune(ecs.PruneSpec{Keep: 1, Delete: true}).Changes, 28)
	})
}

func TestPruneReportsADeletionMadeInPart(t *testing.T) {
	withHistory(t, 3, func(t *testing.T, f *fixture) {
		f.answer("DeleteTaskDefinitions", `{"taskDefinitions": [{"revision": 1}], "failures": [{"arn": "web:2", "reason": "No."}]}`)
		result, err := ecs.PruneTaskDefinitions(t.Context(), f.client, ecs.PruneSpec{Family: "web", Keep: 1, Delete: true}, nil)
		requireKind(t, err, nil, "did not delete web:2: No.")
		assert.Equal(t, "- revisions[1]", changes(result.Report)[2])
		assert.Len(t, result.Changes, 3)
	})
}

func TestPruneNeverTakesUnknownForUnused(t *testing.T) {
	withHistory(t, 2, func(t *testing.T, f *fixture) {
		f.service(ecs.ServiceSpec{Name: "web", TaskDefinition: "web:1"})
		prune := func(opts *ensure.Options) error {
			_, err := ecs.PruneTaskDefinitions(t.Context(), f.client, ecs.PruneSpec{Family: "web", Keep: 1}, opts)
			return err
		}
		for _, operation := range []string{"ListTaskDefinitions", "ListClusters", "ListServices", "DescribeServices", "ListTasks", "DescribeTasks"} {
			f.Inject(ecstest.Fault{Operation: operation, Code: "AccessDeniedException", Times: 2})
			f.refuses(prune, nil, "AccessDenied")
			f.answer(operation, "{}")
			f.refuses(prune, nil, "incomplete")
			f.intercept = nil
		}
		_, err := ecs.PruneTaskDefinitions(t.Context(), f.client, ecs.PruneSpec{}, nil)
		requireKind(t, err, ensure.ErrInvalid, "family: is required", "keep: 0")
	})
}

func TestPruneOutlastsScatteredFaults(t *testing.T) {
	withHistory(t, 40, func(t *testing.T, f *fixture) {
		requests := 0
		f.intercept = func(operation string) string {
			if requests++; operation == "DeregisterTaskDefinition" && requests%4 == 0 {
				f.Inject(ecstest.Fault{Operation: operation, Code: "ServerException"})
			}
			return ""
		}
		assert.Len(t, f.prune(ecs.PruneSpec{Keep: 1}).Changes, 39)
	})
}

func TestPruneCreditsOnlyWhatWent(t *testing.T) {
	withHistory(t, 2, func(t *testing.T, f *fixture) {
		f.Inject(ecstest.Fault{Operation: "DeregisterTaskDefinition"})
		f.before("DeregisterTaskDefinition", func() { f.runTask("web:1") })
		result, err := ecs.PruneTaskDefinitions(t.Context(), f.client, ecs.PruneSpec{Family: "web", Keep: 1}, nil)
		require.NoError(t, err)
		assert.False(t, result.Changed())

		result, err = ecs.PruneTaskDefinitions(t.Context(), f.client, ecs.PruneSpec{Family: "wbe", Keep: 1}, nil)
		require.NoError(t, err)
		assert.Contains(t, result.Warnings[0], "check its name")
	})
}
