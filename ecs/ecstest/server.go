package ecstest

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awsecs "github.com/aws/aws-sdk-go-v2/service/ecs"

	"github.com/ensure/ensure/internal/fake"
)

// Server is an in-memory ECS. It is safe for concurrent use.
type Server struct {
	// URL is the endpoint, for clients that [Server.Client] did not make.
	URL string

	http *httptest.Server

	mu      sync.Mutex
	account account
	calls   []Call
	faults  fake.Faults[Fault]
	buckets map[rateLimit]*bucket // nil unless throttling
}

// Call is a request that the server received, whether or not it succeeded.
type Call struct {
	// Operation is the API operation, such as "DescribeServices".
	Operation string
	// Write is true for an operation that can change something.
	Write bool
	// Input is the request's body.
	Input json.RawMessage
}

// NewServer starts a server. The caller must close it.
func NewServer() *Server {
	s := &Server{account: newAccount()}
	s.http = httptest.NewServer(s)
	s.URL = s.http.URL
	return s
}

// Close stops the server, and closes the connections of its clients.
func (s *Server) Close() { s.http.Close() }

// Client returns an SDK client for the server, adjusted by any options. It makes the SDK's usual
// three attempts, but pauses only milliseconds between them.
func (s *Server) Client(options ...func(*awsecs.Options)) *awsecs.Client {
	config := s.Config()
	return awsecs.New(awsecs.Options{
		BaseEndpoint: config.BaseEndpoint, Region: config.Region, HTTPClient: config.HTTPClient,
		Credentials: config.Credentials, Retryer: config.Retryer(),
	}, options...)
}

// Config returns the configuration of [Server.Client], for the NewFromConfig of the SDK's packages
// applicationautoscaling and cloudwatchlogs.
func (s *Server) Config() aws.Config {
	return aws.Config{
		BaseEndpoint: new(s.URL),
		Region:       region,
		HTTPClient:   s.http.Client(),
		Credentials: aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) {
			return aws.Credentials{AccessKeyID: "ecstest", SecretAccessKey: "ecstest"}, nil
		}),
		Retryer: func() aws.Retryer {
			return retry.NewStandard(func(o *retry.StandardOptions) {
				o.Backoff = retry.BackoffDelayerFunc(func(int, error) (time.Duration, error) { return 5 * time.Millisecond, nil })
				o.RateLimiter = ratelimit.None
			})
		},
	}
}

// Calls returns the requests received since the start or [Server.ResetCalls], oldest first.
func (s *Server) Calls() []Call {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.calls)
}

// ResetCalls empties the log of calls.
func (s *Server) ResetCalls() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.calls = nil
}

// ServeHTTP answers one request, so that the server can also be wrapped, or used without a socket.
// To drop a connection for a [Fault], it panics with [http.ErrAbortHandler].
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	const maxRequest = 8 << 20
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxRequest))
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	api, name, _ := strings.Cut(r.Header.Get("X-Amz-Target"), ".")
	reply, failure := s.reply(api, name, body)

	w.Header().Set("Content-Type", "application/x-amz-json-1.1")
	if failure != nil {
		if failure.Code == "" && failure.Status == 0 {
			panic(http.ErrAbortHandler)
		}
		w.WriteHeader(failure.status())
	}
	_, _ = w.Write(reply) //nolint:gosec // JSON for an SDK, not a page
}

// reply encodes the answer under the lock, since the answer shares memory with the account.
func (s *Server) reply(api, name string, body []byte) ([]byte, *Fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	output, failure := s.answer(api, name, body)
	if failure != nil {
		output = output.pick("resourceIds")
		output["__type"], output["message"] = failure.Code, failure.Message
	}
	return encode(output), failure
}

func (s *Server) answer(api, name string, body []byte) (object, *Fault) {
	write := !strings.HasPrefix(name, "Describe") && !strings.HasPrefix(name, "List") && !strings.HasPrefix(name, "Get")
	s.calls = append(s.calls, Call{Operation: name, Write: write, Input: body})

	op, known := operations[name]
	modelled := modelledFields
	switch api {
	case "AnyScaleFrontendService":
		op, known = scalingOperations[name]
		modelled = modelledScalingFields
	case "Logs_20140328":
		op, known = logOperations[name]
	}
	input, valid := decode(body)
	switch {
	case !known:
		return nil, refusal("UnknownOperationException", "ecstest does not model %s", name)
	case !valid:
		return nil, refusal("SerializationException", "The request is not a JSON object.")
	case s.throttled(op.limit):
		return nil, refusal("ThrottlingException", "Rate exceeded")
	}

	if fault := s.account.ifStrict(checkModelled(modelled, name, input)); fault != nil {
		return nil, fault
	}

	injected := s.faults.Take(name)
	if injected != nil && !injected.AfterActing {
		return nil, injected
	}
	output, failure := op.handle(&s.account, input)
	return output, cmp.Or(injected, failure)
}
