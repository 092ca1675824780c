package ecs

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"
	"time"

	awsecs "github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/old/converge"
	"github.com/ensure/ensure/internal/old/fault"
)

// DeploySpec describes a task definition and the service that should run it.
type DeploySpec struct {
	// TaskDefinition is as for [EnsureTaskDefinition].
	TaskDefinition TaskDefinitionSpec

	// Service is as for [EnsureService]. Its own TaskDefinition must be empty, or that family's name.
	Service ServiceSpec

	// NoWait returns once ECS has accepted the change.
	NoWait bool

	// Timeout bounds the wait for the rollout, and again that for a rollback. Zero means the context's
	// deadline, or else 10 minutes plus the service's bake time, traffic steps and PAUSE hooks.
	Timeout time.Duration

	// RollBack returns the service to the revision that it last ran, if the rollout fails or Timeout
	// passes. Its other settings stay as the spec has them. Nothing is rolled back once the context has
	// ended, nor where ECS or another deployment has already taken over. If the revision has been
	// deregistered, the service goes back to a new copy of it.
	RollBack bool
}

// DeployResult is the outcome of [Deploy]. The paths of its changes begin with "taskDefinition.",
// "service." or "rollback.". The first kind compares the spec with the revision that the service runs.
// What does not exist, as in a dry run that would create it, is empty.
type DeployResult struct {
	ensure.Report

	// TaskDefinitionARN and Revision identify the revision of the spec, also after a rollback. If another
	// caller deployed the same content at the same time, it is the revision that the service ended up with.
	TaskDefinitionARN string `json:"taskDefinitionARN,omitempty"`
	Revision          int    `json:"revision,omitempty"`

	// ServiceARN identifies the service.
	ServiceARN string `json:"serviceARN,omitempty"`

	// DeploymentID is the deployment of that revision, for [WaitForService] to follow after NoWait.
	DeploymentID string `json:"deploymentID,omitempty"`

	// RolledBack means that this call has pointed the service at its earlier revision again, and Recovered
	// that the rollout of that has succeeded.
	RolledBack bool `json:"rolledBack,omitempty"`
	Recovered  bool `json:"recovered,omitempty"`

	// TaskDefinition and Service are as ECS last returned them. They hold environment values and log
	// options, so they are left out of JSON and should not be printed.
	TaskDefinition *types.TaskDefinition `json:"-"`
	Service        *types.Service        `json:"-"`
}

// Deploy ensures a task definition, points a service at that revision, and waits for the rollout as
// [WaitForService] does. It checks the two specs against each other, and against the live service,
// before it writes either.
//
// With nothing to change it costs two requests and writes nothing, but still gives the outcome of the
// service's rollout: it waits for one in progress, and is [ensure.ErrRolloutFailed] for one that has failed,
// which RollBack then undoes.
//
// A service under the CODE_DEPLOY or EXTERNAL controller is [ensure.ErrRefused], unless NoWait is set and
// the change is one that ECS makes itself.
func Deploy(ctx context.Context, c *awsecs.Client, spec DeploySpec, opts *ensure.Options) (DeployResult, error) {
	name := "ecs deployment " + clusterName(spec.Service.Cluster) + "/" + spec.Service.Name
	call := deployCall{
		spec:       spec,
		described:  map[string]*revision{},
		dry:        opts != nil && opts.DryRun,
		definition: taskDefinitionCall{client: c, spec: spec.TaskDefinition},
		service:    serviceCall{client: c, spec: spec.Service, token: rand.Text()},
		rollout:    rollout{client: c, cluster: spec.Service.Cluster, name: spec.Service.Name, log: converge.Logger(name, opts)},
	}
	call.service.spec.TaskDefinition = spec.TaskDefinition.Family

	report, err := converge.Run(ctx, name, &call, opts)
	report.Warnings = append(report.Warnings, call.definition.notStored...)
	service := serviceResult(report, call.service.latest())
	if err == nil {
		err = fault.In(name, call.finish(ctx, &report, opts))
	}
	revision := taskDefinitionResult(report, cmp.Or(call.rollout.definition, call.definition.definition))
	return DeployResult{
		Report:            report,
		TaskDefinitionARN: revision.ARN, Revision: revision.Revision, TaskDefinition: revision.TaskDefinition,
		ServiceARN: service.ARN, DeploymentID: cmp.Or(call.rollout.id(), service.DeploymentID), Service: cmp.Or(call.rollout.service, service.Service),
		RolledBack: call.rolledBack, Recovered: call.recovered,
	}, err
}

type deployCall struct {
	spec DeploySpec
	dry  bool

	definition taskDefinitionCall
	service    serviceCall
	rollout    rollout

	definitionPlan        converge.Plan
	registering           bool                 // some plan has called for a new revision
	described             map[string]*revision // by ARN
	before                *types.Service       // as first read
	foreseen              error                // what a dry run can tell of the rollout
	rolledBack, recovered bool
}

func (d *deployCall) Validate(ctx context.Context) error {
	var faults fault.List
	validateClient(&faults, d.service.client)
	d.spec.TaskDefinition.validate(ctx, &faults)
	d.spec.Service.validate(ctx, &faults)
	faults.Duration("timeout", d.spec.Timeout)

	own := revisionRef{d.spec.TaskDefinition.Family, d.spec.TaskDefinition.Revision}
	if given, ok := parseRevisionRef(d.spec.Service.TaskDefinition); ok && given != own && given != (revisionRef{family: own.family}) {
		faults.Addf("the service's taskDefinition is %s, but it is to run the spec's revision of %s; leave it empty", given, own.family)
	}
	if d.spec.NoWait && (d.spec.RollBack || d.spec.Timeout != 0) {
		faults.Addf("RollBack and Timeout need the wait that NoWait skips")
	}
	return faults.Err(ensure.ErrInvalid)
}

// The paths of a deployment's changes begin with these.
const (
	definitionPrefix = "taskDefinition."
	servicePrefix    = "service."
)

func (d *deployCall) Plan(ctx context.Context) (converge.Plan, error) {
	plan, err := d.planService(ctx)
	if plan, err = d.service.history.review(plan, err); err != nil {
		return plan, err
	}
	d.before = cmp.Or(d.before, d.service.read)
	if err := d.checkWait(ctx, &plan); err != nil {
		return plan, err
	}

	definitionSteps, serviceSteps := under(definitionPrefix, d.definitionPlan.Steps), under(servicePrefix, plan.Steps)
	if err := d.showContent(ctx, definitionSteps, serviceSteps); err != nil {
		return plan, d.service.history.readFailure(err)
	}
	for i := range definitionSteps {
		definitionSteps[i].Action = ensure.Updated // only a new service makes a new deployment
	}
	awaitsRevision := d.definition.definition == nil
	for i, step := range serviceSteps {
		serviceSteps[i].Write = d.forgetIfGone(step.Write)
		if awaitsRevision {
			serviceSteps[i].Write = func(context.Context) error { return converge.ErrPostponed }
		}
		// The number is unknown to a dry run, whose changes are to be the real ones.
		if at := slices.IndexFunc(step.Changes, movesService); at >= 0 && d.registering {
			step.Changes[at].After = d.unregistered()
		}
	}
	if awaitsRevision {
		plan.Remaining = func() string { return "the revision is registered, and the service is next" }
	}
	plan.Steps, plan.Warnings = slices.Concat(definitionSteps, serviceSteps), slices.Concat(d.definitionPlan.Warnings, plan.Warnings)
	return plan, nil
}

// planService chooses the revision, which leaves its own writes in definitionPlan, and plans the service to run it.
func (d *deployCall) planService(ctx context.Context) (plan converge.Plan, err error) {
	// With ReuseOlder the service is read first, as its revision may save a search through the family.
	if !d.reusesOlder() {
		if err := d.planDefinition(ctx); err != nil {
			return plan, err
		}
	}
	if plan, err = d.service.look(ctx); err != nil {
		return plan, err
	}
	if err := d.preferRunning(ctx, d.service.read); err != nil {
		return plan, err
	}
	if d.reusesOlder() {
		if err := d.planDefinition(ctx); err != nil {
			return plan, err
		}
	}
	planned := d.spec.TaskDefinition.definition()
	planned.TaskDefinitionArn = new(d.unregistered())
	d.service.definition = &revision{TaskDefinition: cmp.Or(d.definition.definition, &planned)}
	err = d.service.planWrites(ctx, &plan)
	return plan, err
}

func movesService(change ensure.Change) bool { return change.Path == servicePrefix+"taskDefinition" }

func (d *deployCall) unregistered() string { return d.spec.TaskDefinition.Family + " (new revision)" }

// under returns copies of the steps, with their names and paths behind a prefix.
func under(prefix string, steps []converge.Step) []converge.Step {
	steps = slices.Clone(steps)
	for i := range steps {
		steps[i].Name, steps[i].Changes = prefix+steps[i].Name, prefixed(prefix, steps[i].Changes)
	}
	return steps
}

func prefixed(prefix string, changes []ensure.Change) []ensure.Change {
	changes = slices.Clone(changes)
	for i := range changes {
		changes[i].Path = prefix + changes[i].Path
	}
	return changes
}
