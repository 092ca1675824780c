package waitfor

import (
	"context"
	"net/netip"
)

// ConntrackCounter counts the connections that NAT forwards from a port, as it does for a port that Docker
// publishes or for a Kubernetes NodePort. The machine has no socket for such a connection, so the other
// counters do not see it. ConntrackCounter reads Linux's connection tracking table, which needs CAP_NET_ADMIN.
//
// The port and the local address are those that the client dialled. A connection counts only if that address
// is one of the machine's own, or is named in [ConnQuery.LocalAddrs] or [Drained.Host], as the address of a
// load balancer can be. So a connection from this machine to the same port of a cluster IP does not count.
//
// A connection's state is that of the server's socket, with two exceptions: a connection is [SynSent] until
// the server answers, and a connection that has ended is [Close], never [TimeWait].
type ConntrackCounter struct {
	_ [0]func()

	// Namespace is the file of the network namespace that does the forwarding, such as "/proc/1/ns/net". For a
	// published port that is the host's namespace, not the container's. Empty means the caller's namespace.
	// Another namespace needs CAP_SYS_ADMIN.
	Namespace string
}

// CountConns implements [ConnCounter]. On systems other than Linux, it returns [errors.ErrUnsupported].
func (c ConntrackCounter) CountConns(ctx context.Context, query ConnQuery) (map[TCPState]int, error) {
	_, counts, err := c.scan(ctx, query)
	return counts, err
}

// flow is an entry of the connection tracking table.
type flow struct {
	id            uint32
	state         TCPState
	local, remote netip.AddrPort
}

// flowTable holds the seconds that each flow has left until the kernel drops it.
type flowTable map[flow]uint32

// hasNewSince reports whether a connection has begun or changed since an earlier scan. When a client reuses
// its port, the new flow can get the ID of the ended flow that it replaces, but its time starts again.
func (t flowTable) hasNewSince(earlier flowTable) bool {
	for f, left := range t {
		if before, known := earlier[f]; !known || f.state == Close && left > before {
			return true
		}
	}
	return false
}

// scan returns the query's flows in every state, and the counts of those in the query's states.
func (c ConntrackCounter) scan(ctx context.Context, query ConnQuery) (flowTable, map[TCPState]int, error) {
	t, err := newTally(ctx, query)
	if err != nil {
		return nil, nil, err
	}
	query.States = linuxStates
	flows, err := listForwarded(ctx, c.Namespace, query)
	if err != nil {
		return nil, nil, err
	}
	for f := range flows {
		t.add(f.state, f.local, f.remote)
	}
	return flows, t.counts, nil
}
