package swarm

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/mount"
	engine "github.com/docker/docker/api/types/swarm"

	"github.com/ensure/ensure/internal/ptr"
)

const defaultMonitor = 5 * time.Second

// decodeService reads a stored spec in our terms, with the defaults that Docker acts on filled in.
// Networks that are not among the names, by ID, keep their ID. Labels are left out.
func decodeService(stored engine.ServiceSpec, networkNames map[string]string) ServiceSpec {
	task, endpoint := stored.TaskTemplate, ptr.Value(stored.EndpointSpec)
	s := decodeContainer(ptr.Value(task.ContainerSpec))
	s.Logging = Logging{Driver: ptr.Value(task.LogDriver).Name, Options: ptr.Value(task.LogDriver).Options}
	s.EndpointMode, s.Ports = cmp.Or(string(endpoint.Mode), "vip"), mapSlice(endpoint.Ports, decodePort)
	s.Networks = mapSlice(attachments(stored), func(a engine.NetworkAttachmentConfig) Attachment {
		return Attachment{Name: cmp.Or(networkNames[a.Target], a.Target), Aliases: a.Aliases, DriverOptions: a.DriverOpts}
	})

	switch s.Mode = modeOf(stored.Mode); s.Mode {
	case ModeReplicated:
		s.Replicas = decodeCount(ptr.Value(stored.Mode.Replicated).Replicas, 1)
	case ModeReplicatedJob:
		s.MaxConcurrent = decodeCount(stored.Mode.ReplicatedJob.MaxConcurrent, 1)
		s.TotalCompletions = decodeCount(stored.Mode.ReplicatedJob.TotalCompletions, *s.MaxConcurrent)
	default:
	}
	s.Placement = decodePlacement(ptr.Value(task.Placement))
	s.Limits, s.Reservations = decodeResources(ptr.Value(task.Resources))
	restart := ptr.Value(task.RestartPolicy)
	s.Restart = RestartPolicy{
		Condition: cmp.Or(string(restart.Condition), "any"), Delay: cmp.Or(restart.Delay, new(5*time.Second)),
		MaxAttempts: decodeCount(restart.MaxAttempts, 0), Window: new(ptr.Value(restart.Window)),
	}
	s.Update, s.Rollback = decodePolicy(stored.UpdateConfig), decodePolicy(stored.RollbackConfig)
	return s.normal()
}

// attachments returns a spec's networks, including those that old clients keep outside the task template.
func attachments(stored engine.ServiceSpec) []engine.NetworkAttachmentConfig {
	if len(stored.TaskTemplate.Networks) > 0 {
		return stored.TaskTemplate.Networks
	}
	return stored.Networks //nolint:staticcheck // still stored, and still acted on
}

func modeOf(mode engine.ServiceMode) Mode {
	switch {
	case mode.Global != nil:
		return ModeGlobal
	case mode.ReplicatedJob != nil:
		return ModeReplicatedJob
	case mode.GlobalJob != nil:
		return ModeGlobalJob
	default:
		return ModeReplicated
	}
}

func decodeCount(count *uint64, fallback int) *int {
	if count == nil {
		return &fallback
	}
	return new(signed(*count))
}

func decodeContainer(c engine.ContainerSpec) ServiceSpec {
	check, dns := ptr.Value(c.Healthcheck), ptr.Value(c.DNSConfig)
	s := ServiceSpec{
		Image: c.Image, Command: c.Command, Args: c.Args, Env: map[string]string{},
		User: c.User, WorkingDir: c.Dir, Hostname: c.Hostname, StopSignal: c.StopSignal, Isolation: cmp.Or(string(c.Isolation), "default"),
		Groups: c.Groups, Init: c.Init, TTY: &c.TTY, OpenStdin: &c.OpenStdin, ReadOnly: &c.ReadOnly,
		StopGracePeriod: cmp.Or(c.StopGracePeriod, new(10*time.Second)),
		HealthCheck:     HealthCheck{check.Test, check.Interval, check.Timeout, check.StartPeriod, check.StartInterval, check.Retries},
		Mounts:          mapSlice(c.Mounts, decodeMount),
		Hosts:           c.Hosts, DNS: DNS{dns.Nameservers, dns.Search, dns.Options},
		Security: decodeSecurity(c), Sysctls: c.Sysctls, OOMScoreAdj: new(int(c.OomScoreAdj)),
		Ulimits: mapSlice(c.Ulimits, func(u *container.Ulimit) Ulimit {
			return Ulimit{Name: ptr.Value(u).Name, Soft: ptr.Value(u).Soft, Hard: ptr.Value(u).Hard}
		}),
	}
	for _, variable := range c.Env {
		name, value, hasValue := strings.Cut(variable, "=")
		if !hasValue {
			value = noValue
		}
		s.Env[name] = value // the last of a name wins, as in the container
	}
	for _, ref := range c.Secrets {
		file := ptr.Value(ptr.Value(ref).File)
		s.Secrets = append(s.Secrets, File{Name: ptr.Value(ref).SecretName, Target: file.Name, UID: file.UID, GID: file.GID, Mode: file.Mode})
	}
	for _, ref := range slices.DeleteFunc(slices.Clone(c.Configs), isRuntimeConfig) {
		s.Configs = append(s.Configs, File{Name: ref.ConfigName, Target: ref.File.Name, UID: ref.File.UID, GID: ref.File.GID, Mode: ref.File.Mode})
	}
	return s
}

// isRuntimeConfig is true of a Windows credential spec, which is not mounted as a file.
func isRuntimeConfig(ref *engine.ConfigReference) bool { return ptr.Value(ref).File == nil }

func decodeMount(m mount.Mount) Mount {
	bind, volume, tmpfs := ptr.Value(m.BindOptions), ptr.Value(m.VolumeOptions), ptr.Value(m.TmpfsOptions)
	return Mount{
		Type: cmp.Or(string(m.Type), "bind"), Source: m.Source, Target: m.Target, ReadOnly: m.ReadOnly,
		Propagation: string(bind.Propagation), NonRecursive: bind.NonRecursive, CreateMountpoint: bind.CreateMountpoint,
		ReadOnlyNonRecursive: bind.ReadOnlyNonRecursive, ReadOnlyForceRecursive: bind.ReadOnlyForceRecursive,
		NoCopy: volume.NoCopy, Subpath: volume.Subpath, VolumeLabels: volume.Labels,
		Driver: ptr.Value(volume.DriverConfig).Name, DriverOptions: ptr.Value(volume.DriverConfig).Options,
		TmpfsSize: tmpfs.SizeBytes, TmpfsMode: tmpfs.Mode,
		TmpfsOptions: mapSlice(tmpfs.Options, func(option []string) string { return strings.Join(option, "=") }),
	}
}

func decodeSecurity(c engine.ContainerSpec) Security {
	privileges := ptr.Value(c.Privileges)
	seccomp, label := ptr.Value(privileges.Seccomp), ptr.Value(privileges.SELinuxContext)
	return Security{
		CapAdd: c.CapabilityAdd, CapDrop: c.CapabilityDrop, NoNewPrivileges: &privileges.NoNewPrivileges,
		Seccomp: string(seccomp.Mode), SeccompProfile: string(seccomp.Profile), AppArmor: string(ptr.Value(privileges.AppArmor).Mode),
		SELinuxDisabled: &label.Disable, SELinuxUser: label.User, SELinuxRole: label.Role, SELinuxType: label.Type, SELinuxLevel: label.Level,
	}
}

func decodePort(p engine.PortConfig) Port {
	return Port{Target: int(p.TargetPort), Published: int(p.PublishedPort), Protocol: string(p.Protocol), Mode: string(p.PublishMode), Name: p.Name}
}

func decodePlacement(p engine.Placement) Placement {
	return Placement{
		Constraints: p.Constraints, MaxPerNode: new(signed(p.MaxReplicas)),
		Spread:    mapSlice(p.Preferences, func(p engine.PlacementPreference) string { return ptr.Value(p.Spread).SpreadDescriptor }),
		Platforms: mapSlice(p.Platforms, func(p engine.Platform) string { return strings.TrimSuffix(p.OS+"/"+p.Architecture, "/") }),
	}
}

func decodeResources(r engine.ResourceRequirements) (Limits, Reservations) {
	limit, reserved := ptr.Value(r.Limits), ptr.Value(r.Reservations)
	generic := map[string]int64{}
	for _, resource := range reserved.GenericResources {
		if counted := resource.DiscreteResourceSpec; counted != nil {
			generic[counted.Kind] += counted.Value
		}
	}
	return Limits{CPUs: cpusOf(limit.NanoCPUs), Memory: &limit.MemoryBytes, PIDs: &limit.Pids},
		Reservations{CPUs: cpusOf(reserved.NanoCPUs), Memory: &reserved.MemoryBytes, Generic: generic}
}

// decodePolicy allows for an absent block meaning one task at a time, while an empty block means all at once.
func decodePolicy(stored *engine.UpdateConfig) UpdatePolicy {
	p := cmp.Or(stored, &engine.UpdateConfig{Parallelism: 1})
	return UpdatePolicy{
		Parallelism: new(signed(p.Parallelism)), Delay: new(p.Delay), Order: cmp.Or(p.Order, "stop-first"),
		Monitor: cmp.Or(p.Monitor, defaultMonitor), MaxFailureRatio: ratioOf(p.MaxFailureRatio), FailureAction: cmp.Or(p.FailureAction, "pause"),
	}
}
