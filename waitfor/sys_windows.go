package waitfor

import (
	"io/fs"
	"os"
	"syscall"

	"golang.org/x/sys/windows"
)

var (
	errsRefused     = []error{windows.WSAECONNREFUSED, windows.ERROR_CONNECTION_REFUSED}
	errsUnreachable = []error{
		windows.WSAEHOSTUNREACH, windows.WSAENETUNREACH, windows.WSAEHOSTDOWN, windows.WSAETIMEDOUT,
		windows.ERROR_HOST_UNREACHABLE, windows.ERROR_NETWORK_UNREACHABLE,
	}
	errsNoIPv6 = []error{windows.WSAEADDRNOTAVAIL, windows.WSAEAFNOSUPPORT, windows.WSAENETUNREACH}
)

// avoidOwnPort can do nothing here, as package net binds the socket itself. dial still checks.
func avoidOwnPort(string, syscall.RawConn, int) error { return nil }

// openToFollow lets the file's owner rename or delete it meanwhile, which os.Open does not.
func openToFollow(path string) (*os.File, error) {
	name, err := windows.UTF16PtrFromString(path)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	const shareAll = windows.FILE_SHARE_READ | windows.FILE_SHARE_WRITE | windows.FILE_SHARE_DELETE
	handle, err := windows.CreateFile(name, windows.GENERIC_READ, shareAll, nil, windows.OPEN_EXISTING, windows.FILE_ATTRIBUTE_NORMAL, 0)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return os.NewFile(uintptr(handle), path), nil
}
