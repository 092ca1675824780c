package swarmtest

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"

	"github.com/docker/docker/api/types/filters"
	"github.com/docker/docker/api/types/versions"

	"github.com/ensure/ensure/internal/fake"
	"github.com/ensure/ensure/swarm"
	"github.com/ensure/ensure/swarm/internal/dockerapi"
)

// Server is an in-memory Docker daemon. It is safe for concurrent use.
type Server struct {
	// URL is its endpoint on loopback, for clients that [Server.Client] did not make. It has the
	// form of DOCKER_HOST.
	URL string
	// Hostname is the name of its node.
	Hostname string
	// Addr is the IP address at which its peers join it. Only its peers can reach that address.
	Addr string

	http  *httptest.Server
	pipes fake.Pipes

	// The rest is guarded by the network's lock.
	daemon     *daemon
	apiVersion string
	calls      []Call
	faults     fake.Faults[Fault]
}

// Call is a request that the server received, whether or not it succeeded.
type Call struct {
	// Operation is the Engine API's name for the request, such as "SwarmInspect" or "NodeUpdate".
	Operation string
	// Write is true for an operation that can change something.
	Write bool
	// Input is the request's body, if it has one.
	Input json.RawMessage
}

// NewServer starts a daemon that is in no swarm, with the host name "node-1". The caller must close it.
func NewServer() *Server { return newServer(new(network), "node-1") }

// NewPeer starts another daemon, which can reach s and all its other peers. The caller must close it.
func (s *Server) NewPeer(hostname string) *Server { return newServer(s.daemon.network, hostname) }

func newServer(n *network, hostname string) *Server {
	d := n.addDaemon(hostname)
	s := &Server{Hostname: hostname, Addr: d.addr, daemon: d, apiVersion: "1.55"}
	s.pipes.Handler = s
	s.http = httptest.NewUnstartedServer(s)
	s.http.Config.ConnState = func(conn net.Conn, state http.ConnState) {
		if state == http.StateNew && s.isStopping() {
			_ = conn.Close()
		}
	}
	s.http.Start()
	s.URL = "tcp://" + s.http.Listener.Addr().String()
	return s
}

// Close stops the daemon, and closes the connections of its clients. Its peers see it go down.
func (s *Server) Close() {
	s.Disconnect()
	s.pipes.Close()
	s.http.Close()
}

// Client returns a client for the daemon. It uses no socket, so it also works under
// [testing/synctest], if the server was started outside the bubble and the client is closed inside the bubble.
func (s *Server) Client() *swarm.Client {
	client, err := swarm.NewClient(swarm.ClientConfig{Docker: connector{s}})
	if err != nil {
		panic(err) // the config is our own
	}
	return client
}

type connector struct{ *Server }

func (c connector) Dialer() func(context.Context) (net.Conn, error) {
	return func(ctx context.Context) (net.Conn, error) {
		if c.isStopping() {
			return nil, errors.New("connection refused")
		}
		return c.pipes.Dial(ctx)
	}
}

func (c connector) DaemonHost() string { return "tcp://" + c.Addr }

// ServerID makes a dry run treat Client, and a client that was given URL, as clients of one daemon.
func (c connector) ServerID() dockerapi.ServerID { return dockerapi.ServerID(c.URL) }

// Calls returns the requests received since the start or [Server.ResetCalls], oldest first.
func (s *Server) Calls() []Call {
	defer s.lock()()
	return slices.Clone(s.calls)
}

// ResetCalls empties the log of calls.
func (s *Server) ResetCalls() {
	defer s.lock()()
	s.calls = nil
}

// SetAPIVersion sets the newest API version that the daemon speaks, as in "1.41". The default is 1.55, as in Docker 29.
func (s *Server) SetAPIVersion(version string) {
	defer s.lock()()
	s.apiVersion = version
}

func (s *Server) isStopping() bool {
	defer s.lock()()
	return s.daemon.stopping
}

func (s *Server) lock() (unlock func()) {
	s.daemon.network.mu.Lock()
	return s.daemon.network.mu.Unlock
}

// ServeHTTP answers one request, so that the server can also be wrapped. To drop a connection for a
// [Fault], it panics with [http.ErrAbortHandler].
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	const maxRequest = 8 << 20
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxRequest))
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	response, failure := s.answer(w.Header(), r, body)
	if failure != nil {
		if failure.Status == 0 {
			panic(http.ErrAbortHandler)
		}
		w.WriteHeader(failure.Status)
		response = encode(map[string]string{"message": cmp.Or(failure.Message, http.StatusText(failure.Status))})
	}
	_, _ = w.Write(response) //nolint:gosec // JSON for an SDK, not a page
}

var versionedPath = regexp.MustCompile(`^(?s)(?:/v([0-9.]+))?(.*)$`)

func (s *Server) answer(header http.Header, r *http.Request, body []byte) ([]byte, *Fault) {
	defer s.lock()()
	header.Set("Api-Version", s.apiVersion)
	parts := versionedPath.FindStringSubmatch(r.URL.Path)
	op, id := route(r.Method, parts[2])
	s.calls = append(s.calls, Call{Operation: op.name, Write: r.Method != http.MethodGet && r.Method != http.MethodHead, Input: body})
	if version := parts[1]; versions.GreaterThan(version, s.apiVersion) {
		return nil, refusal(http.StatusBadRequest, "client version %s is too new. Maximum supported API version is %s", version, s.apiVersion)
	}

	injected := s.faults.Take(op.name)
	if injected != nil && !injected.AfterActing {
		return nil, injected
	}
	s.daemon.network.advance()
	selection, _ := filters.FromJSON(r.URL.Query().Get("filters"))
	output, failure := op.handle(s.daemon, request{version: cmp.Or(parts[1], s.apiVersion), id: id, query: r.URL.Query(), filters: selection, body: body})
	return encode(output), cmp.Or(injected, failure)
}

func encode(value any) []byte {
	if raw, ok := value.(stream); ok || value == nil {
		return raw
	}
	encoded, err := json.Marshal(value)
	if err != nil {
		panic(fmt.Sprint("swarmtest: ", err)) // Docker's types always encode
	}
	return encoded
}
