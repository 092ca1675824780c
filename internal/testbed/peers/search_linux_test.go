package peers

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure/waitfor"
)

var patterns = []struct{ name, expr string }{
	{"prefix", `Server startup in (\d+) ms`},
	{"anchored", `^\S+ \S+ INFO .*startup in (\d+)`},
	{"inner", `(\w+) startup in`},
	{"any case", `(?i)server startup`},
	{"alternation", `FATAL|startup in`},
	{"no literal", `\d{4} [a-z]{2}$`},
}

const lastLine = "2026-01-02 03:04:05.678 INFO [main] org.example.Bootstrap Server startup in 4321 ms\n"

// bigLog returns 200 MB of a server's log, in which none of the patterns matches.
func bigLog() []byte {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(words ...string) string { return words[random.IntN(len(words))] }
	var log bytes.Buffer
	for log.Len() < 200_000_000 {
		fmt.Fprintf(&log, "2026-01-02 %02d:%02d:%02d.%03d %s [worker-%d] org.example.%s %s /api/v1/%s/%d status=%d in %dms\n",
			random.IntN(24), random.IntN(60), random.IntN(60), random.IntN(1000),
			pick("INFO", "INFO", "INFO", "DEBUG", "WARN"), random.IntN(32),
			pick("SessionStore", "Server", "RequestFilter", "ConnectionPool", "Scheduler"),
			pick("handled GET", "handled POST", "started upload to", "server refused", "cached result for"),
			pick("users", "orders", "startups", "items"), random.IntN(100_000), 200+random.IntN(5), random.IntN(900))
	}
	return log.Bytes()
}

// pythonSearch does as Ansible's wait_for does at each poll.
const pythonSearch = `
import mmap, re, statistics, sys, timeit
pattern = re.compile(sys.argv[2].encode(), re.MULTILINE)
def search():
    with open(sys.argv[1], "rb") as f, mmap.mmap(f.fileno(), 0, access=mmap.ACCESS_READ) as text:
        assert pattern.search(text)
times = timeit.repeat(search, number=1, repeat=1)
if times[0] < 3:
    times = timeit.repeat(search, number=1, repeat=5)
print(statistics.median(times))`

// BenchmarkSearch finds a match on the last line of a log that is in the page cache. Plain regexp is
// given the text already in memory.
func BenchmarkSearch(b *testing.B) {
	path := filepath.Join(b.TempDir(), "log")
	text := append(bigLog(), lastLine...)
	require.NoError(b, os.WriteFile(path, text, 0o600))
	for _, pattern := range patterns {
		b.Run(pattern.name, func(b *testing.B) {
			ours := func() {
				result, err := waitfor.Check(b.Context(), waitfor.FileMatches{Path: path, Pattern: pattern.expr})
				require.NoError(b, err)
				require.True(b, result.Met)
			}
			plain := func() {
				found := regexp.MustCompile("(?m)" + pattern.expr).FindIndex(text)
				require.GreaterOrEqual(b, found[0], len(text)-len(lastLine))
			}
			report(b, medians(5, ours)[0], map[string]time.Duration{
				"python": pythonSeconds(b, pythonSearch, path, pattern.expr), "regexp": medians(1, plain)[0],
			})

			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			ours()
			runtime.ReadMemStats(&after)
			b.ReportMetric(float64(after.TotalAlloc-before.TotalAlloc)/(1<<20), "MiB-allocated")
		})
	}
}

// BenchmarkLaterLook times the looks that follow 4 KB being added to that log.
func BenchmarkLaterLook(b *testing.B) {
	path := filepath.Join(b.TempDir(), "log")
	text := bigLog()
	more := string(text[:bytes.LastIndexByte(text[:4096], '\n')+1])
	require.NoError(b, os.WriteFile(path, text, 0o600))
	for _, pattern := range patterns {
		b.Run(pattern.name, func(b *testing.B) {
			ctx, cancel := context.WithCancel(b.Context())
			var samples []time.Duration
			var start time.Time
			_, err := waitfor.Until(ctx, waitfor.FileMatches{Path: path, Pattern: pattern.expr}, &waitfor.Options{
				Interval: time.Nanosecond,
				OnAttempt: func(result waitfor.Result) {
					if result.Attempts > 1 {
						samples = append(samples, time.Since(start))
					}
					if len(samples) == 201 {
						cancel()
					}
					appendTo(b, path, more)
					start = time.Now()
				},
			})
			require.ErrorIs(b, err, context.Canceled)
			report(b, median(samples), nil)
		})
	}
}
