package waitfor

import (
	"cmp"
	"context"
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
// Check is called as often as a [Func] is, and on the same goroutines. The text of its errors appears in the
// wait's error and log.
type Probe struct {
	// Name says what is probed, in errors and logs.
	Name string

	// Check is required. It must return when its context ends.
	Check func(context.Context) error

	// Timeout limits one call of Check, so that a connection that hangs is tried anew. It defaults to 10 seconds.
	Timeout time.Duration
}

func (c Probe) name() string { return cmp.Or(c.Name, "a probe") }

func (c Probe) describe(bool) string { return c.name() + " to be ready" }

func (c Probe) prepare(_ context.Context, w *wait) *node {
	if c.Check == nil {
		w.addProblem("check", "is required")
	}
	return w.limitedLeaf(c.name(), c.Timeout, func(ctx context.Context) observation {
		if err := c.Check(ctx); err != nil {
			return observation{detail: err.Error(), cause: err, pace: callbackPace}
		}
		return observation{met: true}
	})
}

// limitedLeaf returns a leaf each of whose polls has a time limit. It puts name before each poll's detail.
func (w *wait) limitedLeaf(name string, timeout time.Duration, poll pollFunc) *node {
	w.checkNotNegative("timeout", timeout)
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
		seen.detail = errs.Printable(name + ": " + seen.detail)
		return seen
	})
}
