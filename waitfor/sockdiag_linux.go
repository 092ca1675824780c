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

// diagResponseSize is the size of a struct inet_diag_msg.
const diagResponseSize = 72

func (t *tally) addSockDiag(ctx context.Context, namespace string) error {
	sockets, err := dumpSockets(ctx, namespace, t.query)
	for _, socket := range sockets {
		t.addDiagResponse(socket.Data)
	}
	return err
}

// listListeners returns for each port that has TCP listeners a number that changes when the listeners do.
func listListeners(ctx context.Context) (map[uint16]uint64, error) {
	sockets, err := dumpSockets(ctx, "", ConnQuery{States: []TCPState{Listen}})
	listeners := map[uint16]uint64{}
	for _, socket := range sockets {
		const localPort, cookie = 4, 44 // no two sockets ever have the same cookie
		listeners[binary.BigEndian.Uint16(socket.Data[localPort:])] += uint64(binary.NativeEndian.Uint32(socket.Data[cookie:]))
	}
	return listeners, err
}

// dumpSockets returns a struct inet_diag_msg for each socket with the query's states and, unless it is 0, port.
func dumpSockets(ctx context.Context, namespace string, query ConnQuery) ([]netlink.Message, error) {
	// The older kind of request covers both IP versions in one walk of the kernel's table, where
	// SOCK_DIAG_BY_FAMILY takes two.
	const tcpDiagGetSock = 18
	responses, err := execute(ctx, namespace, unix.NETLINK_SOCK_DIAG, netlink.Message{
		Header: netlink.Header{Type: tcpDiagGetSock, Flags: netlink.Request | netlink.Dump},
		Data:   diagRequest(query),
	})
	switch {
	case errors.Is(err, unix.EPROTONOSUPPORT):
		return nil, fmt.Errorf("sock_diag is not available, so sockets can be counted only through procfs: %w", err)
	case err != nil:
		return nil, fmt.Errorf("sock_diag: %w", err)
	case slices.ContainsFunc(responses, func(response netlink.Message) bool { return len(response.Data) < diagResponseSize }):
		return nil, errors.New("sock_diag: a response is too short")
	default:
		return responses, nil
	}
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
