package stack_test

import (
	"context"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/diff"
	"github.com/ensure/ensure/internal/fake"
	"github.com/ensure/ensure/swarm"
	"github.com/ensure/ensure/swarm/stack"
	"github.com/ensure/ensure/swarm/swarmtest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	image       = "localhost:1/app:1"
	absentImage = "localhost:1/absent:1"
)

var (
	dryRun         = &ensure.Options{DryRun: true}
	fingerprintKey = ensure.NewSecret("a key for these tests")
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// files is a directory of files by their names.
type files map[string]string

// write returns a source for the file stack.yml, in a new directory, with no variables.
func (f files) write(tb testing.TB) stack.Source {
	dir := tb.TempDir()
	for name, content := range f {
		require.NoError(tb, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		require.NoError(tb, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	return stack.Source{Name: "shop", Files: []string{filepath.Join(dir, "stack.yml")}, Env: map[string]string{}}
}

func (f files) load(tb testing.TB) stack.Spec {
	tb.Helper()
	spec, err := stack.Load(tb.Context(), f.write(tb))
	require.NoError(tb, err)
	spec.FingerprintKey = fingerprintKey
	return spec
}

// manager is a swarm's manager, with a client whose requests are counted.
type manager struct {
	t      *testing.T
	client *swarm.Client
	daemon http.Handler
	fake   *swarmtest.Server // nil on a real daemon

	mu       sync.Mutex
	requests []string
}

type dialer func(context.Context) (net.Conn, error)

func (d dialer) Dialer() func(context.Context) (net.Conn, error) { return d }

func newManager(t *testing.T, daemon http.Handler) *manager {
	m := &manager{t: t, daemon: daemon}
	pipes := &fake.Pipes{Handler: m}
	t.Cleanup(pipes.Close)
	m.client = must(swarm.NewClient(swarm.ClientConfig{Docker: dialer(pipes.Dial)}))
	must(swarm.EnsureCluster(t.Context(), m.client, swarm.ClusterSpec{}, nil))
	return m
}

func (m *manager) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	_, path, _ := strings.Cut(r.URL.Path[1:], "/")
	m.mu.Lock()
	m.requests = append(m.requests, r.Method+" /"+path)
	m.mu.Unlock()
	m.daemon.ServeHTTP(w, r)
}

// sent returns the requests that act makes.
func (m *manager) sent(act func()) []string {
	m.mu.Lock()
	before := len(m.requests)
	m.mu.Unlock()
	act()
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.requests[before:]
}

func (m *manager) writes() (count int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, request := range m.requests {
		if !strings.HasPrefix(request, "GET") {
			count++
		}
	}
	return count
}

// onRealSwarm is set under the build tag integration.
var onRealSwarm func(t *testing.T, nodes int) *manager

// everywhere runs a test on the fake, and on a swarm of real daemons if there are any.
func everywhere(t *testing.T, nodes int, test func(*testing.T, *manager)) {
	t.Parallel()
	t.Run("fake", func(t *testing.T) { onFake(t, test) })
	if onRealSwarm != nil {
		t.Run("real", func(t *testing.T) { test(t, onRealSwarm(t, nodes)) })
	}
}

// onFake runs a test on a fake clock, so that retries and waits take no time.
func onFake(t *testing.T, test func(*testing.T, *manager)) {
	server := swarmtest.NewServer()
	defer server.Close()
	synctest.Test(t, func(t *testing.T) { test(t, fakeManager(t, server)) })
}

func fakeManager(t *testing.T, server *swarmtest.Server) *manager {
	server.FailImage(absentImage, "No such image: "+absentImage)
	m := newManager(t, server)
	m.fake = server
	return m
}

// once ensures a stack as a dry run and then for real. Both must report the action and the same changes.
func (m *manager) once(spec stack.Spec, want ensure.Action) stack.Result {
	m.t.Helper()
	before := m.writes()
	plan, err := stack.Ensure(m.t.Context(), m.client, spec, dryRun)
	require.NoError(m.t, err)
	require.Equal(m.t, before, m.writes(), "a dry run wrote")
	result, err := stack.Ensure(m.t.Context(), m.client, spec, nil)
	require.NoError(m.t, err)
	require.Equal(m.t, want, result.Action, result.Diff())
	assert.Equal(m.t, want, plan.Action)
	assert.Equal(m.t, result.Changes, plan.Changes)
	assert.Equal(m.t, result.Restarted, plan.Restarted)
	assert.Equal(m.t, result.Changed(), m.writes() > before, "writes must go with a change")
	return result
}

// twice is once, and then requires that the call changes nothing more.
func (m *manager) twice(spec stack.Spec, want ensure.Action) stack.Result {
	m.t.Helper()
	result := m.once(spec, want)
	m.once(spec, ensure.Unchanged)
	return result
}

// refused requires the same error of a dry run and a real run, and no write.
func (m *manager) refused(spec stack.Spec, kind error, text string) {
	m.t.Helper()
	before := m.writes()
	for _, opts := range []*ensure.Options{dryRun, nil} {
		_, err := stack.Ensure(m.t.Context(), m.client, spec, opts)
		require.ErrorIs(m.t, err, kind)
		require.ErrorContains(m.t, err, text)
	}
	require.Equal(m.t, before, m.writes(), "a refused call wrote")
}

// names lists the swarm's services, secrets, configs and networks, except ingress.
func (m *manager) names() string {
	var names []string
	for _, service := range must(swarm.ListServices(m.t.Context(), m.client)) {
		names = append(names, service.Name)
	}
	for _, list := range []func(context.Context, *swarm.Client, ...string) ([]swarm.Object, error){swarm.ListSecrets, swarm.ListConfigs, swarm.ListNetworks} {
		for _, object := range must(list(m.t.Context(), m.client)) {
			if object.Name != "ingress" {
				names = append(names, object.Name)
			}
		}
	}
	return strings.Join(names, " ")
}

// running returns the IDs of a service's running tasks.
func (m *manager) running(service string) (ids []string) {
	for _, task := range must(swarm.ListTasks(m.t.Context(), m.client, swarm.TaskFilter{Service: service})) {
		if task.State == "running" && task.DesiredState == "running" {
			ids = append(ids, task.ID)
		}
	}
	return ids
}

func paths(result stack.Result) []string { return diff.Paths(result.Changes) }

// quick starts a Compose file, and defines the anchors of a service that is judged within seconds.
const quick = `
x-policy: &policy {monitor: 2s, parallelism: 0, failure_action: rollback}
x-deploy: &deploy {update_config: *policy, rollback_config: {monitor: 2s, parallelism: 0}, restart_policy: {delay: 100ms}}
x-app: &app {image: "` + image + `", deploy: *deploy}
`

// shop has running tasks, and every kind of object.
func shop() files {
	return files{"page.txt": "one", "password.txt": "hunter2", "stack.yml": quick + `
services:
  db:
    <<: *app
    secrets: [password]
    networks: [back]
    environment: {PASSWORD: hunter2}
  web:
    <<: *app
    hostname: front
    configs: [page]
    networks: [default, back]
    deploy: {<<: *deploy, replicas: 3}
networks: {back: }
secrets: {password: {file: password.txt}}
configs: {page: {file: page.txt}}
`}
}

// with returns the files with one text of stack.yml replaced.
func (f files) with(old, replacement string) files {
	if !strings.Contains(f["stack.yml"], old) {
		panic("no " + old)
	}
	return diff.Overlay(f, files{"stack.yml": strings.Replace(f["stack.yml"], old, replacement, 1)})
}
