package openshift

import corev1 "k8s.io/api/core/v1"

// NodeSpec is the wanted state of a node. What is unset is left alone.
//
// Once a kubelet has reported, it owns the addresses, all of Allocatable, the capacity of every
// resource without a domain, the labels kubernetes.io/hostname, kubernetes.io/os and kubernetes.io/arch,
// the copies of the last two under beta.kubernetes.io, and the annotations that it sets. A difference in
// any of those is then a warning, and is not written.
type NodeSpec struct {
	// Name is required, and is usually the host's full name.
	Name string

	// MustExist leaves registration to the kubelet: a missing node is [ensure.ErrNotFound]. Set it on
	// OpenShift 4, which does not approve a kubelet's first certificate for a node that already exists.
	MustExist bool

	// HostIP is an InternalIP address. It takes the place of the first of its IP version.
	HostIP string
	// Addresses is the whole list, in which the first of each type is primary. Nil leaves it alone.
	Addresses []corev1.NodeAddress

	// CPU and Memory are capacities, as Kubernetes quantities: "2", "500m", "1073741824", "1Gi". For a
	// new node they default to this machine's logical CPUs and 80% of its memory.
	CPU, Memory string
	// Capacity holds that of any resource, such as "pods" or "example.com/gpu". Others are kept.
	Capacity map[string]string
	// Allocatable is the part that pods may use. Where it is not given, it follows a change of capacity.
	Allocatable map[string]string
	// RemoveResources names resources to delete from both.
	RemoveResources []string

	// Labels are merged with those that the node has.
	Labels map[string]string
	// RemoveLabels names labels to delete.
	RemoveLabels []string
	// Annotations are merged too.
	Annotations map[string]string
	// RemoveAnnotations names annotations to delete.
	RemoveAnnotations []string

	// Taints are merged too, by key and effect. One with NoExecute evicts the pods that do not tolerate it.
	Taints []corev1.Taint
	// RemoveTaints names taints to delete, by key and effect. Without an effect, all of that key go.
	RemoveTaints []corev1.Taint

	// Unschedulable cordons or uncordons the node.
	Unschedulable *bool

	// PodCIDRs holds a prefix for each IP version. Once set, a difference is [ensure.ErrImmutable].
	PodCIDRs []string
	// ProviderID is the cloud's name for the machine. Once set, a difference is [ensure.ErrImmutable].
	ProviderID string
}
