package openshift_test

import (
	"bytes"
	"context"
	"io"
	"log/slog"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/openshift"
)

// withNode runs a test everywhere, on a node that is Ready.
func withNode(t *testing.T, test func(*cluster)) {
	everywhere(t, func(c *cluster) {
		c.report(corev1.ConditionTrue, "1")
		test(c)
	})
}

// short takes the namespace out of a text.
func (c *cluster) short(text string) string { return strings.ReplaceAll(text, c.namespace()+"/", "") }

func TestDrainFollowsKubectlsRules(t *testing.T) {
	withNode(t, func(c *cluster) {
		c.addDaemonSet()
		c.addPod("agent", ownedBy("DaemonSet", "agent"), withEmptyDir)
		c.addPod("orphan", ownedBy("DaemonSet", "gone"))
		c.addPod("static", static)
		c.addPod("bare", unmanaged, withEmptyDir)
		c.addPod("cache", withEmptyDir)
		c.addPod("done", unmanaged, withEmptyDir, completed)
		c.addPod("web")
		c.addPod("other", elsewhere)

		ns, spec := c.namespace()+"/", openshift.DrainSpec{Node: strings.ToUpper(c.name)}
		refused(c, openshift.EnsureDrained, spec, ensure.ErrRefused,
			"to leave them): "+ns+"agent;", "to lose it): "+ns+"bare, "+ns+"cache;", "to lose them): "+ns+"bare, "+ns+"orphan")
		spec.IgnoreDaemonSets, spec.DeleteEmptyDirData = true, true
		refused(c, openshift.EnsureDrained, spec, ensure.ErrRefused, "set Force")
		assert.False(c, c.node().Spec.Unschedulable)

		spec.Force = true
		result := twice(c, openshift.EnsureDrained, spec, ensure.Updated)
		assert.Equal(c, "unschedulable pods[bare] pods[cache] pods[done] pods[orphan] pods[web]", c.short(paths(result.Report)))
		assert.Equal(c, []string{ns + "agent", ns + "static"}, result.Skipped)
		assert.Len(c, get[corev1.PodList](c, c.podPath("")).Items, 3)
		assert.True(c, c.node().Spec.Unschedulable)
	})
}

func TestDrainOfAMissingNode(t *testing.T) {
	everywhere(t, func(c *cluster) {
		refused(c, openshift.EnsureDrained, openshift.DrainSpec{Node: c.name}, ensure.ErrNotFound)
		plan, _ := openshift.EnsureDrained(c.Context(), c.client, openshift.DrainSpec{Node: c.name}, dryRun)
		assert.Equal(c, "unschedulable", paths(plan.Report))
	})
}

func TestDrainWaitsForABudget(t *testing.T) {
	withNode(t, func(c *cluster) {
		c.addPod("web-0", budgeted)
		c.addPod("free")
		c.addBudget("web", 1)
		spec := openshift.DrainSpec{Node: c.name}

		var log bytes.Buffer
		result, err := openshift.EnsureDrained(c.within(untilStuck), c.client, spec, &ensure.Options{Logger: slog.New(slog.NewTextHandler(&log, nil))})
		require.ErrorIs(c, err, context.DeadlineExceeded)
		assert.Contains(c, c.short(err.Error()), "1 held by the disruption budget web: web-0")
		assert.Contains(c, c.short(log.String()), "held by the disruption budget web")
		assert.Equal(c, "unschedulable pods[free]", c.short(paths(result.Report)))

		var asked atomic.Int32
		c.on("POST /eviction", func(w http.ResponseWriter, r *http.Request) {
			if asked.Add(1) == 3 {
				c.addPod("web-1", budgeted, elsewhere)
			}
			c.server.ServeHTTP(w, r)
		})
		assert.Equal(c, "pods[web-0]", c.short(paths(twice(c, openshift.EnsureDrained, spec, ensure.Updated).Report)))
	})
}

func TestHundredPodsUnderABudget(t *testing.T) {
	withNode(t, func(c *cluster) {
		const pods, minAvailable, parallelism = 100, 90, 4
		for i := range pods {
			c.addPod("web-"+strconv.Itoa(i), budgeted)
		}
		c.addBudget("web", minAvailable)

		// Each evicted pod is replaced elsewhere when the drain next waits.
		var mu sync.Mutex
		var evicted, replaced, mostMissing, inFlight, mostInFlight, requests int
		c.on("POST /eviction", func(w http.ResponseWriter, r *http.Request) {
			mu.Lock()
			requests, inFlight, mostInFlight = requests+1, inFlight+1, max(mostInFlight, inFlight+1)
			mu.Unlock()
			time.Sleep(time.Millisecond)
			body, _ := io.ReadAll(r.Body)
			reply := c.try(r.Method, r.URL.Path, string(body))
			mu.Lock()
			if inFlight--; reply.Code == http.StatusCreated {
				evicted++
				mostMissing = max(mostMissing, evicted-replaced)
			}
			mu.Unlock()
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(reply.Code)
			_, _ = reply.Body.WriteTo(w)
		})
		replace := whenWaiting(func(string) {
			mu.Lock()
			defer mu.Unlock()
			for ; replaced < evicted; replaced++ {
				c.addPod("new-"+strconv.Itoa(replaced), budgeted, elsewhere)
			}
		})

		result, err := openshift.EnsureDrained(c.Context(), c.client, openshift.DrainSpec{Node: c.name, Parallelism: parallelism}, replace)
		require.NoError(c, err)
		assert.Len(c, result.Changes, pods+1)
		assert.Equal(c, pods, evicted)
		assert.LessOrEqual(c, mostMissing, pods-minAvailable)
		assert.LessOrEqual(c, mostInFlight, parallelism)
		if c.fake != nil {
			assert.Equal(c, parallelism, mostInFlight)
			assert.Less(c, requests, 2*pods+20, "a budget that has refused one pod is not asked about the rest")
		}
	})
}

func TestDrainWaitsForEachPodToGo(t *testing.T) {
	withNode(t, func(c *cluster) {
		c.addPod("web-0", lingering, func(pod *corev1.Pod) { pod.Spec.TerminationGracePeriodSeconds = new(int64(77)) })
		c.report(corev1.ConditionUnknown, "1")
		result, err := openshift.EnsureDrained(c.within(untilStuck), c.client, openshift.DrainSpec{Node: c.name}, nil)
		require.ErrorIs(c, err, context.DeadlineExceeded)
		assert.Contains(c, c.short(err.Error()), "1 terminating: web-0")
		assert.Contains(c, result.Warnings[0], "no kubelet is reporting")
		assert.EqualValues(c, 77, *get[corev1.Pod](c, c.podPath("web-0")).DeletionGracePeriodSeconds)

		// A rerun sends nothing more, but waits; a pod of that name elsewhere is not the one.
		c.before("WATCH /pods", func() {
			c.do(http.MethodPatch, c.podPath("web-0"), `{"metadata": {"finalizers": null}}`)
			c.do(http.MethodDelete, c.podPath("web-0"), `{"gracePeriodSeconds": 0}`)
			c.addPod("web-0", elsewhere)
		})
		once(c, openshift.EnsureDrained, openshift.DrainSpec{Node: c.name}, ensure.Unchanged)
		assert.Equal(c, "elsewhere", get[corev1.Pod](c, c.podPath("web-0")).Spec.NodeName)
	})
}

func TestPodOfTheSameNameOnAnotherNodeIsNotEvicted(t *testing.T) {
	withNode(t, func(c *cluster) {
		c.addPod("web-0")
		c.before("POST /eviction", func() {
			c.do(http.MethodDelete, c.podPath("web-0"), "")
			c.addPod("web-0", elsewhere)
		})
		result, err := openshift.EnsureDrained(c.Context(), c.client, openshift.DrainSpec{Node: c.name}, nil)
		require.NoError(c, err)
		assert.Equal(c, "unschedulable", paths(result.Report))
		assert.True(c, c.exists(c.podPath("web-0")))
	})
}

func TestPodsThatArriveDuringADrain(t *testing.T) {
	withNode(t, func(c *cluster) {
		c.addPod("web")
		c.before("PATCH "+c.name, func() { c.addPod("early") })
		// Its controller pins each replacement to the node.
		var evictions atomic.Int32
		c.on("POST /eviction", func(w http.ResponseWriter, r *http.Request) {
			if n := int(evictions.Add(1)); n > 1 {
				c.addPod("late-" + strconv.Itoa(n))
			}
			c.server.ServeHTTP(w, r)
		})
		result, err := openshift.EnsureDrained(c.Context(), c.client, openshift.DrainSpec{Node: c.name}, nil)
		require.NoError(c, err)
		assert.Equal(c, "unschedulable pods[early] pods[late-2] pods[web]", c.short(paths(result.Report)))
		assert.Equal(c, []string{c.namespace() + "/late-3"}, result.Arrived)
		assert.Contains(c, result.Warnings[0], "in spite of the cordon")

		c.before("POST /eviction", func() {
			c.addPod("tolerant", func(pod *corev1.Pod) {
				pod.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
			})
		})
		_, err = openshift.RemoveNode(c.Context(), c.client, openshift.NodeRemoval{Name: c.name, Drain: &openshift.DrainSpec{}}, nil)
		require.ErrorIs(c, err, ensure.ErrRefused)
		assert.True(c, c.exists(c.nodePath()))

		c.before("POST /eviction", func() { c.do(http.MethodPatch, c.nodePath(), `{"spec": {"unschedulable": false}}`) })
		_, err = openshift.EnsureDrained(c.Context(), c.client, openshift.DrainSpec{Node: c.name}, nil)
		require.ErrorIs(c, err, ensure.ErrConflict)
	})
}

func TestTwoBudgetsForOnePod(t *testing.T) {
	withNode(t, func(c *cluster) {
		c.addPod("web", budgeted)
		c.addBudget("a", 0)
		c.addBudget("b", 0)
		_, err := openshift.EnsureDrained(c.Context(), c.client, openshift.DrainSpec{Node: c.name}, nil)
		require.ErrorIs(c, err, ensure.ErrRefused)
		require.ErrorContains(c, err, "/web can never be evicted")
	})
}

func TestRemoveNode(t *testing.T) {
	withNode(t, func(c *cluster) {
		c.addDaemonSet()
		c.addPod("agent", ownedBy("DaemonSet", "agent"))
		c.addPod("static", static)
		c.addPod("done", completed)
		c.addPod("web")
		refused(c, openshift.RemoveNode, openshift.NodeRemoval{Name: c.name}, ensure.ErrRefused, "the node runs pods ("+c.namespace()+"/web)")
		refused(c, openshift.RemoveNode, openshift.NodeRemoval{Name: c.name, Drain: &openshift.DrainSpec{}}, ensure.ErrRefused, "IgnoreDaemonSets")

		result := twice(c, openshift.RemoveNode, openshift.NodeRemoval{Name: c.name, Drain: &openshift.DrainSpec{IgnoreDaemonSets: true}}, ensure.Removed)
		assert.Equal(c, "unschedulable pods[done] pods[web] node", c.short(paths(result.Report)))
		assert.Contains(c, result.Warnings[0], "only when it is restarted")

		c.createNode(c.name)
		twice(c, openshift.RemoveNode, openshift.NodeRemoval{Name: c.name}, ensure.Removed)
		c.createNode(c.name)
		c.addPod("orphan", ownedBy("DaemonSet", "gone"))
		refused(c, openshift.RemoveNode, openshift.NodeRemoval{Name: c.name}, ensure.ErrRefused, "/orphan")
		assert.Contains(c, twice(c, openshift.RemoveNode, openshift.NodeRemoval{Name: c.name, Force: true}, ensure.Removed).Warnings[0], "without regard")
	})
}

func TestRemovalWaitsForFinalizers(t *testing.T) {
	withNode(t, func(c *cluster) {
		c.do(http.MethodPatch, c.nodePath(), `{"metadata": {"finalizers": ["example.com/hold"]}}`)
		result, err := openshift.RemoveNode(c.within(untilStuck), c.client, openshift.NodeRemoval{Name: c.name}, nil)
		require.ErrorIs(c, err, context.DeadlineExceeded)
		require.ErrorContains(c, err, "example.com/hold")
		assert.Equal(c, ensure.Removed, result.Action)
		refused(c, openshift.EnsureNode, openshift.NodeSpec{Name: c.name}, ensure.ErrRefused, "being deleted")
	})
}

func TestRemovalSparesANodeThatRegisteredSince(t *testing.T) {
	withNode(t, func(c *cluster) {
		c.before("DELETE "+c.name, func() {
			c.do(http.MethodDelete, c.nodePath(), "")
			c.createNode(c.name)
		})
		result, err := openshift.RemoveNode(c.Context(), c.client, openshift.NodeRemoval{Name: c.name, Force: true}, nil)
		require.ErrorIs(c, err, ensure.ErrConflict)
		assert.False(c, result.Changed())
		assert.True(c, c.exists(c.nodePath()))
	})
}

func TestTimeoutNamesThePodsWheneverItFalls(t *testing.T) {
	onFake(t, func(c *cluster) {
		c.report(corev1.ConditionTrue, "1")
		c.addPod("web-0", budgeted)
		c.addBudget("web", 1)
		for _, request := range []string{"GET /pods", "GET " + c.name, "POST /eviction"} {
			c.on(request, func(w http.ResponseWriter, r *http.Request) {
				time.Sleep(40 * time.Millisecond)
				c.server.ServeHTTP(w, r)
			})
		}
		for limit := 500 * time.Millisecond; limit < 2*time.Second; limit += 17 * time.Millisecond {
			_, err := openshift.EnsureDrained(c.within(limit), c.client, openshift.DrainSpec{Node: c.name}, nil)
			require.Contains(c, c.short(err.Error()), "held by the disruption budget web: web-0")
		}
		time.Sleep(time.Second)
	})
}
