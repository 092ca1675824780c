package swarm

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	engine "github.com/docker/docker/api/types/swarm"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/errs"
	"github.com/ensure/ensure/internal/ptr"
	"github.com/ensure/ensure/swarm/internal/dockerapi"
)

// Node is a swarm's entry for one daemon.
type Node struct {
	// ID is new each time that a daemon joins.
	ID string `json:"id"`
	// Hostname need not be unique.
	Hostname string `json:"hostname"`
	// Addr is the IP address at which the managers see the node.
	Addr string `json:"addr,omitempty"`
	// State is "ready", "down", "disconnected" or, just after an election, "unknown".
	State string `json:"state"`

	// Role, Availability and Labels are as in [NodeSpec].
	Role         Role              `json:"role"`
	Availability Availability      `json:"availability"`
	Labels       map[string]string `json:"labels,omitempty"`

	// Leader is true of the manager that leads the swarm.
	Leader bool `json:"leader,omitempty"`
	// Reachability is "reachable" or "unreachable" for a manager, as the other managers see it. It is empty for a worker.
	Reachability string `json:"reachability,omitempty"`
	// EngineVersion is the version of the node's Docker, such as "29.0.1".
	EngineVersion string `json:"engineVersion,omitempty"`
}

// NodeResult is the outcome of a call on a node.
type NodeResult struct {
	ensure.Report

	// Node is the node afterwards, or as last read in a dry run, after an error, or before its
	// removal. It is the zero value if there is no such node.
	Node Node `json:"node,omitzero"`
}

func nodeResult(report ensure.Report, node dockerapi.Node) NodeResult {
	return NodeResult{Report: report, Node: decodeNode(node)}
}

func decodeNode(node dockerapi.Node) Node {
	return Node{
		ID:            assigned(node.ID),
		Hostname:      node.Description.Hostname,
		Addr:          nodeAddr(node),
		State:         string(node.Status.State),
		Role:          Role(node.Spec.Role),
		Availability:  Availability(node.Spec.Availability),
		Labels:        node.Spec.Labels,
		Leader:        ptr.Value(node.ManagerStatus).Leader,
		Reachability:  string(ptr.Value(node.ManagerStatus).Reachability),
		EngineVersion: node.Description.Engine.EngineVersion,
	}
}

// nodeAddr allows for a leader that was elected after a failover, which the swarm lists at 0.0.0.0.
func nodeAddr(node dockerapi.Node) string {
	if addressOf(node.Status.Addr).wildcard() && inRaft(node) {
		return addressOf(node.ManagerStatus.Addr).host
	}
	return node.Status.Addr
}

const kindNode = "swarm node"

// nodeLabel names a node in a message. A node whose join is only planned has no ID yet.
func nodeLabel(node dockerapi.Node) string {
	return cmp.Or(assigned(node.ID), node.Description.Hostname)
}

// findNodes returns the node with that ID, or else the nodes with that host name. The daemon's own lookup
// would go on to match a prefix of any ID.
func findNodes(nodes []dockerapi.Node, name string) []dockerapi.Node {
	if i := slices.IndexFunc(nodes, func(n dockerapi.Node) bool { return n.ID == name }); i >= 0 {
		return []dockerapi.Node{nodes[i]}
	}
	return slices.DeleteFunc(slices.Clone(nodes), func(n dockerapi.Node) bool { return n.Description.Hostname != name })
}

func ambiguous(matches []dockerapi.Node) error {
	var entries []string
	for _, node := range matches {
		entries = append(entries, fmt.Sprintf("%s is %s", nodeLabel(node), node.Status.State))
	}
	return errs.Refused("%d nodes have this host name (%s); give an ID, or remove the entries that are down with RemoveNode and AllDown",
		len(matches), strings.Join(entries, ", "))
}

// followNode returns the node that a name stands for. Once a node has been found, a node that joins with the same
// host name does not take its place.
func followNode(nodes []dockerapi.Node, name string, found dockerapi.Node) (none dockerapi.Node, _ error) {
	switch matches := findNodes(nodes, cmp.Or(found.ID, name)); {
	case len(matches) == 1:
		return matches[0], nil
	case len(matches) > 1:
		return none, ambiguous(matches)
	case found.ID != "":
		return none, errRemovedMeanwhile()
	default:
		return none, errs.NotFound(kindNode, name, "no node has the ID or host name %s; join it with EnsureJoined", name)
	}
}

func validateNodeName(problems *errs.Problems, name string) {
	validateNodeNameAs(problems, "node", name)
}

func validateNodeNameAs(problems *errs.Problems, field, name string) {
	if strings.TrimSpace(name) != name || name == "" {
		problems.Add(field, "%q must be a full ID or an exact host name", name)
	}
}

func isDown(node dockerapi.Node) bool { return node.Status.State == engine.NodeStateDown }

// isUnknown is true of a node that has not reported since an election.
func isUnknown(node dockerapi.Node) bool { return node.Status.State == engine.NodeStateUnknown }

func isDrained(node dockerapi.Node) bool {
	return node.Spec.Availability == engine.NodeAvailabilityDrain
}

// downNodes returns the host name and ID of each node that is down.
func downNodes(ctx context.Context, c *Client) ([]string, error) {
	nodes, err := listNodes(ctx, c)
	var down []string
	for _, node := range nodes {
		if isDown(node) {
			down = append(down, strings.TrimSpace(node.Description.Hostname+" "+assigned(node.ID)))
		}
	}
	return down, err
}
