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
	"time"

	"github.com/ensure/ensure/internal/fake"
)

// Proxy stands between clients and their servers, counts what passes, and injects a fault.
type Proxy struct {
	mu sync.Mutex
	traffic
	servers []*server
	conns   int // that clients have not closed

	refusal, uncounted string // as in Scenario

	fault  *fault        // nil when all goes well
	at     int           // the number of the request to strike, from 1
	cancel func()        // ends the context of the call under test
	held   chan struct{} // nil until the fault's before has begun, and closed when it has returned
}

// progress is how far a call has come.
type progress struct {
	requests int // of this call
	writes   int // that a server has carried out, since the world began
}

// traffic is what a proxy has seen of a call.
type traffic struct {
	progress
	beforeFault progress // what had been answered when the fault struck
}

// Dialer returns the way to a server through the proxy. It uses no socket, which would stop a fake clock.
// The handler may be a [Restartable].
func (p *Proxy) Dialer(handler http.Handler) func(context.Context) (net.Conn, error) {
	restartable, ok := handler.(Restartable)
	if !ok {
		restartable.Handler = handler
	}
	s := &server{Restartable: restartable}
	s.pipes = &fake.Pipes{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { p.serve(w, r, s) })}
	p.locked(func() { p.servers = append(p.servers, s) })
	return func(ctx context.Context) (net.Conn, error) {
		p.mu.Lock()
		defer p.mu.Unlock()
		conn, err := s.dial(ctx)
		if err != nil {
			return nil, err
		}
		p.conns++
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

func (p *Proxy) serve(w http.ResponseWriter, r *http.Request, s *server) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	x := exchange{ResponseWriter: w, request: r, sent: body, proxy: p, server: s}
	f := p.admit(&x)
	if f.acts {
		var handler http.Handler
		if p.locked(func() { handler = s.handler() }); handler == nil {
			x.drop()
		}
		if r.URL.Query().Has("watch") {
			f.answer(x.asWatch(handler))
			return
		}
		// A server finishes what it has begun, whether or not its client stays.
		forwarded := r.Clone(context.WithoutCancel(r.Context()))
		forwarded.Body, x.reply = io.NopCloser(bytes.NewReader(body)), httptest.NewRecorder()
		handler.ServeHTTP(x.reply, forwarded)
		counts := IsWrite(r) && (p.uncounted == "" || !strings.Contains(r.URL.Path, p.uncounted))
		if counts && (x.reply.Code < http.StatusMultipleChoices || p.refusal != "" && strings.Contains(x.reply.Body.String(), p.refusal)) {
			p.locked(func() { p.writes++ })
		}
	}
	f.answer(x)
}

// asWatch prepares a request whose response has no end. A fault that damages the response gets one event to damage.
func (x exchange) asWatch(server http.Handler) exchange {
	x.stream, x.reply = server, httptest.NewRecorder()
	_, _ = x.reply.WriteString(`{"type": "BOOKMARK", "object": {"metadata": {"resourceVersion": "1"}}}`)
	return x
}

// admit counts a request, and returns what is to become of it once the server may have it.
func (p *Proxy) admit(x *exchange) *fault {
	f := &fault{acts: true, answer: exchange.pass}
	var held chan struct{}
	p.locked(func() {
		if p.requests+1 == p.at {
			p.beforeFault = p.progress
		}
		p.requests++
		if p.fault != nil && (p.requests == p.at || p.requests > p.at && p.fault.lasts) {
			f, x.cancel = p.fault, p.cancel
		}
		if f.before != nil {
			p.held = make(chan struct{})
		}
		held = p.held
	})
	if f.before != nil {
		defer close(held)
		f.before(*x)
	} else if held != nil {
		<-held
	}
	return f
}

var awsRead = regexp.MustCompile(`\.(Describe|List|Get)`)

// IsWrite reports whether a request to any of the servers can change something.
func IsWrite(r *http.Request) bool {
	return r.Method != http.MethodGet && r.Method != http.MethodHead && !awsRead.MatchString(r.Header.Get("X-Amz-Target"))
}

// arm has the fault strike a coming request, or with nil lets all pass.
func (p *Proxy) arm(f *fault, at int, cancel func()) {
	p.locked(func() { p.fault, p.at, p.cancel, p.requests = f, at, cancel, 0 })
}

// endFault returns when a rival has finished, and every server is up.
func (p *Proxy) endFault() {
	var held chan struct{}
	if p.locked(func() { held, p.held = p.held, nil }); held != nil {
		<-held
	}
	var restarted bool
	p.locked(func() {
		for _, s := range p.servers {
			restarted = s.endOutage() || restarted
		}
	})
	if restarted {
		time.Sleep(time.Millisecond) // on the fake clock, until the clients have seen their connections close
	}
}

func (p *Proxy) counts() (seen traffic, conns int) {
	p.locked(func() { seen, conns = p.traffic, p.conns })
	return seen, conns
}

func (p *Proxy) close() {
	p.locked(func() {
		for _, s := range p.servers {
			s.pipes.Close()
		}
	})
}

func (p *Proxy) locked(do func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	do()
}
