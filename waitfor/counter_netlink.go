package waitfor

import "context"

// NetlinkCounter asks the Linux kernel for the sockets of one port, through sock_diag. It is the
// fastest counter, sees the same sockets as [ProcfsCounter], and needs no privilege. It is not the default
// because some kernels and sandboxes lack sock_diag.
type NetlinkCounter struct {
	_ [0]func()
}

// CountConns implements [ConnCounter]. On systems other than Linux, it returns [errors.ErrUnsupported].
func (NetlinkCounter) CountConns(ctx context.Context, query ConnQuery) (map[TCPState]int, error) {
	t, err := newTally(ctx, query)
	if err == nil {
		err = t.addSockDiag(ctx)
	}
	if err != nil {
		return nil, err
	}
	return t.counts, nil
}
