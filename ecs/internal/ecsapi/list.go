package ecsapi

import (
	"cmp"
	"context"
	"iter"
	"slices"

	awsecs "github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"github.com/ensure/ensure/ecs/internal/awsapi"
	"github.com/ensure/ensure/internal/ptr"
)

// The lists in this file show only what is live. A caller adds PlannedServices itself.

// pageSize is the most that a list returns, and the most that DescribeTasks takes.
const pageSize = 100

// ClusterARNs lists the region's clusters, a page at a time.
func (c *Client) ClusterARNs(ctx context.Context) iter.Seq2[[]string, error] {
	return awsapi.Pages(func(token *string) ([]string, *string, error) {
		output, err := awsapi.ReadOneOfMany(ctx, c.ListClusters, &awsecs.ListClustersInput{NextToken: token})
		return ptr.Value(output).ClusterArns, ptr.Value(output).NextToken, err
	})
}

// Services describes each service of a cluster.
func (c *Client) Services(ctx context.Context, cluster string) iter.Seq2[types.Service, error] {
	arns := awsapi.Pages(func(token *string) ([]string, *string, error) {
		input := &awsecs.ListServicesInput{Cluster: &cluster, MaxResults: new(int32(pageSize)), NextToken: token}
		output, err := awsapi.ReadOneOfMany(ctx, c.ListServices, input)
		return ptr.Value(output).ServiceArns, ptr.Value(output).NextToken, nameMissingCluster(cluster, err)
	})
	return c.describeServices(ctx, cluster, arns)
}

func (c *Client) describeServices(ctx context.Context, cluster string, arns iter.Seq2[[]string, error]) iter.Seq2[types.Service, error] {
	const batch = 10
	return describeAll(arns, batch, func(names []string) ([]types.Service, []types.Failure, error) {
		output, err := awsapi.ReadOneOfMany(ctx, c.DescribeServices, &awsecs.DescribeServicesInput{Cluster: &cluster, Services: names})
		return ptr.Value(output).Services, ptr.Value(output).Failures, err
	})
}

// Tasks describes each task that the filter selects.
func (c *Client) Tasks(ctx context.Context, filter awsecs.ListTasksInput) iter.Seq2[types.Task, error] {
	arns := awsapi.Pages(func(token *string) ([]string, *string, error) {
		filter.NextToken = token
		output, err := awsapi.ReadOneOfMany(ctx, c.ListTasks, &filter)
		return ptr.Value(output).TaskArns, ptr.Value(output).NextToken, err
	})
	return describeAll(arns, pageSize, func(names []string) ([]types.Task, []types.Failure, error) {
		output, err := awsapi.ReadOneOfMany(ctx, c.DescribeTasks, &awsecs.DescribeTasksInput{Cluster: filter.Cluster, Tasks: names})
		return ptr.Value(output).Tasks, ptr.Value(output).Failures, err
	})
}

// describeAll describes the listed resources a batch at a time, and yields each of them, or one error.
// It leaves out a resource that has gone since it was listed.
func describeAll[T any](arns iter.Seq2[[]string, error], batch int, describe func([]string) ([]T, []types.Failure, error)) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		var none T
		for page, err := range arns {
			if err != nil {
				yield(none, err)
				return
			}
			for names := range slices.Chunk(page, batch) {
				found, failures, err := describe(names)
				if err = cmp.Or(err, checkAccountedFor(len(names), len(found), failures)); err != nil {
					yield(none, err)
					return
				}
				if slices.ContainsFunc(found, func(item T) bool { return !yield(item, nil) }) {
					return
				}
			}
		}
	}
}

// checkAccountedFor fails unless each requested resource was either found or said to be missing.
func checkAccountedFor(requested, found int, failures []types.Failure) error {
	others := slices.DeleteFunc(slices.Clone(failures), isMissing)
	if len(others) > 0 || found+len(failures) < requested {
		return describeFailure("all that it lists", others)
	}
	return nil
}
