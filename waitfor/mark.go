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

// Mark is a position in a file, for [FileMatches.After]. The zero value is the beginning of the file. A
// Mark is a plain value that keeps no file open, and is valid only within the process that made it.
type Mark struct {
	_ [0]func()

	file fs.FileInfo
	born time.Time // the file's creation time; zero if the system does not report it
	end  checkpoint
}

// MarkEnd marks the current end of a file. Call it before restarting a service, so that a line from the
// previous run is not mistaken for a new line. For a file that does not exist yet, it returns the zero
// Mark.
//
// If the file is later replaced, truncated or overwritten, all of its text counts as new. The exception is
// a file that is rewritten with exactly the same bytes before a wait has seen it shrink: that rewrite goes
// unnoticed.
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

// isPseudoFile reports whether a file's content does not end at its reported size, as in /proc and /sys.
func isPseudoFile(file *os.File, size int64) bool {
	n, _ := file.ReadAt(make([]byte, 2), max(size-1, 0))
	info, err := file.Stat()
	return int64(n) != min(size, 1) && err == nil && info.Size() == size
}

// isOf reports whether the mark belongs to the file. It compares creation times too, since a new file often
// gets the inode of a deleted file.
func (m Mark) isOf(file *os.File, info fs.FileInfo) bool {
	return m.file != nil && os.SameFile(m.file, info) && m.born.Equal(birthTime(file))
}

// checkpoint recognises a file's content up to an offset, by its first and last bytes.
type checkpoint struct {
	offset int64
	sum    uint32
}

// checkpointAt returns the zero checkpoint if the file is shorter than offset. A failed read, as on a
// locked range or a disconnected share, is an error, because it does not show that the content has changed.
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
