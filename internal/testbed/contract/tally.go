package contract

import (
	"fmt"
	"sync"
)

// caseResult is what the count of cases needs to know of a case.
type caseResult struct {
	struck        bool // false if the call needed fewer requests than in its rehearsal
	outage, rival bool
	exempt        bool // a check failed, and was waived
}

// tally counts the cases in which a fault struck.
type tally struct {
	mu                                       sync.Mutex
	cases, survived, outages, rivals, exempt int
}

func (c *tally) add(result caseResult, passed bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for counter, counts := range map[*int]bool{
		&c.cases: true, &c.survived: passed, &c.outages: result.outage, &c.rivals: result.rival, &c.exempt: result.exempt,
	} {
		if result.struck && counts {
			*counter++
		}
	}
}

func (c *tally) String() string {
	return fmt.Sprintf("%d of %d fault cases survived (%d outages; %d rivals, %d of them by an exemption)", c.survived, c.cases, c.outages, c.rivals, c.exempt)
}
