package scalingapi

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/applicationautoscaling"
	"github.com/aws/aws-sdk-go-v2/service/applicationautoscaling/types"

	"github.com/ensure/ensure/ecs/internal/awsapi"
	"github.com/ensure/ensure/internal/ptr"
)

// Target is a service's scalable target.
type Target struct {
	// ARN is empty if the target is OnlyPlanned, or is older than AWS's tags for targets.
	ARN       string
	Min, Max  int
	Suspended *types.SuspendedState
	// OnlyPlanned means that a dry run would register the target, so AWS knows nothing of it.
	OnlyPlanned bool
}

// Target returns nil if the service has no target, which is also the case if there is no such service.
func (c *Client) Target(ctx context.Context) (*Target, error) {
	if target, ok := future[*Target](ctx, c); ok {
		return target, nil
	}
	found, err := collect(func(token *string) ([]types.ScalableTarget, *string, error) {
		output, err := read(ctx, c.sdk.DescribeScalableTargets, &applicationautoscaling.DescribeScalableTargetsInput{
			ServiceNamespace: namespace, ScalableDimension: dimension, ResourceIds: []string{*c.resourceID()}, NextToken: token,
		})
		return output.ScalableTargets, output.NextToken, err
	})
	if err != nil || len(found) == 0 {
		return nil, err
	}
	live := found[0]
	if live.MinCapacity == nil || live.MaxCapacity == nil {
		return nil, awsapi.ErrIncomplete
	}
	return &Target{ARN: ptr.Value(live.ScalableTargetARN), Min: int(*live.MinCapacity), Max: int(*live.MaxCapacity), Suspended: live.SuspendedState}, nil
}

// Policies returns the target's policies, sorted by name.
func (c *Client) Policies(ctx context.Context) (policies []types.ScalingPolicy, err error) {
	policies, ok := future[[]types.ScalingPolicy](ctx, c)
	if !ok {
		policies, err = collect(func(token *string) ([]types.ScalingPolicy, *string, error) {
			output, err := read(ctx, c.sdk.DescribeScalingPolicies, &applicationautoscaling.DescribeScalingPoliciesInput{
				ServiceNamespace: namespace, ScalableDimension: dimension, ResourceId: c.resourceID(), NextToken: token,
			})
			return output.ScalingPolicies, output.NextToken, err
		})
	}
	return sorted(policies, func(p types.ScalingPolicy) *string { return p.PolicyName }), err
}

// Actions returns the target's scheduled actions, sorted by name.
func (c *Client) Actions(ctx context.Context) (actions []types.ScheduledAction, err error) {
	actions, ok := future[[]types.ScheduledAction](ctx, c)
	if !ok {
		actions, err = collect(func(token *string) ([]types.ScheduledAction, *string, error) {
			output, err := read(ctx, c.sdk.DescribeScheduledActions, &applicationautoscaling.DescribeScheduledActionsInput{
				ServiceNamespace: namespace, ScalableDimension: dimension, ResourceId: c.resourceID(), NextToken: token,
			})
			return output.ScheduledActions, output.NextToken, err
		})
	}
	return sorted(actions, func(a types.ScheduledAction) *string { return a.ScheduledActionName }), err
}

// Tags returns the target's tags, without the reserved tags.
func (c *Client) Tags(ctx context.Context, target *Target) (map[string]string, error) {
	if tags, ok := future[map[string]string](ctx, c); ok || target.ARN == "" {
		return maps.Clone(tags), nil
	}
	output, err := read(ctx, c.sdk.ListTagsForResource, &applicationautoscaling.ListTagsForResourceInput{ResourceARN: &target.ARN})
	if err == nil && output.Tags == nil {
		err = awsapi.ErrIncomplete
	}
	maps.DeleteFunc(output.Tags, func(key, _ string) bool { return ReservedTag(key) })
	return output.Tags, err
}

// ReservedTag reports whether AWS owns the key. Such tags cannot be set or removed.
func ReservedTag(key string) bool { return strings.HasPrefix(strings.ToLower(key), "aws:") }

func read[In, Out any](ctx context.Context, op awsapi.Operation[In, Out, applicationautoscaling.Options], input *In) (Out, error) {
	output, err := awsapi.Read(ctx, op, input)
	return ptr.Value(output), readFailure(err)
}

// collect joins all pages. No request sets MaxResults, since AWS then cuts the list short and gives no token.
func collect[T any](fetch func(token *string) ([]T, *string, error)) (all []T, _ error) {
	for page, err := range awsapi.Pages(fetch) {
		if err != nil {
			return nil, err
		}
		all = append(all, page...)
	}
	return all, nil
}

func sorted[T any](items []T, name func(T) *string) []T {
	return slices.SortedFunc(slices.Values(items), func(a, b T) int { return strings.Compare(ptr.Value(name(a)), ptr.Value(name(b))) })
}
