package swarm_test

import (
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	engine "github.com/docker/docker/api/types/swarm"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/swarm"
	"github.com/ensure/ensure/swarm/swarmtest"
)

const (
	image       = "localhost:1/app:1"
	absentImage = "localhost:1/absent:1"
)

// withSwarm runs a test everywhere, on one manager that has the image.
func withSwarm(t *testing.T, test func(*testing.T, *host)) {
	everywhere(t, 1, func(t *testing.T, hosts []*host) { test(t, hosts[0].readyForTasks()) })
}

func (h *host) readyForTasks() *host {
	h.ensureCluster(swarm.ClusterSpec{})
	if h.fake != nil {
		h.fake.FailImage(absentImage, "No such image: "+absentImage)
	} else {
		h.machine.(interface{ LoadImage() }).LoadImage()
	}
	return h
}

// web starts, stops and is judged quickly.
func web() swarm.ServiceSpec {
	policy := swarm.UpdatePolicy{Monitor: 2 * time.Second, Parallelism: new(0)}
	return swarm.ServiceSpec{
		Name: "web", Image: image, Replicas: new(2), Update: policy, Rollback: policy, Restart: swarm.RestartPolicy{Delay: new(100 * time.Millisecond)},
	}
}

func (h *host) web() engine.Service { return get[engine.Service](h, "/services/web") }

func (h *host) await(result swarm.ServiceResult) error {
	_, err := swarm.WaitForService(h.t.Context(), h.client, swarm.ServiceWait{Name: "web", Since: result.Since, Timeout: 2 * time.Minute}, nil)
	return err
}

// deploy makes a change twice, and waits for it.
func (h *host) deploy(spec swarm.ServiceSpec, want ensure.Action) swarm.ServiceResult {
	h.t.Helper()
	result := twice(h, swarm.EnsureService, spec, want)
	require.NoError(h.t, h.await(result))
	return result
}

func (h *host) runningTasks() (ids []string) {
	for _, task := range get[[]engine.Task](h, "/tasks?filters="+url.QueryEscape(`{"service": {"web": true}}`)) {
		if task.Status.State == engine.TaskStateRunning && task.DesiredState == engine.TaskStateRunning {
			ids = append(ids, task.ID)
		}
	}
	return slices.Sorted(slices.Values(ids))
}

// everyField sets all that API 1.41 has. It asks for no tasks, as no node could run them.
func everyField() swarm.ServiceSpec {
	policy := swarm.UpdatePolicy{
		Parallelism: new(2), Delay: new(time.Second), Order: "start-first", Monitor: time.Minute, MaxFailureRatio: new(0.1), FailureAction: "continue",
	}
	return swarm.ServiceSpec{
		Name: "web", Image: "docker.io/library/never-pulled", Replicas: new(0), Command: []string{"/app"}, Args: []string{"b", "a"},
		Env: map[string]string{"B": "x=y", "A": ""}, User: "1000", WorkingDir: "/srv", Hostname: "{{.Task.Slot}}", StopSignal: "SIGQUIT", Isolation: "default",
		Groups: []string{"2", "1"}, Init: new(false), TTY: new(true), OpenStdin: new(true), ReadOnly: new(true), StopGracePeriod: new(time.Duration(0)),
		HealthCheck: swarm.HealthCheck{Test: []string{"CMD", "/app"}, Interval: time.Minute, Timeout: time.Second, StartPeriod: time.Hour, Retries: 2},
		Logging:     swarm.Logging{Driver: "json-file", Options: map[string]string{"max-size": "1m"}},
		Mounts: []swarm.Mount{
			{Source: "/srv", Target: "/a", ReadOnly: true, NonRecursive: true},
			{Source: "data", Target: "/b", NoCopy: true, Driver: "local", DriverOptions: map[string]string{"o": "ro"}, VolumeLabels: map[string]string{"a": "b"}},
			{Type: "tmpfs", Target: "/c", TmpfsSize: 1 << 20, TmpfsMode: 0o700},
		},
		Secrets: []swarm.File{{Name: "key", Target: "tls.key", UID: "1000", Mode: 0o400}}, Configs: []swarm.File{{Name: "conf"}},
		Networks: []swarm.Attachment{{Name: "net", Aliases: []string{"b", "a"}, DriverOptions: map[string]string{"a": "b"}}},
		Ports:    []swarm.Port{{Target: 80}, {Target: 53, Published: 5353, Protocol: "udp", Mode: "host", Name: "dns"}}, EndpointMode: "vip",
		Hosts:        []string{"192.0.2.9  db"},
		DNS:          swarm.DNS{Servers: []string{"192.0.2.53"}, Search: []string{"example.com"}, Options: []string{"ndots:2"}},
		Placement:    swarm.Placement{Constraints: []string{"node.role==manager"}, Spread: []string{"node.labels.zone"}, Platforms: []string{"linux/amd64"}, MaxPerNode: new(2)},
		Limits:       swarm.Limits{CPUs: new(0.3), Memory: new(int64(64 << 20)), PIDs: new(int64(99))},
		Reservations: swarm.Reservations{CPUs: new(0.1), Memory: new(int64(32 << 20)), Generic: map[string]int64{"gpu": 1}},
		Restart:      swarm.RestartPolicy{Condition: "on-failure", Delay: new(time.Second), MaxAttempts: new(3), Window: new(time.Minute)},
		Update:       policy, Rollback: policy,
		Security: swarm.Security{CapAdd: []string{"net_admin"}, CapDrop: []string{"ALL"}, SELinuxUser: "u", SELinuxRole: "r", SELinuxType: "t", SELinuxLevel: "s0"},
		Sysctls:  map[string]string{"net.core.somaxconn": "99"}, Ulimits: []swarm.Ulimit{{Name: "nofile", Soft: 1, Hard: 2}},
		Labels: map[string]string{"a": "b"}, ContainerLabels: map[string]string{"c": "d"},
	}
}

func (h *host) addPrerequisites() {
	once(h, swarm.EnsureSecret, swarm.SecretSpec{Name: "key", Data: ensure.NewSecret("hunter2")}, ensure.Created)
	once(h, swarm.EnsureConfig, swarm.ConfigSpec{Name: "conf", Data: []byte("a")}, ensure.Created)
	once(h, swarm.EnsureNetwork, swarm.NetworkSpec{Name: "net"}, ensure.Created)
}

func TestEveryServiceFieldReadsBackAndChangesAlone(t *testing.T) {
	everywhere(t, 1, func(t *testing.T, hosts []*host) {
		h := hosts[0]
		h.ensureCluster(swarm.ClusterSpec{})
		refused(h, swarm.EnsureService, everyField(), ensure.ErrNotFound,
			"secret key; create it with EnsureSecret; not found: swarm config conf; create it with EnsureConfig; not found: swarm network net")
		plan, _ := swarm.EnsureService(t.Context(), h.client, everyField(), dryRun)
		h.addPrerequisites()
		created := twice(h, swarm.EnsureService, everyField(), ensure.Created)
		assert.Empty(t, created.Warnings)
		assert.Equal(t, plan.Changes, created.Changes)
		assert.Equal(t, []string{"GET /services", "GET /networks"}, h.sent(func() { _, _ = swarm.EnsureService(t.Context(), h.client, everyField(), nil) }))
		assert.Equal(t, []string{"GET /services"}, h.sent(func() { _, _ = swarm.EnsureService(t.Context(), h.client, swarm.ServiceSpec{Name: "web"}, nil) }))

		for path, spec := range map[string]swarm.ServiceSpec{
			"image":                     {Image: "never-pulled:2"},
			"args":                      {Args: []string{"a", "b"}},
			"env[A]":                    {Env: map[string]string{"B": "x=y"}},
			"tty":                       {TTY: new(false)},
			"healthCheck.retries":       {HealthCheck: swarm.HealthCheck{Retries: 5}},
			"logging.options[max-size]": {Logging: swarm.Logging{Options: map[string]string{}}},
			"secrets[tls.key]":          {Secrets: []swarm.File{}},
			"configs[conf].gid":         {Configs: []swarm.File{{Name: "conf", GID: "7"}}},
			"networks[net]":             {Networks: []swarm.Attachment{}},
			"ports[53/udp]":             {Ports: []swarm.Port{{Target: 80}}},
			"dns.search":                {DNS: swarm.DNS{Search: []string{}}},
			"placement.maxPerNode":      {Placement: swarm.Placement{MaxPerNode: new(0)}},
			"limits.memory":             {Limits: swarm.Limits{Memory: new(int64(0))}},
			"reservations.cpus":         {Reservations: swarm.Reservations{CPUs: new(0.2)}},
			"restart.condition":         {Restart: swarm.RestartPolicy{Condition: "none"}},
			"update.failureAction":      {Update: swarm.UpdatePolicy{FailureAction: "rollback"}},
			"security.capAdd":           {Security: swarm.Security{CapAdd: []string{}}},
			"containerLabels[c]":        {RemoveContainerLabels: []string{"c"}},
			"labels[a]":                 {ReplaceLabels: true},
		} {
			before := h.web().Spec
			spec.Name = "web"
			result := twice(h, swarm.EnsureService, spec, ensure.Updated)
			assert.Equal(t, []string{path}, paths(result.Report))
			assert.Equal(t, !slices.Contains([]string{"placement.maxPerNode", "update.failureAction", "labels[a]"}, path), result.RestartsTasks, path)

			// Undoing that one change must give back every byte.
			once(h, swarm.EnsureService, everyField(), ensure.Updated)
			assert.Equal(t, before, h.web().Spec, path)
		}
	})
}

func TestTasksRestartOnlyWhenTheyMust(t *testing.T) {
	withSwarm(t, func(t *testing.T, h *host) {
		// As another client might store it: the environment unsorted, with a repeat.
		reply := h.raw(http.MethodPost, "/services/create", `{"Name": "web", "UpdateConfig": {"Monitor": 1000000000},
			"TaskTemplate": {"ContainerSpec": {"Image": "`+image+`", "Env": ["B=0", "A=1", "B=2"], "StopGracePeriod": 0}}}`)
		require.Less(t, reply.Code, http.StatusMultipleChoices)
		require.NoError(t, h.await(swarm.ServiceResult{}))
		template, first := h.web().Spec.TaskTemplate, h.runningTasks()

		spec := swarm.ServiceSpec{
			Name: "web", Image: image, Env: map[string]string{"A": "1", "B": "2"}, Replicas: new(2), Labels: map[string]string{"a": "b"},
			Restart: swarm.RestartPolicy{Condition: "any"}, TTY: new(false), Update: swarm.UpdatePolicy{Order: "start-first"},
		}
		result := h.deploy(spec, ensure.Updated)
		assert.Equal(t, []string{"replicas", "update.order", "labels[a]"}, paths(result.Report))
		assert.False(t, result.RestartsTasks)
		assert.Equal(t, template, h.web().Spec.TaskTemplate)
		assert.Zero(t, h.web().Spec.UpdateConfig.Parallelism, "all at once, as it was stored")
		scaled := h.runningTasks()
		assert.Len(t, scaled, 2)
		assert.Subset(t, scaled, first)

		restarted := once(h, swarm.RestartService, swarm.ServiceRestart{Name: "web"}, ensure.Updated)
		require.NoError(t, h.await(restarted))
		template.ForceUpdate++
		assert.Equal(t, template, h.web().Spec.TaskTemplate)
		assert.Len(t, h.runningTasks(), 2)
		assert.NotContains(t, h.runningTasks(), scaled[0])
		assert.NotContains(t, h.runningTasks(), scaled[1])
	})
}

func TestImageSpellings(t *testing.T) {
	onFakes(t, 1, func(t *testing.T, hosts []*host) {
		h := hosts[0].readyForTasks()
		old, latest := "@sha256:"+strings.Repeat("a", 64), "@sha256:"+strings.Repeat("b", 64)
		h.raw(http.MethodPost, "/services/create", `{"Name": "web", "TaskTemplate": {"ContainerSpec": {"Image": "docker.io/library/nginx"}}}`)
		result := twice(h, swarm.EnsureService, swarm.ServiceSpec{Name: "web", Image: "nginx:latest", Replicas: new(2)}, ensure.Updated)
		assert.Equal(t, "docker.io/library/nginx", result.Image, "Docker's client would respell it, and so restart every task")

		twice(h, swarm.EnsureService, swarm.ServiceSpec{Name: "web", Image: "nginx:latest" + old}, ensure.Updated)
		once(h, swarm.EnsureService, swarm.ServiceSpec{Name: "web", Image: "nginx"}, ensure.Unchanged)

		spec := swarm.ServiceSpec{Name: "web", Image: "nginx", ResolveImage: true, RegistryAuth: swarm.RegistryAuth{Username: "me", Password: ensure.NewSecret("hunter2")}}
		_, err := swarm.EnsureService(t.Context(), h.client, spec, nil)
		require.ErrorContains(t, err, "asking the registry")
		var logins []string
		h.intercept = func(w http.ResponseWriter, r *http.Request) bool {
			if login := r.Header.Get("X-Registry-Auth"); login != "" {
				logins = append(logins, r.Method)
			}
			if !strings.Contains(r.URL.Path, "/distribution/") {
				return false
			}
			_, _ = io.WriteString(w, `{"Descriptor": {"digest": "`+latest[1:]+`"}}`)
			return true
		}
		result = twice(h, swarm.EnsureService, spec, ensure.Updated)
		assert.Equal(t, "nginx:latest"+latest, result.Image)
		assert.Equal(t, []string{"image", "registryAuth"}, paths(result.Report))
		assert.Contains(t, logins, http.MethodPost)
	})
}

func TestPortsAndNamesThatAreTaken(t *testing.T) {
	everywhere(t, 1, func(t *testing.T, hosts []*host) {
		h := hosts[0]
		h.ensureCluster(swarm.ClusterSpec{})
		spec := swarm.ServiceSpec{Name: "web", Image: image, Replicas: new(0), Ports: []swarm.Port{{Target: 80}, {Target: 80, Published: 8080}}}
		twice(h, swarm.EnsureService, spec, ensure.Created)
		h.until("given a port", func() bool { return len(h.web().Endpoint.Ports) == 2 })
		assert.Contains(t, once(h, swarm.EnsureService, spec, ensure.Unchanged).Ports, swarm.Port{Target: 80, Published: 30000, Protocol: "tcp", Mode: "ingress"})
		refused(h, swarm.EnsureService, swarm.ServiceSpec{Name: "web", EndpointMode: "dnsrr"}, ensure.ErrInvalid, `Mode "host"`)
		refused(h, swarm.RemoveNetwork, swarm.NetworkRemoval{Name: "ingress"}, ensure.ErrRefused, "service web")

		for text, other := range map[string]swarm.ServiceSpec{
			"already in use":      {Name: "other", Image: image, Env: map[string]string{"ROLE": "service"}, Ports: spec.Ports[1:]},
			"differ only in case": {Name: "WEB", Image: image},
		} {
			_, err := swarm.EnsureService(t.Context(), h.client, other, nil)
			require.ErrorIs(t, err, ensure.ErrRefused)
			require.ErrorContains(t, err, text)
		}
		twice(h, swarm.EnsureService, swarm.ServiceSpec{Name: "on-host", Image: image, Replicas: new(0), Networks: []swarm.Attachment{{Name: "host"}}}, ensure.Created)
	})
}

func TestWhatTheDaemonWouldDropOrQuote(t *testing.T) {
	onFakes(t, 1, func(t *testing.T, hosts []*host) {
		hosts[0].fake.SetAPIVersion("1.41")
		h, spec := hosts[0].readyForTasks(), web()
		spec.OOMScoreAdj, spec.Security.NoNewPrivileges = new(1), new(true)
		refused(h, swarm.EnsureService, spec, ensure.ErrRefused, "security.noNewPrivileges: needs API version 1.44, and the daemon's is 1.41; oomScoreAdj: needs")

		spec = web()
		spec.Env, spec.User = map[string]string{"PASSWORD": "hunter2"}, "dropped"
		h.fake.Inject(swarmtest.Fault{Operation: "ServiceCreate", Status: http.StatusBadRequest, Message: "bad template hunter2"})
		_, err := swarm.EnsureService(t.Context(), h.client, spec, nil)
		require.ErrorIs(t, err, ensure.ErrInvalid)
		assert.NotContains(t, err.Error(), "hunter2")
		var rejection *ensure.InvalidError
		require.ErrorAs(t, err, &rejection)
		assert.Contains(t, rejection.Problems[0].Message, "bad template (sensitive)")

		h.on("/create", func(w http.ResponseWriter, r *http.Request) {
			var sent engine.ServiceSpec
			assert.NoError(t, json.NewDecoder(r.Body).Decode(&sent))
			sent.TaskTemplate.ContainerSpec.User = ""
			_, _ = h.raw(r.Method, "/services/create", string(must(json.Marshal(sent)))).Body.WriteTo(w)
		})
		assert.Contains(t, once(h, swarm.EnsureService, spec, ensure.Created).Warnings[0], "user: does not read back")
	})
}

func TestInvalidServiceSpecs(t *testing.T) {
	type mounts = []swarm.Mount
	specs := map[string]swarm.ServiceSpec{
		`image: "Web"`: {Image: "Web"}, "resolveImage: needs": {ResolveImage: true}, "env[A]: the name": {Env: map[string]string{"A=hunter2": ""}},
		"not valid UTF-8": {Args: []string{"\xff"}}, "healthCheck.test[0]": {HealthCheck: swarm.HealthCheck{Test: []string{"curl"}}},
		"stopGracePeriod: 30ns": {StopGracePeriod: new(time.Duration(30))}, "ulimits[nofile]": {Ulimits: []swarm.Ulimit{{Name: "nofile", Soft: 2, Hard: 1}}},
		"absolute path": {Mounts: mounts{{Target: "data"}}}, "is given twice": {Mounts: mounts{{Target: "/a"}, {Target: "/a"}}},
		`source: "./data"`: {Mounts: mounts{{Source: "./data", Target: "/a"}}}, "has no source": {Mounts: mounts{{Type: "tmpfs", Source: "a", Target: "/a"}}},
		"not for a bind": {Mounts: mounts{{Source: "/a", Target: "/a", NoCopy: true}}}, "must be numbers": {Secrets: []swarm.File{{Name: "a", UID: "www"}}},
		"configs[a]: the target is given twice": {Configs: []swarm.File{{Name: "a"}, {Name: "b", Target: "a"}}}, "ports[0/tcp].target": {Ports: []swarm.Port{{Published: 80}}},
		"published: 70000": {Ports: []swarm.Port{{Target: 1, Published: 70000}}}, "80/tcp twice": {Ports: []swarm.Port{{Target: 1, Published: 80}, {Target: 2, Published: 80}}},
		`protocol: "http"`: {Ports: []swarm.Port{{Target: 1, Protocol: "http"}}}, "networks[0]": {Networks: []swarm.Attachment{{}}},
		"as in /etc/hosts": {Hosts: []string{"db:192.0.2.1"}}, "dns.servers": {DNS: swarm.DNS{Servers: []string{"dns"}}}, "replicas: -1": {Replicas: new(-1)},
		"key == value": {Placement: swarm.Placement{Constraints: []string{"zone=a"}}}, "is in bytes": {Limits: swarm.Limits{Memory: new(int64(512))}},
		"a job has no": {Mode: swarm.ModeGlobalJob, Update: web().Update}, "maxConcurrent: cannot be set": {Mode: swarm.ModeGlobal, MaxConcurrent: new(1)},
		"the value may contain only": {Placement: swarm.Placement{Constraints: []string{"node.labels.owner == a@b"}}}, "limits.cpus: 0.0001": {Limits: swarm.Limits{CPUs: new(0.0001)}},
		"64-byte hexadecimal": {Image: strings.Repeat("a", 64)}, `source: "a/b"`: {Mounts: mounts{{Source: "a/b", Target: "/a", Driver: "local"}}},
		"env[A]: is not a valid template": {Env: map[string]string{"A": "{{"}}, "hostname: is not a valid": {Hostname: "{{.Task.Slot}"},
		"rollback.failureAction": {Rollback: swarm.UpdatePolicy{FailureAction: "rollback"}}, "maxFailureRatio: 10": {Update: swarm.UpdatePolicy{MaxFailureRatio: new(10.0)}},
	}
	for text, spec := range specs {
		spec.Name = "web"
		specs[text] = spec
	}
	specs[`name: "a.b"`] = swarm.ServiceSpec{Name: "a.b"}
	onFakes(t, 1, func(_ *testing.T, hosts []*host) {
		h := hosts[0]
		invalid(h, swarm.EnsureService, specs)
		invalid(h, swarm.RemoveService, map[string]swarm.ServiceRemoval{`name: ""`: {}})
		invalid(h, swarm.RestartService, map[string]swarm.ServiceRestart{`name: ""`: {}})
		invalid(h, swarm.WaitForService, map[string]swarm.ServiceWait{`name: ""`: {}})
		refused(h.readyForTasks(), swarm.EnsureService, swarm.ServiceSpec{Name: "web"}, ensure.ErrInvalid, "image: is required")
	})
}
