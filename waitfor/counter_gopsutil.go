package waitfor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"runtime"
	"slices"
	"strings"
	"syscall"

	psnet "github.com/shirou/gopsutil/v3/net"
)

// GopsutilCounter lists sockets through gopsutil. It is portable but slow, and has these limits:
//
//   - On macOS and FreeBSD it runs lsof. lsof misses sockets that no process owns (those in TIME_WAIT, and
//     those not yet accepted) and, unless run as root, other users' sockets.
//   - On macOS, FreeBSD and Windows, a listing that fails is empty and gives no error. So before the
//     counter returns zero from a listing with no IPv4 or no IPv6 socket, it listens on loopback for a
//     moment, and requires a new listing to show that listener. If it cannot listen, it returns an error,
//     unless the cause is that the machine has no IPv6. An lsof that is killed halfway still goes
//     unnoticed.
//   - On big-endian Linux it misreads IPv6 addresses.
//
// A scan cannot be interrupted. When the context ends, CountConns returns, and the scan finishes in the
// background.
type GopsutilCounter struct {
	_ [0]func()
}

// CountConns implements [ConnCounter].
func (GopsutilCounter) CountConns(ctx context.Context, query ConnQuery) (map[TCPState]int, error) {
	t, err := newTally(ctx, query)
	if err != nil {
		return nil, err
	}
	counts, err := abandonable(ctx, func() (map[TCPState]int, error) {
		return t.counts, t.addListing(ctx, listSockets, net.Listen, runtime.GOOS != "linux")
	})
	if err := cmp.Or(ctx.Err(), err); err != nil {
		return nil, fmt.Errorf("gopsutil: %w", err)
	}
	return counts, nil
}

// addListing counts the sockets that list returns. failsSilently means that list gives no error when it
// cannot list an IP version, but leaves that version out. A count of zero is then trusted only from a
// listing that shows a socket of each version.
func (t *tally) addListing(ctx context.Context, list func(context.Context) ([]psnet.ConnectionStat, error),
	listen func(network, address string) (net.Listener, error), failsSilently bool,
) error {
	const tries = 4
	loopbacks := map[uint32]string{syscall.AF_INET: "127.0.0.1:0", syscall.AF_INET6: "[::1]:0"}
	var own []netip.AddrPort
	for range tries {
		sockets, err := list(ctx)
		unseen := maps.Clone(loopbacks)
		for _, socket := range sockets {
			delete(unseen, socket.Family)
			if local := portableSocket(socket.Laddr); !slices.Contains(own, local) {
				t.add(portableState(socket.Status), local, portableSocket(socket.Raddr))
			}
		}
		if err := cmp.Or(err, ctx.Err()); err != nil || !failsSilently || len(t.counts) > 0 {
			return err
		}

		// An IP version may really have no socket, so open a listener that the next listing must show.
		for family, address := range unseen {
			listener, err := listen("tcp", address)
			if family == syscall.AF_INET6 && isAny(err, errsNoIPv6) { // the machine has no IPv6
				delete(loopbacks, family)
				delete(unseen, family)
				continue
			}
			if err != nil {
				return fmt.Errorf("cannot confirm that the listing of sockets is complete: %w", err)
			}
			defer func() { _ = listener.Close() }()
			own = append(own, listener.Addr().(*net.TCPAddr).AddrPort())
		}
		if len(unseen) == 0 {
			return nil
		}
	}
	return errors.New("the listing of sockets is incomplete: it does not show a listener that this process has opened")
}

// portableState converts each system's spelling of a state to Linux's.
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

// portableSocket treats text that is not an address, such as lsof's "*", as the wildcard address.
func portableSocket(socket psnet.Addr) netip.AddrPort {
	addr, err := netip.ParseAddr(strings.Trim(socket.IP, "[]"))
	if err != nil {
		addr = netip.IPv4Unspecified()
	}
	return netip.AddrPortFrom(addr, uint16(socket.Port)) //nolint:gosec // a port fits
}
