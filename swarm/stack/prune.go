package stack

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/converge"
	"github.com/ensure/ensure/swarm"
	"github.com/ensure/ensure/swarm/internal/dockerapi"
)

// prune removes only what the stack had before the first write, so an object that another deploy has just created stays.
func (e *ensureCall) prune(ctx context.Context, group *converge.Group) error {
	if !e.spec.Prune {
		return nil
	}
	kept, found := e.keptPaths(), e.found
	if slices.ContainsFunc(slices.Concat(found.serviceRemovals(e.client, true), found.otherRemovals(e.client)), func(r removal) bool { return !kept[r.path] }) {
		var err error
		if found, err = found.remaining(ctx, e.client, e.spec.Name); err != nil {
			return err
		}
	}
	removals := func(all []removal) (children []converge.Child) {
		for _, r := range all {
			switch {
			case kept[r.path]:
			case e.lingering[r.path]:
				group.Warn(r.path + ": stays, since tasks may use it until their update ends, which NoWait does not wait for; a later call removes it")
			default:
				children = append(children, r.unlessInUse())
			}
		}
		return children
	}
	if err := group.Run(ctx, parallelism, removals(found.serviceRemovals(e.client, true))...); err != nil {
		return err
	}
	return group.Run(ctx, parallelism, removals(found.otherRemovals(e.client))...)
}

// keptPaths returns the paths of the spec's objects, and of all that its services name.
func (e *ensureCall) keptPaths() map[string]bool {
	kept := map[string]bool{}
	for _, service := range e.spec.Services {
		kept[pathOf("services", service.Name)] = true
		noteUses(kept, e.withVersions(service))
	}
	for _, network := range e.spec.Networks {
		kept[pathOf("networks", network.Name)] = true
	}
	for _, secret := range e.spec.Secrets {
		kept[pathOf("secrets", e.secrets[secret.Name])] = true
	}
	for _, config := range e.spec.Configs {
		kept[pathOf("configs", e.configs[config.Name])] = true
	}
	return kept
}

// removal is the child that removes the object at a path.
type removal struct {
	converge.Child
	path string
}

func newRemoval[S any, R ensure.Result](c *swarm.Client, path string, fn function[S, R], spec S) removal {
	return removal{path: path, Child: converge.Child{
		ID: "remove " + path, Recheck: true,
		Path: func(field string) string {
			if field == path { // as for a secret or a config
				return path
			}
			return path + "." + field
		},
		Func: func(ctx context.Context, opts *ensure.Options) (ensure.Report, error) {
			result, err := fn(ctx, c, spec, opts)
			report := ensure.ReportOf(result)
			// A stack removes each version by its own name, so advice on UnusedVersions would mislead.
			report.Warnings = slices.DeleteFunc(report.Warnings, func(warning string) bool { return strings.Contains(warning, "UnusedVersions") })
			return report, err
		},
	}}
}

// unlessInUse turns the refusal to remove what another service uses into a warning, since it must not block a deploy.
func (r removal) unlessInUse() converge.Child {
	remove := r.Func
	r.Func = func(ctx context.Context, opts *ensure.Options) (ensure.Report, error) {
		report, err := remove(ctx, opts)
		if errors.Is(err, dockerapi.ErrInUse) {
			report.Warnings, err = append(slices.Clip(report.Warnings), "is not pruned: "+err.Error()), nil
		}
		return report, err
	}
	return r.Child
}

func (found *inventory) serviceRemovals(c *swarm.Client, force bool) (removals []removal) {
	for _, service := range found.services {
		removals = append(removals, newRemoval(c, pathOf("services", service.Name), swarm.RemoveService, swarm.ServiceRemoval{Name: service.Name, Force: force}))
	}
	return removals
}

func (found *inventory) otherRemovals(c *swarm.Client) (removals []removal) {
	for _, secret := range found.secrets {
		removals = append(removals, newRemoval(c, pathOf("secrets", secret.Name), swarm.RemoveSecret, swarm.SecretRemoval{Name: secret.Name}))
	}
	for _, config := range found.configs {
		removals = append(removals, newRemoval(c, pathOf("configs", config.Name), swarm.RemoveConfig, swarm.ConfigRemoval{Name: config.Name}))
	}
	for _, network := range found.networks {
		removals = append(removals, newRemoval(c, pathOf("networks", network.Name), swarm.RemoveNetwork, swarm.NetworkRemoval{Name: network.Name}))
	}
	return removals
}
