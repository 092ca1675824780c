package scaling

import (
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/applicationautoscaling"

	"github.com/ensure/ensure/ecs/scaling/internal/scalingapi"
	"github.com/ensure/ensure/internal/converge"
	"github.com/ensure/ensure/internal/errs"
)

// Export returns a service's scaling as a spec that [Ensure] finds unchanged. The cluster is a name or an ARN,
// and empty means "default". A service without a target is [ensure.ErrNotFound].
//
// A bound that a scheduled action rewrites comes as InitialMin or InitialMax, with its current value, so that
// the spec never undoes the action. Policies and Actions are sorted by name, and are empty, not nil, if there are none.
func Export(ctx context.Context, c *applicationautoscaling.Client, cluster, service string) (spec Spec, err error) {
	client := scalingapi.New(c, cluster, service)
	var problems errs.Problems
	validateClient(&problems, client)
	validateService(&problems, cluster, service)
	err = converge.Inspect(ctx, subject(client), problems.Err(), func(ctx context.Context) (err error) {
		spec, err = export(ctx, client)
		return err
	})
	if err != nil {
		return Spec{}, err
	}
	spec.Cluster, spec.Service = scalingapi.ClusterName(cluster), service
	return spec, nil
}

func export(ctx context.Context, client *scalingapi.Client) (Spec, error) {
	target, err := client.Target(ctx)
	if err != nil {
		return Spec{}, err
	}
	if target == nil {
		return Spec{}, errs.NotFound(scalingapi.TargetKind, client.Name, "the service does not scale, or does not exist; check the cluster and the region")
	}
	policies, err := client.Policies(ctx)
	if err != nil {
		return Spec{}, err
	}
	actions, err := client.Actions(ctx)
	if err != nil {
		return Spec{}, err
	}
	tags, err := client.Tags(ctx, target)
	if err != nil {
		return Spec{}, err
	}

	spec := Spec{Min: new(target.Min), Max: new(target.Max), Suspended: target.Suspended, Policies: []Policy{}, Actions: actionsOf(actions)}
	for _, live := range policies {
		// A type of policy that is newer than this package has no field in Policy, and Ensure leaves it alone.
		if policy := policyOf(live); policy.TargetTracking != nil || policy.Step != nil || policy.Predictive != nil {
			spec.Policies = append(spec.Policies, policy)
		}
	}
	if slices.ContainsFunc(spec.Actions, func(a ScheduledAction) bool { return a.Min != nil }) {
		spec.Min, spec.InitialMin = nil, spec.Min
	}
	if slices.ContainsFunc(spec.Actions, func(a ScheduledAction) bool { return a.Max != nil }) {
		spec.Max, spec.InitialMax = nil, spec.Max
	}
	if len(tags) > 0 {
		spec.Tags = tags
	}
	return spec, nil
}
