package peers

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure/waitfor"
)

// holdSockets is a process that keeps connections to a port until its input ends.
// Several share the sockets, to stay under the limit on descriptors.
func holdSockets() error {
	port, _ := strconv.Atoi(os.Args[1])
	connections, _ := strconv.Atoi(os.Args[2])
	listener, err := net.Listen("tcp", "127.0.0.1:"+os.Args[1])
	if err != nil {
		return err
	}
	var held []net.Conn
	for range connections {
		client, err := (&net.Dialer{KeepAlive: -1}).Dial("tcp", listener.Addr().String())
		if err != nil {
			return err
		}
		server, err := listener.Accept()
		if err != nil {
			return err
		}
		held = append(held, client, server)
	}
	fmt.Println(port, len(held))
	_, _ = io.Copy(io.Discard, os.Stdin)
	for _, conn := range held {
		_ = conn.(*net.TCPConn).SetLinger(0) // so that no TIME_WAIT is left for the next run
	}
	return nil
}

func hold(b *testing.B, port, connections int) {
	cmd := self("holder", strconv.Itoa(port), strconv.Itoa(connections))
	stdin, err := cmd.StdinPipe()
	require.NoError(b, err)
	stdout, err := cmd.StdoutPipe()
	require.NoError(b, err)
	require.NoError(b, cmd.Start())
	b.Cleanup(func() { _, _ = stdin.Close(), cmd.Wait() })
	require.True(b, bufio.NewScanner(stdout).Scan())
}

const ansibleCount = `
import statistics, timeit
from ansible.modules.wait_for import TCPConnectionInfo
class Module:
    params = dict(host="127.0.0.1", port=8000, exclude_hosts=None, active_connection_states=["ESTABLISHED"])
info = TCPConnectionInfo(Module())
assert info.get_active_connections_count() == 10
print(statistics.median(timeit.repeat(info.get_active_connections_count, number=1, repeat=5)))`

// BenchmarkCount counts one port's 10 connections among 100,000 sockets.
func BenchmarkCount(b *testing.B) {
	hold(b, 8000, 10)
	for i := range 10 {
		hold(b, 9000+i, 5000)
	}
	count := func(counter waitfor.ConnCounter) func() {
		return func() {
			counts, err := counter.CountConns(b.Context(), waitfor.ConnQuery{Port: 8000})
			require.NoError(b, err)
			require.Equal(b, 10, counts[waitfor.Established])
		}
	}
	buffer := make([]byte, 64<<10)
	bareRead := func() {
		for _, path := range []string{"/proc/net/tcp", "/proc/net/tcp6"} {
			fd, err := syscall.Open(path, syscall.O_RDONLY, 0)
			for n := 1; n > 0 && err == nil; {
				n, err = syscall.Read(fd, buffer)
			}
			require.NoError(b, errors.Join(err, syscall.Close(fd)))
		}
	}
	prometheus := func() {
		fs, err := procfs.NewDefaultFS()
		require.NoError(b, err)
		v4, err4 := fs.NetTCP() //nolint:staticcheck // deprecated, but what its users call
		_, err6 := fs.NetTCP6() //nolint:staticcheck // likewise
		require.NoError(b, errors.Join(err4, err6))
		require.GreaterOrEqual(b, len(v4), 100_000)
	}

	times := medians(9, count(waitfor.ProcfsCounter{}), count(waitfor.NetlinkCounter{}), bareRead, prometheus, count(waitfor.GopsutilCounter{}))
	peers := map[string]time.Duration{
		"bare-read": times[2], "prometheus": times[3], "gopsutil": times[4], "ansible": pythonSeconds(b, ansibleCount),
	}
	for i, counter := range []waitfor.ConnCounter{waitfor.ProcfsCounter{}, waitfor.NetlinkCounter{}} {
		b.Run(fmt.Sprintf("%T", counter), func(b *testing.B) {
			report(b, times[i], peers)
			b.ReportMetric(testing.AllocsPerRun(1, count(counter)), "allocs")
		})
	}
}
