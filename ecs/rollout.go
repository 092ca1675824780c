package ecs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	awsecs "github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/old/fault"
	"github.com/ensure/ensure/internal/old/retry"
	"github.com/ensure/ensure/internal/ptr"
)

// staleLimit is how long reads may go on showing the time before a write.
const staleLimit = 2 * time.Minute

// rollout follows one deployment by its ID. Watching the service's counts alone, as the SDK's waiter
// does, takes a stale read or a finished rollback for success.
type rollout struct {
	client        *awsecs.Client
	cluster, name string
	log           *slog.Logger

	followed   types.Deployment         // as last seen; at first perhaps only its ID
	definition *types.TaskDefinition    // what it must run, if that is known
	staleCount func(desired int32) bool // tells a look from before a change of count, until one is not

	// A newer deployment is followed in its place only if it has the same content, as far as these allow.
	pinned      bool                                                // the revision must be the same one
	satisfiedBy func(context.Context, *types.Service) (bool, error) // if set, checks the settings that a deployment does not show

	service       *types.Service                 // as last seen
	configuration *types.DeploymentConfiguration // the service's, as last known
	stale         retry.Patience
	expired       bool // the wait's own limit has passed
}

// await returns when the deployment has ended, or timeout has passed if that is not zero.
// A service that has just been read, if given, stands for the first look.
func (r *rollout) await(ctx context.Context, timeout time.Duration, known *types.Service) error {
	var err error
	if _, bounded := ctx.Deadline(); bounded || timeout > 0 {
		err = r.poll(ctx, timeout, known)
	} else {
		// The default limit includes the time that the service's own configuration adds, which only a look tells.
		err = r.poll(ctx, retry.WaitLimit, known)
		if added := bakeTime(r.configuration) + pauseTime(r.configuration); r.expired && added > 0 {
			err = r.poll(ctx, added, nil)
		}
	}
	if r.expired || ctx.Err() == nil && errors.Is(err, ensure.ErrRolloutFailed) {
		return r.withEvidence(ctx, err)
	}
	return err
}

func (r *rollout) poll(ctx context.Context, limit time.Duration, known *types.Service) error {
	limited, cancel := retry.WithTimeout(ctx, limit)
	defer cancel()
	err := retry.Do(limited, r.log, func() error {
		if first := known; first != nil {
			known = nil
			return r.judge(first)
		}
		return r.look(limited)
	})
	// A timeout of the network matches context.DeadlineExceeded too, and says nothing of the rollout.
	r.expired = errors.Is(err, context.DeadlineExceeded) && limited.Err() != nil && ctx.Err() == nil
	return err
}

func (r *rollout) look(ctx context.Context) error {
	live, err := describeService(ctx, r.client, r.cluster, r.name)
	if err == nil {
		err = r.followSuccessor(ctx, live)
	}
	switch {
	case err == nil:
		return r.judge(live)
	case errors.Is(err, ensure.ErrNotFound) && (r.service != nil || r.definition != nil):
		return r.judge(nil) // the cluster was there a moment ago, so this read may be stale
	case throttled(err):
		return waiting("%w", err)
	default:
		r.stale = retry.Patience{} // time without an answer does not count against stale reads
		return failureInWait(err)
	}
}

func waiting(format string, args ...any) error {
	return retry.Because(retry.Wait, fmt.Errorf(format, args...))
}

func rolloutFailed(format string, args ...any) error {
	return fault.New(ensure.ErrRolloutFailed, format, args...)
}

// judge says how the deployment stands in one look at its service, which may be nil.
func (r *rollout) judge(live *types.Service) error {
	if ptr.Value(ptr.Value(live).Status) != statusActive {
		return r.judgeAbsent(live)
	}
	if err := checkRollsOut(live.DeploymentController); err != nil {
		return err
	}
	primary := primaryDeployment(live)
	switch {
	case primary.Id == nil:
		return retry.Because(retry.Lag, fmt.Errorf("%w: it lists no primary deployment", errEmptyReply))
	case r.followed.Id == nil && rollingBack(primary):
		r.service, r.followed = live, failedDeployment(live)
		return rolloutFailed("the service is being rolled back to %s (%s)", shortName(ptr.Value(primary.TaskDefinition)), ptr.Value(primary.RolloutStateReason))
	case r.followed.Id == nil:
		r.followed = primary
	}

	i := slices.IndexFunc(live.Deployments, func(d types.Deployment) bool { return ptr.Value(d.Id) == r.id() })
	stale := i < 0 && r.predates(live) || i >= 0 && r.staleCount != nil && r.staleCount(live.DesiredCount)
	if stale && r.stale.Lasts(staleLimit) {
		return waiting("ECS does not show the change yet")
	}
	r.service, r.configuration, r.staleCount, r.stale = live, live.DeploymentConfiguration, nil, retry.Patience{}
	if i >= 0 {
		r.followed = live.Deployments[i]
	}
	return r.outcome(live, primary)
}

// outcome judges a look that is not stale.
func (r *rollout) outcome(live *types.Service, primary types.Deployment) error {
	switch {
	case ptr.Value(primary.Id) != r.id():
		return r.displacedBy(primary)
	case primary.RolloutState == types.DeploymentRolloutStateFailed:
		return rolloutFailed("%s has failed (%s)", r, r.cause())
	case r.definition != nil && primary.RolloutState != "" && ptr.Value(primary.TaskDefinition) != r.wanted():
		return rolloutFailed("the service runs %s, not %s (%s)", shortName(ptr.Value(primary.TaskDefinition)), shortName(r.wanted()), r.cause())
	case settled(live, primary):
		return nil
	default:
		return waiting("%s is %s: %d of %d tasks running, %d pending, %d failed, %d old ones left", r,
			cmp.Or(string(primary.RolloutState), "under way"), primary.RunningCount, live.DesiredCount, primary.PendingCount,
			primary.FailedTasks, max(live.RunningCount-primary.RunningCount, 0))
	}
}

func (r *rollout) judgeAbsent(live *types.Service) error {
	switch deleted := r.service != nil && live != nil; {
	case r.followed.Id == nil:
		return retry.Because(retry.Fresh, errNoService())
	case !deleted && r.stale.Lasts(staleLimit):
		return waiting("ECS does not show the service yet")
	case r.service == nil && r.definition == nil:
		return errNoService()
	default:
		return rolloutFailed("the service was deleted before %s ended", r)
	}
}

func errNoService() error {
	return fault.New(ensure.ErrNotFound, "there is no such service; create it with EnsureService or Deploy")
}

// checkRollsOut refuses a service whose tasks ECS does not replace itself. It has no deployments to follow.
func checkRollsOut(given *types.DeploymentController) error {
	if controller := ptr.Value(given).Type; controller != "" && controller != types.DeploymentControllerTypeEcs {
		return fault.New(ensure.ErrRefused, "its rollouts belong to the %s deployment controller, so start and follow them there", controller)
	}
	return nil
}

// failedDeployment returns the zero value if there is none.
func failedDeployment(live *types.Service) types.Deployment {
	for _, deployment := range live.Deployments {
		if deployment.RolloutState == types.DeploymentRolloutStateFailed {
			return deployment
		}
	}
	return types.Deployment{}
}

func rollingBack(d types.Deployment) bool {
	return strings.Contains(strings.ToLower(ptr.Value(d.RolloutStateReason)), "rolling back")
}

// predates reports whether a look that lacks the deployment could be from before it was made.
func (r *rollout) predates(live *types.Service) bool {
	created := r.followed.CreatedAt
	mentions := func(e types.ServiceEvent) bool { return strings.Contains(ptr.Value(e.Message), r.id()) }
	later := func(d types.Deployment) bool {
		return created != nil && (ptr.Value(d.CreatedAt).After(*created) || ptr.Value(d.UpdatedAt).After(*created))
	}
	return !slices.ContainsFunc(live.Events, mentions) && !slices.ContainsFunc(live.Deployments, later)
}

func (r *rollout) displacedBy(primary types.Deployment) error {
	target := shortName(ptr.Value(primary.TaskDefinition))
	older := r.followed.CreatedAt != nil && ptr.Value(primary.CreatedAt).Before(*r.followed.CreatedAt)
	switch {
	case rollingBack(primary), older:
		return rolloutFailed("%s was rolled back to %s (%s)", r, target, cmp.Or(r.failure(), ptr.Value(primary.RolloutStateReason), "ECS gives no reason"))
	case r.followed.RolloutState == types.DeploymentRolloutStateFailed:
		return rolloutFailed("%s has failed (%s), and the service has moved to %s", r, r.cause(), target)
	default:
		return rolloutFailed("%s was superseded or rolled back: deployment %s of %s has taken its place", r, ptr.Value(primary.Id), target)
	}
}

// settled checks the counts too, since a change of count alone leaves the deployment COMPLETED.
func settled(live *types.Service, primary types.Deployment) bool {
	counted := primary.RunningCount == live.DesiredCount
	if primary.RolloutState == "" { // as with a Classic Load Balancer
		return counted && len(live.Deployments) == 1
	}
	if early := ptr.Value(ptr.Value(live.DeploymentConfiguration).EarlySuccessCriteria); early.Enable && primary.RunningCount < live.DesiredCount {
		counted = int64(primary.RunningCount)*100 >= int64(live.DesiredCount)*int64(ptr.Value(cmp.Or(early.HealthyPercent, new(int32(100)))))
	}
	return counted && primary.RolloutState == types.DeploymentRolloutStateCompleted
}

func (r *rollout) wanted() string { return ptr.Value(ptr.Value(r.definition).TaskDefinitionArn) }

func (r *rollout) id() string { return ptr.Value(r.followed.Id) }

// String names the deployment in errors.
func (r *rollout) String() string {
	return strings.TrimSuffix("deployment "+r.id()+" of "+shortName(ptr.Value(r.followed.TaskDefinition)), " of ")
}

// failure is empty unless the deployment was seen to fail.
func (r *rollout) failure() string {
	if r.followed.RolloutState != types.DeploymentRolloutStateFailed {
		return ""
	}
	return r.cause()
}

func (r *rollout) cause() string {
	return fmt.Sprintf("%s; failed tasks: %d", cmp.Or(ptr.Value(r.followed.RolloutStateReason), "ECS gives no reason"), r.followed.FailedTasks)
}
