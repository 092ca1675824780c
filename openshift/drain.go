package openshift

import (
	"context"
	"math"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/converge"
	"github.com/ensure/ensure/internal/errs"
	"github.com/ensure/ensure/internal/ptr"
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

	// PodSelector is a label selector, such as "app!=csi". The pods that it leaves out stay, and block nothing.
	// Empty means every pod.
	PodSelector string

	// GracePeriod replaces each pod's own time to stop, and is rounded up to whole seconds. Zero removes a pod from
	// the API at once, while its containers may still be running. Nil leaves each pod its own grace period.
	GracePeriod *time.Duration
	// DisableEviction deletes the pods in place of evicting them. It consents to breaking their disruption budgets.
	DisableEviction bool
	// SkipWaitForDeleteTimeout ends the wait for a pod that is still terminating this long after the end of its grace
	// period, by this machine's clock. Such a pod is listed in Skipped and in a warning. Zero waits for every pod.
	SkipWaitForDeleteTimeout time.Duration

	// Timeout limits the drain. Zero means the context's deadline, or 10 minutes if the context has none.
	Timeout time.Duration

	// Parallelism is how many eviction requests are sent at a time. Zero means 16.
	Parallelism int
}

// Validate returns an [*ensure.InvalidError] with every problem that [EnsureDrained] finds in the spec before its
// first request, or nil. It needs no client.
func (s DrainSpec) Validate() error {
	var problems errs.Problems
	validateNodeName(&problems, "node", s.Node)
	s.validateOptions(&problems, "")
	return problems.Err()
}

// validateOptions checks every field but Node. It puts prefix before each field's name.
func (s DrainSpec) validateOptions(problems *errs.Problems, prefix string) {
	parseSelector(problems, prefix+"podSelector", s.PodSelector)
	problems.Duration(prefix+"gracePeriod", ptr.Value(s.GracePeriod))
	problems.Duration(prefix+"skipWaitForDeleteTimeout", s.SkipWaitForDeleteTimeout)
	problems.Duration(prefix+"timeout", s.Timeout)
	if s.Parallelism < 0 {
		problems.Add(prefix+"parallelism", "%d must not be negative", s.Parallelism)
	}
}

// graceSeconds returns GracePeriod as the server takes it.
func (s DrainSpec) graceSeconds() *int64 {
	if s.GracePeriod == nil {
		return nil
	}
	return new(int64(math.Ceil(s.GracePeriod.Seconds())))
}

// DrainResult is the outcome of a drain. Its changes list the pods that were evicted.
type DrainResult struct {
	ensure.Report

	// Skipped lists the pods that stay on the node, as "namespace/name": static pods, the pods of DaemonSets, and
	// the pods that PodSelector or SkipWaitForDeleteTimeout leaves out.
	Skipped []string `json:"skipped,omitempty"`

	// Arrived lists the pods that came to the node in spite of the cordon, and would come again if evicted.
	// They are still running, and the report warns of them.
	Arrived []string `json:"arrived,omitempty"`
}

// EnsureDrained cordons a node, evicts its pods, and waits until the pods are gone. By default it honours disruption
// budgets and each pod's grace period. It waits until Timeout or the context's deadline, or for 10 minutes if there
// is neither. After a timeout the error counts the pods that are left by what holds them back, and names the
// first few. If a webhook denies one pod's eviction, the drain evicts the other pods and keeps retrying the denied
// eviction. Once the API server has accepted a request, the drain also keeps retrying while the server is
// unavailable or restarts.
//
// If pods need a field such as Force that the spec does not set, nothing is changed, and the error matches
// [ensure.ErrRefused] and lists all such pods. A dry run returns its plan at once. The node stays cordoned until
// [EnsureNode] uncordons it.
//
// The report warns if the node belongs to a Machine object, a machine-config update is under way, or the node is
// part of the control plane.
func EnsureDrained(ctx context.Context, c *Client, spec DrainSpec, opts *ensure.Options) (DrainResult, error) {
	spec.Node = strings.ToLower(spec.Node)
	return (&drainCall{drain: newDrain(ctx, c, spec), hazards: drainHazards}).run(ctx, opts)
}

type drainCall struct {
	*drain
	hazards hazards
	check   func(*corev1.Node) error // if set, may end the drain after each read; it gets nil for a missing node

	controllerWarnings []string // as of the latest read that found the node
}

func (d *drainCall) run(ctx context.Context, opts *ensure.Options) (DrainResult, error) {
	defer d.api.Close()
	report, err := converge.Run(ctx, d.call(), d, opts)
	return DrainResult{Report: report, Skipped: d.skipped, Arrived: d.arrived}, err
}

func (d *drainCall) Validate(problems *errs.Problems) { d.validate(problems, d.spec.Validate()) }

func (d *drainCall) Plan(ctx context.Context, past converge.History) (converge.Plan, error) {
	return d.planProven(past, func() (plan converge.Plan, _ error) {
		live, err := d.followNode(ctx, d.spec.Node)
		if err == nil && d.check != nil {
			err = d.check(live.node)
		}
		switch {
		case err != nil:
		case live.node == nil:
			blank := nodeState{node: blankNode(d.spec.Node), hasKubelet: true}
			plan.Steps, plan.Missing = d.cordon(blank.node), errNoNode(d.spec.Node)
			plan.Predict = func(ctx context.Context) { d.predictDrained(ctx, blank, nil) }
		default:
			d.controllerWarnings = d.hazards.on(live.node)
			plan, err = d.planRound(ctx, live, past)
		}
		plan.LastWarnings = d.controllerWarnings
		return plan, err
	})
}
