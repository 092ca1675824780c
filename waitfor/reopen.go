package waitfor

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/ensure/ensure/internal/textsearch"
)

// This file follows a file on a system where the file cannot stay open between polls: see keepsFilesOpen.

// stamp is what can be learnt of a file without opening it. It is zero if there is no file.
type stamp struct{ size, modified int64 }

func stampOf(info fs.FileInfo) stamp {
	if info == nil {
		return stamp{}
	}
	return stamp{info.Size(), info.ModTime().UnixNano()}
}

// cachedRead is the outcome of a read. It is reused for a short time while the files' stamps stay the same.
type cachedRead struct {
	stamps [2]stamp // of the file at the path, and of the rotated file if that is still followed
	time   time.Time
	match  *textsearch.Match
	err    error
	reused bool // the latest scan used this outcome instead of reading
}

// readAndClose is like read, but leaves no file open. Even a brief read can make a writer's rename fail, so
// a file whose stamp is unchanged is read only at the slowest rate of watchedPace.
func (f *follower) readAndClose(ctx context.Context, info fs.FileInfo, absence error) (*textsearch.Match, error) {
	stamps := [2]stamp{stampOf(info)}
	if f.tail != nil && f.tail.path != f.Path {
		rotated, _ := stat(ctx, f.tail.path)
		stamps[1] = stampOf(rotated)
	}
	if last := &f.lastRead; stamps == last.stamps && time.Since(last.time) < watchedPace.ceiling {
		last.reused = true
		return last.match, last.err
	}

	f.lastRead = cachedRead{}
	match, err := f.reopenAndRead(ctx, info, absence)
	f.closeFile()
	if err == nil || isAbsent(err) {
		f.lastRead = cachedRead{stamps: stamps, time: time.Now(), match: match, err: err}
	}
	return match, err
}

// reopenAndRead first reopens the file that was last read, or forgets that file if it is gone.
func (f *follower) reopenAndRead(ctx context.Context, info fs.FileInfo, absence error) (*textsearch.Match, error) {
	if f.tail == nil {
		return f.read(ctx, info, absence)
	}
	found, err := f.tail.reopenAt(f.tail.path)
	switch rotated := f.tail.path != f.Path; {
	case err != nil && !rotated:
		return nil, err
	case found && !rotated:
		return f.tail.read(ctx)
	case !found && (!f.followsRotation() || !f.tail.reopenNearby(ctx, f.Path)):
		f.release()
	}
	// info may describe the very file that has since been rotated, so stat the path again.
	if info, err = stat(ctx, f.Path); err != nil && !isAbsent(err) {
		return nil, err
	}
	return f.read(ctx, info, err)
}

// reopenAt opens the tail's file, if that is the file at path.
func (t *tail) reopenAt(path string) (found bool, err error) {
	info, err := os.Stat(path)
	var file *os.File
	if err == nil && hasText(info.Mode()) {
		file, info, err = openRegular(path, info)
	}
	switch {
	case isAbsent(err):
		return false, nil
	case file == nil:
		return false, err
	case !os.SameFile(info, t.info):
		return false, file.Close()
	}
	t.file, t.path = file, path
	return true, nil
}

// reopenNearby searches the directory of path for the tail's file under a new name. Learning a file's
// identity opens the file, so files that are older than the tail's file are skipped.
func (t *tail) reopenNearby(ctx context.Context, path string) bool {
	dir := filepath.Dir(path)
	entries, _ := os.ReadDir(dir) // on an error, search the entries that could be read
	for _, entry := range entries {
		if ctx.Err() != nil {
			break
		}
		// The modification times in a directory listing lag behind a file that is being written.
		name := filepath.Join(dir, entry.Name())
		if info, err := os.Lstat(name); err == nil && !info.ModTime().Before(t.info.ModTime()) && os.SameFile(info, t.info) {
			found, _ := t.reopenAt(name)
			return found
		}
	}
	return false
}
