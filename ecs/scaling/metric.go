package scaling

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/applicationautoscaling/types"

	"github.com/ensure/ensure/internal/diff"
	"github.com/ensure/ensure/internal/ptr"
)

// metric returns a text that is equal for policies that track the same metric, and is empty if p tracks none.
func (p Policy) metric() string {
	tracking := ptr.Value(p.TargetTracking)
	var text strings.Builder
	for _, field := range diff.Creation(rules, types.TargetTrackingScalingPolicyConfiguration{
		PredefinedMetricSpecification: tracking.PredefinedMetricSpecification,
		CustomizedMetricSpecification: canonicalMetric(ptr.Value(tracking.CustomizedMetricSpecification)),
	}) {
		fmt.Fprintf(&text, "%q=%q ", field.Path, field.After)
	}
	return text.String()
}

// canonicalMetric gives one form to the custom metrics that AWS takes for the same. The unit does not count,
// and a lone query of a statistic equals that statistic without a query.
func canonicalMetric(custom types.CustomizedMetricSpecification) *types.CustomizedMetricSpecification {
	if len(custom.Metrics) == 1 && custom.Metrics[0].MetricStat != nil {
		stat := custom.Metrics[0].MetricStat
		metric := ptr.Value(stat.Metric)
		custom = types.CustomizedMetricSpecification{
			Namespace: metric.Namespace, MetricName: metric.MetricName, Statistic: types.MetricStatistic(ptr.Value(stat.Stat)),
		}
		for _, dimension := range metric.Dimensions {
			custom.Dimensions = append(custom.Dimensions, types.MetricDimension{Name: dimension.Name, Value: dimension.Value})
		}
	}
	custom.Unit, custom.Metrics = nil, slices.Clone(custom.Metrics)
	for i, query := range custom.Metrics {
		custom.Metrics[i].ReturnData = cmp.Or(query.ReturnData, new(true))
	}
	return &custom
}
