//go:build integration

package waitfor_test

import (
	"net"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure/internal/testbed/netns"
	"github.com/ensure/ensure/waitfor"
)

func sysctl(t *testing.T, name, value string) {
	t.Helper()
	require.NoError(t, os.WriteFile("/proc/sys/"+name, []byte(value), 0o600))
}

func TestAPollNeverTakesTheServersPort(t *testing.T) {
	netns.Run(t, func() {
		// With so few ports to pick from, a plain dial soon meets itself.
		sysctl(t, "net/ipv4/ip_local_port_range", "40000 40005")
		for _, port := range []int{40000, 40001, 40003} {
			address := (&net.TCPAddr{Port: port}).String()
			for range 300 {
				require.False(t, check(t, waitfor.PortOpen{Address: address}).Met)
				require.True(t, check(t, waitfor.PortClosed{Address: address}).Met)
				require.Contains(t, check(t, waitfor.HTTP{URL: "http://127.0.0.1" + address}).Detail, "refused")
			}
			// Even a server that does not set SO_REUSEADDR can have it.
			fd, err := syscall.Socket(syscall.AF_INET6, syscall.SOCK_STREAM, 0)
			require.NoError(t, err)
			require.NoError(t, syscall.Bind(fd, &syscall.SockaddrInet6{Port: port}))
			require.NoError(t, syscall.Close(fd))
		}
	})
}

func TestUnreachableCountsOnlyOnRequest(t *testing.T) {
	netns.Run(t, func() {
		// There is no route out of the namespace, so nothing is sent.
		closed := waitfor.PortClosed{Address: "192.0.2.1:22"}
		assert.Contains(t, check(t, closed).Detail, "network is unreachable, which is not a refusal")
		closed.OrUnreachable = true
		assert.True(t, check(t, closed).Met)
	})
}

func TestAMachineWithoutIPv6(t *testing.T) {
	netns.Run(t, func() {
		sysctl(t, "net/ipv6/conf/all/disable_ipv6", "1")
		assert.True(t, check(t, waitfor.PortClosed{Address: ":8000"}).Met)
		serve(t, "tcp", "127.0.0.1:8000", hangUp)
		assert.False(t, check(t, waitfor.PortClosed{Address: ":8000"}).Met)
		assert.True(t, check(t, waitfor.PortOpen{Address: "localhost:8000"}).Met)
	})
}

func TestAPortMayBeAServiceName(t *testing.T) {
	netns.Run(t, func() {
		play(t, waitfor.PortOpen{Address: "localhost:https"}, func() { serve(t, "tcp", "127.0.0.1:443", hangUp) })
	})
}

func TestTheSystemsOwnConnectTimeoutIsSilenceToo(t *testing.T) {
	netns.Run(t, func() {
		sysctl(t, "net/ipv4/tcp_syn_retries", "1")
		sysctl(t, "net/core/somaxconn", "0") // so the first connection fills the backlog
		listener, err := net.Listen("tcp", "127.0.0.1:8000")
		require.NoError(t, err)
		defer func() { _ = listener.Close() }()
		require.True(t, check(t, waitfor.PortOpen{Address: "127.0.0.1:8000"}).Met)

		result := check(t, waitfor.PortClosed{Address: "127.0.0.1:8000", OrUnreachable: true, ConnectTimeout: time.Hour})
		assert.True(t, result.Met, result.Detail)
	})
}
