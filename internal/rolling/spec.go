package rolling

import (
	"context"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/errs"
)

// Spec is what the platforms' MaintenanceSpecs have in common.
type Spec[N any] struct {
	ID             string
	MaxUnavailable int
	BreakQuorum    bool
	ReturnTimeout  time.Duration
	Work           func(context.Context, N) error
	Terms          Terms
}

// Terms are a platform's words, for reports and errors.
type Terms struct {
	// NodeKind is the ResourceKind of a node, as in "swarm node".
	NodeKind string
	// Manager is a node that counts toward the quorum, as in "control-plane node".
	Manager string
	// Store is what holds a node's progress, as in "label".
	Store string
	// Restore is how a user puts a node back in service, as in "uncordon it".
	Restore string
}

// Validate adds the problems of the fields that the platforms share.
func (s Spec[N]) Validate(problems *errs.Problems) {
	const longestID = 128
	switch {
	case s.ID == "":
		problems.Add("id", "is required; it names this maintenance, so that a second call skips the nodes that are done")
	case len(s.ID) > longestID:
		problems.Add("id", "has %d bytes, and the limit is %d", len(s.ID), longestID)
	case !utf8.ValidString(s.ID) || errs.Printable(s.ID) != s.ID || strings.TrimSpace(s.ID) != s.ID:
		problems.Add("id", "%q must be printable text with no space at either end", s.ID)
	}
	if s.MaxUnavailable < 0 {
		problems.Add("maxUnavailable", "%d must not be negative", s.MaxUnavailable)
	}
	if s.Work == nil {
		problems.Add("work", "is required")
	}
}

func (s Spec[N]) limit() int { return max(s.MaxUnavailable, 1) }

// Result puts the name of each selected node in one of four lists.
type Result struct {
	Report ensure.Report
	// Maintained is in the order in which the nodes were started. A dry run gives the order that it plans.
	Maintained []string
	// AlreadyDone was finished by an earlier call.
	AlreadyDone []string
	// Unfinished was started and not finished, by this call or an earlier call.
	Unfinished []string
	// Remaining was not started.
	Remaining []string
}
