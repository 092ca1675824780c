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

// avoidOwnPort picks the local port before connecting, and rejects the one that is being dialled.
// The first try leaves the choice to the system, which may well repeat it, so later ones take the
// port's neighbours. With SO_REUSEADDR, no port that a probe leaves in TIME_WAIT blocks a server.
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
			refusal = refusedAtOnce(int(fd), target)
		}
	})
	if port == dialled || try > 0 && err != nil {
		return errOwnPort
	}
	return cmp.Or(controlErr, err, refusal)
}

// refusedAtOnce starts the connect that package net then takes over. Loopback refuses before the
// call returns, and hearing that here saves a trip through the poller, the bulk of a look's cost.
func refusedAtOnce(fd int, target netip.AddrPort) error {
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
