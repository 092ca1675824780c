package main

import (
	"context"
	"io"
	"log/slog"
	"net"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/testbed/environment"
	"github.com/ensure/ensure/openshift"
	"github.com/ensure/ensure/openshift/openshifttest"
)

func TestDemonstration(t *testing.T) {
	var out strings.Builder
	require.NoError(t, demonstrate(t.Context(), &out))
	assert.Regexp(t, `(?s)false -> true.*- pods\[shop/web-7d4b9\].*have ended.*The work.*Ready.*true -> false`, out.String())
}

// busyNode returns a cluster, and a port that is listened on.
func busyNode(t *testing.T) (*openshifttest.Server, *net.TCPAddr) {
	cluster := openshifttest.NewServer()
	t.Cleanup(cluster.Close)
	require.NoError(t, cluster.Put(readyNode(), pod()))
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return cluster, listener.Addr().(*net.TCPAddr)
}

func cordoned(t *testing.T, cluster *openshifttest.Server) bool {
	result, err := openshift.EnsureNode(t.Context(), cluster.Client(), openshift.NodeSpec{Name: "worker-1"}, nil)
	require.NoError(t, err)
	return result.Node.Spec.Unschedulable
}

func TestEachWaitHoldsTheNextStepBack(t *testing.T) {
	cluster, address := busyNode(t)
	conn, err := net.DialTCP("tcp", nil, address)
	require.NoError(t, err)

	m := maintenance{out: io.Discard, client: cluster.Client(), node: "worker-1", port: address.Port, work: func(context.Context) error {
		down := readyNode()
		down.Spec.Unschedulable, down.Status.Conditions[0].Status = true, corev1.ConditionFalse
		return cluster.Put(down)
	}}
	waitsAt := func(seen string) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		m.log = slog.New(slog.NewTextHandler(tripwire{seen, cancel}, nil))
		require.ErrorIs(t, m.run(ctx), context.Canceled)
		assert.True(t, cordoned(t, cluster))
	}
	waitsAt("1 ESTABLISHED")

	require.NoError(t, conn.SetLinger(0)) // a reset, since nothing accepts the connection to close it
	require.NoError(t, conn.Close())
	waitsAt("Ready is False")
}

// tripwire calls a function when a text is logged.
type tripwire struct {
	text string
	trip func()
}

func (w tripwire) Write(line []byte) (int, error) {
	if strings.Contains(string(line), w.text) {
		w.trip()
	}
	return len(line), nil
}

func TestCommand(t *testing.T) {
	cluster, address := busyNode(t)
	environment.OnlyKubernetes(t, cluster.URL)
	succeeds, fails := []string{os.Args[0], "-test.list=^$"}, []string{os.Args[0], "-test.list=("}

	require.ErrorContains(t, run(t.Context(), io.Discard, "worker-1", address.Port, []string{"no-such-command"}), "no-such-command")
	require.ErrorIs(t, run(t.Context(), io.Discard, "worker-1", 70000, succeeds), ensure.ErrInvalid)
	assert.Empty(t, cluster.Calls())

	require.ErrorContains(t, run(t.Context(), io.Discard, "worker-1", address.Port, fails), "stays cordoned")
	assert.True(t, cordoned(t, cluster))
	require.NoError(t, run(t.Context(), io.Discard, "worker-1", address.Port, succeeds))
	assert.False(t, cordoned(t, cluster))
}
