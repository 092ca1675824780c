package ecsapi

import (
	"context"
	"iter"
	"slices"

	awsecs "github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"github.com/ensure/ensure/ecs/internal/awsapi"
	"github.com/ensure/ensure/internal/ptr"
)

// Revision is one revision of a task definition, with its tags.
type Revision struct {
	*types.TaskDefinition
	Tags []types.Tag

	// OnlyPlanned means that a dry run would register the revision. Its ARN is then just "family:revision".
	OnlyPlanned bool
}

// Active reports whether the revision exists and has not been deregistered. r may be nil.
func (r *Revision) Active() bool { return r != nil && r.Status == types.TaskDefinitionStatusActive }

// ARN is empty if r is nil.
func (r *Revision) ARN() string {
	if r == nil {
		return ""
	}
	return ptr.Value(r.TaskDefinitionArn)
}

// Number is 0 if r is nil.
func (r *Revision) Number() int {
	if r == nil {
		return 0
	}
	return int(r.Revision)
}

func (r *Revision) name() string { return RevisionName(ptr.Value(r.Family), r.Number()) }

// DescribeRevision returns nil if ECS says that there is no such revision.
func (c *Client) DescribeRevision(ctx context.Context, ref string) (*Revision, error) {
	if future := c.revisionAsPlanned(ctx, ShortName(ref), nil); future != nil {
		return future, nil
	}
	output, err := awsapi.Read(ctx, c.DescribeTaskDefinition, &awsecs.DescribeTaskDefinitionInput{
		TaskDefinition: &ref,
		Include:        []types.TaskDefinitionField{types.TaskDefinitionFieldTags},
	})
	switch {
	case awsapi.FailedWith(err, clientException, "Unable to describe task definition"):
		return nil, nil
	case err != nil:
		return nil, err
	case ptr.Value(output.TaskDefinition).Status == "":
		return nil, awsapi.ErrIncomplete
	default:
		live := &Revision{TaskDefinition: output.TaskDefinition, Tags: output.Tags}
		return c.revisionAsPlanned(ctx, live.name(), live), nil
	}
}

// NewestActive returns the revision that a family's name or ARN stands for, or nil if the family has no ACTIVE revision.
func (c *Client) NewestActive(ctx context.Context, family string) (*Revision, error) {
	newest, err := c.DescribeRevision(ctx, family)
	if err != nil {
		return nil, err
	}
	// ECS does not show a revision that is only planned, and it may not yet show one that was just registered.
	for _, recent := range slices.Backward(c.registrations(ctx, ShortName(family))) {
		if recent.Number() <= newest.Number() {
			break
		}
		switch current, err := c.DescribeRevision(ctx, recent.ARN()); {
		case err != nil, current.Active():
			return current, err
		case current == nil:
			return recent, nil
		}
	}
	if newest == nil || newest.Active() {
		return newest, nil
	}
	// The name still resolves to a revision that has been deregistered.
	for older, err := range c.ActiveRevisions(ctx, ptr.Value(newest.Family), newest.Number()) {
		return older, err
	}
	return nil, nil
}

// ActiveRevisions describes the ACTIVE revisions that are numbered below limit, newest first.
func (c *Client) ActiveRevisions(ctx context.Context, family string, limit int) iter.Seq2[*Revision, error] {
	return func(yield func(*Revision, error) bool) {
		for number, err := range c.RevisionNumbers(ctx, family, types.TaskDefinitionStatusActive) {
			var live *Revision
			if err == nil && number < limit {
				live, err = c.DescribeRevision(ctx, RevisionName(family, number))
			}
			if err != nil {
				yield(nil, err)
				return
			}
			if live.Active() && !yield(live, nil) {
				return
			}
		}
	}
}

// HighestRevision returns the highest number that ECS still lists for a family, or 0.
func (c *Client) HighestRevision(ctx context.Context, family string) (highest int, _ error) {
	for _, status := range []types.TaskDefinitionStatus{
		types.TaskDefinitionStatusActive, types.TaskDefinitionStatusInactive, types.TaskDefinitionStatusDeleteInProgress,
	} {
		for number, err := range c.RevisionNumbers(ctx, family, status) {
			if err != nil {
				return 0, err
			}
			highest = max(highest, number)
			break
		}
	}
	return highest, nil
}

// RevisionNumbers lists a family's revisions of one status, newest first. It fetches pages as they are needed.
func (c *Client) RevisionNumbers(ctx context.Context, family string, status types.TaskDefinitionStatus) iter.Seq2[int, error] {
	pages := awsapi.Pages(func(token *string) ([]string, *string, error) {
		output, err := awsapi.ReadOneOfMany(ctx, c.ListTaskDefinitions, &awsecs.ListTaskDefinitionsInput{
			FamilyPrefix: &family, Status: status, Sort: types.SortOrderDesc, NextToken: token,
		})
		return ptr.Value(output).TaskDefinitionArns, ptr.Value(output).NextToken, err
	})
	return c.numbersAsPlanned(ctx, family, status, func(yield func(int, error) bool) {
		for arns, err := range pages {
			if err != nil {
				yield(0, err)
				return
			}
			var numbers []int
			for _, arn := range arns {
				// FamilyPrefix is an exact name, despite what it is called.
				if ref, ok := ParseRevisionRef(arn); ok && ref.Family == family {
					numbers = append(numbers, ref.Revision)
				}
			}
			slices.Sort(numbers)
			for _, number := range slices.Backward(numbers) {
				if !yield(number, nil) {
					return
				}
			}
		}
	})
}
