package ecs

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsecs "github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/converge"
	"github.com/ensure/ensure/internal/fault"
	"github.com/ensure/ensure/internal/reply"
	"github.com/ensure/ensure/internal/retry"
)

// errEmptyReply is a success that lacks its subject, which proves neither presence nor absence.
var errEmptyReply = errors.New("the reply from ECS is incomplete")

// operation is a method of the SDK's client.
type operation[In, Out any] func(context.Context, *In, ...func(*awsecs.Options)) (*Out, error)

// read sends a request that changes nothing, which the SDK retries as it is configured to.
func read[In, Out any](ctx context.Context, op operation[In, Out], input *In) (*Out, error) {
	output, err := op(ctx, input, wholeReplies)
	if throttled(err) {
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
		err = fault.Redact(err, secrets)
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

func writeFailure(err error) error {
	status := httpStatus(err)
	const invalidParameter = "InvalidParameterException"
	switch _, unsendable := errors.AsType[*smithy.SerializationError](err); {
	case unsendable:
		return fault.New(ensure.ErrInvalid, "%w", err)
	case status < http.StatusBadRequest || status >= http.StatusInternalServerError:
		return converge.Unclear(err)
	case denied(err):
		return err

	case throttled(err):
		return retry.Because(retry.WriteThrottled, err)
	case failedWith(err, invalidParameter,
		"Unable to assume the service linked role",
		"does not have an associated load balancer",
		"verify that the ECS service role being passed has the proper permissions"):
		return retry.Because(retry.Lag, err)
	case failedWith(err, invalidParameter, "cannot be stopped while deployments are active"):
		return retry.Because(retry.Lag, fault.New(ensure.ErrRefused, "%w", err))
	case failedWith(err, "UpdateInProgressException"):
		return retry.Because(retry.Lag, err)
	// The cluster's counts showed nothing, so these are on their way out.
	case failedWith(err, "ClusterContainsServicesException"), failedWith(err, "ClusterContainsTasksException"):
		return retry.Because(retry.Lag, fault.New(ensure.ErrRefused, "%w", err))
	case failedWith(err, "ClusterContainsContainerInstancesException"), failedWith(err, "ClusterContainsCapacityProviderException"),
		failedWith(err, "ResourceInUseException"):
		return fault.New(ensure.ErrRefused, "%w", err)
	case failedWith(err, "ClusterNotFoundException"):
		return retry.Because(retry.Lag, fault.New(ensure.ErrNotFound, "%w", err))

	// The state is no longer what was read.
	case failedWith(err, "ServiceNotFoundException"),
		failedWith(err, "ServiceNotActiveException"),
		failedWith(err, "ClientException", "Too many concurrent attempts"),
		failedWith(err, invalidParameter, "not idempotent", "still Draining", "scaled above 0"):
		return retry.Because(retry.Conflict, err)

	case failedWith(err, "ClientException"),
		failedWith(err, invalidParameter),
		failedWith(err, "PlatformUnknownException"),
		failedWith(err, "PlatformTaskDefinitionIncompatibilityException"):
		return fault.New(ensure.ErrInvalid, "%w", err)
	case failedWith(err, "NamespaceNotFoundException"):
		return fault.New(ensure.ErrNotFound, "%w", err)
	default:
		return err
	}
}

// httpStatus returns 0 if there was no response.
func httpStatus(err error) int {
	if response, ok := errors.AsType[*smithyhttp.ResponseError](err); ok {
		return response.HTTPStatusCode()
	}
	return 0
}

func throttled(err error) bool {
	return httpStatus(err) == http.StatusTooManyRequests || failedWith(err, "ThrottlingException")
}

func denied(err error) bool {
	return failedWith(err, "AccessDeniedException") || failedWith(err, "ClientException", "not authorized")
}

// failedWith reports whether err has the code and, if any are given, one of the text fragments.
func failedWith(err error, code string, fragments ...string) bool {
	failure, ok := errors.AsType[smithy.APIError](err)
	if !ok || failure.ErrorCode() != code {
		return false
	}
	return len(fragments) == 0 || slices.ContainsFunc(fragments, func(fragment string) bool {
		return strings.Contains(failure.ErrorMessage(), fragment)
	})
}
