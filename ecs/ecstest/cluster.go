package ecstest

import (
	"cmp"
	"maps"
	"slices"
)

type cluster struct {
	data     object
	services map[string]*service
}

func (c *cluster) name() string { return c.data.text("clusterName") }
func (c *cluster) arn() string  { return c.data.text("clusterArn") }

func (c *cluster) activeServices() []string {
	var arns []string
	for _, name := range slices.Sorted(maps.Keys(c.services)) {
		if s := c.services[name]; s.status() == active {
			arns = append(arns, s.arn())
		}
	}
	return arns
}

// cluster returns the ACTIVE cluster that a request names.
func (a *account) cluster(in object) (*cluster, *Fault) {
	c := a.clusters[cmp.Or(lastSegment(in.text("cluster")), "default")]
	if c == nil || c.data.text("status") != active {
		return nil, refusal("ClusterNotFoundException", "Cluster not found.")
	}
	return c, nil
}

func (a *account) viewCluster(c *cluster, include []string) object {
	view := c.data.without("settings", "configuration")
	view["activeServicesCount"] = len(c.activeServices())
	if slices.Contains(include, "SETTINGS") {
		view.fill(c.data.pick("settings"))
	}
	if slices.Contains(include, "CONFIGURATIONS") {
		view.fill(c.data.pick("configuration"))
	}
	if slices.Contains(include, "TAGS") {
		view["tags"] = a.tagList(c.arn())
	}
	return view
}

func (a *account) createCluster(in object) (object, *Fault) {
	name := cmp.Or(in.text("clusterName"), "default")
	c, absent := a.cluster(object{"cluster": name})
	if absent != nil {
		tags, fault := withTags(nil, in)
		if fault != nil {
			return nil, fault
		}
		c = &cluster{data: in.without("tags"), services: map[string]*service{}}
		c.data.fill(object{
			"clusterName": name, "clusterArn": arnPrefix + "cluster/" + name, "status": active,
			"settings": []any{object{"name": "containerInsights", "value": "disabled"}},
		})
		c.data.fillLists("capacityProviders", "defaultCapacityProviderStrategy")
		c.data.reorder("capacityProviders")
		a.clusters[name], a.tags[c.arn()] = c, tags
	}
	return object{"cluster": a.viewCluster(c, []string{"SETTINGS", "CONFIGURATIONS", "TAGS"})}, nil
}

func (a *account) deleteCluster(in object) (object, *Fault) {
	c, fault := a.cluster(in)
	if fault != nil {
		return nil, fault
	}
	if len(c.activeServices()) > 0 {
		return nil, refusal("ClusterContainsServicesException", "The Cluster cannot be deleted while Services are active.")
	}
	c.data["status"] = inactive
	delete(a.tags, c.arn())
	return object{"cluster": a.viewCluster(c, nil)}, nil
}

func (a *account) describeClusters(in object) (object, *Fault) {
	names := in.texts("clusters")
	if len(names) == 0 {
		names = []string{"default"}
	}
	found, failures := []object{}, []object{}
	for _, name := range names {
		if c := a.clusters[lastSegment(name)]; c != nil {
			found = append(found, a.viewCluster(c, in.texts("include")))
		} else {
			failures = append(failures, missing(arnPrefix+"cluster/"+lastSegment(name)))
		}
	}
	return object{"clusters": found, "failures": failures}, nil
}

func (a *account) listClusters(in object) (object, *Fault) {
	var arns []string
	for _, name := range slices.Sorted(maps.Keys(a.clusters)) {
		if c := a.clusters[name]; c.data.text("status") == active {
			arns = append(arns, c.arn())
		}
	}
	return page("clusterArns", arns, in, 100)
}
