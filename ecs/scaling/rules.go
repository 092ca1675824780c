package scaling

import (
	"reflect"

	"github.com/aws/aws-sdk-go-v2/service/applicationautoscaling/types"

	"github.com/ensure/ensure/internal/diff"
)

// rules say how each field is compared. AWS stores a policy without its defaults, but acts on them.
var rules = diff.Rules{
	reflect.TypeFor[types.SuspendedState](): {
		"DynamicScalingInSuspended": {Default: "false"}, "DynamicScalingOutSuspended": {Default: "false"}, "ScheduledScalingSuspended": {Default: "false"},
	},

	reflect.TypeFor[types.TargetTrackingScalingPolicyConfiguration](): {
		"TargetValue": {}, "PredefinedMetricSpecification": {}, "CustomizedMetricSpecification": {},
		"DisableScaleIn": {Default: "false"}, "ScaleInCooldown": {}, "ScaleOutCooldown": {},
	},
	reflect.TypeFor[types.PredefinedMetricSpecification](): predefinedMetricRules,
	reflect.TypeFor[types.CustomizedMetricSpecification](): {"Dimensions": {}, "MetricName": {}, "Metrics": {}, "Namespace": {}, "Statistic": {}, "Unit": {}},
	reflect.TypeFor[types.MetricDimension]():               dimensionRules,
	reflect.TypeFor[types.TargetTrackingMetricDataQuery](): queryRules,
	reflect.TypeFor[types.TargetTrackingMetricStat]():      statRules,
	reflect.TypeFor[types.TargetTrackingMetric]():          metricRules,
	reflect.TypeFor[types.TargetTrackingMetricDimension](): dimensionRules,

	reflect.TypeFor[types.StepScalingPolicyConfiguration](): {
		"AdjustmentType": {}, "Cooldown": {Default: "300"}, "MetricAggregationType": {Default: "Average"}, "MinAdjustmentMagnitude": {}, "StepAdjustments": {},
	},
	reflect.TypeFor[types.StepAdjustment](): {
		"MetricIntervalLowerBound": {Key: true, Default: "-inf"}, "MetricIntervalUpperBound": {Key: true, Default: "inf"}, "ScalingAdjustment": {Inline: true},
	},

	reflect.TypeFor[types.PredictiveScalingPolicyConfiguration](): {
		"MetricSpecifications": {}, "MaxCapacityBreachBehavior": {Default: "HonorMaxCapacity"}, "MaxCapacityBuffer": {},
		"Mode": {Default: "ForecastOnly"}, "SchedulingBufferTime": {Default: "300"},
	},
	reflect.TypeFor[types.PredictiveScalingMetricSpecification](): {
		"TargetValue": {}, "CustomizedCapacityMetricSpecification": {}, "CustomizedLoadMetricSpecification": {}, "CustomizedScalingMetricSpecification": {},
		"PredefinedLoadMetricSpecification": {}, "PredefinedMetricPairSpecification": {}, "PredefinedScalingMetricSpecification": {},
	},
	reflect.TypeFor[types.PredictiveScalingPredefinedLoadMetricSpecification]():    predefinedMetricRules,
	reflect.TypeFor[types.PredictiveScalingPredefinedMetricPairSpecification]():    predefinedMetricRules,
	reflect.TypeFor[types.PredictiveScalingPredefinedScalingMetricSpecification](): predefinedMetricRules,
	reflect.TypeFor[types.PredictiveScalingCustomizedMetricSpecification]():        {"MetricDataQueries": {}},
	reflect.TypeFor[types.PredictiveScalingMetricDataQuery]():                      queryRules,
	reflect.TypeFor[types.PredictiveScalingMetricStat]():                           statRules,
	reflect.TypeFor[types.PredictiveScalingMetric]():                               metricRules,
	reflect.TypeFor[types.PredictiveScalingMetricDimension]():                      dimensionRules,
}.
	Add(reflect.TypeFor[settings](), map[string]diff.Rule{"Suspended": {ServerMerges: true}}).
	Add(reflect.TypeFor[policyList](), nil).
	Add(reflect.TypeFor[Policy](), map[string]diff.Rule{"Name": {Key: true}}).
	Add(reflect.TypeFor[actionList](), nil).
	Add(reflect.TypeFor[comparedAction](), map[string]diff.Rule{"Name": {Key: true}, "Timezone": {Default: utc}})

// Target tracking and predictive policies describe metrics with types that are alike.
var (
	predefinedMetricRules = map[string]diff.Rule{"PredefinedMetricType": {}, "ResourceLabel": {}}
	queryRules            = map[string]diff.Rule{"Id": {Key: true}, "Expression": {}, "Label": {}, "MetricStat": {}, "ReturnData": {Default: "true"}}
	statRules             = map[string]diff.Rule{"Metric": {}, "Stat": {}, "Unit": {}}
	metricRules           = map[string]diff.Rule{"Dimensions": {}, "MetricName": {}, "Namespace": {}}
	dimensionRules        = map[string]diff.Rule{"Name": {Key: true}, "Value": {Inline: true}}
)
