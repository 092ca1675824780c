package ecs

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	awsecs "github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"github.com/ensure/ensure/ecs/internal/awsapi"
	"github.com/ensure/ensure/ecs/internal/ecsapi"
	"github.com/ensure/ensure/internal/diff"
	"github.com/ensure/ensure/internal/errs"
	"github.com/ensure/ensure/internal/ptr"
)

// ServiceStatus says how a service stands. Its JSON holds no secret.
type ServiceStatus struct {
	// Name and ARN identify the service.
	Name string `json:"name"`
	ARN  string `json:"arn"`

	// TaskDefinition is the revision that the service is set to run, as "family:revision".
	TaskDefinition string `json:"taskDefinition,omitempty"`

	// DesiredCount, RunningCount and PendingCount count the tasks of all deployments.
	DesiredCount int `json:"desiredCount"`
	RunningCount int `json:"runningCount"`
	PendingCount int `json:"pendingCount"`

	// Stable means that the primary deployment is complete and runs its tasks, so that a wait would succeed at once.
	// It is false under the CODE_DEPLOY and EXTERNAL controllers, which have no such deployment.
	Stable bool `json:"stable"`

	// Deployments are those that have tasks or are to get them. The first is the primary deployment.
	Deployments []DeploymentStatus `json:"deployments,omitempty"`

	// History has ECS's records of up to 100 deployments from the last 90 days, and Events has
	// the service's latest messages. Both are newest first, and only [InspectService] sets them.
	History []DeploymentRecord `json:"history,omitempty"`
	Events  []ServiceEvent     `json:"events,omitempty"`

	// Warnings says what is left out because the caller may not read it.
	Warnings []string `json:"warnings,omitempty"`

	// Service is the service as ECS returned it. It can hold log options, so it is left out of JSON and should not be printed.
	Service *types.Service `json:"-"`
}

// DeploymentStatus is a deployment that a service still has.
type DeploymentStatus struct {
	_ [0]func()

	// ID is as in [ServiceWait.DeploymentID], and TaskDefinition is "family:revision".
	ID             string `json:"id"`
	TaskDefinition string `json:"taskDefinition"`

	// RolloutState is empty for a service with a Classic Load Balancer.
	RolloutState types.DeploymentRolloutState `json:"rolloutState,omitempty"`

	// RunningCount, PendingCount and FailedTasks count the deployment's own tasks.
	RunningCount int `json:"runningCount"`
	PendingCount int `json:"pendingCount"`
	FailedTasks  int `json:"failedTasks"`

	// CreatedAt is when the deployment began.
	CreatedAt time.Time `json:"createdAt,omitzero"`
}

// DeploymentRecord is ECS's record of a deployment, which ECS calls a service deployment.
type DeploymentRecord struct {
	_ [0]func()

	// ARN identifies the record, and DeploymentID is the [DeploymentStatus.ID] of its deployment.
	ARN          string `json:"arn"`
	DeploymentID string `json:"deploymentID"`

	// TaskDefinition is the revision that was deployed, as "family:revision". It is empty if ECS no longer knows it.
	TaskDefinition string `json:"taskDefinition,omitempty"`

	// Status and Reason say how the deployment stands or ended. Reason names the cause of a rollback.
	Status types.ServiceDeploymentStatus `json:"status"`
	Reason string                        `json:"reason,omitempty"`

	// Stage and HookID are as in [ServiceResult], for a deployment that is not over.
	Stage  types.ServiceDeploymentLifecycleStage `json:"stage,omitempty"`
	HookID string                                `json:"hookID,omitempty"`

	// CreatedAt and FinishedAt are when the deployment began and ended. FinishedAt is zero until then.
	CreatedAt  time.Time `json:"createdAt,omitzero"`
	FinishedAt time.Time `json:"finishedAt,omitzero"`
}

// ServiceEvent is a message from ECS's scheduler.
type ServiceEvent struct {
	_ [0]func()

	// CreatedAt is the time of the event, and Message its text. Secrets of the service's present deployments are masked.
	CreatedAt time.Time `json:"createdAt,omitzero"`
	Message   string    `json:"message"`
}

// InspectService returns a service's status, with its history and its events. A missing service is [ensure.ErrNotFound].
// If the caller may not read the history, or the task definitions whose secrets the events must be
// cleared of, the status lacks that part and has a warning.
func InspectService(ctx context.Context, c *awsecs.Client, cluster, name string) (ServiceStatus, error) {
	var problems errs.Problems
	validateServiceName(&problems, cluster, name)
	return inspect(ctx, c, serviceSubject(cluster, name), &problems, func(ctx context.Context, client *ecsapi.Client) (ServiceStatus, error) {
		live, err := activeService(ctx, client, cluster, name)
		if err != nil {
			return ServiceStatus{}, err
		}
		status := statusOf(live)
		secrets, err := secretsOf(ctx, client, live)
		if err == nil {
			for _, event := range live.Events {
				status.Events = append(status.Events, ServiceEvent{CreatedAt: ptr.Value(event.CreatedAt), Message: awsapi.HideSecrets(ptr.Value(event.Message), secrets)})
			}
		}
		if err := status.warnIfDenied(err, "events are left out; allow ecs:DescribeTaskDefinition"); err != nil {
			return status, err
		}
		status.History, err = readHistory(ctx, client, cluster, live, secrets)
		err = status.warnIfDenied(err, "the history is left out; allow ecs:ListServiceDeployments, ecs:DescribeServiceDeployments and ecs:DescribeServiceRevisions")
		return status, err
	})
}

// ListServices returns the status of each service of a cluster, sorted by name, without history and events.
// It costs a request for each 100 services, and another for each 10. A missing cluster is [ensure.ErrNotFound].
func ListServices(ctx context.Context, c *awsecs.Client, cluster string) ([]ServiceStatus, error) {
	var problems errs.Problems
	name := ecsapi.ClusterName(cluster)
	validateName(&problems, "cluster", name)
	return inspect(ctx, c, subject(ecsapi.ClusterKind, name), &problems, func(ctx context.Context, client *ecsapi.Client) (list []ServiceStatus, _ error) {
		for service, err := range client.Services(ctx, cmp.Or(cluster, name)) {
			if err != nil {
				return nil, err
			}
			if ecsapi.IsActive(&service) {
				list = append(list, statusOf(&service))
			}
		}
		slices.SortFunc(list, func(a, b ServiceStatus) int { return strings.Compare(a.Name, b.Name) })
		return list, nil
	})
}

func (s *ServiceStatus) warnIfDenied(err error, warning string) error {
	if !awsapi.Denied(err) {
		return err
	}
	s.Warnings = append(s.Warnings, warning)
	return nil
}

func statusOf(live *types.Service) ServiceStatus {
	primary := ecsapi.PrimaryDeployment(live)
	status := ServiceStatus{
		Name: ptr.Value(live.ServiceName), ARN: ptr.Value(live.ServiceArn), TaskDefinition: ecsapi.ShortName(taskDefinitionOf(live)),
		DesiredCount: int(live.DesiredCount), RunningCount: int(live.RunningCount), PendingCount: int(live.PendingCount),
		Stable: checkRollsOut(live.DeploymentController) == nil && settled(live, primary), Service: live,
	}
	for _, d := range live.Deployments {
		position := len(status.Deployments)
		if ptr.Value(d.Id) == ptr.Value(primary.Id) {
			position = 0
		}
		status.Deployments = slices.Insert(status.Deployments, position, DeploymentStatus{
			ID: ptr.Value(d.Id), TaskDefinition: ecsapi.ShortName(ptr.Value(d.TaskDefinition)), RolloutState: d.RolloutState,
			RunningCount: int(d.RunningCount), PendingCount: int(d.PendingCount), FailedTasks: int(d.FailedTasks), CreatedAt: ptr.Value(d.CreatedAt),
		})
	}
	return status
}

// secretsOf returns the secret values of a service and of its deployments. On an error it returns those that it has found.
func secretsOf(ctx context.Context, client *ecsapi.Client, live *types.Service) ([]string, error) {
	secrets, arns := diff.Secrets(serviceRules, describedSettings(live)), []string{taskDefinitionOf(live)}
	for _, deployment := range live.Deployments {
		secrets, arns = append(secrets, diff.Secrets(serviceRules, deploymentSettings(deployment))...), append(arns, ptr.Value(deployment.TaskDefinition))
	}
	slices.Sort(arns)
	for _, arn := range withoutEmptyItems(slices.Compact(arns)) {
		definition, err := client.DescribeRevision(ctx, arn)
		if err != nil {
			return secrets, err
		}
		if definition != nil {
			secrets = append(secrets, diff.Secrets(taskDefinitionRules, *definition.TaskDefinition)...)
		}
	}
	return secrets, nil
}

func readHistory(ctx context.Context, client *ecsapi.Client, cluster string, live *types.Service, secrets []string) (records []DeploymentRecord, _ error) {
	const most = 100
	if controller(new(describedSettings(live))) != types.DeploymentControllerTypeEcs {
		return nil, nil
	}
	briefs, err := client.History(ctx, cluster, ptr.Value(live.ServiceName))
	if err != nil {
		return nil, err
	}
	briefs = briefs[:min(len(briefs), most)]
	var arns []string
	for _, brief := range briefs {
		arns = append(arns, ptr.Value(brief.TargetServiceRevisionArn))
	}
	revisions, err := client.ServiceRevisions(ctx, withoutEmptyItems(arns)...)
	if err != nil {
		return nil, err
	}
	for i, brief := range briefs {
		record := DeploymentRecord{
			ARN: ptr.Value(brief.ServiceDeploymentArn), DeploymentID: ecsapi.DeploymentID(brief.TargetServiceRevisionArn),
			TaskDefinition: ecsapi.ShortName(ptr.Value(revisions[arns[i]].TaskDefinition)),
			Status:         brief.Status, Reason: awsapi.HideSecrets(ptr.Value(brief.StatusReason), secrets),
			CreatedAt: ptr.Value(brief.CreatedAt), FinishedAt: ptr.Value(brief.FinishedAt),
		}
		if record.ARN == ptr.Value(live.CurrentServiceDeployment) {
			current, err := client.DescribeRecord(ctx, cluster, record.ARN)
			if err != nil {
				return nil, err
			}
			record.Stage, record.HookID = ptr.Value(current).LifecycleStage, awaitedHook(current)
		}
		records = append(records, record)
	}
	return records, nil
}
