package waitfor

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"
)

// node is a condition as one wait sees it: a leaf with a probe, or an All or Any of parts.
type node struct {
	parts    []*node
	needsAll bool
	leaves   []*node // at any depth; for a leaf, itself

	probe       probe
	last        observation
	running     bool
	hadLastLook bool
	round       int // of the latest look
	metSince    int // the round in which it last came to hold
	took        time.Duration
	finished    time.Time
}

func leaf(p probe) *node {
	n := &node{probe: p}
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

// record keeps what a look saw.
func (n *node) record(seen observation, took time.Duration, cutOff bool) {
	if cutOff && !seen.met {
		// That is no fault of the condition. If the look had hardly begun, the one before says more.
		seen.fatal = nil
		if n.last.detail != "" && (seen.detail == "" || took < 2*lastLookTime) {
			seen = n.last
		}
	}
	if seen.met && !n.last.met {
		n.metSince = n.round
	}
	n.last, n.running, n.took, n.finished = seen, false, took, time.Now()
}

// witnesses returns leaves whose latest looks make n hold, or nil.
func (n *node) witnesses() []*node {
	if n.probe != nil && n.last.met {
		return n.leaves
	}
	var all []*node
	for _, part := range n.parts {
		found := part.witnesses()
		if n.needsAll && found == nil || !n.needsAll && found != nil {
			return found
		}
		all = append(all, found...)
	}
	return all
}

// judge says whether n holds. If it seems to, but on the word of looks that are too old, it does not
// yet, and those leaves are returned to be looked at again.
func (n *node) judge() (seen observation, confirm []*node) {
	witnesses := n.witnesses()
	if witnesses == nil {
		seen = n.summary()
		for _, leaf := range n.leaves {
			seen.fatal = cmp.Or(seen.fatal, leaf.last.fatal)
		}
		return seen, nil
	}
	if confirm = stale(witnesses); len(confirm) > 0 {
		return observation{detail: "its parts have each held, but are yet to be seen together"}, confirm
	}
	seen.met = true
	for _, witness := range witnesses {
		match := witness.last.match
		seen.match.Groups = append(seen.match.Groups, match.Groups...)
		if seen.match.NamedGroups == nil {
			seen.match.NamedGroups = maps.Clone(match.NamedGroups)
		} else {
			maps.Copy(seen.match.NamedGroups, match.NamedGroups)
		}
	}
	return seen, nil
}

// stale returns the witnesses that have not been looked at since the last of them came to hold, and
// the quick ones that finished long before a slow one.
func stale(witnesses []*node) []*node {
	const together = 100 * time.Millisecond
	newest := slices.MaxFunc(witnesses, func(a, b *node) int { return cmp.Compare(a.metSince, b.metSince) })
	latest := slices.MaxFunc(witnesses, func(a, b *node) int { return a.finished.Compare(b.finished) })
	return slices.DeleteFunc(slices.Clone(witnesses), func(w *node) bool {
		recent := w.took > together || latest.finished.Sub(w.finished) <= together
		return !w.running && w.round >= newest.metSince && recent
	})
}

// summary joins what the leaves that keep n from holding saw.
func (n *node) summary() observation {
	if n.probe != nil {
		return n.last
	}
	var sum observation
	var details []string
	for _, part := range n.parts {
		if part.witnesses() != nil {
			continue
		}
		seen := part.summary()
		if seen.detail != "" {
			details = append(details, seen.detail)
		}
		sum.cause, sum.blind = errors.Join(sum.cause, seen.cause), sum.blind || seen.blind
	}
	sum.detail = strings.Join(details, "; ")
	return sum
}
