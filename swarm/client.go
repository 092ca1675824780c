package swarm

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"maps"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/docker/docker/api"
	"github.com/docker/docker/api/types/versions"
	"github.com/docker/docker/client"
	"github.com/docker/go-connections/sockets"
	"github.com/docker/go-connections/tlsconfig"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/fault"
)

const minAPIVersion = "1.40"

// ClientConfig says how to reach a daemon. The zero value follows the environment.
type ClientConfig struct {
	_ [0]func()

	// Host is the daemon's address, as in "unix:///var/run/docker.sock" or "tcp://10.0.0.1:2376".
	// Empty follows DOCKER_HOST, DOCKER_TLS_VERIFY and DOCKER_CERT_PATH, and else means the
	// system's default socket. Docker's contexts are not read.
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

	host       string
	secure     bool
	transport  *http.Transport
	negotiated atomic.Pointer[client.Client]
}

// NewClient returns a client, without connecting. Its first call negotiates the API version, and is
// [ensure.ErrRefused] if the daemon's is below 1.40 (Docker 19.03).
func NewClient(config ClientConfig) (*Client, error) {
	const idleConns = 8
	c := &Client{transport: &http.Transport{
		MaxIdleConnsPerHost: idleConns,
		IdleConnTimeout:     30 * time.Second,
		TLSHandshakeTimeout: 10 * time.Second,
	}}
	configure := c.connectDirectly
	if config.Docker != nil {
		configure = c.connectThroughDocker
	}
	if err := configure(config); err != nil {
		return nil, fault.In("swarm client", fault.New(ensure.ErrInvalid, "%w", err))
	}
	return c, nil
}

// Close closes the client's idle connections. Call it once its calls have returned.
func (c *Client) Close() error {
	if c != nil && c.transport != nil {
		c.transport.CloseIdleConnections()
	}
	return nil
}

func (c *Client) connectThroughDocker(config ClientConfig) error {
	if config.Host != "" || config.TLS != nil {
		return errors.New("give either Docker, or Host and TLS")
	}
	c.host = "tcp://docker"
	if named, ok := config.Docker.(interface{ DaemonHost() string }); ok {
		c.host = named.DaemonHost()
	}
	dial := config.Docker.Dialer()
	c.transport.DialContext = func(ctx context.Context, _, _ string) (net.Conn, error) { return dial(ctx) }
	_, err := c.docker("")
	return err
}

func (c *Client) connectDirectly(config ClientConfig) error {
	c.host = cmp.Or(config.Host, os.Getenv(client.EnvOverrideHost), client.DefaultDockerHost)
	scheme, _, _ := strings.Cut(c.host, "://")
	switch {
	case scheme == "ssh":
		return errors.New("an ssh:// host needs a Docker client that can dial it; pass one as Docker")
	case scheme != "unix" && scheme != "tcp" && scheme != "npipe":
		return errors.New(`the host must begin with "unix://", "tcp://" or "npipe://"`)
	case scheme != "tcp" && config.TLS != nil:
		return errors.New(`TLS needs a host that begins with "tcp://"`)
	}
	address, err := client.ParseHostURL(c.host)
	if err != nil {
		return err
	}
	c.transport.TLSClientConfig = config.TLS.Clone()
	if scheme == "tcp" && config.Host == "" && config.TLS == nil {
		if c.transport.TLSClientConfig, err = tlsFromEnvironment(); err != nil {
			return err
		}
	}
	c.secure = c.transport.TLSClientConfig != nil
	return sockets.ConfigureTransport(c.transport, address.Scheme, address.Host)
}

// tlsFromEnvironment returns nil if the environment does not ask for TLS.
func tlsFromEnvironment() (*tls.Config, error) {
	dir, verify := os.Getenv(client.EnvOverrideCertPath), os.Getenv(client.EnvTLSVerify) != ""
	if dir == "" && !verify {
		return nil, nil
	}
	if dir = cmp.Or(dir, os.Getenv("DOCKER_CONFIG")); dir == "" {
		home, err := os.UserHomeDir()
		if err != nil {
			return nil, err
		}
		dir = filepath.Join(home, ".docker")
	}
	return tlsconfig.Client(tlsconfig.Options{
		CAFile:             filepath.Join(dir, "ca.pem"),
		CertFile:           filepath.Join(dir, "cert.pem"),
		KeyFile:            filepath.Join(dir, "key.pem"),
		ExclusiveRootPools: true,
		InsecureSkipVerify: !verify,
	})
}

func (c *Client) docker(version string) (*client.Client, error) {
	return client.NewClientWithOpts(
		client.WithHost(c.host),
		client.WithHTTPClient(&http.Client{Transport: daemonTransport{c.transport}, CheckRedirect: client.CheckRedirect}),
		client.WithScheme(c.scheme()),
		client.WithVersion(version),
	)
}

func (c *Client) scheme() string {
	if c.secure {
		return "https"
	}
	return "http"
}

// api returns Docker's client for the agreed version. That client could negotiate by itself, but
// holds a lock meanwhile, which no context can interrupt.
func (c *Client) api(ctx context.Context) (*client.Client, error) {
	if docker := c.negotiated.Load(); docker != nil {
		return docker, nil
	}
	docker, err := c.docker("")
	if err != nil {
		return nil, err
	}
	ping, err := docker.Ping(ctx)
	switch version := ping.APIVersion; {
	case err != nil:
		return nil, readFailure(err)
	case version == "":
		return nil, readFailure(errors.New("the reply names no API version; is this a Docker daemon?"))
	case versions.LessThan(version, minAPIVersion):
		return nil, fault.New(ensure.ErrRefused,
			"the daemon's API version is %s, and %s (Docker 19.03) or later is needed; upgrade Docker", version, minAPIVersion)
	case versions.LessThan(version, api.DefaultVersion):
		if docker, err = c.docker(version); err != nil {
			return nil, err
		}
	}
	c.negotiated.Store(docker)
	return docker, nil
}

// needs refuses the features that the daemon would drop silently. Each is under its lowest API version.
func (c *Client) needs(ctx context.Context, features map[string][]string) error {
	docker, err := c.api(ctx)
	if err != nil {
		return err
	}
	var faults fault.List
	for _, version := range slices.Sorted(maps.Keys(features)) {
		if len(features[version]) > 0 && versions.LessThan(docker.ClientVersion(), version) {
			faults.Addf("%s needs API version %s, and the daemon's is %s", strings.Join(features[version], ", "), version, docker.ClientVersion())
		}
	}
	return faults.Err(ensure.ErrRefused)
}

// at names something of this daemon's in a report.
func (c *Client) at(subject string) string {
	if c == nil || c.host == "" {
		return subject
	}
	return subject + " at " + strings.TrimPrefix(c.host, "tcp://")
}

func (c *Client) validate(faults *fault.List, field string) {
	if c == nil || c.transport == nil {
		faults.Addf("%s must come from NewClient", field)
	}
}
