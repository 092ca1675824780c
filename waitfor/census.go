package waitfor

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// census is one poll of [Drained]: a count and then, if the count is zero, the confirmation of the zero.
//
// No scan of a kernel's table is a snapshot. A scan misses a busy port if one connection opens in the part of
// the table that has been read, while another closes in the part that has not.
type census struct {
	query    ConnQuery
	left     string // what keeps the port from being drained; empty while nothing has been found
	warnings []string
}

// confirmingScans is how many scans in a row must confirm a zero. A scan cannot miss a connection
// that is open from its start to its end, and sock_diag scans in a few milliseconds. Two scans would be
// enough, if the scheduler never held up a scan.
const confirmingScans = 6

// take finds out whether a counter has any connection. A nil counter is the default.
func (c *census) take(ctx context.Context, counter ConnCounter) error {
	if counter != nil {
		if err := c.count(ctx, counter, 1); err != nil {
			return err
		}
		return c.confirm(ctx, counter)
	}
	if runtime.GOOS != "linux" {
		return c.take(ctx, GopsutilCounter{})
	}
	if err := c.count(ctx, ProcfsCounter{}, 1); err != nil {
		return err
	}
	if c.left == "" && tracksConnections() {
		if err := c.confirmForwarded(ctx, ConntrackCounter{}); err != nil {
			c.warn("the connections that NAT forwards, as to a container's published port, could not be seen: %v", err)
		}
	}
	return c.confirm(ctx, ProcfsCounter{})
}

// count scans until a scan finds a connection, or the number of scans has been made.
func (c *census) count(ctx context.Context, counter ConnCounter, scans int) error {
	for ; scans > 0 && c.left == ""; scans-- {
		counts, err := counter.CountConns(ctx, c.query)
		// A scan that was cut short may return no sockets and no error.
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		c.left = describeCounts(counts)
	}
	return nil
}

// confirm confirms a counter's zero by the best means for that counter. It goes by the counter's type and not
// by a method, which a caller's counter would inherit by embedding a counter of this package.
func (c *census) confirm(ctx context.Context, counter ConnCounter) error {
	if c.left != "" {
		return nil
	}
	switch counter := counterValue(counter).(type) {
	case SumCounter:
		for _, part := range counter {
			if err := c.confirm(ctx, part); err != nil {
				return err
			}
		}
		return nil
	case ConntrackCounter:
		return c.confirmForwarded(ctx, counter)
	case NetlinkCounter:
		return c.count(ctx, counter, confirmingScans)
	case ProcfsCounter:
		return c.confirmBySockDiag(ctx, counter, counter.namespace())
	case GopsutilCounter:
		if runtime.GOOS == "linux" {
			return c.confirmBySockDiag(ctx, counter, "")
		}
		if runtime.GOOS != "windows" && os.Geteuid() != 0 {
			c.warn("other users' sockets could not be seen, since listing them needs root")
		}
	}
	return c.count(ctx, counter, 1)
}

// confirmBySockDiag confirms the zero of a counter that reads procfs, whose scans are too slow to rely on.
func (c *census) confirmBySockDiag(ctx context.Context, counter ConnCounter, namespace string) error {
	err := c.count(ctx, NetlinkCounter{Namespace: namespace}, confirmingScans)
	if err == nil {
		return nil
	}
	c.warn("connections that last only milliseconds may not have been seen, since only procfs could be read: %v", err)
	return c.count(ctx, counter, confirmingScans)
}

// confirmForwarded compares scans. A flow stays in the table for seconds after its connection has ended, so a
// connection that one scan missed shows in the next, however short the connection was. The exception is a
// client that reuses its port within a second, so a port that has ended flows gets further scans.
func (c *census) confirmForwarded(ctx context.Context, counter ConntrackCounter) error {
	var previous flowTable
	for range confirmingScans {
		flows, counts, err := counter.scan(ctx, c.query)
		switch {
		case err != nil:
			return err
		case len(counts) > 0:
			c.left = describeCounts(counts) + ", forwarded by NAT"
			return nil
		case previous != nil && len(flows) == 0:
			return nil
		case previous != nil && flows.hasNewSince(previous):
			c.left = "just had a connection, forwarded by NAT"
			return nil
		}
		previous = flows
	}
	return nil
}

func (c *census) warn(format string, args ...any) {
	c.warnings = append(c.warnings, fmt.Sprintf("port %d: ", c.query.Port)+fmt.Sprintf(format, args...))
}

// namespace returns the file of the network namespace whose tables the counter reads.
func (c ProcfsCounter) namespace() string {
	if c.Root == "" {
		return ""
	}
	if self := filepath.Join(c.Root, "self"); isLink(self) { // Root is a whole procfs, not a process's directory
		return filepath.Join(self, "ns", "net")
	}
	return filepath.Join(c.Root, "ns", "net")
}

// counterValue returns the counter that a pointer to one of this package's counters points to.
func counterValue(counter ConnCounter) ConnCounter {
	switch pointer := counter.(type) {
	case *ProcfsCounter:
		return *pointer
	case *NetlinkCounter:
		return *pointer
	case *GopsutilCounter:
		return *pointer
	case *ConntrackCounter:
		return *pointer
	case *SumCounter:
		return *pointer
	default:
		return counter
	}
}

// describeCounts lists the counts that are not zero, as in "2 ESTABLISHED, 1 TIME_WAIT".
func describeCounts(counts map[TCPState]int) string {
	var parts []string
	for _, state := range slices.Sorted(maps.Keys(counts)) {
		if counts[state] != 0 {
			parts = append(parts, fmt.Sprintf("%d %s", counts[state], state))
		}
	}
	return strings.Join(parts, ", ")
}
