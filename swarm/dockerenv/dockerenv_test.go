package dockerenv_test

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/testbed/environment"
	"github.com/ensure/ensure/swarm"
	"github.com/ensure/ensure/swarm/dockerenv"
	"github.com/ensure/ensure/swarm/swarmtest"
)

// TestMain lets the test's own binary stand in for `docker system dial-stdio`.
func TestMain(m *testing.M) {
	if address := os.Getenv("DIAL_STDIO"); address != "" {
		conn, err := net.Dial("tcp", address)
		if err != nil {
			log.Fatal(err)
		}
		go func() { _, _ = io.Copy(conn, os.Stdin) }()
		_, _ = io.Copy(os.Stdout, conn)
		return
	}
	goleak.VerifyTestMain(m)
}

// home is a configuration directory of the test's own, and the only place where programs are found.
type home struct {
	*testing.T
	dir string
}

func newHome(t *testing.T) home {
	environment.OnlyDocker(t, "")
	h := home{t, os.Getenv("DOCKER_CONFIG")}
	t.Setenv("PATH", h.dir)
	return h
}

func (h home) write(name, content string) {
	path := filepath.Join(h.dir, name)
	require.NoError(h, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(h, os.WriteFile(path, []byte(content), 0o700))
}

func (h home) addContext(name, host string, tlsFiles map[string]string) {
	id := fmt.Sprintf("%x", sha256.Sum256([]byte(name)))
	h.write("contexts/meta/"+id+"/meta.json", fmt.Sprintf(`{"Name": %q, "Metadata": {}, "Endpoints": {"docker": {"Host": %q}}}`, name, host))
	for file, content := range tlsFiles {
		h.write("contexts/tls/"+id+"/docker/"+file, content)
	}
}

func (h home) newDaemon() *swarmtest.Server {
	server := swarmtest.NewServer()
	h.Cleanup(server.Close)
	return server
}

// reach returns the name that a client has for its daemon.
func (h home) reach(config dockerenv.Config) (string, error) {
	client, err := dockerenv.NewClient(config)
	if err != nil {
		return "", err
	}
	defer func() { require.NoError(h, client.Close()) }()
	result, err := swarm.EnsureCluster(h.Context(), client, swarm.ClusterSpec{}, &ensure.Options{RetryTimeout: -1})
	assert.Empty(h, result.Warnings)
	return result.ResourceName, err
}

func TestContextIsChosenAsTheDockerCommandDoes(t *testing.T) {
	h := newHome(t)
	daemons := map[string]*swarmtest.Server{"current": h.newDaemon(), "variable": h.newDaemon(), "host": h.newDaemon(), "named": h.newDaemon()}
	for name, daemon := range daemons {
		h.addContext(name, daemon.URL, nil)
	}
	reaches := func(want string, config dockerenv.Config) {
		t.Helper()
		name, err := h.reach(config)
		require.NoError(t, err)
		assert.Equal(t, daemons[want].URL, "tcp://"+name, want)
	}
	h.write("config.json", `{"currentContext": "current"}`)
	reaches("current", dockerenv.Config{})
	t.Setenv("DOCKER_CONTEXT", "variable")
	reaches("variable", dockerenv.Config{})
	t.Setenv("DOCKER_HOST", daemons["host"].URL)
	reaches("host", dockerenv.Config{})
	reaches("host", dockerenv.Config{Context: "default"})
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	reaches("named", dockerenv.Config{Context: "named", Dir: h.dir})

	_, err := h.reach(dockerenv.Config{Context: "nmaed", Dir: h.dir})
	require.ErrorIs(t, err, ensure.ErrNotFound)
	require.ErrorContains(t, err, `["current" "default" "host" "named" "variable"]`)
}

func TestContextWithTLS(t *testing.T) {
	h := newHome(t)
	server := httptest.NewUnstartedServer(h.newDaemon())
	server.TLS, server.Config.ErrorLog = &tls.Config{ClientAuth: tls.RequireAnyClientCert}, log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	keyDER, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	require.NoError(t, err)
	cert := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	key := string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}))

	for want, files := range map[string]map[string]string{
		"":                          {"ca.pem": cert, "cert.pem": cert, "key.pem": key},
		"unknown authority":         {"cert.pem": cert, "key.pem": key},
		"ca.pem has no certificate": {"ca.pem": "junk"},
		"cert.pem and key.pem":      {"ca.pem": cert, "cert.pem": cert},
	} {
		h.addContext("tls"+want, "tcp://"+server.Listener.Addr().String(), files)
		if _, err := h.reach(dockerenv.Config{Context: "tls" + want}); want == "" {
			require.NoError(t, err)
		} else {
			require.ErrorContains(t, err, want)
		}
	}
}

func TestDamagedConfiguration(t *testing.T) {
	h := newHome(t)
	h.addContext("empty", "", nil)
	h.addContext("password", "ssh://deploy:hunter2@manager", nil)
	h.addContext("port", "ssh://deploy:hunter2@manager:x", nil)
	h.write("config.json", "{")
	for name, want := range map[string]string{"": "config.json", "empty": "names no Docker host", "password": "password", "port": "must have the form"} {
		_, err := dockerenv.NewClient(dockerenv.Config{Context: name})
		require.ErrorIs(t, err, ensure.ErrInvalid)
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

// fakeSSH installs a script as ssh, and returns a function that lists the arguments of its runs.
func (h home) fakeSSH(script string) func() []string {
	runs := filepath.Join(h.dir, "runs")
	h.write("ssh", "#!/bin/sh\necho \"$*\" >>'"+runs+"'\n"+script)
	return func() []string {
		text, _ := os.ReadFile(runs)
		return strings.Split(strings.TrimSpace(string(text)), "\n")
	}
}

const denied = "echo 'deploy@manager.example: Permission denied (publickey).' >&2; exit 255"

func TestSSH(t *testing.T) {
	h := newHome(t)
	self, err := os.Executable()
	require.NoError(t, err)
	working := "DIAL_STDIO=" + strings.TrimPrefix(h.newDaemon().URL, "tcp://") + " exec '" + self + "'"
	runs := h.fakeSSH(working)
	t.Setenv("DOCKER_HOST", "ssh://deploy@manager.example:2222")
	client, err := dockerenv.NewClient(dockerenv.Config{})
	require.NoError(t, err)
	defer func() { require.NoError(t, client.Close()) }()

	result, err := swarm.EnsureCluster(t.Context(), client, swarm.ClusterSpec{}, nil)
	require.NoError(t, err)
	assert.Equal(t, "swarm cluster at ssh://deploy@manager.example:2222", result.Resource)
	assert.Regexp(t, `^-l deploy -p 2222 .* -- manager.example docker system dial-stdio$`, runs()[0])

	// After a login has worked, a host that is away is retried, and a denial is not.
	for script, attempts := range map[string]int{"echo 'Connection refused' >&2; exit 255": 5, denied: 1} {
		h.fakeSSH(working)
		_, err = swarm.ListNodes(t.Context(), client)
		require.NoError(t, err)
		require.NoError(t, client.Close())
		before := len(h.fakeSSH(script)())
		_, err = swarm.ListNodes(t.Context(), client)
		require.ErrorContains(t, err, "ssh://deploy@manager.example:2222")
		assert.Len(t, runs(), before+attempts)
	}
}

func TestFailedLoginIsTriedOnce(t *testing.T) {
	h := newHome(t)
	runs := h.fakeSSH(denied)
	h.addContext("prod", "ssh://deploy@manager.example", nil)
	client, err := dockerenv.NewClient(dockerenv.Config{Context: "prod"})
	require.NoError(t, err)
	var calls sync.WaitGroup
	for range 8 {
		calls.Go(func() {
			_, err := swarm.EnsureNetwork(t.Context(), client, swarm.NetworkSpec{Name: "net"}, &ensure.Options{RetryTimeout: time.Minute})
			assert.Regexp(t, `Docker daemon at ssh://deploy@manager.example: the login failed: .*Permission denied`, err)
		})
	}
	calls.Wait()
	assert.Len(t, runs(), 1)
}

func TestSSHThatHangsEndsWithTheContext(t *testing.T) {
	h := newHome(t)
	h.fakeSSH("exec /bin/sleep 600")
	t.Setenv("DOCKER_HOST", "ssh://manager.example")
	client, err := dockerenv.NewClient(dockerenv.Config{})
	require.NoError(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	_, err = swarm.ListNodes(ctx, client)
	require.ErrorIs(t, err, context.DeadlineExceeded)
	require.NoError(t, client.Close())
}

func TestRegistryAuth(t *testing.T) {
	h := newHome(t)
	login := func(image string) string {
		auth, err := dockerenv.RegistryAuth(t.Context(), dockerenv.Config{}, image)
		if err != nil {
			return err.Error()
		}
		return auth.Username + ":" + auth.Password.Reveal() + ":" + auth.IdentityToken.Reveal()
	}
	none, err := dockerenv.RegistryAuth(t.Context(), dockerenv.Config{}, "nginx")
	require.NoError(t, err)
	assert.Zero(t, none)

	h.write("docker-credential-test", `#!/bin/sh
read -r registry
case $registry in
helped.example) echo '{"Username": "robot", "Secret": "from the helper"}' ;;
token.example) echo '{"Username": "<token>", "Secret": "a token"}' ;;
locked.example) echo '{"Username": "robot", "Secret": "hunter2"}'; echo 'the keychain is locked' >&2; exit 1 ;;
*) echo 'credentials not found in native keychain'; exit 1 ;;
esac`)
	h.write("config.json", `{
		"auths": {"https://index.docker.io/v1/": {"auth": "aHViOnB3"}, "https://old.example/v1/": {"auth": "b2xkOnB3"}, "helped.example": {"auth": "b2xkOnB3"}},
		"credHelpers": {"helped.example": "test", "token.example": "test", "locked.example": "test", "unknown.example": "test", "absent.example": "absent"}}`)
	for image, want := range map[string]string{
		"nginx": "hub:pw:", "index.docker.io/team/app:1": "hub:pw:", "old.example/app": "old:pw:", "old.example:5000/app": "::",
		"helped.example/app": "robot:from the helper:", "token.example/app": "::a token", "unknown.example/app": "::",
	} {
		assert.Equal(t, want, login(image), image)
	}
	assert.Contains(t, login("locked.example/app"), "the keychain is locked")
	assert.NotContains(t, login("locked.example/app"), "hunter2")
	assert.Contains(t, login("absent.example/app"), "docker-credential-absent")
	assert.Contains(t, login("UPPER"), "invalid: image")

	h.write("config.json", `{"credsStore": "test"}`)
	assert.Equal(t, "robot:from the helper:", login("helped.example/app"))
	t.Setenv("DOCKER_AUTH_CONFIG", `{"auths": {"helped.example": {"auth": "Y2k6cHc="}}}`)
	assert.Equal(t, "ci:pw:", login("helped.example/app"))
	assert.Equal(t, "::a token", login("token.example/app"))
	t.Setenv("DOCKER_AUTH_CONFIG", "hunter2")
	assert.Contains(t, login("nginx"), "DOCKER_AUTH_CONFIG must be JSON")
}

// The call's context has ended, so that nothing reaches the default socket.
func TestPlainClientWarnsOfAnotherContext(t *testing.T) {
	h := newHome(t)
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	warnings := func(config swarm.ClientConfig) string {
		client, err := swarm.NewClient(config)
		require.NoError(t, err)
		result, err := swarm.EnsureNetwork(ended, client, swarm.NetworkSpec{Name: "net"}, nil)
		require.ErrorIs(t, err, context.Canceled)
		return strings.Join(result.Warnings, "\n")
	}
	assert.Empty(t, warnings(swarm.ClientConfig{}))
	h.addContext("prod", "ssh://manager.example", nil)
	h.addContext("local", "unix:///var/run/docker.sock", nil)
	h.write("config.json", `{"currentContext": "prod"}`)
	assert.Contains(t, warnings(swarm.ClientConfig{}), `the docker command uses the context "prod"`)
	assert.Empty(t, warnings(swarm.ClientConfig{Host: "tcp://127.0.0.1:1"}))
	for _, same := range []string{"local", "default"} {
		t.Setenv("DOCKER_CONTEXT", same)
		assert.Empty(t, warnings(swarm.ClientConfig{}))
	}
	t.Setenv("DOCKER_CONTEXT", "prod")
	t.Setenv("DOCKER_HOST", "tcp://127.0.0.1:1")
	assert.Empty(t, warnings(swarm.ClientConfig{}))
}
