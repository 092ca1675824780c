package ecs

import (
	"context"
	"slices"

	awsecs "github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/ecs/internal/awsapi"
	"github.com/ensure/ensure/ecs/internal/ecsapi"
	"github.com/ensure/ensure/internal/converge"
	"github.com/ensure/ensure/internal/diff"
	"github.com/ensure/ensure/internal/errs"
	"github.com/ensure/ensure/internal/ptr"
	"github.com/ensure/ensure/internal/retry"
)

// clusterProviders is what PutClusterCapacityProviders replaces, always both at once.
type clusterProviders struct {
	CapacityProviders               []string
	DefaultCapacityProviderStrategy []types.CapacityProviderStrategyItem
}

func (s *ClusterSpec) providers() clusterProviders {
	return clusterProviders{s.CapacityProviders, s.DefaultCapacityProviderStrategy}
}

// check refuses a default strategy whose providers the cluster would not have. managed names the cluster's Managed Instances providers.
func (p clusterProviders) check(managed []string) error {
	var problems errs.Problems
	for _, item := range p.DefaultCapacityProviderStrategy {
		if name := ptr.Value(item.CapacityProvider); !slices.Contains(p.CapacityProviders, name) && !slices.Contains(managed, name) {
			problems.Add("defaultCapacityProviderStrategy", "uses %s, which is not among the capacityProviders; give both lists", name)
		}
	}
	return problems.Err()
}

// refusals lists why ECS is expected to refuse the default strategy.
func (p clusterProviders) refusals() (r refusals) {
	providerRefusals(&r, "defaultCapacityProviderStrategy", p.DefaultCapacityProviderStrategy)
	return r
}

// compareProviders leaves the providers in managed out of both lists.
func (s *ClusterSpec) compareProviders(live *types.Cluster, managed []string) diff.Update[clusterProviders] {
	current, want := clusterProviders{live.CapacityProviders, live.DefaultCapacityProviderStrategy}, s.providers()
	for _, list := range []*[]string{&current.CapacityProviders, &want.CapacityProviders} {
		*list = slices.DeleteFunc(slices.Clone(*list), func(name string) bool { return slices.Contains(managed, name) })
	}
	return diff.Merge(clusterRules, current, want)
}

// planProviders leaves Managed Instances providers alone. ECS lists them with the others, but they
// belong to the cluster from their creation, and PutClusterCapacityProviders refuses them.
func (c *clusterCall) planProviders(ctx context.Context, plan *converge.Plan, live *types.Cluster) error {
	if len(c.spec.compareProviders(live, nil).Changes) == 0 {
		return nil
	}
	var err error
	if slices.ContainsFunc(live.CapacityProviders, func(name string) bool { return !isFargateProvider(name) }) {
		c.managedProviders, err = c.client.ManagedInstancesProviders(ctx, c.spec.Name)
	}
	switch {
	case awsapi.Denied(err):
		plan.Warnings = append(plan.Warnings, "Managed Instances providers cannot be told from the others; allow ecs:DescribeCapacityProviders")
	case ecsapi.ClusterIsMissing(err): // another writer has just deleted the cluster
		return retry.Because(retry.Conflict, err)
	case err != nil:
		return err
	}
	update := c.spec.compareProviders(live, c.managedProviders)
	if len(update.Changes) == 0 {
		return nil
	}
	input := &awsecs.PutClusterCapacityProvidersInput{
		Cluster: &c.spec.Name,
		// Both are required, so neither may be nil.
		CapacityProviders:               append([]string{}, update.Merged.CapacityProviders...),
		DefaultCapacityProviderStrategy: append([]types.CapacityProviderStrategyItem{}, update.Merged.DefaultCapacityProviderStrategy...),
	}
	plan.Steps = append(plan.Steps, converge.Step{
		Name: "PutClusterCapacityProviders", Action: ensure.Updated, Changes: update.Changes,
		Write: func(ctx context.Context) converge.Outcome {
			output, outcome := ecsapi.Write(ctx, c.client.PutClusterCapacityProviders, input)
			return awsapi.Keep(&c.written, ptr.Value(output).Cluster, outcome)
		},
	})
	plan.Warnings = append(plan.Warnings, update.Merged.refusals().warnings()...)
	return update.Merged.check(c.managedProviders)
}
