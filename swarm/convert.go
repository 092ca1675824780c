package swarm

import (
	"maps"
	"math"

	"github.com/ensure/ensure/internal/ptr"
)

// unsigned converts a number that has been validated.
func unsigned(n int) uint64 { return uint64(max(n, 0)) }

// signed converts a number from the daemon, giving the largest int for one that does not fit.
func signed(n uint64) int { return int(min(n, math.MaxInt)) }

// withoutEmpty deletes the empty texts from its argument, and returns it.
func withoutEmpty(texts map[string]string) map[string]string {
	maps.DeleteFunc(texts, func(_, text string) bool { return text == "" })
	return texts
}

// each converts a list, and keeps nil apart from empty.
func each[From, To any](items []From, convert func(From) To) []To {
	if items == nil {
		return nil
	}
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}

// given reports whether a value is not its zero. An empty list or map is given.
func given[T any](value T) bool { return ptr.IfSet(value) != nil }
