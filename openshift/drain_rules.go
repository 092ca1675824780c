package openshift

import (
	"context"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/old/fault"
	"github.com/ensure/ensure/openshift/internal/kube"
)

// The reasons that a pod blocks a drain, each with its way out.
const (
	blockedByDaemonSet = "run by a DaemonSet, which would replace them (set IgnoreDaemonSets to leave them)"
	blockedByEmptyDir  = "with emptyDir data (set DeleteEmptyDirData to lose it)"
	blockedAsUnmanaged = "with no controller to replace them (set Force to lose them)"
)

// triage sorts a node's pods by kubectl's rules.
type triage struct {
	evict, leaving []*corev1.Pod
	skipped        []string
	blocked        map[string][]string // names, by reason
}

func (d *drain) triage(ctx context.Context, pods []corev1.Pod) (triage, error) {
	t := triage{blocked: map[string][]string{}}
	for i := range pods {
		pod := &pods[i]
		managed, err := d.hasController(ctx, pod)
		if err != nil {
			return t, err
		}
		block := func(reason string) { t.blocked[reason] = append(t.blocked[reason], podName(pod)) }
		switch ofDaemonSet := managed && daemonSetOf(pod) != nil && !finished(pod); {
		case isMirror(pod), ofDaemonSet && (d.spec.IgnoreDaemonSets || pod.DeletionTimestamp != nil):
			t.skipped = append(t.skipped, podName(pod))
		case ofDaemonSet:
			block(blockedByDaemonSet)
		case pod.DeletionTimestamp != nil:
			t.leaving = append(t.leaving, pod)
		default:
			for _, reason := range d.spec.objections(pod, managed) {
				block(reason)
			}
			t.evict = append(t.evict, pod)
		}
	}
	return t, nil
}

// objections returns the reasons, for which consent is lacking, not to evict a pod.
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

// hasController is false for a pod whose DaemonSet is gone, too. An add-on's DaemonSet is taken to exist,
// since reading it would need a further right.
func (d *drain) hasController(ctx context.Context, pod *corev1.Pod) (bool, error) {
	owner := daemonSetOf(pod)
	if owner == nil || owner.APIVersion != "apps/v1" || finished(pod) {
		return metav1.GetControllerOf(pod) != nil, nil
	}
	target := kube.Target{API: "/apis/apps/v1", Namespace: pod.Namespace, Resource: "daemonsets", Name: owner.Name}
	if exists, known := d.daemonSets[target]; known {
		return exists, nil
	}
	found, err := d.api.Get(ctx, target, new(appsv1.DaemonSet))
	if err != nil {
		return false, err
	}
	d.daemonSets[target] = found != nil
	return found != nil, nil
}

// refusal lists every pod that blocks the drain. It is nil if none does.
func (t triage) refusal() error {
	var groups []string
	for _, reason := range sortedKeys(t.blocked) {
		groups = append(groups, "pods "+reason+": "+strings.Join(t.blocked[reason], ", "))
	}
	if len(groups) == 0 {
		return nil
	}
	return fault.New(ensure.ErrRefused, "it has %s", strings.Join(groups, "; and "))
}
