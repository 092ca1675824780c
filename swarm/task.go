package swarm

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	engine "github.com/docker/docker/api/types/swarm"

	"github.com/ensure/ensure/internal/diff"
	"github.com/ensure/ensure/internal/fault"
	"github.com/ensure/ensure/internal/ptr"
	"github.com/ensure/ensure/swarm/internal/dockerapi"
)

// taskSet is a service with all of its tasks, past ones included.
type taskSet struct {
	service *dockerapi.Service
	tasks   []engine.Task
}

func where[T any](items []T, holds func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !holds(item) })
}

func hasEnded(task engine.Task) bool {
	return slices.Contains([]engine.TaskState{
		engine.TaskStateComplete, engine.TaskStateShutdown, engine.TaskStateFailed, engine.TaskStateRejected,
		engine.TaskStateRemove, engine.TaskStateOrphaned,
	}, task.Status.State)
}

// wanted returns the tasks that are meant to run, now or after a restart's delay.
func (s taskSet) wanted() []engine.Task {
	return where(s.tasks, func(t engine.Task) bool {
		return t.DesiredState == engine.TaskStateRunning || t.DesiredState == engine.TaskStateReady
	})
}

func (s taskSet) running() []engine.Task {
	template := s.service.Spec.TaskTemplate
	return where(s.wanted(), func(t engine.Task) bool {
		return t.Status.State == engine.TaskStateRunning && sameTemplate(t.Spec, template)
	})
}

// stoppedByThemselves returns the tasks of the present spec that ended without being told to.
func (s taskSet) stoppedByThemselves() []engine.Task {
	return where(s.tasks, func(t engine.Task) bool {
		return slices.Contains([]engine.TaskState{engine.TaskStateFailed, engine.TaskStateRejected, engine.TaskStateComplete}, t.Status.State) &&
			sameTemplate(t.Spec, s.service.Spec.TaskTemplate)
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

func (s taskSet) counts(spec ServiceSpec) string {
	return fmt.Sprintf("%d of %d tasks run the present spec", len(s.running()), s.desired(spec))
}

// sameTemplate leaves placement aside, which a task can outlive a change of.
func sameTemplate(a, b engine.TaskSpec) bool {
	a.Placement, b.Placement = nil, nil
	decode := func(t engine.TaskSpec) ServiceSpec { return decodeService(engine.ServiceSpec{TaskTemplate: t}, nil) }
	return a.ForceUpdate == b.ForceUpdate && maps.Equal(ptr.Value(a.ContainerSpec).Labels, ptr.Value(b.ContainerSpec).Labels) &&
		ptr.Value(a.ContainerSpec).Image == ptr.Value(b.ContainerSpec).Image && len(diff.Compare(serviceRules, decode(a), decode(b)).Changes) == 0
}

func (s taskSet) ofLatestRun() []engine.Task {
	return where(s.tasks, func(t engine.Task) bool {
		return ptr.Value(t.JobIteration) == ptr.Value(s.service.JobStatus).JobIteration
	})
}

func distinctNodes(tasks []engine.Task) int {
	return len(slices.Compact(slices.Sorted(slices.Values(each(tasks, func(t engine.Task) string { return t.NodeID })))))
}

// lasted reports whether every task has been in its state for that long. It sets our clock against the
// nodes', so that a service that is long since up needs no watching.
func lasted(tasks []engine.Task, period time.Duration) bool {
	return !slices.ContainsFunc(tasks, func(t engine.Task) bool { return time.Since(t.Status.Timestamp) < period })
}

// errors returns the latest few errors of the tasks of this update, to follow other text.
func (s taskSet) errors() string {
	const most = 3
	began := ptr.Value(ptr.Value(s.service.UpdateStatus).StartedAt)
	troubled := where(s.tasks, func(t engine.Task) bool {
		return t.Status.Err != "" && !t.CreatedAt.Before(began) && (!began.IsZero() || sameTemplate(t.Spec, s.service.Spec.TaskTemplate))
	})
	slices.SortFunc(troubled, func(a, b engine.Task) int { return b.CreatedAt.Compare(a.CreatedAt) })
	var texts []string
	for _, task := range troubled {
		text := fault.Redact(errors.New(task.Status.Err), secretsOf(engine.ServiceSpec{TaskTemplate: task.Spec})).Error()
		if len(texts) < most && !slices.Contains(texts, text) {
			texts = append(texts, text)
		}
	}
	if len(texts) == 0 {
		return ""
	}
	return "; its tasks say: " + strings.Join(texts, " | ")
}
