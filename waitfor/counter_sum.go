package waitfor

import (
	"context"
	"slices"

	"github.com/ensure/ensure/internal/errs"
)

// SumCounter adds up the counts of several counters, such as those of several containers, or a
// [NetlinkCounter] and a [ConntrackCounter]. A connection that two of the counters see is counted twice.
type SumCounter []ConnCounter

// CountConns implements [ConnCounter]. It calls the counters in turn, and fails if any of them fails.
func (c SumCounter) CountConns(ctx context.Context, query ConnQuery) (map[TCPState]int, error) {
	if err := c.validate(); err != nil {
		return nil, err
	}
	sum := map[TCPState]int{}
	for _, counter := range c {
		counts, err := counter.CountConns(ctx, query)
		if err != nil {
			return nil, err
		}
		for state, count := range counts {
			sum[state] += count
		}
	}
	return sum, nil
}

func (c SumCounter) validate() error {
	if len(c) == 0 || slices.ContainsFunc(c, func(counter ConnCounter) bool { return isNil(counter) }) {
		return errs.Invalid("counter", "a SumCounter needs at least one counter, and none may be nil")
	}
	return nil
}
