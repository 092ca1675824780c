package specfile_test

import (
	"math"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"
	"pgregory.net/rapid"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/testbed/property"
	"github.com/ensure/ensure/openshift"
	"github.com/ensure/ensure/specfile"
	"github.com/ensure/ensure/swarm"
)

func readsBack[T any](t require.TestingT, value T) string {
	text, err := specfile.Marshal(value)
	require.NoError(t, err)
	parsed, err := specfile.Parse[T](text)
	require.NoError(t, err, "%s", text)
	require.Equal(t, value, parsed, "%s", text)
	return string(text)
}

func TestMarshalIsTidyAndKeepsNilApartFromEmpty(t *testing.T) {
	assert.Equal(t, `service:
  name: web
  command: []
  args: [serve, --port, "80"]
  env:
    DEBUG: "no"
    EMPTY: ""
    VERSION: "1.10"
  init: false
  stopGracePeriod: 1h30m
  replicas: 0
  limits:
    pids: 10
  sysctls: {}
config:
  data: |
    one
      two
node: {}
pattern: "^a+$"
`, readsBack(t, file{
		Service: &swarm.ServiceSpec{
			Name: "web", Command: []string{}, Args: []string{"serve", "--port", "80"}, Env: map[string]string{"VERSION": "1.10", "DEBUG": "no", "EMPTY": ""},
			Init: new(false), StopGracePeriod: new(90 * time.Minute), Replicas: new(0), Limits: swarm.Limits{PIDs: new(int64(10))}, Sysctls: map[string]string{},
		},
		Config: &swarm.ConfigSpec{Data: []byte("one\n  two\n")}, Node: &openshift.NodeSpec{}, Pattern: regexp.MustCompile("^a+$"),
	}))
	readsBack(t, swarm.ClusterSpec{})
	readsBack(t, []swarm.NetworkSpec{{Name: "a", IPv6: new(true)}, {}})
}

func TestAnyTextReadsBack(t *testing.T) {
	pieces := []string{"a", "Z", "0", "1.5", " ", "\n", "\t", "\r", "#", ":", "-", "*", "&", "!", "<<", "~", "null", "yes", "{", "]", ",", `"`, "'", `\`, "é", "\x00", "\u0085", "\ufeff", "---", "|", "%", "@", "=", "/"}
	text := rapid.Map(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 5), func(parts []string) string { return strings.Join(parts, "") })
	property.Check(t, func(t *rapid.T) {
		spec := swarm.ServiceSpec{
			Name: text.Draw(t, "name"), Args: rapid.SliceOfN(text, 1, 20).Draw(t, "args"), Env: rapid.MapOfN(text, text, 1, 20).Draw(t, "env"),
			StopGracePeriod: new(time.Duration(rapid.Int64().Draw(t, "period"))), Limits: swarm.Limits{CPUs: new(rapid.Float64().Draw(t, "cpus"))},
		}
		var seenByOthers struct{ Args []any }
		require.NoError(t, yaml.Unmarshal([]byte(readsBack(t, spec)), &seenByOthers))
		for i, arg := range seenByOthers.Args {
			assert.Equal(t, spec.Args[i], arg, "another reader of YAML must see text too")
		}
	})
}

func TestMarshalRefusesWhatWouldNotReadBack(t *testing.T) {
	cycle := &file{}
	cycle.Nested = cycle
	for want, value := range map[string]file{
		"secret.data: a secret is never written": {Secret: &swarm.SecretSpec{Data: ensure.NewSecret("hunter2")}},
		"config.data: is not UTF-8":              {Config: &swarm.ConfigSpec{Data: []byte("\xff")}},
		"byIndex: a map[int]string cannot":       {ByIndex: map[int]string{1: "a"}},
		"has UnmarshalText and no MarshalText":   {Levels: map[level]float64{"A": 1}},
		"nested deeper":                          *cycle,
		"limits.cpus: line 3:":                   {Service: &swarm.ServiceSpec{Limits: swarm.Limits{CPUs: new(math.NaN())}}},
		"the limit is 1 MiB":                     {Refs: map[string]string{"a": strings.Repeat("a", 1<<20)}},
	} {
		text, err := specfile.Marshal(value)
		require.ErrorIs(t, err, ensure.ErrInvalid, want)
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "hunter2")
		assert.Nil(t, text)
	}
}
