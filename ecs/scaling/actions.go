package scaling

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/applicationautoscaling/types"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/ecs/scaling/internal/scalingapi"
	"github.com/ensure/ensure/internal/converge"
	"github.com/ensure/ensure/internal/diff"
	"github.com/ensure/ensure/internal/ptr"
)

const utc = "UTC"

// actionList gives the changes of an action their path.
type actionList struct{ Actions []comparedAction }

// comparedAction is a ScheduledAction with its times as text.
type comparedAction struct {
	Name, Schedule, Timezone, StartTime, EndTime string
	Min, Max                                     *int
}

func (a ScheduledAction) compared() actionList {
	text := func(t time.Time) string {
		if t.IsZero() {
			return ""
		}
		return wholeSeconds(t).Format(time.RFC3339)
	}
	return actionList{[]comparedAction{{a.Name, a.Schedule, a.Timezone, text(a.StartTime), text(a.EndTime), a.Min, a.Max}}}
}

// wholeSeconds drops what might not survive the way to AWS and back, where a time is a floating-point number.
func wholeSeconds(t time.Time) time.Time { return t.Truncate(time.Second).UTC() }

func actionsOf(live []types.ScheduledAction) []ScheduledAction {
	actions := make([]ScheduledAction, len(live))
	for i, action := range live {
		bounds := ptr.Value(action.ScalableTargetAction)
		actions[i] = ScheduledAction{
			Name: ptr.Value(action.ScheduledActionName), Schedule: ptr.Value(action.Schedule), Timezone: ptr.Value(action.Timezone),
			Min: convert[int](bounds.MinCapacity), Max: convert[int](bounds.MaxCapacity),
			StartTime: wholeSeconds(ptr.Value(action.StartTime)), EndTime: wholeSeconds(ptr.Value(action.EndTime)),
		}
	}
	return actions
}

// stored returns the action as AWS holds it, without what AWS assigns.
func (a ScheduledAction) stored() types.ScheduledAction {
	return types.ScheduledAction{
		ScheduledActionName: &a.Name, Schedule: &a.Schedule, Timezone: ptr.IfSet(a.Timezone),
		StartTime: ptr.IfSet(wholeSeconds(a.StartTime)), EndTime: ptr.IfSet(wholeSeconds(a.EndTime)),
		ScalableTargetAction: &types.ScalableTargetAction{MinCapacity: convert[int32](a.Min), MaxCapacity: convert[int32](a.Max)},
	}
}

func (c *ensureCall) planActions(ctx context.Context) (p part, err error) {
	var live []ScheduledAction
	// Actions that the spec leaves alone are worth a request only if the call may be undoing one of them.
	if t := c.target; t != nil && (c.spec.Actions != nil || differs(c.spec.Min, &t.Min) || differs(c.spec.Max, &t.Max)) {
		found, err := c.client.Actions(ctx)
		if err != nil {
			return p, err
		}
		live = actionsOf(found)
	}
	if c.spec.Actions == nil {
		return part{warnings: c.spec.boundWarnings(live)}, nil
	}

	unnamed := map[string]ScheduledAction{}
	for _, action := range live {
		unnamed[action.Name] = action
	}
	var puts, deletions []converge.Step
	var future []types.ScheduledAction
	for _, want := range c.spec.Actions {
		var before actionList
		if current, exists := unnamed[want.Name]; exists {
			if before = current.compared(); want.Timezone == "" && current.Timezone != "" {
				want.Timezone = utc // an update with no time zone would keep the old one
			}
		}
		delete(unnamed, want.Name)
		future = append(future, want.stored())
		if changes := diff.Compare(rules, before, want.compared()).Changes; len(changes) > 0 {
			puts = append(puts, converge.Step{
				Name: "PutScheduledAction " + want.Name, Action: ensure.Updated, Changes: changes,
				Write: func(ctx context.Context) converge.Outcome { return c.client.PutAction(ctx, want.stored()) },
			})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(unnamed)) {
		deletions = append(deletions, converge.Step{
			Name: "DeleteScheduledAction " + name, Action: ensure.Updated, Changes: []ensure.Change{deletion(scalingapi.ActionPath(name))},
			Write: func(ctx context.Context) converge.Outcome { return c.client.DeleteAction(ctx, name) },
		})
	}
	// Old actions go last, so that a failure does not leave the service without a schedule, unless the new ones need their room.
	early := max(len(future)+len(deletions)-maxActions, 0)
	return part{
		steps: slices.Concat(deletions[:early], puts, deletions[early:]), warnings: c.spec.boundWarnings(c.spec.Actions),
		predict: func(ctx context.Context) { scalingapi.Plan(ctx, c.client, future) },
	}, nil
}

// boundWarnings names the actions that rewrite a bound which the spec enforces.
func (s Spec) boundWarnings(actions []ScheduledAction) (warnings []string) {
	warn := func(field string, enforced *int, setBy func(ScheduledAction) *int) {
		var paths []string
		for _, action := range actions {
			if differs(enforced, setBy(action)) {
				paths = append(paths, scalingapi.ActionPath(action.Name))
			}
		}
		if len(paths) > 0 {
			warnings = append(warnings, fmt.Sprintf("%s is rewritten by %s, and each call sets it back to %d; set Initial%s in place of %[4]s",
				diff.LowerCamel(field), strings.Join(paths, ", "), *enforced, field))
		}
	}
	warn("Min", s.Min, func(a ScheduledAction) *int { return a.Min })
	warn("Max", s.Max, func(a ScheduledAction) *int { return a.Max })
	return warnings
}

// differs reports whether both counts are set, to different values.
func differs(a, b *int) bool { return a != nil && b != nil && *a != *b }
