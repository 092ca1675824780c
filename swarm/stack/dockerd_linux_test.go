//go:build integration

package stack_test

import (
	"encoding/json"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"testing"

	engine "github.com/docker/docker/api/types/swarm"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/testbed/dockerd"
	"github.com/ensure/ensure/swarm"
	"github.com/ensure/ensure/swarm/stack"
)

func init() {
	onRealSwarm = func(t *testing.T, nodes int) *manager { return realSwarm(t, nodes).manager }
}

// realManager also runs the docker command.
type realManager struct {
	*manager
	*dockerd.Daemon
}

func realSwarm(t *testing.T, nodes int) realManager {
	network := dockerd.NewNetwork(t)
	first := network.Start(t, "node-1")
	first.LoadImage()
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: "docker"})
	proxy.Transport, proxy.ErrorLog = &http.Transport{DialContext: first.Dial, DisableKeepAlives: true}, log.New(io.Discard, "", 0)
	m := newManager(t, proxy)
	for i := 2; i <= nodes; i++ {
		worker := network.Start(t, "node-"+strconv.Itoa(i))
		worker.LoadImage()
		client := must(swarm.NewClient(swarm.ClientConfig{Host: "unix://" + worker.Socket}))
		must(swarm.EnsureJoined(t.Context(), client, swarm.JoinSpec{Manager: m.client}, nil))
		require.NoError(t, client.Close())
	}
	return realManager{m, first}
}

func (m realManager) deploy(source stack.Source) {
	args := []string{"stack", "deploy", "--detach", "--resolve-image", "never"}
	for _, file := range source.Files {
		args = append(args, "--compose-file", file)
	}
	m.CLIWith(source.Env, append(args, source.Name)...)
}

// templates returns the task template of each service, of which any change restarts the tasks.
func (m realManager) templates() map[string]engine.TaskSpec {
	reply := httptest.NewRecorder()
	m.daemon.ServeHTTP(reply, httptest.NewRequest(http.MethodGet, "/services", nil))
	var services []engine.Service
	require.NoError(m.t, json.Unmarshal(reply.Body.Bytes(), &services))
	templates := map[string]engine.TaskSpec{}
	for _, service := range services {
		templates[service.Spec.Name] = service.Spec.TaskTemplate
	}
	return templates
}

// agreesWithTheDockerCommand requires that a stack which the command has deployed is adopted with no write, and
// that the command can list and remove the stack once Ensure has created it.
func (m realManager) agreesWithTheDockerCommand(source stack.Source) {
	m.t.Helper()
	spec, err := stack.Load(m.t.Context(), source)
	require.NoError(m.t, err)
	spec.NoWait, spec.Prune, spec.FingerprintKey = true, true, fingerprintKey
	remove := func() {
		must(stack.Remove(m.t.Context(), m.client, stack.Removal{Name: source.Name, Force: true}, nil))
	}

	outside := m.names()
	m.deploy(source)
	theirs := m.names()
	m.once(spec, ensure.Unchanged)
	remove()
	require.Equal(m.t, outside, m.names())

	m.twice(spec, ensure.Created)
	assert.Equal(m.t, theirs, m.names())
	assert.Equal(m.t, source.Name+" "+strconv.Itoa(len(spec.Services)), m.CLI("stack", "ls", "--format", "{{.Name}} {{.Services}}"))
	m.CLI("stack", "rm", source.Name)
	// A task that was starting can make its node list a deleted network again, until the task has ended.
	remove() // which waits for the tasks
	remove() // which waits for the networks that the tasks have left
	require.Equal(m.t, outside, m.names())
}

func TestEveryKeyAndTheMergeAgreeWithTheDockerCommand(t *testing.T) {
	t.Parallel()
	m := realSwarm(t, 1)
	for _, name := range []string{"licence-2026", "vault"} {
		must(swarm.EnsureSecret(t.Context(), m.client, swarm.SecretSpec{Name: name, Data: ensure.NewSecret("a"), FingerprintKey: fingerprintKey}, nil))
	}
	m.agreesWithTheDockerCommand(everyKey)
	_, source := layered()
	for _, source := range []stack.Source{source(t), emptied(t), oddVariables(t)} {
		m.agreesWithTheDockerCommand(source)
	}
}

func TestGeneratedFilesAgreeWithTheDockerCommand(t *testing.T) {
	t.Parallel()
	m := realSwarm(t, 1)
	for seed := range 60 {
		f := rapid.Custom(generatedStack).Example(seed)
		source, _ := f.loadGenerated(t)
		t.Logf("seed %d:\n%s", seed, f["stack.yml"])
		m.agreesWithTheDockerCommand(source)
	}
}

// The docker command returns while the tasks are stopping, and until they have the daemon lists the deleted network.
func TestDeployRightAfterTheDockerCommandHasRemovedTheStack(t *testing.T) {
	t.Parallel()
	m := realSwarm(t, 1)
	spec := files{"stack.yml": quick + "services: {web: {<<: *app, command: linger, stop_grace_period: 4s}}"}.load(t)
	m.once(spec, ensure.Created)
	m.CLI("stack", "rm", "shop")
	result, err := stack.Ensure(t.Context(), m.client, spec, nil)
	require.NoError(t, err)
	assert.Contains(t, paths(result), "networks[shop_default].driver")
	assert.Len(t, m.running("shop_web"), 1)
}

func TestDockerCommandRestartsNothingOfAStackThatEnsureMade(t *testing.T) {
	t.Parallel()
	m := realSwarm(t, 1)
	source := shop().write(t)
	m.once(must(stack.Load(t.Context(), source)), ensure.Created)
	assert.Len(t, strings.Fields(m.CLI("stack", "ps", "--quiet", "shop")), 4)
	before := m.templates()
	m.deploy(source)
	assert.Equal(t, before, m.templates())
}

// generation returns files of which each differs from the last in a network, a secret, a config and two services.
func generation(n int) files {
	return files{"data": strconv.Itoa(n), "stack.yml": strings.ReplaceAll(quick+`
services:
  web: {<<: *app, secrets: [key], configs: [page], deploy: {<<: *deploy, replicas: 3}}
  extra-N: {<<: *app, networks: [net-N], depends_on: [web]}
networks: {net-N: }
secrets: {key: {file: data}}
configs: {page: {file: data}}
`, "-N", "-"+strconv.Itoa(n))}
}

func deployGeneration(t *testing.T, client *swarm.Client, n int) (stack.Result, error) {
	spec := generation(n).load(t)
	spec.Prune = true
	return stack.Ensure(t.Context(), client, spec, nil)
}

func TestRerunConvergesAfterAKillAtEachWrite(t *testing.T) {
	if host := os.Getenv("VICTIM_HOST"); host != "" {
		_, err := deployGeneration(t, must(swarm.NewClient(swarm.ClientConfig{Host: host})), must(strconv.Atoi(os.Getenv("VICTIM_GENERATION"))))
		t.Fatal("the victim was not killed; its error: ", err)
	}
	t.Parallel()
	m := realSwarm(t, 3)
	must(deployGeneration(t, m.client, 0))
	before := m.writes()
	must(deployGeneration(t, m.client, 1))
	const writes = 9
	require.GreaterOrEqual(t, m.writes()-before, writes)

	for n := 2; n < 2+writes; n++ {
		victim := exec.CommandContext(t.Context(), must(os.Executable()), "-test.run", "^"+t.Name()+"$")
		var mu sync.Mutex
		left := n - 1
		// The daemon carries out the fatal write, and the victim never learns of it.
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			mu.Lock()
			defer mu.Unlock()
			if left > 0 && r.Method != http.MethodGet {
				if left--; left == 0 {
					m.daemon.ServeHTTP(httptest.NewRecorder(), r)
					_ = victim.Process.Kill()
				}
			}
			if left > 0 {
				m.daemon.ServeHTTP(w, r)
			}
		}))
		victim.Env = append(os.Environ(), "TMPDIR="+t.TempDir(), "VICTIM_HOST=tcp://"+server.Listener.Addr().String(), "VICTIM_GENERATION="+strconv.Itoa(n))
		mu.Lock()
		require.NoError(t, victim.Start())
		mu.Unlock()
		require.EqualError(t, victim.Wait(), "signal: killed")
		server.Close()

		_, err := deployGeneration(t, m.client, n)
		require.NoError(t, err, "after write %d", n-1)
		assert.Regexp(t, `^shop_extra-`+strconv.Itoa(n)+` shop_web shop_key-v\d+ shop_page-v\d+ shop_default shop_net-`+strconv.Itoa(n)+`$`, m.names())
		assert.Len(t, m.running("shop_web"), 3)
		again := must(deployGeneration(t, m.client, n))
		assert.Equal(t, ensure.Unchanged, again.Action, again.Diff())
	}
}
