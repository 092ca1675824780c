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
	memory, knownMemory := gigabyte.parse(s.Memory)
	r.addIf(s.CPU != "" && !knownCPU, "cpu: %q is neither units nor vCPUs", s.CPU)
	r.addIf(s.Memory != "" && !knownMemory, "memory: %q is neither MiB nor GB", s.Memory)
	r.addIf(s.needsFargate() && knownCPU && cpu < largestFargateCPU && fargateMemory(cpu) == nil, "cpu: Fargate does not offer %d", cpu)

	platform := ptr.Value(s.RuntimePlatform)
	addIfUnknown(&r, "runtimePlatform.cpuArchitecture", platform.CpuArchitecture)
	if s.needsFargate() {
		addIfUnknown(&r, "runtimePlatform.operatingSystemFamily", platform.OperatingSystemFamily)
	}

	shares, portNames := 0, map[string]bool{}
	for i := range s.Containers {
		container := &s.Containers[i]
		at := itemPath("containers", i, container.Name)
		shares += int(container.Cpu)
		containerRefusals(&r, at, container)
		r.addIf(memory > 0 && int(ptr.Value(container.Memory)) > memory, "%s.memory is more than the task's", at)
		for _, port := range container.PortMappings {
			name := ptr.Value(port.Name)
			r.addIf(name != "" && portNames[name], "%s.portMappings: another port is named %s too", at, name)
			portNames[name] = true
		}
		s.networkRefusals(&r, at, container)
		s.logRefusals(&r, at+".logConfiguration", ptr.Value(container.LogConfiguration))
		s.roleRefusals(&r, at, container)
		s.dependencyRefusals(&r, at+".dependsOn", container)
	}
	r.addIf(cpu > 0 && shares > cpu, "cpu is %d, but the containers have %d in all", cpu, shares)
	return r
}

// documentationWarnings names what AWS's documentation forbids, although ECS is not known to refuse the registration.
func (s *TaskDefinitionSpec) documentationWarnings() (warnings []string) {
	for i, c := range s.Containers {
		at := itemPath("containers", i, c.Name)
		if len(c.EnvironmentFiles) > 0 && s.ExecutionRoleARN == "" {
			warnings = append(warnings, at+".environmentFiles needs an executionRoleArn, according to AWS; ECS may refuse the definition, or fail to start its tasks")
		}
		if ptr.Value(ptr.Value(c.HealthCheck).Timeout) > 60 {
			warnings = append(warnings, at+".healthCheck.timeout must be between 2 and 60, according to AWS; ECS may refuse the definition")
		}
	}
	return warnings
}

// wellFormedImage is loose: it is meant to catch a missing tag or a placeholder that was never filled in.
var wellFormedImage = regexp.MustCompile(`^[\w.#-]+([:/@][\w.#-]+)*$`)

func containerRefusals(r *refusals, at string, c *types.ContainerDefinition) {
	r.addIf(!wellFormedImage.MatchString(ptr.Value(c.Image)), "%s.image: %q is not an image's name", at, ptr.Value(c.Image))
	r.addIf(c.StartTimeout != nil && *c.StartTimeout < 2, "%s.startTimeout must be 2 or more", at)
	r.addIf(c.StopTimeout != nil && *c.StopTimeout < 2, "%s.stopTimeout must be 2 or more", at)
	r.addIf(ptr.Value(c.Memory) > 0 && ptr.Value(c.MemoryReservation) > *c.Memory, "%s.memoryReservation is more than its memory", at)

	health := ptr.Value(c.HealthCheck)
	r.addIfOutside(at+".healthCheck.interval", health.Interval, 5, 300)
	r.addIfOutside(at+".healthCheck.retries", health.Retries, 1, 10)
	r.addIfOutside(at+".healthCheck.startPeriod", health.StartPeriod, 0, 300)
	r.addIf(health.Timeout != nil && *health.Timeout < 2, "%s.healthCheck.timeout must be 2 or more", at)
	r.addIfOutside(at+".restartPolicy.restartAttemptPeriod", ptr.Value(c.RestartPolicy).RestartAttemptPeriod, 60, 1800)

	for _, variable := range c.Environment {
		name := ptr.Value(variable.Name)
		r.addIf(variable.Value != nil && hasSecret(c.Secrets, name), "%s: %s is in both environment and secrets", at, name)
	}
}

func hasSecret(secrets []types.Secret, name string) bool {
	return slices.ContainsFunc(secrets, func(secret types.Secret) bool { return ptr.Value(secret.Name) == name })
}

func (s *TaskDefinitionSpec) networkRefusals(r *refusals, at string, c *types.ContainerDefinition) {
	for _, path := range usedFeatures(at+".",
		feature{"hostname", "", ptr.Value(c.Hostname) != ""},
		feature{"links", "", len(c.Links) > 0},
		feature{"extraHosts", "", len(c.ExtraHosts) > 0},
	) {
		r.addIf(s.NetworkMode == types.NetworkModeAwsvpc, "%s does not go with networkMode awsvpc", path)
	}
}

func (s *TaskDefinitionSpec) logRefusals(r *refusals, at string, log types.LogConfiguration) {
	isRouter := func(c types.ContainerDefinition) bool { return c.FirelensConfiguration != nil }
	r.addIf(log.LogDriver == types.LogDriverAwsfirelens && !slices.ContainsFunc(s.Containers, isRouter),
		"%s: awsfirelens needs a container with a firelensConfiguration", at)
	if log.LogDriver != types.LogDriverAwslogs {
		return
	}
	required := []string{"awslogs-group", "awslogs-region"}
	if s.needsFargate() {
		required = append(required, "awslogs-stream-prefix")
	}
	lacking := slices.DeleteFunc(required, func(option string) bool { return log.Options[option] != "" || hasSecret(log.SecretOptions, option) })
	r.addIf(len(lacking) > 0, "%s.options needs %s", at, strings.Join(lacking, " and "))
}

func (s *TaskDefinitionSpec) roleRefusals(r *refusals, at string, c *types.ContainerDefinition) {
	log := ptr.Value(c.LogConfiguration)
	for _, path := range usedFeatures(at+".",
		feature{"secrets", "", len(c.Secrets) > 0},
		feature{"repositoryCredentials", "", c.RepositoryCredentials != nil},
		feature{"logConfiguration.secretOptions", "", len(log.SecretOptions) > 0},
		feature{"logConfiguration", "awslogs on Fargate", s.needsFargate() && log.LogDriver == types.LogDriverAwslogs},
		feature{"image", "ECR on Fargate", s.needsFargate() && strings.Contains(ptr.Value(c.Image), ".dkr.ecr.")},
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
