package dockerenv

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/docker/cli/cli/connhelper"

	"github.com/ensure/ensure/internal/errs"
	"github.com/ensure/ensure/swarm"
	"github.com/ensure/ensure/swarm/internal/dockerapi"
)

func isSSH(host string) bool { return strings.HasPrefix(host, "ssh://") }

func overSSH(host string) (swarm.ClientConfig, error) {
	if _, err := url.Parse(host); err != nil { // its error would quote any password
		return swarm.ClientConfig{}, errs.Invalid("", "the host must have the form ssh://[user@]host[:port][/socket]")
	}
	helper, err := connhelper.GetConnectionHelper(host)
	if err != nil {
		return swarm.ClientConfig{}, errs.Invalid("", "%w", err)
	}
	return swarm.ClientConfig{Docker: &sshHost{host: host, helper: helper, turn: make(chan struct{}, 1)}}, nil
}

// sshHost runs one ssh for each connection. Until a login has succeeded, it tries one login at a time.
type sshHost struct {
	host   string
	helper *connhelper.ConnectionHelper

	loggedIn atomic.Bool
	turn     chan struct{} // a lock, which guards the rest
	failure  error
	failedAt time.Time
}

// DaemonHost names the daemon in reports and errors.
func (s *sshHost) DaemonHost() string { return s.host }

func (s *sshHost) Dialer() func(context.Context) (net.Conn, error) { return s.dial }

func (s *sshHost) dial(ctx context.Context) (net.Conn, error) {
	const rest = 30 * time.Second
	if !s.loggedIn.Load() {
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case s.turn <- struct{}{}:
			defer func() { <-s.turn }()
		}
		if time.Since(s.failedAt) < rest {
			return nil, s.failure
		}
		conn, err := s.connect(ctx)
		if err != nil && ctx.Err() == nil {
			s.failure, s.failedAt = fmt.Errorf("%w: %w", dockerapi.ErrLogin, err), time.Now()
			return nil, s.failure
		}
		s.loggedIn.Store(err == nil)
		return conn, err
	}

	// The login has worked before, so most failures are those of a host or a daemon that is restarting.
	conn, err := s.connect(ctx)
	if dockerapi.MessageContains(err, "Permission denied (", "Too many authentication failures", "Host key verification failed") {
		s.loggedIn.Store(false)
		return nil, fmt.Errorf("%w: %w", dockerapi.ErrLogin, err)
	}
	return conn, err
}

// connect pings the daemon, since starting ssh succeeds even if its login then fails.
func (s *sshHost) connect(ctx context.Context) (net.Conn, error) {
	conn, err := s.helper.Dialer(ctx, "", "")
	if err != nil {
		return nil, err
	}
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	_, _ = io.WriteString(conn, "HEAD /_ping HTTP/1.1\r\nHost: docker\r\n\r\n") // if ssh has ended, the read says why
	response, err := http.ReadResponse(bufio.NewReader(conn), &http.Request{Method: http.MethodHead})
	switch {
	case !stop():
		return nil, ctx.Err()
	case err != nil:
		_ = conn.Close()
		return nil, err
	default:
		return conn, response.Body.Close()
	}
}
