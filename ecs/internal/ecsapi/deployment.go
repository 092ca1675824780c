package ecsapi

import (
	"context"
	"path"
	"slices"

	awsecs "github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"github.com/ensure/ensure/ecs/internal/awsapi"
	"github.com/ensure/ensure/internal/ptr"
	"github.com/ensure/ensure/internal/retry"
)

// This file reads service deployments, which are ECS's records of the rollouts of the last 90 days.

// DeploymentID returns the ID that DescribeServices gives to the deployment of a service revision.
func DeploymentID(serviceRevisionARN *string) string {
	return "ecs-svc/" + path.Base(ptr.Value(serviceRevisionARN))
}

// History returns the records of a service, newest first.
func (c *Client) History(ctx context.Context, cluster, service string) (history []types.ServiceDeploymentBrief, _ error) {
	for briefs, err := range awsapi.Pages(func(token *string) ([]types.ServiceDeploymentBrief, *string, error) {
		input := &awsecs.ListServiceDeploymentsInput{Cluster: ptr.IfSet(cluster), Service: &service, MaxResults: new(int32(pageSize)), NextToken: token}
		output, err := awsapi.ReadOneOfMany(ctx, c.ListServiceDeployments, input)
		return ptr.Value(output).ServiceDeployments, ptr.Value(output).NextToken, err
	}) {
		if serviceIsMissing(err) { // it was there a moment ago, so the next plan will tell
			return nil, retry.Because(retry.Conflict, err)
		}
		if err != nil {
			return nil, err
		}
		history = append(history, briefs...)
	}
	slices.SortStableFunc(history, func(a, b types.ServiceDeploymentBrief) int {
		return ptr.Value(b.CreatedAt).Compare(ptr.Value(a.CreatedAt))
	})
	return history, nil
}

// DescribeRecord returns nil if ECS says that the record is missing.
func (c *Client) DescribeRecord(ctx context.Context, cluster, arn string) (*types.ServiceDeployment, error) {
	output, err := c.fleet.deployments.describe(ctx, c.fleet, cluster, arn, func(arns []string) (*awsecs.DescribeServiceDeploymentsOutput, error) {
		return awsapi.Read(ctx, c.DescribeServiceDeployments, &awsecs.DescribeServiceDeploymentsInput{ServiceDeploymentArns: arns})
	})
	if err != nil {
		return nil, err
	}
	return pick("the service deployment", arn, output.ServiceDeployments, output.Failures,
		func(record types.ServiceDeployment) *string { return record.ServiceDeploymentArn })
}

// ServiceRevisions returns service revisions by their ARN. It leaves out those that ECS no longer has.
func (c *Client) ServiceRevisions(ctx context.Context, arns ...string) (map[string]types.ServiceRevision, error) {
	const batch = 20
	distinct := func(yield func([]string, error) bool) { yield(slices.Compact(slices.Sorted(slices.Values(arns))), nil) }
	revisions := map[string]types.ServiceRevision{}
	for revision, err := range describeAll(distinct, batch, func(arns []string) ([]types.ServiceRevision, []types.Failure, error) {
		output, err := awsapi.ReadOneOfMany(ctx, c.DescribeServiceRevisions, &awsecs.DescribeServiceRevisionsInput{ServiceRevisionArns: arns})
		return ptr.Value(output).ServiceRevisions, ptr.Value(output).Failures, err
	}) {
		if err != nil {
			return nil, err
		}
		revisions[ptr.Value(revision.ServiceRevisionArn)] = revision
	}
	return revisions, nil
}
