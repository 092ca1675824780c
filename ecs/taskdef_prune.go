package ecs

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	awsecs "github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"
	"golang.org/x/time/rate"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/ecs/internal/awsapi"
	"github.com/ensure/ensure/ecs/internal/ecsapi"
	"github.com/ensure/ensure/internal/converge"
	"github.com/ensure/ensure/internal/diff"
	"github.com/ensure/ensure/internal/errs"
	"github.com/ensure/ensure/internal/ptr"
	"github.com/ensure/ensure/internal/retry"
)

// PruneSpec says which revisions of a family to keep.
type PruneSpec struct {
	_ [0]func()

	// Family is required.
	Family string

	// Keep is how many of the newest ACTIVE revisions stay. It must be 1 or more.
	Keep int

	// Delete also permanently deletes each deregistered revision that nothing uses, whoever deregistered it.
	Delete bool
}

// Validate returns an [*ensure.InvalidError] with every problem of the spec, or nil. It sends no request.
func (s PruneSpec) Validate() error {
	var problems errs.Problems
	validateName(&problems, "family", s.Family)
	if s.Keep < 1 {
		problems.Add("keep", "%d must be 1 or more; RemoveTaskDefinition removes the last revision", s.Keep)
	}
	return problems.Err()
}

// PruneResult is the outcome of [PruneTaskDefinitions]. Its changes list each revision that was deregistered or deleted.
type PruneResult struct {
	ensure.Report

	// InUse holds the revisions that stay only because something uses them, oldest first.
	InUse []int `json:"inUse,omitempty"`
}

// PruneTaskDefinitions deregisters the old revisions of a family. It spares each revision that is used by a service,
// a deployment, a task set or a task that has not stopped, in any cluster of the client's region. It checks what
// is in use right before each batch of ten revisions, and once more at the end. It cannot know of a revision that
// something outside ECS, such as a schedule, will start later.
//
// Prunes that are under way on one client share a scan of the region that began after they did, and repeat it every
// 30 seconds, or less often beyond 300 families. Between scans, each checks only the services that have used its family, and
// the tasks in their clusters. So a service that another client has only just moved to the family can be missed.
//
// ECS allows about one deregistration a second, so a long history takes a while, and only the context limits
// that time. The oldest revisions go first, and a call that is interrupted can be repeated.
func PruneTaskDefinitions(ctx context.Context, c *awsecs.Client, spec PruneSpec, opts *ensure.Options) (PruneResult, error) {
	ctx, client := ecsapi.Open(ctx, c)
	defer client.Close()
	defer client.BeginPrune()()
	call := pruneCall{
		client: client, spec: spec, deleted: map[int]bool{},
		// Registrations share the rate limit of deregistrations, so half of its burst is left for them.
		deregistrations: rate.NewLimiter(1, pruneBatch), deletions: rate.NewLimiter(1, 5),
	}
	// Without StaleReads, the engine skips a step that a stale list makes the prune plan again.
	report, err := converge.Run(ctx, converge.Call{Kind: "ecs task definitions", Name: spec.Family, SlowPolls: true}, &call, opts)
	result, changed := PruneResult{Report: report}, diff.Paths(report.Changes)
	for _, number := range call.candidates {
		if call.usage.used[number] && !slices.Contains(changed, statusPath(number)) && !slices.Contains(changed, revisionPath(number)) {
			result.InUse = append(result.InUse, number)
		}
	}
	return result, err
}

// pruneBatch is how many revisions go after one scan of what is in use, and the most that DeleteTaskDefinitions takes.
const pruneBatch = 10

type pruneCall struct {
	client *ecsapi.Client
	spec   PruneSpec

	deregistrations, deletions *rate.Limiter

	active, inactive []int // as last listed, oldest first
	candidates       []int // all that any plan would have pruned if nothing used them, oldest first
	usage            usage
	deleted          map[int]bool // as ECS's responses say; a stale list may still show these revisions
}

func (p *pruneCall) Validate(problems *errs.Problems) {
	validateClient(problems, p.client)
	problems.Include("", p.spec.Validate())
}

func (p *pruneCall) Plan(ctx context.Context, past converge.History) (converge.Plan, error) {
	var plan converge.Plan
	if err := p.listCandidates(ctx); err != nil {
		return plan, err
	}
	old, inactive := slices.Clone(p.active[:max(len(p.active)-p.spec.Keep, 0)]), p.inactive
	if len(p.active) == 0 {
		plan.Warnings = []string{"the family has no ACTIVE revision; check its name, and the region"}
	}
	if len(old)+len(inactive) == 0 {
		return plan, nil
	}
	if err := p.scan(ctx); err != nil {
		return plan, err
	}
	all := slices.Compact(slices.Sorted(slices.Values(slices.Concat(old, inactive))))
	p.candidates = slices.Compact(slices.Sorted(slices.Values(slices.Concat(p.candidates, all))))
	plan.Warnings = append(plan.Warnings, p.lateUseWarnings(past)...)

	old = slices.DeleteFunc(old, func(n int) bool { return p.usage.used[n] })
	toDelete := slices.DeleteFunc(slices.Clone(all), func(n int) bool { return !p.spec.Delete || p.usage.used[n] || p.deleted[n] })
	for numbers := range slices.Chunk(old, pruneBatch) {
		turn := &batchTurn{pace: p.deregistrations, await: awsapi.AwaitTurns[awsecs.DeregisterTaskDefinitionInput], requests: len(numbers)}
		for _, number := range numbers {
			plan.Steps = append(plan.Steps, p.deregistration(number, turn))
		}
	}
	for numbers := range slices.Chunk(toDelete, pruneBatch) {
		plan.Steps = append(plan.Steps, p.deletion(numbers))
	}
	plan.Predict = func(ctx context.Context) { p.predict(ctx, old, toDelete) }
	converge.Logger(ctx).InfoContext(ctx, "planned", "requests", len(plan.Steps), "candidates", len(all))
	return plan, nil
}

// Settle scans once more, since a revision can come into use during the last batch.
func (p *pruneCall) Settle(ctx context.Context, past converge.History) converge.Outcome {
	if past.Outdated() {
		if err := p.scan(ctx); err != nil {
			return converge.Done("the prune is complete, but could not check whether a revision came into use meanwhile: " + err.Error())
		}
	}
	return converge.Done(p.lateUseWarnings(past)...)
}

func (p *pruneCall) lateUseWarnings(past converge.History) (warnings []string) {
	for _, number := range p.candidates {
		if p.usage.used[number] && past.Wrote(p.deregistrationName(number)) {
			warnings = append(warnings, fmt.Sprintf(
				"revision %d came into use just as it was deregistered; what uses it keeps running, but nothing can be moved to it", number))
		}
	}
	return warnings
}

func (p *pruneCall) listCandidates(ctx context.Context) (err error) {
	if p.active, err = p.list(ctx, types.TaskDefinitionStatusActive); err == nil && p.spec.Delete {
		p.inactive, err = p.list(ctx, types.TaskDefinitionStatusInactive)
	}
	return err
}

// list returns the numbers of one status, oldest first.
func (p *pruneCall) list(ctx context.Context, status types.TaskDefinitionStatus) (numbers []int, _ error) {
	for number, err := range p.client.RevisionNumbers(ctx, p.spec.Family, status) {
		if err != nil {
			return nil, err
		}
		numbers = append(numbers, number)
	}
	slices.Sort(numbers)
	return slices.Compact(numbers), nil
}

func revisionPath(number int) string { return "revisions[" + strconv.Itoa(number) + "]" }

func statusPath(number int) string { return revisionPath(number) + ".status" }

func (p *pruneCall) deregistrationName(number int) string {
	return "DeregisterTaskDefinition " + ecsapi.RevisionName(p.spec.Family, number)
}

func (p *pruneCall) deregistration(number int, turn *batchTurn) converge.Step {
	input, change := &awsecs.DeregisterTaskDefinitionInput{TaskDefinition: new(ecsapi.RevisionName(p.spec.Family, number))}, deactivation()
	change.Path = statusPath(number)
	step := converge.Step{Name: p.deregistrationName(number), Action: ensure.Removed, Changes: []ensure.Change{change}}
	// A revision also drops out of the plan when it comes into use.
	step.Confirm = func() bool { return !slices.Contains(p.active, number) }
	step.Write = func(ctx context.Context) converge.Outcome {
		return p.send(ctx, turn, []int{number}, func() converge.Outcome {
			output, outcome := ecsapi.Write(ctx, p.client.DeregisterTaskDefinition, input)
			return awsapi.Keep(new(*types.TaskDefinition), ptr.Value(output).TaskDefinition, outcome)
		})
	}
	return step
}

func (p *pruneCall) deletion(numbers []int) converge.Step {
	step := converge.Step{Name: fmt.Sprint("DeleteTaskDefinitions ", numbers), Action: ensure.Removed}
	input := new(awsecs.DeleteTaskDefinitionsInput)
	for _, number := range numbers {
		step.Changes = append(step.Changes, ensure.Change{Path: revisionPath(number), Action: ensure.Removed})
		input.TaskDefinitions = append(input.TaskDefinitions, ecsapi.RevisionName(p.spec.Family, number))
	}
	step.Confirm = func() bool {
		return !slices.ContainsFunc(numbers, func(n int) bool { return slices.Contains(p.active, n) || slices.Contains(p.inactive, n) })
	}
	step.Write = func(ctx context.Context) converge.Outcome {
		turn := &batchTurn{pace: p.deletions, await: awsapi.AwaitTurns[awsecs.DeleteTaskDefinitionsInput], requests: 1}
		return p.send(ctx, turn, numbers, func() converge.Outcome {
			output, outcome := ecsapi.Write(ctx, p.client.DeleteTaskDefinitions, input)
			if !outcome.Succeeded() {
				return outcome
			}
			return p.deletionOutcome(output, len(numbers))
		})
	}
	return step
}

// deletionOutcome allows for ECS refusing some revisions of a request that succeeds.
func (p *pruneCall) deletionOutcome(output *awsecs.DeleteTaskDefinitionsOutput, requested int) (outcome converge.Outcome) {
	var made []ensure.Change
	for _, definition := range output.TaskDefinitions {
		number := int(definition.Revision)
		p.deleted[number], made = true, append(made, ensure.Change{Path: revisionPath(number), Action: ensure.Removed})
	}
	switch {
	case len(made) == requested:
		return converge.Done()
	case len(output.Failures) == 0:
		outcome = converge.Unclear(awsapi.ErrIncomplete)
	default:
		arn, reason := ptr.Value(output.Failures[0].Arn), ptr.Value(output.Failures[0].Reason)
		if outcome.Err = fmt.Errorf("ECS did not delete %s: %s", ecsapi.ShortName(arn), reason); strings.Contains(reason, "still in ACTIVE") {
			outcome.Retry = retry.Inconsistent
		}
	}
	outcome.Partial = made
	return outcome
}
