package stack_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/testbed/property"
	"github.com/ensure/ensure/swarm"
	"github.com/ensure/ensure/swarm/stack"
	"github.com/ensure/ensure/swarm/swarmtest"
)

// generatedEnv holds the variables that generated files use.
var generatedEnv = map[string]string{"SET": "from the shell", "BLANK": "", "COUNT": "2", "HOME": "/home/deploy"}

// spellings holds, for each key of a service, values that the docker command accepts. PORT stands for a free port.
var spellings = map[string][]string{
	"command":           {`serve --all`, `'sh -c "a; b" > c # d'`, `[a, "b c", "$$D"]`, `[]`, `"a\\ b 'c d'"`},
	"entrypoint":        {`/init`, `["/bin/sh", "-c"]`},
	"environment":       {`[A=1, B, SET, "C=x=y", BLANK]`, `{A: 1.10, B: null, SET: "", C: 0x10, D: "${UNSET:-d}-${SET}", E: 1e3}`, `["A=${BLANK-x}", "B=${BLANK:-x}"]`},
	"env_file":          {`a.env`, `[a.env, ./b.env]`},
	"user":              {`app`, `"1000:1000"`},
	"working_dir":       {`/srv/`},
	"hostname":          {`"{{.Node.Hostname}}"`},
	"stop_signal":       {`SIGUSR1`},
	"stop_grace_period": {`0s`, `10s`, `1m30s`},
	"init":              {`true`, `false`},
	"tty":               {`true`, `false`},
	"stdin_open":        {`true`},
	"read_only":         {`true`, `"${UNSET:-yes}"`},
	"healthcheck":       {`{disable: true}`, `{test: "true", interval: 5s}`, `{test: [CMD, a], retries: "${COUNT}", start_period: 1s}`, `{test: [NONE]}`, `{timeout: 500ms}`},
	"logging":           {`{driver: local}`, `{options: {max-file: 2}}`, `{driver: json-file, options: {tag: "{{.Name}}"}}`},
	"volumes": {
		`[data:/data/, "./a:/a:ro", "~/b:/b:z"]`, `[/anonymous, "kept:/kept:nocopy,ro"]`, `["../up:/up:rshared", "nfs:/nfs"]`,
		`[{type: tmpfs, target: /tmp, tmpfs: {size: 4096}}, {type: bind, source: ./c, target: /c, bind: {propagation: slave}}]`,
		`[{type: volume, source: data, target: /d, volume: {nocopy: true}, consistency: cached}]`,
	},
	"secrets":       {`[key]`, `[{source: key, target: /etc/key, mode: 0400, uid: "1"}, named]`, `[{source: named, mode: 256}]`},
	"configs":       {`[page]`, `[{source: page, target: /a/page, gid: "2", mode: "${UNSET:-0440}"}]`},
	"networks":      {`[back]`, `[back, default]`, `{back: {aliases: [b, a]}, default: null}`, `{back: {driver_opts: {com.docker.network.endpoint.ifname: eth9}}}`},
	"ports":         {`[80]`, `["PORT:80", "PORT:80/udp"]`, `[{target: 53, published: PORT, protocol: udp, mode: host}]`, `["0.0.0.0:PORT:443"]`, `["7000-7001"]`},
	"extra_hosts":   {`["b:192.0.2.2", "a=192.0.2.1"]`, `{b: "::1", a: 192.0.2.1}`},
	"dns":           {`192.0.2.53`, `["2001:DB8::53", 192.0.2.1]`},
	"dns_search":    {`example.com`, `[b.example, a.example]`},
	"cap_add":       {`[net_admin, SYS_TIME]`, `[ALL, CHOWN]`},
	"cap_drop":      {`[ALL]`, `[NET_ADMIN, mknod]`},
	"sysctls":       {`{net.core.somaxconn: 1024}`, `[net.ipv4.ip_forward=0]`},
	"ulimits":       {`{nproc: 100}`, `{nofile: {soft: 1, hard: 2}, core: -1}`},
	"oom_score_adj": {`-10`},
	"labels":        {`[a=b, c]`, `{a: 1.0, b: "", c: null}`},
	"restart":       {`always`, `"no"`, `on-failure`, `"on-failure:3"`, `unless-stopped`},
	"privileged":    {`true`},
	"tmpfs":         {`/run`},

	"deploy.labels":          {`[a=b]`, `{traefik.enable: "true", port: 80}`},
	"deploy.replicas":        {`0`, `3`, `"${COUNT}"`},
	"deploy.update_config":   {`{}`, `{parallelism: 0, order: start-first}`, `{delay: 1m, monitor: 0s, max_failure_ratio: 0.3, failure_action: continue}`},
	"deploy.rollback_config": {`{monitor: 1s}`, `{parallelism: 2, failure_action: pause}`},
	"deploy.restart_policy":  {`{}`, `{condition: none}`, `{condition: on-failure, delay: 0s, max_attempts: 2, window: 1m}`},
	"deploy.resources":       {`{}`, `{limits: {cpus: "0.1", memory: 1.5g}}`, `{limits: {pids: 10}, reservations: {cpus: "1.001", memory: 64MB}}`},
}

// generatedStack draws the files of a stack whose services no node can run.
func generatedStack(t *rapid.T) files {
	keys := slices.Sorted(maps.Keys(spellings))
	text := `networks: {back: {attachable: true, driver_opts: {encrypted: ""}}}
volumes: {data: {labels: [a=b]}, kept: {external: true}, nfs: {name: files, driver_opts: {size: 1}}}
secrets: {key: {file: a.env}, named: {file: b.env, name: own-name}}
configs: {page: {file: a.env, labels: {a: b}}}
services:
`
	for i := range rapid.IntRange(1, 4).Draw(t, "services") {
		service := fmt.Sprintf("  s%d:\n    image: %s\n", i, rapid.SampledFrom([]string{"localhost:1/app", "localhost:1/app:${COUNT}"}).Draw(t, "image"))
		deploy := "    deploy:\n      placement: {constraints: [node.labels.nowhere==true]}\n"
		for _, key := range keys {
			if !rapid.Bool().Draw(t, "has "+key) {
				continue
			}
			value := strings.ReplaceAll(rapid.SampledFrom(spellings[key]).Draw(t, key), "PORT", fmt.Sprint(8000+i))
			if inDeploy, ok := strings.CutPrefix(key, "deploy."); ok {
				deploy += "      " + inDeploy + ": " + value + "\n"
			} else {
				service += "    " + key + ": " + value + "\n"
			}
		}
		text += service + deploy
	}
	return files{"stack.yml": text, "a.env": "A=file\nQ='quoted'\nSET\n", "b.env": "A=${SET}\nBLANK=\n# C=1\n"}
}

func (f files) loadGenerated(t *testing.T) (stack.Source, stack.Spec) {
	source := f.write(t)
	source.Env = generatedEnv
	spec, err := stack.Load(t.Context(), source)
	require.NoError(t, err, f["stack.yml"])
	spec.NoWait, spec.FingerprintKey = true, fingerprintKey
	return source, spec
}

// An Exact service has no memory: whatever it was before, it ends as it would have been created.
func TestAnyStackBecomesAnyOther(t *testing.T) {
	t.Parallel()
	property.Check(t, func(rt *rapid.T) {
		_, first := generatedStack(rt).loadGenerated(t)
		_, second := generatedStack(rt).loadGenerated(t)
		second.Prune = true
		after := func(specs ...stack.Spec) string {
			server := swarmtest.NewServer()
			defer server.Close()
			client := server.Client()
			must(swarm.EnsureCluster(t.Context(), client, swarm.ClusterSpec{}, nil))
			for _, spec := range specs {
				plan, result := must(stack.Ensure(t.Context(), client, spec, dryRun)), must(stack.Ensure(t.Context(), client, spec, nil))
				require.Equal(rt, plan.Changes, result.Changes)
				spec.Prune = false // under NoWait, a later call prunes what the old tasks used
				again := must(stack.Ensure(t.Context(), client, spec, nil))
				require.Equal(rt, ensure.Unchanged, again.Action, again.Diff())
			}
			var exported []swarm.ServiceSpec
			for _, service := range must(swarm.ListServices(t.Context(), client)) {
				spec := must(swarm.ExportService(t.Context(), client, service.Name))
				spec.Replicas = nil // which a file without replicas leaves alone
				exported = append(exported, spec)
			}
			return string(must(json.MarshalIndent(exported, "", " ")))
		}
		assert.Equal(rt, after(second), after(first, second))
	})
}
