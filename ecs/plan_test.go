package ecs_test

import (
	"context"
	"strconv"
	"strings"
	"testing"

	awsecs "github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/batch"
	"github.com/ensure/ensure/ecs"
	"github.com/ensure/ensure/ecs/ecstest"
)

type function[Spec any, R ensure.Result] = func(context.Context, *awsecs.Client, Spec, *ensure.Options) (R, error)

// step is a call of a batch that has yet to be given its client and its name.
type step func(c *awsecs.Client, name string) batch.Call

func do[Spec any, R ensure.Result](fn function[Spec, R], spec Spec) step {
	return func(c *awsecs.Client, name string) batch.Call { return batch.New(name, fn, c, spec) }
}

// planAndApply runs the steps in order, and requires that the plan writes nothing and foretells the apply.
// It returns each call's action, or "failed".
func (f *fixture) planAndApply(steps ...step) string {
	f.Helper()
	var calls []batch.Call
	for i, step := range steps {
		if calls = append(calls, step(f.client, strconv.Itoa(i))); i > 0 {
			calls[i] = calls[i].After(strconv.Itoa(i - 1))
		}
	}
	f.ResetCalls()
	plan, _ := batch.Run(f.Context(), calls, &batch.Options{DryRun: true})
	assert.Empty(f, f.writes())
	applied, _ := batch.Run(f.Context(), calls, nil)

	var actions []string
	for i, outcome := range applied.Outcomes {
		if outcome.Err != nil {
			require.EqualError(f, plan.Outcomes[i].Err, outcome.Err.Error())
			actions = append(actions, "failed")
			continue
		}
		require.NoError(f, plan.Outcomes[i].Err)
		assert.Equal(f, outcome.Report.Action, plan.Outcomes[i].Report.Action, "call %d", i)
		assert.Equal(f, outcome.Report.Changes, plan.Outcomes[i].Report.Changes, "call %d", i)
		actions = append(actions, string(outcome.Report.Action))
	}
	return strings.Join(actions, " ")
}

func TestLaterCallsSeeWhatEarlierCallsPlan(t *testing.T) {
	onNewest := ecs.ServiceSpec{Name: "web", TaskDefinition: "web"}
	removal := do(ecs.RemoveService, ecs.ServiceRemoval{Name: "web", Force: true})
	prune := do(ecs.PruneTaskDefinitions, ecs.PruneSpec{Family: "web", Keep: 1})
	for name, c := range map[string]struct {
		steps []step
		want  string
	}{
		"a new revision moves the service": {
			[]step{do(ecs.EnsureTaskDefinition, web("better")), do(ecs.EnsureService, onNewest), do(ecs.WaitForService, ecs.ServiceWait{Name: "web"})},
			"updated updated unchanged",
		},
		"a new cluster takes a service": {
			[]step{do(ecs.EnsureCluster, ecs.ClusterSpec{Name: "new"}), do(ecs.EnsureService, ecs.ServiceSpec{Cluster: "new", Name: "web", TaskDefinition: "web"})},
			"created created",
		},
		"a misspelled cluster is still missing": {
			[]step{do(ecs.EnsureCluster, ecs.ClusterSpec{Name: "new"}), do(ecs.EnsureService, ecs.ServiceSpec{Cluster: "nwe", Name: "web", TaskDefinition: "web"})},
			"created failed",
		},
		"a removed service frees its cluster":   {[]step{removal, do(ecs.RemoveCluster, ecs.ClusterRemoval{Name: "default"})}, "removed removed"},
		"a removed service cannot be restarted": {[]step{removal, do(ecs.RestartService, ecs.ServiceRestart{Name: "web"})}, "removed failed"},
		"a deployment frees the old revision":   {[]step{do(ecs.Deploy, release("better")), prune}, "updated removed"},
		"the running revision is spared":        {[]step{do(ecs.EnsureTaskDefinition, web("better")), prune}, "updated unchanged"},
		"a deployment replaces a deregistered revision": {
			[]step{do(ecs.RemoveTaskDefinition, ecs.TaskDefinitionRemoval{Family: "web", Revision: 1}), do(ecs.Deploy, release("better"))}, "removed updated",
		},
		"two deployments of one service": {[]step{do(ecs.Deploy, release("better")), do(ecs.Deploy, release("best"))}, "updated updated"},
	} {
		t.Run(name, func(t *testing.T) {
			withRelease(t, func(t *testing.T, f *fixture) { assert.Equal(t, c.want, f.planAndApply(c.steps...)) })
		})
	}
}

func TestPlanAfterTheRunningRevisionWasDeregistered(t *testing.T) {
	withRelease(t, func(t *testing.T, f *fixture) {
		f.planAndApply(do(ecs.RemoveTaskDefinition, ecs.TaskDefinitionRemoval{Family: "web", Revision: 1}))
		assert.Equal(t, "updated", f.planAndApply(do(ecs.Deploy, release("better"))))
	})
}

// The function hides its spec from the batch, so only the steps can tell the fingerprint of a secret value.
func TestFingerprintCoversWantedAndLiveSecrets(t *testing.T) {
	withPassword := func(password string) ecs.DeploySpec {
		spec := release("good")
		spec.TaskDefinition.Containers[0].Environment = []types.KeyValuePair{{Name: new("PASSWORD"), Value: &password}}
		return spec
	}
	fingerprint := func(live, wanted string) (sum string) {
		withECS(t, func(t *testing.T, f *fixture) {
			f.deploy(withPassword(live))
			call := batch.New("web", func(ctx context.Context, c *awsecs.Client, _ struct{}, opts *ensure.Options) (ecs.DeployResult, error) {
				return ecs.Deploy(ctx, c, withPassword(wanted), opts)
			}, f.client, struct{}{})
			plan, err := batch.Run(t.Context(), []batch.Call{call}, &batch.Options{DryRun: true, ReviewKey: ensure.NewSecret("key")})
			require.NoError(t, err)
			sum = plan.Fingerprint
		})
		return sum
	}
	reviewed := fingerprint("a", "b")
	assert.Equal(t, reviewed, fingerprint("a", "b"))
	assert.NotEqual(t, reviewed, fingerprint("a", "c"))
	assert.NotEqual(t, reviewed, fingerprint("c", "b"))
}

func parts(report ensure.Report) (lines []string) {
	for _, part := range report.Parts {
		lines = append(lines, string(part.Action)+" "+part.ResourceKind+" "+part.ResourceName)
	}
	return lines
}

func TestDeployHasAPartForEachResource(t *testing.T) {
	const definition, service = "updated ecs task definition web", "updated ecs service default/web"
	withRelease(t, func(t *testing.T, f *fixture) {
		assert.Equal(t, []string{definition, service}, parts(f.deploy(release("better")).Report))

		f.SetRollout(ecstest.Rollout{Image: "bad", Outcome: ecstest.Fail})
		assert.Equal(t, []string{definition, service, "unchanged ecs task definition web", service},
			parts(f.failsToDeploy(guarded("bad"), ensure.ErrRolloutFailed).Report))

		pruned := f.definition(web("best")).Revision
		f.before("UpdateService", func() { f.deregister("web", pruned) })
		assert.Equal(t, []string{definition, service}, parts(f.deploy(release("best")).Report), "a part that is run again is listed once")
	})
}

func TestFailedRolloutHasItsEvidenceAsData(t *testing.T) {
	withRelease(t, func(t *testing.T, f *fixture) {
		f.SetRollout(ecstest.Rollout{Image: "bad", Outcome: ecstest.Fail, StoppedReason: "CannotPullContainerError"})
		_, err := ecs.Deploy(t.Context(), f.client, guarded("bad"), nil)
		var failure *ensure.RolloutError
		require.ErrorAs(t, err, &failure)
		assert.Contains(t, failure.Reason, "circuit breaker")
		assert.Equal(t, []string{"1 of its tasks stopped: CannotPullContainerError"}, failure.StopReasons)
		require.Len(t, failure.Events, 1)
		assert.Contains(t, failure.Events[0], "deployment failed")
	})
}

func TestWaitingEventsCountTasks(t *testing.T) {
	withRelease(t, func(t *testing.T, f *fixture) {
		var counts [][2]int
		_, err := ecs.Deploy(t.Context(), f.client, release("better"), &ensure.Options{OnEvent: func(event ensure.Event) {
			if event.Kind == ensure.EventWaiting {
				counts = append(counts, [2]int{event.Done, event.Total})
			}
		}})
		require.NoError(t, err)
		assert.Equal(t, [][2]int{{2, 4}, {3, 4}}, counts)
	})
}
