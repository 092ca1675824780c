package scaling

import (
	"context"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/applicationautoscaling"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/ecs/scaling/internal/scalingapi"
	"github.com/ensure/ensure/internal/converge"
	"github.com/ensure/ensure/internal/errs"
	"github.com/ensure/ensure/internal/ptr"
	"github.com/ensure/ensure/internal/retry"
)

// Removal names a service that is to stop scaling.
type Removal struct {
	_ [0]func()

	// Cluster is the name or ARN of the service's cluster. Empty means "default".
	Cluster string

	// Service is the service's name. It is required.
	Service string
}

// Validate returns an [*ensure.InvalidError] with every problem of the removal, or nil. It sends no request.
func (r Removal) Validate() error {
	var problems errs.Problems
	validateService(&problems, r.Cluster, r.Service)
	return problems.Err()
}

// Remove deregisters a service's scalable target. AWS deletes all its policies and scheduled actions with it,
// and the report lists them. The service keeps its desired count. A missing target or service is [ensure.Unchanged].
//
// Remove then waits up to 5 minutes for AWS's reads to stop showing the target.
func Remove(ctx context.Context, c *applicationautoscaling.Client, removal Removal, opts *ensure.Options) (Result, error) {
	call := removeCall{client: scalingapi.New(c, removal.Cluster, removal.Service), removal: removal}
	report, err := converge.Run(ctx, subject(call.client), &call, opts)
	return Result{Report: report, ARN: call.arn}, err
}

type removeCall struct {
	client  *scalingapi.Client
	removal Removal

	arn     string          // of the last target that a plan has read
	lingers retry.Stopwatch // since a read first showed the deregistered target
}

func (c *removeCall) Validate(problems *errs.Problems) {
	validateClient(problems, c.client)
	problems.Include("", c.removal.Validate())
}

func (c *removeCall) Plan(ctx context.Context, _ converge.History) (plan converge.Plan, _ error) {
	target, err := c.client.Target(ctx)
	if err != nil || target == nil {
		return plan, err
	}
	c.arn = target.ARN
	policies, err := c.client.Policies(ctx)
	if err != nil {
		return plan, err
	}
	actions, err := c.client.Actions(ctx)
	if err != nil {
		return plan, err
	}

	step := converge.Step{Name: "DeregisterScalableTarget", Action: ensure.Removed, Write: c.client.Deregister, Changes: []ensure.Change{
		{Path: "max", Action: ensure.Removed, Before: strconv.Itoa(target.Max)},
		{Path: "min", Action: ensure.Removed, Before: strconv.Itoa(target.Min)},
	}}
	for _, policy := range policies {
		step.Changes = append(step.Changes, deletion(scalingapi.PolicyPath(ptr.Value(policy.PolicyName))))
		step.Warnings = append(step.Warnings, alarmWarnings(policy)...)
	}
	for _, action := range actions {
		step.Changes = append(step.Changes, deletion(scalingapi.ActionPath(ptr.Value(action.ScheduledActionName))))
	}
	return converge.Plan{Steps: []converge.Step{step}, Predict: func(ctx context.Context) {
		scalingapi.Plan[*scalingapi.Target](ctx, c.client, nil)
	}}, nil
}

// Settle waits until reads miss the target. Otherwise a later Ensure would find nothing to do.
func (c *removeCall) Settle(ctx context.Context, past converge.History) converge.Outcome {
	const limit = 5 * time.Minute
	if !past.Wrote() {
		return converge.Done()
	}
	switch target, err := c.client.Target(ctx); {
	case err != nil:
		return converge.Failed(err)
	case target == nil:
		return converge.Done()
	case target.ARN != c.arn:
		return converge.Done("another writer has registered the target again")
	case c.lingers.Under(limit):
		return converge.Waiting("AWS still shows the deregistered target")
	default:
		return converge.Done("AWS accepted the removal, but still shows the target after 5 minutes; another writer may have registered it again")
	}
}
