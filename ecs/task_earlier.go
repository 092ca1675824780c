package ecs

import (
	"context"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"github.com/ensure/ensure/ecs/internal/awsapi"
	"github.com/ensure/ensure/ecs/internal/ecsapi"
	"github.com/ensure/ensure/internal/converge"
	"github.com/ensure/ensure/internal/ptr"
	"github.com/ensure/ensure/internal/retry"
)

// This file finds the task that a lost response has started, and the tasks that other calls have started for the same key.

// lookForTask adopts a task that makes a new task needless. Otherwise it returns what must end before a task is started.
func (t *taskCall) lookForTask(ctx context.Context, past converge.History) (wait converge.Progress, _ error) {
	if t.key == "" && !past.Unclear(runTask) {
		return wait, nil
	}
	found, err := t.client.TasksStartedBy(ctx, t.spec.Cluster, ptr.Value(t.source.revision.Family), t.startedBy())
	if err != nil && (t.key != "" || !awsapi.Denied(err)) { // without a key, the token alone prevents a second task
		return wait, err
	}
	if err := t.refreshEarlier(ctx, found); err != nil || t.task != nil {
		return wait, err
	}

	latest := t.latestEarlier()
	if latest == nil {
		return wait, nil
	}
	switch counts, err := t.counts(ctx, latest); {
	case err != nil:
		return wait, err
	case counts && (!isStopping(latest) || t.hasSucceeded(latest)):
		t.task, t.adopted = latest, true
	case !ecsapi.HasStopped(latest):
		return converge.Status("task %s of an earlier call is %s", taskID(latest), ptr.Value(latest.LastStatus)), nil
	}
	return wait, nil
}

// refreshEarlier brings the earlier tasks up to date, and adopts a task that the request with the unclear outcome has started.
func (t *taskCall) refreshEarlier(ctx context.Context, found []types.Task) error {
	listed := map[string]bool{}
	for _, task := range found {
		arn := ptr.Value(task.TaskArn)
		if _, known := t.earlier[arn]; !known && t.sent != nil && ptr.Value(task.TaskDefinitionArn) == *t.sent.TaskDefinition {
			t.task = &task
			return nil
		}
		t.noteEarlier(arn)
		t.earlier[arn], listed[arn] = &task, true
	}
	for arn, known := range t.earlier {
		if listed[arn] || ecsapi.HasStopped(known) {
			continue
		}
		task, err := t.client.DescribeTask(ctx, t.spec.Cluster, arn)
		if err == nil && task == nil {
			err = retry.Because(retry.Inconsistent, fmt.Errorf("ECS does not show task %s of an earlier call", ecsapi.ShortName(arn)))
		}
		if err != nil {
			return err
		}
		t.earlier[arn] = task
	}
	return nil
}

func (t *taskCall) noteEarlier(arns ...string) {
	if t.earlier == nil {
		t.earlier = map[string]*types.Task{}
	}
	for _, arn := range arns {
		t.earlier[arn] = nil
	}
}

// latestEarlier returns nil if there is no earlier task.
func (t *taskCall) latestEarlier() (latest *types.Task) {
	for _, task := range t.earlier {
		if task != nil && (latest == nil || ptr.Value(task.CreatedAt).After(ptr.Value(latest.CreatedAt))) {
			latest = task
		}
	}
	return latest
}

// counts reports whether an earlier task can stand for the call's own. For a record of one revision,
// it must have run the same content: callers that deploy at once each register a revision.
func (t *taskCall) counts(ctx context.Context, earlier *types.Task) (bool, error) {
	own, arn := t.source.revision, ptr.Value(earlier.TaskDefinitionArn)
	if t.key.holdsForFamily() || arn == own.ARN() {
		return true, nil
	}
	other, err := t.client.DescribeRevision(ctx, arn)
	return other != nil && len(compareTaskDefinitions(*other.TaskDefinition, *own.TaskDefinition).Changes) == 0, err
}
