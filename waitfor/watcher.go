package waitfor

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/fsnotify/fsnotify"
)

// watchesAreHarmless reports whether a system can watch a directory with no effect on other programs.
// The other systems poll:
//
//   - On Windows a watch holds a handle on the directory, so no directory above it can be renamed.
//   - On macOS and the BSDs, fsnotify opens every entry of the directory, present or to come. That can
//     act on a device or use up the descriptors, and closing a file drops this process's locks on it.
func watchesAreHarmless(goos string) bool { return goos == "linux" || goos == "android" }

// watcher turns the file events of one wait into wake-ups. They are only hints: whatever they miss,
// and whenever no watch can be had, polling finds.
type watcher struct {
	started sync.Once
	source  *fsnotify.Watcher
	add     func(dir string) error // nil if no watch can be had

	// fsnotify may finish a call only after its events have been taken, and taking an event needs this
	// lock. So it is never held during a call into fsnotify.
	mu      sync.Mutex
	paths   map[string]bool
	changed chan struct{} // closed and replaced at each event
}

func newWatcher() *watcher { return &watcher{paths: map[string]bool{}, changed: make(chan struct{})} }

// watch returns a channel that is closed at the next event for an absolute path, or nil if there
// will be none.
func (w *watcher) watch(path string) <-chan struct{} {
	// These report no events, and nor does the far end of a link.
	if strings.HasPrefix(path, "/proc/") || strings.HasPrefix(path, "/sys/") {
		return nil
	}
	if info, err := os.Lstat(path); err == nil && info.Mode()&os.ModeSymlink != 0 {
		return nil
	}

	// Adding it each time follows a directory that appears or is replaced.
	if w.started.Do(w.start); w.add == nil || w.add(filepath.Dir(path)) != nil {
		return nil
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.paths[path], w.paths[filepath.Dir(path)] = true, true
	return w.changed
}

func (w *watcher) start() {
	if source, err := fsnotify.NewWatcher(); err == nil {
		w.source, w.add = source, source.Add
		go w.relay()
	}
}

func (w *watcher) relay() {
	// A busy log would otherwise be looked at for each of its lines.
	const gap, burst = 5 * time.Millisecond, 16
	var paidUntil time.Time
	for {
		path := "" // an error may stand for lost events, so it wakes too
		select {
		case event, open := <-w.source.Events:
			if !open {
				return
			}
			path = filepath.Clean(event.Name)
		case _, open := <-w.source.Errors:
			if !open {
				return
			}
		}
		if w.signal(path) {
			if now := time.Now(); paidUntil.Before(now) {
				paidUntil = now
			}
			paidUntil = paidUntil.Add(gap)
			time.Sleep(time.Until(paidUntil) - burst*gap)
		}
	}
}

func (w *watcher) signal(path string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if path != "" && !w.paths[path] {
		return false
	}
	close(w.changed)
	w.changed = make(chan struct{})
	return true
}

// close does not wait: closing a watch takes far longer than the wake-up that it gave.
func (w *watcher) close() {
	if w.source != nil {
		go func() { _ = w.source.Close() }()
	}
}

// onPath returns a leaf that is woken by events for path. look also returns what the look cost.
func (w *wait) onPath(path string, look func(context.Context) (observation, time.Duration)) *node {
	if path == "" {
		w.addProblem("path", "is required")
	} else if strings.ContainsRune(path, 0) {
		w.addProblem("path", "has a NUL byte")
	}
	absolute, err := filepath.Abs(path)
	watchable := w.watcher != nil && err == nil

	first := true
	return leaf(func(ctx context.Context) observation {
		// The watch comes before the look, so that nothing falls between them. The first look goes
		// without, since what already holds needs none.
		var wake <-chan struct{}
		if watchable && !first {
			wake = w.watcher.watch(absolute)
		}
		seen, cost := look(ctx)
		switch {
		case watchable && first:
			seen.next = time.Now()
		case wake != nil:
			seen.next, seen.wake = w.after(watched.costing(cost)), wake
		default:
			seen.next = w.after(quick.costing(cost))
		}
		first = false
		return seen
	})
}
