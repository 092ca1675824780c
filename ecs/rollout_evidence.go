package ecs

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	awsecs "github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/ecs/internal/awsapi"
	"github.com/ensure/ensure/internal/diff"
	"github.com/ensure/ensure/internal/errs"
	"github.com/ensure/ensure/internal/ptr"
)

// Explain adds to a failure or a timeout what shows why the rollout did not succeed.
func (r *rollout) Explain(ctx context.Context, err error, timedOut bool) error {
	const limit = 20 * time.Second
	failure, failed := errors.AsType[*ensure.RolloutError](err)
	if r.timedOut = timedOut; !failed && !timedOut {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()

	reason := err.Error()
	if failed {
		reason = failure.Reason
	}
	evidence := r.gatherEvidence(ctx, reason, failed)
	if failed {
		return evidence
	}
	return errs.Reword(err, strings.TrimPrefix(evidence.Error(), ensure.ErrRolloutFailed.Error()+": "))
}

// gatherEvidence returns the reason with the stopped tasks and the events, all cleared of secrets.
func (r *rollout) gatherEvidence(ctx context.Context, reason string, failed bool) *ensure.RolloutError {
	secrets, secretsKnown := r.secrets(ctx)
	for _, deployment := range append(slices.Clone(ptr.Value(r.service).Deployments), r.followed) {
		quoted := ptr.Value(deployment.RolloutStateReason)
		reason = strings.ReplaceAll(reason, quoted, awsapi.HideSecrets(quoted, secrets))
	}
	if failed {
		reason += awsapi.HideSecrets(r.recordedCause(ctx), secrets)
	}
	stopReasons, err := r.stopReasons(ctx, secrets, secretsKnown)
	if awsapi.Denied(err) {
		reason += "; to see why its tasks stopped, allow ecs:ListTasks and ecs:DescribeTasks"
	} else if err != nil {
		reason += "; its stopped tasks could not be read (" + err.Error() + ")"
	}
	return &ensure.RolloutError{Reason: reason, StopReasons: stopReasons, Events: r.recentEvents(secrets)}
}

// recentEvents returns the last few events since the deployment began, oldest first.
func (r *rollout) recentEvents(secrets []string) []string {
	const most = 5
	var messages []string
	for _, event := range ptr.Value(r.service).Events { // newest first
		if len(messages) < most && !ptr.Value(event.CreatedAt).Before(ptr.Value(r.followed.CreatedAt)) {
			messages = append(messages, awsapi.HideSecrets(ptr.Value(event.Message), secrets))
		}
	}
	slices.Reverse(messages)
	return messages
}

// stopReasons returns the commonest reasons that the deployment's tasks stopped for.
func (r *rollout) stopReasons(ctx context.Context, secrets []string, secretsKnown bool) ([]string, error) {
	const mostTasks, mostReasons = 300, 3
	// ECS takes no filter beside startedBy, and lists only running tasks without one.
	filter := awsecs.ListTasksInput{Cluster: ptr.IfSet(r.cluster), ServiceName: &r.name, DesiredStatus: types.DesiredStatusStopped}
	counts, seen := map[string]int{}, 0
	for task, err := range r.client.Tasks(ctx, filter) {
		if err != nil {
			return nil, err
		}
		if ptr.Value(task.StartedBy) == r.id() {
			counts[stopReason(task, secrets, secretsKnown)]++
		}
		if seen++; seen == mostTasks {
			break
		}
	}

	reasons := slices.Sorted(maps.Keys(counts))
	slices.SortStableFunc(reasons, func(a, b string) int { return counts[b] - counts[a] })
	reasons = reasons[:min(len(reasons), mostReasons)]
	for i, reason := range reasons {
		reasons[i] = fmt.Sprintf("%d of its tasks stopped: %s", counts[reason], reason)
	}
	return reasons, nil
}

// secrets returns the secret values of the deployment and the service, and reports whether they include
// those of the task definition. A log driver that cannot start quotes its options.
func (r *rollout) secrets(ctx context.Context) (secrets []string, complete bool) {
	service := deploymentSettings(r.followed)
	service.DeploymentConfiguration = r.configuration
	secrets = diff.Secrets(serviceRules, service)
	definition, _ := r.definitionOf(ctx, ptr.Value(r.followed.TaskDefinition)) // a failure only costs detail
	if definition == nil {
		return secrets, false
	}
	return append(secrets, diff.Secrets(taskDefinitionRules, *definition.TaskDefinition)...), true
}

// stopReason leaves out free text unless the secrets that it may quote are known.
func stopReason(task types.Task, secrets []string, secretsKnown bool) string {
	parts := []string{awsapi.HideSecrets(ptr.Value(task.StoppedReason), secrets)}
	if !secretsKnown {
		parts[0] = string(task.StopCode) + " (allow ecs:DescribeTaskDefinition to see more)"
	}
	for _, container := range task.Containers {
		if code := container.ExitCode; code != nil {
			parts = append(parts, fmt.Sprintf("container %s exited with code %d", ptr.Value(container.Name), *code))
		}
		if reason := ptr.Value(container.Reason); secretsKnown && !strings.Contains(ptr.Value(task.StoppedReason), reason) {
			parts = append(parts, "container "+ptr.Value(container.Name)+": "+awsapi.HideSecrets(reason, secrets))
		}
	}
	return strings.TrimLeft(strings.Join(parts, ", "), ", ")
}
