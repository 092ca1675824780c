package swarm

import (
	"context"
	"crypto/tls"
	"errors"
	"slices"
	"strings"

	"github.com/containerd/errdefs"
	"github.com/docker/docker/client"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/converge"
	"github.com/ensure/ensure/internal/fault"
	"github.com/ensure/ensure/internal/retry"
)

// errEmptyReply is a success that lacks its subject, which proves neither presence nor absence.
var errEmptyReply = errors.New("the daemon's reply is incomplete")

// cannotListen is how a manager fails on an address that its host lacks, or a port in use.
const cannotListen = "failed to listen on remote API address"

// ask sends a read that only a manager with quorum can answer. If it fails, the daemon's own state
// says why, since the refusals for different states read alike.
func ask[T any](ctx context.Context, c *Client, read func(*client.Client, context.Context) (T, error)) (T, error) {
	var none T
	docker, err := c.api(ctx)
	if err != nil {
		return none, err
	}
	reply, err := read(docker, ctx)
	if err == nil {
		return reply, nil
	}
	if errdefs.IsUnavailable(err) || errdefs.IsInternal(err) {
		readState := c.local
		if says(err, `Use "docker swarm init"`) {
			readState = c.readLocal // the refusal was the first of the two reads
		}
		local, localErr := readState(ctx)
		if localErr != nil {
			return none, localErr
		}
		if local.mayBeChanging() && says(err, "Manager is being prepared") {
			local.state = changing
		}
		if local.state != manager {
			return none, local.refusal()
		}
	}
	return none, readFailure(err)
}

// readFailure marks a failed read with what to do about it.
func readFailure(err error) error {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case errdefs.IsResourceExhausted(err):
		return retry.Because(retry.ReadThrottled, err)
	case untrusted, ended(err), denied(err), errdefs.IsInvalidArgument(err), errdefs.IsNotFound(err):
		return err
	default:
		return retry.Because(retry.Fault, err)
	}
}

// write sends a request once, and marks a failure with what to do about it.
func (c *Client) write(ctx context.Context, send func(*client.Client) error, secrets ...string) error {
	docker, err := c.api(ctx)
	if err != nil {
		return err
	}
	return writeFailure(send(docker), secrets...)
}

// writeFailure redacts last, since a secret may be a word that tells one failure from another.
func writeFailure(err error, secrets ...string) error {
	if err == nil {
		return nil
	}
	return fault.Redact(classified(err), secrets)
}

func classified(err error) error {
	switch {
	case denied(err):
		return err
	case errdefs.IsResourceExhausted(err):
		return retry.Because(retry.WriteThrottled, err)

	// The state is no longer what was read. Docker gives a stale version the status 500.
	case says(err, "update out of sequence"), errdefs.IsNotFound(err), errdefs.IsConflict(err),
		errdefs.IsUnavailable(err) && says(err, "This node is", "Swarm is encrypted"):
		return retry.Because(retry.Conflict, err)

	// The daemon's manager was not running when it was read.
	case says(err, "attempting to leave the swarm"):
		return retry.Because(retry.Passing, fault.New(ensure.ErrRefused, "%w", err))

	case says(err, "FailedPrecondition", "is already in use by service", cannotListen):
		return fault.New(ensure.ErrRefused, "%w", err)
	case errdefs.IsInvalidArgument(err), says(err, "code = InvalidArgument"):
		return fault.New(ensure.ErrInvalid, "%w", err)
	default:
		return converge.Unclear(err)
	}
}

// list is ask for a list, which the daemon never gives as null.
func list[T any](ctx context.Context, c *Client, read func(*client.Client, context.Context) ([]T, error)) ([]T, error) {
	items, err := ask(ctx, c, read)
	if err == nil && items == nil {
		err = readFailure(errEmptyReply)
	}
	return items, err
}

// nameClaim tells a race to create something from a name that is taken in another case, which no lookup shows.
type nameClaim struct{ refusals int }

func (n *nameClaim) check(err error) error {
	if !errdefs.IsConflict(err) {
		return err
	}
	if n.refusals++; n.refusals == 1 {
		return err
	}
	return fault.New(ensure.ErrRefused, "the name is taken, though Docker does not list it; names that differ only in case are the same: %s", err.Error())
}

func denied(err error) bool {
	return errdefs.IsUnauthorized(err) || errdefs.IsPermissionDenied(err)
}

func ended(err error) bool {
	return errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded)
}

// says reports whether the text of err has one of the fragments. The daemon has no error codes.
func says(err error, fragments ...string) bool {
	return err != nil && containsAny(err.Error(), fragments...)
}

func containsAny(text string, fragments ...string) bool {
	return slices.ContainsFunc(fragments, func(f string) bool { return strings.Contains(text, f) })
}
