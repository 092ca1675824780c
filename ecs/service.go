package ecs

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"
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
)

// ServiceResult is the outcome of a call on a service. Its own fields are empty
// when there is no such service, as in a dry run that would create it.
type ServiceResult struct {
	ensure.Report

	// ARN identifies the service.
	ARN string `json:"arn,omitempty"`

	// DeploymentID is the ID of the service's primary deployment; give it to [WaitForService].
	// In the result of WaitForService, it is the deployment that the wait followed.
	DeploymentID string `json:"deploymentID,omitempty"`

	// Stage is the lifecycle stage that a wait ended at, if the deployment was not over. HookID is set if
	// a PAUSE hook holds the deployment there; give it to [ContinueDeployment].
	Stage  types.ServiceDeploymentLifecycleStage `json:"stage,omitempty"`
	HookID string                                `json:"hookID,omitempty"`

	// Service is the service as ECS last returned it, which is before any change of tags.
	// It can hold log options, so it is left out of JSON and should not be printed.
	Service *types.Service `json:"-"`
}

func serviceResult(report ensure.Report, service *types.Service) ServiceResult {
	return ServiceResult{
		Report: report, Service: service,
		ARN: ptr.Value(ptr.Value(service).ServiceArn), DeploymentID: ptr.Value(ecsapi.PrimaryDeployment(service).Id),
	}
}

// EnsureService creates a service, or updates the settings that spec gives and that differ. It returns once
// ECS has accepted the change; [WaitForService] waits for the rollout. If a deleted service of the same name is
// still DRAINING, EnsureService waits until it is gone: up to the context's deadline, or else for 10 minutes.
//
// Before any write, and in a dry run too, it checks the service against its task definition:
// an EFS volume on a platform below 1.4.0, for example, is [ensure.ErrInvalid]. A missing cluster
// or task definition is [ensure.ErrNotFound]. A change of launch type, scheduling strategy or role
// is [ensure.ErrImmutable]. A change that belongs to the CODE_DEPLOY or EXTERNAL controller, and any
// change to a service in Express Mode, is [ensure.ErrRefused]. If ECS rolls the update back while the call
// is still retrying another write, the error is [ensure.ErrConflict], and the update is not sent again.
//
// When nothing differs it costs one request, plus one if TaskDefinition names only a family, and one if
// Monitoring or GatewayConnectors is set.
func EnsureService(ctx context.Context, c *awsecs.Client, spec ServiceSpec, opts *ensure.Options) (ServiceResult, error) {
	ctx, client := ecsapi.Open(ctx, c)
	defer client.Close()
	call := serviceCall{client: client, spec: spec, token: rand.Text()}
	report, err := converge.Run(ctx, serviceSubject(spec.Cluster, spec.Name), &call, opts)
	return serviceResult(report, call.latest()), err
}

type serviceCall struct {
	client *ecsapi.Client
	spec   ServiceSpec
	token  string // makes a repeated CreateService harmless

	// definition is the revision to run, if Deploy has chosen it.
	definition *revision
	// mayChooseAgain means that Deploy chooses another revision if this one turns out to be deregistered.
	mayChooseAgain bool
	// describeMove, if set, returns what a move to another revision changes for the tasks, and the Step.Withheld of those changes.
	describeMove func(context.Context) ([]ensure.Change, any, error)

	// The ACTIVE service as last read, and as a write returned it. A read can be stale, so the write's counts for more.
	read, written *types.Service
	// beforeUpdate is the service as it was read before the latest UpdateService.
	beforeUpdate *types.Service

	// What the latest plan found.
	draining      converge.Progress              // the wait for a deleted service of this name, if any
	configuration *types.DeploymentConfiguration // after the plan's steps
	future        *types.Service                 // after the plan's steps, as far as a one-off task takes after it
	satisfied     bool                           // the service has the spec's settings
	deploys       bool                           // the plan starts a deployment
}

const updateService = "UpdateService"

func (s *serviceCall) latest() *types.Service { return cmp.Or(s.written, s.read) }

func (s *serviceCall) Validate(problems *errs.Problems) {
	validateClient(problems, s.client)
	problems.Include("", s.spec.Validate())
}

func (s *serviceCall) Plan(ctx context.Context, past converge.History) (converge.Plan, error) {
	plan, err := s.readService(ctx)
	if err == nil {
		err = s.planWrites(ctx, &plan)
	}
	if _, failed := s.failedUpdate(past); err == nil && failed {
		err = errs.Conflict("the deployment that this call started has failed or was rolled back, so the update is not sent again")
	}
	return plan, err
}

// Settle checks the launch type in a write's response. After a strategy is cleared, ECS shows the launch type no sooner.
func (s *serviceCall) Settle(context.Context, converge.History) converge.Outcome {
	if got := ptr.Value(s.written).LaunchType; got != "" && got != cmp.Or(s.spec.LaunchType, got) {
		return converge.Failed(s.spec.checkImmutable(s.written))
	}
	return converge.Done()
}

// readService reads the service, and returns a plan with no steps yet.
func (s *serviceCall) readService(ctx context.Context) (converge.Plan, error) {
	var plan converge.Plan
	live, err := s.client.DescribeService(ctx, s.spec.Cluster, s.spec.Name)
	s.satisfied, s.deploys, s.draining = false, false, converge.Progress{}
	if err := plan.NoteMissing(err); err != nil {
		return plan, err
	}
	switch s.read = nil; ptr.Value(ptr.Value(live).Status) {
	case ecsapi.Active:
		s.read = live
	case ecsapi.Draining:
		s.draining = converge.Status("a deleted service of this name is still DRAINING")
	}
	return plan, nil
}

// planWrites adds the steps for the service that readService has read.
func (s *serviceCall) planWrites(ctx context.Context, plan *converge.Plan) error {
	live := s.read
	if live == nil {
		if s.spec.MustExist {
			return cmp.Or(plan.Missing, errs.NotFound(ecsapi.ServiceKind, ecsapi.ServiceName(s.spec.Cluster, s.spec.Name),
				"MustExist forbids creating it; check the name, the cluster and the region"))
		}
		err := s.planCreate(ctx, plan)
		*plan = waitFirst(s.draining, *plan)
		return err
	}
	err := s.planUpdate(ctx, plan, live)
	confirmIf(plan.Steps, func() bool { return s.read != nil && ptr.Value(s.read.CreatedAt).Equal(ptr.Value(live.CreatedAt)) })
	return err
}

// failedUpdate reports whether the latest plan would start a deployment again that this call has started before,
// and that has failed or was rolled back since. It returns that deployment, or the zero value if its ID is unknown.
func (s *serviceCall) failedUpdate(past converge.History) (ours types.Deployment, failed bool) {
	if !past.Sent(updateService) || !s.deploys || s.read == nil {
		return ours, false
	}
	primary, replaced := ecsapi.PrimaryDeployment(s.read), ecsapi.PrimaryDeployment(s.beforeUpdate)
	if ours = ecsapi.PrimaryDeployment(s.written); ours.Id == nil {
		// The response was lost, so only what is new since the write can tell.
		ours = failedDeployment(s.read)
		_, failedBefore := deploymentByID(s.beforeUpdate, ptr.Value(ours.Id))
		wasDisplaced := ptr.Value(primary.Id) == ptr.Value(replaced.Id) && rollbackEventSince(s.read, s.beforeUpdate)
		return ours, ours.Id != nil && !failedBefore || rollingBack(primary) && !rollingBack(replaced) || wasDisplaced
	}
	if current, listed := deploymentByID(s.read, *ours.Id); listed {
		ours = current
	} else if predates(s.read, ours) {
		return ours, false
	}
	return ours, ours.RolloutState == types.DeploymentRolloutStateFailed || rolledBackFrom(ours, primary)
}

func (s *serviceCall) planCreate(ctx context.Context, plan *converge.Plan) error {
	want, warnings := s.spec.wantedSettings()
	s.configuration, s.deploys = want.DeploymentConfiguration, true
	plan.Warnings = slices.Concat(warnings, serviceRefusals(s.spec.fixedSettings(), &want, &want).warnings())
	if want.TaskDefinition == nil && controller(&want) != types.DeploymentControllerTypeExternal {
		return cmp.Or(plan.Missing, errs.Invalid("taskDefinition", "is required, since the service does not exist yet"))
	}
	if len(ptr.Value(want.Monitoring).MetricConfigurations) == 0 {
		want.Monitoring = nil // a new service has none to clear
	}
	if s.spec.SchedulingStrategy != types.SchedulingStrategyDaemon {
		want.DesiredCount = narrow(cmp.Or(s.spec.DesiredCount, s.spec.InitialCount, new(1)))
	}
	definition, err := s.resolveDefinition(ctx, &want, "")
	if err := plan.NoteMissing(err); err != nil {
		return err
	}

	s.future = likeSettings(s.spec.LaunchType, want)
	input := s.spec.createInput(&want)
	input.ClientToken = &s.token
	plan.Steps = []converge.Step{{
		Name: "CreateService", Action: ensure.Created, Changes: s.nameNewRevision(ctx, reveal(s.spec.creation(want), nil, s.spec.shownValues(want)), definition),
		Withheld: withheld(serviceRules, settings{}, want),
		Confirm:  func() bool { return s.satisfied }, // otherwise another writer has created the service
		Write: func(ctx context.Context) converge.Outcome {
			s.client.NoteUse(s.spec.Cluster, s.spec.Name, input.TaskDefinition)
			output, outcome := ecsapi.Write(ctx, s.client.CreateService, input, diff.Secrets(serviceRules, want)...)
			return s.keep(ptr.Value(output).Service, outcome)
		},
	}}
	plan.Predict = func(ctx context.Context) { s.predictCreation(ctx, want) }
	if s.spec.clearsStrategy() && s.spec.LaunchType == "" {
		plan.Warnings = append(plan.Warnings, "with no launchType, a service with an empty capacityProviderStrategy gets "+
			"the cluster's default strategy, if there is any, and cannot clear that strategy later")
	}

	var problems errs.Problems
	checkRequired(&problems, checker().CreateService, input)
	s.spec.checkAgainst(&problems, definition, s.spec.LaunchType, &want)
	return problems.Err()
}

func (s *serviceCall) planUpdate(ctx context.Context, plan *converge.Plan, live *types.Service) error {
	if err := s.spec.checkImmutable(live); err != nil {
		return err
	}
	want, warnings := s.spec.wantedSettings()
	current, err := s.liveSettings(ctx, live, &want)
	if err != nil {
		return err
	}
	definition, err := s.resolveDefinition(ctx, &want, taskDefinitionOf(live))
	if err := plan.NoteMissing(err); err != nil {
		return err
	}
	update, err := s.spec.compare(live, current, want)
	if err != nil {
		return err
	}
	plan.Warnings = slices.Concat(warnings, update.warnings)
	update.Changes = reveal(update.Changes, s.spec.shownValues(current), s.spec.shownValues(update.Merged))
	s.future = likeSettings(cmp.Or(update.launchType(live), s.spec.LaunchType), update.Merged)
	s.configuration, s.satisfied, s.deploys = update.Merged.DeploymentConfiguration, len(update.Changes) == 0, startsDeployment(&update.Patch)

	if !s.satisfied {
		if err := checkWritable(live); err != nil {
			return err
		}
		fixed := fixedSettings{LaunchType: update.launchType(live), SchedulingStrategy: live.SchedulingStrategy}
		plan.Warnings = append(plan.Warnings, serviceRefusals(fixed, &update.Patch, &update.Merged).warnings()...)
		if definition == nil && plan.Missing == nil && dependsOnDefinition(&update.Patch) && live.TaskDefinition != nil {
			if definition, err = s.client.DescribeRevision(ctx, *live.TaskDefinition); err != nil {
				return err
			}
		}
		step, err := s.updateStep(ctx, current, update, definition)
		if err != nil {
			return err
		}
		plan.Steps = append(plan.Steps, step)
	}
	tagSteps, err := s.tagSteps(live)
	if plan.Steps = append(plan.Steps, tagSteps...); len(plan.Steps) > 0 {
		plan.Predict = func(ctx context.Context) { s.predictUpdate(ctx, live, update) }
	}
	return err
}

func (s *serviceCall) updateStep(ctx context.Context, current settings, update serviceUpdate, definition *revision) (converge.Step, error) {
	input := update.Patch
	input.Cluster, input.Service = ptr.IfSet(s.spec.Cluster), &s.spec.Name
	input.DeploymentConfiguration = withAlarmNames(input.DeploymentConfiguration)
	step := converge.Step{
		Name: updateService, Action: ensure.Updated, Changes: s.nameNewRevision(ctx, update.Changes, definition),
		Withheld: withheld(serviceRules, current, update.Merged),
		Write: func(ctx context.Context) converge.Outcome {
			s.beforeUpdate = s.read
			s.client.NoteUse(s.spec.Cluster, s.spec.Name, input.TaskDefinition)
			output, outcome := ecsapi.Write(ctx, s.client.UpdateService, &input, diff.Secrets(serviceRules, input)...)
			if input.TaskDefinition == nil && s.definition == nil {
				outcome = refuseIfDeregistered(outcome)
			}
			return s.keep(ptr.Value(output).Service, outcome)
		},
	}
	if input.CapacityProviderStrategy != nil {
		input.ForceNewDeployment, step.Unrepeatable = true, true
		step.Warnings = []string{"changing capacityProviderStrategy forces a new deployment, which replaces every task"}
	}

	var problems errs.Problems
	checkRequired(&problems, checker().UpdateService, &input)
	s.spec.checkAgainst(&problems, definition, update.launchType(s.read), &update.Merged)
	if problems.Err() != nil || input.TaskDefinition == nil || s.describeMove == nil {
		return step, problems.Err()
	}
	content, hidden, err := s.describeMove(ctx)
	step.Changes, step.Withheld = append(content, step.Changes...), []any{step.Withheld, hidden}
	return step, err
}

// keep stores the service that a write returned.
func (s *serviceCall) keep(returned *types.Service, outcome converge.Outcome) converge.Outcome {
	if s.mayChooseAgain {
		outcome = endIfPruned(outcome)
	}
	return awsapi.Keep(&s.written, returned, outcome)
}

func (s *serviceCall) tagSteps(live *types.Service) ([]converge.Step, error) {
	tags, err := mergeTags(live.Tags, s.spec.Tags, s.spec.RemoveTags)
	if err != nil || len(tags.changes) == 0 {
		return nil, err
	}
	if strings.Count(ptr.Value(live.ServiceArn), "/") == 1 {
		return nil, errs.Refused("tags: ECS cannot tag a service whose ARN lacks the cluster's name; migrate the service to the long ARN format first")
	}
	return tags.steps(s.client, live.ServiceArn), checkWritable(live)
}
