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

// check refuses the conflicts that the daemon would refuse halfway through the writes.
// It returns the order in which services must be written for a port to pass from one to another.
func (found *inventory) check(spec Spec) (dependencies, error) {
	var problems errs.Problems
	wanted, taken, order := map[string]swarm.ServiceSpec{}, ports{}, dependencies{}
	for _, service := range spec.Services {
		wanted[service.Name] = service
	}
	for _, service := range slices.Concat(found.others, found.services) {
		taken.add(service.Name, service.Ports)
	}
	for _, other := range found.others {
		if _, clashes := wanted[other.Name]; clashes {
			problems.Add(pathOf("services", other.Name), "exists, and is not part of this stack; remove it, or give it the label %s", selector(spec.Name))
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
