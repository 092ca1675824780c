package ecstest

import (
	"maps"
	"slices"
	"strings"
)

// Strict makes the server refuse more of what ECS refuses from now on, such as secrets without an
// execution role, a loop in dependsOn, or a maximumPercent below 100. A request field that the server
// would otherwise ignore becomes an error too. Later releases may refuse more in this mode.
func (s *Server) Strict() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.account.strict = true
}

// modelledFields lists the request fields that an operation acts on. The operations that are not
// here store every field that they are sent.
var modelledFields = map[string]string{
	"CreateExpressGatewayService": "cluster serviceName primaryContainer executionRoleArn infrastructureRoleArn",
	"DeleteCluster":               "cluster",
	"DeleteService":               "cluster service force",
	"DeleteTaskDefinitions":       "taskDefinitions",
	"DeregisterTaskDefinition":    "taskDefinition",
	"DescribeCapacityProviders":   "cluster capacityProviders maxResults nextToken",
	"DescribeClusters":            "clusters include",
	"DescribeServiceRevisions":    "serviceRevisionArns",
	"DescribeServices":            "cluster services include",
	"DescribeTaskDefinition":      "taskDefinition include",
	"DescribeTasks":               "cluster tasks",
	"ListClusters":                "maxResults nextToken",
	"ListServices":                "cluster maxResults nextToken",
	"ListTagsForResource":         "resourceArn",
	"ListTaskDefinitions":         "familyPrefix status sort maxResults nextToken",
	"ListTasks":                   "cluster family serviceName startedBy desiredStatus maxResults nextToken",
	"PutClusterCapacityProviders": "cluster capacityProviders defaultCapacityProviderStrategy",
	"StopTask":                    "cluster task reason",
	"GetLogEvents":                "logGroupName logStreamName nextToken startFromHead",
	"ListServiceDeployments":      "cluster service status maxResults nextToken",

	"RunTask": "cluster taskDefinition startedBy clientToken group overrides launchType capacityProviderStrategy platformVersion " +
		"networkConfiguration placementConstraints placementStrategy volumeConfigurations enableExecuteCommand enableECSManagedTags propagateTags tags",

	"TagResource":   "resourceArn tags",
	"UntagResource": "resourceArn tagKeys",
	"UpdateCluster": "cluster settings configuration serviceConnectDefaults",
}

// modelledScalingFields is modelledFields for Application Auto Scaling.
var modelledScalingFields = map[string]string{
	"DescribeScalableTargets":  "ServiceNamespace ScalableDimension ResourceIds MaxResults NextToken",
	"DescribeScalingPolicies":  "ServiceNamespace ScalableDimension ResourceId MaxResults NextToken",
	"DescribeScheduledActions": "ServiceNamespace ScalableDimension ResourceId MaxResults NextToken",
}

func checkModelled(modelled map[string]string, operation string, in object) *Fault {
	fields, listed := modelled[operation]
	if ignored := in.without(strings.Fields(fields)...); listed && len(ignored) > 0 {
		return refusal("UnsupportedFeatureException", "ecstest does not model %s of %s",
			strings.Join(slices.Sorted(maps.Keys(ignored)), ", "), operation)
	}
	return nil
}

// ifStrict returns a refusal that only the strict mode makes.
func (a *account) ifStrict(fault *Fault) *Fault {
	if !a.strict {
		return nil
	}
	return fault
}
