package swarmtest

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	engine "github.com/docker/docker/api/types/swarm"
)

// Each node has 64 cores and 256 GiB.
var nodeResources = engine.Resources{NanoCPUs: 64e9, MemoryBytes: 256 << 30}

func (c *cluster) activeNodes() []*node {
	return keep(c.nodes, func(n *node) bool {
		return n.Status.State == engine.NodeStateReady && n.Spec.Availability == engine.NodeAvailabilityActive
	})
}

// eligible returns the active nodes that meet the service's constraints.
func (c *cluster) eligible(s *service) []*node {
	constraints := cmp.Or(s.Spec.TaskTemplate.Placement, new(engine.Placement)).Constraints
	return keep(c.activeNodes(), func(n *node) bool { return !slices.ContainsFunc(constraints, n.breaks) })
}

var constraintSyntax = regexp.MustCompile(`^\s*(\S+?)\s*(==|!=)\s*(.*?)\s*$`)

func (n *node) breaks(constraint string) bool {
	parts := constraintSyntax.FindStringSubmatch(constraint)
	if parts == nil {
		return true
	}
	var actual string
	switch key := parts[1]; strings.ToLower(key) {
	case "node.id":
		actual = n.ID
	case "node.hostname":
		actual = n.Description.Hostname
	case "node.role":
		actual = string(n.Spec.Role)
	case "node.platform.os":
		actual = n.Description.Platform.OS
	case "node.platform.arch":
		actual = n.Description.Platform.Architecture
	default:
		label, isLabel := strings.CutPrefix(key, "node.labels.")
		if !isLabel {
			return false
		}
		actual = n.Spec.Labels[label]
	}
	return strings.EqualFold(actual, parts[3]) != (parts[2] == "==")
}

// pickNode returns the node with the fewest tasks of the service, and then of all services. It returns nil if no node has room.
func (c *cluster) pickNode(s *service) *node {
	count := func(n *node, counts func(*task) bool) int {
		return len(keep(c.Tasks, func(t *task) bool { return t.NodeID == n.ID && t.wanted() && counts(t) }))
	}
	own, all := func(t *task) bool { return t.ServiceID == s.ID }, func(*task) bool { return true }
	clashes := func(t *task) bool {
		return slices.ContainsFunc(hostPorts(s.Spec), func(port string) bool { return slices.Contains(t.hostPorts, port) })
	}
	most := int(cmp.Or(s.Spec.TaskTemplate.Placement, new(engine.Placement)).MaxReplicas) //nolint:gosec // a test's count
	candidates := keep(c.eligible(s), func(n *node) bool { return (most == 0 || count(n, own) < most) && count(n, clashes) == 0 })
	if len(candidates) == 0 {
		return nil
	}
	return slices.MinFunc(candidates, func(a, b *node) int { return cmp.Or(count(a, own)-count(b, own), count(a, all)-count(b, all)) })
}

func hostPorts(spec serviceSpec) (ports []string) {
	for _, port := range portsOf(spec) {
		if port.PublishMode == engine.PortConfigPublishModeHost && port.PublishedPort != 0 {
			ports = append(ports, string(encode([]any{port.PublishedPort, port.Protocol})))
		}
	}
	return ports
}

func (c *cluster) nodeOf(t *task) *node {
	if i := slices.IndexFunc(c.nodes, func(n *node) bool { return n.ID == t.NodeID }); i >= 0 {
		return c.nodes[i]
	}
	return nil
}

// moveTasks takes each task of a node that is drained, down or removed one step on: Docker first tells the task to stop
// and creates its replacement, then the task stops, and then the replacement starts. A node that is down reports no stop.
func (c *cluster) moveTasks(s *service) {
	tasks := keep(c.Tasks, func(t *task) bool { return t.ServiceID == s.ID })
	stopping := keep(tasks, func(t *task) bool {
		n := c.nodeOf(t)
		return t.live() && !t.wanted() && (n == nil || n.Status.State == engine.NodeStateReady)
	})
	for _, t := range tasks {
		switch n := c.nodeOf(t); {
		case slices.Contains(stopping, t):
			t.stop()
		case !t.wanted():
		case t.NodeID == "":
			if !slices.ContainsFunc(stopping, func(old *task) bool { return old.Slot == t.Slot }) {
				c.launch(s, t, c.pickNode(s))
			}
		case n == nil, n.Status.State == engine.NodeStateDown, n.Spec.Availability == engine.NodeAvailabilityDrain:
			if t.DesiredState = engine.TaskStateShutdown; s.Spec.Mode.Replicated != nil && !t.staysEnded() {
				c.newTask(s, t.Slot).DesiredState = engine.TaskStateReady
			}
		}
	}
}

// scaleDown stops the surplus tasks, and returns the rest. Docker keeps each node's first task before any node's
// second, running tasks before other tasks, and early slots before late slots.
func scaleDown(tasks []*task, desired int) []*task {
	if len(tasks) <= desired {
		return tasks
	}
	idle := func(t *task) int { return slices.Index([]bool{t.live(), true}, true) }
	slices.SortStableFunc(tasks, func(a, b *task) int { return cmp.Or(idle(a)-idle(b), a.Slot-b.Slot) })
	nth, onNode := map[*task]int{}, map[string]int{"": len(tasks)}
	for _, t := range tasks {
		nth[t] = onNode[t.NodeID]
		onNode[t.NodeID]++
	}
	slices.SortStableFunc(tasks, func(a, b *task) int { return nth[a] - nth[b] })
	for _, t := range tasks[desired:] {
		t.stop()
		t.DesiredState = engine.TaskStateRemove
	}
	return tasks[:desired]
}
