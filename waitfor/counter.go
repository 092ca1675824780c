package waitfor

import (
	"cmp"
	"context"
	"math"
	"net/netip"
	"slices"

	"github.com/ensure/ensure/internal/errs"
)

// TCPState is the state of a TCP socket, spelled as Linux and Ansible spell it.
type TCPState string

// The states of a TCP socket.
const (
	Established TCPState = "ESTABLISHED"
	SynSent     TCPState = "SYN_SENT"
	SynRecv     TCPState = "SYN_RECV"
	FinWait1    TCPState = "FIN_WAIT1"
	FinWait2    TCPState = "FIN_WAIT2"
	TimeWait    TCPState = "TIME_WAIT"
	Close       TCPState = "CLOSE"
	CloseWait   TCPState = "CLOSE_WAIT"
	LastAck     TCPState = "LAST_ACK"
	Listen      TCPState = "LISTEN"
	Closing     TCPState = "CLOSING"
)

// linuxStates lists the states in the order of their numbers in Linux, which start at 1.
var linuxStates = []TCPState{Established, SynSent, SynRecv, FinWait1, FinWait2, TimeWait, Close, CloseWait, LastAck, Listen, Closing}

// linuxState returns "" for a number that is not known.
func linuxState(number byte) TCPState {
	if number < 1 || int(number) > len(linuxStates) {
		return ""
	}
	return linuxStates[number-1]
}

// ConnCounter counts TCP sockets for [Drained]. The sockets may be this machine's, or those of any other
// machine that the counter can inspect.
type ConnCounter interface {
	// CountConns makes one scan, and returns how many sockets match the query, by state. A scan
	// that fails must return an error, never a count of zero.
	CountConns(ctx context.Context, query ConnQuery) (map[TCPState]int, error)
}

// ConnQuery selects the sockets of one local port. Unset fields mean the defaults of [Drained].
type ConnQuery struct {
	// Port is the local port. It is required.
	Port int

	// LocalAddrs are the local addresses to count. An empty list, or a list with a wildcard address, means
	// every local address.
	LocalAddrs []netip.Addr

	// ExcludePeers are the remote addresses that do not count.
	ExcludePeers []netip.Prefix

	// States are the socket states to count.
	States []TCPState
}

// Matches reports whether the query selects a socket. An IPv4 address equals its IPv4-mapped IPv6 form.
func (q ConnQuery) Matches(state TCPState, local, remote netip.AddrPort) bool {
	here, peer := normalizeAddr(local.Addr()), normalizeAddr(remote.Addr())
	isHere := func(addr netip.Addr) bool {
		return normalizeAddr(addr) == here || normalizeAddr(addr).IsUnspecified() || here.IsUnspecified()
	}
	excludes := func(prefix netip.Prefix) bool {
		return prefix.Contains(peer) || prefix.Addr().Is4In6() && prefix.Contains(netip.AddrFrom16(peer.As16()))
	}
	return int(local.Port()) == q.Port && slices.Contains(q.states(), state) &&
		(len(q.LocalAddrs) == 0 || slices.ContainsFunc(q.LocalAddrs, isHere)) &&
		!slices.ContainsFunc(q.ExcludePeers, excludes)
}

// normalizeAddr removes the IPv4 mapping and the zone, which socket tables do not distinguish.
func normalizeAddr(addr netip.Addr) netip.Addr { return addr.Unmap().WithZone("") }

func (q ConnQuery) states() []TCPState {
	if len(q.States) == 0 {
		return []TCPState{Established, FinWait1, FinWait2, SynRecv, SynSent, TimeWait}
	}
	return q.States
}

func (q ConnQuery) validate() error {
	var problems errs.Problems
	if q.Port < 1 || q.Port > math.MaxUint16 {
		problems.Add("port", "%d is not from 1 to 65535", q.Port)
	}
	for i, state := range q.States {
		if !slices.Contains(linuxStates, state) {
			problems.Add(itemPath("states", i), "%q is not one of %v", state, linuxStates)
		}
	}
	return problems.Err()
}

// tally counts the sockets that match a query. A table that changes during a scan can repeat rows, so tally
// remembers each socket and counts it once.
type tally struct {
	query  ConnQuery
	seen   map[[2]netip.AddrPort]bool
	counts map[TCPState]int
}

func newTally(ctx context.Context, query ConnQuery) (*tally, error) {
	query.States = query.states()
	t := &tally{query: query, seen: map[[2]netip.AddrPort]bool{}, counts: map[TCPState]int{}}
	return t, cmp.Or(query.validate(), ctx.Err())
}

func (t *tally) add(state TCPState, local, remote netip.AddrPort) {
	if socket := [2]netip.AddrPort{local, remote}; t.query.Matches(state, local, remote) && !t.seen[socket] {
		t.seen[socket] = true
		t.counts[state]++
	}
}
