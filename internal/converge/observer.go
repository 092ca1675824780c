package converge

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/errs"
)

// observer tells the user's logger and OnEvent about one call, and holds the user's other options.
type observer struct {
	ensure.Options
	resource string

	mu sync.Mutex // steps are written together, and OnEvent takes one event at a time
}

func newObserver(resource string, opts ensure.Options) *observer {
	if opts.Logger == nil {
		opts.Logger = slog.New(slog.DiscardHandler)
	} else {
		opts.Logger = opts.Logger.With("resource", resource)
	}
	return &observer{Options: opts, resource: resource}
}

func (o *observer) send(event ensure.Event) {
	if o.OnEvent != nil {
		o.mu.Lock()
		defer o.mu.Unlock()
		event.Resource = o.resource
		o.OnEvent(event)
	}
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

// Logger returns the logger of the call that ctx belongs to.
func Logger(ctx context.Context) *slog.Logger { return runOf(ctx).Logger }

// Rehearsal is what the dry run of one resource knows beyond its report.
type Rehearsal struct {
	Kind, Name string
	// Withheld holds the Step.Withheld of each step that has any.
	Withheld []any
	// Missing is Plan.Missing.
	Missing error
}

type rehearsalKey struct{}

// OnRehearsal returns a context in which each dry run ends by calling note, from any goroutine.
func OnRehearsal(ctx context.Context, note func(Rehearsal)) context.Context {
	return context.WithValue(ctx, rehearsalKey{}, note)
}

func noteRehearsal(ctx context.Context, call Call, plan Plan) {
	note, wanted := ctx.Value(rehearsalKey{}).(func(Rehearsal))
	if !wanted {
		return
	}
	rehearsal := Rehearsal{Kind: call.Kind, Name: call.Name, Missing: plan.Missing}
	for _, step := range slices.Concat(plan.Steps, plan.Later) {
		if step.Withheld != nil {
			rehearsal.Withheld = append(rehearsal.Withheld, step.Withheld)
		}
	}
	note(rehearsal)
}
