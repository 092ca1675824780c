package swarm

import (
	"maps"
	"math"
	"slices"

	"github.com/ensure/ensure/internal/ptr"
)

// unsigned converts a number that has been validated.
func unsigned(n int) uint64 { return uint64(max(n, 0)) }

// signed converts a number from the daemon, giving the largest int for a number that does not fit.
func signed(n uint64) int { return int(min(n, math.MaxInt)) }

// withoutEmpty deletes the empty texts from its argument, and returns it.
func withoutEmpty(texts map[string]string) map[string]string {
	maps.DeleteFunc(texts, func(_, text string) bool { return text == "" })
	return texts
}

// mapSlice converts a list, and keeps nil apart from empty.
func mapSlice[From, To any](items []From, convert func(From) To) []To {
	if items == nil {
		return nil
	}
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}

// filter returns a new list of the items that keep accepts.
func filter[T any](items []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !keep(item) })
}

// isSet reports whether a value is not its zero. An empty list or map is set.
func isSet[T any](value T) bool { return ptr.IfSet(value) != nil }
