package converge

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/errs"
)

// observer tells the user's logger and OnEvent about one call, and holds the user's other options.
type observer struct {
	ensure.Options
	resource    string
	usersLogger *slog.Logger // without the resource, and possibly nil

	stop func() // ends the call's context

	mu       sync.Mutex // steps are written together, and OnEvent takes one event at a time
	panicked error      // in OnEvent, which then gets no further event
}

func newObserver(resource string, opts ensure.Options) *observer {
	o := &observer{Options: opts, resource: resource, usersLogger: opts.Logger}
	if opts.Logger == nil {
		o.Logger = slog.New(slog.DiscardHandler)
	} else {
		o.Logger = opts.Logger.With("resource", resource)
	}
	return o
}

// forCheck returns the observer of the dry run that precedes a real run. A dry run has only waits and retries to tell of.
func (o *observer) forCheck() *observer {
	check := newObserver(o.resource, ensure.Options{DryRun: true, Logger: o.usersLogger, RetryTimeout: o.RetryTimeout, OnEvent: o.send})
	check.stop = o.stop
	return check
}

// forFunc returns the options of a child's function, whose events become the parent's.
func (o *observer) forFunc(child Child) *ensure.Options {
	return &ensure.Options{DryRun: o.DryRun, Logger: o.usersLogger, RetryTimeout: o.RetryTimeout, OnEvent: func(event ensure.Event) {
		if event.Kind == ensure.EventWaiting {
			event.Status = errs.Printable(event.Resource) + ": " + event.Status
		}
		if event.Changes = child.changesInParent(event.Changes); event.Kind != ensure.EventStarted && event.Kind != ensure.EventFinished {
			o.send(event)
		}
	}}
}

// send turns a panic in OnEvent into the end of the call. The panic may be on a goroutine of the engine's, where
// the user could not recover it, and the report must still tell what has been written.
func (o *observer) send(event ensure.Event) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.OnEvent == nil || o.panicked != nil {
		return
	}
	defer func() {
		if value := recover(); value != nil {
			o.panicked = errs.Recovered(value)
			o.stop()
		}
	}()
	event.Resource = o.resource
	o.OnEvent(event)
}

func (o *observer) wrote(ctx context.Context, step Step, changes []ensure.Change) {
	o.Logger.InfoContext(ctx, string(step.Action), "write", step.Name, "changes", len(changes))
	o.send(ensure.Event{Kind: ensure.EventWrote, Action: step.Action, Changes: changes})
}

func (o *observer) waiting(ctx context.Context, progress Progress) {
	o.Logger.InfoContext(ctx, "waiting", "seen", progress.Text)
	o.send(ensure.Event{Kind: ensure.EventWaiting, Status: errs.Printable(progress.Text), Done: progress.Done, Total: progress.Total})
}

func (o *observer) retrying(ctx context.Context, err error, attempt int, pause time.Duration) {
	o.Logger.InfoContext(ctx, "trying again", "attempt", attempt, "pause", pause, "cause", err.Error())
	o.send(ensure.Event{Kind: ensure.EventRetrying, Attempt: attempt, Pause: pause, Err: errs.Reword(err, errs.Printable(err.Error()))})
}

// Tell shows the user a wait that is in the middle of a request, and so is no poll.
func Tell(ctx context.Context, progress Progress) { runOf(ctx).waiting(ctx, progress) }

// Logger returns the logger of the call that ctx belongs to.
func Logger(ctx context.Context) *slog.Logger { return runOf(ctx).Logger }
