package openshift

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/ensure/ensure/internal/datafile"
	"github.com/ensure/ensure/internal/errs"
)

// ParseResources reads JSON or YAML such as {"capacity": {"cpu": 1, "memory": "1Gi"}}, which may have
// "allocatable" too. It returns a spec with only Capacity and Allocatable set. Numbers are kept as they were typed.
//
// UTF-16 and byte order marks are understood. The error matches [ensure.ErrInvalid] if a key is unknown
// or repeated, a quantity is malformed, or the data is over 1 MiB.
func ParseResources(data []byte) (NodeSpec, error) {
	const name = "openshift node resources"
	file, err := datafile.Read[struct{ Capacity, Allocatable map[string]string }](data)
	if err != nil {
		return NodeSpec{}, errs.About(name, err)
	}
	var problems errs.Problems
	spec := NodeSpec{Capacity: file.Capacity, Allocatable: file.Allocatable}
	parseResources(&problems, spec)
	if err := problems.Err(); err != nil {
		return NodeSpec{}, errs.About(name, err)
	}
	return spec, nil
}

// resources are the quantities that a spec gives.
type resources struct {
	capacity, allocatable corev1.ResourceList
	remove                []string
}

func parseResources(problems *errs.Problems, spec NodeSpec) resources {
	r := resources{capacity: corev1.ResourceList{}, allocatable: corev1.ResourceList{}, remove: spec.RemoveResources}
	add := func(list corev1.ResourceList, field, name, text string) {
		quantity, problem := parseQuantity(name, text)
		switch _, repeated := list[corev1.ResourceName(name)]; {
		case !validKey(name):
			problems.Add(field, "a resource's name must be %s", keyForm)
		case problem != "":
			problems.Add(field, "%q %s", text, problem)
		case repeated:
			problems.Add(field, "the resource is given twice; set it either in Capacity or in its own field, CPU or Memory")
		case slices.Contains(r.remove, name):
			problems.Add(field, "the resource is in RemoveResources too")
		}
		list[corev1.ResourceName(name)] = quantity
	}
	if spec.CPU != "" {
		add(r.capacity, "cpu", "cpu", spec.CPU)
	}
	if spec.Memory != "" {
		add(r.capacity, "memory", "memory", spec.Memory)
	}
	for _, name := range sortedKeys(spec.Capacity) {
		add(r.capacity, "capacity["+name+"]", name, spec.Capacity[name])
	}
	for _, name := range sortedKeys(spec.Allocatable) {
		add(r.allocatable, "allocatable["+name+"]", name, spec.Allocatable[name])
	}
	return r
}

// quantityForm limits the number of digits, as arithmetic on 1e999999999 would not end. It also demands
// at least one digit, as Kubernetes reads "Gi" as zero.
var quantityForm = regexp.MustCompile(`^[+-]?(\d{1,20}(\.\d{0,20})?|\.\d{1,20})([eE][+-]?\d{1,2}|[KMGTPE]i|[numkMGTPE])?$`)

// parseQuantity returns the quantity as the server would store it, or what is wrong with it.
func parseQuantity(name, text string) (quantity resource.Quantity, problem string) {
	const notQuantity = `is not a quantity such as "2", "500m", "1073741824", "1G" or "1Gi"`
	if text = strings.TrimSpace(text); !quantityForm.MatchString(text) {
		return quantity, notQuantity
	}
	quantity, err := resource.ParseQuantity(text)
	quantity.RoundUp(resource.Milli)
	inBytes := name == "memory" || name == "ephemeral-storage" || strings.HasPrefix(name, corev1.ResourceHugePagesPrefix)
	switch whole := quantity.DeepCopy(); {
	case err != nil:
		return quantity, notQuantity
	case quantity.Sign() < 0:
		return quantity, "is negative"
	// The server itself spells a fraction of a byte in thousandths: 0.1Gi is 107374182400m.
	case inBytes && strings.HasSuffix(text, "m") && quantity.Sign() > 0 && quantity.CmpInt64(1<<20) < 0:
		return quantity, "is in thousandths of a byte; did you mean " + strings.TrimSuffix(text, "m") + "Mi?"
	case (name == "pods" || extended(corev1.ResourceName(name))) && !whole.RoundUp(0):
		return quantity, "must be a whole number"
	default:
		return quantity, ""
	}
}

// extended reports whether Kubernetes calls a resource extended, and so counts it in whole numbers.
func extended(name corev1.ResourceName) bool {
	text := string(name)
	return strings.Contains(text, "/") && !strings.Contains(text, corev1.ResourceDefaultNamespacePrefix) &&
		!strings.HasPrefix(text, corev1.DefaultResourceRequestsPrefix)
}

// apply edits status. A quantity that is only spelled differently stays as it is.
func (r resources) apply(status *corev1.NodeStatus) {
	changed := differing(status.Capacity, r.capacity)
	status.Capacity = overlaid(status.Capacity, changed)
	// The server copies capacity to allocatable only while that is empty.
	status.Allocatable = overlaid(status.Allocatable, differing(status.Allocatable, overlaid(changed, r.allocatable)))
	for _, name := range r.remove {
		delete(status.Capacity, corev1.ResourceName(name))
		delete(status.Allocatable, corev1.ResourceName(name))
	}
	if len(status.Allocatable) == 0 {
		status.Allocatable = status.Capacity.DeepCopy()
	}
}

// differing returns the wanted quantities that live does not have.
func differing(live, want corev1.ResourceList) corev1.ResourceList {
	want = want.DeepCopy()
	maps.DeleteFunc(want, func(name corev1.ResourceName, quantity resource.Quantity) bool {
		has, ok := live[name]
		return ok && has.Cmp(quantity) == 0
	})
	return want
}

func overlaid(under, over corev1.ResourceList) corev1.ResourceList {
	both := corev1.ResourceList{}
	maps.Copy(both, under)
	maps.Copy(both, over)
	return both
}

func quantityTexts(list corev1.ResourceList) map[string]string {
	texts := make(map[string]string, len(list))
	for name, quantity := range list {
		texts[string(name)] = quantity.String()
	}
	return texts
}
