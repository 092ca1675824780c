package swarmtest

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	engine "github.com/docker/docker/api/types/swarm"
)

type service struct {
	engine.Service
	Spec         serviceSpec
	PreviousSpec *serviceSpec `json:",omitempty"`
	working      delay
}

func (s *service) identify() (id, name string) { return s.ID, s.Spec.Name }

func (c *cluster) listServices(r request) (any, *Fault) {
	listed := []service{}
	for _, s := range keep(c.Services, func(s *service) bool { return r.selects(s.Spec.Annotations) }) {
		shown := *s
		if r.flag("status") && r.atLeast("1.41") {
			running := keep(c.Tasks, func(t *task) bool { return t.ServiceID == s.ID && t.live() })
			shown.ServiceStatus = &engine.ServiceStatus{RunningTasks: uint64(len(running)), DesiredTasks: uint64(c.desired(s))} //nolint:gosec // a test's counts
		}
		listed = append(listed, shown)
	}
	return listed, nil
}

func (c *cluster) inspectService(r request) (any, *Fault) {
	return find("service", c.Services, r.id, (*service).identify)
}

func (c *cluster) createService(r request) (any, *Fault) {
	s := new(service)
	if failure := cmp.Or(r.decode(&s.Spec), c.admit(r, s, &s.Spec)); failure != nil {
		return nil, failure
	}
	if slices.ContainsFunc(c.Services, func(other *service) bool { return strings.EqualFold(other.Spec.Name, s.Spec.Name) }) {
		return nil, alreadyExists("service", s.Spec.Name)
	}
	s.ID = c.stamp(&s.Meta)
	c.Services = append(c.Services, s)
	c.adopt(s, s.Spec)
	return engine.ServiceCreateResponse{ID: s.ID}, nil
}

func (c *cluster) updateService(r request) (any, *Fault) {
	var spec serviceSpec
	s, failure := find("service", c.Services, r.id, (*service).identify)
	if failure != nil {
		return nil, failure
	}
	switch failure := cmp.Or(r.decode(&spec), c.admit(r, s, &spec), r.checkVersion(s.Version)); {
	case failure != nil:
		return nil, failure
	case spec.Name != s.Spec.Name:
		return nil, rpcRefusal(http.StatusNotImplemented, "Unimplemented", "renaming services is not supported")
	case modeName(spec.Mode) != modeName(s.Spec.Mode):
		return nil, rpcRefusal(http.StatusNotImplemented, "Unimplemented", "service mode change is not allowed")
	}
	s.PreviousSpec, s.UpdateStatus = new(s.Spec), nil
	c.adopt(s, spec)
	return engine.ServiceUpdateResponse{}, nil
}

func (c *cluster) deleteService(r request) (any, *Fault) {
	s, failure := find("service", c.Services, r.id, (*service).identify)
	c.Services = keep(c.Services, func(other *service) bool { return other != s })
	return nil, failure
}

func modeName(mode engine.ServiceMode) string {
	name, _, _ := strings.Cut(string(encode(mode)), ":")
	return name
}

// admit checks a spec for s, and fills in what the daemon does.
func (c *cluster) admit(r request, s *service, spec *serviceSpec) *Fault {
	if container := spec.TaskTemplate.ContainerSpec; container == nil || container.Image == "" {
		return invalidArgument("ContainerSpec: image reference must be provided")
	}
	if failure := checkEnv(spec.TaskTemplate.ContainerSpec.Env); failure != nil {
		return failure
	}
	spec.fill(r)
	for i, attachment := range spec.TaskTemplate.Networks {
		n, failure := c.findNetwork(attachment.Target)
		if failure != nil {
			return failure
		}
		spec.TaskTemplate.Networks[i].Target = n.ID
	}
	for _, kind := range []blobKind{secrets, configs} {
		for _, id := range kind.usedBy(*spec) {
			if !slices.ContainsFunc(*kind.in(c), func(b *blob) bool { return b.ID == id }) {
				return invalidArgument(string(kind) + " not found: " + id)
			}
		}
	}
	for _, port := range portsOf(*spec) {
		if other := c.publisherOf(port); other != nil && other != s && port.PublishMode == engine.PortConfigPublishModeIngress {
			return rpcRefusal(http.StatusBadRequest, "InvalidArgument", "port '%d' is already in use by service '%s' as an ingress port", port.PublishedPort, other.Spec.Name)
		}
	}
	return nil
}

func portsOf(spec serviceSpec) []engine.PortConfig {
	return cmp.Or(spec.EndpointSpec, new(engine.EndpointSpec)).Ports
}

func (c *cluster) publisherOf(port engine.PortConfig) *service {
	for _, s := range c.Services {
		if slices.ContainsFunc(s.Endpoint.Ports, func(p engine.PortConfig) bool {
			return p.PublishedPort == port.PublishedPort && p.PublishedPort != 0 && p.Protocol == port.Protocol
		}) {
			return s
		}
	}
	return nil
}

// adopt makes spec the service's. A port that was picked for it stays.
func (c *cluster) adopt(s *service, spec serviceSpec) {
	const firstPicked = 30000
	before := s.Endpoint.Ports
	s.Spec, s.Endpoint.Ports = spec, nil
	for _, port := range portsOf(spec) {
		if port.PublishedPort == 0 && port.PublishMode == engine.PortConfigPublishModeIngress {
			port.PublishedPort = firstPicked
			if i := slices.IndexFunc(before, func(p engine.PortConfig) bool { return p.TargetPort == port.TargetPort }); i >= 0 {
				port.PublishedPort = before[i].PublishedPort
			}
			for c.publisherOf(port) != nil {
				port.PublishedPort++
			}
		}
		s.Endpoint.Ports = append(s.Endpoint.Ports, port)
	}
	c.touch(&s.Meta)
	if spec.Mode.ReplicatedJob != nil || spec.Mode.GlobalJob != nil {
		s.JobStatus = &engine.JobStatus{JobIteration: s.Version}
	}
}
