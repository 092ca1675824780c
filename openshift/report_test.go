package openshift_test

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/openshift"
)

// fromNewerServer adds a member before each occurrence of the given ones, in the responses to a request.
func (c *cluster) fromNewerServer(pattern string, members ...string) {
	c.on(pattern, func(w http.ResponseWriter, r *http.Request) {
		body := string(c.do(r.Method, r.URL.Path, ""))
		for _, member := range members {
			assert.Contains(c, body, member)
			body = strings.ReplaceAll(body, member, `"future":9007199254740993,`+member)
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, body)
	})
}

// lastInput returns the body of the latest request of an operation, with each object's members sorted.
func (c *cluster) lastInput(operation string) string {
	var input any
	for _, call := range c.fake.Calls() {
		if call.Operation == operation {
			decoder := json.NewDecoder(bytes.NewReader(call.Input))
			decoder.UseNumber()
			input = nil
			require.NoError(c, decoder.Decode(&input))
		}
	}
	return string(must(json.Marshal(input)))
}

func TestFieldsOfANewerKubernetesSurvive(t *testing.T) {
	onFake(t, func(c *cluster) {
		once(c, openshift.EnsureNode, openshift.NodeSpec{
			Name: c.name, Addresses: internalIPs("2001:db8::1"), Taints: []corev1.Taint{noSchedule("theirs"), {Key: "mine", Value: "1", Effect: "NoSchedule"}},
		}, ensure.Created)
		c.fromNewerServer("GET "+c.name, `"key":`, `"address":`)
		once(c, openshift.EnsureNode, openshift.NodeSpec{Name: c.name, HostIP: "192.0.2.1", Taints: []corev1.Taint{noSchedule("mine"), noSchedule("new")}}, ensure.Updated)
		for _, taint := range []string{`"future":9007199254740993,"key":"theirs"}`, `"future":9007199254740993,"key":"mine"}`, `"NoSchedule","key":"new"}`} {
			assert.Contains(c, c.lastInput("patch nodes"), taint)
		}
		assert.Contains(c, c.lastInput("patch nodes/status"),
			`[{"address":"2001:db8::1","future":9007199254740993,"type":"InternalIP"},{"address":"192.0.2.1","type":"InternalIP"}]`)

		c.ask(c.bootstrapRequest("a"))
		c.fromNewerServer("GET "+requestsPath, `"creationTimestamp":`, `"signerName":`)
		once(c, openshift.EnsureCertificatesApproved, c.certificates(), ensure.Updated)
		assert.Equal(c, 2, strings.Count(c.lastInput("update certificatesigningrequests/approval"), `"future":9007199254740993`))
	})
}

// failOnceAnd answers the first such request with a 500 without acting on it, while a rival writes.
func (c *cluster) failOnceAnd(pattern string, rival func()) {
	c.on(pattern, func(w http.ResponseWriter, r *http.Request) {
		c.on(pattern, c.server.ServeHTTP)
		rival()
		failWith(http.StatusInternalServerError, "etcdserver: leader changed")(w, r)
	})
}

func TestOnlyWritesThatHappenedAreReported(t *testing.T) {
	deleteNode := func(c *cluster) func() { return func() { c.do(http.MethodDelete, c.nodePath(), "") } }
	for name, test := range map[string]func(*cluster) (got ensure.Report, want string){
		"the node is deleted after a failed patch": func(c *cluster) (ensure.Report, string) {
			c.createNode(c.name)
			c.failOnceAnd("PATCH "+c.name, deleteNode(c))
			spec := openshift.NodeSpec{Name: c.name, Labels: texts{"a": "b"}, RemoveResources: []string{"cpu", "memory"}}
			return must(openshift.EnsureNode(c.Context(), c.client, spec, nil)).Report, "labels[a] conditions[Ready]"
		},
		"the node is created after a failed creation": func(c *cluster) (ensure.Report, string) {
			c.failOnceAnd("POST /nodes", func() { c.createNode(c.name) })
			return must(openshift.EnsureNode(c.Context(), c.client, openshift.NodeSpec{Name: c.name, Labels: texts{"a": "b"}}, nil)).Report, "labels[a]"
		},
		"a kubelet registers after a failed creation": func(c *cluster) (ensure.Report, string) {
			c.failOnceAnd("POST /nodes", func() { c.report(corev1.ConditionTrue, "1") })
			return must(openshift.EnsureNode(c.Context(), c.client, openshift.NodeSpec{Name: c.name, Labels: texts{"a": "b"}}, nil)).Report, "labels[a]"
		},
		"a kubelet reports after a failed status patch": func(c *cluster) (ensure.Report, string) {
			c.createNode(c.name)
			c.failOnceAnd("PATCH /status", func() { c.report(corev1.ConditionTrue, "1") })
			return must(openshift.EnsureNode(c.Context(), c.client, openshift.NodeSpec{Name: c.name, CPU: "3"}, nil)).Report, ""
		},
		"the node is deleted after a failed cordon": func(c *cluster) (ensure.Report, string) {
			c.createNode(c.name)
			c.failOnceAnd("PATCH "+c.name, deleteNode(c))
			return must(openshift.RemoveNode(c.Context(), c.client, openshift.NodeRemoval{Name: c.name, Drain: &openshift.DrainSpec{}}, nil)).Report, ""
		},
		"the node is deleted after a failed eviction": func(c *cluster) (ensure.Report, string) {
			c.crowd(0)
			c.failOnceAnd("POST /eviction", deleteNode(c))
			return must(openshift.RemoveNode(c.Context(), c.client, openshift.NodeRemoval{Name: c.name, Drain: &openshift.DrainSpec{}}, nil)).Report, "unschedulable"
		},
		"the pod is deleted after a failed eviction and a refused one": func(c *cluster) (ensure.Report, string) {
			c.crowd(0)
			c.failOnceAnd("POST /eviction", func() {
				c.on("POST /eviction", func(w http.ResponseWriter, r *http.Request) {
					c.do(http.MethodDelete, c.podPath("db"), "")
					failWith(http.StatusTooManyRequests, "not yet")(w, r)
				})
			})
			return must(openshift.EnsureDrained(c.Context(), c.client, openshift.DrainSpec{Node: c.name}, nil)).Report, "unschedulable"
		},
	} {
		t.Run(name, func(t *testing.T) {
			onFake(t, func(c *cluster) {
				got, want := test(c)
				assert.Equal(c, want, c.short(paths(got)))
			})
		})
	}
}

// While a finalizer holds a node, the server answers each further deletion with a success.
func TestDeletionThatARivalBeganIsNotReported(t *testing.T) {
	withNode(t, func(c *cluster) {
		c.do(http.MethodPatch, c.nodePath(), `{"metadata": {"finalizers": ["example.com/hold"]}}`)
		c.on("DELETE "+c.name, func(w http.ResponseWriter, r *http.Request) {
			c.do(http.MethodDelete, c.nodePath(), "")
			c.server.ServeHTTP(w, r)
			c.do(http.MethodPatch, c.nodePath(), `{"metadata": {"finalizers": null}}`)
		})
		result, err := openshift.RemoveNode(c.Context(), c.client, openshift.NodeRemoval{Name: c.name}, nil)
		require.NoError(c, err)
		assert.Equal(c, ensure.Unchanged, result.Action)
	})
}

func TestGatewaysPageIsNoProofOfAWrite(t *testing.T) {
	for _, pattern := range []string{"POST /eviction", "DELETE .example.com"} {
		onFake(t, func(c *cluster) {
			c.crowd(0)
			c.on(pattern, func(w http.ResponseWriter, _ *http.Request) {
				c.on(pattern, c.server.ServeHTTP)
				_, _ = io.WriteString(w, "<html>Please log in.</html>")
			})
			once(c, openshift.RemoveNode, openshift.NodeRemoval{Name: c.name, Drain: &openshift.DrainSpec{}}, ensure.Removed)
		})
	}
}

func TestGatewaysBadRequestDoesNotBlameTheSpec(t *testing.T) {
	onFake(t, func(c *cluster) {
		c.on("POST /nodes", func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "Request blocked", http.StatusBadRequest) })
		_, err := openshift.EnsureNode(c.Context(), c.client, openshift.NodeSpec{Name: c.name}, nil)
		require.ErrorContains(c, err, "the server rejected our request")
		require.NotErrorIs(c, err, ensure.ErrInvalid)
	})
}

func TestWebhookThatDeniesAWriteToANode(t *testing.T) {
	for _, status := range []int{http.StatusBadRequest, http.StatusForbidden, http.StatusInternalServerError} {
		onFake(t, func(c *cluster) {
			c.createNode(c.name)
			c.on("DELETE "+c.name, failWith(status, `admission webhook "nodes.example.com" denied the request: it holds replicas`))
			result, err := openshift.RemoveNode(c.Context(), c.client, openshift.NodeRemoval{Name: c.name}, nil)
			require.ErrorIs(c, err, ensure.ErrRefused, status)
			require.NotErrorIs(c, err, ensure.ErrInvalid, status)
			assert.Empty(c, result.Warnings, "the outcome is clear")
			assert.Equal(c, 1, c.writes())
		})
	}
}

func TestWebhookThatAltersAWriteDrawsAWarning(t *testing.T) {
	onFake(t, func(c *cluster) {
		mutate := func(w http.ResponseWriter, r *http.Request) {
			r.Body = io.NopCloser(bytes.NewReader(bytes.ReplaceAll(must(io.ReadAll(r.Body)), []byte("Gold"), []byte("gold"))))
			c.server.ServeHTTP(w, r)
		}
		c.on("POST /nodes", mutate)
		c.on("PATCH "+c.name, mutate)
		for range 2 {
			result, err := openshift.EnsureNode(c.Context(), c.client, openshift.NodeSpec{Name: c.name, CPU: "1", Memory: "1G", Labels: texts{"tier": "Gold"}}, nil)
			require.NoError(c, err)
			require.Len(c, result.Warnings, 1)
			assert.Contains(c, result.Warnings[0], "the server stored labels[tier] as gold instead of Gold")
		}
	})
}
