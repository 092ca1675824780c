package converge

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/errs"
	"github.com/ensure/ensure/internal/planned"
	"github.com/ensure/ensure/internal/ptr"
	"github.com/ensure/ensure/internal/retry"
)

// Call names the subject of a call, and says how its server behaves.
type Call struct {
	// Kind and Name are the report's ResourceKind and ResourceName.
	Kind, Name string
	// Label is the report's Resource. Empty means the kind and the name.
	Label string

	// Timeout limits the call. With zero, and no deadline on the context, each wait lasts up to DefaultWaitLimit.
	Timeout time.Duration

	// SlowPolls is for a server with low rate limits. Polls slow down to one in 10 seconds, not two a second.
	SlowPolls bool
	// Schedule, if set, gets the pause before a poll, and returns the pause to take instead.
	Schedule func(pause time.Duration) time.Duration
	// Wake, if set, ends the pause before a poll when it receives a value. It is for a server that tells of changes.
	Wake <-chan struct{}
	// StaleReads is for a server with no versions, whose reads can lag behind its writes. A step that is planned
	// again after it was written is first taken for a stale read, and then for another writer's doing.
	StaleReads bool

	// ChecksFirst is for a Parent. A real run then starts with a dry run of the children, and writes nothing unless
	// the dry run succeeds. The children that the dry run found unchanged are not run again.
	ChecksFirst bool

	// ServerWarnings, if set, returns the warnings that the server has attached to its responses.
	ServerWarnings func() []string
}

func (c Call) label() string { return cmp.Or(c.Label, strings.TrimSpace(c.Kind+" "+c.Name)) }

func (c Call) emptyReport(dry bool) ensure.Report {
	return ensure.Report{Resource: c.label(), ResourceKind: c.Kind, ResourceName: c.Name, Action: ensure.Unchanged, DryRun: dry}
}

// Run brings a resource to its wanted state, or in a dry run says how it would.
func Run(ctx context.Context, call Call, resource Resource, opts *ensure.Options) (ensure.Report, error) {
	return observed(ctx, call, opts, resource.Validate, func(ctx context.Context, o *observer) (ensure.Report, error) {
		return converge(ctx, o, Child{Call: call, Planner: resource})
	})
}

// Inspect retries a read as a call's Plan is retried. It is for the functions that only return facts. Inside
// another call it follows that call's options, and in a dry run it sees what has been planned.
func Inspect(ctx context.Context, call Call, invalid error, read func(context.Context) error) error {
	err := invalid
	if err == nil {
		o := newObserver(call.label(), ensure.Options{RetryTimeout: runOf(ctx).RetryTimeout})
		_, err = converge(ctx, o, Child{Call: call, Planner: reader(read)})
	}
	if err != nil {
		return errs.About(call.label(), retry.Because(retry.Never, err))
	}
	return nil
}

type reader func(context.Context) error

func (read reader) Plan(ctx context.Context, _ History) (Plan, error) { return Plan{}, read(ctx) }

// observed is the frame of a user's call: its events, its validation, and the name in its error.
func observed(ctx context.Context, call Call, opts *ensure.Options, validate func(*errs.Problems),
	work func(context.Context, *observer) (ensure.Report, error),
) (ensure.Report, error) {
	o := newObserver(call.label(), ptr.Value(opts))
	if o.OnEvent != nil {
		ctx, o.stop = context.WithCancel(ctx)
		defer o.stop()
	}
	o.send(ensure.Event{Kind: ensure.EventStarted})

	var problems errs.Problems
	validate(&problems)
	if o.RetryTimeout > 0 {
		problems.Duration("options.retryTimeout", o.RetryTimeout)
	}
	report, err := call.emptyReport(o.DryRun), problems.Err()
	if err == nil {
		report, err = work(planned.Only(ctx, o.DryRun), o)
	}
	if err = cmp.Or(o.panicked, err); err != nil {
		// The call has spent its budget, so a call of ours that encloses it must not retry it.
		err = errs.About(call.label(), retry.Because(retry.Never, err))
	}
	o.send(ensure.Event{Kind: ensure.EventFinished, Action: report.Action, Err: err})
	return report, cmp.Or(err, errs.About(call.label(), o.panicked))
}
