package openshifttest

import (
	"net/netip"
	"slices"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1validation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

func setDefaults(o object) {
	node, ok := o.(*corev1.Node)
	if !ok {
		return
	}
	for _, list := range []corev1.ResourceList{node.Status.Capacity, node.Status.Allocatable} {
		for name, quantity := range list {
			quantity.RoundUp(resource.Milli)
			list[name] = resource.MustParse(resource.NewDecimalQuantity(*quantity.AsDec(), quantity.Format).String())
		}
	}
	if len(node.Status.Allocatable) == 0 {
		node.Status.Allocatable = node.Status.Capacity.DeepCopy()
	}
	// The singular field wins where the two disagree.
	if spec := &node.Spec; spec.PodCIDR != "" && (len(spec.PodCIDRs) == 0 || spec.PodCIDRs[0] != spec.PodCIDR) {
		spec.PodCIDRs = []string{spec.PodCIDR}
	} else if len(spec.PodCIDRs) > 0 {
		spec.PodCIDR = spec.PodCIDRs[0]
	}
}

// admit checks an object and makes the server's own changes to it. For a new object, stored is nil.
func admit(r request, stored, next object) *apierrors.StatusError {
	metadata := field.NewPath("metadata")
	problems := metav1validation.ValidateLabels(next.GetLabels(), metadata.Child("labels"))
	for _, problem := range apivalidation.NameIsDNSSubdomain(next.GetName(), false) {
		problems = append(problems, field.Invalid(metadata.Child("name"), next.GetName(), problem))
	}
	switch next := next.(type) {
	case *corev1.Node:
		old, _ := stored.(*corev1.Node)
		problems = append(problems, admitNode(r, old, next)...)
	case *corev1.Pod:
		if stored == nil {
			next.Status = corev1.PodStatus{Phase: corev1.PodPending}
		}
	case *certificatesv1.CertificateSigningRequest:
		old, _ := stored.(*certificatesv1.CertificateSigningRequest)
		problems = append(problems, admitCertificateRequest(r, old, next)...)
	}
	if len(problems) == 0 {
		return nil
	}
	return apierrors.NewInvalid(schema.GroupKind{Kind: kinds[r.resource].goType.Name()}, next.GetName(), problems)
}

func admitNode(r request, old, next *corev1.Node) (problems field.ErrorList) {
	for i, taint := range next.Spec.Taints {
		if taint.Effect == "" || slices.ContainsFunc(next.Spec.Taints[:i], func(t corev1.Taint) bool { return t.MatchTaint(&taint) }) {
			problems = append(problems, field.Invalid(field.NewPath("metadata", "taints").Index(i), taint.Key, "taints must be unique by key and effect pair"))
		}
	}
	for _, text := range next.Spec.PodCIDRs {
		if prefix, err := netip.ParsePrefix(text); err == nil && prefix != prefix.Masked() {
			r.warn("spec.podCIDRs: CIDR value " + text + " is ambiguous in this context")
		}
	}
	if old == nil {
		notReady := corev1.Taint{Key: corev1.TaintNodeNotReady, Effect: corev1.TaintEffectNoSchedule}
		if !slices.Contains(next.Spec.Taints, notReady) {
			next.Spec.Taints = append(next.Spec.Taints, notReady)
		}
		return problems
	}

	for i, address := range next.Status.Addresses {
		if slices.Contains(next.Status.Addresses[:i], address) {
			problems = append(problems, field.Duplicate(field.NewPath("status", "addresses").Index(i), address))
		}
	}
	if len(old.Spec.PodCIDRs) > 0 && !slices.Equal(old.Spec.PodCIDRs, next.Spec.PodCIDRs) {
		problems = append(problems, field.Forbidden(field.NewPath("spec", "podCIDRs"), `node updates may not change podCIDR except from "" to valid`))
	}
	if old.Spec.ProviderID != "" && old.Spec.ProviderID != next.Spec.ProviderID {
		problems = append(problems, field.Forbidden(field.NewPath("spec", "providerID"), `node updates may not change providerID except from "" to valid`))
	}
	return problems
}

func admitCertificateRequest(r request, old, next *certificatesv1.CertificateSigningRequest) field.ErrorList {
	if old == nil {
		next.Spec.Username, next.Spec.Groups = r.user()
		next.Status = certificatesv1.CertificateSigningRequestStatus{}
		return nil
	}
	next.Spec = old.Spec
	decisions := func(csr *certificatesv1.CertificateSigningRequest) int {
		return len(slices.DeleteFunc(slices.Clone(csr.Status.Conditions), func(c certificatesv1.CertificateSigningRequestCondition) bool {
			return c.Type != certificatesv1.CertificateApproved && c.Type != certificatesv1.CertificateDenied
		}))
	}
	if decisions(next) > 1 || decisions(next) != decisions(old) && r.subresource != "approval" {
		return field.ErrorList{field.Forbidden(field.NewPath("status", "conditions"), "a request is approved or denied once, through its approval")}
	}
	return nil
}
