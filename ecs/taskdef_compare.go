package ecs

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/diff"
	"github.com/ensure/ensure/internal/ptr"
)

func compareTaskDefinitions(live, want types.TaskDefinition) diff.Result {
	// A protocol that the live revision holds is evidently a protocol that ECS knows.
	kept := wrongCaseProtocols(live)
	return diff.Compare(taskDefinitionRules, asStored(live, kept), asStored(want, kept))
}

func taskDefinitionCreation(want types.TaskDefinition) []ensure.Change {
	return diff.Creation(taskDefinitionRules, asStored(want, nil))
}

// asStored applies, to a copy, the defaults and respellings that depend on other fields or drop
// an item, and so cannot be rules. A protocol in the wrong case becomes tcp, unless it is in keptProtocols.
func asStored(d types.TaskDefinition, keptProtocols []types.TransportProtocol) types.TaskDefinition {
	if d.NetworkMode == "" && !isWindows(d.RuntimePlatform) {
		d.NetworkMode = types.NetworkModeBridge
	}
	d.ContainerDefinitions, d.Volumes = edited(d.ContainerDefinitions, omitContainerBlanks), edited(d.Volumes, omitVolumeBlanks)
	for i := range d.ContainerDefinitions {
		c := &d.ContainerDefinitions[i]
		if c.FirelensConfiguration != nil && ptr.Value(c.User) == "" {
			c.User = new("0")
		}
		c.Environment, c.PortMappings = storedEnvironment(c.Environment), slices.Clone(c.PortMappings)
		for j := range c.PortMappings {
			port := &c.PortMappings[j]
			if sharesPorts(d.NetworkMode) && ptr.Value(port.HostPort) == 0 {
				port.HostPort = port.ContainerPort
			}
			if inWrongCase(port.Protocol) && !slices.Contains(keptProtocols, port.Protocol) {
				port.Protocol = types.TransportProtocolTcp
			}
		}
	}
	return d
}

// storedEnvironment leaves out the entries that have no value, which ECS drops, and exact repeats.
func storedEnvironment(environment []types.KeyValuePair) []types.KeyValuePair {
	seen := make(map[[2]string]bool, len(environment))
	return slices.DeleteFunc(slices.Clone(environment), func(variable types.KeyValuePair) bool {
		if variable.Value == nil {
			return true
		}
		entry := [2]string{ptr.Value(variable.Name), *variable.Value}
		repeated := seen[entry]
		seen[entry] = true
		return repeated
	})
}

// inWrongCase reports whether the protocol is a known protocol in another case, such as "UDP". A protocol that
// is unknown in any case may be newer than the SDK, so it is compared and sent as it is.
func inWrongCase(protocol types.TransportProtocol) bool {
	return !known(protocol) && known(types.TransportProtocol(strings.ToLower(string(protocol))))
}

func wrongCaseProtocols(d types.TaskDefinition) (protocols []types.TransportProtocol) {
	for _, container := range d.ContainerDefinitions {
		for _, port := range container.PortMappings {
			if inWrongCase(port.Protocol) && !slices.Contains(protocols, port.Protocol) {
				protocols = append(protocols, port.Protocol)
			}
		}
	}
	return protocols
}

// protocolWarnings names the protocols that ECS will silently take for tcp, though they say something else.
func protocolWarnings(want types.TaskDefinition) (warnings []string) {
	for _, protocol := range wrongCaseProtocols(want) {
		if !strings.EqualFold(string(protocol), "tcp") {
			warnings = append(warnings, "portMappings: ECS takes "+strconv.Quote(string(protocol))+" for tcp; a protocol is tcp or udp, in lower case")
		}
	}
	return warnings
}

// sharesPorts reports whether a host port is always the container's own.
func sharesPorts(mode types.NetworkMode) bool {
	return mode == types.NetworkModeAwsvpc || mode == types.NetworkModeHost
}

func isWindows(platform *types.RuntimePlatform) bool {
	return strings.HasPrefix(string(ptr.Value(platform).OperatingSystemFamily), "WINDOWS")
}

// sizeUnit maps the suffixes of a task's size, in lower case, to their factors.
type sizeUnit map[string]float64

var (
	vCPU     = sizeUnit{"": 1, "vcpu": 1024, "vcpus": 1024}
	gigabyte = sizeUnit{"": 1, "mb": 1, "mib": 1, "gb": 1024, "gib": 1024}
)

// parse returns a size in CPU units or MiB.
func (u sizeUnit) parse(size string) (int, bool) {
	size = strings.ToLower(strings.TrimSpace(size))
	number := strings.TrimRightFunc(size, unicode.IsLetter)
	factor, knownSuffix := u[size[len(number):]]
	value, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	value *= factor
	if err != nil || !knownSuffix || !(value >= 0 && value <= math.MaxInt32) {
		return 0, false
	}
	return int(value), true
}

func (u sizeUnit) same(a, b string) bool {
	x, okA := u.parse(a)
	y, okB := u.parse(b)
	return okA && okB && x == y
}
