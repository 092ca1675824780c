package ecs

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/diff"
	"github.com/ensure/ensure/internal/ptr"
)

func compareTaskDefinitions(live, want types.TaskDefinition) diff.Result {
	return diff.Compare(taskDefinitionRules, withNetworkDefaults(live), withNetworkDefaults(want))
}

func taskDefinitionCreation(want types.TaskDefinition) []ensure.Change {
	return diff.Creation(taskDefinitionRules, withNetworkDefaults(want))
}

// withNetworkDefaults fills in, on a copy, the defaults that depend on other fields and so cannot
// be rules: the network mode, and the host ports that follow from it.
func withNetworkDefaults(d types.TaskDefinition) types.TaskDefinition {
	if d.NetworkMode == "" && !isWindows(d.RuntimePlatform) {
		d.NetworkMode = types.NetworkModeBridge
	}
	if !sharesPorts(d.NetworkMode) {
		return d
	}
	d.ContainerDefinitions = slices.Clone(d.ContainerDefinitions)
	for i := range d.ContainerDefinitions {
		ports := slices.Clone(d.ContainerDefinitions[i].PortMappings)
		for j := range ports {
			if ptr.Value(ports[j].HostPort) == 0 {
				ports[j].HostPort = ports[j].ContainerPort
			}
		}
		d.ContainerDefinitions[i].PortMappings = ports
	}
	return d
}

// sharesPorts reports whether a host port is always the container's own.
func sharesPorts(mode types.NetworkMode) bool {
	return mode == types.NetworkModeAwsvpc || mode == types.NetworkModeHost
}

func isWindows(platform *types.RuntimePlatform) bool {
	return strings.HasPrefix(string(ptr.Value(platform).OperatingSystemFamily), "WINDOWS")
}

// sizeUnit is the suffix that multiplies a task's size by 1024.
type sizeUnit string

const (
	vCPU     sizeUnit = "vcpu"
	gigabyte sizeUnit = "gb"
)

// parse returns a size in CPU units or MiB.
func (u sizeUnit) parse(size string) (int, bool) {
	number, scaled := strings.CutSuffix(strings.ToLower(strings.TrimSpace(size)), string(u))
	value, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	if scaled {
		value *= 1024
	}
	if err != nil || !(value >= 0 && value <= math.MaxInt32) {
		return 0, false
	}
	return int(value), true
}

func (u sizeUnit) same(a, b string) bool {
	x, okA := u.parse(a)
	y, okB := u.parse(b)
	return okA && okB && x == y
}
