package ecs

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"strings"

	awsecs "github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/converge"
	"github.com/ensure/ensure/internal/fault"
	"github.com/ensure/ensure/internal/retry"
)

// ServiceResult is the outcome of [EnsureService] or [RemoveService]. Its own fields are empty
// when there is no such service, as in a dry run that would create one.
type ServiceResult struct {
	ensure.Report

	// ARN identifies the service.
	ARN string `json:"arn,omitempty"`

	// Service is the service as ECS last returned it, which is before any change of tags.
	// It can hold log options, so it is left out of JSON and should not be printed.
	Service *types.Service `json:"-"`
}

func serviceResult(report ensure.Report, service *types.Service) ServiceResult {
	return ServiceResult{Report: report, ARN: deref(deref(service).ServiceArn), Service: service}
}

func serviceResource(cluster, name string) string {
	return "ecs service " + clusterName(cluster) + "/" + name
}

// EnsureService creates a service, or updates those of its settings that spec gives and that
// differ. It returns once ECS has accepted the change, and does not wait for tasks to start.
// If a deleted service of that name is still DRAINING, it waits for that to end: until the
// context's deadline, or else for 10 minutes.
//
// Before any write, and in a dry run too, it checks the service against its task definition:
// an EFS volume on a platform below 1.4.0, for example, is [ensure.ErrInvalid]. A missing cluster
// or task definition is [ensure.ErrNotFound], a change of launch type, scheduling strategy or role
// is [ensure.ErrImmutable], and a change that belongs to the CODE_DEPLOY or EXTERNAL controller is
// [ensure.ErrRefused].
//
// When nothing differs it costs one request, plus one to resolve a bare family, and one if
// Monitoring or GatewayConnectors is set.
func EnsureService(ctx context.Context, c *awsecs.Client, spec ServiceSpec, opts *ensure.Options) (ServiceResult, error) {
	call := serviceCall{client: c, spec: spec, token: rand.Text()}
	report, err := converge.Run(ctx, serviceResource(spec.Cluster, spec.Name), &call, opts)
	if got := deref(call.service).LaunchType; err == nil && got != "" && spec.LaunchType != "" && got != spec.LaunchType {
		// Clearing a strategy reveals the service's first launch type only afterwards.
		err = fault.In(report.Resource, spec.checkImmutable(call.service))
	}
	return serviceResult(report, call.service), err
}

type serviceCall struct {
	client *awsecs.Client
	spec   ServiceSpec
	token  string // makes a repeated CreateService harmless

	service *types.Service
}

func (s *serviceCall) Validate(context.Context) error {
	var faults fault.List
	validateClient(&faults, s.client)
	s.spec.validate(&faults)
	return faults.Err(ensure.ErrInvalid)
}

func (s *serviceCall) Plan(ctx context.Context) (converge.Plan, error) {
	live, err := describeService(ctx, s.client, s.spec.Cluster, s.spec.Name)
	if err != nil && !errors.Is(err, ensure.ErrNotFound) {
		return converge.Plan{}, err
	}
	noCluster, status := err, deref(deref(live).Status)
	if status == statusActive {
		s.service = live
		return s.planUpdate(ctx, live)
	}

	s.service = nil
	if noCluster != nil && s.spec.TaskDefinition == "" {
		return converge.Plan{}, noCluster // the spec is for a service that should be there already
	}
	plan, err := s.planCreate(ctx, status == statusDraining)
	if err != nil && !errors.Is(err, ensure.ErrNotFound) {
		return plan, err
	}
	return plan, cmp.Or(noCluster, err)
}

func (s *serviceCall) planCreate(ctx context.Context, draining bool) (converge.Plan, error) {
	want := s.spec.settings()
	if want.TaskDefinition == nil && controller(&want) != types.DeploymentControllerTypeExternal {
		return converge.Plan{}, fault.New(ensure.ErrInvalid, "the service does not exist, and taskDefinition is required to create it")
	}
	if s.spec.SchedulingStrategy != types.SchedulingStrategyDaemon {
		want.DesiredCount = narrow(cmp.Or(s.spec.DesiredCount, s.spec.InitialCount, new(1)))
	}
	definition, missing := s.resolveDefinition(ctx, &want, "")
	if missing != nil && !errors.Is(missing, ensure.ErrNotFound) {
		return converge.Plan{}, missing
	}

	input := s.spec.createInput(&want)
	input.ClientToken = &s.token
	var faults fault.List
	checkRequired(ctx, &faults, checker().CreateService, input)
	s.spec.checkAgainst(&faults, definition, &want)
	if err := faults.Err(ensure.ErrInvalid); err != nil {
		return converge.Plan{}, err
	}

	step := converge.Step{
		Name: "CreateService", Action: ensure.Created, Changes: s.spec.creation(want),
		Write: func(ctx context.Context) error {
			output, err := write(ctx, s.client.CreateService, input, settingsSecrets(&want)...)
			return keepReply(&s.service, deref(output).Service, err)
		},
	}
	if draining {
		const waiting = "a deleted service of this name is still DRAINING"
		step.Warnings = []string{waiting + "; creation waits for that to end"}
		step.Write = func(context.Context) error { return retry.Because(retry.Wait, errors.New(waiting)) }
	}
	return converge.Plan{Steps: []converge.Step{step}}, missing
}

func (s *serviceCall) planUpdate(ctx context.Context, live *types.Service) (converge.Plan, error) {
	if err := s.spec.checkImmutable(live); err != nil {
		return converge.Plan{}, err
	}
	want := s.spec.settings()
	current, err := liveSettings(ctx, s.client, live, want.Monitoring != nil || want.GatewayConnectors != nil)
	if err != nil {
		return converge.Plan{}, err
	}
	definition, missing := s.resolveDefinition(ctx, &want, deref(live.TaskDefinition))
	if missing != nil && !errors.Is(missing, ensure.ErrNotFound) {
		return converge.Plan{}, missing
	}
	update, err := s.spec.compare(live, current, want)
	if err != nil {
		return converge.Plan{}, err
	}

	plan := converge.Plan{Warnings: update.warnings}
	if len(update.Changes) > 0 {
		if definition == nil && missing == nil && dependsOnDefinition(&update.Patch) && live.TaskDefinition != nil {
			if definition, err = describeRevision(ctx, s.client, *live.TaskDefinition); err != nil {
				return converge.Plan{}, err
			}
		}
		step, err := s.updateStep(ctx, update, definition)
		if err != nil {
			return converge.Plan{}, err
		}
		plan.Steps = append(plan.Steps, step)
	}
	tagSteps, err := s.tagSteps(live)
	if err != nil {
		return converge.Plan{}, err
	}
	plan.Steps = append(plan.Steps, tagSteps...)
	return plan, missing
}

func (s *serviceCall) updateStep(ctx context.Context, update serviceUpdate, definition *revision) (converge.Step, error) {
	input := update.Patch
	input.Cluster, input.Service = optional(s.spec.Cluster), &s.spec.Name
	input.DeploymentConfiguration = withAlarmNames(input.DeploymentConfiguration)
	var faults fault.List
	checkRequired(ctx, &faults, checker().UpdateService, &input)
	s.spec.checkAgainst(&faults, definition, &update.Merged)

	step := converge.Step{
		Name: "UpdateService", Action: ensure.Updated, Changes: update.Changes,
		Write: func(ctx context.Context) error {
			output, err := write(ctx, s.client.UpdateService, &input, settingsSecrets(&input)...)
			return keepReply(&s.service, deref(output).Service, err)
		},
	}
	if input.CapacityProviderStrategy != nil {
		input.ForceNewDeployment, step.Unrepeatable = true, true
		step.Warnings = []string{"changing capacityProviderStrategy forces a new deployment, which replaces every task"}
	}
	return step, faults.Err(ensure.ErrInvalid)
}

func (s *serviceCall) tagSteps(live *types.Service) ([]converge.Step, error) {
	tags, err := mergeTags(live.Tags, s.spec.Tags, s.spec.RemoveTags)
	if err != nil {
		return nil, err
	}
	if len(tags.changes) > 0 && strings.Count(deref(live.ServiceArn), "/") == 1 {
		return nil, fault.New(ensure.ErrRefused,
			"tags: ECS cannot tag a service whose ARN lacks the cluster's name; migrate it to the long ARN format first")
	}
	return tags.steps(s.client, live.ServiceArn), nil
}

// resolveDefinition replaces want's task definition with its ARN, so that the revision in the diff
// is the one that is sent. It asks ECS, and returns the answer, unless want names running.
func (s *serviceCall) resolveDefinition(ctx context.Context, want *settings, running string) (*revision, error) {
	name := deref(want.TaskDefinition)
	ref, _ := parseRevisionRef(name)
	if name == "" || ref.revision != 0 && sameName(name, running) {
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
