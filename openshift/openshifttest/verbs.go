package openshifttest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

func (s *store) handle(r request) (any, *apierrors.StatusError) {
	kind, modelled := kinds[r.resource]
	stored := s.objects[r.key]
	switch verb := r.verb(); {
	case !modelled || r.group != kind.version.Group || !slices.Contains([]string{"", "status", "approval", "eviction"}, r.subresource):
		return nil, refusal(http.StatusNotFound, "the server could not find the requested resource")
	case r.URL.Query().Has("dryRun"):
		return nil, apierrors.NewBadRequest("openshifttest does not model dry runs")
	case verb == "watch":
		return s.watch(r)
	case verb == "list":
		return s.list(r)
	case verb == "create" && r.name == "":
		return s.create(r)
	case stored == nil:
		return nil, apierrors.NewNotFound(r.groupResource(), r.name)
	case verb == "get":
		return stored, nil
	case verb == "update", verb == "patch":
		return s.update(r, stored)
	case verb == "delete":
		return s.delete(r, stored)
	case r.operation() == "create pods/eviction":
		return s.evict(r, stored.(*corev1.Pod))
	default:
		return nil, apierrors.NewMethodNotSupported(r.groupResource(), verb)
	}
}

func decode(body []byte, into any) *apierrors.StatusError {
	if err := json.Unmarshal(body, into); err != nil {
		return apierrors.NewBadRequest(err.Error())
	}
	return nil
}

func (s *store) create(r request) (any, *apierrors.StatusError) {
	o := kinds[r.resource].new()
	if failure := decode(r.body, o); failure != nil {
		return nil, failure
	}
	r.name = o.GetName()
	o.SetUID("")
	setDefaults(o)
	if failure := admit(r, nil, o); failure != nil {
		return nil, failure
	}
	if s.objects[r.key] != nil {
		return nil, apierrors.NewAlreadyExists(r.groupResource(), r.name)
	}
	s.save(r.key, o)
	return o, nil
}

func (s *store) update(r request, stored object) (any, *apierrors.StatusError) {
	var old, given map[string]any
	if failure := decode(r.body, &given); failure != nil {
		return nil, failure
	}
	_ = decode(encode(stored), &old)
	if r.Method == http.MethodPatch {
		if r.Header.Get("Content-Type") != string(types.MergePatchType) {
			return nil, refusal(http.StatusUnsupportedMediaType, "openshifttest models only JSON merge patches")
		}
		given = mergePatch(old, given)
	}
	// An object and its subresources each ignore the other's half.
	if ignored := map[bool]string{true: "status", false: "spec"}[r.subresource == ""]; given != nil {
		given[ignored] = old[ignored]
	}

	next := kinds[r.resource].new()
	if failure := decode(encode(given), next); failure != nil {
		return nil, failure
	}
	if version := next.GetResourceVersion(); version != "" && version != stored.GetResourceVersion() {
		return nil, apierrors.NewConflict(r.groupResource(), r.name,
			errors.New("the object has been modified; please apply your changes to the latest version and try again"))
	}
	keepIdentity(next, stored)
	setDefaults(next)
	if failure := admit(r, stored, next); failure != nil {
		return nil, failure
	}
	if !bytes.Equal(encode(next), encode(stored)) {
		s.save(r.key, next)
	}
	if node, ok := s.objects[r.key].(*corev1.Node); ok {
		s.restoreLabels(r.key, stored.(*corev1.Node), node)
	}
	return next, nil
}

// keepIdentity restores what only the server writes.
func keepIdentity(next, stored object) {
	next.GetObjectKind().SetGroupVersionKind(stored.GetObjectKind().GroupVersionKind())
	next.SetName(stored.GetName())
	next.SetUID(stored.GetUID())
	next.SetResourceVersion(stored.GetResourceVersion())
	next.SetCreationTimestamp(stored.GetCreationTimestamp())
	next.SetDeletionTimestamp(stored.GetDeletionTimestamp())
	next.SetDeletionGracePeriodSeconds(stored.GetDeletionGracePeriodSeconds())
}

// mergePatch applies RFC 7386 to a copy of target.
func mergePatch(target, patch map[string]any) map[string]any {
	merged := map[string]any{}
	maps.Copy(merged, target)
	for name, value := range patch {
		switch value := value.(type) {
		case nil:
			delete(merged, name)
		case map[string]any:
			inner, _ := merged[name].(map[string]any)
			merged[name] = mergePatch(inner, value)
		default:
			merged[name] = value
		}
	}
	return merged
}

func (s *store) delete(r request, stored object) (any, *apierrors.StatusError) {
	var options metav1.DeleteOptions
	if len(r.body) > 0 {
		if failure := decode(r.body, &options); failure != nil {
			return nil, failure
		}
	}
	return s.remove(r.key, stored, options)
}

func (s *store) remove(k key, stored object, options metav1.DeleteOptions) (any, *apierrors.StatusError) {
	if wanted := options.Preconditions; wanted != nil && wanted.UID != nil && *wanted.UID != stored.GetUID() {
		return nil, apierrors.NewConflict(k.groupResource(), k.name, errors.New("the UID in the precondition does not match"))
	}
	if wanted := options.Preconditions; wanted != nil && wanted.ResourceVersion != nil && *wanted.ResourceVersion != stored.GetResourceVersion() {
		return nil, apierrors.NewConflict(k.groupResource(), k.name, errors.New("the resource version in the precondition does not match"))
	}
	next := stored.DeepCopyObject().(object)
	next.SetDeletionTimestamp(cmp.Or(stored.GetDeletionTimestamp(), new(metav1.Now().Rfc3339Copy())))
	if pod, ok := next.(*corev1.Pod); ok {
		startTermination(pod, options)
	}
	s.save(k, next)
	return metav1.Status{TypeMeta: metav1.TypeMeta{Kind: "Status", APIVersion: "v1"}, Status: metav1.StatusSuccess}, nil
}
