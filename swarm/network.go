package swarm

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/docker/docker/api/types/network"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/diff"
	"github.com/ensure/ensure/internal/old/converge"
	"github.com/ensure/ensure/internal/old/fault"
	"github.com/ensure/ensure/internal/old/retry"
	"github.com/ensure/ensure/internal/ptr"
)

// EnsureNetwork creates an overlay network, and waits the moment that it takes to get its addresses. Nothing
// of a network can change, so a difference is [ensure.ErrImmutable].
//
// A subnet that overlaps another network's is [ensure.ErrRefused]. Docker would accept it, and never allocate it.
func EnsureNetwork(ctx context.Context, c *Client, spec NetworkSpec, opts *ensure.Options) (NetworkResult, error) {
	call := networkCall{client: c, spec: spec}
	report, err := converge.Run(ctx, networkResource(spec.Name), &call, opts)
	return networkResult(report, call.live), err
}

type networkCall struct {
	client *Client
	spec   NetworkSpec

	live       *network.Inspect
	claim      nameClaim
	allocating retry.Patience
}

func (n *networkCall) Validate(context.Context) error {
	var faults fault.List
	n.client.validate(&faults, "the client")
	n.spec.validate(&faults)
	n.spec = n.spec.normal()
	return faults.Err(ensure.ErrInvalid)
}

func (n *networkCall) Plan(ctx context.Context) (plan converge.Plan, _ error) {
	networks, err := listSwarmNetworks(ctx, n.client, n.spec.Name)
	if err := plan.Note(asPrerequisite(resumeWait(&n.allocating, err))); err != nil {
		return plan, err
	}
	if n.live = findNetwork(networks, n.spec.Name); n.live != nil {
		return plan, n.check(*n.live)
	}
	if slices.ContainsFunc(n.spec.Subnets, Subnet.fromPool) {
		if err := n.client.needs(ctx, map[string][]string{"1.52": {"a subnet that gives only a size"}}); err != nil {
			return plan, err
		}
	}
	plan.Steps = []converge.Step{{Name: "NetworkCreate", Action: ensure.Created, Changes: diff.Texts(nil, n.spec.texts()), Write: n.create}}
	return plan, n.checkRoom(networks)
}

func (n *networkCall) create(ctx context.Context) error {
	return n.claim.check(n.spec.Name, n.client.api.CreateNetwork(ctx, n.spec.Name, n.spec.forDaemon()))
}

func (n *networkCall) checkRoom(networks []network.Inspect) error {
	var faults fault.List
	for _, other := range where(networks, func(other network.Inspect) bool { return other.Scope == swarmScope }) {
		if other.Ingress && ptr.Value(n.spec.Ingress) {
			faults.Addf("the swarm's routing mesh is %s; remove that first", other.Name)
		}
		for _, taken := range subnetsOf(other) {
			for _, subnet := range where(n.spec.Subnets, taken.overlaps) {
				faults.Addf("%s overlaps %s of the network %s; choose another", subnet.CIDR, taken.CIDR, other.Name)
			}
		}
	}
	return faults.Err(ensure.ErrRefused)
}

// check compares a network that exists.
func (n *networkCall) check(live network.Inspect) error {
	const allocationLimit, wayOut = 5 * time.Second, "remove the network and create it again"
	switch {
	case live.Scope != swarmScope:
		return fault.New(ensure.ErrImmutable, "the daemon has a local %s network of this name; remove that, or choose another name", live.Driver)
	case live.Driver == "" && n.allocating.Lasts(allocationLimit):
		return retry.Pending("the network has no addresses yet")
	case live.Driver == "":
		return fault.New(ensure.ErrRefused, "Docker has not allocated its addresses: its subnet may overlap another, "+
			"the pool may be used up, or the subnet may be IPv6 on Docker 29; %s", wayOut)
	}
	has := decodeNetwork(live).texts()
	has["driver"] = live.Driver
	var faults fault.List
	for _, change := range diff.Texts(has, diff.Overlay(has, n.spec.withPicked(subnetsOf(live)).texts())) {
		faults.Addf("%s is %s and cannot become %s; %s", change.Path, cmp.Or(change.Before, "unset"), change.After, wayOut)
	}
	return faults.Err(ensure.ErrImmutable)
}

// Settle waits for a new network to be allocated.
func (n *networkCall) Settle(ctx context.Context) error {
	if n.live != nil && n.live.Driver != "" {
		return nil
	}
	retry.Answered(ctx)
	networks, err := listSwarmNetworks(ctx, n.client, n.spec.Name)
	if err != nil {
		n.allocating.Renew()
		return awaitManager(err)
	}
	if n.live = findNetwork(networks, n.spec.Name); n.live == nil {
		return fault.New(ensure.ErrConflict, "the network was removed meanwhile")
	}
	return n.check(*n.live)
}
