package openshifttest

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"

	"github.com/ensure/ensure/internal/fake"
	"github.com/ensure/ensure/openshift"
)

// Server is an in-memory API server. It is safe for concurrent use.
type Server struct {
	// URL is the endpoint, for clients that [Server.Client] did not make. Such clients must use JSON.
	URL string

	http  *httptest.Server
	pipes fake.Pipes

	mu       sync.Mutex
	store    store
	calls    []Call
	faults   fake.Faults[Fault]
	startsAt time.Time // after the latest Restart
	streams  map[*stream]bool
	closed   bool
}

// Call is a request that the server received, whether or not it succeeded.
type Call struct {
	// Operation is the request's verb and resource as RBAC spells them, such as "get nodes" or "create pods/eviction".
	Operation string
	// Write is true for an operation that can change something.
	Write bool
	// Input is the request's body, or empty if the request has no body.
	Input json.RawMessage
}

// NewServer starts a server that holds nothing. The caller must close it.
func NewServer() *Server {
	s := &Server{store: store{objects: map[key]object{}, terminating: map[key]int{}, guarded: map[key]int{}}}
	s.pipes.Handler, s.streams = s, map[*stream]bool{}
	s.http = httptest.NewServer(s)
	s.URL = s.http.URL
	return s
}

// Close stops the server, and closes the connections of its clients.
func (s *Server) Close() {
	s.mu.Lock()
	s.closed = true
	s.mu.Unlock()
	s.pipes.Close()
	s.http.Close()
}

// Client returns a client for the server. It uses no socket, so it also works under
// [testing/synctest], if the server was started outside the bubble and the client is closed inside.
func (s *Server) Client() *openshift.Client {
	client, err := openshift.NewClient(openshift.ClientConfig{REST: &rest.Config{
		Host: s.URL,
		Dial: func(ctx context.Context, _, _ string) (net.Conn, error) { return s.pipes.Dial(ctx) },
	}})
	if err != nil {
		panic(err) // the config is our own
	}
	return client
}

// Put stores copies of the objects, replacing any objects of the same names. An object's status, and a
// certificate request's user, are stored as given, so a test can act as the kubelet or the scheduler.
// Put returns an error for an object that has no name, or whose kind is not modelled.
func (s *Server) Put(objects ...runtime.Object) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, object := range objects {
		if err := s.store.seed(object); err != nil {
			return err
		}
	}
	return nil
}

// Calls returns the requests received since the start or [Server.ResetCalls], oldest first.
func (s *Server) Calls() []Call {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.calls)
}

// ResetCalls empties the log of calls.
func (s *Server) ResetCalls() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.calls = nil
}

// ServeHTTP handles one request, so that another handler can wrap the server. To drop a connection for a
// [Fault], it panics with [http.ErrAbortHandler]. For a watch it returns only when the watch ends, so a wrapper must not
// hold a lock meanwhile.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	const maxRequest = 3 << 20
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxRequest))
	if err != nil {
		http.Error(w, err.Error(), http.StatusRequestEntityTooLarge)
		return
	}
	status, response, watching := s.respond(parseRequest(r, body, w.Header()))
	if watching != nil {
		s.serveWatch(w, r, watching)
		return
	}
	if status == 0 {
		panic(http.ErrAbortHandler)
	}
	w.Header().Set("Content-Type", runtime.ContentTypeJSON)
	w.WriteHeader(status)
	_, _ = w.Write(response) //nolint:gosec // JSON for a client, not a page
}

// respond returns the status 0 for a connection to drop, and a stream for a watch that is accepted.
func (s *Server) respond(r request) (status int, response []byte, _ *stream) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.calls = append(s.calls, Call{Operation: r.operation(), Write: r.Method != http.MethodGet, Input: r.body})

	output, failure := s.carryOut(r)
	switch watching, isWatch := output.(*stream); {
	case failure != nil:
		return int(failure.ErrStatus.Code), encode(statusOf(failure)), nil
	case isWatch:
		s.streams[watching] = true
		return http.StatusOK, nil, watching
	case r.Method == http.MethodPost:
		return http.StatusCreated, encode(output), nil
	default:
		return http.StatusOK, encode(output), nil
	}
}

func statusOf(failure *apierrors.StatusError) metav1.Status {
	status := failure.ErrStatus
	status.Kind, status.APIVersion = "Status", "v1"
	return status
}

func (s *Server) carryOut(r request) (output any, failure *apierrors.StatusError) {
	if failure := s.restartFailure(r); failure != nil {
		return nil, failure
	}
	injected := s.faults.Take(r.operation())
	if injected == nil || injected.AfterActing {
		s.store.finishTerminations()
		output, failure = s.store.handle(r)
	}
	return output, cmp.Or(injected.failure(), failure)
}

func encode(value any) []byte {
	encoded, err := json.Marshal(value)
	if err != nil {
		panic(err) // the API's types always encode
	}
	return encoded
}
