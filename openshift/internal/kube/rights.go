package kube

import (
	"errors"
	"net/http"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/ensure/ensure/internal/old/retry"
)

// missingRightAfter is how long one request must be denied, while the others are allowed, for the denial to be final.
const missingRightAfter = 2 * time.Second

type operation struct {
	method string
	target Target
}

// rights tells a right that the caller lacks from a server that is starting, which denies every request
// until it has read its RBAC roles. Both answer with the same 403. The zero value has seen no request.
type rights struct {
	mu      sync.Mutex
	allowed map[operation]bool
	denied  map[operation]*retry.Patience
}

// missingRightError is a denial that is not worth retrying.
type missingRightError struct{ *apierrors.StatusError }

func (e *missingRightError) Unwrap() error { return e.StatusError }

// judge records the outcome of a request. It returns err, but as final once err shows that a right is missing.
func (r *rights) judge(op operation, err error) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.allowed == nil {
		r.allowed, r.denied = map[operation]bool{}, map[operation]*retry.Patience{}
	}
	failure, answered := errors.AsType[*apierrors.StatusError](err)
	switch {
	case err == nil, answered && clientError(failure.ErrStatus.Code) && !Denied(err):
		r.allowed[op] = true
		delete(r.denied, op)
	case r.allowed[op]: // the server itself has changed, so earlier denials prove nothing
		clear(r.denied)
	case len(r.allowed) > 0 && answered && Denied(err) && failure.ErrStatus.Code == http.StatusForbidden:
		if r.denied[op] == nil {
			r.denied[op] = new(retry.Patience)
		}
		if !r.denied[op].Lasts(missingRightAfter) {
			return &missingRightError{failure}
		}
	}
	return err
}
