package converge

import (
	"fmt"
	"time"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/retry"
)

// Outcome is what became of a write or of a poll. The zero value is a success.
type Outcome struct {
	// Err is the failure, and Retry says whether it is worth another attempt.
	Err   error
	Retry retry.Reason
	// Unclear means that the server may have carried out the failed write all the same.
	Unclear bool
	// Partial holds the changes that a failed write is known to have made.
	Partial []ensure.Change

	// Wait means that the time has not come yet. After a write, the engine pauses and plans again.
	Wait Progress
	// Skipped means that a write changed nothing, and that the other steps go on. The plan must have a Wait.
	Skipped bool

	// Warnings go into the report, unless the outcome is Waiting.
	Warnings []string
}

// Done returns a success.
func Done(warnings ...string) Outcome { return Outcome{Warnings: warnings} }

// Failed returns a failure, which is retried only if retry.Because has given err a reason. Nil is a success.
func Failed(err error) Outcome { return Outcome{Err: err, Retry: retry.ReasonOf(err)} }

// Retry returns a failure that is worth another attempt, and that changed nothing.
func Retry(reason retry.Reason, err error) Outcome { return Outcome{Err: err, Retry: reason} }

// Unclear returns the failure of a write that may have taken effect. The next plan tells whether it has.
func Unclear(err error) Outcome { return Outcome{Err: err, Retry: retry.WriteFailed, Unclear: true} }

// Waiting returns the outcome of a poll that must be repeated.
func Waiting(format string, args ...any) Outcome { return Outcome{Wait: Status(format, args...)} }

// Succeeded reports whether the write was made, or the wait is over.
func (o Outcome) Succeeded() bool { return o.Err == nil && !o.Skipped && !o.Wait.Pending() }

// Progress is what one poll of a wait has seen. The zero value means that there is nothing to wait for.
type Progress struct {
	// Text goes into the log, the event, and the error of a timeout.
	Text string
	// Done and Total count what is awaited, such as tasks. Total is 0 if there is nothing to count.
	Done, Total int
	// Extra is time that the server is known to need, such as a bake time. It adds to the default time limit.
	Extra time.Duration
	// Pause is the least time until the next poll, for a poll that is costly.
	Pause time.Duration
}

// Status returns the progress of a wait that has nothing to count.
func Status(format string, args ...any) Progress { return Progress{Text: fmt.Sprintf(format, args...)} }

// Pending reports whether there is something to wait for.
func (p Progress) Pending() bool { return p.Text != "" }
