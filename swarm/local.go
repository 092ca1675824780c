package swarm

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	engine "github.com/docker/docker/api/types/swarm"

	"github.com/ensure/ensure/internal/converge"
	"github.com/ensure/ensure/internal/errs"
	"github.com/ensure/ensure/internal/retry"
	"github.com/ensure/ensure/swarm/internal/dockerapi"
)

// state is a daemon's swarm state, as reports spell it.
type state string

const (
	inactive   state = "inactive"
	pending    state = "pending"
	worker     state = "worker"
	manager    state = "manager"
	leaderless state = "manager without quorum"
	changing   state = "manager starting or stopping"
	failed     state = "error"
	locked     state = "locked"
)

// localNode is a daemon's own account of its state. The daemon responds in every state, but may call itself a worker
// or pending while its manager starts or stops. Only a read that needs a manager shows the difference.
type localNode struct {
	dockerapi.Info
	state state
}

// local reads the daemon's state. A daemon can begin to stop between accepting a connection and answering
// on it, so a state that stopping passes through is read twice: the second connection is then refused.
func (c *Client) local(ctx context.Context) (localNode, error) {
	local, err := c.readLocal(ctx)
	if err != nil || local.state != inactive && local.state != failed {
		return local, err
	}
	return c.readLocal(ctx)
}

func (c *Client) readLocal(ctx context.Context) (localNode, error) {
	if daemon, ok := c.plannedDaemon(ctx); ok {
		return withPlannedRole(ctx, daemon.local), nil
	}
	info, err := c.api.Info(ctx)
	return withPlannedRole(ctx, localNode{Info: info, state: stateOf(info.Info)}), err
}

// confirmedLocal is local, with the further reads that it takes to be sure that no manager is starting.
func (c *Client) confirmedLocal(ctx context.Context) (localNode, error) {
	local, err := c.local(ctx)
	if err != nil || !local.mayBeChanging() {
		return local, err
	}
	_, err = inspectSwarm(ctx, c)
	if refusal, ok := errors.AsType[*stateError](err); ok {
		return refusal.local, nil
	}
	if err != nil {
		return localNode{}, err
	}
	return c.local(ctx) // its manager has started since
}

func stateOf(info engine.Info) state {
	switch {
	case info.ControlAvailable && info.NodeID != "" && isTransient(info.Error):
		return changing
	// A manager that starts without quorum calls itself pending.
	case info.ControlAvailable && info.Error != "":
		return leaderless
	case info.ControlAvailable:
		return manager
	// A manager that has been stopped looks like a worker, except that it has no ID.
	case info.LocalNodeState == engine.LocalNodeStateActive && info.NodeID == "":
		return leaderless
	case info.LocalNodeState == engine.LocalNodeStateActive:
		return worker
	default:
		return state(info.LocalNodeState)
	}
}

// isTransient tells a manager's temporary errors from a lack of quorum: the manager has yet to create its
// swarm, or a connection to itself or to the leader has closed.
func isTransient(message string) bool {
	return dockerapi.MessageContains(errors.New(message), "not part of a swarm", "code = Unavailable", "code = Canceled")
}

func (l localNode) mayBeChanging() bool { return l.state == worker || l.state == pending }

// starting is true of a daemon that knows of no manager yet, and so may be starting its own.
func (l localNode) starting() bool { return l.state == pending && len(l.RemoteManagers) == 0 }

// role is empty unless the daemon is known to be a member.
func (l localNode) role() Role {
	switch {
	case l.NodeID == "":
		return ""
	case l.state == worker:
		return RoleWorker
	case l.state == manager, l.state == leaderless, l.state == changing:
		return RoleManager
	default:
		return ""
	}
}

// self returns the daemon's entry among the managers that it knows of.
func (l localNode) self() (engine.Peer, bool) {
	i := slices.IndexFunc(l.RemoteManagers, func(p engine.Peer) bool { return p.NodeID == l.NodeID })
	if i < 0 || l.NodeID == "" {
		return engine.Peer{}, false
	}
	return l.RemoteManagers[i], true
}

// joinFailed tells a failed call to a manager from the other causes of the error state, among which
// is a manager that cannot start.
func (l localNode) joinFailed() bool {
	return l.state == failed && (strings.HasPrefix(l.Error, "rpc error:") || l.Error == context.DeadlineExceeded.Error())
}

// mayHoldSwarm reports whether the daemon may have a manager's copy of the swarm on disk.
func (l localNode) mayHoldSwarm() bool {
	switch l.state {
	case inactive, worker:
		return false
	case pending:
		_, listed := l.self()
		return listed
	case failed:
		return !l.joinFailed()
	default:
		return true
	}
}

// advice says why the daemon cannot act as a manager, and what to do about it.
func (l localNode) advice() string {
	switch {
	case l.state == inactive:
		return "the daemon is in no swarm; create one with EnsureCluster, or use a manager's client"
	case l.state == worker:
		return "the daemon is a worker; use a manager's client"
	case l.state == pending:
		return "the daemon is pending: it is joining, or cannot reach a manager; wait, restore its network, or take it out with EnsureLeft"
	case l.state == changing:
		return "the daemon's manager is starting or stopping, or cannot reach the others; wait, or restore its network"
	case l.state == locked:
		return "the daemon is locked; call EnsureUnlocked first"
	case l.state == leaderless && l.NodeID == "":
		return "the daemon's manager has stopped; restart the daemon"
	case l.state == leaderless:
		return fmt.Sprintf("the swarm has no quorum (%s); bring back more than half of its managers, or recover with ForceNewCluster", l.Error)
	default:
		return fmt.Sprintf("the daemon is in the %s state (%s); fix the cause and restart it, or take it out with EnsureLeft", l.state, l.Error)
	}
}

// refusal is the error for a call that the daemon's state rules out.
func (l localNode) refusal() error {
	switch err := errs.Refused("%w", &stateError{l}); {
	case l.state == changing, l.starting():
		return retry.Because(retry.Transitioning, err)
	case l.state == pending, l.state == leaderless && l.NodeID == "":
		return retry.Because(retry.NotYetVisible, err) // it may be just starting, or leaving
	default:
		return err
	}
}

type stateError struct{ local localNode }

func (e *stateError) Error() string { return e.local.advice() }

// refusedAs reports whether err is the refusal of a daemon in one of the states.
func refusedAs(err error, states ...state) bool {
	refusal, ok := errors.AsType[*stateError](err)
	return ok && slices.Contains(states, refusal.local.state)
}

// awaitManager takes the error of a read during a wait. It makes the engine keep retrying while the manager is
// restarting, is locked after a restart, or has no leader.
func awaitManager(err error) error {
	if refusal, ok := errors.AsType[*stateError](err); ok && refusedAs(err, leaderless, pending, changing, locked, failed) {
		return retry.Because(retry.Restarting, errors.New("the manager is not back yet: "+refusal.local.advice()))
	}
	return err
}

// awaitManagerUnlessDry is awaitManager for a call that may wait from its first read. A dry run never waits for the manager.
func awaitManagerUnlessDry(ctx context.Context, err error) error {
	if converge.IsDryRun(ctx) {
		return err
	}
	return awaitManager(err)
}

// resumeWait takes the error of a read during a wait that stopwatch limits. If the wait has begun, it starts over
// once the manager is back, because a manager makes no progress while it is down.
func resumeWait(stopwatch *retry.Stopwatch, err error) error {
	if err == nil || !stopwatch.Restart() {
		return err
	}
	return awaitManager(err)
}

// asPrerequisite turns the refusal of a daemon that is in no swarm into a missing prerequisite.
func (c *Client) asPrerequisite(err error) error {
	if refusedAs(err, inactive) {
		return errs.NotFound(kindCluster, c.address(), "%s", localNode{state: inactive}.advice())
	}
	return err
}
