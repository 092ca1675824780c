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
	parts    []*node
	needsAll bool
	leaves   []*node // at any depth; for a leaf, itself

	poll        pollFunc
	last        observation
	running     bool
	hadLastPoll bool
	round       int // of the latest poll
	metSince    int // the round in which the leaf last began to hold
	took        time.Duration
	finished    time.Time
}

func leaf(poll pollFunc) *node {
	n := &node{poll: poll}
	n.leaves = []*node{n}
	return n
}

func combination(parts []*node, needsAll bool) *node {
	n := &node{parts: parts, needsAll: needsAll}
	for _, part := range parts {
		n.leaves = append(n.leaves, part.leaves...)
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
	if seen.met && !n.last.met {
		n.metSince = n.round
	}
	n.last, n.running, n.took, n.finished = seen, false, took, time.Now()
}

// metLeaves returns the leaves whose latest polls make n hold, or nil if n does not hold.
func (n *node) metLeaves() []*node {
	if n.poll != nil && n.last.met {
		return n.leaves
	}
	var all []*node
	for _, part := range n.parts {
		found := part.metLeaves()
		if n.needsAll && found == nil || !n.needsAll && found != nil {
			return found
		}
		all = append(all, found...)
	}
	return all
}

// evaluate says whether n holds. If n seems to hold only because of polls that are too old, it does not
// hold yet, and evaluate returns the leaves to poll again.
func (n *node) evaluate() (seen observation, confirm []*node) {
	met := n.metLeaves()
	if met == nil {
		seen = n.summary()
		for _, leaf := range n.leaves {
			seen.fatal = cmp.Or(seen.fatal, leaf.last.fatal)
		}
		return seen, nil
	}
	if confirm = stale(met); len(confirm) > 0 {
		return observation{detail: "each condition has held, but not yet all in the same round of polls"}, confirm
	}
	seen.met = true
	for _, leaf := range met {
		match := leaf.last.match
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
	const together = 100 * time.Millisecond
	newest := slices.MaxFunc(met, func(a, b *node) int { return cmp.Compare(a.metSince, b.metSince) })
	latest := slices.MaxFunc(met, func(a, b *node) int { return a.finished.Compare(b.finished) })
	return slices.DeleteFunc(slices.Clone(met), func(w *node) bool {
		recent := w.took > together || latest.finished.Sub(w.finished) <= together
		return !w.running && w.round >= newest.metSince && recent
	})
}

// summary joins the observations of the leaves that keep n from holding.
func (n *node) summary() observation {
	if n.poll != nil {
		return n.last
	}
	var sum observation
	var details []string
	for _, part := range n.parts {
		if part.metLeaves() != nil {
			continue
		}
		seen := part.summary()
		if seen.detail != "" {
			details = append(details, seen.detail)
		}
		sum.cause, sum.pollFailed = errors.Join(sum.cause, seen.cause), sum.pollFailed || seen.pollFailed
	}
	sum.detail = strings.Join(details, "; ")
	return sum
}
