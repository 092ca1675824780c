package dockerapi

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"

	"github.com/docker/docker/api/types/registry"

	"github.com/ensure/ensure/internal/converge"
	"github.com/ensure/ensure/internal/ptr"
	"github.com/ensure/ensure/internal/reply"
)

// request is one call of the API.
type request struct {
	method, path string
	query        url.Values
	body         any    // encoded as JSON, unless it is nil
	login        string // for a registry, encoded

	// newConnection is for requests that read or change the daemon's own place in a swarm. A stopping
	// daemon accepts no connection, but Docker 20.10 tells open connections that it is in no swarm, and
	// an init or a join there erases an autolocked swarm.
	newConnection bool
}

// read sends a GET request and decodes its response. A response for which complete is false, such as
// "{}" from a gateway, proves neither presence nor absence, and is a failure.
func read[T any](ctx context.Context, c *Client, r request, complete func(T) bool) (T, error) {
	var none, value T
	if c.FailsOver() {
		err := c.failover.read(ctx, func(ctx context.Context, manager *Client) (err error) {
			value, err = read(ctx, manager, r, complete)
			return err
		})
		return value, err
	}
	asked, err := c.Version(ctx)
	if err != nil {
		return none, err
	}
	r.method = http.MethodGet
	body, err := c.send(ctx, r)
	// A daemon that has been upgraded may hide its newer fields from a request at the old version.
	if err == nil && ptr.Value(c.version.Load()) != asked {
		body, err = c.send(ctx, r)
	}
	if err == nil {
		err = json.Unmarshal(body, &value)
	}
	if err == nil && !complete(value) {
		err = errIncomplete
	}
	if err != nil {
		return none, readFailure(err)
	}
	return value, nil
}

// write sends a request once, and classifies a failure.
func (c *Client) write(ctx context.Context, r request, secrets ...string) converge.Outcome {
	return WriteOutcome(c.sendOnce(ctx, r), secrets...)
}

// sendOnce sends a write, and leaves its error for the caller to classify.
func (c *Client) sendOnce(ctx context.Context, r request) error {
	body, err := c.send(ctx, r)
	if err == nil && len(bytes.TrimSpace(body)) > 0 && !json.Valid(body) {
		return errors.New("the response is not JSON; is this a Docker daemon?")
	}
	return err
}

// create writes a new object, and returns its ID.
func (c *Client) create(ctx context.Context, r request, secrets ...string) (string, converge.Outcome) {
	r.method = http.MethodPost
	var created struct{ ID string }
	body, err := c.send(ctx, r)
	if err == nil {
		err = json.Unmarshal(body, &created)
	}
	if err == nil && created.ID == "" {
		err = errIncomplete
	}
	return created.ID, WriteOutcome(err, secrets...)
}

// send addresses a request to the daemon's own API version, and returns the body of a success.
func (c *Client) send(ctx context.Context, r request) (body []byte, _ error) {
	if c.FailsOver() {
		err := c.failover.once(ctx, func(manager *Client) error {
			return limited(ctx, func(ctx context.Context) (err error) {
				body, err = manager.send(ctx, r)
				return err
			})
		})
		return body, err
	}
	version, err := c.Version(ctx)
	if err != nil {
		return nil, err
	}
	r.path = "/v" + version + r.path
	return c.exchange(ctx, r)
}

func (c *Client) exchange(ctx context.Context, r request) ([]byte, error) {
	outgoing, err := c.encode(ctx, r)
	if err != nil {
		return nil, err
	}
	if r.method != http.MethodGet {
		noteWrite(ctx)
	}
	transport := c.pooled
	if r.newConnection {
		transport = c.unpooled
	}
	response, err := reply.Whole(transport.RoundTrip).RoundTrip(outgoing)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	c.noteVersion(response)

	body, _ := io.ReadAll(response.Body) // it is in memory
	if response.StatusCode < http.StatusMultipleChoices {
		return body, nil
	}
	return nil, refusalOf(response, body)
}

func refusalOf(response *http.Response, body []byte) error {
	const maxPlainText = 1 << 10
	var refusal struct{ Message string }
	if json.Unmarshal(body, &refusal) != nil && len(body) <= maxPlainText {
		refusal.Message = string(bytes.TrimSpace(body))
	}
	return &statusError{response.StatusCode, cmp.Or(refusal.Message, response.Status)}
}

func (c *Client) encode(ctx context.Context, r request) (*http.Request, error) {
	var body []byte
	if r.body != nil {
		var err error
		if body, err = json.Marshal(r.body); err != nil {
			return nil, err
		}
	}
	target := c.base
	target.Path, target.RawQuery = target.Path+r.path, r.query.Encode()
	outgoing, err := http.NewRequestWithContext(ctx, r.method, target.String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	if r.body != nil {
		outgoing.Header.Set("Content-Type", "application/json")
	}
	if r.login != "" {
		outgoing.Header.Set(registry.AuthHeader, r.login)
	}
	return outgoing, nil
}
