package stack

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/diff"
	"github.com/ensure/ensure/swarm"
	"github.com/ensure/ensure/swarm/stack/internal/composefile"
)

type value = composefile.Value

// converter turns the merged files into a spec.
type converter struct {
	root *value
	spec Spec

	// The top-level objects, by their key in the files.
	networks, volumes, secrets, configs map[string]*object
	// origins holds where each object of the spec is defined, by its path in the spec.
	origins map[string]*value
}

// object is a top-level network, volume, secret or config.
type object struct {
	*value
	name           string // in the swarm
	external, used bool
}

func (c *converter) scoped(key string) string { return c.spec.Name + "_" + key }

func (c *converter) convert(profiles []string) {
	c.networks, c.volumes, c.secrets, c.configs = c.objects("networks"), c.objects("volumes"), c.objects("secrets"), c.objects("configs")
	if c.networks[defaultNetwork] == nil {
		c.networks[defaultNetwork] = &object{name: c.scoped(defaultNetwork)}
	}

	services, enabled := c.root.Get("services").Entries(), map[string]bool{}
	if len(services) == 0 {
		c.root.Near("services").Failf("the files define no service")
	}
	slices.SortFunc(services, func(a, b *value) int { return cmp.Compare(a.Key, b.Key) })
	for _, service := range services {
		own := service.Get("profiles").Texts()
		enabled[service.Key] = len(own) == 0 || slices.ContainsFunc(own, func(profile string) bool { return slices.Contains(profiles, profile) })
	}
	for _, service := range services {
		if enabled[service.Key] {
			c.spec.Services, c.origins[pathOf("services", c.scoped(service.Key))] = append(c.spec.Services, c.service(service)), service
			c.dependsOn(service, enabled)
		} else {
			service.Warnf("is left out, since none of its profiles is active")
			service.Ignore()
		}
	}

	eachOwn(c.networks, true, c.network)
	eachOwn(c.secrets, false, c.secret)
	eachOwn(c.configs, false, c.config)
	eachOwn(c.volumes, true, func(*object) {}) // a volume is only part of the mounts that use it
}

func (c *converter) objects(section string) map[string]*object {
	objects := map[string]*object{}
	for _, entry := range c.root.Get(section).Entries() {
		o := &object{value: entry, name: entry.Get("name").Text()}
		if external := entry.Get("external"); external.IsMapping() {
			name := external.Get("name").Text()
			if o.name != "" && name != "" && name != o.name {
				external.Failf("has another name than the key name beside it; use only name")
			}
			o.external, o.name = true, cmp.Or(o.name, name)
		} else {
			o.external = external.IsTrue()
		}
		if o.external {
			o.name = cmp.Or(o.name, entry.Key)
		}
		o.name, objects[entry.Key] = cmp.Or(o.name, c.scoped(entry.Key)), o
	}
	return objects
}

// eachOwn converts the objects that are not external, in the order of their keys. As for the docker command, a
// network or a volume that no service uses does not count.
func eachOwn(objects map[string]*object, onlyUsed bool, convert func(*object)) {
	for _, key := range slices.Sorted(maps.Keys(objects)) {
		if o := objects[key]; onlyUsed && !o.used {
			o.Ignore()
		} else if !o.external {
			convert(o)
		}
	}
}

// use returns the object that a service refers to. at is the place of the reference.
func use(objects map[string]*object, section, key string, at *value) *object {
	o := objects[key]
	if o == nil {
		at.Failf("%q is not defined under the top-level key %s", key, section)
		return &object{name: key, external: true}
	}
	o.used = true
	return o
}

func (c *converter) dependsOn(service *value, enabled map[string]bool) {
	for _, dependency := range service.Get("depends_on").Entries() {
		// A task runs only once it is healthy, and a job has rolled out once it is complete. So one wait meets every condition.
		switch condition := dependency.Get("condition"); condition.Text() {
		case "", "service_started", "service_healthy":
		case "service_completed_successfully":
			if mode := c.root.Get("services", dependency.Key, "deploy", "mode"); !strings.HasSuffix(mode.Text(), "-job") {
				condition.Warnf("the wait ends as soon as %s runs; to wait until it completes, set its deploy.mode to replicated-job", dependency.Key)
			}
		default:
			condition.Failf("%q must be service_started, service_healthy or service_completed_successfully", condition.Text())
		}
		required := dependency.Get("required")
		switch active, defined := enabled[dependency.Key]; {
		case active:
			if c.spec.DependsOn == nil {
				c.spec.DependsOn = map[string][]string{}
			}
			name := c.scoped(service.Key)
			c.spec.DependsOn[name], c.origins[pathOf("dependsOn", name)] = append(c.spec.DependsOn[name], c.scoped(dependency.Key)), service.Get("depends_on")
		case required != nil && !required.IsTrue():
		case defined:
			dependency.Failf("none of the profiles of the service %q is active", dependency.Key)
		default: // the docker command ignores depends_on, so working files have such names
			dependency.Warnf("the stack has no service %q, so the dependency is ignored", dependency.Key)
		}
	}
}

const defaultNetwork = "default"

func (c *converter) network(o *object) {
	const unsupported = "the stack can create only overlay networks with the default address driver; create this network yourself, and mark it external"
	if driver := o.Get("driver"); cmp.Or(driver.Text(), "overlay") != "overlay" {
		driver.Failf(unsupported)
	}
	if driver := o.Get("ipam", "driver"); cmp.Or(driver.Text(), "default") != "default" {
		driver.Failf(unsupported)
	}
	network := swarm.NetworkSpec{
		Name: o.name, Labels: o.Get("labels").Settings(), Options: o.Get("driver_opts").Settings(), IPv6: o.Get("enable_ipv6").Bool(),
		Attachable: new(o.Get("attachable").IsTrue()), Internal: new(o.Get("internal").IsTrue()),
	}
	text, encrypted := network.Options["encrypted"]
	if on, err := strconv.ParseBool(text); encrypted && (err == nil && !on || text == "no" || text == "off") {
		o.Near("driver_opts", "encrypted").Warnf("turns encryption on whatever its value; delete the key for a network that is not encrypted")
	}
	network.Encrypted = &encrypted
	delete(network.Options, "encrypted")
	for _, pool := range o.Get("ipam", "config").Items() {
		network.Subnets = append(network.Subnets, swarm.Subnet{CIDR: pool.Get("subnet").Text(), Gateway: pool.Get("gateway").Text(), IPRange: pool.Get("ip_range").Text()})
	}
	c.spec.Networks, c.origins[pathOf("networks", o.name)] = append(c.spec.Networks, network), o.value
}

func (c *converter) secret(o *object) {
	const maxSize = 500 << 10
	secret := swarm.SecretSpec{
		Name: o.name, Driver: o.Get("driver").Text(), TemplateDriver: o.Get("template_driver").Text(), Labels: o.Get("labels").Settings(), ReplaceLabels: true,
	}
	if options := o.Get("driver_opts"); secret.Driver != "" && len(options.Entries()) > 0 {
		options.Failf("the stack cannot give a secret's driver options; create this secret yourself, and mark it external")
	}
	if secret.Driver == "" {
		secret.Data = ensure.NewSecret(string(o.data(maxSize)))
	}
	c.spec.Secrets, c.origins[pathOf("secrets", o.name)] = append(c.spec.Secrets, secret), o.value
}

func (c *converter) config(o *object) {
	const maxSize = 1000 << 10
	config := swarm.ConfigSpec{Name: o.name, TemplateDriver: o.Get("template_driver").Text(), Labels: o.Get("labels").Settings(), ReplaceLabels: true}
	config.Data = o.data(maxSize)
	c.spec.Configs, c.origins[pathOf("configs", o.name)] = append(c.spec.Configs, config), o.value
}

// data returns the content of a secret or a config, exactly as it is.
func (o *object) data(limit int) []byte {
	file, variable, content := o.Get("file"), o.Get("environment"), o.Get("content")
	switch {
	case len(slices.DeleteFunc([]*value{file, variable, content}, (*value).IsNull)) != 1:
		o.Failf("needs exactly one of file, environment and content, or external: true")
		return nil
	case file != nil:
		return file.Content(limit)
	case content != nil:
		return []byte(content.Text())
	}
	text, set := variable.Variable(variable.Text())
	if !set {
		variable.Failf("the variable %s is not set", variable.Text())
	}
	return []byte(text)
}

// composeKeys holds where a Compose service has each field of a spec, unless the key is the field's name.
var composeKeys = map[string]string{
	"name": "", "env": "environment", "mounts": "volumes", "hosts": "extra_hosts", "healthCheck": "healthcheck",
	"labels": "deploy.labels", "containerLabels": "labels", "mode": "deploy.mode", "endpointMode": "deploy.endpoint_mode",
	"replicas": "deploy.replicas", "maxConcurrent": "deploy.replicas", "totalCompletions": "deploy.replicas", "placement": "deploy.placement",
	"limits": "deploy.resources.limits", "reservations": "deploy.resources.reservations", "restart": "deploy.restart_policy",
	"update": "deploy.update_config", "rollback": "deploy.rollback_config", "stopGracePeriod": "stop_grace_period",
}

// validate reports each problem of the spec at the place in the files that it comes from.
func (c *converter) validate() {
	invalid, ok := errors.AsType[*ensure.InvalidError](c.spec.Validate())
	for i := 0; ok && i < len(invalid.Problems); i++ {
		problem := invalid.Problems[i]
		object, field, _ := strings.Cut(problem.Field, "]")
		field = strings.TrimPrefix(field, ".")
		origin := c.origins[object+"]"]
		if origin == nil {
			c.root.Near("name").Failf("%s: %s", problem.Field, problem.Message)
			continue
		}
		key := field[:strings.IndexAny(field+".", ".[")]
		if renamed, ok := composeKeys[key]; ok && strings.HasPrefix(object, "services[") {
			key = renamed
		}
		origin.Near(strings.Split(key, ".")...).Failf("%s", strings.TrimPrefix(field+": "+problem.Message, ": "))
	}
}

// volumeLabels returns the labels that a node gives a volume of the stack when it creates the volume.
func (c *converter) volumeLabels(volume *object) map[string]string {
	return diff.Overlay(volume.Get("labels").Settings(), map[string]string{namespaceLabel: c.spec.Name})
}
