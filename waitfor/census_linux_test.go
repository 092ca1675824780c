package waitfor_test

import (
	"context"
	"errors"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/waitfor"
)

// emptyProcess returns a process's directory whose socket table has missed every row.
func emptyProcess(t *testing.T) string {
	root := t.TempDir()
	require.NoError(t, os.Mkdir(filepath.Join(root, "net"), 0o700))
	file{t, filepath.Join(root, "net", "tcp")}.write("  sl  local_address rem_address   st\n")()
	return root
}

func TestSockDiagFindsWhatProcfsHasMissed(t *testing.T) {
	port := unusedPort(t)
	listener, err := net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(port))
	require.NoError(t, err)
	defer func() { _ = listener.Close() }()
	connect(t, listener)

	process, procfs := emptyProcess(t), emptyProcess(t)
	require.NoError(t, errors.Join(os.Symlink("/proc/self/ns", process+"/ns"), os.Symlink(process, procfs+"/self")))
	missing := waitfor.ProcfsCounter{Root: process}
	for _, counter := range []waitfor.ConnCounter{missing, &missing, waitfor.SumCounter{missing}, waitfor.ProcfsCounter{Root: procfs}} {
		assert.Contains(t, check(t, waitfor.Drained{Port: port, Counter: counter}).Detail, "has 1 ESTABLISHED", "%T", counter)
	}
}

func TestWithoutSockDiagTheResultSaysSo(t *testing.T) {
	result := check(t, waitfor.All{waitfor.Drained{Port: 80, Counter: waitfor.ProcfsCounter{Root: emptyProcess(t)}}})
	assert.True(t, result.Met)
	require.Len(t, result.Warnings, 1)
	assert.Contains(t, result.Warnings[0], "port 80: connections that last only milliseconds may not have been seen")
}

// filtered is a caller's counter that embeds a counter of the package.
type filtered struct{ waitfor.NetlinkCounter }

func (filtered) CountConns(context.Context, waitfor.ConnQuery) (counts, error) { return nil, nil }

func TestAnEmbeddedCounterIsNotConsulted(t *testing.T) {
	port := serveLocal(t, hangUp).Addr().(*net.TCPAddr).Port
	assert.True(t, check(t, waitfor.Drained{Port: port, States: []waitfor.TCPState{waitfor.Listen}, Counter: filtered{}}).Met)
}

func TestSumCounter(t *testing.T) {
	port := serveLocal(t, hangUp).Addr().(*net.TCPAddr).Port
	query := waitfor.ConnQuery{Port: port, States: []waitfor.TCPState{waitfor.Listen}}
	own := waitfor.NetlinkCounter{Namespace: "/proc/self/ns/net"} // which needs no privilege
	other := counterFunc(func(waitfor.ConnQuery) (counts, error) { return counts{waitfor.Listen: 2, waitfor.Close: 1}, nil })
	sum, err := waitfor.SumCounter{own, other}.CountConns(t.Context(), query)
	require.NoError(t, err)
	assert.Equal(t, counts{waitfor.Listen: 3, waitfor.Close: 1}, sum)

	_, err = waitfor.SumCounter{}.CountConns(t.Context(), query)
	require.ErrorIs(t, err, ensure.ErrInvalid)
	missing, fifo := newFile(t).path, newFile(t).path
	require.NoError(t, syscall.Mkfifo(fifo, 0o600))
	for _, namespace := range []string{missing, fifo, "/proc/self"} {
		for _, counter := range []waitfor.ConnCounter{waitfor.NetlinkCounter{Namespace: namespace}, waitfor.ConntrackCounter{Namespace: namespace}} {
			_, err = waitfor.SumCounter{other, counter}.CountConns(t.Context(), query)
			require.ErrorContains(t, err, namespace)
		}
	}
}
