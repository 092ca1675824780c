package waitfortest_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure/waitfor"
	"github.com/ensure/ensure/waitfor/waitfortest"
)

var starting = waitfor.Probe{Name: "db", Check: func(context.Context) error { return errors.New("starting up") }}

func TestAFailureIsReportedAtTheCallersLineBeforeTheDeadline(t *testing.T) {
	const variable = "WAITFORTEST_CHILD"
	_, _, line, _ := runtime.Caller(0)
	if os.Getenv(variable) != "" {
		t.Cleanup(func() { fmt.Println("cleaned up") })
		waitfortest.Until(t, starting, &waitfor.Options{Timeout: -1})
		fmt.Println("went on")
		return
	}
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$", "-test.timeout=4s")
	child.Env = append(os.Environ(), variable+"=1")
	output, err := child.CombinedOutput()
	require.Error(t, err)
	assert.Regexp(t, fmt.Sprintf(`waitfortest_test.go:%d: wait for db to be ready: .* db: starting up \(.*go test -timeout\)`, line+3), string(output))
	assert.Contains(t, string(output), "cleaned up")
	assert.NotContains(t, string(output), "went on")
	assert.NotContains(t, string(output), "panic")
}

// recorder is a test whose failure is only recorded.
type recorder struct {
	*testing.T
	failure string
}

func (r *recorder) Fatal(args ...any) { r.failure = fmt.Sprint(args...) }

func TestOnAFakeClock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		test := &recorder{T: t}
		assert.Equal(t, 5*time.Minute, waitfortest.Until(test, starting, nil).Elapsed)
		assert.Equal(t, "wait for db to be ready: timed out after 5m0s; last seen: db: starting up", test.failure)

		opts := waitfor.Options{Message: "no database"}
		waitfortest.Until(test, starting, &opts)
		assert.Equal(t, "no database; last seen: db: starting up", test.failure)
		assert.Zero(t, opts.Timeout)

		waitfortest.Until(test, waitfor.PortOpen{}, &opts)
		assert.Contains(t, test.failure, "address: is required")
	})
}

func TestInACleanupFunction(t *testing.T) {
	t.Cleanup(func() {
		assert.True(t, waitfortest.Until(t, waitfor.Probe{Check: context.Context.Err}, nil).Met)
	})
}
