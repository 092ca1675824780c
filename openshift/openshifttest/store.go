package openshifttest

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	certificatesv1 "k8s.io/api/certificates/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

type object interface {
	metav1.Object
	runtime.Object
}

type key struct{ resource, namespace, name string }

func (k key) groupResource() schema.GroupResource {
	return schema.GroupResource{Group: kinds[k.resource].version.Group, Resource: k.resource}
}

// kind is a resource that is modelled.
type kind struct {
	version    schema.GroupVersion
	goType     reflect.Type
	namespaced bool
}

var kinds = map[string]kind{
	"nodes":                      {corev1.SchemeGroupVersion, reflect.TypeFor[corev1.Node](), false},
	"pods":                       {corev1.SchemeGroupVersion, reflect.TypeFor[corev1.Pod](), true},
	"leases":                     {coordinationv1.SchemeGroupVersion, reflect.TypeFor[coordinationv1.Lease](), true},
	"daemonsets":                 {appsv1.SchemeGroupVersion, reflect.TypeFor[appsv1.DaemonSet](), true},
	"poddisruptionbudgets":       {policyv1.SchemeGroupVersion, reflect.TypeFor[policyv1.PodDisruptionBudget](), true},
	"certificatesigningrequests": {certificatesv1.SchemeGroupVersion, reflect.TypeFor[certificatesv1.CertificateSigningRequest](), false},
}

func (k kind) new() object { return reflect.New(k.goType).Interface().(object) }

// store holds objects that are never modified, only replaced.
type store struct {
	objects     map[key]object
	revision    int
	history     []change    // up to the present revision
	terminating map[key]int // the requests since each pod began to terminate
	guarded     map[key]int // the status with which a webhook denies each pod's eviction
}

// save gives the object its next version, or deletes the object once no grace period or finalizer holds it.
func (s *store) save(k key, o object) {
	s.revision++
	o.SetResourceVersion(strconv.Itoa(s.revision))
	o.SetNamespace(k.namespace)
	o.GetObjectKind().SetGroupVersionKind(kinds[k.resource].version.WithKind(kinds[k.resource].goType.Name()))
	if o.GetUID() == "" {
		o.SetUID(types.UID(fmt.Sprintf("00000000-0000-4000-8000-%012d", s.revision)))
	}
	if created := o.GetCreationTimestamp(); created.IsZero() {
		o.SetCreationTimestamp(metav1.Now().Rfc3339Copy())
	}
	before := s.objects[k]
	s.objects[k] = o

	delete(s.terminating, k)
	switch grace := o.GetDeletionGracePeriodSeconds(); {
	case o.GetDeletionTimestamp() == nil:
	case grace != nil && *grace > 0:
		s.terminating[k] = 0
	case len(o.GetFinalizers()) == 0:
		delete(s.objects, k)
	}
	s.remember(change{key: k, before: before, after: o, deleted: s.objects[k] == nil})
}

func (s *store) seed(given runtime.Object) error {
	for resource, kind := range kinds {
		if reflect.TypeOf(given) != reflect.PointerTo(kind.goType) {
			continue
		}
		o, ok := given.DeepCopyObject().(object)
		if !ok || o.GetName() == "" {
			return errors.New("openshifttest: an object needs a name")
		}
		k := key{resource: resource, name: o.GetName()}
		if kind.namespaced {
			k.namespace = cmp.Or(o.GetNamespace(), metav1.NamespaceDefault)
		}
		if old := s.objects[k]; old != nil && o.GetUID() == "" {
			o.SetUID(old.GetUID())
		}
		setDefaults(o)
		s.save(k, o)
		return nil
	}
	return fmt.Errorf("openshifttest does not model %T", given)
}

// all returns the objects of a resource, in one namespace if that is given.
func (s *store) all(resource, namespace string) []object {
	var found []object
	for k, o := range s.objects {
		if k.resource == resource && (namespace == "" || k.namespace == namespace) {
			found = append(found, o)
		}
	}
	slices.SortFunc(found, func(a, b object) int {
		return cmp.Or(cmp.Compare(a.GetNamespace(), b.GetNamespace()), cmp.Compare(a.GetName(), b.GetName()))
	})
	return found
}
