package waitfor_test

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/waitfor"
)

func TestPathComesAndGoes(t *testing.T) {
	dir := file{t, filepath.Join(t.TempDir(), "dir")}
	inner := file{t, filepath.Join(dir.path, "pid")}
	play(t, waitfor.PathExists{Path: inner.path}, nothing, func() { require.NoError(t, os.Mkdir(dir.path, 0o700)) }, nothing, inner.write(""))
	assert.True(t, check(t, waitfor.PathAbsent{Path: filepath.Join(inner.path, "below")}).Met)
	play(t, waitfor.PathAbsent{Path: dir.path}, inner.remove(), dir.remove())
}

func TestADirectoryHasNoText(t *testing.T) {
	_, err := waitfor.Until(t.Context(), waitfor.FileMatches{Path: t.TempDir(), Pattern: "a"}, nil)
	require.ErrorIs(t, err, ensure.ErrInvalid)
	for _, path := range []string{t.TempDir(), ""} {
		_, err = waitfor.MarkEnd(path)
		require.ErrorIs(t, err, ensure.ErrInvalid)
	}
}

// sizes runs a test on a file that is read whole each time, and on one that is read by increments.
func sizes(t *testing.T, test func(t *testing.T, log file, filler string)) {
	t.Helper()
	for name, filler := range map[string]string{"small": "old\n", "large": strings.Repeat("old line\n", 40_000)} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, newFile(t), filler)
		})
	}
}

func TestFollowing(t *testing.T) {
	const line = "ready 1\n"
	for name, steps := range map[string]func(log file, filler string) []func(){
		"appended":          func(log file, _ string) []func() { return []func(){log.append("rea"), log.append("dy 1\r\n")} },
		"truncated":         func(log file, _ string) []func() { return []func(){log.write(""), log.append(line)} },
		"rewritten, longer": func(log file, filler string) []func() { return []func(){log.write(line + filler)} },
		"made anew": func(log file, filler string) []func() {
			return []func(){together(log.remove(), log.write(line+filler))}
		},
		"written just before rotation": func(log file, filler string) []func() {
			return []func(){together(log.append(line), log.rotate(), log.write(filler))}
		},
		"written to the old file after rotation": func(log file, _ string) []func() {
			return []func(){log.rotate(), log.write(""), log.rotated().append(line)}
		},
		"written to the new file": func(log file, _ string) []func() { return []func(){log.rotate(), log.write(""), log.append(line)} },
		"overwritten in the middle": func(log file, filler string) []func() {
			return []func(){together(log.append(strings.Repeat("\n", len(line)+1)+filler), func() {
				require.NoError(log.t, os.Chtimes(log.path, time.Time{}, time.Now().Add(-time.Hour)))
			}), log.put(0, filler+line+"\n"+filler)}
		},
	} {
		t.Run(name, func(t *testing.T) {
			sizes(t, func(t *testing.T, log file, filler string) {
				script := append([]func(){log.write(""), log.append(filler)}, steps(log, filler)...)
				assert.Equal(t, []string{"1"}, play(t, log.matching(`^ready (\d)$`), script...).Groups)
			})
		})
	}
}

func TestEncodingsAndSpans(t *testing.T) {
	huge := strings.Repeat("x", 8<<20)
	for name, text := range map[string]string{
		"BOM and CRLF":       "\ufeffa\r\nready é\r\n",
		"UTF-16":             "\xff\xfea\x00\r\x00\n\x00r\x00e\x00a\x00d\x00y\x00 \x00\xe9\x00\r\x00\n\x00",
		"plain after UTF-16": "\xff\xfeb\x00\r\x00\n\x00a\nready é\n",
		"invalid UTF-8":      "\xe9\xff\na\nready é\n",
		"after a huge line":  huge + "\na\nready é\n",
	} {
		log := newFile(t)
		half := len(text) - 5
		result := play(t, log.matching(`^a\nready (.)$`), log.write(text[:half]), log.append(text[half:]))
		assert.Equal(t, []string{"é"}, result.Groups, name)
	}
}

// On the fake clock, a writer's pauses are exact. Interval keeps file events out of it.
func TestHalfWrittenLine(t *testing.T) {
	log := newFile(t)
	synctest.Test(t, func(t *testing.T) {
		wait := func(condition waitfor.FileMatches) waitfor.Result {
			result, _ := waitfor.Until(t.Context(), condition, &waitfor.Options{Interval: time.Second, Timeout: time.Minute})
			return result
		}
		port := log.matching(`port (\d+)$`)
		log.write("port 80")()
		time.AfterFunc(200*time.Millisecond, log.append("80\n"))
		assert.Equal(t, []string{"8080"}, wait(port).Groups)

		log.write("port 80")()
		quiet := wait(port)
		assert.Equal(t, []string{"80"}, quiet.Groups)
		assert.Equal(t, 250*time.Millisecond, quiet.Elapsed)
		assert.True(t, check(t, port).Met)
		assert.Zero(t, wait(log.matching("port 80")).Elapsed, "more text could not alter it")

		time.AfterFunc(200*time.Millisecond, log.append("8"))
		assert.Contains(t, check(t, port).Detail, "still being written")

		time.AfterFunc(102*time.Millisecond, log.write("port 808"))
		time.AfterFunc(202*time.Millisecond, log.write("port 808"))
		assert.True(t, check(t, port).Met, "it is rewritten, but stays the same")

		require.NoError(t, os.Chtimes(log.path, time.Time{}, time.Now().Add(-time.Hour)))
		assert.Zero(t, wait(port).Elapsed, "it has long been quiet")

		// A rewrite leaves the file empty for a moment.
		log.write("")()
		time.AfterFunc(200*time.Millisecond, log.append("busy\n"))
		assert.False(t, check(t, waitfor.FileMatches{Path: log.path, Pattern: "busy", Absent: true}).Met)
	})
}

func TestAWriteDuringTheReadIsNotQuiet(t *testing.T) {
	log := newFile(t)
	for range 200 {
		log.write("port 8080\n")()
		require.NoError(t, os.Chtimes(log.path, time.Time{}, time.Now().Add(-time.Hour)))
		var writer sync.WaitGroup
		writer.Go(together(log.write("port 80"), log.append("80\n")))
		if result := check(t, log.matching(`port (\d+)`)); result.Met {
			require.Equal(t, []string{"8080"}, result.Groups)
		}
		writer.Wait()
	}
}

func TestAnEmptyLogIsFollowedThroughRotation(t *testing.T) {
	log := newFile(t)
	log.write("")()
	play(t, log.matching("ready"), together(log.rotate(), log.write("")), nothing, log.rotated().append("ready\n"))
}

func TestMatchGoes(t *testing.T) {
	sizes(t, func(t *testing.T, log file, filler string) {
		gone := waitfor.FileMatches{Path: log.path, Pattern: "busy", Absent: true}
		for _, step := range []func(){log.write(filler), log.remove(), together(log.rotate(), log.write(""))} {
			log.write(filler + "busy\n")()
			play(t, gone, log.append("more\n"), step)
		}
	})
}

func TestAMatchThatWasReplacedNoLongerCounts(t *testing.T) {
	for pattern, ready := range map[string]string{"ready": "ready\n", "^ready$": "ready"} { // the second is held
		status, flag := newFile(t), newFile(t)
		status.write(ready)()
		require.NoError(t, os.Chtimes(status.path, time.Time{}, time.Now().Add(-time.Hour)))
		play(t, waitfor.All{status.matching(pattern), waitfor.PathExists{Path: flag.path}},
			together(status.rotate(), status.write("failed\n"), flag.write("")), nothing, nothing, nothing, status.write("ready\n"))
	}
}

func TestMark(t *testing.T) {
	sizes(t, func(t *testing.T, log file, filler string) {
		marked := func(text string) waitfor.FileMatches {
			if text != "" {
				log.write(text)()
			}
			mark, err := waitfor.MarkEnd(log.path)
			require.NoError(t, err)
			return waitfor.FileMatches{Path: log.path, Pattern: `^Running (\d)`, After: mark}
		}
		assert.Equal(t, []string{"1"}, play(t, marked(""), log.write("Running 1\n")).Groups)

		old := filler + "Running 1\n"
		touch := func() { require.NoError(t, os.Chtimes(log.path, time.Now(), time.Now().Add(time.Minute))) }
		for _, restart := range []func(){
			log.append("Running 2\n"), log.write("Running 2\n"), log.write("Running 2\n" + old), together(log.rotate(), log.write("Running 2\n")),
		} {
			condition := marked(old)
			assert.Equal(t, []string{"2"}, play(t, condition, touch, nothing, restart).Groups)
			assert.Equal(t, []string{"2"}, check(t, condition).Groups, "and when the wait begins afterwards")
		}
		play(t, marked(old+"not "), log.append("Running 2\n"), log.append("Running 3\n"))
	})
}
