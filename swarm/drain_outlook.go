package swarm

import (
	"fmt"
	"slices"
	"strings"
	"time"

	engine "github.com/docker/docker/api/types/swarm"

	"github.com/ensure/ensure/internal/ptr"
	"github.com/ensure/ensure/swarm/internal/dockerapi"
)

// outlook is what a drain would do to the services, going by one read of the swarm.
type outlook struct {
	losses    []string // each needs Force
	warnings  []string
	awaited   []string // what must happen before the node is drained
	undecided string   // what must happen before anything can be planned

	doubled []workload        // the services that need an extra replica
	moves   map[string]string // the node that would replace each task, by their IDs; empty for a task that is lost
}

func about(w workload, format string, args ...any) string {
	return "service " + w.Spec.Name + ": " + fmt.Sprintf(format, args...)
}

func (d *drainCall) foresee() outlook {
	o, others := outlook{moves: map[string]string{}}, d.otherRooms()
	for _, w := range d.workloads {
		here := filter(w.wanted(), d.occupies)
		for _, task := range here {
			o.moves[task.ID] = ""
		}
		switch mode := w.settings.Mode; {
		case mode == ModeReplicated:
			d.foreseeReplicas(&o, w, others)
		case len(here) == 0, isDown(d.node):
		case mode == ModeGlobal:
			d.foreseeGlobal(&o, w, others)
		case mode == ModeGlobalJob && !d.spec.Force:
			// Docker can remove a global job's task from a drained node. It lets a replicated job's task finish.
			o.awaited = append(o.awaited, "the job "+w.Spec.Name+" runs on the node")
		}
	}
	return o
}

// otherRooms returns the other nodes that take tasks. A task that is stopping counts as gone.
func (d *drainCall) otherRooms() (others rooms) {
	byID := map[string]*room{}
	for _, node := range d.nodes {
		if node.ID != d.node.ID && takesTasks(node) {
			byID[node.ID] = newRoom(node)
			others = append(others, byID[node.ID])
		}
	}
	for _, w := range d.workloads {
		for _, task := range w.wanted() {
			if r := byID[task.NodeID]; r != nil {
				r.add(w.Service, task.Spec)
			}
		}
	}
	return others
}

// displaced returns the tasks that need another node. An extra replica that has a node stands in for one of them.
func (d *drainCall) displaced(w workload) []engine.Task {
	here := filter(w.wanted(), d.occupies)
	placed := filter(w.wanted(), func(t engine.Task) bool { return t.NodeID != "" })
	if _, inForce := extraOf(w.Spec); inForce {
		return here[min(max(len(placed)-ownCount(w.Spec), 0), len(here)):]
	}
	return here
}

func (d *drainCall) foreseeReplicas(o *outlook, w workload, others rooms) {
	var stranded int
	var reasons string
	displaced := d.displaced(w)
	for _, task := range displaced {
		if o.moves[task.ID], reasons = others.place(w.Service); o.moves[task.ID] == "" {
			stranded++
		}
	}
	if stranded > 0 {
		o.losses = append(o.losses, about(w, "%s would fit no other node (%s)", counted(stranded, "task"), reasons))
	}
	if !d.servesHere(w) {
		return
	}

	hasRoom := stranded == 0 || stranded < len(displaced)
	if volume := localVolumeOf(w.settings); volume != "" && hasRoom {
		o.warnings = append(o.warnings, about(w, "the data in its volume %s does not move with its tasks", volume))
	}
	unreplaced := len(filter(w.slots, func(s slot) bool { return d.occupies(s.latest()) && !restartable(w, s) }))
	if d.spec.StartFirst && hasRoom && d.cover(o, w) {
		unreplaced-- // the extra replica takes the place of one task
	}
	if unreplaced > 0 {
		o.losses = append(o.losses, about(w, "Docker counts a move as a restart, and its restart policy may allow none for %s", counted(unreplaced, "task")))
	}
}

// servesHere reports whether the drain would stop a task of the service that does its work.
func (d *drainCall) servesHere(w workload) bool {
	return !isDown(d.node) && slices.ContainsFunc(w.slots, func(s slot) bool {
		i := s.lastOn(d.node.ID)
		return i >= 0 && d.uptimes.serves(w, s, i)
	})
}

// restartable reports whether Docker would replace the slot's latest task. Only the leader knows how many
// attempts are used up, so each earlier task that the swarm remembers counts as an attempt.
func restartable(w workload, s slot) bool {
	policy := w.settings.Restart
	attempts := filter(s[1:], func(t engine.Task) bool { return *policy.Window == 0 || time.Since(t.CreatedAt) < *policy.Window })
	return policy.Condition != "none" && (*policy.MaxAttempts == 0 || len(attempts) < *policy.MaxAttempts)
}

// cover plans how a service gets a running task on another node. It reports whether that task is an extra replica.
func (d *drainCall) cover(o *outlook, w workload) (extra bool) {
	_, inForce := extraOf(w.Spec)
	extra = inForce && d.hasExtra(w.Spec)
	status := ptr.Value(w.UpdateStatus)
	switch elsewhere := d.elsewhere(w); {
	case w.surplus():
		o.undecided = about(w, "is being scaled down")
	case elsewhere.lasted > 0:
	case extra && d.spec.Force && slices.ContainsFunc(w.wanted(), isUnplaceable):
		o.losses = append(o.losses, about(w, "its extra replica fits no node"))
	case extra, elsewhere.starting > 0:
		o.awaited = append(o.awaited, w.awaitedElsewhere())
	case d.whyNotTwice(w) != "":
		o.warnings = append(o.warnings, about(w, "is down while its task moves, because %s", d.whyNotTwice(w)))
	// Any write to a service would resume its paused update, or cost its running update the rollback.
	case isPaused(status):
		o.losses = append(o.losses, about(w, "its update is paused, so its replacement would have the spec that failed"))
	case status.State == engine.UpdateStateUpdating, status.State == engine.UpdateStateRollbackStarted:
		o.undecided = about(w, "is being updated")
	default:
		o.doubled, o.awaited = append(o.doubled, w), append(o.awaited, w.awaitedElsewhere())
		return true
	}
	return extra
}

func (w workload) awaitedElsewhere() string {
	return fmt.Sprintf("a task of %s must last for %s on another node%s", w.Spec.Name, w.settings.Update.Monitor, taskErrors(w.slots))
}

// taskErrors quotes the latest error among the slots' tasks, in parentheses. It returns "" if there is none.
func taskErrors(slots []slot) string {
	failing := filter(slices.Concat(slots...), func(t engine.Task) bool { return t.Status.Err != "" })
	if len(failing) == 0 {
		return ""
	}
	return " (" + errorOf(slices.MaxFunc(failing, func(a, b engine.Task) int { return a.CreatedAt.Compare(b.CreatedAt) })) + ")"
}

// presence counts a service's tasks on the other nodes that are up. It leaves out the tasks that keep crashing.
type presence struct{ lasted, starting int }

func (d *drainCall) elsewhere(w workload) (p presence) {
	for _, s := range w.slots {
		i := len(s) - 1
		stays := func(n dockerapi.Node) bool {
			return n.ID == s[i].NodeID && n.ID != d.node.ID && !isDown(n) && !isDrained(n)
		}
		switch {
		case !isWanted(s[i]), isUnplaceable(s[i]), s[i].NodeID != "" && !slices.ContainsFunc(d.nodes, stays):
		case d.uptimes.lasted(w, s[i]):
			p.lasted++
		case !s.followsCrash(i):
			p.starting++
		}
	}
	return p
}

// whyNotTwice says why a service must not have an extra replica, or returns "".
func (d *drainCall) whyNotTwice(w workload) string {
	shared := slices.IndexFunc(w.settings.Mounts, func(m Mount) bool { return !m.ReadOnly && m.Source != "" })
	switch {
	case slices.Contains(d.spec.NeverTwice, w.Spec.Name):
		return "NeverTwice names it"
	case w.settings.Restart.Condition == "none":
		return "its Restart.Condition is none"
	case shared >= 0 && w.settings.Update.Order != "start-first":
		return fmt.Sprintf(`two tasks could write to %s at once; if that is safe, set its Update.Order to "start-first"`, w.settings.Mounts[shared].Source)
	default:
		return ""
	}
}

// localVolumeOf returns the name of a volume of which each node has its own copy, or "". Options mean a remote device, such as NFS.
func localVolumeOf(spec ServiceSpec) string {
	for _, m := range spec.Mounts {
		if m.Type == "volume" && m.Source != "" && !m.ReadOnly && strings.TrimPrefix(m.Driver, "local") == "" && len(m.DriverOptions) == 0 {
			return m.Source
		}
	}
	return ""
}

// foreseeGlobal waits for the tasks on a node that has just been put back in service, so that two nodes never lack the service at once.
func (d *drainCall) foreseeGlobal(o *outlook, w workload, others rooms) {
	const creationLag = 2 * time.Second
	if !d.servesHere(w) {
		return
	}
	elsewhere, wanted := d.elsewhere(w), w.wanted()
	lacking := slices.ContainsFunc(others, func(r *room) bool {
		return unsuitable(r.node, w.Spec.TaskTemplate) == "" && !slices.ContainsFunc(wanted, func(t engine.Task) bool { return t.NodeID == r.node.ID })
	})
	switch {
	case w.settings.Restart.Condition == "none":
		o.losses = append(o.losses, about(w, "its Restart.Condition is none, so its task would not return with the node"))
	case elsewhere.starting > 0, lacking && d.globalLag.Under(creationLag):
		o.awaited = append(o.awaited, "the global service "+w.Spec.Name+" is starting on another node")
	case elsewhere.lasted == 0:
		o.losses = append(o.losses, about(w, "is global, and runs on no other node"))
	}
}
