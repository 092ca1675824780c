package openshifttest

import corev1 "k8s.io/api/core/v1"

// betaLabels maps each label that the node controller keeps as a copy to the label that it copies.
var betaLabels = map[string]string{
	"beta.kubernetes.io/os":   corev1.LabelOSStable,
	"beta.kubernetes.io/arch": corev1.LabelArchStable,
}

// restoreLabels simulates the kubelet and the node controller, after a write that changed the node from old
// to written. The writer's response still shows its own values.
func (s *store) restoreLabels(k key, old, written *corev1.Node) {
	restored, undone := written.DeepCopy(), false
	restore := func(label, value string) {
		if current, ok := restored.Labels[label]; ok && current == value {
			return
		}
		if restored.Labels == nil {
			restored.Labels = map[string]string{}
		}
		restored.Labels[label], undone = value, true
	}
	for _, label := range []string{corev1.LabelHostname, corev1.LabelOSStable, corev1.LabelArchStable} {
		if value, had := old.Labels[label]; had && old.Status.NodeInfo.KubeletVersion != "" {
			restore(label, value)
		}
	}
	for beta, stable := range betaLabels {
		_, had := old.Labels[beta]
		_, has := written.Labels[beta]
		if value, ok := restored.Labels[stable]; ok && (had || has) {
			restore(beta, value)
		}
	}
	if undone {
		s.save(k, restored)
	}
}
