package kube

import (
	"context"
	"crypto/tls"
	"errors"
	"net/http"
	"regexp"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/old/converge"
	"github.com/ensure/ensure/internal/old/fault"
	"github.com/ensure/ensure/internal/old/retry"
)

// Admission control may answer with any status, so only the message tells its answers from RBAC's or
// from the server's own failures. It runs before the write is stored.
var (
	admissionDenied = regexp.MustCompile(`(admission webhook|AdmissionPolicy) .*denied`)
	webhookFailed   = regexp.MustCompile(`failed calling (admission )?webhook`)
)

// passingRefusal matches the 403s that say nothing of the caller's rights: an admission plugin has not
// filled its cache yet, or the controller of a disruption budget is behind.
var passingRefusal = regexp.MustCompile(`not yet ready to handle request|pdb disruptions allowed is negative|DisruptedPods map too big`)

// readFailure marks a failed read with what to do about it.
func readFailure(err error) error {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch code := Status(err).Code; {
	case err == nil, errors.Is(err, context.Canceled):
		return err
	case code == http.StatusTooManyRequests:
		return retry.Because(retry.ReadThrottled, err)
	case untrusted, clientError(code): // a gateway may also answer so while the server is away
		return retry.Because(retry.Denied, err)
	default:
		return retry.Because(retry.Unavailable, err)
	}
}

// writeFailure marks a failed write with what to do about it.
func writeFailure(err error, target Target) error {
	switch status := Status(err); {
	case err == nil:
		return nil
	case status.Code == http.StatusTooManyRequests:
		return retry.Because(retry.WriteThrottled, err)
	case status.Code == http.StatusConflict, Absent(err, target): // the state is no longer what was read
		return retry.Because(retry.Conflict, err)
	case admissionDenied.MatchString(status.Message):
		return fault.New(ensure.ErrRefused, "%w", err)
	case webhookFailed.MatchString(status.Message):
		return retry.Because(retry.Fault, err)
	case passingRefusal.MatchString(status.Message):
		return retry.Because(retry.Passing, err)
	case (status.Code == http.StatusBadRequest || status.Code == http.StatusUnprocessableEntity) && !apierrors.IsUnexpectedServerError(err):
		// Only the API server's own answer is a verdict on the spec. A gateway's is not.
		return fault.New(ensure.ErrInvalid, "%w", err)
	case clientError(status.Code):
		return retry.Because(retry.Denied, err)
	default:
		return converge.Unclear(err)
	}
}

func clientError(code int32) bool {
	return code >= http.StatusBadRequest && code < http.StatusInternalServerError
}

// Denied reports whether err is a refusal of the caller, and not of what the request asked for.
func Denied(err error) bool {
	_, missingRight := errors.AsType[*missingRightError](err)
	reason, retried := retry.ReasonOf(err)
	return missingRight || retried && reason == retry.Denied
}

// Outlast marks a write that the server failed or throttled, so that a wait under way retries it until its deadline.
func Outlast(err error) error {
	if reason, retried := retry.ReasonOf(err); retried && (reason == retry.Fault || reason == retry.WriteThrottled || reason == retry.Passing) {
		return retry.Because(retry.Unavailable, err)
	}
	return err
}

// AwaitServer puts the wait of ctx under way if err says that the server is away. It is for a wait that may
// begin while the API server's own host is rebooting.
func AwaitServer(ctx context.Context, err error) {
	if reason, retried := retry.ReasonOf(err); retried && reason == retry.Unavailable {
		retry.Answered(ctx)
	}
}

// Status returns the server's answer in err, or the zero value if there is none.
func Status(err error) metav1.Status {
	if failure, ok := errors.AsType[*apierrors.StatusError](err); ok {
		return failure.ErrStatus
	}
	return metav1.Status{}
}

// Absent reports whether the API server says that the target does not exist. A 404 from a gateway or
// from a wrong address names no object, or another one.
func Absent(err error, target Target) bool {
	details := Status(err).Details
	return apierrors.IsNotFound(err) && !apierrors.IsUnexpectedServerError(err) && details != nil && target.Name != "" && details.Name == target.Name
}
