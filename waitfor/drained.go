package waitfor

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Drained holds when a local TCP port has no connections left. A scan of a busy table can miss a connection,
// so Drained confirms a count of zero with further scans. If it lacks the means or the privilege to see
// everything, it still holds, and [Result.Warnings] says what it could not see.
type Drained struct {
	// Port is the local port. It is required.
	Port int

	// Host counts only connections to this local name or address. Empty, "0.0.0.0" and "::" all
	// mean every local address of both IP versions.
	Host string

	// ExcludeHosts are peers to ignore, such as a health checker: names, addresses or CIDR prefixes. Names are
	// resolved once, before the first poll.
	ExcludeHosts []string

	// States are the socket states that count as a connection. An empty list means [Established], [FinWait1],
	// [FinWait2], [SynRecv], [SynSent] and [TimeWait]. A socket stays in TimeWait for a minute after its
	// connection has ended. [CloseWait] is not counted by default, although the server may still be responding
	// on such a socket.
	States []TCPState

	// Counter counts the connections, and an error from it ends the wait. On Linux, nil means [ProcfsCounter],
	// and also [ConntrackCounter] if the caller has CAP_NET_ADMIN. Elsewhere, nil means [GopsutilCounter].
	// A counter that is set is the only source: a ProcfsCounter alone does not see a container's published port.
	Counter ConnCounter
}

func (c Drained) describe(bool) string {
	if c.Host != "" {
		return "port " + strconv.Itoa(c.Port) + " of " + c.Host + " to drain"
	}
	return "port " + strconv.Itoa(c.Port) + " to drain"
}

func (c Drained) prepare(ctx context.Context, w *wait) *node {
	query, counter := c.query(ctx, w), c.Counter
	scanPace := fastPace
	if isNil(counter) {
		counter = nil
	} else if !checkCounter(w, counter) {
		scanPace = callbackPace
	}

	return leaf(func(ctx context.Context) observation {
		start, count := time.Now(), census{query: query}
		switch err := count.take(ctx, counter); {
		case err != nil:
			return observation{fatal: err}
		case count.left != "":
			return observation{detail: "port " + strconv.Itoa(c.Port) + " has " + count.left, pace: scanPace.slowedFor(time.Since(start))}
		default:
			return observation{met: true, warnings: count.warnings}
		}
	})
}

// checkCounter records a counter's problems in w, and reports whether it consists of this package's counters.
func checkCounter(w *wait, counter ConnCounter) (builtIn bool) {
	switch counter := counterValue(counter).(type) {
	case ProcfsCounter, NetlinkCounter, GopsutilCounter, ConntrackCounter:
		return true
	case SumCounter:
		if err := counter.validate(); err != nil {
			w.problems.Include(w.path, err)
			return false
		}
		builtIn = true
		for _, part := range counter {
			builtIn = checkCounter(w, part) && builtIn
		}
	}
	return builtIn
}

func (c Drained) query(ctx context.Context, w *wait) ConnQuery {
	query := ConnQuery{Port: c.Port, States: slices.Clone(c.States)}
	w.problems.Include(w.path, query.validate())
	query.States = query.states()

	if c.Host != "" {
		query.LocalAddrs = w.resolveHost(ctx, "host", c.Host)
	}
	for i, host := range c.ExcludeHosts {
		field := itemPath("excludeHosts", i)
		if !strings.Contains(host, "/") {
			for _, addr := range w.resolveHost(ctx, field, host) {
				query.ExcludePeers = append(query.ExcludePeers, netip.PrefixFrom(addr, addr.BitLen()))
			}
		} else if prefix, err := netip.ParsePrefix(host); err == nil {
			query.ExcludePeers = append(query.ExcludePeers, prefix)
		} else {
			w.addProblem(field, `%q is not a CIDR prefix such as "10.0.0.0/8"`, host)
		}
	}
	return query
}

func (w *wait) resolveHost(ctx context.Context, field, host string) []netip.Addr {
	if addr, err := netip.ParseAddr(host); err == nil {
		return []netip.Addr{normalizeAddr(addr)}
	}
	if strings.EqualFold(host, "localhost") {
		return fixedAddrs(host)
	}
	if host == "" || strings.ContainsAny(host, ":[], ") {
		w.addProblem(field, "%q must be one name or address, without a port or brackets", host)
		return nil
	}
	if w.validateOnly {
		return nil
	}
	addrs, err := lookup(ctx, "ip", host, defaultConnectTimeout)
	if failure, ok := errors.AsType[*net.DNSError](err); ok && failure.IsNotFound {
		w.addProblem(field, "%v", err)
	} else if err != nil {
		w.failure = fmt.Errorf("%s: %w", fieldPath(w.path, field), err)
	}
	return addrs
}
