package ecs

import (
	"cmp"
	"context"
	"slices"

	awsecs "github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/ecs/internal/ecsapi"
	"github.com/ensure/ensure/internal/converge"
	"github.com/ensure/ensure/internal/errs"
	"github.com/ensure/ensure/internal/ptr"
)

// DeploymentContinuation names a service whose deployment a PAUSE lifecycle hook holds.
type DeploymentContinuation struct {
	_ [0]func()

	// Cluster is a name or an ARN. Empty means the cluster named "default".
	Cluster string

	// Name is the service's name. It is required.
	Name string

	// HookID is the pause to end, from the result of the wait that reached it. It keeps a repeated
	// call from ending a later pause. Empty means whichever pause holds the deployment now.
	HookID string
}

// Validate returns an [*ensure.InvalidError] with every problem of the continuation, or nil. It sends no request.
func (d DeploymentContinuation) Validate() error {
	var problems errs.Problems
	validateServiceName(&problems, d.Cluster, d.Name)
	return problems.Err()
}

// ContinueDeployment lets a paused deployment go on. It does not wait: give the result's DeploymentID to
// [WaitForService]. If the deployment is not paused, or not by HookID, the call is [ensure.Unchanged] and warns.
// To abandon a paused deployment, use [RollBackService].
func ContinueDeployment(ctx context.Context, c *awsecs.Client, continuation DeploymentContinuation, opts *ensure.Options) (ServiceResult, error) {
	ctx, client := ecsapi.Open(ctx, c)
	defer client.Close()
	call := continuationCall{client: client, spec: continuation}
	report, err := converge.Run(ctx, serviceSubject(continuation.Cluster, continuation.Name), &call, opts)
	return serviceResult(report, call.service), err
}

type continuationCall struct {
	client *ecsapi.Client
	spec   DeploymentContinuation // the first plan fills in HookID, so that a retry ends no later pause

	service *types.Service
	record  *types.ServiceDeployment // as last read
}

func (c *continuationCall) Validate(problems *errs.Problems) {
	validateClient(problems, c.client)
	problems.Include("", c.spec.Validate())
}

func (c *continuationCall) Plan(ctx context.Context, past converge.History) (plan converge.Plan, err error) {
	if c.service, err = activeService(ctx, c.client, c.spec.Cluster, c.spec.Name); err != nil {
		err = plan.NoteMissing(err)
		return plan, err
	}
	if arn := cmp.Or(ptr.Value(c.record).ServiceDeploymentArn, c.service.CurrentServiceDeployment); arn != nil {
		record, err := c.client.DescribeRecord(ctx, c.spec.Cluster, *arn)
		if err != nil {
			return plan, err
		}
		c.record = record
	}
	awaited := awaitedHook(c.record)
	switch c.spec.HookID = cmp.Or(c.spec.HookID, awaited); {
	case awaited != "" && awaited == c.spec.HookID:
		plan.Steps, plan.Predict = []converge.Step{c.step()}, c.predict
	case past.Sent() && c.hasContinued():
	case awaited != "":
		plan.Warnings = []string{"nothing is continued: the deployment is paused by hook " + awaited + ", not " + c.spec.HookID}
	default:
		plan.Warnings = []string{"nothing is continued: the service has no paused deployment"}
	}
	return plan, nil
}

func (c *continuationCall) step() converge.Step {
	input := &awsecs.ContinueServiceDeploymentInput{
		ServiceDeploymentArn: c.record.ServiceDeploymentArn, HookId: &c.spec.HookID, Action: types.DeploymentLifecycleHookActionContinue,
	}
	return converge.Step{
		Name: "ContinueServiceDeployment", Action: ensure.Updated, Confirm: c.hasContinued,
		Changes: []ensure.Change{{Path: "deployment", Action: ensure.Updated, Before: "paused at " + string(c.record.LifecycleStage), After: "continued"}},
		Write: func(ctx context.Context) converge.Outcome {
			_, outcome := ecsapi.Write(ctx, c.client.ContinueServiceDeployment, input)
			return outcome
		},
	}
}

func (c *continuationCall) hasContinued() bool {
	return slices.ContainsFunc(ptr.Value(c.record).LifecycleHookDetails, func(hook types.DeploymentLifecycleHookDetail) bool {
		return ptr.Value(hook.HookId) == c.spec.HookID &&
			(hook.Status == types.DeploymentLifecycleHookStatusSucceeded || hook.Status == types.DeploymentLifecycleHookStatusInProgress)
	})
}
