package scaling

import (
	"cmp"
	"context"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/service/applicationautoscaling/types"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/ecs/scaling/internal/scalingapi"
	"github.com/ensure/ensure/internal/converge"
	"github.com/ensure/ensure/internal/diff"
	"github.com/ensure/ensure/internal/errs"
)

// One operation both creates and updates a target, but the engine tells steps apart by name.
const (
	createStep = "RegisterScalableTarget"
	updateStep = "RegisterScalableTarget (update)"
)

// settings are the fields of a target that a registration writes.
type settings struct {
	Min, Max  *int
	Suspended *types.SuspendedState
}

func (s Spec) canRegister() bool {
	return cmp.Or(s.Min, s.InitialMin) != nil && cmp.Or(s.Max, s.InitialMax) != nil
}

// registers reports whether the plan creates the target.
func (c *ensureCall) registers() bool { return c.target == nil && c.spec.canRegister() }

func (c *ensureCall) planSettings(context.Context) (part, error) {
	if c.registers() {
		return c.planRegistration(), nil
	}
	var live settings // stays empty if the target is missing, so that a dry run still has a report
	if c.target != nil {
		live = settings{&c.target.Min, &c.target.Max, c.target.Suspended}
	}
	update := diff.Merge(rules, live, settings{c.spec.Min, c.spec.Max, c.spec.Suspended})
	if len(update.Changes) == 0 {
		return part{}, nil
	}
	// Only what differs is sent, so that a bound that an action has just rewritten stays.
	step := converge.Step{Name: updateStep, Action: ensure.Updated, Changes: update.Changes, Write: func(ctx context.Context) converge.Outcome {
		_, outcome := c.client.Register(ctx, update.Patch.registration(nil))
		return outcome
	}}
	if c.target == nil {
		return part{steps: []converge.Step{step}}, nil
	}
	future := *c.target
	future.Min, future.Max, future.Suspended = *update.Merged.Min, *update.Merged.Max, update.Merged.Suspended
	if future.Max < future.Min {
		return part{}, errs.Refused("min would be %d and max %d, since the spec leaves one of them alone; set both Min and Max", future.Min, future.Max)
	}
	step.Warnings = countWarning(future)
	return part{steps: []converge.Step{step}, predict: func(ctx context.Context) { scalingapi.Plan(ctx, c.client, &future) }}, nil
}

// planRegistration creates the target together with its tags.
func (c *ensureCall) planRegistration() part {
	want := settings{cmp.Or(c.spec.Min, c.spec.InitialMin), cmp.Or(c.spec.Max, c.spec.InitialMax), c.spec.Suspended}
	tags, tagChanges := diff.Labels("tags", nil, c.spec.Tags, nil)
	future := scalingapi.Target{Min: *want.Min, Max: *want.Max, OnlyPlanned: true, Suspended: diff.Fill(rules, notSuspended(), want).Suspended}
	step := converge.Step{
		Name: createStep, Action: ensure.Created, Changes: append(diff.Creation(rules, want), tagChanges...), Warnings: countWarning(future),
		Write: func(ctx context.Context) (outcome converge.Outcome) {
			c.arn, outcome = c.client.Register(ctx, want.registration(tags))
			return outcome
		},
	}
	return part{steps: []converge.Step{step}, predict: func(ctx context.Context) {
		c.client.PlanEmpty(ctx)
		scalingapi.Plan(ctx, c.client, &future)
		scalingapi.Plan(ctx, c.client, tags)
	}}
}

// notSuspended returns the flags that AWS gives a new target.
func notSuspended() settings {
	return settings{Suspended: &types.SuspendedState{
		DynamicScalingInSuspended: new(false), DynamicScalingOutSuspended: new(false), ScheduledScalingSuspended: new(false),
	}}
}

func (s settings) registration(tags map[string]string) scalingapi.Registration {
	if len(tags) == 0 {
		tags = nil // AWS refuses an empty map
	}
	return scalingapi.Registration{Min: convert[int32](s.Min), Max: convert[int32](s.Max), Suspended: s.Suspended, Tags: tags}
}

// countWarning goes with every registration, also one that changes only the suspension.
func countWarning(target scalingapi.Target) []string {
	return []string{fmt.Sprintf("AWS moves the service's desired count into the bounds, %d to %d, if it is outside them", target.Min, target.Max)}
}

// convert changes the type of an optional count. Validation has checked its range.
func convert[To, From int | int32](count *From) *To {
	if count == nil {
		return nil
	}
	return new(To(*count))
}
