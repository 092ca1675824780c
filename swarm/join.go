package swarm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"time"

	engine "github.com/docker/docker/api/types/swarm"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/old/converge"
	"github.com/ensure/ensure/internal/old/fault"
	"github.com/ensure/ensure/internal/old/retry"
	"github.com/ensure/ensure/swarm/internal/dockerapi"
)

// JoinSpec says which swarm a daemon should be in. It needs RemoteAddrs and Token, or Manager.
type JoinSpec struct {
	// RemoteAddrs are managers, as "host" or "host:port". They are tried in turn.
	RemoteAddrs []string
	// Token is the swarm's worker or manager token, and decides the role.
	Token ensure.Secret

	// Manager is a client for a manager of that swarm. With it, the checks of an existing member
	// are sure, and RemoteAddrs and Token default to the swarm's own.
	Manager *Client
	// Role is the role that the daemon must have. Empty means that of Token, where that can be told,
	// or worker if there is no Token. Without Manager, a new member's role is checked after it has joined.
	Role Role
	// AnyRole accepts an existing member in either role, as when [EnsureNode] manages that.
	AnyRole bool

	// AdvertiseAddr, ListenAddr, DataPathAddr and Availability are as in [ClusterSpec]. They count
	// only as the daemon joins.
	AdvertiseAddr, ListenAddr, DataPathAddr string
	Availability                            Availability
}

// EnsureJoined makes the daemon a member of a swarm. It waits for a join that is already under way,
// and clears away one that failed. An address that does not answer takes up to 40 seconds.
//
// It never moves a member, and never changes its role: where it can tell that either is wrong, it is
// [ensure.ErrRefused]. A worker knows neither its swarm's ID nor its tokens, and does not notice that
// it was removed, so for a worker that takes [JoinSpec.Manager].
func EnsureJoined(ctx context.Context, c *Client, spec JoinSpec, opts *ensure.Options) (MembershipResult, error) {
	name := c.at(membershipResource)
	call := joinCall{client: c, spec: spec, log: converge.Logger(name, opts)}
	report, err := converge.Run(ctx, name, &call, opts)
	return membershipResult(report, call.local), err
}

// joinLimit is longer than the daemon goes on with a join in the background, which is about 35 s.
const joinLimit = 45 * time.Second

type joinCall struct {
	client *Client
	spec   JoinSpec
	log    *slog.Logger

	target  joinTarget
	local   localNode
	waiting retry.Patience

	sent     bool // by this call
	underWay bool // by anyone
}

func (j *joinCall) endpoints() endpoints {
	return endpoints{j.spec.AdvertiseAddr, j.spec.ListenAddr, j.spec.DataPathAddr}
}

func (j *joinCall) Validate(context.Context) error {
	var faults fault.List
	j.client.validate(&faults, "the client")
	if j.spec.Manager != nil {
		j.spec.Manager.validate(&faults, "Manager")
	} else if len(j.spec.RemoteAddrs) == 0 || trimmed(j.spec.Token) == "" {
		faults.Addf("give RemoteAddrs and Token, or Manager")
	}
	if token := trimmed(j.spec.Token); token != "" {
		validateToken(&faults, token)
	}
	for _, text := range j.spec.RemoteAddrs {
		if a, err := parseAddress(text); err != nil {
			faults.Addf("RemoteAddrs %q: %v", text, err)
		} else if a.wildcard() || strings.Contains(a.host, " ") {
			faults.Addf("RemoteAddrs %q must name a manager's host", text)
		}
	}
	j.spec.Role, j.spec.Availability = j.spec.Role.normal(), j.spec.Availability.normal()
	j.spec.Role.validate(&faults)
	j.spec.Availability.validate(&faults)
	j.endpoints().validate(&faults)
	return faults.Err(ensure.ErrInvalid)
}

func (j *joinCall) Plan(ctx context.Context) (plan converge.Plan, err error) {
	if err := j.look(ctx, j.spec.Role == RoleManager); err != nil {
		return plan, err
	}
	// Once it has an ID, a daemon that is joining looks like a member that cannot reach its managers.
	j.underWay = j.underWay || j.sent || j.local.state == pending && j.local.NodeID == ""
	if j.local.state == pending && j.underWay && j.waiting.Lasts(joinLimit) {
		return plan, retry.Pending("a join is under way")
	}
	if j.local.role() == "" && j.local.state != inactive && !j.local.joinFailed() {
		return plan, j.local.refusal()
	}

	j.target, err = findJoinTarget(ctx, j.spec)
	if err := plan.Note(err); err != nil {
		return plan, err
	}
	if j.local.role() != "" {
		if plan.Missing != nil {
			return converge.Plan{}, anotherSwarm("Manager is in none")
		}
		plan.Warnings, err = j.checkMember(ctx)
		return plan, err
	}
	if j.target.outdatedToken {
		return plan, fault.New(ensure.ErrRefused, "Token is not one of the swarm of Manager; leave it empty to use the current one")
	}

	if j.local.state == failed {
		plan.Steps = append(plan.Steps, converge.Step{
			Name: "SwarmLeave", Action: ensure.Updated, Changes: []ensure.Change{stateChange(failed, inactive)},
			Write: func(ctx context.Context) error { return j.client.api.Leave(ctx, false) },
		})
	}
	plan.Steps = append(plan.Steps, j.joinStep())
	return plan, nil
}

// look reads the daemon. One that may be a manager is not taken at its word that it is a worker.
func (j *joinCall) look(ctx context.Context, mayBeManager bool) (err error) {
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
	given := j.endpoints().changes(map[string]string{"availability": string(j.spec.Availability)})
	step := converge.Step{
		Name: "SwarmJoin", Action: ensure.Created, Write: j.join,
		Changes: append([]ensure.Change{stateChange(inactive, becomes)}, given...),
	}
	at := j.endpoints().forDaemon()
	if _, isIP := addressOf(at.advertise).ip(); !isIP && at.advertise != "" && addressOf(at.advertise).host != at.dataPath {
		step.Warnings = []string{"if the host has no interface " + addressOf(at.advertise).host + ", the daemon ignores AdvertiseAddr; an IP address is sure"}
	}
	return step
}

// errNotThere marks the failure of one address, after which another may do.
var errNotThere = errors.New("could not join through")

// join tries each address, since the daemon takes a list but tries only its first.
func (j *joinCall) join(ctx context.Context) error {
	var failures error
	for _, addr := range j.target.addrs {
		err := j.joinThrough(ctx, addr)
		if !errors.Is(err, errNotThere) {
			return err
		}
		j.log.InfoContext(ctx, "join failed", "cause", err.Error())
		if failures == nil {
			failures = err
		} else {
			failures = fmt.Errorf("%w; %w", failures, err)
		}
		if ctx.Err() != nil {
			return fmt.Errorf("%w; last seen: %w", ctx.Err(), failures)
		}
	}
	if dockerapi.Says(failures, "does not match fingerprint") {
		return fault.New(ensure.ErrRefused, "Token is of another swarm, or from before a CA rotation: %w", failures)
	}
	return failures
}

func (j *joinCall) joinThrough(ctx context.Context, addr address) error {
	at := j.endpoints().forDaemon()
	j.sent = true
	err := j.client.api.Join(ctx, engine.JoinRequest{
		RemoteAddrs:   []string{addr.String()},
		JoinToken:     j.target.token,
		AdvertiseAddr: at.advertise,
		ListenAddr:    at.listen,
		DataPathAddr:  at.dataPath,
		Availability:  engine.NodeAvailability(j.spec.Availability),
	})
	if err == nil {
		return nil
	}
	switch err = fault.Redact(err, []string{j.target.token}); {
	case dockerapi.Says(err, "Timeout was reached"):
		return j.awaitJoin(ctx, addr)
	case dockerapi.Says(err, "valid join token is necessary"):
		return fault.New(ensure.ErrRefused, "the swarm does not accept Token, which may have been rotated: %w", err)
	case dockerapi.Status(err) >= http.StatusInternalServerError &&
		dockerapi.Says(err, "rpc error:", "does not match fingerprint", "could not find local IP address"):
		return fmt.Errorf("%w %s: %w", errNotThere, addr, err)
	default:
		return dockerapi.WriteFailure(err)
	}
}

// awaitJoin follows a join that goes on in the background, and clears it away if it fails.
func (j *joinCall) awaitJoin(ctx context.Context, addr address) error {
	var waiting retry.Patience
	err := retry.Do(ctx, j.log, func() (err error) {
		if j.local, err = j.client.local(ctx); err == nil && j.local.state == pending && waiting.Lasts(joinLimit) {
			return retry.Pending("%s has not answered yet", addr)
		}
		return err
	})
	switch {
	case err != nil:
		return converge.Unclear(err)
	case j.local.role() != "":
		return nil
	case j.local.state == pending:
		j.waiting = waiting
		return converge.Unclear(j.local.refusal())
	case j.local.state == failed:
		if err := j.client.api.Leave(ctx, false); err != nil {
			return err
		}
	}
	return fmt.Errorf("%w %s: %s", errNotThere, addr, cmp.Or(j.local.Error, "it did not answer"))
}

// Settle learns the new member's ID and role.
func (j *joinCall) Settle(ctx context.Context) error {
	if !j.sent {
		return nil
	}
	switch err := j.look(ctx, j.target.role != RoleWorker); {
	case err != nil:
		return err
	case j.local.role() == "", j.local.state == changing:
		return j.local.refusal()
	default:
		return j.checkRole(j.target.role)
	}
}
