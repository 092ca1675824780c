package swarm_test

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/json"
	"encoding/pem"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	engine "github.com/docker/docker/api/types/swarm"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/diff"
	"github.com/ensure/ensure/internal/fake"
	"github.com/ensure/ensure/swarm"
	"github.com/ensure/ensure/swarm/swarmtest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var dryRun = &ensure.Options{DryRun: true}

// machine is what a test can do to a daemon, real or not.
type machine interface {
	Restart()
	Disconnect()
	Reconnect()
}

// host is a daemon with a client whose requests are counted.
type host struct {
	machine
	t          *testing.T
	name, addr string
	client     *swarm.Client
	daemon     http.Handler
	fake       *swarmtest.Server // nil on a real daemon

	mu       sync.Mutex
	requests []string
	// intercept, if set, may answer a request in the daemon's place.
	intercept func(http.ResponseWriter, *http.Request) (answered bool)
}

// scenario is a test of daemons named node-1, node-2 and so on.
type scenario func(t *testing.T, hosts []*host)

// These are set under the build tag integration. The first runs the current Docker, and the second the oldest too.
var onRealDaemons, onEachRelease func(t *testing.T, count int, test scenario)

// everywhere runs a scenario on the fakes, and on real daemons if there are any.
func everywhere(t *testing.T, count int, test scenario) {
	t.Parallel()
	t.Run("fake", func(t *testing.T) { onFakes(t, count, test) })
	if onRealDaemons != nil {
		t.Run("real", func(t *testing.T) { onRealDaemons(t, count, test) })
	}
}

// onFakes runs a scenario on a fake clock, so that retries and waits take no time.
func onFakes(t *testing.T, count int, test scenario) {
	servers := startFakes(t, count)
	synctest.Test(t, func(t *testing.T) { test(t, fakeHosts(t, servers)) })
}

func startFakes(t *testing.T, count int) []*swarmtest.Server {
	servers := []*swarmtest.Server{swarmtest.NewServer()}
	for len(servers) < count {
		servers = append(servers, servers[0].NewPeer(hostname(len(servers))))
	}
	for _, server := range servers {
		t.Cleanup(server.Close)
	}
	return servers
}

func fakeHosts(t *testing.T, servers []*swarmtest.Server) []*host {
	var hosts []*host
	for _, server := range servers {
		h := &host{machine: server, t: t, name: server.Hostname, addr: server.Addr, daemon: server, fake: server}
		h.client = h.newClient()
		hosts = append(hosts, h)
	}
	return hosts
}

func hostname(index int) string { return "node-" + strconv.Itoa(index+1) }

type dialer func(context.Context) (net.Conn, error)

func (d dialer) Dialer() func(context.Context) (net.Conn, error) { return d }

func (h *host) newClient() *swarm.Client {
	pipes := &fake.Pipes{Handler: h}
	client, err := swarm.NewClient(swarm.ClientConfig{Docker: dialer(pipes.Dial)})
	require.NoError(h.t, err)
	h.t.Cleanup(pipes.Close)
	return client
}

func (h *host) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	h.mu.Lock()
	_, path, _ := strings.Cut(r.URL.Path[1:], "/")
	h.requests = append(h.requests, r.Method+" /"+path)
	intercept := h.intercept
	h.mu.Unlock()
	if intercept == nil || !intercept(w, r) {
		h.daemon.ServeHTTP(w, r)
	}
}

// on has answer stand in for the daemon when a path ends in suffix.
func (h *host) on(suffix string, answer http.HandlerFunc) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.intercept = func(w http.ResponseWriter, r *http.Request) bool {
		if !strings.HasSuffix(r.URL.Path, suffix) {
			return false
		}
		answer(w, r)
		return true
	}
}

// sent returns the requests that act makes.
func (h *host) sent(act func()) []string {
	h.mu.Lock()
	before := len(h.requests)
	h.mu.Unlock()
	act()
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.requests[before:]
}

func (h *host) writes() (count int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, request := range h.requests {
		if !strings.HasPrefix(request, "GET") && !strings.HasPrefix(request, "HEAD") {
			count++
		}
	}
	return count
}

// raw sends a request behind the library's back, at the daemon's own API version.
func (h *host) raw(method, path, body string) *httptest.ResponseRecorder {
	request := httptest.NewRequestWithContext(h.t.Context(), method, path, strings.NewReader(body))
	request.Header.Set("Content-Type", "application/json")
	reply := httptest.NewRecorder()
	h.daemon.ServeHTTP(reply, request)
	return reply
}

func get[T any](h *host, path string) (value T) {
	h.t.Helper()
	reply := h.raw(http.MethodGet, path, "")
	require.Equal(h.t, http.StatusOK, reply.Code, reply.Body.String())
	require.NoError(h.t, json.Unmarshal(reply.Body.Bytes(), &value))
	return value
}

func (h *host) info() engine.Info { return get[struct{ Swarm engine.Info }](h, "/info").Swarm }

func (h *host) node(id string) engine.Node { return get[engine.Node](h, "/nodes/"+id) }

func (h *host) until(what string, holds func() bool) {
	h.t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !holds(); time.Sleep(200 * time.Millisecond) {
		require.True(h.t, time.Now().Before(deadline), "%s never became %s", h.name, what)
	}
}

func (h *host) untilNoQuorum() {
	h.until("leaderless", func() bool { return strings.Contains(h.info().Error, "does not have a leader") })
}

func (h *host) untilDown(id string) {
	h.until("aware of a down node", func() bool { return h.node(id).Status.State == engine.NodeStateDown })
}

func (h *host) ensureCluster(spec swarm.ClusterSpec) swarm.ClusterResult {
	h.t.Helper()
	result, err := swarm.EnsureCluster(h.t.Context(), h.client, spec, nil)
	require.NoError(h.t, err)
	return result
}

// quick lets a real swarm notice within seconds that a node is gone.
var quick = swarm.ClusterSpec{DispatcherHeartbeatPeriod: 2 * time.Second}

// join returns the host's node ID.
func (h *host) join(manager *host, role swarm.Role) string {
	h.t.Helper()
	result, err := swarm.EnsureJoined(h.t.Context(), h.client, swarm.JoinSpec{Manager: manager.client, Role: role}, nil)
	require.NoError(h.t, err)
	return result.NodeID
}

func (h *host) leave() {
	h.t.Helper()
	_, err := swarm.EnsureLeft(h.t.Context(), h.client, swarm.LeaveSpec{}, nil)
	require.NoError(h.t, err)
}

var everyConsent = swarm.LeaveSpec{Force: true, EraseSwarm: true, BreakQuorum: true}

// function is any of the package's Ensure and Remove functions.
type function[Spec, Result any] func(context.Context, *swarm.Client, Spec, *ensure.Options) (Result, error)

// once makes a call as a dry run and then for real. Both must report the action and the same changes.
func once[Spec any, Result ensure.Result](h *host, f function[Spec, Result], spec Spec, want ensure.Action) Result {
	h.t.Helper()
	before := h.writes()
	planned, err := f(h.t.Context(), h.client, spec, dryRun)
	require.NoError(h.t, err)
	require.Equal(h.t, before, h.writes(), "a dry run wrote")
	result, err := f(h.t.Context(), h.client, spec, nil)
	require.NoError(h.t, err)

	plan, report := ensure.ReportOf(planned), ensure.ReportOf(result)
	require.Equal(h.t, want, report.Action, report.Diff())
	assert.Equal(h.t, want, plan.Action)
	assert.Equal(h.t, report.Changes, plan.Changes)
	assert.Equal(h.t, report.Changed(), h.writes() > before, "writes must go with a change")
	return result
}

// twice is once, and then requires that the call changes nothing more.
func twice[Spec any, Result ensure.Result](h *host, f function[Spec, Result], spec Spec, want ensure.Action) Result {
	h.t.Helper()
	result := once(h, f, spec, want)
	once(h, f, spec, ensure.Unchanged)
	return result
}

// refused requires the same error of a dry run and a real one, and no write.
func refused[Spec, Result any](h *host, f function[Spec, Result], spec Spec, kind error, text string) {
	h.t.Helper()
	before := h.writes()
	for _, opts := range []*ensure.Options{dryRun, nil} {
		_, err := f(h.t.Context(), h.client, spec, opts)
		requireKind(h.t, err, kind, text)
	}
	require.Equal(h.t, before, h.writes(), "a refused call wrote")
}

func requireKind(t *testing.T, err, kind error, texts ...string) {
	t.Helper()
	require.ErrorIs(t, err, kind)
	types := map[error]any{
		ensure.ErrInvalid: new(*ensure.InvalidError), ensure.ErrNotFound: new(*ensure.NotFoundError), ensure.ErrRolloutFailed: new(*ensure.RolloutError),
	}
	if typed, ok := types[kind]; ok {
		require.ErrorAs(t, err, typed)
	}
	for _, text := range texts {
		require.ErrorContains(t, err, text)
	}
}

func paths(report ensure.Report) []string { return diff.Paths(report.Changes) }

const year = 365 * 24 * time.Hour

// newCA returns a root certificate and its key, as PEM.
func newCA(t *testing.T, lifetime time.Duration) (cert, key string) {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "test root"}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(lifetime),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature,
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, private.Public(), private)
	require.NoError(t, err)
	keyDER, err := x509.MarshalECPrivateKey(private)
	require.NoError(t, err)
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})),
		string(pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: keyDER}))
}
