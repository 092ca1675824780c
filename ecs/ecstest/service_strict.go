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
	case config.number("minimumHealthyPercent") > 100:
		return invalidParameter("minimumHealthyPercent must be at most 100.")
	case config.number("maximumPercent") <= 100 && data.text("availabilityZoneRebalancing") == "ENABLED":
		return invalidParameter("Availability Zone Rebalancing does not support maximumPercent <= 100 %%.")
	case in.has("service") && in.has("monitoring") && !in.child("monitoring").has("metricConfigurations"):
		return refusal("ServerException", "Service Unavailable. Please try again later.")
	}
	return cmp.Or(checkStrategy(config), checkThreshold(config.child("deploymentCircuitBreaker").child("thresholdConfiguration")),
		checkMonitoring(in.child("monitoring")))
}

func checkStrategy(config object) *Fault {
	switch strategy := config.text("strategy"); {
	case config.has("linearConfiguration") && strategy != "LINEAR":
		return invalidParameter("Linear configuration can only be present with LINEAR deployment strategy.")
	case config.has("canaryConfiguration") && strategy != "CANARY":
		return invalidParameter("Canary configuration can only be present with CANARY deployment strategy.")
	case config.child("earlySuccessCriteria").flag("enable") && strategy != "ROLLING":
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
