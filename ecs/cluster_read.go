package ecs

import (
	"context"

	awsecs "github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/ptr"
)

// ClusterResult is the outcome of [EnsureCluster] or [RemoveCluster]. Its own fields are empty
// when there is no such cluster, as in a dry run that would create one.
type ClusterResult struct {
	ensure.Report

	// ARN identifies the cluster.
	ARN string `json:"arn,omitempty"`

	// Cluster is the cluster as ECS last returned it, which is before any change of tags.
	Cluster *types.Cluster `json:"-"`
}

func clusterResult(report ensure.Report, cluster *types.Cluster) ClusterResult {
	return ClusterResult{Report: report, ARN: ptr.Value(ptr.Value(cluster).ClusterArn), Cluster: cluster}
}

// A cluster has these states besides ACTIVE and INACTIVE.
const (
	statusProvisioning   = "PROVISIONING"
	statusDeprovisioning = "DEPROVISIONING"
)

// describeCluster returns nil for a cluster that is missing or has been deleted.
func describeCluster(ctx context.Context, client *awsecs.Client, name string) (*types.Cluster, error) {
	output, err := read(ctx, client.DescribeClusters, &awsecs.DescribeClustersInput{
		Clusters: []string{name},
		Include:  []types.ClusterField{types.ClusterFieldSettings, types.ClusterFieldConfigurations, types.ClusterFieldTags},
	})
	switch {
	case err != nil:
		return nil, err
	case len(output.Clusters) == 0 && len(output.Failures) > 0 && ptr.Value(output.Failures[0].Reason) == "MISSING":
		return nil, nil
	case len(output.Clusters) == 0 || output.Clusters[0].Status == nil:
		return nil, describeFailure("the cluster", output.Failures)
	case *output.Clusters[0].Status == statusInactive:
		return nil, nil
	default:
		return &output.Clusters[0], nil
	}
}
