package kube

import (
	"context"
	"encoding/json"
	"io"
	"time"

	"github.com/go-logr/logr"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/ensure/ensure/internal/converge"
	"github.com/ensure/ensure/internal/retry"
)

const (
	// openLimit is how long a watch may take to begin. A proxy that buffers responses never lets it begin.
	openLimit = 5 * time.Second
	// silenceLimit is when a watch counts as stalled. A server with nothing to report sends a bookmark each minute.
	silenceLimit = 90 * time.Second
	// resumeAfter is how long a connection must have lasted for its end to be routine, and not a failure.
	resumeAfter = time.Second
	// longestRest is the most time between attempts to watch, which a caller without the right makes in vain.
	longestRest = time.Minute
)

// event is one change of an object, or a bookmark.
type event struct {
	Type   watch.EventType `json:"type"`
	Object json.RawMessage `json:"object"`

	version string
}

// watcher keeps at most one watch open. A watch only saves requests, so its failure is no error: the owner then
// reads from the server, as if there were no watches. One goroutine at a time may call the methods.
type watcher struct {
	session *Session
	query   Query
	apply   func(event) error // called on the watch's goroutine

	cancel func()
	ended  chan struct{} // nil unless a watch has been started and not stopped

	started   time.Time
	failures  int // in a row
	notBefore time.Time
}

// running reports whether a watch is open.
func (w *watcher) running() bool {
	select {
	case <-w.ended:
		w.stop()
		w.noteFailure()
	default:
	}
	return w.ended != nil
}

// start opens a watch for the changes after a version, and reports whether it could. An empty version means now.
// The watch lasts until stop is called, even if ctx ends before that.
func (w *watcher) start(ctx context.Context, version string) bool {
	if converge.IsDryRun(ctx) || time.Now().Before(w.notBefore) {
		return false
	}
	w.started = time.Now()
	if version = w.resolve(ctx, version); version == "" {
		w.noteFailure()
		return false
	}
	lasting, cancel := context.WithCancel(context.WithoutCancel(ctx))
	detach := context.AfterFunc(ctx, cancel)
	first := w.connect(lasting, version)
	if detach(); first == nil {
		cancel()
		w.noteFailure()
		return false
	}
	ended := make(chan struct{})
	w.cancel, w.ended = cancel, ended
	go func() {
		defer signal(w.session.changes)
		defer close(ended)
		at := position{version: version, heard: time.Now()}
		for c := first; c != nil && w.consume(c, &at); {
			c = w.connect(lasting, at.version)
		}
	}()
	return true
}

// resolve replaces an empty version by that of a list, if the list succeeds. An object's own version may be too old for
// a watch, and a server with an old etcd fails a watch that has no version and asks for bookmarks.
func (w *watcher) resolve(ctx context.Context, version string) string {
	if version != "" {
		return version
	}
	ctx, cancel := context.WithTimeout(ctx, openLimit)
	defer cancel()
	_, meta, _ := w.session.page(ctx, w.query, "")
	return meta.ResourceVersion
}

// stop returns when the watch's goroutine has ended.
func (w *watcher) stop() {
	if w.ended != nil {
		w.cancel()
		<-w.ended
		w.ended = nil
	}
}

// noteFailure delays the next watch, unless the last watch had worked for a while.
func (w *watcher) noteFailure() {
	if w.failures++; time.Since(w.started) > 3*openLimit {
		w.failures = 0
		return
	}
	w.notBefore = time.Now().Add(retry.Backoff(w.failures, time.Second, longestRest))
}

// position is how far a watch has come, over all of its connections.
type position struct {
	version string
	heard   time.Time
}

// connection is the response to one watch request.
type connection struct {
	body     io.ReadCloser
	watchdog *time.Timer // cancels the request
	cancel   func()
}

// connect returns nil if the server does not accept the watch.
func (w *watcher) connect(ctx context.Context, version string) *connection {
	request := w.session.query(w.query).Param("watch", "true").Param("resourceVersion", version).Param("allowWatchBookmarks", "true").MaxRetries(0)
	ctx, cancel := context.WithCancel(logr.NewContext(ctx, logr.Discard()))
	watchdog := time.AfterFunc(openLimit, cancel)
	body, err := request.Stream(ctx)
	if err != nil {
		watchdog.Stop()
		cancel()
		return nil
	}
	return &connection{body: body, watchdog: watchdog, cancel: cancel}
}

// consume applies a connection's events, and reports whether a new connection can go on from where they ended.
func (w *watcher) consume(c *connection, at *position) (resumable bool) {
	defer func() {
		c.watchdog.Stop()
		c.cancel()
		_ = c.body.Close() // nothing was written
	}()
	opened, decoder := time.Now(), json.NewDecoder(c.body)
	for {
		c.watchdog.Reset(silenceLimit - time.Since(at.heard))
		var e event
		if err := decoder.Decode(&e); err != nil {
			return time.Since(opened) >= resumeAfter && time.Since(at.heard) < silenceLimit
		}
		var object struct{ Metadata metav1.ListMeta }
		if e.Type == watch.Error || json.Unmarshal(e.Object, &object) != nil || object.Metadata.ResourceVersion == "" {
			return false // such as 410 Gone, for a version that the server has forgotten
		}
		if e.version = object.Metadata.ResourceVersion; w.apply(e) != nil {
			return false
		}
		if *at = (position{version: e.version, heard: time.Now()}); e.Type != watch.Bookmark {
			signal(w.session.changes)
		}
	}
}

// signal leaves one value in a channel that has room for one.
func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
