package swarm

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"

	"github.com/docker/docker/api/types/versions"

	"github.com/ensure/ensure/internal/converge"
	"github.com/ensure/ensure/internal/errs"
	"github.com/ensure/ensure/swarm/internal/dockerapi"
)

// ClientConfig says how to reach a daemon. The zero value follows the environment.
type ClientConfig struct {
	// Host is the daemon's address, as in "unix:///var/run/docker.sock" or "tcp://10.0.0.1:2376".
	// Empty follows DOCKER_HOST, DOCKER_TLS, DOCKER_TLS_VERIFY and DOCKER_CERT_PATH, and else means
	// the system's default socket. Docker's contexts are not read; package dockerenv reads them.
	// If the docker command would use a context for another daemon, every report has a warning.
	Host string

	// Hosts takes the place of Host. It holds the addresses of several managers of one swarm. The client uses
	// the first that works, and moves on when that manager is away. It never moves to a manager of another swarm.
	// Such a client creates no swarm, and the calls on one daemon's own membership, such as [EnsureLeft], reject it.
	Hosts []string

	// TLS secures a TCP connection. It takes the place of the environment's TLS variables.
	TLS *tls.Config

	// Docker is a client from github.com/docker/docker or github.com/moby/moby, whose way of
	// connecting is used instead of Host, Hosts and TLS. The caller must still close it.
	Docker interface {
		Dialer() func(context.Context) (net.Conn, error)
	}
}

// Client talks to one Docker daemon, or to any of [ClientConfig.Hosts]. It is safe for concurrent use.
type Client struct {
	_ [0]func()

	api      *dockerapi.Client
	hasher   *slowHasher
	warnings []string // for every report
}

// NewClient returns a client, without connecting. Requests use the daemon's own API version. Every call returns
// [ensure.ErrRefused] if that version is below 1.40 (Docker 19.03).
func NewClient(config ClientConfig) (*Client, error) {
	api, err := config.connect()
	if err != nil {
		return nil, errs.About("swarm client", errs.Invalid("", "%w", err))
	}
	c := &Client{api: api, hasher: newSlowHasher()}
	if config.Host == "" && config.Docker == nil && !api.FailsOver() {
		if name := dockerapi.OtherContext(); name != "" {
			c.warnings = []string{fmt.Sprintf("this client talks to %s, but the docker command uses the context %q; "+
				"set Host, or make the client with package dockerenv", api.Host(), name)}
		}
	}
	return c, nil
}

func (config ClientConfig) connect() (*dockerapi.Client, error) {
	switch {
	case config.Hosts != nil && len(config.Hosts) == 0:
		return nil, errors.New("hosts: is empty; give the managers' addresses, or nil to follow the environment")
	case config.Hosts != nil && (config.Host != "" || config.Docker != nil):
		return nil, errors.New("give only one of Host, Hosts and Docker")
	case config.Hosts != nil:
		return dockerapi.ConnectAny(config.Hosts, config.TLS)
	case config.Docker == nil:
		return dockerapi.Connect(config.Host, config.TLS)
	case config.Host != "" || config.TLS != nil:
		return nil, errors.New("give either Docker, or Host and TLS")
	}
	// Nothing tells which daemon an unnamed dialer reaches, so its client shares plans with no other client.
	host, id := "tcp://docker", dockerapi.ServerID(rand.Text())
	if named, ok := config.Docker.(interface{ DaemonHost() string }); ok {
		host, id = named.DaemonHost(), dockerapi.ServerID(named.DaemonHost())
	}
	// Package swarmtest gives unrelated daemons the same host.
	if fake, ok := config.Docker.(interface{ ServerID() dockerapi.ServerID }); ok {
		id = fake.ServerID()
	}
	return dockerapi.ConnectThrough(host, id, config.Docker.Dialer())
}

// Close closes the client's idle connections. Call it after all calls that use the client have returned.
func (c *Client) Close() error {
	if c.usable() {
		c.api.Close()
	}
	return nil
}

func (c *Client) usable() bool { return c != nil && c.api != nil }

// requireAPI refuses the fields that the daemon would drop silently. features lists them by the API version that they need.
func (c *Client) requireAPI(ctx context.Context, features map[string][]string) error {
	has, err := c.api.Version(ctx)
	if err != nil {
		return err
	}
	var problems errs.Problems
	for _, version := range slices.Sorted(maps.Keys(features)) {
		for _, field := range features[version] {
			if versions.LessThan(has, version) {
				problems.Add(field, "needs API version %s, and the daemon's is %s", version, has)
			}
		}
	}
	return problems.ErrAs(errs.Refused)
}

// address names the daemon in reports. It is empty for an invalid client.
func (c *Client) address() string {
	if !c.usable() {
		return ""
	}
	return strings.ReplaceAll(c.api.Host(), "tcp://", "")
}

// call describes a call to the engine.
func (c *Client) call(kind, name string) converge.Call {
	call := converge.Call{Kind: kind, Name: name}
	if c.usable() {
		call.ServerWarnings = func() []string { return c.warnings }
	}
	return call
}

// daemonCall describes a call whose subject has no name but the daemon's address.
func (c *Client) daemonCall(kind string) converge.Call {
	call := c.call(kind, c.address())
	if c.usable() {
		call.Label = kind + " at " + c.address()
	}
	return call
}

func (c *Client) validate(problems *errs.Problems, field string) {
	if !c.usable() {
		problems.Add(field, "must come from NewClient")
	}
}

// validateDaemon is validate for a call that changes the daemon's own place in a swarm.
func (c *Client) validateDaemon(problems *errs.Problems) {
	if c.validate(problems, "client"); c.usable() && c.api.FailsOver() {
		problems.Add("client", "has Hosts, and this call is on one daemon; use a client whose Host is that daemon")
	}
}
