package ecstest

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var (
	imageReference = regexp.MustCompile(`^\w([\w./:@#-]*[\w.#-])?$`)
	registryOfECR  = regexp.MustCompile(`^\d+\.dkr\.ecr\.`)
	knownSystem    = regexp.MustCompile(`^(|LINUX|WINDOWS_SERVER_(20\d\d|20H2)_(CORE|FULL))$`)
)

// fargateSizes has the least memory, the most and the step between, in MiB, for each cpu up to 16 vCPUs.
var fargateSizes = map[int][3]int{
	256: {1024, 2048, 1024}, 512: {1024, 4096, 1024}, 1024: {2048, 8192, 1024}, 2048: {4096, 16384, 1024},
	4096: {8192, 30720, 1024}, 8192: {16384, 61440, 4096}, 16384: {32768, 122880, 8192},
}

func requiresFargate(d object) bool {
	return slices.Contains(d.texts("requiresCompatibilities"), "FARGATE")
}

// checkDefinitionStrictly has the strict mode's refusals of a definition that has been filled.
func checkDefinitionStrictly(d object) *Fault {
	platform := d.child("runtimePlatform")
	cpu, _ := strconv.Atoi(d.text("cpu"))
	memory, _ := strconv.Atoi(d.text("memory"))
	switch {
	case !slices.Contains([]string{"", "X86_64", "ARM64"}, platform.text("cpuArchitecture")):
		return clientError("Invalid CPU architecture.")
	case requiresFargate(d) && !knownSystem.MatchString(platform.text("operatingSystemFamily")):
		return clientError("Fargate is not supported on operating system family %s.", platform.text("operatingSystemFamily"))
	case requiresFargate(d) && !fargateOffers(cpu, memory):
		return clientError("No Fargate configuration exists for given values: %d CPU, %d memory.", cpu, memory)
	}
	for _, volume := range d.children("volumes") {
		if host := volume.child("host"); host.has("sourcePath") && host.text("sourcePath") == "" {
			return clientError("host.sourcePath should not be blank.")
		}
	}
	shares := 0
	for _, c := range d.children("containerDefinitions") {
		if shares += c.number("cpu"); cpu > 0 && shares > cpu {
			return clientError("The sum of all container 'cpu' values cannot be greater than the value of the task 'cpu'.")
		}
		if fault := cmp.Or(checkLimits(d, c), checkRanges(d, c), checkNames(d, c), checkExecutionRole(d, c), checkLogging(d, c), checkDependencies(d, c, nil)); fault != nil {
			return fault
		}
	}
	return nil
}

func fargateOffers(cpu, memory int) bool {
	size, known := fargateSizes[cpu]
	if !known {
		return cpu >= 32768
	}
	return cpu == 256 && memory == 512 || size[0] <= memory && memory <= size[1] && memory%size[2] == 0
}

func checkLimits(d, c object) *Fault {
	for _, timeout := range []string{"startTimeout", "stopTimeout"} {
		if c.has(timeout) && c.number(timeout) < 2 {
			return clientError("The '%s' of a container must be at least 2 seconds.", timeout)
		}
	}
	moved := func(port object) bool { return port.number("hostPort") != port.number("containerPort") }
	switch {
	case !imageReference.MatchString(c.text("image")):
		return clientError("Container.image contains invalid characters.")
	case requiresFargate(d) && c.number("stopTimeout") > 120:
		return clientError("Tasks using the Fargate launch type must have a container stop timeout of less than 120 seconds.")
	case c.has("memory") && c.number("memoryReservation") > c.number("memory"):
		return clientError("Invalid setting for container '%s'. 'memory' must be greater than or equal to 'memoryReservation'.", c.text("name"))
	case d.text("networkMode") == "host" && slices.ContainsFunc(c.children("portMappings"), moved):
		return clientError("When networkMode=host, the host ports and container ports in port mappings must match.")
	default:
		return nil
	}
}

func checkRanges(d, c object) *Fault {
	outside := func(o object, key string, least, most int) bool {
		return o.has(key) && (o.number(key) < least || o.number(key) > most)
	}
	health := c.child("healthCheck")
	switch memory, _ := strconv.Atoi(d.text("memory")); {
	case memory > 0 && c.number("memory") > memory:
		return clientError("The 'memory' setting for container '%s' is greater than for the task.", c.text("name"))
	case outside(health, "interval", 5, 300), outside(health, "retries", 1, 10), outside(health, "startPeriod", 0, 300),
		outside(health, "timeout", 2, math.MaxInt32):
		return clientError("Health check settings are out of range.")
	case outside(c.child("restartPolicy"), "restartAttemptPeriod", 60, 1800):
		return clientError("The 'restartAttemptPeriod' setting for container '%s' must be between 60 and 1800.", c.text("name"))
	default:
		return nil
	}
}

// checkNames refuses the names of variables, ports and hosts that clash with each other or with the network mode.
func checkNames(d, c object) *Fault {
	for _, secret := range c.children("secrets") {
		if named(c.children("environment"), secret.text("name")) != nil {
			return clientError("The secret name must be unique and not shared with any environment variable, such as '%s'.", secret.text("name"))
		}
	}
	uses := map[string]int{}
	for _, container := range d.children("containerDefinitions") {
		for _, port := range container.children("portMappings") {
			if uses[port.text("name")]++; port.has("name") && uses[port.text("name")] > 1 {
				return clientError("The port mapping name is already used: %s", port.text("name"))
			}
		}
	}
	if d.text("networkMode") == "awsvpc" && (c.text("hostname") != "" || len(c.list("links"))+len(c.list("extraHosts")) > 0) {
		return clientError("hostname, links and extraHosts are not supported on container when networkMode=awsvpc.")
	}
	return nil
}

func checkExecutionRole(d, c object) *Fault {
	log := c.child("logConfiguration")
	switch {
	case d.has("executionRoleArn"):
		return nil
	case len(c.list("secrets"))+len(log.list("secretOptions")) > 0:
		return clientError("When you are specifying container secrets, you must also specify a value for 'executionRoleArn'.")
	case requiresFargate(d) && log.text("logDriver") == "awslogs":
		return clientError("Fargate requires task definition to have execution role ARN to support log driver awslogs.")
	case requiresFargate(d) && registryOfECR.MatchString(c.text("image")):
		return clientError("Fargate requires task definition to have execution role ARN to support ECR images.")
	default:
		return nil
	}
}

func checkLogging(d, c object) *Fault {
	log := c.child("logConfiguration")
	driver := log.text("logDriver")
	if requiresFargate(d) && slices.Contains([]string{"json-file", "syslog", "journald", "gelf", "fluentd"}, driver) {
		return clientError("%s is not a valid log driver. Must be one of [awslogs,splunk,awsfirelens]", driver)
	}
	hasOption := func(option string) bool {
		return log.child("options").has(option) || named(log.children("secretOptions"), option) != nil
	}
	lacking := slices.DeleteFunc([]string{"awslogs-region", "awslogs-group"}, hasOption)
	if driver == "awslogs" && len(lacking) > 0 {
		return clientError("Log driver awslogs requires options: %s", strings.Join(lacking, ", "))
	}
	if driver == "awslogs" && requiresFargate(d) && !hasOption("awslogs-stream-prefix") {
		return clientError("Fargate requires log configuration options to include awslogs-stream-prefix.")
	}
	isRouter := func(container object) bool { return container.has("firelensConfiguration") }
	if driver == "awsfirelens" && !slices.ContainsFunc(d.children("containerDefinitions"), isRouter) {
		return clientError("With the awsfirelens log driver, a firelens configuration object must be configured in one of the containers.")
	}
	return nil
}

// checkDependencies follows dependsOn from c. dependents are the containers that led to c.
func checkDependencies(d, c object, dependents []string) *Fault {
	if slices.Contains(dependents, c.text("name")) {
		return clientError("The container dependency graph contains a cycle.")
	}
	for _, dependency := range c.children("dependsOn") {
		target := named(d.children("containerDefinitions"), dependency.text("containerName"))
		switch condition := dependency.text("condition"); {
		case target == nil:
			return clientError("Cannot depend on container %s because it does not exist.", dependency.text("containerName"))
		case (condition == "SUCCESS" || condition == "COMPLETE") && target.flag("essential"):
			return clientError("A dependency container with SUCCESS or COMPLETE condition cannot be an essential container.")
		case condition == "HEALTHY" && !target.has("healthCheck"):
			return clientError("A dependency container with HEALTHY condition must have health check configured.")
		}
		if fault := checkDependencies(d, target, append(dependents, c.text("name"))); fault != nil {
			return fault
		}
	}
	return nil
}

// named returns nil if no item has the name.
func named(items []object, name string) object {
	for _, item := range items {
		if item.text("name") == name {
			return item
		}
	}
	return nil
}
