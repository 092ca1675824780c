package scalingapi

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/service/applicationautoscaling"
	"github.com/aws/aws-sdk-go-v2/service/applicationautoscaling/types"

	"github.com/ensure/ensure/ecs/internal/awsapi"
	"github.com/ensure/ensure/internal/converge"
	"github.com/ensure/ensure/internal/ptr"
)

// Registration creates a target, or changes the fields that are set. AWS refuses Tags for a target that exists.
type Registration struct {
	Min, Max  *int32
	Suspended *types.SuspendedState
	Tags      map[string]string
}

// Register returns the target's ARN, if AWS gives one.
func (c *Client) Register(ctx context.Context, r Registration) (arn string, _ converge.Outcome) {
	output, outcome := write(ctx, c, "", c.sdk.RegisterScalableTarget, &applicationautoscaling.RegisterScalableTargetInput{
		ServiceNamespace: namespace, ScalableDimension: dimension, ResourceId: c.resourceID(),
		MinCapacity: r.Min, MaxCapacity: r.Max, SuspendedState: r.Suspended, Tags: r.Tags,
	})
	return ptr.Value(output.ScalableTargetARN), outcome
}

// Deregister deletes the target, with its policies and scheduled actions.
func (c *Client) Deregister(ctx context.Context) converge.Outcome {
	_, outcome := write(ctx, c, "", c.sdk.DeregisterScalableTarget, &applicationautoscaling.DeregisterScalableTargetInput{
		ServiceNamespace: namespace, ScalableDimension: dimension, ResourceId: c.resourceID(),
	})
	return outcome
}

// PutPolicy creates or replaces a policy, and returns its ARN.
func (c *Client) PutPolicy(ctx context.Context, policy types.ScalingPolicy) (arn string, _ converge.Outcome) {
	output, outcome := write(ctx, c, PolicyPath(*policy.PolicyName), c.sdk.PutScalingPolicy, &applicationautoscaling.PutScalingPolicyInput{
		ServiceNamespace: namespace, ScalableDimension: dimension, ResourceId: c.resourceID(),
		PolicyName: policy.PolicyName, PolicyType: policy.PolicyType,
		TargetTrackingScalingPolicyConfiguration: policy.TargetTrackingScalingPolicyConfiguration,
		StepScalingPolicyConfiguration:           policy.StepScalingPolicyConfiguration,
		PredictiveScalingPolicyConfiguration:     policy.PredictiveScalingPolicyConfiguration,
	})
	if outcome.Succeeded() && output.PolicyARN == nil {
		return "", converge.Unclear(awsapi.ErrIncomplete)
	}
	return ptr.Value(output.PolicyARN), outcome
}

// DeletePolicy deletes one policy.
func (c *Client) DeletePolicy(ctx context.Context, name string) converge.Outcome {
	_, outcome := write(ctx, c, PolicyPath(name), c.sdk.DeleteScalingPolicy, &applicationautoscaling.DeleteScalingPolicyInput{
		ServiceNamespace: namespace, ScalableDimension: dimension, ResourceId: c.resourceID(), PolicyName: &name,
	})
	return outcome
}

// PutAction creates or updates a scheduled action. An update keeps the old time zone if none is given.
func (c *Client) PutAction(ctx context.Context, action types.ScheduledAction) converge.Outcome {
	_, outcome := write(ctx, c, ActionPath(*action.ScheduledActionName), c.sdk.PutScheduledAction, &applicationautoscaling.PutScheduledActionInput{
		ServiceNamespace: namespace, ScalableDimension: dimension, ResourceId: c.resourceID(),
		ScheduledActionName: action.ScheduledActionName, Schedule: action.Schedule, Timezone: action.Timezone,
		StartTime: action.StartTime, EndTime: action.EndTime, ScalableTargetAction: action.ScalableTargetAction,
	})
	return outcome
}

// DeleteAction deletes one scheduled action.
func (c *Client) DeleteAction(ctx context.Context, name string) converge.Outcome {
	_, outcome := write(ctx, c, ActionPath(name), c.sdk.DeleteScheduledAction, &applicationautoscaling.DeleteScheduledActionInput{
		ServiceNamespace: namespace, ScalableDimension: dimension, ResourceId: c.resourceID(), ScheduledActionName: &name,
	})
	return outcome
}

// Tag sets tags of the target that has the ARN.
func (c *Client) Tag(ctx context.Context, arn string, tags map[string]string) converge.Outcome {
	_, outcome := write(ctx, c, "tags", c.sdk.TagResource, &applicationautoscaling.TagResourceInput{ResourceARN: &arn, Tags: tags})
	return outcome
}

// Untag deletes tags of the target that has the ARN.
func (c *Client) Untag(ctx context.Context, arn string, keys []string) converge.Outcome {
	_, outcome := write(ctx, c, "removeTags", c.sdk.UntagResource, &applicationautoscaling.UntagResourceInput{ResourceARN: &arn, TagKeys: keys})
	return outcome
}

// PolicyPath is how changes and errors name a policy.
func PolicyPath(name string) string { return "policies[" + name + "]" }

// ActionPath is how changes and errors name a scheduled action.
func ActionPath(name string) string { return "actions[" + name + "]" }

// write sends a request exactly once. path is the part of the spec to blame if AWS finds the request invalid.
func write[In, Out any](
	ctx context.Context, c *Client, path string, op awsapi.Operation[In, Out, applicationautoscaling.Options], input *In,
) (Out, converge.Outcome) {
	output, outcome := awsapi.Write(ctx, op, input, func(err error) converge.Outcome { return c.classify(path, err) })
	return ptr.Value(output), reclassify(path, outcome)
}
