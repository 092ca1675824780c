package ecs

import (
	"maps"
	"reflect"
	"slices"

	awsecs "github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"github.com/ensure/ensure/internal/diff"
	"github.com/ensure/ensure/internal/errs"
	"github.com/ensure/ensure/internal/ptr"
)

// ClusterSpec describes a cluster. A field that is unset is left alone, inside Configuration too.
// A plain bool inside Configuration always counts as set.
type ClusterSpec struct {
	// Name is the cluster's name. It is required.
	Name string

	// Settings, such as containerInsights, are changed by name. ECS has no way to remove a setting.
	Settings []types.ClusterSetting

	// Configuration holds the settings of ECS Exec and of managed storage. A logging mode other than OVERRIDE
	// removes the log configuration.
	Configuration *types.ClusterConfiguration

	// CapacityProviders is the whole list, as in FARGATE and FARGATE_SPOT. Nil leaves it alone.
	// Managed Instances providers belong to their cluster, so they stay whether or not they are listed.
	CapacityProviders []string

	// DefaultCapacityProviderStrategy places the services that name no strategy or launch type.
	// It replaces the whole list. Nil leaves the list alone.
	DefaultCapacityProviderStrategy []types.CapacityProviderStrategyItem

	// ServiceConnectNamespace is the default for the cluster's services: the name or ARN of a Cloud Map
	// namespace. ECS creates the namespace if it does not know the name. The empty string clears the default.
	ServiceConnectNamespace *string

	// Tags are merged with the cluster's existing tags.
	Tags map[string]string

	// RemoveTags names tags to delete.
	RemoveTags []string
}

var clusterRules = diff.Rules{
	reflect.TypeFor[clusterProviders]():                   {"CapacityProviders": {Set: true}, "DefaultCapacityProviderStrategy": {}},
	reflect.TypeFor[types.CapacityProviderStrategyItem](): serviceRules[reflect.TypeFor[types.CapacityProviderStrategyItem]()],

	reflect.TypeFor[clusterConfiguration]():              {"Configuration": {}},
	reflect.TypeFor[types.ClusterConfiguration]():        {"ExecuteCommandConfiguration": {}, "ManagedStorageConfiguration": {}},
	reflect.TypeFor[types.ManagedStorageConfiguration](): {"FargateEphemeralStorageKmsKeyId": {Same: sameName}, "KmsKeyId": {Same: sameName}},
	reflect.TypeFor[types.ExecuteCommandConfiguration](): {"KmsKeyId": {Same: sameName}, "LogConfiguration": {}, "Logging": {Default: "DEFAULT"}},
	reflect.TypeFor[types.ExecuteCommandLogConfiguration](): {
		"CloudWatchEncryptionEnabled": {}, "CloudWatchLogGroupName": {}, "S3BucketName": {}, "S3EncryptionEnabled": {}, "S3KeyPrefix": {},
	},
}

func (s *ClusterSpec) createInput() *awsecs.CreateClusterInput {
	input := &awsecs.CreateClusterInput{
		ClusterName:                     &s.Name,
		Settings:                        nilIfEmpty(s.Settings),
		Configuration:                   s.Configuration,
		CapacityProviders:               nilIfEmpty(s.CapacityProviders),
		DefaultCapacityProviderStrategy: nilIfEmpty(s.DefaultCapacityProviderStrategy),
		Tags:                            tagList(s.Tags),
	}
	if ptr.Value(s.ServiceConnectNamespace) != "" {
		input.ServiceConnectDefaults = &types.ClusterServiceConnectDefaultsRequest{Namespace: s.ServiceConnectNamespace}
	}
	return input
}

// Validate returns an [*ensure.InvalidError] with every problem of the spec, or nil. It sends no request.
func (s ClusterSpec) Validate() error {
	var problems errs.Problems
	validateName(&problems, "name", s.Name)
	validateTags(&problems, s.Tags, s.RemoveTags)
	for i, setting := range s.Settings {
		if setting.Name == "" || ptr.Value(setting.Value) == "" {
			problems.Add(itemPath("settings", i, nil), "needs a name and a value")
		} else if slices.ContainsFunc(s.Settings[:i], func(other types.ClusterSetting) bool { return other.Name == setting.Name }) {
			problems.Add("settings["+string(setting.Name)+"]", "is given twice")
		}
	}
	validateLength(&problems, "defaultCapacityProviderStrategy", s.DefaultCapacityProviderStrategy, 20)
	for i, item := range s.DefaultCapacityProviderStrategy {
		if ptr.Value(item.CapacityProvider) == "" {
			problems.Add(itemPath("defaultCapacityProviderStrategy", i, nil)+".capacityProvider", "is required")
		}
	}
	return problems.Err()
}

func settingList(values map[string]string) (settings []types.ClusterSetting) {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		settings = append(settings, types.ClusterSetting{Name: types.ClusterSettingName(name), Value: new(values[name])})
	}
	return settings
}

func settingValues(settings []types.ClusterSetting) map[string]string {
	values := map[string]string{}
	for _, setting := range settings {
		values[string(setting.Name)] = ptr.Value(setting.Value)
	}
	return values
}
