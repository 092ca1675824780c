package openshift

import (
	"cmp"
	"net/netip"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/diff"
	"github.com/ensure/ensure/internal/errs"
)

// edited returns a copy of live with all that the spec asks for. Both the report and the patches
// are computed from the two nodes, so they cannot disagree.
func edited(live *corev1.Node, spec NodeSpec, r resources) (*corev1.Node, error) {
	next := live.DeepCopy()
	next.Labels, _ = diff.Labels("", live.Labels, spec.Labels, spec.RemoveLabels)
	next.Annotations, _ = diff.Labels("", live.Annotations, spec.Annotations, spec.RemoveAnnotations)
	next.Spec.Taints = spec.mergeTaints(next.Spec.Taints)
	if spec.Unschedulable != nil {
		next.Spec.Unschedulable = *spec.Unschedulable
	}
	next.Status.Addresses = spec.mergeAddresses(next.Status.Addresses)
	r.apply(&next.Status)
	if err := apivalidation.ValidateAnnotationsSize(next.Annotations); err != nil {
		return next, errs.Invalid("annotations", "too large together with those that the node has: %w", err)
	}
	return next, setOnce(&next.Spec, spec)
}

// setOnce fills in the fields that the server lets change only from empty.
func setOnce(live *corev1.NodeSpec, want NodeSpec) error {
	const advice = "the node would have to be removed and registered again"
	var problems errs.Problems
	if live.ProviderID = cmp.Or(live.ProviderID, want.ProviderID); want.ProviderID != "" && want.ProviderID != live.ProviderID {
		problems.Add("providerID", "the node has %q, not %q: %s", live.ProviderID, want.ProviderID, advice)
	}
	samePrefix := func(a, b string) bool {
		first, _ := netip.ParsePrefix(a)
		second, _ := netip.ParsePrefix(b)
		return first.Masked() == second.Masked()
	}
	switch {
	case len(live.PodCIDRs) == 0 && len(want.PodCIDRs) > 0:
		live.PodCIDR, live.PodCIDRs = want.PodCIDRs[0], slices.Clone(want.PodCIDRs)
	case want.PodCIDRs != nil && !slices.EqualFunc(live.PodCIDRs, want.PodCIDRs, samePrefix):
		problems.Add("podCIDRs", "the node has %v, not %v: %s", live.PodCIDRs, want.PodCIDRs, advice)
	}
	return problems.ErrAs(errs.Immutable)
}

func taintName(taint corev1.Taint) string { return taint.Key + ":" + string(taint.Effect) }

// selects matches the taints with the wanted key and effect, or with any effect if the wanted taint has none.
func selects(wanted corev1.Taint) func(corev1.Taint) bool {
	return func(t corev1.Taint) bool {
		return t.Key == wanted.Key && (wanted.Effect == "" || t.Effect == wanted.Effect)
	}
}

func (s NodeSpec) removesTaint(taint corev1.Taint) bool {
	return slices.ContainsFunc(s.RemoveTaints, func(removed corev1.Taint) bool { return selects(removed)(taint) })
}

// mergeTaints edits the list in place, and keeps each taint's position and time.
func (s NodeSpec) mergeTaints(taints []corev1.Taint) []corev1.Taint {
	taints = slices.DeleteFunc(taints, s.removesTaint)
	for _, wanted := range s.Taints {
		if i := slices.IndexFunc(taints, selects(wanted)); i >= 0 {
			taints[i].Value = wanted.Value
		} else {
			taints = append(taints, corev1.Taint{Key: wanted.Key, Value: wanted.Value, Effect: wanted.Effect})
		}
	}
	return taints
}

func internalIP(ip netip.Addr) corev1.NodeAddress {
	return corev1.NodeAddress{Type: corev1.NodeInternalIP, Address: ip.String()}
}

func canonicalAddress(a corev1.NodeAddress) corev1.NodeAddress {
	return corev1.NodeAddress{Type: a.Type, Address: canonicalHost(a.Address)}
}

// mergeAddresses edits the list in place.
func (s NodeSpec) mergeAddresses(addresses []corev1.NodeAddress) []corev1.NodeAddress {
	same := func(a, b corev1.NodeAddress) bool { return canonicalAddress(a) == canonicalAddress(b) }
	if s.Addresses != nil && !slices.EqualFunc(addresses, s.Addresses, same) {
		return slices.Clone(s.Addresses)
	}
	ip, set := parseIP(s.HostIP)
	if !set || slices.ContainsFunc(addresses, func(a corev1.NodeAddress) bool { return same(a, internalIP(ip)) }) {
		return addresses
	}
	i := slices.IndexFunc(addresses, func(a corev1.NodeAddress) bool {
		other, ok := parseIP(a.Address)
		return a.Type == corev1.NodeInternalIP && (!ok || other.Is4() == ip.Is4())
	})
	if i < 0 {
		return append(addresses, internalIP(ip))
	}
	addresses[i] = internalIP(ip)
	return addresses
}

// specChanges returns what a write to the node itself changes.
func specChanges(live, next *corev1.Node) []ensure.Change {
	return diff.Texts(specTexts(live), specTexts(next))
}

// statusChanges returns what a write to the node's status changes.
func statusChanges(live, next *corev1.Node) []ensure.Change {
	return diff.Texts(statusTexts(live), statusTexts(next))
}

// unmet returns the changes that the node does not show, each with the node's own value as Before.
func unmet(node *corev1.Node, changes []ensure.Change) (missing []ensure.Change) {
	texts := diff.Overlay(specTexts(node), statusTexts(node))
	for _, change := range changes {
		if text, has := texts[change.Path]; has == (change.Action == ensure.Removed) || text != change.After {
			change.Before = text
			missing = append(missing, change)
		}
	}
	return missing
}

func specTexts(node *corev1.Node) map[string]string {
	texts := map[string]string{"unschedulable": strconv.FormatBool(node.Spec.Unschedulable)}
	addAll(texts, "labels", node.Labels)
	addAll(texts, "annotations", node.Annotations)
	for _, taint := range node.Spec.Taints {
		texts["taints["+taintName(taint)+"]"] = taint.Value
	}
	if len(node.Spec.PodCIDRs) > 0 {
		texts["podCIDRs"] = diff.List(node.Spec.PodCIDRs)
	}
	if node.Spec.ProviderID != "" {
		texts["providerID"] = node.Spec.ProviderID
	}
	return texts
}

func statusTexts(node *corev1.Node) map[string]string {
	texts := map[string]string{}
	addAll(texts, "capacity", quantityTexts(node.Status.Capacity))
	addAll(texts, "allocatable", quantityTexts(node.Status.Allocatable))
	var addresses []string
	for _, address := range node.Status.Addresses {
		addresses = append(addresses, string(address.Type)+" "+address.Address)
	}
	if len(addresses) > 0 {
		texts["addresses"] = diff.List(addresses)
	}
	for _, condition := range node.Status.Conditions {
		texts["conditions["+string(condition.Type)+"]"] = string(condition.Status)
	}
	return texts
}

func addAll(texts map[string]string, path string, entries map[string]string) {
	for key, value := range entries {
		texts[path+"["+key+"]"] = value
	}
}
