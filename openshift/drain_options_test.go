package openshift_test

import (
	"context"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/testbed/contract"
	"github.com/ensure/ensure/openshift"
	"github.com/ensure/ensure/specfile"
)

func slowToStop(pod *corev1.Pod) { pod.Spec.TerminationGracePeriodSeconds = new(int64(3600)) }

func TestDrainBySelectorAndDeletion(t *testing.T) {
	withNode(t, func(c *cluster) {
		c.addPod("web", budgeted)
		c.addBudget("web", 1)
		c.addPod("bare", unmanaged)
		var last openshift.DrainResult
		contract.Resource[openshift.DrainSpec, openshift.DrainResult]{
			Spec: func() openshift.DrainSpec {
				return openshift.DrainSpec{Node: c.name, PodSelector: "app in (web)", DisableEviction: true, GracePeriod: new(time.Duration(0))}
			},
			Ensure: func(ctx context.Context, spec openshift.DrainSpec, opts *ensure.Options) (openshift.DrainResult, error) {
				result, err := openshift.EnsureDrained(ctx, c.client, spec, opts)
				if result.Changed() {
					last = result
				}
				return result, err
			},
			Writes: c.writes,
		}.RunOnce(c.T, ensure.Updated)
		assert.Equal(c, []string{"bare"}, c.podsLeft())
		assert.Equal(c, []string{c.namespace() + "/bare"}, last.Skipped)
		require.Len(c, last.Warnings, 2)
		assert.Contains(c, last.Warnings[0], "without regard to their disruption budgets")
		assert.Contains(c, last.Warnings[1], "may still be running")
	})
}

func TestGracePeriodAndTimeout(t *testing.T) {
	everywhere(t, func(c *cluster) {
		c.createNode(c.name) // with no kubelet, so a pod terminates for ever
		c.addPod("db", slowToStop)
		grace := func() int64 { return *get[corev1.Pod](c, c.podPath("db")).DeletionGracePeriodSeconds }
		untilTerminating := func(spec openshift.DrainSpec) openshift.DrainResult {
			ctx, cancel := context.WithCancel(c.Context())
			defer cancel()
			result, err := openshift.EnsureDrained(ctx, c.client, spec, whenWaiting(func(status string) {
				if c.short(status) == "1 terminating: db" {
					cancel()
				}
			}))
			require.ErrorIs(c, err, context.Canceled)
			return result
		}
		spec := openshift.DrainSpec{Node: c.name, GracePeriod: new(499500 * time.Millisecond)}
		assert.Equal(c, "unschedulable pods[db]", c.short(paths(untilTerminating(spec).Report)))
		assert.EqualValues(c, 500, grace())
		assert.False(c, untilTerminating(spec).Changed())

		spec.GracePeriod = new(400 * time.Second)
		assert.True(c, untilTerminating(spec).Changed(), "a shorter period hastens a pod that is terminating")
		assert.EqualValues(c, 400, grace())

		spec.Timeout = 50 * time.Millisecond
		_, err := openshift.RemoveNode(c.Context(), c.client, openshift.NodeRemoval{Name: c.name, Drain: &spec}, nil)
		require.ErrorIs(c, err, context.DeadlineExceeded)

		spec.GracePeriod, spec.Timeout = new(time.Duration(0)), 0
		result := twice(c, openshift.RemoveNode, openshift.NodeRemoval{Name: c.name, Drain: &spec}, ensure.Removed)
		assert.Equal(c, "pods[db] node", c.short(paths(result.Report)))
	})
}

func TestDrainGivesUpOnAPodThatIsStuck(t *testing.T) {
	withNode(t, func(c *cluster) {
		c.addPod("stuck", lingering)
		spec := openshift.DrainSpec{Node: c.name, GracePeriod: new(time.Second), SkipWaitForDeleteTimeout: time.Second}
		result := twice(c, openshift.EnsureDrained, spec, ensure.Updated)
		assert.Greater(c, time.Since(get[corev1.Pod](c, c.podPath("stuck")).DeletionTimestamp.Time), time.Second)
		assert.Equal(c, []string{c.namespace() + "/stuck"}, result.Skipped)
		assert.Contains(c, result.Warnings[0], "stuck terminating")
		twice(c, openshift.RemoveNode, openshift.NodeRemoval{Name: c.name, Drain: &spec}, ensure.Removed)
	})
}

func TestRemovalNeedsForceForThePodsThatASelectorLeaves(t *testing.T) {
	withNode(t, func(c *cluster) {
		c.addPod("web", budgeted)
		c.addPod("static", static)
		c.addPod("csi")
		removal := openshift.NodeRemoval{Name: c.name, Drain: &openshift.DrainSpec{PodSelector: "app=web"}}
		refused(c, openshift.RemoveNode, removal, ensure.ErrRefused, "PodSelector leaves pods on the node ("+c.namespace()+"/csi)")
		removal.Force = true
		assert.Equal(c, "unschedulable pods[web] node", c.short(paths(twice(c, openshift.RemoveNode, removal, ensure.Removed).Report)))
	})
}

// A budget that refuses its Ready pods lets the others go, once enough pods are Ready.
func TestPodThatIsNotReadyIsNotQueuedBehindReadyPods(t *testing.T) {
	onFake(t, func(c *cluster) {
		c.report(corev1.ConditionTrue, "1")
		for _, name := range []string{"a", "b", "c", "d"} {
			c.addPod(name, budgeted)
		}
		c.addPod("unready", budgeted, func(pod *corev1.Pod) { pod.Status.Conditions = nil })
		c.addBudget("web", 5)
		time.AfterFunc(10*time.Second, func() { c.addPod("new", budgeted, elsewhere) })
		_, err := openshift.EnsureDrained(c.Context(), c.client, openshift.DrainSpec{Node: c.name, Timeout: 10600 * time.Millisecond}, nil)
		require.ErrorIs(c, err, context.DeadlineExceeded)
		assert.Equal(c, http.StatusNotFound, c.try(http.MethodGet, c.podPath("unready"), "").Code)
	})
}

func TestDrainOptionsInAFile(t *testing.T) {
	spec, err := specfile.Parse[openshift.MaintenanceSpec]([]byte("id: kernel\ndrain: {gracePeriod: 0s, timeout: 5m, podSelector: app}"))
	require.NoError(t, err)
	assert.Equal(t, openshift.DrainSpec{GracePeriod: new(time.Duration(0)), Timeout: 5 * time.Minute, PodSelector: "app"}, spec.Drain)
	assert.Equal(t, spec, must(specfile.Parse[openshift.MaintenanceSpec](must(specfile.Marshal(spec)))))
}
