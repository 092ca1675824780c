package openshift

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// OpenShift's controllers mark the nodes that they manage, so a warning needs no further request or right.
const (
	machineAnnotation    = "machine.openshift.io/machine"
	clusterAPIAnnotation = "cluster.x-k8s.io/machine" // hosted control planes use Cluster API's Machines
	machineConfigPrefix  = "machineconfiguration.openshift.io/"
)

// hazards says what a call risks on a node that OpenShift's controllers manage. An empty text gives no warning.
type hazards struct{ machine, update, controlPlane, singleNode string }

const (
	hazardOfHealthCheck = "a MachineHealthCheck may replace the host if the node stays down"
	hazardOfLockOut     = "evicting the node's pods stops the OAuth server, which can lock you out; use a kubeconfig with a client certificate"
	hazardOfUncordon    = "the machine-config operator reboots the node and then uncordons it, even if you cordoned it"
)

var (
	drainHazards = hazards{
		machine:      hazardOfHealthCheck,
		update:       hazardOfUncordon,
		controlPlane: "drain control-plane nodes one at a time, and set Force for their guard pods, which have no owner; if this is the only node, " + hazardOfLockOut,
		singleNode:   hazardOfLockOut + ", and set Force for its guard pods",
	}
	removalHazards = hazards{
		machine:      "deleting the node leaves the host running, and a MachineHealthCheck treats the Machine as unhealthy; scale its MachineSet or delete the Machine instead",
		update:       "the machine-config operator may reboot the host, whose kubelet then registers the node again",
		controlPlane: "deleting the node does not remove its etcd member, so check the quorum first; a drain needs Force for its guard pods",
		singleNode:   hazardOfLockOut,
	}
)

// waitHazards returns the hazards of WaitForNode. Most hazards end when the wait is over.
func waitHazards(over bool) hazards {
	h := hazards{update: "the machine-config operator may still reboot the node, even if it is Ready now"}
	if !over {
		h.machine = hazardOfHealthCheck
		h.controlPlane = "keep the other control-plane nodes up until this node is back"
		h.singleNode = "the API server is unavailable while the node is down"
	}
	return h
}

// editHazards returns the hazards of changing a node from live to next.
func editHazards(live, next *corev1.Node) hazards {
	h := hazards{update: hazardOfUncordon}
	if live.Spec.Unschedulable && !next.Spec.Unschedulable {
		h.update = "the machine-config operator does not cordon again, so this uncordon lets pods onto a node that is about to reboot"
	}
	if !maps.Equal(live.Labels, next.Labels) || !sameTaints(live.Spec.Taints, next.Spec.Taints) {
		h.machine = "OpenShift restores the labels and taints that the Machine lists, and a replacement host gets only the Machine's; to make the change last, make it in the MachineSet"
	}
	newTaint := slices.ContainsFunc(next.Spec.Taints, func(t corev1.Taint) bool { return !slices.ContainsFunc(live.Spec.Taints, selects(t)) })
	if newTaint || next.Spec.Unschedulable && !live.Spec.Unschedulable {
		h.controlPlane = "cordon or taint only one control-plane node at a time"
		h.singleNode = "the pods that can no longer be scheduled on the node have nowhere else to run"
	}
	return h
}

// on returns a warning for each hazard that applies to the node.
func (h hazards) on(node *corev1.Node) (warnings []string) {
	warn := func(fact, hazard string) {
		if hazard != "" {
			warnings = append(warnings, fact+": "+hazard)
		}
	}
	if machine := cmp.Or(node.Annotations[machineAnnotation], node.Annotations[clusterAPIAnnotation]); machine != "" {
		warn("the Machine "+machine+" backs the node", h.machine)
	}
	if update := machineConfigUpdate(node); update != "" {
		warn(update, h.update)
	}
	// Nodes that were added to a single-node cluster have its topology annotation too, and another role.
	switch controlPlane := isControlPlane(node); {
	case node.Annotations[machineConfigPrefix+"controlPlaneTopology"] == "SingleReplica" && (controlPlane || len(rolesOf(node)) == 0):
		warn("the node is the control plane of a single-node cluster", h.singleNode)
	case controlPlane:
		warn("this is a control-plane node", h.controlPlane)
	}
	return warnings
}

func rolesOf(node *corev1.Node) (roles []string) {
	for label := range node.Labels {
		if role, ok := strings.CutPrefix(label, "node-role.kubernetes.io/"); ok {
			roles = append(roles, role)
		}
	}
	return roles
}

func isControlPlane(node *corev1.Node) bool {
	roles := rolesOf(node)
	return slices.Contains(roles, "control-plane") || slices.Contains(roles, "master")
}

// machineConfigTargets maps each annotation that says what a node has to the annotation that says what it should have.
var machineConfigTargets = map[string]string{"currentConfig": "desiredConfig", "currentImage": "desiredImage", "lastAppliedDrain": "desiredDrain"}

// machineConfigUpdate describes the update that the machine-config operator has not finished, or returns "".
func machineConfigUpdate(node *corev1.Node) string {
	if failure := machineConfigFailure(node); failure != "" {
		return "a machine-config update is " + failure + " and may resume"
	}
	underWay := cmp.Or(node.Annotations[machineConfigPrefix+"state"], "Done") != "Done"
	for current, desired := range machineConfigTargets {
		underWay = underWay || node.Annotations[machineConfigPrefix+current] != node.Annotations[machineConfigPrefix+desired]
	}
	if underWay {
		return "a machine-config update is under way"
	}
	return ""
}

// machineConfigFailure returns the state of an update that has failed, with its reason, or "".
func machineConfigFailure(node *corev1.Node) string {
	state := node.Annotations[machineConfigPrefix+"state"]
	if state != "Degraded" && state != "Unreconcilable" {
		return ""
	}
	return state + " (" + cmp.Or(node.Annotations[machineConfigPrefix+"reason"], "no reason given") + ")"
}

// finishMachineConfigUpdate edits a node as the end of its update will. The operator's last step is an uncordon.
func finishMachineConfigUpdate(node *corev1.Node) {
	if machineConfigUpdate(node) == "" {
		return
	}
	node.Spec.Unschedulable, node.Annotations[machineConfigPrefix+"state"] = false, "Done"
	for current, desired := range machineConfigTargets {
		delete(node.Annotations, machineConfigPrefix+current)
		if value, ok := node.Annotations[machineConfigPrefix+desired]; ok {
			node.Annotations[machineConfigPrefix+current] = value
		}
	}
}
