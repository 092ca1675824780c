package ecs_test

import (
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

// after runs a rival's act between the next request of one operation and the request that follows it.
func (f *fixture) after(operation string, act func()) {
	f.before(operation, func() {
		f.intercept = func(string) string {
			f.intercept = nil
			act()
			return ""
		}
	})
}

func (f *fixture) removeService() {
	_, err := ecs.RemoveService(f.Context(), f.client, ecs.ServiceRemoval{Name: "web", Force: true}, nil)
	require.NoError(f, err)
}

func TestOverwrittenCountIsWrittenAgain(t *testing.T) {
	for rival, want := range map[int][]string{
		7: {"~ desiredCount: 1 -> 5", "~ desiredCount: 7 -> 5", `+ tags[a]: "b"`},
		1: {"~ desiredCount: 1 -> 5", `+ tags[a]: "b"`}, // the old count, which a stale read would show too
	} {
		withDefinitions(t, func(t *testing.T, f *fixture) {
			f.service(webService(t, onEC2))
			f.Inject(ecstest.Fault{Operation: "TagResource", Code: "ThrottlingException"})
			f.after("UpdateService", func() { f.service(ecs.ServiceSpec{Name: "web", DesiredCount: &rival}) })
			assert.Equal(t, want, changes(f.service(webService(t, "desiredCount: 5, tags: {a: b}")).Report))
			assert.EqualValues(t, 5, f.describe().DesiredCount)
		})
	}
}

func TestOverwrittenClusterSettingIsWrittenAgain(t *testing.T) {
	withECS(t, func(t *testing.T, f *fixture) {
		spec := ecs.ClusterSpec{Name: "default", Settings: insights("enabled"), Tags: map[string]string{"a": "b"}}
		f.Inject(ecstest.Fault{Operation: "TagResource", Code: "ThrottlingException"})
		f.after("UpdateCluster", func() { f.cluster(ecs.ClusterSpec{Name: "default", Settings: insights("enhanced")}) })
		assert.Len(t, f.cluster(spec).Changes, 3)
		assert.False(t, f.cluster(spec).Changed())
	})
}

func TestForcedDeploymentIsNotRepeatedOnAReadThatMayBeStale(t *testing.T) {
	withDefinitions(t, func(t *testing.T, f *fixture) {
		f.service(webService(t, onFargate))
		f.Lag(1000)
		f.Inject(ecstest.Fault{Operation: "TagResource", Code: "ThrottlingException"})
		f.ResetCalls()
		_, err := ecs.EnsureService(t.Context(), f.client, webService(t, "capacityProviderStrategy: [{capacityProvider: FARGATE}], tags: {a: b}"), nil)
		requireKind(t, err, ensure.ErrConflict)
		assert.Len(t, f.writes(), 2)
	})
}

func TestWriteThatNeverHappenedIsNotReported(t *testing.T) {
	for operation, settings := range map[string]string{"UpdateService": "desiredCount: 5", "TagResource": "tags: {a: b}"} {
		withDefinitions(t, func(t *testing.T, f *fixture) {
			spec := webService(t, onEC2+settings)
			creation, err := ecs.EnsureService(t.Context(), f.client, spec, dryRun)
			require.NoError(t, err)
			f.service(webService(t, onEC2))
			f.Inject(ecstest.Fault{Operation: operation, Code: "ServerException"})
			f.after(operation, f.removeService)
			assert.Equal(t, creation.Changes, f.service(spec).Changes, operation)
		})
	}
	withDefinitions(t, func(t *testing.T, f *fixture) {
		f.Inject(ecstest.Fault{Operation: "CreateService", Code: "ServerException"})
		f.after("CreateService", func() { f.service(webService(t, onEC2+"desiredCount: 7")) })
		assert.Equal(t, []string{"~ desiredCount: 7 -> 5"}, changes(f.service(webService(t, onEC2+"desiredCount: 5")).Report))

		f.cluster(ecs.ClusterSpec{Name: "prod"})
		f.Inject(ecstest.Fault{Operation: "UpdateCluster", Code: "ServerException"})
		f.after("UpdateCluster", func() {
			_, err := ecs.RemoveCluster(t.Context(), f.client, ecs.ClusterRemoval{Name: "prod"}, nil)
			require.NoError(t, err)
		})
		assert.Len(t, f.cluster(ecs.ClusterSpec{Name: "prod", Settings: insights("enabled")}).Changes, 2, "the status and the setting")

		tagged := fargateWeb("awsvpc")
		tagged.Tags = map[string]string{"a": "b"}
		f.Inject(ecstest.Fault{Operation: "TagResource", Code: "ServerException"})
		f.after("TagResource", func() { f.definition(fargateWeb("rival")) })
		assert.Equal(t, []string{`~ containers[web].image: "rival" -> "awsvpc"`, `+ tags[a]: "b"`}, changes(f.definition(tagged).Report))
	})
}

func TestLostReplyIsReportedThoughARivalOverwritesPartOfIt(t *testing.T) {
	withDefinitions(t, func(t *testing.T, f *fixture) {
		f.service(webService(t, onEC2))
		f.Inject(ecstest.Fault{Operation: "UpdateService", AfterActing: true})
		f.after("UpdateService", func() { f.service(webService(t, "desiredCount: 7")) })
		assert.ElementsMatch(t, []string{"~ enableExecuteCommand: false -> true", "~ desiredCount: 7 -> 5"},
			changes(f.service(webService(t, "desiredCount: 5, enableExecuteCommand: true")).Report))
	})
}

// ECS has been seen both to refuse the second CreateCluster and to return the first cluster.
func TestClusterThatARivalCreatesFirstIsUpdated(t *testing.T) {
	for _, start := range []func(*testing.T, func(*testing.T, *fixture)){withECS, withLenientECS} {
		start(t, func(t *testing.T, f *fixture) {
			f.before("CreateCluster", func() { f.cluster(ecs.ClusterSpec{Name: "prod"}) })
			assert.Equal(t, []string{`~ settings[containerInsights]: "disabled" -> "enabled"`},
				changes(f.cluster(ecs.ClusterSpec{Name: "prod", Settings: insights("enabled")}).Report))
		})
	}
}

func TestRevisionThatARivalRemovesFirst(t *testing.T) {
	withDefinitions(t, func(t *testing.T, f *fixture) {
		f.before("CreateService", func() { f.deregister("web", 1) })
		_, err := ecs.EnsureService(t.Context(), f.client, webService(t, onEC2), nil)
		requireKind(t, err, ensure.ErrRefused, "web:1 is INACTIVE")

		f.before("DeregisterTaskDefinition", func() {
			f.deregister("web", 2)
			_, err := f.client.DeleteTaskDefinitions(t.Context(), &awsecs.DeleteTaskDefinitionsInput{TaskDefinitions: []string{"web:2"}})
			require.NoError(t, err)
		})
		assert.Equal(t, ensure.Unchanged, f.deregister("web", 2).Action)
	})
}

func TestPruneLooksAgainBeforeEachBatch(t *testing.T) {
	for _, revision := range []string{"16", "60"} {
		withHistory(t, 70, func(t *testing.T, f *fixture) {
			f.service(webService(t, "taskDefinition: web"))
			time.AfterFunc(5*time.Second, func() { f.service(webService(t, "taskDefinition: 'web:"+revision+"'")) })
			result, err := ecs.PruneTaskDefinitions(t.Context(), f.client, ecs.PruneSpec{Family: "web", Keep: 1, Delete: true}, nil)
			require.NoError(t, err)
			assert.Len(t, result.InUse, 1)
			assert.Equal(t, revision+" 70", f.revisions(types.TaskDefinitionStatusActive))
		})
	}
}

func TestPruneDoesNotClaimToHaveSparedWhatItDeregistered(t *testing.T) {
	withHistory(t, 3, func(t *testing.T, f *fixture) {
		f.before("DeregisterTaskDefinition", func() { f.service(webService(t, onEC2)) })
		result, err := ecs.PruneTaskDefinitions(t.Context(), f.client, ecs.PruneSpec{Family: "web", Keep: 1, Delete: true}, nil)
		require.NoError(t, err)
		assert.Empty(t, result.InUse)
		assert.Contains(t, result.Diff(), "revision 1 came into use")
		assert.Equal(t, "1", f.revisions(types.TaskDefinitionStatusInactive), "it is not deleted")
	})
}

func TestPruneScansBeforeEachBatchAndAtTheEnd(t *testing.T) {
	withHistory(t, 26, func(t *testing.T, f *fixture) {
		counts := map[string]int{}
		for _, operation := range f.requests(func() {
			_, err := ecs.PruneTaskDefinitions(t.Context(), f.client, ecs.PruneSpec{Family: "web", Keep: 1}, nil)
			require.NoError(t, err)
		}) {
			counts[operation]++
		}
		assert.Equal(t, map[string]int{"ListTaskDefinitions": 1, "ListClusters": 4, "ListServices": 4, "ListTasks": 8, "DeregisterTaskDefinition": 25}, counts)
	})
}

func TestPinThatARivalFillsWhileTheFamilyIsRead(t *testing.T) {
	withHistory(t, 1, func(t *testing.T, f *fixture) {
		spec := web("pinned")
		spec.Revision = 2
		f.after("ListTaskDefinitions", func() { f.definition(spec) })
		assert.Equal(t, ensure.Unchanged, f.definition(spec).Action)
	})
}

func TestPruneWarnsOfAUseThatBeganDuringItsLastBatch(t *testing.T) {
	withHistory(t, 2, func(t *testing.T, f *fixture) {
		f.before("DeregisterTaskDefinition", func() { f.service(webService(t, onEC2)) })
		result, err := ecs.PruneTaskDefinitions(t.Context(), f.client, ecs.PruneSpec{Family: "web", Keep: 1}, nil)
		require.NoError(t, err)
		assert.Contains(t, result.Diff(), "revision 1 came into use")
	})
}

func TestWaitDoesNotFollowADeploymentWithOtherRegistries(t *testing.T) {
	withRelease(t, func(t *testing.T, f *fixture) {
		ours := f.service(webService(t, "serviceRegistries: [{registryArn: ours}]"))
		f.service(webService(t, "serviceRegistries: [{registryArn: theirs}]"))
		_, err := ecs.WaitForService(t.Context(), f.client, ecs.ServiceWait{Name: "web", DeploymentID: ours.DeploymentID}, nil)
		requireKind(t, err, ensure.ErrRolloutFailed, "superseded")
	})
}
