package ecs

import (
	"bytes"
	"encoding/json"
	"reflect"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/ecs/document"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"github.com/ensure/ensure/ecs/internal/ecsapi"
	"github.com/ensure/ensure/internal/diff"
	"github.com/ensure/ensure/internal/ptr"
)

// serviceRules says how ECS treats each field of a service. Outside lists, what a spec leaves
// unset is never compared, so a default is needed only where ECS may leave a field out of its response.
var serviceRules = diff.Rules{
	reflect.TypeFor[fixedSettings](): {"LaunchType": {}, "SchedulingStrategy": {Default: "REPLICA"}, "Role": {Same: sameName}},
	reflect.TypeFor[settings](): {
		"TaskDefinition":                {Text: shortTaskDefinition},
		"DeploymentConfiguration":       {ServerMerges: true},
		"EnableECSManagedTags":          {Default: "false"},
		"EnableExecuteCommand":          {Default: "false"},
		"HealthCheckGracePeriodSeconds": {Default: "0"},
		"PropagateTags":                 {Default: "NONE"},
		"Monitoring":                    {Whole: true},

		"AvailabilityZoneRebalancing": {}, "CapacityProviderStrategy": {}, "DeploymentController": {},
		"DesiredCount": {}, "GatewayConnectors": {}, "LoadBalancers": {}, "NetworkConfiguration": {},
		"PlacementConstraints": {}, "PlacementStrategy": {}, "PlatformVersion": {}, "ServiceRegistries": {},
		"ServiceConnectConfiguration": {}, "VolumeConfigurations": {}, "VpcLatticeConfigurations": {},

		"Cluster": {Ignore: true}, "Service": {Ignore: true}, "ForceNewDeployment": {Ignore: true},
	},
	reflect.TypeFor[types.CapacityProviderStrategyItem](): {"CapacityProvider": {Key: true}, "Base": {}, "Weight": {}},
	reflect.TypeFor[types.DeploymentController]():         {"Type": {Default: "ECS"}},
	reflect.TypeFor[types.PlacementConstraint]():          {"Type": {Key: true}, "Expression": {Key: true}},
	reflect.TypeFor[types.PlacementStrategy]():            {"Type": {}, "Field": {Same: samePlacementField}}, // no key: ordered
	reflect.TypeFor[types.MonitoringConfiguration]():      {"MetricConfigurations": {}},
	reflect.TypeFor[types.MetricConfiguration]():          {"MetricNames": {Set: true}, "ResolutionSeconds": {}},
	reflect.TypeFor[types.ServiceRegistry]():              {"RegistryArn": {Key: true}, "ContainerName": {}, "ContainerPort": {Default: "0"}, "Port": {Default: "0"}},

	reflect.TypeFor[types.NetworkConfiguration](): {"AwsvpcConfiguration": {}},
	reflect.TypeFor[types.AwsVpcConfiguration](): {
		"Subnets":        {Set: true},
		"SecurityGroups": {Set: true},
		"AssignPublicIp": {Default: "DISABLED"},
	},

	reflect.TypeFor[types.LoadBalancer](): {
		"TargetGroupArn": {Key: true}, "LoadBalancerName": {Key: true},

		"ContainerName": {}, "ContainerPort": {}, "AdvancedConfiguration": {},
	},
	reflect.TypeFor[types.AdvancedConfiguration](): {
		"AlternateTargetGroupArn": {}, "ProductionListenerRule": {}, "TestListenerRule": {}, "RoleArn": {Same: sameName},
	},
	reflect.TypeFor[types.VpcLatticeConfiguration](): {
		"TargetGroupArn": {Key: true}, "PortName": {}, "AdvancedConfiguration": {}, "RoleArn": {Same: sameName},
	},
	reflect.TypeFor[types.VpcLatticeAdvancedConfiguration](): {
		"AlternateTargetGroupArn": {}, "ProductionListenerRule": {}, "TestListenerRule": {},
	},

	reflect.TypeFor[types.DeploymentConfiguration](): {
		"Strategy":                 {Default: "ROLLING"},
		"BakeTimeInMinutes":        {Default: "0"},
		"DeploymentCircuitBreaker": {ServerMerges: true},

		"MaximumPercent": {}, "MinimumHealthyPercent": {}, "Alarms": {},
		"CanaryConfiguration": {}, "LinearConfiguration": {}, "EarlySuccessCriteria": {}, "LifecycleHooks": {},
	},
	reflect.TypeFor[types.DeploymentAlarms]():               {"AlarmNames": {Set: true}, "Enable": {}, "Rollback": {}},
	reflect.TypeFor[types.DeploymentCircuitBreaker]():       {"Enable": {}, "Rollback": {}, "ResetOnHealthyTask": {Default: "true"}, "ThresholdConfiguration": {}},
	reflect.TypeFor[types.ThresholdConfiguration]():         {"Type": {}, "Value": {}},
	reflect.TypeFor[types.CanaryConfiguration]():            {"CanaryPercent": {}, "CanaryBakeTimeInMinutes": {}},
	reflect.TypeFor[types.LinearConfiguration]():            {"StepPercent": {}, "StepBakeTimeInMinutes": {}},
	reflect.TypeFor[types.DeploymentEarlySuccessCriteria](): {"Enable": {}, "HealthyPercent": {}, "SourceServiceRevisionCleanup": {}},
	reflect.TypeFor[types.DeploymentLifecycleHook](): {
		"HookTargetArn":        {Key: true},
		"TargetType":           {Key: true, Default: "AWS_LAMBDA"},
		"LifecycleStages":      {Set: true},
		"RoleArn":              {Same: sameName},
		"HookDetails":          {Text: documentText, Sensitive: true}, // free-form, so it may hold tokens
		"TimeoutConfiguration": {Kept: true},
	},
	reflect.TypeFor[types.DeploymentLifecycleHookTimeoutConfiguration](): {"Action": {}, "TimeoutInMinutes": {}},

	reflect.TypeFor[types.ServiceConnectConfiguration](): {
		"LogConfiguration": {Whole: true}, // one driver's options mean nothing to another

		"Enabled": {}, "Namespace": {}, "Services": {}, "AccessLogConfiguration": {}, "ContainerConfigurations": {},
	},
	reflect.TypeFor[types.ServiceConnectService](): {
		"PortName": {Key: true}, "ClientAliases": {}, "DiscoveryName": {}, "IngressPortOverride": {Default: "0"}, "Timeout": {}, "Tls": {},
	},
	reflect.TypeFor[types.ServiceConnectClientAlias]():                          {"Port": {Key: true}, "DnsName": {}, "TestTrafficRules": {}},
	reflect.TypeFor[types.ServiceConnectTestTrafficRules]():                     {"Header": {}},
	reflect.TypeFor[types.ServiceConnectTestTrafficHeaderRules]():               {"Name": {}, "Value": {}},
	reflect.TypeFor[types.ServiceConnectTestTrafficHeaderMatchRules]():          {"Exact": {}},
	reflect.TypeFor[types.TimeoutConfiguration]():                               {"IdleTimeoutSeconds": {}, "PerRequestTimeoutSeconds": {}},
	reflect.TypeFor[types.ServiceConnectTlsConfiguration]():                     {"IssuerCertificateAuthority": {}, "KmsKey": {}, "RoleArn": {Same: sameName}},
	reflect.TypeFor[types.ServiceConnectTlsCertificateAuthority]():              {"AwsPcaAuthorityArn": {}},
	reflect.TypeFor[types.ServiceConnectAccessLogConfiguration]():               {"Format": {}, "IncludeQueryParameters": {Default: "DISABLED"}},
	reflect.TypeFor[types.ServiceConnectContainerConfigurationMemberLogLevel](): {"Value": {Name: "logLevel"}},
	reflect.TypeFor[types.LogConfiguration]():                                   taskDefinitionRules[reflect.TypeFor[types.LogConfiguration]()],
	reflect.TypeFor[types.Secret]():                                             taskDefinitionRules[reflect.TypeFor[types.Secret]()],

	reflect.TypeFor[types.ServiceVolumeConfiguration](): {"Name": {Key: true}, "ManagedEBSVolume": {}},
	reflect.TypeFor[types.ServiceManagedEBSVolumeConfiguration](): {
		"FilesystemType": {Default: "xfs", Kept: true},
		"Encrypted":      {Kept: true},
		"VolumeType":     {Kept: true},
		"Iops":           {Default: "3000"},
		"Throughput":     {Default: "125"},
		"RoleArn":        {Same: sameName},

		"KmsKeyId": {}, "SizeInGiB": {}, "SnapshotId": {}, "TagSpecifications": {}, "VolumeInitializationRate": {},
	},
	reflect.TypeFor[types.EBSTagSpecification](): {"ResourceType": {Key: true}, "PropagateTags": {Default: "NONE"}, "Tags": {}},
	reflect.TypeFor[types.Tag]():                 {"Key": {Key: true}, "Value": {Inline: true}},

	reflect.TypeFor[types.GatewayConnector]():                    {"PortName": {Key: true}, "DeregistrationDelay": {}, "Filters": {Kept: true}, "HealthCheck": {Kept: true}},
	reflect.TypeFor[types.GatewayConnectorDeregistrationDelay](): {"TimeoutSeconds": {Default: "300"}},
	reflect.TypeFor[types.GatewayConnectorFilters]():             {"AccessTypes": {Set: true}},
	reflect.TypeFor[types.GatewayConnectorHealthCheckMatcher]():  {"GrpcCode": {}, "HttpCode": {}},
	reflect.TypeFor[types.GatewayConnectorHealthCheck](): {
		"HealthCheckIntervalSeconds": {}, "HealthCheckPath": {}, "HealthCheckPort": {}, "HealthCheckProtocol": {},
		"HealthCheckTimeoutSeconds": {}, "HealthyThresholdCount": {}, "UnhealthyThresholdCount": {}, "Matcher": {},
	},
}

// shortTaskDefinition shows a revision as "family:revision", which a dry run can know even before
// the revision exists.
func shortTaskDefinition(value any) string {
	name, _ := value.(*string)
	return ecsapi.ShortName(ptr.Value(name))
}

// samePlacementField allows for ECS returning cpu and memory in capitals, and host as instanceId.
// Attributes keep their case.
func samePlacementField(live, want string) bool {
	return live == "instanceId" && want == "host" || strings.EqualFold(live, want) && (strings.EqualFold(want, "cpu") || strings.EqualFold(want, "memory"))
}

// documentText renders a free-form document as JSON with sorted keys.
func documentText(value any) string {
	doc, ok := value.(document.Interface)
	if !ok {
		return ""
	}
	encoded, err := doc.MarshalSmithyDocument()
	var decoded any
	if err == nil {
		decoder := json.NewDecoder(bytes.NewReader(encoded))
		decoder.UseNumber() // a float would round a long ID
		err = decoder.Decode(&decoded)
	}
	if err == nil {
		encoded, err = json.Marshal(withPlainNumbers(decoded))
	}
	if err != nil {
		return err.Error() // differs from any live value, so the SDK gets to refuse it
	}
	return string(encoded)
}

// withPlainNumbers respells 1.0 and 1e0 as 1, in place, so that equal numbers have equal text.
func withPlainNumbers(value any) any {
	switch value := value.(type) {
	case map[string]any:
		for key, item := range value {
			value[key] = withPlainNumbers(item)
		}
	case []any:
		for i, item := range value {
			value[i] = withPlainNumbers(item)
		}
	case json.Number:
		if number, err := value.Float64(); err == nil && strings.ContainsAny(value.String(), ".eE") {
			return number
		}
	}
	return value
}
