package swarm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	engine "github.com/docker/docker/api/types/swarm"

	"github.com/ensure/ensure/internal/converge"
	"github.com/ensure/ensure/internal/errs"
	"github.com/ensure/ensure/internal/retry"
	"github.com/ensure/ensure/swarm/internal/dockerapi"
)

// joinTarget is all that is known of the swarm to join.
type joinTarget struct {
	addrs []address
	token string
	role  Role // empty if it is unknown

	// These need JoinSpec.Manager.
	nodes         []dockerapi.Node
	outdatedToken bool
}

func findJoinTarget(ctx context.Context, spec JoinSpec) (joinTarget, error) {
	target := joinTarget{token: trimmed(spec.Token), role: spec.Role}
	for _, text := range spec.RemoteAddrs {
		target.addrs = append(target.addrs, addressOf(text).withPort())
	}
	if spec.Manager == nil {
		return target, nil
	}
	if target.token == "" {
		target.role = cmp.Or(spec.Role, RoleWorker)
	}

	live, err := inspectSwarm(ctx, spec.Manager)
	if err == nil {
		target.nodes, err = listNodes(ctx, spec.Manager)
	}
	if err != nil {
		return target, fmt.Errorf("manager at %s: %w", spec.Manager.address(), spec.Manager.asPrerequisite(err))
	}
	if len(target.addrs) == 0 {
		target.addrs = reachableManagers(target.nodes)
	}

	switch granted := roleOfToken(target.token, live); {
	case target.token == "" && target.role == RoleManager:
		target.token = live.JoinTokens.Manager
	case target.token == "":
		target.token = live.JoinTokens.Worker
	case granted == "":
		target.outdatedToken = true
	case spec.Role != "" && spec.Role != granted:
		return target, errs.Invalid("role", "is %s, but Token is the %s token", spec.Role, granted)
	default:
		target.role = granted
	}
	if len(target.addrs) == 0 || target.token == "" {
		return target, dockerapi.Incomplete()
	}
	return target, nil
}

func roleOfToken(token string, live dockerapi.Swarm) Role {
	switch token {
	case live.JoinTokens.Worker:
		return RoleWorker
	case live.JoinTokens.Manager:
		return RoleManager
	default:
		return ""
	}
}

func reachableManagers(nodes []dockerapi.Node) []address {
	var addrs []address
	for _, node := range nodes {
		if reachable(node) {
			addrs = append(addrs, addressOf(node.ManagerStatus.Addr))
		}
	}
	return addrs
}

func (t joinTarget) hasAddr(addr address) bool { return slices.Contains(t.addrs, addr) }

// checkMember refuses a member of the wrong swarm or role, and warns of what it cannot be sure of.
func (j *joinCall) checkMember(ctx context.Context, past converge.History) (warnings []string, err error) {
	role := j.target.role
	switch {
	case j.local.state == changing:
		return nil, j.local.refusal()
	case j.spec.Manager != nil:
		warnings, err = j.checkWithManager()
	case j.local.state == manager:
		var granted Role
		granted, warnings, err = j.checkOwnSwarm(ctx)
		role = cmp.Or(role, granted)
	case j.local.state == leaderless:
		warnings = []string{"the daemon's swarm cannot be checked: " + j.local.advice()}
	case !slices.ContainsFunc(j.local.RemoteManagers, func(p engine.Peer) bool { return j.target.hasAddr(addressOf(p.Addr)) }):
		warnings = []string{"none of this worker's managers has an address in RemoteAddrs, so it may be in another swarm; give Manager to be sure"}
	}
	// After our own join, Settle checks the role, so that the report holds the join either way.
	if err != nil || j.spec.AnyRole || past.Sent(stepJoin) {
		return warnings, err
	}
	return warnings, j.checkRole(role)
}

const outdatedToken = "token: is no longer one of the swarm's tokens, so it could not be used to join again" //nolint:gosec // the text of an error

func (j *joinCall) checkWithManager() ([]string, error) {
	switch {
	case !slices.ContainsFunc(j.target.nodes, func(n dockerapi.Node) bool { return n.ID == j.local.NodeID }):
		return nil, anotherSwarm("Manager does not list it, as is also the case once it has been removed")
	case j.target.outdatedToken:
		return []string{outdatedToken}, nil
	default:
		return nil, nil
	}
}

// checkOwnSwarm compares the spec with the swarm that the daemon itself manages.
func (j *joinCall) checkOwnSwarm(ctx context.Context) (granted Role, warnings []string, err error) {
	live, err := inspectSwarm(ctx, j.client)
	if errors.Is(err, errUnknownSwarm) {
		return "", nil, nil
	}
	if err != nil {
		return "", nil, err
	}
	if granted := roleOfToken(j.target.token, live); granted != "" {
		return granted, nil, nil
	}
	nodes, err := listNodes(ctx, j.client)
	if len(j.target.addrs) > 1 {
		// A list of all the wanted managers includes this daemon, whatever swarm the daemon is in.
		nodes = slices.DeleteFunc(nodes, func(n dockerapi.Node) bool { return n.ID == j.local.NodeID })
	}
	switch {
	case err != nil:
		return "", nil, err
	case slices.ContainsFunc(reachableManagers(nodes), j.target.hasAddr):
		return "", []string{outdatedToken}, nil
	case tokenNamesCA(j.target.token, live.TLSInfo.TrustRoot):
		return "", []string{"token: has been rotated, or belongs to another swarm with the same CA; give Manager to be sure"}, nil
	default:
		return "", nil, anotherSwarm("Token is for another CA, and none of the swarm's other managers has an address in RemoteAddrs")
	}
}

func (j *joinCall) checkRole(want Role) error {
	has := j.local.role()
	if want == "" || has == want {
		return nil
	}
	if listed := findNodes(j.target.nodes, j.local.NodeID); len(listed) == 1 && Role(listed[0].Spec.Role) == want {
		return retry.Because(retry.Transitioning, errs.Refused(
			"the swarm has made the daemon a %s, but it still acts as a %s; wait, or restore its network", want, has))
	}
	return errs.Refused("the daemon is a %s, not a %s; change its role with EnsureNode, or set AnyRole", has, want)
}

func anotherSwarm(evidence string) error {
	return errs.Refused("the daemon is in another swarm (%s); take it out with EnsureLeft first", evidence)
}
