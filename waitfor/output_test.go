package waitfor_test

import (
	"context"
	"fmt"
	"io"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/ensure/ensure/waitfor"
)

func printing(output io.Writer, text string) func() { return func() { fmt.Fprint(output, text) } }

func TestAChildsOutput(t *testing.T) {
	var output waitfor.Output
	_, release := startChild(t, &output, "flood", "err=listening on 8080\r\n", "flood", "hang")
	result := play(t, waitfor.OutputMatches{Output: &output, Pattern: `^listening on (\d+)$`}, release)
	assert.Equal(t, []string{"8080"}, result.Groups)
}

func TestOutputThatIsOnItsWayCountsAfterAnAbort(t *testing.T) {
	for text, want := range map[string]error{"port 8080\n": nil, "port 8080": nil, "no disk\n": waitfor.ErrAborted} {
		synctest.Test(t, func(t *testing.T) {
			var output waitfor.Output
			time.AfterFunc(200*time.Millisecond, printing(&output, "starting\n"))
			time.AfterFunc(400*time.Millisecond, printing(&output, text))
			result, err := waitfor.Until(t.Context(), waitfor.OutputMatches{Output: &output, Pattern: `port (\d+)`, ShowExcerpt: true},
				&waitfor.Options{Abort: after(0)})
			require.ErrorIs(t, err, want)
			if want == nil {
				assert.Equal(t, []string{"8080"}, result.Groups)
			} else {
				assert.Contains(t, result.Detail, "no disk")
			}
		})
	}
}

func TestAWriterOutsideTheWaitsBubble(t *testing.T) {
	var output waitfor.Output
	var waiting, written atomic.Bool
	go func() {
		for !waiting.Load() {
			runtime.Gosched()
		}
		fmt.Fprint(&output, strings.Repeat("filler\n", 1<<16), "port 80")
		written.Store(true)
	}()
	synctest.Test(t, func(t *testing.T) {
		play(t, waitfor.OutputMatches{Output: &output, Pattern: `(\w+) (\d+)`}, func() {
			for waiting.Store(true); !written.Load(); {
				runtime.Gosched()
			}
		})
	})
}

func TestAHalfWrittenLineOfOutput(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var output waitfor.Output
		fmt.Fprint(&output, "port 80")
		time.AfterFunc(200*time.Millisecond, printing(&output, "80"))
		result := play(t, waitfor.OutputMatches{Output: &output, Pattern: `port (\d+)`})
		assert.Equal(t, []string{"8080"}, result.Groups)
		assert.InDelta(t, 450*time.Millisecond, result.Elapsed, float64(10*time.Millisecond))
	})
}

func TestBusyOutputIsNotPolledForEachLine(t *testing.T) {
	var output waitfor.Output
	result, err := waitfor.Until(t.Context(), waitfor.OutputMatches{Output: &output, Pattern: "ready"},
		&waitfor.Options{Timeout: 300 * time.Millisecond, OnAttempt: func(waitfor.Result) { fmt.Fprintln(&output, "filler") }})
	require.ErrorIs(t, err, context.DeadlineExceeded)
	assert.LessOrEqual(t, result.Attempts, 20+2*300/5, "a burst, and then two polls in each 5 ms")
}

func TestAWaitUnderWayMissesNoOutput(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var output waitfor.Output
		filler := strings.Repeat("filler\n", 1<<19)
		time.AfterFunc(second, printing(&output, filler+"port 80\n"+filler))
		result, err := waitfor.Until(t.Context(), waitfor.OutputMatches{Output: &output, Pattern: `port (\d+)`}, &waitfor.Options{Delay: time.Minute})
		require.NoError(t, err)
		assert.Equal(t, []string{"80"}, result.Groups)
	})
}

func TestALaterWaitSearchesTheLastMiB(t *testing.T) {
	utf16 := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)
	for name, encode := range map[string]func(io.Writer) io.Writer{
		"UTF-8":  func(w io.Writer) io.Writer { return w },
		"UTF-16": utf16.NewEncoder().Writer,
	} {
		var output waitfor.Output
		text := encode(&output)
		fmt.Fprint(text, "first\n", strings.Repeat("x", 3<<20), "\nlast\n", strings.Repeat("filler\n", 70_000))
		matching := func(pattern string) waitfor.Result {
			return check(t, waitfor.OutputMatches{Output: &output, Pattern: pattern})
		}
		assert.True(t, matching("^last$").Met, name)
		assert.False(t, matching("^x").Met, "%s: the middle of a line is not its start", name)
		assert.Regexp(t, `^1048576 bytes of output have no match \(the first \d+ bytes were dropped`, matching("first").Detail, name)
	}
}

func TestOutputIsBounded(t *testing.T) {
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	var output waitfor.Output
	line, before := []byte(strings.Repeat("x", 1<<20)), heap()
	play(t, waitfor.OutputMatches{Output: &output, Pattern: "ready"}, func() {
		for range 64 {
			_, _ = output.Write(line)
		}
		assert.Less(t, heap()-before, int64(4<<20))
	}, printing(&output, "ready"))
}

func TestOutputIsQuotedOnlyOnRequest(t *testing.T) {
	matches := waitfor.OutputMatches{Output: new(waitfor.Output), Pattern: "ready"}
	assert.Equal(t, "there is no output", check(t, matches).Detail)
	fmt.Fprint(matches.Output, "\x1b[31mno disk\n")
	assert.Equal(t, "13 bytes of output have no match", check(t, matches).Detail)
	matches.ShowExcerpt = true
	assert.Equal(t, `13 bytes of output have no match, ending "\x1b[31mno disk\n"`, check(t, matches).Detail)
}
