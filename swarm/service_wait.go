package swarm

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	engine "github.com/docker/docker/api/types/swarm"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/old/converge"
	"github.com/ensure/ensure/internal/old/fault"
	"github.com/ensure/ensure/internal/old/retry"
	"github.com/ensure/ensure/internal/ptr"
	"github.com/ensure/ensure/swarm/internal/dockerapi"
)

// ServiceWait names a service to wait for.
type ServiceWait struct {
	_ [0]func()

	// Name is required.
	Name string

	// Since comes from the result of [EnsureService]. A service shows a rollback or a pause until its next update,
	// so those that started at or before this time are ignored.
	Since time.Time

	// Timeout bounds the wait. Zero means the context's deadline, or else 10 minutes.
	Timeout time.Duration
}

// WaitForService waits until every task runs the service's present spec, and has lasted for the update
// policy's Monitor; or until a job is complete. A task that exits with code 0 counts as done when Restart.Condition
// is "on-failure" or "none". It changes nothing, and logs the counts as they change. A dry run looks once, and
// warns if it would wait. Once it has seen the service, it outlasts a restart of the daemon.
//
// An update that was paused or rolled back, and tasks that Docker has stopped restarting, are
// [ensure.ErrRolloutFailed], with the tasks' errors. Where it restarts them without end, those come with the timeout.
func WaitForService(ctx context.Context, c *Client, wait ServiceWait, opts *ensure.Options) (ServiceResult, error) {
	ctx, cancel := retry.WithTimeout(ctx, wait.Timeout)
	defer cancel()
	call := serviceWaitCall{client: c, wait: wait, dry: opts != nil && opts.DryRun}
	if !call.dry {
		ctx = retry.AsWait(ctx)
	}
	report, err := converge.Run(ctx, serviceResource(wait.Name), &call, opts)
	return serviceResult(report, call.live), err
}

type serviceWaitCall struct {
	client *Client
	wait   ServiceWait
	dry    bool

	live               *dockerapi.Service
	starting, stopping retry.Patience
	interrupted        bool // the daemon has been away, so the tasks may be gone though they still read as running

	steadySet string // the tasks that steady counts from
	steady    retry.Patience
}

func (w *serviceWaitCall) Validate(context.Context) error {
	var faults fault.List
	w.client.validate(&faults, "the client")
	validateDNSLabel(&faults, w.wait.Name)
	faults.Duration("Timeout", w.wait.Timeout)
	return faults.Err(ensure.ErrInvalid)
}

func (w *serviceWaitCall) Plan(ctx context.Context) (converge.Plan, error) {
	const restartTime = 2 * time.Second // under socket activation, a request outlives a restart of the daemon
	start := time.Now()
	tasks, err := w.look(ctx)
	if w.live != nil && (dockerapi.Away(err) || !w.interrupted && time.Since(start) > restartTime) {
		w.interrupted, w.steady = true, retry.Patience{}
		w.stopping.Renew()
	}
	if err != nil {
		var plan converge.Plan
		err = plan.Note(err)
		return plan, err
	}
	lacking, err := w.judge(tasks)
	if lacking != "" {
		lacking += tasks.errors()
	}
	if w.dry {
		return converge.Plan{WaitFor: lacking}, err
	}
	return converge.Plan{Remaining: func() string { return lacking }}, err
}

func (w *serviceWaitCall) look(ctx context.Context) (taskSet, error) {
	live, err := findService(ctx, w.client, w.wait.Name)
	switch {
	case err != nil && w.live != nil:
		return taskSet{}, awaitManager(err)
	case err != nil:
		return taskSet{}, asPrerequisite(err)
	case w.live != nil && ptr.Value(live).ID != w.live.ID:
		return taskSet{}, fault.New(ensure.ErrRolloutFailed, "the service was removed")
	case live == nil:
		return taskSet{}, errNoService()
	}
	w.live = live
	retry.Answered(ctx)
	tasks, err := listTasks(ctx, w.client, "service", live.ID)
	return taskSet{live, tasks}, awaitManager(err)
}

func isRollback(status engine.UpdateStatus) bool {
	return status.State == engine.UpdateStateRollbackStarted || status.State == engine.UpdateStateRollbackCompleted
}

func isPaused(status engine.UpdateStatus) bool {
	return status.State == engine.UpdateStatePaused || status.State == engine.UpdateStateRollbackPaused
}

// judge says what is still lacking. Every update clears the status, so one that is there is the latest one's.
func (w *serviceWaitCall) judge(tasks taskSet) (lacking string, _ error) {
	status, spec := ptr.Value(w.live.UpdateStatus), decodeService(w.live.Spec, nil)
	earlier := !w.wait.Since.IsZero() && !ptr.Value(status.StartedAt).After(w.wait.Since)
	onlyExited, incomplete := status.State == engine.UpdateStatePaused && tasks.onlyFinishedEarly(spec), tasks.done(spec) != tasks.desired(spec)
	switch {
	case onlyExited && incomplete:
		return "", fault.New(ensure.ErrRolloutFailed, "Docker paused the update because a task exited, with code 0, within Update.Monitor (%s); "+
			`set Update.FailureAction to "continue", or use a job`, tasks.counts(spec))
	case isPaused(status) && (!earlier && !onlyExited || incomplete):
		return "", fault.New(ensure.ErrRolloutFailed, "%s%s; change the spec, or try again with RestartService", cmp.Or(status.Message, string(status.State)), tasks.errors())
	case isRollback(status) && !earlier:
		return "", fault.New(ensure.ErrRolloutFailed, "the update was rolled back (%s)%s", status.Message, tasks.errors())
	case spec.Mode.job():
		return w.judgeJob(tasks, spec)
	case status.State == engine.UpdateStateUpdating, status.State == engine.UpdateStateRollbackStarted:
		return strings.ReplaceAll(string(status.State), "_", " ") + ": " + tasks.counts(spec), nil
	default:
		return w.judgeTasks(tasks, spec)
	}
}

// judgeTasks is for a service that no update is at work on.
func (w *serviceWaitCall) judgeTasks(tasks taskSet, spec ServiceSpec) (lacking string, _ error) {
	wanted, running, finished, desired := tasks.wanted(), tasks.running(), tasks.finished(spec), tasks.desired(spec)
	placed := len(wanted) + len(finished)
	switch {
	case placed < desired && spec.Restart.canGiveUp() && len(tasks.stoppedByThemselves()) > 0 && w.unchangedFor(tasks.tasks, defaultMonitor):
		return "", fault.New(ensure.ErrRolloutFailed, "Docker has stopped restarting its tasks: %s%s", tasks.counts(spec), tasks.errors())
	case tasks.done(spec) != desired || placed != desired:
		return tasks.counts(spec), nil
	case desired > 0 && w.updateIsDue():
		return "the update has yet to start", nil
	// A task on a node that is down never reads as stopped.
	case desired == 0 && len(where(tasks.tasks, hasEnded)) < len(tasks.tasks) && w.stopping.Lasts(ptr.Value(spec.StopGracePeriod)+defaultMonitor):
		return "its last tasks are stopping", nil
	case spec.Mode == ModeReplicated && desired == 0, w.lasted(running, desired, spec.Update.Monitor):
		return "", nil
	default:
		return tasks.counts(spec) + ", and are being watched", nil
	}
}

// lasted reports whether the running tasks have lasted for the period.
func (w *serviceWaitCall) lasted(running []engine.Task, desired int, period time.Duration) bool {
	if w.interrupted && !w.unchangedFor(running, defaultMonitor) {
		return false
	}
	return desired > 0 && olderThan(running, period) || w.unchangedFor(running, period)
}

// updateIsDue covers the moment after a change that a task's own spec does not show, as of ports or constraints.
func (w *serviceWaitCall) updateIsDue() bool {
	const startLag = 2 * time.Second
	live := w.live
	return live.UpdateStatus == nil && live.PreviousSpec != nil &&
		(replacesTasks(*live.PreviousSpec, live.Spec) || movesTasks(*live.PreviousSpec, live.Spec)) && w.starting.Lasts(startLag)
}

func (w *serviceWaitCall) judgeJob(tasks taskSet, spec ServiceSpec) (lacking string, _ error) {
	run := tasks.ofLatestRun()
	complete := where(run, func(t engine.Task) bool { return t.Status.State == engine.TaskStateComplete })
	desired := max(len(where(run, func(t engine.Task) bool { return t.DesiredState != engine.TaskStateShutdown })), distinctNodes(run), 1)
	if spec.TotalCompletions != nil {
		desired = *spec.TotalCompletions
	}
	counts := fmt.Sprintf("%d of %d tasks are complete", len(complete), desired)
	switch {
	case len(complete) >= desired:
		return "", nil
	case len(run) > 0 && len(where(run, hasEnded)) == len(run) && w.unchangedFor(run, defaultMonitor):
		return "", fault.New(ensure.ErrRolloutFailed, "the job has given up: %s%s", counts, tasks.errors())
	default:
		return counts, nil
	}
}

// unchangedFor reports whether just these tasks have been seen for that long. It needs no clock but ours.
func (w *serviceWaitCall) unchangedFor(tasks []engine.Task, period time.Duration) bool {
	set := fmt.Sprint(slices.Sorted(slices.Values(each(tasks, func(t engine.Task) string { return t.ID }))))
	if set != w.steadySet {
		w.steadySet, w.steady = set, retry.Patience{}
	}
	return !w.steady.Lasts(period)
}
