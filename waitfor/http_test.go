package waitfor_test

import (
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/waitfor"
)

func TestHTTP(t *testing.T) {
	var ready atomic.Bool
	routes := http.NewServeMux()
	routes.HandleFunc("/health", func(w http.ResponseWriter, _ *http.Request) {
		if !ready.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		_, _ = io.WriteString(w, `{"version": 12}`)
	})
	routes.HandleFunc("/echo", func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, r.Host+" "+r.Header.Get("Token"))
	})
	routes.HandleFunc("/stream", func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, "event 1")
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	})
	nowhere := "127.0.0.1:" + freePort(t)
	routes.Handle("/away", http.RedirectHandler("http://"+nowhere, http.StatusFound))
	server := httptest.NewServer(routes)
	defer server.Close()

	health := waitfor.HTTP{URL: server.URL + "/health", Pattern: `"version": (\d+)`}
	assert.Equal(t, health.URL+": status 503", check(t, health).Detail)
	assert.True(t, check(t, waitfor.HTTP{URL: health.URL, Statuses: []int{401, 503}}).Met)
	assert.Equal(t, []string{"12"}, play(t, health, func() { ready.Store(true) }).Groups)
	assert.False(t, check(t, waitfor.HTTP{URL: health.URL, Statuses: []int{204}}).Met)
	assert.Contains(t, check(t, waitfor.HTTP{URL: health.URL, Pattern: "other"}).Detail, "15 bytes with no match")

	assert.True(t, check(t, waitfor.HTTP{URL: server.URL + "/echo", Header: http.Header{"Host": {"app"}, "Token": {"t"}}, Pattern: "^app t$"}).Met)
	assert.Equal(t, []string{"1"}, check(t, waitfor.HTTP{URL: server.URL + "/stream", Pattern: `event (\d+)`}).Groups)
	require.ErrorContains(t, timesOut(t, waitfor.HTTP{URL: server.URL + "/stream", Pattern: "never"}), "7 bytes with no match")
	assert.Contains(t, check(t, waitfor.HTTP{URL: server.URL + "/away"}).Detail, "after a redirect")

	assert.True(t, check(t, waitfor.HTTP{URL: server.URL + "/away", Statuses: []int{http.StatusFound}}).Met)

	echo := serveLocal(t, func(conn net.Conn, _ int64) { _, _ = io.Copy(conn, conn) })
	assert.Contains(t, check(t, waitfor.HTTP{URL: "http://" + echo.address() + "/up?token=hunter2"}).Detail, "/up?(sensitive)")
	err := timesOut(t, waitfor.HTTP{URL: "http://user:hunter2@" + nowhere + "/up?token=hunter2"})
	require.ErrorContains(t, err, "wait for http://"+nowhere+"/up to answer 2xx")
	assert.NotContains(t, err.Error(), "hunter2")
}

func TestHTTPWithTheCallersClient(t *testing.T) {
	server := httptest.NewUnstartedServer(http.NotFoundHandler())
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()

	condition := waitfor.HTTP{URL: server.URL, Statuses: []int{http.StatusNotFound}}
	assert.Contains(t, check(t, condition).Detail, "certificate")
	condition.Client = server.Client()
	assert.True(t, check(t, condition).Met)
}

func TestAURLWithNoHostMeansThisMachine(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	_, port, err := net.SplitHostPort(server.Listener.Addr().String())
	require.NoError(t, err)
	assert.True(t, check(t, waitfor.HTTP{URL: "http://:" + port, Statuses: []int{http.StatusNotFound}}).Met)
}

// Package http reads the proxy variables once, so the check runs in a process of its own.
func TestAURLOfThisMachineBypassesTheProxy(t *testing.T) {
	const variable = "WAITFOR_TEST_URL"
	if url := os.Getenv(variable); url != "" {
		result := check(t, waitfor.HTTP{URL: url, Pattern: "^arrived$"})
		assert.True(t, result.Met, result.Detail)
		return
	}
	proxy := serveLocal(t, hangUp)
	routes := http.NewServeMux()
	server := httptest.NewServer(routes)
	defer server.Close()
	url := strings.Replace(server.URL, "127.0.0.1", "", 1)
	routes.Handle("/redirect", http.RedirectHandler(url+"/wildcard", http.StatusFound))
	routes.Handle("/wildcard", http.RedirectHandler(strings.Replace(server.URL, "127.0.0.1", "0.0.0.0", 1), http.StatusFound))
	routes.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "arrived") })

	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), variable+"="+url+"/redirect", "HTTP_PROXY=http://"+proxy.address(), "NO_PROXY=", "no_proxy=")
	output, err := child.CombinedOutput()
	require.NoError(t, err, "%s", output)
	assert.Zero(t, proxy.accepted.Load())
}

func TestTheCallersTransportMayKnowOtherSchemes(t *testing.T) {
	transport := &http.Transport{}
	transport.RegisterProtocol("file", http.NewFileTransportFS(fstest.MapFS{"health": {Data: []byte("up")}}))
	client := &http.Client{Transport: transport}
	assert.True(t, check(t, waitfor.HTTP{URL: "file:///health", Pattern: "up", Client: client}).Met)

	for _, url := range []string{"HTP://localhost:1/health", "localhost:1/health", "/health"} {
		_, err := waitfor.Until(t.Context(), waitfor.HTTP{URL: url, Client: client}, &waitfor.Options{Timeout: waitLimit})
		require.ErrorIs(t, err, ensure.ErrInvalid, url)
	}
}
