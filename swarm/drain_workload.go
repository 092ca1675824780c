package swarm

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	engine "github.com/docker/docker/api/types/swarm"

	"github.com/ensure/ensure/swarm/internal/dockerapi"
)

// workload is a service with its tasks.
type workload struct {
	dockerapi.Service
	settings ServiceSpec // with Docker's defaults
	slots    []slot
}

// slot is the tasks that have replaced one another, oldest first: in a replica, or for a global service on a node.
type slot []engine.Task

// readWorkloads returns the services by name, and every task. It reads the tasks last, so they are never older than the counts.
func readWorkloads(ctx context.Context, c *Client) ([]workload, []engine.Task, error) {
	services, err := listServices(ctx, c)
	if err != nil {
		return nil, nil, err
	}
	tasks, err := listTasks(ctx, c, "runtime", string(engine.RuntimeContainer))
	slices.SortStableFunc(tasks, func(a, b engine.Task) int { return a.CreatedAt.Compare(b.CreatedAt) })
	byService := map[string][]engine.Task{}
	for _, task := range tasks {
		byService[task.ServiceID] = append(byService[task.ServiceID], task)
	}
	workloads := mapSlice(services, func(service dockerapi.Service) workload { return newWorkload(service, byService[service.ID]) })
	slices.SortFunc(workloads, func(a, b workload) int { return cmp.Compare(a.Spec.Name, b.Spec.Name) })
	return workloads, tasks, err
}

func newWorkload(service dockerapi.Service, tasks []engine.Task) workload {
	w, slots := workload{Service: service, settings: decodeService(service.Spec, nil)}, map[string]slot{}
	for _, task := range tasks {
		place := placeOf(task, w.settings.Mode)
		slots[place] = append(slots[place], task)
	}
	w.slots = mapSlice(slices.Sorted(maps.Keys(slots)), func(place string) slot { return slots[place] })
	return w
}

// isWanted reports whether a task is meant to run, now or after a restart's delay, and has not ended.
func isWanted(task engine.Task) bool {
	return !hasEnded(task) && slices.Contains([]engine.TaskState{engine.TaskStateRunning, engine.TaskStateReady, engine.TaskStateComplete}, task.DesiredState)
}

func isRunning(task engine.Task) bool {
	return isWanted(task) && task.Status.State == engine.TaskStateRunning
}

func isStarting(task engine.Task) bool {
	return isWanted(task) && !isRunning(task) && !isUnplaceable(task)
}

func wasStopped(task engine.Task) bool { return task.Status.State == engine.TaskStateShutdown }

// isUnplaceable reports whether the scheduler has tried the task, and found no node for it.
func isUnplaceable(task engine.Task) bool {
	return task.Status.State == engine.TaskStatePending && task.Status.Err != ""
}

// endedByItself is false of a task that Docker has stopped.
func endedByItself(task engine.Task) bool {
	return slices.Contains([]engine.TaskState{engine.TaskStateFailed, engine.TaskStateRejected, engine.TaskStateComplete}, task.Status.State)
}

// wanted returns the tasks that are meant to run.
func (w workload) wanted() []engine.Task { return filter(slices.Concat(w.slots...), isWanted) }

// isCurrent reports whether a task has the service's present spec.
func (w workload) isCurrent(task engine.Task) bool {
	return sameTemplate(task.Spec, w.Spec.TaskTemplate)
}

func (w workload) lacksTasks() bool { return len(filter(w.wanted(), isRunning)) < ownCount(w.Spec) }

// surplus reports whether Docker has yet to act on a lower count, so that any of the tasks may be about to stop.
func (w workload) surplus() bool {
	filled := filter(w.slots, func(s slot) bool { return slices.ContainsFunc(s, isWanted) })
	return w.settings.Mode == ModeReplicated && len(filled) > replicasOf(w.Spec)
}

func (s slot) latest() engine.Task { return s[len(s)-1] }

// leftAt reports whether the task at a position is the last task that Docker has taken out of the slot.
func (s slot) leftAt(i int) bool {
	return s[i].DesiredState == engine.TaskStateShutdown && !endedByItself(s[i]) && !slices.ContainsFunc(s[i+1:], wasStopped)
}

// lastOn returns the position of the slot's latest task on a node, or -1.
func (s slot) lastOn(nodeID string) int {
	for i, task := range slices.Backward(s) {
		if task.NodeID == nodeID {
			return i
		}
	}
	return -1
}

// followsCrash reports whether the task at a position replaces a task that ended by itself.
func (s slot) followsCrash(i int) bool { return i > 0 && endedByItself(s[i-1]) }

// uptimes holds when a call first saw each task run, by the task's ID.
type uptimes map[string]time.Time

// lasted reports whether a task has run for its service's Update.Monitor. Without a health check, a task reads as
// running before it listens. The node's clock is trusted only to shorten the wait.
func (u uptimes) lasted(w workload, task engine.Task) bool {
	if !isRunning(task) {
		return false
	}
	if u[task.ID].IsZero() {
		u[task.ID] = time.Now()
	}
	return max(time.Since(u[task.ID]), time.Since(task.Status.Timestamp)) >= w.settings.Update.Monitor
}

// serves reports whether the task at a position runs, and is not just between two crashes.
func (u uptimes) serves(w workload, s slot, i int) bool {
	return u.lasted(w, s[i]) || isRunning(s[i]) && !s.followsCrash(i)
}
