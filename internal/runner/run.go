package runner

import (
	"container/heap"
	"context"
	"errors"
	"fmt"

	"github.com/ensure/ensure/internal/errs"
	"github.com/ensure/ensure/internal/planned"
)

// Options says how to run a graph.
type Options struct {
	DryRun bool
	// Parallelism is the most calls that run at a time. With 1, each call also sees what all earlier calls planned.
	Parallelism int
	// KeepGoing starts the calls that do not depend on a call that has failed.
	KeepGoing bool
	// UsersCalls means that any later call may read what a call plans. See planned.WillBeRead.
	UsersCalls bool
}

// Result is how one call ended.
type Result struct {
	Err error
	// Skipped says why the call was not started. It is empty if the call was started.
	Skipped string
}

// Run calls call with each position, once the calls that it comes after have succeeded. Of the calls that are
// ready, the lowest position goes first. After a failure, or once ctx has ended, it starts no more calls, and
// returns when those that are running have returned.
func (g *Graph) Run(ctx context.Context, opts Options, call func(ctx context.Context, position int) error) []Result {
	r := run{Graph: g, Options: opts, enclosing: planned.Enclosing(ctx, opts.DryRun), failed: -1}
	r.scopes, r.results = make([]*planned.Scope, len(g.nodes)), make([]Result, len(g.nodes))
	r.unmet, r.ready = g.unmet()

	finished := make(chan int)
	for running := 0; ; running-- {
		for ; len(r.ready) > 0 && r.hasRoomFor(r.ready[0]) && ctx.Err() == nil && (r.failed < 0 || opts.KeepGoing); running++ {
			position := heap.Pop(&r.ready).(int)
			r.load += r.weight(position)
			go r.start(r.newScope(position).Context(ctx), position, call, finished)
		}
		if running == 0 {
			break
		}
		r.finish(<-finished)
	}
	for position, scope := range r.scopes {
		if scope == nil {
			r.results[position].Skipped = r.whySkipped(ctx, position)
		} else if r.results[position].Err == nil {
			r.enclosing.Adopt(scope)
		}
	}
	return r.results
}

// run is the state of one Run. A call's goroutine touches only its own result.
type run struct {
	*Graph
	Options
	enclosing *planned.Scope

	unmet   []int // for each call, the dependencies that have yet to succeed
	ready   positions
	load    int              // the running calls that count toward the parallelism
	scopes  []*planned.Scope // nil until a call starts
	results []Result
	latest  *planned.Scope // of the last call to succeed
	failed  int            // the first call to fail, or -1
}

func (r *run) weight(position int) int {
	if r.nodes[position].Unbounded {
		return 0
	}
	return 1
}

func (r *run) hasRoomFor(position int) bool {
	return r.load+r.weight(position) <= max(r.Parallelism, 1)
}

func (r *run) newScope(position int) *planned.Scope {
	var after []*planned.Scope
	for _, before := range r.after[position] {
		after = append(after, r.scopes[before])
	}
	if r.Parallelism == 1 && r.latest != nil {
		after = append(after, r.latest)
	}
	r.scopes[position] = r.enclosing.Child(after, r.UsersCalls && r.hasSuccessor(position))
	return r.scopes[position]
}

// hasSuccessor reports whether a later call may see what the call plans.
func (r *run) hasSuccessor(position int) bool {
	return r.Parallelism == 1 || len(r.dependents[position]) > 0
}

// start turns a panic into the call's error. The caller could not recover it on this goroutine, and would
// never learn what the other calls had written.
func (r *run) start(ctx context.Context, position int, call func(context.Context, int) error, finished chan<- int) {
	err := errors.New("the call ended its goroutine, as testing.T.Fatal does")
	defer func() {
		if value := recover(); value != nil {
			err = errs.Recovered(value)
		}
		r.results[position].Err = err
		finished <- position
	}()
	err = call(ctx, position)
}

func (r *run) finish(position int) {
	r.load -= r.weight(position)
	if r.scopes[position].Finish(r.hasSuccessor(position)); r.results[position].Err != nil {
		if r.failed < 0 {
			r.failed = position
		}
		return
	}
	r.latest = r.scopes[position]
	for _, next := range r.dependents[position] {
		if r.unmet[next]--; r.unmet[next] == 0 {
			heap.Push(&r.ready, next)
		}
	}
}

func (r *run) whySkipped(ctx context.Context, position int) string {
	for _, before := range r.after[position] {
		if r.results[before].Err != nil {
			return fmt.Sprintf("it comes after %q, which failed", r.nodes[before].Name)
		}
	}
	for _, before := range r.after[position] {
		if r.scopes[before] == nil {
			return fmt.Sprintf("it comes after %q, which was skipped", r.nodes[before].Name)
		}
	}
	if ctx.Err() != nil {
		return "the run was interrupted: " + ctx.Err().Error()
	}
	return fmt.Sprintf("the run stopped when %q failed", r.nodes[r.failed].Name)
}

// positions is a heap with the lowest first. A sorted slice is one already.
type positions []int

func (p *positions) Len() int           { return len(*p) }
func (p *positions) Less(i, j int) bool { return (*p)[i] < (*p)[j] }
func (p *positions) Swap(i, j int)      { (*p)[i], (*p)[j] = (*p)[j], (*p)[i] }
func (p *positions) Push(x any)         { *p = append(*p, x.(int)) }

func (p *positions) Pop() any {
	last := (*p)[len(*p)-1]
	*p = (*p)[:len(*p)-1]
	return last
}
