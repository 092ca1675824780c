package scaling_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/ecs/ecstest"
	"github.com/ensure/ensure/ecs/scaling"
)

func policies(items ...string) string {
	return "min: 1, max: 4, policies: [" + strings.Join(items, ", ") + "]"
}

func tracking(name, metric string) string {
	return fmt.Sprintf("{name: %s, targetTracking: {targetValue: 60, predefinedMetricSpecification: {predefinedMetricType: %s}}}", name, metric)
}

// with adds members to the configuration of a policy.
func with(policy, members string) string {
	return strings.TrimSuffix(policy, "}}") + ", " + members + "}}"
}

func TestPoliciesAreTheWholeList(t *testing.T) {
	withService(t, func(t *testing.T, f *fixture) {
		created := f.ensure(policies(cpu, burst, ahead))
		assert.Len(t, created.PolicyARNs, 3)
		assert.Contains(t, created.PolicyARNs["burst"], "policyName/burst")
		assert.False(t, f.ensure("min: 1").Changed(), "nil leaves them alone")

		fewer := f.ensure(policies(burst))
		assert.Equal(t, []string{"- policies[cpu]"}, changes(fewer), "the predictive policy stays")
		assert.Equal(t, map[string]string{"burst": created.PolicyARNs["burst"]}, fewer.PolicyARNs)
		assert.Equal(t, []string{"- policies[burst]"}, changes(f.ensure(policies())))
		assert.Equal(t, []string{`~ policies[ahead].predictive.mode: "ForecastOnly" -> "ForecastAndScale"`},
			changes(f.ensure(policies(with(ahead, "mode: ForecastAndScale")))))
	})
}

func TestAPolicyOfAnUnknownTypeIsLeftAlone(t *testing.T) {
	withService(t, func(t *testing.T, f *fixture) {
		f.ensure(policies())
		f.answer(readPolicies, `{"ScalingPolicies": [{"PolicyName": "new", "PolicyType": "Clairvoyant"}]}`)
		assert.False(t, f.ensure(policies()).Changed())
		assert.Empty(t, f.export().Policies)
	})
}

func TestPolicyDifferences(t *testing.T) {
	const (
		low, high = "{metricIntervalUpperBound: 0, scalingAdjustment: -1}", "{metricIntervalLowerBound: 0, scalingAdjustment: 2}"
		steps     = "{name: burst, step: {adjustmentType: ChangeInCapacity, stepAdjustments: [%s, %s]}}"
		custom    = "{name: cpu, targetTracking: {targetValue: 60, customizedMetricSpecification: {metricName: Load, dimensions: [%s]}}}"
		queries   = "{name: cpu, targetTracking: {targetValue: 60, customizedMetricSpecification: {metrics: [%s]}}}"
	)
	for name, c := range map[string]struct {
		live, want string
		changes    []string
	}{
		"defaults of a step policy":   {burst, with(burst, "cooldown: 300, metricAggregationType: Average"), nil},
		"defaults of target tracking": {with(cpu, "disableScaleIn: false"), cpu, nil},
		"defaults of a forecast":      {with(ahead, "mode: ForecastOnly, schedulingBufferTime: 300, maxCapacityBreachBehavior: HonorMaxCapacity"), ahead, nil},
		"the order of steps":          {fmt.Sprintf(steps, low, high), fmt.Sprintf(steps, high, low), nil},
		"the order of dimensions": {
			fmt.Sprintf(custom, "{name: a, value: x}, {name: b, value: y}"), fmt.Sprintf(custom, "{name: b, value: y}, {name: a, value: x}"), nil,
		},
		"the order of queries": {
			fmt.Sprintf(queries, "{id: a, expression: b, returnData: true}, {id: b, expression: '1', returnData: false}"),
			fmt.Sprintf(queries, "{id: b, expression: '1', returnData: false}, {id: a, expression: b}"), nil,
		},
		"an unset field is cleared": {with(cpu, "scaleInCooldown: 60, disableScaleIn: true"), cpu, []string{
			"~ policies[cpu].targetTracking.disableScaleIn: true -> false", "- policies[cpu].targetTracking.scaleInCooldown: 60",
		}},
		"zero is a cooldown": {burst, with(burst, "cooldown: 0"), []string{"~ policies[burst].step.cooldown: 300 -> 0"}},
		"a step": {burst, fmt.Sprintf(steps, low, strings.Replace(high, "2", "0", 1)), []string{
			"+ policies[burst].step.stepAdjustments[-inf/0]: -1", "~ policies[burst].step.stepAdjustments[0/inf]: 2 -> 0",
		}},
		"another kind of metric": {cpu, fmt.Sprintf(custom, ""), []string{
			`+ policies[cpu].targetTracking.customizedMetricSpecification.metricName: "Load"`,
			`- policies[cpu].targetTracking.predefinedMetricSpecification.predefinedMetricType: "ECSServiceAverageCPUUtilization"`,
		}},
	} {
		t.Run(name, func(t *testing.T) {
			withService(t, func(t *testing.T, f *fixture) {
				f.ensure(policies(c.live))
				assert.ElementsMatch(t, c.changes, changes(f.ensure(policies(c.want))))
			})
		})
	}
}

func TestAStepPolicyKeepsItsType(t *testing.T) {
	withService(t, func(_ *testing.T, f *fixture) {
		f.ensure(policies(cpu, burst))
		f.refuses(strings.Replace(policies(tracking("burst", "Memory"), strings.Replace(burst, "burst", "cpu", 1)), "4", "5", 1), ensure.ErrImmutable,
			"policies[burst]", "from StepScaling to TargetTrackingScaling", "policies[cpu]", "another name")
	})
}

func TestOnePolicyTracksAMetricAtATime(t *testing.T) {
	const put, remove = "PutScalingPolicy", "DeleteScalingPolicy"
	withService(t, func(t *testing.T, f *fixture) {
		writes := func(items ...string) []string { return f.requests(func() { f.apply(policies(items...)) })[2:] }
		f.ensure(policies(tracking("a", "CPU")))
		assert.Equal(t, []string{remove, put}, writes(tracking("b", "CPU")), "a new name")
		assert.Equal(t, []string{put, remove}, writes(tracking("c", "Memory")), "the old policy stays until the new one is there")
		assert.Equal(t, []string{put, put}, writes(tracking("d", "Memory"), tracking("c", "CPU")), "c lets go of its metric first")
		f.refuses(policies(tracking("d", "CPU"), tracking("c", "Memory")), ensure.ErrImmutable, "swap")
	})
}

func TestOneMetricHasSeveralSpellings(t *testing.T) {
	const (
		policy = "{name: %s, targetTracking: {targetValue: 60, customizedMetricSpecification: {%s}}}"
		metric = "namespace: App, metricName: Load, dimensions: [{name: a, value: x}]"
	)
	for before, after := range map[string]string{
		metric + ", statistic: Sum, unit: Count": "metrics: [{id: m, metricStat: {stat: Sum, metric: {" + metric + "}}}]",
		"metrics: [{id: a, expression: '1'}]":    "metrics: [{id: a, expression: '1'}]", // AWS has stored it with returnData
	} {
		withService(t, func(t *testing.T, f *fixture) {
			old, renamed := fmt.Sprintf(policy, "old", before), fmt.Sprintf(policy, "new", after)
			f.ensure(policies(old))
			f.refuses(policies(old, renamed), ensure.ErrInvalid, "same metric")
			assert.Equal(t, "- policies[old]", changes(f.ensure(policies(renamed)))[0])
		})
	}
}

func TestAFullTargetIsReadWholeAndMakesRoom(t *testing.T) {
	withService(t, func(t *testing.T, f *fixture) {
		full := func(prefix string) string {
			return policies(numbered(50, strings.Replace(burst, "burst", prefix+"%d", 1))) +
				", actions: [" + numbered(199, "{name: a%d, schedule: rate(1 day), min: 1}") + ", {name: " + prefix + ", schedule: rate(1 day), min: 1}]"
		}
		f.apply(full("old"))
		assert.Len(t, f.requests(func() { assert.False(t, f.apply(full("old")).Changed()) }), 1+5+4, "the target, and the pages of policies and actions")
		assert.Len(t, f.apply(full("new")).PolicyARNs, 50)
		assert.Len(t, f.remove().Changes, 2+50+200)
	})
}

func TestADeletedStepPolicyLeavesItsAlarm(t *testing.T) {
	withService(t, func(t *testing.T, f *fixture) {
		f.ensure(policies(burst))
		f.answer(readPolicies, `{"ScalingPolicies": [{"PolicyName": "burst", "StepScalingPolicyConfiguration": {}, "Alarms": [{"AlarmName": "queue"}]}]}`)
		want := []string{"policies[burst] leaves its CloudWatch alarm queue behind"}
		assert.Equal(t, want, f.apply(policies()).Warnings)
		assert.Equal(t, want, f.remove().Warnings)
	})
}

func TestARejectedPolicyIsNamed(t *testing.T) {
	withService(t, func(t *testing.T, f *fixture) {
		f.ensure(policies(burst))
		f.Inject(ecstest.Fault{Operation: "PutScalingPolicy", Code: "ValidationException", Message: "The target group is not attached."})
		result, err := scaling.Ensure(t.Context(), f.client, web(t, "max: 5, policies: ["+cpu+"]"), nil)
		requireKind(t, err, ensure.ErrInvalid, "policies[cpu]", "not attached")
		assert.Equal(t, []string{"~ max: 4 -> 5"}, changes(result))
		assert.Len(t, f.export().Policies, 1, "the old policy still scales the service")
	})
}
