package swarm

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/errs"
	"github.com/ensure/ensure/internal/rolling"
	"github.com/ensure/ensure/swarm/internal/dockerapi"
)

// MaintenanceSpec says what to do on each node, and on which nodes.
type MaintenanceSpec struct {
	// ID names the maintenance, as in "kernel-6.12". A node is worked on once for each ID. It is required.
	ID string

	// Work is called for each node once the node is drained, and is required. With MaxUnavailable above 1, it is called concurrently.
	// It is called again for a node if an earlier call ended before it could record that Work had succeeded.
	//
	// Swarm does not show that a node has restarted. So if Work restarts the node, it must not return before the node's
	// daemon has stopped. Under autolock, Work must also unlock a manager that it restarts.
	Work func(context.Context, Node) error `json:"-"`

	// Nodes, Selector and Role select the nodes that match all three. If none is set, every node is selected.
	// Nodes holds full IDs or exact host names, and each must exist. Selector holds labels that a node must
	// all have, each as "key" or "key=value".
	Nodes, Selector []string
	Role            Role

	// MaxUnavailable is how many selected nodes may be out of service at a time, including those that are down. Zero means 1.
	MaxUnavailable int
	// BreakQuorum consents to working on a manager of a swarm that has only one or two, and so cannot be managed meanwhile.
	BreakQuorum bool

	// Drain has the options of each drain. Its Node and BreakQuorum must be unset, and StartFirst is implied.
	Drain DrainSpec
	// StopFirst turns the drains' StartFirst off. No service then runs twice, and a service with one replica is down while it moves.
	StopFirst bool

	// ReturnTimeout limits the wait for each node after its Work. Zero means the context's deadline, or else 10 minutes.
	ReturnTimeout time.Duration
}

// Validate returns the [ensure.InvalidError] that [EnsureMaintained] would return for s, or nil. It sends no request.
func (s MaintenanceSpec) Validate() error {
	var problems errs.Problems
	s.shared().Validate(&problems)
	if s.Nodes != nil && len(s.Nodes) == 0 { // as from a search that found no node
		problems.Add("nodes", "is empty; leave it nil to select every node")
	}
	for i, name := range s.Nodes {
		validateNodeNameAs(&problems, "nodes["+strconv.Itoa(i)+"]", name)
	}
	validateLabelFilters(&problems, "selector", s.Selector)
	s.Role.normal().validate(&problems)

	problems.Include("drain", s.Drain.validateOptions())
	if s.Drain.Node != "" {
		problems.Add("drain.node", "must be empty; select the nodes with Nodes")
	}
	if s.Drain.BreakQuorum {
		problems.Add("drain.breakQuorum", "has no effect here; set the MaintenanceSpec's BreakQuorum")
	}
	if s.Drain.StartFirst && s.StopFirst {
		problems.Add("stopFirst", "contradicts Drain.StartFirst")
	}
	problems.Duration("returnTimeout", s.ReturnTimeout)
	return problems.Err()
}

func (s MaintenanceSpec) shared() rolling.Spec[dockerapi.Node] {
	shared := rolling.Spec[dockerapi.Node]{
		ID: s.ID, MaxUnavailable: s.MaxUnavailable, BreakQuorum: s.BreakQuorum, ReturnTimeout: s.ReturnTimeout,
		Terms: rolling.Terms{NodeKind: kindNode, Manager: "manager", Store: "label", Restore: "set its availability back with EnsureNode"},
	}
	if s.Work != nil {
		shared.Work = func(ctx context.Context, stored dockerapi.Node) error {
			node := decodeNode(stored)
			node.Labels = maps.Clone(node.Labels)
			return s.Work(ctx, node)
		}
	}
	return shared
}

func (s MaintenanceSpec) selects(node dockerapi.Node) bool {
	named := slices.Contains(s.Nodes, node.ID) || slices.Contains(s.Nodes, node.Description.Hostname)
	return (s.Nodes == nil || named) && hasLabels(node.Spec.Labels, s.Selector) && (s.Role == "" || s.Role.normal() == Role(node.Spec.Role))
}

// MaintenanceResult is the outcome of [EnsureMaintained]. It has the host name of each selected node in one of four lists.
type MaintenanceResult struct {
	ensure.Report

	// Maintained lists the nodes that this call finished, in the order in which it started them. After a dry run it
	// lists the nodes that are due, in the order that is planned.
	Maintained []string `json:"maintained,omitempty"`
	// AlreadyDone lists the nodes that an earlier call had finished.
	AlreadyDone []string `json:"alreadyDone,omitempty"`
	// Unfinished lists the nodes that were started, by this call or an earlier call, and may still be drained.
	Unfinished []string `json:"unfinished,omitempty"`
	// Remaining lists the nodes that have not been started.
	Remaining []string `json:"remaining,omitempty"`
}

// EnsureMaintained gives each selected node a turn: it drains the node as [EnsureDrained] does with StartFirst, calls Work,
// waits as [WaitForNode] does, and restores the node's availability. Workers go first. Managers go one at a time, the leader last.
// If Work restarts managers, give the client all of them in [ClientConfig.Hosts].
//
// Progress is stored in the nodes' labels, so a call with the same ID, from any machine, goes on where the last call ended.
// When every node is done, it reports no change and sends one request. A failure starts no further node, and leaves its own node drained.
//
// It returns [ensure.ErrRefused] while another maintenance runs in the swarm, and before the first drain if any selected
// node's drain would be refused. A selected node that is down gets no turn, and the call then ends with ErrRefused too.
// It returns [ensure.ErrNotFound] for a name in Nodes that no node has. A dry run calls no Work, and plans each node's
// drain on the tasks as they are placed now.
func EnsureMaintained(ctx context.Context, c *Client, spec MaintenanceSpec, opts *ensure.Options) (MaintenanceResult, error) {
	validate := func(problems *errs.Problems) {
		c.validate(problems, "client")
		problems.Include("", spec.Validate())
	}
	result, err := rolling.Run(ctx, c.call("swarm maintenance", spec.ID), newFleet(c, spec), spec.shared(), validate, opts)
	return MaintenanceResult{
		Report: result.Report, Maintained: result.Maintained, AlreadyDone: result.AlreadyDone, Unfinished: result.Unfinished, Remaining: result.Remaining,
	}, err
}
