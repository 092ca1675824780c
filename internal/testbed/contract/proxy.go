package contract

import (
	"bytes"
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync"

	"github.com/ensure/ensure/internal/fake"
)

// Proxy stands between clients and their servers, counts what passes, and injects a fault.
type Proxy struct {
	mu       sync.Mutex
	pipes    []*fake.Pipes
	conns    int // that clients have not closed
	requests int
	writes   int    // that a server has carried out
	refusal  string // as in Scenario

	fault  *fault // nil when all goes well
	at     int    // the number of the request to strike, from 1
	cancel func() // ends the context of the call under test
}

// Dialer returns the way to a server through the proxy. It uses no socket, which would stop a fake clock.
func (p *Proxy) Dialer(server http.Handler) func(context.Context) (net.Conn, error) {
	pipes := &fake.Pipes{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { p.serve(w, r, server) })}
	p.locked(func() { p.pipes = append(p.pipes, pipes) })
	return func(ctx context.Context) (net.Conn, error) {
		conn, err := pipes.Dial(ctx)
		if err != nil {
			return nil, err
		}
		p.locked(func() { p.conns++ })
		return countedConn{conn, sync.OnceFunc(func() { p.locked(func() { p.conns-- }) })}, nil
	}
}

type countedConn struct {
	net.Conn
	closed func()
}

func (c countedConn) Close() error {
	c.closed()
	return c.Conn.Close()
}

func (p *Proxy) serve(w http.ResponseWriter, r *http.Request, server http.Handler) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	x := exchange{ResponseWriter: w, request: r, sent: body}
	f := &fault{acts: true, answer: exchange.pass}
	p.locked(func() {
		p.requests++
		if p.fault != nil && (p.requests == p.at || p.requests > p.at && p.fault.lasts) {
			f, x.cancel = p.fault, p.cancel
		}
	})
	if f.acts {
		// A server finishes what it has begun, whether or not its client stays.
		forwarded := r.Clone(context.WithoutCancel(r.Context()))
		forwarded.Body, x.reply = io.NopCloser(bytes.NewReader(body)), httptest.NewRecorder()
		server.ServeHTTP(x.reply, forwarded)
		if IsWrite(r) && (x.reply.Code < http.StatusMultipleChoices || p.refusal != "" && strings.Contains(x.reply.Body.String(), p.refusal)) {
			p.locked(func() { p.writes++ })
		}
	}
	f.answer(x)
}

var awsRead = regexp.MustCompile(`\.(Describe|List)`)

// IsWrite reports whether a request to any of the servers can change something.
func IsWrite(r *http.Request) bool {
	return r.Method != http.MethodGet && r.Method != http.MethodHead && !awsRead.MatchString(r.Header.Get("X-Amz-Target"))
}

// arm has the fault strike a coming request, or with nil lets all pass.
func (p *Proxy) arm(f *fault, at int, cancel func()) {
	p.locked(func() { p.fault, p.at, p.cancel, p.requests = f, at, cancel, 0 })
}

func (p *Proxy) counts() (requests, writes, conns int) {
	p.locked(func() { requests, writes, conns = p.requests, p.writes, p.conns })
	return requests, writes, conns
}

func (p *Proxy) close() {
	for _, pipes := range p.pipes {
		pipes.Close()
	}
}

func (p *Proxy) locked(do func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	do()
}
