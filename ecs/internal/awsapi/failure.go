package awsapi

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/ensure/ensure/internal/converge"
	"github.com/ensure/ensure/internal/errs"
	"github.com/ensure/ensure/internal/retry"
)

func readFailure(err error) error {
	switch status := httpStatus(err); {
	case err == nil:
		return nil
	case throttled(err):
		return retry.Because(retry.ReadThrottled, err)
	case Denied(err), status == http.StatusUnauthorized, status == http.StatusForbidden,
		hasCode(err, "ExpiredTokenException", "ExpiredToken", "UnrecognizedClientException"):
		return retry.Because(retry.Denied, err)
	case !rejected(err), status == http.StatusRequestTimeout:
		return retry.Because(retry.ClientGaveUp, err)
	default:
		return err
	}
}

func writeFailure(err error, classify func(error) converge.Outcome) converge.Outcome {
	switch _, unsendable := errors.AsType[*smithy.SerializationError](err); {
	case unsendable:
		return converge.Failed(errs.Invalid("", "%w", err))
	case !rejected(err):
		return converge.Unclear(err)
	case (Denied(err) || hasCode(err, clientException)) && mentions(err, "iam:PassRole"):
		return converge.Retry(retry.NewRole,
			fmt.Errorf("the role may be new, so this denial is retried for 15 seconds; if it lasts, allow iam:PassRole on the role: %w", err))
	case Denied(err):
		return converge.Failed(err)
	case throttled(err):
		return converge.Retry(retry.WriteThrottled, err)
	default:
		return classify(err)
	}
}

// rejected reports whether the server answered with a 4xx status, which means that it did not act.
func rejected(err error) bool {
	status := httpStatus(err)
	return status >= http.StatusBadRequest && status < http.StatusInternalServerError
}

// httpStatus returns 0 if there was no response.
func httpStatus(err error) int {
	if response, ok := errors.AsType[*smithyhttp.ResponseError](err); ok {
		return response.HTTPStatusCode()
	}
	return 0
}

// throttled leaves out LimitExceededException, which the SDK counts too: it often means a quota, which no retry helps.
func throttled(err error) bool {
	return httpStatus(err) == http.StatusTooManyRequests || hasCode(err, "ThrottlingException", "Throttling", "ThrottledException",
		"RequestThrottled", "RequestThrottledException", "RequestLimitExceeded", "TooManyRequestsException", "SlowDown")
}

// clientException is the code that some services give to any rejection, a denial included.
const clientException = "ClientException"

// Denied reports whether IAM denied the request.
func Denied(err error) bool {
	return hasCode(err, "AccessDeniedException", "AccessDenied", "UnauthorizedOperation") || FailedWith(err, clientException, "not authorized")
}

// FailedWith reports whether err has the code and, if any fragments are given, one of them in its message.
// It reads the message as the server sent it, before any secret was hidden.
func FailedWith(err error, code string, fragments ...string) bool {
	return hasCode(err, code) && (len(fragments) == 0 || mentions(err, fragments...))
}

func hasCode(err error, codes ...string) bool {
	failure, ok := errors.AsType[smithy.APIError](err)
	return ok && slices.Contains(codes, failure.ErrorCode())
}

func mentions(err error, fragments ...string) bool {
	failure, ok := errors.AsType[smithy.APIError](err)
	return ok && slices.ContainsFunc(fragments, func(fragment string) bool { return strings.Contains(failure.ErrorMessage(), fragment) })
}
