package waitfor_test

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/ensure/ensure/waitfor"
)

func TestMain(m *testing.M) {
	if os.Getenv(childVariable) != "" {
		runChild(os.Args[1:])
		return
	}
	goleak.VerifyTestMain(m)
}

// waitLimit is how long a wait that should succeed is given. Only a failing test uses it up.
const waitLimit = 20 * time.Second

func check(t *testing.T, condition waitfor.Condition) waitfor.Result {
	t.Helper()
	result, err := waitfor.Check(t.Context(), condition)
	require.NoError(t, err)
	return result
}

// play waits for a condition, doing one step after each poll that fails. The condition must hold
// after the last step, and no sooner.
func play(t *testing.T, condition waitfor.Condition, steps ...func()) waitfor.Result {
	t.Helper()
	result, err := waitfor.Until(t.Context(), condition, &waitfor.Options{
		Timeout: waitLimit,
		OnAttempt: func(result waitfor.Result) {
			if !result.Met && len(steps) > 0 {
				steps[0]()
				steps = steps[1:]
			}
		},
	})
	require.NoError(t, err)
	require.Empty(t, steps, "met too soon")
	return result
}

// timesOut returns the error of a short wait for something that never holds.
func timesOut(t *testing.T, condition waitfor.Condition) error {
	t.Helper()
	result, err := waitfor.Until(t.Context(), condition, &waitfor.Options{Timeout: 300 * time.Millisecond})
	require.ErrorIs(t, err, context.DeadlineExceeded)
	require.NotErrorIs(t, err, context.Canceled)
	require.False(t, result.Met)
	return err
}

// server handles each connection on a goroutine, and closes it afterwards.
type server struct {
	net.Listener
	accepted atomic.Int64
}

func (s *server) address() string { return s.Addr().String() }

func serve(t *testing.T, network, address string, handle func(conn net.Conn, number int64)) *server {
	t.Helper()
	listener, err := net.Listen(network, address)
	require.NoError(t, err)
	s := &server{Listener: listener}
	var group sync.WaitGroup
	group.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			number := s.accepted.Add(1)
			group.Go(func() {
				defer func() { _ = conn.Close() }()
				defer context.AfterFunc(t.Context(), func() { _ = conn.Close() })()
				handle(conn, number)
			})
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		group.Wait()
	})
	return s
}

func serveLocal(t *testing.T, handle func(conn net.Conn, number int64)) *server {
	t.Helper()
	return serve(t, "tcp", "127.0.0.1:0", handle)
}

func hangUp(net.Conn, int64) {}

// say sends text and then keeps the connection until the client leaves.
func say(text string) func(net.Conn, int64) {
	return func(conn net.Conn, _ int64) {
		_, _ = io.WriteString(conn, text)
		_, _ = io.Copy(io.Discard, conn)
	}
}

var lastPort atomic.Int64

// freePort returns a port that nothing listens on. It is below the range that the system gives out,
// so no other test will be given it.
func freePort(t *testing.T) string {
	t.Helper()
	for range 1000 {
		port := strconv.FormatInt(20_000+(int64(os.Getpid())*100+lastPort.Add(1))%10_000, 10)
		if check(t, waitfor.PortClosed{Address: ":" + port}).Met {
			return port
		}
	}
	require.FailNow(t, "no port is free")
	return ""
}

// file is a path in a new directory, with steps for play.
type file struct {
	t    *testing.T
	path string
}

func newFile(t *testing.T) file { return file{t, filepath.Join(t.TempDir(), "app.log")} }

func (f file) rotated() file { return file{f.t, f.path + ".1"} }

func (f file) matching(pattern string) waitfor.FileMatches {
	return waitfor.FileMatches{Path: f.path, Pattern: pattern}
}

func (f file) put(flag int, text string) func() {
	return func() {
		opened, err := os.OpenFile(f.path, os.O_WRONLY|os.O_CREATE|flag, 0o600)
		require.NoError(f.t, err)
		_, err = opened.WriteString(text)
		require.NoError(f.t, errors.Join(err, opened.Close()))
	}
}

func (f file) write(text string) func()  { return f.put(os.O_TRUNC, text) }
func (f file) append(text string) func() { return f.put(os.O_APPEND, text) }

func (f file) remove() func() { return func() { require.NoError(f.t, os.Remove(f.path)) } }

func (f file) moveTo(other file) func() {
	return func() { require.NoError(f.t, os.Rename(f.path, other.path)) }
}

func (f file) rotate() func() { return f.moveTo(f.rotated()) }

// replace renames a new file over f.
func (f file) replace(text string) func() {
	next := file{f.t, f.path + ".new"}
	return together(next.write(text), next.moveTo(f))
}

// together makes one step of several.
func together(steps ...func()) func() {
	return func() {
		for _, step := range steps {
			step()
		}
	}
}

// nothing is a step that only lets another poll go by.
func nothing() {}
