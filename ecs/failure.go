package ecs

import (
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/old/converge"
	"github.com/ensure/ensure/internal/old/fault"
	"github.com/ensure/ensure/internal/old/retry"
)

// ECS gives most refusals one of these two codes, so only the message tells them apart.
const (
	clientException  = "ClientException"
	invalidParameter = "InvalidParameterException"
)

// writeFailure gives a write's error its sentinel, and marks it if it is worth a retry.
func writeFailure(err error) error {
	status := httpStatus(err)
	switch _, unsendable := errors.AsType[*smithy.SerializationError](err); {
	case unsendable:
		return fault.New(ensure.ErrInvalid, "%w", err)
	case status < http.StatusBadRequest || status >= http.StatusInternalServerError:
		return converge.Unclear(err)
	case denied(err):
		return err

	case throttled(err):
		return retry.Because(retry.WriteThrottled, err)
	case failedWith(err, "UpdateInProgressException"), failedWith(err, invalidParameter,
		"Unable to assume the service linked role",
		"does not have an associated load balancer",
		"verify that the ECS service role being passed has the proper permissions"):
		return retry.Because(retry.Lag, err)
	// The read before the removal showed nothing in its way, so what blocks it is already going.
	case failedWith(err, "ClusterContainsServicesException"), failedWith(err, "ClusterContainsTasksException"),
		failedWith(err, "DependencyViolation", "has a dependent object"),
		failedWith(err, invalidParameter, "cannot be stopped while deployments are active", "is not in an ACTIVE state"):
		return retry.Because(retry.Lag, fault.New(ensure.ErrRefused, "%w", err))
	case failedWith(err, "ClusterContainsContainerInstancesException"), failedWith(err, "ClusterContainsCapacityProviderException"),
		failedWith(err, "ResourceInUseException"), failedWith(err, invalidParameter, "ExpressGatewayService"):
		return fault.New(ensure.ErrRefused, "%w", err)
	case failedWith(err, "ClusterNotFoundException"), failedWith(err, clientException, "TaskDefinition not found", "Cluster was not ACTIVE"):
		return retry.Because(retry.Lag, fault.New(ensure.ErrNotFound, "%w", err))
	case failedWith(err, "NamespaceNotFoundException"):
		return fault.New(ensure.ErrNotFound, "%w", err)

	case lostARace(err):
		return retry.Because(retry.Conflict, err)
	case blamesTheRequest(err):
		return fault.New(ensure.ErrInvalid, "%w", err)
	default:
		return err
	}
}

// lostARace reports whether a write was refused because the state is no longer what was read.
func lostARace(err error) bool {
	return failedWith(err, "ServiceNotFoundException") || failedWith(err, "ServiceNotActiveException") ||
		failedWith(err, "ResourceNotFoundException") || revisionIsGone(err) ||
		failedWith(err, clientException, "Too many concurrent attempts") ||
		failedWith(err, invalidParameter, "not idempotent", "idempotent request are inconsistent", "still Draining", "scaled above 0", "is inactive")
}

func revisionIsGone(err error) bool {
	fragments := []string{"TaskDefinition is inactive", "being deleted", "task definition does not exist"}
	return failedWith(err, clientException, fragments...) || failedWith(err, invalidParameter, fragments...)
}

// refuseIfDeregistered is for an update that names no task definition. A deregistered revision is
// then the service's own, so no retry can help.
func refuseIfDeregistered(err error) error {
	refusal, ok := errors.AsType[*smithy.OperationError](err)
	if !ok || !revisionIsGone(err) {
		return err
	}
	// The text of err has its secrets hidden, but err itself is marked for a retry.
	return fault.New(ensure.ErrRefused, "the service's task definition has been deregistered; move the service to an ACTIVE revision: %w",
		fault.Reword(refusal, err.Error()))
}

// blamesTheRequest reports whether ECS says that a value in the request is wrong. A ClientException
// can also be about the account or about ECS itself, so it counts only in the words of a validation error.
func blamesTheRequest(err error) bool {
	return failedWith(err, invalidParameter) ||
		failedWith(err, "PlatformUnknownException") || failedWith(err, "PlatformTaskDefinitionIncompatibilityException") ||
		failedWith(err, clientException,
			"Invalid ", "invalid characters", "is not a valid", "is not valid", "should not be null", "cannot be null", "cannot be empty",
			"should be one of", "must be at least", "must be at most", "must be greater", "must be less", "cannot be greater",
			"must match", "must be specified", "must also specify", "must be unique", "Duplicate ", "Unknown volume", "Actual length",
			"Container.", "essential container", "depend on container", "dependency container", "contains a cycle", "health check configured",
			"requires options", "networkMode", "Fargate requires", "Fargate only supports", "No Fargate configuration",
			"Fargate compatible", "Fargate launch type", "operating system family", "be defined at the task level", "execution role ARN",
			"At least one of", "should not be blank", "must be between", "is greater than", "is already used", "disallows options",
			"must be configured", "not allowed on Fargate", "Unrecognized Linux capabilities", "Health check ")
}

// failureInWait marks a read's error so that a wait under way outlasts it: ECS goes on with what
// is awaited, whether or not it can be watched. Other errors are returned as they are.
func failureInWait(err error) error {
	_, marked := retry.ReasonOf(err)
	verdicts := []error{ensure.ErrInvalid, ensure.ErrNotFound, ensure.ErrImmutable, ensure.ErrRefused, ensure.ErrConflict, ensure.ErrRolloutFailed}
	switch status := httpStatus(err); {
	case err == nil, marked, slices.ContainsFunc(verdicts, func(kind error) bool { return errors.Is(err, kind) }):
		return err
	case denied(err), status == http.StatusUnauthorized, status == http.StatusForbidden,
		failedWith(err, "ExpiredTokenException"), failedWith(err, "UnrecognizedClientException"):
		return retry.Because(retry.Denied, err)
	case status < http.StatusBadRequest, status >= http.StatusInternalServerError, status == http.StatusRequestTimeout:
		return retry.Because(retry.Unavailable, err)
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
	return failedWith(err, "AccessDeniedException") || failedWith(err, clientException, "not authorized")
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
