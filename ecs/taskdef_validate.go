package ecs

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"github.com/ensure/ensure/internal/old/fault"
	"github.com/ensure/ensure/internal/ptr"
)

// validate records what ECS is sure to refuse. Values that are merely unknown pass.
func (s *TaskDefinitionSpec) validate(ctx context.Context, faults *fault.List) {
	validateName(faults, "family", s.Family)
	validateCount(faults, "revision", &s.Revision)
	validateSize(faults, "cpu", s.CPU, `units ("256") or vCPUs ("0.25 vCPU")`)
	validateSize(faults, "memory", s.Memory, `MiB ("512") or GB ("0.5GB")`)
	validateTags(faults, s.Tags, s.RemoveTags)

	volumes := map[string]bool{}
	for i, volume := range s.Volumes {
		at := itemPath("volumes", i, volume.Name)
		validateUnique(faults, at, volumes, volume.Name)
		validateEFS(faults, at+".efsVolumeConfiguration", volume.EfsVolumeConfiguration)
	}

	containers := map[string]bool{}
	for i := range s.Containers {
		container := &s.Containers[i]
		at := itemPath("containers", i, container.Name)
		validateUnique(faults, at, containers, container.Name)
		s.validateContainer(faults, at, container, volumes)
	}
	if len(s.Containers) == 0 {
		faults.Addf("containers: at least one is required")
	} else if !slices.ContainsFunc(s.Containers, essential) {
		faults.Addf("containers: at least one must be essential")
	}

	if s.needsFargate() {
		s.validateForFargate(faults)
	}
	checkRequired(ctx, faults, checker().RegisterTaskDefinition, s.registerInput(nil))
}

func essential(c types.ContainerDefinition) bool { return c.Essential == nil || *c.Essential }

func (s *TaskDefinitionSpec) validateContainer(faults *fault.List, at string, c *types.ContainerDefinition, volumes map[string]bool) {
	if name := ptr.Value(c.Name); name != "" {
		validateName(faults, at+".name", name)
	}
	if ptr.Value(c.Image) == "" {
		faults.Addf("%s.image is required", at)
	}
	if s.Memory == "" && c.Memory == nil && c.MemoryReservation == nil {
		faults.Addf("%s needs memory or memoryReservation, unless the task has memory", at)
	}

	validateEnvironment(faults, at+".environment", c.Environment)
	for i, port := range c.PortMappings {
		s.validatePort(faults, itemPath(at+".portMappings", i, nil), port)
	}
	for i, mount := range c.MountPoints {
		if source := ptr.Value(mount.SourceVolume); !volumes[source] {
			faults.Addf("%s.sourceVolume: %q is not in volumes", itemPath(at+".mountPoints", i, mount.ContainerPath), source)
		}
	}
}

// validateEnvironment refuses two values for one name, of which ECS would silently use either.
func validateEnvironment(faults *fault.List, at string, environment []types.KeyValuePair) {
	values := map[string]string{}
	for i, variable := range environment {
		at, name := itemPath(at, i, variable.Name), ptr.Value(variable.Name)
		switch earlier, repeated := values[name]; {
		case variable.Value == nil: // ECS drops it
		case name == "":
			faults.Addf("%s.name is required", at)
		case repeated && earlier != *variable.Value:
			faults.Addf("%s is given twice, with different values", at)
		case !utf8.ValidString(*variable.Value):
			faults.Addf("%s is not UTF-8 text and would be stored damaged; encode it, for example in base64", at)
		default:
			values[name] = *variable.Value
		}
	}
}

func (s *TaskDefinitionSpec) validatePort(faults *fault.List, at string, port types.PortMapping) {
	container, host := ptr.Value(port.ContainerPort), ptr.Value(port.HostPort)
	switch {
	case container < 0 || container > math.MaxUint16:
		faults.Addf("%s.containerPort: %d is not a port", at, container)
	case host < 0 || host > math.MaxUint16:
		faults.Addf("%s.hostPort: %d is not a port", at, host)
	case host != 0 && host != container && sharesPorts(s.NetworkMode):
		faults.Addf("%s.hostPort: %d differs from containerPort %d, which network mode %s does not allow; leave hostPort out",
			at, host, container, s.NetworkMode)
	}
}

func validateEFS(faults *fault.List, at string, efs *types.EFSVolumeConfiguration) {
	if efs == nil || efs.AuthorizationConfig == nil {
		return
	}
	accessPoint := ptr.Value(efs.AuthorizationConfig.AccessPointId) != ""
	iam := efs.AuthorizationConfig.Iam == types.EFSAuthorizationConfigIAMEnabled
	if (accessPoint || iam) && efs.TransitEncryption != types.EFSTransitEncryptionEnabled {
		faults.Addf("%s.transitEncryption must be ENABLED to use an access point or IAM", at)
	}
	if root := ptr.Value(efs.RootDirectory); accessPoint && root != "" && root != "/" {
		faults.Addf("%s.rootDirectory must be unset or / beside an access point, which has its own", at)
	}
}

// validateSize refuses a size that does not even start as a number; the units are ECS's to judge.
func validateSize(faults *fault.List, at, size, forms string) {
	if size != "" && strings.IndexAny(strings.TrimSpace(size), "0123456789.") != 0 {
		faults.Addf("%s: %q is not a size; give %s", at, size, forms)
	}
}

func validateUnique(faults *fault.List, at string, seen map[string]bool, name *string) {
	switch name := ptr.Value(name); {
	case name == "":
		faults.Addf("%s.name is required", at)
	case seen[name]:
		faults.Addf("%s is given twice", at)
	default:
		seen[name] = true
	}
}

// itemPath selects an item of a list by its name or, failing that, its position.
func itemPath(list string, index int, name *string) string {
	return list + "[" + cmp.Or(ptr.Value(name), strconv.Itoa(index)) + "]"
}
