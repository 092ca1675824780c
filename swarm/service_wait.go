package swarm

import (
	"cmp"
	"context"
	"errors"
	"math"
	"strings"
	"time"

	engine "github.com/docker/docker/api/types/swarm"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/converge"
	"github.com/ensure/ensure/internal/errs"
	"github.com/ensure/ensure/internal/ptr"
	"github.com/ensure/ensure/internal/retry"
	"github.com/ensure/ensure/swarm/internal/dockerapi"
)

// ServiceWait names a service to wait for.
type ServiceWait struct {
	_ [0]func()

	// Name is required.
	Name string

	// Since makes the wait ignore rollbacks and paused updates that started at or before this time, since a service
	// shows them until its next update. Use [ServiceResult.Since] from [EnsureService].
	Since time.Time

	// MaxCrashes ends the wait with an [ensure.RolloutError] once this many tasks of the present spec have failed or
	// been rejected during the wait. Zero means no limit, so tasks that crash without end use up the Timeout.
	MaxCrashes int

	// Timeout limits the wait. Zero means the context's deadline, or else 10 minutes.
	Timeout time.Duration
}

// Validate returns the [ensure.InvalidError] that [WaitForService] would return for s, or nil. It sends no request.
func (s ServiceWait) Validate() error {
	var problems errs.Problems
	validateDNSLabel(&problems, s.Name)
	within(&problems, "maxCrashes", &s.MaxCrashes, 0, math.MaxInt32)
	problems.Duration("timeout", s.Timeout)
	return problems.Err()
}

// WaitForService waits until every task runs the service's present spec and has lasted for the update
// policy's Monitor, or until a job is complete. A task that exits with code 0 counts as done when Restart.Condition
// is "on-failure" or "none". It changes nothing, and reports the task counts to the logger and OnEvent as they change.
// A dry run polls once, and warns if a real run would wait. Once it has seen the service, it keeps waiting while the daemon restarts.
//
// It returns an [ensure.RolloutError] with the tasks' errors if the update was paused or rolled back, or if Docker has
// stopped restarting the tasks. If Docker restarts them without end, the timeout's error quotes the tasks' errors.
func WaitForService(ctx context.Context, c *Client, wait ServiceWait, opts *ensure.Options) (ServiceResult, error) {
	call := serviceWaitCall{client: c, wait: wait}
	subject := c.call(kindService, wait.Name)
	subject.Timeout = wait.Timeout
	report, err := converge.Run(ctx, subject, &call, opts)
	return serviceResult(report, call.live), err
}

type serviceWaitCall struct {
	client *Client
	wait   ServiceWait

	live               *dockerapi.Service
	starting, stopping retry.Stopwatch
	interrupted        bool // the daemon has been unreachable, so the tasks may be gone though they still read as running

	tasks   taskSet // as last read
	steady  steadyTasks
	crashed map[string]bool // true of each task that has crashed during the wait, and false of each that had before
}

func (w *serviceWaitCall) Validate(problems *errs.Problems) {
	w.client.validate(problems, "client")
	problems.Include("", w.wait.Validate())
}

func (w *serviceWaitCall) Plan(ctx context.Context, _ converge.History) (plan converge.Plan, _ error) {
	const restartTime = 2 * time.Second // under socket activation, a request outlives a restart of the daemon
	ctx, err := dockerapi.AwaitPoll(ctx)
	if err != nil {
		return plan, err
	}
	start := time.Now()
	tasks, err := w.readTasks(ctx)
	if w.live != nil && (dockerapi.Unreachable(err) || !w.interrupted && time.Since(start) > restartTime) {
		w.interrupted, w.steady = true, steadyTasks{}
		w.stopping.Restart()
	}
	if err != nil {
		err = plan.NoteMissing(err)
		return plan, err
	}
	if isServicePlanned(ctx, w.client, w.wait.Name) {
		return converge.Plan{Wait: converge.Status("the rollout that an earlier call would start")}, nil
	}
	progress, err := w.assess(tasks)
	if crashes := w.countCrashes(tasks); progress.Pending() && w.wait.MaxCrashes > 0 && crashes >= w.wait.MaxCrashes {
		return plan, tasks.rolloutError("%d tasks have crashed (%s)", crashes, progress.Text)
	}
	if plan.Wait = tasks.detailed(progress); progress.Pending() { // for later calls, the rollout is over
		plan.Predict = func(ctx context.Context) { predictService(ctx, w.client, w.live, w.live.Spec) }
	}
	return plan, err
}

// countCrashes keeps its own count, since Docker forgets all but the last few tasks of each replica.
func (w *serviceWaitCall) countCrashes(tasks taskSet) (count int) {
	firstPoll := w.crashed == nil
	if firstPoll {
		w.crashed = map[string]bool{}
	}
	for _, task := range tasks.stoppedByThemselves() {
		if _, seen := w.crashed[task.ID]; !seen && task.Status.State != engine.TaskStateComplete {
			w.crashed[task.ID] = !firstPoll
		}
	}
	for _, during := range w.crashed {
		if during {
			count++
		}
	}
	return count
}

func (w *serviceWaitCall) readTasks(ctx context.Context) (taskSet, error) {
	live, err := findService(ctx, w.client, w.wait.Name)
	switch {
	case err != nil && w.live != nil:
		return taskSet{}, awaitManager(err)
	case err != nil:
		return taskSet{}, w.client.asPrerequisite(err)
	case w.live != nil && ptr.Value(live).ID != w.live.ID:
		return taskSet{}, &ensure.RolloutError{Reason: "the service was removed"}
	case live == nil:
		return taskSet{}, errNoService(w.wait.Name)
	}
	w.live = live
	converge.BeginWait(ctx)
	tasks, err := listTasks(ctx, w.client, "service", live.ID)
	w.tasks = w.tasks.next(live, tasks)
	return w.tasks, awaitManager(err)
}

func isRollback(status engine.UpdateStatus) bool {
	return status.State == engine.UpdateStateRollbackStarted || status.State == engine.UpdateStateRollbackCompleted
}

func isPaused(status engine.UpdateStatus) bool {
	return status.State == engine.UpdateStatePaused || status.State == engine.UpdateStateRollbackPaused
}

// assess returns what is still awaited. Every update clears the update status, so a status belongs to the latest update.
func (w *serviceWaitCall) assess(tasks taskSet) (none converge.Progress, _ error) {
	status, spec := ptr.Value(w.live.UpdateStatus), decodeService(w.live.Spec, nil)
	earlier := !w.wait.Since.IsZero() && !ptr.Value(status.StartedAt).After(w.wait.Since)
	onlyExited, incomplete := status.State == engine.UpdateStatePaused && tasks.onlyFinishedEarly(spec), tasks.done(spec) != tasks.desired(spec)
	switch {
	case onlyExited && incomplete:
		return none, tasks.rolloutError("Docker paused the update because a task exited, with code 0, within Update.Monitor (%s); "+
			`set Update.FailureAction to "continue", or use a job`, tasks.counts(spec))
	case isPaused(status) && (!earlier && !onlyExited || incomplete):
		return none, tasks.rolloutError("%s; change the spec, or try again with RestartService", cmp.Or(status.Message, string(status.State)))
	case isRollback(status) && !earlier:
		return none, tasks.rolloutError("the update was rolled back (%s)", status.Message)
	case spec.Mode.job():
		progress, err := tasks.ofLatestRun().assessJob(spec, &w.steady)
		if failure, ok := errors.AsType[*ensure.RolloutError](err); ok && !isStoppedJob(tasks.service) {
			failure.Reason += "; change the spec, or run the job again with RestartService"
		}
		return progress, err
	case status.State == engine.UpdateStateUpdating, status.State == engine.UpdateStateRollbackStarted:
		return tasks.progress(spec, strings.ReplaceAll(string(status.State), "_", " ")+": %s"), nil
	default:
		return w.assessTasks(tasks, spec)
	}
}

// assessTasks is for a service with no update in progress.
func (w *serviceWaitCall) assessTasks(tasks taskSet, spec ServiceSpec) (none converge.Progress, _ error) {
	wanted, running, finished, desired := tasks.wanted(), tasks.running(), tasks.finished(spec), tasks.desired(spec)
	placed := len(wanted) + len(finished)
	switch {
	case placed < desired && spec.Restart.canGiveUp() && len(tasks.stoppedByThemselves()) > 0 && w.steady.unchangedFor(tasks.tasks, defaultMonitor):
		return none, tasks.rolloutError("Docker has stopped restarting its tasks: %s", tasks.counts(spec))
	case tasks.done(spec) != desired || placed != desired:
		return tasks.progress(spec, "%s"), nil
	case desired > 0 && w.updateIsDue():
		return converge.Progress{Text: "the update has yet to start", Total: desired}, nil
	// A task on a node that is down never reads as stopped.
	case desired == 0 && len(filter(tasks.tasks, hasEnded)) < len(tasks.tasks) && w.stopping.Under(ptr.Value(spec.StopGracePeriod)+defaultMonitor):
		return converge.Status("its last tasks are stopping"), nil
	case spec.Mode == ModeReplicated && desired == 0, w.lasted(running, desired, spec.Update.Monitor):
		return none, nil
	default:
		return tasks.progress(spec, "%s, and are being watched"), nil
	}
}

// lasted reports whether the running tasks have lasted for the period.
func (w *serviceWaitCall) lasted(running []engine.Task, desired int, period time.Duration) bool {
	if w.interrupted && !w.steady.unchangedFor(running, defaultMonitor) {
		return false
	}
	return desired > 0 && olderThan(running, period) || w.steady.unchangedFor(running, period)
}

// updateIsDue covers the moment after a change that a task's own spec does not show, as of ports or constraints.
func (w *serviceWaitCall) updateIsDue() bool {
	const startLag = 2 * time.Second
	live := w.live
	return live.UpdateStatus == nil && live.PreviousSpec != nil &&
		(replacesTasks(*live.PreviousSpec, live.Spec) || movesTasks(*live.PreviousSpec, live.Spec)) && w.starting.Under(startLag)
}
