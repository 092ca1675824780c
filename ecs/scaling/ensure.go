package scaling

import (
	"context"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/applicationautoscaling"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/ecs/scaling/internal/scalingapi"
	"github.com/ensure/ensure/internal/converge"
	"github.com/ensure/ensure/internal/errs"
	"github.com/ensure/ensure/internal/retry"
)

// Result is the outcome of [Ensure] or [Remove].
type Result struct {
	ensure.Report

	// ARN identifies the scalable target. It is empty if there is none, as in a dry run that would register it.
	ARN string `json:"arn,omitempty"`

	// PolicyARNs holds the ARN of each policy of the spec that exists, by its name. The alarm of a step
	// policy needs it as its action.
	PolicyARNs map[string]string `json:"policyARNs,omitempty"`
}

// Ensure registers a service's scalable target, or changes what spec gives and what differs.
//
// Whenever the bounds or the suspension are written, AWS moves the service's desired count into the bounds.
// After registering a target, Ensure waits up to 2 minutes for AWS's reads to show it.
//
// A missing target is [ensure.ErrNotFound] unless spec has both bounds. So is a missing service, after half a
// minute of retries in case it is new; a dry run cannot detect that. A change between a step policy and another
// type is [ensure.ErrImmutable]. A bound that would cross the target's other bound is [ensure.ErrRefused].
//
// When nothing differs it costs one request, and one more each for policies, actions and tags if spec has them.
func Ensure(ctx context.Context, c *applicationautoscaling.Client, spec Spec, opts *ensure.Options) (Result, error) {
	call := ensureCall{client: scalingapi.New(c, spec.Cluster, spec.Service), spec: spec}
	report, err := converge.Run(ctx, subject(call.client), &call, opts)
	return Result{Report: report, ARN: call.arn, PolicyARNs: call.policyARNs}, err
}

// subject describes a call to the engine. AWS has no versions for a target, and its reads can lag behind its writes.
func subject(client *scalingapi.Client) converge.Call {
	return converge.Call{Kind: scalingapi.TargetKind, Name: client.Name, SlowPolls: true, StaleReads: true}
}

type ensureCall struct {
	client *scalingapi.Client
	spec   Spec

	target     *scalingapi.Target // as last read; nil if there was none
	arn        string
	policyARNs map[string]string
	unseen     retry.Stopwatch // since a new target was first missing from a read
}

// part is the plan for one part of a target: its settings, its tags, its policies or its actions.
type part struct {
	steps    []converge.Step
	warnings []string
	predict  func(context.Context) // stores the part as the steps would leave it
}

func (c *ensureCall) Validate(problems *errs.Problems) {
	validateClient(problems, c.client)
	problems.Include("", c.spec.Validate())
}

func (c *ensureCall) Plan(ctx context.Context, _ converge.History) (plan converge.Plan, err error) {
	if c.target, err = c.client.Target(ctx); err != nil {
		return plan, err
	}
	if c.target != nil {
		c.arn = c.target.ARN
	} else if !c.spec.canRegister() {
		plan.Missing = errs.NotFound(scalingapi.TargetKind, c.client.Name, "to register it, set Min or InitialMin, and Max or InitialMax")
	}

	var changing []part
	for _, planPart := range []func(context.Context) (part, error){c.planSettings, c.planTags, c.planPolicies, c.planActions} {
		p, err := planPart(ctx)
		if err != nil {
			return converge.Plan{}, err
		}
		if plan.Steps, plan.Warnings = append(plan.Steps, p.steps...), append(plan.Warnings, p.warnings...); len(p.steps) > 0 {
			changing = append(changing, p)
		}
	}
	// Without this, a step would count as made when it has merely dropped out of the plan, together with the target.
	for i := range plan.Steps {
		plan.Steps[i].Confirm = func() bool { return c.target != nil }
	}
	if plan.Missing == nil {
		plan.Predict = func(ctx context.Context) {
			for _, p := range changing {
				p.predict(ctx)
			}
		}
	}
	return plan, nil
}

// Settle waits until reads show a new target. Otherwise the next call would register it again.
func (c *ensureCall) Settle(ctx context.Context, past converge.History) converge.Outcome {
	const limit = 2 * time.Minute
	if c.target != nil || !past.Wrote(createStep) {
		return converge.Done()
	}
	switch target, err := c.client.Target(ctx); {
	case err != nil:
		return converge.Failed(err)
	case target != nil:
		c.arn = target.ARN
		return converge.Done()
	case c.unseen.Under(limit):
		return converge.Waiting("AWS does not show the new target yet")
	default:
		return converge.Done("AWS accepted the target, but does not show it after 2 minutes; another writer may have deregistered it")
	}
}

// deletion is the change that deletes a whole policy or action.
func deletion(path string) ensure.Change { return ensure.Change{Path: path, Action: ensure.Removed} }
