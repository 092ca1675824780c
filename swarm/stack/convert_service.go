package stack

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/google/shlex"

	"github.com/ensure/ensure/internal/ptr"
	"github.com/ensure/ensure/swarm"
)

func (c *converter) service(v *value) swarm.ServiceSpec {
	s := swarm.ServiceSpec{
		Name: c.scoped(v.Key), Exact: true, Image: v.Get("image").Text(), Command: words(v.Get("entrypoint")), Args: words(v.Get("command")),
		User: v.Get("user").Text(), Groups: v.Get("group_add").Texts(), WorkingDir: v.Get("working_dir").Text(), Hostname: v.Get("hostname").Text(),
		StopSignal: v.Get("stop_signal").Text(), StopGracePeriod: v.Get("stop_grace_period").Duration(), Isolation: v.Get("isolation").Text(),
		Init: v.Get("init").Bool(), TTY: v.Get("tty").Bool(), OpenStdin: v.Get("stdin_open").Bool(), ReadOnly: v.Get("read_only").Bool(),
		HealthCheck: healthCheck(v.Get("healthcheck")),
		Logging:     swarm.Logging{Driver: v.Get("logging", "driver").Text(), Options: v.Get("logging", "options").Settings()},

		Mounts: c.mounts(v.Get("volumes")), Secrets: files(v.Get("secrets"), "secrets", c.secrets), Configs: files(v.Get("configs"), "configs", c.configs),
		Networks: c.attachments(v), Ports: publishedPorts(v.Get("ports")), Hosts: hosts(v.Get("extra_hosts")),
		DNS: swarm.DNS{Servers: withoutEmpty(v.Get("dns").Texts()), Search: v.Get("dns_search").Texts(), Options: v.Get("dns_opt").Texts()},

		Security: capabilities(v), Sysctls: v.Get("sysctls").Settings(), Ulimits: ulimits(v.Get("ulimits")),
		Labels: v.Get("deploy", "labels").Settings(), ContainerLabels: v.Get("labels").Settings(),
	}
	s.Env, s.UnsetEnv = environment(v)
	deploy(&s, v)
	if credentials := v.Get("credential_spec"); credentials != nil {
		credentials.Warnf("is not sent: a service that has a credential spec keeps it, and a new service gets none")
		credentials.Ignore()
	}
	return s
}

func withoutEmpty(texts []string) []string {
	return slices.DeleteFunc(texts, func(text string) bool { return text == "" })
}

// words splits a command that is one string as a shell would, but expands nothing.
func words(v *value) []string {
	if v == nil || v.IsList() {
		return v.Texts()
	}
	split, err := shlex.Split(v.Text())
	if err != nil {
		v.Failf("a quote is not closed, or a backslash comes last")
	}
	return split
}

// environment lays a service's environment over the variables of its env files.
func environment(service *value) (env map[string]string, unset []string) {
	variables := map[string]*value{}
	for _, variable := range slices.Concat(service.Get("env_file").Entries(), service.Get("environment").Entries()) {
		variables[variable.Key] = variable
	}
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		variable := variables[name]
		if variable.IsNull() {
			variable.Warnf("the variable %s is not set, so the containers do not have it, even if the image sets it", variable.Key)
			unset = append(unset, variable.Key)
			continue
		}
		if env == nil {
			env = map[string]string{}
		}
		env[variable.Key] = variable.Setting()
	}
	return env, unset
}

func healthCheck(v *value) swarm.HealthCheck {
	if v.Get("disable").IsTrue() {
		v.Ignore()
		return swarm.HealthCheck{Test: []string{"NONE"}}
	}
	test := v.Get("test")
	check := swarm.HealthCheck{
		Test: test.Texts(), Interval: ptr.Value(v.Get("interval").Duration()), Timeout: ptr.Value(v.Get("timeout").Duration()),
		StartPeriod: ptr.Value(v.Get("start_period").Duration()), StartInterval: ptr.Value(v.Get("start_interval").Duration()),
		Retries: ptr.Value(v.Get("retries").Int()),
	}
	if test != nil && !test.IsList() {
		check.Test = append([]string{"CMD-SHELL"}, check.Test...)
	}
	return check
}

// capabilities lets ALL stand for every other capability in its list, and an added capability outrank a dropped one.
func capabilities(v *value) swarm.Security {
	read := func(key string) []string {
		set := map[string]bool{}
		for _, name := range v.Get(key).Texts() {
			switch name = strings.ToUpper(strings.TrimSpace(name)); name {
			case "ALL":
				return []string{name}
			case "RESET": // a word of `docker service update`
			default:
				set["CAP_"+strings.TrimPrefix(name, "CAP_")] = true
			}
		}
		return slices.Sorted(maps.Keys(set))
	}
	add := read("cap_add")
	return swarm.Security{CapAdd: add, CapDrop: slices.DeleteFunc(read("cap_drop"), func(name string) bool { return slices.Contains(add, name) })}
}

func ulimits(v *value) (limits []swarm.Ulimit) {
	for _, entry := range v.Entries() {
		soft, hard := entry, entry
		if entry.IsMapping() {
			soft, hard = entry.Get("soft"), entry.Get("hard")
		}
		if soft.IsNull() || hard.IsNull() {
			entry.Failf("needs a number, or both soft and hard")
		}
		limits = append(limits, swarm.Ulimit{Name: entry.Key, Soft: ptr.Value(soft.Int64()), Hard: ptr.Value(hard.Int64())})
	}
	slices.SortFunc(limits, func(a, b swarm.Ulimit) int { return cmp.Compare(a.Name, b.Name) })
	return limits
}

// deploy reads the key deploy, and the keys of `docker compose` that say the same.
func deploy(s *swarm.ServiceSpec, service *value) {
	v := service.Get("deploy")
	s.Mode, s.EndpointMode = swarm.Mode(v.Get("mode").Text()), strings.ToLower(v.Get("endpoint_mode").Text())
	if s.Replicas = either(v.Get("replicas"), service, "scale").Int(); s.Mode == swarm.ModeReplicatedJob {
		s.Replicas, s.MaxConcurrent, s.TotalCompletions = nil, s.Replicas, s.Replicas
	}
	s.Update, s.Rollback, s.Restart = updatePolicy(v.Get("update_config")), updatePolicy(v.Get("rollback_config")), restartPolicy(service)

	s.Placement = swarm.Placement{Constraints: v.Get("placement", "constraints").Texts(), MaxPerNode: v.Get("placement", "max_replicas_per_node").Int()}
	for _, preference := range v.Get("placement", "preferences").Items() {
		s.Placement.Spread = append(s.Placement.Spread, preference.Get("spread").Text())
	}

	limits, reserved := v.Get("resources", "limits"), v.Get("resources", "reservations")
	s.Limits = swarm.Limits{
		CPUs: cpus(either(limits.Get("cpus"), service, "cpus")), Memory: either(limits.Get("memory"), service, "mem_limit").Bytes(),
		PIDs: either(limits.Get("pids"), service, "pids_limit").Int64(),
	}
	s.Reservations = swarm.Reservations{CPUs: cpus(reserved.Get("cpus")), Memory: either(reserved.Get("memory"), service, "mem_reservation").Bytes()}
	for _, resource := range reserved.Get("generic_resources").Items() {
		if s.Reservations.Generic == nil {
			s.Reservations.Generic = map[string]int64{}
		}
		counted := resource.Get("discrete_resource_spec")
		s.Reservations.Generic[counted.Get("kind").Text()] += ptr.Value(counted.Get("value").Int64())
	}
}

// cpus takes an empty text, as from a variable that is not set, for no setting.
func cpus(v *value) *float64 {
	if v.Text() == "" {
		return nil
	}
	return v.Float()
}

// either reads the service's own key only if deploy lacks the setting, so that otherwise the key is reported as ignored.
func either(inDeploy, service *value, key string) *value {
	if inDeploy != nil {
		return inDeploy
	}
	return service.Get(key)
}

func updatePolicy(v *value) swarm.UpdatePolicy {
	return swarm.UpdatePolicy{
		Parallelism: v.Get("parallelism").Int(), Delay: v.Get("delay").Duration(), Order: v.Get("order").Text(),
		Monitor: ptr.Value(v.Get("monitor").Duration()), MaxFailureRatio: v.Get("max_failure_ratio").Float(), FailureAction: v.Get("failure_action").Text(),
	}
}

// restartPolicy falls back on the key restart, as the docker command does although it calls the key unsupported.
func restartPolicy(service *value) (policy swarm.RestartPolicy) {
	if v := service.Get("deploy", "restart_policy"); v != nil {
		return swarm.RestartPolicy{
			Condition: v.Get("condition").Text(), Delay: v.Get("delay").Duration(), MaxAttempts: v.Get("max_attempts").Int(), Window: v.Get("window").Duration(),
		}
	}
	v := service.Get("restart")
	name, limit, limited := strings.Cut(v.Text(), ":")
	switch name {
	case "":
	case "no":
		v.Warnf("is ignored, so the tasks are restarted; set deploy.restart_policy.condition to none")
	case "always", "unless-stopped":
		policy.Condition = "any"
	case "on-failure":
		policy.Condition = name
	default:
		v.Failf("%q must be no, always, unless-stopped or on-failure", name)
	}
	if attempts, err := strconv.Atoi(limit); err == nil && policy.Condition != "" {
		policy.MaxAttempts = &attempts
	} else if limited {
		v.Failf("%q is not a number of attempts", limit)
	}
	return policy
}
