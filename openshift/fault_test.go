package openshift_test

import (
	"fmt"
	"io"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/openshift"
	"github.com/ensure/ensure/openshift/openshifttest"
)

// survives makes a call whose first requests of that operation fail, and requires the report of a clean one.
func survives[Spec any, Result ensure.Result](c *cluster, fault openshifttest.Fault, operation string, f function[Spec, Result], spec Spec) {
	c.Helper()
	plan, err := f(c.Context(), c.client, spec, dryRun)
	require.NoError(c, err)
	fault.Operation = operation
	c.fake.Inject(fault)
	result, err := f(c.Context(), c.client, spec, nil)
	require.NoError(c, err, operation)
	c.fake.ClearFaults()

	want, got := ensure.ReportOf(plan), ensure.ReportOf(result)
	assert.True(c, got.Changed(), operation)
	assert.Equal(c, want.Changes, got.Changes, operation)
	assert.NotContains(c, fmt.Sprint(got.Warnings), "no clear response")
	once(c, f, spec, ensure.Unchanged)
}

func TestFailedWritesConverge(t *testing.T) {
	for _, fault := range []openshifttest.Fault{
		{Times: 2}, {Times: 3, AfterActing: true}, {Status: http.StatusTooManyRequests},
		{Status: http.StatusInternalServerError}, {Status: http.StatusGatewayTimeout, AfterActing: true},
	} {
		t.Run(fmt.Sprint(fault.Status, fault.AfterActing), func(t *testing.T) {
			onFake(t, func(c *cluster) {
				survives(c, fault, "create nodes", openshift.EnsureNode, openshift.NodeSpec{Name: c.name, CPU: "1"})
				survives(c, fault, "patch nodes/status", openshift.EnsureNode, openshift.NodeSpec{Name: c.name, CPU: "2", ProviderID: "a"})
				survives(c, fault, "patch nodes", openshift.EnsureNode, openshift.NodeSpec{Name: c.name, CPU: "3", Taints: []corev1.Taint{noSchedule("a")}})
				c.ask(c.bootstrapRequest("a"))
				survives(c, fault, "update certificatesigningrequests/approval", openshift.EnsureCertificatesApproved, c.certificates())
				for _, operation := range []string{"patch nodes", "create pods/eviction"} {
					for _, name := range []string{"a", "b", "c", "d"} {
						c.addPod(name)
					}
					survives(c, fault, operation, openshift.EnsureDrained, openshift.DrainSpec{Node: c.name})
				}
				survives(c, fault, "delete nodes", openshift.RemoveNode, openshift.NodeRemoval{Name: c.name})
			})
		})
	}
}

func TestUnknownIsNeverAbsent(t *testing.T) {
	reply := func(status int, body string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(status)
			_, _ = io.WriteString(w, body)
		}
	}
	for _, answer := range []http.HandlerFunc{
		reply(401, ""), reply(403, ""), reply(429, ""), reply(500, ""), http.NotFound,
		reply(404, `{"kind": "Status", "apiVersion": "v1", "status": "Failure", "reason": "NotFound", "code": 404, "details": {}}`),
		reply(200, ""), reply(200, "{}"), reply(200, "null"), reply(200, "<html>"), reply(200, `{"kind": "Node`),
	} {
		onFake(t, func(c *cluster) {
			c.report(corev1.ConditionTrue, "1")
			c.addPod("agent", ownedBy("DaemonSet", "agent"))
			fails := func(_ any, err error) {
				c.Helper()
				require.Error(c, err)
				for _, kind := range []error{ensure.ErrNotFound, ensure.ErrRefused, ensure.ErrInvalid, ensure.ErrConflict} {
					require.NotErrorIs(c, err, kind)
				}
			}
			c.on("GET /daemonsets/agent", answer)
			fails(openshift.EnsureDrained(c.Context(), c.client, openshift.DrainSpec{Node: c.name, Force: true}, nil))
			c.on("GET /pods", answer)
			fails(openshift.EnsureDrained(c.Context(), c.client, openshift.DrainSpec{Node: c.name}, nil))
			fails(openshift.RemoveNode(c.Context(), c.client, openshift.NodeRemoval{Name: c.name}, nil))
			c.on("GET "+c.name, answer)
			fails(openshift.EnsureNode(c.Context(), c.client, openshift.NodeSpec{Name: c.name}, nil))
			fails(openshift.RemoveNode(c.Context(), c.client, openshift.NodeRemoval{Name: c.name, Force: true}, nil))
			fails(openshift.EnsureCertificatesApproved(c.Context(), c.client, c.certificates(), nil))
			fails(openshift.WaitForNode(c.Context(), c.client, openshift.NodeWait{Name: c.name}, nil))
			assert.Zero(c, c.writes())
		})
	}
}

func TestHalfAnUpdateIsReported(t *testing.T) {
	onFake(t, func(c *cluster) {
		c.createNode(c.name)
		c.fake.Inject(openshifttest.Fault{Operation: "patch nodes", Status: http.StatusForbidden})
		result, err := openshift.EnsureNode(c.Context(), c.client, openshift.NodeSpec{Name: c.name, CPU: "1", ProviderID: "a"}, nil)
		require.ErrorContains(c, err, "Forbidden")
		assert.Equal(c, "allocatable[cpu] capacity[cpu]", paths(result.Report))
	})
}

func TestDrainOutlastsTheServer(t *testing.T) {
	onFake(t, func(c *cluster) {
		c.report(corev1.ConditionTrue, "1")
		c.addPod("api-server")
		c.before("POST /eviction", func() {
			c.fake.Inject(openshifttest.Fault{Operation: "get nodes", Times: 60, Status: http.StatusBadGateway})
		})
		once(c, openshift.RemoveNode, openshift.NodeRemoval{Name: c.name, Drain: &openshift.DrainSpec{}}, ensure.Removed)
	})
}
