package openshift_test

import (
	"errors"
	"net/http"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/batch"
	"github.com/ensure/ensure/openshift"
	"github.com/ensure/ensure/openshift/openshifttest"
)

// stage is a call that has yet to get its name in a batch.
type stage func(name string) batch.Call

func stageOf[Spec any, Result ensure.Result](f function[Spec, Result], client *openshift.Client, spec Spec) stage {
	return func(name string) batch.Call { return batch.New(name, f, client, spec) }
}

// inTurn makes each stage come after the previous stage.
func inTurn(stages ...stage) (calls []batch.Call) {
	for i, stage := range stages {
		if calls = append(calls, stage(strconv.Itoa(i))); i > 0 {
			calls[i] = calls[i].After(strconv.Itoa(i - 1))
		}
	}
	return calls
}

func (c *cluster) ensureNode(spec openshift.NodeSpec) stage {
	spec.Name = c.name
	return stageOf(openshift.EnsureNode, c.client, spec)
}

func (c *cluster) drainNode() stage {
	return stageOf(openshift.EnsureDrained, c.client, openshift.DrainSpec{Node: c.name})
}

func (c *cluster) removeNode(drain *openshift.DrainSpec) stage {
	return stageOf(openshift.RemoveNode, c.client, openshift.NodeRemoval{Name: c.name, Drain: drain})
}

func (c *cluster) approve() stage {
	return stageOf(openshift.EnsureCertificatesApproved, c.client, c.certificates())
}

// planThenApply requires the same actions, changes and kinds of error in a plan and in the apply that follows.
// want has a word for each call: its action, or the kind of its error.
func (c *cluster) planThenApply(want []string, stages ...stage) (plan batch.Summary) {
	c.Helper()
	words := func(summary batch.Summary) (words []string) {
		for _, outcome := range summary.Outcomes {
			word := string(outcome.Report.Action)
			if outcome.Err != nil {
				word = outcome.Err.Error()
			}
			for _, kind := range []error{ensure.ErrNotFound, ensure.ErrRefused, ensure.ErrImmutable} {
				if errors.Is(outcome.Err, kind) {
					word = kind.Error()
				}
			}
			words = append(words, word)
		}
		return words
	}
	before := c.writes()
	plan, _ = batch.Run(c.Context(), inTurn(stages...), &batch.Options{DryRun: true})
	require.Equal(c, before, c.writes(), "a dry run wrote")
	require.Equal(c, want, words(plan), "the plan")
	applied, _ := batch.Run(c.Context(), inTurn(stages...), nil)
	require.Equal(c, want, words(applied), "the apply")
	for i, outcome := range applied.Outcomes {
		if !errors.Is(outcome.Err, ensure.ErrNotFound) { // beside ErrNotFound, only a plan has changes
			assert.Equal(c, outcome.Report.Changes, plan.Outcomes[i].Report.Changes, "call %d", i)
		}
	}
	return plan
}

func TestPlanOfANodesWholeLife(t *testing.T) {
	everywhere(t, func(c *cluster) {
		register := c.ensureNode(openshift.NodeSpec{CPU: "2", Memory: "1024Mi", Labels: texts{"a": "1"}, ProviderID: "a"})
		c.planThenApply([]string{"created", "unchanged", "updated", "unchanged", "updated", "unchanged", "updated", "removed", "unchanged", "created", "removed", "not found"},
			register, register,
			c.ensureNode(openshift.NodeSpec{Memory: "2Gi", Labels: texts{"a": "2"}, Taints: []corev1.Taint{noSchedule("a")}}),
			stageOf(openshift.WaitForNode, c.client, openshift.NodeWait{Name: c.name, OnlyExists: true}),
			c.drainNode(), c.drainNode(), c.ensureNode(openshift.NodeSpec{MustExist: true, Unschedulable: new(false)}),
			c.removeNode(&openshift.DrainSpec{}), c.removeNode(nil), register, c.removeNode(nil), c.drainNode())
		c.planThenApply([]string{"created", "immutable"}, register, c.ensureNode(openshift.NodeSpec{ProviderID: "b"}))
	})
}

func TestPlanSeesEvictions(t *testing.T) {
	withNode(t, func(c *cluster) {
		for _, name := range []string{"web", "web-1", "web.a", "weba"} {
			c.addPod(name)
		}
		uncordon := c.ensureNode(openshift.NodeSpec{Unschedulable: new(false)})
		c.planThenApply([]string{"updated", "refused"}, c.ensureNode(openshift.NodeSpec{Labels: texts{"a": "1"}}), c.removeNode(nil))
		plan := c.planThenApply([]string{"updated", "unchanged", "updated", "removed"}, c.drainNode(), c.drainNode(), uncordon, c.removeNode(nil))
		assert.Equal(c, "unschedulable pods[web-1] pods[web.a] pods[web] pods[weba]", c.short(paths(plan.Outcomes[0].Report)))
	})
}

func TestPlanSeesApprovals(t *testing.T) {
	everywhere(t, func(c *cluster) {
		c.ask(c.bootstrapRequest("first"))
		c.planThenApply([]string{"updated", "unchanged"}, c.approve(), c.approve())
	})
}

func TestPlanAssumesThatAKubeletJoins(t *testing.T) {
	onFake(t, func(c *cluster) {
		c.ask(c.bootstrapRequest("first"))
		spec := c.certificates()
		spec.WaitForServing = true
		plan, err := batch.Run(c.Context(), inTurn(stageOf(openshift.EnsureCertificatesApproved, c.client, spec),
			c.ensureNode(openshift.NodeSpec{MustExist: true, Labels: texts{"a": "1"}})), &batch.Options{DryRun: true})
		require.NoError(c, err)
		assert.Equal(c, "labels[a]", paths(plan.Outcomes[1].Report))
	})
}

func TestPlanKnowsThatARemovedNodeHasNoKubelet(t *testing.T) {
	onFake(t, func(c *cluster) {
		c.report(corev1.ConditionTrue, "1")
		c.ask(c.bootstrapRequest("reinstall"))
		c.ask(c.servingRequest("serving"))
		plan := c.planThenApply([]string{"refused"}, c.approve())
		assert.Len(c, plan.Outcomes[0].Report.Changes, 1, "the serving request is approved before the refusal")
		c.planThenApply([]string{"removed", "updated"}, c.removeNode(nil), c.approve())
	})
}

func TestPlanSeesTheLabelsThatTheNodeControllerCopies(t *testing.T) {
	onFake(t, func(c *cluster) {
		const beta = "beta.kubernetes.io/os"
		c.planThenApply([]string{"created", "updated", "unchanged"},
			c.ensureNode(openshift.NodeSpec{Labels: texts{corev1.LabelOSStable: "linux", beta: "linux"}}),
			c.ensureNode(openshift.NodeSpec{Labels: texts{corev1.LabelOSStable: "windows"}}),
			c.ensureNode(openshift.NodeSpec{Labels: texts{beta: "windows"}}))
	})
}

func TestPlanAssumesThatAWaitEnds(t *testing.T) {
	for _, want := range [][]string{{"unchanged", "unchanged", "updated"}, {"created", "unchanged", "unchanged", "updated"}} {
		onFake(t, func(c *cluster) {
			wait := stageOf(openshift.WaitForNode, c.client, openshift.NodeWait{Name: c.name})
			// The CPUs are the kubelet's by then, so only the label changes.
			stages := []stage{wait, wait, c.ensureNode(openshift.NodeSpec{MustExist: true, CPU: "3", Labels: texts{"a": "1"}})}
			if want[0] == "created" {
				stages = append([]stage{c.ensureNode(openshift.NodeSpec{})}, stages...)
			}
			kubelet := time.AfterFunc(time.Minute, func() { c.report(corev1.ConditionTrue, "1") })
			defer kubelet.Stop()

			waits := c.planThenApply(want, stages...).Outcomes[len(stages)-3:]
			require.Len(c, waits[0].Report.Warnings, 1)
			assert.Contains(c, waits[0].Report.Warnings[0], "a real run would wait first")
			assert.Empty(c, waits[1].Report.Warnings)
		})
	}
}

func TestPlanOfAMistypedNode(t *testing.T) {
	onFake(t, func(c *cluster) {
		plan := c.planThenApply([]string{"created", "not found"},
			c.ensureNode(openshift.NodeSpec{}), stageOf(openshift.EnsureDrained, c.client, openshift.DrainSpec{Node: "Typo"}))
		var missing *ensure.NotFoundError
		require.ErrorAs(c, plan.Outcomes[1].Err, &missing)
		assert.Equal(c, []string{plan.Outcomes[0].Report.ResourceKind, "typo"}, []string{missing.Kind, missing.Name})
	})
}

func TestPlansAreKeptByServer(t *testing.T) {
	east, west := openshifttest.NewServer(), openshifttest.NewServer()
	defer east.Close()
	defer west.Close()
	alsoEast := must(openshift.NewClient(openshift.ClientConfig{REST: &rest.Config{Host: east.URL + "/", Timeout: time.Minute}}))
	defer func() { assert.NoError(t, alsoEast.Close()) }()

	spec := openshift.DrainSpec{Node: "a"}
	plan, err := batch.Run(t.Context(), inTurn(stageOf(openshift.EnsureNode, east.Client(), openshift.NodeSpec{Name: "a"}),
		stageOf(openshift.EnsureDrained, alsoEast, spec), stageOf(openshift.EnsureDrained, east.Client(), spec),
		stageOf(openshift.EnsureDrained, west.Client(), spec)), &batch.Options{DryRun: true})
	require.ErrorIs(t, err, ensure.ErrNotFound)
	assert.Equal(t, ensure.Updated, plan.Outcomes[1].Report.Action)
	assert.Equal(t, ensure.Unchanged, plan.Outcomes[2].Report.Action)
	require.ErrorIs(t, plan.Outcomes[3].Err, ensure.ErrNotFound)
}

func TestFingerprintCoversTheKeyOfARequest(t *testing.T) {
	onFake(t, func(c *cluster) {
		fingerprint := func() string {
			plan, err := batch.Run(c.Context(), inTurn(c.approve()), &batch.Options{DryRun: true, ReviewKey: ensure.NewSecret("0123456789abcdef0123456789abcdef")})
			require.NoError(c, err)
			return plan.Fingerprint
		}
		name := c.ask(c.bootstrapRequest("a"))
		reviewed := fingerprint()
		assert.Equal(c, reviewed, fingerprint())
		c.do(http.MethodDelete, requestsPath+"/"+name, "")
		c.ask(c.bootstrapRequest("a"))
		assert.NotEqual(c, reviewed, fingerprint())
	})
}
