package ecstest

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"
)

type service struct {
	data        object        // every setting, wherever ECS shows it
	deployments []*deployment // the primary one first; none under other controllers
	records     []*record     // oldest first
	events      []any         // newest first
	stopped     []object      // its tasks that failed

	request    []byte // the one that created it, with its client token and without its tags
	launchType string // the one that it was created with

	drainingReads int
	stale         object // what lagging reads show; nil for MISSING
	staleReads    int
}

func (s *service) arn() string    { return s.data.text("serviceArn") }
func (s *service) status() string { return s.data.text("status") }

// Settings that DescribeServices shows only in the deployment, or not at all.
var (
	deploymentOnly = []string{"serviceConnectConfiguration", "volumeConfigurations", "vpcLatticeConfigurations"}
	revisionOnly   = []string{"monitoring", "gatewayConnectors"}
)

// rolling is the settings whose change starts a deployment.
var rolling = slices.Concat(deploymentOnly, revisionOnly, []string{
	"taskDefinition", "launchType", "capacityProviderStrategy", "platformVersion", "networkConfiguration",
	"loadBalancers", "serviceRegistries",
})

func (a *account) viewService(s *service) object {
	view := s.data.without(slices.Concat(deploymentOnly, revisionOnly)...)
	maps.Copy(view, object{"desiredCount": s.data.number("desiredCount"), "runningCount": s.data.number("desiredCount"), "pendingCount": 0})
	view["deployments"], view["events"], view["tags"] = []any{}, append([]any{}, s.events...), a.tagList(s.arn())
	if len(s.deployments) > 0 && s.status() != inactive {
		viewDeployments(s, view)
	}
	if isExpress(s.data) {
		delete(view, "taskDefinition")
	}
	return view
}

// beforeWrite keeps the state that lagging reads will show.
func (a *account) beforeWrite(s *service) {
	s.stale, s.staleReads = a.viewService(s), a.lag
}

func (a *account) createService(in object) (object, *Fault) {
	c, fault := a.cluster(in)
	if fault != nil {
		return nil, fault
	}
	name, request := in.text("serviceName"), encode(in.without("tags"))
	switch old := c.services[name]; {
	case old == nil || old.status() == inactive:
	case old.status() == draining:
		return nil, invalidParameter("Unable to Start a service that is still Draining.")
	case in.has("clientToken") && bytes.Equal(old.request, request):
		return object{"service": a.viewService(old)}, nil
	default:
		return nil, invalidParameter("Creation of service was not idempotent.")
	}

	tags, fault := withTags(nil, in)
	if fault := cmp.Or(fault, checkCreation(in)); fault != nil {
		return nil, fault
	}
	data := a.newServiceData(c, in)
	if fault := cmp.Or(a.settle(data, true), a.ifStrict(checkServiceStrictly(data, in))); fault != nil {
		return nil, fault
	}
	s := &service{data: data, request: request, launchType: data.text("launchType"), staleReads: a.lag}
	c.services[name], a.tags[s.arn()] = s, tags
	a.deploy(s)
	a.afterWrite(s)
	return object{"service": a.viewService(s).without("currentServiceDeployment")}, nil
}

// service returns the ACTIVE service that a request names.
func (a *account) service(in object) (*service, *Fault) {
	c, fault := a.cluster(in)
	if fault != nil {
		return nil, fault
	}
	switch s := c.services[lastSegment(in.text("service"))]; {
	case s == nil:
		return nil, refusal("ServiceNotFoundException", "Service not found.")
	case s.status() != active:
		return nil, refusal("ServiceNotActiveException", "Service was not ACTIVE.")
	default:
		return s, nil
	}
}

func (a *account) updateService(in object) (object, *Fault) {
	s, fault := a.service(in)
	if fault != nil {
		return nil, fault
	}
	data := updatedServiceData(s, in)
	if fault := cmp.Or(checkUpdate(s, in), checkExpressUpdate(s, in), a.settle(data, in.has("taskDefinition")), a.ifStrict(checkServiceStrictly(data, in))); fault != nil {
		return nil, fault
	}
	changed := func(keys ...string) bool {
		return !bytes.Equal(encode(s.data.pick(keys...)), encode(data.pick(keys...)))
	}
	if changed("capacityProviderStrategy") && !in.flag("forceNewDeployment") {
		return nil, invalidParameter("When switching from launch type to capacity provider strategy on an existing service, " +
			"or making a change to a capacity provider strategy on a service that is already using one, you must force a new deployment.")
	}
	rolls := in.flag("forceNewDeployment") || changed(rolling...) || changed("deploymentController")

	a.beforeWrite(s)
	if len(s.deployments) > 0 && s.deployments[0].state() == completed {
		s.deployments[0].since = time.Now() // for a change of count
	}
	if s.data = data; rolls {
		a.deploy(s)
	}
	a.afterWrite(s)
	return object{"service": a.viewService(s).without("tags", "currentServiceDeployment")}, nil
}

func (a *account) deleteService(in object) (object, *Fault) {
	s, fault := a.service(in)
	if fault != nil {
		return nil, fault
	}
	if isExpress(s.data) {
		return nil, invalidParameter("To delete a service with resource management type ECS, use DeleteExpressGatewayService.")
	}
	hasTasks := s.data.number("desiredCount") > 0
	if hasTasks && !in.flag("force") {
		return nil, invalidParameter("The service cannot be stopped while it is scaled above 0.")
	}
	a.beforeWrite(s)
	s.data["status"], s.data["desiredCount"] = draining, 0
	for _, d := range s.deployments {
		d.data["runningCount"] = 0
	}
	output := object{"service": a.viewService(s).without("tags")}
	if hasTasks {
		s.drainingReads = 2
	} else {
		s.data["status"] = inactive
	}
	delete(a.tags, s.arn())
	delete(a.targets, strings.TrimPrefix(s.arn(), arnPrefix))
	return output, nil
}

// read returns what one description shows of a service, which may be nil, and moves time on.
func (a *account) read(s *service) object {
	switch {
	case s == nil:
		return nil
	case s.staleReads > 0:
		s.staleReads--
		return s.stale
	}
	if s.status() == active {
		a.advance(s)
	}
	view := a.viewService(s)
	if s.status() == draining {
		if s.drainingReads--; s.drainingReads == 0 {
			s.data["status"] = inactive
		}
	}
	return view
}

func (a *account) describeServices(in object) (object, *Fault) {
	const maxPerCall = 10
	c, fault := a.cluster(in)
	if fault != nil {
		return nil, fault
	}
	names := in.texts("services")
	if len(names) < 1 || len(names) > maxPerCall {
		return nil, invalidParameter("service names can have between 1 and %d items.", maxPerCall)
	}
	found, failures := []object{}, []object{}
	for _, name := range names {
		switch view := a.read(c.services[lastSegment(name)]); {
		case view == nil:
			failures = append(failures, missing(arnPrefix+"service/"+c.name()+"/"+lastSegment(name)))
		case includesTags(in):
			found = append(found, view)
		default:
			found = append(found, view.without("tags"))
		}
	}
	return object{"services": found, "failures": failures}, nil
}

func (a *account) describeServiceRevisions(in object) (object, *Fault) {
	arns := in.texts("serviceRevisionArns")
	if fault := a.ifStrict(checkARNs(arns)); fault != nil {
		return nil, fault
	}
	found, failures := []object{}, []object{}
	for _, arn := range arns {
		if revision := a.revisions[arn]; revision != nil {
			found = append(found, revision)
		} else {
			failures = append(failures, missing(arn))
		}
	}
	return object{"serviceRevisions": found, "failures": failures}, nil
}

func (a *account) listServices(in object) (object, *Fault) {
	c, fault := a.cluster(in)
	if fault != nil {
		return nil, fault
	}
	return page("serviceArns", c.activeServices(), in, 10)
}
