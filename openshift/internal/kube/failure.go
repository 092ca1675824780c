package kube

import (
	"context"
	"crypto/tls"
	"errors"
	"net/http"
	"regexp"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ensure/ensure/internal/converge"
	"github.com/ensure/ensure/internal/errs"
	"github.com/ensure/ensure/internal/retry"
)

// Admission control may respond with any status, so only the message tells its responses from those of RBAC
// and from the server's own failures. Admission control runs before the write is stored.
var (
	admissionDenied = regexp.MustCompile(`(admission webhook|AdmissionPolicy) .*denied`)
	webhookFailed   = regexp.MustCompile(`failed calling (admission )?webhook`)
)

// temporaryRefusal matches the 403s that say nothing of the caller's rights: an admission plugin has not
// filled its cache yet, or the controller of a disruption budget is behind.
var temporaryRefusal = regexp.MustCompile(`not yet ready to handle request|pdb disruptions allowed is negative|DisruptedPods map too big`)

// readOutcome classifies the error of a read, which may be nil.
func readOutcome(err error) converge.Outcome {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch code := Status(err).Code; {
	case err == nil, errors.Is(err, context.Canceled):
		return converge.Failed(err)
	case code == http.StatusTooManyRequests:
		return converge.Retry(retry.ReadThrottled, err)
	case untrusted, clientError(code): // a gateway may also respond like this while the server is unavailable
		return converge.Retry(retry.Denied, err)
	default:
		return converge.Retry(retry.ReadFailed, err)
	}
}

// writeOutcome classifies the error of a write, which may be nil.
func writeOutcome(err error, target Target) converge.Outcome {
	switch status := Status(err); {
	case err == nil:
		return converge.Done()
	case status.Code == http.StatusTooManyRequests:
		return converge.Retry(retry.WriteThrottled, err)
	case status.Code == http.StatusConflict, Absent(err, target): // the state is no longer what was read
		return converge.Retry(retry.Conflict, err)
	case admissionDenied.MatchString(status.Message):
		return converge.Failed(errs.Refused("%w", err))
	case webhookFailed.MatchString(status.Message):
		return converge.Retry(retry.WriteFailed, err)
	case temporaryRefusal.MatchString(status.Message):
		return converge.Retry(retry.Transitioning, err)
	case (status.Code == http.StatusBadRequest || status.Code == http.StatusUnprocessableEntity) && !apierrors.IsUnexpectedServerError(err):
		// Only the API server's own response shows that the spec is invalid. A gateway's response does not.
		return converge.Failed(errs.Invalid("", "%w", err))
	case clientError(status.Code):
		return converge.Retry(retry.Denied, err)
	default:
		return converge.Unclear(err)
	}
}

func clientError(code int32) bool {
	return code >= http.StatusBadRequest && code < http.StatusInternalServerError
}

// Denied reports whether the server refused the caller, as opposed to what the request asked for.
func Denied(outcome converge.Outcome) bool {
	return LacksRight(outcome.Err) || outcome.Retry == retry.Denied
}

// LacksRight reports whether the server has kept denying a request, while it allowed others.
func LacksRight(err error) bool {
	_, missing := errors.AsType[*missingRightError](err)
	return missing
}

// RetryWhileUnavailable gives a write that the server failed or throttled the retry policy of a failed read:
// once the call has begun to wait, the write is retried until the call's deadline.
func RetryWhileUnavailable(outcome converge.Outcome) converge.Outcome {
	if outcome.Retry == retry.WriteFailed || outcome.Retry == retry.WriteThrottled || outcome.Retry == retry.Transitioning {
		outcome.Retry = retry.ReadFailed
	}
	return outcome
}

// BeginWaitIfUnavailable calls converge.BeginWait if the error of a read says that the server is unavailable.
// It is for a call that may start while the API server's own host is rebooting.
func BeginWaitIfUnavailable(ctx context.Context, err error) {
	if retry.ReasonOf(err) == retry.ReadFailed {
		converge.BeginWait(ctx)
	}
}

// Status returns the server's response in err, or the zero value if err holds no response.
func Status(err error) metav1.Status {
	if failure, ok := errors.AsType[*apierrors.StatusError](err); ok {
		return failure.ErrStatus
	}
	return metav1.Status{}
}

// Absent reports whether the API server says that the target does not exist. A 404 from a gateway or
// from a wrong address names no object, or a different object.
func Absent(err error, target Target) bool {
	details := Status(err).Details
	return apierrors.IsNotFound(err) && !apierrors.IsUnexpectedServerError(err) && details != nil && target.Name != "" && details.Name == target.Name
}
