package ecs

import (
	"context"
	"time"

	awsecs "github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/ecs/internal/ecsapi"
	"github.com/ensure/ensure/internal/converge"
	"github.com/ensure/ensure/internal/errs"
	"github.com/ensure/ensure/internal/ptr"
)

// ServiceWait names a rollout to wait for.
type ServiceWait struct {
	_ [0]func()

	// Cluster is a name or an ARN. Empty means the cluster named "default".
	Cluster string

	// Name is the service's name. It is required.
	Name string

	// DeploymentID is the deployment to follow, from the result of the call that started it. Empty means
	// the deployment that is primary at the first poll. Just after a write, or after a rollback has ended,
	// that can be the old deployment.
	DeploymentID string

	// DesiredCount is a count that has just been written. A change of count alone starts no deployment,
	// so without DesiredCount a stale read could end the wait too soon.
	DesiredCount *int

	// Until ends the wait as soon as a BLUE_GREEN, LINEAR or CANARY deployment is at this stage or past it, such
	// as BAKE_TIME. If a PAUSE hook is set for the stage, the wait ends once the hook has paused the deployment.
	// ECS may still roll the deployment back afterwards. Empty means the end of the deployment.
	Until types.ServiceDeploymentLifecycleStage

	// Timeout limits the wait. Zero means the context's deadline, or else 10 minutes plus the service's bake
	// time and traffic steps. PAUSE hooks add to that default while the deployment is healthy.
	Timeout time.Duration
}

// Validate returns an [*ensure.InvalidError] with every problem of the wait, or nil. It sends no request.
func (w ServiceWait) Validate() error {
	var problems errs.Problems
	validateServiceName(&problems, w.Cluster, w.Name)
	validateCount(&problems, "desiredCount", w.DesiredCount)
	problems.Duration("timeout", w.Timeout)
	return problems.Err()
}

// WaitForService waits until a deployment is complete and runs its tasks. It changes nothing, and
// reports the counts and the lifecycle stage as they change. A dry run polls once, and warns if a real run would wait.
//
// A deployment that failed, was rolled back or was superseded gives an [*ensure.RolloutError], with ECS's
// reason, the latest events, and why the deployment's tasks stopped. If the caller may read service deployments,
// the reason also tells a rollback by an alarm, a hook or a person. The text of a timeout's error includes the events
// and the stop reasons too. If a newer deployment rolls out the same content, the wait follows the newer deployment instead.
//
// Once ECS has answered, the wait retries through an outage until its time limit, and retries access-denied
// errors for 30 seconds. A service under the CODE_DEPLOY or EXTERNAL controller is [ensure.ErrRefused].
func WaitForService(ctx context.Context, c *awsecs.Client, wait ServiceWait, opts *ensure.Options) (ServiceResult, error) {
	ctx, client := ecsapi.Open(ctx, c)
	defer client.Close()
	call := serviceWaitCall{wait: wait, rollout: rollout{client: client, cluster: wait.Cluster, name: wait.Name, timeout: wait.Timeout, until: wait.Until}}
	call.followed.Id = ptr.IfSet(wait.DeploymentID)
	if wait.DesiredCount != nil {
		call.staleCount = func(desired int32) bool { return int(desired) != *wait.DesiredCount }
	}
	report, err := converge.Run(ctx, call.subject(), &call, opts)
	result := serviceResult(report, call.service)
	result.DeploymentID, result.Stage, result.HookID = call.id(), ptr.Value(call.record).LifecycleStage, awaitedHook(call.record)
	return result, err
}

func (r *rollout) subject() converge.Call {
	call := serviceSubject(r.cluster, r.name)
	call.Timeout, call.Schedule = r.timeout, r.client.SchedulePoll
	return call
}

type serviceWaitCall struct {
	rollout
	wait ServiceWait

	polled        bool
	limitWarnings []string // of the first poll, when the whole time limit was still ahead
}

func (w *serviceWaitCall) Validate(problems *errs.Problems) {
	validateClient(problems, w.client)
	problems.Include("", w.wait.Validate())
}

func (w *serviceWaitCall) Plan(ctx context.Context, past converge.History) (converge.Plan, error) {
	plan, err := w.rollout.Plan(ctx, past)
	if plan.Warnings = untilWarnings(w.until); plan.Wait.Pending() {
		if !w.polled {
			w.polled, w.limitWarnings = true, shortLimitWarnings(ctx, w.timeout, w.configuration, w.until)
		}
		plan.Warnings = append(plan.Warnings, w.limitWarnings...)
	}
	return plan, err
}
