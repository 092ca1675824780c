package openshifttest

import (
	"fmt"
	"net/http"
	"strconv"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
)

const (
	// A watch polls the store, since a channel must not cross the edge of a bubble of testing/synctest. It slows
	// down while nothing changes, so that hours on a fake clock stay cheap.
	shortestTick, longestTick = 25 * time.Millisecond, time.Second / 2
	// bookmarkEvery is as on the real server.
	bookmarkEvery = time.Minute
	// historyLength is the least number of changes that the server remembers, for watches and for paged lists.
	historyLength = 5000
)

// change is one revision of the store. Its before is nil for a creation.
type change struct {
	key
	before, after object
	deleted       bool
}

func (s *store) remember(c change) {
	if s.history = append(s.history, c); len(s.history) >= 2*historyLength {
		s.history = s.history[historyLength:]
	}
}

// changesAfter returns false for a revision that is forgotten, or has yet to come.
func (s *store) changesAfter(revision int) ([]change, bool) {
	count := s.revision - revision
	if count < 0 || count > len(s.history) {
		return nil, false
	}
	return s.history[len(s.history)-count:], true
}

// stream is a watch that has been accepted. The server's lock guards it.
type stream struct {
	selection
	operation string
	revision  int    // up to which the changes have been turned into events
	unsent    []byte // events, one to a line

	bookmarks  bool
	bookmarked time.Time
	ends       time.Time // zero if the client set no limit
	over       bool
}

func (s *store) watch(r request) (any, *apierrors.StatusError) {
	selected, failure := r.selection()
	if failure != nil {
		return nil, failure
	}
	query := r.URL.Query()
	w := &stream{selection: selected, operation: r.operation(), bookmarks: query.Get("allowWatchBookmarks") == "true", bookmarked: time.Now()}
	if seconds, _ := strconv.Atoi(query.Get("timeoutSeconds")); seconds > 0 {
		w.ends = time.Now().Add(time.Duration(seconds) * time.Second)
	}
	if w.revision, _ = strconv.Atoi(query.Get("resourceVersion")); w.revision == 0 {
		present, _ := s.selectedAt(selected, s.revision)
		for _, o := range present {
			w.add(watch.Added, o)
		}
		w.revision = s.revision
	}
	return w, nil
}

func (w *stream) add(kind watch.EventType, o any) {
	w.unsent = fmt.Appendf(w.unsent, "{\"type\":%q,\"object\":%s}\n", kind, encode(o))
}

// catchUp turns the store's new changes into events. An object that leaves the selection counts as deleted.
func (w *stream) catchUp(s *store) {
	changes, remembered := s.changesAfter(w.revision)
	if !remembered {
		w.add(watch.Error, statusOf(apierrors.NewResourceExpired(fmt.Sprint("too old resource version: ", w.revision))))
		w.over = true
		return
	}
	for _, c := range changes {
		switch was, is := w.includes(c.key, c.before), !c.deleted && w.includes(c.key, c.after); {
		case was && is:
			w.add(watch.Modified, c.after)
		case was:
			w.add(watch.Deleted, c.after)
		case is:
			w.add(watch.Added, c.after)
		}
	}
	if w.revision = s.revision; w.bookmarks && time.Since(w.bookmarked) >= bookmarkEvery {
		kind := kinds[w.resource]
		w.add(watch.Bookmark, map[string]any{
			"apiVersion": kind.version.String(), "kind": kind.goType.Name(), "metadata": map[string]string{"resourceVersion": strconv.Itoa(s.revision)},
		})
		w.bookmarked = time.Now()
	}
}

// serveWatch sends events until the client or the server ends the watch.
func (s *Server) serveWatch(response http.ResponseWriter, r *http.Request, w *stream) {
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.streams, w)
	}()
	response.Header().Set("Content-Type", runtime.ContentTypeJSON)
	var sent time.Time
	for {
		events, over := s.nextEvents(w)
		if len(events) > 0 || sent.IsZero() {
			sent = time.Now()
			if _, err := response.Write(events); err != nil || http.NewResponseController(response).Flush() != nil { //nolint:gosec // JSON for a client, not a page
				return
			}
		}
		if over {
			return
		}
		select {
		case <-r.Context().Done():
			return
		case <-time.After(min(max(time.Since(sent)/50, shortestTick), longestTick)):
		}
	}
}

func (s *Server) nextEvents(w *stream) (events []byte, over bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if w.over || s.closed || !w.ends.IsZero() && time.Now().After(w.ends) {
		return nil, true
	}
	if w.resource == "pods" {
		s.store.finishTerminations() // a client that watches sends no further request
	}
	w.catchUp(&s.store)
	events, w.unsent = w.unsent, nil
	return events, w.over
}

// endWatches ends the open watches of an operation, or all of them if the operation is empty. It needs the lock.
func (s *Server) endWatches(operation string) {
	for w := range s.streams {
		w.over = w.over || operation == "" || operation == w.operation
	}
}
