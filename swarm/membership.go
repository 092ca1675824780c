package swarm

import "github.com/ensure/ensure"

// MembershipResult is the outcome of a call on a daemon's swarm membership.
type MembershipResult struct {
	ensure.Report

	// NodeID is the daemon's ID in the swarm, or the ID that it had until this call made it leave.
	NodeID string `json:"nodeID,omitempty"`

	// Role is the daemon's role. NodeID and Role are empty while the daemon is locked or in no swarm.
	Role Role `json:"role,omitempty"`
}

const kindMembership = "swarm membership"

func membershipResult(report ensure.Report, local localNode) MembershipResult {
	return MembershipResult{Report: report, NodeID: assigned(local.NodeID), Role: local.role()}
}

func stateChange(from, to state) ensure.Change {
	return ensure.Change{Path: "state", Action: ensure.Updated, Before: string(from), After: string(to)}
}
