package ecs

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	awsecs "github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/ecs/internal/awsapi"
	"github.com/ensure/ensure/ecs/internal/ecsapi"
	"github.com/ensure/ensure/internal/converge"
	"github.com/ensure/ensure/internal/diff"
	"github.com/ensure/ensure/internal/errs"
	"github.com/ensure/ensure/internal/ptr"
	"github.com/ensure/ensure/internal/retry"
)

// TaskDefinitionResult is the outcome of [EnsureTaskDefinition] or [RemoveTaskDefinition].
// Its own fields are empty when there is no such revision, as in a dry run that would register it.
type TaskDefinitionResult struct {
	ensure.Report

	// ARN and Revision identify the revision.
	ARN      string `json:"arn,omitempty"`
	Revision int    `json:"revision,omitempty"`

	// TaskDefinition is the revision as ECS returned it. It holds environment values,
	// so it is left out of JSON and should not be printed.
	TaskDefinition *types.TaskDefinition `json:"-"`
}

type revision = ecsapi.Revision

func taskDefinitionResult(report ensure.Report, r *revision) TaskDefinitionResult {
	if r == nil || r.OnlyPlanned {
		return TaskDefinitionResult{Report: report}
	}
	return TaskDefinitionResult{Report: report, ARN: r.ARN(), Revision: r.Number(), TaskDefinition: r.TaskDefinition}
}

// EnsureTaskDefinition makes the newest ACTIVE revision of a family match spec, by registering a new revision
// if they differ. The action is [ensure.Created] for a family with no ACTIVE revision, and otherwise
// [ensure.Updated]. Older revisions are left as they are. Defaults that ECS fills in, the order of
// sets, and spellings such as "1 vCPU" for "1024" are not differences.
//
// When nothing differs it costs one request, however many revisions there are.
//
// With [TaskDefinitionSpec.Revision] set, a revision with other content is [ensure.ErrImmutable]. A revision that
// is deregistered, or is not the family's next number, is [ensure.ErrRefused]. If another writer
// registers the revision number first, the error matches [ensure.ErrConflict].
func EnsureTaskDefinition(ctx context.Context, c *awsecs.Client, spec TaskDefinitionSpec, opts *ensure.Options) (TaskDefinitionResult, error) {
	ctx, client := ecsapi.Open(ctx, c)
	defer client.Close()
	call := taskDefinitionCall{client: client, spec: spec}
	report, err := converge.Run(ctx, call.subject(), &call, opts)
	return taskDefinitionResult(report, call.revision), err
}

type taskDefinitionCall struct {
	client *ecsapi.Client
	spec   TaskDefinitionSpec
	// numberIsShown means that a dry run reports the number of a new revision, so that it is worth some requests.
	numberIsShown bool
	// inService is the family's highest revision that Deploy's service names. The revision may be deregistered.
	inService int
	// isCopy means that the spec is an earlier revision with its tags, and inherits only records from the newest revision.
	isCopy bool

	revision   *revision // the revision that matches the spec, or nil
	registered *revision // the revision that this call has registered, or in a dry run would
	newest     *revision // of the family, as last read; nil if it has none or was not read
}

const registration = "RegisterTaskDefinition"

func (t *taskDefinitionCall) subject() converge.Call {
	return subject(ecsapi.TaskDefinitionKind, t.spec.Family)
}

func (t *taskDefinitionCall) Validate(problems *errs.Problems) {
	validateClient(problems, t.client)
	problems.Include("", t.spec.Validate())
}

func (t *taskDefinitionCall) Plan(ctx context.Context, _ converge.History) (converge.Plan, error) {
	if err := t.find(ctx); err != nil {
		return converge.Plan{}, err
	}
	if t.revision != nil {
		return t.planKeep(t.revision)
	}
	return t.planRegister(nil)
}

// Settle takes note of a registration, also one whose response was lost. It then checks the number, since ECS
// cannot be asked for a particular number.
func (t *taskDefinitionCall) Settle(ctx context.Context, past converge.History) converge.Outcome {
	if past.Wrote(registration) && t.revision != nil {
		t.registered = t.revision
		t.client.NoteRegistration(ctx, t.revision)
	}
	if got := t.revision.Number(); t.spec.Revision != 0 && got != 0 && got != t.spec.Revision {
		return converge.Failed(errs.Conflict(
			"revision: ECS registered the definition as revision %d, not %d: another writer took that number, or it was used and deleted", got, t.spec.Revision))
	}
	return converge.Done()
}

// find sets t.revision to the revision that satisfies the spec, or to nil if a new revision is needed.
func (t *taskDefinitionCall) find(ctx context.Context) (err error) {
	if t.revision = nil; t.spec.Revision != 0 {
		return t.findPinned(ctx)
	}
	if t.newest, err = t.client.NewestActive(ctx, t.spec.Family); t.newest == nil {
		return err
	}
	if t.matches(t.newest) {
		t.revision = t.newest
	} else if t.spec.ReuseOlder {
		for older, err := range t.client.ActiveRevisions(ctx, t.spec.Family, t.newest.Number()) {
			if err != nil || t.matches(older) {
				t.revision = older
				return err
			}
		}
	}
	return nil
}

func (t *taskDefinitionCall) findPinned(ctx context.Context) error {
	pinned, err := t.client.DescribeRevision(ctx, ecsapi.RevisionName(t.spec.Family, t.spec.Revision))
	switch {
	case err != nil:
		return err
	case pinned == nil:
		return t.checkPinIsNext(ctx)
	case !pinned.Active():
		return errs.Refused("revision: revision %d is %s and cannot be made ACTIVE again; pin another, or unset Revision", t.spec.Revision, pinned.Status)
	}
	if changes := t.compare(pinned).Changes; len(changes) > 0 {
		return errs.Immutable("revision: revision %d differs in %s; unset Revision to register a new revision",
			t.spec.Revision, strings.Join(diff.Paths(changes), ", "))
	}
	t.revision = pinned
	return nil
}

// checkPinIsNext fails unless a registration would get the pinned number.
func (t *taskDefinitionCall) checkPinIsNext(ctx context.Context) error {
	switch highest, err := t.client.HighestRevision(ctx, t.spec.Family); {
	case err != nil:
		return err
	case highest == t.spec.Revision:
		return retry.Because(retry.Inconsistent, fmt.Errorf("ECS lists revision %d but does not describe it yet", highest))
	case highest+1 != t.spec.Revision:
		return errs.Refused("revision: revision %d does not exist, and a new one would be revision %d; pin that number, or unset Revision",
			t.spec.Revision, highest+1)
	}
	newest, err := t.client.NewestActive(ctx, t.spec.Family)
	if t.newest = newest; newest.Number() >= t.spec.Revision {
		return retry.Because(retry.Conflict, fmt.Errorf("another writer has just registered revision %d", newest.Number()))
	}
	return err
}

func (t *taskDefinitionCall) compare(live *revision) diff.Result {
	result := compareTaskDefinitions(*live.TaskDefinition, t.spec.definition())
	result.Changes = reveal(result.Changes, t.spec.shownValues(live.ContainerDefinitions), t.spec.shownValues(t.spec.Containers))
	return result
}

func (t *taskDefinitionCall) matches(live *revision) bool { return len(t.compare(live).Changes) == 0 }

func (t *taskDefinitionCall) hasTags(live *revision) bool {
	tags, err := mergeTags(live.Tags, t.spec.Tags, t.spec.RemoveTags)
	return err == nil && len(tags.changes) == 0
}

// withheld returns the Step.Withheld of the changes from a revision, which may be nil, to the spec.
func (t *taskDefinitionCall) withheld(from *revision) any {
	return withheld(taskDefinitionRules, ptr.Value(ptr.Value(from).TaskDefinition), t.spec.definition())
}

// planKeep plans for a revision that matches, and so needs at most new tags.
func (t *taskDefinitionCall) planKeep(live *revision) (converge.Plan, error) {
	tags, err := mergeTags(live.Tags, t.spec.Tags, t.spec.RemoveTags)
	if err != nil {
		return converge.Plan{}, err
	}
	plan := converge.Plan{
		Steps:    tags.steps(t.client, live.TaskDefinitionArn),
		Warnings: append(t.compare(live).Warnings, protocolWarnings(t.spec.definition())...),
	}
	if confirmIf(plan.Steps, func() bool { return t.revision.Number() == live.Number() }); len(plan.Steps) > 0 {
		plan.Predict = func(ctx context.Context) { t.predictTags(ctx, live, tags.merged) }
	}
	return plan, nil
}

// planRegister plans a new revision. Its changes start from baseline, or from the newest revision if baseline is nil.
func (t *taskDefinitionCall) planRegister(baseline *revision) (converge.Plan, error) {
	tags, err := mergeTags(tagList(t.inheritedTags()), t.spec.Tags, t.spec.RemoveTags)
	if err != nil {
		return converge.Plan{}, err
	}
	baseline = cmp.Or(baseline, t.newest)
	step := converge.Step{Action: ensure.Created, Withheld: t.withheld(baseline)}
	if baseline == nil {
		step.Changes = reveal(taskDefinitionCreation(t.spec.definition()), nil, t.spec.shownValues(t.spec.Containers))
	} else {
		difference := t.compare(baseline)
		step.Changes, step.Warnings = difference.Changes, difference.Warnings
	}
	if t.newest != nil {
		if step.Action = ensure.Updated; t.spec.Revision != 0 {
			step.Changes = append(step.Changes, ensure.Change{
				Path: "revision", Action: ensure.Updated, Before: strconv.Itoa(t.newest.Number()), After: strconv.Itoa(t.spec.Revision),
			})
		}
	}
	if step.Changes = append(step.Changes, tags.changes...); len(step.Changes) == 0 {
		step.Changes = []ensure.Change{{Path: "revision", Action: ensure.Created, After: newRevisionName(t.spec.Family)}}
	}
	plan := t.registrationPlan(step, tags.merged)
	plan.Warnings = slices.Concat(t.spec.refusals().warnings(), t.spec.documentationWarnings(), protocolWarnings(t.spec.definition()))
	return plan, nil
}

// registrationPlan completes a step that has its action and its changes.
func (t *taskDefinitionCall) registrationPlan(step converge.Step, tags map[string]string) converge.Plan {
	step.Name, step.Unrepeatable = registration, true // the request has no client token
	step.Write = func(ctx context.Context) converge.Outcome { return t.register(ctx, tags) }
	return converge.Plan{Steps: []converge.Step{step}, Predict: func(ctx context.Context) { t.predictRegistration(ctx, tags) }}
}

func (t *taskDefinitionCall) register(ctx context.Context, tags map[string]string) converge.Outcome {
	secrets := diff.Secrets(taskDefinitionRules, t.spec.definition())
	output, outcome := ecsapi.Write(ctx, t.client.RegisterTaskDefinition, t.spec.registerInput(tags), secrets...)
	stored := revision{Tags: tagList(tags)}
	if outcome = awsapi.Keep(&stored.TaskDefinition, ptr.Value(output).TaskDefinition, outcome); !outcome.Succeeded() {
		return outcome
	}
	t.revision = &stored
	for _, change := range t.compare(t.revision).Changes {
		outcome.Warnings = append(outcome.Warnings,
			"ECS did not store "+change.Path+" as given, so each call will register a revision until the spec has what ECS stores")
	}
	return outcome
}
