package waitfor

import (
	"cmp"
	"context"
	"reflect"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/ensure/ensure/internal/errs"
	"github.com/ensure/ensure/internal/fakeclock"
	"github.com/ensure/ensure/internal/textsearch"
)

// Condition is something to wait for. Only this package's types implement it; use [Probe] or [Func] for a
// condition of your own. Each of the types also has a Validate method, which finds mistakes without polling.
type Condition interface {
	// prepare records any validation problems in w, and returns a node that holds the state of this one wait.
	// It must open nothing if w.validateOnly is set.
	prepare(ctx context.Context, w *wait) *node
	// describe returns the words that follow "wait for" in an error or a log record.
	describe(withPatterns bool) string
}

// pollFunc polls a condition once. It is never called concurrently with itself.
type pollFunc func(ctx context.Context) observation

// observation is what one poll saw, and when the next poll is due.
type observation struct {
	met        bool
	match      textsearch.Match
	anyIndexes []int
	warnings   []string // what the poll could not see, though it found that the condition is met

	detail     string // why the condition is not met
	cause      error  // the error that detail describes, if any
	pollFailed bool   // the poll could not tell whether the condition holds, though a later poll may
	fatal      error  // an error that ends the wait

	pace pace
}

// wait is the state that the conditions of one call share.
type wait struct {
	start    time.Time
	interval time.Duration
	stop     <-chan struct{} // closed when polls must stop
	shares   bool            // events can wake the wait, and it uses the process's watchers and rates of polls
	inbox    inbox
	aborting atomic.Bool // Options.Abort has held, so the next poll is the last
	closers  []func()

	validateOnly bool   // no poll will follow, so prepare must not resolve names or open anything
	path         string // of the condition that is being prepared, such as "[1]" or "abort"
	problems     errs.Problems
	failure      error // an error of prepare that is not a validation error, such as a DNS timeout
}

func newWait(ctx context.Context, start time.Time, interval time.Duration, repeats bool) *wait {
	return &wait{
		start: start, interval: interval, stop: ctx.Done(), inbox: inbox{filled: make(chan struct{}, 1)},
		shares: repeats && interval == 0 && !fakeclock.Active(),
	}
}

// err returns the error that keeps the wait from starting, or nil.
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

// compile returns nil for an empty pattern. For an invalid pattern, it records a problem and returns nil.
func (w *wait) compile(expr string) *textsearch.Stream { return w.compileUntil(expr, w.stop) }

// compileUntil is compile for a search that is given up when stop is closed.
func (w *wait) compileUntil(expr string, stop <-chan struct{}) *textsearch.Stream {
	if expr == "" {
		return nil
	}
	pattern, err := textsearch.Compile(expr)
	if err != nil {
		w.addProblem("pattern", "%v", err)
		return nil
	}
	return textsearch.NewStream(pattern, stop)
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

// ended is ctx.Err, but reports a deadline as soon as it has passed. Package net acts on a deadline
// slightly before the context does.
func ended(ctx context.Context) error {
	if deadline, ok := ctx.Deadline(); ok && ctx.Err() == nil && !time.Now().Before(deadline) {
		return context.DeadlineExceeded
	}
	return ctx.Err()
}

// isNil also detects a nil Func and a nil pointer to a condition, both of which implement Condition.
func isNil(value any) bool {
	v := reflect.ValueOf(value)
	return value == nil || (v.Kind() == reflect.Pointer || v.Kind() == reflect.Func) && v.IsNil()
}
