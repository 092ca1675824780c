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
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/converge"
	"github.com/ensure/ensure/internal/errs"
	"github.com/ensure/ensure/openshift/internal/kube"
)

const cordonStep = "cordon"

// drain empties a node, for EnsureDrained or for RemoveNode.
type drain struct {
	*session
	spec    DrainSpec
	pods    nodePods
	evictor evictor

	limit time.Duration // how long the drain may take

	seenCordoned bool               // some read has shown the node as cordoned
	targets      map[types.UID]bool // the pods to evict; nil until the pods are listed after the cordon
	lateOwners   map[types.UID]bool // the controllers of the pods that came after that list
	awaited      map[types.UID]bool // every pod that has been in left

	latest           triage
	left             []*corev1.Pod // the pods that have yet to go
	skipped, arrived []string      // as in DrainResult
}

func newDrain(ctx context.Context, c *Client, spec DrainSpec) *drain {
	s := newWaitingSession(c)
	d := &drain{
		session: s, spec: spec, pods: s.podsOf(spec.Node), limit: cmp.Or(spec.Timeout, converge.DefaultWaitLimit),
		evictor:    evictor{api: s.api, spec: spec, attempts: map[types.UID]attempt{}},
		lateOwners: map[types.UID]bool{}, awaited: map[types.UID]bool{},
	}
	if deadline, ok := ctx.Deadline(); ok && (spec.Timeout == 0 || time.Until(deadline) < spec.Timeout) {
		d.limit = time.Until(deadline)
	}
	return d
}

func (d *drain) call() converge.Call {
	call := d.onNode(d.spec.Node)
	call.Timeout = d.spec.Timeout
	return call
}

// planProven rests the cordon, each pod's first eviction and the end of the drain on reads of the server.
// Between those, the drain follows its watches.
func (d *drain) planProven(past converge.History, plan func() (converge.Plan, error)) (converge.Plan, error) {
	if d.targets == nil {
		d.api.Refresh()
	}
	return d.planWait(past, plan, func(converge.Plan) bool { return slices.ContainsFunc(d.latest.evict, d.evictor.needsProof) })
}

// planRound returns one round of the drain of a node that exists. The plan has no Wait once the drain is over.
func (d *drain) planRound(ctx context.Context, live nodeState, past converge.History) (converge.Plan, error) {
	const defaultParallelism = 16
	node, isCordoned := live.node, live.node.Spec.Unschedulable
	if !isCordoned && (d.seenCordoned || past.Wrote(cordonStep)) {
		return converge.Plan{}, errUncordoned()
	}
	d.seenCordoned = isCordoned
	pods, err := d.pods.read(ctx)
	if err != nil {
		return converge.Plan{}, err
	}
	t, err := d.triage(ctx, d.spec, d.withoutArrivals(pods, isCordoned))
	if err := cmp.Or(err, t.refusal()); err != nil {
		return converge.Plan{}, err
	}
	d.latest, d.skipped, d.left = t, t.skipped, slices.Concat(t.evict, t.terminating)
	if err := d.evictor.deadlock(t.evict); err != nil {
		return converge.Plan{}, err
	}

	plan := converge.Plan{
		Steps: d.evictor.steps(t.evict), Warnings: d.warnings(node), Wait: d.progress(),
		Parallelism: cmp.Or(d.spec.Parallelism, defaultParallelism),
		Predict:     func(ctx context.Context) { d.predictDrained(ctx, live, d.left) },
	}
	if !isCordoned {
		// Only a list that follows the cordon is sure to show every pod, so the evictions wait for that list.
		plan.Steps, plan.Later, plan.Wait.Text = d.cordon(node), plan.Steps, "the node has just been cordoned"
	}
	return plan, nil
}

func errUncordoned() error { return errs.Conflict("another writer has uncordoned the node") }

// progress counts the pods that have gone. Its Text is empty if no pod is left.
func (d *drain) progress() converge.Progress {
	for _, pod := range d.left {
		d.awaited[pod.UID] = true
	}
	return converge.Progress{Text: d.evictor.describe(d.left), Done: len(d.awaited) - len(d.left), Total: len(d.awaited)}
}

// withoutArrivals leaves out the pods that came after the cordon and would come back after each eviction: pods that
// tolerate the cordon, and pods whose controller has got past the cordon before. Any other late pod was merely
// scheduled just before the cordon, and is evicted.
func (d *drain) withoutArrivals(pods []*corev1.Pod, isCordoned bool) []*corev1.Pod {
	if !isCordoned {
		return pods
	}
	first, lateBefore := d.targets == nil, maps.Clone(d.lateOwners)
	if first {
		d.targets = map[types.UID]bool{}
	}
	selector := d.spec.selector()
	d.arrived = nil
	return slices.DeleteFunc(pods, func(pod *corev1.Pod) bool {
		owner := cmp.Or(metav1.GetControllerOf(pod), &metav1.OwnerReference{UID: pod.UID}).UID
		switch {
		case first, d.targets[pod.UID], isMirror(pod), daemonSetOf(pod) != nil, !selector.Matches(labels.Set(pod.Labels)):
		case toleratesCordon(pod) || lateBefore[owner]:
			if !finished(pod) {
				d.arrived = append(d.arrived, podName(pod))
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
	if len(d.arrived) > 0 {
		warnings = append(warnings, "these pods arrived in spite of the cordon, and stay: "+errs.List(mostListed, d.arrived))
	}
	if stuck := d.latest.stuck; len(stuck) > 0 {
		warnings = append(warnings, "these pods are stuck terminating and are not waited for, though they may still be running: "+errs.List(mostListed, stuck))
	}
	if len(d.left) > 0 && readyCondition(node).Status == corev1.ConditionUnknown {
		warnings = append(warnings, "no kubelet is reporting for the node, so its pods cannot finish terminating")
	}
	var slow []string
	for _, pod := range d.left {
		if grace := d.spec.gracePeriod(pod); grace > d.limit {
			slow = append(slow, fmt.Sprintf("%s (%s)", podName(pod), grace))
		}
	}
	if len(slow) > 0 {
		warnings = append(warnings, "these pods may take longer to stop than the call waits; give the drain a longer Timeout, or its context a later deadline: "+errs.List(mostListed, slow))
	}
	return warnings
}

// cordoned returns a cordoned copy of a node.
func cordoned(node *corev1.Node) *corev1.Node {
	node = node.DeepCopy()
	node.Spec.Unschedulable = true
	return node
}

// cordon returns the one step that cordons a node.
func (d *drain) cordon(node *corev1.Node) []converge.Step {
	next := cordoned(node)
	return []converge.Step{{
		Name: cordonStep, Action: ensure.Updated, Changes: specChanges(node, next), Confirm: func() bool { return d.seenCordoned },
		Write: func(ctx context.Context) converge.Outcome {
			_, outcome := d.patchNode(ctx, node, "", specPatch(node, next, nil))
			return kube.RetryWhileUnavailable(outcome)
		},
	}}
}

// Explain makes a timeout name the pods that are left, whether the deadline was the caller's or the default.
func (d *drain) Explain(_ context.Context, err error, _ bool) error {
	if left := d.evictor.describe(d.left); errors.Is(err, context.DeadlineExceeded) && !strings.Contains(err.Error(), left) {
		return fmt.Errorf("%w; the pods left: %s", err, left)
	}
	return err
}
