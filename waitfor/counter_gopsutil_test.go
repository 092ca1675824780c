package waitfor

import (
	"context"
	"net"
	"syscall"
	"testing"

	psnet "github.com/shirou/gopsutil/v3/net"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAListingThatFailsSilentlyIsNotAZero(t *testing.T) {
	type listing = []psnet.ConnectionStat
	socket := func(family uint32, ip string, port uint32) psnet.ConnectionStat {
		return psnet.ConnectionStat{Family: family, Laddr: psnet.Addr{IP: ip, Port: port}, Status: "ESTABLISHED"}
	}
	other4, other6, ours := socket(syscall.AF_INET, "127.0.0.1", 22), socket(syscall.AF_INET6, "::1", 22), socket(syscall.AF_INET6, "::1", 80)
	for name, c := range map[string]struct {
		listings []listing
		count    int
		fails    bool
	}{
		"both versions are shown":     {listings: []listing{{other4, other6}}},
		"a count needs no proof":      {listings: []listing{{ours}}, count: 1},
		"IPv6 fails once":             {listings: []listing{{other4}, {other4, ours}}, count: 1},
		"both fail twice":             {listings: []listing{nil, nil, {other4, other6}}},
		"each fails in turn":          {listings: []listing{{other4}, {other6}, {other4}, {other6}}, fails: true},
		"the listing is always empty": {listings: []listing{nil, nil, nil, nil}, fails: true},
	} {
		tally, err := newTally(t.Context(), ConnQuery{Port: 80})
		require.NoError(t, err)
		err = tally.addListing(t.Context(), func(context.Context) (next listing, _ error) {
			next, c.listings = c.listings[0], c.listings[1:]
			return next, nil
		}, net.Listen, true)
		assert.Equal(t, c.fails, err != nil, name)
		assert.Equal(t, c.count, tally.counts[Established], name)
		assert.Empty(t, c.listings, name)
	}
}

func TestOnlyALackOfIPv6ExcusesAFailedListen(t *testing.T) {
	for name, c := range map[string]struct {
		listed  uint32 // the listing leaves out the other IP version
		listen  error
		excused bool
	}{
		"no IPv6":                 {syscall.AF_INET, errsNoIPv6[0], true},
		"the same error for IPv4": {syscall.AF_INET6, errsNoIPv6[0], false},
		"no descriptors for IPv6": {syscall.AF_INET, syscall.EMFILE, false},
		"no descriptors for IPv4": {syscall.AF_INET6, syscall.EMFILE, false},
	} {
		tally, err := newTally(t.Context(), ConnQuery{Port: 80})
		require.NoError(t, err)
		list := func(context.Context) ([]psnet.ConnectionStat, error) {
			return []psnet.ConnectionStat{{Family: c.listed}}, nil
		}
		listen := func(string, string) (net.Listener, error) { return nil, &net.OpError{Op: "listen", Err: c.listen} }
		if err = tally.addListing(t.Context(), list, listen, true); c.excused {
			require.NoError(t, err, name)
		} else {
			require.ErrorIs(t, err, c.listen, name)
		}
	}
}
