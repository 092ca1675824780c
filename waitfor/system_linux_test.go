package waitfor_test

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/waitfor"
)

// listenAs6 listens on an IPv6 socket even for an IPv4-mapped address, which package net would not.
func listenAs6(t *testing.T, addr string, port int) net.Listener {
	fd, err := syscall.Socket(syscall.AF_INET6, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	require.NoError(t, err)
	socket := os.NewFile(uintptr(fd), addr)
	defer func() { _ = socket.Close() }()
	require.NoError(t, syscall.Bind(fd, &syscall.SockaddrInet6{Port: port, Addr: netip.MustParseAddr(addr).As16()}))
	require.NoError(t, syscall.Listen(fd, 8))
	listener, err := net.FileListener(socket)
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

func TestCountersAgreeOnLiveConnections(t *testing.T) {
	dual, v4 := unusedPort(t), unusedPort(t)
	v6 := listenAs6(t, "::1", dual)
	connect(t, v6)
	connect(t, listenAs6(t, "::ffff:127.0.0.3", dual))
	leaving, _ := connect(t, listenAs6(t, "::ffff:127.0.0.2", dual))
	require.NoError(t, leaving.Close())
	client, closingFirst := connect(t, v6)
	closeInOrder(t, closingFirst, client)

	plain, err := net.Listen("tcp4", "127.0.0.1:"+strconv.Itoa(v4))
	require.NoError(t, err)
	defer func() { _ = plain.Close() }()
	client, server := connect(t, plain)

	some := []waitfor.TCPState{waitfor.Established, waitfor.CloseWait, waitfor.Listen}
	for _, counter := range []waitfor.ConnCounter{nil, waitfor.ProcfsCounter{}, waitfor.GopsutilCounter{}, waitfor.NetlinkCounter{}} {
		for want, drained := range map[string]waitfor.Drained{
			"2 ESTABLISHED, 1 TIME_WAIT":            {Port: dual},
			"1 CLOSE_WAIT, 2 ESTABLISHED, 3 LISTEN": {Port: dual, States: some},
			"1 CLOSE_WAIT, 1 LISTEN":                {Port: dual, States: some, Host: "127.0.0.2"},
			"1 ESTABLISHED, 1 TIME_WAIT":            {Port: dual, ExcludeHosts: []string{"127.0.0.0/8"}},
			"1 ESTABLISHED":                         {Port: v4, Host: "127.0.0.1"},
		} {
			drained.Counter = counter
			hasSockets(t, drained, want)
		}
	}
	play(t, waitfor.Drained{Port: v4}, func() { closeInOrder(t, client, server) })
}

func TestPseudoFilesAreReadAfresh(t *testing.T) {
	const path = "/proc/self/comm"
	name, err := os.ReadFile(path)
	require.NoError(t, err)
	comm := file{t, path}
	defer comm.put(0, strings.TrimSpace(string(name)))()
	play(t, comm.matching("^renamed$"), nothing, comm.put(0, "renamed"))

	assert.True(t, check(t, waitfor.FileMatches{Path: "/sys/class/net/lo/carrier", Pattern: `\A1$`}).Met)
	for _, path := range []string{path, "/sys/class/net/lo/carrier"} {
		_, err = waitfor.MarkEnd(path)
		require.ErrorIs(t, err, ensure.ErrInvalid)
	}
}

func TestAFIFOExistsButHasNoText(t *testing.T) {
	fifo := newFile(t)
	require.NoError(t, syscall.Mkfifo(fifo.path, 0o600))
	assert.True(t, check(t, waitfor.PathExists{Path: fifo.path}).Met)
	for _, path := range []string{fifo.path, "/dev/zero"} {
		_, err := waitfor.Until(t.Context(), waitfor.FileMatches{Path: path, Pattern: "a"}, nil)
		require.ErrorIs(t, err, ensure.ErrInvalid)
	}
}

func TestAHugeFileDoesNotOutlastTheDeadline(t *testing.T) {
	sparse := newFile(t)
	sparse.write("")()
	require.NoError(t, os.Truncate(sparse.path, 1<<40))
	require.ErrorContains(t, timesOut(t, sparse.matching(`\d`)), "had not been read to its end")
}

func TestALaterPollReadsOnlyTheNewBytes(t *testing.T) {
	bytesRead := func() (count int) {
		stats, err := os.ReadFile("/proc/self/io")
		require.NoError(t, err)
		_, err = fmt.Sscanf(string(stats), "rchar: %d", &count)
		require.NoError(t, err)
		return count
	}
	log := newFile(t)
	log.write(strings.Repeat("old line\n", 1<<20))()
	var before int
	play(t, log.matching("ready"), func() { before = bytesRead() }, log.append("more\n"), log.append("ready\n"))
	assert.Less(t, bytesRead()-before, 32<<10)
}

func TestAFullBacklogIsNotClosed(t *testing.T) {
	fd, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	require.NoError(t, err)
	defer func() { _ = syscall.Close(fd) }()
	port := unusedPort(t)
	require.NoError(t, syscall.Bind(fd, &syscall.SockaddrInet4{Port: port, Addr: [4]byte{127, 0, 0, 1}}))
	require.NoError(t, syscall.Listen(fd, 0))
	address := "localhost:" + strconv.Itoa(port) // of which ::1 refuses
	assert.True(t, check(t, waitfor.PortOpen{Address: address}).Met, "a listener that never accepts is open")

	closed := waitfor.PortClosed{Address: address, ConnectTimeout: 200 * time.Millisecond}
	assert.Contains(t, check(t, closed).Detail, "no answer in time, which is not a refusal")
	closed.OrUnreachable = true
	assert.True(t, check(t, closed).Met)

	closed.ConnectTimeout = time.Hour
	require.Error(t, timesOut(t, closed), "the wait's own deadline is not the host's silence")
}

func TestTheLongestAbstractSocketName(t *testing.T) {
	name := fmt.Sprintf("@%0107d", os.Getpid())
	play(t, waitfor.PortOpen{Network: "unix", Address: name}, func() { serve(t, "unix", name, hangUp) })
}

func openDescriptors(t *testing.T) (all, watches int) {
	entries, err := os.ReadDir("/proc/self/fd")
	require.NoError(t, err)
	for _, entry := range entries {
		if target, _ := os.Readlink("/proc/self/fd/" + entry.Name()); strings.Contains(target, "inotify") {
			watches++
		}
	}
	return len(entries), watches
}

func TestFileEventsAreWatchedFor(t *testing.T) {
	watching := func(want int) func() {
		return func() {
			require.Eventually(t, func() bool {
				_, watches := openDescriptors(t)
				return watches == want
			}, waitLimit, time.Millisecond)
		}
	}
	log := newFile(t)
	play(t, log.matching("ready"), watching(0), watching(1), log.write("ready"))
	watching(0)()
}

func TestNothingLeaksAfterAThousandWaits(t *testing.T) {
	log, closed := newFile(t), ":"+freePort(t)
	log.write("old\n")()
	banner := serveLocal(t, say("up\n")).address()
	silent := serveLocal(t, say("")).address()
	conditions := []waitfor.Condition{
		log.matching("ready"),
		waitfor.All{log.matching("ready"), waitfor.PortOpen{Address: banner, Pattern: "up"}},
		waitfor.Any{log.matching("never"), waitfor.PortOpen{Address: banner, Pattern: "never"}},
		waitfor.Any{waitfor.PathAbsent{Path: log.path}, waitfor.HTTP{URL: "http://" + silent}},
		waitfor.PortOpen{Address: closed},
		waitfor.Any{waitfor.ProcessExited{PID: os.Getpid()}, waitfor.OutputMatches{Output: new(waitfor.Output), Pattern: "never"}},
	}
	running := goleak.IgnoreCurrent()
	before, _ := openDescriptors(t)

	ctx, cancel := context.WithCancel(t.Context())
	var started, succeeding, failing sync.WaitGroup
	for i := range 1000 {
		succeeds, group := i%len(conditions) < 2, &failing
		if succeeds {
			group = &succeeding
		}
		started.Add(1)
		group.Go(func() {
			begun := sync.OnceFunc(started.Done)
			opts := &waitfor.Options{Abort: waitfor.Func(func(context.Context) (bool, error) { begun(); return false, nil })}
			_, err := waitfor.Until(ctx, conditions[i%len(conditions)], opts)
			assert.Equal(t, succeeds, err == nil, err)
		})
	}
	started.Wait()
	log.append("ready\n")()
	succeeding.Wait()
	cancel()
	failing.Wait()

	// Watches are closed in the background, and the kernel takes its time over each.
	require.Eventually(t, func() bool {
		after, _ := openDescriptors(t)
		return after <= before
	}, 3*waitLimit, 10*time.Millisecond)
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		assert.NoError(c, goleak.Find(running, goleak.IgnoreAnyFunction("github.com/stretchr/testify/assert.EventuallyWithT")))
	}, waitLimit, 10*time.Millisecond)
}

func TestWhyAProgramCannotStart(t *testing.T) {
	script := filepath.Join(t.TempDir(), "check")
	require.NoError(t, os.WriteFile(script, []byte("#!/bin/sh\r\nexit 0\r\n"), 0o700))
	for want, program := range map[string]string{
		"save the script without CRLF":        script,
		"start ./check …: file name too long": "./check --token hunter2" + strings.Repeat("x", 300),
		"start /dev/null: permission denied":  os.DevNull,
	} {
		_, err := waitfor.Until(t.Context(), waitfor.Command{Args: []string{program}}, &waitfor.Options{Timeout: waitLimit})
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}
