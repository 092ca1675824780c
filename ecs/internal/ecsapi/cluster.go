package ecsapi

import (
	"context"

	awsecs "github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"github.com/ensure/ensure/ecs/internal/awsapi"
	"github.com/ensure/ensure/internal/ptr"
)

// DescribeCluster returns nil for a cluster that is missing or has been deleted.
func (c *Client) DescribeCluster(ctx context.Context, name string) (*types.Cluster, error) {
	if cluster, ok := c.plannedCluster(ctx, name); ok {
		return cluster, nil
	}
	output, err := awsapi.Read(ctx, c.DescribeClusters, &awsecs.DescribeClustersInput{
		Clusters: []string{name},
		Include:  []types.ClusterField{types.ClusterFieldSettings, types.ClusterFieldConfigurations, types.ClusterFieldTags},
	})
	switch {
	case err != nil:
		return nil, err
	case len(output.Clusters) == 0 && len(output.Failures) > 0 && isMissing(output.Failures[0]):
		return nil, nil
	case len(output.Clusters) == 0 || output.Clusters[0].Status == nil:
		return nil, describeFailure("the cluster", output.Failures)
	case *output.Clusters[0].Status == Inactive:
		return nil, nil
	default:
		return &output.Clusters[0], nil
	}
}

// ManagedInstancesProviders returns the names of the cluster's Managed Instances capacity providers.
func (c *Client) ManagedInstancesProviders(ctx context.Context, cluster string) (names []string, _ error) {
	if c.clusterIsOnlyPlanned(ctx, cluster) {
		return nil, nil
	}
	for providers, err := range awsapi.Pages(func(token *string) ([]types.CapacityProvider, *string, error) {
		output, err := awsapi.Read(ctx, c.DescribeCapacityProviders, &awsecs.DescribeCapacityProvidersInput{Cluster: &cluster, NextToken: token})
		return ptr.Value(output).CapacityProviders, ptr.Value(output).NextToken, err
	}) {
		if err != nil {
			return nil, err
		}
		for _, provider := range providers {
			if provider.Type == types.CapacityProviderTypeManagedInstances {
				names = append(names, ptr.Value(provider.Name))
			}
		}
	}
	return names, nil
}
