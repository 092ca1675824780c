package swarm

import (
	engine "github.com/docker/docker/api/types/swarm"

	"github.com/ensure/ensure/internal/errs"
	"github.com/ensure/ensure/swarm/internal/dockerapi"
)

// inRaft reports whether the node counts toward quorum. Its spec says only whether it should.
func inRaft(node dockerapi.Node) bool { return node.ManagerStatus != nil }

func reachable(node dockerapi.Node) bool {
	return inRaft(node) && node.ManagerStatus.Reachability == engine.ReachabilityReachable
}

// actingManager is false for a manager that ForceNewCluster has dropped, or whose role is changing.
func actingManager(node dockerapi.Node) bool {
	return inRaft(node) && node.Spec.Role == engine.NodeRoleManager
}

// managers counts the members of Raft.
type managers struct{ total, reachable int }

// managersBesides leaves out one node, and does not rely on any that is being demoted.
func managersBesides(nodes []dockerapi.Node, id string) managers {
	var m managers
	for _, node := range nodes {
		if node.ID == id || !actingManager(node) {
			continue
		}
		m.total++
		if reachable(node) {
			m.reachable++
		}
	}
	return m
}

func (m managers) quorumOf(members int) bool { return m.reachable > members/2 }

// checkDemotion makes the daemon's own checks, so that a dry run gives the same refusals.
func checkDemotion(nodes []dockerapi.Node, node dockerapi.Node) error {
	switch rest := managersBesides(nodes, node.ID); {
	case !inRaft(node):
		return errs.Refused(
			"the node is listed as a manager but does not act as one, so Docker cannot demote it; wait until it does, or remove it with RemoveNode")
	case rest.total == 0:
		return errs.Refused("the node is the last manager; promote another node first")
	case !rest.quorumOf(rest.total):
		return errs.Refused("demoting the node would leave %d of %d managers reachable, which is no quorum; "+
			"bring back or demote the unreachable managers first", rest.reachable, rest.total)
	default:
		return nil
	}
}
