package ecs

import (
	"context"
	"iter"
	"slices"

	awsecs "github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"github.com/ensure/ensure/internal/ptr"
)

// revision is a live task definition with its tags.
type revision struct {
	*types.TaskDefinition
	tags []types.Tag
}

func (r *revision) active() bool { return r.Status == types.TaskDefinitionStatusActive }

// describeRevision returns nil if ECS says that there is no such revision.
func describeRevision(ctx context.Context, client *awsecs.Client, ref string) (*revision, error) {
	output, err := read(ctx, client.DescribeTaskDefinition, &awsecs.DescribeTaskDefinitionInput{
		TaskDefinition: &ref,
		Include:        []types.TaskDefinitionField{types.TaskDefinitionFieldTags},
	})
	switch {
	case failedWith(err, clientException, "Unable to describe task definition"):
		return nil, nil
	case err != nil:
		return nil, err
	case ptr.Value(output.TaskDefinition).Status == "":
		return nil, errEmptyReply
	default:
		return &revision{output.TaskDefinition, output.Tags}, nil
	}
}

// newestActive returns the revision that a family's name stands for, or nil if it has none.
func newestActive(ctx context.Context, client *awsecs.Client, family string) (*revision, error) {
	newest, err := describeRevision(ctx, client, family)
	if err != nil || newest == nil || newest.active() {
		return newest, err
	}
	// The name still resolves to a revision that has been deregistered.
	for older, err := range activeRevisions(ctx, client, ptr.Value(newest.Family), int(newest.Revision)) {
		return older, err
	}
	return nil, nil
}

// activeRevisions describes the ACTIVE revisions numbered below limit, newest first.
func activeRevisions(ctx context.Context, client *awsecs.Client, family string, limit int) iter.Seq2[*revision, error] {
	return func(yield func(*revision, error) bool) {
		for number, err := range revisionNumbers(ctx, client, family, types.TaskDefinitionStatusActive) {
			var live *revision
			if err == nil && number < limit {
				live, err = describeRevision(ctx, client, revisionRef{family, number}.String())
			}
			if err != nil {
				yield(nil, err)
				return
			}
			if live != nil && live.active() && !yield(live, nil) {
				return
			}
		}
	}
}

// highestRevision returns the highest number that ECS still lists for a family, or 0.
func highestRevision(ctx context.Context, client *awsecs.Client, family string) (int, error) {
	highest := 0
	for _, status := range []types.TaskDefinitionStatus{
		types.TaskDefinitionStatusActive, types.TaskDefinitionStatusInactive, types.TaskDefinitionStatusDeleteInProgress,
	} {
		for number, err := range revisionNumbers(ctx, client, family, status) {
			if err != nil {
				return 0, err
			}
			highest = max(highest, number)
			break
		}
	}
	return highest, nil
}

// revisionNumbers lists a family's revisions of one status, newest first, fetching pages as needed.
func revisionNumbers(ctx context.Context, client *awsecs.Client, family string, status types.TaskDefinitionStatus) iter.Seq2[int, error] {
	input := awsecs.ListTaskDefinitionsInput{FamilyPrefix: &family, Status: status, Sort: types.SortOrderDesc}
	send := func(input *awsecs.ListTaskDefinitionsInput) (*awsecs.ListTaskDefinitionsOutput, error) {
		return read(ctx, client.ListTaskDefinitions, input)
	}
	return func(yield func(int, error) bool) {
		for numbers, err := range revisionPages(input, send) {
			if err != nil {
				yield(0, err)
				return
			}
			slices.Sort(numbers)
			for _, number := range slices.Backward(numbers) {
				if !yield(number, nil) {
					return
				}
			}
		}
	}
}
