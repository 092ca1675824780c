package swarm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	engine "github.com/docker/docker/api/types/swarm"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/converge"
	"github.com/ensure/ensure/internal/errs"
	"github.com/ensure/ensure/internal/retry"
	"github.com/ensure/ensure/swarm/internal/dockerapi"
)

// JoinSpec says which swarm a daemon should be in. It needs RemoteAddrs and Token, or Manager.
type JoinSpec struct {
	// RemoteAddrs are managers, as "host" or "host:port". They are tried in order.
	RemoteAddrs []string
	// Token is the swarm's worker or manager token, and decides the role.
	Token ensure.Secret

	// Manager is a client for a manager of the swarm to join. With Manager, the checks of an existing member
	// are reliable, and RemoteAddrs and Token default to the swarm's own.
	Manager *Client
	// Role is the role that the daemon must have. Empty means the role that Token grants, if that can be found out,
	// or worker if there is no Token. Without Manager, a new member's role is checked after it has joined.
	Role Role
	// AnyRole accepts an existing member in either role, as when [EnsureNode] manages the role.
	AnyRole bool

	// AdvertiseAddr, ListenAddr, DataPathAddr and Availability are as in [ClusterSpec]. They are used
	// only when the daemon joins.
	AdvertiseAddr, ListenAddr, DataPathAddr string
	Availability                            Availability
}

// Validate returns the [ensure.InvalidError] that [EnsureJoined] would return for s, or nil. It sends no request.
func (s JoinSpec) Validate() error {
	var problems errs.Problems
	token := trimmed(s.Token)
	if s.Manager != nil {
		s.Manager.validate(&problems, "manager")
	} else if len(s.RemoteAddrs) == 0 || token == "" {
		problems.Add("", "give RemoteAddrs and Token, or Manager")
	}
	if token != "" {
		validateToken(&problems, token)
	}
	for _, text := range s.RemoteAddrs {
		if a, err := parseAddress(text); err != nil {
			problems.Add("remoteAddrs", "%q: %v", text, err)
		} else if a.wildcard() || strings.Contains(a.host, " ") {
			problems.Add("remoteAddrs", "%q must name a manager's host", text)
		}
	}
	s.Role.normal().validate(&problems)
	s.Availability.normal().validate(&problems)
	s.endpoints().validate(&problems)
	return problems.Err()
}

func (s JoinSpec) endpoints() endpoints {
	return endpoints{s.AdvertiseAddr, s.ListenAddr, s.DataPathAddr}
}

// EnsureJoined makes the daemon a member of a swarm. It waits for a join that is already in progress, and
// cleans up after a join that failed. An address that does not respond takes up to 40 seconds.
//
// It never moves a member to another swarm, and never changes a member's role. If it can tell that the swarm or the
// role is wrong, it returns [ensure.ErrRefused]. A worker knows neither its swarm's ID nor its tokens, and does not
// notice that it was removed, so checking a worker needs [JoinSpec.Manager].
func EnsureJoined(ctx context.Context, c *Client, spec JoinSpec, opts *ensure.Options) (MembershipResult, error) {
	spec.Role, spec.Availability = spec.Role.normal(), spec.Availability.normal()
	call := joinCall{client: c, spec: spec}
	report, err := converge.Run(ctx, c.daemonCall(kindMembership), &call, opts)
	return membershipResult(report, call.local), err
}

const stepJoin = "SwarmJoin"

// joinLimit is longer than the daemon goes on with a join in the background, which is about 35 s.
const joinLimit = 45 * time.Second

type joinCall struct {
	client *Client
	spec   JoinSpec

	target  joinTarget
	local   localNode
	waiting retry.Stopwatch

	joining bool // this call or another caller has asked the daemon to join
}

func (j *joinCall) Validate(problems *errs.Problems) {
	j.client.validateDaemon(problems)
	problems.Include("", j.spec.Validate())
}

func (j *joinCall) Plan(ctx context.Context, past converge.History) (plan converge.Plan, err error) {
	if err := j.readState(ctx, j.spec.Role == RoleManager); err != nil {
		return plan, err
	}
	// Once it has an ID, a daemon that is joining looks like a member that cannot reach its managers.
	j.joining = j.joining || j.local.state == pending && j.local.NodeID == ""
	if j.local.state == pending && j.joining && j.waiting.Under(joinLimit) {
		return converge.Undecided("a join is under way"), nil
	}
	if j.local.role() == "" && j.local.state != inactive && !j.local.joinFailed() {
		return plan, j.local.refusal()
	}

	j.target, err = findJoinTarget(ctx, j.spec)
	if err := plan.NoteMissing(err); err != nil {
		return plan, err
	}
	if j.local.role() != "" {
		if plan.Missing != nil {
			return converge.Plan{}, anotherSwarm("the daemon of Manager is in no swarm")
		}
		plan.Warnings, err = j.checkMember(ctx, past)
		return plan, err
	}
	if j.target.outdatedToken {
		return plan, errs.Refused("token: is not a current token of the swarm of Manager; leave it empty to use the current token")
	}

	if j.local.state == failed {
		plan.Steps = append(plan.Steps, converge.Step{
			Name: "SwarmLeave", Action: ensure.Updated, Changes: []ensure.Change{stateChange(failed, inactive)},
			Write: func(ctx context.Context) converge.Outcome { return j.client.api.Leave(ctx, false) },
		})
	}
	plan.Steps, plan.Predict = append(plan.Steps, j.joinStep()), j.predict
	return plan, nil
}

// readState reads the daemon's state. A manager that is starting calls itself a worker, so mayBeManager checks further.
func (j *joinCall) readState(ctx context.Context, mayBeManager bool) (err error) {
	if mayBeManager {
		j.local, err = j.client.confirmedLocal(ctx)
	} else {
		j.local, err = j.client.local(ctx)
	}
	return err
}

func (j *joinCall) joinStep() converge.Step {
	becomes := state("member") // the role cannot be read from a token
	if j.spec.Manager != nil && j.target.role != "" {
		becomes = state(j.target.role)
	}
	settings := j.spec.endpoints().changes(map[string]string{"availability": string(j.spec.Availability)})
	step := converge.Step{
		Name: stepJoin, Action: ensure.Created, Withheld: assigned(j.target.token), Write: j.join,
		Changes: append([]ensure.Change{stateChange(inactive, becomes)}, settings...),
	}
	at := j.spec.endpoints().forDaemon()
	if _, isIP := addressOf(at.advertise).ip(); !isIP && at.advertise != "" && addressOf(at.advertise).host != at.dataPath {
		step.Warnings = []string{"if the host has no interface " + addressOf(at.advertise).host + ", the daemon ignores AdvertiseAddr; give an IP address to be sure"}
	}
	return step
}

// errAddressFailed marks the failure of one address, after which the next address is tried.
var errAddressFailed = errors.New("could not join through")

// join tries each address, since the daemon takes a list but tries only its first.
func (j *joinCall) join(ctx context.Context) converge.Outcome {
	var failures error
	for _, addr := range j.target.addrs {
		outcome := j.joinThrough(ctx, addr)
		err := outcome.Err
		if !errors.Is(err, errAddressFailed) {
			return outcome
		}
		converge.Logger(ctx).InfoContext(ctx, "join failed", "cause", err.Error())
		if failures == nil {
			failures = err
		} else {
			failures = fmt.Errorf("%w; %w", failures, err)
		}
		if ctx.Err() != nil {
			return converge.Failed(fmt.Errorf("%w; last seen: %w", ctx.Err(), failures))
		}
	}
	if dockerapi.MessageContains(failures, "does not match fingerprint") {
		return converge.Failed(errs.Refused("token: belongs to another swarm, or is from before a CA rotation: %w", failures))
	}
	return converge.Failed(failures)
}

func (j *joinCall) joinThrough(ctx context.Context, addr address) converge.Outcome {
	at := j.spec.endpoints().forDaemon()
	j.joining = true
	err := j.client.api.Join(ctx, engine.JoinRequest{
		RemoteAddrs:   []string{addr.String()},
		JoinToken:     j.target.token,
		AdvertiseAddr: at.advertise,
		ListenAddr:    at.listen,
		DataPathAddr:  at.dataPath,
		Availability:  engine.NodeAvailability(j.spec.Availability),
	})
	if err == nil {
		return converge.Done()
	}
	switch err = errs.Redact(err, []string{j.target.token}); {
	case dockerapi.MessageContains(err, "Timeout was reached"):
		return j.awaitJoin(ctx, addr)
	case dockerapi.MessageContains(err, "valid join token is necessary"):
		return converge.Failed(errs.Refused("token: the swarm does not accept it; it may have been rotated: %w", err))
	case dockerapi.Status(err) >= http.StatusInternalServerError &&
		dockerapi.MessageContains(err, "rpc error:", "does not match fingerprint", "could not find local IP address"):
		return converge.Failed(fmt.Errorf("%w %s: %w", errAddressFailed, addr, err))
	default:
		return dockerapi.WriteOutcome(err)
	}
}

// awaitJoin follows a join that goes on in the background, and cleans up if it fails.
func (j *joinCall) awaitJoin(ctx context.Context, addr address) converge.Outcome {
	var waiting retry.Stopwatch
	err := converge.Poll(ctx, func() converge.Outcome {
		var err error
		if j.local, err = j.client.local(ctx); err == nil && j.local.state == pending && waiting.Under(joinLimit) {
			return converge.Waiting("%s has not answered yet", addr)
		}
		return converge.Failed(err)
	})
	switch {
	case err != nil:
		return converge.Unclear(err)
	case j.local.role() != "":
		return converge.Done()
	case j.local.state == pending:
		j.waiting = waiting
		return converge.Unclear(j.local.refusal())
	case j.local.state == failed:
		if outcome := j.client.api.Leave(ctx, false); !outcome.Succeeded() {
			return outcome
		}
	}
	return converge.Failed(fmt.Errorf("%w %s: %s", errAddressFailed, addr, cmp.Or(j.local.Error, "it did not answer")))
}

// Settle reads the new member's ID and role.
func (j *joinCall) Settle(ctx context.Context, past converge.History) converge.Outcome {
	if !past.Sent(stepJoin) {
		return converge.Done()
	}
	switch err := j.readState(ctx, j.target.role != RoleWorker); {
	case err != nil:
		return converge.Failed(err)
	case j.local.role() == "", j.local.state == changing:
		return converge.Failed(j.local.refusal())
	default:
		return converge.Failed(j.checkRole(j.target.role))
	}
}
