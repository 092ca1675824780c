package waitfor

import (
	"context"
	"os"
	"path/filepath"
	"runtime"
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

// onPath returns a leaf that is woken by events for path. poll also returns how long it spent reading.
func (w *wait) onPath(path string, poll func(context.Context) (observation, time.Duration)) *node {
	if path == "" {
		w.addProblem("path", "is required")
	} else if strings.ContainsRune(path, 0) {
		w.addProblem("path", "has a NUL byte")
	}
	absolute, err := filepath.Abs(path)
	// /proc and /sys report no events.
	watchable := w.shares && err == nil && canWatchSafely(runtime.GOOS) &&
		!strings.HasPrefix(absolute, "/proc/") && !strings.HasPrefix(absolute, "/sys/")
	watch := &fileWatch{watcher: &sharedFileWatcher, path: absolute}
	w.closers = append(w.closers, watch.close)

	first := true
	return w.triggeredLeaf(func(ctx context.Context) observation {
		// The watch is renewed before the poll, so that no change is missed between the two. The first poll runs
		// without a watch, since a condition that already holds needs none.
		next := fastPace
		if watchable && !first {
			next = watch.renew()
		}
		seen, cost := poll(ctx)
		if !watchable || !first {
			seen.pace = next.slowedFor(cost)
		}
		first = false
		return seen
	}, &watch.trigger)
}

// fileWatch is one leaf's use of a fileWatcher.
type fileWatch struct {
	trigger
	watcher *fileWatcher
	path    string // absolute

	joined bool
	entry  string // the directory entry whose events fire the trigger; empty if there is none
}

// renew watches the path, and returns how often the path must still be polled. Renewing the watch at every
// poll covers a directory that appears later or is replaced.
func (f *fileWatch) renew() pace {
	if !f.arm() {
		f.watcher.move(f, "") // so that nobody reads the events of a busy file
		return busyPace
	}
	entry, isAncestor := entryToWatch(f.path)
	if !f.watcher.move(f, entry) {
		return fastPace
	}
	if !isAncestor {
		return watchedPace
	}
	if _, err := os.Lstat(entry); err == nil { // a dangling link, or a directory that came before its watch
		return fastPace
	}
	return partlyWatchedPace // a file system may be mounted on the way to the path, with no event
}

func (f *fileWatch) close() {
	if f.joined {
		f.watcher.move(f, "")
		f.watcher.leave()
		f.joined = false
	}
}

// entryToWatch returns path or, if its directory is missing, its first missing ancestor. The result's
// directory has no symbolic link, since fsnotify reports a directory's events under only one of its names.
// The result is empty for a path that is a symbolic link itself, whose target changes with no event.
func entryToWatch(path string) (entry string, isAncestor bool) {
	if isLink(path) {
		return "", false
	}
	for entry = path; entry != filepath.Dir(entry); entry = filepath.Dir(entry) {
		if dir, err := filepath.EvalSymlinks(filepath.Dir(entry)); err == nil {
			return filepath.Join(dir, filepath.Base(entry)), entry != path
		}
	}
	return "", false
}

// fileWatcher shares one inotify instance among leaves, since Linux gives each user only 128 instances.
type fileWatcher struct {
	// A call into fsnotify may block until its events have been received. So the lock that is held during
	// such calls is not the lock that handling an event needs.
	calls   sync.Mutex
	source  *fsnotify.Watcher // nil while there are no members, or if there is no instance to be had
	members int

	events         sync.Mutex // changing the maps needs both locks
	byEntry, byDir groups[string, *fileWatch]
}

var sharedFileWatcher fileWatcher

// move changes the entry that f watches, and reports whether the new entry is watched.
func (w *fileWatcher) move(f *fileWatch, entry string) bool {
	w.calls.Lock()
	defer w.calls.Unlock()
	if !f.joined {
		f.joined = true
		w.members++
	}
	if old := f.entry; entry != old {
		w.regroup(f, entry)
		if dir := filepath.Dir(old); old != "" && w.byDir[dir] == nil && w.source != nil {
			_ = w.source.Remove(dir) // the watch of a deleted directory has already gone
		}
	}
	if entry == "" {
		return false
	}
	if w.source == nil {
		source, err := fsnotify.NewWatcher()
		if err != nil {
			return false
		}
		w.source = source
		go w.relay(source)
	}
	return w.source.Add(filepath.Dir(entry)) == nil
}

func (w *fileWatcher) regroup(f *fileWatch, entry string) {
	w.events.Lock()
	defer w.events.Unlock()
	if w.byEntry == nil {
		w.byEntry, w.byDir = groups[string, *fileWatch]{}, groups[string, *fileWatch]{}
	}
	w.byEntry.remove(f.entry, f)
	w.byDir.remove(filepath.Dir(f.entry), f)
	if f.entry = entry; entry != "" {
		w.byEntry.add(entry, f)
		w.byDir.add(filepath.Dir(entry), f)
	}
}

func (w *fileWatcher) leave() {
	w.calls.Lock()
	defer w.calls.Unlock()
	if w.members--; w.members == 0 && w.source != nil {
		// Closing takes far longer than the watch has saved, so it happens in the background.
		go func(source *fsnotify.Watcher) { _ = source.Close() }(w.source)
		w.source = nil
	}
}

func (w *fileWatcher) relay(source *fsnotify.Watcher) {
	for {
		select {
		case event, open := <-source.Events:
			if !open {
				return
			}
			w.fire(filepath.Clean(event.Name))
		case _, open := <-source.Errors:
			if !open {
				return
			}
			w.fireAll() // events may have been lost
		}
	}
}

// fire wakes the leaves that watch path, and those that watch an entry in path.
func (w *fileWatcher) fire(path string) {
	w.events.Lock()
	defer w.events.Unlock()
	for f := range w.byEntry[path] {
		f.fire()
	}
	for f := range w.byDir[path] {
		f.fire()
	}
}

func (w *fileWatcher) fireAll() {
	w.events.Lock()
	defer w.events.Unlock()
	for _, watches := range w.byDir {
		for f := range watches {
			f.fire()
		}
	}
}
