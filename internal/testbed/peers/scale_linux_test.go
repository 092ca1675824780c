package peers

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure/waitfor"
)

// idle keeps n waits for ports and n waits for files under way, each for its own port or file, until stop is called.
func idle(b *testing.B, n int) (dir string, stop func()) {
	dir = b.TempDir()
	ctx, cancel := context.WithCancel(b.Context())
	var waits sync.WaitGroup
	for i := range n {
		for _, condition := range []waitfor.Condition{
			waitfor.PortOpen{Address: fmt.Sprint("localhost:", 10_000+i)},
			waitfor.PathExists{Path: filepath.Join(dir, fmt.Sprint(i))},
		} {
			waits.Go(func() {
				_, err := waitfor.Until(ctx, condition, &waitfor.Options{Timeout: -1})
				assert.ErrorIs(b, err, context.Canceled)
			})
		}
	}
	time.Sleep(5 * time.Second) // past the start, when every wait polls often
	return dir, func() { cancel(); waits.Wait() }
}

func inotifyInstances(b *testing.B) (instances int) {
	descriptors, err := filepath.Glob("/proc/self/fd/*")
	require.NoError(b, err)
	for _, descriptor := range descriptors {
		if target, _ := os.Readlink(descriptor); strings.Contains(target, "inotify") {
			instances++
		}
	}
	return instances
}

func BenchmarkCrowdIdles(b *testing.B) {
	for _, n := range []int{1000, 10_000} {
		b.Run(fmt.Sprint(n, " of each"), func(b *testing.B) {
			_, stop := idle(b, n)
			defer stop()
			start, before := time.Now(), cpuTime(b)
			time.Sleep(15 * time.Second)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(100*float64(cpuTime(b)-before)/float64(time.Since(start)), "%core")
			b.ReportMetric(float64(inotifyInstances(b)), "inotify")
		})
	}
}

// BenchmarkCrowdLatency compares a wait among 2,000 others with a lone wait.
func BenchmarkCrowdLatency(b *testing.B) {
	measure := func(dir string) (port, file time.Duration) {
		const address = "127.0.0.1:8000"
		path := filepath.Join(dir, "pid")
		return latency(b, until(b, waitfor.PortOpen{Address: address}), listening(b, address)),
			latency(b, until(b, waitfor.PathExists{Path: path}), creating(b, path))
	}
	lonePort, loneFile := measure(b.TempDir())
	dir, stop := idle(b, 1000)
	defer stop()
	port, file := measure(dir)
	b.Run("port", func(b *testing.B) { report(b, lonePort, map[string]time.Duration{"crowded": port}) })
	b.Run("file", func(b *testing.B) { report(b, loneFile, map[string]time.Duration{"crowded": file}) })
}

func BenchmarkAllOfFiles(b *testing.B) {
	dir := b.TempDir()
	for _, n := range []int{1000, 10_000, 100_000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			var all waitfor.All
			for range n {
				all = append(all, waitfor.PathExists{Path: dir})
			}
			report(b, medians(5, func() { require.NoError(b, until(b, all)()) })[0], nil)
		})
	}
}
