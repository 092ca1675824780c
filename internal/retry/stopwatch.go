package retry

import "time"

// Stopwatch limits a short wait that ends in an answer of its own, not in a timeout. The zero value has not started.
type Stopwatch struct{ started time.Time }

// Under starts the stopwatch if it has not started, and reports whether it shows less than limit.
func (s *Stopwatch) Under(limit time.Duration) bool {
	if s.started.IsZero() {
		s.started = time.Now()
	}
	return time.Since(s.started) < limit
}

// Restart sets the stopwatch back to zero if it has started, and reports whether it has.
func (s *Stopwatch) Restart() bool {
	if s.started.IsZero() {
		return false
	}
	s.started = time.Now()
	return true
}
