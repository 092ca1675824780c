package ecstest_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/ensure/ensure/ecs/ecstest"
)

// sendScaling makes requests of the form "Operation members" about the target of the service web, and returns the reply to the last.
func sendScaling(server *ecstest.Server, requests ...string) (reply string) {
	for _, text := range requests {
		operation, members, _ := strings.Cut(text, " ")
		body := `{"ServiceNamespace": "ecs", "ScalableDimension": "ecs:service:DesiredCount", "ResourceId": "service/default/web"` +
			strings.TrimSuffix(", "+members, ", ") + "}"
		request, recorder := httptest.NewRequest(http.MethodPost, "/", strings.NewReader(body)), httptest.NewRecorder()
		request.Header.Set("X-Amz-Target", "AnyScaleFrontendService."+operation)
		server.ServeHTTP(recorder, request)
		reply = recorder.Body.String()
	}
	return reply
}

func TestScalingRules(t *testing.T) {
	const (
		register = `RegisterScalableTarget "MinCapacity": 2, "MaxCapacity": 4`
		cpu      = `"TargetTrackingScalingPolicyConfiguration": {"TargetValue": 50, "PredefinedMetricSpecification": {"PredefinedMetricType": "CPU"}}`
		steps    = `"StepScalingPolicyConfiguration": {"AdjustmentType": "ExactCapacity", "Cooldown": 60}`
		action   = `"Schedule": "rate(1 day)", "Timezone": "Asia/Tokyo", "EndTime": 5, "ScalableTargetAction": {"MinCapacity": 1}`
		putA     = `PutScalingPolicy "PolicyName": "a", `
		planA    = `PutScheduledAction "ScheduledActionName": "a", `
	)
	numbered := func(count int, format string) []string {
		requests := []string{register}
		for i := range count {
			requests = append(requests, fmt.Sprintf(format, i))
		}
		return requests
	}
	elevenPolicies := numbered(11, `PutScalingPolicy "PolicyName": "p%d", `+steps)
	for name, c := range map[string]struct {
		requests   []string
		has, lacks string
	}{
		"a new target needs both bounds": {requests: []string{`RegisterScalableTarget "MaxCapacity": 4`}, has: "Minimum capacity must be specified"},
		"bounds cannot cross":            {requests: []string{register, `RegisterScalableTarget "MaxCapacity": 1`}, has: "cannot be less than"},
		"an update refuses tags":         {requests: []string{register, register + `, "Tags": {"a": "b"}`}, has: "already exists"},
		"tags cannot be empty":           {requests: []string{register + `, "Tags": {}`}, has: "cannot be empty"},
		"a policy needs a target":        {requests: []string{putA + cpu}, has: "ObjectNotFoundException"},
		"a policy keeps its type":        {requests: []string{register, putA + cpu, putA + steps}, has: "cannot be changed"},
		"one policy for a metric":        {requests: []string{register, putA + cpu, `PutScalingPolicy "PolicyName": "b", ` + cpu}, has: "Only one"},
		"cron has six fields":            {requests: []string{register, planA + action, planA + `"Schedule": "cron(0 8 * * *)"`}, has: "Invalid schedule"},
		"the quota of policies":          {requests: numbered(51, `PutScalingPolicy "PolicyName": "p%d", `+steps), has: "LimitExceeded"},
		"the quota of actions":           {requests: numbered(201, `PutScheduledAction "ScheduledActionName": "a%d", `+action), has: "LimitExceeded"},
		"a page holds ten policies":      {requests: append(elevenPolicies[:12:12], "DescribeScalingPolicies"), has: "NextToken", lacks: `"p0"`},
		"MaxResults gives no token":      {requests: append(elevenPolicies[:12:12], `DescribeScalingPolicies "MaxResults": 1`), has: `"p9"`, lacks: "NextToken"},
		"suspension flags are merged": {
			requests: []string{
				register + `, "SuspendedState": {"DynamicScalingInSuspended": true}`,
				`RegisterScalableTarget "SuspendedState": {"ScheduledScalingSuspended": true}`, "DescribeScalableTargets",
			},
			has: `{"DynamicScalingInSuspended":true,"DynamicScalingOutSuspended":false,"ScheduledScalingSuspended":true}`,
		},
		"an update keeps the adjustment type, but not the cooldown": {
			requests: []string{register, putA + steps, putA + `"StepScalingPolicyConfiguration": {}`, "DescribeScalingPolicies"},
			has:      "ExactCapacity", lacks: "Cooldown",
		},
		"an update keeps the time zone, but not the end": {
			requests: []string{register, planA + action, planA + `"Schedule": "rate(2 days)"`, "DescribeScheduledActions"},
			has:      "Asia/Tokyo", lacks: "EndTime",
		},
		"policies go with their target": {
			requests: []string{register, putA + cpu, "DeregisterScalableTarget", register, "DescribeScalingPolicies"}, has: `"ScalingPolicies":[]`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			server := start(t)
			send(server, registerWeb, createWeb)
			reply := sendScaling(server, c.requests...)
			if assert.Contains(t, reply, c.has); c.lacks != "" {
				assert.NotContains(t, reply, c.lacks)
			}
		})
	}
}
