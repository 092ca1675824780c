package waitfor

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"math"
	"os"
	"time"

	"github.com/ensure/ensure/internal/textsearch"
)

const (
	// smallFile is the size up to which reading the whole file is as cheap as finding out what changed.
	// Pseudo-files, whose size and modification time mean nothing, report a size below this.
	smallFile = 32 << 10
	readSize  = 64 << 10
)

// tail searches one file as it grows.
type tail struct {
	file   *os.File // nil between scans, unless keepsFilesOpen
	path   string   // where it was last opened
	stream *textsearch.Stream
	after  Mark
	buffer []byte

	info     fs.FileInfo // at the last read
	changed  time.Time   // when the size or the modification time last changed
	offset   int64       // of the next byte for the stream
	seen     checkpoint  // the content that offset refers to; zero to start over
	reported bool        // this file satisfied the last poll
}

func openTail(path string, info fs.FileInfo, stream *textsearch.Stream, after Mark) (*tail, error) {
	file, info, err := openRegular(path, info)
	if err != nil {
		return nil, err
	}
	if !after.isOf(file, info) {
		after = Mark{}
	}
	t := &tail{file: file, path: path, stream: stream, after: after, info: info, changed: time.Now()}
	// Truncation changes the size before the modification time, so an empty file's age means nothing.
	if info.Size() > 0 {
		t.changed = earliest(t.changed, info.ModTime())
	}
	return t, nil
}

func (t *tail) read(ctx context.Context) (*textsearch.Match, error) {
	info, err := t.file.Stat()
	if err != nil {
		return nil, err
	}
	resized, touched := info.Size() != t.info.Size(), !info.ModTime().Equal(t.info.ModTime())
	if t.info = info; resized || touched {
		t.changed = time.Now()
	}
	if touched && !resized {
		t.seen = checkpoint{}
	}
	intact, err := t.seen.holds(t.file)
	if err == nil && (t.seen == (checkpoint{}) || !intact) {
		err = t.startOver()
	}
	if err != nil {
		return nil, err
	}

	// The checkpoint is taken before reading, so that the next read notices an overwrite during this read.
	// A large file is read only up to the checkpoint, or a fast writer could keep the read from ever ending.
	t.seen = checkpoint{}
	end := int64(math.MaxInt64)
	if info.Size() > smallFile {
		end = info.Size()
		if t.seen, err = checkpointAt(t.file, end); err != nil {
			return nil, err
		}
	}
	if err := t.feed(ctx, end); err != nil {
		return nil, err
	}
	match := t.stream.Match()
	after, err := t.file.Stat()
	if err := cmp.Or(ctx.Err(), err); err != nil {
		return nil, err
	}
	if after.Size() != info.Size() || !after.ModTime().Equal(info.ModTime()) {
		t.changed = time.Now() // while it was being read
	}
	return match, nil
}

// startOver goes back to the mark or, if what was before the mark is gone, to the beginning.
func (t *tail) startOver() error {
	intact, err := t.after.end.holds(t.file)
	if err != nil {
		return err
	}
	if !intact {
		t.after = Mark{}
	}
	t.offset = t.after.end.offset
	if t.offset == 0 {
		t.stream.Reset()
		return nil
	}
	head, before := make([]byte, textsearch.MarkLen), make([]byte, min(textsearch.ContextLen, t.offset))
	// If these reads fail, the read that follows fails too, and reports the error.
	_, _ = t.file.ReadAt(head, 0)
	_, _ = t.file.ReadAt(before, t.offset-int64(len(before)))
	t.stream.Resume(t.offset, head, before)
	return nil
}

func (t *tail) feed(ctx context.Context, end int64) error {
	const page = 4096
	if size := int(min(readSize, max(page, t.info.Size()))); len(t.buffer) < size {
		t.buffer = make([]byte, min(readSize, 2*size))
	}
	for t.offset < end {
		if err := ctx.Err(); err != nil {
			return err
		}
		n, err := t.file.ReadAt(t.buffer[:min(int64(len(t.buffer)), end-t.offset)], t.offset)
		t.offset += int64(n)
		if done := t.stream.Feed(t.buffer[:n]); done || errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
	}
	return nil
}
