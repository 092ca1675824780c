// Package scalingapi reads and writes Application Auto Scaling for one ECS service, and gives each of its
// errors a meaning. In a dry run of several calls, its reads show what earlier calls have planned.
package scalingapi

import (
	"cmp"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/applicationautoscaling"
	"github.com/aws/aws-sdk-go-v2/service/applicationautoscaling/types"
)

// The kinds of resource, for reports and for an ensure.NotFoundError.
const (
	TargetKind  = "ecs scalable target"
	ServiceKind = "ecs service"
)

const (
	namespace = types.ServiceNamespaceEcs
	dimension = types.ScalableDimensionECSServiceDesiredCount
)

// Client is the user's SDK client, bound to one service for the length of one call. It is not safe for concurrent use.
type Client struct {
	// Name is "cluster/service", which is how reports and errors name the service and its target.
	Name string

	sdk       *applicationautoscaling.Client
	serverKey string // see server
}

// New returns a client for the target of one service. It sends no request.
func New(sdk *applicationautoscaling.Client, cluster, service string) *Client {
	return &Client{Name: ClusterName(cluster) + "/" + service, sdk: sdk}
}

// IsNil reports whether the user gave no SDK client.
func (c *Client) IsNil() bool { return c.sdk == nil }

// ClusterName returns the name that a spec's Cluster field stands for. A resource ID cannot hold an ARN.
func ClusterName(cluster string) string {
	if _, name, ok := strings.Cut(cluster, ":cluster/"); ok && strings.HasPrefix(cluster, "arn:") {
		return name
	}
	return cmp.Or(cluster, "default")
}

func (c *Client) resourceID() *string { return new("service/" + c.Name) }
