package waitfor

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/windows"
)

// keepsFilesOpen is false on Windows. Whatever its sharing mode, an open handle keeps other programs from
// renaming another file over the open file, or renaming a directory above it. The handle may also keep the
// file's name in use after the file is deleted.
const keepsFilesOpen = false

// stat returns when the context ends, since Windows takes many seconds to give up on a share that does not
// answer.
func stat(ctx context.Context, path string) (fs.FileInfo, error) {
	info, err := abandonable(ctx, func() (fs.FileInfo, error) {
		return confirmingAbsence(path, func() (fs.FileInfo, error) { return os.Stat(path) })
	})
	if err != nil && errors.Is(err, ctx.Err()) {
		err = fmt.Errorf("%s: no answer in time: %w", path, err)
	}
	return info, err
}

// openToFollow lets other programs rename or delete the file while it is open, which os.Open does not.
func openToFollow(path string) (*os.File, error) {
	name, err := windows.UTF16PtrFromString(withoutLengthLimit(path))
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return confirmingAbsence(path, func() (*os.File, error) {
		const shareAll = windows.FILE_SHARE_READ | windows.FILE_SHARE_WRITE | windows.FILE_SHARE_DELETE
		handle, err := windows.CreateFile(name, windows.GENERIC_READ, shareAll, nil, windows.OPEN_EXISTING, windows.FILE_ATTRIBUTE_NORMAL, 0)
		if err != nil {
			return nil, &fs.PathError{Op: "open", Path: path, Err: err}
		}
		return os.NewFile(uintptr(handle), path), nil
	})
}

// confirmingAbsence calls access, and passes on a "not found" error only if the path's share or drive is
// reachable. Windows also reports "not found" for a path that it cannot reach, and Go treats even "network
// path not found" as fs.ErrNotExist.
func confirmingAbsence[T any](path string, access func() (T, error)) (T, error) {
	value, err := access()
	if isAbsent(err) && !errors.Is(err, windows.ERROR_BAD_NETPATH) && isReachable(rootOf(path)) {
		// The share may have come back between the two calls.
		if value, err = access(); !errors.Is(err, windows.ERROR_BAD_NETPATH) {
			return value, err
		}
	}
	if failure, ok := errors.AsType[*fs.PathError](err); ok && isAbsent(err) {
		// The cause is only quoted, so that the error does not match fs.ErrNotExist.
		failure.Err = fmt.Errorf("its share or drive cannot be reached: %s", failure.Err.Error())
	}
	return value, err
}

func isReachable(root string) bool {
	if root == "" {
		return true
	}
	_, err := os.Stat(root)
	return err == nil || errors.Is(err, fs.ErrPermission)
}

// rootOf returns the share or drive that a path depends on. It returns "" for a device or a named pipe,
// and for the root of a drive, so that a wait can detect that a drive has been removed.
func rootOf(path string) string {
	path, err := filepath.Abs(path)
	if err != nil {
		return ""
	}
	if hasDevicePrefix(path) {
		switch path = path[len(`\\?\`):]; {
		case strings.HasPrefix(strings.ToUpper(path), `UNC\`):
			path = `\\` + path[len(`UNC\`):]
		case !strings.HasPrefix(path[min(1, len(path)):], `:\`):
			return ""
		}
	}
	root := filepath.VolumeName(path) + `\`
	if path == root && !strings.HasPrefix(root, `\\`) {
		return ""
	}
	return root
}

func hasDevicePrefix(path string) bool {
	return strings.HasPrefix(path, `\\?\`) || strings.HasPrefix(path, `\\.\`) || strings.HasPrefix(path, `\??\`)
}

// withoutLengthLimit spells a long path so that Windows Server 2016 can open it, as package os does.
// Otherwise a file that is there would be "not found".
func withoutLengthLimit(path string) string {
	absolute, err := filepath.Abs(path)
	switch {
	case err != nil || len(absolute) < windows.MAX_PATH || hasDevicePrefix(absolute):
		return path
	case strings.HasPrefix(absolute, `\\`):
		return `\\?\UNC` + absolute[1:]
	default:
		return `\\?\` + absolute
	}
}
