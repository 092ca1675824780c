package scaling_test

import (
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/ecs/scaling"
)

// faultyFields returns the field of each problem of the spec.
func faultyFields(t *testing.T, spec scaling.Spec) (fields []string) {
	if err := spec.Validate(); err != nil {
		var invalid *ensure.InvalidError
		require.ErrorAs(t, err, &invalid)
		for _, problem := range invalid.Problems {
			fields = append(fields, problem.Field)
		}
	}
	return fields
}

func TestValidate(t *testing.T) {
	steps := func(items string) string {
		return policies("{name: p, step: {adjustmentType: ExactCapacity, stepAdjustments: [" + strings.NewReplacer(
			"from", "metricIntervalLowerBound", "to", "metricIntervalUpperBound", "}", ", scalingAdjustment: 1}").Replace(items) + "]}}")
	}
	action := func(members string) string { return "actions: [{name: a, " + members + "}]" }
	const stepList = "policies[p].step.stepAdjustments"
	for _, c := range []struct{ settings, fields string }{
		{everything, ""},
		{"cluster: a/b", "cluster"},
		{"cluster: 'arn:aws:ecs:us-east-1:1:service/prod/web'", "cluster"},
		{"min: -1, initialMax: -2", "min initialMax initialMax"},
		{"min: 1, initialMin: 1, max: 2, initialMax: 2", "initialMin initialMax"},
		{"initialMin: 3, max: 2", "max"},
		{"tags: {'aws:a': b, a: " + strings.Repeat("x", 257) + ", b: c}, removeTags: [b, '']", "tags[a] tags[aws:a] tags[] tags[b]"},
		{"tags: {" + numbered(51, "t%d: a") + "}", "tags"},

		{policies("{}"), "policies[0].name policies[0]"},
		{policies(burst, burst), "policies[burst]"},
		{policies(tracking("a", "CPU"), tracking("b", "CPU")), "policies[b]"},
		{policies(tracking("a", "ALB, resourceLabel: x"), tracking("b", "ALB, resourceLabel: y")), ""},
		{policies(strings.TrimSuffix(cpu, "}") + ", predictive: {}}"), "policies[cpu] policies[cpu].predictive.metricSpecifications"},
		{policies("{name: p, targetTracking: {}}"), "policies[p].targetTracking.targetValue policies[p].targetTracking"},
		{policies("{name: p, targetTracking: {targetValue: 0, customizedMetricSpecification: {dimensions: [{name: a}]}}}"),
			"policies[p].targetTracking.customizedMetricSpecification.dimensions[0].value"},
		{policies("{name: p, step: {stepAdjustments: []}}"), "policies[p].step.adjustmentType " + stepList},
		{policies(numbered(51, strings.Replace(burst, "burst", "p%d", 1))), "policies"},
		{steps("{from: 10}, {to: 0}, {from: 0, to: 10}"), ""},
		{steps("{from: 0, to: 5}, {from: 10}"), stepList},
		{steps("{from: 0}, {from: 10}"), stepList},
		{steps("{from: 5, to: 5}, {from: null}"), stepList + "[0] " + stepList + "[1]"},

		{action("schedule: 'at(1999-01-01T00:00:00)', max: 0"), ""},
		{action("schedule: 'lunar(full)', max: 0"), ""},
		{action(""), "actions[a].schedule actions[a]"},
		{action("schedule: '0 8 * * *', min: 1"), "actions[a].schedule"},
		{action("schedule: 'cron(0 8 * * *)', min: 1"), "actions[a].schedule"},
		{action("schedule: 'cron(0 8 1 * MON *)', min: 1"), "actions[a].schedule"},
		{action("schedule: rate(1 day), min: 2, max: 1"), "actions[a].max"},
		{action("schedule: rate(1 day), min: 1, startTime: '2031-01-01T00:00:00Z', endTime: '2030-01-01T00:00:00Z'"), "actions[a].endTime"},
		{"actions: [{name: 'a:b', schedule: rate(1 day), min: 1}, " + morning + ", " + morning + "]", "actions[a:b].name actions[morning]"},
		{"actions: [" + numbered(201, "{name: a%d, schedule: rate(1 day), min: 1}") + "]", "actions"},
	} {
		assert.Equal(t, c.fields, strings.Join(faultyFields(t, web(t, c.settings)), " "), c.settings)
	}
}

func TestValidateWhatNoFileCanHold(t *testing.T) {
	spec := web(t, policies(cpu))
	spec.Service, spec.Policies[0].Name = "arn:aws:ecs:us-east-1:1:service/prod/web", "a\nb"
	spec.Policies[0].TargetTracking.TargetValue = new(math.NaN())
	assert.Equal(t, []string{"service", "policies[a\nb].name", "policies[a\nb].targetTracking.targetValue"}, faultyFields(t, spec))
}
