package swarm

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/ensure/ensure/internal/reply"
)

// daemonTransport keeps a page from anything else, such as a gateway, from passing for the success of
// a write. Docker's client goes by the status alone.
type daemonTransport struct{ pool *http.Transport }

// needsNewConnection reports whether a request reads or changes the daemon's own place in a swarm. A
// stopping daemon accepts no connection, but Docker 20.10 tells those already open that it is in no
// swarm, and an init or a join there erases an autolocked one.
func needsNewConnection(request *http.Request) bool {
	return slices.ContainsFunc([]string{"/info", "/swarm/init", "/swarm/join"}, func(path string) bool {
		return strings.HasSuffix(request.URL.Path, path)
	})
}

func (t daemonTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	next := t.pool
	if needsNewConnection(request) {
		next = next.Clone()
		next.DisableKeepAlives = true
	}
	response, err := reply.Whole(next.RoundTrip).RoundTrip(request)
	if err != nil || request.Method == http.MethodGet || response.StatusCode >= http.StatusBadRequest {
		return response, err
	}
	body, _ := io.ReadAll(response.Body) // it is in memory
	if len(bytes.TrimSpace(body)) > 0 && !json.Valid(body) {
		return nil, errors.New("the reply is not JSON; is this a Docker daemon?")
	}
	response.Body = io.NopCloser(bytes.NewReader(body))
	return response, nil
}
