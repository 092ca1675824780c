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

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/old/converge"
	"github.com/ensure/ensure/internal/old/fault"
	"github.com/ensure/ensure/internal/old/retry"
)

// CannotListen is what a manager says of an address that its host lacks, or of a port in use.
const CannotListen = "failed to listen on remote API address"

var errIncomplete = errors.New("the daemon's reply is incomplete")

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

// Away reports whether err is a failure that no daemon answered with. A gateway may have.
func Away(err error) bool {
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

// Says reports whether the text of err has one of the fragments. The daemon has no error codes.
func Says(err error, fragments ...string) bool {
	return err != nil && slices.ContainsFunc(fragments, func(fragment string) bool { return strings.Contains(err.Error(), fragment) })
}

// readFailure marks a failed read with what to do about it.
func readFailure(err error) error {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch status := Status(err); {
	case status == http.StatusTooManyRequests:
		return retry.Because(retry.ReadThrottled, err)
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		return retry.Because(retry.Denied, err)
	case wrongVersion(err):
		return retry.Because(retry.Unavailable, err)
	case untrusted, errors.Is(err, context.Canceled), rejected(status):
		return err
	default:
		return retry.Because(retry.Unavailable, err)
	}
}

// wrongVersion reports whether the daemon has been replaced by another release, whose version the client has just learned.
func wrongVersion(err error) bool {
	return Status(err) == http.StatusBadRequest && Says(err, "client version")
}

// rejected reports whether a status means that the request was not carried out, and would not be next time.
func rejected(status int) bool {
	return status >= http.StatusMultipleChoices && status < http.StatusInternalServerError && status != http.StatusRequestTimeout
}

// WriteFailure marks a failed write with what to do about it, and hides the secrets in its text.
// It returns nil for nil.
func WriteFailure(err error, secrets ...string) error {
	if err == nil {
		return nil
	}
	// Hiding comes last, since a secret may be a word that tells one failure from another.
	return Redact(classify(err), secrets)
}

func classify(err error) error {
	_, unsent := errors.AsType[*dialError](err)
	switch status := Status(err); {
	case unsent, wrongVersion(err):
		return retry.Because(retry.Fault, err)
	case status == http.StatusTooManyRequests:
		return retry.Because(retry.WriteThrottled, err)

	// The state is no longer what was read.
	case status == http.StatusNotFound, status == http.StatusConflict, NameTaken(err),
		status == http.StatusInternalServerError && Says(err, "update out of sequence", "object does not exist"),
		status == http.StatusServiceUnavailable && Says(err, "This node is", "Swarm is encrypted"):
		return retry.Because(retry.Conflict, err)

	// The daemon's manager was not running when it was read.
	case Says(err, "attempting to leave the swarm"):
		return retry.Because(retry.Passing, fault.New(ensure.ErrRefused, "%w", err))

	case Says(err, "FailedPrecondition", "is already in use by service", CannotListen):
		return fault.New(ensure.ErrRefused, "%w", err)
	case status == http.StatusBadRequest, Says(err, "code = InvalidArgument"):
		return fault.New(ensure.ErrInvalid, "%w", err)
	case rejected(status):
		return err
	default:
		return converge.Unclear(err)
	}
}

// NameTaken reports whether a creation was refused because an object has its name. A network that
// loses the race by a moment gets the status 500.
func NameTaken(err error) bool {
	return Status(err) == http.StatusConflict || Status(err) == http.StatusInternalServerError && Says(err, "name conflicts with an existing object")
}
