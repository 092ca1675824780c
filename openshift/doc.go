// Package openshift takes a node from registration to retirement, under the contract of package
// [github.com/ensure/ensure]. It calls the Kubernetes API directly, so it needs no oc, and works on
// other Kubernetes clusters too.
//
// A node has other owners: its kubelet, controllers and operators. The package keeps their labels, annotations
// and taints, and does not write the fields that a kubelet reports.
//
// [EnsureMaintained] takes many nodes through a drain, your work and a reboot, a few at a time. Waits follow watches,
// and poll if the caller may not watch.
//
// Every function lower-cases node names, as the kubelet does.
//
// Package [github.com/ensure/ensure/openshift/openshifttest] has an in-memory API server for tests.
package openshift
