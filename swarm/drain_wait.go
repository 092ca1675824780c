package swarm

import (
	"cmp"
	"fmt"
	"slices"

	engine "github.com/docker/docker/api/types/swarm"

	"github.com/ensure/ensure/internal/converge"
	"github.com/ensure/ensure/internal/errs"
)

type replicaID struct {
	service string
	slot    int
}

func (s slot) id() replicaID { return replicaID{s[0].ServiceID, s[0].Slot} }

// replica is a slot whose task must move off the node. A call remembers it, since Docker soon forgets the tasks that have ended.
type replica struct {
	// sound means that the task on the node did its work, so its replacement must run too.
	sound bool
	// seenHere means that the call saw the task on the node before Docker began to stop the task.
	seenHere bool
}

// noteReplicas finds the replicas that must move. Those of an earlier call's drain are found by their last task on the node.
func (d *drainCall) noteReplicas() {
	drainedBefore := isDrained(d.node) && !d.polled
	d.polled = true
	for _, w := range d.workloads {
		if w.settings.Mode != ModeReplicated {
			continue
		}
		for _, s := range w.slots {
			switch i := s.lastOn(d.node.ID); {
			case i >= 0 && isWanted(s[i]):
				d.replicas[s.id()] = &replica{sound: d.uptimes.serves(w, s, i), seenHere: true}
			case i >= 0 && endedByItself(s[i]) && !isDrained(d.node):
				delete(d.replicas, s.id())
			case d.replicas[s.id()] != nil:
			case i >= 0 && s.leftAt(i):
				d.replicas[s.id()] = &replica{sound: drainedBefore && wasStopped(s[i]) && !s.followsCrash(i) && w.isCurrent(s[i])}
			case drainedBefore && len(s) == 1 && isStarting(s[0]):
				// With a TaskHistoryRetentionLimit below 2, nothing shows whether this task replaces a task of the node.
				d.replicas[s.id()] = &replica{}
			}
		}
	}
}

// planRest is for a node that is drained. It waits for the tasks, and restores the counts.
func (d *drainCall) planRest(past converge.History) (plan converge.Plan) {
	var awaited []string
	if left := len(filter(d.tasks, d.occupies)); left > 0 && isDown(d.node) {
		plan.Warnings = []string{"the node is down, so it cannot report that its tasks have stopped; if it is only cut off, they still run"}
	} else if left > 0 {
		names := mapSlice(filter(d.workloads, d.hasTaskHere), func(w workload) string { return w.Spec.Name })
		awaited = append(awaited, fmt.Sprintf("the node still has %s (%s)", counted(left, "task"), cmp.Or(errs.List(mostListed, names), "of removed services")))
	}
	restorable := true
	for _, w := range d.workloads {
		slots := w.byMove(d.assessMove)
		plan.Wait.Done += len(slots[moved]) + len(slots[hopeless])
		plan.Wait.Total += len(slots[moved]) + len(slots[hopeless]) + len(slots[moving])
		if count := len(slots[moving]); count > 0 {
			awaited = append(awaited, fmt.Sprintf("%s awaits %s%s", w.Spec.Name, counted(count, "replacement"), taskErrors(slots[moving])))
		} else if w.surplus() && past.Sent() {
			awaited = append(awaited, w.Spec.Name+" is being scaled down")
		}
		// To lower a count, Docker would keep a task that is stopping, if nothing replaces that task, and stop the extra replica.
		stopping := !isDown(d.node) && d.hasTaskHere(w)
		if d.hasExtra(w.Spec) && (stopping || len(slots[moving]) > 0) {
			restorable = false
		}
		if len(slots[hopeless]) > 0 && w.lacksTasks() {
			plan.Warnings = append(plan.Warnings, about(w, "is left with fewer running tasks than its count%s", taskErrors(slots[hopeless])))
		}
	}

	if plan.Later = d.restoreSteps(nil); restorable && len(plan.Later) > 0 {
		plan.Steps, plan.Later, awaited = plan.Later, nil, append(awaited, "the extra replicas are being removed")
	}
	plan.Wait.Text = errs.List(mostListed, awaited)
	return plan
}

func (d *drainCall) hasTaskHere(w workload) bool {
	return slices.ContainsFunc(slices.Concat(w.slots...), d.occupies)
}

// move is how far a slot has come in leaving the node.
type move int

const (
	unconcerned move = iota
	moving
	moved
	hopeless // no replacement runs, and it is no use to wait
)

func (w workload) byMove(assess func(workload, slot) move) map[move][]slot {
	slots := map[move][]slot{}
	for _, s := range w.slots {
		m := assess(w, s)
		slots[m] = append(slots[m], s)
	}
	return slots
}

func (d *drainCall) assessMove(w workload, s slot) move {
	r, last := d.replicas[s.id()], s.latest()
	switch {
	case r == nil:
		return unconcerned
	case last.NodeID == d.node.ID && isWanted(last): // Docker has yet to act on the drain
		return moving
	case isRunning(last) && d.hasExtra(w.Spec) && !d.uptimes.lasted(w, last):
		// To lower a count, Docker stops the later slot first, so this task must be fit to take over from the extra replica.
		return moving
	case isRunning(last), last.Status.State == engine.TaskStateComplete && w.settings.Restart.Condition != "any":
		return moved
	case isUnplaceable(last) && d.staysPending(w, r),
		!isWanted(last) && !endedByItself(last), // Docker creates a replacement in the same write that stops a task
		!isWanted(last) && !r.seenHere && w.settings.Restart.canGiveUp(),
		!r.sound && slices.ContainsFunc(s[s.lastOn(d.node.ID)+1:], endedByItself):
		return hopeless
	default:
		return moving
	}
}

// staysPending reports whether a replacement that has found no node may be left so.
func (d *drainCall) staysPending(w workload, r *replica) bool {
	if d.spec.Force || !r.sound || d.hasExtra(w.Spec) && !w.lacksTasks() {
		return true
	}
	// A task that was stranded before this call is no reason for the call to fail.
	nodeID, _ := d.otherRooms().place(w.Service)
	return !r.seenHere && nodeID == "" && !slices.ContainsFunc(d.nodes, isUnknown)
}
