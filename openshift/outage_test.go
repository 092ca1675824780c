package openshift_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/openshift"
	"github.com/ensure/ensure/openshift/openshifttest"
)

// longCall is a wait or a drain, which cannot end until release is called.
type longCall struct {
	call    func(context.Context, *openshift.Client) (ensure.Result, error)
	release func()
	changes string
}

func bind[Spec any, Result ensure.Result](f function[Spec, Result], spec Spec) func(context.Context, *openshift.Client) (ensure.Result, error) {
	return func(ctx context.Context, client *openshift.Client) (ensure.Result, error) {
		return f(ctx, client, spec, nil)
	}
}

// longCalls prepares each kind of call that waits.
var longCalls = map[string]func(*cluster) longCall{
	"wait for a node": func(c *cluster) longCall {
		c.report(corev1.ConditionFalse, "1")
		return longCall{bind(openshift.WaitForNode, openshift.NodeWait{Name: c.name}), func() { c.report(corev1.ConditionTrue, "1") }, ""}
	},
	"drain": func(c *cluster) longCall {
		return longCall{bind(openshift.EnsureDrained, openshift.DrainSpec{Node: c.name, IgnoreDaemonSets: true}), c.holdDrain(), "unschedulable pods[web-0]"}
	},
	"drain and remove": func(c *cluster) longCall {
		removal := openshift.NodeRemoval{Name: c.name, Drain: &openshift.DrainSpec{IgnoreDaemonSets: true}}
		return longCall{bind(openshift.RemoveNode, removal), c.holdDrain(), "unschedulable pods[web-0] node"}
	},
	"wait for finalizers": func(c *cluster) longCall {
		c.createNode(c.name)
		c.do(http.MethodPatch, c.nodePath(), `{"metadata": {"finalizers": ["example.com/hold"]}}`)
		release := func() { c.do(http.MethodPatch, c.nodePath(), `{"metadata": {"finalizers": null}}`) }
		return longCall{bind(openshift.RemoveNode, openshift.NodeRemoval{Name: c.name, Force: true}), release, "node"}
	},
	"wait for certificates": func(c *cluster) longCall {
		c.ask(c.bootstrapRequest("client"))
		spec := c.certificates()
		spec.WaitForServing = true
		release := func() { c.ask(c.servingRequest("serving")) }
		return longCall{bind(openshift.EnsureCertificatesApproved, spec), release,
			fmt.Sprintf("clientRequests[%[1]s-client] servingRequests[%[1]s-serving]", c.namespace())}
	},
}

// holdDrain gives the node a pod that a budget holds until release is called.
func (c *cluster) holdDrain() (release func()) {
	c.report(corev1.ConditionTrue, "1")
	c.addDaemonSet()
	c.addPod("agent", ownedBy("DaemonSet", "agent"))
	c.addPod("web-0", budgeted)
	c.addBudget("web", 1)
	return func() { c.addPod("web-1", budgeted, elsewhere) }
}

// start makes the call in the background. The function that it returns releases the call and requires success.
func (l longCall) start(c *cluster, client *openshift.Client) (finish func()) {
	var result ensure.Result
	ended := make(chan error, 1)
	go func() {
		var err error
		result, err = l.call(c.within(time.Hour), client)
		ended <- err
	}()
	return func() {
		c.Helper()
		l.release()
		require.NoError(c, <-ended)
		assert.Equal(c, l.changes, c.short(paths(ensure.ReportOf(result))))
	}
}

// beforeRequest calls act just before the server gets the library's nth request, counted from 1.
func (c *cluster) beforeRequest(n int, act func()) {
	var requests atomic.Int32
	for _, method := range []string{"GET", "WATCH", "PUT", "POST", "PATCH", "DELETE"} {
		c.on(method, func(w http.ResponseWriter, r *http.Request) {
			if int(requests.Add(1)) == n {
				act()
			}
			c.server.ServeHTTP(w, r)
		})
	}
}

func TestLongCallsOutlastARestart(t *testing.T) {
	t.Parallel()
	const over = 8 * time.Second
	fail := func(fault openshifttest.Fault) func(*cluster) { return func(c *cluster) { c.fake.Inject(fault) } }
	for name, prepare := range longCalls {
		for outage, begin := range map[string]func(*cluster){
			"restart":          func(c *cluster) { c.fake.Restart(2 * time.Second) },
			"a moment of 403":  func(c *cluster) { c.fake.Restart(0) },
			"one 401":          fail(openshifttest.Fault{Status: http.StatusUnauthorized}),
			"one 403":          fail(openshifttest.Fault{Status: http.StatusForbidden}),
			"a gateway's 404s": fail(openshifttest.Fault{Status: http.StatusNotFound, Times: 6}),
		} {
			t.Run(name+"/"+outage, func(t *testing.T) {
				for request := 2; request <= 8; request++ {
					onFake(t, func(c *cluster) {
						long := prepare(c)
						c.beforeRequest(request, func() { begin(c) })
						finish := long.start(c, c.client)
						time.Sleep(over)
						finish()
					})
				}
			})
		}
	}
}

func TestLongCallsOutlastALongAbsence(t *testing.T) {
	t.Parallel()
	for name, prepare := range longCalls {
		for _, status := range []int{0, http.StatusServiceUnavailable, http.StatusTooManyRequests} {
			t.Run(fmt.Sprint(name, "/", status), func(t *testing.T) {
				onFake(t, func(c *cluster) {
					finish := prepare(c).start(c, c.client)
					time.Sleep(time.Second)
					c.fake.Inject(openshifttest.Fault{Status: status, Times: -1})
					time.Sleep(4 * time.Minute)
					c.fake.ClearFaults()
					finish()
				})
			})
		}
	}
}

// A webhook that guards nodes may itself have been among the evicted pods.
func TestDrainOutlastsWritesThatFail(t *testing.T) {
	for _, operation := range []string{"patch nodes", "create pods/eviction", "delete nodes"} {
		onFake(t, func(c *cluster) {
			c.report(corev1.ConditionTrue, "1")
			c.addPod("web")
			survives(c, openshifttest.Fault{Status: http.StatusInternalServerError, Times: 40}, operation,
				openshift.RemoveNode, openshift.NodeRemoval{Name: c.name, Drain: &openshift.DrainSpec{}})
		})
	}
}

func TestFirstDenialIsFinal(t *testing.T) {
	for name, prepare := range longCalls {
		for _, status := range []int{http.StatusUnauthorized, http.StatusForbidden} {
			onFake(t, func(c *cluster) {
				long := prepare(c)
				c.fake.Inject(openshifttest.Fault{Status: status})
				assert.Len(c, c.sent(func() {
					_, err := long.call(c.Context(), c.client)
					require.ErrorContains(c, err, http.StatusText(status), name)
				}), 1, name)
			})
		}
	}
}

func TestLastingDenialEndsALongCall(t *testing.T) {
	for name, prepare := range longCalls {
		onFake(t, func(c *cluster) {
			long, start := prepare(c), time.Now()
			time.AfterFunc(time.Second, func() { c.fake.Inject(openshifttest.Fault{Status: http.StatusUnauthorized, Times: -1}) })
			_, err := long.call(c.Context(), c.client)
			assert.True(c, apierrors.IsUnauthorized(err), "%s: %v", name, err)
			assert.WithinRange(c, time.Now(), start.Add(15*time.Second), start.Add(time.Minute), name)
		})
	}
}

func TestMissingRightEndsADrainPromptly(t *testing.T) {
	for _, operation := range []string{"list pods", "get daemonsets", "patch nodes", "create pods/eviction"} {
		onFake(t, func(c *cluster) {
			long, start := longCalls["drain"](c), time.Now()
			c.fake.Inject(openshifttest.Fault{Operation: operation, Status: http.StatusForbidden, Times: -1,
				Message: `User "a" cannot do it: the authorizer denied the request`})
			_, err := long.call(c.Context(), c.client)
			assert.True(c, apierrors.IsForbidden(err), "%s: %v", operation, err)
			assert.Less(c, time.Since(start), 5200*time.Millisecond, operation) // two seconds, and the longest pause that can begin in them
		})
	}
}

func TestServerThatWasNeverReached(t *testing.T) {
	for name, prepare := range longCalls {
		onFake(t, func(c *cluster) {
			long, start := prepare(c), time.Now()
			c.fake.Restart(30 * time.Second)
			// A wait may be started while its node, and so the API server on it, is rebooting.
			if name == "wait for a node" || name == "wait for certificates" {
				finish := long.start(c, c.client)
				time.Sleep(time.Minute)
				finish()
				return
			}
			_, err := long.call(c.Context(), c.client)
			require.ErrorContains(c, err, "gave up after 5 attempts", name)
			assert.Less(c, time.Since(start), time.Second, name)
		})
	}
}

// A proxy for several clusters answers with a Kubernetes status while it has lost sight of one.
func TestAbsenceOfAnotherObjectIsNotBelieved(t *testing.T) {
	onFake(t, func(c *cluster) {
		noCluster := func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(http.StatusNotFound)
			_, _ = io.WriteString(w, `{"kind": "Status", "apiVersion": "v1", "status": "Failure", "reason": "NotFound", "code": 404,
				"message": "clusters \"east\" not found", "details": {"name": "east", "kind": "clusters"}}`)
		}
		c.report(corev1.ConditionTrue, "1")
		c.addDaemonSet()
		c.addPod("agent", ownedBy("DaemonSet", "agent"))
		c.on("GET /daemonsets/agent", noCluster)
		_, err := openshift.EnsureDrained(c.Context(), c.client, openshift.DrainSpec{Node: c.name, Force: true}, nil)
		require.ErrorContains(c, err, `"east" not found`)
		c.on("GET "+c.name, noCluster)
		_, err = openshift.RemoveNode(c.Context(), c.client, openshift.NodeRemoval{Name: c.name}, nil)
		require.ErrorContains(c, err, `"east" not found`)
		assert.Zero(c, c.writes())
	})
}
