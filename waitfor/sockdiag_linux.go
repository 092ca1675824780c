package waitfor

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"
)

const (
	// tcpDiagGetSock is the older kind of request. It covers both IP versions in one walk of the kernel's table,
	// where SOCK_DIAG_BY_FAMILY takes two.
	tcpDiagGetSock = 18
	// diagResponseSize is the size of a struct inet_diag_msg.
	diagResponseSize = 72
)

func (t *tally) addSockDiag(ctx context.Context, namespace string) error {
	responses, err := execute(ctx, namespace, unix.NETLINK_SOCK_DIAG, netlink.Message{
		Header: netlink.Header{Type: tcpDiagGetSock, Flags: netlink.Request | netlink.Dump},
		Data:   diagRequest(t.query),
	})
	if errors.Is(err, unix.EPROTONOSUPPORT) {
		return fmt.Errorf("sock_diag is not available, so sockets can be counted only through procfs: %w", err)
	} else if err != nil {
		return fmt.Errorf("sock_diag: %w", err)
	}
	for _, response := range responses {
		if len(response.Data) < diagResponseSize {
			return errors.New("sock_diag: a response is too short")
		}
		t.addDiagResponse(response.Data)
	}
	return nil
}

// diagRequest encodes a struct inet_diag_req, by which the kernel filters on state and port.
func diagRequest(query ConnQuery) []byte {
	const localPort, stateMask, size = 4, 52, 60
	var states uint32
	for _, state := range query.States {
		states |= 1 << (slices.Index(linuxStates, state) + 1)
	}
	request := make([]byte, size)
	binary.BigEndian.PutUint16(request[localPort:], uint16(query.Port)) //nolint:gosec // validated
	binary.NativeEndian.PutUint32(request[stateMask:], states)
	return request
}

// addDiagResponse decodes a struct inet_diag_msg.
func (t *tally) addDiagResponse(response []byte) {
	const localPort, remotePort, localAddr, remoteAddr = 4, 6, 8, 24
	addrLen := 16
	if response[0] == unix.AF_INET {
		addrLen = 4
	}
	socket := func(addrAt, portAt int) netip.AddrPort {
		addr, _ := netip.AddrFromSlice(response[addrAt : addrAt+addrLen])
		return netip.AddrPortFrom(addr, binary.BigEndian.Uint16(response[portAt:]))
	}
	t.add(linuxState(response[1]), socket(localAddr, localPort), socket(remoteAddr, remotePort))
}
