package waitfor_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/ensure/ensure/waitfor"
)

func ExampleProbe() {
	starting := errors.New("the database system is starting up")
	ping := func(context.Context) error { return starting } // such as db.PingContext

	result, err := waitfor.Until(context.Background(), waitfor.Probe{Name: "postgres", Check: ping},
		&waitfor.Options{Timeout: 200 * time.Millisecond})
	fmt.Println(result.Detail)
	fmt.Println(errors.Is(err, context.DeadlineExceeded), errors.Is(err, starting))
	// Output:
	// postgres: the database system is starting up
	// true true
}

func ExampleHTTP_json() {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"status": "UP", "checks": [{"name": "db", "healthy": true}]}`)
	}))
	defer server.Close()

	result, err := waitfor.Until(context.Background(), waitfor.HTTP{
		URL:  server.URL + "/health",
		JSON: map[string]string{"/status": "UP", "/checks/0/healthy": "true"},
	}, nil)
	fmt.Println(result.Met, err)
	// Output: true <nil>
}

func ExampleAny() {
	var log waitfor.Output
	fmt.Fprintln(&log, "migration failed: no such table")

	result, err := waitfor.Until(context.Background(), waitfor.Any{
		waitfor.OutputMatches{Output: &log, Pattern: `migrated to (\d+)`},
		waitfor.OutputMatches{Output: &log, Pattern: `failed: (.*)`},
	}, nil)
	fmt.Println(result.AnyIndexes, result.Groups, err)
	// Output: [1] [no such table] <nil>
}

func ExampleResolves() {
	result, err := waitfor.Until(context.Background(), waitfor.Resolves{Host: "localhost", Network: "ip4", Addresses: []string{"127.0.0.1"}}, nil)
	fmt.Println(result.Met, err)
	// Output: true <nil>
}
