package openshifttest

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"maps"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
)

// selection is the objects that a list or a watch asks for.
type selection struct {
	resource, namespace string
	fields              fields.Selector
	labels              labels.Selector
}

func (r request) selection() (selection, *apierrors.StatusError) {
	byFields, fieldsErr := fields.ParseSelector(r.URL.Query().Get("fieldSelector"))
	byLabels, labelsErr := labels.Parse(r.URL.Query().Get("labelSelector"))
	if err := cmp.Or(fieldsErr, labelsErr); err != nil {
		return selection{}, apierrors.NewBadRequest(err.Error())
	}
	return selection{r.resource, r.namespace, byFields, byLabels}, nil
}

// includes accepts a nil object.
func (s selection) includes(k key, o object) bool {
	if o == nil || k.resource != s.resource || s.namespace != "" && k.namespace != s.namespace {
		return false
	}
	selectable := fields.Set{"metadata.name": k.name, "metadata.namespace": k.namespace}
	if pod, ok := o.(*corev1.Pod); ok {
		selectable["spec.nodeName"] = pod.Spec.NodeName
	}
	return s.fields.Matches(selectable) && s.labels.Matches(labels.Set(o.GetLabels()))
}

// cursor is what a continue token holds.
type cursor struct {
	Revision int
	After    string // the path of the previous page's last object
}

func pathOf(o object) string { return o.GetNamespace() + "/" + o.GetName() }

func (s *store) list(r request) (any, *apierrors.StatusError) {
	selected, failure := r.selection()
	if failure != nil {
		return nil, failure
	}
	at := cursor{Revision: s.revision}
	if token := r.URL.Query().Get("continue"); token != "" {
		if decoded, err := base64.RawURLEncoding.DecodeString(token); err != nil || json.Unmarshal(decoded, &at) != nil {
			return nil, apierrors.NewBadRequest("invalid continue token")
		}
	}
	items, remembered := s.selectedAt(selected, at.Revision)
	if !remembered {
		return nil, apierrors.NewResourceExpired("the continue token is too old for a consistent list")
	}

	items = slices.DeleteFunc(items, func(o object) bool { return pathOf(o) <= at.After })
	meta := metav1.ListMeta{ResourceVersion: strconv.Itoa(at.Revision)}
	if limit, _ := strconv.Atoi(r.URL.Query().Get("limit")); limit > 0 && len(items) > limit {
		items, at.After = items[:limit], pathOf(items[limit-1])
		meta.Continue = base64.RawURLEncoding.EncodeToString(encode(at))
	}
	kind := kinds[r.resource]
	return map[string]any{"apiVersion": kind.version.String(), "kind": kind.goType.Name() + "List", "metadata": meta, "items": items}, nil
}

// selectedAt returns the selected objects as they were at a revision, in the order of their paths.
func (s *store) selectedAt(selected selection, revision int) (items []object, remembered bool) {
	later, remembered := s.changesAfter(revision)
	objects := maps.Clone(s.objects)
	for _, c := range slices.Backward(later) {
		objects[c.key] = c.before
	}
	items = []object{}
	for k, o := range objects {
		if selected.includes(k, o) {
			items = append(items, o)
		}
	}
	slices.SortFunc(items, func(a, b object) int { return cmp.Compare(pathOf(a), pathOf(b)) })
	return items, remembered
}
