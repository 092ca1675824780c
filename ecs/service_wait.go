package ecs

import (
	"context"
	"errors"
	"time"

	awsecs "github.com/aws/aws-sdk-go-v2/service/ecs"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/old/converge"
	"github.com/ensure/ensure/internal/old/fault"
	"github.com/ensure/ensure/internal/old/retry"
	"github.com/ensure/ensure/internal/ptr"
)

// ServiceWait names a rollout to wait for.
type ServiceWait struct {
	_ [0]func()

	// Cluster is a name or an ARN. Empty means the cluster named "default".
	Cluster string

	// Name is required.
	Name string

	// DeploymentID is the deployment to follow, from the result of the call that started it. Empty means
	// the one that is primary at the first look, which just after a write, or after a rollback has
	// ended, is the old one.
	DeploymentID string

	// DesiredCount is a count that has just been written. Changing only that starts no deployment, so
	// without it a stale read could end the wait.
	DesiredCount *int

	// Timeout bounds the wait. Zero means the context's deadline, or else 10 minutes plus the service's
	// bake time, traffic steps and PAUSE hooks.
	Timeout time.Duration
}

// WaitForService waits until a deployment is complete and runs its tasks. It changes nothing, and
// logs the counts as they change. A dry run looks once, and warns if it would wait.
//
// A deployment that failed, was rolled back or was superseded is [ensure.ErrRolloutFailed]. That error,
// and one for Timeout, has ECS's reason, the latest events, and why the deployment's tasks stopped.
// If a newer deployment rolls out the same content, the wait follows the newer one instead.
// Once ECS has answered, the wait outlasts outages until its limit, and a denial for half a minute.
// A service under the CODE_DEPLOY or EXTERNAL controller is [ensure.ErrRefused].
func WaitForService(ctx context.Context, c *awsecs.Client, wait ServiceWait, opts *ensure.Options) (ServiceResult, error) {
	name := serviceResource(wait.Cluster, wait.Name)
	call := serviceWaitCall{wait: wait, dry: opts != nil && opts.DryRun, rollout: rollout{
		client: c, cluster: wait.Cluster, name: wait.Name, log: converge.Logger(name, opts),
	}}
	call.followed.Id = ptr.IfSet(wait.DeploymentID)
	if wait.DesiredCount != nil {
		call.staleCount = func(desired int32) bool { return int(desired) != *wait.DesiredCount }
	}
	report, err := converge.Run(ctx, name, &call, opts)
	result := serviceResult(report, call.service)
	result.DeploymentID = call.id()
	return result, err
}

type serviceWaitCall struct {
	rollout
	wait ServiceWait
	dry  bool
}

func (w *serviceWaitCall) Validate(context.Context) error {
	var faults fault.List
	validateClient(&faults, w.client)
	validateServiceName(&faults, w.cluster, w.name)
	validateCount(&faults, "desiredCount", w.wait.DesiredCount)
	faults.Duration("timeout", w.wait.Timeout)
	return faults.Err(ensure.ErrInvalid)
}

func (w *serviceWaitCall) Plan(ctx context.Context) (converge.Plan, error) {
	if !w.dry {
		return converge.Plan{}, w.await(retry.AsWait(ctx), w.wait.Timeout, nil)
	}
	switch err := w.look(ctx); {
	case errors.Is(err, ensure.ErrNotFound):
		return converge.Plan{Missing: errNoService()}, nil
	case isWait(err):
		return converge.Plan{WaitFor: err.Error(), Warnings: shortLimitWarnings(ctx, w.wait.Timeout, w.configuration)}, nil
	default:
		return converge.Plan{}, err
	}
}

func isWait(err error) bool {
	reason, _ := retry.ReasonOf(err)
	return reason == retry.Wait
}
