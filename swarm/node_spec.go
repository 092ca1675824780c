package swarm

import (
	"strings"

	"github.com/ensure/ensure/internal/errs"
)

// Role says whether a node is a worker or a manager.
type Role string

// The roles.
const (
	RoleWorker  Role = "worker"
	RoleManager Role = "manager"
)

// normal returns the value in lower case, since Docker accepts any case.
func (r Role) normal() Role { return Role(strings.ToLower(string(r))) }

func (r Role) validate(problems *errs.Problems) {
	if r != "" && r != RoleWorker && r != RoleManager {
		problems.Add("role", "%q must be %q or %q", r, RoleWorker, RoleManager)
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

// normal returns the value in lower case, since Docker accepts any case.
func (a Availability) normal() Availability { return Availability(strings.ToLower(string(a))) }

func (a Availability) validate(problems *errs.Problems) {
	if a != "" && a != AvailabilityActive && a != AvailabilityPause && a != AvailabilityDrain {
		problems.Add("availability", "%q must be %q, %q or %q", a, AvailabilityActive, AvailabilityPause, AvailabilityDrain)
	}
}

// NodeSpec is the wanted state of a node that has joined. An unset field is left alone.
type NodeSpec struct {
	// Node is a full ID or an exact host name. It is required.
	Node string

	// Role promotes or demotes the node.
	Role Role
	// Availability takes effect at once; tasks move afterwards.
	Availability Availability

	// Labels are merged with the node's existing labels.
	Labels map[string]string
	// RemoveLabels names labels to delete.
	RemoveLabels []string
	// ReplaceLabels deletes every label that is not in Labels, except those that start with "ensure.maintenance".
	ReplaceLabels bool
}

// Validate returns the [ensure.InvalidError] that [EnsureNode] would return for s, or nil. It sends no request.
func (s NodeSpec) Validate() error {
	var problems errs.Problems
	validateNodeName(&problems, s.Node)
	s.Role.normal().validate(&problems)
	s.Availability.normal().validate(&problems)
	s.labels().validate(&problems)
	return problems.Err()
}

func (s NodeSpec) labels() labelEdit { return labelEdit{s.Labels, s.RemoveLabels, s.ReplaceLabels} }
