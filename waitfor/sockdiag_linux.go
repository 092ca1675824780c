package waitfor

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"
)

func (t *tally) addSockDiag(ctx context.Context) error {
	conn, err := netlink.Dial(unix.NETLINK_SOCK_DIAG, nil)
	if err != nil {
		return fmt.Errorf("sock_diag is not available, but ProcfsCounter may be: %w", err)
	}
	defer func() { _ = conn.Close() }()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()

	for _, family := range []byte{unix.AF_INET, unix.AF_INET6} {
		replies, err := conn.Execute(netlink.Message{
			Header: netlink.Header{Type: unix.SOCK_DIAG_BY_FAMILY, Flags: netlink.Request | netlink.Dump},
			Data:   diagRequest(family, t.query),
		})
		if err != nil {
			return cmp.Or(ctx.Err(), fmt.Errorf("sock_diag: %w", err))
		}
		for _, reply := range replies {
			if !t.addDiagReply(reply.Data) {
				return errors.New("sock_diag: a reply is too short")
			}
		}
	}
	return nil
}

// diagRequest encodes a struct inet_diag_req_v2, by which the kernel filters on state and port.
func diagRequest(family byte, query ConnQuery) []byte {
	var states uint32
	for _, state := range query.States {
		states |= 1 << (slices.Index(linuxStates, state) + 1)
	}
	request := make([]byte, 56)
	request[0], request[1] = family, unix.IPPROTO_TCP
	binary.NativeEndian.PutUint32(request[4:], states)
	binary.BigEndian.PutUint16(request[8:], uint16(query.Port)) //nolint:gosec // validated
	return request
}

// addDiagReply decodes a struct inet_diag_msg.
func (t *tally) addDiagReply(reply []byte) bool {
	const localPort, remotePort, localAddr, remoteAddr, end = 4, 6, 8, 24, 40
	if len(reply) < end {
		return false
	}
	addrLen := 16
	if reply[0] == unix.AF_INET {
		addrLen = 4
	}
	socket := func(addrAt, portAt int) netip.AddrPort {
		addr, _ := netip.AddrFromSlice(reply[addrAt : addrAt+addrLen])
		return netip.AddrPortFrom(addr, binary.BigEndian.Uint16(reply[portAt:]))
	}
	t.add(linuxState(reply[1]), socket(localAddr, localPort), socket(remoteAddr, remotePort))
	return true
}
