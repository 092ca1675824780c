package swarm

import (
	"context"
	"slices"

	"github.com/docker/docker/api/types/network"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/ptr"
	"github.com/ensure/ensure/swarm/internal/dockerapi"
)

// NetworkResult is the outcome of a call on a network. ID and Subnets are empty if there is no such network.
type NetworkResult struct {
	ensure.Report

	// ID identifies the network.
	ID string `json:"id,omitempty"`
	// Subnets are the network's subnets, including the values that Docker has picked.
	Subnets []Subnet `json:"subnets,omitempty"`
}

func networkResult(report ensure.Report, live *network.Inspect) NetworkResult {
	subnets := slices.DeleteFunc(subnetsOf(ptr.Value(live)), Subnet.fromPool) // Docker has yet to pick those
	return NetworkResult{Report: report, ID: assigned(ptr.Value(live).ID), Subnets: subnets}
}

const kindNetwork = "swarm network"

const swarmScope = "swarm"

func subnetsOf(n network.Inspect) []Subnet {
	return mapSlice(n.IPAM.Config, func(c network.IPAMConfig) Subnet {
		return Subnet{CIDR: c.Subnet, Gateway: c.Gateway, IPRange: c.IPRange}
	})
}

// listSwarmNetworks returns a list that can be trusted about the named network. A daemon that cannot read
// the swarm lists just its own networks and reports no error, so the list counts only if the daemon is a working manager.
func listSwarmNetworks(ctx context.Context, c *Client, name string) ([]network.Inspect, error) {
	networks, err := listNetworks(ctx, c)
	return trustNetworks(ctx, c, name, networks, err)
}

// lookUpNetwork is listSwarmNetworks, but if the named network exists, the list may lack the others.
func lookUpNetwork(ctx context.Context, c *Client, name string) ([]network.Inspect, error) {
	networks, err := readNetworks(ctx, c, func(api *dockerapi.Client) ([]network.Inspect, error) { return api.NetworksLike(ctx, name) })
	return trustNetworks(ctx, c, name, networks, err)
}

func trustNetworks(ctx context.Context, c *Client, name string, networks []network.Inspect, err error) ([]network.Inspect, error) {
	switch _, shared := dockerapi.SharedLabel(ctx); {
	case err != nil || shared: // a snapshot has made sure of a manager
		return networks, err
	case !inSwarm(networks, name):
		return confirmNetworks(ctx, c, networks)
	}
	if _, err := inspectSwarm(ctx, c); err != nil {
		return nil, err
	}
	return networks, nil
}

// confirmNetworks takes a list that lacks a network, makes sure of a manager, and lists again. A manager that
// was starting gives a complete second list, and a manager that is stopping gave a complete first list.
func confirmNetworks(ctx context.Context, c *Client, first []network.Inspect) ([]network.Inspect, error) {
	if _, err := inspectSwarm(ctx, c); err != nil {
		return nil, err
	}
	second, err := listNetworks(ctx, c)
	if err != nil {
		return nil, err
	}
	return append(second, filter(first, func(n network.Inspect) bool { return n.Scope == swarmScope && !inSwarm(second, n.Name) })...), nil
}

func inSwarm(networks []network.Inspect, name string) bool {
	return ptr.Value(findNetwork(networks, name)).Scope == swarmScope
}

// findNetwork prefers the swarm's network to a local network of the same name. It returns nil if there is neither.
func findNetwork(networks []network.Inspect, name string) *network.Inspect {
	matches := filter(networks, func(n network.Inspect) bool { return n.Name == name })
	if len(matches) == 0 {
		return nil
	}
	return &matches[max(slices.IndexFunc(matches, func(n network.Inspect) bool { return n.Scope == swarmScope }), 0)]
}

// networkIndex holds the ID of each network that a service can join, by its name.
type networkIndex map[string]string

func indexNetworks(ctx context.Context, c *Client, wanted []Attachment) (networkIndex, error) {
	networks, err := listNetworks(ctx, c)
	if _, shared := dockerapi.SharedLabel(ctx); err == nil && !shared && slices.ContainsFunc(wanted, func(a Attachment) bool { return !isHostOrBridge(a) && !inSwarm(networks, a.Name) }) {
		networks, err = confirmNetworks(ctx, c, networks)
	}
	if err != nil {
		return nil, err
	}
	index := networkIndex{}
	for _, n := range filter(networks, func(n network.Inspect) bool { return n.Scope == swarmScope }) {
		index[n.Name] = n.ID
	}
	for _, attachment := range filter(wanted, isHostOrBridge) {
		if index[attachment.Name], err = builtinNetworkID(ctx, c, attachment.Name); err != nil {
			return nil, err
		}
	}
	return index, nil
}

// isHostOrBridge is true of the two local networks that the swarm has an entry for, which no list shows.
func isHostOrBridge(a Attachment) bool {
	return a.Name == network.NetworkHost || a.Name == network.NetworkBridge
}

func (index networkIndex) names() map[string]string {
	names := make(map[string]string, len(index))
	for name, id := range index {
		names[id] = name
	}
	return names
}
