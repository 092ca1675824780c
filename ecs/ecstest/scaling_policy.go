package ecstest

import (
	"bytes"
	"fmt"
	"strings"
)

// The members of a scaling policy that the server looks into.
const (
	stepScaling    = "StepScalingPolicyConfiguration"
	targetTracking = "TargetTrackingScalingPolicyConfiguration"
	customMetric   = "CustomizedMetricSpecification"
)

// The quotas of one target.
const (
	maxScalingPolicies  = 50
	maxScheduledActions = 200
)

func (a *account) putScalingPolicy(in object) (object, *Fault) {
	t, fault := a.target(in)
	if fault != nil {
		return nil, fault
	}
	name, policy := in.text("PolicyName"), in.clone()
	old := t.policies[name]
	if old != nil && old.has(stepScaling) != policy.has(stepScaling) {
		return nil, validation("The type of a scaling policy cannot be changed.")
	}
	if old == nil && len(t.policies) >= maxScalingPolicies {
		return nil, refusal("LimitExceededException", "A scalable target can have %d scaling policies.", maxScalingPolicies)
	}
	// An update keeps only these members when it leaves them out.
	policy.child(stepScaling).fill(old.child(stepScaling).pick("AdjustmentType", "StepAdjustments"))
	tracking := policy.child(targetTracking)
	if len(metricOf(tracking)) == 0 {
		tracking.fill(metricOf(old.child(targetTracking)))
	}
	for _, query := range tracking.child(customMetric).children("Metrics") {
		query.fill(object{"ReturnData": true})
	}
	for other, sibling := range t.policies {
		if other != name && tracking != nil && bytes.Equal(metricIdentity(tracking), metricIdentity(sibling.child(targetTracking))) {
			return nil, validation("Only one TargetTrackingScaling policy for a given metric specification is allowed.")
		}
	}
	tracking.child(customMetric).reorder("Dimensions")
	policy.child(stepScaling).reorder("StepAdjustments")

	policy["Alarms"] = []any{}
	for _, side := range []string{"High", "Low"} {
		if a.lastID++; tracking != nil {
			alarm := fmt.Sprintf("TargetTracking-%s-Alarm%s-%d", in.text("ResourceId"), side, a.lastID)
			policy["Alarms"] = append(policy.list("Alarms"), object{"AlarmName": alarm, "AlarmARN": "arn:aws:cloudwatch:" + region + ":" + accountID + ":alarm:" + alarm})
		}
	}
	policy.fill(object{"PolicyARN": scalingARN("scalingPolicy", in, "policyName/"+name), "CreationTime": a.now()})
	t.policies[name] = policy
	return policy.pick("PolicyARN", "Alarms"), nil
}

func metricOf(tracking object) object {
	return tracking.pick("PredefinedMetricSpecification", customMetric)
}

// metricIdentity is equal for two policies that a target cannot have together.
func metricIdentity(tracking object) []byte {
	custom := tracking.child(customMetric).without("Unit")
	if queries := custom.children("Metrics"); len(queries) == 1 && queries[0].has("MetricStat") {
		stat := queries[0].child("MetricStat")
		custom = stat.child("Metric").clone()
		custom["Statistic"] = stat["Stat"]
	}
	custom.reorder("Dimensions", "Metrics")
	return encode([]any{tracking["PredefinedMetricSpecification"], custom})
}

func scalingARN(kind string, in object, name string) string {
	return "arn:aws:autoscaling:" + region + ":" + accountID + ":" + kind + ":ecstest:resource/ecs/" + in.text("ResourceId") + ":" + name
}

func (a *account) deleteScalingPolicy(in object) (object, *Fault) {
	return deleteNamed(a.targetOrEmpty(in).policies, in.text("PolicyName"))
}

func deleteNamed(items map[string]object, name string) (object, *Fault) {
	if items[name] == nil {
		return nil, refusal("ObjectNotFoundException", "No such object: %s", name)
	}
	delete(items, name)
	return object{}, nil
}

func (a *account) describeScalingPolicies(in object) (object, *Fault) {
	return scalingPage("ScalingPolicies", a.targetOrEmpty(in).policies, in, 10)
}

func (a *account) putScheduledAction(in object) (object, *Fault) {
	t, fault := a.target(in)
	if fault != nil {
		return nil, fault
	}
	name, action := in.text("ScheduledActionName"), in.clone()
	action.fill(t.actions[name].pick("Schedule", "Timezone", "ScalableTargetAction")) // but not the start and the end
	schedule, isCron := strings.CutPrefix(action.text("Schedule"), "cron(")
	switch fields := strings.Fields(schedule); {
	case t.actions[name] == nil && len(t.actions) >= maxScheduledActions:
		return nil, refusal("LimitExceededException", "A scalable target can have %d scheduled actions.", maxScheduledActions)
	case len(action.child("ScalableTargetAction")) == 0:
		return nil, validation("At least one of minimum capacity and maximum capacity should be provided.")
	case isCron && (len(fields) != 6 || fields[2] != "?" && fields[4] != "?"),
		!isCron && !strings.HasPrefix(schedule, "at(") && !strings.HasPrefix(schedule, "rate("):
		return nil, validation("Invalid schedule expression.")
	}
	action.fill(object{"ScheduledActionARN": scalingARN("scheduledAction", in, "scheduledActionName/"+name), "CreationTime": a.now()})
	t.actions[name] = action
	return object{}, nil
}

func (a *account) deleteScheduledAction(in object) (object, *Fault) {
	return deleteNamed(a.targetOrEmpty(in).actions, in.text("ScheduledActionName"))
}

func (a *account) describeScheduledActions(in object) (object, *Fault) {
	return scalingPage("ScheduledActions", a.targetOrEmpty(in).actions, in, 50)
}
