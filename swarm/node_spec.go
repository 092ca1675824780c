package swarm

import (
	"strings"

	"github.com/ensure/ensure/internal/old/fault"
)

// Role is a node's part in a swarm.
type Role string

// The roles.
const (
	RoleWorker  Role = "worker"
	RoleManager Role = "manager"
)

// normal allows for any case, as Docker does.
func (r Role) normal() Role { return Role(strings.ToLower(string(r))) }

func (r Role) validate(faults *fault.List) {
	if r != "" && r != RoleWorker && r != RoleManager {
		faults.Addf("Role %q must be %q or %q", r, RoleWorker, RoleManager)
	}
}

// Availability says whether a node takes tasks.
type Availability string

// The availabilities.
const (
	AvailabilityActive Availability = "active" // takes new tasks
	AvailabilityPause  Availability = "pause"  // keeps its tasks, and takes no more
	AvailabilityDrain  Availability = "drain"  // gives up its tasks
)

// normal allows for any case, as Docker does.
func (a Availability) normal() Availability { return Availability(strings.ToLower(string(a))) }

func (a Availability) validate(faults *fault.List) {
	if a != "" && a != AvailabilityActive && a != AvailabilityPause && a != AvailabilityDrain {
		faults.Addf("Availability %q must be %q, %q or %q", a, AvailabilityActive, AvailabilityPause, AvailabilityDrain)
	}
}

// NodeSpec is the wanted state of a node that has joined. What is unset is left alone.
type NodeSpec struct {
	// Node is a full ID or an exact host name. It is required.
	Node string

	// Role promotes or demotes the node.
	Role Role
	// Availability takes effect at once; tasks move afterwards.
	Availability Availability

	// Labels are merged with those that the node has.
	Labels map[string]string
	// RemoveLabels names labels to delete.
	RemoveLabels []string
	// ReplaceLabels deletes every label that is not in Labels.
	ReplaceLabels bool
}

func (s NodeSpec) labels() labelEdit { return labelEdit{s.Labels, s.RemoveLabels, s.ReplaceLabels} }
