package swarm

import (
	"context"
	"time"

	engine "github.com/docker/docker/api/types/swarm"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/converge"
	"github.com/ensure/ensure/internal/errs"
	"github.com/ensure/ensure/internal/ptr"
	"github.com/ensure/ensure/internal/retry"
	"github.com/ensure/ensure/swarm/internal/dockerapi"
)

// LeaveSpec says what a manager may destroy by leaving. A running worker needs none of its fields.
type LeaveSpec struct {
	_ [0]func()

	// Force lets a manager leave. It is demoted first, so that the others stop counting it toward
	// their quorum, also when several leave at once.
	Force bool

	// EraseSwarm, together with Force, lets the last manager leave, which erases the swarm with its
	// services, secrets and configs.
	EraseSwarm bool

	// BreakQuorum, together with Force, lets a manager leave without being demoted first, even if the other
	// managers then have no quorum.
	BreakQuorum bool
}

// Validate returns the [ensure.InvalidError] that [EnsureLeft] would return for s, or nil. It sends no request.
func (s LeaveSpec) Validate() error {
	var problems errs.Problems
	if (s.EraseSwarm || s.BreakQuorum) && !s.Force {
		problems.Add("force", "must be set too if EraseSwarm or BreakQuorum is set")
	}
	return problems.Err()
}

// EnsureLeft takes the daemon out of its swarm, which stops its tasks. The managers are not told,
// so they list the node until [RemoveNode] removes it.
//
// For a manager it returns [ensure.ErrRefused] unless the spec sets the fields that [LeaveSpec] describes. A manager
// that is locked, has no quorum or cannot start needs Force, EraseSwarm and BreakQuorum, since the swarm
// cannot be read to see what would be lost.
func EnsureLeft(ctx context.Context, c *Client, spec LeaveSpec, opts *ensure.Options) (MembershipResult, error) {
	call := leaveCall{client: c, spec: spec}
	report, err := converge.Run(ctx, c.daemonCall(kindMembership), &call, opts)
	return membershipResult(report, call.identified), err
}

// demotionLag is how long a demoted daemon may go on acting as a manager, and then how long it may
// look like a manager without quorum. Docker allows its manager 8 seconds to stop.
const demotionLag = 15 * time.Second

const stepDemote = "NodeUpdate"

type leaveCall struct {
	client *Client
	spec   LeaveSpec

	member             localNode // as last seen in a swarm
	identified         localNode // as last seen with an ID, which it lacks while it starts
	demoting, stopping retry.Stopwatch
}

func (l *leaveCall) Validate(problems *errs.Problems) {
	l.client.validateDaemon(problems)
	problems.Include("", l.spec.Validate())
}

func (l *leaveCall) Plan(ctx context.Context, past converge.History) (converge.Plan, error) {
	local, err := l.client.confirmedLocal(ctx)
	if err != nil {
		l.demoting.Restart()
		l.stopping.Restart()
		return converge.Plan{}, err
	}
	if local.state == inactive {
		return converge.Plan{}, nil
	}
	if l.member = local; local.NodeID != "" {
		l.identified = local
	}

	switch {
	case local.state == manager:
		return l.planManager(ctx, past)
	case local.starting() && l.stopping.Under(demotionLag):
		return converge.Undecided("the daemon is starting, and may yet turn out to be a manager"), nil
	case local.mayHoldSwarm():
		return l.planUnreadable(past)
	default:
		// Docker's force flag skips all of the daemon's checks, so it is sent only after our own checks, or with every consent.
		return l.planLeave(local.state, l.spec.EraseSwarm && l.spec.BreakQuorum), nil
	}
}

func (l *leaveCall) planLeave(from state, force bool, warnings ...string) converge.Plan {
	return converge.Plan{Predict: l.predict, Steps: []converge.Step{{
		Name: "SwarmLeave", Action: ensure.Removed, Changes: []ensure.Change{stateChange(from, inactive)}, Warnings: warnings,
		Write: func(ctx context.Context) converge.Outcome { return l.client.api.Leave(ctx, force) },
	}}}
}

const beingDemoted = "the daemon is being demoted"

func (l *leaveCall) planManager(ctx context.Context, past converge.History) (plan converge.Plan, _ error) {
	nodes, err := listNodes(ctx, l.client)
	self := findNodes(nodes, l.member.NodeID)
	switch {
	case refusedAs(err, leaderless):
		return l.planUnreadable(past)
	case refusedAs(err, worker, inactive, pending, changing):
		return plan, retry.Because(retry.Conflict, err)
	case err != nil:
		return plan, err
	case len(self) == 0:
		return plan, dockerapi.Incomplete()
	case self[0].Spec.Role == engine.NodeRoleWorker && (past.Sent(stepDemote) || l.demoting.Under(demotionLag)):
		return converge.Undecided(beingDemoted), nil
	}

	switch rest := managersBesides(nodes, l.member.NodeID); {
	case rest.total == 0 && !l.spec.EraseSwarm:
		return plan, errs.Refused("the daemon is the last manager, so leaving erases the swarm; set Force and EraseSwarm")
	case rest.total == 0:
		plan = l.planLeave(manager, true, "the swarm is erased, with its services, secrets and configs")
		erased := ensure.Change{Path: "cluster", Action: ensure.Removed, Before: assigned(ptr.Value(l.member.Cluster).ID)}
		plan.Steps[0].Changes = append(plan.Steps[0].Changes, erased)
		return plan, nil
	case l.spec.BreakQuorum && rest.quorumOf(rest.total+1):
		return l.planLeave(manager, true, "the other managers count this manager toward their quorum until RemoveNode demotes and removes it"), nil
	case l.spec.BreakQuorum:
		return l.planLeave(manager, true, "the other managers lose their quorum; ForceNewCluster recovers it"), nil
	case !rest.quorumOf(rest.total + 1):
		return plan, errs.Refused("without the daemon, %d of %d managers are reachable, which is no quorum; "+
			"demote it with EnsureNode first, or set Force and BreakQuorum", rest.reachable, rest.total+1)
	case !l.spec.Force:
		return plan, errs.Refused("the daemon is a manager; demote it with EnsureNode first, or set Force")
	default:
		return l.planDemotion(self[0]), nil
	}
}

func (l *leaveCall) planDemotion(self dockerapi.Node) converge.Plan {
	next, _ := compareNode(self.Spec, NodeSpec{Role: RoleWorker})
	return converge.Plan{
		Steps: []converge.Step{{
			Name: stepDemote, Action: ensure.Updated, Changes: []ensure.Change{stateChange(manager, worker)}, Versioned: true,
			Confirm: func() bool { return l.identified.NodeID == self.ID },
			Write:   func(ctx context.Context) converge.Outcome { return l.client.api.UpdateNode(ctx, self, next) },
		}},
		Wait:  converge.Status(beingDemoted),
		Later: l.planLeave(worker, false).Steps,
		Predict: func(ctx context.Context) {
			predictRole(ctx, l.client, self.ID, RoleWorker)
			l.predict(ctx)
		},
	}
}

func (l *leaveCall) planUnreadable(past converge.History) (converge.Plan, error) {
	const risk = "the swarm cannot be read, so leaving may erase it or cost it its quorum"
	switch state := l.member.state; {
	case l.spec.EraseSwarm && l.spec.BreakQuorum:
		return l.planLeave(state, true, risk), nil
	case (state == manager || state == leaderless || state == changing) && (past.Sent(stepDemote) || l.stopping.Under(demotionLag)):
		return converge.Undecided("the swarm cannot be read through the daemon"), nil
	default:
		return converge.Plan{}, errs.Refused("%s; to leave anyway, set Force, EraseSwarm and BreakQuorum (%s)", risk, l.member.advice())
	}
}
