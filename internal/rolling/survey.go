package rolling

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ensure/ensure/internal/errs"
)

// member is a node, with its progress in one maintenance.
type member[N any] struct {
	Node[N]
	progress
	unreadable error
	stage      stage
}

func newMember[N any](node Node[N], id string) member[N] {
	m := member[N]{Node: node}
	m.progress, m.unreadable = readProgress(node.Stored)
	m.stage = m.stageOf(id)
	return m
}

func (m member[N]) begun() bool { return m.stage != "" && m.stage != done }

// isOut reports whether a turn, of any maintenance, keeps the node out of service. A user who puts the node
// back has given the turn up. A node that was drained before its turn is out only once Work may have begun.
func (m member[N]) isOut() bool {
	r := m.record
	return r.Stage != "" && !m.InService && (m.Availability != r.Restore || m.Drained && r.Stage != draining)
}

// costsNothing reports whether the rest of the node's turn would take nothing more out of service.
func (m member[N]) costsNothing() bool {
	return m.stage == worked || m.stage == working && m.Drained || m.begun() && m.Silent
}

// startsOver reports whether a user has put a node in service that was not in service before its turn.
// The turn must then record the node's availability again.
func (m member[N]) startsOver() bool {
	return m.begun() && m.stage != worked && m.InService && m.Availability != m.record.Restore
}

// rank is the order of the turns. An unfinished node that is silent goes first, since other turns may need it back.
// The leader goes last, so that the cluster needs only one election.
func (m member[N]) rank() int {
	return slices.Index([]bool{m.begun() && m.Silent, m.costsNothing(), m.begun(), !m.Manager, !m.Leader, true}, true)
}

// survey is the cluster at one moment. Its methods make every decision on which node may go, with no request.
type survey[N any] struct {
	spec Spec[N]
	all  []member[N] // in the order of their turns
}

func newSurvey[N any](spec Spec[N], nodes []Node[N]) survey[N] {
	s := survey[N]{spec: spec, all: make([]member[N], len(nodes))}
	for i, node := range nodes {
		s.all[i] = newMember(node, spec.ID)
		// Work may change the very label that selected its node.
		s.all[i].Selected = node.Selected || s.all[i].begun() && s.all[i].isOut()
	}
	slices.SortFunc(s.all, func(a, b member[N]) int {
		return cmp.Or(cmp.Compare(a.rank(), b.rank()), cmp.Compare(a.Name, b.Name), cmp.Compare(a.ID, b.ID))
	})
	return s
}

func (s survey[N]) where(keep func(member[N]) bool) (members []member[N]) {
	for _, m := range s.all {
		if keep(m) {
			members = append(members, m)
		}
	}
	return members
}

// stuck says why a node is unavailable in a way that neither time nor this maintenance is known to mend, or returns "".
func (s survey[N]) stuck(m member[N]) string {
	switch terms := s.spec.Terms; {
	case m.begun() && m.Selected:
		return ""
	case m.unreadable != nil:
		return fmt.Sprintf("%s cannot be judged (its %s %v)", m.Name, terms.Store, m.unreadable)
	case m.isOut():
		giveUp := terms.Restore
		if m.Availability == m.record.Restore {
			giveUp = "remove its " + terms.Store + " " + RecordKey
		}
		return fmt.Sprintf("%s is unfinished in the maintenance %q (finish that maintenance, or %s)", m.Name, m.record.ID, giveUp)
	case m.Down != "" && m.Busy == "":
		return m.Name + " " + m.Down
	default:
		return ""
	}
}

// away says why a node is unavailable now, or returns "". This maintenance's own unfinished turns do not count: they
// go before any new turn, and must not wait for each other.
func (s survey[N]) away(m member[N]) string {
	if state := cmp.Or(m.Busy, m.Down); state != "" {
		return cmp.Or(s.stuck(m), m.Name+" "+state)
	}
	return s.stuck(m)
}

// due returns the selected nodes that need a turn and can have it.
func (s survey[N]) due() []member[N] {
	return s.where(func(m member[N]) bool { return m.Selected && m.stage != done && s.stuck(m) == "" })
}

// leftOut returns the error for the selected nodes that need a turn and cannot have it, or nil.
func (s survey[N]) leftOut() error {
	reasons := s.reasons(s.stuck, func(m member[N]) bool { return m.Selected && m.stage != done })
	if len(reasons) == 0 {
		return nil
	}
	return errs.Refused("not every node can be maintained: %s; mend or deselect each such node, and call again", errs.List(mostListed, reasons))
}

func (s survey[N]) reasons(reason func(member[N]) string, counts func(member[N]) bool) (reasons []string) {
	for _, m := range s.all {
		if text := reason(m); text != "" && counts(m) {
			reasons = append(reasons, text)
		}
	}
	return reasons
}

// overLimit says why no further node may become unavailable, or returns "".
func (s survey[N]) overLimit(unavailable func(member[N]) string, besides string) string {
	reasons := s.reasons(unavailable, func(m member[N]) bool { return m.Selected && m.ID != besides })
	if len(reasons) < s.spec.limit() {
		return ""
	}
	return fmt.Sprintf("MaxUnavailable is %d, and %s", s.spec.limit(), errs.List(mostListed, reasons))
}

// againstQuorum says why the cluster cannot spare a node, or returns "".
func (s survey[N]) againstQuorum(unavailable func(member[N]) string, node member[N]) string {
	if !node.Manager || node.begun() && node.Silent {
		return ""
	}
	total := len(s.where(func(m member[N]) bool { return m.Manager }))
	missing := s.reasons(unavailable, func(m member[N]) bool { return m.Manager && m.ID != node.ID })
	switch manager, left := s.spec.Terms.Manager, total-1-len(missing); {
	case left > total/2, len(missing) == 0 && s.spec.BreakQuorum:
		return ""
	case len(missing) > 0:
		return fmt.Sprintf("without %s, %d of %d %ss would be up, which is no quorum: %s", node.Name, left, total, manager, errs.List(mostListed, missing))
	case len(s.all) == 1:
		return node.Name + " is a single-node cluster, which stops with it; set BreakQuorum to accept that outage"
	default:
		return fmt.Sprintf("without %s, %d of %d %ss would be up, which is no quorum; set BreakQuorum to accept that outage, or deselect it",
			node.Name, left, total, manager)
	}
}

func everyNode[N any](member[N]) bool { return true }

// refusals returns what forbids the wanted turns, however long the call waits.
func (s survey[N]) refusals(wanted func(member[N]) bool) (refusals []error) {
	due := slices.DeleteFunc(s.due(), func(m member[N]) bool { return !wanted(m) })
	if over := s.overLimit(s.stuck, ""); over != "" && slices.ContainsFunc(due, func(m member[N]) bool { return !m.costsNothing() }) {
		refusals = append(refusals, errs.Refused("%s; bring back what is unavailable, or raise MaxUnavailable", over))
	}
	for _, m := range due {
		if reason := s.againstQuorum(s.stuck, m); reason != "" && m.stage != worked {
			refusals = append(refusals, errs.Refused("%s", reason))
		}
	}
	return refusals
}

// next returns the node that may start now, or else what the nodes that are due wait for. running holds the
// IDs of the nodes whose turn this call is in. A manager has the cluster to itself, since its work can stop the API.
func (s survey[N]) next(due []member[N], running map[string]bool) (_ *member[N], wait string) {
	unavailable := func(m member[N]) string {
		if running[m.ID] {
			return m.Name + " is in maintenance"
		}
		return s.away(m)
	}
	managerRuns := slices.ContainsFunc(s.all, func(m member[N]) bool { return m.Manager && running[m.ID] })
	for _, m := range due {
		switch {
		case m.rank() > due[0].rank():
			return nil, wait
		case len(running) >= s.spec.limit(), managerRuns, m.Manager && len(running) > 0:
			return nil, "the nodes that have been started"
		case m.costsNothing():
			return &m, ""
		case m.Busy != "":
			wait = cmp.Or(wait, unavailable(m))
		default:
			if wait = cmp.Or(s.overLimit(unavailable, m.ID), s.againstQuorum(unavailable, m)); wait != "" {
				return nil, wait
			}
			return &m, ""
		}
	}
	return nil, wait
}

// mostListed keeps a text about thousands of nodes short.
const mostListed = 10
