package ecs

import (
	"reflect"
	"slices"

	awsecs "github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"github.com/ensure/ensure/internal/diff"
	"github.com/ensure/ensure/internal/old/fault"
	"github.com/ensure/ensure/internal/ptr"
)

// ClusterSpec describes a cluster. What it leaves unset is left alone, inside Configuration too,
// though a plain bool there always counts as set.
type ClusterSpec struct {
	// Name is required.
	Name string

	// Settings, such as containerInsights, are changed by name. ECS has no way to remove one.
	Settings []types.ClusterSetting

	// Configuration is that of ECS Exec and of managed storage. A logging mode other than OVERRIDE
	// removes the log configuration.
	Configuration *types.ClusterConfiguration

	// CapacityProviders is the whole list, as in FARGATE and FARGATE_SPOT. Nil leaves it alone.
	// Managed Instances providers belong to their cluster, so they stay whether or not they are listed.
	CapacityProviders []string

	// DefaultCapacityProviderStrategy places the services that name no strategy or launch type.
	// It is the whole list too.
	DefaultCapacityProviderStrategy []types.CapacityProviderStrategyItem

	// ServiceConnectNamespace is the default for the cluster's services: the name or ARN of a Cloud Map
	// namespace. ECS creates one for a name that it does not know. The empty string clears it.
	ServiceConnectNamespace *string

	// Tags are merged with the cluster's own.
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

func (s *ClusterSpec) validate(faults *fault.List) {
	validateName(faults, "name", s.Name)
	validateTags(faults, s.Tags, s.RemoveTags)
	for i, setting := range s.Settings {
		if setting.Name == "" || ptr.Value(setting.Value) == "" {
			faults.Addf("settings[%d] needs a name and a value", i)
		} else if slices.ContainsFunc(s.Settings[:i], func(other types.ClusterSetting) bool { return other.Name == setting.Name }) {
			faults.Addf("settings[%s] is given twice", setting.Name)
		}
	}
	validateLength(faults, "defaultCapacityProviderStrategy", s.DefaultCapacityProviderStrategy, 20)
	for i, item := range s.DefaultCapacityProviderStrategy {
		if ptr.Value(item.CapacityProvider) == "" {
			faults.Addf("defaultCapacityProviderStrategy[%d].capacityProvider is required", i)
		}
	}
}

func settingValues(settings []types.ClusterSetting) map[string]string {
	values := map[string]string{}
	for _, setting := range settings {
		values[string(setting.Name)] = ptr.Value(setting.Value)
	}
	return values
}
