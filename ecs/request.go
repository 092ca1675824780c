package ecs

import (
	"cmp"
	"context"
	"errors"
	"log/slog"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsecs "github.com/aws/aws-sdk-go-v2/service/ecs"

	"github.com/ensure/ensure/internal/old/converge"
	"github.com/ensure/ensure/internal/old/retry"
	"github.com/ensure/ensure/internal/reply"
)

// errEmptyReply is a success that lacks its subject, which proves neither presence nor absence.
var errEmptyReply = errors.New("the reply from ECS is incomplete")

// operation is a method of the SDK's client.
type operation[In, Out any] func(context.Context, *In, ...func(*awsecs.Options)) (*Out, error)

// read sends a request that changes nothing, which the SDK retries as it is configured to.
func read[In, Out any](ctx context.Context, op operation[In, Out], input *In) (*Out, error) {
	output, err := op(ctx, input, wholeReplies)
	if err == nil {
		retry.Answered(ctx)
	} else if throttled(err) {
		err = retry.Because(retry.ReadThrottled, err)
	}
	return output, err
}

func wholeReplies(o *awsecs.Options) { o.HTTPClient = reply.Whole(o.HTTPClient.Do) }

// write sends a request once, and marks a failure with what to do about it. Left to itself, the
// SDK would send it again without looking, and so register or deploy twice.
func write[In, Out any](ctx context.Context, op operation[In, Out], input *In, secrets ...string) (*Out, error) {
	output, err := op(ctx, input, wholeReplies, func(o *awsecs.Options) { o.Retryer = aws.NopRetryer{} })
	if err == nil {
		return output, nil
	}
	// A denial names the region, which is often a log option too, but quotes nothing of the request.
	if !denied(err) {
		err = redactRefusal(err, secrets)
	}
	return nil, writeFailure(err)
}

// keepReply stores the resource that a write returned, since a read this soon could be stale.
func keepReply[T any](kept **T, returned *T, err error) error {
	if err != nil {
		return err
	}
	if returned == nil {
		return converge.Unclear(errEmptyReply)
	}
	*kept = returned
	return nil
}

// patiently repeats one request for as long as it is throttled, where planning afresh would cost too much.
func patiently(ctx context.Context, log *slog.Logger, request func() error) error {
	var other error
	err := retry.Do(ctx, log, func() error {
		err := request()
		if reason, _ := retry.ReasonOf(err); reason == retry.ReadThrottled || reason == retry.WriteThrottled {
			return err
		}
		other = err
		return nil
	})
	return cmp.Or(err, other)
}
