package ecs

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/diff"
	"github.com/ensure/ensure/internal/errs"
	"github.com/ensure/ensure/internal/ptr"
)

// serviceUpdate is what UpdateService has to change.
type serviceUpdate struct {
	diff.Update[settings]
	warnings []string
}

// launchType returns the service's launch type after the update. A change of strategy leaves it empty or unknown.
func (u *serviceUpdate) launchType(live *types.Service) types.LaunchType {
	if u.Patch.CapacityProviderStrategy != nil {
		return ""
	}
	return live.LaunchType
}

// fixedSettings is all of a service that only creation can set.
type fixedSettings struct {
	LaunchType         types.LaunchType
	SchedulingStrategy types.SchedulingStrategy
	Role               string
}

func (s *ServiceSpec) fixedSettings() fixedSettings {
	return fixedSettings{s.LaunchType, s.SchedulingStrategy, s.Role}
}

// creation returns the changes that create the service with the settings want.
func (s *ServiceSpec) creation(want settings) []ensure.Change {
	_, tags := diff.Labels("tags", nil, s.Tags, nil)
	return slices.Concat(diff.Creation(serviceRules, s.fixedSettings()), diff.Creation(serviceRules, want), tags)
}

func (s *ServiceSpec) checkImmutable(live *types.Service) error {
	want := s.fixedSettings()
	if s.returnsToLaunchType(live) {
		want.LaunchType = ""
	}
	var problems errs.Problems
	current := fixedSettings{live.LaunchType, live.SchedulingStrategy, ptr.Value(live.RoleArn)}
	for _, change := range diff.Merge(serviceRules, current, want).Changes {
		problems.Add(change.Path, "is %s and cannot become %s; remove the service and create it again",
			cmp.Or(change.Before, "unset"), change.After)
	}
	if want.LaunchType != "" && placedByStrategy(live) {
		problems.Add("capacityProviderStrategy", "if the service was created with the wanted launch type, an empty list returns the service to that launch type")
	}
	return problems.ErrAs(errs.Immutable)
}

// returnsToLaunchType reports whether the spec clears the live strategy. ECS then goes back to the
// service's first launch type, which it does not show until then.
func (s *ServiceSpec) returnsToLaunchType(live *types.Service) bool {
	return placedByStrategy(live) && s.clearsStrategy()
}

func placedByStrategy(live *types.Service) bool {
	return live.LaunchType == "" && len(live.CapacityProviderStrategy) > 0
}

func (s *ServiceSpec) clearsStrategy() bool {
	return s.CapacityProviderStrategy != nil && len(s.CapacityProviderStrategy) == 0
}

// compare finds how want differs from current, which are the settings of live.
func (s *ServiceSpec) compare(live *types.Service, current, want settings) (serviceUpdate, error) {
	var update serviceUpdate
	if live.SchedulingStrategy == types.SchedulingStrategyDaemon && want.DesiredCount != nil {
		want.DesiredCount = nil
		update.warnings = append(update.warnings, "desiredCount is ignored: a DAEMON service runs one task on each instance")
	}
	if ptr.Value(want.PlatformVersion) == "LATEST" && isLatestPlatform(live) {
		want.PlatformVersion = nil
	}
	if maps.Equal(resolutions(current.Monitoring), resolutions(want.Monitoring)) {
		want.Monitoring = nil
	}
	if controller(&current) != types.DeploymentControllerTypeEcs && len(live.CurrentServiceRevisions) == 0 && needsRevision(&want) {
		want.Monitoring, want.GatewayConnectors = nil, nil
		update.warnings = append(update.warnings,
			"monitoring and gatewayConnectors are left as they are: under this deployment controller ECS does not show them")
	}
	update.warnings = append(update.warnings, alignServiceConnect(&current, &want)...)
	update.warnings = append(update.warnings, alignTargetGroups(&current, &want)...)
	dropped := alignStrategy(&current, &want)
	if onFargate(s.LaunchType, want.CapacityProviderStrategy) && !onFargate(live.LaunchType, live.CapacityProviderStrategy) {
		// Fargate refuses placement rules, so the live rules cannot be kept. The spec has none, or it would not be valid.
		want.PlacementConstraints, want.PlacementStrategy = []types.PlacementConstraint{}, []types.PlacementStrategy{}
	}

	update.Update = diff.Merge(serviceRules, current, want)
	update.Changes = append(update.Changes, dropped...)
	if err := checkController(controller(&current), &update.Update); err != nil {
		return serviceUpdate{}, err
	}
	switch {
	case len(update.Patch.CapacityProviderStrategy) > 0 && live.LaunchType != "":
		update.Changes = append(update.Changes, ensure.Change{Path: "launchType", Action: ensure.Removed, Before: string(live.LaunchType)})
	case s.returnsToLaunchType(live):
		update.Changes = append(update.Changes, ensure.Change{Path: "launchType", Action: ensure.Created})
		update.warnings = append(update.warnings, "launchType returns to the launch type that the service was created with, "+
			"which ECS does not show beforehand: it may differ from the spec's, and ECS refuses the update if there was none")
	}
	return update, nil
}

// isLatestPlatform allows for ECS reading LATEST back as the version that it stands for.
func isLatestPlatform(live *types.Service) bool {
	version := ptr.Value(live.PlatformVersion)
	windows := strings.HasPrefix(strings.ToUpper(ptr.Value(live.PlatformFamily)), "WINDOWS")
	return version != "" && (windows || !beforePlatform14(version))
}

// resolutions returns the metrics that are not at the default resolution, however they are grouped.
func resolutions(monitoring *types.MonitoringConfiguration) map[string]int32 {
	const defaultSeconds = 60
	byMetric := map[string]int32{}
	for _, config := range ptr.Value(monitoring).MetricConfigurations {
		for _, metric := range config.MetricNames {
			if seconds := ptr.Value(config.ResolutionSeconds); seconds != defaultSeconds {
				byMetric[metric] = seconds
			}
		}
	}
	return byMetric
}

func controller(u *settings) types.DeploymentControllerType {
	return cmp.Or(ptr.Value(u.DeploymentController).Type, types.DeploymentControllerTypeEcs)
}

// checkController refuses the changes that ECS leaves to CodeDeploy or to task sets.
func checkController(current types.DeploymentControllerType, update *diff.Update[settings]) error {
	external := current == types.DeploymentControllerTypeExternal
	if controller(&update.Merged) != current || current != types.DeploymentControllerTypeCodeDeploy && !external {
		return nil
	}
	patch := &update.Patch
	fields := usedFeatures("",
		feature{"taskDefinition", "", patch.TaskDefinition != nil},
		feature{"platformVersion", "", patch.PlatformVersion != nil},
		feature{"capacityProviderStrategy", "", patch.CapacityProviderStrategy != nil},
		feature{"networkConfiguration", "", patch.NetworkConfiguration != nil},
		feature{"loadBalancers", "", patch.LoadBalancers != nil},
		feature{"serviceRegistries", "", patch.ServiceRegistries != nil},
		feature{"serviceConnectConfiguration", "", patch.ServiceConnectConfiguration != nil},
		feature{"volumeConfigurations", "", patch.VolumeConfigurations != nil},
		feature{"vpcLatticeConfigurations", "", patch.VpcLatticeConfigurations != nil},
		feature{"deploymentConfiguration", "", patch.DeploymentConfiguration != nil && external},
	)
	if len(fields) == 0 {
		return nil
	}
	way := "a CodeDeploy deployment"
	if external {
		way = "a task set"
	}
	return errs.Refused("%s: under the %s deployment controller ECS cannot update %s; use %s, or leave it unset",
		fields[0].path, current, joinFeatures(fields), way)
}
