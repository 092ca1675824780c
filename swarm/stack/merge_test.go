package stack_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure/swarm"
	"github.com/ensure/ensure/swarm/stack"
)

func layered() (files, func(*testing.T) stack.Source) {
	f := files{"base.env": "A=file\nB=file\n", "prod/prod.env": "B=prod file\nC=prod file\n", "a": "a", "stack.yml": `
services:
  web:
    image: app:1
    command: serve --debug
    env_file: base.env
    environment: [B=base, C=base, D=base]
    labels: [a=base, b=base]
    ports: ["80:80", "443:443"]
    volumes: ["data:/data", "/a:/a"]
    configs: [{source: page, target: /old}]
    dns: 192.0.2.1
    networks: {back: {aliases: [old]}}
    logging: {driver: json-file, options: {max-size: 1m}}
    ulimits: {nofile: {soft: 1, hard: 2}}
    deploy: {replicas: 0, placement: {constraints: [node.role == manager]}, resources: {limits: {cpus: "0.5"}}}
networks: {back: {attachable: true}}
volumes: {data: {labels: {a: b}}}
configs: {page: {file: a}}
`, "prod/stack.yml": `
services:
  web:
    command: serve
    env_file: prod/prod.env
    environment: {D: prod}
    labels: {b: prod}
    ports: ["80:8080", "81:81"]
    volumes: ["/b:/a:ro"]
    configs: [{source: page, target: /new}]
    dns: [192.0.2.2]
    networks: {back: {aliases: [new]}, default: }
    logging: {driver: local}
    ulimits: {nofile: 3}
    deploy: {placement: {constraints: [node.labels.a == b]}, resources: {limits: {memory: 8M}}}
networks: {back: {internal: true}}
`}
	return f, func(t *testing.T) stack.Source {
		source := f.write(t)
		source.Files = append(source.Files, filepath.Join(filepath.Dir(source.Files[0]), "prod", "stack.yml"))
		return source
	}
}

func TestFilesAreMerged(t *testing.T) {
	t.Parallel()
	f, source := layered()
	spec, warnings := loaded(t, source(t))
	assert.Empty(t, warnings)
	assert.Equal(t, []bool{false, true}, []bool{*spec.Networks[0].Attachable, *spec.Networks[0].Internal})
	assert.Equal(t, string(must(os.ReadFile("testdata/merged.yml"))), brief(spec.Services[0]))

	f["prod/stack.yml"] = `
services:
  web: {ports: !override ["1:1"], volumes: !reset [], environment: {C: !reset null}, logging: !reset null, healthcheck: {test: [CMD, b]}}
  gone: !reset null`
	f["stack.yml"] = strings.Replace(f["stack.yml"], "  web:\n", "  gone: {image: app}\n  web:\n    healthcheck: {test: [CMD, a], retries: 2}\n", 1)
	spec, _ = loaded(t, source(t))
	require.Len(t, spec.Services, 1)
	web := spec.Services[0]
	assert.Equal(t, []any{1, 0, "", 3}, []any{len(web.Ports), len(web.Mounts), web.Logging.Driver, len(web.Env)})
	assert.Equal(t, swarm.HealthCheck{Test: []string{"CMD", "b"}, Retries: 2}, web.HealthCheck)
}

func twoFiles(t *testing.T, base, over string) stack.Source {
	web := "services:\n  web:\n    image: localhost:1/app\n"
	source := files{"stack.yml": web + base, "over.yml": web + over, "dev.env": "DEV=1\nB=dev", "prod.env": "PROD=1"}.write(t)
	source.Files = append(source.Files, filepath.Join(filepath.Dir(source.Files[0]), "over.yml"))
	return source
}

const fullService = `
    env_file: dev.env
    environment: {A: x, B: y}
    command: serve
    user: app
    init: true
    stop_grace_period: 5s
    healthcheck: {test: [CMD, a], interval: 5s}
    deploy:
      update_config: {delay: 5s, max_failure_ratio: 0.5}
      placement: {max_replicas_per_node: 2}
      resources: {limits: {cpus: "0.5", memory: 10M, pids: 5}}`

func emptied(t *testing.T) stack.Source {
	return twoFiles(t, fullService, `
    environment: {A: , B: "", DEV: ""}
    command: []
    user: ""
    init: false
    stop_grace_period: 0s
    healthcheck: {test: [], interval: 0s}
    deploy:
      update_config: {delay: 0s, max_failure_ratio: 0}
      placement: {max_replicas_per_node: 0}
      resources: {limits: {cpus: "", memory: 0M, pids: 0}}`)
}

func TestEmptyValueOverridesOnlyWithATag(t *testing.T) {
	t.Parallel()
	want, _ := loaded(t, twoFiles(t, fullService, ""))
	got, warnings := loaded(t, emptied(t))
	assert.Equal(t, want.Services, got.Services)
	assert.Equal(t, 15, strings.Count(warnings, "does not override an earlier file"), warnings)

	got, warnings = loaded(t, twoFiles(t, fullService, "    init: !override false\n    command: !reset []\n    environment: {A: !override ''}"))
	assert.Empty(t, warnings)
	web := got.Services[0]
	assert.Equal(t, []any{false, 0, ""}, []any{*web.Init, len(web.Args), web.Env["A"]})
}

func TestTagsKeepEnvFilesAndEnvironmentApart(t *testing.T) {
	t.Parallel()
	for over, want := range map[string]map[string]string{
		"env_file: !reset []":            {"A": "x", "B": "y"},
		"env_file: !override [prod.env]": {"A": "x", "B": "y", "PROD": "1"},
		"environment: !reset []":         {"DEV": "1", "B": "dev"},
		"environment: !override [C=z]":   {"DEV": "1", "B": "dev", "C": "z"},
	} {
		spec, _ := loaded(t, twoFiles(t, fullService, "    "+over))
		assert.Equal(t, want, spec.Services[0].Env, over)
	}
}

func TestReplacedItemIsNotChecked(t *testing.T) {
	t.Parallel()
	spec, _ := loaded(t, twoFiles(t, "    ports: ['127.0.0.1:80:80']\n    volumes: ['data:/d']", "    ports: ['80:81']\n    volumes: ['/x:/d']"))
	assert.Equal(t, []any{81, "/x"}, []any{spec.Services[0].Ports[0].Target, spec.Services[0].Mounts[0].Source})
}
