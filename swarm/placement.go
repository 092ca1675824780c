package swarm

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	engine "github.com/docker/docker/api/types/swarm"

	"github.com/ensure/ensure/internal/ptr"
	"github.com/ensure/ensure/swarm/internal/dockerapi"
)

// This file foresees where Docker's scheduler can put a task. It does not know of cluster volumes,
// or of the plugins for networks and logs.

// room is what a node has left for further tasks.
type room struct {
	node         dockerapi.Node
	cpus, memory int64            // in billionths of a core, and in bytes
	generic      map[string]int64 // by kind
	ports        map[hostPort]bool
	tasks        map[string]int // by the service's ID
	total        int
}

type hostPort struct {
	number   uint32
	protocol engine.PortConfigProtocol
}

func takesTasks(node dockerapi.Node) bool {
	return node.Status.State == engine.NodeStateReady && node.Spec.Availability == engine.NodeAvailabilityActive
}

func newRoom(node dockerapi.Node) *room {
	has := node.Description.Resources
	return &room{
		node: node, cpus: has.NanoCPUs, memory: has.MemoryBytes, generic: countGeneric(has.GenericResources),
		ports: map[hostPort]bool{}, tasks: map[string]int{},
	}
}

func countGeneric(resources []engine.GenericResource) map[string]int64 {
	counts := map[string]int64{}
	for _, resource := range resources {
		if discrete := resource.DiscreteResourceSpec; discrete != nil {
			counts[discrete.Kind] += discrete.Value
		} else if named := resource.NamedResourceSpec; named != nil {
			counts[named.Kind]++
		}
	}
	return counts
}

func reservationsOf(task engine.TaskSpec) engine.Resources {
	return ptr.Value(ptr.Value(task.Resources).Reservations)
}

// hostPortsOf leaves out the ports that Docker picks, which never clash.
func hostPortsOf(service dockerapi.Service) (ports []hostPort) {
	for _, port := range ptr.Value(service.Spec.EndpointSpec).Ports {
		if port.PublishMode == engine.PortConfigPublishModeHost && port.PublishedPort != 0 {
			ports = append(ports, hostPort{port.PublishedPort, port.Protocol})
		}
	}
	return ports
}

// add counts a task of the service.
func (r *room) add(service dockerapi.Service, task engine.TaskSpec) {
	reserved := reservationsOf(task)
	r.cpus, r.memory = r.cpus-reserved.NanoCPUs, r.memory-reserved.MemoryBytes
	for kind, count := range countGeneric(reserved.GenericResources) {
		r.generic[kind] -= count
	}
	for _, port := range hostPortsOf(service) {
		r.ports[port] = true
	}
	r.tasks[service.ID]++
	r.total++
}

// objection says why the node cannot take one more task of the service, or returns "".
func (r *room) objection(service dockerapi.Service) string {
	task := service.Spec.TaskTemplate
	if reason := unsuitable(r.node, task); reason != "" {
		return reason
	}
	if most := signed(ptr.Value(task.Placement).MaxReplicas); most > 0 && r.tasks[service.ID] >= most {
		return fmt.Sprintf("Placement.MaxPerNode is %d", most)
	}
	for _, port := range hostPortsOf(service) {
		if r.ports[port] {
			return fmt.Sprintf("the host port %d/%s is taken", port.number, port.protocol)
		}
	}
	reserved := reservationsOf(task)
	generic := countGeneric(reserved.GenericResources)
	for _, kind := range slices.Sorted(maps.Keys(generic)) {
		if generic[kind] > r.generic[kind] {
			return "too little " + kind + " is unreserved"
		}
	}
	switch {
	case reserved.NanoCPUs > max(r.cpus, 0):
		return "too little CPU is unreserved"
	case reserved.MemoryBytes > max(r.memory, 0):
		return "too little memory is unreserved"
	default:
		return ""
	}
}

// unsuitable says why a node could not take the task even if the node were empty, or returns "".
func unsuitable(node dockerapi.Node, task engine.TaskSpec) string {
	placement := ptr.Value(task.Placement)
	for _, constraint := range placement.Constraints {
		if !meets(node, constraint) {
			return fmt.Sprintf("the constraint %q is not met", constraint)
		}
	}
	if len(placement.Platforms) > 0 && !slices.ContainsFunc(placement.Platforms, func(p engine.Platform) bool { return runsOn(p, node.Description.Platform) }) {
		return "the platform is not among Placement.Platforms"
	}
	for _, m := range mapSlice(ptr.Value(task.ContainerSpec).Mounts, decodeMount) {
		if m.Driver != "" && m.Driver != "local" && !slices.ContainsFunc(node.Description.Engine.Plugins, func(p engine.PluginDescription) bool {
			return p.Type == "Volume" && (p.Name == m.Driver || p.Name == m.Driver+":latest")
		}) {
			return "the volume driver " + m.Driver + " is missing"
		}
	}
	return ""
}

func runsOn(wanted, has engine.Platform) bool {
	goName := strings.NewReplacer("x86_64", "amd64", "aarch64", "arm64").Replace
	return (wanted.OS == "" || wanted.OS == has.OS) && (wanted.Architecture == "" || goName(wanted.Architecture) == goName(has.Architecture))
}

// meets ignores case, except in a label's name. No node meets a constraint on an attribute that Docker does not know.
func meets(node dockerapi.Node, constraint string) bool {
	key, wanted, equal := strings.Cut(constraint, "==")
	if !equal {
		key, wanted, _ = strings.Cut(constraint, "!=")
	}
	key, wanted = strings.TrimSpace(key), strings.TrimSpace(wanted)
	if strings.EqualFold(key, "node.ip") {
		addr, _ := netip.ParseAddr(node.Status.Addr) // an invalid address is in no subnet
		if ip, err := netip.ParseAddr(wanted); err == nil {
			return (ip.Unmap() == addr.Unmap()) == equal
		}
		subnet, err := netip.ParsePrefix(wanted)
		return err == nil && subnet.Contains(addr.Unmap()) == equal
	}
	value, known := attributeOf(node, key)
	return known && strings.EqualFold(value, wanted) == equal
}

func attributeOf(node dockerapi.Node, key string) (value string, known bool) {
	for prefix, labels := range map[string]map[string]string{"node.labels.": node.Spec.Labels, "engine.labels.": node.Description.Engine.Labels} {
		if len(key) > len(prefix) && strings.EqualFold(key[:len(prefix)], prefix) {
			return labels[key[len(prefix):]], true
		}
	}
	value, known = map[string]string{
		"node.id": node.ID, "node.hostname": node.Description.Hostname, "node.role": string(node.Spec.Role),
		"node.platform.os": node.Description.Platform.OS, "node.platform.arch": node.Description.Platform.Architecture,
	}[strings.ToLower(key)]
	return value, known
}

// rooms are the nodes that take tasks, oldest first.
type rooms []*room

// place gives one more task of the service to the node that has the fewest, as the scheduler does.
// If the task fits no node, place returns only the reasons.
func (all rooms) place(service dockerapi.Service) (nodeID, reasons string) {
	var best *room
	objections := map[string]int{}
	for _, r := range all {
		if reason := r.objection(service); reason != "" {
			objections[reason]++
		} else if best == nil || cmp.Or(cmp.Compare(r.tasks[service.ID], best.tasks[service.ID]), cmp.Compare(r.total, best.total)) < 0 {
			best = r
		}
	}
	if best != nil {
		best.add(service, service.Spec.TaskTemplate)
		return best.node.ID, ""
	}
	texts := mapSlice(slices.Sorted(maps.Keys(objections)), func(reason string) string { return reason + " on " + counted(objections[reason], "node") })
	return "", cmp.Or(strings.Join(texts, ", "), "no other node is ready and active")
}

// counted returns a number with its noun, as in "2 nodes".
func counted(count int, noun string) string {
	if count != 1 {
		noun += "s"
	}
	return fmt.Sprint(count, " ", noun)
}
