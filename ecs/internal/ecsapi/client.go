// Package ecsapi reads and writes ECS for the engine: it describes and lists resources, and gives each of
// ECS's errors its meaning. In a dry run of several calls, its reads show what earlier calls have planned.
// The calls under way on one SDK client form a fleet, which shares polls and rate limits.
package ecsapi

import (
	"context"
	"time"

	awsecs "github.com/aws/aws-sdk-go-v2/service/ecs"

	"github.com/ensure/ensure/ecs/internal/awsapi"
	"github.com/ensure/ensure/internal/converge"
)

// Client is the user's SDK client for the length of one call. It is not safe for concurrent use.
type Client struct {
	*awsecs.Client

	fleet        *fleet
	serverKey    string // see server
	pruningSince time.Time
}

// Write sends a request exactly once, and says what to do if it fails. The error quotes none of the secrets.
func Write[In, Out any](ctx context.Context, op awsapi.Operation[In, Out, awsecs.Options], input *In, secrets ...string) (*Out, converge.Outcome) {
	return awsapi.Write(ctx, op, input, func(err error) converge.Outcome { return classify(err, input) }, secrets...)
}

// The states of a service or a cluster. Only a service is ever DRAINING, and only a cluster is ever
// PROVISIONING or DEPROVISIONING. ECS forgets a resource some time after it has become INACTIVE.
const (
	Active         = "ACTIVE"
	Draining       = "DRAINING"
	Inactive       = "INACTIVE"
	Provisioning   = "PROVISIONING"
	Deprovisioning = "DEPROVISIONING"
)

// The kinds of resource, for reports and for an ensure.NotFoundError.
const (
	ClusterKind        = "ecs cluster"
	ServiceKind        = "ecs service"
	TaskKind           = "ecs task"
	TaskDefinitionKind = "ecs task definition"
)
