package waitfor

import (
	"encoding/binary"
	"errors"
	"syscall"
)

// listListeners returns, for each port that has TCP listeners, a number that changes when the listeners do.
// It asks sock_diag without package netlink, which would add 250 KB to every program that waits for a port.
func listListeners() (map[uint16]uint64, error) {
	fd, err := syscall.Socket(syscall.AF_NETLINK, syscall.SOCK_RAW|syscall.SOCK_CLOEXEC, syscall.NETLINK_INET_DIAG)
	if err != nil {
		return nil, err
	}
	defer func() { _ = syscall.Close(fd) }()

	body := diagRequest(ConnQuery{States: []TCPState{Listen}})
	request := append(make([]byte, syscall.NLMSG_HDRLEN), body...) // a struct nlmsghdr: length, type, flags
	binary.NativeEndian.PutUint32(request, uint32(len(request)))   //nolint:gosec // 76 bytes
	binary.NativeEndian.PutUint16(request[4:], tcpDiagGetSock)
	binary.NativeEndian.PutUint16(request[6:], syscall.NLM_F_REQUEST|syscall.NLM_F_DUMP)
	if _, err := syscall.Write(fd, request); err != nil {
		return nil, err
	}

	listeners, buffer := map[uint16]uint64{}, make([]byte, 8<<10)
	for {
		// The kernel has the next part of its answer ready before each read, so reading never has to wait.
		n, _, err := syscall.Recvfrom(fd, buffer, syscall.MSG_DONTWAIT)
		if err != nil {
			return nil, err
		}
		messages, err := syscall.ParseNetlinkMessage(buffer[:n])
		if err != nil {
			return nil, err
		}
		for _, message := range messages {
			const localPort, cookie = 4, 44 // no two sockets have the same cookie
			switch data := message.Data; {
			case message.Header.Type == tcpDiagGetSock && len(data) >= diagResponseSize:
				listeners[binary.BigEndian.Uint16(data[localPort:])] += uint64(binary.NativeEndian.Uint32(data[cookie:]))
			case message.Header.Type == syscall.NLMSG_DONE && len(data) >= 4 && binary.NativeEndian.Uint32(data) == 0:
				return listeners, nil
			default:
				return nil, errors.New("sock_diag cannot list the listeners")
			}
		}
	}
}
