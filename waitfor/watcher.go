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

// canWatchSafely reports whether a system can watch a directory with no effect on other programs.
// The other systems poll:
//
//   - On Windows a watch holds a handle on the directory, so no directory above it can be renamed.
//   - On macOS and the BSDs, fsnotify opens every entry of the directory, present or to come. That can
//     act on a device or use up the descriptors, and closing a file drops this process's locks on it.
func canWatchSafely(goos string) bool { return goos == "linux" || goos == "android" }

// watcher turns the file events of one wait into wake-ups. Events are only hints: polling still finds every
// change, even if an event is missed or no watch is available.
type watcher struct {
	started sync.Once
	source  *fsnotify.Watcher
	add     func(dir string) error // nil if no watch is available

	// A call into fsnotify may block until its events have been received, and handling an event needs this
	// lock. So the lock is never held during a call into fsnotify.
	mu      sync.Mutex
	paths   map[string]bool
	changed chan struct{} // closed and replaced at each event
}

func newWatcher() *watcher { return &watcher{paths: map[string]bool{}, changed: make(chan struct{})} }

// watch returns a channel that is closed at the next event for an absolute path, or nil if the path cannot
// be watched.
func (w *watcher) watch(path string) <-chan struct{} {
	// /proc and /sys report no events, and neither does the target of a symbolic link.
	if strings.HasPrefix(path, "/proc/") || strings.HasPrefix(path, "/sys/") {
		return nil
	}
	if info, err := os.Lstat(path); err == nil && info.Mode()&os.ModeSymlink != 0 {
		return nil
	}

	// Adding the watch on every poll covers a directory that appears later or is replaced.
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
	// Wake-ups are rate-limited, or a busy log would be polled once for each of its lines.
	const gap, burst = 5 * time.Millisecond, 16
	var busyUntil time.Time
	for {
		path := "" // an error may mean that events were lost, so it wakes the wait too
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
			if now := time.Now(); busyUntil.Before(now) {
				busyUntil = now
			}
			busyUntil = busyUntil.Add(gap)
			time.Sleep(time.Until(busyUntil) - burst*gap)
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

// close closes the watch in the background, since closing takes far longer than the watch has saved.
func (w *watcher) close() {
	if w.source != nil {
		go func() { _ = w.source.Close() }()
	}
}

// onPath returns a leaf that is woken by events for path. poll also returns how long it spent reading.
func (w *wait) onPath(path string, poll func(context.Context) (observation, time.Duration)) *node {
	if path == "" {
		w.addProblem("path", "is required")
	} else if strings.ContainsRune(path, 0) {
		w.addProblem("path", "has a NUL byte")
	}
	absolute, err := filepath.Abs(path)
	watchable := w.watcher != nil && err == nil

	first := true
	return leaf(func(ctx context.Context) observation {
		// The watch is added before the poll, so that no change is missed between the two. The first poll runs
		// without a watch, since a condition that already holds needs none.
		var wake <-chan struct{}
		if watchable && !first {
			wake = w.watcher.watch(absolute)
		}
		seen, cost := poll(ctx)
		switch {
		case watchable && first:
			seen.next = time.Now()
		case wake != nil:
			seen.next, seen.wake = w.after(watchedPace.slowedFor(cost)), wake
		default:
			seen.next = w.after(fastPace.slowedFor(cost))
		}
		first = false
		return seen
	})
}
