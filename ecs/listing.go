package ecs

import (
	"cmp"
	"context"
	"iter"
	"log/slog"
	"slices"

	awsecs "github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"github.com/ensure/ensure/internal/ptr"
)

// pageSize is the most that a list returns, and that DescribeTasks takes.
const pageSize = int32(100)

// readPatiently sends one read of many, and outlasts throttling without starting over.
func readPatiently[In, Out any](ctx context.Context, log *slog.Logger, op operation[In, Out], input *In) (output *Out, _ error) {
	err := patiently(ctx, log, func() (err error) {
		output, err = read(ctx, op, input)
		return err
	})
	return output, err
}

// pages yields each page that is not empty, or one error.
func pages[T any](fetch func(token *string) (items []T, next *string, err error)) iter.Seq2[[]T, error] {
	return func(yield func([]T, error) bool) {
		for token, more := (*string)(nil), true; more; {
			items, next, err := fetch(token)
			if err == nil && items == nil {
				err = errEmptyReply // ECS sends an empty list, and junk must not pass for one
			}
			if err != nil {
				yield(nil, err)
				return
			}
			if len(items) > 0 && !yield(items, nil) {
				return
			}
			token, more = next, ptr.Value(next) != "" && ptr.Value(next) != ptr.Value(token)
		}
	}
}

// described yields the things of each page, as describe returns them a batch at a time, or one error.
// One that has gone since it was listed is left out.
func described[T any](arns iter.Seq2[[]string, error], batch int, describe func([]string) ([]T, []types.Failure, error)) iter.Seq2[T, error] {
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

func checkAccountedFor(asked, found int, failures []types.Failure) error {
	others := slices.DeleteFunc(slices.Clone(failures), func(f types.Failure) bool { return ptr.Value(f.Reason) == "MISSING" })
	if len(others) > 0 || found+len(failures) < asked {
		return describeFailure("all that it lists", others)
	}
	return nil
}

// revisionPages yields the numbers on each page of a family's revisions, as send fetches them.
func revisionPages(input awsecs.ListTaskDefinitionsInput, send func(*awsecs.ListTaskDefinitionsInput) (*awsecs.ListTaskDefinitionsOutput, error)) iter.Seq2[[]int, error] {
	listed := pages(func(token *string) ([]string, *string, error) {
		input.NextToken = token
		output, err := send(&input)
		return ptr.Value(output).TaskDefinitionArns, ptr.Value(output).NextToken, err
	})
	return func(yield func([]int, error) bool) {
		for arns, err := range listed {
			var numbers []int
			for _, arn := range arns {
				// FamilyPrefix is an exact name, despite what it is called.
				if ref, ok := parseRevisionRef(arn); ok && ref.family == *input.FamilyPrefix {
					numbers = append(numbers, ref.revision)
				}
			}
			if !yield(numbers, err) {
				return
			}
		}
	}
}

func listClusters(ctx context.Context, client *awsecs.Client, log *slog.Logger) iter.Seq2[[]string, error] {
	return pages(func(token *string) ([]string, *string, error) {
		output, err := readPatiently(ctx, log, client.ListClusters, &awsecs.ListClustersInput{NextToken: token})
		return ptr.Value(output).ClusterArns, ptr.Value(output).NextToken, err
	})
}

func listServices(ctx context.Context, client *awsecs.Client, log *slog.Logger, cluster string) iter.Seq2[types.Service, error] {
	const batch = 10
	arns := pages(func(token *string) ([]string, *string, error) {
		output, err := readPatiently(ctx, log, client.ListServices, &awsecs.ListServicesInput{Cluster: &cluster, MaxResults: new(pageSize), NextToken: token})
		return ptr.Value(output).ServiceArns, ptr.Value(output).NextToken, err
	})
	return described(arns, batch, func(names []string) ([]types.Service, []types.Failure, error) {
		output, err := readPatiently(ctx, log, client.DescribeServices, &awsecs.DescribeServicesInput{Cluster: &cluster, Services: names})
		return ptr.Value(output).Services, ptr.Value(output).Failures, err
	})
}

func listTasks(ctx context.Context, client *awsecs.Client, log *slog.Logger, filter awsecs.ListTasksInput) iter.Seq2[types.Task, error] {
	arns := pages(func(token *string) ([]string, *string, error) {
		filter.NextToken = token
		output, err := readPatiently(ctx, log, client.ListTasks, &filter)
		return ptr.Value(output).TaskArns, ptr.Value(output).NextToken, err
	})
	return described(arns, int(pageSize), func(names []string) ([]types.Task, []types.Failure, error) {
		output, err := readPatiently(ctx, log, client.DescribeTasks, &awsecs.DescribeTasksInput{Cluster: filter.Cluster, Tasks: names})
		return ptr.Value(output).Tasks, ptr.Value(output).Failures, err
	})
}
