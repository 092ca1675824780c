package scaling

import (
	"time"

	"github.com/aws/aws-sdk-go-v2/service/applicationautoscaling/types"
)

// Spec describes how a service scales. A field that is unset is left alone.
type Spec struct {
	// Cluster is the name or ARN of the service's cluster. Empty means "default".
	Cluster string

	// Service is the service's name. It is required.
	Service string

	// Min and Max bound the service's desired count, and every call enforces them. Either may be 0.
	// A new target needs both bounds, from these fields or from InitialMin and InitialMax.
	Min, Max *int

	// InitialMin and InitialMax are bounds for a new target only. Use one in place of Min or Max when
	// scheduled actions rewrite that bound, so that a later call does not undo an action.
	InitialMin, InitialMax *int

	// Suspended pauses scaling in, scaling out or scheduled actions. A flag that is nil is left alone.
	Suspended *types.SuspendedState

	// Policies is the whole list: a target tracking or step policy that it does not name is deleted.
	// A predictive policy that it does not name is left alone. Nil leaves all policies alone.
	Policies []Policy

	// Actions is the whole list of scheduled actions: any other is deleted. Nil leaves all actions alone.
	Actions []ScheduledAction

	// Tags are merged with the target's existing tags.
	Tags map[string]string

	// RemoveTags names tags to delete.
	RemoveTags []string
}

// Policy is a scaling policy. It has a name and exactly one of the three configurations.
// The configuration is complete: a field that is unset goes back to AWS's default.
type Policy struct {
	_ [0]func()

	// Name identifies the policy within its target.
	Name string

	// TargetTracking keeps a metric near a value. AWS creates and deletes the policy's alarms.
	// Two policies cannot track the same metric.
	TargetTracking *types.TargetTrackingScalingPolicyConfiguration

	// Step scales when a CloudWatch alarm of your own fires. Give that alarm the policy's ARN, from
	// [Result.PolicyARNs]. A policy cannot change between Step and another configuration.
	Step *types.StepScalingPolicyConfiguration

	// Predictive scales ahead of a forecast load.
	Predictive *types.PredictiveScalingPolicyConfiguration
}

// ScheduledAction rewrites the target's bounds each time that it runs.
// It is complete: a field that is unset is cleared.
type ScheduledAction struct {
	_ [0]func()

	// Name identifies the action within its target.
	Name string

	// Schedule is an expression such as "cron(0 8 ? * MON-FRI *)", "rate(2 hours)" or "at(2030-11-29T06:00:00)".
	// It is required.
	Schedule string

	// Timezone is the IANA time zone of Schedule, such as "Europe/Paris". Empty means UTC.
	Timezone string

	// Min and Max are the bounds that the action sets. At least one is required.
	Min, Max *int

	// StartTime and EndTime limit when the action runs. Zero means no limit. Fractions of a second are dropped.
	StartTime, EndTime time.Time
}
