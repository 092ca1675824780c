package openshift

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/old/converge"
	"github.com/ensure/ensure/internal/old/fault"
	"github.com/ensure/ensure/internal/old/retry"
	"github.com/ensure/ensure/openshift/internal/kube"
)

// DrainSpec names a node to empty, with the consents of `oc adm drain`.
type DrainSpec struct {
	_ [0]func()

	// Node is required.
	Node string

	// IgnoreDaemonSets leaves the pods of DaemonSets running, including the DaemonSets of add-ons such as
	// OpenKruise. Without it those pods block the drain.
	IgnoreDaemonSets bool
	// DeleteEmptyDirData consents to evicting pods that have an emptyDir volume, whose data is lost.
	DeleteEmptyDirData bool
	// Force consents to evicting pods that no controller will replace. Budgets hold all the same.
	Force bool

	// Parallelism is how many eviction requests are sent at a time. Zero means 16.
	Parallelism int
}

// DrainResult is the outcome of a drain. Its changes list the pods that were evicted.
type DrainResult struct {
	ensure.Report

	// Skipped are the pods that belong on the node, as "namespace/name": static ones and those of DaemonSets.
	Skipped []string `json:"skipped,omitempty"`

	// Arrived are the pods that came in spite of the cordon, and would come again if evicted. They are
	// still running, and the report warns of them.
	Arrived []string `json:"arrived,omitempty"`
}

// EnsureDrained cordons a node, evicts its pods, and waits until they are gone. It honours disruption
// budgets and each pod's grace period, until the context's deadline or else for 10 minutes. Its error
// then names each pod that is left, and what holds it. If a webhook denies one pod's eviction, the drain
// evicts the other pods and keeps retrying that one. Once the API server has accepted a request, the drain
// also keeps retrying while the server is unavailable or restarts.
//
// Pods that lack a consent are [ensure.ErrRefused], all listed, before anything is changed.
// A dry run returns its plan at once. The node stays cordoned until [EnsureNode] undoes that.
//
// The report warns if a Machine backs the node, a machine-config update is under way, or the node is
// part of the control plane.
func EnsureDrained(ctx context.Context, c *Client, spec DrainSpec, opts *ensure.Options) (DrainResult, error) {
	spec.Node = strings.ToLower(spec.Node)
	call := newDrain(ctx, newSession(c), spec)
	report, err := call.run(asWait(ctx, opts), nodeResource(spec.Node), call, opts)
	return DrainResult{Report: report, Skipped: call.skipped, Arrived: call.latecomers}, call.conclude(report, err)
}

// drain is a call of EnsureDrained, or the first part of one of RemoveNode.
type drain struct {
	*session
	spec    DrainSpec
	evictor evictor

	limit time.Duration // of the whole call

	daemonSets map[kube.Target]bool // whether each exists
	cordoned   bool                 // by this call or before it
	targets    map[types.UID]bool   // the pods to evict; nil until a look after the cordon
	lateOwners map[types.UID]bool   // the controllers of those that came after that look
	left       []*corev1.Pod
	skipped    []string
	latecomers []string
}

func newDrain(ctx context.Context, s *session, spec DrainSpec) *drain {
	d := &drain{
		session: s, spec: spec, limit: retry.WaitLimit, evictor: evictor{api: s.api, attempts: map[types.UID]attempt{}},
		daemonSets: map[kube.Target]bool{}, lateOwners: map[types.UID]bool{},
	}
	if deadline, ok := ctx.Deadline(); ok {
		d.limit = time.Until(deadline)
	}
	return d
}

func (d *drain) Validate(context.Context) error {
	var faults fault.List
	d.validate(&faults)
	validateNodeName(&faults, "Node", d.spec.Node)
	d.spec.validateParallelism(&faults)
	return faults.Err(ensure.ErrInvalid)
}

func (s DrainSpec) validateParallelism(faults *fault.List) {
	if s.Parallelism < 0 {
		faults.Addf("Parallelism %d must not be negative", s.Parallelism)
	}
}

func (d *drain) Plan(ctx context.Context) (converge.Plan, error) {
	node, err := d.node(ctx, d.spec.Node)
	switch {
	case err != nil:
		return converge.Plan{}, err
	case node == nil:
		return converge.Plan{Steps: d.cordon(&corev1.Node{}), Missing: errNoNode()}, nil
	default:
		d.controllerWarnings = drainHazards.on(node)
		return d.plan(ctx, node)
	}
}

// plan returns one round of the drain. It has no Remaining once that is over.
func (d *drain) plan(ctx context.Context, node *corev1.Node) (converge.Plan, error) {
	const defaultParallelism = 16
	plan := converge.Plan{Parallelism: cmp.Or(d.spec.Parallelism, defaultParallelism)}
	if d.cordoned = d.cordoned || node.Spec.Unschedulable; d.cordoned && !node.Spec.Unschedulable {
		return plan, fault.New(ensure.ErrConflict, "another writer has uncordoned the node")
	}
	pods, err := d.pods(ctx, node.Name)
	if err != nil {
		return plan, err
	}
	t, err := d.triage(ctx, d.withoutLatecomers(pods, node.Spec.Unschedulable))
	if err != nil {
		return plan, err
	}
	if err := t.refusal(); err != nil {
		return plan, err
	}
	d.skipped, d.left = t.skipped, slices.Concat(t.evict, t.leaving)
	if err := d.evictor.deadlock(t.evict); err != nil {
		return plan, err
	}

	// Evictions wait for a look after the cordon, which is the first to show every pod.
	plan.Steps = append(d.cordon(node), d.evictor.steps(t.evict, node.Spec.Unschedulable)...)
	plan.Warnings = d.warnings(node)
	if !node.Spec.Unschedulable {
		plan.Remaining = func() string { return "the node has just been cordoned" }
	} else if len(d.left) > 0 {
		plan.Remaining = func() string { return d.evictor.standing(d.left) }
	}
	return plan, nil
}

// withoutLatecomers leaves out the pods that would come back each time that they were evicted: those that
// tolerate the cordon, and those whose controller has got past it before. Any other was merely on its way.
func (d *drain) withoutLatecomers(pods []corev1.Pod, cordoned bool) []corev1.Pod {
	if !cordoned {
		return pods
	}
	first, suspects := d.targets == nil, maps.Clone(d.lateOwners)
	if first {
		d.targets = map[types.UID]bool{}
	}
	d.latecomers = nil
	return slices.DeleteFunc(pods, func(pod corev1.Pod) bool {
		owner := cmp.Or(metav1.GetControllerOf(&pod), &metav1.OwnerReference{UID: pod.UID}).UID
		switch {
		case first, d.targets[pod.UID], isMirror(&pod), daemonSetOf(&pod) != nil:
		case toleratesCordon(&pod) || suspects[owner]:
			if !finished(&pod) {
				d.latecomers = append(d.latecomers, podName(&pod))
			}
			return true
		default:
			d.lateOwners[owner] = true
		}
		d.targets[pod.UID] = true
		return false
	})
}

func (d *drain) warnings(node *corev1.Node) (warnings []string) {
	if len(d.latecomers) > 0 {
		warnings = append(warnings, "these pods arrived in spite of the cordon, and stay: "+strings.Join(d.latecomers, ", "))
	}
	if len(d.left) > 0 && readyCondition(node).Status == corev1.ConditionUnknown {
		warnings = append(warnings, "no kubelet is reporting for the node, so its pods cannot finish terminating")
	}
	var slow []string
	for _, pod := range d.left {
		if grace := gracePeriod(pod); grace > d.limit {
			slow = append(slow, fmt.Sprintf("%s (%s)", podName(pod), grace))
		}
	}
	if len(slow) > 0 {
		warnings = append(warnings, "these pods may take longer to stop than the call waits; give its context a later deadline: "+strings.Join(slow, ", "))
	}
	return warnings
}

// cordon returns the step that cordons the node, unless it is cordoned.
func (d *drain) cordon(node *corev1.Node) []converge.Step {
	if node.Spec.Unschedulable {
		return nil
	}
	next := node.DeepCopy()
	next.Spec.Unschedulable = true
	return []converge.Step{{
		Name: "cordon", Action: ensure.Updated, Changes: specChanges(node, next), Confirm: func() bool { return d.cordoned },
		Write: func(ctx context.Context) error {
			_, err := d.patchNode(ctx, node, "", specPatch(node, next, nil))
			d.cordoned = err == nil
			return kube.Outlast(err)
		},
	}}
}

// conclude sorts the report's pods, which went in no set order, and has a timeout name those that are left.
func (d *drain) conclude(report ensure.Report, err error) error {
	slices.SortStableFunc(report.Changes, func(a, b ensure.Change) int {
		if strings.HasPrefix(a.Path, podsPath) && strings.HasPrefix(b.Path, podsPath) {
			return cmp.Compare(a.Path, b.Path)
		}
		return 0 // the cordon is before them all, and a removal after
	})
	if standing := d.evictor.standing(d.left); errors.Is(err, context.DeadlineExceeded) && !strings.Contains(err.Error(), standing) {
		return fmt.Errorf("%w; the pods left: %s", err, standing)
	}
	return err
}
