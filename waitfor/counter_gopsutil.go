package waitfor

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"strings"

	psnet "github.com/shirou/gopsutil/v3/net"
)

// GopsutilCounter lists sockets through gopsutil. It is portable but slow, and has blind spots:
//
//   - On macOS and FreeBSD it runs lsof, which misses sockets that no process owns (those in
//     TIME_WAIT, and those not yet accepted) and, unless run as root, other users' sockets.
//   - There and on Windows, a listing that fails can come back empty with no error.
//   - On big-endian Linux it misreads IPv6 addresses.
//
// A scan cannot be interrupted; when the context ends it is abandoned, and finishes on its own.
type GopsutilCounter struct {
	_ [0]func()
}

// CountConns implements [ConnCounter].
func (GopsutilCounter) CountConns(ctx context.Context, query ConnQuery) (map[TCPState]int, error) {
	t, err := newTally(ctx, query)
	if err != nil {
		return nil, err
	}
	done := make(chan error, 1)
	go func() {
		sockets, err := listSockets(ctx)
		for _, socket := range sockets {
			t.add(portableState(socket.Status), portableSocket(socket.Laddr), portableSocket(socket.Raddr))
		}
		done <- err
	}()
	select {
	case err = <-done:
	case <-ctx.Done():
	}
	if err := cmp.Or(ctx.Err(), err); err != nil {
		return nil, fmt.Errorf("gopsutil: %w", err)
	}
	return t.counts, nil
}

// portableState undoes each system's spelling of a state.
func portableState(status string) TCPState {
	switch status {
	case "SYN_RCVD", "SYN_RECEIVED":
		return SynRecv
	case "FIN_WAIT_1":
		return FinWait1
	case "FIN_WAIT_2":
		return FinWait2
	case "CLOSED", "DELETE":
		return Close
	default:
		return TCPState(status)
	}
}

// portableSocket takes what is no address, such as lsof's "*", for the wildcard.
func portableSocket(socket psnet.Addr) netip.AddrPort {
	addr, err := netip.ParseAddr(strings.Trim(socket.IP, "[]"))
	if err != nil {
		addr = netip.IPv4Unspecified()
	}
	return netip.AddrPortFrom(addr, uint16(socket.Port)) //nolint:gosec // a port fits
}
