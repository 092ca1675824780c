package swarm

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/docker/docker/api/types/network"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/old/retry"
	"github.com/ensure/ensure/internal/ptr"
	"github.com/ensure/ensure/swarm/internal/dockerapi"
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

// listSwarmNetworks returns a list that can be trusted about the named network. A daemon that cannot read
// the swarm lists just its own networks and reports no error, so a manager must vouch for the list.
func listSwarmNetworks(ctx context.Context, c *Client, name string) ([]network.Inspect, error) {
	networks, err := c.api.Networks(ctx)
	switch {
	case err != nil:
		return nil, err
	case !inSwarm(networks, name):
		return confirmNetworks(ctx, c, networks)
	}
	if _, err := inspectSwarm(ctx, c); err != nil {
		return nil, err
	}
	return networks, nil
}

// confirmNetworks takes a list that lacks a network, makes sure of a manager, and lists again. A manager that
// was starting gives the second list whole, and a manager that is stopping gave the first whole.
func confirmNetworks(ctx context.Context, c *Client, first []network.Inspect) ([]network.Inspect, error) {
	if _, err := inspectSwarm(ctx, c); err != nil {
		return nil, err
	}
	second, err := c.api.Networks(ctx)
	if err != nil {
		return nil, err
	}
	return append(second, where(first, func(n network.Inspect) bool { return n.Scope == swarmScope && !inSwarm(second, n.Name) })...), nil
}

func inSwarm(networks []network.Inspect, name string) bool {
	return ptr.Value(findNetwork(networks, name)).Scope == swarmScope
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
	if err == nil && slices.ContainsFunc(wanted, func(a Attachment) bool { return !hasStandIn(a) && !inSwarm(networks, a.Name) }) {
		networks, err = confirmNetworks(ctx, c, networks)
	}
	if err != nil {
		return nil, err
	}
	index := networkIndex{}
	for _, n := range where(networks, func(n network.Inspect) bool { return n.Scope == swarmScope }) {
		index[n.Name] = n.ID
	}
	for _, attachment := range where(wanted, hasStandIn) {
		standIn, err := c.api.SwarmNetwork(ctx, attachment.Name)
		if dockerapi.Status(err) == http.StatusNotFound {
			return nil, retry.Because(retry.Unavailable, err) // every swarm has it, so the daemon could not read the swarm
		}
		if err != nil {
			return nil, c.explain(ctx, err)
		}
		index[attachment.Name] = standIn.ID
	}
	return index, nil
}

// hasStandIn is true of the two local networks that the swarm has an entry for, which no list shows.
func hasStandIn(a Attachment) bool {
	return a.Name == network.NetworkHost || a.Name == network.NetworkBridge
}

func (index networkIndex) names() map[string]string {
	names := make(map[string]string, len(index))
	for name, id := range index {
		names[id] = name
	}
	return names
}
