package specfile_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/testbed/property"
	"github.com/ensure/ensure/specfile"
	"github.com/ensure/ensure/swarm"
)

func with(variables map[string]string) *specfile.Options {
	return &specfile.Options{Variables: func(name string) (string, bool) {
		value, set := variables[name]
		return value, set
	}}
}

func TestVariableSyntax(t *testing.T) {
	opts := with(map[string]string{"A": "a", "_b2": "b", "EMPTY": ""})
	for text, want := range map[string]string{
		"${A}":                     "a",
		"<${A}${_b2}>":             "<ab>",
		"${EMPTY}":                 "",
		"${A:-x} ${A-x}":           "a a",
		"${EMPTY:-x}|${EMPTY-x}":   "x|",
		"${UNSET:-x} ${UNSET-x}":   "x x",
		"${UNSET:-}${UNSET-}":      "",
		"${UNSET:--a:-b $A}":       "-a:-b $A",
		"$${A} $${ $$${A}":         "${A} ${ $${A}",
		"$A $$ $(date) $ {A} a$ }": "$A $$ $(date) $ {A} a$ }",
		"${DOLLAR:-$}${A}":         "$a",
	} {
		for _, data := range []string{"name: " + text + " # ${UNSET}", "name: '" + text + "'", `{"name": "` + text + `"}`} {
			got, err := specfile.ParseWith[swarm.ServiceSpec]([]byte(data), opts)
			require.NoError(t, err, data)
			assert.Equal(t, want, got.Name, data)

			for _, plain := range []*specfile.Options{nil, {MaxMiB: 2}} {
				got, err = specfile.ParseWith[swarm.ServiceSpec]([]byte(data), plain)
				require.NoError(t, err, data)
				assert.Equal(t, text, got.Name, "without Variables, nothing is replaced")
			}
		}
	}
}

func TestVariablesFillTypedFields(t *testing.T) {
	got, err := specfile.ParseWith[file]([]byte(`
service: {replicas: "${N}", init: "${ON}", stopGracePeriod: "${N}s", env: {"$${N}": "${N}"}}
secret:
  data: ${N}`), with(map[string]string{"N": "3", "ON": "yes"}))
	require.NoError(t, err)
	assert.Equal(t, file{
		Service: &swarm.ServiceSpec{Replicas: new(3), Init: new(true), StopGracePeriod: new(3 * time.Second), Env: map[string]string{"${N}": "3"}},
		Secret:  &swarm.SecretSpec{Data: ensure.NewSecret("3")},
	}, got)
}

func TestAVariableIsLookedUpOnce(t *testing.T) {
	var names []string
	_, err := specfile.ParseWith[[]string]([]byte(`[&a "${A}", *a, "${B-x}${A}${B-y}"]`), &specfile.Options{
		Variables: func(name string) (string, bool) {
			names = append(names, name)
			return "", name == "A"
		},
	})
	require.NoError(t, err)
	assert.Equal(t, []string{"A", "B"}, names)
}

func trickyText() *rapid.Generator[string] {
	pieces := []string{"a", "1", " ", "\n", "\r", ": ", " #", "- ", "*alias", "&a", "!", "<<", "null", "~", "{", "}", "]", ",", `"`, "'", `\`, "é", "\x00", "---", "$", "${", "$${", "${V}", "${OTHER}"}
	return rapid.Map(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 6), func(parts []string) string { return strings.Join(parts, "") })
}

func TestAnyValueStaysOneValue(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		value := rapid.OneOf(trickyText(), rapid.String()).Draw(t, "value")
		want := swarm.ServiceSpec{Name: value, Args: []string{value, "<" + value + value + ">"}, Env: map[string]string{"A": value}}
		for _, data := range []string{
			"name: &alias ${V}\nargs:\n  - *alias\n  - |-\n    <${V}${V}>\nenv: {A: '${V}'}",
			`{"name": "${V}", "args": ["${V-x}", "<${V}${V}>"], "env": {"A": "${V}"}}`,
		} {
			got, err := specfile.ParseWith[swarm.ServiceSpec]([]byte(data), with(map[string]string{"V": value, "OTHER": "other"}))
			require.NoError(t, err)
			require.Equal(t, want, got)
		}
	})
}

func TestMarshalWithEscapesAnyText(t *testing.T) {
	opts, text := with(map[string]string{"V": "replaced"}), trickyText()
	property.Check(t, func(t *rapid.T) {
		want := swarm.ServiceSpec{Args: rapid.SliceOfN(text, 1, 10).Draw(t, "args"), Env: rapid.MapOfN(text, text, 1, 10).Draw(t, "env")}
		want.Env["${{"] = "$${{"
		data, err := specfile.MarshalWith(want, opts)
		require.NoError(t, err)
		got, err := specfile.ParseWith[swarm.ServiceSpec](data, opts)
		require.NoError(t, err)
		require.Equal(t, want, got)
	})
}

func TestUnsetVariablesAreReportedTogether(t *testing.T) {
	_, err := specfile.ParseWith[file]([]byte(`service:
  image: ${REGISTRY}/web:${TAG}
  replicas: ${REPLICAS}
  args:
    - |
      echo $PORT ${A:-a}
      echo ${HOME}
`+strings.Repeat("    - ${TAG}\n", 200)+`  name: ${LAST}
small: 128`), with(nil))
	const advice = " is not set; set it, give it a default, or write $${ for a literal ${"
	require.ErrorIs(t, err, ensure.ErrInvalid)
	assert.Equal(t, []ensure.Problem{
		{Message: "line 2: the variable REGISTRY" + advice},
		{Message: "line 2: the variable TAG" + advice},
		{Message: "line 3: the variable REPLICAS" + advice},
		{Message: "line 7: the variable HOME" + advice},
		{Message: "line 208: the variable LAST" + advice},
		{Field: "small", Message: "line 209: 128 is out of range"},
	}, problemsOf(t, err))
}

// secretValue is wrong for every type but a string, and is in no file.
const secretValue = "(hunter2-of-a-variable"

func badVariableFiles() map[string]string {
	const malformed = "line 1: ${ must start ${NAME}, ${NAME:-default} or ${NAME-default}, with no braces in the default; write $${ for a literal ${"
	return map[string]string{
		"count: ${":                  malformed,
		"count: ${}":                 malformed,
		"count: ${1}":                malformed,
		"count: ${ EMPTY }":          malformed,
		"count: ${EMPTY:?hunter2}":   malformed,
		"count: ${EMPTY:-a #b}":      malformed,
		"count: ${EMPTY:-${SECRET}}": malformed,
		"count: ${EMPTY:-{}}":        malformed,
		"count: ${{ github.sha }}":   malformed,

		"refs:\n  ${SECRET}: a":     "line 2: a key cannot hold a variable",
		"refs: {a: ${SECRET}}":      "a value with a variable needs quotes",
		"refs: [a,\n  b:${SECRET}]": "a value with a variable needs quotes",
		`{"count": ${SECRET}}`:      "a variable needs quotes, even for a number",
		"refs: ${SECRET}":           "expected a mapping, found a single value",

		"count: ${SECRET}":                             `count: line 1: the value of "${SECRET}" is not a number`,
		"count: ${EMPTY}":                              `the value of "${EMPTY}" is not a number`,
		"pattern: ${SECRET}":                           `the value of "${SECRET}" is not a valid regexp.Regexp`,
		"service: {init: '${SECRET}'}":                 "is not true or false",
		"service: {stopGracePeriod: '${SECRET}'}":      "is not a duration",
		"service: {secrets: [{mode: '${SECRET}'}]}":    "is not a mode",
		inService("{key: &k '${SECRET}'}, {key: *k}"):  `the tag "${SECRET}" is repeated`,
		inService("{key: '${SECRET}', value: [a, b]}"): `the tag "${SECRET}" must have a single value`,
	}
}

func inService(tags string) string { return "deploy: {service: {tags: [" + tags + "]}}" }

func TestBadVariableFiles(t *testing.T) {
	for text, cause := range badVariableFiles() {
		got, err := specfile.ParseWith[file]([]byte(text), with(map[string]string{"SECRET": secretValue, "EMPTY": ""}))
		require.ErrorIs(t, err, ensure.ErrInvalid, text)
		require.ErrorContains(t, err, cause, text)
		assert.Len(t, problemsOf(t, err), 1, text)
		assert.NotContains(t, err.Error(), "hunter2")
		assert.Zero(t, got)
	}
}

func TestAWrongNumberFromAVariableIsNotQuoted(t *testing.T) {
	for _, value := range []string{"987654", "0987", "9.87"} {
		_, err := specfile.ParseWith[file]([]byte("count: ${PIN}"), with(map[string]string{"PIN": value}))
		require.ErrorContains(t, err, `the value of "${PIN}"`)
		assert.NotContains(t, err.Error(), value)
	}
}

func TestQuotedVariablesGetNoAdviceAboutQuotes(t *testing.T) {
	_, err := specfile.ParseWith[file]([]byte(`refs: {a: "${A}" b: c}`), with(nil))
	require.ErrorContains(t, err, "not valid YAML")
	assert.NotContains(t, err.Error(), "quotes")
}
