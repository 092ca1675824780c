package kube

import (
	"errors"
	"net/http"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/ensure/ensure/internal/converge"
	"github.com/ensure/ensure/internal/retry"
)

// missingRightAfter is how long one request must be denied, while the others are allowed, for the denial to be final.
const missingRightAfter = 2 * time.Second

type operation struct {
	method string
	target Target
}

// rights tells a right that the caller lacks from a server that is starting, which denies every request
// until it has read its RBAC roles. Both respond with the same 403. The zero value has seen no request.
type rights struct {
	mu      sync.Mutex
	allowed map[operation]bool
	denied  map[operation]*retry.Stopwatch
}

// missingRightError is a denial that is not worth retrying.
type missingRightError struct{ *apierrors.StatusError }

func (e *missingRightError) Unwrap() error { return e.StatusError }

// record notes the outcome of a request and returns it. A denial that shows a missing right becomes final.
func (r *rights) record(op operation, outcome converge.Outcome) converge.Outcome {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.allowed == nil {
		r.allowed, r.denied = map[operation]bool{}, map[operation]*retry.Stopwatch{}
	}
	failure, responded := errors.AsType[*apierrors.StatusError](outcome.Err)
	switch {
	case outcome.Err == nil, responded && clientError(failure.ErrStatus.Code) && !Denied(outcome):
		r.allowed[op] = true
		delete(r.denied, op)
	case r.allowed[op]: // this request was allowed before, so the server has changed, and earlier denials prove nothing
		clear(r.denied)
	case len(r.allowed) > 0 && responded && Denied(outcome) && failure.ErrStatus.Code == http.StatusForbidden:
		if r.denied[op] == nil {
			r.denied[op] = new(retry.Stopwatch)
		}
		if !r.denied[op].Under(missingRightAfter) {
			return converge.Failed(&missingRightError{failure})
		}
	}
	return outcome
}
