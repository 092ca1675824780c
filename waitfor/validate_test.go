package waitfor_test

import (
	"context"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/waitfor"
)

type validator interface {
	waitfor.Condition
	Validate() error
}

func problemsOf(t *testing.T, err error) []ensure.Problem {
	t.Helper()
	var invalid *ensure.InvalidError
	require.ErrorAs(t, err, &invalid)
	return invalid.Problems
}

func fieldsOf(t *testing.T, err error) (fields []string) {
	t.Helper()
	for _, problem := range problemsOf(t, err) {
		fields = append(fields, problem.Field)
	}
	return fields
}

// refused returns the error of Until, which must come before any poll and have the problems of Check's error.
func refused(t *testing.T, condition waitfor.Condition, hint string) error {
	t.Helper()
	result, untilErr := waitfor.Until(t.Context(), condition, &waitfor.Options{Delay: time.Hour, Message: "unused"})
	_, checkErr := waitfor.Check(t.Context(), condition)
	for _, err := range []error{untilErr, checkErr} {
		require.ErrorIs(t, err, ensure.ErrInvalid, hint)
		require.ErrorContains(t, err, hint)
		assert.NotContains(t, err.Error(), "hunter2")
	}
	assert.Equal(t, problemsOf(t, untilErr), problemsOf(t, checkErr))
	assert.Zero(t, result.Attempts)
	return untilErr
}

func TestBadInput(t *testing.T) {
	for hint, condition := range map[string]validator{
		"invalid: a condition is nil":     waitfor.Func(nil),
		"[1]: a condition is nil":         waitfor.Any{(*waitfor.PortOpen)(nil), waitfor.Func(nil)},
		"at least one condition":          waitfor.All{},
		"address: is required":            waitfor.PortOpen{},
		`address: the port "0"`:           waitfor.PortOpen{Address: ":0"},
		`port "70000"`:                    waitfor.PortClosed{Address: "localhost:70000"},
		`port "no-such-service"`:          waitfor.PortOpen{Address: ":no-such-service"},
		`port ""`:                         waitfor.PortOpen{Address: "localhost:"},
		`":port" for this host`:           waitfor.PortOpen{Address: "8000"},
		`set Network to "unix"`:           waitfor.PortClosed{Address: "/run/app.sock"},
		"port (not shown) to open":        waitfor.PortOpen{Address: "postgres://app:hunter2@db/app"},
		`network: "udp"`:                  waitfor.PortOpen{Address: ":53", Network: "udp"},
		"does not match the network tcp4": waitfor.PortClosed{Address: "[::1]:1", Network: "tcp4"},
		"a socket's path can have":        waitfor.PortClosed{Address: strings.Repeat("a", 200), Network: "unix"},
		"connectTimeout: cannot":          waitfor.PortOpen{Address: ":1", ConnectTimeout: -1},
		"stayOpen: cannot":                waitfor.PortOpen{Address: ":1", StayOpen: -1},
		"readTimeout: cannot":             waitfor.PortOpen{Address: ":1", ReadTimeout: -1},
		"no lookahead":                    waitfor.PortOpen{Address: ":1", Pattern: "a(?=b)"},
		"path: is required":               waitfor.PathAbsent{},
		`a\x00 to exist`:                  waitfor.PathExists{Path: "a\x00"},
		"pattern: is required":            waitfor.FileMatches{Path: "a"},
		"write {0,2}":                     waitfor.FileMatches{Path: "a", Pattern: "a{,2}"},
		"url: must have the form":         waitfor.HTTP{URL: "localhost:80/up"},
		"url: the port 70000":             waitfor.HTTP{URL: "http://localhost:70000"},
		"[0]: 20 is not an HTTP status":   waitfor.HTTP{URL: "http://localhost:1", Statuses: []int{20}, RequestTimeout: -1},
		"header[Token]: the value has":    waitfor.HTTP{URL: "http://localhost:1", Header: http.Header{"Token": {"hunter2\n"}}},
		"header: a name":                  waitfor.HTTP{URL: "http://localhost:1", Header: http.Header{"Token: hunter2": nil}},
		"port: 0 is not":                  waitfor.Drained{},
		`65535; states[0]: "established"`: waitfor.Drained{Port: 70000, States: []waitfor.TCPState{"established"}},
		"not a CIDR prefix":               waitfor.Drained{Port: 1, ExcludeHosts: []string{"10.0.0.0/33"}},
		"counter: a SumCounter needs":     waitfor.Drained{Port: 1, Counter: waitfor.SumCounter{waitfor.ProcfsCounter{}, &waitfor.SumCounter{}}},
		"none may be nil":                 waitfor.Drained{Port: 1, Counter: waitfor.SumCounter{nil}},
		`method: "GET /" is not`:          waitfor.HTTP{URL: "http://localhost:1", Method: "GET /", Body: "hunter2"},
		"HEAD has no body":                waitfor.HTTP{URL: "http://localhost:1", Method: "HEAD", Pattern: "a"},
		"json[status]: is not a JSON":     waitfor.HTTP{URL: "http://localhost:1", JSON: map[string]string{"status": "UP"}},
		"json[/a~b]: is not a JSON":       waitfor.HTTP{URL: "http://localhost:1", JSON: map[string]string{"/a~b": "UP"}},
		"check: is required":              waitfor.Probe{},
		"pollTimeout: cannot":             waitfor.Probe{Check: func(context.Context) error { return nil }, PollTimeout: -1},
		"args: must begin":                waitfor.Command{},
		"args[1]: has a NUL":              waitfor.Command{Args: []string{"a", "hunter2\x00"}},
		"env[0]: must have the form":      waitfor.Command{Args: []string{"a"}, Env: []string{"hunter2"}},
		"pid: 0 is not":                   waitfor.ProcessExited{},
		"pid: -1 is not":                  waitfor.ProcessExited{PID: -1},
		"output: is required; pattern":    waitfor.OutputMatches{},
		"host: must be one name":          waitfor.Resolves{Host: "postgres://app:hunter2@db/app"},
		"host: has an empty label":        waitfor.Resolves{Host: "db..test"},
		"host: is an IP address":          waitfor.Resolves{Host: "::1"},
		`network: "tcp" is not ip`:        waitfor.Resolves{Host: "db", Network: "tcp"},
		`addresses[0]: "db" is not`:       waitfor.Resolves{Host: "db", Addresses: []string{"db"}},
		"does not match the network ip6":  waitfor.Resolves{Host: "db", Network: "ip6", Addresses: []string{"192.0.2.1"}},
		"without a port":                  waitfor.Drained{Port: 1, Host: "localhost:80"},
	} {
		assert.Equal(t, problemsOf(t, refused(t, condition, hint)), problemsOf(t, condition.Validate()), hint)
	}
	assert.Equal(t, []string{""}, fieldsOf(t, refused(t, nil, "call Sleep")))
}

func TestProblemsHaveThePathOfTheirCondition(t *testing.T) {
	condition := waitfor.All{
		never,
		&waitfor.PortOpen{},
		waitfor.Any{waitfor.Drained{ExcludeHosts: []string{"::1", ""}}, waitfor.All{}},
		struct{ waitfor.Condition }{waitfor.PathExists{}},
	}
	fields := []string{"[1].address", "[2][0].port", "[2][0].excludeHosts[1]", "[2][1]", "[3].path"}
	assert.Equal(t, fields, fieldsOf(t, condition.Validate()))

	_, err := waitfor.Until(t.Context(), condition, &waitfor.Options{Delay: -1, Interval: -1, Abort: waitfor.Any{waitfor.PathExists{}}})
	assert.ElementsMatch(t, append(fields, "delay", "interval", "abort[0].path"), fieldsOf(t, err))
}

func TestProblemsThatOnlyAPollFindsHavePathsToo(t *testing.T) {
	for field, condition := range map[string]validator{
		"[1].path": waitfor.FileMatches{Path: t.TempDir(), Pattern: "a"},
		"[1].url":  waitfor.HTTP{URL: "htp://localhost:1", Client: &http.Client{Transport: &http.Transport{}}},
	} {
		require.NoError(t, condition.Validate())
		_, err := waitfor.Until(t.Context(), waitfor.All{never, condition}, &waitfor.Options{Timeout: waitLimit})
		assert.Equal(t, []string{field}, fieldsOf(t, err))
	}
}

func TestValidateDoesNotPollOrResolve(t *testing.T) {
	server, called := serveLocal(t, hangUp), false
	unresolvable := waitfor.Drained{Port: 1, ExcludeHosts: []string{"not..a.name"}, Counter: counterFunc(func(waitfor.ConnQuery) (counts, error) {
		called = true
		return nil, nil
	})}
	require.NoError(t, waitfor.Any{
		waitfor.PortOpen{Address: server.address()}, waitfor.PortClosed{Address: server.address()}, waitfor.HTTP{URL: "http://" + server.address()},
		waitfor.Func(func(context.Context) (bool, error) { called = true; return true, nil }), unresolvable,
	}.Validate())
	assert.False(t, called)
	assert.Zero(t, server.accepted.Load())
	assert.Equal(t, []string{"excludeHosts[0]"}, fieldsOf(t, refused(t, unresolvable, "lookup")))
}
