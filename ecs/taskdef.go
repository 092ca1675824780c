package ecs

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	awsecs "github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/diff"
	"github.com/ensure/ensure/internal/old/converge"
	"github.com/ensure/ensure/internal/old/fault"
	"github.com/ensure/ensure/internal/old/retry"
	"github.com/ensure/ensure/internal/ptr"
)

// TaskDefinitionResult is the outcome of [EnsureTaskDefinition] or [RemoveTaskDefinition].
// Its own fields are empty when there is no such revision, as in a dry run that would register one.
type TaskDefinitionResult struct {
	ensure.Report

	// ARN and Revision identify the revision.
	ARN      string `json:"arn,omitempty"`
	Revision int    `json:"revision,omitempty"`

	// TaskDefinition is the revision as ECS returned it. It holds environment values,
	// so it is left out of JSON and should not be printed.
	TaskDefinition *types.TaskDefinition `json:"-"`
}

func taskDefinitionResult(report ensure.Report, definition *types.TaskDefinition) TaskDefinitionResult {
	result := TaskDefinitionResult{Report: report, TaskDefinition: definition}
	if definition != nil {
		result.ARN, result.Revision = ptr.Value(definition.TaskDefinitionArn), int(definition.Revision)
	}
	return result
}

// EnsureTaskDefinition makes the newest ACTIVE revision of a family match spec, by registering
// one if it differs. That is [ensure.Created] for a family with no ACTIVE revision, and otherwise
// [ensure.Updated]; older revisions are left as they are. Defaults that ECS fills in, the order of
// sets, and spellings such as "1 vCPU" for "1024" are not differences.
//
// When nothing differs it costs one request, however many revisions there are.
//
// With [TaskDefinitionSpec.Revision], other content is [ensure.ErrImmutable], a revision that is
// deregistered or not next in line is [ensure.ErrRefused], and losing the number to another writer
// is [ensure.ErrConflict].
func EnsureTaskDefinition(ctx context.Context, c *awsecs.Client, spec TaskDefinitionSpec, opts *ensure.Options) (TaskDefinitionResult, error) {
	call := taskDefinitionCall{client: c, spec: spec}
	report, err := converge.Run(ctx, "ecs task definition "+spec.Family, &call, opts)
	result := taskDefinitionResult(report, call.definition)
	result.Warnings = append(result.Warnings, call.notStored...)
	if err == nil {
		err = fault.In(report.Resource, call.checkPin())
	}
	return result, err
}

type taskDefinitionCall struct {
	client *awsecs.Client
	spec   TaskDefinitionSpec

	definition *types.TaskDefinition // the revision that matches the spec
	notStored  []string
	history    history

	newest        *revision       // of the family, as last read; nil if it has none or was not read
	besideContent []ensure.Change // what the planned registration changes other than the definition itself
}

// checkPin looks at the revision that resulted, since ECS cannot be asked for a number.
func (t *taskDefinitionCall) checkPin() error {
	if got := int(ptr.Value(t.definition).Revision); t.spec.Revision != 0 && got != 0 && got != t.spec.Revision {
		return fault.New(ensure.ErrConflict,
			"ECS registered it as revision %d, not %d: another writer took that number, or it was used and deleted", got, t.spec.Revision)
	}
	return nil
}

func (t *taskDefinitionCall) Validate(ctx context.Context) error {
	var faults fault.List
	validateClient(&faults, t.client)
	t.spec.validate(ctx, &faults)
	return faults.Err(ensure.ErrInvalid)
}

func (t *taskDefinitionCall) Plan(ctx context.Context) (converge.Plan, error) {
	return t.history.review(t.plan(ctx))
}

func (t *taskDefinitionCall) plan(ctx context.Context) (converge.Plan, error) {
	t.definition = nil
	if t.spec.Revision != 0 {
		return t.planPinned(ctx)
	}
	newest, err := newestActive(ctx, t.client, t.spec.Family)
	if err != nil {
		return converge.Plan{}, err
	}
	if t.newest = newest; newest == nil {
		return t.register(nil)
	}
	if difference := t.compare(newest); len(difference.Changes) == 0 {
		return t.keep(newest, difference.Warnings)
	}
	if t.spec.ReuseOlder {
		for older, err := range activeRevisions(ctx, t.client, t.spec.Family, int(newest.Revision)) {
			if err != nil {
				return converge.Plan{}, err
			}
			if difference := t.compare(older); len(difference.Changes) == 0 {
				return t.keep(older, difference.Warnings)
			}
		}
	}
	return t.register(newest)
}

func (t *taskDefinitionCall) planPinned(ctx context.Context) (converge.Plan, error) {
	pin := revisionRef{t.spec.Family, t.spec.Revision}
	pinned, err := describeRevision(ctx, t.client, pin.String())
	if err != nil {
		return converge.Plan{}, err
	}
	if pinned == nil {
		return t.registerPinned(ctx)
	}
	if !pinned.active() {
		return converge.Plan{}, fault.New(ensure.ErrRefused,
			"revision %d is %s and cannot be made ACTIVE again; pin another, or unset Revision", pin.revision, pinned.Status)
	}
	difference := t.compare(pinned)
	if len(difference.Changes) > 0 {
		return converge.Plan{}, fault.New(ensure.ErrImmutable,
			"revision %d differs in %s; unset Revision to register a new one",
			pin.revision, strings.Join(diff.Paths(difference.Changes), ", "))
	}
	return t.keep(pinned, difference.Warnings)
}

func (t *taskDefinitionCall) registerPinned(ctx context.Context) (converge.Plan, error) {
	highest, err := highestRevision(ctx, t.client, t.spec.Family)
	if err != nil {
		return converge.Plan{}, err
	}
	if highest == t.spec.Revision {
		return converge.Plan{}, retry.Because(retry.Lag, fmt.Errorf("ECS lists revision %d but does not describe it yet", highest))
	}
	if next := highest + 1; next != t.spec.Revision {
		return converge.Plan{}, fault.New(ensure.ErrRefused,
			"revision %d does not exist, and a new one would be revision %d; pin that, or unset Revision", t.spec.Revision, next)
	}
	newest, err := newestActive(ctx, t.client, t.spec.Family)
	if err != nil {
		return converge.Plan{}, err
	}
	if newest != nil && int(newest.Revision) >= t.spec.Revision {
		return converge.Plan{}, retry.Because(retry.Conflict, fmt.Errorf("another writer has just registered revision %d", newest.Revision))
	}
	return t.register(newest)
}

func (t *taskDefinitionCall) compare(live *revision) diff.Result {
	return compareTaskDefinitions(*live.TaskDefinition, t.spec.definition())
}

// keep plans for a revision that matches, and so needs at most new tags.
func (t *taskDefinitionCall) keep(live *revision, warnings []string) (converge.Plan, error) {
	t.definition = live.TaskDefinition
	tags, err := mergeTags(live.tags, t.spec.Tags, t.spec.RemoveTags)
	if err != nil {
		return converge.Plan{}, err
	}
	steps := tags.steps(t.client, live.TaskDefinitionArn)
	confirmIf(steps, func() bool { return ptr.Value(t.definition).Revision == live.Revision })
	return converge.Plan{Steps: steps, Warnings: append(warnings, protocolWarnings(t.spec.definition())...)}, nil
}

const registration = "RegisterTaskDefinition"

// register plans a revision to follow previous, which may be nil.
func (t *taskDefinitionCall) register(previous *revision) (converge.Plan, error) {
	tags, err := mergeTags(ptr.Value(previous).tags, t.spec.Tags, t.spec.RemoveTags)
	if err != nil {
		return converge.Plan{}, err
	}
	step := converge.Step{
		Name:         registration,
		Unrepeatable: true, // it has no client token
		Write:        func(ctx context.Context) error { return t.send(ctx, tags.merged) },
	}
	t.newest, t.besideContent = previous, tags.changes
	if previous == nil {
		step.Action, step.Changes = ensure.Created, taskDefinitionCreation(t.spec.definition())
	} else {
		difference := t.compare(previous)
		step.Action, step.Changes, step.Warnings = ensure.Updated, difference.Changes, difference.Warnings
		if t.spec.Revision != 0 {
			t.besideContent = slices.Insert(t.besideContent, 0, ensure.Change{
				Path: "revision", Action: ensure.Updated,
				Before: strconv.Itoa(int(previous.Revision)), After: strconv.Itoa(t.spec.Revision),
			})
		}
	}
	step.Changes = append(step.Changes, t.besideContent...)
	return converge.Plan{Steps: []converge.Step{step}, Warnings: append(t.spec.refusals().warnings(), protocolWarnings(t.spec.definition())...)}, nil
}

func (t *taskDefinitionCall) send(ctx context.Context, tags map[string]string) error {
	secrets := diff.Secrets(taskDefinitionRules, t.spec.definition())
	output, err := write(ctx, t.client.RegisterTaskDefinition, t.spec.registerInput(tags), secrets...)
	if err := keepReply(&t.definition, ptr.Value(output).TaskDefinition, err); err != nil {
		return err
	}
	for _, change := range compareTaskDefinitions(*t.definition, t.spec.definition()).Changes {
		t.notStored = append(t.notStored,
			"ECS did not store "+change.Path+" as given, so each call will register a revision until the spec agrees with it")
	}
	return nil
}
