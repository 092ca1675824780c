package ecstest

import (
	"cmp"
	"fmt"
	"net/http"
	"time"
)

// Fault is a failure for the server to give instead of a response.
type Fault struct {
	_ [0]func()

	// Operation is the API operation to fail, such as "RegisterTaskDefinition". Empty means any.
	Operation string

	// Times is how many requests fail. Zero means one, and a negative number means all.
	Times int

	// Code, such as "AccessDeniedException", and Message make up the error. With neither a
	// Code nor a Status, the connection is dropped.
	Code, Message string

	// Status is the HTTP status. It defaults to 500 for "ServerException", and otherwise to 400.
	Status int

	// AfterActing carries out the request first, so that only the response is lost.
	AfterActing bool
}

// Inject makes later requests fail. If several faults match a request, the earliest fault is used.
func (s *Server) Inject(fault Fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.faults.Add(fault.Operation, fault.Times, fault)
}

// ClearFaults withdraws the faults that have not been used up.
func (s *Server) ClearFaults() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.faults.Clear()
}

// Lag makes reads eventually consistent. After each later write to a service or a task definition family, and after
// a task or a scalable target is created, the given number of reads still return the data from before the write.
// Zero turns the lag off.
func (s *Server) Lag(reads int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.account.lag = reads
}

// Throttle applies ECS's published request rates from now on. Registration, for example, allows a
// burst of 20 and then one a second.
func (s *Server) Throttle() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.buckets = map[rateLimit]*bucket{}
}

func (f *Fault) status() int {
	if f.Code == "ServerException" {
		return cmp.Or(f.Status, http.StatusInternalServerError)
	}
	return cmp.Or(f.Status, http.StatusBadRequest)
}

func refusal(code, format string, args ...any) *Fault {
	return &Fault{Code: code, Message: fmt.Sprintf(format, args...)}
}

func clientError(format string, args ...any) *Fault {
	return refusal("ClientException", format, args...)
}

func invalidParameter(format string, args ...any) *Fault {
	return refusal("InvalidParameterException", format, args...)
}

// rateLimit is a token bucket that a group of operations shares.
type rateLimit struct {
	group            string
	burst, perSecond float64
}

var (
	taskDefinitionRead   = rateLimit{"task definition read", 50, 20}
	taskDefinitionWrite  = rateLimit{"task definition write", 20, 1}
	taskDefinitionDelete = rateLimit{"task definition delete", 5, 1}
	serviceRead          = rateLimit{"service read", 100, 20}
	serviceWrite         = rateLimit{"service write", 50, 5}
	revisionRead         = rateLimit{"service revision read", 50, 20}
	deploymentRead       = rateLimit{"service deployment read", 50, 20}
	clusterRead          = rateLimit{"cluster read", 50, 20}
	clusterWrite         = rateLimit{"cluster write", 20, 1}
	taskRead             = rateLimit{"task read", 100, 20}
	taskWrite            = rateLimit{"task write", 100, 40}
	tagRead              = rateLimit{"tag read", 50, 20}
	tagWrite             = rateLimit{"tag write", 20, 10}
	logRead              = rateLimit{"log read", 25, 25}

	unlimited = rateLimit{} // AWS publishes no rate
)

type bucket struct {
	tokens float64
	filled time.Time
}

func (s *Server) throttled(limit rateLimit) bool {
	if s.buckets == nil || limit == unlimited {
		return false
	}
	b, now := s.buckets[limit], time.Now()
	if b == nil {
		b = &bucket{tokens: limit.burst, filled: now}
		s.buckets[limit] = b
	}
	b.tokens, b.filled = min(limit.burst, b.tokens+now.Sub(b.filled).Seconds()*limit.perSecond), now
	if b.tokens < 1 {
		return true
	}
	b.tokens--
	return false
}
