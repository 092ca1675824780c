package waitfor

import (
	"bytes"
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

	// Address is "host:port", or the path of a Unix socket. An empty host, as in ":8000", means this machine's
	// loopback address in both IP versions, and so do "localhost", "0.0.0.0" and "::". The port may be the
	// name of a service, as in "db:ssh".
	Address string

	// Network is "tcp", the default, or "tcp4", "tcp6" or "unix".
	Network string

	// Send is written to each new connection, for a server that sends nothing until it gets a request. The
	// text appears in no error or log.
	Send string

	// Pattern, if set, must match within the first MiB that the server sends.
	Pattern string

	// ShowExcerpt quotes the start of a response that does not match, even if Send is set. Without Send, the
	// start is always quoted. A server may echo Send, so leave ShowExcerpt off if Send is secret.
	ShowExcerpt bool

	// StayOpen is how long the connection must stay open after the other checks have passed. It tells a real
	// server from a proxy that accepts connections but has no backend.
	StayOpen time.Duration

	// ConnectTimeout limits one connection attempt. ReadTimeout limits the time to write Send and match
	// Pattern on one connection, after which a new connection is tried. Both default to 5 seconds.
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

	return w.onPort(e.loopbackPort(), func(ctx context.Context) observation {
		outcome := e.tryEach(ctx, func(ctx context.Context, address string) attempt {
			conn, err := dial(ctx, e.network, address, e.connectTimeout)
			if err != nil {
				return attempt{observation: observation{detail: dialFailure(address, err), cause: err}}
			}
			defer func() { _ = conn.Close() }()
			defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
			stream := streams.get()
			defer streams.put(stream)

			match, err := c.exchange(conn, stream)
			if err != nil {
				return attempt{observation: observation{detail: address + " accepted but " + err.Error()}, connected: true}
			}
			return attempt{observation: observation{met: true, match: match}, connected: true, decisive: true}
		})
		return outcome.paced(e)
	})
}

func (c PortOpen) exchange(conn net.Conn, stream *textsearch.Stream) (match textsearch.Match, err error) {
	// Setting a deadline fails only on a closed connection, where the next read or write fails too.
	_ = conn.SetDeadline(time.Now().Add(min(cmp.Or(c.ReadTimeout, defaultReadTimeout), forever)))
	if c.Send != "" {
		if _, err := io.WriteString(conn, c.Send); err != nil {
			return match, fmt.Errorf("the text of Send could not be written: %s", describeReadError(err))
		}
	}
	if stream != nil {
		reader := responseReader{stream: stream, limit: 1 << 20}
		if c.Send == "" || c.ShowExcerpt {
			reader.quote = bytes.Clone
		}
		if match, err = reader.read(conn, func() { _ = conn.SetReadDeadline(time.Now()) }); err != nil {
			return match, err
		}
	}
	for until := time.Now().Add(min(c.StayOpen, forever)); time.Now().Before(until); {
		_ = conn.SetReadDeadline(until)
		if _, err := io.Copy(io.Discard, conn); !errors.Is(err, os.ErrDeadlineExceeded) {
			return match, fmt.Errorf("did not stay open for %s: %s", c.StayOpen, describeReadError(cmp.Or(err, io.EOF)))
		}
	}
	return match, nil
}

// paced sets the pace of the next poll, which is fast only if this poll reached no server and no other host.
func (a attempt) paced(e endpoint) observation {
	a.pace = slowPace
	if e.local() && !a.connected {
		a.pace = fastPace
	}
	return a.observation
}

// streamPool gives each concurrent connection to a host's addresses its own search stream. If model is nil,
// there is no pattern, and get returns nil.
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

// PortClosed holds when every address of a host refuses a connection, or when a Unix socket refuses a
// connection or no longer exists. A connection attempt that times out does not count as closed, unless
// OrUnreachable is set. A name that does not resolve never counts.
type PortClosed struct {
	_ [0]func()

	// Address and Network are as for [PortOpen].
	Address, Network string

	// OrUnreachable also counts an address as closed if it is unreachable or does not answer within
	// ConnectTimeout, as when its host is rebooting. An overloaded server can then count as closed too.
	OrUnreachable bool

	// ConnectTimeout limits one connection attempt. It defaults to 5 seconds.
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
		return outcome.paced(e)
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
		// A connection attempt that the wait's own deadline cut short says nothing about the host.
		return c.OrUnreachable && (isAny(err, errsUnreachable) || timedOut(err) && took >= e.connectTimeout)
	}
}

func isAny(err error, targets []error) bool {
	return slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) })
}
