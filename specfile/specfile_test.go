package specfile_test

import (
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/ecs"
	"github.com/ensure/ensure/openshift"
	"github.com/ensure/ensure/specfile"
	"github.com/ensure/ensure/swarm"
	"github.com/ensure/ensure/waitfor"
)

type file struct {
	Deploy  *ecs.DeploySpec
	Cluster *ecs.ClusterSpec
	Swarm   *swarm.ClusterSpec
	Join    *swarm.JoinSpec
	Service *swarm.ServiceSpec
	Secret  *swarm.SecretSpec
	Config  *swarm.ConfigSpec
	Node    *openshift.NodeSpec
	Wait    *waitfor.Options
	Drained *waitfor.Drained

	Small   int8
	Count   uint16
	ByIndex map[int]string
	Nested  *file
	Pattern *regexp.Regexp
	Wrapped struct{ *regexp.Regexp }
	Levels  map[level]float64
	Hidden  string                  `json:"-"`
	Twins   struct{ ID, Id string } //nolint:revive // the clash is the point
	Refs    map[string]string
}

type level string

func (l *level) UnmarshalText(text []byte) error {
	if len(text) == 0 {
		return errors.New("a level needs a name")
	}
	*l = level(strings.ToUpper(string(text)))
	return nil
}

const everyKind = `
service:
  name: web
  env: {VERSION: 1.10, DEBUG: no}
  args: []
  init: yes
  stop_grace_period: 1m30s
  limits: {cpus: 0.5, memory: 8589934592}
  secrets: [{name: key, mode: 0440, uid: 1000}, {name: other, mode: 0o400}]
secret: {data: 007}
config:
  data: |
    héllo
node: {hostIP: 192.0.2.1, cpu: 4, taints: [{key: gpu, effect: NoSchedule}]}
drained: {port: 80, states: [ESTABLISHED]}
count: 65535
pattern: a+
levels: {info: 1e20}
Refs: {Ref: main}
`

func TestEachKindOfValue(t *testing.T) {
	want := file{
		Service: &swarm.ServiceSpec{
			Name: "web", Env: map[string]string{"VERSION": "1.10", "DEBUG": "no"}, Args: []string{}, Init: new(true), StopGracePeriod: new(90 * time.Second),
			Limits:  swarm.Limits{CPUs: new(0.5), Memory: new(int64(8 << 30))},
			Secrets: []swarm.File{{Name: "key", Mode: fs.FileMode(0o440), UID: "1000"}, {Name: "other", Mode: 0o400}},
		},
		Secret:  &swarm.SecretSpec{Data: ensure.NewSecret("007")},
		Config:  &swarm.ConfigSpec{Data: []byte("héllo\n")},
		Node:    &openshift.NodeSpec{HostIP: "192.0.2.1", CPU: "4", Taints: []corev1.Taint{{Key: "gpu", Effect: corev1.TaintEffectNoSchedule}}},
		Drained: &waitfor.Drained{Port: 80, States: []waitfor.TCPState{waitfor.Established}},
		Count:   65535,
		Pattern: regexp.MustCompile("a+"),
		Levels:  map[level]float64{"INFO": 1e20},
		Refs:    map[string]string{"Ref": "main"},
	}
	for _, text := range []string{everyKind, "\ufeff" + strings.ReplaceAll(everyKind, "\n", "\r\n")} {
		got, err := specfile.Parse[file]([]byte(text))
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
}

func TestECSSpecsAreReadAsTheirOwnParsersDo(t *testing.T) {
	const (
		definition = `{family: web, launch_type: FARGATE, volumes: [], containerDefinitions: [{name: web}], tags: [{key: a, value: b}]}`
		service    = `{serviceName: web, loadBalancers: [], network_configuration: {subnets: [a], assign_public_ip: yes}}`
	)
	got, err := specfile.Parse[file]([]byte(`{deploy: {taskDefinition: ` + definition + `, service: ` + service + `}, cluster: {capacityProviders: []}}`))
	require.NoError(t, err)

	wantDefinition, err := ecs.ParseTaskDefinition([]byte(definition))
	require.NoError(t, err)
	wantService, err := ecs.ParseService([]byte(service))
	require.NoError(t, err)
	assert.Equal(t, &ecs.DeploySpec{TaskDefinition: wantDefinition, Service: wantService}, got.Deploy)
	assert.Equal(t, []string{}, got.Cluster.CapacityProviders, "a task definition's way with empty lists must end with it")
}

func TestMergedKeysAreOverriddenInAnySpelling(t *testing.T) {
	for text, want := range map[string]string{
		"{<<: {stopSignal: HUP}, stop_signal: INT}":        "INT",
		"{<<: {stopSignal: HUP}, stop_signal: null}":       "",
		"{<<: [{stopSignal: HUP}, {stop_signal: INT}]}":    "HUP",
		"{<<: {<<: {stopSignal: HUP}, stop_signal: null}}": "",
		"{<<: {stop_signal: null, stopSignal: HUP}}":       "HUP",
	} {
		got, err := specfile.Parse[swarm.ServiceSpec]([]byte(text))
		require.NoError(t, err, text)
		assert.Equal(t, swarm.ServiceSpec{StopSignal: want}, got, text)
	}
}

func badFiles() map[string]string {
	return map[string]string{
		"":                                  "the file is empty",
		"[a]":                               "expected a mapping, found a list",
		"service:\n  name: a\n  replica: 2": `service: line 3: unknown key "replica"; the nearest known key is "replicas"`,
		"service: {name: a, Name: b}":       `"Name" repeats "name"`,
		"service: {<<: {name: a, Name: b}}": `"Name" repeats "name"`,
		"```yaml\ncount: 1\n```":            "remove the ``` lines",
		"count:\u00a01\nsmall: 1":           "no-break space",
		"wrapped: a+":                       "comes from an embedded pointer",
		`levels: {"": 1}`:                   "a level needs a name",
		"deploy: {service: {deploymentConfiguration: {alarms: {<<: {enable: true}, Enable: null}}}}": "enable is required",
		"service: {stopGracePeriod: 30}":         `"30" is not a duration with a unit`,
		"service: {secrets: [{mode: 440}]}":      `secrets[0].mode: line 1: "440" is not a mode in octal`,
		"service: {secrets: [{mode: 0999}]}":     "is not a mode in octal",
		"service: {limits: {memory: 64M}}":       `"64M" is not a number`,
		"service: {limits: {memory: 1e16}}":      "out of range",
		"service: {limits: {cpus: .inf}}":        "is not a number",
		"service: {replicas: 2147483648}":        "out of range",
		"service: {replicas: 1.5}":               "not a whole number",
		"service: {env: {PASSWORD: [hunter2]}}":  "env[PASSWORD]: line 1: expected a single value",
		"secret: {data: (sensitive)}":            "secret.data: line 1: (sensitive) marks a withheld secret",
		"secret: {data: {value: hunter2}}":       "expected a single value",
		"join: {manager: {}}":                    "a swarm.Client cannot be set from a file",
		"wait: {abort: {path: a}}":               "a waitfor.Condition cannot be set from a file",
		"wait: {onAttempt: a}":                   "a func(waitfor.Result) cannot be set from a file",
		"byIndex: {1: a}":                        "a map[int]string cannot be set from a file",
		"count: 0644":                            "could be meant as octal",
		"count: 0x1p4":                           "is not a number",
		"levels: {a: 1e999}":                     "out of range",
		"hidden: a":                              `unknown key "hidden"`,
		"twins: {ID: a}":                         "fits several fields",
		"levels: {info: 1, INFO: 2}":             `"INFO" repeats an earlier key`,
		"small: 128":                             "out of range",
		"count: -1":                              "out of range",
		"{small: a, count: b}":                   `"a" is not a number; count: line 1: "b" is not a number`,
		"cluster: {containerDefinitions: []}":    "unknown key",
		"deploy: {service: {services: [a]}}":     "expected a mapping",
		"deploy:\n  service:\n    state: absent": "deploy.service.state: line 3: only present",

		"deploy: {service: {deploymentConfiguration: {deploymentCircuitBreaker: {rollback: true}}}}": "enable is required",
		strings.Repeat("{nested: ", 40) + "{}" + strings.Repeat("}", 40):                             "nested deeper than the limit",
	}
}

func TestBadFiles(t *testing.T) {
	for text, cause := range badFiles() {
		got, err := specfile.Parse[file]([]byte(text))
		require.ErrorIs(t, err, ensure.ErrInvalid, text)
		require.ErrorContains(t, err, cause)
		require.NotEmpty(t, problemsOf(t, err), text)
		assert.NotContains(t, err.Error(), "hunter2")
		assert.Zero(t, got)
	}
}

func problemsOf(t *testing.T, err error) []ensure.Problem {
	t.Helper()
	var invalid *ensure.InvalidError
	require.ErrorAs(t, err, &invalid)
	return invalid.Problems
}

func TestProblemsNameTheFieldAndTheLine(t *testing.T) {
	_, err := specfile.Parse[file]([]byte("service:\n  env: {A: []}\n  secrets: [{}, 1]\nsmall: 128"))
	assert.Equal(t, []ensure.Problem{
		{Field: "service.env[A]", Message: "line 2: expected a single value, found a list"},
		{Field: "service.secrets[1]", Message: "line 3: expected a mapping, found a single value"},
		{Field: "small", Message: "line 4: 128 is out of range"},
	}, problemsOf(t, err))
}

func TestProblemsPastTheHundredthAreOnlyCounted(t *testing.T) {
	var unknownKeys strings.Builder
	for i := range 50_000 {
		fmt.Fprintf(&unknownKeys, "k%d: 1\n", i)
	}
	for _, text := range []string{unknownKeys.String(), "service: {secrets: [" + strings.Repeat("1,", 50_000) + "]}"} {
		_, err := specfile.Parse[file]([]byte(text))
		problems := problemsOf(t, err)
		require.Len(t, problems, 101)
		assert.Equal(t, ensure.Problem{Message: "and 49900 more"}, problems[100])
		assert.Equal(t, 25, strings.Count(err.Error(), "line "))
		assert.ErrorContains(t, err, "; and 49975 more")
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(everyKind))
	f.Add([]byte(`{"deploy": {"taskDefinition": {"containers": [{"cpu": "1"}]}, "timeout": "1m"}, "node": {"taints": [{"timeAdded": "2026-01-01T00:00:00Z"}]}}`))
	for text := range badFiles() {
		f.Add([]byte(text))
	}
	for text := range badVariableFiles() {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, opts := range []*specfile.Options{nil, with(map[string]string{"SECRET": secretValue, "EMPTY": ""})} {
			if _, err := specfile.ParseWith[file](data, opts); err != nil {
				require.NotEmpty(t, problemsOf(t, err))
				require.False(t, strings.ContainsFunc(err.Error(), unicode.IsControl), "%q", err)
				require.NotContains(t, err.Error(), secretValue)
			}
		}
	})
}
