// Package kube reaches a Kubernetes API server. It reads a kubeconfig, sends requests, and says of each
// failure whether and for how long to retry it.
package kube

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/ensure/ensure/internal/converge"
	"github.com/ensure/ensure/internal/retry"
)

// errEmptyResponse is a successful response that holds no object. It proves neither presence nor absence.
var errEmptyResponse = errors.New("the API server's response is incomplete")

// Target names an object, or without a Name a collection.
type Target struct {
	// API is the path of the group and version. Empty means the core API.
	API string

	Namespace, Resource, Name, Subresource string
}

// Session sends the requests of one call. It is safe for concurrent use.
type Session struct {
	// Waits makes the session call converge.BeginWait whenever the server accepts a request.
	// Set it before the first request.
	Waits bool

	client *Client
	rights rights

	changes     chan struct{}
	epoch       atomic.Int64 // see Refresh; it starts at 1
	cachedReads atomic.Int64

	mu        sync.Mutex
	warnings  []string
	watchers  []*watcher
	followers map[Target]*follower
}

// NewSession returns a session that sends its requests through client.
func NewSession(client *Client) *Session {
	s := &Session{client: client, changes: make(chan struct{}, 1), followers: map[Target]*follower{}}
	s.Refresh()
	return s
}

// Close ends the session's watches, and waits for their goroutines. Call it after the last read.
func (s *Session) Close() {
	for _, w := range s.watchers {
		w.stop()
	}
}

// Changes receives a value when a watch has delivered a change, or has ended.
func (s *Session) Changes() <-chan struct{} { return s.changes }

// Refresh makes the next read of each mirror, and of each followed object, come from the server.
func (s *Session) Refresh() { s.epoch.Add(1) }

// CachedReads counts the reads that have relied on a watch, and so may have lagged behind the server.
func (s *Session) CachedReads() int64 { return s.cachedReads.Load() }

// HasClient reports whether the session can send requests.
func (s *Session) HasClient() bool { return s.client != nil }

// Server returns the base URL of the API server, which is the same for all clients of the server.
func (s *Session) Server() string { return s.client.baseURL }

// Warnings returns the warnings that the server has sent, each once.
func (s *Session) Warnings() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.warnings)
}

// Get decodes an object, and also returns the server's JSON. The Object is nil if the target does not exist.
func (s *Session) Get(ctx context.Context, target Target, into runtime.Object) (Object, error) {
	raw, err := s.send(ctx, s.request(http.MethodGet, target), into)
	if Absent(err, target) {
		err = nil
	}
	return raw, s.readError(target, err)
}

// readError gives the error of a read its retry reason. It returns nil for nil.
func (s *Session) readError(target Target, err error) error {
	outcome := s.rights.record(operation{http.MethodGet, target}, readOutcome(err))
	if outcome.Err == nil {
		return nil
	}
	return retry.Because(outcome.Retry, outcome.Err)
}

// Write sends body as JSON, or for PATCH as a JSON merge patch. It decodes the response unless into is nil.
func (s *Session) Write(ctx context.Context, method string, target Target, body any, into runtime.Object) converge.Outcome {
	encoded, err := json.Marshal(body)
	if err != nil {
		return converge.Failed(err)
	}
	contentType := runtime.ContentTypeJSON
	if method == http.MethodPatch {
		contentType = string(types.MergePatchType)
	}
	s.noteWrite(target)
	_, err = s.send(ctx, s.request(method, target).SetHeader("Content-Type", contentType).Body(encoded), into)
	return s.rights.record(operation{method, target}, writeOutcome(err, target))
}

func (s *Session) request(method string, target Target) *rest.Request {
	request := s.client.rest.Verb(method).AbsPath("/api/v1").Resource(target.Resource)
	if target.API != "" {
		request.AbsPath(target.API)
	}
	if target.Namespace != "" {
		request.Namespace(target.Namespace)
	}
	if target.Name != "" {
		request.Name(target.Name)
	}
	if target.Subresource != "" {
		request.SubResource(target.Subresource)
	}
	return request
}

// send sends a request once. Left to itself, client-go would repeat a refused request for up to 100 seconds,
// and log to standard error.
func (s *Session) send(ctx context.Context, request *rest.Request, into runtime.Object) (Object, error) {
	result := request.MaxRetries(0).Do(logr.NewContext(ctx, logr.Discard()))
	s.mu.Lock()
	for _, warning := range result.Warnings() {
		if text := "the server says: " + warning.Text; !slices.Contains(s.warnings, text) {
			s.warnings = append(s.warnings, text)
		}
	}
	s.mu.Unlock()

	body, _ := result.Raw()
	if err := result.Error(); err != nil {
		return nil, err
	}
	if s.Waits {
		converge.BeginWait(ctx)
	}
	// A gateway's login page is a success too, so even a response that nobody needs must be an API object.
	var object Object
	if json.Unmarshal(body, &object) != nil || object["kind"] == nil && object["metadata"] == nil {
		return nil, errEmptyResponse
	}
	if into == nil {
		return object, nil
	}
	if err := result.Into(into); err != nil {
		return nil, err
	}
	if stored, ok := into.(interface{ GetResourceVersion() string }); ok && stored.GetResourceVersion() == "" {
		return nil, errEmptyResponse
	}
	return object, nil
}
