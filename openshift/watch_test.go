package openshift_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/openshift"
	"github.com/ensure/ensure/openshift/openshifttest"
)

func (c *cluster) createMany(path string, count int, object func(i int) any) {
	const writers = 8
	var all sync.WaitGroup
	for first := range writers {
		all.Go(func() {
			for i := first; i < count; i += writers {
				reply := c.try(http.MethodPost, path, object(i))
				assert.Equal(c, http.StatusCreated, reply.Code, reply.Body)
			}
		})
	}
	all.Wait()
}

// received counts the fake's requests of an operation.
func (c *cluster) received(operation string) int {
	return len(slices.DeleteFunc(c.fake.Calls(), func(call openshifttest.Call) bool { return call.Operation != operation }))
}

// silentWatch accepts a watch, and then sends nothing.
func silentWatch(w http.ResponseWriter, r *http.Request) {
	_ = http.NewResponseController(w).Flush()
	<-r.Context().Done()
}

// quietWaits prepares each kind of wait, in a state in which nothing changes until its release. The key
// lists the call's requests until then. To watch one node takes a list by its name, the watch, and a read.
var quietWaits = map[string]func(*cluster) longCall{
	"GET GET WATCH GET": func(c *cluster) longCall {
		c.addSettledNode()
		wait := openshift.NodeWait{Name: c.name, PreviousBootID: "1"}
		return longCall{bind(openshift.WaitForNode, wait), func() { c.report(corev1.ConditionTrue, "2") }, ""}
	},
	"GET DELETE GET GET GET WATCH GET": func(c *cluster) longCall {
		c.addSettledNode()
		c.do(http.MethodPatch, c.nodePath(), `{"metadata": {"finalizers": ["example.com/hold"]}}`)
		release := func() { c.do(http.MethodPatch, c.nodePath(), noFinalizers) }
		return longCall{bind(openshift.RemoveNode, openshift.NodeRemoval{Name: c.name, Force: true}), release, "node"}
	},
	quietDrain: func(c *cluster) longCall {
		c.addSettledNode()
		c.addPod("web", lingering)
		c.do(http.MethodDelete, c.podPath("web"), "")
		release := func() { c.do(http.MethodPatch, c.podPath("web"), noFinalizers) }
		return longCall{bind(openshift.EnsureDrained, openshift.DrainSpec{Node: c.name}), release, ""}
	},
	"GET GET WATCH GET WATCH GET": func(c *cluster) longCall {
		spec := c.certificates()
		spec.WaitForServing = true
		release := func() { c.ask(c.servingRequest("serving")) }
		return longCall{bind(openshift.EnsureCertificatesApproved, spec), release, "servingRequests[" + c.namespace() + "-serving]"}
	},
}

const (
	quietDrain   = "GET GET GET WATCH GET WATCH"
	noFinalizers = `{"metadata": {"finalizers": null}}`
)

// addSettledNode makes a node that is Ready and cordoned, and that a real node controller has stopped changing.
func (c *cluster) addSettledNode() {
	c.report(corev1.ConditionTrue, "1")
	c.do(http.MethodPatch, c.nodePath(), `{"spec": {"unschedulable": true}}`)
	c.until("the cordon's taint alone", func() bool {
		taints := c.node().Spec.Taints
		return c.fake != nil || len(taints) == 1 && taints[0].Key == corev1.TaintNodeUnschedulable
	})
}

func verbs(requests []string) string {
	var verbs []string
	for _, request := range requests {
		verbs = append(verbs, strings.Fields(request)[0])
	}
	return strings.Join(verbs, " ")
}

func TestWaitsSendNothingWhileNothingChanges(t *testing.T) {
	for want, prepare := range quietWaits {
		t.Run(want, func(t *testing.T) {
			everywhere(t, func(c *cluster) {
				quiet := 4 * time.Second // eight polls or more
				if c.fake != nil {
					quiet = 20 * time.Minute
				}
				finish := prepare(c).start(c, c.client)
				sent := func() []string {
					c.mu.Lock()
					defer c.mu.Unlock()
					return c.requests
				}
				c.until("the watches", func() bool { return len(sent()) >= len(strings.Fields(want)) })
				time.Sleep(quiet)
				assert.Equal(c, want, verbs(sent()))
				finish()
			})
		})
	}
}

func TestChangeWakesAWait(t *testing.T) {
	for name, prepare := range quietWaits {
		for range 10 { // polls come at random times, 250 ms or more apart
			onFake(t, func(c *cluster) {
				finish := prepare(c).start(c, c.client)
				time.Sleep(2 * time.Second)
				released := time.Now()
				finish()
				assert.Less(c, time.Since(released), 100*time.Millisecond, name)
			})
		}
	}
}

func TestWaitsOutlastBrokenWatches(t *testing.T) {
	t.Parallel()
	sends := func(body string) func(*cluster, http.ResponseWriter, *http.Request) {
		return func(_ *cluster, w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, body) }
	}
	for name, broken := range map[string]struct {
		serve   func(*cluster, http.ResponseWriter, *http.Request)
		late    time.Duration // the most by which the call may miss its end
		watches int           // the most watch requests in 100 seconds, for each of two watches
	}{
		"denied":  {func(_ *cluster, w http.ResponseWriter, r *http.Request) { failWith(403, "cannot watch")(w, r) }, 2 * time.Second, 8},
		"closed":  {sends(""), 2 * time.Second, 8},
		"junk":    {sends("<html>"), 2 * time.Second, 8},
		"a list":  {sends(`{"kind": "List", "metadata": {"resourceVersion": "1"}, "items": []}`), 2 * time.Second, 8},
		"expired": {sends(`{"type": "ERROR", "object": {"kind": "Status", "metadata": {}, "code": 410}}`), 2 * time.Second, 8},
		"silent":  {func(_ *cluster, w http.ResponseWriter, r *http.Request) { silentWatch(w, r) }, 92 * time.Second, 2},
		"buffered": {func(c *cluster, _ http.ResponseWriter, r *http.Request) {
			c.server.ServeHTTP(httptest.NewRecorder(), r)
		}, 22 * time.Second, 8},
	} {
		for _, prepare := range quietWaits {
			onFake(t, func(c *cluster) {
				c.on("WATCH", func(w http.ResponseWriter, r *http.Request) { broken.serve(c, w, r) })
				long := prepare(c)
				var finish func()
				sent := verbs(c.sent(func() {
					finish = long.start(c, c.client)
					time.Sleep(100 * time.Second)
				}))
				assert.LessOrEqual(c, strings.Count(sent, "WATCH"), 2*broken.watches, name)
				released := time.Now()
				finish()
				assert.Less(c, time.Since(released), 2*broken.late, name)
			})
		}
	}
}

// A load balancer closes a connection after some time, and the server does so too.
func TestWatchThatIsClosedGoesOnWithoutAList(t *testing.T) {
	for want, prepare := range quietWaits {
		onFake(t, func(c *cluster) {
			c.on("WATCH", func(w http.ResponseWriter, r *http.Request) {
				r.URL.RawQuery += "&timeoutSeconds=70"
				c.server.ServeHTTP(w, r)
			})
			long := prepare(c)
			var finish func()
			assert.Equal(c, want+strings.Repeat(" WATCH", 4*strings.Count(want, "WATCH")), verbs(c.sent(func() {
				finish = long.start(c, c.client)
				time.Sleep(5 * time.Minute)
			})))
			finish()
		})
	}
}

func TestChangeJustBeforeARestartIsSeen(t *testing.T) {
	for _, prepare := range quietWaits {
		onFake(t, func(c *cluster) {
			long := prepare(c)
			release := long.release
			long.release = func() {
				release()
				c.fake.Restart(0) // before the watches have delivered the change
			}
			finish := long.start(c, c.client)
			time.Sleep(time.Minute)
			released := time.Now()
			finish()
			assert.Less(c, time.Since(released), 5*time.Second)
		})
	}
}

// The watch says that the pod has gone, and the server still has it.
func TestDrainEndsOnlyByAList(t *testing.T) {
	onFake(t, func(c *cluster) {
		long := quietWaits[quietDrain](c)
		c.on("WATCH /pods", func(w http.ResponseWriter, r *http.Request) {
			fmt.Fprintf(w, `{"type": "DELETED", "object": %s}`, c.do(http.MethodGet, c.podPath("web"), ""))
			silentWatch(w, r)
		})
		_, err := long.call(c.within(time.Second), c.client)
		require.ErrorIs(c, err, context.DeadlineExceeded)
	})
}

// The watch delivers one request for the node, and not yet a second request with another key.
func TestApprovalRestsOnAList(t *testing.T) {
	onFake(t, func(c *cluster) {
		c.on("WATCH /certificatesigningrequests", func(w http.ResponseWriter, r *http.Request) {
			first := c.ask(c.bootstrapRequest("first"))
			c.ask(c.bootstrapRequest("second"))
			fmt.Fprintf(w, `{"type": "ADDED", "object": %s}`, c.do(http.MethodGet, requestsPath+"/"+first, ""))
			silentWatch(w, r)
		})
		spec := c.certificates()
		spec.WaitForServing = true
		_, err := openshift.EnsureCertificatesApproved(c.Context(), c.client, spec, nil)
		require.ErrorIs(c, err, ensure.ErrRefused)
		assert.Zero(c, c.writes())
	})
}

func TestDrainNoticesAWatchThatMissesItsEvictions(t *testing.T) {
	onFake(t, func(c *cluster) {
		c.crowd(3)
		c.on("WATCH", silentWatch)
		result, err := openshift.EnsureDrained(c.within(7*time.Second), c.client, openshift.DrainSpec{Node: c.name}, nil)
		require.NoError(c, err)
		assert.Len(c, result.Changes, 1+4)
		assert.Equal(c, 4, c.received("create pods/eviction"))
	})
}

// longest returns options that note the longest status, and a function that adds a call's error and warnings.
func longest() (*ensure.Options, func(ensure.Report, error) int) {
	most := 0
	return whenWaiting(func(status string) { most = max(most, len(status)) }), func(report ensure.Report, err error) int {
		return max(most, len(err.Error()), len(strings.Join(report.Warnings, "")))
	}
}

func TestDrainOfManyPodsIsBriefAndQuiet(t *testing.T) {
	t.Parallel()
	onFake(t, func(c *cluster) {
		const pods, waited = 2500, 12 * time.Second
		c.report(corev1.ConditionTrue, "1")
		for i := range pods {
			require.NoError(c, c.fake.Put(&corev1.Pod{
				ObjectMeta: metav1.ObjectMeta{Namespace: c.namespace(), Name: "web-" + strconv.Itoa(i), Labels: texts{"app": "web"}},
				Spec:       corev1.PodSpec{NodeName: c.name, TerminationGracePeriodSeconds: new(int64(3600))},
			}))
		}
		c.on("POST /eviction", func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(http.StatusTooManyRequests)
			_, _ = io.WriteString(w, `{"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": 429,
				"details": {"causes": [{"reason": "DisruptionBudget", "message": "The disruption budget web needs more"}]}}`)
		})
		opts, length := longest()
		sent := verbs(c.sent(func() {
			result, err := openshift.EnsureDrained(c.Context(), c.client, openshift.DrainSpec{Node: c.name, Force: true, Timeout: waited}, opts)
			require.ErrorContains(c, err, "2500 held by the disruption budget")
			assert.Less(c, length(result.Report, err), 1000)
		}))
		assert.Equal(c, 2, c.received("list pods"), "before the cordon, and after it")
		assert.Less(c, strings.Count(sent, "POST"), pods+60, "each pod once, and then one pod a poll")
	})
}

func TestWaitAmongManyRequestsIsBriefAndQuiet(t *testing.T) {
	t.Parallel()
	onFake(t, func(c *cluster) {
		own, other := c.bootstrapRequest("old"), bootstrapRequest("other", "").object()
		own.user, own.groups, own.usages = "system:node:"+c.name, []string{"system:nodes", "system:authenticated"}, nil
		for i := range 5000 {
			request := other
			if i < 100 {
				request = own.object()
			}
			request.Name = "csr-" + strconv.Itoa(i)
			require.NoError(c, c.fake.Put(request))
		}
		c.report(corev1.ConditionTrue, "1")
		c.ask(c.bootstrapRequest("client"))
		spec := c.certificates()
		spec.Rejoin, spec.WaitForServing = true, true
		opts, length := longest()
		result, err := openshift.EnsureCertificatesApproved(c.within(10*time.Second), c.client, spec, opts)
		require.ErrorIs(c, err, context.DeadlineExceeded)
		assert.Less(c, length(result.Report, err), 5000)
		assert.Equal(c, 1, c.received("list certificatesigningrequests"))
	})
}
