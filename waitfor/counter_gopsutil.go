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

// GopsutilCounter lists sockets through gopsutil. It is portable but slow, and has blind spots:
//
//   - On macOS and FreeBSD it runs lsof, which misses sockets that no process owns (those in
//     TIME_WAIT, and those not yet accepted) and, unless run as root, other users' sockets.
//   - There and on Windows, a listing that fails comes back empty with no error. So before it returns a
//     zero from a listing with no IPv4 or no IPv6 socket, the counter listens on loopback for a moment,
//     and requires a new listing to show that. An lsof that is killed halfway still goes unnoticed.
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
	counts, err := abandonable(ctx, func() (map[TCPState]int, error) {
		return t.counts, t.addListing(ctx, listSockets, net.Listen, runtime.GOOS != "linux")
	})
	if err := cmp.Or(ctx.Err(), err); err != nil {
		return nil, fmt.Errorf("gopsutil: %w", err)
	}
	return counts, nil
}

// addListing counts the sockets that list returns. With failsSilently, list gives no error when it cannot
// list an IP version, but leaves it out. So a zero counts only from a listing that shows each version.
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

		// A version may truly have no socket, so the next listing gets a listener of ours to show.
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
	return errors.New("the listing of sockets fails: it does not show a listener of this very process")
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
