package ecstest

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var (
	resourceName = regexp.MustCompile(`^[\w-]{1,255}$`)
	cpuSize      = regexp.MustCompile(`(?i)^([\d.]+) ?(vcpu)?$`)
	memorySize   = regexp.MustCompile(`(?i)^([\d.]+) ?(gb)?$`)
)

// fillTaskDefinition turns a request into what ECS describes.
func fillTaskDefinition(d object) {
	scaleSize(d, "cpu", cpuSize)
	scaleSize(d, "memory", memorySize)
	expandRole(d, "taskRoleArn")
	expandRole(d, "executionRoleArn")
	d.fillLists("volumes", "placementConstraints")
	d["requiresAttributes"] = []any{object{"name": "com.amazonaws.ecs.capability.docker-remote-api.1.18"}}
	d["compatibilities"] = []any{"EC2"}
	if d.text("networkMode") == "awsvpc" && d.has("cpu") && d.has("memory") {
		d["compatibilities"] = []any{"EC2", "FARGATE"}
	}

	for _, container := range d.children("containerDefinitions") {
		fillContainer(container, d.text("networkMode"))
	}
	for _, volume := range d.children("volumes") {
		if len(volume) == 1 {
			volume["host"] = object{}
		}
		volume.child("efsVolumeConfiguration").fill(object{"rootDirectory": "/"})
		volume.child("dockerVolumeConfiguration").fill(object{"scope": "task", "driver": "local"})
	}
	d.child("proxyConfiguration").reorder("properties")
	d.reorder("containerDefinitions", "volumes", "placementConstraints", "requiresCompatibilities")
}

// scaleSize rewrites vCPUs as units and GB as MiB.
func scaleSize(d object, key string, form *regexp.Regexp) {
	if match := form.FindStringSubmatch(d.text(key)); match != nil && match[2] != "" {
		if size, err := strconv.ParseFloat(match[1], 64); err == nil {
			d[key] = strconv.Itoa(int(size * 1024))
		}
	}
}

func fillContainer(c object, networkMode string) {
	c.fill(object{"essential": true, "cpu": 0, "versionConsistency": "enabled"})
	c.fillLists("portMappings", "environment", "mountPoints", "volumesFrom", "systemControls")
	c["environment"] = slices.DeleteFunc(c.list("environment"), func(item any) bool {
		variable, _ := item.(object)
		return !variable.has("value")
	})
	if c.has("firelensConfiguration") && c.text("user") == "" {
		c["user"] = "0"
	}
	for _, port := range c.children("portMappings") {
		if protocol := port.text("protocol"); protocol != "udp" && slices.Contains([]string{"", "tcp", "udp"}, strings.ToLower(protocol)) {
			port["protocol"] = "tcp"
		}
		switch {
		case port.has("containerPortRange") || port.number("hostPort") != 0:
		case networkMode == "awsvpc" || networkMode == "host":
			port["hostPort"] = port.number("containerPort")
		default:
			port["hostPort"] = 0
		}
	}
	c.child("healthCheck").fill(object{"interval": 30, "timeout": 5, "retries": 3})
	c.child("restartPolicy").fill(object{"restartAttemptPeriod": 300})
	c.child("logConfiguration").fillLists("secretOptions")

	linux := c.child("linuxParameters")
	linux.fill(object{"capabilities": object{}})
	linux.fillLists("devices", "tmpfs")
	linux.child("capabilities").fillLists("add", "drop")
	for _, device := range linux.children("devices") {
		device.fill(object{"permissions": []any{"read", "write", "mknod"}})
	}
	c.reorder("environment", "secrets", "portMappings", "mountPoints", "volumesFrom", "links")
}

// checkTaskDefinition refuses a definition that has been filled.
func checkTaskDefinition(d object) *Fault {
	containers := d.children("containerDefinitions")
	fargate := requiresFargate(d)
	switch {
	case !resourceName.MatchString(d.text("family")):
		return clientError("Family contains invalid characters.")
	case !slices.ContainsFunc(containers, func(c object) bool { return c.flag("essential") }):
		return clientError("Task definition doesn't have any essential container.")
	case d.has("cpu") && !cpuSize.MatchString(d.text("cpu")):
		return clientError("Invalid 'cpu' setting for task.")
	case d.has("memory") && !memorySize.MatchString(d.text("memory")):
		return clientError("Invalid 'memory' setting for task.")
	case fargate && d.text("networkMode") != "awsvpc":
		return clientError("Fargate only supports network mode 'awsvpc'.")
	case fargate && (!d.has("cpu") || !d.has("memory")):
		return clientError("Fargate requires that 'cpu' and 'memory' be defined at the task level.")
	}
	for _, container := range containers {
		if fault := checkContainer(d, container); fault != nil {
			return fault
		}
	}
	return nil
}

func checkContainer(d, c object) *Fault {
	switch {
	case !resourceName.MatchString(c.text("name")):
		return clientError("Container.name contains invalid characters.")
	case c.text("image") == "":
		return clientError("Container.image should not be null or empty.")
	case !d.has("memory") && !c.has("memory") && !c.has("memoryReservation"):
		return clientError("Invalid setting for container '%s'. At least one of 'memory' or 'memoryReservation' must be specified.", c.text("name"))
	}
	for _, port := range c.children("portMappings") {
		if d.text("networkMode") == "awsvpc" && port.number("hostPort") != port.number("containerPort") {
			return clientError("When networkMode=awsvpc, the host ports and container ports in port mappings must match.")
		}
	}
	for _, mount := range c.children("mountPoints") {
		source := mount.text("sourceVolume")
		if !slices.ContainsFunc(d.children("volumes"), func(v object) bool { return v.text("name") == source }) {
			return clientError("Unknown volume '%s'.", source)
		}
	}
	return nil
}
