// Package reply bounds the time that a server can take over a request, which no SDK does for a body.
package reply

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"
)

// Limit is for the whole of one reply. The slowest honest ones take 20 seconds from Docker, and a
// minute from Kubernetes.
const Limit = 2 * time.Minute

// errOverdue does not match context.DeadlineExceeded, which is for the caller's time.
var errOverdue = fmt.Errorf("the server gave no complete reply in %s", Limit)

// Whole sends requests by its function, and returns each response once all of its body has arrived.
// So a reply that stalls or breaks off is a failure of transport, even where an SDK ignores the body.
type Whole func(*http.Request) (*http.Response, error)

// RoundTrip implements [http.RoundTripper].
func (send Whole) RoundTrip(request *http.Request) (*http.Response, error) { return send.Do(request) }

// Do is the same, for the AWS SDK.
func (send Whole) Do(request *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithTimeoutCause(request.Context(), Limit, errOverdue)
	defer cancel()
	response, err := send(request.WithContext(ctx))
	if err == nil {
		err = buffer(response)
	}
	switch {
	case err == nil:
		return response, nil
	case errors.Is(context.Cause(ctx), errOverdue):
		return nil, errOverdue
	default:
		return nil, err
	}
}

func buffer(response *http.Response) error {
	body, err := io.ReadAll(response.Body)
	_ = response.Body.Close() // it has been read
	response.Body = io.NopCloser(bytes.NewReader(body))
	return err
}
