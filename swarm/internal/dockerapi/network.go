package dockerapi

import (
	"context"
	"net/http"
	"net/url"

	"github.com/docker/docker/api/types/network"

	"github.com/ensure/ensure/internal/converge"
)

// Networks lists the daemon's own networks, and the swarm's. If the daemon cannot read the swarm's, it
// leaves them out and still reports success.
func (c *Client) Networks(ctx context.Context) ([]network.Inspect, error) {
	if s := snapshotOf(ctx); s != nil {
		all, err := s.readObjects(ctx, c)
		return all.networks, err
	}
	return c.listNetworks(ctx)
}

// NetworksLike is Networks for the networks whose names contain the name.
func (c *Client) NetworksLike(ctx context.Context, name string) ([]network.Inspect, error) {
	if snapshotOf(ctx) != nil {
		return c.Networks(ctx)
	}
	return readList(ctx, c, request{path: "/networks", query: filterQuery("name", name)}, func(n network.Inspect) string { return n.ID })
}

func (c *Client) listNetworks(ctx context.Context) ([]network.Inspect, error) {
	networks, err := readList(ctx, c, request{path: "/networks"}, func(n network.Inspect) string { return n.ID })
	if err == nil && len(networks) == 0 {
		return nil, Incomplete() // every daemon has some of its own
	}
	return networks, err
}

// SwarmNetwork reads a network of the swarm, and never the daemon's own of the same name.
func (c *Client) SwarmNetwork(ctx context.Context, name string) (network.Inspect, error) {
	return read(ctx, c, request{path: "/networks/" + name, query: url.Values{"scope": {"swarm"}}}, func(n network.Inspect) bool { return n.ID != "" })
}

// CreateNetwork creates a network.
func (c *Client) CreateNetwork(ctx context.Context, name string, options network.CreateOptions) converge.Outcome {
	// Below API 1.44, a daemon looks for a network of the same name only when asked.
	_, outcome := c.create(ctx, request{path: "/networks/create", body: network.CreateRequest{Name: name, CreateOptions: options, CheckDuplicate: new(true)}}) //nolint:staticcheck // see above
	return outcome
}

// RemoveNetwork deletes a network.
func (c *Client) RemoveNetwork(ctx context.Context, id string) converge.Outcome {
	return c.write(ctx, request{method: http.MethodDelete, path: "/networks/" + id})
}
