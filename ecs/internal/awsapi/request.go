// Package awsapi sends the requests of any AWS service for the engine, and sorts their failures into the
// classes that all services share. It imports no service's package. What only one service knows belongs
// in a package of its own, such as ecsapi.
package awsapi

import (
	"context"
	"errors"
	"net/http"
	"reflect"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/ensure/ensure/internal/converge"
	"github.com/ensure/ensure/internal/reply"
	"github.com/ensure/ensure/internal/retry"
)

// ErrIncomplete is a successful response that lacks its subject. It proves neither presence nor absence.
var ErrIncomplete = retry.Because(retry.ClientGaveUp, errors.New("the response from AWS is incomplete"))

// Operation is a method of an SDK client. Options is the type of that name in the client's package.
type Operation[In, Out, Options any] func(context.Context, *In, ...func(*Options)) (*Out, error)

// Read sends a request that changes nothing, which the SDK retries as it is configured to.
// If the failure may pass, the error has a retry.Reason.
func Read[In, Out, Options any](ctx context.Context, op Operation[In, Out, Options], input *In) (*Out, error) {
	leave, err := placeOf[In](ctx).enter(ctx)
	if err != nil {
		return nil, err
	}
	output, err := op(ctx, input, limitResponse)
	leave(err)
	return output, readFailure(err)
}

// ReadOneOfMany is Read for one request of a long scan. It retries while throttled, so that the scan need not start over.
func ReadOneOfMany[In, Out, Options any](ctx context.Context, op Operation[In, Out, Options], input *In) (output *Out, _ error) {
	outcome := RetryThrottled(ctx, func() converge.Outcome {
		var err error
		output, err = Read(ctx, op, input)
		return converge.Failed(err)
	})
	return output, outcome.Err
}

// Write sends a request exactly once. The SDK would send it again without reading first, and so could act twice.
//
// The error quotes none of the secrets. If the service rejects the request for a reason of its own,
// classify decides the outcome.
func Write[In, Out, Options any](
	ctx context.Context, op Operation[In, Out, Options], input *In, classify func(error) converge.Outcome, secrets ...string,
) (*Out, converge.Outcome) {
	const planLifetime = 10 * time.Second
	place, planned := placeOf[In](ctx), time.Now()
	leave, err := place.enter(ctx)
	if err != nil {
		return nil, converge.Failed(err)
	}
	if place.queue != nil && time.Since(planned) > planLifetime && !place.rate.SendsLate {
		leave(nil)
		place.keepTurn()
		return nil, converge.Retry(retry.WriteThrottled, errors.New("the write has waited long for its turn under AWS's rate limit, so it is planned again"))
	}
	output, err := op(ctx, input, limitResponse, disableRetries)
	if leave(err); err == nil {
		return output, converge.Done()
	}
	// A denial names the region, which is often a log option too, but it quotes nothing of the request.
	if !Denied(err) {
		err = redact(err, secrets)
	}
	return nil, writeFailure(err, classify)
}

// Keep stores the resource that a successful write returned, since a read this soon could be stale.
// It returns the write's outcome, which is unclear if the response lacks the resource.
func Keep[T any](kept **T, returned *T, outcome converge.Outcome) converge.Outcome {
	switch {
	case !outcome.Succeeded():
	case returned == nil:
		return converge.Unclear(ErrIncomplete)
	default:
		*kept = returned
	}
	return outcome
}

// RetryThrottled repeats one request for as long as it is throttled. It is for a call where planning again
// would cost too much. Any other outcome is returned as it is.
func RetryThrottled(ctx context.Context, request func() converge.Outcome) (outcome converge.Outcome) {
	err := converge.Poll(ctx, func() converge.Outcome {
		if outcome = request(); outcome.Retry == retry.ReadThrottled || outcome.Retry == retry.WriteThrottled {
			return outcome
		}
		return converge.Done()
	})
	if err != nil {
		return converge.Failed(err)
	}
	return outcome
}

// limitResponse limits the time for the whole response, with its body.
func limitResponse[Options any](options *Options) {
	field := option(options, "HTTPClient")
	if client, ok := reflect.TypeAssert[httpClient](field); ok {
		field.Set(reflect.ValueOf(reply.Whole(client.Do)))
	}
}

type httpClient interface {
	Do(*http.Request) (*http.Response, error)
}

func disableRetries[Options any](options *Options) {
	option(options, "Retryer").Set(reflect.ValueOf(aws.NopRetryer{}))
}

// option returns a field that the Options of every service have. No Go constraint can name a field.
func option(options any, name string) reflect.Value {
	return reflect.ValueOf(options).Elem().FieldByName(name)
}
