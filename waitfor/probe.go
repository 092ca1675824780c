package waitfor

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/ensure/ensure/internal/errs"
)

// defaultPollTimeout limits one poll of a [Probe], a [Command] or a [Resolves].
const defaultPollTimeout = 10 * time.Second

// Probe holds when a function of your own returns nil. Any error means "not yet", and the error of a wait
// that times out wraps the last one. So a client's own health check is a condition:
//
//	waitfor.Probe{Name: "postgres", Check: db.PingContext}
//
// The pause between calls of Check is 50 ms at first, and grows to a second. If the wait has other conditions
// or [Options.Abort], Check is called on a separate goroutine. The text of its errors appears in the wait's
// error and log.
type Probe struct {
	// Name says what is probed, in errors and logs.
	Name string

	// Check is required. It must return when its context ends.
	Check func(context.Context) error

	// PollTimeout limits one call of Check, so that a connection that hangs is tried anew. It defaults to
	// 10 seconds. The limit of the whole wait is [Options.Timeout].
	PollTimeout time.Duration
}

func (c Probe) name() string { return cmp.Or(c.Name, "a probe") }

func (c Probe) describe(bool) string { return c.name() + " to be ready" }

func (c Probe) prepare(_ context.Context, w *wait) *node {
	if c.Check == nil {
		w.addProblem("check", "is required")
	}
	return w.limitedLeaf(c.name(), c.PollTimeout, func(ctx context.Context) observation {
		if err := c.Check(ctx); err != nil {
			return observation{detail: err.Error(), cause: err, pace: callbackPace}
		}
		return observation{met: true}
	})
}

// limitedLeaf returns a leaf each of whose polls has a time limit. It puts name before each poll's detail.
func (w *wait) limitedLeaf(name string, timeout time.Duration, poll pollFunc) *node {
	w.checkNotNegative("pollTimeout", timeout)
	var answer observation // the last poll that was not cut short
	return leaf(func(ctx context.Context) observation {
		limited, cancel := context.WithTimeout(ctx, cmp.Or(timeout, defaultPollTimeout))
		defer cancel()
		seen := poll(limited)
		switch {
		case seen.met || seen.fatal != nil:
			return seen
		case ended(limited) == nil:
			answer = seen
		case ended(ctx) != nil && answer.detail != "":
			// A client that the wait's end has interrupted says only that, so the previous answer says more.
			seen.detail, seen.cause = answer.detail, answer.cause
		default:
			seen.detail = "no answer in time: " + seen.detail
		}
		seen.detail = shortText(name + ": " + seen.detail)
		return seen
	})
}

// shortText makes an error's text from other code fit for one line of a log.
func shortText(text string) string {
	const longest = 1500 // room for an excerpt in which every byte is escaped
	if len(text) > longest {
		text = strings.ToValidUTF8(text[:longest], "") + "…"
	}
	return errs.Printable(text)
}
