package waitfor

import (
	"context"
	"errors"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// sleeper is a leaf that nothing polls but the test, so only an event can wake it.
type sleeper struct {
	t    *testing.T
	wait *wait
	leaf *node
}

func newSleeper(t *testing.T, condition Condition) sleeper {
	w := newWait(t.Context(), time.Now(), 0, true)
	t.Cleanup(w.close)
	s := sleeper{t, w, w.prepare(t.Context(), "", condition)}
	s.poll() // the first poll of a path sets no watch
	return s
}

func (s sleeper) poll() observation { return s.leaf.poll(s.t.Context()) }

func (s sleeper) requireWoken() {
	s.t.Helper()
	select {
	case <-s.wait.inbox.filled:
		require.Contains(s.t, s.wait.inbox.take(), s.leaf)
	case <-time.After(time.Minute):
		require.FailNow(s.t, "no event came")
	}
}

func TestAnEventWakesOnlyTheWaitsForItsFile(t *testing.T) {
	dir, link := t.TempDir(), filepath.Join(t.TempDir(), "link")
	require.NoError(t, os.Symlink(dir, link))
	var sleepers []sleeper
	for _, path := range []string{dir + "/other", dir + "/ended", dir + "/pid", dir + "/pid", link + "/pid"} {
		s := newSleeper(t, PathExists{Path: path})
		assert.Equal(t, watchedPace, s.poll().pace)
		sleepers = append(sleepers, s)
	}
	sleepers[1].wait.close() // which must not take the directory's watch from the others

	require.NoError(t, os.WriteFile(dir+"/pid", nil, 0o600))
	for _, s := range sleepers[2:] {
		s.requireWoken()
		assert.True(t, s.poll().met)
	}
	assert.Empty(t, sleepers[0].wait.inbox.take())
}

// A call into fsnotify may block until its events have been received, so events must not wait for the call.
func TestAnEventIsHandledDuringACallIntoFsnotify(t *testing.T) {
	path := filepath.Join(t.TempDir(), "pid")
	s := newSleeper(t, PathExists{Path: path})
	s.poll()
	sharedFileWatcher.calls.Lock()
	defer sharedFileWatcher.calls.Unlock()
	require.NoError(t, os.WriteFile(path, nil, 0o600))
	s.requireWoken()
}

func TestAWatchFollowsDirectoriesAsTheyComeAndGo(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "run")
	s := newSleeper(t, PathExists{Path: dir + "/app/pid"})
	for _, step := range []struct {
		before pace
		change func() error
	}{
		{partlyWatchedPace, func() error { return os.MkdirAll(dir+"/app", 0o700) }},
		{watchedPace, func() error { return os.Remove(dir + "/app") }},
		{partlyWatchedPace, func() error { return os.Mkdir(dir+"/app", 0o700) }},
		{watchedPace, func() error { return os.WriteFile(dir+"/app/pid", nil, 0o600) }},
	} {
		assert.Equal(t, step.before, s.poll().pace)
		require.NoError(t, step.change())
		s.requireWoken()
	}
	assert.True(t, s.poll().met)
}

func TestWithoutAWatchItPollsQuickly(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.Symlink(dir+"/elsewhere", dir+"/dangling"))
	for _, path := range []string{"/proc/self/missing", dir + "/dangling", dir + "/dangling/pid"} {
		assert.Equal(t, fastPace, newSleeper(t, PathExists{Path: path}).poll().pace, path)
	}
}

func TestABusyFileIsNotWatched(t *testing.T) {
	w := newWait(t.Context(), time.Now(), 0, true)
	watcher := new(fileWatcher)
	watch := &fileWatch{watcher: watcher, path: filepath.Join(t.TempDir(), "log")}
	defer watch.close()
	w.triggeredLeaf(nil, &watch.trigger)
	require.Equal(t, watchedPace, watch.renew())
	require.Len(t, watcher.source.WatchList(), 1)

	watch.busyUntil = time.Now().Add(time.Hour)
	assert.Equal(t, busyPace, watch.renew())
	assert.Empty(t, watcher.source.WatchList())
}

func TestOnlyLinuxWatches(t *testing.T) {
	assert.True(t, canWatchSafely("linux"))
	for _, goos := range []string{"windows", "darwin", "ios", "freebsd", "openbsd", "netbsd", "dragonfly"} {
		assert.False(t, canWatchSafely(goos), goos)
	}
}

// closedAddress returns a loopback address that refuses connections, and a function that listens on it.
func closedAddress(t *testing.T) (address string, listen func()) {
	// A connection's socket keeps the port from being given to any other test.
	server, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	address = server.Addr().String()
	client, err := net.Dial("tcp", address)
	require.NoError(t, err)
	accepted, err := server.Accept()
	require.NoError(t, errors.Join(err, server.Close()))
	t.Cleanup(func() { _, _ = client.Close(), accepted.Close() })
	return address, func() {
		listener, err := net.Listen("tcp", address)
		require.NoError(t, err)
		t.Cleanup(func() { _ = listener.Close() })
	}
}

func TestThePollerWakesTheWaitsForAPortThatOpens(t *testing.T) {
	address, listen := closedAddress(t)
	otherAddress, _ := closedAddress(t)
	port, web := newSleeper(t, PortOpen{Address: address}), newSleeper(t, HTTP{URL: "http://" + address})
	assert.Equal(t, fastPace, port.poll().pace, "a few waits poll for themselves")

	var others []sleeper
	for range 6 {
		others = append(others, newSleeper(t, PortOpen{Address: otherAddress}))
	}
	assert.Equal(t, partlyWatchedPace, port.poll().pace)
	listen()
	port.requireWoken()
	web.requireWoken()
	assert.True(t, port.poll().met)

	for _, s := range append(others, web) {
		assert.Empty(t, s.wait.inbox.take())
		s.wait.close()
	}
	assert.Nil(t, sharedPortPoller.stop, "the poller ends with the last wait")
}

func TestWaitsPollForThemselvesWhenThePollerFails(t *testing.T) {
	var denied atomic.Bool
	poller := &portPoller{list: func() (map[uint16]uint64, error) {
		if denied.Load() {
			return nil, os.ErrPermission
		}
		return nil, nil
	}}
	w := newWait(t.Context(), time.Now(), 0, true)
	var watch *portWatch
	for range 8 {
		watch = &portWatch{poller: poller, port: 80}
		defer watch.close()
		w.triggeredLeaf(nil, &watch.trigger)
		poller.join(watch)
	}
	require.True(t, watch.arm() && poller.join(watch))
	denied.Store(true)
	sleeper{t, w, watch.leaf}.requireWoken()
	assert.False(t, poller.join(watch))
}

func TestACrowdSharesItsRateOfPolls(t *testing.T) {
	now := time.Now()
	for size, want := range map[int64]time.Duration{1: fastPace.ceiling, 30: 30 * time.Millisecond, 2000: 2 * time.Second, 20_000: 5 * time.Second} {
		c := crowd{pollsPerSecond: 1000}
		c.size.Store(size)
		var pauses []time.Duration
		for range 100 {
			pauses = append(pauses, c.turn(now, fastPace.ceiling).Sub(now))
		}
		assert.LessOrEqual(t, slices.Max(pauses), want, size)
		assert.GreaterOrEqual(t, slices.Min(pauses), want*7/10, size)
	}
}

func TestAWaitLeavesItsCrowd(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err := Until(ctx, All{PathExists{Path: "/proc/self/missing"}, PathExists{Path: t.TempDir() + "/missing"}}, &Options{
		OnAttempt: func(Result) {
			if watched.size.Load() == 1 && unwatched.size.Load() == 1 {
				cancel()
			}
		},
	})
	require.ErrorIs(t, err, context.Canceled)
	assert.Zero(t, watched.size.Load()+unwatched.size.Load())
}

func TestAWriteWakesTheWaitForAnOutput(t *testing.T) {
	var output Output
	s := newSleeper(t, OutputMatches{Output: &output, Pattern: "ready"})
	_, _ = output.Write([]byte("ready\n"))
	s.requireWoken()
	assert.True(t, s.poll().met)
}

func TestAListingHasEveryListener(t *testing.T) {
	var ports []uint16
	for i := range 300 { // more than one read's worth
		listener, err := net.Listen("tcp", []string{"127.0.0.1:0", "[::1]:0"}[i%2])
		require.NoError(t, err)
		defer func() { _ = listener.Close() }()
		ports = append(ports, listener.Addr().(*net.TCPAddr).AddrPort().Port())
	}
	listeners, err := listListeners()
	require.NoError(t, err)
	for _, port := range ports {
		require.NotZero(t, listeners[port])
	}
}
