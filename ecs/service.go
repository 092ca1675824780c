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
	"github.com/ensure/ensure/internal/diff"
	"github.com/ensure/ensure/internal/old/converge"
	"github.com/ensure/ensure/internal/old/fault"
	"github.com/ensure/ensure/internal/ptr"
)

// ServiceResult is the outcome of a call on a service. Its own fields are empty
// when there is no such service, as in a dry run that would create one.
type ServiceResult struct {
	ensure.Report

	// ARN identifies the service.
	ARN string `json:"arn,omitempty"`

	// DeploymentID is the ID of the primary deployment, for [WaitForService] to follow. WaitForService
	// returns the deployment that it followed.
	DeploymentID string `json:"deploymentID,omitempty"`

	// Service is the service as ECS last returned it, which is before any change of tags.
	// It can hold log options, so it is left out of JSON and should not be printed.
	Service *types.Service `json:"-"`
}

func serviceResult(report ensure.Report, service *types.Service) ServiceResult {
	result := ServiceResult{Report: report, Service: service}
	if service != nil {
		result.ARN, result.DeploymentID = ptr.Value(service.ServiceArn), ptr.Value(primaryDeployment(service).Id)
	}
	return result
}

func serviceResource(cluster, name string) string {
	return "ecs service " + clusterName(cluster) + "/" + name
}

// EnsureService creates a service, or updates those of its settings that spec gives and that
// differ. It returns once ECS has accepted the change, and leaves the rollout to [WaitForService].
// If a deleted service of that name is still DRAINING, it waits for that to end: until the
// context's deadline, or else for 10 minutes.
//
// Before any write, and in a dry run too, it checks the service against its task definition:
// an EFS volume on a platform below 1.4.0, for example, is [ensure.ErrInvalid]. A missing cluster
// or task definition is [ensure.ErrNotFound], a change of launch type, scheduling strategy or role
// is [ensure.ErrImmutable], and a change that belongs to the CODE_DEPLOY or EXTERNAL controller, like any
// change to a service in Express Mode, is [ensure.ErrRefused].
//
// When nothing differs it costs one request, plus one to resolve a bare family, and one if
// Monitoring or GatewayConnectors is set.
func EnsureService(ctx context.Context, c *awsecs.Client, spec ServiceSpec, opts *ensure.Options) (ServiceResult, error) {
	call := serviceCall{client: c, spec: spec, token: rand.Text()}
	report, err := converge.Run(ctx, serviceResource(spec.Cluster, spec.Name), &call, opts)
	if err == nil {
		err = fault.In(report.Resource, call.checkLaunchType())
	}
	return serviceResult(report, call.latest()), err
}

type serviceCall struct {
	client *awsecs.Client
	spec   ServiceSpec
	token  string // makes a repeated CreateService harmless

	// definition, if set, is the revision to run, and saves asking ECS for it.
	definition *revision

	// The ACTIVE service as last read, and as a write returned it, which no stale read outranks.
	read, written *types.Service

	history history

	// What the latest plan found.
	configuration *types.DeploymentConfiguration // once its steps are written
	satisfied     bool                           // the service's settings are the spec's
}

func (s *serviceCall) latest() *types.Service { return cmp.Or(s.written, s.read) }

// checkLaunchType looks at a write's reply, as clearing a strategy reveals the service's first launch type only then.
func (s *serviceCall) checkLaunchType() error {
	if got := ptr.Value(s.written).LaunchType; got != "" && got != cmp.Or(s.spec.LaunchType, got) {
		return s.spec.checkImmutable(s.written)
	}
	return nil
}

func (s *serviceCall) Validate(ctx context.Context) error {
	var faults fault.List
	validateClient(&faults, s.client)
	s.spec.validate(ctx, &faults)
	return faults.Err(ensure.ErrInvalid)
}

func (s *serviceCall) Plan(ctx context.Context) (converge.Plan, error) {
	plan, err := s.look(ctx)
	if err == nil {
		err = s.planWrites(ctx, &plan)
	}
	return s.history.review(plan, err)
}

// look reads the service, and returns a plan with no steps yet.
func (s *serviceCall) look(ctx context.Context) (converge.Plan, error) {
	var plan converge.Plan
	live, err := describeService(ctx, s.client, s.spec.Cluster, s.spec.Name)
	if err := plan.Note(err); err != nil {
		return plan, err
	}
	s.read, s.satisfied = nil, false
	switch ptr.Value(ptr.Value(live).Status) {
	case statusActive:
		s.read = live
	case statusDraining:
		plan.WaitFor = "a deleted service of this name is still DRAINING"
	}
	return plan, nil
}

func (s *serviceCall) planWrites(ctx context.Context, plan *converge.Plan) error {
	live := s.read
	if live == nil {
		return s.planCreate(ctx, plan)
	}
	err := s.planUpdate(ctx, plan, live)
	confirmIf(plan.Steps, func() bool { return s.read != nil && ptr.Value(s.read.CreatedAt).Equal(ptr.Value(live.CreatedAt)) })
	return err
}

func (s *serviceCall) planCreate(ctx context.Context, plan *converge.Plan) error {
	want, warnings := s.spec.wantedSettings()
	s.configuration = want.DeploymentConfiguration
	plan.Warnings = slices.Concat(warnings, serviceRefusals(s.spec.fixedSettings(), &want, &want).warnings())
	if want.TaskDefinition == nil && controller(&want) != types.DeploymentControllerTypeExternal {
		return cmp.Or(plan.Missing, fault.New(ensure.ErrInvalid, "the service does not exist, and taskDefinition is required to create it"))
	}
	if len(ptr.Value(want.Monitoring).MetricConfigurations) == 0 {
		want.Monitoring = nil // a new service has none to clear
	}
	if s.spec.SchedulingStrategy != types.SchedulingStrategyDaemon {
		want.DesiredCount = narrow(cmp.Or(s.spec.DesiredCount, s.spec.InitialCount, new(1)))
	}
	definition, err := s.resolveDefinition(ctx, &want, "")
	if err := plan.Note(err); err != nil {
		return err
	}

	input := s.spec.createInput(&want)
	input.ClientToken = &s.token
	plan.Steps = append(plan.Steps, converge.Step{
		Name: "CreateService", Action: ensure.Created, Changes: s.spec.creation(want),
		Confirm: func() bool { return s.satisfied }, // otherwise another writer has created it
		Write: func(ctx context.Context) error {
			output, err := write(ctx, s.client.CreateService, input, diff.Secrets(serviceRules, want)...)
			return keepReply(&s.written, ptr.Value(output).Service, err)
		},
	})
	if s.spec.clearsStrategy() && s.spec.LaunchType == "" {
		plan.Warnings = append(plan.Warnings, "with no launchType, an empty capacityProviderStrategy gets "+
			"the cluster's default if it has one, and that cannot be cleared later")
	}

	var faults fault.List
	checkRequired(ctx, &faults, checker().CreateService, input)
	s.spec.checkAgainst(&faults, definition, s.spec.LaunchType, &want)
	return faults.Err(ensure.ErrInvalid)
}

func (s *serviceCall) planUpdate(ctx context.Context, plan *converge.Plan, live *types.Service) error {
	if err := s.spec.checkImmutable(live); err != nil {
		return err
	}
	want, warnings := s.spec.wantedSettings()
	current, err := liveSettings(ctx, s.client, live, needsRevision(&want))
	if err != nil {
		return err
	}
	definition, err := s.resolveDefinition(ctx, &want, taskDefinitionOf(live))
	if err := plan.Note(err); err != nil {
		return err
	}
	update, err := s.spec.compare(live, current, want)
	if err != nil {
		return err
	}
	plan.Warnings = slices.Concat(warnings, update.warnings)
	s.configuration, s.satisfied = update.Merged.DeploymentConfiguration, len(update.Changes) == 0

	if !s.satisfied {
		if err := checkWritable(live); err != nil {
			return err
		}
		fixed := fixedSettings{LaunchType: update.launchType(live), SchedulingStrategy: live.SchedulingStrategy}
		plan.Warnings = append(plan.Warnings, serviceRefusals(fixed, &update.Patch, &update.Merged).warnings()...)
		if definition == nil && plan.Missing == nil && dependsOnDefinition(&update.Patch) && live.TaskDefinition != nil {
			if definition, err = describeRevision(ctx, s.client, *live.TaskDefinition); err != nil {
				return err
			}
		}
		step, err := s.updateStep(ctx, update, definition)
		if err != nil {
			return err
		}
		plan.Steps = append(plan.Steps, step)
	}
	tagSteps, err := s.tagSteps(live)
	plan.Steps = append(plan.Steps, tagSteps...)
	return err
}

func (s *serviceCall) updateStep(ctx context.Context, update serviceUpdate, definition *revision) (converge.Step, error) {
	input := update.Patch
	input.Cluster, input.Service = ptr.IfSet(s.spec.Cluster), &s.spec.Name
	input.DeploymentConfiguration = withAlarmNames(input.DeploymentConfiguration)
	step := converge.Step{
		Name: "UpdateService", Action: ensure.Updated, Changes: update.Changes,
		Write: func(ctx context.Context) error {
			output, err := write(ctx, s.client.UpdateService, &input, diff.Secrets(serviceRules, input)...)
			if input.TaskDefinition == nil && s.definition == nil {
				err = refuseIfDeregistered(err)
			}
			return keepReply(&s.written, ptr.Value(output).Service, err)
		},
	}
	if input.CapacityProviderStrategy != nil {
		input.ForceNewDeployment, step.Unrepeatable = true, true
		step.Warnings = []string{"changing capacityProviderStrategy forces a new deployment, which replaces every task"}
	}

	var faults fault.List
	checkRequired(ctx, &faults, checker().UpdateService, &input)
	s.spec.checkAgainst(&faults, definition, update.launchType(s.read), &update.Merged)
	return step, faults.Err(ensure.ErrInvalid)
}

func (s *serviceCall) tagSteps(live *types.Service) ([]converge.Step, error) {
	tags, err := mergeTags(live.Tags, s.spec.Tags, s.spec.RemoveTags)
	if err != nil || len(tags.changes) == 0 {
		return nil, err
	}
	if strings.Count(ptr.Value(live.ServiceArn), "/") == 1 {
		return nil, fault.New(ensure.ErrRefused,
			"tags: ECS cannot tag a service whose ARN lacks the cluster's name; migrate it to the long ARN format first")
	}
	return tags.steps(s.client, live.ServiceArn), checkWritable(live)
}

// resolveDefinition replaces want's task definition with its ARN, so that the revision in the diff
// is the one that is sent. It asks ECS, and returns the answer, unless want names running.
func (s *serviceCall) resolveDefinition(ctx context.Context, want *settings, running string) (*revision, error) {
	if s.definition != nil {
		want.TaskDefinition = s.definition.TaskDefinitionArn
		return s.definition, nil
	}
	name := ptr.Value(want.TaskDefinition)
	ref, _ := parseRevisionRef(name)
	if name == "" || name == running || ref.revision != 0 && sameName(name, running) {
		return nil, nil
	}
	describe := describeRevision
	if ref.revision == 0 {
		describe = newestActive
	}
	definition, err := describe(ctx, s.client, name)
	switch {
	case err != nil:
		return nil, err
	case definition == nil:
		return nil, fault.New(ensure.ErrNotFound, "task definition %s; register it first, with EnsureTaskDefinition", ref)
	case !definition.active():
		return nil, fault.New(ensure.ErrRefused, "task definition %s is %s, and only an ACTIVE one can be deployed", ref, definition.Status)
	}
	want.TaskDefinition = definition.TaskDefinitionArn
	return definition, nil
}
