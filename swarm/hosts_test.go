package swarm_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	engine "github.com/docker/docker/api/types/swarm"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/swarm"
)

// managersOverTCP is a swarm of fake managers, with one client for all of them.
type managersOverTCP struct {
	hosts     []*host
	listeners []*httptest.Server
	client    *swarm.Client
}

// newManagersOverTCP joins the first count hosts, and leaves one more host out of the swarm.
func newManagersOverTCP(t *testing.T, count int) *managersOverTCP {
	m := &managersOverTCP{hosts: fakeHosts(t, startFakes(t, count+1))}
	m.hosts[0].ensureCluster(swarm.ClusterSpec{})
	var addresses []string
	for i, h := range m.hosts {
		if i > 0 && i < count {
			h.join(m.hosts[0], swarm.RoleManager)
		}
		listener := httptest.NewServer(h)
		t.Cleanup(listener.Close)
		m.listeners, addresses = append(m.listeners, listener), append(addresses, strings.Replace(listener.URL, "http", "tcp", 1))
	}
	var err error
	m.client, err = swarm.NewClient(swarm.ClientConfig{Hosts: addresses})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, m.client.Close()) })
	return m
}

func (m *managersOverTCP) label(ctx context.Context, value string, opts *ensure.Options) (swarm.NodeResult, error) {
	return swarm.EnsureNode(ctx, m.client, swarm.NodeSpec{Node: "node-3", Labels: map[string]string{"value": value}}, opts)
}

var noRetries = &ensure.Options{RetryTimeout: -1}

func TestHostsMoveOnFromAManagerThatIsAway(t *testing.T) {
	for name, away := range map[string]func(*managersOverTCP){
		"stopped":  func(m *managersOverTCP) { m.listeners[0].Close() },
		"cut off":  func(m *managersOverTCP) { m.hosts[0].Disconnect() },
		"stopping": func(m *managersOverTCP) { m.hosts[0].fake.Stop() },
		"demoted": func(m *managersOverTCP) {
			once(m.hosts[1], swarm.EnsureNode, swarm.NodeSpec{Node: "node-1", Role: swarm.RoleWorker}, ensure.Updated)
		},
	} {
		t.Run(name, func(t *testing.T) {
			m := newManagersOverTCP(t, 3)
			assert.Empty(t, m.hosts[1].sent(func() {
				_, err := m.label(t.Context(), "a", noRetries)
				require.NoError(t, err)
			}), "the first manager works")

			away(m)
			result, err := m.label(t.Context(), "b", noRetries)
			require.NoError(t, err)
			assert.Equal(t, "b", result.Node.Labels["value"])

			assert.Equal(t, []string{"GET /nodes"}, m.hosts[1].sent(func() {
				_, err := m.label(t.Context(), "b", noRetries)
				require.NoError(t, err)
			}), "the client stays with the manager that works")
		})
	}
}

func TestHostsSendALostWriteOnce(t *testing.T) {
	m := newManagersOverTCP(t, 3)
	m.hosts[0].on("/update", func(_ http.ResponseWriter, r *http.Request) {
		m.hosts[0].daemon.ServeHTTP(httptest.NewRecorder(), r)
		panic(http.ErrAbortHandler)
	})
	before := m.hosts[1].writes()
	result, err := m.label(t.Context(), "a", nil)
	require.NoError(t, err)
	assert.Equal(t, []string{"labels[value]"}, paths(result.Report))
	assert.Equal(t, before, m.hosts[1].writes())
}

func TestHostsMoveOnFromASilentManager(t *testing.T) {
	silent := func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }
	t.Run("from the start", func(t *testing.T) {
		m := newManagersOverTCP(t, 3)
		m.hosts[0].on("", silent)
		_, err := m.label(t.Context(), "a", noRetries)
		require.NoError(t, err)
	})
	t.Run("past a caller's deadline", func(t *testing.T) {
		m := newManagersOverTCP(t, 3)
		_, err := m.label(t.Context(), "a", noRetries)
		require.NoError(t, err)
		m.hosts[0].on("", silent)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err = m.label(ctx, "b", noRetries)
		require.ErrorIs(t, err, context.DeadlineExceeded)
		assert.Empty(t, m.hosts[0].sent(func() {
			_, err = m.label(t.Context(), "b", noRetries)
			require.NoError(t, err)
		}))
	})
}

func TestHostsNeverReachAnotherSwarm(t *testing.T) {
	m := newManagersOverTCP(t, 1)
	stranger := m.hosts[1]
	stranger.ensureCluster(swarm.ClusterSpec{})
	spec := swarm.ClusterSpec{Labels: map[string]string{"team": "a"}}
	_, err := swarm.EnsureCluster(t.Context(), m.client, spec, nil)
	require.NoError(t, err)

	m.listeners[0].Close()
	before := stranger.writes()
	_, err = swarm.EnsureCluster(t.Context(), m.client, spec, noRetries)
	require.ErrorContains(t, err, "no manager is available")
	require.ErrorContains(t, err, "it manages another swarm")
	require.NotErrorIs(t, err, ensure.ErrRefused, "the swarm's own manager may come back")
	assert.Equal(t, before, stranger.writes())
}

func TestHostsCreateNoSwarm(t *testing.T) {
	m := newManagersOverTCP(t, 1)
	_, err := swarm.ListNodes(t.Context(), m.client)
	require.NoError(t, err)
	once(m.hosts[0], swarm.EnsureLeft, everyConsent, ensure.Removed)

	for _, opts := range []*ensure.Options{{DryRun: true, RetryTimeout: -1}, noRetries} {
		_, err = swarm.EnsureCluster(t.Context(), m.client, swarm.ClusterSpec{}, opts)
		require.ErrorContains(t, err, "no manager is available")
	}
	for _, h := range m.hosts {
		assert.Equal(t, engine.LocalNodeStateInactive, h.info().LocalNodeState)
	}
}

func TestHostsAreNotForOneDaemonsMembership(t *testing.T) {
	m := newManagersOverTCP(t, 1)
	_, joinErr := swarm.EnsureJoined(t.Context(), m.client, swarm.JoinSpec{Manager: m.hosts[0].client}, nil)
	_, leaveErr := swarm.EnsureLeft(t.Context(), m.client, everyConsent, nil)
	_, unlockErr := swarm.EnsureUnlocked(t.Context(), m.client, swarm.UnlockSpec{}, nil)
	_, forceErr := swarm.ForceNewCluster(t.Context(), m.client, swarm.ForceNewClusterSpec{}, nil)
	for _, err := range []error{joinErr, leaveErr, unlockErr, forceErr} {
		requireKind(t, err, ensure.ErrInvalid, "client: has Hosts")
	}

	_, err := swarm.EnsureJoined(t.Context(), m.hosts[1].client, swarm.JoinSpec{Manager: m.client}, nil)
	require.NoError(t, err, "such a client can be the manager of a join")
}

func TestInvalidHosts(t *testing.T) {
	const valid = "tcp://127.0.0.1:1"
	for text, config := range map[string]swarm.ClientConfig{
		"hosts: is empty":                    {Hosts: []string{}},
		"hosts[1]: is empty":                 {Hosts: []string{valid, ""}},
		"hosts[1]: the host must begin with": {Hosts: []string{valid, "manager-2"}},
		"only one of Host, Hosts and Docker": {Host: valid, Hosts: []string{valid}},
	} {
		_, err := swarm.NewClient(config)
		requireKind(t, err, ensure.ErrInvalid, text)
	}
}
