package swarm

import (
	"context"
	"slices"
	"strings"

	"github.com/docker/docker/api/types/network"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/ptr"
)

// NetworkResult is the outcome of a call on a network. Its own fields are empty if there is no such network.
type NetworkResult struct {
	ensure.Report

	// ID identifies the network.
	ID string `json:"id,omitempty"`
	// Subnets are those that it has, with what Docker has picked.
	Subnets []Subnet `json:"subnets,omitempty"`
}

func networkResult(report ensure.Report, live *network.Inspect) NetworkResult {
	return NetworkResult{Report: report, ID: ptr.Value(live).ID, Subnets: subnetsOf(ptr.Value(live))}
}

func networkResource(name string) string { return strings.TrimSpace("swarm network " + name) }

const swarmScope = "swarm"

func subnetsOf(n network.Inspect) []Subnet {
	return each(n.IPAM.Config, func(c network.IPAMConfig) Subnet {
		return Subnet{CIDR: c.Subnet, Gateway: c.Gateway, IPRange: c.IPRange}
	})
}

// listSwarmNetworks first makes sure of a manager with quorum. Any other daemon lists just its own
// networks, and says nothing of the rest.
func listSwarmNetworks(ctx context.Context, c *Client) ([]network.Inspect, error) {
	if _, err := inspectSwarm(ctx, c); err != nil {
		return nil, err
	}
	return c.api.Networks(ctx)
}

// findNetwork prefers the swarm's to a local one of the same name. It returns nil if there is neither.
func findNetwork(networks []network.Inspect, name string) *network.Inspect {
	matches := where(networks, func(n network.Inspect) bool { return n.Name == name })
	if len(matches) == 0 {
		return nil
	}
	return &matches[max(slices.IndexFunc(matches, func(n network.Inspect) bool { return n.Scope == swarmScope }), 0)]
}

// networkIndex holds the ID of each network that a service can join, by its name.
type networkIndex map[string]string

func indexNetworks(ctx context.Context, c *Client, wanted []Attachment) (networkIndex, error) {
	networks, err := c.api.Networks(ctx)
	index := networkIndex{}
	for _, n := range where(networks, func(n network.Inspect) bool { return n.Scope == swarmScope }) {
		index[n.Name] = n.ID
	}
	// The swarm has stand-ins for these two, which no list shows.
	for _, attachment := range wanted {
		if name := attachment.Name; err == nil && (name == network.NetworkHost || name == network.NetworkBridge) {
			var standIn network.Inspect
			standIn, err = c.api.SwarmNetwork(ctx, name)
			index[name] = standIn.ID
		}
	}
	return index, c.explain(ctx, err)
}

func (index networkIndex) names() map[string]string {
	names := make(map[string]string, len(index))
	for name, id := range index {
		names[id] = name
	}
	return names
}
