//go:build integration

package waitfor_test

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"os"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure/internal/testbed/netns"
	"github.com/ensure/ensure/waitfor"
)

// looks is how many times a test looks at a busy port. scripts/soak raises it.
func looks(t *testing.T) int {
	looks, err := strconv.Atoi(cmp.Or(os.Getenv("ENSURE_LOOKS"), "300"))
	require.NoError(t, err)
	return looks
}

// churn keeps a listener connected until the test ends, by connections that each last 10 to 20 ms. A connection
// is reset as soon as the next is open, so the connections hardly overlap, and leave no socket in TIME_WAIT.
func churn(t *testing.T, listener net.Listener) {
	open := func() (reset func() error, err error) {
		client, err := net.Dial("tcp", listener.Addr().String())
		if err != nil {
			return nil, err
		}
		server, err := listener.Accept()
		return func() error { return errors.Join(client.(*net.TCPConn).SetLinger(0), client.Close(), server.Close()) }, err
	}
	reset, err := open()
	require.NoError(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	var churning sync.WaitGroup
	t.Cleanup(func() { cancel(); churning.Wait() })
	churning.Go(func() {
		random := rand.New(rand.NewPCG(1, 2))
		for waitfor.Sleep(ctx, 10*time.Millisecond+time.Duration(random.Int64N(int64(10*time.Millisecond)))) == nil {
			next, err := open()
			if !assert.NoError(t, errors.Join(err, reset())) {
				return
			}
			reset = next
		}
	})
}

func listenOn(t *testing.T, address string) net.Listener {
	listener, err := net.Listen("tcp", address)
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

// crowdTheTables opens 5,000 other sockets.
func crowdTheTables(t *testing.T) {
	others := listenOn(t, "127.0.0.1:9000")
	for range 5000 / 2 { // each connection has two sockets
		connect(t, others)
	}
}

// requireNeverDrained also logs how often a single scan by counter finds the port empty.
func requireNeverDrained(t *testing.T, port int, counter waitfor.ConnCounter) {
	emptyScans := 0
	for look := range looks(t) {
		result := check(t, waitfor.Drained{Port: port})
		require.False(t, result.Met, "in look %d, with the warnings %q", look, result.Warnings)
		if look%10 == 0 {
			counts, err := counter.CountConns(t.Context(), waitfor.ConnQuery{Port: port})
			require.NoError(t, err)
			emptyScans += 1 - min(len(counts), 1)
		}
	}
	if looks(t) >= 10_000 { // fewer scans may all be lucky
		assert.Positive(t, emptyScans, "the churn must be able to fool a single scan")
	}
	t.Logf("no false zero in %d looks; %d of %d single scans by %T found nothing", looks(t), emptyScans, looks(t)/10, counter)
}

func TestChurnNeverLooksDrained(t *testing.T) {
	netns.Run(t, func() {
		crowdTheTables(t)
		churn(t, listenOn(t, "127.0.0.1:8080"))
		requireNeverDrained(t, 8080, waitfor.ProcfsCounter{})
	})
}

func TestChurnBehindNATNeverLooksDrained(t *testing.T) {
	netns.Run(t, func() {
		listener := forward(t)
		crowdTheTables(t)
		// A client that reuses its ports makes the kernel replace an ended flow with a flow of the same ID.
		sysctl(t, "net/ipv4/ip_local_port_range", "20000 20299")
		churn(t, dialled{listener, "127.0.0.1:8080"})
		requireNeverDrained(t, 8080, waitfor.ConntrackCounter{})
	})
}
