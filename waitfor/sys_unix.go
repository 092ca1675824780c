//go:build unix

package waitfor

import (
	"cmp"
	"context"
	"errors"
	"net/netip"
	"syscall"
)

var (
	errsRefused     = []error{syscall.ECONNREFUSED}
	errsUnreachable = []error{syscall.EHOSTUNREACH, syscall.ENETUNREACH, syscall.EHOSTDOWN, syscall.ETIMEDOUT}
	errsNoIPv6      = []error{syscall.EADDRNOTAVAIL, syscall.EAFNOSUPPORT, syscall.EPROTONOSUPPORT, syscall.ENETUNREACH}
)

// avoidOwnPort binds the local port before connecting, and returns errOwnPort if that is the port being
// dialled. The first try lets the system choose the port. The system may well choose the same port again,
// so later tries use ports next to the dialled port. With SO_REUSEADDR, a port that a poll leaves in
// TIME_WAIT does not block a server.
func avoidOwnPort(address string, conn syscall.RawConn, try int) error {
	target, err := netip.ParseAddrPort(address)
	if err != nil {
		return err
	}
	dialled, port := int(target.Port()), 0
	if try > 0 {
		port = dialled ^ try
	}
	var refusal error
	controlErr := conn.Control(func(fd uintptr) {
		port, err = bind(int(fd), target.Addr().Unmap().Is4(), port)
		if err == nil && port != dialled && target.Addr().IsLoopback() {
			refusal = connectEarly(int(fd), target)
		}
	})
	if port == dialled || try > 0 && err != nil {
		return errOwnPort
	}
	return cmp.Or(controlErr, err, refusal)
}

// connectEarly starts the connection attempt that package net then takes over, and returns its error if it
// fails at once. Loopback refuses before the system call returns, and detecting that here saves a trip
// through Go's network poller, which is most of a poll's cost.
func connectEarly(fd int, target netip.AddrPort) error {
	err := syscall.Connect(fd, sockaddr(target))
	if errors.Is(err, syscall.EINPROGRESS) {
		if code, _ := syscall.GetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_ERROR); code != 0 {
			return syscall.Errno(code)
		}
		return nil
	}
	return err
}

func sockaddr(address netip.AddrPort) syscall.Sockaddr {
	if addr := address.Addr().Unmap(); addr.Is4() {
		return &syscall.SockaddrInet4{Addr: addr.As4(), Port: int(address.Port())}
	}
	return &syscall.SockaddrInet6{Addr: address.Addr().As16(), Port: int(address.Port())}
}

// bind returns the port that the socket got.
func bind(fd int, ipv4 bool, port int) (int, error) {
	var wildcard syscall.Sockaddr = &syscall.SockaddrInet6{Port: port}
	if ipv4 {
		wildcard = &syscall.SockaddrInet4{Port: port}
	}
	if err := cmp.Or(syscall.SetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1), syscall.Bind(fd, wildcard)); err != nil {
		return 0, err
	}
	local, err := syscall.Getsockname(fd)
	switch local := local.(type) {
	case *syscall.SockaddrInet4:
		return local.Port, nil
	case *syscall.SockaddrInet6:
		return local.Port, nil
	default:
		return 0, err
	}
}

// socketIsGone reports whether a failed connect to a Unix socket means that it has no file.
func socketIsGone(_ context.Context, _ string, err error) bool { return isAbsent(err) }
