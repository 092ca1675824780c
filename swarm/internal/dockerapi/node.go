package dockerapi

import (
	"context"
	"net/http"

	engine "github.com/docker/docker/api/types/swarm"

	"github.com/ensure/ensure/internal/converge"
)

// Node is a node as it was read.
type Node struct {
	engine.Node
	stored stored
}

// UnmarshalJSON implements [encoding/json.Unmarshaler].
func (n *Node) UnmarshalJSON(text []byte) error { return decodeStored(text, &n.Node, &n.stored) }

// Nodes lists every node.
func (c *Client) Nodes(ctx context.Context) ([]Node, error) {
	nodes, err := readList(ctx, c, request{path: "/nodes"}, func(n Node) string { return n.ID })
	if err == nil && len(nodes) == 0 {
		return nil, Incomplete() // a manager lists at least itself
	}
	return nodes, err
}

// UpdateNode writes the members in which spec differs from live's.
func (c *Client) UpdateNode(ctx context.Context, live Node, spec engine.NodeSpec) converge.Outcome {
	return update(ctx, c, request{path: "/nodes/" + live.ID + "/update"}, live.stored, live.Spec, spec)
}

// RemoveNode takes a node off the list. A node that is not down needs force.
func (c *Client) RemoveNode(ctx context.Context, id string, force bool) converge.Outcome {
	return c.write(ctx, request{method: http.MethodDelete, path: "/nodes/" + id, query: forced(force)})
}
