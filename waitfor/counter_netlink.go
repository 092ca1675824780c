package waitfor

import "context"

// NetlinkCounter asks the Linux kernel for the sockets of one port, through sock_diag. It is the
// fastest counter, sees the same sockets as [ProcfsCounter], and needs no privilege. It is not the default
// because some kernels and sandboxes lack sock_diag.
type NetlinkCounter struct {
	_ [0]func()

	// Namespace is the file of the network namespace to count in, such as "/proc/1234/ns/net" or a Docker
	// container's SandboxKey. Empty means the caller's namespace. Another namespace needs CAP_SYS_ADMIN.
	Namespace string
}

// CountConns implements [ConnCounter]. On systems other than Linux, it returns [errors.ErrUnsupported].
func (c NetlinkCounter) CountConns(ctx context.Context, query ConnQuery) (map[TCPState]int, error) {
	t, err := newTally(ctx, query)
	if err == nil {
		err = t.addSockDiag(ctx, c.Namespace)
	}
	if err != nil {
		return nil, err
	}
	return t.counts, nil
}
