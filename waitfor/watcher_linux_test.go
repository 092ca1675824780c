package waitfor

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAnEventWakesTheWait(t *testing.T) {
	w := newWait(t.Context(), time.Now(), 0, true)
	defer w.close()
	path := filepath.Join(t.TempDir(), "pid")
	exists := w.prepare(t.Context(), "", PathExists{Path: path})
	exists.poll(t.Context())
	seen := exists.poll(t.Context())

	require.NoError(t, os.WriteFile(path, nil, 0o600))
	select {
	case <-seen.wake:
	case <-time.After(time.Minute):
		require.FailNow(t, "no event came")
	}
	assert.True(t, exists.poll(t.Context()).met)
}

func TestWithoutAWatchItPollsQuickly(t *testing.T) {
	w := newWait(t.Context(), time.Now(), 0, true)
	defer w.close()
	w.watcher.started.Do(func() {})
	w.start = time.Now().Add(-time.Hour)
	path := filepath.Join(t.TempDir(), "pid")
	exists := w.prepare(t.Context(), "", PathExists{Path: path})
	exists.poll(t.Context())
	seen := exists.poll(t.Context())
	assert.Nil(t, seen.wake)
	assert.LessOrEqual(t, time.Until(seen.next), fastPace.ceiling)

	require.NoError(t, os.WriteFile(path, nil, 0o600))
	assert.True(t, exists.poll(t.Context()).met)
}

func TestNoCallIntoFsnotifyHoldsTheLock(t *testing.T) {
	w, calls := newWatcher(), 0
	w.started.Do(func() {
		w.add = func(string) error {
			calls++
			require.True(t, w.mu.TryLock(), "an event could not be taken now")
			w.mu.Unlock()
			return nil
		}
	})
	assert.NotNil(t, w.watch(filepath.Join(t.TempDir(), "pid")))
	assert.Equal(t, 1, calls)
}

func TestOnlyLinuxWatches(t *testing.T) {
	assert.True(t, canWatchSafely("linux"))
	for _, goos := range []string{"windows", "darwin", "ios", "freebsd", "openbsd", "netbsd", "dragonfly"} {
		assert.False(t, canWatchSafely(goos), goos)
	}
}
