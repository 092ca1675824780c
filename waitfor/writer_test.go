package waitfor_test

import (
	"context"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure/waitfor"
)

// nestedFile is two directories deep, so that each can be renamed.
func nestedFile(t *testing.T) file {
	log := file{t, filepath.Join(t.TempDir(), "release", "logs", "app.log")}
	require.NoError(t, os.MkdirAll(filepath.Dir(log.path), 0o700))
	return log
}

// On Windows, an open handle would make each of these steps fail.
func TestAWaitDoesNotHinderTheWriter(t *testing.T) {
	for name, step := range map[string]func(log file) func(){
		"renames a new file over it": func(log file) func() { return log.replace("ready\n") },
		"deletes it and makes it anew": func(log file) func() {
			return together(log.remove(), log.put(os.O_EXCL, "ready\n"))
		},
		"rotates it twice": func(log file) func() {
			return together(log.rotate(), log.write(""), log.rotate(), log.write("ready\n"))
		},
		"deletes its directory and makes it anew": func(log file) func() {
			return together(func() {
				require.NoError(log.t, os.RemoveAll(filepath.Dir(log.path)))
				require.NoError(log.t, os.Mkdir(filepath.Dir(log.path), 0o700))
			}, log.write("ready\n"))
		},
		"renames a directory above it": func(log file) func() {
			return together(func() {
				release := filepath.Dir(filepath.Dir(log.path))
				require.NoError(log.t, os.Rename(release, release+".old"))
				require.NoError(log.t, os.MkdirAll(filepath.Dir(log.path), 0o700))
			}, log.write("ready\n"))
		},
	} {
		t.Run(name, func(t *testing.T) {
			log := nestedFile(t)
			log.write("starting\n")()
			play(t, log.matching("ready"), nothing, nothing, step(log))
		})
	}
}

func TestAWaitInABusyDirectoryEnds(t *testing.T) {
	log := newFile(t)
	log.write("starting\n")()
	ctx, stop := context.WithCancel(t.Context())
	var writer sync.WaitGroup
	defer writer.Wait()
	defer stop()
	writer.Go(func() {
		for neighbour := log.rotated(); waitfor.Sleep(ctx, time.Millisecond) == nil; {
			together(log.append("more\n"), neighbour.write("noise\n"), neighbour.remove())()
		}
	})

	ended := make(chan error)
	go func() {
		_, err := waitfor.Until(ctx, waitfor.Any{log.matching("never"), waitfor.PathAbsent{Path: log.path}}, &waitfor.Options{Timeout: 2 * time.Second})
		ended <- err
	}()
	select {
	case err := <-ended:
		require.ErrorIs(t, err, context.DeadlineExceeded)
	case <-time.After(waitLimit):
		assert.Fail(t, "the wait hangs")
	}
}

func TestARotatedFileIsFoundUnderAnyName(t *testing.T) {
	sizes(t, func(t *testing.T, log file, filler string) {
		first, second := file{t, filepath.Join(filepath.Dir(log.path), "a")}, file{t, filepath.Join(filepath.Dir(log.path), "b")}
		log.rotated().write("ready 0\n")() // an older log, which must not count
		log.write(filler)()
		result := play(t, log.matching(`^ready (\d)$`),
			together(log.moveTo(first), log.write("")), first.append("rea"), first.moveTo(second), second.append("dy 1\n"))
		assert.Equal(t, []string{"1"}, result.Groups)
	})
}

func TestARewriteThatKeepsSizeAndTimeIsSeen(t *testing.T) {
	status, long := newFile(t), time.Now().Add(-time.Hour)
	set := func(text string) func() {
		return together(status.put(0, text), func() { require.NoError(t, os.Chtimes(status.path, long, long)) })
	}
	set("down\n")()
	play(t, status.matching("good"), nothing, set("good\n"))

	// A match that has gone must not be confirmed from memory.
	flag := newFile(t)
	play(t, waitfor.All{status.matching("good"), waitfor.PathExists{Path: flag.path}},
		together(set("down\n"), flag.write("")), nothing, nothing, set("good\n"))
}
