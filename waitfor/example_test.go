package waitfor_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"time"

	"github.com/ensure/ensure/waitfor"
)

func ExampleUntil() {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "version 1.4\n")
	}))
	defer server.Close()

	result, err := waitfor.Until(context.Background(), waitfor.All{
		waitfor.PortOpen{Address: server.Listener.Addr().String()},
		waitfor.HTTP{URL: server.URL, Pattern: `version (?P<version>\S+)`},
	}, &waitfor.Options{Timeout: 30 * time.Second})
	fmt.Println(result.NamedGroups["version"], err)
	// Output: 1.4 <nil>
}

func ExampleUntil_abort() {
	exited := make(chan struct{})
	close(exited) // by the goroutine that waits for the server's process

	_, err := waitfor.Until(context.Background(), waitfor.PathExists{Path: "server.pid"}, &waitfor.Options{
		Abort: waitfor.Func(func(context.Context) (bool, error) {
			select {
			case <-exited:
				return true, nil
			default:
				return false, nil
			}
		}),
	})
	fmt.Println(errors.Is(err, waitfor.ErrAborted))
	// Output: true
}

func ExampleCheck() {
	result, err := waitfor.Check(context.Background(), waitfor.PathExists{Path: "server.pid"})
	fmt.Println(result.Met, result.Detail, err)
	// Output: false server.pid does not exist <nil>
}

func ExampleSleep() {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	fmt.Println(waitfor.Sleep(ctx, time.Hour))
	// Output: context canceled
}

func ExampleMarkEnd() {
	dir, _ := os.MkdirTemp("", "example")
	defer func() { _ = os.RemoveAll(dir) }()
	log, _ := os.Create(filepath.Join(dir, "app.log"))
	defer func() { _ = log.Close() }()
	fmt.Fprintln(log, "listening on 8080")

	mark, err := waitfor.MarkEnd(log.Name())
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Fprintln(log, "listening on 9090") // the service has been restarted

	result, err := waitfor.Until(context.Background(),
		waitfor.FileMatches{Path: log.Name(), Pattern: `listening on (\d+)`, After: mark}, nil)
	fmt.Println(result.Groups, err)
	// Output: [9090] <nil>
}

func ExampleDrained() {
	listener, _ := net.Listen("tcp", "127.0.0.1:0")
	defer func() { _ = listener.Close() }()

	result, err := waitfor.Until(context.Background(), waitfor.Drained{
		Port:         listener.Addr().(*net.TCPAddr).Port,
		ExcludeHosts: []string{"10.0.0.0/24"}, // the health checkers
		States:       []waitfor.TCPState{waitfor.Established},
	}, nil)
	fmt.Println(result.Met, err)
	// Output: true <nil>
}

// sessions is a counter over connections that a program keeps track of itself.
type sessions []struct{ local, remote netip.AddrPort }

func (s sessions) CountConns(_ context.Context, query waitfor.ConnQuery) (map[waitfor.TCPState]int, error) {
	counts := map[waitfor.TCPState]int{}
	for _, session := range s {
		if query.Matches(waitfor.Established, session.local, session.remote) {
			counts[waitfor.Established]++
		}
	}
	return counts, nil
}

func ExampleConnCounter() {
	open := sessions{{netip.MustParseAddrPort("192.0.2.1:443"), netip.MustParseAddrPort("192.0.2.7:50000")}}
	result, err := waitfor.Check(context.Background(), waitfor.Drained{Port: 443, Counter: open})
	fmt.Println(result.Detail, err)
	// Output: port 443 has 1 ESTABLISHED <nil>
}
