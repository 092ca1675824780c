package swarmtest

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	engine "github.com/docker/docker/api/types/swarm"
)

// FailImage makes every task of an image fail with the given error, on this daemon and all of its peers. Spell the
// image as the service stores it. An update to the image then pauses or rolls back, as the service's policy says.
// An empty error makes the image work again.
func (s *Server) FailImage(image, err string) {
	defer s.lock()()
	n := s.daemon.network
	n.failures = notNil(n.failures)
	n.failures[image] = err
}

// CompleteImage makes every task of an image exit with code 0 as soon as it has started, on this daemon and all of
// its peers. Spell the image as the service stores it. Such a task is restarted only under the restart condition "any".
// An update that replaces running tasks with such tasks pauses or rolls back, as the service's policy says.
func (s *Server) CompleteImage(image string) {
	defer s.lock()()
	s.daemon.network.completing = append(s.daemon.network.completing, image)
}

type task struct {
	engine.Task
	Spec      taskSpec
	template  string // what makes it outdated when it differs
	stopping  delay
	labels    map[string]string // of its service
	output    string
	hostPorts []string
}

func (t *task) live() bool { return t.Status.State == engine.TaskStateRunning }

// wanted reports whether the task is meant to run, now or once it has a node.
func (t *task) wanted() bool {
	return t.DesiredState == engine.TaskStateRunning || t.DesiredState == engine.TaskStateReady
}

// staysEnded reports whether the task has ended by itself or lost its node, and its restart policy leaves it so.
func (t *task) staysEnded() bool {
	switch cmp.Or(t.Spec.RestartPolicy, new(engine.RestartPolicy)).Condition {
	case engine.RestartPolicyConditionNone:
		return t.DesiredState == engine.TaskStateShutdown
	case engine.RestartPolicyConditionOnFailure:
		return t.Status.State == engine.TaskStateComplete
	default:
		return false
	}
}

func (t *task) endedByItself() bool {
	return t.Status.Err != "" && t.NodeID != "" || t.Status.State == engine.TaskStateComplete
}

func templateOf(spec serviceSpec) string {
	spec.TaskTemplate.Placement = nil
	return string(encode([]any{spec.TaskTemplate, spec.EndpointSpec}))
}

func (c *cluster) listTasks(r request) (any, *Fault) {
	services := r.filter("service")
	for i, name := range services {
		s, failure := find("service", c.Services, name, (*service).identify)
		if failure != nil {
			return nil, failure
		}
		services[i] = s.ID
	}
	return keep(c.Tasks, func(t *task) bool {
		return !slices.Contains(r.filter("runtime"), "attachment") && (len(services) == 0 || slices.Contains(services, t.ServiceID)) &&
			r.hasLabels(t.labels) && r.allows("node", func(id string) bool { return id == t.NodeID }) &&
			r.allows("id", func(prefix string) bool { return strings.HasPrefix(t.ID, prefix) })
	}), nil
}

// reconcileTasks moves each service on by a step.
func (c *cluster) reconcileTasks() {
	for _, s := range c.Services {
		if s.working.over(true) {
			c.reconcileService(s)
		}
	}
	c.Tasks = keep(c.Tasks, func(t *task) bool {
		return !t.stopping.over(t.DesiredState == engine.TaskStateRemove || !slices.ContainsFunc(c.Services, func(s *service) bool { return s.ID == t.ServiceID }))
	})
}

func (c *cluster) desired(s *service) int {
	switch mode := s.Spec.Mode; {
	case mode.Replicated != nil:
		return int(*mode.Replicated.Replicas) //nolint:gosec // a test's count
	case mode.ReplicatedJob != nil:
		return int(*mode.ReplicatedJob.TotalCompletions) //nolint:gosec // a test's count
	default:
		return len(c.eligible(s))
	}
}

func (c *cluster) reconcileService(s *service) {
	c.moveTasks(s)
	current := keep(c.Tasks, func(t *task) bool {
		if t.ServiceID != s.ID || s.JobStatus != nil {
			return t.ServiceID == s.ID && *t.JobIteration == s.JobStatus.JobIteration
		}
		return t.wanted() || t.staysEnded() && t.template == templateOf(s.Spec)
	})
	global := s.Spec.Mode.Global != nil || s.Spec.Mode.GlobalJob != nil
	if !global {
		current = scaleDown(current, c.desired(s))
	}
	outdated := keep(current, func(t *task) bool { return t.template != templateOf(s.Spec) })
	if len(c.activeNodes()) == 0 || !c.advanceUpdate(s, outdated) {
		return
	}
	current = keep(current, func(t *task) bool { return !slices.Contains(outdated, t) })
	for _, n := range c.eligible(s) {
		if global && !slices.ContainsFunc(current, func(t *task) bool { return t.NodeID == n.ID }) {
			c.launch(s, c.newTask(s, 0), n)
		}
	}
	for slot := 1; !global && len(current) < c.desired(s); slot++ {
		if !slices.ContainsFunc(current, func(t *task) bool { return t.Slot == slot }) {
			current = append(current, c.launch(s, c.newTask(s, slot), c.pickNode(s)))
		}
	}
}

// advanceUpdate reports whether the missing tasks may start. It replaces all that are outdated in one step.
func (c *cluster) advanceUpdate(s *service, outdated []*task) bool {
	set := func(state engine.UpdateState, message string) {
		s.UpdateStatus = cmp.Or(s.UpdateStatus, &engine.UpdateStatus{StartedAt: new(time.Now())})
		s.UpdateStatus.State, s.UpdateStatus.Message = state, message
		c.touch(&s.Meta)
	}
	action := cmp.Or(s.Spec.UpdateConfig, new(engine.UpdateConfig)).FailureAction
	// To an update, a task that exits so soon has failed, even with code 0.
	image := s.Spec.TaskTemplate.ContainerSpec.Image
	fails := c.network.failures[image] != "" || c.network.scripts[image].exitCode != 0 || slices.Contains(c.network.completing, image)
	switch state := cmp.Or(s.UpdateStatus, new(engine.UpdateStatus)).State; {
	case state == engine.UpdateStateRollbackStarted:
		set(engine.UpdateStateRollbackCompleted, "rollback completed")
	case len(outdated) == 0:
	case state == engine.UpdateStatePaused:
		return false
	case state != engine.UpdateStateUpdating:
		set(engine.UpdateStateUpdating, "update in progress")
		return false
	case !fails || action == engine.UpdateFailureActionContinue:
		set(engine.UpdateStateCompleted, "update completed")
	default:
		outdated[0].stop()
		cause := " due to failure or early termination of task " + c.launch(s, c.newTask(s, outdated[0].Slot), c.nodeOf(outdated[0])).ID
		if action != engine.UpdateFailureActionRollback {
			set(engine.UpdateStatePaused, "update paused"+cause)
			return false
		}
		c.adopt(s, *s.PreviousSpec)
		s.PreviousSpec = nil
		set(engine.UpdateStateRollbackStarted, "update rolled back"+cause)
		return false
	}
	for _, t := range outdated {
		t.stop()
	}
	return true
}

func (t *task) stop() {
	t.DesiredState, t.Status.State = engine.TaskStateShutdown, engine.TaskStateShutdown
}

// newTask adds a task that has no node yet.
func (c *cluster) newTask(s *service, slot int) *task {
	t := &task{template: templateOf(s.Spec), labels: s.Spec.Labels, hostPorts: hostPorts(s.Spec)}
	t.ID, t.ServiceID, t.Slot, t.Spec = c.stamp(&t.Meta), s.ID, slot, copyOf(s.Spec.TaskTemplate)
	t.DesiredState, t.Status.State = engine.TaskStateRunning, engine.TaskStatePending
	if s.JobStatus != nil {
		t.JobIteration = new(s.JobStatus.JobIteration)
	}
	c.Tasks = append(c.Tasks, t)
	return t
}

// launch runs a task on a node. With a nil node, the task stays pending.
func (c *cluster) launch(s *service, t *task, on *node) *task {
	if on == nil {
		t.Status.Err = "no suitable node"
		return t
	}
	script := c.network.scripts[t.Spec.ContainerSpec.Image]
	t.NodeID, t.output = on.ID, script.output
	// It is made to look an hour old, so that nothing waits to see whether it lasts.
	t.DesiredState, t.Status = engine.TaskStateRunning, engine.TaskStatus{State: engine.TaskStateRunning, Timestamp: time.Now().Add(-time.Hour)}
	if s.JobStatus != nil {
		t.DesiredState, t.Status.State = engine.TaskStateComplete, engine.TaskStateComplete
	}
	t.Status.ContainerStatus = &engine.ContainerStatus{ContainerID: digest(t.ID), ExitCode: script.exitCode}
	switch t.Status.Err = c.network.failures[t.Spec.ContainerSpec.Image]; {
	case t.Status.Err != "":
		t.DesiredState, t.Status.State, t.Status.ContainerStatus, t.output = engine.TaskStateShutdown, engine.TaskStateRejected, nil, ""
	case script.exitCode != 0:
		t.DesiredState, t.Status.State, t.Status.Err = engine.TaskStateShutdown, engine.TaskStateFailed, fmt.Sprintf("task: non-zero exit (%d)", script.exitCode)
	case s.JobStatus == nil && slices.Contains(c.network.completing, t.Spec.ContainerSpec.Image):
		t.DesiredState, t.Status.State = engine.TaskStateShutdown, engine.TaskStateComplete
	}
	if t.DesiredState == engine.TaskStateShutdown {
		// Of a slot's tasks that ended by themselves, only the latest is kept.
		c.Tasks = keep(c.Tasks, func(old *task) bool {
			return old == t || old.ServiceID != s.ID || old.Slot != t.Slot || t.Slot == 0 && old.NodeID != t.NodeID || !old.endedByItself()
		})
	}
	return t
}
