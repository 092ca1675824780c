package waitfor

import (
	"context"
	"strconv"
	"strings"
)

// All holds when all of its conditions hold in the same round of polls. The conditions are polled
// concurrently, each at its own pace. A condition that holds is not polled again until the others hold, and
// is then polled to confirm it. The result has the capture groups of all the conditions, in order.
type All []Condition

// Any holds as soon as one of its conditions holds. The result has that condition's capture groups, and its
// index in [Result.AnyIndexes]. The conditions are polled concurrently, each at its own pace, so a slow
// condition delays no other.
type Any []Condition

func (c All) describe(withPatterns bool) string { return describeEach(c, " and ", withPatterns) }
func (c Any) describe(withPatterns bool) string { return describeEach(c, " or ", withPatterns) }

func describeEach(conditions []Condition, conjunction string, withPatterns bool) string {
	texts := make([]string, len(conditions))
	for i, condition := range conditions {
		texts[i] = describe(condition, withPatterns)
	}
	return "(" + strings.Join(firstFew(texts), conjunction) + ")"
}

// firstFew keeps the text about thousands of conditions short. It returns the first texts, and then the
// number of those that it leaves out.
func firstFew(texts []string) []string {
	const most, room = 10, 1000
	length := 0
	for i, text := range texts {
		if i == most || length >= room {
			return append(texts[:i:i], strconv.Itoa(len(texts)-i)+" more")
		}
		length += len(text)
	}
	return texts
}

func (c All) prepare(ctx context.Context, w *wait) *node {
	return combination(prepareEach(ctx, w, c), true)
}
func (c Any) prepare(ctx context.Context, w *wait) *node {
	return combination(prepareEach(ctx, w, c), false)
}

func prepareEach(ctx context.Context, w *wait, conditions []Condition) []*node {
	if len(conditions) == 0 {
		w.addProblem("", "at least one condition is required in All or Any")
	}
	parts := make([]*node, len(conditions))
	for i, condition := range conditions {
		parts[i] = w.prepare(ctx, itemPath(w.path, i), condition)
	}
	return parts
}
