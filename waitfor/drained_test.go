package waitfor_test

import (
	"context"
	"errors"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure/waitfor"
)

type counts = map[waitfor.TCPState]int

type counterFunc func(waitfor.ConnQuery) (counts, error)

func (f counterFunc) CountConns(_ context.Context, query waitfor.ConnQuery) (counts, error) {
	return f(query)
}

func TestAZeroIsConfirmed(t *testing.T) {
	scans := []int{0, 1, 1, 0, 0}
	result := play(t, waitfor.Drained{Port: 80, Counter: counterFunc(func(waitfor.ConnQuery) (counts, error) {
		count := scans[0]
		scans = scans[1:]
		return counts{waitfor.Established: count}, nil
	})}, nothing, nothing)
	assert.Equal(t, 3, result.Attempts)
	assert.Empty(t, scans)
}

func TestDrainedSaysWhatRemains(t *testing.T) {
	err := timesOut(t, waitfor.Drained{Port: 80, Counter: counterFunc(func(waitfor.ConnQuery) (counts, error) {
		return counts{waitfor.TimeWait: 1, waitfor.Established: 2, waitfor.SynRecv: 0}, nil
	})})
	assert.Regexp(t, "^wait for port 80 to drain: timed out .* has 2 ESTABLISHED, 1 TIME_WAIT$", err.Error())
}

func TestAFailedScanIsNotDrained(t *testing.T) {
	broken := errors.New("broken")
	result, err := waitfor.Until(t.Context(), waitfor.Drained{Port: 80, Counter: counterFunc(func(waitfor.ConnQuery) (counts, error) {
		return nil, broken
	})}, nil)
	require.ErrorIs(t, err, broken)
	assert.False(t, result.Met)
}

func TestWhichSocketsCount(t *testing.T) {
	const v4, mapped, v6 = "192.0.2.1:80", "[::ffff:192.0.2.1]:80", "[2001:db8::1]:80"
	excluding := func(hosts ...string) waitfor.Drained { return waitfor.Drained{ExcludeHosts: hosts} }
	for i, c := range []struct {
		drained waitfor.Drained
		socket  string // both of its ends
		state   waitfor.TCPState
		counts  bool
	}{
		{waitfor.Drained{}, v4, waitfor.TimeWait, true},
		{waitfor.Drained{}, "192.0.2.1:81", waitfor.Established, false},
		{waitfor.Drained{}, v4, waitfor.CloseWait, false},
		{waitfor.Drained{States: []waitfor.TCPState{}}, v6, waitfor.Established, true},
		{waitfor.Drained{States: []waitfor.TCPState{waitfor.CloseWait}}, v4, waitfor.CloseWait, true},
		{waitfor.Drained{Host: "0.0.0.0"}, v6, waitfor.Established, true},
		{waitfor.Drained{Host: "::"}, v4, waitfor.Established, true},
		{waitfor.Drained{Host: "192.0.2.1"}, mapped, waitfor.Established, true},
		{waitfor.Drained{Host: "::ffff:192.0.2.1"}, v4, waitfor.Established, true},
		{waitfor.Drained{Host: "localhost"}, v4, waitfor.Established, false},
		{waitfor.Drained{Host: "localhost"}, "[::1]:80", waitfor.Established, true},
		{excluding("::ffff:192.0.2.1"), v4, waitfor.Established, false},
		{excluding("192.0.2.9/24"), mapped, waitfor.Established, false},
		{excluding("::ffff:192.0.2.0/120"), v4, waitfor.Established, false},
		{excluding("2001:db8::/32"), v6, waitfor.Established, false},
		{excluding("::/0", "192.0.2.2", "localhost"), mapped, waitfor.Established, true},
	} {
		socket := netip.MustParseAddrPort(c.socket)
		c.drained.Port = 80
		c.drained.Counter = counterFunc(func(query waitfor.ConnQuery) (counts, error) {
			if query.Matches(c.state, socket, socket) {
				return counts{c.state: 1}, nil
			}
			return nil, nil
		})
		assert.Equal(t, !c.counts, check(t, c.drained).Met, "case %d", i)
	}
}
