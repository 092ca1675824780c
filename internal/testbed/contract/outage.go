package contract

import (
	"cmp"
	"context"
	"net"
	"net/http"
	"os"
	"syscall"
	"time"

	"github.com/ensure/ensure/internal/fake"
)

const (
	// stoppingTime is how long a server that stops gracefully goes on answering its open connections.
	stoppingTime = 5 * time.Second
	// downtime is how long a stopped server is away. It is far longer than a failed request is retried.
	downtime = 20 * time.Second
	// startingTime is counted from the first request after the downtime, so that no pause of a client skips it.
	startingTime = time.Second
)

// Restartable is a server that answers differently while it stops and starts. Give it to [Proxy.Dialer].
type Restartable struct {
	// Handler answers while the server is up, and in place of either handler below that is nil.
	http.Handler

	// Stopping answers the connections that are already open, once the server accepts no new ones.
	Stopping http.Handler
	// Starting answers for a moment when the server is back.
	Starting http.Handler
}

func everyOutage() []fault {
	kill := func(x exchange) { x.stop(0); x.drop() }
	return []fault{
		{name: "killed", outage: true, answer: kill},
		{name: "killed after acting", outage: true, acts: true, answer: kill},
		{name: "stopping", outage: true, acts: true, before: func(x exchange) { x.stop(stoppingTime) }, answer: exchange.pass},
		{name: "stopping after answering", outage: true, acts: true, answer: func(x exchange) {
			x.proxy.locked(func() { x.proxy.beforeFault = progress{x.proxy.at, x.proxy.writes} })
			x.stop(stoppingTime)
			x.pass()
		}},
	}
}

// stop begins an outage of the server that the request went to. Other servers stay up.
func (x exchange) stop(grace time.Duration) { x.proxy.locked(func() { x.server.stop(grace) }) }

// server is one server behind a proxy, whose lock guards it.
type server struct {
	Restartable
	pipes *fake.Pipes

	// All of these are zero unless there is an outage.
	stoppingUntil, downUntil, startingUntil time.Time
	hangUp                                  func() // closes the connections that were open when it began
}

func (s *server) stop(grace time.Duration) {
	open := s.pipes
	s.pipes = &fake.Pipes{Handler: open.Handler}
	s.stoppingUntil, s.downUntil = time.Now().Add(grace), time.Now().Add(grace+downtime)
	timer := time.AfterFunc(grace, open.Close)
	s.hangUp = func() { timer.Stop(); open.Close() }
}

// endOutage reports whether there was an outage to end.
func (s *server) endOutage() bool {
	if s.hangUp == nil {
		return false
	}
	s.hangUp()
	*s = server{Restartable: s.Restartable, pipes: s.pipes}
	return true
}

func (s *server) dial(ctx context.Context) (net.Conn, error) {
	if time.Now().Before(s.downUntil) {
		return nil, &net.OpError{Op: "dial", Net: "tcp", Err: os.NewSyscallError("connect", syscall.ECONNREFUSED)}
	}
	return s.pipes.Dial(ctx)
}

// handler returns what answers a request now, or nil while the server is down.
func (s *server) handler() http.Handler {
	now := time.Now()
	switch {
	case s.downUntil.IsZero():
		return s.Handler
	case now.Before(s.stoppingUntil):
		return cmp.Or(s.Stopping, s.Handler)
	case now.Before(s.downUntil):
		return nil
	case s.startingUntil.IsZero():
		s.startingUntil = now.Add(startingTime)
	}
	if now.Before(s.startingUntil) {
		return cmp.Or(s.Starting, s.Handler)
	}
	return s.Handler
}
