package waitfor

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"slices"

	"github.com/mdlayher/netlink"
	"github.com/ti-mo/conntrack"
	"golang.org/x/sys/unix"
)

// tracksConnections reports whether the caller's namespace may have entries in its connection tracking
// table. Unlike reading the table, it needs no privilege and makes the kernel load no module.
func tracksConnections() bool {
	count, err := os.ReadFile("/proc/sys/net/netfilter/nf_conntrack_count")
	if err == nil {
		return string(bytes.TrimSpace(count)) != "0"
	}
	// Older kernels hide the count in a user namespace.
	_, noModule := os.Stat("/sys/module/nf_conntrack")
	return !errors.Is(err, fs.ErrNotExist) || !errors.Is(noModule, fs.ErrNotExist)
}

// listForwarded returns the flows that match a query and whose destination NAT has changed.
func listForwarded(ctx context.Context, namespace string, query ConnQuery) (flowTable, error) {
	var table []conntrack.Flow
	err := withNetlink(ctx, namespace, conntrack.Dial, func(conn *conntrack.Conn) (err error) {
		table, err = conn.DumpFilter(forwardedFilter(), nil)
		return err
	})
	if errors.Is(answerOf(err), fs.ErrPermission) {
		return nil, fmt.Errorf("conntrack needs CAP_NET_ADMIN: %w", err)
	} else if err != nil {
		return nil, fmt.Errorf("conntrack: %w", err)
	}

	flows, counted := flowTable{}, map[netip.Addr]bool{}
	for _, named := range query.LocalAddrs {
		counted[normalizeAddr(named)] = true
	}
	for i := range table {
		f, forwarded := forwardedFlow(&table[i])
		if !forwarded || !query.Matches(f.state, f.local, f.remote) {
			continue
		}
		local := f.local.Addr()
		if _, known := counted[local]; !known {
			if counted[local], err = isOwnAddr(ctx, namespace, local); err != nil {
				return nil, fmt.Errorf("look up the route to %s: %w", local, err)
			}
		}
		if counted[local] {
			flows[f] = table[i].Timeout
		}
	}
	return flows, nil
}

// forwardedFilter lets the kernel leave out most of its table. Kernels before 5.15 ignore the filter.
func forwardedFilter() conntrack.Filter {
	if _, err := os.Stat("/proc/sys/net/ipv4/vs"); err == nil {
		return conntrack.NewFilter() // IPVS is loaded, and it forwards without setting a flow's status
	}
	return conntrack.NewFilter().Status(conntrack.StatusDstNAT)
}

func forwardedFlow(entry *conntrack.Flow) (f flow, forwarded bool) {
	original, reply := entry.TupleOrig, entry.TupleReply
	f = flow{
		id:     entry.ID,
		local:  netip.AddrPortFrom(original.IP.DestinationAddress, original.Proto.DestinationPort),
		remote: netip.AddrPortFrom(original.IP.SourceAddress, original.Proto.SourcePort),
		state:  serverState(entry.ProtoInfo.TCP),
	}
	server := netip.AddrPortFrom(reply.IP.SourceAddress, reply.Proto.SourcePort)
	return f, original.Proto.Protocol == unix.IPPROTO_TCP && server != f.local
}

// serverState converts an enum tcp_conntrack, which describes both ends of a connection, to the state of the
// server's end.
func serverState(tcp *conntrack.ProtoInfoTCP) TCPState {
	const synSent, synRecv, finWait, closeWait, lastAck, timeWait, closed, synSent2 = 1, 2, 4, 5, 6, 7, 8, 9
	const closeInit = 0x04 // IP_CT_TCP_FLAG_CLOSE_INIT: this end sent the first FIN
	if tcp == nil {
		return Established // the kernel leaves out the state of a flow that it has offloaded
	}
	serverClosedFirst := tcp.ReplyFlags>>8&closeInit != 0 // the low byte is a mask
	switch state := tcp.State; {
	case state == synSent || state == synSent2:
		return SynSent
	case state == synRecv:
		return SynRecv
	case state == finWait && serverClosedFirst:
		return FinWait1
	case state == closeWait && serverClosedFirst:
		return FinWait2
	case state == finWait || state == closeWait:
		return CloseWait
	case state == lastAck:
		return LastAck
	case state == timeWait || state == closed:
		return Close
	default:
		return Established
	}
}

// isOwnAddr asks the routing table whether packets to an address are delivered locally. A list of the
// interfaces' addresses would miss 127.0.0.2, and the addresses that cloud load balancers add as routes.
func isOwnAddr(ctx context.Context, namespace string, addr netip.Addr) (own bool, err error) {
	const family, prefixLen, routeType = 0, 1, 7 // offsets in a struct rtmsg
	request := make([]byte, unix.SizeofRtMsg)
	request[family], request[prefixLen] = unix.AF_INET6, byte(addr.BitLen()) //nolint:gosec // 32 or 128
	if addr.Is4() {
		request[family] = unix.AF_INET
	}
	destination, err := netlink.MarshalAttributes([]netlink.Attribute{{Type: unix.RTA_DST, Data: addr.AsSlice()}})
	if err != nil {
		return false, err
	}
	routes, err := execute(ctx, namespace, unix.NETLINK_ROUTE, netlink.Message{
		Header: netlink.Header{Type: unix.RTM_GETROUTE, Flags: netlink.Request},
		Data:   append(request, destination...),
	})
	// These are the answers for no route, and for an unreachable, prohibit or blackhole route.
	if isAny(answerOf(err), []error{unix.ENETUNREACH, unix.EHOSTUNREACH, unix.EACCES, unix.EINVAL}) {
		return false, nil
	}
	return slices.ContainsFunc(routes, func(route netlink.Message) bool {
		return len(route.Data) > routeType && route.Data[routeType] == unix.RTN_LOCAL
	}), err
}
