package peers

import (
	"context"
	"errors"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"wait4x.dev/v3/checker/tcp"
	"wait4x.dev/v3/waiter"

	"github.com/ensure/ensure/waitfor"
)

// latency returns the median time from an event until wait returns. The events come 1 to 2 seconds
// into the wait, evenly spread, so that they fall at every phase of a one-second poll.
func latency(b *testing.B, wait func() error, event func() (undo func())) time.Duration {
	const trials = 41
	var samples []time.Duration
	for trial := range time.Duration(trials) {
		var returned time.Time
		done := make(chan error)
		go func() {
			err := wait()
			returned = time.Now()
			done <- err
		}()
		time.Sleep(time.Second + (2*trial+1)*time.Second/(2*trials))
		start := time.Now()
		undo := event()
		require.NoError(b, <-done)
		require.True(b, returned.After(start), "returned before the event")
		samples = append(samples, returned.Sub(start))
		undo()
	}
	return median(samples)
}

func until(b *testing.B, condition waitfor.Condition) func() error {
	return func() error {
		_, err := waitfor.Until(b.Context(), condition, nil)
		return err
	}
}

func ansible(b *testing.B, args map[string]any) func() error {
	return func() error { return ansibleWaitFor(b, args) }
}

// listening returns an event that opens a port.
func listening(b *testing.B, address string) func() (undo func()) {
	return func() func() {
		listener, err := net.Listen("tcp", address)
		require.NoError(b, err)
		return func() { require.NoError(b, listener.Close()) }
	}
}

// creating returns an event that creates a file.
func creating(b *testing.B, path string) func() (undo func()) {
	return func() func() {
		require.NoError(b, os.WriteFile(path, nil, 0o600))
		return func() { require.NoError(b, os.Remove(path)) }
	}
}

func BenchmarkPortOpens(b *testing.B) {
	const address = "127.0.0.1:8000"
	listen := listening(b, address)
	report(b, latency(b, until(b, waitfor.PortOpen{Address: address}), listen), map[string]time.Duration{
		"wait4x":  latency(b, func() error { return waiter.WaitContext(b.Context(), tcp.New(address)) }, listen),
		"ansible": latency(b, ansible(b, map[string]any{"port": 8000}), listen),
	})
}

func BenchmarkCPUWhileWaiting(b *testing.B) {
	for name, address := range map[string]string{"one address": "127.0.0.1:8000", "both IP versions": ":8000"} {
		b.Run(name, func(b *testing.B) {
			before := cpuTime(b)
			result, err := waitfor.Until(b.Context(), waitfor.PortOpen{Address: address}, &waitfor.Options{Timeout: 10 * time.Second})
			require.ErrorIs(b, err, context.DeadlineExceeded)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(100*float64(cpuTime(b)-before)/float64(result.Elapsed), "%core")
		})
	}
}

func BenchmarkFileAppears(b *testing.B) {
	path := filepath.Join(b.TempDir(), "pid")
	create := creating(b, path)
	report(b, latency(b, until(b, waitfor.PathExists{Path: path}), create), map[string]time.Duration{
		"ansible": latency(b, ansible(b, map[string]any{"path": path}), create),
	})
}

func BenchmarkLineIsAppended(b *testing.B) {
	path := filepath.Join(b.TempDir(), "log")
	reset := func() { require.NoError(b, os.WriteFile(path, []byte("starting\n"), 0o600)) }
	reset()
	appendLine := func() func() {
		appendTo(b, path, "ready on 8080\n")
		return reset
	}
	const pattern = `ready on (\d+)`
	report(b, latency(b, until(b, waitfor.FileMatches{Path: path, Pattern: pattern}), appendLine), map[string]time.Duration{
		"ansible": latency(b, ansible(b, map[string]any{"path": path, "search_regex": pattern}), appendLine),
	})
}

func appendTo(b *testing.B, path, text string) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	require.NoError(b, err)
	_, err = file.WriteString(text)
	require.NoError(b, errors.Join(err, file.Close()))
}
