package ecs

import (
	"cmp"

	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"github.com/ensure/ensure/ecs/internal/ecsapi"
	"github.com/ensure/ensure/internal/errs"
	"github.com/ensure/ensure/internal/ptr"
)

// taskDefinitionOf returns the ARN of the revision that a service is set to run, which an Express Mode
// service shows only in its primary deployment. It is empty if the service is nil or has none.
func taskDefinitionOf(service *types.Service) string {
	if service == nil {
		return ""
	}
	return ptr.Value(cmp.Or(service.TaskDefinition, ecsapi.PrimaryDeployment(service).TaskDefinition))
}

// checkWritable refuses a service in Express Mode, where ECS owns the service with its load balancer and scaling.
func checkWritable(service *types.Service) error {
	if ptr.Value(service).ResourceManagementType != types.ResourceManagementTypeEcs {
		return nil
	}
	return errs.Refused("ECS manages this service in Express Mode; use UpdateExpressGatewayService or DeleteExpressGatewayService")
}
