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

// nodePods reads the pods that are bound to one node.
type nodePods struct {
	session *session
	node    string
	mirror  *kube.Mirror[*corev1.Pod]
}

func (s *session) podsOf(node string) nodePods {
	query := kube.Query{Target: kube.Target{Resource: "pods"}, Fields: "spec.nodeName=" + node}
	return nodePods{s, node, kube.NewMirror(s.api, query, kube.Decode[corev1.Pod])}
}

// read returns the pods sorted by namespace and name. The first read is a list, and later reads rely on a watch.
func (p nodePods) read(ctx context.Context) ([]*corev1.Pod, error) {
	pods, err := p.mirror.Read(ctx)
	// Without the check of the node, a proxy that dropped the selector would have every pod of the cluster evicted.
	return slices.DeleteFunc(pods, func(pod *corev1.Pod) bool {
		return pod.Spec.NodeName != p.node || p.session.isPlannedAway(ctx, pod)
	}), err
}

func podName(pod *corev1.Pod) string { return pod.Namespace + "/" + pod.Name }

func podNames(pods []*corev1.Pod) (names []string) {
	for _, pod := range pods {
		names = append(names, podName(pod))
	}
	return names
}

// isMirror reports whether the pod is the API's mirror of a static pod, which a file on the node defines.
func isMirror(pod *corev1.Pod) bool {
	_, mirror := pod.Annotations[corev1.MirrorPodAnnotationKey]
	return mirror
}

func finished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

func isReady(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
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
func (s DrainSpec) gracePeriod(pod *corev1.Pod) time.Duration {
	seconds := cmp.Or(pod.DeletionGracePeriodSeconds, s.graceSeconds(), pod.Spec.TerminationGracePeriodSeconds)
	if s.hastens(pod) {
		seconds = s.graceSeconds()
	}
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
