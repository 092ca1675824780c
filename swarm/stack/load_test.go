package stack_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/specfile"
	"github.com/ensure/ensure/swarm"
	"github.com/ensure/ensure/swarm/stack"
)

// loaded returns the spec of the source, and its warnings without the files' directory.
func loaded(t *testing.T, source stack.Source) (stack.Spec, string) {
	t.Helper()
	spec, err := stack.Load(t.Context(), source)
	require.NoError(t, err)
	return spec, strings.ReplaceAll(strings.Join(spec.Warnings, "\n"), filepath.Dir(source.Files[0])+string(filepath.Separator), "")
}

// brief writes a service without what every service of a stack has.
func brief(service swarm.ServiceSpec) string {
	delete(service.Labels, "com.docker.stack.namespace")
	delete(service.Labels, "com.docker.stack.image")
	delete(service.ContainerLabels, "com.docker.stack.namespace")
	service.Exact = false
	return strings.NewReplacer("labels: {}\n", "", "containerLabels: {}\n", "").Replace(string(must(specfile.Marshal(service))))
}

var everyKey = stack.Source{Name: "shop", Files: []string{"testdata/every/stack.yml"}, Env: map[string]string{"TAG": "2", "PASSED": "on", "HOME": "/home/deploy"}}

func TestEveryKeyThatSwarmHonours(t *testing.T) {
	t.Parallel()
	spec, warnings := loaded(t, everyKey)
	require.Len(t, spec.Secrets, 1)
	assert.Equal(t, "hunter2\n", spec.Secrets[0].Data.Reveal())
	spec.Secrets[0].Data, spec.Warnings = ensure.Secret{}, strings.Split(warnings, "\n")

	text := bytes.ReplaceAll(must(specfile.Marshal(spec)), []byte(must(filepath.Abs("testdata/every"))), []byte("/DIR"))
	assert.Equal(t, string(must(os.ReadFile("testdata/every/spec.yml"))), string(text))
}

func TestWhatOnlyTheSpecificationAllows(t *testing.T) {
	t.Parallel()
	source := files{
		"common/base.yml": "services: {base: {image: app, volumes: ['./data:/data'], env_file: base.env, user: base}}", "common/base.env": "A=base",
		"db/stack.yml": "{name: other, services: {db: {image: db, secrets: [key]}}, secrets: {key: {environment: KEY}}}",
		"stack.yml": `
name: shop
include: [db/stack.yml]
services:
  web:
    extends: {file: common/base.yml, service: base}
    user: web
    depends_on: {db: {condition: service_healthy, restart: true}, debug: {required: false}}
    env_file: [{path: absent.env, required: false}]
    configs: [inline]
  worker: {extends: web, mem_limit: 1g, cpus: 0.5, scale: 2, group_add: [audio], dns_opt: [ndots:1], environment: {DEBUG: true}}
  debug: {image: app, profiles: [debug]}
configs: {inline: {content: "level=${LEVEL:-${DEFAULT_LEVEL}}"}}
`}.write(t)
	source.Name, source.Env = "", map[string]string{"KEY": "hunter2", "DEFAULT_LEVEL": "info"}
	spec, warnings := loaded(t, source)
	assert.Equal(t, `services.debug: stack.yml:12: is left out, since none of its profiles is active
services.web.depends_on.db.restart: stack.yml:8: has no effect in a Swarm stack, and is ignored`, warnings)
	assert.Equal(t, map[string][]string{"shop_web": {"shop_db"}, "shop_worker": {"shop_db"}}, spec.DependsOn)
	assert.Equal(t, []string{"hunter2", "level=info"}, []string{spec.Secrets[0].Data.Reveal(), string(spec.Configs[0].Data)})
	require.Len(t, spec.Services, 3)
	assert.Equal(t, `name: shop_worker
image: app
env:
  A: base
  DEBUG: "true"
user: web
groups: [audio]
mounts:
  - type: bind
    source: DIR/common/data
    target: /data
configs:
  - name: shop_inline
    target: inline
networks:
  - name: shop_default
    aliases: [worker]
dns:
  options: ['ndots:1']
replicas: 2
limits:
  cpus: 0.5
  memory: 1073741824
`, strings.ReplaceAll(brief(spec.Services[2]), filepath.Dir(source.Files[0]), "DIR"))

	source.Profiles = []string{"debug"}
	spec, _ = loaded(t, source)
	assert.Equal(t, []string{"shop_db", "shop_debug"}, spec.DependsOn["shop_web"])
}

func TestFileModes(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]fs.FileMode{"0440": 0o440, "0o440": 0o440, "288": 0o440, `"0440"`: 0o440, "440": 440, `"${M:-0440}"`: 440} {
		spec := files{"stack.yml": "{services: {a: {image: a, secrets: [{source: s, mode: " + text + "}]}}, secrets: {s: {driver: vault}}}"}.load(t)
		assert.Equal(t, want, spec.Services[0].Secrets[0].Mode, text)
		assert.Equal(t, want != 0o440, len(spec.Warnings) == 1, text)
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	t.Parallel()
	clean := files{"a.env": "A=1\nB=two words\n", "stack.yml": "services:\n  web: #front\n    image: app\n    env_file: a.env\n    command: |\n      serve\n      --all\nvolumes:\n  data: #unused\n"}
	want := clean.load(t)
	assert.Equal(t, map[string]string{"A": "1", "B": "two words"}, want.Services[0].Env)
	for name, save := range map[string]func(string) string{
		"CRLF": func(text string) string { return strings.ReplaceAll(text, "\n", "\r\n") },
		"CR":   func(text string) string { return strings.ReplaceAll(text, "\n", "\r") },
		"BOM":  func(text string) string { return "\ufeff" + strings.TrimSpace(text) },
		"UTF-16": func(text string) (saved string) {
			for _, unit := range utf16.Encode([]rune("\ufeff" + text)) {
				saved += string([]byte{byte(unit), byte(unit >> 8)})
			}
			return saved
		},
	} {
		assert.Equal(t, want, files{"a.env": save(clean["a.env"]), "stack.yml": save(clean["stack.yml"])}.load(t), name)
	}
}

func TestOnlyAJobCanBeAwaitedUntilItCompletes(t *testing.T) {
	t.Parallel()
	for mode, warns := range map[string]bool{"replicated": true, "replicated-job": false} {
		_, warnings := loaded(t, files{"stack.yml": `
services:
  web: {image: app, depends_on: {migrate: {condition: service_completed_successfully}}}
  migrate: {image: app, deploy: {mode: ` + mode + `}}`}.write(t))
		assert.Equal(t, warns, strings.Contains(warnings, "the wait ends as soon as migrate runs"), mode)
	}
}

func TestBadFiles(t *testing.T) {
	t.Parallel()
	web := func(keys string) string { return "services:\n  web:\n    image: app\n    " + keys + "\n" }
	for text, want := range map[string]string{
		"":                                    "stack.yml: the file is empty",
		"[a]":                                 "stack.yml: this is not a Compose file",
		"services:\n\tweb:":                   "stack.yml: this is not valid YAML or JSON: line 2",
		"version: '3'":                        "stack.yml:1: the files define no service",
		"services: {web: }":                   "services.web: stack.yml:1: image: is required",
		"services: [web]":                     "services: stack.yml:1: expected a mapping, found a list",
		"services: {a.b: {image: app}}":       `services.a.b: stack.yml:1: name: "shop_a.b" must be`,
		web("imgae: a"):                       `services.web.imgae: stack.yml:4: unknown key; the nearest known key is "image"`,
		web("deploy: {replica: 2}"):           `services.web.deploy.replica: stack.yml:4: unknown key; the nearest known key is "replicas"`,
		web("ports: [{target: 1, mod: a}]"):   `services.web.ports[0].mod: stack.yml:4: unknown key; the nearest known key is "mode"`,
		web("user: a") + "volume: {}":         `volume: stack.yml:5: unknown key; the nearest known key is "volumes"`,
		web("deploy: {replicas: many}"):       `services.web.deploy.replicas: stack.yml:4: "many" is not a whole number`,
		web("stop_grace_period: 10"):          `stack.yml:4: "10" is not a duration with a unit`,
		web("tty: maybe"):                     `"maybe" is not true or false`,
		web("mem_limit: 1,5G"):                `"1,5G" is not a size`,
		web("ports: ['127.0.0.1:80:80']"):     "services.web.ports[0]: stack.yml:4: is bound to 127.0.0.1, but a swarm publishes a port on every address",
		web("ports: ['[::1]:80:80']"):         "is bound to ::1",
		web("ports: [{host_ip: 10.0.0.1}]"):   "is bound to 10.0.0.1",
		web("ports: ['80:http']"):             "services.web.ports[0]: stack.yml:4: invalid containerPort",
		web("ports: ['80:80', '80:81']"):      "services.web.ports: stack.yml:4: ports: publishes 80/tcp twice",
		web("user: ${USER:?who runs it}"):     "services.web.user: stack.yml:4: required variable USER is missing a value: who runs it",
		web("user: ${USER:?see $HUNTER}"):     "required variable USER is missing a value: see $HUNTER",
		web("user: ${A:-${B:-hunter2}"):       "a variable is malformed",
		web("environment: {A: '${hunter2'}"):  "services.web.environment.A: stack.yml:4: a variable is malformed",
		web("environment: [A: hunter2]"):      "services.web.environment[0]: stack.yml:4: expected a single value, found a mapping",
		web("environment: {A: '{{hunter2'}"):  "services.web.environment: stack.yml:4: env[A]: is not a valid template",
		web("command: say 'hunter2"):          "services.web.command: stack.yml:4: a quote is not closed",
		web("env_file: bad.env"):              "services.web.env_file: bad.env:2: is not in the form NAME=value",
		web("networks: [back]"):               `services.web.networks[0]: stack.yml:4: "back" is not defined under the top-level key networks`,
		web("volumes: ['data:/data']"):        `"data" is not defined under the top-level key volumes`,
		web("volumes: ['~/a:/a']"):            "~ needs the variable HOME",
		web("secrets: [key]"):                 `"key" is not defined under the top-level key secrets`,
		web("extra_hosts: [db]"):              "must have the form name=address",
		web("restart: sometimes"):             `"sometimes" must be no, always`,
		web("ulimits: {nofile: {soft: 1}}"):   "needs a number, or both soft and hard",
		web("depends_on: [web]"):              `services.web.depends_on: stack.yml:4: the dependencies form a cycle: "shop_web" after "shop_web"`,
		web("extends: web"):                   "services.web.extends: stack.yml:4: the service extends itself",
		web("extends: base"):                  `there is no service "base" to extend`,
		web("") + "include: [stack.yml]":      "stack.yml: the file includes or extends itself",
		web("") + "include: [other.yml]":      "services.web: other.yml:1: is also defined at stack.yml:2",
		web("") + "secrets: {key: }":          "secrets.key: stack.yml:5: needs exactly one of file, environment and content",
		web("") + "configs: {a: {file: nil}}": "configs.a: stack.yml:5: data: has 0 bytes",
		web("") + "secrets: {a: {file: big}}": "secrets.a.file: stack.yml:5: the file exceeds the limit of 500 KiB",

		web("") + "include: [{path: other.yml, env_file: bad.env}]":           "include[0].env_file: stack.yml:5: an included file cannot have variables of its own",
		web("user: " + strings.Repeat("${A:-", 40) + strings.Repeat("}", 40)): "a variable is malformed",
		web("") + "networks: {default: {driver: bridge}}":                     "networks.default.driver: stack.yml:5: the stack can create only overlay networks",
		web("deploy: {mode: global, replicas: 2}"):                            "services.web.deploy.replicas: stack.yml:4: replicas: cannot be set",
		web("deploy:\n      resources:\n        limits: {memory: 512}"):       "services.web.deploy.resources.limits: stack.yml:6: limits.memory: 512 is in bytes",
		web("ports: ['80:80']") + "  zed: {image: app, ports: ['80:81']}":     "services.zed.ports: stack.yml:5: ports: publishes 80/tcp, as shop_web does",
	} {
		source := files{"stack.yml": text, "bad.env": "A=1\nthe hunter2\n", "other.yml": "services: {web: {image: b}}", "nil": "", "big": strings.Repeat("a", 600<<10)}.write(t)
		_, err := stack.Load(t.Context(), source)
		require.ErrorAs(t, err, new(*ensure.InvalidError), text)
		assert.Contains(t, strings.ReplaceAll(err.Error(), filepath.Dir(source.Files[0])+string(filepath.Separator), ""), want)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestBadSource(t *testing.T) {
	t.Parallel()
	source := files{"stack.yml": "services: {web: {image: app}}", ".env": "A=1\nB='hunter2\n"}.write(t)
	dir := filepath.Dir(source.Files[0])
	for want, bad := range map[string]stack.Source{
		"files: needs the path": {Name: "a"}, "name: is required": {Files: source.Files}, `name: "a b" must be`: {Name: "a b", Files: source.Files},
		"is not in the form NAME=value": {Name: "a", Files: source.Files, DotEnv: filepath.Join(dir, ".env")}, "is a directory": {Name: "a", Files: []string{dir}},
	} {
		_, err := stack.Load(t.Context(), bad)
		require.ErrorIs(t, err, ensure.ErrInvalid)
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "hunter2")
	}

	_, err := stack.Load(t.Context(), stack.Source{Name: "a", Files: []string{filepath.Join(dir, "absent.yml")}})
	assert.True(t, errors.Is(err, ensure.ErrInvalid) && errors.Is(err, fs.ErrNotExist), "%v", err)
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = stack.Load(ended, source)
	require.ErrorIs(t, err, context.Canceled)
	require.NotErrorIs(t, err, ensure.ErrInvalid)
}

func TestLimits(t *testing.T) {
	t.Parallel()
	repeat := func(count int, format string) string {
		var text strings.Builder
		for i := range count {
			fmt.Fprintf(&text, format, i+1, i)
		}
		return text.String()
	}
	for want, f := range map[string]files{
		"the limit of 4096 KiB":      {"stack.yml": strings.Repeat("#\n", 3<<20)},
		"the limit of 400000 values": {"stack.yml": "x-0: &a0 a\n" + repeat(30, "x-%[1]d: &a%[1]d [*a%[2]d, *a%[2]d]\n")},
		"the limit of 100 Compose":   {"a.yml": "services: {}", "stack.yml": "include: [" + strings.Repeat("a.yml,", 200) + "]"},
		"s64.env_file: ":             {"a.env": "A=" + strings.Repeat("a", 1<<20), "stack.yml": "services:\n" + repeat(200, "  s%d: {image: a%d, env_file: a.env}\n")},
		"the limit of 64 MiB":        {"stack.yml": "services:\n  s0: {command: [" + strings.Repeat("a,", 50_000) + "]}\n" + repeat(5000, "  s%d: {extends: s%d}\n")},
	} {
		_, err := stack.Load(t.Context(), f.write(t))
		require.ErrorIs(t, err, ensure.ErrInvalid)
		require.ErrorContains(t, err, want)
	}
}

func FuzzLoad(f *testing.F) {
	layers, _ := layered()
	for _, seed := range []string{string(must(os.ReadFile("testdata/every/stack.yml"))), layers["stack.yml"], layers["prod/stack.yml"], noisy()["stack.yml"]} {
		f.Add(seed, layers["prod/stack.yml"])
	}
	f.Fuzz(func(t *testing.T, first, second string) {
		source := files{"stack.yml": first, "second.yml": second}.write(t)
		source.Files = append(source.Files, filepath.Join(filepath.Dir(source.Files[0]), "second.yml"))
		if spec, err := stack.Load(t.Context(), source); err == nil {
			require.NoError(t, spec.Validate())
		} else {
			require.ErrorIs(t, err, ensure.ErrInvalid)
		}
	})
}
