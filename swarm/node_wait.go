package swarm

import (
	"cmp"
	"context"
	"slices"
	"time"

	engine "github.com/docker/docker/api/types/swarm"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/converge"
	"github.com/ensure/ensure/internal/errs"
	"github.com/ensure/ensure/internal/ptr"
	"github.com/ensure/ensure/swarm/internal/dockerapi"
)

// NodeWait names a node to wait for.
type NodeWait struct {
	_ [0]func()

	// Node is a full ID or an exact host name. It is required.
	Node string

	// Timeout limits the wait. Zero means the context's deadline, or else 10 minutes.
	Timeout time.Duration
}

// Validate returns the [ensure.InvalidError] that [WaitForNode] would return for s, or nil. It sends no request.
func (s NodeWait) Validate() error {
	var problems errs.Problems
	validateNodeName(&problems, s.Node)
	problems.Duration("timeout", s.Timeout)
	return problems.Err()
}

// WaitForNode waits until a node is ready, and a manager also reachable, and has been alive since the call began.
//
// A node that has stopped reads as ready until it has missed three heartbeats. So WaitForNode believes the state only
// if it has seen the node come back, or once the node has stayed ready for longer than a stopped node can: 17.5 seconds,
// at the default DispatcherHeartbeatPeriod. It cannot know of a stop that is still to come.
//
// It keeps waiting while the client's manager is down, locked or without a leader, even from the start. It returns
// [ensure.ErrNotFound] if the node has not joined. It changes nothing. A dry run polls once, believes the state, and
// warns if the node is not up.
func WaitForNode(ctx context.Context, c *Client, wait NodeWait, opts *ensure.Options) (NodeResult, error) {
	return (&nodeWaitCall{client: c, wait: wait}).run(ctx, wait.Node, opts)
}

type nodeWaitCall struct {
	client *Client
	wait   NodeWait

	node  dockerapi.Node // as last read
	watch nodeWatch
}

// nodeWatch is what an unbroken series of polls has seen under one leader. A new leader starts from the states
// that the old leader stored, and gives every node more time.
type nodeWatch struct {
	leader   string
	seenAway bool
	upSince  time.Time
	staleFor time.Duration // zero until the heartbeat period has been read
}

// run calls the node by name in the report and the log.
func (w *nodeWaitCall) run(ctx context.Context, name string, opts *ensure.Options) (NodeResult, error) {
	subject := w.client.call(kindNode, name)
	subject.Timeout = w.wait.Timeout
	report, err := converge.Run(ctx, subject, w, opts)
	return nodeResult(report, w.node), err
}

func (w *nodeWaitCall) Validate(problems *errs.Problems) {
	w.client.validate(problems, "client")
	problems.Include("", w.wait.Validate())
}

func (w *nodeWaitCall) Plan(ctx context.Context, _ converge.History) (plan converge.Plan, err error) {
	converge.BeginWait(ctx) // the node may be the client's own manager
	if plan.Wait, err = w.poll(ctx); err != nil {
		w.watch = nodeWatch{}
		err = plan.NoteMissing(w.client.asPrerequisite(awaitManagerUnlessDry(ctx, err)))
	}
	return plan, err
}

func (w *nodeWaitCall) poll(ctx context.Context) (none converge.Progress, _ error) {
	asked := time.Now()
	nodes, err := listNodes(ctx, w.client)
	if err != nil {
		return none, err
	}
	node, err := followNode(nodes, w.wait.Node, w.node)
	if err != nil {
		return none, err
	}
	if w.node = node; w.watch.leader != leaderOf(nodes) {
		w.watch = nodeWatch{leader: leaderOf(nodes)}
	}

	switch absence := absenceOf(node); {
	case absence != "":
		w.watch.seenAway = true
		return converge.Status("the node %s", absence), nil
	case w.watch.seenAway, converge.IsDryRun(ctx):
		return none, nil
	case w.watch.upSince.IsZero():
		w.watch.upSince = time.Now()
		cluster, err := inspectSwarm(ctx, w.client)
		if err != nil {
			return none, err
		}
		w.watch.staleFor = staleFor(cluster.Spec.Dispatcher.HeartbeatPeriod)
	case asked.Sub(w.watch.upSince) >= w.watch.staleFor:
		return none, nil
	}
	return converge.Status("the node reads as ready, but so does a stopped node for up to %s", w.watch.staleFor), nil
}

// staleFor returns how long a node can read as ready after its last heartbeat.
func staleFor(period time.Duration) time.Duration {
	const (
		missed  = 3
		jitter  = 500 * time.Millisecond // the most that the leader adds to a period
		storing = time.Second
	)
	return missed*(cmp.Or(period, defaultSwarmSpec().Dispatcher.HeartbeatPeriod)+jitter) + storing
}

func leaderOf(nodes []dockerapi.Node) (id string) {
	if i := slices.IndexFunc(nodes, func(n dockerapi.Node) bool { return ptr.Value(n.ManagerStatus).Leader }); i >= 0 {
		return nodes[i].ID
	}
	return ""
}

// absenceOf says why a node is not up, as in "is down", or returns "".
func absenceOf(node dockerapi.Node) string {
	switch state := node.Status.State; {
	case isUnknown(node):
		return "has not reported to the new leader"
	case state != engine.NodeStateReady:
		return "is " + string(state)
	case inRaft(node) && !reachable(node):
		return "is unreachable"
	default:
		return ""
	}
}
