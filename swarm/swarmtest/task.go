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
	Spec     taskSpec
	template string // what makes it outdated when it differs
	stopping delay
	labels   map[string]string // of its service
	output   string
}

func (t *task) live() bool { return t.Status.State == engine.TaskStateRunning }

// staysEnded reports whether the task has ended by itself, and its restart policy leaves it so.
func (t *task) staysEnded() bool {
	switch cmp.Or(t.Spec.RestartPolicy, new(engine.RestartPolicy)).Condition {
	case engine.RestartPolicyConditionNone:
		return t.endedByItself()
	case engine.RestartPolicyConditionOnFailure:
		return t.Status.State == engine.TaskStateComplete
	default:
		return false
	}
}

func (t *task) endedByItself() bool {
	return t.Status.Err != "" || t.Status.State == engine.TaskStateComplete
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
		return !t.stopping.over(!slices.ContainsFunc(c.Services, func(s *service) bool { return s.ID == t.ServiceID }))
	})
}

func (c *cluster) activeNodes() []*node {
	return keep(c.nodes, func(n *node) bool {
		return n.Status.State == engine.NodeStateReady && n.Spec.Availability == engine.NodeAvailabilityActive
	})
}

func (c *cluster) desired(s *service) int {
	switch mode := s.Spec.Mode; {
	case mode.Replicated != nil:
		return int(*mode.Replicated.Replicas) //nolint:gosec // a test's count
	case mode.ReplicatedJob != nil:
		return int(*mode.ReplicatedJob.TotalCompletions) //nolint:gosec // a test's count
	default:
		return len(c.activeNodes())
	}
}

func (c *cluster) reconcileService(s *service) {
	nodes, desired := c.activeNodes(), c.desired(s)
	current := keep(c.Tasks, func(t *task) bool {
		if t.ServiceID != s.ID || s.JobStatus != nil {
			return t.ServiceID == s.ID && *t.JobIteration == s.JobStatus.JobIteration
		}
		return t.live() || t.staysEnded() && t.template == templateOf(s.Spec)
	})
	for len(current) > desired {
		current[len(current)-1].stop()
		current = current[:len(current)-1]
	}
	outdated := keep(current, func(t *task) bool { return t.template != templateOf(s.Spec) })
	if len(nodes) == 0 || !c.advanceUpdate(s, outdated, nodes[0]) {
		return
	}
	for slot := len(current) - len(outdated); slot < desired; slot++ {
		c.startTask(s, slot+1, nodes[slot%len(nodes)])
	}
}

// advanceUpdate reports whether the missing tasks may start. It replaces all that are outdated in one step.
func (c *cluster) advanceUpdate(s *service, outdated []*task, on *node) bool {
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
		cause := " due to failure or early termination of task " + c.startTask(s, outdated[0].Slot, on).ID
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

func (c *cluster) startTask(s *service, slot int, on *node) *task {
	script := c.network.scripts[s.Spec.TaskTemplate.ContainerSpec.Image]
	t := &task{template: templateOf(s.Spec), labels: s.Spec.Labels, output: script.output}
	t.ID, t.ServiceID, t.Slot, t.NodeID, t.Spec = c.stamp(&t.Meta), s.ID, slot, on.ID, copyOf(s.Spec.TaskTemplate)
	// It is made to look an hour old, so that nothing waits to see whether it lasts.
	t.DesiredState, t.Status = engine.TaskStateRunning, engine.TaskStatus{State: engine.TaskStateRunning, Timestamp: time.Now().Add(-time.Hour)}
	if s.JobStatus != nil {
		t.DesiredState, t.Status.State, t.JobIteration = engine.TaskStateComplete, engine.TaskStateComplete, new(s.JobStatus.JobIteration)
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
		c.Tasks = keep(c.Tasks, func(old *task) bool { return old.ServiceID != s.ID || old.Slot != slot || !old.endedByItself() })
	}
	c.Tasks = append(c.Tasks, t)
	return t
}
