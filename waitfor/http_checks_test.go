package waitfor_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure/waitfor"
)

func serveHTTP(t *testing.T, handler http.HandlerFunc) (url string) {
	server := httptest.NewServer(handler)
	t.Cleanup(func() {
		// Under Wine, a large write can stay blocked after the client has hung up, and Close waits for every handler.
		server.CloseClientConnections()
		server.Close()
	})
	return server.URL
}

func serveText(t *testing.T, status int, text string) (url string) {
	return serveHTTP(t, func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		fmt.Fprint(w, text)
	})
}

func TestMethodAndBodyReachTheServerInEveryPoll(t *testing.T) {
	url := serveHTTP(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/moved" {
			http.Redirect(w, r, "/", http.StatusTemporaryRedirect)
			return
		}
		body, _ := io.ReadAll(r.Body)
		fmt.Fprintf(w, "%s %s\n", r.Method, body)
	})
	polls := 0
	post := waitfor.HTTP{URL: url + "/moved", Method: "POST", Body: "token=hunter2", Pattern: "^POST token=hunter2$", Check: func(*http.Response) error {
		if polls++; polls < 2 {
			return errors.New("not yet")
		}
		return nil
	}}
	assert.Equal(t, 2, play(t, post).Attempts)

	post.Pattern, post.ShowExcerpt = "other", true
	assert.Contains(t, check(t, post).Detail, `beginning "POST (sensitive)\n"`)
}

func TestJSON(t *testing.T) {
	const document = `{"status": "UP", "a/b": {"~": 1.0, "": null}, "id": 12345678901234567890, "text": "é\n",
		"checks": [{"ok": true}, [1, 2]], "0": "key"}`
	for _, url := range []string{serveText(t, 200, document), serveText(t, 200, "\ufeff"+document+"\r\n")} {
		assert.True(t, check(t, waitfor.HTTP{URL: url, Pattern: "status", JSON: map[string]string{
			"/status": "UP", "/a~1b/~0": "1.0", "/a~1b/": "null", "/id": "12345678901234567890", "/text": "é\n",
			"/checks/0/ok": "true", "/checks/1": "[1,2]", "/0": "key",
		}}).Met)
		for pointer, want := range map[string]string{
			"/status": "another value at /status", "": "another value at its root", "/a~1b/": "another value at /a~1b/",
			"/Status": "no /Status", "/status/0": "no /status/0", "/a~1b//x": "no /a~1b//x", "/missing/x": "no /missing/x",
			"/checks/2": "no /checks/2", "/checks/-1": "no /checks/-1", "/checks/01": "no /checks/01", "/checks/-": "no /checks/-",
		} {
			assert.Equal(t, url+": the JSON has "+want, check(t, waitfor.HTTP{URL: url, JSON: map[string]string{pointer: ""}}).Detail)
		}
	}

	up := map[string]string{"/status": "UP"}
	for text, want := range map[string]string{
		"":                "the body is not JSON",
		`{"status": "UP"`: "the body is not JSON",
		`{"status":"UP","\ud800":1,"status":"DOWN"}`: "cannot be read up to /status",
		`{"status": "UP"} <p>`:                       "the body is not JSON",
		strings.Repeat(" ", 16<<20) + "1":            "more than the 16 MiB",
	} {
		assert.Contains(t, check(t, waitfor.HTTP{URL: serveText(t, 200, text), JSON: up}).Detail, want)
	}
}

func TestAResponseIsQuotedOnlyOnRequest(t *testing.T) {
	long := strings.Repeat("xx ", 300)
	for excerpt, condition := range map[string]waitfor.HTTP{
		`: "no\x1b[2J disk\nxx`: {URL: serveText(t, 503, "no\x1b[2J disk\n"+long)},
		`: "DOWNxx`:             {URL: serveText(t, 200, `{"status": "DOWN`+long+`"}`), JSON: map[string]string{"/status": "UP"}},
		`: "<html>xx`:           {URL: serveText(t, 200, "<html>"+long), JSON: map[string]string{"/status": "UP"}},
		`beginning "busyxx`:     {URL: serveText(t, 200, "busy"+long), Pattern: "ready"},
	} {
		assert.NotContains(t, check(t, condition).Detail, "xx")
		condition.ShowExcerpt = true
		detail := check(t, condition).Detail
		assert.Contains(t, detail, excerpt)
		assert.Less(t, len(detail), 350)
	}

	port := waitfor.PortOpen{Address: serveLocal(t, func(conn net.Conn, _ int64) {
		_, _ = conn.Read(make([]byte, 16))
		fmt.Fprint(conn, "-LOADING\r\n")
	}).address(), Send: "PING\r\n", Pattern: "PONG"}
	assert.NotContains(t, check(t, port).Detail, "LOADING")
	port.ShowExcerpt = true
	assert.Contains(t, check(t, port).Detail, `"-LOADING\r\n"`)
}

func TestAnExcerptCutsNoSecretInTwo(t *testing.T) {
	for length := 150; length < 210; length += 3 {
		for _, status := range []int{200, 401} {
			url := serveText(t, status, strings.Repeat(".", length)+" bad token: tok0123456789-abcd-efghijkl and so on")
			detail := check(t, waitfor.HTTP{
				URL: url, Header: http.Header{"Authorization": {"Bearer tok0123456789-abcd-efghijkl"}}, Pattern: "ready", ShowExcerpt: true,
			}).Detail
			assert.NotRegexp(t, "tok0|abcd", detail)
		}
	}
}

func TestWantedJSONValuesAreNotLogged(t *testing.T) {
	var log strings.Builder
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err := waitfor.Until(ctx, waitfor.HTTP{URL: serveText(t, 200, "{}"), JSON: map[string]string{"/version": "v42"}},
		&waitfor.Options{Logger: slog.New(slog.NewTextHandler(&log, nil)), OnAttempt: func(waitfor.Result) { cancel() }})
	require.ErrorContains(t, err, `"v42" at /version`)
	assert.Contains(t, log.String(), "the JSON has no /version")
	assert.NotContains(t, log.String(), "v42")
}

func TestCheckReadsABodyThatPausesAfterTheMatch(t *testing.T) {
	url := serveHTTP(t, func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, "version 12")
		_ = http.NewResponseController(w).Flush()
		time.Sleep(400 * time.Millisecond)
		fmt.Fprint(w, "\nmore")
	})
	result := check(t, waitfor.HTTP{URL: url, Pattern: `version (\d+)`, Check: func(response *http.Response) error {
		_, err := io.ReadAll(response.Body)
		return err
	}})
	assert.Equal(t, []string{"12"}, result.Groups, result.Detail)
}

func TestCheckReadsTheWholeBodyAfterTheOtherChecks(t *testing.T) {
	document := `{"status": "UP", "filler": "` + strings.Repeat("x", 1<<20) + `"}`
	url, stale := serveText(t, 200, document), errors.New("stale")
	for _, condition := range []waitfor.HTTP{
		{}, {Pattern: "status"}, {JSON: map[string]string{"/status": "UP"}}, {Pattern: "status", JSON: map[string]string{"/status": "UP"}},
	} {
		var read []byte
		condition.URL, condition.Check = url, func(response *http.Response) (err error) {
			read, err = io.ReadAll(response.Body)
			return err
		}
		assert.True(t, check(t, condition).Met)
		assert.Equal(t, document, string(read))
	}
	failing := func(*http.Response) error { return stale }
	require.ErrorIs(t, timesOut(t, waitfor.HTTP{URL: url, Check: failing}), stale)
	assert.Contains(t, check(t, waitfor.HTTP{URL: serveText(t, 503, ""), Check: failing}).Detail, "status 503")
}

func TestAPageThatRedirectsUntilItHasACookie(t *testing.T) {
	url := serveHTTP(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/login" {
			http.SetCookie(w, &http.Cookie{Name: "session", Value: "1"})
			http.Redirect(w, r, "/", http.StatusFound)
		} else if _, err := r.Cookie("session"); err != nil {
			http.Redirect(w, r, "/login", http.StatusFound)
		}
	})
	assert.True(t, check(t, waitfor.HTTP{URL: url}).Met)
}

func TestHTTPAndPortsShareTheirAddressRules(t *testing.T) {
	for _, loopback := range []string{"127.0.0.1", "::1"} {
		port := freePort(t)
		require.ErrorContains(t, timesOut(t, waitfor.HTTP{URL: "http://localhost:" + port}), "[::1]:"+port)
		serve(t, "tcp", net.JoinHostPort(loopback, port), func(conn net.Conn, _ int64) {
			if _, err := http.ReadRequest(bufio.NewReader(conn)); err == nil {
				fmt.Fprint(conn, "HTTP/1.1 204 No Content\r\n\r\n")
			}
		})
		for _, host := range []string{"", "localhost", "LOCALHOST", "0.0.0.0", "::"} {
			address := net.JoinHostPort(host, port)
			result := check(t, waitfor.All{waitfor.PortOpen{Address: address}, waitfor.HTTP{URL: "http://" + address}})
			assert.True(t, result.Met, "%s on %s: %s", address, loopback, result.Detail)
		}
	}
}
