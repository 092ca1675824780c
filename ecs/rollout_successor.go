package ecs

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"github.com/ensure/ensure/ecs/internal/awsapi"
	"github.com/ensure/ensure/ecs/internal/ecsapi"
	"github.com/ensure/ensure/internal/converge"
	"github.com/ensure/ensure/internal/diff"
	"github.com/ensure/ensure/internal/ptr"
	"github.com/ensure/ensure/internal/retry"
)

// followSuccessor moves on to a newer deployment that rolls out the same content as the followed
// deployment, as when several callers deploy one spec at once.
func (r *rollout) followSuccessor(ctx context.Context, live *types.Service) error {
	ours, successor := r.followed, ecsapi.PrimaryDeployment(live)
	if current, listed := deploymentByID(live, r.id()); listed {
		ours = current
	}
	newer := ours.CreatedAt != nil && ptr.Value(successor.CreatedAt).After(*ours.CreatedAt)
	if !newer || rollingBack(successor) || ours.RolloutState == types.DeploymentRolloutStateFailed ||
		len(diff.Compare(serviceRules, deploymentSettings(ours), deploymentSettings(successor)).Changes) > 0 {
		return nil
	}

	definition, same, err := r.sameDefinition(ctx, ptr.Value(ours.TaskDefinition), ptr.Value(successor.TaskDefinition))
	if same && r.satisfiedBy != nil {
		same, err = r.satisfiedBy(ctx, live)
	} else if same {
		same, err = r.sameServiceRevision(ctx, live, ours, successor)
	}
	switch {
	case awsapi.Denied(err): // without the right to compare, the successor counts as different
		return nil
	case same:
		converge.Logger(ctx).InfoContext(ctx, "following a newer deployment of the same content", "deployment", ptr.Value(successor.Id))
		r.followed, r.staleCount, r.adopted = successor, nil, true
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

// sameServiceRevision compares the settings that two deployments roll out but do not show.
// If ECS does not show both service revisions, they count as different.
func (r *rollout) sameServiceRevision(ctx context.Context, live *types.Service, ours, theirs types.Deployment) (bool, error) {
	revisions, err := r.client.ServiceRevisionsOf(ctx, live, ours, theirs)
	if len(revisions) != 2 {
		if retry.ReasonOf(err) == retry.Never {
			err = nil
		}
		return false, err
	}
	var both [2]settings
	for i, shown := range revisions {
		both[i] = settings{
			LoadBalancers: shown.LoadBalancers, ServiceRegistries: shown.ServiceRegistries,
			Monitoring: shown.Monitoring, GatewayConnectors: shown.GatewayConnectors,
		}
	}
	difference := diff.Compare(serviceRules, both[0], both[1])
	return len(difference.Changes)+len(difference.Warnings) == 0, nil
}

// sameDefinition reports whether two revisions of one family have the same content, and returns the second if it is known.
func (r *rollout) sameDefinition(ctx context.Context, ours, theirs string) (_ *revision, same bool, _ error) {
	ourRef, _ := ecsapi.ParseRevisionRef(ours)
	theirRef, _ := ecsapi.ParseRevisionRef(theirs)
	if ours == theirs || r.pinned || ourRef.Family != theirRef.Family {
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
	difference := compareTaskDefinitions(*other.TaskDefinition, *definition.TaskDefinition)
	return other, len(difference.Changes)+len(difference.Warnings) == 0, nil
}

// definitionOf returns nil if there is no such revision.
func (r *rollout) definitionOf(ctx context.Context, arn string) (*revision, error) {
	if r.definition != nil && arn == r.definition.ARN() {
		return r.definition, nil
	}
	return r.client.DescribeRevision(ctx, arn)
}
