// Package reply limits the time that a server can take to send a whole response. The SDKs set no limit on
// reading a response body.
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

// Limit is the time allowed for one whole response. The slowest normal responses take 20 seconds from
// Docker, and a minute from Kubernetes.
const Limit = 2 * time.Minute

// errTooSlow does not match context.DeadlineExceeded, which is reserved for the caller's own deadline.
var errTooSlow = fmt.Errorf("the server sent no complete response in %s", Limit)

// Whole wraps a function that sends requests, and returns each response only once all of its body has
// arrived. So a response that stalls or breaks off is a transport error, even if the SDK ignores the body.
type Whole func(*http.Request) (*http.Response, error)

// RoundTrip implements [http.RoundTripper].
func (send Whole) RoundTrip(request *http.Request) (*http.Response, error) { return send.Do(request) }

// Do is RoundTrip under the name that the AWS SDK's HTTP client interface needs.
func (send Whole) Do(request *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithTimeoutCause(request.Context(), Limit, errTooSlow)
	defer cancel()
	response, err := send(request.WithContext(ctx))
	if err == nil {
		err = buffer(response)
	}
	switch {
	case err == nil:
		return response, nil
	case errors.Is(context.Cause(ctx), errTooSlow):
		return nil, errTooSlow
	default:
		return nil, err
	}
}

func buffer(response *http.Response) error {
	body, err := io.ReadAll(response.Body)
	_ = response.Body.Close() // the read's error is the one that matters
	response.Body = io.NopCloser(bytes.NewReader(body))
	return err
}
