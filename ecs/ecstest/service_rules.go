package ecstest

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

func controllerOf(data object) string {
	return cmp.Or(data.child("deploymentController").text("type"), "ECS")
}

func isDaemon(data object) bool { return data.text("schedulingStrategy") == "DAEMON" }

func usesFargate(data object) bool {
	return data.text("launchType") == "FARGATE" || slices.ContainsFunc(data.children("capacityProviderStrategy"), func(item object) bool {
		return strings.HasPrefix(item.text("capacityProvider"), "FARGATE")
	})
}

func resolveLatest(o object) {
	if o.text("platformVersion") == "LATEST" {
		o["platformVersion"] = "1.4.0"
	}
}

func checkCreation(in object) *Fault {
	external := controllerOf(in) == "EXTERNAL"
	switch {
	case !resourceName.MatchString(in.text("serviceName")):
		return invalidParameter("Invalid service name.")
	case !in.has("taskDefinition") && !external:
		return invalidParameter("TaskDefinition can not be blank.")
	case in.has("launchType") && len(in.list("capacityProviderStrategy")) > 0:
		return invalidParameter("Specifying both a launch type and capacity provider strategy is not supported.")
	case isDaemon(in) && in.has("desiredCount"):
		return invalidParameter("The daemon scheduling strategy does not support a desired count for services.")
	case !isDaemon(in) && !in.has("desiredCount"):
		return invalidParameter("DesiredCount is missing.")
	case in.has("role") && (len(in.list("loadBalancers")) == 0 || in.has("networkConfiguration")):
		return invalidParameter("You cannot specify an IAM role for services that require a service linked role.")
	default:
		return nil
	}
}

// newServiceData applies the defaults that only creation has.
func (a *account) newServiceData(c *cluster, in object) object {
	data := in.without("cluster", "clientToken", "tags", "role")
	data["roleArn"] = cmp.Or(in.text("role"), "aws-service-role/ecs.amazonaws.com/AWSServiceRoleForECS")
	expandRole(data, "roleArn")
	if !data.has("launchType") && len(data.list("capacityProviderStrategy")) == 0 {
		if strategy := c.data.list("defaultCapacityProviderStrategy"); len(strategy) > 0 {
			data["capacityProviderStrategy"] = cloneValue(strategy)
		} else {
			data["launchType"] = "EC2"
		}
	}
	if isDaemon(data) {
		data.fill(object{"availabilityZoneRebalancing": "DISABLED", "deploymentConfiguration": object{}})
		data.child("deploymentConfiguration").fill(object{"maximumPercent": 100, "minimumHealthyPercent": 0})
	}
	if config := data.child("deploymentConfiguration"); config.has("maximumPercent") && config.number("maximumPercent") <= 100 {
		data.fill(object{"availabilityZoneRebalancing": "DISABLED"})
	}
	data.fill(object{
		"serviceArn": arnPrefix + "service/" + c.name() + "/" + in.text("serviceName"), "clusterArn": c.arn(),
		"status": active, "createdAt": a.now(), "createdBy": "arn:aws:iam::" + accountID + ":root",
		"schedulingStrategy": "REPLICA", "availabilityZoneRebalancing": "ENABLED", "propagateTags": "NONE",
		"deploymentController": object{"type": "ECS"}, "deploymentConfiguration": object{},
		"enableECSManagedTags": false, "enableExecuteCommand": false,
	})
	return data
}

func checkUpdate(s *service, in object) *Fault {
	controller := controllerOf(s.data)
	if in.has("deploymentController") {
		controller = controllerOf(in)
	}
	forbidden := slices.Concat(rolling, []string{"forceNewDeployment"})
	if controller == "EXTERNAL" {
		forbidden = append(forbidden, "deploymentConfiguration")
	}
	clearsStrategy := in.has("capacityProviderStrategy") && len(in.list("capacityProviderStrategy")) == 0
	switch sent := in.pick(forbidden...); {
	case controller != "ECS" && len(sent) > 0:
		return invalidParameter("Unable to update %s on services with a %s deployment controller.",
			strings.Join(slices.Sorted(maps.Keys(sent)), ", "), controller)
	case isDaemon(s.data) && in.has("desiredCount"):
		return invalidParameter("The daemon scheduling strategy does not support a desired count for services.")
	case clearsStrategy && s.launchType == "":
		return invalidParameter("The service has no launch type to return to.")
	default:
		return nil
	}
}

// updatedServiceData applies an update. Each member that is sent replaces the old one whole,
// but for the deployment configuration and its circuit breaker, which are merged.
func updatedServiceData(s *service, in object) object {
	data := in.without("cluster", "service", "forceNewDeployment")
	config, old := data.child("deploymentConfiguration"), s.data.child("deploymentConfiguration")
	config.child("deploymentCircuitBreaker").fill(old.child("deploymentCircuitBreaker"))
	if config.has("strategy") && config.text("strategy") != old.text("strategy") {
		old = old.without("canaryConfiguration", "linearConfiguration")
	}
	config.fill(old)
	data.fill(s.data)
	if len(data.list("capacityProviderStrategy")) > 0 {
		delete(data, "launchType")
	} else {
		data["launchType"] = s.launchType
	}
	return data
}

// settle turns a service's settings into what ECS describes, and checks them against its task
// definition. Only a definition that the service is moving to has to be ACTIVE.
func (a *account) settle(data object, moving bool) *Fault {
	fillService(data)
	if !data.has("taskDefinition") {
		return nil
	}
	definition := a.findRevision(data.text("taskDefinition"), false)
	switch {
	case definition == nil:
		return clientError("TaskDefinition not found.")
	case moving && definition.text("status") != active:
		return clientError("TaskDefinition is inactive")
	}
	data["taskDefinition"] = definition["taskDefinitionArn"]
	return checkServiceAgainst(data, definition)
}

func fillService(data object) {
	data.fillLists("loadBalancers", "serviceRegistries", "placementConstraints", "placementStrategy")
	if len(data.list("capacityProviderStrategy")) == 0 {
		delete(data, "capacityProviderStrategy")
	}
	for _, item := range data.children("capacityProviderStrategy") {
		item.fill(object{"base": 0, "weight": 0})
	}
	if usesFargate(data) {
		data.fill(object{"platformVersion": "LATEST", "platformFamily": "Linux"})
	}
	if controllerOf(data) == "CODE_DEPLOY" {
		resolveLatest(data)
	}
	for _, rule := range data.children("placementStrategy") {
		switch field := rule.text("field"); field {
		case "cpu", "memory":
			rule["field"] = strings.ToUpper(field)
		case "host":
			rule["field"] = "instanceId"
		}
	}
	vpc := data.child("networkConfiguration").child("awsvpcConfiguration")
	vpc.fill(object{"assignPublicIp": "DISABLED", "securityGroups": []any{}})
	vpc.reorder("subnets", "securityGroups")
	for _, volume := range data.children("volumeConfigurations") {
		volume.child("managedEBSVolume").fill(object{"filesystemType": "xfs"})
	}
	fillServiceConnect(data)
	fillDeploymentConfiguration(data.child("deploymentConfiguration"))
	data.reorder("loadBalancers", "capacityProviderStrategy", "placementConstraints", "vpcLatticeConfigurations")
}

func fillServiceConnect(data object) {
	connect := data.child("serviceConnectConfiguration")
	if !connect.flag("enabled") {
		delete(data, "serviceConnectConfiguration")
		return
	}
	for _, port := range connect.children("services") {
		port.fill(object{"discoveryName": port["portName"]})
		for _, alias := range port.children("clientAliases") {
			alias.fill(object{"dnsName": port.text("discoveryName") + "." + lastSegment(connect.text("namespace"))})
		}
	}
}

func fillDeploymentConfiguration(config object) {
	config.fill(object{
		"maximumPercent": 200, "minimumHealthyPercent": 100, "strategy": "ROLLING", "bakeTimeInMinutes": 0,
		"deploymentCircuitBreaker": object{"enable": false, "rollback": false},
	})
	config.child("deploymentCircuitBreaker").fill(object{
		"resetOnHealthyTask": true, "thresholdConfiguration": object{"type": "BOUNDED_PERCENT", "value": 50},
	})
	if breaker := config.child("deploymentCircuitBreaker"); breaker != nil && !breaker.flag("enable") {
		breaker["rollback"] = false
	}
	config.child("linearConfiguration").fill(object{"stepPercent": 10, "stepBakeTimeInMinutes": 6})
	config.child("canaryConfiguration").fill(object{"canaryPercent": 5, "canaryBakeTimeInMinutes": 10})
	config.child("earlySuccessCriteria").fill(object{"healthyPercent": 100, "sourceServiceRevisionCleanup": "BLOCKING"})
	for _, hook := range config.children("lifecycleHooks") {
		hook.fill(object{"targetType": "AWS_LAMBDA", "timeoutConfiguration": object{}})
		hook.child("timeoutConfiguration").fill(object{"action": "ROLLBACK", "timeoutInMinutes": 1440})
	}
}

func checkServiceAgainst(data, definition object) *Fault {
	awsvpc := definition.text("networkMode") == "awsvpc"
	hasEFS := slices.ContainsFunc(definition.children("volumes"), func(v object) bool { return v.has("efsVolumeConfiguration") })
	version := data.text("platformVersion")
	switch {
	case awsvpc && !data.has("networkConfiguration") && controllerOf(data) != "EXTERNAL":
		return invalidParameter("Network Configuration must be provided when networkMode 'awsvpc' is specified.")
	case !awsvpc && data.has("networkConfiguration"):
		return invalidParameter("Network Configuration is not valid for the given networkMode of this task definition.")
	case !slices.Contains([]string{"", "LATEST", "1.0.0", "1.1.0", "1.2.0", "1.3.0", "1.4.0"}, version):
		return refusal("PlatformUnknownException", "The specified platform version does not exist.")
	case hasEFS && version != "" && version < "1.4.0":
		return refusal("PlatformTaskDefinitionIncompatibilityException",
			"One or more of the requested capabilities are not supported.")
	}
	for _, balancer := range data.children("loadBalancers") {
		name := balancer.text("containerName")
		if !slices.ContainsFunc(definition.children("containerDefinitions"), func(c object) bool { return c.text("name") == name }) {
			return invalidParameter("The container %s does not exist in the task definition.", name)
		}
	}
	return nil
}
