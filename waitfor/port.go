package waitfor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/ensure/ensure/internal/textsearch"
)

// PortOpen holds when any address of a host accepts a connection and passes the checks that are set.
type PortOpen struct {
	_ [0]func()

	// Address is "host:port", or a socket's path. No host, as in ":8000", means this machine's
	// loopback in both IP versions, as do "localhost", "0.0.0.0" and "::". The port may be the
	// name of a service, as in "db:ssh".
	Address string

	// Network is "tcp", the default, or "tcp4", "tcp6" or "unix".
	Network string

	// Send is written to each new connection, for a server that speaks only when spoken to.
	// It appears in no error or log.
	Send string

	// Pattern must match what the server sends, within its first MiB.
	Pattern string

	// StayOpen is how long the connection must then last. It tells a server from a proxy that
	// accepts with nothing behind it.
	StayOpen time.Duration

	// ConnectTimeout limits one connect, and ReadTimeout the sending and matching on one
	// connection, after which a new one is tried. Both default to 5 seconds.
	ConnectTimeout, ReadTimeout time.Duration
}

func (c PortOpen) describe(withPatterns bool) string {
	if c.Pattern != "" {
		return "port " + shownAddress(c.Network, c.Address) + " to send " + describePattern(c.Pattern, withPatterns)
	}
	return "port " + shownAddress(c.Network, c.Address) + " to open"
}

func (c PortOpen) prepare(_ context.Context, w *wait) *node {
	e := w.endpoint(c.Network, c.Address, c.ConnectTimeout)
	w.checkNotNegative("stayOpen", c.StayOpen)
	w.checkNotNegative("readTimeout", c.ReadTimeout)
	streams := streamPool{model: w.compile(c.Pattern)}

	return leaf(func(ctx context.Context) observation {
		outcome := e.tryEach(ctx, func(ctx context.Context, address string) attempt {
			conn, err := dial(ctx, e.network, address, e.connectTimeout)
			if err != nil {
				return attempt{observation: observation{detail: dialFailure(address, err), cause: err}}
			}
			defer func() { _ = conn.Close() }()
			defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
			stream := streams.get()
			defer streams.put(stream)

			match, err := c.converse(conn, stream)
			if err != nil {
				return attempt{observation: observation{detail: address + " accepted but " + err.Error()}, connected: true}
			}
			return attempt{observation: observation{met: true, match: match}, connected: true, decisive: true}
		})
		return outcome.paced(w, e)
	})
}

func (c PortOpen) converse(conn net.Conn, stream *textsearch.Stream) (match textsearch.Match, err error) {
	// Setting a deadline fails only on a closed connection, and then so does the next use.
	_ = conn.SetDeadline(time.Now().Add(min(cmp.Or(c.ReadTimeout, defaultReadTimeout), forever)))
	if c.Send != "" {
		if _, err := io.WriteString(conn, c.Send); err != nil {
			return match, fmt.Errorf("did not take what was sent: %s", ending(err))
		}
	}
	if stream != nil {
		// A server may echo what it was sent, so then its words are not shown.
		reader := replyReader{stream: stream, limit: 1 << 20, quote: c.Send == ""}
		if match, err = reader.read(conn, func() { _ = conn.SetReadDeadline(time.Now()) }); err != nil {
			return match, err
		}
	}
	for until := time.Now().Add(min(c.StayOpen, forever)); time.Now().Before(until); {
		_ = conn.SetReadDeadline(until)
		if _, err := io.Copy(io.Discard, conn); !errors.Is(err, os.ErrDeadlineExceeded) {
			return match, fmt.Errorf("did not stay open for %s: %s", c.StayOpen, ending(cmp.Or(err, io.EOF)))
		}
	}
	return match, nil
}

// paced adds when to look again: soon only if this look troubled nobody.
func (a attempt) paced(w *wait, e endpoint) observation {
	a.next = w.after(gentle)
	if e.local() && !a.connected {
		a.next = w.after(quick)
	}
	return a.observation
}

// streamPool gives each of several addresses that answer at once a stream of its own.
// With no model, they are nil.
type streamPool struct {
	model *textsearch.Stream
	mu    sync.Mutex
	idle  []*textsearch.Stream
}

func (p *streamPool) get() *textsearch.Stream {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch last := len(p.idle) - 1; {
	case last >= 0:
		stream := p.idle[last]
		p.idle = p.idle[:last]
		return stream
	case p.model != nil:
		return p.model.Sibling()
	default:
		return nil
	}
}

func (p *streamPool) put(stream *textsearch.Stream) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = append(p.idle, stream)
}

// PortClosed holds when every address of a host refuses a connection, or a Unix socket refuses or is
// gone. Silence, or a name that does not resolve, proves nothing.
type PortClosed struct {
	_ [0]func()

	// Address and Network are as for [PortOpen].
	Address, Network string

	// OrUnreachable also counts an address that cannot be reached or does not answer within
	// ConnectTimeout, as that of a host that is rebooting. An overloaded server looks the same.
	OrUnreachable bool

	// ConnectTimeout limits one connect. It defaults to 5 seconds.
	ConnectTimeout time.Duration
}

func (c PortClosed) describe(bool) string {
	return "port " + shownAddress(c.Network, c.Address) + " to close"
}

func (c PortClosed) prepare(_ context.Context, w *wait) *node {
	e := w.endpoint(c.Network, c.Address, c.ConnectTimeout)
	return leaf(func(ctx context.Context) observation {
		outcome := e.tryEach(ctx, func(ctx context.Context, address string) attempt {
			start := time.Now()
			conn, err := dial(ctx, e.network, address, e.connectTimeout)
			switch {
			case err == nil:
				_ = conn.Close()
				return attempt{observation: observation{detail: address + " accepts connections"}, connected: true, decisive: true}
			case c.provesClosed(ctx, e, address, err, time.Since(start)):
				return attempt{}
			default:
				return attempt{observation: observation{detail: dialFailure(address, err) + ", which is not a refusal", cause: err}, decisive: true}
			}
		})
		if !outcome.decisive {
			return observation{met: true}
		}
		return outcome.paced(w, e)
	})
}

func (c PortClosed) provesClosed(ctx context.Context, e endpoint, address string, err error, took time.Duration) bool {
	switch {
	case isAny(err, errsRefused):
		return true
	case e.network == "unix":
		return socketIsGone(ctx, address, err)
	case strings.HasPrefix(address, "[::1]:") && isAny(err, errsNoIPv6):
		return true // nothing can listen on an address that this machine lacks
	default:
		// A connect that the wait's own deadline cut short has not timed out.
		return c.OrUnreachable && (isAny(err, errsUnreachable) || timedOut(err) && took >= e.connectTimeout)
	}
}

func isAny(err error, targets []error) bool {
	return slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) })
}
