package waitfor

import (
	"cmp"
	"context"
	"reflect"
	"runtime"
	"strconv"
	"time"

	"github.com/ensure/ensure/internal/errs"
	"github.com/ensure/ensure/internal/textsearch"
)

// Condition is something to wait for: one of this package's types. Bring your own through [Func].
type Condition interface {
	// prepare records any faults in w, and returns a node that holds the state of this one wait.
	prepare(ctx context.Context, w *wait) *node
	// describe completes "wait for".
	describe(withPatterns bool) string
}

// probe takes one look. It is never called concurrently with itself.
type probe func(ctx context.Context) observation

// observation is what one look saw, and when the next is due.
type observation struct {
	met   bool
	match textsearch.Match

	detail string // why it is not met
	cause  error  // the error behind that, if any
	blind  bool   // the look itself failed, though a later one may not
	fatal  error  // no later look can help

	next time.Time
	wake <-chan struct{} // if not nil, closed when a file event makes a look worthwhile sooner
}

// wait is what the probes of one call share.
type wait struct {
	start    time.Time
	interval time.Duration
	over     <-chan struct{} // closed when looks must stop
	watcher  *watcher        // nil if file events are of no use
	closers  []func()

	validateOnly bool   // no poll will follow, so prepare must not resolve names
	path         string // of the condition that is being prepared, such as "[1]" or "abort"
	problems     errs.Problems
	failure      error // an error of prepare that is not a validation error, such as a DNS timeout
}

func newWait(ctx context.Context, start time.Time, interval time.Duration, repeats bool) *wait {
	w := &wait{start: start, interval: interval, over: ctx.Done()}
	if repeats && interval == 0 && watchesAreHarmless(runtime.GOOS) {
		w.watcher = newWatcher()
		w.closers = append(w.closers, w.watcher.close)
	}
	return w
}

// err says why the wait cannot begin.
func (w *wait) err() error { return cmp.Or(w.problems.Err(), w.failure) }

func (w *wait) close() {
	for _, closer := range w.closers {
		closer()
	}
}

// prepare validates a condition, whose problems are recorded under path, and returns its node.
func (w *wait) prepare(ctx context.Context, path string, condition Condition) *node {
	defer func(outer string) { w.path = outer }(w.path)
	w.path = path
	if isNil(condition) {
		w.addProblem("", "a condition is nil; to only pause, call Sleep")
		return &node{}
	}
	return condition.prepare(ctx, w)
}

// compile returns nil for the empty pattern, and for a bad one, which it records.
func (w *wait) compile(expr string) *textsearch.Stream {
	if expr == "" {
		return nil
	}
	pattern, err := textsearch.Compile(expr)
	if err != nil {
		w.addProblem("pattern", "%v", err)
		return nil
	}
	return textsearch.NewStream(pattern, w.over)
}

func describe(condition Condition, withPatterns bool) string {
	if isNil(condition) {
		return "nothing"
	}
	return condition.describe(withPatterns)
}

func describePattern(expr string, show bool) string {
	switch {
	case !show:
		return "a pattern"
	case strconv.CanBackquote(expr):
		return "`" + expr + "`"
	default:
		return strconv.Quote(expr)
	}
}

// ended is ctx.Err without its lag: package net acts on a deadline before the context does.
func ended(ctx context.Context) error {
	if deadline, ok := ctx.Deadline(); ok && ctx.Err() == nil && !time.Now().Before(deadline) {
		return context.DeadlineExceeded
	}
	return ctx.Err()
}

// isNil allows for nil pointers to conditions, which are conditions too.
func isNil(value any) bool {
	v := reflect.ValueOf(value)
	return value == nil || (v.Kind() == reflect.Pointer || v.Kind() == reflect.Func) && v.IsNil()
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
