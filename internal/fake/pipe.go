package fake

import (
	"context"
	"net"
	"net/http"
	"sync"
)

// Pipes connects clients to a handler in memory. A real socket would stop the clock of testing/synctest.
type Pipes struct {
	// Handler answers the requests.
	Handler http.Handler

	mu     sync.Mutex
	open   map[net.Conn]bool
	closed bool
}

// Dial returns a new connection, which is served until either side closes it.
func (p *Pipes) Dial(context.Context) (net.Conn, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return nil, net.ErrClosed
	}
	near, far := net.Pipe()
	if p.open == nil {
		p.open = map[net.Conn]bool{}
	}
	p.open[far] = true

	server := &http.Server{Handler: p.Handler, ConnState: p.track} //nolint:gosec // no peer outside the process can stall it
	_ = server.Serve(&single{conn: far})                           // returns at the second Accept, and leaves the connection served
	return near, nil
}

func (p *Pipes) track(conn net.Conn, state http.ConnState) {
	if state == http.StateClosed {
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.open, conn)
	}
}

// Close ends every connection, and refuses new connections.
func (p *Pipes) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
	for conn := range p.open {
		_ = conn.Close()
	}
}

// single is a listener that accepts one connection.
type single struct {
	conn     net.Conn
	accepted bool
}

func (s *single) Accept() (net.Conn, error) {
	if s.accepted {
		return nil, net.ErrClosed
	}
	s.accepted = true
	return s.conn, nil
}

func (s *single) Close() error   { return nil }
func (s *single) Addr() net.Addr { return s.conn.LocalAddr() }
