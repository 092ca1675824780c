package ecs

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"github.com/ensure/ensure/internal/errs"
	"github.com/ensure/ensure/internal/ptr"
)

// startsDeployment reports whether ECS replaces the service's tasks to apply the update.
func startsDeployment(update *settings) bool {
	return update.TaskDefinition != nil || update.CapacityProviderStrategy != nil || update.PlatformVersion != nil ||
		update.NetworkConfiguration != nil || update.DeploymentController != nil || update.ServiceConnectConfiguration != nil ||
		update.LoadBalancers != nil || update.ServiceRegistries != nil || update.VolumeConfigurations != nil ||
		update.VpcLatticeConfigurations != nil || needsRevision(update)
}

// checkRollsOut refuses a service whose tasks ECS does not replace itself. Such a service has no deployments to follow.
func checkRollsOut(deploymentController *types.DeploymentController) error {
	if kind := ptr.Value(deploymentController).Type; kind != "" && kind != types.DeploymentControllerTypeEcs {
		return errs.Refused("deploymentController: the service's rollouts belong to the %s deployment controller, so start and follow them there", kind)
	}
	return nil
}

func findDeployment(service *types.Service, matches func(types.Deployment) bool) (types.Deployment, bool) {
	deployments := ptr.Value(service).Deployments
	if i := slices.IndexFunc(deployments, matches); i >= 0 {
		return deployments[i], true
	}
	return types.Deployment{}, false
}

func deploymentByID(service *types.Service, id string) (types.Deployment, bool) {
	return findDeployment(service, func(d types.Deployment) bool { return ptr.Value(d.Id) == id })
}

// failedDeployment returns the newest FAILED deployment, or the zero value.
func failedDeployment(service *types.Service) types.Deployment {
	failed, _ := findDeployment(service, func(d types.Deployment) bool { return d.RolloutState == types.DeploymentRolloutStateFailed })
	return failed
}

func mentionsRollback(text *string) bool {
	return strings.Contains(strings.ToLower(ptr.Value(text)), "rolling back")
}

// rollingBack reports whether ECS is taking the service back to the deployment.
func rollingBack(d types.Deployment) bool { return mentionsRollback(d.RolloutStateReason) }

// rolledBackFrom reports whether the primary deployment has taken the place of ours in a rollback.
func rolledBackFrom(ours, primary types.Deployment) bool {
	older := ours.CreatedAt != nil && ptr.Value(primary.CreatedAt).Before(*ours.CreatedAt)
	return ptr.Value(primary.Id) != ptr.Value(ours.Id) && (older || rollingBack(primary))
}

// rollbackEventSince reports whether the service has an event about a rollback that it did not have earlier.
func rollbackEventSince(service, earlier *types.Service) bool {
	var since time.Time
	if len(earlier.Events) > 0 {
		since = ptr.Value(earlier.Events[0].CreatedAt) // events are listed newest first
	}
	return slices.ContainsFunc(service.Events, func(e types.ServiceEvent) bool {
		return ptr.Value(e.CreatedAt).After(since) && mentionsRollback(e.Message)
	})
}

// predates reports whether a description that lacks the deployment could be from before the deployment was made.
func predates(service *types.Service, deployment types.Deployment) bool {
	created := deployment.CreatedAt
	mentions := func(e types.ServiceEvent) bool {
		return strings.Contains(ptr.Value(e.Message), ptr.Value(deployment.Id))
	}
	later := func(d types.Deployment) bool {
		return created != nil && (ptr.Value(d.CreatedAt).After(*created) || ptr.Value(d.UpdatedAt).After(*created))
	}
	return !slices.ContainsFunc(service.Events, mentions) && !slices.ContainsFunc(service.Deployments, later)
}

// settled reports whether the primary deployment is complete. It checks the counts too, since a change of
// count alone leaves the deployment COMPLETED.
func settled(live *types.Service, primary types.Deployment) bool {
	counted := primary.RunningCount == live.DesiredCount
	if primary.RolloutState == "" { // as with a Classic Load Balancer
		return counted && len(live.Deployments) == 1
	}
	if early := ptr.Value(ptr.Value(live.DeploymentConfiguration).EarlySuccessCriteria); early.Enable && primary.RunningCount < live.DesiredCount {
		counted = int64(primary.RunningCount)*100 >= int64(live.DesiredCount)*int64(ptr.Value(cmp.Or(early.HealthyPercent, new(int32(100)))))
	}
	return counted && primary.RolloutState == types.DeploymentRolloutStateCompleted
}
