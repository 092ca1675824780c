//go:build linux || windows

// lsof, which lists the sockets elsewhere, does not see those in TIME_WAIT.

package waitfor_test

import (
	"fmt"
	"io"
	"net"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure/waitfor"
)

// unusedPort returns a free port on which no earlier run has left a socket in TIME_WAIT.
func unusedPort(t *testing.T) int {
	for {
		port, err := strconv.Atoi(freePort(t))
		require.NoError(t, err)
		if check(t, waitfor.Drained{Port: port}).Met {
			return port
		}
	}
}

func connect(t *testing.T, listener net.Listener) (client, server net.Conn) {
	client, err := net.Dial("tcp", listener.Addr().String())
	require.NoError(t, err)
	server, err = listener.Accept()
	require.NoError(t, err)
	t.Cleanup(func() { _, _ = client.Close(), server.Close() })
	return client, server
}

// closeInOrder ends a connection. The end that closes first is left in TIME_WAIT.
func closeInOrder(t *testing.T, first, second net.Conn) {
	require.NoError(t, first.Close())
	_, _ = io.Copy(io.Discard, second)
	require.NoError(t, second.Close())
}

// hasSockets allows for a scan that misses a row while other tests open sockets.
func hasSockets(t *testing.T, drained waitfor.Drained, want string) {
	t.Helper()
	assert.EventuallyWithT(t, func(c *assert.CollectT) {
		result, err := waitfor.Check(t.Context(), drained)
		require.NoError(c, err)
		assert.Equal(c, fmt.Sprintf("port %d has %s", drained.Port, want), result.Detail, "%T", drained.Counter)
	}, waitLimit, time.Millisecond)
}

func TestTheDefaultCounterOnLiveConnections(t *testing.T) {
	for _, host := range []string{"127.0.0.1", "::1"} {
		t.Run(host, func(t *testing.T) {
			port := unusedPort(t)
			listener, err := net.Listen("tcp", net.JoinHostPort(host, strconv.Itoa(port)))
			require.NoError(t, err)
			defer func() { _ = listener.Close() }()
			client, server := connect(t, listener)
			leaving, left := connect(t, listener)
			require.NoError(t, leaving.Close())

			some := []waitfor.TCPState{waitfor.Established, waitfor.CloseWait, waitfor.Listen}
			hasSockets(t, waitfor.Drained{Port: port, States: some, Host: host}, "1 CLOSE_WAIT, 1 ESTABLISHED, 1 LISTEN")
			assert.True(t, check(t, waitfor.Drained{Port: port, ExcludeHosts: []string{host}}).Met)
			assert.True(t, check(t, waitfor.Drained{Port: port, Host: "192.0.2.1"}).Met)
			require.NoError(t, left.Close())
			play(t, waitfor.Drained{Port: port}, nothing, func() { closeInOrder(t, client, server) })

			client, server = connect(t, listener)
			require.NoError(t, server.Close())
			hasSockets(t, waitfor.Drained{Port: port}, "1 FIN_WAIT2")
			require.NoError(t, client.Close())
			hasSockets(t, waitfor.Drained{Port: port}, "1 TIME_WAIT")
		})
	}
}
