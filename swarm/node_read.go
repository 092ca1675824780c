package swarm

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	engine "github.com/docker/docker/api/types/swarm"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/old/fault"
	"github.com/ensure/ensure/swarm/internal/dockerapi"
)

// Node is a swarm's entry for one daemon.
type Node struct {
	// ID is new each time that a daemon joins.
	ID string `json:"id"`
	// Hostname need not be unique.
	Hostname string `json:"hostname"`
	// Addr is the IP address that the managers see it at.
	Addr string `json:"addr,omitempty"`
	// State is "ready", "down", "disconnected" or, just after an election, "unknown".
	State string `json:"state"`

	Role         Role              `json:"role"`
	Availability Availability      `json:"availability"`
	Labels       map[string]string `json:"labels,omitempty"`
}

// NodeResult is the outcome of a call on a node.
type NodeResult struct {
	ensure.Report

	// Node is the node afterwards, or as last read in a dry run, beside an error or before its
	// removal. It is the zero value if there is none.
	Node Node `json:"node,omitzero"`
}

func nodeResult(report ensure.Report, node dockerapi.Node) NodeResult {
	return NodeResult{Report: report, Node: Node{
		ID:           node.ID,
		Hostname:     node.Description.Hostname,
		Addr:         nodeAddr(node),
		State:        string(node.Status.State),
		Role:         Role(node.Spec.Role),
		Availability: Availability(node.Spec.Availability),
		Labels:       node.Spec.Labels,
	}}
}

// nodeAddr allows for a leader that was elected after a failover, which the swarm lists at 0.0.0.0.
func nodeAddr(node dockerapi.Node) string {
	if addressOf(node.Status.Addr).wildcard() && inRaft(node) {
		return addressOf(node.ManagerStatus.Addr).host
	}
	return node.Status.Addr
}

func nodeResource(name string) string { return strings.TrimSpace("swarm node " + name) }

// listNodes returns every node, oldest first.
func listNodes(ctx context.Context, c *Client) ([]dockerapi.Node, error) {
	nodes, err := c.api.Nodes(ctx)
	slices.SortFunc(nodes, func(a, b dockerapi.Node) int {
		return cmp.Or(a.CreatedAt.Compare(b.CreatedAt), cmp.Compare(a.ID, b.ID))
	})
	return nodes, c.explain(ctx, err)
}

// named returns the node with that ID, or else those with that host name. The daemon's own lookup
// would go on to match a prefix of any ID.
func named(nodes []dockerapi.Node, name string) []dockerapi.Node {
	if i := slices.IndexFunc(nodes, func(n dockerapi.Node) bool { return n.ID == name }); i >= 0 {
		return []dockerapi.Node{nodes[i]}
	}
	return slices.DeleteFunc(slices.Clone(nodes), func(n dockerapi.Node) bool { return n.Description.Hostname != name })
}

func ambiguous(namesakes []dockerapi.Node) error {
	var entries []string
	for _, node := range namesakes {
		entries = append(entries, fmt.Sprintf("%s is %s", node.ID, node.Status.State))
	}
	return fault.New(ensure.ErrRefused, "%d nodes have this host name (%s); give an ID, or clear those that are down with RemoveNode and AllDown",
		len(namesakes), strings.Join(entries, ", "))
}

func validateNodeName(faults *fault.List, name string) {
	if strings.TrimSpace(name) != name || name == "" {
		faults.Addf("Node %q must be a full ID or an exact host name", name)
	}
}

func isDown(node dockerapi.Node) bool { return node.Status.State == engine.NodeStateDown }

// downNodes returns the host name and ID of each node that is down.
func downNodes(ctx context.Context, c *Client) ([]string, error) {
	nodes, err := listNodes(ctx, c)
	var down []string
	for _, node := range nodes {
		if isDown(node) {
			down = append(down, node.Description.Hostname+" "+node.ID)
		}
	}
	return down, err
}
