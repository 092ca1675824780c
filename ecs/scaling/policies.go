package scaling

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/applicationautoscaling/types"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/ecs/scaling/internal/scalingapi"
	"github.com/ensure/ensure/internal/converge"
	"github.com/ensure/ensure/internal/diff"
	"github.com/ensure/ensure/internal/errs"
	"github.com/ensure/ensure/internal/ptr"
)

// policyList gives the changes of a policy their path.
type policyList struct{ Policies []Policy }

func policyOf(live types.ScalingPolicy) Policy {
	return Policy{
		Name: ptr.Value(live.PolicyName), TargetTracking: live.TargetTrackingScalingPolicyConfiguration,
		Step: live.StepScalingPolicyConfiguration, Predictive: live.PredictiveScalingPolicyConfiguration,
	}
}

// stored returns the policy as AWS holds it, without what AWS assigns.
func (p Policy) stored() types.ScalingPolicy {
	policy := types.ScalingPolicy{
		PolicyName: &p.Name, PolicyType: types.PolicyTypeTargetTrackingScaling, TargetTrackingScalingPolicyConfiguration: p.TargetTracking,
		StepScalingPolicyConfiguration: p.Step, PredictiveScalingPolicyConfiguration: p.Predictive,
	}
	if p.Step != nil {
		policy.PolicyType = types.PolicyTypeStepScaling
	} else if p.Predictive != nil {
		policy.PolicyType = types.PolicyTypePredictiveScaling
	}
	return policy
}

// policyWrite creates, updates or deletes one policy.
type policyWrite struct {
	name    string
	policy  *Policy // to send; nil for a deletion
	changes []ensure.Change
}

func (c *ensureCall) planPolicies(ctx context.Context) (p part, err error) {
	if c.spec.Policies == nil {
		return p, nil
	}
	var found []types.ScalingPolicy
	if c.target != nil {
		if found, err = c.client.Policies(ctx); err != nil {
			return p, err
		}
	}
	live := map[string]types.ScalingPolicy{}
	for _, policy := range found {
		live[ptr.Value(policy.PolicyName)] = policy
	}
	for _, want := range c.spec.Policies {
		c.notePolicyARN(want.Name, ptr.Value(live[want.Name].PolicyARN))
	}

	writes, err := comparePolicies(live, c.spec.Policies)
	if err != nil {
		return p, err
	}
	if writes, err = orderPolicyWrites(live, writes); err != nil {
		return p, err
	}
	future := maps.Clone(live)
	for _, write := range writes {
		p.steps = append(p.steps, c.policyStep(write, live[write.name]))
		if delete(future, write.name); write.policy != nil {
			stored := write.policy.stored()
			stored.PolicyARN, stored.Alarms = live[write.name].PolicyARN, live[write.name].Alarms
			future[write.name] = stored
		}
	}
	p.predict = func(ctx context.Context) { scalingapi.Plan(ctx, c.client, slices.Collect(maps.Values(future))) }
	return p, nil
}

func (c *ensureCall) notePolicyARN(name, arn string) {
	if arn != "" {
		c.policyARNs = diff.Overlay(c.policyARNs, map[string]string{name: arn})
	}
}

func (c *ensureCall) policyStep(write policyWrite, live types.ScalingPolicy) converge.Step {
	if write.policy == nil {
		return converge.Step{
			Name: "DeleteScalingPolicy " + write.name, Action: ensure.Updated, Changes: write.changes, Warnings: alarmWarnings(live),
			Write: func(ctx context.Context) converge.Outcome { return c.client.DeletePolicy(ctx, write.name) },
		}
	}
	return converge.Step{
		Name: "PutScalingPolicy " + write.name, Action: ensure.Updated, Changes: write.changes,
		Write: func(ctx context.Context) converge.Outcome {
			arn, outcome := c.client.PutPolicy(ctx, write.policy.stored())
			c.notePolicyARN(write.name, arn)
			return outcome
		},
	}
}

// alarmWarnings names the alarms that outlive a deleted policy. AWS deletes only those of target tracking.
func alarmWarnings(deleted types.ScalingPolicy) (warnings []string) {
	if deleted.StepScalingPolicyConfiguration == nil {
		return nil
	}
	for _, alarm := range deleted.Alarms {
		warnings = append(warnings, fmt.Sprintf("%s leaves its CloudWatch alarm %s behind",
			scalingapi.PolicyPath(ptr.Value(deleted.PolicyName)), ptr.Value(alarm.AlarmName)))
	}
	return warnings
}

// comparePolicies returns the creations and updates, and then the deletions.
func comparePolicies(live map[string]types.ScalingPolicy, wanted []Policy) (writes []policyWrite, _ error) {
	var immutable errs.Problems
	unnamed := maps.Clone(live)
	for _, want := range wanted {
		var before policyList
		if current, exists := live[want.Name]; exists {
			before.Policies = []Policy{policyOf(current)}
			if (current.StepScalingPolicyConfiguration == nil) != (want.Step == nil) {
				immutable.Add(scalingapi.PolicyPath(want.Name), "AWS cannot change a policy from %s to %s; give the new policy another name",
					current.PolicyType, want.stored().PolicyType)
			}
		}
		delete(unnamed, want.Name)
		if update := diff.Merge(rules, before, policyList{[]Policy{want}}); len(update.Changes) > 0 {
			writes = append(writes, policyWrite{want.Name, &update.Merged.Policies[0], update.Changes})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(unnamed)) {
		// A predictive policy stays, and so does a type of policy that is newer than this package.
		if policy := policyOf(unnamed[name]); policy.TargetTracking != nil || policy.Step != nil {
			writes = append(writes, policyWrite{name: name, changes: []ensure.Change{deletion(scalingapi.PolicyPath(name))}})
		}
	}
	return writes, immutable.ErrAs(errs.Immutable)
}

// orderPolicyWrites keeps the order of the writes where it can, so that a failure does not leave the service
// without its old policies. It puts off a write until no other policy tracks its metric, and a creation until
// the target has room.
func orderPolicyWrites(live map[string]types.ScalingPolicy, writes []policyWrite) (ordered []policyWrite, _ error) {
	tracked, wanted := map[string]string{}, map[string]string{} // the metric of each policy, by its name
	for name, policy := range live {
		tracked[name] = policyOf(policy).metric()
	}
	for _, write := range writes {
		wanted[write.name] = ptr.Value(write.policy).metric()
	}
	isDeletion := func(write policyWrite) bool { return write.policy == nil }
	canGo := func(write policyWrite) bool {
		if _, exists := tracked[write.name]; !exists && len(tracked) >= maxPolicies && slices.ContainsFunc(writes, isDeletion) {
			return false
		}
		metric := wanted[write.name]
		return metric == "" || tracked[write.name] == metric || !slices.Contains(slices.Collect(maps.Values(tracked)), metric)
	}
	for len(writes) > 0 {
		next := slices.IndexFunc(writes, canGo)
		if next < 0 {
			return nil, errs.Immutable("%s: policies cannot swap their metrics, since AWS allows one policy for a metric; give one of them another name",
				scalingapi.PolicyPath(writes[0].name))
		}
		write := writes[next]
		if tracked[write.name] = wanted[write.name]; isDeletion(write) {
			delete(tracked, write.name)
		}
		ordered, writes = append(ordered, write), slices.Delete(writes, next, next+1)
	}
	return ordered, nil
}
