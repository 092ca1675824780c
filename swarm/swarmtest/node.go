package swarmtest

import (
	"cmp"
	"net/http"
	"slices"
	"time"

	engine "github.com/docker/docker/api/types/swarm"
)

type node struct {
	engine.Node
	goingDown, changingRole delay
}

func (c *cluster) addNode(d *daemon, spec engine.NodeSpec) {
	n := &node{}
	spec.Labels = map[string]string{}
	n.ID, n.CreatedAt, n.Spec = d.nodeID, time.Now(), spec
	n.Description = engine.NodeDescription{Hostname: d.hostname, Platform: engine.Platform{Architecture: "x86_64", OS: "linux"}}
	n.Description.Engine.EngineVersion, n.Description.Resources = "29.0.0", nodeResources
	n.Status = engine.NodeStatus{State: engine.NodeStateReady}
	n.Status.Addr, _ = splitAddr(d.advertise, "")
	if d.manager {
		n.ManagerStatus = &engine.ManagerStatus{Addr: d.advertise, Reachability: engine.ReachabilityReachable}
	}
	c.touch(&n.Meta)
	c.nodes = append(c.nodes, n)
}

// raft returns the nodes that count toward quorum.
func (c *cluster) raft() []*node {
	return slices.DeleteFunc(slices.Clone(c.nodes), func(n *node) bool { return n.ManagerStatus == nil })
}

// reconcile does the leader's background work.
func (c *cluster) reconcile(leader *daemon) {
	everyone := true
	elected := slices.ContainsFunc(c.raft(), func(n *node) bool { return n.ManagerStatus.Leader && n.ID != leader.nodeID })
	for _, n := range c.nodes {
		d := leader.sees(n)
		everyone = everyone && d != nil
		c.reconcileState(n, d, elected)
		c.reconcileRole(n, d)
		if d != nil {
			d.restarted, d.lockKey, d.manager = false, c.unlockKey, n.ManagerStatus != nil
		}
		if status := n.ManagerStatus; status != nil {
			if d == leader && !status.Leader && n != c.nodes[0] {
				n.Status.Addr = "0.0.0.0" // a new leader reaches itself by its listen address
			}
			status.Leader, status.Reachability = d == leader, engine.ReachabilityReachable
			if d == nil {
				status.Reachability = engine.ReachabilityUnreachable
			}
		}
	}
	c.reconcileTasks()
	if c.rotating.over(c.RootRotationInProgress && everyone) {
		c.trust(c.nextRoot)
	}
}

// reconcileState takes a nil daemon for a node that the leader cannot reach.
func (c *cluster) reconcileState(n *node, d *daemon, elected bool) {
	switch ready, down := n.Status.State == engine.NodeStateReady, n.Status.State == engine.NodeStateDown; {
	case elected && !down:
		n.Status.State, n.Status.Message = engine.NodeStateUnknown, `Node moved to "unknown" state due to leadership change in cluster`
	case n.goingDown.over(!down && d == nil):
		n.Status.State, n.Status.Message = engine.NodeStateDown, "heartbeat failure"
	case !ready && d != nil:
		n.Status.State, n.Status.Message = engine.NodeStateReady, ""
	default:
		return
	}
	c.touch(&n.Meta)
}

func (c *cluster) reconcileRole(n *node, d *daemon) {
	promote := n.Spec.Role == engine.NodeRoleManager && n.ManagerStatus == nil && d != nil
	demote := n.Spec.Role == engine.NodeRoleWorker && n.ManagerStatus != nil
	if !n.changingRole.over(promote || demote) {
		return
	}
	if n.ManagerStatus = nil; promote {
		n.ManagerStatus = &engine.ManagerStatus{Addr: d.advertise}
	}
	c.touch(&n.Meta)
}

// listNodes gives the nodes by ID, not in the order of joining.
func (c *cluster) listNodes(request) (any, *Fault) {
	return slices.SortedFunc(slices.Values(c.nodes), func(a, b *node) int { return cmp.Compare(a.ID, b.ID) }), nil
}

func (c *cluster) findNode(name string) (*node, *Fault) {
	return find("node", c.nodes, name, func(n *node) (id, name string) { return n.ID, n.Description.Hostname })
}

func (c *cluster) inspectNode(r request) (any, *Fault) { return c.findNode(r.id) }

func (c *cluster) updateNode(r request) (any, *Fault) {
	var spec engine.NodeSpec
	n, failure := c.findNode(r.id)
	failure = cmp.Or(failure, r.decode(&spec))
	spec.Role, spec.Availability = enum(spec.Role, ""), enum(spec.Availability, "")
	switch {
	case failure != nil:
	case spec.Role != engine.NodeRoleWorker && spec.Role != engine.NodeRoleManager:
		failure = refusal(http.StatusBadRequest, "invalid Role: %q", spec.Role)
	case !slices.Contains([]engine.NodeAvailability{"active", "pause", "drain"}, spec.Availability):
		failure = refusal(http.StatusBadRequest, "invalid Availability: %q", spec.Availability)
	case n.Spec.Role == engine.NodeRoleManager && spec.Role == engine.NodeRoleWorker:
		failure = c.checkDemotion(n)
	}
	if failure != nil {
		return nil, failure
	}
	if failure := r.checkVersion(n.Version); failure != nil {
		return nil, failure
	}
	spec.Labels = notNil(spec.Labels)
	n.Spec = spec
	c.touch(&n.Meta)
	return nil, nil
}

func (c *cluster) checkDemotion(demoted *node) *Fault {
	managers, members, reachable := 0, 0, 0
	for _, n := range c.nodes {
		if n != demoted && n.Spec.Role == engine.NodeRoleManager {
			managers++
		}
		if n != demoted && n.ManagerStatus != nil {
			members++
			if n.ManagerStatus.Reachability == engine.ReachabilityReachable {
				reachable++
			}
		}
	}
	switch {
	case managers == 0:
		return failedPrecondition("attempting to demote the last manager of the swarm")
	case demoted.ManagerStatus == nil:
		return rpcRefusal(http.StatusNotFound, "NotFound", "can't find manager in raft memberlist")
	case reachable < members/2+1:
		return failedPrecondition("can't remove member from the raft: this would result in a loss of quorum")
	default:
		return nil
	}
}

func (c *cluster) deleteNode(r request) (any, *Fault) {
	n, failure := c.findNode(r.id)
	switch {
	case failure != nil:
		return nil, failure
	case n.ManagerStatus != nil:
		return nil, failedPrecondition("node " + n.ID + " is a cluster manager and is a member of the raft cluster. It must be demoted to worker before removal")
	case n.Status.State == engine.NodeStateReady && !r.flag("force"):
		return nil, failedPrecondition("node " + n.ID + " is not down and can't be removed")
	}
	c.nodes = slices.DeleteFunc(c.nodes, func(other *node) bool { return other == n })
	c.touch(&c.Meta)
	return nil, nil
}

func failedPrecondition(text string) *Fault {
	return rpcRefusal(http.StatusBadRequest, "FailedPrecondition", "%s", text)
}
