package ecs

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"strings"

	awsecs "github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"
	"golang.org/x/time/rate"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/old/converge"
	"github.com/ensure/ensure/internal/old/fault"
	"github.com/ensure/ensure/internal/old/retry"
	"github.com/ensure/ensure/internal/ptr"
)

// PruneSpec says which revisions of a family to keep.
type PruneSpec struct {
	_ [0]func()

	// Family is required.
	Family string

	// Keep is how many of the newest ACTIVE revisions stay. It must be 1 or more.
	Keep int

	// Delete also deletes the deregistered revisions that nothing uses, for good, whoever deregistered them.
	Delete bool
}

// PruneResult is the outcome of [PruneTaskDefinitions]. Its changes list each revision that went.
type PruneResult struct {
	ensure.Report

	// InUse are the revisions that stay only because something uses them, oldest first.
	InUse []int `json:"inUse,omitempty"`
}

// PruneTaskDefinitions deregisters the old revisions of a family. It spares any that a service, a
// deployment, a task set or a task that has not stopped uses, in any cluster of the client's region,
// and looks again right before each batch of ten. It cannot see a revision that something outside ECS
// will start later, such as a schedule.
//
// ECS allows about one deregistration a second, so a long history takes a while. Only the context limits
// that; the oldest go first, and a call that is interrupted can be repeated.
func PruneTaskDefinitions(ctx context.Context, c *awsecs.Client, spec PruneSpec, opts *ensure.Options) (PruneResult, error) {
	name := "ecs task definitions " + spec.Family
	call := pruneCall{
		client: c, spec: spec, log: converge.Logger(name, opts), deregistered: map[int]bool{}, deleted: map[int]bool{},
		// Registrations share the first budget, so half of its burst is left for them.
		deregistrations: rate.NewLimiter(1, pruneBatch), deletions: rate.NewLimiter(1, 5),
	}
	report, err := converge.Run(ctx, name, &call, opts)
	if len(call.partial) > 0 {
		report.Action, report.Changes = ensure.Removed, append(report.Changes, call.partial...)
	}
	result := PruneResult{Report: report}
	for _, number := range call.candidates {
		switch {
		case !call.usage.used[number]:
		case call.deregistered[number]:
			result.Warnings = append(result.Warnings, fmt.Sprintf(
				"revision %d came into use just as it was deregistered; what uses it keeps running, but nothing can be moved to it", number))
		case !call.deleted[number]:
			result.InUse = append(result.InUse, number)
		}
	}
	return result, err
}

// pruneBatch is how many revisions go after one look at what is in use, and the most that DeleteTaskDefinitions takes.
const pruneBatch = 10

type pruneCall struct {
	client *awsecs.Client
	spec   PruneSpec
	log    *slog.Logger

	deregistrations, deletions *rate.Limiter

	active, inactive      []int // as last listed
	candidates            []int // all that any plan would have pruned if nothing used them, oldest first
	usage                 usage
	written               bool            // since usage was scanned
	deregistered, deleted map[int]bool    // by this call; a stale list may still show them
	partial               []ensure.Change // of the deletions that ECS made only in part
}

func (p *pruneCall) Validate(context.Context) error {
	var faults fault.List
	validateClient(&faults, p.client)
	validateName(&faults, "family", p.spec.Family)
	if p.spec.Keep < 1 {
		faults.Addf("keep: %d must be 1 or more; RemoveTaskDefinition removes the last revision", p.spec.Keep)
	}
	return faults.Err(ensure.ErrInvalid)
}

func (p *pruneCall) Plan(ctx context.Context) (converge.Plan, error) {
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
	used := func(number int) bool { return p.usage.used[number] }
	p.candidates = slices.Compact(slices.Sorted(slices.Values(slices.Concat(p.candidates, all))))

	for numbers := range slices.Chunk(slices.DeleteFunc(old, used), pruneBatch) {
		turn := &batchTurn{pace: p.deregistrations, requests: len(numbers)}
		for _, number := range numbers {
			plan.Steps = append(plan.Steps, p.deregistration(number, turn))
		}
	}
	if p.spec.Delete {
		for numbers := range slices.Chunk(slices.DeleteFunc(all, func(n int) bool { return used(n) || p.deleted[n] }), pruneBatch) {
			plan.Steps = append(plan.Steps, p.deletion(numbers))
		}
	}
	p.log.InfoContext(ctx, "planned", "requests", len(plan.Steps), "candidates", len(all))
	return plan, nil
}

func (p *pruneCall) listCandidates(ctx context.Context) (err error) {
	if p.active, err = p.list(ctx, types.TaskDefinitionStatusActive); err == nil && p.spec.Delete {
		p.inactive, err = p.list(ctx, types.TaskDefinitionStatusInactive)
	}
	return err
}

// list returns the numbers of one status, oldest first.
func (p *pruneCall) list(ctx context.Context, status types.TaskDefinitionStatus) ([]int, error) {
	send := func(input *awsecs.ListTaskDefinitionsInput) (*awsecs.ListTaskDefinitionsOutput, error) {
		return readPatiently(ctx, p.log, p.client.ListTaskDefinitions, input)
	}
	var numbers []int
	for page, err := range revisionPages(awsecs.ListTaskDefinitionsInput{FamilyPrefix: &p.spec.Family, Status: status}, send) {
		if err != nil {
			return nil, err
		}
		numbers = append(numbers, page...)
	}
	slices.Sort(numbers)
	return slices.Compact(numbers), nil
}

func revisionPath(number int) string { return "revisions[" + strconv.Itoa(number) + "]" }

func (p *pruneCall) deregistration(number int, turn *batchTurn) converge.Step {
	ref, change := revisionRef{p.spec.Family, number}.String(), deactivation()
	change.Path = revisionPath(number) + "." + change.Path
	step := converge.Step{Name: "DeregisterTaskDefinition " + ref, Action: ensure.Removed, Changes: []ensure.Change{change}}
	// A revision also drops out of the plan when it comes into use.
	step.Confirm = func() bool {
		p.deregistered[number] = !slices.Contains(p.active, number)
		return p.deregistered[number]
	}
	step.Write = func(ctx context.Context) error {
		return p.send(ctx, turn, []int{number}, func() error {
			output, err := write(ctx, p.client.DeregisterTaskDefinition, &awsecs.DeregisterTaskDefinitionInput{TaskDefinition: &ref})
			err = keepReply(new(*types.TaskDefinition), ptr.Value(output).TaskDefinition, err)
			p.deregistered[number] = err == nil
			return err
		})
	}
	return step
}

func (p *pruneCall) deletion(numbers []int) converge.Step {
	step := converge.Step{Name: fmt.Sprint("DeleteTaskDefinitions ", numbers), Action: ensure.Removed}
	input := new(awsecs.DeleteTaskDefinitionsInput)
	for _, number := range numbers {
		step.Changes = append(step.Changes, ensure.Change{Path: revisionPath(number), Action: ensure.Removed})
		input.TaskDefinitions = append(input.TaskDefinitions, revisionRef{p.spec.Family, number}.String())
	}
	step.Confirm = func() bool {
		return !slices.ContainsFunc(numbers, func(n int) bool { return slices.Contains(p.active, n) || slices.Contains(p.inactive, n) })
	}
	step.Write = func(ctx context.Context) error {
		return p.send(ctx, &batchTurn{pace: p.deletions, requests: 1}, numbers, func() error {
			output, err := write(ctx, p.client.DeleteTaskDefinitions, input)
			if err != nil {
				return err
			}
			return p.recordDeletion(output, len(numbers))
		})
	}
	return step
}

// recordDeletion allows for ECS refusing some revisions of a request that succeeds.
func (p *pruneCall) recordDeletion(output *awsecs.DeleteTaskDefinitionsOutput, asked int) error {
	whole := len(output.TaskDefinitions) == asked
	for _, definition := range output.TaskDefinitions {
		number := int(definition.Revision)
		if p.deleted[number] = true; !whole {
			p.partial = append(p.partial, ensure.Change{Path: revisionPath(number), Action: ensure.Removed})
		}
	}
	if whole {
		return nil
	}
	if len(output.Failures) == 0 {
		return converge.Unclear(errEmptyReply)
	}
	failure := output.Failures[0]
	err := fmt.Errorf("ECS did not delete %s: %s", shortName(ptr.Value(failure.Arn)), ptr.Value(failure.Reason))
	if strings.Contains(ptr.Value(failure.Reason), "still in ACTIVE") {
		return retry.Because(retry.Lag, err)
	}
	return err
}
