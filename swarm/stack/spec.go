package stack

import (
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/diff"
	"github.com/ensure/ensure/internal/errs"
	"github.com/ensure/ensure/internal/runner"
	"github.com/ensure/ensure/swarm"
)

// Spec is the wanted state of a stack. Every name in it is the full name in the swarm, such as "shop_web".
// A network, secret or config that a service names, and that the spec does not have, is external, and must exist.
type Spec struct {
	// Name is the stack's name, and is required. [Ensure] puts it in the label com.docker.stack.namespace of every object.
	Name string

	// Services each have Exact set by [Load]. Without Exact, a field that is unset is left alone.
	Services []swarm.ServiceSpec
	// DependsOn holds, by a service's name, the services that must have rolled out before it is written.
	DependsOn map[string][]string

	// Networks cannot change once they exist, so a difference is [ensure.ErrImmutable].
	Networks []swarm.NetworkSpec
	// Secrets and Configs are created under their Name. Changed data becomes a new version, "Name-v1" and so on,
	// and the services that name it get that version. Name itself keeps the old data until Prune. TakeOverSecrets
	// takes the place of each secret's AcceptUnknown.
	Secrets []swarm.SecretSpec
	Configs []swarm.ConfigSpec

	// TakeOverSecrets replaces each secret that the docker command made with a new version, by a rolling update.
	// Docker never shows a secret's data, so otherwise such a secret is kept, with a warning, whatever its Data.
	TakeOverSecrets bool
	// FingerprintKey is the [swarm.SecretSpec.FingerprintKey] of each secret that has none. Without a key, checking
	// a secret takes about a tenth of a second.
	FingerprintKey ensure.Secret

	// Prune removes the stack's services, networks, secrets and configs that the spec does not have, old versions
	// included. It consents to stopping the tasks of those services. It runs last, and only if all else has succeeded.
	Prune bool

	// NoWait returns once the daemon has accepted the writes. DependsOn then only orders the writes.
	NoWait bool
	// Timeout limits the wait for each service. Zero means the context's deadline, or else 10 minutes.
	Timeout time.Duration
	// MaxCrashes is the [swarm.ServiceWait.MaxCrashes] of each service.
	MaxCrashes int

	// Warnings go into the report. [Load] lists in them what it has ignored, and each variable that is not set.
	Warnings []string
}

// The labels by which the docker command knows a stack's objects.
const (
	namespaceLabel = "com.docker.stack.namespace"
	imageLabel     = "com.docker.stack.image"
)

var nameForm = regexp.MustCompile(`^[a-zA-Z0-9][a-zA-Z0-9_.-]*$`)

func validateName(problems *errs.Problems, name string) {
	if !nameForm.MatchString(name) {
		problems.Add("name", "%q must be letters, digits, '-', '_' and '.', beginning with a letter or digit", name)
	}
}

// Validate returns the [ensure.InvalidError] that [Ensure] would return for s, or nil. It sends no request.
func (s Spec) Validate() error {
	var problems errs.Problems
	validateName(&problems, s.Name)
	s = s.deployed()
	validateEach(&problems, "services", s.Services, func(s swarm.ServiceSpec) string { return s.Name })
	validateEach(&problems, "networks", s.Networks, func(n swarm.NetworkSpec) string { return n.Name })
	validateEach(&problems, "secrets", s.Secrets, func(s swarm.SecretSpec) string { return s.Name })
	validateEach(&problems, "configs", s.Configs, func(c swarm.ConfigSpec) string { return c.Name })
	s.validateOrder(&problems)
	s.validatePorts(&problems)

	if s.Prune && len(s.Services) == 0 {
		problems.Add("prune", "would remove every service, since the spec has none; use Remove for that")
	}
	if s.NoWait && (s.Timeout != 0 || s.MaxCrashes != 0) {
		problems.Add("noWait", "Timeout and MaxCrashes need the wait that NoWait skips; unset NoWait, or unset them")
	}
	if s.MaxCrashes < 0 || s.MaxCrashes > math.MaxInt32 {
		problems.Add("maxCrashes", "%d is out of range", s.MaxCrashes)
	}
	problems.Duration("timeout", s.Timeout)
	return problems.Err()
}

func validateEach[T interface{ Validate() error }](problems *errs.Problems, field string, specs []T, nameOf func(T) string) {
	seen := map[string]bool{}
	for _, spec := range specs {
		path := pathOf(field, nameOf(spec))
		if problems.Include(path, spec.Validate()); seen[strings.ToLower(nameOf(spec))] {
			problems.Add(path, "is given twice; names that differ only in case are the same")
		}
		seen[strings.ToLower(nameOf(spec))] = true
	}
}

// pathOf names an object in a diff or a problem, as in "services[shop_web]".
func pathOf(field, name string) string { return field + "[" + name + "]" }

func (s Spec) validateOrder(problems *errs.Problems) {
	var nodes []runner.Node
	known := map[string]bool{}
	for _, service := range s.Services {
		known[service.Name] = true
	}
	for _, name := range slices.Sorted(maps.Keys(s.DependsOn)) {
		for _, other := range append([]string{name}, s.DependsOn[name]...) {
			if !known[other] {
				problems.Add(pathOf("dependsOn", name), "the stack has no service %q", other)
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(known)) {
		nodes = append(nodes, runner.Node{Name: name, After: s.DependsOn[name]})
	}
	if first, cycle := runner.Cycle(nodes); cycle != "" {
		problems.Add(pathOf("dependsOn", first), "the dependencies form a cycle: %s", cycle)
	}
}

// publication is a port that a service publishes on the nodes.
type publication struct {
	service string
	ingress bool
}

// ports holds the publications of each port, such as "80/tcp".
type ports map[string][]publication

func portName(port swarm.Port) string {
	if port.Protocol == "" {
		port.Protocol = "tcp"
	}
	return strconv.Itoa(port.Published) + "/" + strings.ToLower(port.Protocol)
}

func isIngress(port swarm.Port) bool { return !strings.EqualFold(port.Mode, "host") }

func (p ports) add(service string, published []swarm.Port) {
	for _, port := range published {
		if port.Published != 0 {
			p[portName(port)] = append(p[portName(port)], publication{service, isIngress(port)})
		}
	}
}

// rivals returns the other services that Docker would not let share the port. Host-mode ports can share, on different nodes.
func (p ports) rivals(service string, port swarm.Port) (rivals []string) {
	for _, other := range p[portName(port)] {
		if other.service != service && (other.ingress || isIngress(port)) {
			rivals = append(rivals, other.service)
		}
	}
	return rivals
}

func (s Spec) validatePorts(problems *errs.Problems) {
	earlier := ports{}
	for _, service := range s.Services {
		for _, port := range service.Ports {
			if rivals := earlier.rivals(service.Name, port); len(rivals) > 0 {
				problems.Add(pathOf("services", service.Name)+".ports", "publishes %s, as %s does", portName(port), rivals[0])
			}
		}
		earlier.add(service.Name, service.Ports)
	}
}

// labelled returns a copy of the spec whose objects have the stack's labels.
func (s Spec) labelled() Spec {
	own := map[string]string{namespaceLabel: s.Name}
	s.Services = edited(s.Services, func(service *swarm.ServiceSpec) {
		service.Labels, service.ContainerLabels = diff.Overlay(service.Labels, own), diff.Overlay(service.ContainerLabels, own)
		if service.Image != "" {
			service.Labels[imageLabel] = service.Image
		}
	})
	s.Networks = edited(s.Networks, func(network *swarm.NetworkSpec) { network.Labels = diff.Overlay(network.Labels, own) })
	s.Secrets = edited(s.Secrets, func(secret *swarm.SecretSpec) { secret.Labels = diff.Overlay(secret.Labels, own) })
	s.Configs = edited(s.Configs, func(config *swarm.ConfigSpec) { config.Labels = diff.Overlay(config.Labels, own) })
	return s
}

// deployed returns a copy of the spec with each object as package swarm is to be given it.
func (s Spec) deployed() Spec {
	s = s.labelled()
	s.Secrets = edited(s.Secrets, func(secret *swarm.SecretSpec) {
		if !secret.Versioned && secret.Driver == "" {
			secret.Versioned, secret.UnnumberedFirst = true, true
		}
		if secret.AcceptUnknown = !s.TakeOverSecrets; secret.FingerprintKey.Reveal() == "" {
			secret.FingerprintKey = s.FingerprintKey
		}
	})
	s.Configs = edited(s.Configs, func(config *swarm.ConfigSpec) {
		if !config.Versioned {
			config.Versioned, config.UnnumberedFirst = true, true
		}
	})
	return s
}

func edited[T any](items []T, edit func(*T)) []T {
	items = slices.Clone(items)
	for i := range items {
		edit(&items[i])
	}
	return items
}
