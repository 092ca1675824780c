package stack

import (
	"context"
	"slices"
	"strings"

	"github.com/ensure/ensure/internal/errs"
	"github.com/ensure/ensure/internal/ptr"
	"github.com/ensure/ensure/internal/runner"
	"github.com/ensure/ensure/swarm"
)

// inventory is the objects that have a stack's label, and the swarm's other services.
type inventory struct {
	services, others           []swarm.Service
	networks, secrets, configs []swarm.Object
}

// takeInventory never returns nil.
func takeInventory(ctx context.Context, c *swarm.Client, name string) (*inventory, error) {
	found := new(inventory)
	services, err := swarm.ListServices(ctx, c)
	for _, service := range services {
		if service.Labels[namespaceLabel] == name {
			found.services = append(found.services, service)
		} else {
			found.others = append(found.others, service)
		}
	}
	if err == nil {
		found.networks, err = swarm.ListNetworks(ctx, c, selector(name))
	}
	if err == nil {
		found.secrets, err = swarm.ListSecrets(ctx, c, selector(name))
	}
	if err == nil {
		found.configs, err = swarm.ListConfigs(ctx, c, selector(name))
	}
	return found, err
}

// remaining reads the stack again, and keeps the objects that it had before. Removals go by
// name, and during a wait another object may have taken a name.
func (found *inventory) remaining(ctx context.Context, c *swarm.Client, name string) (*inventory, error) {
	had := map[string]bool{}
	for _, service := range found.services {
		had[service.ID] = true
	}
	for _, object := range slices.Concat(found.networks, found.secrets, found.configs) {
		had[object.ID] = true
	}
	now, err := takeInventory(ctx, c, name)
	now.services = slices.DeleteFunc(now.services, func(service swarm.Service) bool { return !had[service.ID] })
	for _, objects := range []*[]swarm.Object{&now.networks, &now.secrets, &now.configs} {
		*objects = slices.DeleteFunc(*objects, func(object swarm.Object) bool { return !had[object.ID] })
	}
	return now, err
}

// labelledExternals warns of each object that the spec takes for external, although it has the stack's label.
func (found *inventory) labelledExternals(spec Spec) (warnings []string) {
	external := map[string]bool{}
	for _, service := range spec.Services {
		noteUses(external, service)
	}
	for _, network := range spec.Networks {
		delete(external, pathOf("networks", network.Name))
	}
	for _, secret := range spec.Secrets {
		delete(external, pathOf("secrets", secret.Name))
	}
	for _, config := range spec.Configs {
		delete(external, pathOf("configs", config.Name))
	}
	for _, r := range found.otherRemovals(nil) {
		if external[r.path] {
			warnings = append(warnings, r.path+": is external, but has the stack's label, so Remove would delete it")
		}
	}
	return warnings
}

// check refuses the conflicts that the daemon would refuse halfway through the writes.
// It returns the order in which services must be written for a port to pass from one to another.
func (found *inventory) check(spec Spec) (dependencies, error) {
	var problems errs.Problems
	wanted, folded, taken, order := map[string]swarm.ServiceSpec{}, map[string]string{}, ports{}, dependencies{}
	for _, service := range spec.Services {
		wanted[service.Name], folded[strings.ToLower(service.Name)] = service, service.Name
	}
	for _, service := range slices.Concat(found.others, found.services) {
		taken.add(service.Name, service.Ports)
	}
	for _, live := range slices.Concat(found.others, found.services) {
		switch name, clashes := folded[strings.ToLower(live.Name)]; {
		case clashes && name != live.Name:
			problems.Add(pathOf("services", name), "differs only in case from the service %s, which Docker does not allow; remove that service first", live.Name)
		case clashes && live.Labels[namespaceLabel] != spec.Name:
			problems.Add(pathOf("services", name), "exists, and is not part of this stack; remove it, or give it the label %s", selector(spec.Name))
		}
	}

	var nodes []runner.Node
	for _, service := range spec.Services {
		for _, port := range service.Ports {
			for _, rival := range taken.rivals(service.Name, port) {
				if next, stays := wanted[rival]; stays && (next.Exact || next.Ports != nil) {
					order[service.Name] = append(order[service.Name], rival)
				} else {
					problems.Add(pathOf("services", service.Name)+".ports", "%s is published by the service %s; remove that service first, since Prune runs last", portName(port), rival)
				}
			}
		}
		nodes = append(nodes, runner.Node{Name: service.Name, After: slices.Concat(order[service.Name], spec.DependsOn[service.Name])})
	}
	if first, cycle := runner.Cycle(nodes); cycle != "" {
		problems.Add(pathOf("services", first)+".ports", "no order of the writes lets the ports change hands (%s); free the ports in one deploy, and take them in the next", cycle)
	}
	return order, problems.ErrAs(errs.Refused)
}

// usedBy returns the paths of the networks, secrets and configs that the services use now, unless they have no replicas.
func (found *inventory) usedBy(ctx context.Context, c *swarm.Client, services []swarm.ServiceSpec) (map[string]bool, error) {
	used := map[string]bool{}
	for _, service := range services {
		if _, exists := slices.BinarySearchFunc(found.services, service.Name, byName); !exists {
			continue
		}
		live, err := swarm.ExportService(ctx, c, service.Name)
		if err != nil {
			return nil, err
		}
		if live.Replicas == nil || ptr.Value(live.Replicas) > 0 {
			noteUses(used, live)
		}
	}
	return used, nil
}

func byName(service swarm.Service, name string) int { return strings.Compare(service.Name, name) }

// noteUses adds the paths of the objects that a service names.
func noteUses(used map[string]bool, service swarm.ServiceSpec) {
	for _, network := range service.Networks {
		used[pathOf("networks", network.Name)] = true
	}
	for _, secret := range service.Secrets {
		used[pathOf("secrets", secret.Name)] = true
	}
	for _, config := range service.Configs {
		used[pathOf("configs", config.Name)] = true
	}
}
