package dockerapi

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/docker/docker/client"
	"github.com/docker/go-connections/sockets"
	"github.com/docker/go-connections/tlsconfig"
)

// Connect returns a client for a host, without sending a request. An empty host follows the
// environment, as the docker command does.
func Connect(host string, config *tls.Config) (*Client, error) {
	fromEnvironment := host == ""
	if fromEnvironment {
		if host = cmp.Or(os.Getenv(client.EnvOverrideHost), client.DefaultDockerHost); !strings.ContainsAny(host, `/\`) {
			host = "tcp://" + withDefaultPort(host)
		}
	}
	scheme, _, _ := strings.Cut(host, "://")
	switch {
	case scheme == "ssh":
		return nil, errors.New("an ssh:// host needs package dockerenv, or Docker set to a client that can dial it")
	case scheme != "unix" && scheme != "tcp" && scheme != "npipe":
		return nil, errors.New(`the host must begin with "unix://", "tcp://" or "npipe://"`)
	case scheme != "tcp" && config != nil:
		return nil, errors.New(`TLS needs a host that begins with "tcp://"`)
	}
	address, err := client.ParseHostURL(host)
	if err != nil {
		return nil, err
	}
	transport := &http.Transport{TLSClientConfig: config.Clone()}
	if scheme == "tcp" && fromEnvironment && config == nil {
		if transport.TLSClientConfig, err = tlsFromEnvironment(); err != nil {
			return nil, err
		}
	}
	if err := sockets.ConfigureTransport(transport, address.Scheme, address.Host); err != nil {
		return nil, err
	}
	return newClient(host, ServerID(host), address, transport), nil
}

func withDefaultPort(host string) string {
	if _, _, err := net.SplitHostPort(host); err != nil {
		return host + ":2375"
	}
	return host
}

// ConnectThrough returns a client that gets its connections from dial. The host only names the daemon.
func ConnectThrough(host string, id ServerID, dial func(context.Context) (net.Conn, error)) (*Client, error) {
	address, err := client.ParseHostURL(host)
	if err != nil {
		return nil, err
	}
	return newClient(host, id, address, &http.Transport{
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) { return dial(ctx) },
	}), nil
}

func newClient(host string, id ServerID, address *url.URL, transport *http.Transport) *Client {
	c := &Client{host: host, id: id, base: url.URL{Scheme: "http", Host: client.DummyHost}}
	if address.Scheme == "tcp" {
		c.base.Host, c.base.Path = address.Host, strings.TrimSuffix(address.Path, "/")
	}
	if transport.TLSClientConfig != nil {
		c.base.Scheme = "https"
	}

	const idleConns = 8
	transport.MaxIdleConnsPerHost, transport.IdleConnTimeout, transport.TLSHandshakeTimeout = idleConns, 30*time.Second, 10*time.Second
	dial := transport.DialContext
	transport.DialContext = func(ctx context.Context, network, addr string) (net.Conn, error) {
		conn, err := dial(ctx, network, addr)
		if err != nil {
			return nil, &dialError{host, err}
		}
		return conn, nil
	}
	c.pooled, c.unpooled = transport, transport.Clone()
	c.unpooled.DisableKeepAlives = true
	return c
}

// tlsFromEnvironment returns nil if the environment does not ask for TLS.
func tlsFromEnvironment() (*tls.Config, error) {
	dir, verify := os.Getenv(client.EnvOverrideCertPath), os.Getenv(client.EnvTLSVerify) != ""
	if dir == "" && !verify && os.Getenv("DOCKER_TLS") == "" {
		return nil, nil
	}
	if dir == "" {
		var err error
		if dir, err = configDir(); err != nil {
			return nil, err
		}
	}
	options := tlsconfig.Options{CAFile: filepath.Join(dir, "ca.pem"), ExclusiveRootPools: true, InsecureSkipVerify: !verify}
	// A daemon need not ask for a client certificate. Half of a pair is a mistake, which loading reports.
	if cert, key := filepath.Join(dir, "cert.pem"), filepath.Join(dir, "key.pem"); !missing(cert) || !missing(key) {
		options.CertFile, options.KeyFile = cert, key
	}
	return tlsconfig.Client(options)
}

func missing(path string) bool {
	_, err := os.Stat(path) //nolint:gosec // the user names the folder of certificates
	return errors.Is(err, fs.ErrNotExist)
}
