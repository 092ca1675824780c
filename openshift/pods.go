package openshift

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ensure/ensure/openshift/internal/kube"
)

// pods returns the pods that are bound to a node, sorted by namespace and name.
func (s *session) pods(ctx context.Context, node string) ([]corev1.Pod, error) {
	var list corev1.PodList
	if _, err := s.api.List(ctx, kube.Target{Resource: "pods"}, "spec.nodeName="+node, &list); err != nil {
		return nil, err
	}
	// Without this filter, a proxy that dropped the selector would have every pod of the cluster evicted.
	pods := slices.DeleteFunc(s.withoutPlannedEvictions(ctx, list.Items), func(p corev1.Pod) bool { return p.Spec.NodeName != node })
	slices.SortFunc(pods, func(a, b corev1.Pod) int { return cmp.Compare(podName(&a), podName(&b)) })
	return pods, nil
}

func podName(pod *corev1.Pod) string { return pod.Namespace + "/" + pod.Name }

// isMirror reports whether the pod is the API's mirror of a static pod, which a file on the node defines.
func isMirror(pod *corev1.Pod) bool {
	_, mirror := pod.Annotations[corev1.MirrorPodAnnotationKey]
	return mirror
}

func finished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// daemonSetOf returns the DaemonSet that controls the pod, or nil. Add-ons have their own kinds, such as
// OpenKruise's DaemonSet and Datadog's ExtendedDaemonSetReplicaSet, which also put an evicted pod back.
func daemonSetOf(pod *corev1.Pod) *metav1.OwnerReference {
	if owner := metav1.GetControllerOf(pod); owner != nil && strings.Contains(owner.Kind, "DaemonSet") {
		return owner
	}
	return nil
}

// gracePeriod is how long the pod may take to stop.
func gracePeriod(pod *corev1.Pod) time.Duration {
	seconds := cmp.Or(pod.DeletionGracePeriodSeconds, pod.Spec.TerminationGracePeriodSeconds)
	if seconds == nil || finished(pod) {
		return 0
	}
	return time.Duration(min(*seconds, math.MaxInt32)) * time.Second
}

func hasEmptyDir(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.EmptyDir != nil })
}

func toleratesCordon(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Spec.Tolerations, func(t corev1.Toleration) bool {
		return (t.Key == "" || t.Key == corev1.TaintNodeUnschedulable) && (t.Effect == "" || t.Effect == corev1.TaintEffectNoSchedule)
	})
}
