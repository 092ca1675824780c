package scaling

import (
	"cmp"
	"math"
	"reflect"
	"slices"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/service/applicationautoscaling/types"

	"github.com/ensure/ensure/internal/diff"
	"github.com/ensure/ensure/internal/errs"
	"github.com/ensure/ensure/internal/ptr"
)

// required lists the fields that a policy cannot do without. An update that left out a step policy's fields
// would keep their old values, so they are required even then.
var required = map[reflect.Type][]string{
	reflect.TypeFor[types.TargetTrackingScalingPolicyConfiguration](): {"TargetValue"},
	reflect.TypeFor[types.PredefinedMetricSpecification]():            {"PredefinedMetricType"},
	reflect.TypeFor[types.MetricDimension]():                          {"Name", "Value"},
	reflect.TypeFor[types.TargetTrackingMetricDataQuery]():            {"Id"},
	reflect.TypeFor[types.TargetTrackingMetricStat]():                 {"Metric", "Stat"},
	reflect.TypeFor[types.TargetTrackingMetricDimension]():            {"Name", "Value"},

	reflect.TypeFor[types.StepScalingPolicyConfiguration](): {"AdjustmentType", "StepAdjustments"},
	reflect.TypeFor[types.StepAdjustment]():                 {"ScalingAdjustment"},

	reflect.TypeFor[types.PredictiveScalingPolicyConfiguration]():                  {"MetricSpecifications"},
	reflect.TypeFor[types.PredictiveScalingMetricSpecification]():                  {"TargetValue"},
	reflect.TypeFor[types.PredictiveScalingPredefinedLoadMetricSpecification]():    {"PredefinedMetricType"},
	reflect.TypeFor[types.PredictiveScalingPredefinedMetricPairSpecification]():    {"PredefinedMetricType"},
	reflect.TypeFor[types.PredictiveScalingPredefinedScalingMetricSpecification](): {"PredefinedMetricType"},
	reflect.TypeFor[types.PredictiveScalingCustomizedMetricSpecification]():        {"MetricDataQueries"},
	reflect.TypeFor[types.PredictiveScalingMetricDataQuery]():                      {"Id"},
	reflect.TypeFor[types.PredictiveScalingMetricStat]():                           {"Metric", "Stat"},
	reflect.TypeFor[types.PredictiveScalingMetricDimension]():                      {"Name", "Value"},
}

func (p Policy) validate(problems *errs.Problems, path string) {
	given := slices.DeleteFunc([]bool{p.TargetTracking != nil, p.Step != nil, p.Predictive != nil}, func(set bool) bool { return !set })
	if len(given) != 1 {
		problems.Add(path, "needs exactly one of TargetTracking, Step and Predictive")
	}
	validateMembers(problems, path, reflect.ValueOf(p))
	if t := p.TargetTracking; t != nil && (t.PredefinedMetricSpecification == nil) == (t.CustomizedMetricSpecification == nil) {
		problems.Add(path+".targetTracking", "needs exactly one of PredefinedMetricSpecification and CustomizedMetricSpecification")
	}
	if p.Step != nil {
		validateSteps(problems, path+".step.stepAdjustments", p.Step.StepAdjustments)
	}
}

// validateMembers checks, at any depth of v, that required fields are set and that numbers are finite.
func validateMembers(problems *errs.Problems, path string, v reflect.Value) {
	switch v = reflect.Indirect(v); v.Kind() {
	case reflect.Float64:
		if math.IsNaN(v.Float()) || math.IsInf(v.Float(), 0) {
			problems.Add(path, "must be a finite number")
		}
	case reflect.Slice:
		for i := range v.Len() {
			validateMembers(problems, path+"["+strconv.Itoa(i)+"]", v.Index(i))
		}
	case reflect.Struct:
		for field, value := range v.Fields() {
			path := path + "." + diff.LowerCamel(field.Name)
			if unset := value.IsZero() || value.Kind() == reflect.Slice && value.Len() == 0; !unset {
				validateMembers(problems, path, value)
			} else if slices.Contains(required[v.Type()], field.Name) {
				problems.Add(path, "is required")
			}
		}
	}
}

// validateSteps requires intervals that follow each other with no gap and no overlap, in any order.
func validateSteps(problems *errs.Problems, path string, steps []types.StepAdjustment) {
	const maxSteps = 20
	validateLength(problems, path, len(steps), maxSteps)
	type interval struct{ lower, upper float64 }
	var intervals []interval
	for i, step := range steps {
		path := path + "[" + strconv.Itoa(i) + "]"
		lower, upper := step.MetricIntervalLowerBound, step.MetricIntervalUpperBound
		span := interval{ptr.Value(cmp.Or(lower, new(math.Inf(-1)))), ptr.Value(cmp.Or(upper, new(math.Inf(1))))}
		switch {
		case lower == nil && upper == nil:
			problems.Add(path, "needs MetricIntervalLowerBound, MetricIntervalUpperBound or both")
		case span.upper <= span.lower:
			problems.Add(path, "its upper bound must be greater than its lower bound")
		default:
			intervals = append(intervals, span)
		}
	}
	if len(intervals) < len(steps) {
		return
	}
	slices.SortFunc(intervals, func(a, b interval) int { return cmp.Compare(a.lower, b.lower) })
	for i := 1; i < len(intervals); i++ {
		if end, start := intervals[i-1].upper, intervals[i].lower; end != start {
			problems.Add(path, "one step ends at %v and the next starts at %v; AWS allows no gap and no overlap", end, start)
		}
	}
}
