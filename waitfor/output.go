package waitfor

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/ensure/ensure/internal/textsearch"
)

// outputHistory is how much of an Output is kept for a wait that begins later.
const outputHistory = 1 << 20

// Output collects a stream for [OutputMatches]. Set it as a child process's Stdout and Stderr, or copy a
// container's log into it.
//
// A wait that is under way searches everything that is written. For a wait that begins later, Output keeps
// the last MiB, so its memory is bounded however much is written.
//
// The zero value is ready to use. An Output is safe for concurrent use, and must not be copied.
type Output struct {
	_ [0]func()

	mu       sync.Mutex
	head     []byte // the stream's first bytes, which tell its encoding
	recent   []byte // the stream's last bytes
	size     int64
	searches []*outputSearch
}

// Write implements [io.Writer], and never fails. It searches p for the waits that are under way, so a costly
// pattern slows a writer that floods.
func (o *Output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.head = append(o.head, p[:min(len(p), textsearch.MarkLen-len(o.head))]...)
	for piece := range slices.Chunk(p, readSize) {
		if len(o.recent) >= outputHistory+outputHistory/2 {
			o.recent = o.recent[:copy(o.recent, o.recent[len(o.recent)-outputHistory-textsearch.ContextLen-1:])]
		}
		o.recent, o.size = append(o.recent, piece...), o.size+int64(len(piece))
		for _, search := range o.searches {
			search.stream.Feed(piece)
			search.fire()
		}
	}
	return len(p), nil
}

// outputSearch is one leaf's search of an Output. The Output's lock guards the stream.
type outputSearch struct {
	trigger
	stream  *textsearch.Stream
	skipped int64 // bytes that the Output had dropped before the search began
}

func (o *Output) begin(search *outputSearch) {
	o.mu.Lock()
	defer o.mu.Unlock()
	text := o.recent
	if o.size > outputHistory+textsearch.ContextLen {
		search.skipped = (o.size - outputHistory) &^ 1 // UTF-16 can resume only at an even offset
		start := len(text) - int(o.size-search.skipped)
		search.stream.Resume(search.skipped, o.head, text[start-textsearch.ContextLen:start])
		text = text[start:]
	}
	for piece := range slices.Chunk(text, readSize) {
		search.stream.Feed(piece)
	}
	o.searches = append(o.searches, search)
}

func (o *Output) end(search *outputSearch) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.searches = slices.DeleteFunc(o.searches, func(other *outputSearch) bool { return other == search })
}

// match returns a search's match so far, or nil, and how many bytes have been written.
func (o *Output) match(search *outputSearch) (*textsearch.Match, int64) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return search.stream.Match(), o.size
}

// staysQuiet reports whether the stream keeps its size for quietPeriod. It returns as soon as the stream grows.
func (o *Output) staysQuiet(ctx context.Context, size int64) bool {
	for start := time.Now(); Sleep(ctx, eventGap) == nil; {
		o.mu.Lock()
		grown := o.size != size
		o.mu.Unlock()
		if grown || time.Since(start) >= quietPeriod {
			return !grown
		}
	}
	return false
}

// OutputMatches holds when the text written to an [Output] has a match for a pattern. The package's overview
// says how patterns are read. Text that was written before the wait counts too, so give each run of a program
// a new Output. To stop waiting when the program dies, set [Options.Abort] to a [ProcessExited]; what
// the program wrote just before it died still counts.
type OutputMatches struct {
	_ [0]func()

	// Output is required.
	Output *Output

	// Pattern is the regular expression to search for. It is required.
	Pattern string

	// ShowExcerpt quotes the end of the output while there is no match, in the result, the error and the log.
	// Leave it off if the output may hold a secret.
	ShowExcerpt bool
}

func (c OutputMatches) describe(withPatterns bool) string {
	return "output to match " + describePattern(c.Pattern, withPatterns)
}

func (c OutputMatches) prepare(_ context.Context, w *wait) *node {
	if c.Output == nil {
		w.addProblem("output", "is required")
	}
	if c.Pattern == "" {
		w.addProblem("pattern", "is required")
	}
	search := &outputSearch{stream: w.compileUntil(c.Pattern, nil)} // a writer may be outside the wait's synctest bubble
	n := w.triggeredLeaf(func(ctx context.Context) observation { return c.poll(ctx, w, search) }, &search.trigger)
	// The search begins now, so that it misses nothing that is written during Options.Delay.
	if c.Output != nil && search.stream != nil && !w.validateOnly {
		c.Output.begin(search)
		w.closers = append(w.closers, func() { c.Output.end(search) })
	}
	return n
}

func (c OutputMatches) poll(ctx context.Context, w *wait, search *outputSearch) observation {
	next := fastPace
	if search.arm() {
		next = watchedPace
	} else if w.shares {
		next = busyPace
	}
	match, size := c.Output.match(search)
	incomplete := func() bool {
		// When a program's exit has aborted the wait, the program's last lines may still be in a pipe.
		return match == nil && w.aborting.Load() || match != nil && match.Unfinished
	}
	for incomplete() && !c.Output.staysQuiet(ctx, size) {
		// After an abort no later poll will come, so only then does this poll keep looking.
		if match, size = c.Output.match(search); ctx.Err() != nil || !w.aborting.Load() {
			if match != nil && match.Unfinished {
				return observation{detail: "the output's match is on a line that is still being written", pace: busyPace}
			}
			break
		}
	}
	if match != nil {
		return observation{met: true, match: *match}
	}
	return observation{detail: c.describeMismatch(search), pace: next}
}

func (c OutputMatches) describeMismatch(search *outputSearch) string {
	o := c.Output
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.size == 0 {
		return "there is no output"
	}
	text := fmt.Sprintf("%d bytes of output have no match", o.size-search.skipped)
	if c.ShowExcerpt {
		text += fmt.Sprintf(", ending %q", endOf(o.recent))
	}
	if search.skipped > 0 {
		text += fmt.Sprintf(" (the first %d bytes were dropped before the wait began)", search.skipped)
	}
	return text
}
