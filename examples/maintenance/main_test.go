package main

import (
	"io"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/testbed/environment"
	"github.com/ensure/ensure/openshift"
	"github.com/ensure/ensure/openshift/openshifttest"
	"github.com/ensure/ensure/swarm/swarmtest"
)

// TestMain lets the test binary be the command, which fails on the node that its argument names.
func TestMain(m *testing.M) {
	if len(os.Args) != 3 || os.Args[1] != "fail-on" {
		m.Run()
	} else if os.Args[2] == os.Getenv("NODE") {
		os.Exit(1)
	}
}

func TestDemonstration(t *testing.T) {
	var out strings.Builder
	require.NoError(t, run(t.Context(), &out, nil))
	assert.Regexp(t, `(?s)- nodes\[worker-1\].pods\[shop/web-7d4b9\].*no space left.*\[2 of 2\].*Work is repeated.*\(dry run\).*services\[web\]`, out.String())
}

func TestOnOpenShift(t *testing.T) {
	cluster := openshifttest.NewServer()
	defer cluster.Close()
	require.NoError(t, cluster.Put(readyNode("a"), readyNode("b"), readyNode("c")))
	environment.OnlyKubernetes(t, cluster.URL)
	maintain := func(args ...string) error {
		return run(t.Context(), io.Discard, append([]string{"-id", "patch"}, args...))
	}
	cordoned := func() (names []string) {
		nodes, err := openshift.ListNodes(t.Context(), cluster.Client(), "")
		require.NoError(t, err)
		for _, node := range nodes {
			if node.Spec.Unschedulable {
				names = append(names, node.Name)
			}
		}
		return names
	}

	require.ErrorContains(t, maintain("-apply", "no-such-command"), "no-such-command")
	require.ErrorIs(t, maintain("-select", "a b", os.Args[0]), ensure.ErrInvalid)
	assert.Empty(t, cluster.Calls())
	require.NoError(t, maintain(os.Args[0], "fail-on", "b"), "a plan runs no command")

	require.ErrorContains(t, maintain("-apply", os.Args[0], "fail-on", "b"), "node b: its work failed")
	assert.Equal(t, []string{"b"}, cordoned())
	require.NoError(t, maintain("-apply", os.Args[0], "fail-on", "a"), "a is done")
	assert.Empty(t, cordoned())
}

func TestOnSwarm(t *testing.T) {
	manager := swarmtest.NewServer()
	defer manager.Close()
	worker := manager.NewPeer("node-2")
	defer worker.Close()
	require.NoError(t, formSwarm(t.Context(), manager.Client(), worker.Client()))

	args := []string{"-id", "patch", "-swarm", worker.URL + "," + manager.URL, "-apply", os.Args[0], "fail-on", "node-2"}
	require.ErrorIs(t, run(t.Context(), io.Discard, args), ensure.ErrRefused, "the only manager cannot be spared")
	require.ErrorContains(t, run(t.Context(), io.Discard, append([]string{"-select", "pool=web"}, args...)), "node-2: its work failed")
}
