package swarm

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/mount"
	engine "github.com/docker/docker/api/types/swarm"

	"github.com/ensure/ensure/internal/ptr"
)

// ids holds the ID of each thing that a patch names, by its name.
type ids struct{ networks, secrets, configs map[string]string }

// replace writes a field if the patch has it.
func replace[From, To any](field *To, patch From, convert func(From) To) {
	if isSet(patch) {
		*field = convert(patch)
	}
}

func asIs[T any](value T) T { return value }

// patched returns stored with the fields that the patch gives, and all else exactly as it was. Any
// difference in a task template, even of order, would restart every task. It shares memory with both.
func patched(stored engine.ServiceSpec, p ServiceSpec, ids ids) engine.ServiceSpec {
	task := &stored.TaskTemplate
	task.ContainerSpec = new(patchedContainer(ptr.Value(task.ContainerSpec), p, ids))
	replace(&task.LogDriver, p.Logging, func(l Logging) *engine.Driver { return &engine.Driver{Name: l.Driver, Options: l.Options} })
	replace(&task.Placement, p.Placement, Placement.forDaemon)
	replace(&task.RestartPolicy, p.Restart, RestartPolicy.forDaemon)
	replace(&stored.UpdateConfig, p.Update, UpdatePolicy.forDaemon)
	replace(&stored.RollbackConfig, p.Rollback, UpdatePolicy.forDaemon)

	if isSet(p.Limits) || isSet(p.Reservations) {
		task.Resources = new(ptr.Value(task.Resources))
		replace(&task.Resources.Limits, p.Limits, Limits.forDaemon)
		replace(&task.Resources.Reservations, p.Reservations, Reservations.forDaemon)
	}
	if p.Networks != nil {
		stored.Networks = nil //nolint:staticcheck // the old place for them
		task.Networks = mapSlice(p.Networks, func(a Attachment) engine.NetworkAttachmentConfig {
			return engine.NetworkAttachmentConfig{Target: cmp.Or(ids.networks[a.Name], a.Name), Aliases: a.Aliases, DriverOpts: a.DriverOptions}
		})
	}
	if p.Ports != nil || p.EndpointMode != "" {
		stored.EndpointSpec = new(ptr.Value(stored.EndpointSpec))
		replace(&stored.EndpointSpec.Mode, engine.ResolutionMode(p.EndpointMode), asIs)
		replace(&stored.EndpointSpec.Ports, mapSlice(p.Ports, Port.forDaemon), asIs)
	}
	if p.Replicas != nil {
		stored.Mode.Replicated = &engine.ReplicatedService{Replicas: encodeCount(p.Replicas)}
	}
	if p.MaxConcurrent != nil || p.TotalCompletions != nil {
		stored.Mode.ReplicatedJob = new(ptr.Value(stored.Mode.ReplicatedJob))
		replace(&stored.Mode.ReplicatedJob.MaxConcurrent, p.MaxConcurrent, encodeCount)
		replace(&stored.Mode.ReplicatedJob.TotalCompletions, p.TotalCompletions, encodeCount)
	}
	return stored
}

func encodeCount(count *int) *uint64 { return new(unsigned(ptr.Value(count))) }

func patchedContainer(c engine.ContainerSpec, p ServiceSpec, ids ids) engine.ContainerSpec {
	replace(&c.Image, p.Image, asIs)
	replace(&c.Command, p.Command, asIs)
	replace(&c.Args, p.Args, asIs)
	replace(&c.Env, p.Env, encodeEnv)
	replace(&c.User, p.User, asIs)
	replace(&c.Dir, p.WorkingDir, asIs)
	replace(&c.Hostname, p.Hostname, asIs)
	replace(&c.StopSignal, p.StopSignal, asIs)
	replace(&c.Isolation, container.Isolation(p.Isolation), asIs)
	replace(&c.Groups, p.Groups, asIs)
	replace(&c.Init, p.Init, asIs)
	replace(&c.TTY, p.TTY, ptr.Value)
	replace(&c.OpenStdin, p.OpenStdin, ptr.Value)
	replace(&c.ReadOnly, p.ReadOnly, ptr.Value)
	replace(&c.StopGracePeriod, p.StopGracePeriod, asIs)
	replace(&c.Healthcheck, p.HealthCheck, HealthCheck.forDaemon)
	replace(&c.Mounts, mapSlice(p.Mounts, Mount.forDaemon), asIs)
	replace(&c.Hosts, p.Hosts, asIs)
	replace(&c.DNSConfig, p.DNS, func(d DNS) *engine.DNSConfig {
		return &engine.DNSConfig{Nameservers: d.Servers, Search: d.Search, Options: d.Options}
	})
	replace(&c.Sysctls, p.Sysctls, asIs)
	replace(&c.Ulimits, mapSlice(p.Ulimits, func(u Ulimit) *container.Ulimit { return &container.Ulimit{Name: u.Name, Soft: u.Soft, Hard: u.Hard} }), asIs)
	replace(&c.OomScoreAdj, p.OOMScoreAdj, func(score *int) int64 { return int64(*score) })
	if isSet(p.Security) {
		c.CapabilityAdd, c.CapabilityDrop = p.Security.CapAdd, p.Security.CapDrop
		if privileges := p.Security.privileges(ptr.Value(c.Privileges).CredentialSpec); privileges != nil || isSet(ptr.Value(c.Privileges)) {
			c.Privileges = privileges
		}
	}

	replace(&c.Secrets, mapSlice(p.Secrets, func(f File) *engine.SecretReference {
		file := &engine.SecretReferenceFileTarget{Name: f.Target, UID: f.UID, GID: f.GID, Mode: f.Mode}
		return &engine.SecretReference{SecretName: f.Name, SecretID: ids.secrets[f.Name], File: file}
	}), asIs)
	if p.Configs != nil {
		runtime := slices.DeleteFunc(slices.Clone(c.Configs), func(ref *engine.ConfigReference) bool { return !isRuntimeConfig(ref) })
		c.Configs = slices.Concat(runtime, mapSlice(p.Configs, func(f File) *engine.ConfigReference {
			file := &engine.ConfigReferenceFileTarget{Name: f.Target, UID: f.UID, GID: f.GID, Mode: f.Mode}
			return &engine.ConfigReference{ConfigName: f.Name, ConfigID: ids.configs[f.Name], File: file}
		}))
	}
	return c
}

func encodeEnv(env map[string]string) []string {
	return mapSlice(slices.Sorted(maps.Keys(env)), func(name string) string {
		if env[name] == noValue {
			return name
		}
		return name + "=" + env[name]
	})
}

func (m Mode) forDaemon() engine.ServiceMode {
	switch m {
	case ModeGlobal:
		return engine.ServiceMode{Global: &engine.GlobalService{}}
	case ModeReplicatedJob:
		return engine.ServiceMode{ReplicatedJob: &engine.ReplicatedJob{}}
	case ModeGlobalJob:
		return engine.ServiceMode{GlobalJob: &engine.GlobalJob{}}
	default:
		return engine.ServiceMode{Replicated: &engine.ReplicatedService{}}
	}
}

func (h HealthCheck) forDaemon() *container.HealthConfig {
	return &container.HealthConfig{
		Test: h.Test, Interval: h.Interval, Timeout: h.Timeout, StartPeriod: h.StartPeriod, StartInterval: h.StartInterval, Retries: h.Retries,
	}
}

func (m Mount) forDaemon() mount.Mount {
	return mount.Mount{
		Type: mount.Type(m.Type), Source: m.Source, Target: m.Target, ReadOnly: m.ReadOnly,
		BindOptions: ptr.IfSet(mount.BindOptions{
			Propagation: mount.Propagation(m.Propagation), NonRecursive: m.NonRecursive, CreateMountpoint: m.CreateMountpoint,
			ReadOnlyNonRecursive: m.ReadOnlyNonRecursive, ReadOnlyForceRecursive: m.ReadOnlyForceRecursive,
		}),
		VolumeOptions: ptr.IfSet(mount.VolumeOptions{
			NoCopy: m.NoCopy, Labels: m.VolumeLabels, Subpath: m.Subpath, DriverConfig: ptr.IfSet(mount.Driver{Name: m.Driver, Options: m.DriverOptions}),
		}),
		TmpfsOptions: ptr.IfSet(mount.TmpfsOptions{
			SizeBytes: m.TmpfsSize, Mode: m.TmpfsMode, Options: mapSlice(m.TmpfsOptions, func(option string) []string { return strings.SplitN(option, "=", 2) }),
		}),
	}
}

func (p Port) forDaemon() engine.PortConfig {
	return engine.PortConfig{
		TargetPort: uint32(p.Target), PublishedPort: uint32(p.Published), //nolint:gosec // validated
		Protocol: engine.PortConfigProtocol(p.Protocol), PublishMode: engine.PortConfigPublishMode(p.Mode), Name: p.Name,
	}
}

func (p Placement) forDaemon() *engine.Placement {
	return &engine.Placement{
		Constraints: p.Constraints, MaxReplicas: *encodeCount(p.MaxPerNode),
		Preferences: mapSlice(p.Spread, func(label string) engine.PlacementPreference {
			return engine.PlacementPreference{Spread: &engine.SpreadOver{SpreadDescriptor: label}}
		}),
		Platforms: mapSlice(p.Platforms, func(platform string) engine.Platform {
			system, architecture, _ := strings.Cut(platform, "/")
			return engine.Platform{OS: system, Architecture: architecture}
		}),
	}
}

func (l Limits) forDaemon() *engine.Limit {
	return &engine.Limit{NanoCPUs: nanoCPUs(l.CPUs), MemoryBytes: ptr.Value(l.Memory), Pids: ptr.Value(l.PIDs)}
}

func (r Reservations) forDaemon() *engine.Resources {
	generic := mapSlice(slices.Sorted(maps.Keys(r.Generic)), func(kind string) engine.GenericResource {
		return engine.GenericResource{DiscreteResourceSpec: &engine.DiscreteGenericResource{Kind: kind, Value: r.Generic[kind]}}
	})
	return &engine.Resources{NanoCPUs: nanoCPUs(r.CPUs), MemoryBytes: ptr.Value(r.Memory), GenericResources: generic}
}

func (r RestartPolicy) forDaemon() *engine.RestartPolicy {
	return &engine.RestartPolicy{
		Condition: engine.RestartPolicyCondition(r.Condition), Delay: r.Delay, MaxAttempts: encodeCount(r.MaxAttempts), Window: r.Window,
	}
}

func (p UpdatePolicy) forDaemon() *engine.UpdateConfig {
	return &engine.UpdateConfig{
		Parallelism: *encodeCount(p.Parallelism), Delay: ptr.Value(p.Delay), Order: p.Order,
		Monitor: p.Monitor, MaxFailureRatio: float32(ptr.Value(p.MaxFailureRatio)), FailureAction: p.FailureAction,
	}
}

func (s Security) privileges(kept *engine.CredentialSpec) *engine.Privileges {
	seccomp := engine.SeccompOpts{Mode: engine.SeccompMode(s.Seccomp)}
	if s.SeccompProfile != "" {
		seccomp.Profile = []byte(s.SeccompProfile)
	}
	return ptr.IfSet(engine.Privileges{
		CredentialSpec: kept, NoNewPrivileges: ptr.Value(s.NoNewPrivileges),
		Seccomp: ptr.IfSet(seccomp), AppArmor: ptr.IfSet(engine.AppArmorOpts{Mode: engine.AppArmorMode(s.AppArmor)}),
		SELinuxContext: ptr.IfSet(engine.SELinuxContext{
			Disable: ptr.Value(s.SELinuxDisabled), User: s.SELinuxUser, Role: s.SELinuxRole, Type: s.SELinuxType, Level: s.SELinuxLevel,
		}),
	})
}
