package ecs

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	awsecs "github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/ecs/internal/awsapi"
	"github.com/ensure/ensure/ecs/internal/ecsapi"
	"github.com/ensure/ensure/internal/converge"
	"github.com/ensure/ensure/internal/diff"
	"github.com/ensure/ensure/internal/ptr"
)

// This file waits for a one-off task, judges how it ended, and stops it when its time is up.

const stopTask = "StopTask"

// planEnd plans for a call that has its task.
func (t *taskCall) planEnd(ctx context.Context, past converge.History) (converge.Plan, error) {
	wait, err := t.poll(ctx)
	t.followLog(ctx)
	switch {
	case past.Sent(stopTask) && isStopping(t.task) && !t.hasSucceeded(t.task):
		return converge.Plan{Warnings: t.log.finish(), Refusal: t.timeout("task " + taskID(t.task) + " has been stopped")}, nil
	case t.isOverdue() && !isStopping(t.task) && t.adopted:
		return converge.Plan{}, t.timeout("task " + taskID(t.task) + " has not been stopped, since another call started it")
	case t.isOverdue() && !isStopping(t.task) && (err == nil || !past.Sent(stopTask)):
		return t.planStop(), nil
	case err != nil && t.isOverdue() && time.Since(t.deadline) > time.Minute:
		return converge.Plan{}, t.timeout("task " + taskID(t.task) + " may still be running: " + err.Error())
	case err != nil:
		return converge.Plan{}, err
	case wait.Pending():
		holders, err := t.holdersForDryRun(ctx)
		if err != nil {
			return converge.Plan{}, err
		}
		record, err := t.planRecord(holders)
		return waitFirst(wait, record), err
	case t.hasSucceeded(t.task):
		return t.planSuccess(ctx)
	default:
		// As a Refusal, the failure comes after the engine has counted a task whose response was lost.
		return converge.Plan{Warnings: t.log.finish(), Refusal: t.failure()}, nil
	}
}

// followLog starts the caller's follower, once the task has a log stream.
func (t *taskCall) followLog(ctx context.Context) {
	if log := logOf(t.task, t.container); t.log == nil && t.spec.Log != nil && log.Stream != "" && !converge.IsDryRun(ctx) {
		t.log = follow(ctx, t.spec.Log, log)
	}
}

// holdersForDryRun saves a real run the request, since only a dry run reports the steps that follow a wait.
func (t *taskCall) holdersForDryRun(ctx context.Context) ([]*revision, error) {
	if converge.IsDryRun(ctx) {
		return t.recordHolders(ctx)
	}
	return []*revision{t.source.revision}, nil
}

// poll returns the zero value once the task has stopped.
func (t *taskCall) poll(ctx context.Context) (wait converge.Progress, _ error) {
	const missingLimit = 5 * time.Minute // for which AWS advises that a new task may not show
	if ecsapi.HasStopped(t.task) {
		return wait, nil
	}
	converge.BeginWait(ctx)
	switch task, err := t.client.DescribeTask(ctx, t.spec.Cluster, ptr.Value(t.task.TaskArn)); {
	case err != nil:
		return wait, err
	case task == nil && t.missing.Under(missingLimit):
		return converge.Status("ECS does not show task %s yet", taskID(t.task)), nil
	case task == nil:
		return wait, rolloutFailed("ECS has not shown task %s for %s, so its outcome is unknown", taskID(t.task), missingLimit)
	case isStopping(task) || !isStopping(t.task): // a stale read must not undo a stop
		t.task = task
		t.missing.Restart()
	}
	if ecsapi.HasStopped(t.task) {
		return wait, nil
	}
	return converge.Status("task %s is %s", taskID(t.task), cmp.Or(ptr.Value(t.task.LastStatus), "starting")), nil
}

func (t *taskCall) planStop() converge.Plan {
	input := &awsecs.StopTaskInput{Cluster: ptr.IfSet(t.spec.Cluster), Task: t.task.TaskArn, Reason: new("The caller's timeout of " + t.spec.Timeout.String() + " has passed")}
	return converge.Plan{
		Steps: []converge.Step{{
			Name: stopTask, Action: ensure.Updated,
			Changes: []ensure.Change{{Path: "desiredStatus", Action: ensure.Updated, Before: "RUNNING", After: "STOPPED"}},
			Confirm: func() bool { return t.task.StopCode == types.TaskStopCodeUserInitiated },
			Write: func(ctx context.Context) converge.Outcome {
				output, outcome := ecsapi.Write(ctx, t.client.StopTask, input)
				if outcome.Err != nil {
					outcome.Err = fmt.Errorf("%w: %w", t.timeout("task "+taskID(t.task)+" may still be running"), outcome.Err)
				}
				return awsapi.Keep(&t.task, ptr.Value(output).Task, outcome)
			},
		}},
		Wait: converge.Status("task %s is being stopped", taskID(t.task)),
	}
}

func (t *taskCall) timeout(state string) error {
	return fmt.Errorf("%w after %s; %s", context.DeadlineExceeded, t.spec.Timeout, state)
}

// planSuccess records the run. The revision is read again, since its tags may have changed while the task ran.
func (t *taskCall) planSuccess(ctx context.Context) (plan converge.Plan, err error) {
	warnings := slices.Concat(t.log.finish(), t.sidecarWarnings())
	if t.key != "" {
		own, err := t.client.DescribeRevision(ctx, t.source.revision.ARN())
		if err != nil {
			return plan, err
		}
		t.source.revision = cmp.Or(own, t.source.revision)
	}
	holders, err := t.recordHolders(ctx)
	if err == nil {
		plan, err = t.planRecord(holders)
	}
	plan.Warnings = append(warnings, plan.Warnings...)
	return plan, err
}

// Explain says what the call leaves behind, if it ends before its task or before the record.
func (t *taskCall) Explain(_ context.Context, err error, _ bool) error {
	switch {
	case t.task != nil && !isStopping(t.task) && !t.isOverdue():
		return fmt.Errorf("%w; task %s has not been stopped", err, taskID(t.task))
	case t.hasSucceeded(t.task):
		return fmt.Errorf("task %s has succeeded, but that may not be recorded; a call within the hour records it without a second run: %w", taskID(t.task), err)
	default:
		return err
	}
}

func isStopping(task *types.Task) bool {
	return ptr.Value(task.DesiredStatus) == string(types.DesiredStatusStopped) || ecsapi.HasStopped(task)
}

// containerOf returns the zero value if the task is nil, or has no such container.
func containerOf(task *types.Task, name string) types.Container {
	containers := ptr.Value(task).Containers
	if i := slices.IndexFunc(containers, func(c types.Container) bool { return ptr.Value(c.Name) == name }); i >= 0 {
		return containers[i]
	}
	return types.Container{}
}

// hasSucceeded checks the stop code too, since a program that handles SIGTERM exits with 0 when it is stopped by hand.
func (t *taskCall) hasSucceeded(task *types.Task) bool {
	code := containerOf(task, ptr.Value(t.container.Name)).ExitCode
	return ecsapi.HasStopped(task) && task.StopCode == types.TaskStopCodeEssentialContainerExited && code != nil && *code == 0 &&
		t.starvedSidecar(task) == ""
}

// starvedSidecar returns the name of another essential container that ran out of memory, and so has ended the task early.
func (t *taskCall) starvedSidecar(task *types.Task) string {
	for _, other := range t.source.revision.ContainerDefinitions {
		name := ptr.Value(other.Name)
		if essential(other) && name != *t.container.Name && strings.Contains(ptr.Value(containerOf(task, name).Reason), "OutOfMemory") {
			return name
		}
	}
	return ""
}

// sidecarWarnings names the other essential containers that may have ended the task, which ECS does not say.
func (t *taskCall) sidecarWarnings() (warnings []string) {
	const killed, terminated = 137, 143
	for _, other := range t.source.revision.ContainerDefinitions {
		code := ptr.Value(containerOf(t.task, ptr.Value(other.Name)).ExitCode)
		if essential(other) && code != 0 && code != killed && code != terminated {
			warnings = append(warnings, fmt.Sprintf("essential container %s exited with code %d; if it ended first, container %s was stopped before its end",
				ptr.Value(other.Name), code, *t.container.Name))
		}
	}
	return warnings
}

func (t *taskCall) failure() error {
	name := *t.container.Name
	cause := "container " + name + " has no exit code"
	switch code := containerOf(t.task, name).ExitCode; {
	case t.task.StopCode != types.TaskStopCodeEssentialContainerExited:
		cause = "its stop code is " + cmp.Or(string(t.task.StopCode), "missing")
	case t.starvedSidecar(t.task) != "":
		cause = "essential container " + t.starvedSidecar(t.task) + " ran out of memory"
	case code != nil:
		cause = fmt.Sprintf("container %s exited with code %d", name, *code)
	}
	return &ensure.RolloutError{
		Reason:      fmt.Sprintf("task %s of %s has failed: %s", taskID(t.task), ecsapi.ShortName(ptr.Value(t.task.TaskDefinitionArn)), cause),
		StopReasons: []string{stopReason(*t.task, t.secrets(), true)},
	}
}

func (t *taskCall) secrets() []string {
	return slices.AppendSeq(diff.Secrets(taskDefinitionRules, *t.source.revision.TaskDefinition), maps.Values(t.spec.Environment))
}
