package ecsapi

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"

	awsecs "github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"github.com/ensure/ensure/ecs/internal/awsapi"
	"github.com/ensure/ensure/internal/errs"
	"github.com/ensure/ensure/internal/ptr"
	"github.com/ensure/ensure/internal/retry"
)

// DescribeService returns nil if ECS says that the service is missing, and ensure.ErrNotFound if its cluster is.
func (c *Client) DescribeService(ctx context.Context, cluster, name string) (*types.Service, error) {
	if future, ok := c.plannedCluster(ctx, cluster); ok && future == nil {
		return nil, errs.NotFound(ClusterKind, ClusterName(cluster), "an earlier call removes it")
	}
	if future := c.PlannedService(ctx, cluster, name); future != nil || c.clusterIsOnlyPlanned(ctx, cluster) {
		return ptr.Value(future).Service, nil
	}
	output, err := c.fleet.services.describe(ctx, c.fleet, cluster, name, func(names []string) (*awsecs.DescribeServicesOutput, error) {
		input := &awsecs.DescribeServicesInput{Cluster: ptr.IfSet(cluster), Services: names, Include: []types.ServiceField{types.ServiceFieldTags}}
		return awsapi.Read(ctx, c.DescribeServices, input)
	})
	if err != nil {
		return nil, nameMissingCluster(cluster, err)
	}
	service, err := pick("the service", name, output.Services, output.Failures, func(s types.Service) *string { return cmp.Or(s.ServiceName, s.ServiceArn) })
	if status := ptr.Value(ptr.Value(service).Status); service != nil && !slices.Contains([]string{Active, Draining, Inactive}, status) {
		return nil, retry.Because(retry.ClientGaveUp, fmt.Errorf("the service has the unknown status %q", status))
	}
	return service, err
}

// IsActive reports whether a service exists and has not been deleted. The service may be nil.
func IsActive(service *types.Service) bool {
	return service != nil && ptr.Value(service.Status) == Active
}

// PrimaryDeployment returns the zero value if the service is nil or has no primary deployment.
func PrimaryDeployment(service *types.Service) types.Deployment {
	if service != nil {
		for _, deployment := range service.Deployments {
			if ptr.Value(deployment.Status) == "PRIMARY" {
				return deployment
			}
		}
	}
	return types.Deployment{}
}

// PrimaryServiceRevision returns the service revision that the primary deployment rolls out.
// It returns the zero value for a service that has no revisions.
func (c *Client) PrimaryServiceRevision(ctx context.Context, cluster string, service *types.Service) (revision types.ServiceRevision, _ error) {
	var arns []string
	for _, current := range service.CurrentServiceRevisions {
		if ShortName(ptr.Value(current.Arn)) == revisionNumber(PrimaryDeployment(service)) {
			arns = []string{ptr.Value(current.Arn)}
			break
		}
		arns = append(arns, ptr.Value(current.Arn))
	}
	if len(arns) > 0 {
		output, err := awsapi.Read(ctx, c.DescribeServiceRevisions, &awsecs.DescribeServiceRevisionsInput{ServiceRevisionArns: arns})
		if err != nil {
			return revision, err
		}
		if len(output.ServiceRevisions) < len(arns) {
			return revision, describeFailure("the service revision", output.Failures)
		}
		revision = slices.MaxFunc(output.ServiceRevisions, func(a, b types.ServiceRevision) int {
			return ptr.Value(a.CreatedAt).Compare(ptr.Value(b.CreatedAt))
		})
	}
	if future := c.PlannedService(ctx, cluster, ptr.Value(service.ServiceName)); future != nil {
		if revision.Monitoring = cmp.Or(future.Monitoring, revision.Monitoring); future.GatewayConnectors != nil {
			revision.GatewayConnectors = future.GatewayConnectors
		}
	}
	return revision, nil
}

// ServiceRevisionsOf returns the service revisions of the deployments, in any order. It leaves out those that ECS does not show.
func (c *Client) ServiceRevisionsOf(ctx context.Context, service *types.Service, deployments ...types.Deployment) ([]types.ServiceRevision, error) {
	if len(service.CurrentServiceRevisions) == 0 {
		return nil, nil
	}
	prefix, _ := path.Split(ptr.Value(service.CurrentServiceRevisions[0].Arn))
	input := new(awsecs.DescribeServiceRevisionsInput)
	for _, deployment := range deployments {
		input.ServiceRevisionArns = append(input.ServiceRevisionArns, prefix+revisionNumber(deployment))
	}
	output, err := awsapi.Read(ctx, c.DescribeServiceRevisions, input)
	return ptr.Value(output).ServiceRevisions, err
}

// revisionNumber returns 123 for the deployment ecs-svc/123. The ARN of its service revision ends in /123.
func revisionNumber(deployment types.Deployment) string { return path.Base(ptr.Value(deployment.Id)) }
