//go:build unix

package waitfor

import (
	"context"
	"io/fs"
	"os"
	"syscall"
)

// keepsFilesOpen is true on systems where an open file hinders no writer. An open file can be read wherever
// it is moved, and its inode cannot be reused.
const keepsFilesOpen = true

func stat(_ context.Context, path string) (fs.FileInfo, error) { return os.Stat(path) }

// openToFollow does not block, even if the path has just become a FIFO.
func openToFollow(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0) //nolint:gosec // the caller names it
}
