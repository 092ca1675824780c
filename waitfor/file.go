package waitfor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/errs"
	"github.com/ensure/ensure/internal/textsearch"
)

// FileMatches holds when a regular file has a match for a pattern. The package's overview says how patterns
// are read. If the file is missing or unreadable, the wait goes on. A directory, FIFO or device is
// [ensure.ErrInvalid].
//
// Each poll reads only the new bytes. A rotated file is read to its end before the file that replaces it,
// and a truncated or overwritten file is read again from the start. A file of up to 32 KiB, which includes
// every file in /proc and /sys, is read whole on each poll.
//
// On Windows the file is open only while it is being read. So a rotated file is followed only within its
// directory, and a deleted file is not followed at all.
type FileMatches struct {
	_ [0]func()

	// Path is required, and is used literally: ~ and $VAR are not expanded.
	Path string

	// Pattern is the regular expression to search for. It is required.
	Pattern string

	// After skips the text that the file held when [MarkEnd] returned this mark.
	After Mark

	// Absent inverts the condition: it holds when the file has no match or does not exist. A file is empty for
	// a moment while it is rewritten, so a file that has just changed must have no match for 250 ms.
	Absent bool
}

func (c FileMatches) describe(withPatterns bool) string {
	verb := " to match "
	if c.Absent {
		verb = " not to match "
	}
	return "file " + c.Path + verb + describePattern(c.Pattern, withPatterns)
}

func (c FileMatches) prepare(_ context.Context, w *wait) *node {
	if c.Pattern == "" {
		w.addProblem("pattern", "is required; to wait only for the file, use PathExists or PathAbsent")
	}
	f := &follower{FileMatches: c, stream: w.compile(c.Pattern), conditionPath: w.path}
	w.closers = append(w.closers, f.release)
	return w.onPath(c.Path, func(ctx context.Context) (observation, time.Duration) {
		seen, cost := f.poll(ctx)
		if seen.met && f.lastRead.reused { // a cached read must never decide that the condition holds
			f.lastRead = cachedRead{}
			seen, cost = f.poll(ctx)
		}
		if f.tail != nil {
			f.tail.reported = seen.met
		}
		return seen, cost
	})
}

// follower searches whichever file is at a path, across rotations.
type follower struct {
	FileMatches
	stream *textsearch.Stream
	tail   *tail // of the file that was last seen at the path

	conditionPath string // where the condition is in the wait, such as "[1]", for a validation error

	lastRead cachedRead // unused if keepsFilesOpen
}

// poll scans the file. If the next write could undo the result, poll scans again until either the file or
// the result has stayed unchanged for quietPeriod.
func (f *follower) poll(ctx context.Context) (observation, time.Duration) {
	const recheck = 5 * time.Millisecond
	var firstResult string
	for start := time.Now(); ; {
		began := time.Now()
		match, err := f.scan(ctx)
		cost := time.Since(began)
		seen, unstable := f.evaluate(match, err)
		if !unstable || began.Sub(f.tail.changed) >= quietPeriod {
			return seen, cost
		}

		now := "absent"
		if match != nil {
			now = fmt.Sprintf("%q at %d", match.Groups, f.tail.offset)
		}
		firstResult = cmp.Or(firstResult, now)
		if firstResult == now && began.Sub(start) >= quietPeriod {
			return seen, cost
		}
		if firstResult != now || Sleep(ctx, recheck) != nil {
			return observation{detail: f.Path + " is still being written"}, cost
		}
	}
}

// evaluate turns the result of a scan into an observation. unstable means that the next write could undo
// it.
func (f *follower) evaluate(match *textsearch.Match, err error) (seen observation, unstable bool) {
	switch {
	case errors.Is(err, ensure.ErrInvalid):
		return observation{fatal: invalidAt(f.conditionPath, err)}, false
	case errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded):
		return observation{detail: f.Path + " had not been read to its end"}, false
	case isAbsent(err) && f.Absent:
		return observation{met: true}, false
	case isAbsent(err):
		return observation{detail: f.Path + " does not exist"}, false
	case err != nil:
		return failedPoll(err), false
	case match == nil && f.Absent:
		return observation{met: true}, true
	case match == nil:
		return observation{detail: f.Path + " has no match"}, false
	case f.Absent:
		return observation{detail: f.Path + " has a match"}, false
	default:
		return observation{met: true, match: *match}, match.Unfinished
	}
}

// scan returns the match in the file as it is now, or nil.
func (f *follower) scan(ctx context.Context) (*textsearch.Match, error) {
	info, err := stat(ctx, f.Path)
	switch {
	case err != nil && !isAbsent(err):
		return nil, err
	case keepsFilesOpen:
		return f.read(ctx, info, err)
	default:
		return f.readAndClose(ctx, info, err)
	}
}

// read is the part of a scan that needs open files. err is nil, or says that the path is absent.
func (f *follower) read(ctx context.Context, info fs.FileInfo, err error) (*textsearch.Match, error) {
	if f.tail != nil && (err != nil || !os.SameFile(info, f.tail.info)) {
		// The file has been rotated, and its writer may keep writing to it until the new file is in use.
		// But a match that an earlier poll has reported no longer counts once its file is rotated away.
		if f.followsRotation() {
			match, _ := f.tail.read(ctx)
			inUse := err == nil && (info.Size() > 0 || !hasText(info.Mode()))
			switch {
			case match != nil:
				return match, nil
			case !inUse || ctx.Err() != nil:
				return nil, cmp.Or(ctx.Err(), err)
			}
		}
		f.release()
	}
	if err != nil {
		return nil, err
	}
	if f.tail == nil {
		if f.tail, err = openTail(f.Path, info, f.stream, f.After); err != nil {
			return nil, err
		}
	}
	return f.tail.read(ctx)
}

func (f *follower) followsRotation() bool { return !f.Absent && !f.tail.reported }

func (f *follower) closeFile() {
	if f.tail != nil && f.tail.file != nil {
		_ = f.tail.file.Close()
		f.tail.file = nil
	}
}

func (f *follower) release() {
	f.closeFile()
	f.tail = nil
}

// hasText reports whether a file is regular or irregular. To Go, an irregular file is one that a Windows
// driver provides, such as OneDrive's or a container's, and it can be read like a regular file.
func hasText(mode fs.FileMode) bool { return mode.Type()&^fs.ModeIrregular == 0 }

// openRegular opens the file that info describes. It checks the file's type before opening, because opening
// a FIFO or a device has side effects, and again afterwards, because the file may have been replaced.
func openRegular(path string, info fs.FileInfo) (*os.File, fs.FileInfo, error) {
	notRegular := errs.Invalid("path", "%s is not a regular file, so it has no text to match; use PathExists to wait for it", path)
	if !hasText(info.Mode()) {
		return nil, nil, notRegular
	}
	file, err := openToFollow(path)
	if err != nil {
		return nil, nil, err
	}
	if info, err = file.Stat(); err != nil || !hasText(info.Mode()) {
		_ = file.Close()
		return nil, nil, cmp.Or(err, notRegular)
	}
	return file, info, nil
}
