// Package fakeclock tells whether the caller runs in a bubble of [testing/synctest].
package fakeclock

import "time"

// Active reports whether the calling goroutine is on a fake clock. Such a goroutine must share no channel
// or timer with the rest of the process.
func Active() bool {
	// Only the real clock has a monotonic reading, which Round(0) strips.
	now := time.Now()
	return now == now.Round(0) //nolint:staticcheck // Equal would ignore the monotonic reading
}
