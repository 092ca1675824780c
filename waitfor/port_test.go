package waitfor_test

import (
	"bufio"
	"context"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure/waitfor"
)

func TestPortOpensAndCloses(t *testing.T) {
	for listen, hosts := range map[string][]string{
		"127.0.0.1": {"", "localhost", "127.0.0.1", "0.0.0.0", "[::ffff:127.0.0.1]"},
		"[::1]":     {"", "localhost", "[::1]"},
	} {
		for _, host := range hosts {
			t.Run(listen+" as "+host, func(t *testing.T) {
				t.Parallel()
				port := freePort(t)
				var s *server
				play(t, waitfor.PortOpen{Address: host + ":" + port}, nothing, func() { s = serve(t, "tcp", listen+":"+port, hangUp) })
				play(t, waitfor.PortClosed{Address: host + ":" + port}, func() { require.NoError(t, s.Close()) })
			})
		}
	}
}

func TestNetworkPicksTheFamily(t *testing.T) {
	address := ":" + freePort(t)
	serve(t, "tcp", "[::1]"+address, hangUp)
	assert.True(t, check(t, waitfor.PortClosed{Address: address, Network: "tcp4"}).Met)
	assert.True(t, check(t, waitfor.PortOpen{Address: address, Network: "tcp6"}).Met)
}

func TestBanners(t *testing.T) {
	for name, c := range map[string]struct {
		handle    func(net.Conn, int64)
		condition waitfor.PortOpen
		group     string
	}{
		"groups": {say("SSH-2.0-OpenSSH_9.2\r\n"), waitfor.PortOpen{Pattern: `OpenSSH_(.+)$`}, "9.2"},
		"a prompt with no newline, which then stays open": {
			say("version 3"), waitfor.PortOpen{Pattern: `version (\d+)`, StayOpen: 50 * time.Millisecond}, "3",
		},
		"ended by closing": {
			func(conn net.Conn, _ int64) { _, _ = io.WriteString(conn, "port 80") }, waitfor.PortOpen{Pattern: `port (\d+)$`}, "80",
		},
		"half-written": {func(conn net.Conn, number int64) {
			_, _ = io.WriteString(conn, "port 80")
			time.Sleep(10 * time.Millisecond)
			say("80\n")(conn, number)
		}, waitfor.PortOpen{Pattern: `port (\d+)$`}, "8080"},
		"only when spoken to": {func(conn net.Conn, number int64) {
			line, _ := bufio.NewReader(conn).ReadString('\n')
			say("+"+line)(conn, number)
		}, waitfor.PortOpen{Send: "PING\r\n", Pattern: `^\+(\w+)\r\n`}, "PING"},
		"the first connection is silent": {func(conn net.Conn, number int64) {
			say(strings.Repeat("up\n", int(number-1)))(conn, number)
		}, waitfor.PortOpen{Pattern: "(up)", ReadTimeout: 100 * time.Millisecond}, "up"},
		"the first connection is reset": {func(conn net.Conn, number int64) {
			if tcp, ok := conn.(*net.TCPConn); ok && number == 1 {
				_ = tcp.SetLinger(0)
				return
			}
			say("up\n")(conn, number)
		}, waitfor.PortOpen{Pattern: "(up)"}, "up"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c.condition.Address = serveLocal(t, c.handle).address()
			assert.Equal(t, []string{c.group}, play(t, c.condition).Groups)
		})
	}
}

func TestServersThatNeverPass(t *testing.T) {
	repeat := func(text string, pause time.Duration) func(net.Conn, int64) {
		return func(conn net.Conn, _ int64) {
			for _, err := io.WriteString(conn, text); err == nil; _, err = io.WriteString(conn, text) {
				time.Sleep(pause)
			}
		}
	}
	for seen, c := range map[string]struct {
		handle    func(net.Conn, int64)
		condition waitfor.PortOpen
	}{
		"did not stay open for 1m0s: it closed": {hangUp, waitfor.PortOpen{StayOpen: time.Minute}},
		"sent nothing: it closed":               {hangUp, waitfor.PortOpen{Pattern: "up"}},
		"sent nothing: time ran out":            {say(""), waitfor.PortOpen{Pattern: "up"}},
		`beginning "\x1b[2Jbusy\n"`:             {say("\x1b[2Jbusy\n"), waitfor.PortOpen{Pattern: "up"}},
		`with no match, beginning "."`:          {repeat(".", 500*time.Millisecond), waitfor.PortOpen{Pattern: "up"}},
		`with no match, beginning "xxx`:         {repeat(strings.Repeat("x", 1<<16), 0), waitfor.PortOpen{Pattern: "up"}},
		"accepted but":                          {repeat("1", time.Millisecond), waitfor.PortOpen{Pattern: `(\d+)`}},
		"sent 7 bytes with no match":            {say("hunter2"), waitfor.PortOpen{Send: "hunter2", Pattern: "up"}},
	} {
		t.Run(seen, func(t *testing.T) {
			t.Parallel()
			c.condition.Address = serveLocal(t, c.handle).address()
			err := timesOut(t, c.condition)
			require.ErrorContains(t, err, seen)
			assert.NotContains(t, err.Error(), "hunter2")
		})
	}
}

func TestASilentAddressDoesNotHideAnother(t *testing.T) {
	address := ":" + freePort(t)
	serve(t, "tcp", "127.0.0.1"+address, say(""))
	serve(t, "tcp", "[::1]"+address, say("up\n"))
	play(t, waitfor.PortOpen{Address: address, Pattern: "up", ReadTimeout: time.Hour})
}

func TestOnlyARefusalProvesClosed(t *testing.T) {
	result := check(t, waitfor.PortClosed{Address: "not..a.name:80", OrUnreachable: true})
	assert.False(t, result.Met)
	assert.Contains(t, result.Detail, "no such host")

	ctx, cancel := context.WithCancel(t.Context())
	open := waitfor.PortClosed{Address: serveLocal(t, hangUp).address(), OrUnreachable: true}
	result, err := waitfor.Until(ctx, open, &waitfor.Options{OnAttempt: func(waitfor.Result) { cancel() }})
	require.ErrorIs(t, err, context.Canceled)
	assert.False(t, result.Met)
}

// However slow the machine, a server can only be contacted less often than this.
func TestAServerIsNotFlooded(t *testing.T) {
	log := newFile(t)
	for name, build := range map[string]func(address string) waitfor.Condition{
		"closed": func(address string) waitfor.Condition { return waitfor.PortClosed{Address: address} },
		"banner": func(address string) waitfor.Condition { return waitfor.PortOpen{Address: address, Pattern: "up"} },
		"HTTP":   func(address string) waitfor.Condition { return waitfor.HTTP{URL: "http://" + address} },
		"beside a quick part": func(address string) waitfor.Condition {
			return waitfor.Any{waitfor.PortClosed{Address: address}, waitfor.PathExists{Path: log.path}}
		},
		"while it holds": func(address string) waitfor.Condition {
			return waitfor.All{waitfor.PortOpen{Address: address}, waitfor.PathExists{Path: log.path}}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := serveLocal(t, hangUp)
			require.Error(t, timesOut(t, build(s.address())))
			assert.LessOrEqual(t, s.accepted.Load(), int64(3), "at 0, 250 and 300 ms")
		})
	}
}
