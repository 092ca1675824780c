package openshift

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/converge"
	"github.com/ensure/ensure/internal/errs"
	"github.com/ensure/ensure/internal/rolling"
)

// MaintenanceSpec says what [EnsureMaintained] does to which nodes.
type MaintenanceSpec struct {
	// ID names the maintenance, such as "kernel-6.12", and is required. A node is worked on once for each ID.
	ID string

	// Selector is a label selector for the nodes, as for [ListNodes]. Empty means every node.
	Selector string

	// MaxUnavailable is how many of the selected nodes may be out of service at a time, including those that are
	// not Ready or are in a machine-config update. Zero means 1. Control-plane nodes always go one at a time.
	MaxUnavailable int

	// Drain says how each node is drained. Drain.Node must be empty, and Drain.Timeout applies to each node.
	Drain DrainSpec

	// Work is called for each node once the node is drained, with a copy of the node, and is required. If
	// MaxUnavailable is over 1, it is called concurrently. It must be safe to repeat: if a call is cut off before
	// it has recorded the end of Work, the next call runs Work on that node again.
	Work func(context.Context, *corev1.Node) error `json:"-"`

	// Reboots means that Work restarts the host, so a node is back only when it is Ready with a new boot ID. Work may
	// then return before the host has gone down. A node that reports no boot ID is refused.
	//
	// Without Reboots, a node is back when it is Ready and its kubelet has renewed its Lease since Work returned, which
	// takes up to 10 seconds. So if Work stops or restarts the kubelet, it must not return before the kubelet has stopped.
	Reboots bool

	// BreakQuorum consents to the outage of the API that the turn of a control-plane node causes in a cluster with fewer
	// than three such nodes, and to the turn of a cluster's only node.
	BreakQuorum bool

	// ReturnTimeout limits the wait for each node to be back after Work. Zero means the context's deadline, or
	// 10 minutes if the context has none.
	ReturnTimeout time.Duration
}

// Validate returns an [*ensure.InvalidError] with every problem that [EnsureMaintained] finds in the spec before its
// first request, or nil. It needs no client.
func (s MaintenanceSpec) Validate() error {
	var problems errs.Problems
	s.common().Validate(&problems)
	parseSelector(&problems, "selector", s.Selector)
	if s.Drain.Node != "" {
		problems.Add("drain.node", "must be empty; choose the nodes with Selector")
	}
	s.Drain.validateOptions(&problems, "drain.")
	problems.Duration("returnTimeout", s.ReturnTimeout)
	return problems.Err()
}

func (s MaintenanceSpec) common() rolling.Spec[*corev1.Node] {
	common := rolling.Spec[*corev1.Node]{
		ID: s.ID, MaxUnavailable: s.MaxUnavailable, BreakQuorum: s.BreakQuorum, ReturnTimeout: s.ReturnTimeout,
		Terms: rolling.Terms{NodeKind: nodeKind, Manager: "control-plane node", Store: "annotation", Restore: "uncordon it"},
	}
	if s.Work != nil {
		common.Work = func(ctx context.Context, node *corev1.Node) error { return s.Work(ctx, node.DeepCopy()) }
	}
	return common
}

// MaintenanceResult is the outcome of a maintenance. Its Parts hold a report for each node that had a turn.
// The name of each selected node is in one of the four lists.
type MaintenanceResult struct {
	ensure.Report

	// Maintained lists the nodes that this call finished, in the order in which it started them. After a dry run it
	// lists the nodes that are due, in the order that is planned.
	Maintained []string `json:"maintained,omitempty"`
	// AlreadyDone lists the nodes that an earlier call had finished.
	AlreadyDone []string `json:"alreadyDone,omitempty"`
	// Unfinished lists the nodes that were started, by this call or an earlier call, and may still be cordoned.
	Unfinished []string `json:"unfinished,omitempty"`
	// Remaining lists the nodes that have not been started.
	Remaining []string `json:"remaining,omitempty"`
}

// EnsureMaintained gives each selected node a turn: it drains the node, calls Work, waits until the node is back, and
// uncordons the node unless it was cordoned before. Workers go first, and then the control-plane nodes.
// A node that is in a machine-config update is waited for.
//
// Each node's progress is stored in its annotations. So a call with the same ID, from any machine, goes on
// where an interrupted call stood, and is [ensure.Unchanged] once every node is done. While it works, the call holds
// the Lease kube-system/ensure-maintenance, and the error of a second caller matches [ensure.ErrRefused].
//
// Every node is checked before the first node is drained. If pods block a drain, or a turn would cost the control plane its
// quorum, the error matches [ensure.ErrRefused] and lists every such obstacle. After a failure the call starts no further
// node, and leaves the failed node cordoned. A selected node that is not Ready gets no turn, and the call then ends with
// [ensure.ErrRefused]. A dry run gives the order of the nodes, and never calls Work.
func EnsureMaintained(ctx context.Context, c *Client, spec MaintenanceSpec, opts *ensure.Options) (MaintenanceResult, error) {
	f := newFleet(c, spec)
	defer f.api.Close()
	validate := func(problems *errs.Problems) { f.validate(problems, spec.Validate()) }
	result, err := rolling.Run(ctx, converge.Call{Kind: "openshift maintenance", Name: spec.ID}, f, spec.common(), validate, opts)
	result.Report.Warnings = append(result.Report.Warnings, f.api.Warnings()...)
	return MaintenanceResult{
		Report: result.Report, Maintained: result.Maintained, AlreadyDone: result.AlreadyDone, Unfinished: result.Unfinished, Remaining: result.Remaining,
	}, err
}
