package ecstest

import (
	"cmp"
	"slices"
)

// checkServiceStrictly has the strict mode's refusals. data is the service as the request in would leave it.
func checkServiceStrictly(data, in object) *Fault {
	const maxToken = 36
	config := data.child("deploymentConfiguration")
	switch {
	case len(in.text("clientToken")) > maxToken:
		return invalidParameter("Can not use a client token longer than 36 characters.")
	case data.number("desiredCount") < 0:
		return invalidParameter("desiredCount can not be lesser than 0.")
	case !isDaemon(data) && data.text("schedulingStrategy") != "REPLICA":
		return invalidParameter("schedulingStrategy should be one of [REPLICA,DAEMON]")
	case isDaemon(data) && usesFargate(data):
		return invalidParameter("The daemon scheduling strategy does not support the FARGATE launch type.")
	case !isDaemon(data) && config.number("maximumPercent") < 100:
		return invalidParameter("maximumPercent must be at least 100.")
	case isDaemon(data) && config.number("maximumPercent") > 100:
		return invalidParameter("The daemon scheduling strategy does not support values above 100 for maximumPercent.")
	case config.child("deploymentCircuitBreaker").flag("enable") && controllerOf(data) != "ECS":
		return invalidParameter("The deployment circuit breaker is only supported with the ECS deployment controller.")
	case config.number("minimumHealthyPercent") > 100:
		return invalidParameter("minimumHealthyPercent must be at most 100.")
	case config.number("maximumPercent") <= 100 && data.text("availabilityZoneRebalancing") == "ENABLED":
		return invalidParameter("Availability Zone Rebalancing does not support maximumPercent <= 100 %%.")
	case in.has("service") && in.has("monitoring") && !in.child("monitoring").has("metricConfigurations"):
		return refusal("ServerException", "Service Unavailable. Please try again later.")
	}
	return cmp.Or(checkStrategy(config), checkThreshold(config.child("deploymentCircuitBreaker").child("thresholdConfiguration")),
		checkMonitoring(in.child("monitoring")), checkPlacement(data), checkTargets(data), checkBases(data.children("capacityProviderStrategy")))
}

func checkPlacement(data object) *Fault {
	providers, rules := data.children("capacityProviderStrategy"), data.children("placementStrategy")
	switch {
	case usesFargate(data) && len(rules)+len(data.list("placementConstraints")) > 0:
		return invalidParameter("Placement strategies and constraints are not supported with FARGATE launch type.")
	case isDaemon(data) && len(rules) > 0:
		return invalidParameter("The daemon scheduling strategy does not support placement strategies.")
	case slices.ContainsFunc(rules, func(rule object) bool { return rule.text("type") == "random" && rule.has("field") }):
		return invalidParameter("The random placement strategy takes no field.")
	case len(providers) > 1 && !slices.ContainsFunc(providers, func(item object) bool { return item.number("weight") > 0 }):
		return invalidParameter("There are no capacity providers in the capacity provider strategy with a weight value greater than zero.")
	default:
		return nil
	}
}

func checkTargets(data object) *Fault {
	for _, balancer := range data.children("loadBalancers") {
		if balancer.has("loadBalancerName") && balancer.has("targetGroupArn") {
			return invalidParameter("loadBalancerName and targetGroupArn cannot both be specified.")
		}
	}
	return nil
}

func checkBases(strategy []object) *Fault {
	if len(slices.DeleteFunc(strategy, func(item object) bool { return item.number("base") == 0 })) > 1 {
		return invalidParameter("Only one capacity provider in a strategy can have a base defined.")
	}
	return nil
}

func checkStrategy(config object) *Fault {
	early := config.child("earlySuccessCriteria")
	switch strategy := config.text("strategy"); {
	case config.has("linearConfiguration") && strategy != "LINEAR":
		return invalidParameter("Linear configuration can only be present with LINEAR deployment strategy.")
	case config.has("canaryConfiguration") && strategy != "CANARY":
		return invalidParameter("Canary configuration can only be present with CANARY deployment strategy.")
	case early.flag("enable") && (early.number("healthyPercent") < config.number("minimumHealthyPercent") || early.number("healthyPercent") > 100):
		return invalidParameter("Invalid early success criteria, healthy percent must be between minimum healthy percent and 100.")
	case early.flag("enable") && strategy != "ROLLING":
		return invalidParameter("Early success criteria not supported for %s deployment strategy.", strategy)
	default:
		return nil
	}
}

func checkThreshold(threshold object) *Fault {
	switch kind, value := threshold.text("type"), threshold.number("value"); {
	case !slices.Contains([]string{"COUNT", "BOUNDED_PERCENT", "UNBOUNDED_PERCENT"}, kind):
		return invalidParameter("Invalid deployment circuit breaker threshold type.")
	case value < 1, kind != "COUNT" && value > 100:
		return invalidParameter("Invalid deployment circuit breaker threshold value.")
	default:
		return nil
	}
}

func checkMonitoring(monitoring object) *Fault {
	unused := map[string]bool{"CPUUtilization": true, "MemoryUtilization": true}
	for _, config := range monitoring.children("metricConfigurations") {
		if seconds := config.number("resolutionSeconds"); seconds != 20 && seconds != 60 {
			return invalidParameter("resolutionSeconds must be 20 or 60.")
		}
		if len(config.texts("metricNames")) == 0 {
			return invalidParameter("metricNames can not be empty.")
		}
		for _, name := range config.texts("metricNames") {
			if !unused[name] {
				return invalidParameter("The metric name %s is unknown or repeated.", name)
			}
			delete(unused, name)
		}
	}
	return nil
}
