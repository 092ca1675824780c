package ecs

import (
	"regexp"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"github.com/ensure/ensure/internal/ptr"
)

// refusals lists why ECS is expected to refuse to register the spec.
func (s *TaskDefinitionSpec) refusals() refusals {
	var r refusals
	cpu, knownCPU := vCPU.parse(s.CPU)
	_, knownMemory := gigabyte.parse(s.Memory)
	r.addIf(s.CPU != "" && !knownCPU, "cpu: %q is neither units nor vCPUs", s.CPU)
	r.addIf(s.Memory != "" && !knownMemory, "memory: %q is neither MiB nor GB", s.Memory)
	r.addIf(s.needsFargate() && knownCPU && cpu < largestFargateCPU && fargateMemory(cpu) == nil, "cpu: Fargate does not offer %d", cpu)

	platform := ptr.Value(s.RuntimePlatform)
	addIfUnknown(&r, "runtimePlatform.cpuArchitecture", platform.CpuArchitecture)
	if s.needsFargate() {
		addIfUnknown(&r, "runtimePlatform.operatingSystemFamily", platform.OperatingSystemFamily)
	}

	shares := 0
	for i := range s.Containers {
		container := &s.Containers[i]
		at := itemPath("containers", i, container.Name)
		shares += int(container.Cpu)
		containerRefusals(&r, at, container)
		s.roleRefusals(&r, at, container)
		s.dependencyRefusals(&r, at+".dependsOn", container)
	}
	r.addIf(cpu > 0 && shares > cpu, "cpu is %d, but the containers have %d in all", cpu, shares)
	return r
}

// wellFormedImage is loose: it is meant to catch a missing tag or a placeholder that was never filled in.
var wellFormedImage = regexp.MustCompile(`^[\w.#-]+([:/@][\w.#-]+)*$`)

func containerRefusals(r *refusals, at string, c *types.ContainerDefinition) {
	r.addIf(!wellFormedImage.MatchString(ptr.Value(c.Image)), "%s.image: %q is not an image's name", at, ptr.Value(c.Image))
	r.addIf(c.StartTimeout != nil && *c.StartTimeout < 2, "%s.startTimeout must be 2 or more", at)
	r.addIf(c.StopTimeout != nil && *c.StopTimeout < 2, "%s.stopTimeout must be 2 or more", at)
	r.addIf(ptr.Value(c.Memory) > 0 && ptr.Value(c.MemoryReservation) > *c.Memory, "%s.memoryReservation is more than its memory", at)

	if log := ptr.Value(c.LogConfiguration); log.LogDriver == types.LogDriverAwslogs {
		lacking := slices.DeleteFunc([]string{"awslogs-group", "awslogs-region"}, func(option string) bool {
			return log.Options[option] != "" || slices.ContainsFunc(log.SecretOptions, func(s types.Secret) bool { return ptr.Value(s.Name) == option })
		})
		r.addIf(len(lacking) > 0, "%s.logConfiguration.options needs %s", at, strings.Join(lacking, " and "))
	}
}

func (s *TaskDefinitionSpec) roleRefusals(r *refusals, at string, c *types.ContainerDefinition) {
	log := ptr.Value(c.LogConfiguration)
	for _, path := range usedFeatures(at+".",
		feature{"secrets", len(c.Secrets) > 0},
		feature{"logConfiguration.secretOptions", len(log.SecretOptions) > 0},
		feature{"logConfiguration: awslogs on Fargate", s.needsFargate() && log.LogDriver == types.LogDriverAwslogs},
		feature{"image: ECR on Fargate", s.needsFargate() && strings.Contains(ptr.Value(c.Image), ".dkr.ecr.")},
	) {
		r.addIf(s.ExecutionRoleARN == "", "%s needs an executionRoleArn", path)
	}
}

func (s *TaskDefinitionSpec) dependencyRefusals(r *refusals, at string, c *types.ContainerDefinition) {
	for _, dependency := range c.DependsOn {
		name, condition := ptr.Value(dependency.ContainerName), dependency.Condition
		target := s.container(name)
		if target == nil {
			r.addIf(true, "%s: there is no container %s", at, name)
			continue
		}
		exits := condition == types.ContainerConditionSuccess || condition == types.ContainerConditionComplete
		r.addIf(exits && essential(*target), "%s: %s needs container %s not to be essential", at, condition, name)
		r.addIf(condition == types.ContainerConditionHealthy && target.HealthCheck == nil, "%s: %s needs container %s to have a healthCheck", at, condition, name)
	}
	r.addIf(s.dependsOn(c, c, map[*types.ContainerDefinition]bool{}), "%s forms a loop", at)
}

// dependsOn reports whether c waits for target, directly or through containers that are not in visited.
func (s *TaskDefinitionSpec) dependsOn(c, target *types.ContainerDefinition, visited map[*types.ContainerDefinition]bool) bool {
	visited[c] = true
	return slices.ContainsFunc(c.DependsOn, func(dependency types.ContainerDependency) bool {
		next := s.container(ptr.Value(dependency.ContainerName))
		return next == target || next != nil && !visited[next] && s.dependsOn(next, target, visited)
	})
}

// container returns nil if the spec has no container of that name.
func (s *TaskDefinitionSpec) container(name string) *types.ContainerDefinition {
	for i := range s.Containers {
		if ptr.Value(s.Containers[i].Name) == name {
			return &s.Containers[i]
		}
	}
	return nil
}
