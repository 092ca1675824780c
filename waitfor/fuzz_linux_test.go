package waitfor

import (
	"maps"
	"net"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
)

// FuzzSockets reads its input as an address, which is never dialled, and as a response from sock_diag.
func FuzzSockets(f *testing.F) {
	for _, seed := range []string{":8000", "[fe80::1%eth0]:80", "db:5432", "postgres://user:password@db", "\x02\x01\x00\x00\x00P" + string(make([]byte, 66))} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var w wait
		if e := w.endpoint("", text, 0); w.err() == nil {
			again := w.endpoint("", net.JoinHostPort(e.host, strconv.Itoa(int(e.port))), 0)
			require.NoError(t, w.err())
			require.Equal(t, e.host, again.host)
			require.Equal(t, e.port, again.port)
		}

		sockets, err := newTally(t.Context(), ConnQuery{Port: 80, States: linuxStates})
		require.NoError(t, err)
		if len(text) >= diagResponseSize {
			sockets.addDiagResponse([]byte(text))
			once := maps.Clone(sockets.counts)
			sockets.addDiagResponse([]byte(text))
			require.Equal(t, once, sockets.counts, "a repeated response is the same socket")
		}
	})
}
