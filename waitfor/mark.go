package waitfor

import (
	"context"
	"errors"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"time"

	"github.com/ensure/ensure/internal/errs"
)

// Mark is a place in a file, for [FileMatches.After]. The zero value is the beginning. It is a plain
// value that holds nothing open, and is good only within the process that made it.
type Mark struct {
	_ [0]func()

	file fs.FileInfo
	born time.Time // zero where the system does not say
	end  checkpoint
}

// MarkEnd marks the present end of a file. Call it before restarting a service, so that a line from
// the run before is not taken for a new one. A file that does not exist yet gets the zero Mark.
//
// If the file is later replaced, truncated or overwritten, all of it counts as new. One that is
// rewritten with the very same bytes, before a wait has seen it shrink, cannot be told from the old.
func MarkEnd(path string) (Mark, error) {
	if path == "" {
		return Mark{}, errs.About("mark the end of a file", errs.Invalid("path", "is required"))
	}
	info, err := stat(context.Background(), path)
	var file *os.File
	if err == nil {
		file, info, err = openRegular(path, info)
	}
	if isAbsent(err) {
		return Mark{}, nil
	}
	if err != nil {
		return Mark{}, errs.About("mark the end of a file", err)
	}
	defer func() { _ = file.Close() }()
	mark, err := markEnd(file, info)
	return mark, errs.About("mark the end of a file", err)
}

func markEnd(file *os.File, info fs.FileInfo) (Mark, error) {
	end, err := checkpointAt(file, info.Size())
	if err != nil {
		return Mark{}, err
	}
	if isPseudoFile(file, info.Size()) {
		return Mark{}, errs.Invalid("path", "%s is generated on each read, so it has no end to mark", file.Name())
	}
	return Mark{file: info, born: birthTime(file), end: end}, nil
}

// isPseudoFile reports whether a file that keeps its size ends somewhere else.
func isPseudoFile(file *os.File, size int64) bool {
	n, _ := file.ReadAt(make([]byte, 2), max(size-1, 0))
	info, err := file.Stat()
	return int64(n) != min(size, 1) && err == nil && info.Size() == size
}

// isOf also asks when the file was made, since a new file often gets the inode of a deleted one.
func (m Mark) isOf(file *os.File, info fs.FileInfo) bool {
	return m.file != nil && os.SameFile(m.file, info) && m.born.Equal(birthTime(file))
}

// checkpoint recognises a file's content up to an offset, by its first and last bytes.
type checkpoint struct {
	offset int64
	sum    uint32
}

// checkpointAt returns zero if the file does not reach the offset. A read that fails, on a locked range
// or a share that has dropped, is an error: it does not show that the content has changed.
func checkpointAt(file io.ReaderAt, offset int64) (checkpoint, error) {
	const sample = 1024
	var sum uint32
	buffer := make([]byte, min(sample, offset))
	for _, at := range []int64{0, offset - int64(len(buffer))} {
		if _, err := file.ReadAt(buffer, at); errors.Is(err, io.EOF) {
			return checkpoint{}, nil
		} else if err != nil {
			return checkpoint{}, err
		}
		sum = crc32.Update(sum, crc32.IEEETable, buffer)
	}
	return checkpoint{offset, sum}, nil
}

func (c checkpoint) holds(file io.ReaderAt) (bool, error) {
	now, err := checkpointAt(file, c.offset)
	return now == c, err
}
