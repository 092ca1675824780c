package dockerapi

import (
	"context"
	"net/http"
	"net/url"

	engine "github.com/docker/docker/api/types/swarm"

	"github.com/ensure/ensure/internal/converge"
)

// Info is a daemon's own account of its swarm membership.
type Info struct {
	engine.Info
	// Hostname is the name that the daemon's node has, or would have.
	Hostname string
}

// Info reads the daemon's swarm membership. The daemon responds in every state.
func (c *Client) Info(ctx context.Context) (Info, error) {
	type info = struct {
		Name  string
		Swarm engine.Info
	}
	response, err := read(ctx, c, request{path: "/info", newConnection: true}, func(i info) bool {
		// A client of several managers moves on from a host that has left, since that host's word could lead to a new swarm.
		return i.Swarm.LocalNodeState != "" && (i.Swarm.ControlAvailable || !c.FailsOver())
	})
	return Info{response.Swarm, response.Name}, err
}

// Init creates a swarm. Some of its errors mean that the swarm was created, so the caller handles
// those first, and passes any other error to [WriteOutcome].
func (c *Client) Init(ctx context.Context, init engine.InitRequest) error {
	return c.sendOnce(ctx, request{method: http.MethodPost, path: "/swarm/init", body: init, newConnection: true})
}

// Join joins a swarm. The caller classifies the error, as for [Client.Init].
func (c *Client) Join(ctx context.Context, join engine.JoinRequest) error {
	return c.sendOnce(ctx, request{method: http.MethodPost, path: "/swarm/join", body: join, newConnection: true})
}

// Unlock unlocks a manager. The caller classifies the error, as for [Client.Init].
func (c *Client) Unlock(ctx context.Context, key string) error {
	return c.sendOnce(ctx, request{method: http.MethodPost, path: "/swarm/unlock", body: engine.UnlockRequest{UnlockKey: key}, newConnection: true})
}

// Leave takes the daemon out of its swarm.
func (c *Client) Leave(ctx context.Context, force bool) converge.Outcome {
	return c.write(ctx, request{method: http.MethodPost, path: "/swarm/leave", query: forced(force), newConnection: true})
}

func forced(force bool) url.Values {
	if !force {
		return nil
	}
	return url.Values{"force": {"1"}}
}
