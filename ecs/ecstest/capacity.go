package ecstest

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// createCapacityProvider keeps Managed Instances providers, each of which joins its cluster at once.
// Any other name is accepted as a provider without being created.
func (a *account) createCapacityProvider(in object) (object, *Fault) {
	if !in.has("managedInstancesProvider") {
		return object{"capacityProvider": describeProvider(in.text("name"), nil)}, nil
	}
	c, fault := a.cluster(in)
	if fault != nil {
		return nil, fault
	}
	c.managed[in.text("name")] = in.without("tags")
	return object{"capacityProvider": describeProvider(in.text("name"), c)}, nil
}

// describeProvider takes a nil cluster for a provider that belongs to none.
func describeProvider(name string, c *cluster) object {
	provider := object{"name": name, "capacityProviderArn": arnPrefix + "capacity-provider/" + name, "status": active, "type": "EC2_AUTOSCALING"}
	switch {
	case c != nil && c.managed[name] != nil:
		provider["type"] = "MANAGED_INSTANCES"
		provider.fill(c.managed[name])
	case strings.TrimSuffix(name, "_SPOT") == "FARGATE":
		provider["type"] = name
	}
	return provider
}

// providers returns those that were put on the cluster, and its Managed Instances providers.
func (c *cluster) providers() []string {
	return append(c.data.texts("capacityProviders"), slices.Sorted(maps.Keys(c.managed))...)
}

func (a *account) describeCapacityProviders(in object) (object, *Fault) {
	names := []string{"FARGATE", "FARGATE_SPOT"}
	var c *cluster
	if in.has("cluster") {
		var fault *Fault
		if c, fault = a.cluster(in); fault != nil {
			return nil, fault
		}
		names = c.providers()
	}
	if in.has("capacityProviders") {
		names = in.texts("capacityProviders")
	}
	output, fault := page("capacityProviders", names, in, 10)
	if fault != nil {
		return nil, fault
	}
	names, _ = output["capacityProviders"].([]string)
	described := []object{}
	for _, name := range names {
		described = append(described, describeProvider(name, c))
	}
	output["capacityProviders"], output["failures"] = described, []object{}
	return output, nil
}

// checkProviders refuses the providers and default strategy of a request. managed are the cluster's Managed Instances providers.
func checkProviders(in object, managed map[string]object) *Fault {
	if slices.ContainsFunc(in.texts("capacityProviders"), func(name string) bool { return managed[name] != nil }) {
		return invalidParameter("Cannot associate Managed Instances capacity provider to clusters using this API.")
	}
	for _, item := range in.children("defaultCapacityProviderStrategy") {
		if name := item.text("capacityProvider"); managed[name] == nil && !slices.Contains(in.texts("capacityProviders"), name) {
			return invalidParameter("The specified capacity provider strategy cannot contain a capacity provider that is not associated with the cluster.")
		}
	}
	return nil
}

func (a *account) putClusterCapacityProviders(in object) (object, *Fault) {
	c, fault := a.cluster(in)
	if fault != nil {
		return nil, fault
	}
	bases := a.ifStrict(checkBases(in.children("defaultCapacityProviderStrategy")))
	if fault := cmp.Or(checkProviders(in, c.managed), bases, c.checkKeeps(in.texts("capacityProviders"))); fault != nil {
		return nil, fault
	}
	maps.Copy(c.data, in.pick("capacityProviders", "defaultCapacityProviderStrategy"))
	c.fillDefaults()
	return object{"cluster": a.viewCluster(c, []string{"SETTINGS", "CONFIGURATIONS"})}, nil
}

// checkKeeps refuses a list of providers that drops one in use.
func (c *cluster) checkKeeps(providers []string) *Fault {
	for _, s := range c.services {
		for _, item := range s.data.children("capacityProviderStrategy") {
			name := item.text("capacityProvider")
			if s.status() == active && slices.Contains(c.data.texts("capacityProviders"), name) && !slices.Contains(providers, name) {
				return refusal("ResourceInUseException", "The specified capacity provider is in use and cannot be removed.")
			}
		}
	}
	return nil
}
