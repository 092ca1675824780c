package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/ecs/ecstest"
	"github.com/ensure/ensure/internal/testbed/environment"
	"github.com/ensure/ensure/openshift/openshifttest"
	"github.com/ensure/ensure/swarm"
	"github.com/ensure/ensure/swarm/swarmtest"
)

// A test that needs a process of its own runs this binary as the command.
func TestMain(m *testing.M) {
	if os.Getenv("RUN_AS_CLI") != "" {
		main()
	}
	m.Run()
}

type servers struct {
	ecs       *ecstest.Server
	swarm     *swarmtest.Server
	openshift *openshifttest.Server
}

// start points the environment at new in-memory servers, and at nothing else.
func start(t *testing.T) servers {
	s := servers{ecstest.NewServer(), swarmtest.NewServer(), openshifttest.NewServer()}
	t.Cleanup(s.ecs.Close)
	t.Cleanup(s.swarm.Close)
	t.Cleanup(s.openshift.Close)
	_, err := swarm.EnsureCluster(t.Context(), s.swarm.Client(), swarm.ClusterSpec{}, nil)
	require.NoError(t, err)

	environment.OnlyAWS(t, s.ecs.URL)
	environment.OnlyDocker(t, s.swarm.URL)
	environment.OnlyKubernetes(t, s.openshift.URL)
	return s
}

func write(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func edited(t *testing.T, oldAndNew ...string) string {
	text, err := os.ReadFile("resources.yaml")
	require.NoError(t, err)
	return write(t, strings.NewReplacer(oldAndNew...).Replace(string(text)))
}

func cli(t *testing.T, wantCode int, args ...string) (stdout, stderr string) {
	t.Helper()
	var out, errs strings.Builder
	require.Equal(t, wantCode, run(t.Context(), args, &out, &errs), "%s\n%s", &out, &errs)
	assert.NotContains(t, out.String()+errs.String(), "-token")
	return out.String(), errs.String()
}

// marks returns the mark of each resource.
func marks(stdout, _ string) string {
	return strings.Join(regexp.MustCompile(`(?m)^[-+~=]`).FindAllString(stdout, -1), "")
}

func TestWholeLife(t *testing.T) {
	start(t)
	wholeLife(t, "resources.yaml", edited(t, "example-token", "another-token"))
}

func wholeLife(t *testing.T, file, rotated string) {
	assert.Equal(t, "++++++", marks(cli(t, exitChanged, "plan", file)))
	assert.Equal(t, "++++++", marks(cli(t, exitChanged, "apply", file)))
	assert.Equal(t, "======", marks(cli(t, exitUnchanged, "apply", file)))

	planned, _ := cli(t, exitChanged, "plan", rotated)
	applied, _ := cli(t, exitChanged, "apply", rotated)
	assert.Equal(t, strings.ReplaceAll(planned, " (dry run)", ""), applied)
	assert.Contains(t, applied, `~ secrets[token].name: "token-v1" -> "token-v2"`)

	removed, refusal := cli(t, exitFailed, "remove", rotated)
	assert.Equal(t, "-", marks(removed, ""), "only the node, which runs nothing")
	assert.Contains(t, refusal, "swarm service api: refused")
	assert.Equal(t, "=-----", marks(cli(t, exitChanged, "remove", rotated, "--force")))
	assert.Equal(t, "======", marks(cli(t, exitUnchanged, "remove", rotated)))
}

func TestNodeThatTheFileDidNotCreateStays(t *testing.T) {
	s := start(t)
	out, _ := cli(t, exitUnchanged, "remove", write(t, "resources: [{openshiftNode: {name: a, mustExist: true}}]"), "--force")
	assert.Contains(t, out, "it stays")
	assert.Empty(t, s.openshift.Calls())
}

func TestJSON(t *testing.T) {
	start(t).swarm.Inject(swarmtest.Fault{Operation: "NetworkCreate", Status: http.StatusForbidden})
	out, _ := cli(t, exitFailed, "--json", "apply", "resources.yaml")
	var got []string
	for line := range strings.Lines(out) {
		var entry struct {
			Result ensure.Report
			Error  string
		}
		require.NoError(t, json.Unmarshal([]byte(line), &entry))
		got = append(got, fmt.Sprint(entry.Result.Action, " ", strings.Contains(entry.Error, "Forbidden")))
	}
	assert.Equal(t, []string{"created false", "created false", " true"}, got)
}

func TestMistakesChangeNothing(t *testing.T) {
	s := start(t)
	for cause, args := range map[string][]string{
		`line 32: resources[4].swarmService: unknown key "replica"`: {"apply", edited(t, "replicas", "replica")},
		`unknown key "swarmVolume"`:                                 {"apply", edited(t, "swarmNetwork", "swarmVolume")},
		"resources[3] must have one kind and its spec, and has 2":   {"apply", edited(t, "- swarmService", "  swarmService")},
		`CPU "four" is not a quantity`:                              {"apply", edited(t, "cpu: 4", "cpu: four")},
		"and has 0":                                                 {"apply", write(t, "resources:\n  - ecsCluster:")},
		"not found: network":                                        {"plan", write(t, "resources: [{swarmService: {name: a, image: a, networks: [{name: absent}]}}]")},
		"absent.yaml":                                               {"apply", "absent.yaml"},
		"wrong arguments":                                           {"destroy", "resources.yaml"},
		"not defined: -forse":                                       {"remove", "resources.yaml", "--forse"},
		"is not a port's":                                           {"wait", "drained", "http"},
		`is not "host:port"`:                                        {"wait", "open", "8080"},
	} {
		_, stderr := cli(t, exitFailed, args...)
		assert.Contains(t, stderr, cause)
	}
	assert.False(t, slices.ContainsFunc(s.ecs.Calls(), func(call ecstest.Call) bool { return call.Write }))
	help, _ := cli(t, exitUnchanged, "--help")
	assert.Equal(t, usage, help)
}

func TestWait(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	address := listener.Addr().String()
	cli(t, exitUnchanged, "wait", "open", address)
	_, stderr := cli(t, exitFailed, "wait", "closed", address, "--timeout", "100ms")
	assert.Contains(t, stderr, address)
	require.NoError(t, listener.Close())
	cli(t, exitUnchanged, "wait", "closed", address)

	log := write(t, "started in 80 ms\n")
	cli(t, exitUnchanged, "wait", "file", log)
	out, _ := cli(t, exitUnchanged, "wait", "file", "--json", "--", log, `-*in (\d+) ms`)
	assert.Contains(t, out, `"groups":["80"]`)
}

func TestOnlyATerminalGetsColour(t *testing.T) {
	var text strings.Builder
	o := newOutput(&text, io.Discard, false)
	report := ensure.Report{Resource: "a", Action: ensure.Updated, Changes: []ensure.Change{{Path: "b", Action: ensure.Removed}}}
	o.report(report, nil)
	o.colour = true
	o.report(report, nil)
	assert.Equal(t, report.Diff()+"\x1b[33m~ a\x1b[0m\n\x1b[31m    - b\x1b[0m\n", text.String())
}
