package swarm

import (
	"fmt"
	"slices"

	engine "github.com/docker/docker/api/types/swarm"

	"github.com/ensure/ensure/internal/converge"
	"github.com/ensure/ensure/internal/ptr"
	"github.com/ensure/ensure/swarm/internal/dockerapi"
)

type jobState int

const (
	jobRunning  jobState = iota
	jobUnplaced          // running, but no node has been found for any task
	jobSucceeded
	jobFailed
)

// ofLatestRun leaves out the tasks of a job's earlier runs.
func (s taskSet) ofLatestRun() taskSet {
	s.tasks = filter(s.tasks, func(t engine.Task) bool {
		return ptr.Value(t.JobIteration) == ptr.Value(s.service.JobStatus).JobIteration
	})
	return s
}

// completions counts the tasks of one run that have exited with code 0, and the tasks that must.
func (s taskSet) completions(spec ServiceSpec) (complete, desired int) {
	complete = len(filter(s.tasks, func(t engine.Task) bool { return t.Status.State == engine.TaskStateComplete }))
	if spec.TotalCompletions != nil {
		return complete, *spec.TotalCompletions
	}
	return complete, max(len(filter(s.tasks, func(t engine.Task) bool { return t.DesiredState != engine.TaskStateShutdown })), distinctNodes(s.tasks), 1)
}

// jobState judges the tasks of one run. A job that restarts its tasks can look failed for a moment.
func (s taskSet) jobState(spec ServiceSpec) jobState {
	switch complete, desired := s.completions(spec); {
	case isStoppedJob(s.service):
		return jobFailed
	case complete >= desired:
		return jobSucceeded
	case complete < len(s.tasks) && !slices.ContainsFunc(s.tasks, func(t engine.Task) bool { return !hasEnded(t) }):
		return jobFailed
	default:
		return jobRunning
	}
}

func isStoppedJob(service *dockerapi.Service) bool { return service.Spec.Labels[jobStoppedLabel] != "" }

// exceedsRestarts reports whether a slot, or in a global job a node, has had more tasks in one run than the restart policy allows.
func (s taskSet) exceedsRestarts(spec ServiceSpec) bool {
	restarts := ptr.Value(spec.Restart.MaxAttempts)
	if spec.Restart.Condition == "none" {
		restarts = 0
	} else if restarts == 0 || ptr.Value(spec.Restart.Window) > 0 {
		return false
	}
	counts := map[string]int{}
	return slices.ContainsFunc(s.tasks, func(t engine.Task) bool {
		place := placeOf(t, spec.Mode)
		counts[place]++
		return counts[place] > 1+restarts
	})
}

// assessJob returns what is still awaited of one run.
func (s taskSet) assessJob(spec ServiceSpec, steady *steadyTasks) (none converge.Progress, _ error) {
	complete, desired := s.completions(spec)
	counts := fmt.Sprintf("%d of %d tasks are complete", complete, desired)
	switch state := s.jobState(spec); {
	case state == jobSucceeded:
		return none, nil
	case isStoppedJob(s.service):
		return none, s.rolloutError("the job's latest run has failed, and has been stopped")
	case state == jobFailed && (spec.Restart.Condition == "none" && len(s.tasks) >= desired || steady.unchangedFor(s.tasks, defaultMonitor)):
		return none, s.rolloutError("the job has given up: %s", counts)
	default:
		return converge.Progress{Text: counts, Done: complete, Total: desired}, nil
	}
}
