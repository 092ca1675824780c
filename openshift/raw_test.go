package openshift_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
)

// The library avoids these requests, so only here is the fake held to the real answers.
func TestFakeAnswersAsKubernetesDoes(t *testing.T) {
	everywhere(t, func(c *cluster) {
		answers := func(method, path, body string, status int, text string) {
			c.Helper()
			reply := c.try(method, path, body)
			assert.Equal(c, status, reply.Code, body)
			assert.Contains(c, reply.Body.String(), text, body)
		}
		node := `{"metadata": {"name": "` + c.name + `"}, "spec": {"podCIDR": "10.1.0.0/24", "providerID": "a"}, "status": {"capacity": {"cpu": "1000m"}}}`
		answers(http.MethodPut, c.nodePath(), node, 404, "not found")
		answers(http.MethodPost, "/api/v1/nodes", node, 201, corev1.TaintNodeNotReady)
		answers(http.MethodPost, "/api/v1/nodes", node, 409, "already exists")
		answers(http.MethodPost, "/api/v1/nodes", `{"metadata": {"name": "Capital"}}`, 422, "metadata.name")

		answers(http.MethodPatch, c.nodePath(), `{"status": {"capacity": {"cpu": "2"}}}`, 200, `"capacity":{"cpu":"1"}`)
		answers(http.MethodPatch, c.nodePath()+"/status", `{"status": {"capacity": {"cpu": "2"}}}`, 200, `"allocatable":{"cpu":"1"}`)
		answers(http.MethodPatch, c.nodePath()+"/status", `{"status": {"allocatable": null}, "spec": {"providerID": "b"}}`, 200, `"allocatable":{"cpu":"2"}`)
		answers(http.MethodPatch, c.nodePath(), `{"spec": {"podCIDRs": ["10.2.0.0/24"]}}`, 200, `"podCIDRs":["10.1.0.0/24"]`)
		answers(http.MethodPatch, c.nodePath(), `{"spec": {"providerID": "b"}}`, 422, "FieldValueForbidden")
		answers(http.MethodPatch, c.nodePath(), `{"spec": {"taints": [{"key": "a"}]}}`, 422, "metadata.taints")
		answers(http.MethodPatch, c.nodePath(), `{"metadata": {"resourceVersion": "1", "labels": {"a": "b"}}}`, 409, "has been modified")
		answers(http.MethodDelete, c.nodePath(), `{"preconditions": {"uid": "other"}}`, 409, "UID")

		c.addDaemonSet()
		answers(http.MethodGet, "/apis/apps.kruise.io/v1/namespaces/"+c.namespace()+"/daemonsets/agent", "", 404, "")

		request := requestsPath + "/" + c.ask(c.bootstrapRequest("a"))
		const approved = `{"status": {"conditions": [{"type": "Approved", "status": "True"}]}}`
		answers(http.MethodPatch, request, approved, 200, `"status":{}`)
		answers(http.MethodPatch, request+"/status", approved, 422, "status.conditions")
	})
}

func TestFakeKubeletPutsBackItsLabels(t *testing.T) {
	onFake(t, func(c *cluster) {
		c.report(corev1.ConditionTrue, "1")
		c.mark(texts{corev1.LabelHostname: "host", corev1.LabelOSStable: "linux"}, nil)
		written := c.do(http.MethodPatch, c.nodePath(), `{"metadata": {"labels": {"kubernetes.io/hostname": null, "kubernetes.io/os": "plan9", "a": "b"}}}`)
		assert.Contains(c, string(written), "plan9")
		assert.Equal(c, texts{corev1.LabelHostname: "host", corev1.LabelOSStable: "linux", "a": "b"}, c.node().Labels)
	})
}
