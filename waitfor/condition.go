package waitfor

import (
	"context"
	"reflect"
	"strconv"
	"time"

	"github.com/ensure/ensure/internal/fault"
	"github.com/ensure/ensure/internal/textsearch"
)

// Condition is something to wait for: one of this package's types. Bring your own through [Func].
type Condition interface {
	// prepare records any faults in w, and returns a probe that holds the state of this one wait.
	prepare(ctx context.Context, w *wait) probe
	// describe completes "wait for".
	describe(withPatterns bool) string
}

// probe takes one look. It is never called concurrently with itself.
type probe func(ctx context.Context) observation

// observation is what one look saw, and when the next is due.
type observation struct {
	met   bool
	match textsearch.Match

	detail   string // why it is not met
	obstacle error  // the look itself failed, but a later one may not
	fatal    error  // no later look can help

	next time.Time
	wake <-chan struct{} // if not nil, closed when a file event makes a look worthwhile sooner
}

// await pauses until the next look is due, but not past latest, the end of ctx or the closing of stop.
func (o observation) await(ctx context.Context, latest time.Time, stop <-chan struct{}) {
	pause := time.Until(earliest(o.next, latest))
	if pause <= 0 {
		return
	}
	timer := time.NewTimer(pause)
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-o.wake:
	case <-stop:
	case <-ctx.Done():
	}
}

// tracked is a probe with its latest observation.
type tracked struct {
	probe probe
	last  observation
	took  time.Duration
}

func (t *tracked) look(ctx context.Context) observation {
	start := time.Now()
	seen := t.probe(ctx)
	t.took = time.Since(start)
	if !seen.met && ended(ctx) != nil {
		// It was cut off, which is no fault of the condition. If it had hardly begun, the look
		// before it says more.
		seen.fatal = nil
		if t.last.detail != "" && (seen.detail == "" || t.took < 2*lastLookTime) {
			seen.detail, seen.obstacle = t.last.detail, t.last.obstacle
		}
	}
	t.last = seen
	return seen
}

func (t *tracked) due() bool { return !time.Now().Before(t.last.next) || isClosed(t.last.wake) }

// wait is the state that the probes of one call share.
type wait struct {
	start    time.Time
	interval time.Duration
	repeats  bool // false for Check
	faults   fault.List
	watcher  *watcher // nil if file events are of no use
	closers  []func()

	attempts  int
	lookAtAll bool // at every part of a condition, whether due or not; set only between looks
}

func newWait(interval time.Duration, repeats bool) *wait {
	w := &wait{start: time.Now(), interval: interval, repeats: repeats}
	if repeats && interval == 0 {
		w.watcher = &watcher{}
		w.closers = append(w.closers, w.watcher.close)
	}
	return w
}

func (w *wait) close() {
	for _, closer := range w.closers {
		closer()
	}
}

func (w *wait) prepare(ctx context.Context, condition Condition) *tracked {
	if isNil(condition) {
		w.faults.Addf("a condition is nil; to only pause, call Sleep")
		return &tracked{}
	}
	return &tracked{probe: condition.prepare(ctx, w)}
}

// compile returns nil for the empty pattern, and for a bad one, which it records.
func (w *wait) compile(expr string) *textsearch.Stream {
	if expr == "" {
		return nil
	}
	pattern, err := textsearch.Compile(expr)
	if err != nil {
		w.faults.Addf("Pattern: %v", err)
		return nil
	}
	return textsearch.NewStream(pattern)
}

func (w *wait) result(seen observation) Result {
	return Result{
		Met: seen.met, Elapsed: time.Since(w.start), Attempts: w.attempts, Detail: seen.detail,
		Groups: seen.match.Groups, NamedGroups: seen.match.NamedGroups,
	}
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
