package batch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/converge"
	"github.com/ensure/ensure/internal/errs"
	"github.com/ensure/ensure/internal/ptr"
	"github.com/ensure/ensure/internal/runner"
)

// Run plans or applies the calls. The summary has an outcome for each call, in the order of the list, whatever the error.
//
// A missing or repeated name, an unknown dependency, a cycle or an invalid spec is [ensure.ErrInvalid], and no
// call is started. Otherwise the error joins the errors of the calls that failed, which can match ErrInvalid too,
// as for a nil client. If the context ended before every call had started, the error also matches ctx.Err().
// A call that panics has failed.
func Run(ctx context.Context, calls []Call, opts *Options) (Summary, error) {
	b := batch{Options: ptr.Value(opts), calls: calls}
	if summary, err := b.validate(); err != nil {
		return summary, errs.About("batch", err)
	}
	if b.Reviewed != "" {
		return b.reviewed(ctx)
	}
	return b.pass(ctx, b.DryRun)
}

// batch is the state of one Run.
type batch struct {
	Options
	calls []Call
	graph *runner.Graph

	// onlyDelays keeps the plan that precedes a reviewed apply from sending events, other than waits and retries.
	onlyDelays bool
}

func (b *batch) validate() (Summary, error) {
	var problems errs.Problems
	b.Options.validate(&problems)
	nodes := make([]runner.Node, len(b.calls))
	for i, call := range b.calls {
		nodes[i] = runner.Node{Name: call.name, After: call.after}
	}
	b.graph = runner.NewGraph(&problems, nodes)

	invalid := map[int]error{}
	for i, call := range b.calls {
		if call.run == nil {
			problems.Add(b.graph.Path(i), "the call has no function; make it with New")
		} else if err := call.validate(); err != nil {
			problems.Include(b.graph.Path(i), err)
			invalid[i] = err
		}
	}
	if problems.Err() == nil {
		return Summary{}, nil
	}
	why := "the batch is invalid"
	if len(invalid) == 0 { // no outcome has an error that would say more
		why += ": " + problems[0].Field + ": " + problems[0].Message
	}
	// A caller's Validate may return an error of its own, which the caller should be able to match.
	causes := append([]error{problems.Err()}, slices.Collect(maps.Values(invalid))...)
	return b.notStarted(why, func(i int) error { return invalid[i] }), errs.Reword(errors.Join(causes...), problems.Err().Error())
}

// notStarted returns the summary of a run that has written nothing.
func (b *batch) notStarted(why string, failure func(position int) error) Summary {
	summary := Summary{DryRun: b.DryRun, Outcomes: make([]Outcome, len(b.calls))}
	for i, call := range b.calls {
		if summary.Outcomes[i] = (Outcome{Name: call.name, Err: failure(i)}); summary.Outcomes[i].Err == nil {
			summary.Outcomes[i].Skipped = why
		}
	}
	return summary
}

// pass is one dry or real run of every call.
type pass struct {
	*batch
	dry        bool
	outcomes   []Outcome
	rehearsals []rehearsals // of each call, in a dry pass

	mu       sync.Mutex // OnEvent takes one event at a time
	finished int
}

func (b *batch) pass(ctx context.Context, dry bool) (Summary, error) {
	p := pass{batch: b, dry: dry, outcomes: make([]Outcome, len(b.calls))}
	if dry {
		p.rehearsals = make([]rehearsals, len(b.calls))
	}
	opts := runner.Options{DryRun: dry, Parallelism: cmp.Or(b.Parallelism, defaultParallelism), KeepGoing: b.KeepGoing, UsersCalls: true}

	var failures []error
	var skipped int
	for i, result := range b.graph.Run(ctx, opts, p.call) {
		outcome := &p.outcomes[i]
		if outcome.Name, outcome.Err, outcome.Skipped = b.calls[i].name, result.Err, result.Skipped; result.Err != nil {
			failures = append(failures, named(outcome.Name, result.Err))
		} else if result.Skipped != "" {
			skipped++
		}
	}
	if skipped > 0 && ctx.Err() != nil {
		failures = append(failures, fmt.Errorf("batch: %d of %d calls were not started: %w", skipped, len(b.calls), ctx.Err()))
	}
	summary := Summary{DryRun: dry, Outcomes: p.outcomes}
	if len(failures) == 0 && dry && b.ReviewKey.Reveal() != "" {
		summary.Fingerprint = p.fingerprint()
	}
	return summary, errors.Join(failures...)
}

func (p *pass) call(ctx context.Context, position int) (err error) {
	call, outcome := p.calls[position], &p.outcomes[position]
	opts := &ensure.Options{DryRun: p.dry, RetryTimeout: p.RetryTimeout}
	if p.Logger != nil {
		opts.Logger = p.Logger.With("call", call.name)
	}
	if p.OnEvent != nil {
		// A function may make any number of the library's calls, so the batch says itself when it starts and finishes.
		opts.OnEvent = func(event ensure.Event) {
			if event.Kind != ensure.EventStarted && event.Kind != ensure.EventFinished {
				p.send(call.name, event)
			}
		}
		p.send(call.name, ensure.Event{Kind: ensure.EventStarted})
		err = errors.New("the call did not return") // until it does
		defer func() {
			p.send(call.name, ensure.Event{Kind: ensure.EventFinished, Resource: outcome.Report.Resource, Action: outcome.Report.Action, Err: err})
		}()
	}
	if p.dry {
		ctx = converge.OnRehearsal(ctx, p.rehearsals[position].hook(ctx))
	}

	outcome.Result, err = call.run(ctx, opts)
	if outcome.Report = ensure.ReportOf(outcome.Result); p.dry {
		if p.rehearsals[position].wouldExist(ctx, err) {
			err = nil
		}
		p.rehearsals[position].record(ctx, outcome.Report)
		if hidden := p.rehearsals[position].changing(); len(hidden) > 0 && !outcome.Report.Changed() {
			outcome.warn("the function would change " + hidden[0].Kind + " " + hidden[0].Name + ", though its report has no change")
		}
	}
	return err
}

// named puts a call's name before its error, unless the error begins with the name already.
func named(name string, err error) error {
	return errs.Reword(err, errs.Printable(name+": "+strings.TrimPrefix(err.Error(), name+": ")))
}

func (p *pass) send(call string, event ensure.Event) {
	if p.onlyDelays && event.Kind != ensure.EventWaiting && event.Kind != ensure.EventRetrying {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if event.Call = call; event.Kind == ensure.EventFinished {
		p.finished++
		event.Done, event.Total = p.finished, len(p.calls)
	}
	p.OnEvent(event)
}
