package ecs

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"github.com/ensure/ensure/internal/diff"
	"github.com/ensure/ensure/internal/ptr"
)

// followSuccessor moves on to a newer deployment that rolls out the same content as the followed
// one, as when several callers deploy one spec at once. live may be nil.
func (r *rollout) followSuccessor(ctx context.Context, live *types.Service) error {
	if ptr.Value(ptr.Value(live).Status) != statusActive {
		return nil
	}
	ours, successor := r.followed, primaryDeployment(live)
	for _, deployment := range live.Deployments {
		if ptr.Value(deployment.Id) == r.id() {
			ours = deployment
		}
	}
	newer := ours.CreatedAt != nil && ptr.Value(successor.CreatedAt).After(*ours.CreatedAt)
	if !newer || rollingBack(successor) || ours.RolloutState == types.DeploymentRolloutStateFailed ||
		len(diff.Compare(serviceRules, deploymentSettings(ours), deploymentSettings(successor)).Changes) > 0 {
		return nil
	}

	definition, same, err := r.sameDefinition(ctx, ptr.Value(ours.TaskDefinition), ptr.Value(successor.TaskDefinition))
	if same && r.satisfiedBy != nil {
		same, err = r.satisfiedBy(ctx, live)
	}
	switch {
	case denied(err): // without the right to compare, the successor counts as different
		return nil
	case same:
		r.log.InfoContext(ctx, "following a newer deployment of the same content", "deployment", ptr.Value(successor.Id))
		r.followed, r.staleCount = successor, nil
		if r.definition != nil {
			r.definition = definition
		}
	}
	return err
}

// deploymentSettings returns what a deployment shows of the settings that it rolls out, other than the task definition.
func deploymentSettings(d types.Deployment) settings {
	return settings{
		CapacityProviderStrategy: d.CapacityProviderStrategy, PlatformVersion: d.PlatformVersion, NetworkConfiguration: d.NetworkConfiguration,
		ServiceConnectConfiguration: d.ServiceConnectConfiguration, VolumeConfigurations: d.VolumeConfigurations,
		VpcLatticeConfigurations: d.VpcLatticeConfigurations,
	}
}

// sameDefinition reports whether two revisions of one family have the same content, and returns the second if it is known.
func (r *rollout) sameDefinition(ctx context.Context, ours, theirs string) (_ *types.TaskDefinition, same bool, _ error) {
	ourRef, _ := parseRevisionRef(ours)
	theirRef, _ := parseRevisionRef(theirs)
	if ours == theirs || r.pinned || ourRef.family != theirRef.family {
		return r.definition, ours == theirs, nil
	}
	definition, err := r.definitionOf(ctx, ours)
	if definition == nil {
		return nil, false, err
	}
	other, err := r.definitionOf(ctx, theirs)
	if other == nil {
		return nil, false, err
	}
	difference := compareTaskDefinitions(*other, *definition)
	return other, len(difference.Changes)+len(difference.Warnings) == 0, nil
}

// definitionOf returns nil if there is no such revision.
func (r *rollout) definitionOf(ctx context.Context, arn string) (*types.TaskDefinition, error) {
	if r.definition != nil && arn == r.wanted() {
		return r.definition, nil
	}
	live, err := describeRevision(ctx, r.client, arn)
	return ptr.Value(live).TaskDefinition, err
}
