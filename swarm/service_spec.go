package swarm

import (
	"io/fs"
	"time"

	"github.com/ensure/ensure"
)

// ServiceSpec is the wanted state of a service. An unset field, also in a nested struct, keeps its stored value,
// or in a new service takes Docker's default. A nil list or map is left alone, an empty list or map clears the
// field, and any other replaces the whole value. Only labels are merged. Exact changes these rules.
type ServiceSpec struct {
	// Name is required: one DNS label.
	Name string

	// Exact makes the spec the whole definition: an unset field goes back to Docker's default, and other labels
	// are deleted. Image is then required. Still left alone are a nil Replicas, the digest and the platforms
	// that an unchanged image is pinned to, and the settings that ServiceSpec has no field for.
	Exact bool

	// Image is required to create the service. A tag equals the same tag pinned to a digest.
	Image string
	// ResolveImage asks the registry for the tag's digest on every call, and pins the service to that digest.
	ResolveImage bool
	// RegistryAuth is stored for the nodes to pull with. It cannot be read back, so it is sent with
	// each write but never causes a write; use [RestartService] to replace only the login.
	RegistryAuth RegistryAuth

	// Command replaces the image's entry point, and Args follow it.
	Command, Args []string
	// Env is the whole environment. Reports withhold its values. Docker expands each value as a Go template.
	Env map[string]string
	// UnsetEnv names variables that the image sets and the container must not have. It is part of the
	// environment, so giving Env or UnsetEnv replaces both.
	UnsetEnv []string
	// User, WorkingDir, Hostname, StopSignal and Isolation are as for `docker service create`.
	User, WorkingDir, Hostname, StopSignal, Isolation string
	// Groups are the user's supplementary groups.
	Groups []string
	// Init runs an init process; TTY and OpenStdin give a terminal and input; ReadOnly is for the root file system.
	Init, TTY, OpenStdin, ReadOnly *bool
	// StopGracePeriod is the time from StopSignal to a kill. It defaults to 10 seconds.
	StopGracePeriod *time.Duration
	// HealthCheck overrides parts of the image's health check.
	HealthCheck HealthCheck
	// Logging defaults to the logging configuration of each node's daemon.
	Logging Logging

	// Mounts are volumes, directories of the host and tmpfs.
	Mounts []Mount
	// Secrets and Configs are mounted as files. Each secret and config must exist.
	Secrets, Configs []File

	// Networks are the networks that the tasks join. Each network must exist.
	Networks []Attachment
	// Ports are the ports to publish.
	Ports []Port
	// EndpointMode is "vip", the default, or "dnsrr", which rules out ingress ports.
	EndpointMode string
	// Hosts are lines for /etc/hosts, as in "192.0.2.1 db db.example.com".
	Hosts []string
	// DNS goes in /etc/resolv.conf.
	DNS DNS

	// Mode defaults to ModeReplicated, and cannot be changed.
	Mode Mode
	// Replicas is the number of tasks in ModeReplicated. A new service defaults to 1.
	Replicas *int
	// MaxConcurrent and TotalCompletions are the counts of ModeReplicatedJob.
	MaxConcurrent, TotalCompletions *int
	// Placement says which nodes run the tasks.
	Placement Placement
	// Limits cap the resources of each task.
	Limits Limits
	// Reservations are set aside on a task's node.
	Reservations Reservations
	// Restart says when a task that has ended is replaced.
	Restart RestartPolicy
	// Update and Rollback say how tasks are replaced during an update and during a rollback.
	Update, Rollback UpdatePolicy

	// Security holds capabilities and confinement.
	Security Security
	// Sysctls are kernel parameters of the container's namespaces.
	Sysctls map[string]string
	// Ulimits need API 1.41.
	Ulimits []Ulimit
	// OOMScoreAdj is from -1000 to 1000, and needs API 1.46.
	OOMScoreAdj *int

	// Labels are the service's own, and changing them restarts nothing. They are merged with its existing labels.
	Labels map[string]string
	// RemoveLabels names labels to delete.
	RemoveLabels []string
	// ReplaceLabels deletes every label that is not in Labels, except those that start with "ensure.maintenance".
	ReplaceLabels bool
	// ContainerLabels are set on each container. They are merged with the existing container labels.
	ContainerLabels map[string]string
	// RemoveContainerLabels names container labels to delete.
	RemoveContainerLabels []string
}

// Mode says how many tasks a service has, and whether they are meant to end.
type Mode string

// The modes. Jobs need API 1.41, and run again on every update.
const (
	ModeReplicated    Mode = "replicated"
	ModeGlobal        Mode = "global"
	ModeReplicatedJob Mode = "replicated-job"
	ModeGlobalJob     Mode = "global-job"
)

func (m Mode) job() bool { return m == ModeReplicatedJob || m == ModeGlobalJob }

// RegistryAuth is a login to an image's registry.
type RegistryAuth struct {
	_ [0]func()

	// Username goes with Password.
	Username string
	// Password may be an access token. IdentityToken takes the place of Username and Password.
	Password, IdentityToken ensure.Secret
}

// HealthCheck says how to tell that a container works. Zero values are left alone.
type HealthCheck struct {
	// Test begins with "CMD" or "CMD-SHELL". Just "NONE" turns the image's check off, and an empty list restores the image's check.
	Test []string
	// Interval, Timeout, StartPeriod and StartInterval are as in a Dockerfile. StartInterval needs API 1.44.
	Interval, Timeout, StartPeriod, StartInterval time.Duration
	// Retries is how many failures in a row make the container unhealthy.
	Retries int
}

// Logging is where a container's output goes.
type Logging struct {
	// Driver is, for example, "json-file". Changing it drops the old driver's options.
	Driver string
	// Options are the driver's, or without a Driver those of each node's default driver. Reports withhold their values.
	Options map[string]string
}

// Mount puts something at a path of the container.
type Mount struct {
	// Type is "bind", "volume", "tmpfs", "npipe" or "cluster". It defaults to "bind" if Source is an
	// absolute path, and else to "volume".
	Type string
	// Source is a path of the host or a volume's name. Target, which is required, is the container's path.
	Source, Target string
	// ReadOnly forbids writes.
	ReadOnly bool

	// Propagation is the propagation mode of a bind mount. It defaults to "rprivate".
	Propagation string
	// NonRecursive leaves out the mounts below a bind's Source.
	NonRecursive bool
	// CreateMountpoint, ReadOnlyNonRecursive and ReadOnlyForceRecursive are bind options that Docker 29 and
	// earlier ignore for services. Setting them gives a warning, and never causes an update.
	CreateMountpoint, ReadOnlyNonRecursive, ReadOnlyForceRecursive bool

	// NoCopy leaves a new volume empty, instead of filling it from the image.
	NoCopy bool
	// Subpath is the part of the volume to mount, and needs API 1.45.
	Subpath string
	// Driver is the volume driver that creates the volume on a node that lacks it.
	Driver string
	// DriverOptions and VolumeLabels are used when a node creates the volume. Reports withhold the options' values.
	DriverOptions, VolumeLabels map[string]string

	// TmpfsSize is in bytes.
	TmpfsSize int64
	// TmpfsMode is the permissions of the tmpfs's root.
	TmpfsMode fs.FileMode
	// TmpfsOptions are flags such as "exec", or "name=value". They need API 1.46.
	TmpfsOptions []string
}

// File mounts a secret or a config in the container.
type File struct {
	_ [0]func()

	// Name is the secret's or config's name. With Versioned, use [SecretResult.Name] or [ConfigResult.Name].
	Name string
	// Target is the file's path, and defaults to Name. A relative path is under /run/secrets for a secret,
	// and under / for a config.
	Target string
	// UID and GID are numbers, and default to "0".
	UID, GID string
	// Mode defaults to 0444.
	Mode fs.FileMode
}

// Attachment connects the tasks to a network.
type Attachment struct {
	// Name is the network's name.
	Name string
	// Aliases are additional DNS names for the service on that network.
	Aliases []string
	// DriverOptions are for the network's driver.
	DriverOptions map[string]string
}

// Port publishes a port of the container.
type Port struct {
	_ [0]func()

	// Target is the container's port, and is required.
	Target int `json:"target"`
	// Published is the node's port. Zero lets Docker pick a port.
	Published int `json:"published,omitempty"`
	// Protocol is "tcp", the default, "udp" or "sctp".
	Protocol string `json:"protocol,omitempty"`
	// Mode is "ingress", the default, to publish on every node, or "host" to publish on each task's own node.
	Mode string `json:"mode,omitempty"`
	// Name is a description, and has no effect.
	Name string `json:"name,omitempty"`
}

// DNS is a container's resolver configuration.
type DNS struct {
	// Servers are IP addresses, Search holds domains, and Options are such as "ndots:2".
	Servers, Search, Options []string
}

// Placement chooses nodes for tasks.
type Placement struct {
	// Constraints must all hold, as in "node.labels.zone == a".
	Constraints []string
	// Spread names the labels to spread tasks over, in order, as in "node.labels.zone".
	Spread []string
	// Platforms are the platforms that may run the image, as in "linux/amd64".
	Platforms []string
	// MaxPerNode limits the replicas on one node. Zero means no limit.
	MaxPerNode *int
}

// Limits cap the resources of a task. Zero means no limit.
type Limits struct {
	_ [0]func()

	// CPUs may be a fraction.
	CPUs *float64
	// Memory is in bytes. PIDs counts processes, and needs API 1.41.
	Memory, PIDs *int64
}

// Reservations are what a node must have free to get a task.
type Reservations struct {
	// CPUs may be a fraction.
	CPUs *float64
	// Memory is in bytes.
	Memory *int64
	// Generic counts resources that daemons advertise, such as GPUs, by kind.
	Generic map[string]int64
}

// RestartPolicy says when a task that has ended is replaced.
type RestartPolicy struct {
	_ [0]func()

	// Condition is "any", the default, "on-failure" or "none".
	Condition string
	// Delay defaults to 5 seconds.
	Delay *time.Duration
	// MaxAttempts limits the restarts within Window. Zero means no limit.
	MaxAttempts *int
	// Window is the period in which MaxAttempts counts restarts. Zero means all time.
	Window *time.Duration
}

// UpdatePolicy says how tasks are replaced.
type UpdatePolicy struct {
	_ [0]func()

	// Parallelism is how many tasks are replaced at a time, and defaults to 1. Zero is all at once.
	Parallelism *int
	// Delay is the pause between those groups of tasks.
	Delay *time.Duration
	// Order is "stop-first", the default, or "start-first".
	Order string
	// Monitor is how long a new task must last so as not to count as failed. It defaults to 5 seconds.
	Monitor time.Duration
	// MaxFailureRatio is the share of tasks that may fail, from 0 to 1.
	MaxFailureRatio *float64
	// FailureAction is "pause", the default, "continue" or, for an update, "rollback".
	FailureAction string
}

// Security confines a container.
type Security struct {
	// CapAdd and CapDrop are capabilities, with or without "CAP_". They need API 1.41.
	CapAdd, CapDrop []string
	// NoNewPrivileges keeps processes from gaining privileges. It needs API 1.44, as do Seccomp, SeccompProfile and AppArmor.
	NoNewPrivileges *bool
	// Seccomp is "default", "unconfined", or "custom" with a SeccompProfile of JSON.
	Seccomp, SeccompProfile string
	// AppArmor is "default" or "disabled".
	AppArmor string
	// SELinuxDisabled turns labelling off.
	SELinuxDisabled *bool
	// SELinuxUser, SELinuxRole, SELinuxType and SELinuxLevel are the parts of the container's SELinux label.
	SELinuxUser, SELinuxRole, SELinuxType, SELinuxLevel string
}

// Ulimit is a resource limit of the container's processes.
type Ulimit struct {
	_ [0]func()

	// Name is, for example, "nofile".
	Name string
	// Soft and Hard are -1 for no limit.
	Soft, Hard int64
}
