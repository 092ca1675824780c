package openshift_test

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/openshift"
)

// failWith answers as the API server does when it refuses a request.
func failWith(status int, message string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		fmt.Fprintf(w, `{"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": %d, "message": %q}`, status, message)
	}
}

func (c *cluster) podsLeft() (names []string) {
	for _, pod := range get[corev1.PodList](c, c.podPath("")).Items {
		names = append(names, pod.Name)
	}
	return names
}

// crowd gives the node the pod "db", which is evicted first, and others.
func (c *cluster) crowd(others int) {
	c.report(corev1.ConditionTrue, "1")
	c.addPod("db")
	for i := range others {
		c.addPod("web-" + strconv.Itoa(i))
	}
}

func TestDrainOutlastsAWebhookThatDeniesOnePod(t *testing.T) {
	for _, status := range []int{400, 401, 403, 404, 409, 422, 429, 500, 503} {
		t.Run(strconv.Itoa(status), func(t *testing.T) {
			onFake(t, func(c *cluster) {
				c.crowd(40)
				c.fake.DenyEviction(c.namespace(), "db", status)
				operator := time.AfterFunc(20*time.Second, func() {
					assert.Equal(c, []string{"db"}, c.podsLeft())
					c.do(http.MethodDelete, c.podPath("db"), "")
				})
				defer operator.Stop()
				result, err := openshift.EnsureDrained(c.Context(), c.client, openshift.DrainSpec{Node: c.name}, nil)
				require.NoError(c, err)
				assert.Empty(c, c.podsLeft())
				assert.Len(c, result.Changes, 1+40, "the cordon, and not the pod that its operator moved")
				assert.Empty(c, result.Warnings)
			})
		})
	}
}

func TestOnePodThatCannotBeEvictedHoldsUpNoOther(t *testing.T) {
	for message, status := range map[string]int{
		`admission webhook "a.example.com" denied the request without explanation`:                       400,
		`pods "db" is forbidden: ValidatingAdmissionPolicy 'a' with binding 'b' denied request: keep it`: 403,
		`Internal error occurred: failed calling webhook "a.example.com": no endpoints available`:        500,
		`poddisruptionbudget.policy "db" is forbidden: pdb disruptions allowed is negative`:              403,
		`pods "db" is forbidden: not yet ready to handle request`:                                        403,
		`Timeout: couldn't update PodDisruptionBudget "db" due to conflicts`:                             504,
	} {
		t.Run(message, func(t *testing.T) {
			onFake(t, func(c *cluster) {
				c.crowd(5)
				c.on("POST /db/eviction", failWith(status, message))
				spec := openshift.DrainSpec{Node: c.name, Parallelism: 1}
				_, err := openshift.EnsureDrained(c.within(90*time.Second), c.client, spec, nil)
				require.ErrorIs(c, err, context.DeadlineExceeded)
				require.ErrorContains(c, err, message)
				require.ErrorContains(c, err, c.namespace()+"/db")
				assert.Equal(c, []string{"db"}, c.podsLeft())

				time.AfterFunc(time.Minute, func() { c.on("POST /db/eviction", c.server.ServeHTTP) })
				assert.Equal(c, "pods[db]", c.short(paths(once(c, openshift.EnsureDrained, spec, ensure.Updated).Report)))
			})
		})
	}
}

// A namespace whose finalizers were removed by hand leaves its pods behind, and the server evicts none of them.
func TestPodOfADeletedNamespaceHoldsUpNoOther(t *testing.T) {
	onFake(t, func(c *cluster) {
		c.crowd(5)
		c.on("POST /db/eviction", func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(http.StatusNotFound)
			fmt.Fprintf(w, `{"kind": "Status", "apiVersion": "v1", "status": "Failure", "reason": "NotFound", "code": 404,
				"message": "namespaces \"%[1]s\" not found", "details": {"name": %[1]q, "kind": "namespaces"}}`, c.namespace())
		})
		_, err := openshift.EnsureDrained(c.within(90*time.Second), c.client, openshift.DrainSpec{Node: c.name, Parallelism: 1}, nil)
		assert.Equal(c, []string{"db"}, c.podsLeft())
		require.ErrorIs(c, err, context.DeadlineExceeded)
		require.ErrorContains(c, err, `namespaces "`+c.namespace()+`" not found`)
	})
}

func TestTwoBudgetsForOnePodHoldUpNoOther(t *testing.T) {
	everywhere(t, func(c *cluster) {
		c.crowd(3)
		c.do(http.MethodPatch, c.podPath("db"), `{"metadata": {"labels": {"app": "web"}}}`)
		c.addBudget("a", 0)
		c.addBudget("b", 0)
		_, err := openshift.EnsureDrained(c.Context(), c.client, openshift.DrainSpec{Node: c.name, Parallelism: 1}, nil)
		require.ErrorIs(c, err, ensure.ErrRefused)
		assert.Equal(c, []string{"db"}, c.podsLeft())
	})
}

func TestDaemonSetsOfOtherControllers(t *testing.T) {
	for name, owner := range map[string]metav1.OwnerReference{
		"OpenKruise": {APIVersion: "apps.kruise.io/v1alpha1", Kind: "DaemonSet"},
		"Datadog":    {APIVersion: "datadoghq.com/v1alpha1", Kind: "ExtendedDaemonSetReplicaSet"},
		"old":        {APIVersion: "extensions/v1beta1", Kind: "DaemonSet"},
	} {
		t.Run(name, func(t *testing.T) {
			withNode(t, func(c *cluster) {
				c.addPod("agent", ownedBy(owner.Kind, "agent"), func(pod *corev1.Pod) { pod.OwnerReferences[0].APIVersion = owner.APIVersion })
				c.addPod("web")
				spec := openshift.DrainSpec{Node: c.name, IgnoreDaemonSets: true, Force: true}
				result := twice(c, openshift.EnsureDrained, spec, ensure.Updated)
				assert.Equal(c, "unschedulable pods[web]", c.short(paths(result.Report)))
				assert.Equal(c, []string{c.namespace() + "/agent"}, result.Skipped)
				assert.Equal(c, []string{"GET " + c.nodePath(), "GET /api/v1/pods"}, c.sent(func() {
					_, err := openshift.EnsureDrained(c.Context(), c.client, spec, nil)
					require.NoError(c, err)
				}), "no right to read the owner is needed")

				refused(c, openshift.EnsureDrained, openshift.DrainSpec{Node: c.name}, ensure.ErrRefused, "IgnoreDaemonSets")
				once(c, openshift.RemoveNode, openshift.NodeRemoval{Name: c.name}, ensure.Removed)
			})
		})
	}
}

func TestPlanWarnsOfAGracePeriodBeyondTheLimit(t *testing.T) {
	onFake(t, func(c *cluster) {
		c.report(corev1.ConditionTrue, "1")
		c.addPod("db", func(pod *corev1.Pod) { pod.Spec.TerminationGracePeriodSeconds = new(int64(3600)) })
		plan, err := openshift.EnsureDrained(c.Context(), c.client, openshift.DrainSpec{Node: c.name}, dryRun)
		require.NoError(c, err)
		require.Len(c, plan.Warnings, 1)
		assert.Contains(c, c.short(plan.Warnings[0]), "db (1h0m0s)")

		plan, err = openshift.EnsureDrained(c.within(2*time.Hour), c.client, openshift.DrainSpec{Node: c.name}, dryRun)
		require.NoError(c, err)
		assert.Empty(c, plan.Warnings)
	})
}
