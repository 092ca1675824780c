package swarm

import (
	"context"
	"crypto/tls"
	"errors"
	"maps"
	"net"
	"slices"
	"strings"

	"github.com/docker/docker/api/types/versions"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/old/fault"
	"github.com/ensure/ensure/swarm/internal/dockerapi"
)

// ClientConfig says how to reach a daemon. The zero value follows the environment.
type ClientConfig struct {
	_ [0]func()

	// Host is the daemon's address, as in "unix:///var/run/docker.sock" or "tcp://10.0.0.1:2376".
	// Empty follows DOCKER_HOST, DOCKER_TLS, DOCKER_TLS_VERIFY and DOCKER_CERT_PATH, and else means
	// the system's default socket. Docker's contexts are not read.
	Host string

	// TLS secures a TCP connection. It takes the place of the environment's TLS variables.
	TLS *tls.Config

	// Docker is a client from github.com/docker/docker or github.com/moby/moby, whose way of
	// connecting is used instead of Host and TLS. It stays the caller's to close.
	Docker interface {
		Dialer() func(context.Context) (net.Conn, error)
	}
}

// Client talks to one Docker daemon. It is safe for concurrent use.
type Client struct {
	_ [0]func()

	api *dockerapi.Client
}

// NewClient returns a client, without connecting. Its calls use the daemon's own API version, and are
// [ensure.ErrRefused] if that is below 1.40 (Docker 19.03).
func NewClient(config ClientConfig) (*Client, error) {
	api, err := config.connect()
	if err != nil {
		return nil, fault.In("swarm client", fault.New(ensure.ErrInvalid, "%w", err))
	}
	return &Client{api: api}, nil
}

func (config ClientConfig) connect() (*dockerapi.Client, error) {
	switch {
	case config.Docker == nil:
		return dockerapi.Connect(config.Host, config.TLS)
	case config.Host != "" || config.TLS != nil:
		return nil, errors.New("give either Docker, or Host and TLS")
	}
	host := "tcp://docker"
	if named, ok := config.Docker.(interface{ DaemonHost() string }); ok {
		host = named.DaemonHost()
	}
	return dockerapi.ConnectThrough(host, config.Docker.Dialer())
}

// Close closes the client's idle connections. Call it once its calls have returned.
func (c *Client) Close() error {
	if c.usable() {
		c.api.Close()
	}
	return nil
}

func (c *Client) usable() bool { return c != nil && c.api != nil }

// needs refuses the features that the daemon would drop silently. Each is under its lowest API version.
func (c *Client) needs(ctx context.Context, features map[string][]string) error {
	has, err := c.api.Version(ctx)
	if err != nil {
		return err
	}
	var faults fault.List
	for _, version := range slices.Sorted(maps.Keys(features)) {
		if len(features[version]) > 0 && versions.LessThan(has, version) {
			faults.Addf("%s needs API version %s, and the daemon's is %s", strings.Join(features[version], ", "), version, has)
		}
	}
	return faults.Err(ensure.ErrRefused)
}

// at names something of this daemon's in a report.
func (c *Client) at(subject string) string {
	if !c.usable() {
		return subject
	}
	return subject + " at " + strings.TrimPrefix(c.api.Host(), "tcp://")
}

func (c *Client) validate(faults *fault.List, field string) {
	if !c.usable() {
		faults.Addf("%s must come from NewClient", field)
	}
}
