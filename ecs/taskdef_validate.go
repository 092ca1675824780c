package ecs

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"github.com/ensure/ensure/internal/errs"
	"github.com/ensure/ensure/internal/ptr"
)

// Validate returns an [*ensure.InvalidError] with every problem of the spec, or nil. It sends no request.
// It finds what ECS is sure to refuse, and accepts values that are merely unknown to this package.
func (s TaskDefinitionSpec) Validate() error {
	var problems errs.Problems
	s.validate(&problems)
	return problems.Err()
}

func (s *TaskDefinitionSpec) validate(problems *errs.Problems) {
	validateName(problems, "family", s.Family)
	validateCount(problems, "revision", &s.Revision)
	validateSizes(problems, s.CPU, s.Memory)
	validateTags(problems, s.Tags, s.RemoveTags)

	volumes := map[string]bool{}
	for i, volume := range s.Volumes {
		at := itemPath("volumes", i, volume.Name)
		validateUnique(problems, at, volumes, volume.Name)
		validateEFS(problems, at+".efsVolumeConfiguration", volume.EfsVolumeConfiguration)
	}

	containers := map[string]bool{}
	for i := range s.Containers {
		container := &s.Containers[i]
		at := itemPath("containers", i, container.Name)
		validateUnique(problems, at, containers, container.Name)
		s.validateContainer(problems, at, container, volumes)
	}
	if len(s.Containers) == 0 {
		problems.Add("containers", "at least one is required")
	} else if !slices.ContainsFunc(s.Containers, essential) {
		problems.Add("containers", "at least one must be essential")
	}

	if s.needsFargate() {
		s.validateForFargate(problems)
	}
	checkRequired(problems, checker().RegisterTaskDefinition, s.registerInput(nil), s.itemPaths()...)
}

func essential(c types.ContainerDefinition) bool { return c.Essential == nil || *c.Essential }

func (s *TaskDefinitionSpec) validateContainer(problems *errs.Problems, at string, c *types.ContainerDefinition, volumes map[string]bool) {
	if name := ptr.Value(c.Name); name != "" {
		validateName(problems, at+".name", name)
	}
	if ptr.Value(c.Image) == "" {
		problems.Add(at+".image", "is required")
	}
	if s.Memory == "" && c.Memory == nil && c.MemoryReservation == nil {
		problems.Add(at, "needs memory or memoryReservation, unless the task has memory")
	}

	validateEnvironment(problems, at+".environment", c.Environment)
	for i, port := range c.PortMappings {
		s.validatePort(problems, itemPath(at+".portMappings", i, nil), port)
	}
	for i, mount := range c.MountPoints {
		if source := ptr.Value(mount.SourceVolume); !volumes[source] {
			problems.Add(itemPath(at+".mountPoints", i, mount.ContainerPath)+".sourceVolume", "%q is not in volumes", source)
		}
	}
}

// validateEnvironment refuses two values for one name, of which ECS would silently use either.
func validateEnvironment(problems *errs.Problems, at string, environment []types.KeyValuePair) {
	values := map[string]string{}
	for i, variable := range environment {
		at, name := itemPath(at, i, variable.Name), ptr.Value(variable.Name)
		switch earlier, repeated := values[name]; {
		case variable.Value == nil: // ECS drops it
		case name == "":
			problems.Add(at+".name", "is required")
		case repeated && earlier != *variable.Value:
			problems.Add(at, "is given twice, with different values")
		case !utf8.ValidString(*variable.Value):
			problems.Add(at, "is not UTF-8 text and would be stored damaged; encode it, for example in base64")
		default:
			values[name] = *variable.Value
		}
	}
}

func (s *TaskDefinitionSpec) validatePort(problems *errs.Problems, at string, port types.PortMapping) {
	container, host := ptr.Value(port.ContainerPort), ptr.Value(port.HostPort)
	switch {
	case container < 0 || container > math.MaxUint16:
		problems.Add(at+".containerPort", "%d is not a port", container)
	case host < 0 || host > math.MaxUint16:
		problems.Add(at+".hostPort", "%d is not a port", host)
	case host != 0 && host != container && sharesPorts(s.NetworkMode):
		problems.Add(at+".hostPort", "%d differs from containerPort %d, which network mode %s does not allow; leave hostPort out",
			host, container, s.NetworkMode)
	}
}

func validateEFS(problems *errs.Problems, at string, efs *types.EFSVolumeConfiguration) {
	if efs == nil || efs.AuthorizationConfig == nil {
		return
	}
	accessPoint := ptr.Value(efs.AuthorizationConfig.AccessPointId) != ""
	iam := efs.AuthorizationConfig.Iam == types.EFSAuthorizationConfigIAMEnabled
	if (accessPoint || iam) && efs.TransitEncryption != types.EFSTransitEncryptionEnabled {
		problems.Add(at+".transitEncryption", "must be ENABLED to use an access point or IAM")
	}
	if root := ptr.Value(efs.RootDirectory); accessPoint && root != "" && root != "/" {
		problems.Add(at+".rootDirectory", "must be unset or / with an access point, which has its own root directory")
	}
}

// validateSize refuses a size that does not even start as a number; the units are ECS's to judge.
func validateSizes(problems *errs.Problems, cpu, memory string) {
	validateSize(problems, "cpu", cpu, `units ("256") or vCPUs ("0.25 vCPU")`)
	validateSize(problems, "memory", memory, `MiB ("512") or GB ("0.5GB")`)
}

func validateSize(problems *errs.Problems, at, size, forms string) {
	if size != "" && strings.IndexAny(strings.TrimSpace(size), "0123456789.") != 0 {
		problems.Add(at, "%q is not a size; give %s", size, forms)
	}
}

func validateUnique(problems *errs.Problems, at string, seen map[string]bool, name *string) {
	switch name := ptr.Value(name); {
	case name == "":
		problems.Add(at+".name", "is required")
	case seen[name]:
		problems.Add(at, "is given twice")
	default:
		seen[name] = true
	}
}

// itemPath selects an item of a list by its name or, failing that, its position.
func itemPath(list string, index int, name *string) string {
	return list + "[" + cmp.Or(ptr.Value(name), strconv.Itoa(index)) + "]"
}

// itemPaths pairs the path of each container and volume by position with its path by name.
func (s *TaskDefinitionSpec) itemPaths() (pairs []string) {
	for i, container := range s.Containers {
		pairs = append(pairs, itemPath("containers", i, nil), itemPath("containers", i, container.Name))
	}
	for i, volume := range s.Volumes {
		pairs = append(pairs, itemPath("volumes", i, nil), itemPath("volumes", i, volume.Name))
	}
	return pairs
}
