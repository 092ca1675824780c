package openshift

import (
	"context"
	"net/http"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/converge"
	"github.com/ensure/ensure/internal/diff"
	"github.com/ensure/ensure/openshift/internal/kube"
)

// nodePatch is a JSON merge patch. Only this kind of patch replaces a list as it is given. The server
// refuses the patch if anyone has written to the node since its resource version was read.
type nodePatch struct {
	Metadata struct {
		ResourceVersion string   `json:"resourceVersion"`
		Labels          mapPatch `json:"labels,omitempty"`
		Annotations     mapPatch `json:"annotations,omitempty"`
	} `json:"metadata"`
	Spec struct {
		Taints        []any    `json:"taints,omitzero"`
		Unschedulable *bool    `json:"unschedulable,omitempty"`
		PodCIDR       string   `json:"podCIDR,omitempty"`
		PodCIDRs      []string `json:"podCIDRs,omitempty"`
		ProviderID    string   `json:"providerID,omitempty"`
	} `json:"spec,omitzero"`
	Status struct {
		Addresses   []any    `json:"addresses,omitzero"`
		Capacity    mapPatch `json:"capacity,omitempty"`
		Allocatable mapPatch `json:"allocatable,omitempty"`
	} `json:"status,omitzero"`
}

// mapPatch deletes the keys whose value is nil.
type mapPatch map[string]*string

func newMapPatch(live, next map[string]string) mapPatch {
	patch := mapPatch{}
	for _, change := range diff.Texts(live, next) {
		if patch[change.Path] = &change.After; change.Action == ensure.Removed {
			patch[change.Path] = nil
		}
	}
	return patch
}

// listPatch returns the whole of a list. If an item is in live too, edit builds the item from the
// server's JSON, which keeps any fields that the Go type lacks.
func listPatch[T any](live, next []T, raw []kube.Object, same func(a, b T) bool, edit func(kube.Object, T) kube.Object) []any {
	items := make([]any, len(next))
	for i, item := range next {
		items[i] = item
		if at := slices.IndexFunc(live, func(other T) bool { return same(item, other) }); at >= 0 && at < len(raw) {
			items[i] = edit(raw[at], item)
		}
	}
	return items
}

func sameTaints(a, b []corev1.Taint) bool {
	return slices.EqualFunc(a, b, func(a, b corev1.Taint) bool { return a.ToString() == b.ToString() })
}

// specPatch returns the patch for the node itself. raw is the JSON of live, and is needed only if the taints change.
func specPatch(live, next *corev1.Node, raw kube.Object) (patch nodePatch) {
	patch.Metadata.Labels = newMapPatch(live.Labels, next.Labels)
	patch.Metadata.Annotations = newMapPatch(live.Annotations, next.Annotations)
	if !sameTaints(live.Spec.Taints, next.Spec.Taints) {
		patch.Spec.Taints = listPatch(live.Spec.Taints, next.Spec.Taints, raw.Member("spec").Items("taints"),
			func(a, b corev1.Taint) bool { return a.MatchTaint(&b) },
			func(stored kube.Object, taint corev1.Taint) kube.Object {
				if taint.Value == "" {
					return stored.Without("value")
				}
				return stored.With("value", taint.Value)
			})
	}
	if live.Spec.Unschedulable != next.Spec.Unschedulable {
		patch.Spec.Unschedulable = &next.Spec.Unschedulable
	}
	if len(live.Spec.PodCIDRs) == 0 {
		patch.Spec.PodCIDR, patch.Spec.PodCIDRs = next.Spec.PodCIDR, next.Spec.PodCIDRs
	}
	if live.Spec.ProviderID == "" {
		patch.Spec.ProviderID = next.Spec.ProviderID
	}
	return patch
}

func statusPatch(live, next *corev1.Node, raw kube.Object) (patch nodePatch) {
	if !slices.Equal(live.Status.Addresses, next.Status.Addresses) {
		patch.Status.Addresses = listPatch(live.Status.Addresses, next.Status.Addresses, raw.Member("status").Items("addresses"),
			func(a, b corev1.NodeAddress) bool { return a == b },
			func(stored kube.Object, _ corev1.NodeAddress) kube.Object { return stored })
	}
	patch.Status.Capacity = newMapPatch(quantityTexts(live.Status.Capacity), quantityTexts(next.Status.Capacity))
	patch.Status.Allocatable = newMapPatch(quantityTexts(live.Status.Allocatable), quantityTexts(next.Status.Allocatable))
	return patch
}

// patchNode patches the node, or a subresource, unless the node has changed since live was read.
// After a success it returns the node as stored.
func (s *session) patchNode(ctx context.Context, live *corev1.Node, subresource string, patch nodePatch) (*corev1.Node, converge.Outcome) {
	patch.Metadata.ResourceVersion = live.ResourceVersion
	stored, target := new(corev1.Node), nodeTarget(live.Name)
	target.Subresource = subresource
	return stored, s.api.Write(ctx, http.MethodPatch, target, patch, stored)
}
