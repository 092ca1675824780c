package waitfor

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"syscall"
	"time"
)

// PathExists holds when there is a file of any kind at a path, readable or not. Symbolic links are
// followed, so a dangling link does not count. To wait until a Unix socket accepts connections, use
// [PortOpen].
type PathExists struct {
	_ [0]func()

	// Path is required, and is used literally: ~ and $VAR are not expanded.
	Path string
}

// PathAbsent holds when the system says that there is nothing at a path. Symbolic links are followed. A
// path that cannot be accessed, for lack of permission or because its share or drive is unreachable, does
// not count as absent.
type PathAbsent struct {
	_ [0]func()

	// Path is required, and is used literally: ~ and $VAR are not expanded.
	Path string
}

func (c PathExists) describe(bool) string { return "path " + c.Path + " to exist" }
func (c PathAbsent) describe(bool) string { return "path " + c.Path + " to be absent" }

func (c PathExists) prepare(_ context.Context, w *wait) *node { return presence(w, c.Path, true) }
func (c PathAbsent) prepare(_ context.Context, w *wait) *node { return presence(w, c.Path, false) }

func presence(w *wait, path string, wanted bool) *node {
	return w.onPath(path, func(ctx context.Context) (observation, time.Duration) {
		switch _, err := stat(ctx, path); {
		case err != nil && !isAbsent(err):
			return failedPoll(err), 0
		case wanted == (err == nil):
			return observation{met: true}, 0
		case wanted:
			return observation{detail: path + " does not exist"}, 0
		default:
			return observation{detail: path + " exists"}, 0
		}
	})
}

// isAbsent reports whether err means that a path does not exist. That includes a path that leads through
// something other than a directory.
func isAbsent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

func isLink(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.Mode()&fs.ModeSymlink != 0
}

func failedPoll(err error) observation {
	return observation{detail: err.Error(), cause: err, pollFailed: true}
}
