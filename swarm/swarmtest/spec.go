package swarmtest

import (
	"cmp"
	"fmt"
	"net/netip"
	"strings"
	"text/template"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/mount"
	engine "github.com/docker/docker/api/types/swarm"
)

// These add the fields of Docker 29 that Docker's Go types lack. In JSON, each field hides the embedded
// field of its name.
type (
	serviceSpec struct {
		engine.ServiceSpec
		TaskTemplate taskSpec
	}
	taskSpec struct {
		engine.TaskSpec
		Resources *resources `json:",omitempty"`
	}
	resources struct {
		engine.ResourceRequirements
		SwapBytes, MemorySwappiness *int64 `json:",omitempty"`
	}
)

// fill adds the daemon's defaults, respells what it respells, and drops what it does not store.
func (spec *serviceSpec) fill(r request) {
	task, mode := &spec.TaskTemplate, &spec.Mode
	spec.Labels, task.Runtime = notNil(spec.Labels), engine.RuntimeContainer
	fillContainer(task.ContainerSpec)
	if task.Resources != nil && !r.atLeast("1.52") {
		task.Resources.SwapBytes, task.Resources.MemorySwappiness = nil, nil
	}
	if job := mode.ReplicatedJob; job != nil {
		job.MaxConcurrent = cmp.Or(job.MaxConcurrent, new(uint64(1)))
		job.TotalCompletions = cmp.Or(job.TotalCompletions, job.MaxConcurrent)
	} else if mode.Global == nil && mode.GlobalJob == nil {
		mode.Replicated = cmp.Or(mode.Replicated, new(engine.ReplicatedService))
		mode.Replicated.Replicas = cmp.Or(mode.Replicated.Replicas, new(uint64(1)))
	}
	if policy := task.RestartPolicy; policy != nil {
		policy.Condition, policy.MaxAttempts = cmp.Or(policy.Condition, "any"), cmp.Or(policy.MaxAttempts, new(uint64))
	}
	for _, policy := range []*engine.UpdateConfig{spec.UpdateConfig, spec.RollbackConfig} {
		if policy != nil {
			policy.FailureAction, policy.Order = cmp.Or(policy.FailureAction, "pause"), cmp.Or(policy.Order, "stop-first")
		}
	}
	if endpoint := spec.EndpointSpec; endpoint != nil {
		endpoint.Mode = cmp.Or(endpoint.Mode, "vip")
		for i, port := range endpoint.Ports {
			endpoint.Ports[i].Protocol, endpoint.Ports[i].PublishMode = enum(port.Protocol, "tcp"), enum(port.PublishMode, "ingress")
		}
	}
}

func fillContainer(c *engine.ContainerSpec) {
	c.Isolation = enum(c.Isolation, container.IsolationDefault)
	for i, m := range c.Mounts {
		c.Mounts[i].Type = enum(m.Type, mount.TypeBind)
		if bind := m.BindOptions; bind != nil {
			*bind = mount.BindOptions{Propagation: enum(bind.Propagation, mount.PropagationRPrivate), NonRecursive: bind.NonRecursive}
		}
	}
	if c.DNSConfig != nil {
		for i, server := range c.DNSConfig.Nameservers {
			if addr, err := netip.ParseAddr(server); err == nil {
				c.DNSConfig.Nameservers[i] = addr.String()
			}
		}
	}
}

// enum spells a value that the daemon takes in any case.
func enum[T ~string](value, fallback T) T { return cmp.Or(T(strings.ToLower(string(value))), fallback) }

// checkEnv refuses a value that is no template, and quotes it as the daemon does.
func checkEnv(env []string) *Fault {
	for _, variable := range env {
		_, value, _ := strings.Cut(variable, "=")
		if _, err := template.New("expansion").Funcs(template.FuncMap{"join": fmt.Sprint}).Parse(value); err != nil {
			return invalidArgument(fmt.Sprintf("expanding env failed: expanding env %q: %v", variable, err))
		}
	}
	return nil
}
