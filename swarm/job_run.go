package swarm

import (
	"context"
	"slices"
	"strings"

	engine "github.com/docker/docker/api/types/swarm"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/converge"
	"github.com/ensure/ensure/internal/diff"
	"github.com/ensure/ensure/internal/errs"
	"github.com/ensure/ensure/internal/ptr"
	"github.com/ensure/ensure/swarm/internal/dockerapi"
)

// jobCall starts a run unless the run exists already, and then watches the run.
type jobCall struct {
	service serviceCall
	job     JobSpec
	log     jobLog

	nodes    []dockerapi.Node
	sentTo   *dockerapi.Service // as read before the latest write that starts a run; nil for a creation
	counter  uint64             // the service's ForceUpdate during this call's run
	watching bool
	run      taskSet // every task of the run that a poll has seen
	steady   steadyTasks
}

func (j *jobCall) Validate(problems *errs.Problems) {
	j.service.client.validate(problems, "client")
	problems.Include("", j.job.Validate())
}

func (j *jobCall) Plan(ctx context.Context, past converge.History) (plan converge.Plan, err error) {
	if j.watching || past.Wrote() {
		return j.watch(ctx)
	}
	if err := j.service.read(ctx, &plan); err != nil {
		return plan, err
	}
	if plan.Missing == nil && j.nodes == nil {
		if j.nodes, err = listNodes(ctx, j.service.client); err != nil {
			return plan, err
		}
	}
	live := j.service.live
	if past.Unclear() && j.startedLatestRun() {
		return j.watch(ctx)
	}
	var done []string
	if j.counter = 0; live != nil && modeOf(live.Spec.Mode).job() {
		var state jobState
		if done, state, err = j.earlierRuns(ctx); err != nil || j.job.Once != "" && slices.Contains(done, shortKey(j.job.Once)) {
			return plan, err
		}
		switch j.counter = live.Spec.TaskTemplate.ForceUpdate; {
		case state == jobSucceeded, state == jobFailed:
		case state == jobUnplaced && live.Spec.Labels[jobKeyLabel] == j.job.Once && !j.hasSpec(): // the spec has been corrected
		case j.hasLatestKey():
			return j.watch(ctx)
		default:
			return plan, errs.Refused("an earlier run has not ended, and a new run would stop it; " +
				"wait for it with WaitForService, or stop it with RemoveService, which also forgets the keys that have succeeded")
		}
		j.counter++
	}

	own := withoutEmpty(map[string]string{jobKeyLabel: j.job.Once, jobsDoneLabel: strings.Join(done[max(0, len(done)-maxJobsDone):], ",")})
	j.service.spec.Labels, j.sentTo, j.run = diff.Overlay(j.job.Service.Labels, own), live, taskSet{}
	plan.Wait = converge.Status("the run has started")
	err = j.service.planWrite(ctx, &plan)
	return plan, err
}

// startedLatestRun tells a run that this call's unanswered write began from a run that another caller began.
func (j *jobCall) startedLatestRun() bool {
	live := j.service.live
	return live != nil && live.Spec.TaskTemplate.ForceUpdate == j.counter && (j.sentTo == nil || j.sentTo.ID == live.ID) &&
		live.Spec.Labels[jobKeyLabel] == j.job.Once && j.hasSpec()
}

// hasSpec reports whether the job's service is as this call defines it, apart from its labels.
func (j *jobCall) hasSpec() bool {
	stored, spec := j.service.live.Spec, j.service.spec
	spec.Labels = stored.Labels
	return j.service.satisfies(stored, spec)
}

func (j *jobCall) hasLatestKey() bool {
	return j.job.Once != "" && j.job.Once == j.service.live.Spec.Labels[jobKeyLabel]
}

// earlierRuns returns the keys that have succeeded, and the state of the latest run.
func (j *jobCall) earlierRuns(ctx context.Context) (done []string, state jobState, _ error) {
	live := j.service.live
	tasks, err := listTasks(ctx, j.service.client, "service", live.ID)
	latest := taskSet{}.next(live, tasks).ofLatestRun()
	if state = latest.jobState(decodeService(live.Spec, nil)); isServicePlanned(ctx, j.service.client, live.Spec.Name) {
		state = jobSucceeded
	} else if state == jobRunning && !slices.ContainsFunc(latest.tasks, isPlaced) {
		state = jobUnplaced
	}
	if j.hasLatestKey() {
		j.run = latest
	}
	done = strings.FieldsFunc(live.Spec.Labels[jobsDoneLabel], func(r rune) bool { return r == ',' })
	if key := live.Spec.Labels[jobKeyLabel]; key != "" && state == jobSucceeded {
		done = append(done, shortKey(key))
	}
	return done, state, err
}

// isPlaced reports whether a task has got past the scheduler.
func isPlaced(t engine.Task) bool {
	return t.Status.State != engine.TaskStateNew && t.Status.State != engine.TaskStatePending
}

func shortKey(key string) string { return digestOf([]byte(key))[:16] }

// watch is one poll of the run. It copies the log, and plans to stop a run that has failed.
func (j *jobCall) watch(ctx context.Context) (plan converge.Plan, _ error) {
	j.watching = true
	converge.BeginWait(ctx)
	if err := j.readRun(ctx); err != nil {
		return plan, awaitManager(err)
	}
	j.log.copyNew(ctx, j.service.client, j.run.tasks)
	live := j.service.live
	spec := decodeService(live.Spec, nil)
	progress, failure := j.run.assessJob(spec, &j.steady)
	if j.run.exceedsRestarts(spec) {
		failure = j.run.rolloutError("a task has failed, and Docker has replaced it against the restart policy")
	}
	switch {
	case failure == nil && progress.Pending():
		return converge.Plan{Wait: j.run.detailed(progress)}, nil
	case failure != nil && !isStoppedJob(live):
		plan.Steps = []converge.Step{j.stop(*live)}
	}
	plan.Refusal, plan.Warnings = failure, j.log.warnings()
	return plan, nil
}

// readRun keeps the tasks that earlier polls saw, since Docker forgets all but the last few of each slot.
func (j *jobCall) readRun(ctx context.Context) error {
	live, err := findService(ctx, j.service.client, j.service.spec.Name)
	switch before := j.service.live; {
	case err != nil:
		return err
	case live == nil || before != nil && before.ID != live.ID:
		return &ensure.RolloutError{Reason: "the job's service was removed"}
	case live.Spec.TaskTemplate.ForceUpdate != j.counter:
		return &ensure.RolloutError{Reason: "another caller has run the job again"}
	}
	j.service.live = live
	tasks, err := listTasks(ctx, j.service.client, "service", live.ID)
	if err != nil {
		return err
	}
	listed := map[string]bool{}
	for _, task := range tasks {
		listed[task.ID] = true
	}
	run := j.run.next(live, append(tasks, filter(j.run.tasks, func(t engine.Task) bool { return !listed[t.ID] && hasEnded(t) })...))
	if !isStoppedJob(live) {
		j.run = run.ofLatestRun()
		return nil
	}
	// Stopping has begun another run, which has no tasks.
	run.tasks = filter(run.tasks, func(t engine.Task) bool { return t.Spec.ForceUpdate == j.counter })
	j.run = run
	return nil
}

// stop changes a job so that it wants no task. Its ended tasks and their logs stay.
func (j *jobCall) stop(live dockerapi.Service) converge.Step {
	idle := ServiceSpec{Labels: map[string]string{jobStoppedLabel: "true"}, MaxConcurrent: new(0), TotalCompletions: new(0)}
	if modeOf(live.Spec.Mode) == ModeGlobalJob {
		idle.MaxConcurrent, idle.TotalCompletions, idle.Placement.Constraints = nil, nil, []string{"node.id == stopped"}
	}
	update, _ := compareService(live.Spec, idle, nil) // the counts suit the mode
	write := serviceWrite(update.baseline(live.Spec, ids{}), update.appliedTo(live.Spec, ids{}), RegistryAuth{})
	return converge.Step{
		Name: "stopping the failed job", Action: ensure.Updated, Changes: update.Changes,
		Confirm: func() bool { return ptr.Value(j.service.live).ID == live.ID },
		Write: func(ctx context.Context) converge.Outcome {
			return j.service.client.api.UpdateService(ctx, live, write)
		},
	}
}
