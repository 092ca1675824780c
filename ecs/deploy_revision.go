package ecs

import (
	"cmp"
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/old/converge"
	"github.com/ensure/ensure/internal/ptr"
)

// planDefinition finds the spec's revision, or plans to register it. Once the revision is known it
// stays, whatever stale reads or other writers make the newest.
func (d *deployCall) planDefinition(ctx context.Context) (err error) {
	if d.definition.definition == nil {
		d.definitionPlan, err = d.definition.Plan(ctx)
		d.registering = d.registering || slices.ContainsFunc(d.definitionPlan.Steps, isRegistration)
	}
	return cmp.Or(err, d.definition.checkPin())
}

func isRegistration(step converge.Step) bool { return step.Name == registration }

// reusesOlder reports whether any ACTIVE revision with the spec's content will do.
func (d *deployCall) reusesOlder() bool {
	return d.spec.TaskDefinition.ReuseOlder && d.spec.TaskDefinition.Revision == 0
}

// preferRunning makes the service's own revision the spec's where that saves replacing every task
// with an identical one. live may be nil.
func (d *deployCall) preferRunning(ctx context.Context, live *types.Service) error {
	chosen, arn := d.definition.definition, taskDefinitionOf(live)
	ref, _ := parseRevisionRef(arn)
	if ref.family != d.spec.TaskDefinition.Family || d.spec.TaskDefinition.Revision != 0 || arn == ptr.Value(ptr.Value(chosen).TaskDefinitionArn) {
		return nil
	}
	if !d.reusesOlder() && !d.overtakenBy(live, ref.revision) {
		return nil
	}
	running, err := d.describe(ctx, arn)
	if err != nil || running == nil || !running.active() {
		return err
	}
	if difference := d.definition.compare(running); len(difference.Changes) == 0 {
		d.definitionPlan, err = d.definition.history.review(d.definition.keep(running, difference.Warnings))
	}
	return err
}

// overtakenBy reports whether the service was moved to its revision after the family was read, or after
// the chosen revision was registered. Callers that deploy one spec at once do that to each other.
func (d *deployCall) overtakenBy(live *types.Service, running int) bool {
	if chosen := d.definition.definition; chosen != nil {
		return chosen.RegisteredAt != nil && chosen.RegisteredAt.Before(ptr.Value(primaryDeployment(live).CreatedAt))
	}
	return d.definition.newest == nil || running > int(d.definition.newest.Revision)
}

// forgetIfGone has the next plan choose again if ECS refuses an existing revision as deregistered, as after a prune.
func (d *deployCall) forgetIfGone(write func(context.Context) error) func(context.Context) error {
	return func(ctx context.Context) error {
		err := write(ctx)
		if revisionIsGone(err) && !d.registering {
			d.definition.definition = nil
		}
		return err
	}
}

// describe reads each revision once in a call, as its content never changes.
func (d *deployCall) describe(ctx context.Context, arn string) (_ *revision, err error) {
	if newest := d.definition.newest; newest != nil && ptr.Value(newest.TaskDefinitionArn) == arn {
		return newest, nil
	}
	if d.described[arn] == nil {
		d.described[arn], err = describeRevision(ctx, d.service.client, arn)
	}
	return d.described[arn], err
}

// servingDefinition returns the ARN of the revision whose tasks serve. That is not the service's own
// while a rollout that has started no task keeps failing.
func servingDefinition(live *types.Service) string {
	primary := primaryDeployment(live)
	if primary.RolloutState == types.DeploymentRolloutStateFailed || primary.RunningCount == 0 && primary.FailedTasks > 0 {
		for _, deployment := range live.Deployments {
			if deployment.RolloutState == types.DeploymentRolloutStateCompleted {
				return ptr.Value(deployment.TaskDefinition)
			}
		}
	}
	return taskDefinitionOf(live)
}

// showContent makes the plan say how the spec differs from the revision that serves, which may be far
// from the family's newest. The changes go with the registration, or else with the service's update.
func (d *deployCall) showContent(ctx context.Context, definitionSteps, serviceSteps []converge.Step) error {
	moves := slices.IndexFunc(serviceSteps, func(step converge.Step) bool { return slices.ContainsFunc(step.Changes, movesService) })
	registers := slices.IndexFunc(d.definitionPlan.Steps, isRegistration)
	if moves < 0 || taskDefinitionOf(d.service.read) == "" || d.registering && d.definition.definition != nil {
		return nil
	}
	serving, err := d.describe(ctx, servingDefinition(d.service.read))
	if err != nil || serving == nil {
		return err
	}
	content := prefixed(definitionPrefix, d.definition.compare(serving).Changes)
	if registers < 0 {
		serviceSteps[moves].Changes = append(content, serviceSteps[moves].Changes...)
		return nil
	}
	changes := slices.Concat(content, prefixed(definitionPrefix, d.definition.besideContent))
	if len(changes) == 0 {
		changes = []ensure.Change{{Path: definitionPrefix + "revision", Action: ensure.Created, After: d.unregistered()}}
	}
	definitionSteps[registers].Changes = changes
	return nil
}
