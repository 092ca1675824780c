package dockerapi

import (
	"context"
	"crypto/tls"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/containerd/errdefs"
	"github.com/containerd/errdefs/pkg/errhttp"
	"github.com/docker/docker/client"

	"github.com/ensure/ensure/internal/converge"
	"github.com/ensure/ensure/internal/errs"
	"github.com/ensure/ensure/internal/retry"
)

// CannotListen is a manager's error for an address that its host lacks, or for a port in use.
const CannotListen = "failed to listen on remote API address"

var errIncomplete = errors.New("the daemon's response is incomplete")

// Incomplete returns the error for a response that lacks something which every daemon gives.
func Incomplete() error { return readFailure(errIncomplete) }

// statusError is a response other than a success. It matches the errors of package errdefs.
type statusError struct {
	status  int
	message string
}

func (e *statusError) Error() string { return "Error response from daemon: " + e.message }

func (e *statusError) Unwrap() error {
	if e.status == http.StatusBadGateway || e.status > http.StatusServiceUnavailable {
		return errdefs.ErrInternal
	}
	return errhttp.ToNative(e.status)
}

// Status returns the HTTP status that err came with, or 0 if there was no response.
func Status(err error) int {
	if failure, ok := errors.AsType[*statusError](err); ok {
		return failure.status
	}
	return 0
}

// Unreachable reports whether err is a failure without a response from the daemon. A gateway may have responded.
func Unreachable(err error) bool {
	return err != nil && (Status(err) == 0 || Status(err) > http.StatusInternalServerError)
}

// dialError is a failure to connect, so its request was never sent.
type dialError struct {
	host  string
	cause error
}

func (e *dialError) Error() string {
	return "cannot connect to the Docker daemon at " + e.host + ": " + e.cause.Error()
}

func (e *dialError) Unwrap() []error {
	return []error{e.cause, client.ErrorConnectionFailed(e.host)} //nolint:staticcheck // the only way to match client.IsErrConnectionFailed
}

// ErrInUse marks the refusal to remove a secret, config or network that something uses.
var ErrInUse = errors.New("it is in use")

// ErrLogin marks a failure to connect that must not be retried, since repeated logins can lock an account.
var ErrLogin = errors.New("the login failed")

// MessageContains reports whether the text of err has one of the fragments. The daemon has no error codes.
func MessageContains(err error, fragments ...string) bool {
	return err != nil && slices.ContainsFunc(fragments, func(fragment string) bool { return strings.Contains(err.Error(), fragment) })
}

// readFailure gives a failed read its reason for a retry, if it has any.
func readFailure(err error) error {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch status := Status(err); {
	case status == http.StatusTooManyRequests:
		return retry.Because(retry.ReadThrottled, err)
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		return retry.Because(retry.Denied, err)
	case wrongVersion(err):
		return retry.Because(retry.ReadFailed, err)
	case untrusted, errors.Is(err, ErrLogin), errors.Is(err, context.Canceled), rejected(status):
		return err
	default:
		return retry.Because(retry.ReadFailed, err)
	}
}

// wrongVersion reports whether the daemon has been replaced by another release, whose version the client has just learned.
func wrongVersion(err error) bool {
	return Status(err) == http.StatusBadRequest && MessageContains(err, "client version")
}

// rejected reports whether a status means that the request was not carried out, and would not be next time.
func rejected(status int) bool {
	return status >= http.StatusMultipleChoices && status < http.StatusInternalServerError && status != http.StatusRequestTimeout
}

// WriteOutcome classifies the error of a write, and hides the secrets in its text. Nil is a success.
func WriteOutcome(err error, secrets ...string) converge.Outcome {
	if err == nil {
		return converge.Done()
	}
	// The cases test the unredacted text, since a secret may be a word that tells one failure from another.
	redacted := Redact(err, secrets)
	_, undialed := errors.AsType[*dialError](err)
	_, unsent := errors.AsType[*unsentError](err)
	switch status := Status(err); {
	case errors.Is(err, ErrLogin):
		return converge.Failed(redacted)
	case undialed, unsent, wrongVersion(err):
		return converge.Retry(retry.WriteFailed, redacted)
	case status == http.StatusTooManyRequests:
		return converge.Retry(retry.WriteThrottled, redacted)

	// The state is no longer what was read.
	case status == http.StatusNotFound, status == http.StatusConflict, NameTaken(err),
		status == http.StatusInternalServerError && MessageContains(err, "update out of sequence", "object does not exist"),
		status == http.StatusServiceUnavailable && MessageContains(err, "This node is", "Swarm is encrypted"):
		return converge.Retry(retry.Conflict, redacted)

	// The daemon's manager was not running when it was read.
	case MessageContains(err, "attempting to leave the swarm"):
		return converge.Retry(retry.Transitioning, errs.Refused("%w", redacted))

	case MessageContains(err, "FailedPrecondition", "is already in use by service", CannotListen):
		return converge.Failed(errs.Refused("%w", redacted))
	case status == http.StatusBadRequest, MessageContains(err, "code = InvalidArgument"):
		return converge.Failed(errs.Invalid("", "%w", redacted))
	case rejected(status):
		return converge.Failed(redacted)
	default:
		return converge.Unclear(redacted)
	}
}

// NameTaken reports whether a creation was refused because an object has its name. A network that
// loses the race by a moment gets the status 500.
func NameTaken(err error) bool {
	return Status(err) == http.StatusConflict || Status(err) == http.StatusInternalServerError && MessageContains(err, "name conflicts with an existing object")
}
