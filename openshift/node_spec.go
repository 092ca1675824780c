package openshift

import corev1 "k8s.io/api/core/v1"

// NodeSpec is the wanted state of a node. Fields that are unset are left alone.
//
// Once a kubelet has reported for the node, the kubelet owns the addresses, all of Allocatable, the capacity of
// every resource whose name has no domain, the labels kubernetes.io/hostname, kubernetes.io/os and
// kubernetes.io/arch, the os and arch labels under beta.kubernetes.io, and the annotations that the kubelet sets.
// A difference in any of these is then reported as a warning, and is not written.
type NodeSpec struct {
	// Name is required, and is usually the host's full name.
	Name string

	// MustExist leaves registration to the kubelet: a missing node is [ensure.ErrNotFound]. Set MustExist on
	// OpenShift 4, which does not approve a kubelet's first certificate for a node that already exists.
	MustExist bool

	// HostIP is an InternalIP address. It replaces the node's first InternalIP address of the same IP version.
	HostIP string
	// Addresses is the node's whole list of addresses. The first address of each type is the primary address.
	// Nil leaves the list alone.
	Addresses []corev1.NodeAddress

	// CPU and Memory are capacities, as Kubernetes quantities: "2", "500m", "1073741824", "1Gi". For a new
	// node they default to the logical CPUs, and 80% of the memory, of the machine that runs your program.
	CPU, Memory string
	// Capacity sets the capacity of any resource, such as "pods" or "example.com/gpu". Other resources are kept.
	Capacity map[string]string
	// Allocatable is the part of the capacity that pods may use. When the call changes the capacity of a
	// resource that Allocatable does not name, the resource's allocatable amount becomes the new capacity.
	Allocatable map[string]string
	// RemoveResources names resources to delete from both the capacity and the allocatable amounts.
	RemoveResources []string

	// Labels are merged with the node's labels.
	Labels map[string]string
	// RemoveLabels names labels to delete.
	RemoveLabels []string
	// Annotations are merged with the node's annotations.
	Annotations map[string]string
	// RemoveAnnotations names annotations to delete.
	RemoveAnnotations []string

	// Taints are merged with the node's taints, by key and effect. A taint with the effect NoExecute evicts
	// the pods that do not tolerate it.
	Taints []corev1.Taint
	// RemoveTaints names taints to delete, by key and effect. An entry without an effect deletes every
	// taint with its key.
	RemoveTaints []corev1.Taint

	// Unschedulable cordons the node if true, and uncordons the node if false.
	Unschedulable *bool

	// PodCIDRs holds up to one prefix for each IP version. If the node has other prefixes already, the error
	// matches [ensure.ErrImmutable].
	PodCIDRs []string
	// ProviderID is the cloud's name for the machine. If the node has another provider ID already, the error
	// matches [ensure.ErrImmutable].
	ProviderID string
}
