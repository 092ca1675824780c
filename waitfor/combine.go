package waitfor

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// All holds when each of its conditions does, in the same round of looks. They are looked at
// concurrently, each at its own pace. The result has the groups of all of them, in order.
type All []Condition

// Any holds as soon as one of its conditions does, and the result has that one's groups. They are
// looked at concurrently, each at its own pace, so a slow one holds up no other.
type Any []Condition

func (c All) describe(withPatterns bool) string { return describeEach(c, " and ", withPatterns) }
func (c Any) describe(withPatterns bool) string { return describeEach(c, " or ", withPatterns) }

func describeEach(conditions []Condition, conjunction string, withPatterns bool) string {
	texts := make([]string, len(conditions))
	for i, condition := range conditions {
		texts[i] = describe(condition, withPatterns)
	}
	return "(" + strings.Join(texts, conjunction) + ")"
}

func (c All) prepare(ctx context.Context, w *wait) probe { return allOf(w, prepareEach(ctx, w, c)) }
func (c Any) prepare(ctx context.Context, w *wait) probe { return anyOf(w, prepareEach(ctx, w, c)) }

func prepareEach(ctx context.Context, w *wait, conditions []Condition) []*tracked {
	if len(conditions) == 0 {
		w.faults.Addf("All and Any need at least one condition")
	}
	parts := make([]*tracked, len(conditions))
	for i, condition := range conditions {
		parts[i] = w.prepare(ctx, condition)
	}
	return parts
}

// allOf leaves a part that held alone until the others hold too, and then looks at it again.
func allOf(w *wait, parts []*tracked) probe {
	return func(ctx context.Context) observation {
		var due, held []*tracked
		for _, part := range parts {
			switch {
			case w.lookAtAll || !part.last.met && part.due():
				due = append(due, part)
			case part.last.met:
				held = append(held, part)
			}
		}
		lookAtEach(ctx, due)
		if !slices.ContainsFunc(parts, unmet) {
			lookAtEach(ctx, held)
		}
		if slices.ContainsFunc(parts, unmet) {
			return summarize(parts)
		}

		all := observation{met: true}
		for _, part := range parts {
			all.match.Groups = append(all.match.Groups, part.last.match.Groups...)
			if named := part.last.match.NamedGroups; all.match.NamedGroups == nil {
				all.match.NamedGroups = maps.Clone(named)
			} else {
				maps.Copy(all.match.NamedGroups, named)
			}
		}
		return all
	}
}

func unmet(part *tracked) bool { return !part.last.met }

func lookAtEach(ctx context.Context, parts []*tracked) {
	concurrently(ctx, parts, func(ctx context.Context, part *tracked) bool { return part.look(ctx).fatal != nil })
}

// anyOf ends a round once each part that was due has been looked at. While a slow look is still out,
// the other parts carry on at their own pace.
func anyOf(w *wait, parts []*tracked) probe {
	return func(ctx context.Context) observation {
		roundOver := make(chan struct{})
		var outstanding atomic.Int64
		outstanding.Store(int64(len(parts)))

		concurrently(ctx, parts, func(ctx context.Context, part *tracked) bool {
			decides := func() bool {
				seen := part.look(ctx)
				return seen.met || seen.fatal != nil
			}
			if (w.lookAtAll || part.last.met || part.due()) && decides() {
				return true
			}
			if outstanding.Add(-1) == 0 {
				close(roundOver)
			}
			// A part that is slow itself would draw the round out, so it sits the rest of it out.
			for w.repeats && part.took < time.Second {
				part.last.await(ctx, part.last.next, roundOver)
				if isClosed(roundOver) || ctx.Err() != nil {
					break
				}
				if decides() {
					return true
				}
			}
			return false
		})

		if i := slices.IndexFunc(parts, func(part *tracked) bool { return part.last.met }); i >= 0 {
			return parts[i].last
		}
		return summarize(parts)
	}
}

// concurrently runs task for each part and waits for all. One that returns true cancels the rest.
func concurrently(ctx context.Context, parts []*tracked, task func(context.Context, *tracked) bool) {
	if len(parts) == 1 {
		task(ctx, parts[0])
		return
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var group sync.WaitGroup
	for _, part := range parts {
		group.Go(func() {
			if task(ctx, part) {
				cancel()
			}
		})
	}
	group.Wait()
}

// summarize joins what the unmet parts saw, and is due when the first of them is.
func summarize(parts []*tracked) observation {
	sum := observation{next: time.Now().Add(forever)}
	var details []string
	for _, part := range parts {
		seen := part.last
		if seen.met {
			continue
		}
		if seen.detail != "" {
			details = append(details, seen.detail)
		}
		sum.obstacle, sum.fatal = errors.Join(sum.obstacle, seen.obstacle), cmp.Or(sum.fatal, seen.fatal)
		sum.next = earliest(sum.next, seen.next)
		// The parts share one watcher, so all their channels that are still open are the same one.
		if sum.wake == nil || isClosed(seen.wake) {
			sum.wake = seen.wake
		}
	}
	sum.detail = strings.Join(details, "; ")
	return sum
}
