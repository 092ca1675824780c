package ecs

import (
	"context"

	awsecs "github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/ecs/internal/awsapi"
	"github.com/ensure/ensure/ecs/internal/ecsapi"
	"github.com/ensure/ensure/internal/converge"
	"github.com/ensure/ensure/internal/diff"
	"github.com/ensure/ensure/internal/ptr"
)

// This file rolls a deployment in progress back through ECS's own call.

// planStop lists all that ECS restores, by comparing the two service revisions and their task definitions.
func (u *serviceRollbackCall) planStop(ctx context.Context) (plan converge.Plan, _ error) {
	arn := ptr.Value(u.stopped.TargetServiceRevision.Arn)
	revisions, err := u.client.ServiceRevisions(ctx, arn)
	if _, shown := revisions[arn]; err == nil && !shown {
		err = awsapi.ErrIncomplete
	}
	if err != nil {
		return plan, err
	}
	from, to := revisionSettings(revisions[arn]), revisionSettings(u.target.serviceRevision)
	step := converge.Step{
		Name: "StopServiceDeployment", Action: ensure.Updated, Write: u.stop, Withheld: withheld(serviceRules, from, to),
		Confirm: func() bool { return wasRolledBack(u.stopped) },
	}
	left, err := u.client.DescribeRevision(ctx, ptr.Value(from.TaskDefinition))
	if err != nil {
		return plan, err
	}
	if left != nil {
		for _, change := range compareTaskDefinitions(*left.TaskDefinition, *u.target.definition.TaskDefinition).Changes {
			change.Path = contentPath + change.Path
			step.Changes = append(step.Changes, change)
		}
	}
	step.Changes = append(step.Changes, diff.Compare(serviceRules, from, to).Changes...)
	step.Changes = append(step.Changes, ensure.Change{Path: "deployment", Action: ensure.Updated, Before: "in progress", After: "rolled back"})

	return converge.Plan{Steps: []converge.Step{step}, Predict: func(ctx context.Context) {
		restored := diff.Fill(serviceRules, describedSettings(u.service), to)
		future := ecsapi.PlannedService{Service: afterDeployment(withSettings(*u.service, restored), restored), RollsOut: true}
		u.client.PlanService(ctx, u.spec.Cluster, u.spec.Name, true, future)
	}}, nil
}

// revisionSettings returns the settings that a service revision holds.
func revisionSettings(r types.ServiceRevision) settings {
	return settings{
		TaskDefinition: r.TaskDefinition, CapacityProviderStrategy: r.CapacityProviderStrategy, PlatformVersion: r.PlatformVersion,
		NetworkConfiguration: r.NetworkConfiguration, LoadBalancers: r.LoadBalancers, ServiceRegistries: r.ServiceRegistries,
		ServiceConnectConfiguration: r.ServiceConnectConfiguration, VolumeConfigurations: r.VolumeConfigurations,
		VpcLatticeConfigurations: r.VpcLatticeConfigurations, Monitoring: r.Monitoring, GatewayConnectors: r.GatewayConnectors,
	}
}

func (u *serviceRollbackCall) stop(ctx context.Context) converge.Outcome {
	u.client.NoteUse(u.spec.Cluster, u.spec.Name, u.target.definition.TaskDefinitionArn)
	_, outcome := ecsapi.Write(ctx, u.client.StopServiceDeployment, &awsecs.StopServiceDeploymentInput{
		ServiceDeploymentArn: u.stopped.ServiceDeploymentArn, StopType: types.StopServiceDeploymentStopTypeRollback,
	})
	return outcome
}

// Settle waits until ECS has made the earlier deployment primary again.
func (u *serviceRollbackCall) Settle(ctx context.Context, _ converge.History) converge.Outcome {
	if u.stopped == nil {
		return converge.Done()
	}
	converge.BeginWait(ctx)
	// The record is read second, so that it also tells whether a new primary deployment is the rollback's.
	live, err := activeService(ctx, u.client, u.spec.Cluster, u.spec.Name)
	if err != nil {
		return converge.Failed(err)
	}
	record, err := u.readRecord(ctx)
	if err != nil {
		return converge.Failed(err)
	}
	u.service, u.stopped = live, record
	switch status, id := record.Status, deploymentOf(record); {
	case status == types.ServiceDeploymentStatusRollbackFailed, status == types.ServiceDeploymentStatusStopped, status == types.ServiceDeploymentStatusSuccessful:
		secrets := diff.Secrets(serviceRules, describedSettings(live))
		return converge.Failed(rolloutFailed("deployment %s was not rolled back; ECS's record says %s", id, awsapi.HideSecrets(recordText(record), secrets)))
	case !wasRolledBack(record), ptr.Value(ecsapi.PrimaryDeployment(live).Id) == id:
		return converge.Waiting("ECS is about to roll deployment %s back", id)
	}
	u.reverted = true
	return converge.Done()
}
