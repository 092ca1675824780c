// Package fake holds the plumbing that the in-memory servers share. It knows nothing of what they model.
package fake

import "slices"

// Faults queues the failures that a test has injected into a fake server. The zero value is empty. It is
// not safe for concurrent use, so the server must hold its own lock.
type Faults[F any] struct{ queue []queued[F] }

type queued[F any] struct {
	operation string
	times     int
	fault     F
}

// Add queues a fault for an operation, or for every operation if the name is empty. If times is zero, the
// fault occurs once. If times is negative, the fault occurs until Clear is called.
func (f *Faults[F]) Add(operation string, times int, fault F) {
	f.queue = append(f.queue, queued[F]{operation, times, fault})
}

// Clear empties the queue.
func (f *Faults[F]) Clear() { f.queue = nil }

// Take returns the first queued fault for the operation, and uses up one of its occurrences. It returns nil
// if there is no such fault.
func (f *Faults[F]) Take(operation string) *F {
	i := slices.IndexFunc(f.queue, func(q queued[F]) bool { return q.operation == "" || q.operation == operation })
	if i < 0 {
		return nil
	}
	next := f.queue[i]
	switch {
	case next.times > 1:
		f.queue[i].times--
	case next.times >= 0:
		f.queue = slices.Delete(f.queue, i, i+1)
	}
	return &next.fault
}
