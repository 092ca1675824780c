package swarm

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	engine "github.com/docker/docker/api/types/swarm"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/converge"
	"github.com/ensure/ensure/internal/diff"
	"github.com/ensure/ensure/internal/ptr"
	"github.com/ensure/ensure/internal/retry"
	"github.com/ensure/ensure/swarm/internal/dockerapi"
)

// taskSet is a service with all of its tasks, including those that have ended.
type taskSet struct {
	service *dockerapi.Service
	tasks   []engine.Task
	current map[string]bool   // whether each task has the service's present spec, by its ID
	reasons map[string]string // each task error without its secrets, by its own text
}

// next returns the set of a later poll. It keeps what is slow to work out, while the service stays the same.
func (s taskSet) next(service *dockerapi.Service, tasks []engine.Task) taskSet {
	if s.service == nil || s.service.ID != service.ID || !reflect.DeepEqual(s.service.Spec.TaskTemplate, service.Spec.TaskTemplate) {
		s = taskSet{current: map[string]bool{}, reasons: map[string]string{}}
	}
	s.service, s.tasks = service, tasks
	for i, task := range tasks {
		switch _, known := s.current[task.ID]; {
		case known:
		case i > 0 && reflect.DeepEqual(&tasks[i].Spec, &tasks[i-1].Spec):
			s.current[task.ID] = s.current[tasks[i-1].ID]
		default:
			s.current[task.ID] = sameTemplate(task.Spec, service.Spec.TaskTemplate)
		}
	}
	return s
}

func hasEnded(task engine.Task) bool {
	return slices.Contains([]engine.TaskState{
		engine.TaskStateComplete, engine.TaskStateShutdown, engine.TaskStateFailed, engine.TaskStateRejected,
		engine.TaskStateRemove, engine.TaskStateOrphaned,
	}, task.Status.State)
}

// wanted returns the tasks that are meant to run, now or after a restart's delay.
func (s taskSet) wanted() []engine.Task {
	return filter(s.tasks, func(t engine.Task) bool {
		return t.DesiredState == engine.TaskStateRunning || t.DesiredState == engine.TaskStateReady
	})
}

func (s taskSet) running() []engine.Task {
	return filter(s.wanted(), func(t engine.Task) bool {
		return t.Status.State == engine.TaskStateRunning && s.current[t.ID]
	})
}

// stoppedByThemselves returns the tasks of the present spec that ended without being told to.
func (s taskSet) stoppedByThemselves() []engine.Task {
	return filter(s.tasks, func(t engine.Task) bool {
		return endedByItself(t) && s.current[t.ID]
	})
}

// finished returns the tasks of the present spec that exited with code 0 and are not meant to be restarted.
// Each is the latest of its slot, or in a global service of its node.
func (s taskSet) finished(spec ServiceSpec) []engine.Task {
	if spec.Restart.Condition == "any" {
		return nil
	}
	latest := map[string]engine.Task{}
	for _, task := range s.tasks {
		place := placeOf(task, spec.Mode)
		if other, ok := latest[place]; !ok || !task.CreatedAt.Before(other.CreatedAt) {
			latest[place] = task
		}
	}
	return filter(slices.Collect(maps.Values(latest)), func(t engine.Task) bool {
		return t.Status.State == engine.TaskStateComplete && t.DesiredState == engine.TaskStateShutdown && s.current[t.ID]
	})
}

// placeOf returns what a task shares with the tasks that replace it: its slot, or in a global mode its node.
func placeOf(task engine.Task, mode Mode) string {
	if mode == ModeReplicated || mode == ModeReplicatedJob {
		return strconv.Itoa(task.Slot)
	}
	return task.NodeID
}

// done counts the tasks that run the present spec, or have finished it.
func (s taskSet) done(spec ServiceSpec) int { return len(s.running()) + len(s.finished(spec)) }

// onlyFinishedEarly reports whether every task that has ended did so with code 0. Docker pauses an update for that too.
func (s taskSet) onlyFinishedEarly(spec ServiceSpec) bool {
	return len(s.finished(spec)) > 0 && !slices.ContainsFunc(s.stoppedByThemselves(), func(t engine.Task) bool {
		return t.Status.State != engine.TaskStateComplete
	})
}

func (r RestartPolicy) canGiveUp() bool { return r.Condition != "any" || ptr.Value(r.MaxAttempts) > 0 }

// desired is, for a global service, one task on each node that has been given any. A node whose task was
// not replaced counts too, unless restarts are endless: then it must have stopped being eligible.
func (s taskSet) desired(spec ServiceSpec) int {
	switch wanted := s.wanted(); {
	case spec.Replicas != nil:
		return *spec.Replicas
	case len(wanted) == 0 || spec.Restart.canGiveUp():
		return distinctNodes(append(wanted, s.stoppedByThemselves()...))
	default:
		return len(wanted)
	}
}

// progress counts the tasks that run the present spec. The format has one %s, for the counts.
func (s taskSet) progress(spec ServiceSpec, format string) converge.Progress {
	return converge.Progress{Text: fmt.Sprintf(format, s.counts(spec)), Done: s.done(spec), Total: s.desired(spec)}
}

func (s taskSet) counts(spec ServiceSpec) string {
	return fmt.Sprintf("%d of %d tasks run the present spec", s.done(spec), s.desired(spec))
}

func (s taskSet) rolloutError(format string, args ...any) error {
	return &ensure.RolloutError{Reason: fmt.Sprintf(format, args...), StopReasons: s.stopReasons()}
}

// sameTemplate ignores placement, since a task can keep running when that changes.
func sameTemplate(a, b engine.TaskSpec) bool {
	a.Placement, b.Placement = nil, nil
	decode := func(t engine.TaskSpec) ServiceSpec { return decodeService(engine.ServiceSpec{TaskTemplate: t}, nil) }
	return a.ForceUpdate == b.ForceUpdate && maps.Equal(ptr.Value(a.ContainerSpec).Labels, ptr.Value(b.ContainerSpec).Labels) &&
		ptr.Value(a.ContainerSpec).Image == ptr.Value(b.ContainerSpec).Image && len(diff.Compare(serviceRules, decode(a), decode(b)).Changes) == 0
}

func distinctNodes(tasks []engine.Task) int {
	return len(slices.Compact(slices.Sorted(slices.Values(mapSlice(tasks, func(t engine.Task) string { return t.NodeID })))))
}

// olderThan reports whether every task has been in its state for that long. It compares our clock with the
// nodes' clocks, so that a service that has long been up needs no further polls.
func olderThan(tasks []engine.Task, period time.Duration) bool {
	return !slices.ContainsFunc(tasks, func(t engine.Task) bool { return time.Since(t.Status.Timestamp) < period })
}

// stopReasons returns the latest few errors of the tasks of this update, without secrets.
func (s taskSet) stopReasons() []string {
	const most = 3
	began := ptr.Value(ptr.Value(s.service.UpdateStatus).StartedAt)
	failing := filter(s.tasks, func(t engine.Task) bool {
		return t.Status.Err != "" && !t.CreatedAt.Before(began) && (!began.IsZero() || s.current[t.ID])
	})
	slices.SortFunc(failing, func(a, b engine.Task) int { return b.CreatedAt.Compare(a.CreatedAt) })
	var texts []string
	for i := 0; i < len(failing) && len(texts) < most; i++ {
		raw := failing[i].Status.Err
		if s.reasons[raw] == "" {
			s.reasons[raw] = errorOf(failing[i])
		}
		if !slices.Contains(texts, s.reasons[raw]) {
			texts = append(texts, s.reasons[raw])
		}
	}
	return texts
}

// detailed adds the tasks' errors to a pending wait, and a pause that suits the number of tasks.
func (s taskSet) detailed(progress converge.Progress) converge.Progress {
	if !progress.Pending() {
		return progress
	}
	if reasons := s.stopReasons(); len(reasons) > 0 {
		progress.Text += "; task errors: " + strings.Join(reasons, " | ")
	}
	progress.Pause = dockerapi.PollPause(len(s.tasks))
	return progress
}

// steadyTasks tells for how long the same tasks have been seen. It uses only the local clock.
type steadyTasks struct {
	ids   []string
	since retry.Stopwatch
}

func (s *steadyTasks) unchangedFor(tasks []engine.Task, period time.Duration) bool {
	if ids := slices.Sorted(slices.Values(mapSlice(tasks, func(t engine.Task) string { return t.ID }))); !slices.Equal(ids, s.ids) {
		*s = steadyTasks{ids: ids}
	}
	return !s.since.Under(period)
}
