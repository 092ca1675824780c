package ecs

import (
	"cmp"
	"context"

	awsecs "github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/ecs/internal/awsapi"
	"github.com/ensure/ensure/ecs/internal/ecsapi"
	"github.com/ensure/ensure/internal/converge"
	"github.com/ensure/ensure/internal/errs"
	"github.com/ensure/ensure/internal/ptr"
)

// ServiceRestart names a service whose tasks to replace.
type ServiceRestart struct {
	_ [0]func()

	// Cluster is a name or an ARN. Empty means the cluster named "default".
	Cluster string

	// Name is the service's name. It is required.
	Name string
}

// Validate returns an [*ensure.InvalidError] with every problem of the restart, or nil. It sends no request.
func (r ServiceRestart) Validate() error {
	var problems errs.Problems
	validateServiceName(&problems, r.Cluster, r.Name)
	return problems.Err()
}

// RestartService forces a new deployment with the service's present settings, on every call. It does not
// wait: give the result's DeploymentID to [WaitForService]. A service under the CODE_DEPLOY or EXTERNAL
// controller, or in Express Mode, is [ensure.ErrRefused].
func RestartService(ctx context.Context, c *awsecs.Client, restart ServiceRestart, opts *ensure.Options) (ServiceResult, error) {
	ctx, client := ecsapi.Open(ctx, c)
	defer client.Close()
	call := serviceRestartCall{client: client, restart: restart}
	report, err := converge.Run(ctx, serviceSubject(restart.Cluster, restart.Name), &call, opts)
	return serviceResult(report, call.service), err
}

type serviceRestartCall struct {
	client  *ecsapi.Client
	restart ServiceRestart

	service  *types.Service // as last read or written
	replaced string         // the ID of the deployment that was primary before the write
}

func (s *serviceRestartCall) Validate(problems *errs.Problems) {
	validateClient(problems, s.client)
	problems.Include("", s.restart.Validate())
}

func (s *serviceRestartCall) Plan(ctx context.Context, past converge.History) (converge.Plan, error) {
	plan := converge.Plan{Steps: []converge.Step{{
		Name: "UpdateService", Action: ensure.Updated, Write: s.write, Unrepeatable: true,
		Changes: []ensure.Change{{Path: "deployment", Action: ensure.Created, After: "forced"}},
	}}}
	live, err := activeService(ctx, s.client, s.restart.Cluster, s.restart.Name)
	if err != nil {
		err = plan.NoteMissing(err)
		return plan, err
	}
	s.service, plan.Predict = live, s.predict
	if past.Unclear() && s.replaced != ptr.Value(ecsapi.PrimaryDeployment(live).Id) {
		plan.Steps = nil
	}
	return plan, cmp.Or(checkWritable(live), checkRollsOut(live.DeploymentController))
}

func (s *serviceRestartCall) write(ctx context.Context) converge.Outcome {
	s.replaced = ptr.Value(ecsapi.PrimaryDeployment(s.service).Id)
	output, outcome := ecsapi.Write(ctx, s.client.UpdateService, &awsecs.UpdateServiceInput{
		Cluster: ptr.IfSet(s.restart.Cluster), Service: &s.restart.Name, ForceNewDeployment: true,
	})
	return awsapi.Keep(&s.service, ptr.Value(output).Service, refuseIfDeregistered(outcome))
}

// refuseIfDeregistered is for an update that names no task definition. A revision that is
// deregistered is then the service's own, so no retry can help.
func refuseIfDeregistered(outcome converge.Outcome) converge.Outcome {
	if !ecsapi.RevisionIsGone(outcome.Err) {
		return outcome
	}
	return converge.Failed(errs.Refused("the service's task definition has been deregistered; move the service to an ACTIVE revision: %w", outcome.Err))
}
