package openshift_test

import (
	"net/http"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/openshift"
	"github.com/ensure/ensure/openshift/openshifttest"
)

func TestRemovalReportsItsParts(t *testing.T) {
	onFake(t, func(c *cluster) {
		c.crowd(0)
		removal := openshift.NodeRemoval{Name: c.name, Drain: &openshift.DrainSpec{}}
		result := once(c, openshift.RemoveNode, removal, ensure.Removed)
		assert.Equal(c, []string{"openshift node", c.name}, []string{result.ResourceKind, result.ResourceName})
		require.Len(c, result.Parts, 2)
		assert.Equal(c, "unschedulable pods[db]", c.short(paths(result.Parts[0])))
		assert.Equal(c, "node", paths(result.Parts[1]))

		assert.Len(c, c.sent(func() {
			assert.False(c, must(openshift.RemoveNode(c.Context(), c.client, removal, nil)).Changed())
		}), 1)
	})
}

func TestWriterBetweenTheDrainAndTheDeletion(t *testing.T) {
	for text, test := range map[string]struct {
		write func(*cluster)
		want  error
	}{
		"uncordoned": {func(c *cluster) { c.do(http.MethodPatch, c.nodePath(), `{"spec": {"unschedulable": false}}`) }, ensure.ErrConflict},
		"arrived":    {func(c *cluster) { c.addPod("late") }, ensure.ErrRefused},
		"a new node": {func(c *cluster) { c.do(http.MethodDelete, c.nodePath(), ""); c.createNode(c.name) }, ensure.ErrConflict},
	} {
		onFake(t, func(c *cluster) {
			c.createNode(c.name)
			once(c, openshift.EnsureDrained, openshift.DrainSpec{Node: c.name}, ensure.Updated)
			c.beforeRequest(3, func() { test.write(c) }) // the drain reads the node and its pods
			_, err := openshift.RemoveNode(c.Context(), c.client, openshift.NodeRemoval{Name: c.name, Drain: &openshift.DrainSpec{}}, nil)
			require.ErrorIs(c, err, test.want, text)
			require.ErrorContains(c, err, text)
			assert.True(c, c.exists(c.nodePath()))
		})
	}
}

func TestDrainCountsItsPods(t *testing.T) {
	onFake(t, func(c *cluster) {
		c.crowd(2)
		c.fake.DenyEviction(c.namespace(), "db", http.StatusForbidden)
		var counts [][2]int
		_, err := openshift.EnsureDrained(c.Context(), c.client, openshift.DrainSpec{Node: c.name}, &ensure.Options{OnEvent: func(event ensure.Event) {
			if event.Kind != ensure.EventWaiting {
				return
			}
			if counts = append(counts, [2]int{event.Done, event.Total}); event.Done > 0 {
				c.fake.DenyEviction(c.namespace(), "db", 0)
			}
		}})
		require.NoError(c, err)
		assert.Equal(c, [][2]int{{0, 3}, {2, 3}}, slices.Compact(counts))
	})
}

func TestNodeOfAResult(t *testing.T) {
	onFake(t, func(c *cluster) {
		spec := openshift.NodeSpec{Name: c.name, MustExist: true, Labels: texts{"a": "1"}}
		ensureNode := func(opts *ensure.Options, fails bool) *corev1.Node {
			result, err := openshift.EnsureNode(c.Context(), c.client, spec, opts)
			require.Equal(c, fails, err != nil, err)
			return result.Node
		}
		assert.Equal(c, "1", ensureNode(dryRun, true).Labels["a"], "as it would be, once it exists")
		assert.Nil(c, ensureNode(nil, true))

		c.createNode(c.name)
		assert.Equal(c, "1", ensureNode(dryRun, false).Labels["a"])
		c.fake.Inject(openshifttest.Fault{Operation: "patch nodes", Status: http.StatusForbidden})
		assert.Empty(c, ensureNode(nil, true).Labels, "a write that failed")
		stored := ensureNode(nil, false)
		assert.Equal(c, c.node().ResourceVersion, stored.ResourceVersion)
	})
}

func TestDryRunOfAWaitForAMissingRequest(t *testing.T) {
	onFake(t, func(c *cluster) {
		_, err := openshift.EnsureCertificatesApproved(c.Context(), c.client, openshift.CertificateSpec{Node: c.name, WaitForServing: true}, dryRun)
		require.ErrorIs(c, err, ensure.ErrNotFound)
	})
}
