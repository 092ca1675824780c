package waitfor

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
	"unicode"

	"github.com/ensure/ensure/internal/errs"
)

const (
	defaultConnectTimeout = 5 * time.Second
	defaultReadTimeout    = 5 * time.Second

	// headStart is how long one address of a host is tried before the next address is tried too, so that a
	// server that answers usually gets only one connection.
	headStart = 100 * time.Millisecond
)

// endpoint is the validated address of a port condition.
type endpoint struct {
	network, address string
	host             string
	port             uint16
	connectTimeout   time.Duration
}

// endpoint validates the fields that the port conditions share.
func (w *wait) endpoint(network, address string, connectTimeout time.Duration) endpoint {
	e := endpoint{network: cmp.Or(network, "tcp"), address: address, connectTimeout: cmp.Or(connectTimeout, defaultConnectTimeout)}
	w.checkNotNegative("connectTimeout", connectTimeout)
	host, port, err := net.SplitHostPort(address)
	number := portNumber(port)
	switch {
	case !slices.Contains([]string{"tcp", "tcp4", "tcp6", "unix"}, e.network):
		w.addProblem("network", "%q is not tcp, tcp4, tcp6 or unix", network)
	case address == "":
		w.addProblem("address", `is required, as in "db:5432"`)
	case e.network == "unix":
		if len(strings.TrimPrefix(address, "@")) > maxSocketPath {
			w.addProblem("address", "has %d bytes, and a socket's path can have at most %d", len(address), maxSocketPath)
		}
	case strings.ContainsAny(address, "/@?="):
		w.addProblem("address", `must be "host:port"; for a socket's path set Network to "unix", and for a URL use HTTP`)
	case err != nil || strings.ContainsFunc(host, unicode.IsSpace):
		w.addProblem("address", `must be "host:port", ":port" for this host, or "[IPv6]:port"`)
	case number == 0:
		w.addProblem("address", "the port %q is neither a number from 1 to 65535 nor a service that this machine knows", port)
	default:
		e.host, e.port = host, number
		if addrs := fixedAddrs(host); addrs != nil && len(e.ofFamily(addrs)) == 0 {
			w.addProblem("address", "its IP version does not match the network %s", network)
		}
	}
	return e
}

// portNumber returns 0 for an invalid port. A service's name is found in this machine's list of services.
func portNumber(port string) uint16 {
	number, err := net.LookupPort("tcp", port)
	if err != nil {
		return 0
	}
	return uint16(number) //nolint:gosec // LookupPort checks the range
}

// shownAddress hides an address that may hold a secret, such as a database URL given by mistake.
func shownAddress(network, address string) string {
	if network != "unix" && strings.ContainsAny(address, "@?=") {
		return "(not shown)"
	}
	return address
}

// maxSocketPath is the longest socket path that any system allows, not counting the "@" of an abstract name
// on Linux.
const maxSocketPath = 107

// fixedAddrs returns the addresses of a host that needs no DNS lookup, or nil.
func fixedAddrs(host string) []netip.Addr {
	addr, err := netip.ParseAddr(host)
	switch {
	case host == "" || strings.EqualFold(host, "localhost") || addr.IsUnspecified():
		return []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()}
	case err == nil:
		return []netip.Addr{addr.Unmap()}
	default:
		return nil
	}
}

func isLoopback(host string) bool {
	addrs := fixedAddrs(host)
	return addrs != nil && addrs[0].IsLoopback()
}

// local reports whether a failed poll of the endpoint stays on this machine.
func (e endpoint) local() bool { return e.network == "unix" || isLoopback(e.host) }

// loopbackPort returns 0 unless the endpoint is a TCP port on this machine's loopback.
func (e endpoint) loopbackPort() uint16 {
	if !isLoopback(e.host) {
		return 0
	}
	return e.port
}

func (e endpoint) ofFamily(addrs []netip.Addr) []netip.Addr {
	return slices.DeleteFunc(addrs, func(addr netip.Addr) bool {
		return e.network == "tcp4" && !addr.Is4() || e.network == "tcp6" && addr.Is4()
	})
}

// resolve returns each address of the endpoint. A name is resolved on every poll, since its addresses may change.
func (e endpoint) resolve(ctx context.Context) ([]string, error) {
	if e.network == "unix" {
		return []string{e.address}, nil
	}
	addrs := e.ofFamily(fixedAddrs(e.host))
	if len(addrs) == 0 {
		var err error
		if addrs, err = lookup(ctx, "ip"+strings.TrimPrefix(e.network, "tcp"), e.host, e.connectTimeout); err != nil {
			return nil, err
		}
	}
	addresses := make([]string, len(addrs))
	for i, addr := range addrs {
		addresses[i] = netip.AddrPortFrom(addr, e.port).String()
	}
	return addresses, nil
}

func lookup(ctx context.Context, network, host string, timeout time.Duration) ([]netip.Addr, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	addrs, err := net.DefaultResolver.LookupNetIP(ctx, network, host)
	for i, addr := range addrs {
		addrs[i] = addr.Unmap()
	}
	return addrs, err
}

// attempt is the outcome of trying one address.
type attempt struct {
	observation
	connected bool
	decisive  bool // no other address can change the answer
}

// tryEach tries every address of the endpoint separately, since package net would report only the
// first failure. It returns the first decisive outcome, or else all the others joined.
func (e endpoint) tryEach(ctx context.Context, try func(ctx context.Context, address string) attempt) attempt {
	addresses, err := e.resolve(ctx)
	if err != nil {
		return attempt{observation: observation{detail: err.Error(), cause: err}, decisive: true}
	}
	if len(addresses) == 1 {
		return try(ctx, addresses[0])
	}

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	outcomes := make([]attempt, len(addresses))
	var winner atomic.Pointer[attempt]
	var late sync.WaitGroup

	// Each address is tried when the previous address has failed or has had its head start. Most failures are
	// instant, and then everything runs on this goroutine, which keeps a poll cheap.
	var tryFrom func(first int)
	tryFrom = func(first int) {
		for i := first; i < len(addresses) && winner.Load() == nil; i++ {
			late.Add(1)
			next := time.AfterFunc(headStart, func() { defer late.Done(); tryFrom(i + 1) })
			if outcomes[i] = try(ctx, addresses[i]); outcomes[i].decisive && winner.CompareAndSwap(nil, &outcomes[i]) {
				cancel()
			}
			if !next.Stop() {
				return
			}
			late.Done()
		}
	}
	tryFrom(0)
	late.Wait()

	var joined attempt
	var details []string
	for _, outcome := range outcomes {
		joined.connected = joined.connected || outcome.connected
		details, joined.cause = append(details, outcome.detail), errors.Join(joined.cause, outcome.cause)
	}
	joined.detail = strings.Join(details, ", ")
	if decided := winner.Load(); decided != nil {
		joined.observation, joined.decisive = decided.observation, true
	}
	return joined
}

// dialHost connects to any address of "host:port", by the address rules of [PortOpen].
func dialHost(ctx context.Context, network, address string) (net.Conn, error) {
	host, port, _ := net.SplitHostPort(address)
	if len(fixedAddrs(host)) < 2 {
		return dial(ctx, network, address, defaultConnectTimeout)
	}
	first := make(chan net.Conn, 1)
	e := endpoint{network: network, host: host, port: portNumber(port)}
	outcome := e.tryEach(ctx, func(ctx context.Context, address string) attempt {
		conn, err := dial(ctx, network, address, defaultConnectTimeout)
		if err != nil {
			return attempt{observation: observation{detail: dialFailure(address, err), cause: err}}
		}
		select {
		case first <- conn:
		default:
			_ = conn.Close()
		}
		return attempt{decisive: true}
	})
	if len(first) == 0 {
		return nil, errs.Reword(outcome.cause, outcome.detail)
	}
	return <-first, nil
}

// errOwnPort means that the dialling socket was assigned the very port that it was to connect to.
var errOwnPort = errors.New("the system kept assigning the polled port to the connecting socket")

// dial connects without ever occupying the server's port. A socket that happens to be assigned the port
// that it dials connects to itself, is mistaken for a server, and keeps the real server from listening.
func dial(ctx context.Context, network, address string, timeout time.Duration) (net.Conn, error) {
	dialer := net.Dialer{Timeout: timeout, KeepAlive: -1}
	const tries = 20
	for try := range tries {
		if network != "unix" {
			dialer.Control = func(_, address string, conn syscall.RawConn) error { return avoidOwnPort(address, conn, try) }
		}
		conn, err := dialer.DialContext(ctx, network, address)
		switch {
		case errors.Is(err, errOwnPort):
		case err == nil && network != "unix" && conn.LocalAddr().String() == conn.RemoteAddr().String():
			_ = conn.Close()
		default:
			return conn, err
		}
	}
	return nil, errOwnPort
}

// dialFailure says in few words why an address did not accept a connection.
func dialFailure(address string, err error) string {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return address + ": " + errno.Error()
	}
	if timedOut(err) {
		return address + ": no answer in time"
	}
	return err.Error()
}

func timedOut(err error) bool {
	failure, ok := errors.AsType[net.Error](err)
	return ok && failure.Timeout()
}
