// Package rolling maintains the nodes of a cluster, a few at a time. It owns the order, the limit on unavailable
// nodes, the quorum, the lock and the stored progress. A platform only says how to read, edit, drain and await a node.
package rolling

import (
	"context"
	"time"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/converge"
)

// Fleet is the nodes of one cluster. N is the platform's own type for a node. The methods are called concurrently.
// In a dry run, the reads must show what has been planned.
type Fleet[N any] interface {
	// Nodes returns every node of the cluster, selected or not.
	Nodes(ctx context.Context) ([]Node[N], error)
	// Reread returns a node from the server, never from a cache. It returns nil if no node has the ID any more.
	Reread(ctx context.Context, node Node[N]) (*Node[N], error)
	// Edit returns the one write that stores values on a node and sets its availability. An empty value deletes its key.
	Edit(node Node[N], values map[string]string, availability string) Write

	// Drain empties a node. It need not guard the quorum.
	Drain(ctx context.Context, node Node[N], opts *ensure.Options) (ensure.Report, error)
	// AwaitReturn waits until a node is up after its work. boot is the node's Boot from just before the work.
	AwaitReturn(ctx context.Context, node Node[N], boot string, opts *ensure.Options) (ensure.Report, error)

	// ReadLock returns the cluster's lock, and a function that replaces it.
	ReadLock(ctx context.Context) (Hold, WriteLock, error)
}

// Node is what a maintenance needs to know of a node.
type Node[N any] struct {
	Native N
	// ID is new when a node is replaced. Name is for people, and need not be unique.
	ID, Name string
	Selected bool

	// Manager means that the node counts toward the cluster's quorum.
	Manager, Leader bool
	// Down says why the node is out of service, as in "is down". It is empty for a node that is up.
	Down string
	// Silent means that the node does not respond, and so adds nothing to the quorum. A node can be Down and not Silent.
	Silent bool
	// Busy names a state that passes by itself, as in "is in a machine-config update". Such a node is waited for.
	Busy string

	// Availability is the platform's word for whether the node takes work. It is stored, and restored at the end.
	Availability string
	// InService means that Availability lets the node take new work, and Drained that Availability is what a drain sets.
	InService, Drained bool
	// Boot changes when the node restarts. It may be empty.
	Boot string
	// Stored holds the node's labels or annotations.
	Stored map[string]string
}

// Write is one request that changes a node.
type Write struct {
	// Changes holds the change of availability, if there is any.
	Changes []ensure.Change
	// Send must fail with retry.Conflict if the node has changed since it was read.
	Send func(ctx context.Context) converge.Outcome
	// Predict is as in converge.Plan.
	Predict func(ctx context.Context)
}

// Hold is the state of the lock. The zero value means that nobody holds the lock.
type Hold struct {
	Holder string
	// Renewed is by the holder's clock, so it is only ever compared with an earlier Renewed.
	Renewed time.Time
	// Duration is how long Renewed must stay the same before another caller may take the lock.
	Duration time.Duration
}

// WriteLock replaces the lock. It must fail with retry.Conflict if the lock has changed since it was read.
type WriteLock func(ctx context.Context, next Hold) converge.Outcome
