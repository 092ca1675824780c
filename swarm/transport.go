package swarm

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"

	"github.com/ensure/ensure/internal/reply"
)

// daemonTransport keeps a page from anything else, such as a gateway, from passing for the success of
// a write. Docker's client goes by the status alone.
type daemonTransport struct{ next http.RoundTripper }

func (t daemonTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := reply.Whole(t.next.RoundTrip).RoundTrip(request)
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
