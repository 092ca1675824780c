package ecs

import (
	"reflect"

	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"github.com/ensure/ensure/internal/diff"
)

// taskDefinitionRules says how ECS treats each field of a task definition. Defaults that depend on
// the host or the account, such as stopTimeout and ulimits, are deliberately not folded.
var taskDefinitionRules = diff.Rules{
	reflect.TypeFor[types.TaskDefinition](): {
		"ContainerDefinitions":    {Name: "containers"},
		"Cpu":                     {Same: vCPU.same},
		"Memory":                  {Same: gigabyte.same},
		"TaskRoleArn":             {Same: sameName},
		"ExecutionRoleArn":        {Same: sameName},
		"RequiresCompatibilities": {Set: true},
		"EnableFaultInjection":    {Default: "false"},

		"EphemeralStorage": {}, "InferenceAccelerators": {}, "IpcMode": {}, "NetworkMode": {}, "PidMode": {},
		"PlacementConstraints": {}, "ProxyConfiguration": {}, "RuntimePlatform": {},
		"TrustedExecutionConfiguration": {}, "Volumes": {},

		// The definition's identity, and what only ECS writes.
		"Family": {Ignore: true}, "Revision": {Ignore: true}, "TaskDefinitionArn": {Ignore: true},
		"Status": {Ignore: true}, "Compatibilities": {Ignore: true}, "RequiresAttributes": {Ignore: true},
		"RegisteredAt": {Ignore: true}, "RegisteredBy": {Ignore: true},
		"DeregisteredAt": {Ignore: true}, "DeleteRequestedAt": {Ignore: true},
	},
	reflect.TypeFor[types.EphemeralStorage]():                  {"SizeInGiB": {}},
	reflect.TypeFor[types.InferenceAccelerator]():              {"DeviceName": {Key: true}, "DeviceType": {}},
	reflect.TypeFor[types.TaskDefinitionPlacementConstraint](): {"Expression": {Key: true}, "Type": {}},
	reflect.TypeFor[types.ProxyConfiguration]():                {"ContainerName": {}, "Properties": {}, "Type": {Default: "APPMESH"}},
	reflect.TypeFor[types.TrustedExecutionConfiguration]():     {"IsolationMode": {Default: "SHARED"}, "AttestationPolicy": {}},
	reflect.TypeFor[types.RuntimePlatform](): {
		"CpuArchitecture":       {Default: "X86_64"},
		"OperatingSystemFamily": {Default: "LINUX"},
	},

	reflect.TypeFor[types.ContainerDefinition](): {
		"Name":                   {Key: true},
		"Environment":            {Sensitive: true},
		"Essential":              {Default: "true"},
		"VersionConsistency":     {Default: "enabled"},
		"DisableNetworking":      {Default: "false"},
		"Interactive":            {Default: "false"},
		"Privileged":             {Default: "false"},
		"PseudoTerminal":         {Default: "false"},
		"ReadonlyRootFilesystem": {Default: "false"},
		"DockerSecurityOptions":  {Set: true},
		"Links":                  {Set: true},

		"Command": {}, "Cpu": {}, "CredentialSpecs": {}, "DependsOn": {}, "DnsSearchDomains": {}, "DnsServers": {},
		"DockerLabels": {}, "EntryPoint": {}, "EnvironmentFiles": {}, "ExtraHosts": {}, "FirelensConfiguration": {},
		"HealthCheck": {}, "Hostname": {}, "Image": {}, "LinuxParameters": {}, "LogConfiguration": {}, "Memory": {},
		"MemoryReservation": {}, "MountPoints": {}, "PortMappings": {}, "RepositoryCredentials": {},
		"ResourceRequirements": {}, "RestartPolicy": {}, "Secrets": {}, "StartTimeout": {}, "StopTimeout": {},
		"SystemControls": {}, "Ulimits": {}, "User": {}, "VolumesFrom": {}, "WorkingDirectory": {},
	},
	reflect.TypeFor[types.ContainerDependency]():   {"ContainerName": {Key: true}, "Condition": {}},
	reflect.TypeFor[types.EnvironmentFile]():       {"Type": {}, "Value": {}}, // no key: applied first to last
	reflect.TypeFor[types.FirelensConfiguration](): {"Type": {}, "Options": {}},
	reflect.TypeFor[types.HostEntry]():             {"Hostname": {Key: true}, "IpAddress": {Inline: true}},
	reflect.TypeFor[types.KeyValuePair]():          {"Name": {Key: true}, "Value": {Inline: true}},
	reflect.TypeFor[types.LogConfiguration]():      {"LogDriver": {}, "Options": {Sensitive: true}, "SecretOptions": {}},
	reflect.TypeFor[types.MountPoint]():            {"ContainerPath": {Key: true}, "SourceVolume": {}, "ReadOnly": {Default: "false"}},
	reflect.TypeFor[types.RepositoryCredentials](): {"CredentialsParameter": {}},
	reflect.TypeFor[types.Secret]():                {"Name": {Key: true}, "ValueFrom": {}},
	reflect.TypeFor[types.SystemControl]():         {"Namespace": {Key: true}, "Value": {Inline: true}},
	reflect.TypeFor[types.Ulimit]():                {"Name": {Key: true}, "SoftLimit": {}, "HardLimit": {}},
	reflect.TypeFor[types.VolumeFrom]():            {"SourceContainer": {Key: true}, "ReadOnly": {Default: "false"}},
	reflect.TypeFor[types.PortMapping](): {
		"ContainerPort":      {Key: true},
		"ContainerPortRange": {Key: true},
		"Protocol":           {Key: true, Default: "tcp"},
		"HostPort":           {Default: "0"},
		"AppProtocol":        {},
		"Name":               {},
	},
	reflect.TypeFor[types.HealthCheck](): {
		"Command":     {},
		"Interval":    {Default: "30"},
		"Timeout":     {Default: "5"},
		"Retries":     {Default: "3"},
		"StartPeriod": {Default: "0"},
	},
	reflect.TypeFor[types.ContainerRestartPolicy](): {
		"Enabled":              {Default: "false"},
		"IgnoredExitCodes":     {Set: true},
		"RestartAttemptPeriod": {Default: "300"},
	},
	reflect.TypeFor[types.ResourceRequirement]():            {"Type": {Key: true}, "Value": {}, "SharingStrategy": {}},
	reflect.TypeFor[types.SharingStrategyMemberNvidiaMps](): {"Value": {Name: "nvidiaMps", Significant: true}},
	reflect.TypeFor[types.NvidiaMpsAllocation]():            {"Memory": {}, "MaxComputePercent": {}},

	reflect.TypeFor[types.LinuxParameters](): {
		"InitProcessEnabled": {Default: "false"},

		"Capabilities": {}, "Devices": {}, "MaxSwap": {}, "SharedMemorySize": {}, "Swappiness": {}, "Tmpfs": {},
	},
	reflect.TypeFor[types.KernelCapabilities](): {"Add": {Set: true}, "Drop": {Set: true}},
	reflect.TypeFor[types.Tmpfs]():              {"ContainerPath": {Key: true}, "Size": {}, "MountOptions": {}},
	reflect.TypeFor[types.Device](): {
		"HostPath":      {Key: true},
		"ContainerPath": {},
		"Permissions":   {Set: true, Default: `["mknod", "read", "write"]`},
	},

	reflect.TypeFor[types.Volume](): {
		"Name":                      {Key: true},
		"ConfiguredAtLaunch":        {Default: "false"},
		"DockerVolumeConfiguration": {Significant: true},

		"Host": {}, "EfsVolumeConfiguration": {}, "FsxWindowsFileServerVolumeConfiguration": {},
		"S3filesVolumeConfiguration": {},
	},
	reflect.TypeFor[types.HostVolumeProperties](): {"SourcePath": {}},
	reflect.TypeFor[types.DockerVolumeConfiguration](): {
		"Autoprovision": {Default: "false"},
		"Driver":        {Default: "local"},
		"Scope":         {Default: "task"},
		"DriverOpts":    {Sensitive: true}, // where CIFS and similar drivers take their passwords
		"Labels":        {},
	},
	reflect.TypeFor[types.EFSVolumeConfiguration](): {
		"RootDirectory":     {Default: "/"},
		"TransitEncryption": {Default: "DISABLED"},

		"FileSystemId": {}, "AuthorizationConfig": {}, "TransitEncryptionPort": {},
	},
	reflect.TypeFor[types.EFSAuthorizationConfig]():                  {"AccessPointId": {}, "Iam": {Default: "DISABLED"}},
	reflect.TypeFor[types.FSxWindowsFileServerVolumeConfiguration](): {"AuthorizationConfig": {}, "FileSystemId": {}, "RootDirectory": {}},
	reflect.TypeFor[types.FSxWindowsFileServerAuthorizationConfig](): {"CredentialsParameter": {}, "Domain": {}},
	reflect.TypeFor[types.S3FilesVolumeConfiguration](): {
		"RootDirectory": {Default: "/"},

		"FileSystemArn": {}, "AccessPointArn": {}, "TransitEncryptionPort": {},
	},
}
