package openshift

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

const (
	betaOSLabel   = "beta.kubernetes.io/os"
	betaArchLabel = "beta.kubernetes.io/arch"
)

// A kubelet puts these labels and annotations back, within seconds or when it next starts. It puts back
// a zone, a region or an instance type only if its own flags give the value, which the node does not show.
var (
	kubeletLabels      = []string{corev1.LabelHostname, corev1.LabelOSStable, corev1.LabelArchStable, betaOSLabel, betaArchLabel}
	kubeletAnnotations = []string{"volumes.kubernetes.io/controller-managed-attach-detach", "alpha.kubernetes.io/provided-node-ip"}
)

// copiedLabels are the labels that the node controller copies from their stable name to their beta name.
var copiedLabels = []struct{ stable, beta string }{{corev1.LabelArchStable, betaArchLabel}, {corev1.LabelOSStable, betaOSLabel}}

// yieldToKubelet reverts each change in next that a kubelet would undo, and returns a warning for each.
func yieldToKubelet(live, next *corev1.Node, want resources) (warnings []string) {
	wanted := next.DeepCopy()
	wanted.Status.Allocatable = overlaid(live.Status.Allocatable, differing(live.Status.Allocatable, want.allocatable))

	next.Status.Addresses, next.Status.Allocatable = live.Status.Addresses, live.Status.Allocatable
	for name := range overlaid(live.Status.Capacity, next.Status.Capacity) {
		if !strings.Contains(string(name), "/") {
			restore(next.Status.Capacity, live.Status.Capacity, name)
		}
	}
	restore(next.Labels, live.Labels, kubeletLabels...)
	if live.Labels[corev1.LabelOSStable] == string(corev1.Windows) {
		restore(next.Labels, live.Labels, corev1.LabelWindowsBuild)
	}
	restore(next.Annotations, live.Annotations, kubeletAnnotations...)

	for _, change := range append(specChanges(next, wanted), statusChanges(next, wanted)...) {
		warnings = append(warnings, fmt.Sprintf("the kubelet owns %s, so it stays %s instead of %s; change the kubelet's configuration",
			change.Path, cmp.Or(change.Before, "unset"), cmp.Or(change.After, "unset")))
	}
	return warnings
}

// yieldToNodeController reverts each beta label in next that the node controller would overwrite, and returns
// a warning for each.
func yieldToNodeController(live, next *corev1.Node, spec NodeSpec) (warnings []string) {
	for _, label := range copiedLabels {
		stable, beta := label.stable, label.beta
		copied, copies := next.Labels[stable]
		if wanted, set := spec.Labels[beta]; copies && (set && wanted != copied || slices.Contains(spec.RemoveLabels, beta)) {
			restore(next.Labels, live.Labels, beta)
			warnings = append(warnings, fmt.Sprintf("the node controller copies labels[%s] to labels[%s], which therefore stays %s", stable, beta, copied))
		}
	}
	return warnings
}

func restore[K comparable, V any](edited, live map[K]V, keys ...K) {
	for _, key := range keys {
		if value, had := live[key]; had {
			edited[key] = value
		} else {
			delete(edited, key)
		}
	}
}

// ownedByNodeController reports whether the node controller sets and clears the taint, and so would undo our write.
// A taint with no effect stands for every effect.
func ownedByNodeController(taint corev1.Taint) bool {
	switch taint.Key {
	case corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable:
		return taint.Effect != corev1.TaintEffectPreferNoSchedule
	case corev1.TaintNodeUnschedulable, corev1.TaintNodeMemoryPressure, corev1.TaintNodeDiskPressure, corev1.TaintNodePIDPressure,
		corev1.TaintNodeNetworkUnavailable:
		return taint.Effect == "" || taint.Effect == corev1.TaintEffectNoSchedule
	default:
		return false
	}
}
