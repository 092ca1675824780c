package ecs

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"github.com/ensure/ensure/internal/errs"
	"github.com/ensure/ensure/internal/ptr"
)

func (s *TaskDefinitionSpec) needsFargate() bool {
	return slices.Contains(s.RequiresCompatibilities, types.CompatibilityFargate)
}

func (s *TaskDefinitionSpec) validateForFargate(problems *errs.Problems) {
	if s.NetworkMode != types.NetworkModeAwsvpc {
		problems.Add("networkMode", "must be awsvpc on Fargate")
	}
	forbid(problems, usedFeatures("", feature{"cpu", "", s.CPU == ""}, feature{"memory", "", s.Memory == ""}), "is missing; cpu and memory are both required on Fargate")
	cpu, knownCPU := vCPU.parse(s.CPU)
	memory, knownMemory := gigabyte.parse(s.Memory)
	if allowed := fargateMemory(cpu); knownMemory && allowed != nil && !slices.Contains(allowed, memory) {
		problems.Add("memory", "Fargate does not offer %d MiB with cpu %d; it offers %v", memory, cpu, allowed)
	}
	if knownCPU && cpu < 1024 && isWindows(s.RuntimePlatform) {
		problems.Add("cpu", "must be 1024 or more for Windows on Fargate")
	}
	if storage := s.EphemeralStorage; storage != nil && (storage.SizeInGiB < 21 || storage.SizeInGiB > 200) {
		problems.Add("ephemeralStorage.sizeInGiB", "%d is not between 21 and 200", storage.SizeInGiB)
	}
	forbid(problems, s.notOnFargate(), "is not available on Fargate")
}

// largestFargateCPU is the largest size that Fargate is known to offer. AWS adds larger sizes from time to time.
const largestFargateCPU = 32768

// fargateMemory returns the sizes in MiB that go with cpu, or nil for a cpu that is not known.
func fargateMemory(cpu int) []int {
	gibibytes := func(from, to, step int) []int {
		var sizes []int
		for size := from; size <= to; size += step {
			sizes = append(sizes, size*1024)
		}
		return sizes
	}
	switch cpu {
	case 256:
		return []int{512, 1024, 2048}
	case 512:
		return gibibytes(1, 4, 1)
	case 1024:
		return gibibytes(2, 8, 1)
	case 2048:
		return gibibytes(4, 16, 1)
	case 4096:
		return gibibytes(8, 30, 1)
	case 8192:
		return gibibytes(16, 60, 4)
	case 16384:
		return gibibytes(32, 120, 8)
	case largestFargateCPU:
		return []int{61440, 122880, 249856}
	default:
		return nil
	}
}

func (s *TaskDefinitionSpec) notOnFargate() []feature {
	paths := usedFeatures("",
		feature{"ipcMode", "", s.IPCMode != ""},
		feature{"pidMode", "host", s.PIDMode == types.PidModeHost},
		feature{"placementConstraints", "", len(s.PlacementConstraints) > 0},
	)
	for i, volume := range s.Volumes {
		paths = append(paths, usedFeatures(itemPath("volumes", i, volume.Name)+".",
			feature{"host.sourcePath", "", ptr.Value(ptr.Value(volume.Host).SourcePath) != ""},
			feature{"dockerVolumeConfiguration", "", volume.DockerVolumeConfiguration != nil},
		)...)
	}
	for i := range s.Containers {
		paths = append(paths, containerNotOnFargate(itemPath("containers", i, s.Containers[i].Name), &s.Containers[i])...)
	}
	return paths
}

func containerNotOnFargate(at string, c *types.ContainerDefinition) []feature {
	linux := ptr.Value(c.LinuxParameters)
	driver := string(ptr.Value(c.LogConfiguration).LogDriver)
	isGPU := func(r types.ResourceRequirement) bool { return r.Type == types.ResourceTypeGpu }
	notPtrace := func(capability string) bool { return capability != "SYS_PTRACE" }
	return usedFeatures(at+".",
		feature{"privileged", "", ptr.Value(c.Privileged)},
		feature{"disableNetworking", "", ptr.Value(c.DisableNetworking)},
		feature{"links", "", len(c.Links) > 0},
		feature{"extraHosts", "", len(c.ExtraHosts) > 0},
		feature{"dnsServers", "", len(c.DnsServers) > 0},
		feature{"dnsSearchDomains", "", len(c.DnsSearchDomains) > 0},
		feature{"dockerSecurityOptions", "", len(c.DockerSecurityOptions) > 0},
		feature{"resourceRequirements[GPU]", "", slices.ContainsFunc(c.ResourceRequirements, isGPU)},
		feature{"stopTimeout", "above 120", ptr.Value(c.StopTimeout) > 120},
		feature{"linuxParameters.devices", "", len(linux.Devices) > 0},
		feature{"linuxParameters.sharedMemorySize", "", linux.SharedMemorySize != nil},
		feature{"linuxParameters.maxSwap", "", linux.MaxSwap != nil},
		feature{"linuxParameters.swappiness", "", linux.Swappiness != nil},
		feature{"linuxParameters.capabilities.add", "other than SYS_PTRACE", slices.ContainsFunc(ptr.Value(linux.Capabilities).Add, notPtrace)},
		feature{"logConfiguration.logDriver", driver, slices.Contains([]string{"json-file", "syslog", "journald", "gelf", "fluentd"}, driver)},
	)
}

// beforePlatform14 reports whether version is a Linux platform older than 1.4.0.
// Windows has a numbering of its own.
func beforePlatform14(version string) bool {
	var major, minor int
	_, err := fmt.Sscanf(version, "%d.%d", &major, &minor)
	return err == nil && cmp.Or(cmp.Compare(major, 1), cmp.Compare(minor, 4)) < 0
}

// needsPlatform14 names what a definition uses that came with Linux platform 1.4.0.
func needsPlatform14(d *types.TaskDefinition) []feature {
	var needs []feature
	for _, volume := range d.Volumes {
		if volume.EfsVolumeConfiguration != nil {
			needs = append(needs, feature{path: "the EFS volume", value: ptr.Value(volume.Name)})
		}
	}
	for i, c := range d.ContainerDefinitions {
		needs = append(needs, usedFeatures(itemPath("containers", i, c.Name)+".",
			feature{"environmentFiles", "", len(c.EnvironmentFiles) > 0},
			feature{"linuxParameters.capabilities.add", "SYS_PTRACE", slices.Contains(ptr.Value(ptr.Value(c.LinuxParameters).Capabilities).Add, "SYS_PTRACE")},
		)...)
	}
	cpu, _ := vCPU.parse(ptr.Value(d.Cpu))
	return append(needs, usedFeatures("",
		feature{"ephemeralStorage", "", d.EphemeralStorage != nil},
		feature{"pidMode", "task", d.PidMode == types.PidModeTask},
		feature{"cpu", "of 8192 or more", cpu >= 8192},
	)...)
}

// onFargate reports whether a service with these settings runs on Fargate.
func onFargate(launchType types.LaunchType, strategy []types.CapacityProviderStrategyItem) bool {
	return launchType == types.LaunchTypeFargate || slices.ContainsFunc(strategy, func(item types.CapacityProviderStrategyItem) bool {
		return isFargateProvider(ptr.Value(item.CapacityProvider))
	})
}

func isFargateProvider(name string) bool { return strings.TrimSuffix(name, "_SPOT") == "FARGATE" }
