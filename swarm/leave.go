package swarm

import (
	"context"
	"time"

	engine "github.com/docker/docker/api/types/swarm"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/old/converge"
	"github.com/ensure/ensure/internal/old/fault"
	"github.com/ensure/ensure/internal/old/retry"
	"github.com/ensure/ensure/internal/ptr"
	"github.com/ensure/ensure/swarm/internal/dockerapi"
)

// LeaveSpec holds the consents that a manager needs in order to leave. A running worker needs none.
type LeaveSpec struct {
	_ [0]func()

	// Force lets a manager leave. It is demoted first, so that the others stop counting it toward
	// their quorum, also when several leave at once.
	Force bool

	// EraseSwarm, beside Force, lets the last manager leave, which erases the swarm with its
	// services, secrets and configs.
	EraseSwarm bool

	// BreakQuorum, beside Force, lets a manager leave without that, although the rest may then have no quorum.
	BreakQuorum bool
}

// EnsureLeft takes the daemon out of its swarm, which stops its tasks. The managers are not told:
// they list the node until [RemoveNode].
//
// A manager that lacks a consent is [ensure.ErrRefused]. One that is locked, has no quorum or cannot
// start needs all three, since what would be lost cannot be read.
func EnsureLeft(ctx context.Context, c *Client, spec LeaveSpec, opts *ensure.Options) (MembershipResult, error) {
	call := leaveCall{client: c, spec: spec}
	report, err := converge.Run(ctx, c.at(membershipResource), &call, opts)
	return membershipResult(report, call.identified), err
}

// demotionLag is how long a demoted daemon may go on acting as a manager, and then how long it may
// look like one without quorum. Docker allows its manager 8 seconds to stop.
const demotionLag = 15 * time.Second

type leaveCall struct {
	client *Client
	spec   LeaveSpec

	demoted            bool      // by this call
	member             localNode // as last seen in a swarm
	identified         localNode // as last seen with an ID, which it lacks while it starts
	demoting, stopping retry.Patience
}

func (l *leaveCall) Validate(context.Context) error {
	var faults fault.List
	l.client.validate(&faults, "the client")
	if (l.spec.EraseSwarm || l.spec.BreakQuorum) && !l.spec.Force {
		faults.Addf("EraseSwarm and BreakQuorum need Force too")
	}
	return faults.Err(ensure.ErrInvalid)
}

func (l *leaveCall) Plan(ctx context.Context) (converge.Plan, error) {
	local, err := l.client.confirmedLocal(ctx)
	if err != nil {
		l.demoting.Renew()
		l.stopping.Renew()
		return converge.Plan{}, err
	}
	if local.state == inactive {
		return converge.Plan{}, nil
	}
	if l.member = local; local.NodeID != "" {
		l.identified = local
	}

	var steps []converge.Step
	switch {
	case local.state == manager:
		steps, err = l.planManager(ctx)
	case local.starting() && l.stopping.Lasts(demotionLag):
		err = retry.Pending("the daemon is starting, and may yet turn out to be a manager")
	case local.mayHoldSwarm():
		steps, err = l.planUnreadable()
	default:
		// Force skips every check of the daemon's, so it is sent only where ours are made, or are not wanted.
		steps = l.leaving(local.state, l.spec.EraseSwarm && l.spec.BreakQuorum)
	}
	return converge.Plan{Steps: steps}, err
}

func (l *leaveCall) leaving(from state, force bool, warnings ...string) []converge.Step {
	return []converge.Step{{
		Name: "SwarmLeave", Action: ensure.Removed, Changes: []ensure.Change{stateChange(from, inactive)}, Warnings: warnings,
		Write: func(ctx context.Context) error {
			if from != l.member.state {
				return errBeingDemoted()
			}
			return l.client.api.Leave(ctx, force)
		},
	}}
}

func errBeingDemoted() error { return retry.Pending("the daemon is being demoted") }

func (l *leaveCall) planManager(ctx context.Context) ([]converge.Step, error) {
	nodes, err := listNodes(ctx, l.client)
	self := named(nodes, l.member.NodeID)
	switch {
	case refusedAs(err, leaderless):
		return l.planUnreadable()
	case refusedAs(err, worker, inactive, pending, changing):
		return nil, retry.Because(retry.Conflict, err)
	case err != nil:
		return nil, err
	case len(self) == 0:
		return nil, dockerapi.Incomplete()
	case self[0].Spec.Role == engine.NodeRoleWorker && (l.demoted || l.demoting.Lasts(demotionLag)):
		return nil, errBeingDemoted()
	}

	switch rest := managersBesides(nodes, l.member.NodeID); {
	case rest.total == 0 && !l.spec.EraseSwarm:
		return nil, fault.New(ensure.ErrRefused, "the daemon is the last manager, so leaving erases the swarm; set Force and EraseSwarm")
	case rest.total == 0:
		steps := l.leaving(manager, true, "the swarm is erased, with its services, secrets and configs")
		steps[0].Changes = append(steps[0].Changes, ensure.Change{Path: "cluster", Action: ensure.Removed, Before: ptr.Value(l.member.Cluster).ID})
		return steps, nil
	case l.spec.BreakQuorum && rest.quorumOf(rest.total+1):
		return l.leaving(manager, true, "the other managers count this one toward their quorum until RemoveNode demotes and removes it"), nil
	case l.spec.BreakQuorum:
		return l.leaving(manager, true, "the other managers lose their quorum; ForceNewCluster recovers it"), nil
	case !rest.quorumOf(rest.total + 1):
		return nil, fault.New(ensure.ErrRefused, "without the daemon, %d of %d managers are reachable, which is no quorum; "+
			"demote it with EnsureNode first, or set Force and BreakQuorum", rest.reachable, rest.total+1)
	case !l.spec.Force:
		return nil, fault.New(ensure.ErrRefused, "the daemon is a manager; demote it with EnsureNode first, or set Force")
	default:
		return append([]converge.Step{l.demotion(self[0])}, l.leaving(worker, false)...), nil
	}
}

func (l *leaveCall) demotion(self dockerapi.Node) converge.Step {
	next, _ := compareNode(self.Spec, NodeSpec{Role: RoleWorker})
	return converge.Step{
		Name: "NodeUpdate", Action: ensure.Updated, Changes: []ensure.Change{stateChange(manager, worker)}, Versioned: true,
		Write: func(ctx context.Context) error {
			l.demoted = true
			return l.client.api.UpdateNode(ctx, self, next)
		},
	}
}

func (l *leaveCall) planUnreadable() ([]converge.Step, error) {
	const risk = "the swarm cannot be read, so leaving may erase it or cost it its quorum"
	switch {
	case l.spec.EraseSwarm && l.spec.BreakQuorum:
		return l.leaving(l.member.state, true, risk), nil
	case (l.member.state == manager || l.member.state == leaderless || l.member.state == changing) && (l.demoted || l.stopping.Lasts(demotionLag)):
		return nil, retry.Pending("the swarm cannot be read through the daemon")
	default:
		return nil, fault.New(ensure.ErrRefused, "%s; to leave all the same, set Force, EraseSwarm and BreakQuorum (%s)", risk, l.member.advice())
	}
}
