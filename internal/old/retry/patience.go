package retry

import "time"

// Patience bounds a wait that ends in an answer of its own, not in a timeout. The zero value has not begun.
type Patience struct{ since time.Time }

// Renew starts the wait afresh if it has begun, and reports whether it has.
func (p *Patience) Renew() bool {
	if p.since.IsZero() {
		return false
	}
	p.since = time.Now()
	return true
}

// Lasts reports whether less than limit has passed since its first call.
func (p *Patience) Lasts(limit time.Duration) bool {
	if p.since.IsZero() {
		p.since = time.Now()
	}
	return time.Since(p.since) < limit
}
