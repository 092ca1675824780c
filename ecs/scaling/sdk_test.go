package scaling

import (
	"reflect"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/applicationautoscaling"
	"github.com/aws/aws-sdk-go-v2/service/applicationautoscaling/types"
	"github.com/stretchr/testify/assert"
)

// These tests fail when an upgrade of the SDK brings a field that has not been thought about.

func TestEveryFieldHasARule(t *testing.T) {
	var check func(reflect.Type)
	check = func(typ reflect.Type) {
		switch typ.Kind() {
		case reflect.Pointer, reflect.Slice:
			check(typ.Elem())
		case reflect.Struct:
			for field := range typ.Fields() {
				if field.IsExported() {
					assert.Contains(t, rules[typ], field.Name, typ.String())
					check(field.Type)
				}
			}
		}
	}
	check(reflect.TypeFor[policyList]())
	check(reflect.TypeFor[settings]())
}

func TestEveryInputFieldIsKnown(t *testing.T) {
	identity := []string{"ResourceId", "ScalableDimension", "ServiceNamespace"}
	for input, known := range map[reflect.Type][]string{
		// AWS replaces any RoleARN with the service-linked role.
		reflect.TypeFor[applicationautoscaling.RegisterScalableTargetInput](): {"MinCapacity", "MaxCapacity", "SuspendedState", "Tags", "RoleARN"},
		reflect.TypeFor[applicationautoscaling.PutScalingPolicyInput](): {
			"PolicyName", "PolicyType", "TargetTrackingScalingPolicyConfiguration", "StepScalingPolicyConfiguration", "PredictiveScalingPolicyConfiguration",
		},
		reflect.TypeFor[applicationautoscaling.PutScheduledActionInput](): {
			"ScheduledActionName", "Schedule", "Timezone", "StartTime", "EndTime", "ScalableTargetAction",
		},
		reflect.TypeFor[types.ScalableTargetAction](): {"MinCapacity", "MaxCapacity"},
	} {
		for field := range input.Fields() {
			if field.IsExported() {
				assert.Contains(t, append(known, identity...), field.Name, input.String())
			}
		}
	}
}
