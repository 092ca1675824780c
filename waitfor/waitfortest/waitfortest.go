// Package waitfortest waits for a condition in a test, and fails the test if the condition does not come to hold.
package waitfortest

import (
	"cmp"
	"context"
	"errors"
	"testing"
	"time"

	"github.com/ensure/ensure/internal/fakeclock"
	"github.com/ensure/ensure/waitfor"
)

// Until is [waitfor.Until] for a test. If the wait fails, Until calls tb.Fatal with what the last poll saw,
// and the failure is reported at the caller's line. So Until must be called on the test's own goroutine; it
// may be called in a cleanup function. The result's warnings go to the test's log.
//
// The wait ends at [waitfor.Options.Timeout], which defaults to 5 minutes, or shortly before the deadline that
// `go test -timeout` sets, whichever comes first. That leaves up to 5 seconds for the test's cleanups, which
// the panic at the deadline would skip.
func Until(tb testing.TB, condition waitfor.Condition, opts *waitfor.Options) waitfor.Result {
	tb.Helper()
	limited := *cmp.Or(opts, &waitfor.Options{})
	limited.Timeout = cmp.Or(limited.Timeout, 5*time.Minute)
	left, hasDeadline := timeLeft(tb)
	cutShort := hasDeadline && (limited.Timeout < 0 || left < limited.Timeout)
	if cutShort {
		limited.Timeout = left
	}

	// The test's own context has already ended when a cleanup function runs.
	result, err := waitfor.Until(context.WithoutCancel(tb.Context()), condition, &limited)
	for _, warning := range result.Warnings {
		tb.Log("warning: " + warning)
	}
	if err == nil {
		return result
	}
	text := err.Error()
	if text == limited.Message && result.Detail != "" {
		text += "; last seen: " + result.Detail
	}
	if cutShort && errors.Is(err, context.DeadlineExceeded) {
		text += " (the wait was cut short by go test -timeout)"
	}
	tb.Fatal(text)
	return result
}

// timeLeft returns how long a wait may take if the test is to fail, and clean up, before its deadline.
func timeLeft(tb testing.TB) (left time.Duration, hasDeadline bool) {
	test, ok := tb.(interface{ Deadline() (time.Time, bool) })
	if !ok || fakeclock.Active() { // on a fake clock, Deadline panics
		return 0, false
	}
	deadline, hasDeadline := test.Deadline()
	left = time.Until(deadline)
	return max(left-min(left/4, 5*time.Second), time.Nanosecond), hasDeadline
}
