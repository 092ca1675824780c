package openshift_test

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/batch"
	"github.com/ensure/ensure/openshift"
	"github.com/ensure/ensure/openshift/openshifttest"
)

func (c *cluster) listNames(selector string) (names []string) {
	nodes, err := openshift.ListNodes(c.Context(), c.client, selector)
	require.NoError(c, err)
	for _, node := range nodes {
		names = append(names, node.Name)
	}
	return names
}

func TestListNodes(t *testing.T) {
	everywhere(t, func(c *cluster) {
		p := c.newPool(3)
		p.patch(p.names[1], `{"metadata": {"labels": {"zone": "a"}}}`)
		assert.Equal(c, p.names, c.listNames("pool="+c.namespace()))
		assert.Equal(c, []string{p.names[0], p.names[2]}, c.listNames("zone notin (a), pool="+c.namespace()))
		assert.Subset(c, c.listNames(""), p.names)
		assert.Empty(c, c.listNames("pool=none"))
		assert.Empty(c, c.sent(func() {
			_, err := openshift.ListNodes(c.Context(), c.client, "zone in a")
			require.ErrorIs(c, err, ensure.ErrInvalid)
			_, err = openshift.ListNodes(c.Context(), nil, "")
			require.ErrorIs(c, err, ensure.ErrInvalid)
		}))
	})
}

// beforeSecondPage calls act once, before the server gets the request for a further page.
func (c *cluster) beforeSecondPage(act func()) {
	act = sync.OnceFunc(act)
	c.on("GET /nodes", func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Has("continue") {
			act()
		}
		c.server.ServeHTTP(w, r)
	})
}

// pagesShowOneMoment needs 2,000 nodes with the label "many". It deletes the last of them.
func pagesShowOneMoment(c *cluster) {
	c.beforeSecondPage(func() { c.do(http.MethodDelete, "/api/v1/nodes/worker-999", "") })
	assert.Len(c, c.sent(func() {
		names := c.listNames("many")
		assert.Len(c, names, 2000)
		assert.True(c, slices.IsSorted(names))
	}), 4)
}

func TestListNodesInPages(t *testing.T) {
	t.Parallel()
	onFake(t, func(c *cluster) {
		for i := range 2000 {
			require.NoError(c, c.fake.Put(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("worker-", i), Labels: texts{"many": ""}}}))
		}
		pagesShowOneMoment(c)

		c.beforeSecondPage(func() {
			c.do(http.MethodDelete, "/api/v1/nodes/worker-0", "")
			c.fake.Restart(0)
			time.Sleep(time.Second)
		})
		assert.Len(c, c.sent(func() { assert.Len(c, c.listNames(""), 1998) }), 2+4, "an expired token starts the list over")

		c.beforeSecondPage(func() { c.fake.Inject(openshifttest.Fault{Status: http.StatusForbidden}) })
		nodes, err := openshift.ListNodes(c.Context(), c.client, "")
		require.ErrorContains(c, err, "Forbidden")
		assert.Empty(c, nodes, "a part of the list is no list")
	})
}

func TestListNodesSeesAPlan(t *testing.T) {
	withPool(t, 2, func(p *pool) {
		p.machineConfig(p.names[1], "Working", "old")
		p.patch(p.names[1], `{"spec": {"unschedulable": true}}`)
		wait := openshift.NodeWait{Name: p.names[1], MachineConfigDone: true}
		var listed []string
		list := func(ctx context.Context, c *openshift.Client, selector string, _ *ensure.Options) (ensure.Report, error) {
			nodes, err := openshift.ListNodes(ctx, c, selector)
			for _, node := range nodes {
				listed = append(listed, fmt.Sprint(node.Name, " ", node.Spec.Unschedulable))
			}
			return ensure.Report{}, err
		}
		summary, err := batch.Run(p.Context(), []batch.Call{
			batch.New("remove", openshift.RemoveNode, p.client, openshift.NodeRemoval{Name: p.names[0], Force: true}),
			batch.New("add", openshift.EnsureNode, p.client, openshift.NodeSpec{Name: "added", Labels: texts{"pool": "b"}}),
			batch.New("add another", openshift.EnsureNode, p.client, openshift.NodeSpec{Name: "unselected"}),
			batch.New("wait", openshift.WaitForNode, p.client, wait),
			batch.New("wait again", openshift.WaitForNode, p.client, wait).After("wait"),
			batch.New("list", list, p.client, "pool").After("remove", "add", "add another", "wait"),
		}, &batch.Options{DryRun: true})
		require.NoError(p, err)
		assert.Equal(p, []string{"added false", p.names[1] + " false"}, listed)
		assert.Empty(p, summary.Outcomes[4].Report.Warnings)
	})
}
