package ecs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/ecs/internal/awsapi"
	"github.com/ensure/ensure/ecs/internal/ecsapi"
	"github.com/ensure/ensure/internal/converge"
	"github.com/ensure/ensure/internal/ptr"
	"github.com/ensure/ensure/internal/retry"
)

// staleLimit is how long reads may keep returning data from before a write.
const staleLimit = 2 * time.Minute

// rollout is the planner that waits for one deployment, which it follows by its ID. Watching the service's
// counts alone, as the SDK's waiter does, takes a stale read or a finished rollback for success.
type rollout struct {
	client        *ecsapi.Client
	cluster, name string
	timeout       time.Duration // the user's, which the engine applies
	until         stage         // the user's

	followed   types.Deployment         // as last seen; at first perhaps only its ID
	definition *revision                // what the deployment must run, if that is known
	staleCount func(desired int32) bool // recognizes a read from before a change of count; nil after a fresh read
	justRead   *types.Service           // if set, takes the place of the first poll

	// A newer deployment is followed in place of ours only if it has the same content.
	pinned      bool                                                // it must also have the same revision
	satisfiedBy func(context.Context, *types.Service) (bool, error) // if set, takes the place of comparing service revisions
	adopted     bool                                                // the followed deployment is such a successor

	service       *types.Service                 // as last seen
	configuration *types.DeploymentConfiguration // the service's, as last known
	record        *types.ServiceDeployment       // as the latest poll read it, if it did
	recordDenied  bool
	stale         retry.Stopwatch
	began         time.Time     // when the deployment was first seen in progress
	healthyFor    time.Duration // from then until it was last seen healthy
	timedOut      bool          // the wait's own limit has passed
}

// Plan polls the service once.
func (r *rollout) Plan(ctx context.Context, _ converge.History) (converge.Plan, error) {
	live, err := r.poll(ctx)
	if errors.Is(err, ensure.ErrNotFound) && r.service == nil && r.definition == nil {
		return converge.Plan{Missing: err}, nil
	}
	// Any other ErrNotFound may come from a stale read, since the cluster existed a moment ago.
	if err != nil && !errors.Is(err, ensure.ErrNotFound) {
		r.stale = retry.Stopwatch{} // time without a response does not count towards staleLimit
		return converge.Plan{}, err
	}
	if plan, ok, err := r.planAfterPlannedWrite(ctx); ok {
		return plan, err
	}
	if !ecsapi.IsActive(live) {
		return r.planAbsent(live)
	}
	wait, err := r.judge(live)
	if r.record = nil; wait.Pending() && r.service == live {
		wait, err = r.judgeStage(ctx, live, wait)
	}
	if wait.Pending() && err == nil {
		return converge.Plan{Wait: wait, Predict: func(ctx context.Context) { r.predictCompletion(ctx, live) }}, nil
	}
	return converge.Plan{}, err
}

func (r *rollout) poll(ctx context.Context) (*types.Service, error) {
	if live := r.justRead; live != nil {
		r.justRead = nil
		return live, nil
	}
	live, err := r.client.DescribeService(ctx, r.cluster, r.name)
	if retry.ReasonOf(err) == retry.ClientGaveUp {
		err = retry.Because(retry.ReadFailed, err) // the rollout goes on, so even the first poll is worth more than the SDK's retries
	}
	if err != nil || !ecsapi.IsActive(live) {
		return live, err
	}
	converge.BeginWait(ctx)
	return live, r.followSuccessor(ctx, live)
}

func (r *rollout) planAbsent(live *types.Service) (converge.Plan, error) {
	switch deleted := r.service != nil && live != nil; {
	case r.followed.Id == nil:
		return converge.Plan{Missing: errNoService(r.cluster, r.name)}, nil
	case !deleted && r.stale.Under(staleLimit):
		return converge.Plan{Wait: r.staleProgress("ECS does not show the service yet")}, nil
	case r.service == nil && r.definition == nil:
		return converge.Plan{}, errNoService(r.cluster, r.name)
	default:
		return converge.Plan{}, rolloutFailed("the service was deleted before %s ended", r)
	}
}

// rolloutFailed returns an error that Explain has yet to complete, and to clear of secrets.
func rolloutFailed(format string, args ...any) error {
	return &ensure.RolloutError{Reason: fmt.Sprintf(format, args...)}
}

// judge says how the deployment stands in one description of its ACTIVE service. Two zero values mean success.
func (r *rollout) judge(live *types.Service) (wait converge.Progress, _ error) {
	if err := checkRollsOut(live.DeploymentController); err != nil {
		return wait, err
	}
	primary := ecsapi.PrimaryDeployment(live)
	switch {
	case primary.Id == nil:
		return wait, retry.Because(retry.Inconsistent, fmt.Errorf("%w: it lists no primary deployment", awsapi.ErrIncomplete))
	case r.followed.Id == nil && rollingBack(primary):
		r.service, r.followed = live, failedDeployment(live)
		return wait, rolloutFailed("the service is being rolled back to %s (%s)", ecsapi.ShortName(ptr.Value(primary.TaskDefinition)), ptr.Value(primary.RolloutStateReason))
	case r.followed.Id == nil:
		r.followed = primary
	}

	current, listed := deploymentByID(live, r.id())
	stale := !listed && predates(live, r.followed) || listed && r.staleCount != nil && r.staleCount(live.DesiredCount)
	if stale && r.stale.Under(staleLimit) {
		return r.staleProgress("ECS does not show the change yet"), nil
	}
	r.service, r.configuration, r.staleCount, r.stale = live, live.DeploymentConfiguration, nil, retry.Stopwatch{}
	if listed {
		r.followed = current
	}
	return r.judgeFresh(live, primary)
}

// judgeFresh is judge for a description that is not stale.
func (r *rollout) judgeFresh(live *types.Service, primary types.Deployment) (wait converge.Progress, _ error) {
	switch {
	case ptr.Value(primary.Id) != r.id():
		return wait, r.displacedBy(primary)
	case primary.RolloutState == types.DeploymentRolloutStateFailed:
		return wait, rolloutFailed("%s has failed (%s)", r, r.cause())
	case r.definition != nil && primary.RolloutState != "" && ptr.Value(primary.TaskDefinition) != r.definition.ARN():
		return wait, rolloutFailed("the service runs %s, not %s (%s)", ecsapi.ShortName(ptr.Value(primary.TaskDefinition)), ecsapi.ShortName(r.definition.ARN()), r.cause())
	case settled(live, primary):
		return wait, nil
	}
	wait = converge.Status("%s is %s: %d of %d tasks running, %d pending, %d failed, %d old ones left", r,
		cmp.Or(string(primary.RolloutState), "in progress"), primary.RunningCount, live.DesiredCount, primary.PendingCount,
		primary.FailedTasks, max(live.RunningCount-primary.RunningCount, 0))
	wait.Done, wait.Total = int(min(primary.RunningCount, live.DesiredCount)), int(live.DesiredCount)
	wait.Extra = r.extraTime(primary.RunningCount >= live.DesiredCount || primary.FailedTasks == 0)
	return wait, nil
}

// extraTime returns what bake time, traffic steps and PAUSE hooks add to the default time limit. A hook can hold
// a deployment for a day, but only a healthy deployment. So an unhealthy deployment keeps only the time that it has
// spent healthy: without that time, one task that is replaced late in a long pause would end the wait at once.
func (r *rollout) extraTime(healthy bool) time.Duration {
	if r.began.IsZero() {
		r.began = time.Now()
	}
	pause := pauseTime(r.configuration)
	if healthy {
		r.healthyFor = time.Since(r.began)
	} else {
		pause = min(pause, r.healthyFor)
	}
	return bakeTime(r.configuration) + pause
}

// staleProgress is the progress of a poll that says nothing about the deployment.
func (r *rollout) staleProgress(text string) converge.Progress {
	return converge.Progress{Text: text, Extra: r.extraTime(false)}
}

func (r *rollout) displacedBy(primary types.Deployment) error {
	target, failed := ecsapi.ShortName(ptr.Value(primary.TaskDefinition)), r.followed.RolloutState == types.DeploymentRolloutStateFailed
	switch rolledBack := rolledBackFrom(r.followed, primary); {
	case rolledBack && failed:
		return rolloutFailed("%s was rolled back to %s (%s)", r, target, r.cause())
	case rolledBack:
		return rolloutFailed("%s was rolled back to %s (%s)", r, target, cmp.Or(ptr.Value(primary.RolloutStateReason), "ECS gives no reason"))
	case failed:
		return rolloutFailed("%s has failed (%s), and the service has moved to %s", r, r.cause(), target)
	default:
		return rolloutFailed("%s was superseded or rolled back: deployment %s of %s has taken its place", r, ptr.Value(primary.Id), target)
	}
}

func (r *rollout) id() string { return ptr.Value(r.followed.Id) }

// String names the deployment in errors.
func (r *rollout) String() string {
	name := "deployment " + r.id()
	if r.id() == "" {
		name = "the deployment"
	}
	return strings.TrimSuffix(name+" of "+ecsapi.ShortName(ptr.Value(r.followed.TaskDefinition)), " of ")
}

func (r *rollout) cause() string {
	return fmt.Sprintf("%s; failed tasks: %d", cmp.Or(ptr.Value(r.followed.RolloutStateReason), "ECS gives no reason"), r.followed.FailedTasks)
}
