package scalingapi

import (
	"errors"

	"github.com/aws/smithy-go"

	"github.com/ensure/ensure/ecs/internal/awsapi"
	"github.com/ensure/ensure/internal/converge"
	"github.com/ensure/ensure/internal/errs"
	"github.com/ensure/ensure/internal/retry"
)

const (
	validation       = "ValidationException" // most rejections, which only the message tells apart
	concurrentUpdate = "ConcurrentUpdateException"
	resourceNotFound = "ResourceNotFoundException"
	alarmsUnreadable = "FailedResourceAccessException" // as while the service-linked role is new
)

// classify gives the rejection of a write its sentinel, and says whether it is worth a retry.
func (c *Client) classify(path string, err error) converge.Outcome {
	failedWith := awsapi.FailedWith
	switch {
	// A new service takes a moment to be known here. A mistyped name should not take minutes to fail.
	case failedWith(err, validation, "ECS service doesn't exist"):
		return converge.Retry(retry.Transitioning, errs.NotFound(ServiceKind, c.Name, "create it first, or check the cluster and the region: %w", err))

	// The read and the write disagree on what exists. One of them lags, or another writer came between them.
	case failedWith(err, "ObjectNotFoundException"), failedWith(err, resourceNotFound), failedWith(err, validation, "already exists"):
		return converge.Retry(retry.Inconsistent, err)
	// The plan has checked these against what it read, so the state has changed since.
	case path == "" && failedWith(err, validation, "capacity must be specified", "cannot be less than"),
		failedWith(err, validation, "Only one TargetTrackingScaling policy"):
		return converge.Retry(retry.Conflict, err)

	// An account's first registration creates the service-linked role, which IAM takes a while to spread.
	case failedWith(err, validation, "Unable to assume IAM role"):
		return converge.Retry(retry.Inconsistent, err)
	case failedWith(err, alarmsUnreadable):
		return converge.Retry(retry.NewRole, err)

	case failedWith(err, "LimitExceededException"), failedWith(err, "TooManyTagsException"):
		return converge.Failed(errs.Refused("%w", err))
	case failedWith(err, validation) && !failedWith(err, validation, "not authorized", "permission"):
		return converge.Failed(errs.Invalid(path, "%w", err))
	default:
		return converge.Failed(err)
	}
}

// reclassify corrects the failures that need not have a 4xx status, and yet are known to have changed nothing.
func reclassify(path string, outcome converge.Outcome) converge.Outcome {
	switch _, unsent := errors.AsType[smithy.InvalidParamsError](outcome.Err); {
	case unsent:
		return converge.Failed(errs.Invalid(path, "%w", outcome.Err))
	case awsapi.FailedWith(outcome.Err, concurrentUpdate):
		return converge.Retry(retry.Conflict, outcome.Err)
	default:
		return outcome
	}
}

func readFailure(err error) error {
	switch {
	case awsapi.FailedWith(err, concurrentUpdate):
		return retry.Because(retry.Conflict, err)
	case awsapi.FailedWith(err, resourceNotFound): // the target has gone since it was described
		return retry.Because(retry.Inconsistent, err)
	case awsapi.FailedWith(err, alarmsUnreadable):
		return retry.Because(retry.NewRole, err)
	default:
		return err
	}
}
