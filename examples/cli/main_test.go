package main

import (
	"encoding/json"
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
	"github.com/ensure/ensure/batch"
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
	return strings.Join(regexp.MustCompile(`(?m)^[-+~=x?]`).FindAllString(stdout, -1), "")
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
	assert.Equal(t, strings.Replace(planned, "Plan: 1 to create, 1 to update", "Applied: 1 created, 1 updated", 1), applied)
	assert.Contains(t, applied, `~ secrets[token].name: "token-v1" -> "token-v2"`)

	removed, refusal := cli(t, exitFailed, "remove", rotated)
	assert.Equal(t, "-x??x?", marks(removed, ""), "only the node, which runs nothing")
	assert.Contains(t, refusal, "swarm service api: refused")
	assert.Equal(t, "=-----", marks(cli(t, exitChanged, "remove", rotated, "--force")))
	assert.Equal(t, "======", marks(cli(t, exitUnchanged, "remove", rotated)))
}

func TestStack(t *testing.T) {
	start(t)
	t.Setenv("DOCKER_AUTH_CONFIG", `{"auths": {"https://index.docker.io/v1/": {"auth": "Y2k6cHc="}}}`)
	planned, _ := cli(t, exitChanged, "plan", "stacks.yaml")
	assert.Contains(t, planned, "+ services[shop_web].registryAuth: (sensitive)")
	cli(t, exitChanged, "apply", "stacks.yaml")
	cli(t, exitUnchanged, "apply", "stacks.yaml")

	t.Setenv("HTTPD_TAG", "2.5")
	applied, _ := cli(t, exitChanged, "apply", "stacks.yaml")
	assert.Contains(t, applied, `~ services[shop_web].image: "httpd:2.4" -> "httpd:2.5"`)
	cli(t, exitFailed, "remove", "stacks.yaml")
	assert.Equal(t, "-", marks(cli(t, exitChanged, "remove", "stacks.yaml", "--force")))
}

func TestNodeThatTheFileDidNotCreateStays(t *testing.T) {
	s := start(t)
	out, _ := cli(t, exitUnchanged, "remove", write(t, "resources: [{openshiftNode: {name: a, mustExist: true}}]"), "--force")
	assert.Contains(t, out, "the node stays")
	assert.Empty(t, s.openshift.Calls())
}

func TestJSON(t *testing.T) {
	start(t).swarm.Inject(swarmtest.Fault{Operation: "NetworkCreate", Status: http.StatusForbidden})
	out, _ := cli(t, exitFailed, "--json", "apply", "resources.yaml")
	var summary batch.Summary
	require.NoError(t, json.Unmarshal([]byte(out), &summary))
	assert.Equal(t, ensure.Created, summary.Outcomes[0].Report.Action)
	require.ErrorContains(t, summary.Outcomes[2].Err, "Forbidden")
	assert.Contains(t, summary.Outcomes[3].Skipped, "swarm network backend")
}

func TestOnlyTheReviewedPlanIsApplied(t *testing.T) {
	s := start(t)
	t.Setenv("REVIEW_KEY", "a key for this test")
	comment, _ := cli(t, exitChanged, "plan", "--markdown", "resources.yaml")
	assert.Contains(t, comment, "**Plan: 6 to create.**\n\n```diff\n+ ecs cluster prod\n")
	fingerprint := regexp.MustCompile(`[0-9a-f]{64}`).FindString(comment)

	for _, args := range [][]string{{fingerprint, edited(t, "example-token", "another-token")}, {"", "resources.yaml"}} {
		_, refusal := cli(t, exitFailed, "apply", "--reviewed", args[0], args[1])
		assert.Contains(t, refusal, "not the one that was reviewed")
	}
	assert.False(t, slices.ContainsFunc(s.ecs.Calls(), func(call ecstest.Call) bool { return call.Write }))
	assert.Equal(t, "++++++", marks(cli(t, exitChanged, "apply", "--reviewed", fingerprint, "resources.yaml")))
}

func TestMistakesChangeNothing(t *testing.T) {
	s := start(t)
	for cause, args := range map[string][]string{
		`resources[4].swarmService: line 33: unknown key "replica"`: {"apply", edited(t, "replicas", "replica")},
		`unknown key "swarmVolume"`:                                 {"apply", edited(t, "swarmNetwork", "swarmVolume")},
		"resources[3] must have one kind and its spec, and has 2":   {"apply", edited(t, "- swarmService", "  swarmService")},
		`.cpu: "four" is not a quantity`:                            {"apply", edited(t, "cpu: 4", "cpu: four")},
		"and has 0":                                                 {"apply", write(t, "resources:\n  - ecsCluster:")},
		"not found: swarm network absent":                           {"plan", edited(t, "[{name: backend}]", "[{name: absent}]")},
		"needs the $REVIEW_KEY":                                     {"apply", "resources.yaml", "--reviewed", "a"},
		"absent.compose.yaml":                                       {"apply", edited(t, "  - swarmNetwork:", "  - swarmStack: {name: a, files: [absent.compose.yaml]}\n  - swarmNetwork:")},
		"absent.yaml":                                               {"apply", "absent.yaml"},
		"wrong arguments":                                           {"destroy", "resources.yaml"},
		"not defined: -forse":                                       {"remove", "resources.yaml", "--forse"},
		"invalid: port":                                             {"wait", "drained", "http"},
		`address: must be "host:port"`:                              {"wait", "open", "8080"},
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

func TestProgressIsOneLineOnATerminal(t *testing.T) {
	for columns, want := range map[int]string{
		0:  "[1/2] \"a\" finished \n[1/2] \"b\" waiting (2/3) two tasks run\n",
		26: "\r\x1b[K[1/2] \"a\" finished \r\x1b[K[1/2] \"b\" waiting (2/3) t",
	} {
		var text strings.Builder
		show := progress(&text, columns)
		show(ensure.Event{Kind: ensure.EventFinished, Call: "a", Done: 1, Total: 2})
		show(ensure.Event{Kind: ensure.EventWaiting, Call: "b", Status: "two tasks run", Done: 2, Total: 3})
		assert.Equal(t, want, text.String())
	}
}

func TestColours(t *testing.T) {
	report := ensure.Report{Resource: "a", Action: ensure.Updated, Changes: []ensure.Change{{Path: "b", Action: ensure.Removed}}}
	assert.Equal(t, "\x1b[33m~ a\x1b[0m\n\x1b[31m    - b\x1b[0m\n", coloured(report.Diff()))
}
