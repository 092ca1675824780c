package waitfortest_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/ensure/ensure/waitfor"
	"github.com/ensure/ensure/waitfor/waitfortest"
)

// exampleTest stands in for the *testing.T that a test function is given.
type exampleTest struct{ testing.TB }

func (exampleTest) Helper()                  {}
func (exampleTest) Context() context.Context { return context.Background() }

func ExampleUntil() {
	var t exampleTest
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintln(w, "version 1.4")
	}))
	defer server.Close()

	result := waitfortest.Until(t, waitfor.HTTP{URL: server.URL, Pattern: `version (\S+)`}, nil)
	fmt.Println(result.Groups)
	// Output: [1.4]
}
