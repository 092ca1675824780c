package openshift

import (
	"context"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/ensure/ensure/internal/errs"
	"github.com/ensure/ensure/internal/ptr"
	"github.com/ensure/ensure/openshift/internal/kube"
)

// The reasons that a pod blocks a drain, each with the consent that lets the drain go on.
const (
	blockedByDaemonSet = "run by a DaemonSet, which would replace them (set IgnoreDaemonSets to leave them)"
	blockedByEmptyDir  = "with emptyDir data (set DeleteEmptyDirData to lose it)"
	blockedAsUnmanaged = "with no controller to replace them (set Force to lose them)"
)

// triage sorts a node's pods by kubectl's rules.
type triage struct {
	evict, terminating []*corev1.Pod
	skipped            []string
	stuck              []string // the skipped pods that are stuck terminating
	unselected         []*corev1.Pod
	blocked            map[string][]string // pod names, by reason
}

func (s *session) triage(ctx context.Context, spec DrainSpec, pods []*corev1.Pod) (triage, error) {
	t, selector := triage{blocked: map[string][]string{}}, spec.selector()
	for _, pod := range pods {
		if !selector.Matches(labels.Set(pod.Labels)) {
			t.skipped, t.unselected = append(t.skipped, podName(pod)), append(t.unselected, pod)
			continue
		}
		managed, err := s.hasController(ctx, pod)
		if err != nil {
			return t, err
		}
		block := func(reason string) { t.blocked[reason] = append(t.blocked[reason], podName(pod)) }
		switch ofDaemonSet := managed && daemonSetOf(pod) != nil && !finished(pod); {
		case isMirror(pod), ofDaemonSet && (spec.IgnoreDaemonSets || pod.DeletionTimestamp != nil):
			t.skipped = append(t.skipped, podName(pod))
		case ofDaemonSet:
			block(blockedByDaemonSet)
		case spec.hastens(pod):
			t.evict = append(t.evict, pod)
		case spec.givesUpOn(pod):
			t.skipped, t.stuck = append(t.skipped, podName(pod)), append(t.stuck, podName(pod))
		case pod.DeletionTimestamp != nil:
			t.terminating = append(t.terminating, pod)
		default:
			for _, reason := range spec.objections(pod, managed) {
				block(reason)
			}
			t.evict = append(t.evict, pod)
		}
	}
	return t, nil
}

// selector is for a spec that is valid.
func (s DrainSpec) selector() labels.Selector {
	return parseSelector(new(errs.Problems), "", s.PodSelector)
}

// hastens reports whether a pod is terminating already, with a longer grace period than the spec allows.
func (s DrainSpec) hastens(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp != nil && s.GracePeriod != nil && *s.graceSeconds() < ptr.Value(pod.DeletionGracePeriodSeconds)
}

// givesUpOn reports whether a pod has been terminating for too long. Its DeletionTimestamp is the end of its grace period.
func (s DrainSpec) givesUpOn(pod *corev1.Pod) bool {
	return s.SkipWaitForDeleteTimeout > 0 && pod.DeletionTimestamp != nil && time.Since(pod.DeletionTimestamp.Time) > s.SkipWaitForDeleteTimeout
}

// objections returns the reasons not to evict a pod, except those that the spec consents to.
func (s DrainSpec) objections(pod *corev1.Pod, managed bool) (reasons []string) {
	if finished(pod) {
		return nil
	}
	if hasEmptyDir(pod) && !s.DeleteEmptyDirData {
		reasons = append(reasons, blockedByEmptyDir)
	}
	if !managed && !s.Force {
		reasons = append(reasons, blockedAsUnmanaged)
	}
	return reasons
}

// hasController is false for a pod whose DaemonSet is gone, too. An add-on's DaemonSet is assumed to exist,
// since reading it would need another RBAC right.
func (s *session) hasController(ctx context.Context, pod *corev1.Pod) (bool, error) {
	owner := daemonSetOf(pod)
	if owner == nil || owner.APIVersion != "apps/v1" || finished(pod) {
		return metav1.GetControllerOf(pod) != nil, nil
	}
	target := kube.Target{API: "/apis/apps/v1", Namespace: pod.Namespace, Resource: "daemonsets", Name: owner.Name}
	if exists, known := s.daemonSets[target]; known {
		return exists, nil
	}
	found, err := s.api.Get(ctx, target, new(appsv1.DaemonSet))
	if err != nil {
		return false, err
	}
	s.daemonSets[target] = found != nil
	return found != nil, nil
}

// refusal lists every pod that blocks the drain. It returns nil if no pod does.
func (t triage) refusal() error {
	var groups []string
	for _, reason := range sortedKeys(t.blocked) {
		groups = append(groups, "pods "+reason+": "+strings.Join(t.blocked[reason], ", "))
	}
	if len(groups) == 0 {
		return nil
	}
	return errs.Refused("the node has %s", strings.Join(groups, "; and "))
}
