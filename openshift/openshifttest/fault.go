package openshifttest

import (
	"cmp"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Fault is a failure that [Server.Inject] makes the server return instead of its normal response.
type Fault struct {
	_ [0]func()

	// Operation names the requests to fail, such as "patch nodes". Empty means any request.
	Operation string

	// Times is how many requests fail. Zero means one request, and a negative number means every request.
	Times int

	// Status is the HTTP status. Zero means that the connection is dropped.
	Status int

	// Message is the error's text.
	Message string

	// AfterActing carries out the request first, so that only the response is lost.
	AfterActing bool
}

// Inject makes future requests fail. If several faults match a request, the earliest fault is used.
// Inject also ends the open watches that the fault matches, so that their clients meet the fault.
func (s *Server) Inject(fault Fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.faults.Add(fault.Operation, fault.Times, fault)
	s.endWatches(fault.Operation)
}

// ClearFaults removes the faults that have not been used up.
func (s *Server) ClearFaults() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.faults.Clear()
}

func (f *Fault) failure() *apierrors.StatusError {
	if f == nil {
		return nil
	}
	return refusal(f.Status, cmp.Or(f.Message, http.StatusText(f.Status)))
}

func refusal(status int, message string) *apierrors.StatusError {
	return &apierrors.StatusError{ErrStatus: metav1.Status{
		Status: metav1.StatusFailure, Code: int32(status), Message: message, //nolint:gosec // an HTTP status
	}}
}
