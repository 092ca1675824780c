package ecstest

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"
)

type cluster struct {
	data     object
	services map[string]*service
	runs     []*taskRun
	managed  map[string]object // its Managed Instances providers, by name
	request  []byte            // the one that created it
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
	view["capacityProviders"] = append([]string{}, c.providers()...)
	view["activeServicesCount"] = len(c.activeServices())
	view["runningTasksCount"] = c.runningTasks()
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
	if absent == nil && a.strict && !bytes.Equal(c.request, encode(in.without("clusterName"))) {
		return nil, invalidParameter("Arguments on this idempotent request are inconsistent with arguments used in previous request(s).")
	}
	if absent != nil {
		tags, fault := withTags(nil, in)
		if fault := cmp.Or(fault, checkProviders(in, nil), a.ifStrict(checkExecLogging(in)), a.ifStrict(checkBases(in.children("defaultCapacityProviderStrategy")))); fault != nil {
			return nil, fault
		}
		c = &cluster{
			data: in.without("tags"), request: encode(in.without("clusterName")),
			services: map[string]*service{}, managed: map[string]object{},
		}
		c.data.fill(object{
			"clusterName": name, "clusterArn": arnPrefix + "cluster/" + name, "status": active,
			"settings": []any{object{"name": "containerInsights", "value": "disabled"}},
		})
		c.data.fillLists("capacityProviders", "defaultCapacityProviderStrategy")
		c.fillDefaults()
		a.clusters[name], a.tags[c.arn()] = c, tags
	}
	return object{"cluster": a.viewCluster(c, []string{"SETTINGS", "CONFIGURATIONS", "TAGS"})}, nil
}

func (c *cluster) fillDefaults() {
	c.data.reorder("capacityProviders", "defaultCapacityProviderStrategy")
	for _, item := range c.data.children("defaultCapacityProviderStrategy") {
		item.fill(object{"base": 0, "weight": 0})
	}
	c.data.child("configuration").child("executeCommandConfiguration").fill(object{"logging": "DEFAULT"})
	switch name := c.data.child("serviceConnectDefaults").text("namespace"); {
	case name == "":
		delete(c.data, "serviceConnectDefaults")
	case !strings.HasPrefix(name, "arn:"):
		arn := fmt.Sprintf("arn:aws:servicediscovery:%s:%s:namespace/ns-%.8x", region, accountID, sha256.Sum256([]byte(name)))
		c.data["serviceConnectDefaults"] = object{"namespace": arn}
	}
}

func checkExecLogging(in object) *Fault {
	exec := in.child("configuration").child("executeCommandConfiguration")
	switch override := exec.text("logging") == "OVERRIDE"; {
	case !override && exec.has("logConfiguration"):
		return invalidParameter("You must set logging to 'OVERRIDE' when you supply a log configuration.")
	case override && !exec.has("logConfiguration"):
		return invalidParameter("You must supply a log configuration when logging is 'OVERRIDE'.")
	default:
		return nil
	}
}

// updateCluster replaces each part that is given.
func (a *account) updateCluster(in object) (object, *Fault) {
	c, fault := a.cluster(in)
	if fault := cmp.Or(fault, a.ifStrict(checkExecLogging(in))); fault != nil {
		return nil, fault
	}
	maps.Copy(c.data, in.pick("settings", "configuration", "serviceConnectDefaults"))
	c.fillDefaults()
	return object{"cluster": a.viewCluster(c, []string{"SETTINGS", "CONFIGURATIONS"})}, nil
}

func (a *account) deleteCluster(in object) (object, *Fault) {
	c, fault := a.cluster(in)
	if fault != nil {
		return nil, fault
	}
	if len(c.activeServices()) > 0 {
		return nil, refusal("ClusterContainsServicesException", "The Cluster cannot be deleted while Services are active.")
	}
	if c.runningTasks() > 0 {
		return nil, refusal("ClusterContainsTasksException", "The Cluster cannot be deleted while Tasks are active.")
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
