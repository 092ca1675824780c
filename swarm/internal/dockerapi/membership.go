package dockerapi

import (
	"context"
	"net/http"
	"net/url"

	engine "github.com/docker/docker/api/types/swarm"
)

// Info returns what the daemon says of its own place in a swarm. It answers in every state.
func (c *Client) Info(ctx context.Context) (engine.Info, error) {
	type info = struct{ Swarm engine.Info }
	response, err := read(ctx, c, request{path: "/info", newConnection: true}, func(i info) bool { return i.Swarm.LocalNodeState != "" })
	return response.Swarm, err
}

// Init creates a swarm. Some of its failures have done their work, so the caller looks at the
// error first, and then marks it with WriteFailure.
func (c *Client) Init(ctx context.Context, init engine.InitRequest) error {
	return c.act(ctx, request{method: http.MethodPost, path: "/swarm/init", body: init, newConnection: true})
}

// Join joins a swarm. Its error is unmarked, as that of Init is.
func (c *Client) Join(ctx context.Context, join engine.JoinRequest) error {
	return c.act(ctx, request{method: http.MethodPost, path: "/swarm/join", body: join, newConnection: true})
}

// Unlock unlocks a manager. Its error is unmarked, as that of Init is.
func (c *Client) Unlock(ctx context.Context, key string) error {
	return c.act(ctx, request{method: http.MethodPost, path: "/swarm/unlock", body: engine.UnlockRequest{UnlockKey: key}, newConnection: true})
}

// Leave takes the daemon out of its swarm.
func (c *Client) Leave(ctx context.Context, force bool) error {
	return c.write(ctx, request{method: http.MethodPost, path: "/swarm/leave", query: forced(force), newConnection: true})
}

func forced(force bool) url.Values {
	if !force {
		return nil
	}
	return url.Values{"force": {"1"}}
}
