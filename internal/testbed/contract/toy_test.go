package contract_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/converge"
	"github.com/ensure/ensure/internal/errs"
	"github.com/ensure/ensure/internal/reply"
	"github.com/ensure/ensure/internal/retry"
	"github.com/ensure/ensure/internal/testbed/contract"
)

// item is all that the toy server holds. Its version is 1 before the first write.
type item struct {
	Version      int
	Value, Label string
	Creations    int
	Ready        bool
}

// toyServer stores an item. A write that names a version is conditional, and an item becomes ready
// at the third read after a write.
type toyServer struct {
	mu    sync.Mutex
	item  item
	reads int
}

func (s *toyServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var sent item
	switch {
	case r.Method == http.MethodGet:
		s.reads++
	case json.NewDecoder(r.Body).Decode(&sent) != nil, sent.Version != 0 && sent.Version != s.item.Version:
		w.WriteHeader(http.StatusConflict)
	default:
		s.item, s.reads = item{Version: s.item.Version + 1, Value: sent.Value, Label: sent.Label, Creations: s.item.Creations}, 0
		if r.Method == http.MethodPost {
			s.item.Creations++
		}
	}
	s.item.Ready = s.reads >= 3
	_ = json.NewEncoder(w).Encode(s.item)
}

// stopping says that there is no item, and lets a creation erase the item that there is.
func (s *toyServer) stopping(w http.ResponseWriter, r *http.Request) {
	if r.Method == http.MethodPost {
		s.edit(func(stored *item) { *stored = item{Version: 1} })
	}
	if r.Method != http.MethodGet {
		s.ServeHTTP(w, r)
		return
	}
	w.Header().Set("Stopping", "true")
	_ = json.NewEncoder(w).Encode(item{Version: 1})
}

func (s *toyServer) edit(change func(*item)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.item.Version++
	change(&s.item)
}

// flaw is one way in which a toy call is wrong.
type flaw int

const (
	none flaw = iota
	believesStopping
	givesUpWhenAway
	givesUpWhenDenied
	writesBlindly
	blamesTheSpec
	quotesTheSecret
	claimsTheRivalsWrite
	doubtsARefusal
	hidesItsWrite
	stopsAtAConflict
)

// toySpec asks for a value, which is secret, and with Wait for the item to be ready.
type toySpec struct {
	Value string
	Wait  bool
	Flaw  flaw
}

type toyResult struct{ ensure.Report }

// toyCall is one call of ensureItem.
type toyCall struct {
	toySpec
	client  *http.Client
	refused bool // a write met another version
}

func ensureItem(ctx context.Context, client *http.Client, spec toySpec, opts *ensure.Options) (toyResult, error) {
	call := &toyCall{toySpec: spec, client: client}
	report, err := converge.Run(ctx, converge.Call{Kind: "item"}, call, opts)
	switch {
	case call.refused && spec.Flaw == claimsTheRivalsWrite:
		report.Action = ensure.Updated
	case call.refused && spec.Flaw == hidesItsWrite:
		report.Action = ensure.Unchanged
	case call.refused && spec.Flaw == doubtsARefusal:
		report.Warnings = []string{"the write got no clear response"}
	case call.refused && spec.Flaw == quotesTheSecret:
		report.Warnings = []string{"retried with " + spec.Value}
	}
	return toyResult{report}, err
}

func (*toyCall) Validate(*errs.Problems) {}

func (c *toyCall) Plan(ctx context.Context, _ converge.History) (converge.Plan, error) {
	live, err := c.read(ctx)
	if err == nil && c.Value == "" {
		converge.BeginWait(ctx)
	}
	if err != nil || c.Value == "" || live.Value == c.Value {
		return converge.Plan{}, err
	}
	method, action := http.MethodPut, ensure.Updated
	if live.Value == "" {
		method, action = http.MethodPost, ensure.Created
	}
	if live.Value = c.Value; c.Flaw == writesBlindly {
		live.Version = 0
	}
	return converge.Plan{Steps: []converge.Step{{
		Name: "write", Action: action, Changes: []ensure.Change{{Path: "value", Action: action, Sensitive: true}}, Versioned: true,
		Write: func(ctx context.Context) converge.Outcome { return c.write(ctx, method, live) },
	}}}, nil
}

func (c *toyCall) Settle(ctx context.Context, _ converge.History) converge.Outcome {
	if !c.Wait {
		return converge.Done()
	}
	converge.BeginWait(ctx)
	live, err := c.read(ctx)
	if err == nil && !live.Ready {
		return converge.Waiting("not ready")
	}
	return converge.Failed(err)
}

func (c *toyCall) read(ctx context.Context) (item, error) {
	live, status, err := c.send(ctx, http.MethodGet, item{})
	switch {
	case err == nil, status == http.StatusForbidden && c.Flaw == givesUpWhenDenied, status == 0 && c.Flaw == givesUpWhenAway:
		return live, err
	case status == http.StatusForbidden:
		return live, retry.Because(retry.Denied, err)
	default:
		return live, retry.Because(retry.ReadFailed, err)
	}
}

func (c *toyCall) write(ctx context.Context, method string, wanted item) converge.Outcome {
	_, status, err := c.send(ctx, method, wanted)
	c.refused = c.refused || status == http.StatusConflict
	switch {
	case err == nil:
		return converge.Done()
	case status != http.StatusConflict:
		return converge.Unclear(err)
	case c.Flaw == blamesTheSpec:
		return converge.Failed(errs.Invalid("", "%w", err))
	case c.Flaw == stopsAtAConflict:
		return converge.Failed(errs.Conflict("%w", err))
	default:
		return converge.Retry(retry.Conflict, err)
	}
}

func (c *toyCall) send(ctx context.Context, method string, body item) (live item, status int, err error) {
	encoded, _ := json.Marshal(body)
	request, _ := http.NewRequestWithContext(ctx, method, "http://toy", bytes.NewReader(encoded))
	response, err := reply.Whole(c.client.Do).Do(request)
	if err != nil {
		return live, 0, err
	}
	defer func() { _ = response.Body.Close() }()
	switch {
	case response.StatusCode != http.StatusOK:
		err = fmt.Errorf("status %d", response.StatusCode)
	case json.NewDecoder(response.Body).Decode(&live) != nil || live.Version == 0:
		err = errors.New("the reply is incomplete")
	case response.Header.Get("Stopping") != "" && c.Flaw != believesStopping:
		err = errors.New("the server is stopping")
	}
	return live, response.StatusCode, err
}

// toyWorld is a toy server with a client that goes through the proxy, and a client that does not.
type toyWorld struct {
	t               *testing.T
	server          *toyServer
	proxied, direct *http.Client
}

func stageToy(t *testing.T, proxy *contract.Proxy, test func(*testing.T, toyWorld)) {
	clientOf := func(dial func(context.Context) (net.Conn, error)) *http.Client {
		return &http.Client{Transport: &http.Transport{DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) { return dial(ctx) }}}
	}
	synctest.Test(t, func(t *testing.T) {
		server := &toyServer{item: item{Version: 1}}
		w := toyWorld{t: t, server: server, direct: clientOf(new(contract.Proxy).Dialer(server))}
		w.proxied = clientOf(proxy.Dialer(contract.Restartable{
			Handler:  server,
			Stopping: http.HandlerFunc(server.stopping),
			Starting: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) }),
		}))
		defer w.Close()
		test(t, w)
	})
}

func (w toyWorld) State() string { return contract.Snapshot(w.t, w.server.item, "Version", "Ready") }

func (w toyWorld) Close() {
	w.proxied.CloseIdleConnections()
	w.direct.CloseIdleConnections()
}
