package openshift_test

import (
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/openshift"
)

// askThenGiveUp files a request, and returns when a kubelet would stop waiting for it.
func (c *cluster) askThenGiveUp(r request) string {
	defer time.Sleep(15 * time.Minute)
	return c.ask(r)
}

func TestKubeletThatAsksAgainAfterFifteenMinutes(t *testing.T) {
	onFake(t, func(c *cluster) {
		first, second := c.askThenGiveUp(c.bootstrapRequest("first")), c.askThenGiveUp(c.bootstrapRequest("second"))
		newest := c.ask(c.bootstrapRequest("newest"))
		spec := c.certificates()
		result := twice(c, openshift.EnsureCertificatesApproved, spec, ensure.Updated)
		assert.Equal(c, "clientRequests["+newest+"]", paths(result.Report))
		require.Len(c, result.Warnings, 2)
		assert.Contains(c, result.Warnings[0], first+": it is abandoned")
		assert.Contains(c, result.Warnings[1], second+": it is abandoned")

		staysPending := func() {
			c.Helper()
			c.report(corev1.ConditionTrue, "1")
			for _, spec.Rejoin = range []bool{false, true} {
				assert.Len(c, once(c, openshift.EnsureCertificatesApproved, spec, ensure.Unchanged).Warnings, 2)
			}
		}
		staysPending()

		// The server purges an issued request after an hour, and a pending one only after a day.
		time.Sleep(time.Hour)
		c.do(http.MethodDelete, requestsPath+"/"+newest, "")
		staysPending()
	})
}

func TestYoungRivalsStayRefused(t *testing.T) {
	onFake(t, func(c *cluster) {
		old := c.askThenGiveUp(c.bootstrapRequest("old"))
		c.ask(c.bootstrapRequest("b"))
		time.Sleep(10 * time.Minute)
		newest := c.ask(c.bootstrapRequest("a"))
		spec := c.certificates()
		refused(c, openshift.EnsureCertificatesApproved, spec, ensure.ErrRefused, "restarted uses only its newest request, which is "+newest)

		spec.TrustedRequest = old
		refused(c, openshift.EnsureCertificatesApproved, spec, ensure.ErrRefused, old+": it is abandoned")
		spec.TrustedRequest = newest
		assert.Equal(c, "clientRequests["+newest+"]", paths(twice(c, openshift.EnsureCertificatesApproved, spec, ensure.Updated).Report))
	})
}

func TestOnlyAKubeletsRequestMakesAnotherAbandoned(t *testing.T) {
	onFake(t, func(c *cluster) {
		lone := c.askThenGiveUp(c.bootstrapRequest("lone"))
		forged := c.bootstrapRequest("forged")
		forged.user = "developer"
		c.ask(forged)
		spec := c.certificates()
		spec.TrustedRequest = lone
		assert.Equal(c, "clientRequests["+lone+"]", paths(twice(c, openshift.EnsureCertificatesApproved, spec, ensure.Updated).Report))
	})
}

func TestApprovedKeyIsNeverAbandoned(t *testing.T) {
	onFake(t, func(c *cluster) {
		c.ask(c.bootstrapRequest("approved"))
		once(c, openshift.EnsureCertificatesApproved, c.certificates(), ensure.Updated)
		time.Sleep(20 * time.Minute)
		c.ask(c.bootstrapRequest("later"))
		refused(c, openshift.EnsureCertificatesApproved, c.certificates(), ensure.ErrRefused, "set Rejoin")
	})
}

func TestAbandonedServingRequestDoesNotEndTheWait(t *testing.T) {
	onFake(t, func(c *cluster) {
		c.report(corev1.ConditionTrue, "1")
		c.askThenGiveUp(c.servingRequest("old"))
		moved := c.servingRequest("moved")
		moved.IPAddresses = []net.IP{net.ParseIP("192.0.2.77")}
		c.ask(moved)
		spec := c.certificates()
		spec.WaitForServing = true
		for range 2 {
			_, err := openshift.EnsureCertificatesApproved(c.Context(), c.client, spec, nil)
			require.ErrorIs(c, err, ensure.ErrRefused)
			require.ErrorContains(c, err, "192.0.2.77")
		}
		spec.Addresses = append(spec.Addresses, "192.0.2.77")
		assert.True(c, strings.HasSuffix(paths(twice(c, openshift.EnsureCertificatesApproved, spec, ensure.Updated).Report), "-moved]"))
	})
}

func TestRejoinDoesNotApproveTheKeyThatARestartLeftBehind(t *testing.T) {
	onFake(t, func(c *cluster) {
		stale := c.ask(c.bootstrapRequest("stale"))
		time.Sleep(time.Minute)
		spec := c.certificates()
		spec.TrustedRequest = c.ask(c.bootstrapRequest("newest"))
		once(c, openshift.EnsureCertificatesApproved, spec, ensure.Updated)
		c.report(corev1.ConditionTrue, "1")

		spec.TrustedRequest, spec.Rejoin = "", true
		refused(c, openshift.EnsureCertificatesApproved, spec, ensure.ErrRefused, "-newest came later", "TrustedRequest")
		spec.TrustedRequest = stale // the one that was approved turns out not to be the host's
		twice(c, openshift.EnsureCertificatesApproved, spec, ensure.Updated)
	})
}

func TestAbandonedRequestIsNoSignOfAKubelet(t *testing.T) {
	onFake(t, func(c *cluster) {
		c.askThenGiveUp(c.bootstrapRequest("abandoned"))
		denied := c.ask(c.bootstrapRequest("denied"))
		c.do(http.MethodPatch, requestsPath+"/"+denied+"/approval", `{"status": {"conditions": [{"type": "Denied", "status": "True"}]}}`)
		refused(c, openshift.EnsureCertificatesApproved, c.certificates(), ensure.ErrNotFound, "abandoned")
	})
}

func TestAbandonedServingRequestIsNoReasonToRefuse(t *testing.T) {
	onFake(t, func(c *cluster) {
		c.report(corev1.ConditionTrue, "1")
		wrong := c.servingRequest("wrong")
		wrong.IPAddresses = []net.IP{net.ParseIP("192.0.2.77")}
		c.askThenGiveUp(wrong)
		mended := c.ask(c.servingRequest("mended"))
		once(c, openshift.EnsureCertificatesApproved, c.certificates(), ensure.Updated)

		time.Sleep(time.Hour)
		c.do(http.MethodDelete, requestsPath+"/"+mended, "")
		c.report(corev1.ConditionTrue, "1")
		assert.Len(c, once(c, openshift.EnsureCertificatesApproved, c.certificates(), ensure.Unchanged).Warnings, 1)
	})
}

// A kubelet stamps its reports with its host's clock.
func TestReinstallOfAHostWhoseClockWasAhead(t *testing.T) {
	onFake(t, func(c *cluster) {
		c.report(corev1.ConditionTrue, "1")
		c.do(http.MethodPatch, c.nodePath()+"/status", `{"status": {"conditions": [{"type": "Ready", "status": "Unknown", "lastHeartbeatTime": "`+
			time.Now().Add(2*time.Hour).UTC().Format(time.RFC3339)+`"}]}}`)
		name := c.ask(c.bootstrapRequest("reinstalled"))
		spec := c.certificates()
		spec.Rejoin = true
		assert.Contains(c, once(c, openshift.EnsureCertificatesApproved, spec, ensure.Unchanged).Warnings[0], "give it as TrustedRequest")
		spec.TrustedRequest = name
		twice(c, openshift.EnsureCertificatesApproved, spec, ensure.Updated)
	})
}
