package ecs

import (
	"cmp"
	"context"

	awsecs "github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/old/converge"
	"github.com/ensure/ensure/internal/old/fault"
	"github.com/ensure/ensure/internal/ptr"
)

// ServiceRestart names a service whose tasks to replace.
type ServiceRestart struct {
	_ [0]func()

	// Cluster is a name or an ARN. Empty means the cluster named "default".
	Cluster string

	// Name is required.
	Name string
}

// RestartService forces a new deployment with the service's present settings, on every call. It does not
// wait: give the result's DeploymentID to [WaitForService]. A service under the CODE_DEPLOY or EXTERNAL
// controller, or in Express Mode, is [ensure.ErrRefused].
func RestartService(ctx context.Context, c *awsecs.Client, restart ServiceRestart, opts *ensure.Options) (ServiceResult, error) {
	call := serviceRestartCall{client: c, restart: restart}
	report, err := converge.Run(ctx, serviceResource(restart.Cluster, restart.Name), &call, opts)
	return serviceResult(report, call.service), err
}

type serviceRestartCall struct {
	client  *awsecs.Client
	restart ServiceRestart

	service     *types.Service
	beforeDoubt string // the primary deployment before a write that got no clear reply
}

func (s *serviceRestartCall) Validate(context.Context) error {
	var faults fault.List
	validateClient(&faults, s.client)
	validateServiceName(&faults, s.restart.Cluster, s.restart.Name)
	return faults.Err(ensure.ErrInvalid)
}

func (s *serviceRestartCall) Plan(ctx context.Context) (converge.Plan, error) {
	plan := converge.Plan{Steps: []converge.Step{{
		Name: "UpdateService", Action: ensure.Updated, Write: s.force, Unrepeatable: true,
		Changes: []ensure.Change{{Path: "deployment", Action: ensure.Created, After: "forced"}},
	}}}
	live, err := describeService(ctx, s.client, s.restart.Cluster, s.restart.Name)
	if err == nil && ptr.Value(ptr.Value(live).Status) != statusActive {
		err = errNoService()
	}
	if err != nil {
		err = plan.Note(err)
		return plan, err
	}
	s.service = live
	if s.beforeDoubt != "" && s.beforeDoubt != ptr.Value(primaryDeployment(live).Id) {
		plan.Steps = nil
	}
	return plan, cmp.Or(checkWritable(live), checkRollsOut(live.DeploymentController))
}

func (s *serviceRestartCall) force(ctx context.Context) error {
	output, err := write(ctx, s.client.UpdateService, &awsecs.UpdateServiceInput{
		Cluster: ptr.IfSet(s.restart.Cluster), Service: &s.restart.Name, ForceNewDeployment: true,
	})
	if err = keepReply(&s.service, ptr.Value(output).Service, refuseIfDeregistered(err)); converge.IsUnclear(err) {
		s.beforeDoubt = ptr.Value(primaryDeployment(s.service).Id)
	}
	return err
}
