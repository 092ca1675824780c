package waitfor

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"
)

// node is the state of a condition in one wait: a leaf that can be polled, or an All or Any of parts.
type node struct {
	parent *node
	leaves []*node // at any depth; for a leaf, itself
	fatal  error   // the first error of any of the leaves that ends the wait

	// Only an All or an Any has these fields.
	parts    []*node
	needsAll bool
	holding  int // how many parts hold

	// Only a leaf has these fields.
	poll        pollFunc
	last        observation
	running     bool
	woken       bool // an event came while the poll was running
	hadLastPoll bool
	round       int // of the latest poll
	metSince    int // the round in which the leaf last began to hold
	took        time.Duration
	finished    time.Time
	due         time.Time
	position    int    // in the queue, counted from 1; 0 if the leaf is not in the queue
	crowd       *crowd // where the leaf is counted, if anywhere
}

func leaf(poll pollFunc) *node {
	n := &node{poll: poll}
	n.leaves = []*node{n}
	return n
}

func combination(parts []*node, needsAll bool) *node {
	n := &node{parts: parts, needsAll: needsAll}
	for _, part := range parts {
		part.parent, n.leaves = n, append(n.leaves, part.leaves...)
	}
	return n
}

// holds reports whether the latest polls, however old, make n hold.
func (n *node) holds() bool {
	switch {
	case n.parts == nil:
		return n.last.met
	case n.needsAll:
		return n.holding == len(n.parts)
	default:
		return n.holding > 0
	}
}

func (n *node) root() *node {
	for n.parent != nil {
		n = n.parent
	}
	return n
}

// record keeps what a poll saw.
func (n *node) record(seen observation, took time.Duration, cutOff bool) {
	if cutOff && !seen.met {
		// The wait's end cut the poll off, so its error says nothing about the condition.
		// If the poll had hardly begun, the previous poll's observation is more useful.
		seen.fatal = nil
		if n.last.detail != "" && (seen.detail == "" || took < 2*lastPollTime) {
			seen = n.last
		}
	}
	changed := seen.met != n.last.met
	if changed && seen.met {
		n.metSince = n.round
	}
	n.last, n.running, n.took, n.finished = seen, false, took, time.Now()

	root := n.root()
	root.fatal = cmp.Or(root.fatal, seen.fatal)
	for outer := n.parent; changed && outer != nil; outer = outer.parent {
		held := outer.holds()
		if seen.met {
			outer.holding++
		} else {
			outer.holding--
		}
		changed = outer.holds() != held
	}
}

// proof is what makes a condition hold.
type proof struct {
	leaves     []*node
	anyIndexes []int
}

// add adds the proof of n, which must hold.
func (p *proof) add(n *node) {
	switch {
	case n.parts == nil:
		p.leaves = append(p.leaves, n)
	case n.needsAll:
		for _, part := range n.parts {
			p.add(part)
		}
	default:
		index := slices.IndexFunc(n.parts, (*node).holds)
		p.anyIndexes = append(p.anyIndexes, index)
		p.add(n.parts[index])
	}
}

// evaluate says whether n holds, or has failed. If n seems to hold only because of polls that are too old, it
// does not hold yet, and evaluate returns the leaves to poll again. It takes constant time while n does not
// seem to hold, so its observation has no detail; explain adds that.
func (n *node) evaluate() (seen observation, confirm []*node) {
	if !n.holds() {
		return observation{fatal: n.fatal}, nil
	}
	var p proof
	p.add(n)
	if confirm = stale(p.leaves); len(confirm) > 0 {
		return observation{}, confirm
	}
	seen = observation{met: true, anyIndexes: p.anyIndexes}
	for _, leaf := range p.leaves {
		match := leaf.last.match
		seen.warnings = append(seen.warnings, leaf.last.warnings...)
		seen.match.Groups = append(seen.match.Groups, match.Groups...)
		if seen.match.NamedGroups == nil {
			seen.match.NamedGroups = maps.Clone(match.NamedGroups)
		} else {
			maps.Copy(seen.match.NamedGroups, match.NamedGroups)
		}
	}
	return seen, nil
}

// stale returns the leaves that must be polled again: those that have not been polled since the last of the
// leaves began to hold, and those whose quick poll finished long before another leaf's slow poll.
func stale(met []*node) []*node {
	// Thousands of quick polls hold each other up, so each leaf lengthens the time that counts as together.
	together := 100*time.Millisecond + time.Duration(len(met))*100*time.Microsecond
	var since int
	var slowFinished time.Time
	for _, leaf := range met {
		if since = max(since, leaf.metSince); leaf.took > together && leaf.finished.After(slowFinished) {
			slowFinished = leaf.finished
		}
	}
	return slices.DeleteFunc(slices.Clone(met), func(leaf *node) bool {
		recent := leaf.took > together || !slowFinished.After(leaf.finished.Add(together))
		return !leaf.running && leaf.round >= since && recent
	})
}

// explain adds to an observation from evaluate why n does not hold.
func (n *node) explain(seen observation) observation {
	if seen.met {
		return seen
	}
	if n.holds() {
		seen.detail = "each condition has held, but not yet all in the same round of polls"
		return seen
	}
	var details []string
	var causes []error
	n.visitUnmet(func(last observation) {
		if last.detail != "" {
			details = append(details, last.detail)
		}
		causes, seen.pollFailed = append(causes, last.cause), seen.pollFailed || last.pollFailed
	})
	seen.detail, seen.cause = strings.Join(firstFew(details), "; "), errors.Join(causes...)
	return seen
}

// visitUnmet visits the latest observation of each leaf that keeps n from holding.
func (n *node) visitUnmet(visit func(observation)) {
	if n.parts == nil {
		visit(n.last)
	}
	for _, part := range n.parts {
		if !part.holds() {
			part.visitUnmet(visit)
		}
	}
}
