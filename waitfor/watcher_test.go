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
	exists := w.prepare(t.Context(), PathExists{Path: path})
	exists.probe(t.Context())
	seen := exists.probe(t.Context())

	require.NoError(t, os.WriteFile(path, nil, 0o600))
	select {
	case <-seen.wake:
	case <-time.After(time.Minute):
		require.FailNow(t, "no event came")
	}
	assert.True(t, exists.probe(t.Context()).met)
}

func TestWithoutAWatchItPollsQuickly(t *testing.T) {
	w := newWait(t.Context(), time.Now(), 0, true)
	defer w.close()
	w.watcher.failed, w.start = true, time.Now().Add(-time.Hour)
	path := filepath.Join(t.TempDir(), "pid")
	exists := w.prepare(t.Context(), PathExists{Path: path})
	exists.probe(t.Context())
	seen := exists.probe(t.Context())
	assert.Nil(t, seen.wake)
	assert.LessOrEqual(t, time.Until(seen.next), quick.ceiling)

	require.NoError(t, os.WriteFile(path, nil, 0o600))
	assert.True(t, exists.probe(t.Context()).met)
}
