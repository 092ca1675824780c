package swarm_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/containerd/errdefs"
	"github.com/docker/docker/client"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/testbed/environment"
	"github.com/ensure/ensure/swarm"
	"github.com/ensure/ensure/swarm/swarmtest"
)

// mutualTLS returns a directory as for DOCKER_CERT_PATH, and a config for either side.
func mutualTLS(t *testing.T) (dir string, config *tls.Config) {
	cert, key := newCA(t, year)
	dir = t.TempDir()
	for name, text := range map[string]string{"ca.pem": cert, "cert.pem": cert, "key.pem": key} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	pair, err := tls.X509KeyPair([]byte(cert), []byte(key))
	require.NoError(t, err)
	roots := x509.NewCertPool()
	roots.AddCert(pair.Leaf)
	return dir, &tls.Config{Certificates: []tls.Certificate{pair}, RootCAs: roots, ClientCAs: roots, ClientAuth: tls.RequireAndVerifyClientCert}
}

func dockerClient(t *testing.T, host, certs string) *client.Client {
	options := []client.Opt{client.WithHost(host)}
	if certs != "" {
		options = append(options,
			client.WithTLSClientConfig(filepath.Join(certs, "ca.pem"), filepath.Join(certs, "cert.pem"), filepath.Join(certs, "key.pem")))
	}
	docker, err := client.NewClientWithOpts(options...)
	require.NoError(t, err)
	return docker
}

func labelThrough(t *testing.T, config swarm.ClientConfig, value string) swarm.Cluster {
	t.Helper()
	c, err := swarm.NewClient(config)
	require.NoError(t, err)
	defer func() { require.NoError(t, c.Close()) }()
	result, err := swarm.EnsureCluster(t.Context(), c, swarm.ClusterSpec{Labels: map[string]string{"through": value}}, nil)
	require.NoError(t, err, value)
	_, err = swarm.EnsureService(t.Context(), c, swarm.ServiceSpec{Name: "web", Image: image, Replicas: new(0), Labels: result.Cluster.Labels}, nil)
	require.NoError(t, err, value)
	return result.Cluster
}

func TestConnections(t *testing.T) {
	server := startFakes(t, 1)[0]
	certs, config := mutualTLS(t)
	secure := httptest.NewUnstartedServer(server)
	secure.TLS, secure.Config.ErrorLog = config, log.New(io.Discard, "", 0)
	secure.StartTLS()
	defer secure.Close()
	tlsHost := "tcp://" + secure.Listener.Addr().String()

	socket := filepath.Join(t.TempDir(), "s")
	listener, err := net.Listen("unix", socket)
	require.NoError(t, err)
	local := &httptest.Server{Listener: listener, Config: &http.Server{Handler: server}}
	local.Start()
	defer local.Close()

	environment.OnlyDocker(t, server.URL)
	type environment struct{ host, verify, certPath, configDir string }
	for name, c := range map[string]struct {
		config swarm.ClientConfig
		env    environment
	}{
		"unix":                    {config: swarm.ClientConfig{Host: "unix://" + socket}},
		"tcp":                     {config: swarm.ClientConfig{Host: server.URL}},
		"tls":                     {config: swarm.ClientConfig{Host: tlsHost, TLS: config}},
		"docker":                  {config: swarm.ClientConfig{Docker: dockerClient(t, "unix://"+socket, "")}},
		"docker with tls":         {config: swarm.ClientConfig{Docker: dockerClient(t, tlsHost, certs)}},
		"DOCKER_HOST":             {env: environment{host: server.URL}},
		"DOCKER_CERT_PATH":        {env: environment{host: tlsHost, verify: "1", certPath: certs}},
		"DOCKER_TLS_VERIFY alone": {env: environment{host: tlsHost, verify: "1", configDir: certs}},
		"no TLS on a socket":      {env: environment{host: "unix://" + socket, verify: "1", certPath: certs}},
		"Host ignores variables":  {swarm.ClientConfig{Host: server.URL}, environment{host: tlsHost, verify: "1", certPath: certs}},
	} {
		t.Setenv("DOCKER_HOST", c.env.host)
		t.Setenv("DOCKER_TLS_VERIFY", c.env.verify)
		t.Setenv("DOCKER_CERT_PATH", c.env.certPath)
		t.Setenv("DOCKER_CONFIG", c.env.configDir)
		assert.Equal(t, name, labelThrough(t, c.config, name).Labels["through"])
	}

	stranger, err := swarm.NewClient(swarm.ClientConfig{Host: tlsHost, TLS: &tls.Config{RootCAs: x509.NewCertPool()}})
	require.NoError(t, err)
	_, err = swarm.InspectCluster(t.Context(), stranger)
	require.ErrorContains(t, err, "unknown authority")
}

func TestEnvironmentIsReadAsTheDockerCommandReadsIt(t *testing.T) {
	server := startFakes(t, 1)[0]
	certs, config := mutualTLS(t)
	require.NoError(t, errors.Join(os.Remove(filepath.Join(certs, "cert.pem")), os.Remove(filepath.Join(certs, "key.pem"))))
	secure := httptest.NewUnstartedServer(server)
	secure.TLS = &tls.Config{Certificates: config.Certificates}
	secure.StartTLS()
	defer secure.Close()
	tlsHost := "tcp://" + secure.Listener.Addr().String()

	for name, variables := range map[string]map[string]string{
		"DOCKER_TLS alone": {"DOCKER_HOST": tlsHost, "DOCKER_TLS": "1", "DOCKER_CONFIG": t.TempDir()},
		"only ca.pem":      {"DOCKER_HOST": tlsHost, "DOCKER_TLS_VERIFY": "1", "DOCKER_CERT_PATH": certs},
		"no scheme":        {"DOCKER_HOST": strings.TrimPrefix(server.URL, "tcp://")},
	} {
		t.Run(name, func(t *testing.T) {
			environment.OnlyDocker(t, variables["DOCKER_HOST"])
			for variable, value := range variables {
				t.Setenv(variable, value)
			}
			assert.Equal(t, name, labelThrough(t, swarm.ClientConfig{}, name).Labels["through"])
		})
	}
}

func TestErrorsMatchThoseOfDockersClient(t *testing.T) {
	c := must(swarm.NewClient(swarm.ClientConfig{Host: "unix://" + filepath.Join(t.TempDir(), "none")}))
	_, err := swarm.InspectCluster(t.Context(), c)
	assert.True(t, client.IsErrConnectionFailed(err), err)

	onFakes(t, 1, func(t *testing.T, hosts []*host) {
		hosts[0].fake.Inject(swarmtest.Fault{Operation: "SwarmInspect", Status: http.StatusForbidden})
		_, err := swarm.InspectCluster(t.Context(), hosts[0].client)
		assert.True(t, errdefs.IsPermissionDenied(err), err)
	})
}

func TestBadClientConfig(t *testing.T) {
	t.Setenv("DOCKER_HOST", "tcp://127.0.0.1:1")
	t.Setenv("DOCKER_CERT_PATH", t.TempDir())
	t.Setenv("DOCKER_TLS_VERIFY", "1")
	for text, config := range map[string]swarm.ClientConfig{
		"must begin with":   {Host: "127.0.0.1:2375"},
		"package dockerenv": {Host: "ssh://deploy@example.com"},
		"TLS needs":         {Host: "unix:///nowhere", TLS: &tls.Config{}},
		"give either":       {Host: "tcp://127.0.0.1:1", Docker: dialer(nil)},
		"unable to parse":   {Host: "tcp://"},
		"ca.pem":            {},
	} {
		_, err := swarm.NewClient(config)
		require.ErrorIs(t, err, ensure.ErrInvalid)
		require.ErrorContains(t, err, text)
	}

	for _, c := range []*swarm.Client{nil, {}} {
		_, err := swarm.EnsureCluster(t.Context(), c, swarm.ClusterSpec{}, nil)
		require.ErrorIs(t, err, ensure.ErrInvalid)
		_, err = swarm.InspectCluster(t.Context(), c)
		require.ErrorContains(t, err, "NewClient")
		assert.NoError(t, c.Close())
	}
}

func TestAPIVersion(t *testing.T) {
	onFakes(t, 1, func(t *testing.T, hosts []*host) {
		h := hosts[0]
		h.fake.SetAPIVersion("1.39")
		refused(h, swarm.EnsureCluster, swarm.ClusterSpec{DataPathPort: 7789}, ensure.ErrRefused, "is 1.39, and 1.40")

		for daemon, used := range map[string]string{"1.40": "/v1.40/", "1.57": "/v1.57/"} {
			h.fake.SetAPIVersion(daemon)
			h.client = h.newClient()
			var path string
			h.on("/swarm", func(w http.ResponseWriter, r *http.Request) { path = r.URL.Path; h.daemon.ServeHTTP(w, r) })
			h.ensureCluster(swarm.ClusterSpec{})
			assert.True(t, strings.HasPrefix(path, used), path)
		}
	})
}

func TestStalledNegotiationHoldsNoOtherCall(t *testing.T) {
	onFakes(t, 1, func(t *testing.T, hosts []*host) {
		h := hosts[0]
		h.on("/_ping", func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
		go func() { _, _ = swarm.InspectCluster(t.Context(), h.client) }()
		time.Sleep(time.Second)

		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		start := time.Now()
		_, err := swarm.InspectCluster(ctx, h.client)
		require.ErrorIs(t, err, context.DeadlineExceeded)
		assert.Equal(t, time.Second, time.Since(start), "on the fake clock")
	})
}
