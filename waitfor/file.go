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

// FileMatches holds when a regular file has a match for a pattern; the package's overview says how
// patterns are read. A file that is missing or unreadable is waited for. A directory, FIFO or device
// is [ensure.ErrInvalid].
//
// Only new bytes are read at each look. A file that is rotated is read to its end before its
// successor, and one that is truncated or overwritten is read again. Files of up to 32 KiB, and so
// those of /proc and /sys, are read whole each time.
//
// On Windows the file is open only while it is read, so a rotated file is followed only within its
// directory, and a deleted file not at all.
type FileMatches struct {
	_ [0]func()

	// Path is taken as it is: ~ and $VAR are not expanded.
	Path string

	// Pattern is required.
	Pattern string

	// After leaves out what the file held when [MarkEnd] was called.
	After Mark

	// Absent waits instead for there to be no match, or no file. Since a file is empty for a moment
	// when it is rewritten, one that has just changed must be without a match for 250 ms.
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
		seen, cost := f.look(ctx)
		if seen.met && f.lastRead.reused { // a success is never taken from memory
			f.lastRead = memory{}
			seen, cost = f.look(ctx)
		}
		if f.tail != nil {
			f.tail.reported = seen.met
		}
		return seen, cost
	})
}

// follower keeps up with whatever file is at a path.
type follower struct {
	FileMatches
	stream *textsearch.Stream
	tail   *tail // of the file last seen there

	conditionPath string // where the condition is in the wait, such as "[1]", for a validation error

	lastRead memory // unused if keepsFilesOpen
}

// look stays with a verdict that the file's next moment could undo, until either the file or the
// verdict has stood still for the quiet period.
func (f *follower) look(ctx context.Context) (observation, time.Duration) {
	const recheck = 5 * time.Millisecond
	var verdict string
	for start := time.Now(); ; {
		began := time.Now()
		match, err := f.scan(ctx)
		cost := time.Since(began)
		seen, doubtful := f.judge(match, err)
		if !doubtful || began.Sub(f.tail.changed) >= quietPeriod {
			return seen, cost
		}

		now := "absent"
		if match != nil {
			now = fmt.Sprintf("%q at %d", match.Groups, f.tail.offset)
		}
		verdict = cmp.Or(verdict, now)
		if verdict == now && began.Sub(start) >= quietPeriod {
			return seen, cost
		}
		if verdict != now || Sleep(ctx, recheck) != nil {
			return observation{detail: f.Path + " is still being written"}, cost
		}
	}
}

func (f *follower) judge(match *textsearch.Match, err error) (seen observation, doubtful bool) {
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
		return obstructed(err), false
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
		// The file has been rotated, and its writer may go on with it until the new one is in use.
		// A match that was already reported, though, went with it.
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

// hasText also accepts an irregular file. To Go, that is a file which a Windows driver provides, such as
// OneDrive's or a container's, and it reads like any other.
func hasText(mode fs.FileMode) bool { return mode.Type()&^fs.ModeIrregular == 0 }

// openRegular opens what info describes. It checks before, as opening a FIFO or a device has
// effects, and after, as the path may have changed hands.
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
