package ecs

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	awsecs "github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"github.com/ensure/ensure/internal/diff"
	"github.com/ensure/ensure/internal/ptr"
)

// withEvidence adds to the error of a rollout what shows why it did not succeed.
func (r *rollout) withEvidence(ctx context.Context, failure error) error {
	const limit = 20 * time.Second
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()

	secrets, secretsKnown := r.secrets(ctx)
	for _, deployment := range append(slices.Clone(ptr.Value(r.service).Deployments), r.followed) {
		failure = hideSecretsIn(failure, ptr.Value(deployment.RolloutStateReason), secrets)
	}
	var text string
	if reasons, err := r.stopReasons(ctx, secrets, secretsKnown); denied(err) {
		text += "; to see why its tasks stopped, allow ecs:ListTasks and ecs:DescribeTasks"
	} else if err != nil {
		text += "; its stopped tasks could not be read (" + err.Error() + ")"
	} else if len(reasons) > 0 {
		text += "; " + strings.Join(reasons, "; ")
	}
	if events := r.recentEvents(); len(events) > 0 {
		text += "; recent events: " + hideSecrets(strings.Join(events, " | "), secrets)
	}
	return fmt.Errorf("%w%s", failure, text)
}

// recentEvents returns the last few since the deployment began, oldest first.
func (r *rollout) recentEvents() []string {
	const most = 5
	var messages []string
	for _, event := range ptr.Value(r.service).Events { // newest first
		if len(messages) < most && !ptr.Value(event.CreatedAt).Before(ptr.Value(r.followed.CreatedAt)) {
			messages = append(messages, ptr.Value(event.Message))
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
	for task, err := range listTasks(ctx, r.client, r.log, filter) {
		if err != nil {
			return nil, err
		}
		if ptr.Value(task.StartedBy) == r.id() {
			counts[stopReason(task, secretsKnown)]++
		}
		if seen++; seen == mostTasks {
			break
		}
	}

	reasons := slices.Sorted(maps.Keys(counts))
	slices.SortStableFunc(reasons, func(a, b string) int { return counts[b] - counts[a] })
	reasons = reasons[:min(len(reasons), mostReasons)]
	for i, reason := range reasons {
		reasons[i] = fmt.Sprintf("%d of its tasks stopped: %s", counts[reason], hideSecrets(reason, secrets))
	}
	return reasons, nil
}

// secrets returns those of the deployment and the service, and reports whether they include the task
// definition's. A log driver that cannot start quotes its options.
func (r *rollout) secrets(ctx context.Context) (secrets []string, complete bool) {
	service := deploymentSettings(r.followed)
	service.DeploymentConfiguration = r.configuration
	secrets = diff.Secrets(serviceRules, service)
	definition, _ := r.definitionOf(ctx, ptr.Value(r.followed.TaskDefinition)) // a failure only costs detail
	if definition == nil {
		return secrets, false
	}
	return append(secrets, diff.Secrets(taskDefinitionRules, *definition)...), true
}

// stopReason leaves out free text unless the secrets that it may quote are known.
func stopReason(task types.Task, secretsKnown bool) string {
	parts := []string{ptr.Value(task.StoppedReason)}
	if !secretsKnown {
		parts[0] = string(task.StopCode) + " (allow ecs:DescribeTaskDefinition to see more)"
	}
	for _, container := range task.Containers {
		if code := container.ExitCode; code != nil {
			parts = append(parts, fmt.Sprintf("container %s exited with code %d", ptr.Value(container.Name), *code))
		}
		if reason := ptr.Value(container.Reason); secretsKnown && !strings.Contains(parts[0], reason) {
			parts = append(parts, "container "+ptr.Value(container.Name)+": "+reason)
		}
	}
	return strings.TrimLeft(strings.Join(parts, ", "), ", ")
}
