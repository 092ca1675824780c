package openshift

import (
	"context"
	"strings"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/converge"
	"github.com/ensure/ensure/internal/errs"
)

// DrainSpec names a node to empty. Its fields match the flags of `oc adm drain`.
type DrainSpec struct {
	_ [0]func()

	// Node is the node's name, and is required.
	Node string

	// IgnoreDaemonSets leaves the pods of DaemonSets running, including the DaemonSets of add-ons such as
	// OpenKruise. Without IgnoreDaemonSets, such pods block the drain.
	IgnoreDaemonSets bool
	// DeleteEmptyDirData consents to evicting pods that have an emptyDir volume, whose data is lost.
	DeleteEmptyDirData bool
	// Force consents to evicting pods that no controller will replace. Disruption budgets still apply.
	Force bool

	// Parallelism is how many eviction requests are sent at a time. Zero means 16.
	Parallelism int
}

// Validate returns an [*ensure.InvalidError] with every problem that [EnsureDrained] finds in the spec before its
// first request, or nil. It needs no client.
func (s DrainSpec) Validate() error {
	var problems errs.Problems
	validateNodeName(&problems, "node", s.Node)
	s.validateParallelism(&problems, "parallelism")
	return problems.Err()
}

func (s DrainSpec) validateParallelism(problems *errs.Problems, field string) {
	if s.Parallelism < 0 {
		problems.Add(field, "%d must not be negative", s.Parallelism)
	}
}

// DrainResult is the outcome of a drain. Its changes list the pods that were evicted.
type DrainResult struct {
	ensure.Report

	// Skipped lists the static pods and the pods of DaemonSets, which stay on the node, as "namespace/name".
	Skipped []string `json:"skipped,omitempty"`

	// Arrived lists the pods that came to the node in spite of the cordon, and would come again if evicted.
	// They are still running, and the report warns of them.
	Arrived []string `json:"arrived,omitempty"`
}

// EnsureDrained cordons a node, evicts its pods, and waits until the pods are gone. It honours disruption
// budgets and each pod's grace period. It waits until the context's deadline, or for 10 minutes if the context
// has none. After a timeout the error names each pod that is left, and what holds the pod back. If a webhook
// denies one pod's eviction, the drain evicts the other pods and keeps retrying the denied eviction. Once the
// API server has accepted a request, the drain also keeps retrying while the server is unavailable or restarts.
//
// If pods need a field such as Force that the spec does not set, nothing is changed, and the error matches
// [ensure.ErrRefused] and lists all such pods. A dry run returns its plan at once. The node stays cordoned until
// [EnsureNode] uncordons it.
//
// The report warns if the node belongs to a Machine object, a machine-config update is under way, or the node is
// part of the control plane.
func EnsureDrained(ctx context.Context, c *Client, spec DrainSpec, opts *ensure.Options) (DrainResult, error) {
	spec.Node = strings.ToLower(spec.Node)
	call := drainCall{drain: newDrain(ctx, c, spec)}
	report, err := converge.Run(ctx, call.onNode(spec.Node), &call, opts)
	return DrainResult{Report: report, Skipped: call.skipped, Arrived: call.arrived}, err
}

type drainCall struct {
	*drain
	controllerWarnings []string // as of the latest read that found the node
}

func (d *drainCall) Validate(problems *errs.Problems) { d.validate(problems, d.spec.Validate()) }

func (d *drainCall) Plan(ctx context.Context, past converge.History) (plan converge.Plan, _ error) {
	live, err := d.readNode(ctx, d.spec.Node)
	switch {
	case err != nil:
	case live.node == nil:
		blank := nodeState{node: blankNode(d.spec.Node), hasKubelet: true}
		plan.Steps, plan.Missing = d.cordon(blank.node), errNoNode(d.spec.Node)
		plan.Predict = func(ctx context.Context) { d.predictDrained(ctx, blank, nil) }
	default:
		d.controllerWarnings = drainHazards.on(live.node)
		plan, err = d.planRound(ctx, live, past)
	}
	plan.LastWarnings = d.controllerWarnings
	return plan, err
}
