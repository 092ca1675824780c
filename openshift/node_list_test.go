package openshift_test

import (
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
	c.beforeSecondPage(func() { c.do(http.MethodDelete, "/api/v1/nodes/many-999", "") })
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
			require.NoError(c, c.fake.Put(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("many-", i), Labels: texts{"many": ""}}}))
		}
		pagesShowOneMoment(c)

		c.beforeSecondPage(func() {
			c.do(http.MethodDelete, "/api/v1/nodes/many-0", "")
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
