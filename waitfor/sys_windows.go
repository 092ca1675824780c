package waitfor

import (
	"context"
	"errors"
	"syscall"

	"golang.org/x/sys/windows"
)

var (
	errsRefused     = []error{windows.WSAECONNREFUSED, windows.ERROR_CONNECTION_REFUSED}
	errsUnreachable = []error{
		windows.WSAEHOSTUNREACH, windows.WSAENETUNREACH, windows.WSAEHOSTDOWN, windows.WSAETIMEDOUT,
		windows.ERROR_HOST_UNREACHABLE, windows.ERROR_NETWORK_UNREACHABLE, windows.ERROR_HOST_DOWN, windows.ERROR_SEM_TIMEOUT,
	}
	errsNoIPv6 = []error{windows.WSAEADDRNOTAVAIL, windows.WSAEAFNOSUPPORT, windows.WSAENETUNREACH, windows.ERROR_NETWORK_UNREACHABLE}
)

// avoidOwnPort can do nothing here, as package net binds the socket itself. dial still detects a
// connection to itself.
func avoidOwnPort(string, syscall.RawConn, int) error { return nil }

// socketIsGone reports whether a failed connect to a Unix socket means that it has no file. Where the
// socket's directory is missing, Windows says that the network is down.
func socketIsGone(ctx context.Context, path string, err error) bool {
	if !errors.Is(err, windows.WSAENETDOWN) && !isAbsent(err) {
		return false
	}
	_, err = stat(ctx, path)
	return isAbsent(err)
}
