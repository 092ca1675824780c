package swarm

import (
	"cmp"
	"context"
	"time"

	"github.com/docker/docker/api/types/network"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/converge"
	"github.com/ensure/ensure/internal/diff"
	"github.com/ensure/ensure/internal/errs"
	"github.com/ensure/ensure/internal/ptr"
	"github.com/ensure/ensure/internal/retry"
)

// EnsureNetwork creates an overlay network, and waits briefly until Docker has allocated its addresses. No setting
// of an existing network can change, so a difference returns [ensure.ErrImmutable]. If a network of the name has
// just been deleted, it first waits up to a minute for the daemon to let go of it.
//
// A subnet that overlaps another network's returns [ensure.ErrRefused], since Docker would accept it and never allocate it.
func EnsureNetwork(ctx context.Context, c *Client, spec NetworkSpec, opts *ensure.Options) (NetworkResult, error) {
	call := networkCall{client: c, spec: spec}
	report, err := converge.Run(ctx, c.call(kindNetwork, spec.Name), &call, opts)
	return networkResult(report, call.live), err
}

type networkCall struct {
	client *Client
	spec   NetworkSpec

	live                *network.Inspect
	claim               nameClaim
	allocating, leaving retry.Stopwatch
}

func (n *networkCall) Validate(problems *errs.Problems) {
	n.client.validate(problems, "client")
	problems.Include("", n.spec.Validate())
	n.spec = n.spec.normal()
}

func (n *networkCall) Plan(ctx context.Context, _ converge.History) (plan converge.Plan, _ error) {
	networks, err := lookUpNetwork(ctx, n.client, n.spec.Name)
	if err := plan.NoteMissing(n.client.asPrerequisite(resumeWait(&n.allocating, err))); err != nil {
		return plan, err
	}
	if n.live = findNetwork(networks, n.spec.Name); n.live != nil {
		return undecided(n.check(*n.live))
	}
	if sized := filter(n.spec.Subnets, Subnet.fromPool); len(sized) > 0 {
		if err := n.client.requireAPI(ctx, map[string][]string{"1.52": {"subnets[" + sized[0].CIDR + "]"}}); err != nil {
			return plan, err
		}
	}
	plan.Steps = []converge.Step{{Name: "NetworkCreate", Action: ensure.Created, Changes: diff.Texts(nil, n.spec.texts()), Write: n.create}}
	plan.Predict = func(ctx context.Context) { predictNetwork(ctx, n.client, n.spec) }
	return plan, n.checkConflicts(networks)
}

func (n *networkCall) create(ctx context.Context) converge.Outcome {
	return n.claim.check(n.spec.Name, n.client.api.CreateNetwork(ctx, n.spec.Name, n.spec.forDaemon()))
}

func (n *networkCall) checkConflicts(networks []network.Inspect) error {
	var problems errs.Problems
	for _, other := range filter(networks, func(other network.Inspect) bool { return other.Scope == swarmScope }) {
		if other.Ingress && ptr.Value(n.spec.Ingress) {
			problems.Add("ingress", "the swarm's routing mesh is %s; remove that network first", other.Name)
		}
		for _, taken := range subnetsOf(other) {
			for _, subnet := range filter(n.spec.Subnets, taken.overlaps) {
				problems.Add("subnets["+subnet.CIDR+"]", "overlaps %s of the network %s; choose another subnet", taken.CIDR, other.Name)
			}
		}
	}
	return problems.ErrAs(errs.Refused)
}

// check compares a network that exists.
func (n *networkCall) check(live network.Inspect) converge.Outcome {
	const allocationLimit, advice = 5 * time.Second, "remove the network and create it again"
	switch {
	case live.Scope != swarmScope:
		return converge.Failed(errs.Immutable("the daemon has a local %s network of this name; remove that network, or choose another name", live.Driver))
	// In a list only a daemon's own part of a network has peers, and the part is listed only if the swarm has no such network.
	case len(live.Peers) > 0 && n.leaving.Under(time.Minute):
		return converge.Waiting("the network has been deleted, and its last tasks are stopping")
	case len(live.Peers) > 0:
		return converge.Failed(errs.Refused(keptTooLong))
	case live.Driver == "" && n.allocating.Under(allocationLimit):
		return converge.Waiting("the network has no addresses yet")
	case live.Driver == "":
		return converge.Failed(errs.Refused("Docker has not allocated its addresses: the subnet may overlap another, "+
			"the pool may be used up, or the subnet may be IPv6 on Docker 29; %s", advice))
	}
	has := decodeNetwork(live).texts()
	has["driver"] = live.Driver
	var problems errs.Problems
	for _, change := range diff.Texts(has, diff.Overlay(has, n.spec.withPicked(subnetsOf(live)).texts())) {
		problems.Add(change.Path, "is %s and cannot become %s; %s", cmp.Or(change.Before, "unset"), change.After, advice)
	}
	return converge.Failed(problems.ErrAs(errs.Immutable))
}

// Settle waits for a new network to be allocated.
func (n *networkCall) Settle(ctx context.Context, _ converge.History) converge.Outcome {
	if n.live != nil && n.live.Driver != "" {
		return converge.Done()
	}
	converge.BeginWait(ctx)
	networks, err := listSwarmNetworks(ctx, n.client, n.spec.Name)
	if err != nil {
		n.allocating.Restart()
		return converge.Failed(awaitManager(err))
	}
	if n.live = findNetwork(networks, n.spec.Name); n.live == nil {
		return converge.Failed(errs.Conflict("the network was removed meanwhile"))
	}
	return n.check(*n.live)
}
