package waitfor

import (
	"context"
	"errors"
	"io/fs"
	"syscall"
	"time"
)

// PathExists holds when there is a file of any kind at a path, readable or not. Links are followed,
// so a dangling one does not count. For a socket, [PortOpen] says more.
type PathExists struct {
	_ [0]func()

	// Path is taken as it is: ~ and $VAR are not expanded.
	Path string
}

// PathAbsent holds when the system says that there is nothing at a path. Links are followed.
// A path that cannot be looked at, for lack of permission or because its share or drive cannot be
// reached, is not absent.
type PathAbsent struct {
	_ [0]func()

	// Path is taken as it is: ~ and $VAR are not expanded.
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
			return obstructed(err), 0
		case wanted == (err == nil):
			return observation{met: true}, 0
		case wanted:
			return observation{detail: path + " does not exist"}, 0
		default:
			return observation{detail: path + " exists"}, 0
		}
	})
}

// isAbsent includes a path that leads through something that is not a directory.
func isAbsent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

func obstructed(err error) observation {
	return observation{detail: err.Error(), cause: err, blind: true}
}
