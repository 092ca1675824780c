package waitfor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Drained holds when a local TCP port has no connections left. A scan of a busy socket table can miss a
// row, so the condition holds only when two scans in a row find no connection.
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

	// Counter scans the sockets. Nil means [ProcfsCounter] on Linux and [GopsutilCounter] elsewhere.
	// An error from the counter ends the wait.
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
	if isNil(counter) {
		counter = defaultCounter()
	}
	scanPace := callbackPace
	switch counter.(type) {
	case ProcfsCounter, NetlinkCounter, GopsutilCounter:
		scanPace = fastPace
	}

	return leaf(func(ctx context.Context) observation {
		for range 2 {
			start := time.Now()
			counts, err := counter.CountConns(ctx, query)
			// A scan that was cut short may return no sockets and no error.
			if err := cmp.Or(err, ctx.Err()); err != nil {
				return observation{fatal: err}
			}
			if left := remaining(counts); left != "" {
				return observation{detail: "port " + strconv.Itoa(c.Port) + " has " + left, next: w.after(scanPace.slowedFor(time.Since(start)))}
			}
		}
		return observation{met: true}
	})
}

func defaultCounter() ConnCounter {
	if runtime.GOOS == "linux" {
		return ProcfsCounter{}
	}
	return GopsutilCounter{}
}

// remaining lists the counts that are not zero, as in "2 ESTABLISHED, 1 TIME_WAIT".
func remaining(counts map[TCPState]int) string {
	var parts []string
	for _, state := range slices.Sorted(maps.Keys(counts)) {
		if counts[state] != 0 {
			parts = append(parts, fmt.Sprintf("%d %s", counts[state], state))
		}
	}
	return strings.Join(parts, ", ")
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
