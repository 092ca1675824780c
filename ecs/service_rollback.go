package ecs

import (
	"cmp"
	"context"
	"time"

	awsecs "github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/ecs/internal/awsapi"
	"github.com/ensure/ensure/ecs/internal/ecsapi"
	"github.com/ensure/ensure/internal/converge"
	"github.com/ensure/ensure/internal/errs"
	"github.com/ensure/ensure/internal/ptr"
)

// ServiceRollback names a service to take back to an earlier revision.
type ServiceRollback struct {
	_ [0]func()

	// Cluster is a name or an ARN. Empty means the cluster named "default".
	Cluster string

	// Name is the service's name. It is required.
	Name string

	// To is the revision to go back to, as "family:revision" or an ARN. Empty means the last other revision
	// that is known to have run, by ECS's records of the last 90 days.
	To string

	// From, if set, is the revision to leave, such as [DeployResult.TaskDefinitionARN]. If the service is not on
	// that revision, the call is [ensure.Unchanged]. Without From or To, a second call goes forward again.
	From string

	// NoWait makes the call return as soon as the service points at the earlier revision.
	NoWait bool

	// Timeout limits the wait for the rollout, as [ServiceWait.Timeout] does.
	Timeout time.Duration
}

// Validate returns an [*ensure.InvalidError] with every problem of the rollback, or nil. It sends no request.
func (r ServiceRollback) Validate() error {
	var problems errs.Problems
	validateServiceName(&problems, r.Cluster, r.Name)
	for _, field := range [][2]string{{"to", r.To}, {"from", r.From}} {
		if ref, ok := ecsapi.ParseRevisionRef(field[1]); field[1] != "" && (!ok || ref.Revision == 0) {
			problems.Add(field[0], "%q is not family:revision or a revision's ARN", field[1])
		}
	}
	if problems.Duration("timeout", r.Timeout); r.NoWait && r.Timeout != 0 {
		problems.Add("noWait", "Timeout needs the wait that NoWait skips; unset one of them")
	}
	return problems.Err()
}

// RollBackService takes a service back to an earlier revision, and waits for the rollout as [WaitForService] does.
// It never picks a revision that has failed, or that has never run a task. If no revision is known to have run,
// the error is [ensure.ErrRefused]. The paths of its changes are those of [DeployResult].
//
// A deployment that is in progress or paused is stopped with StopServiceDeployment, and ECS restores all that the
// deployment has changed. If ECS is rolling back already, the call only waits. After a deployment has ended, only the task
// definition goes back. If the earlier revision has been deregistered, the service is pointed at a new copy of it instead.
//
// A service under the CODE_DEPLOY or EXTERNAL controller, or in Express Mode, is [ensure.ErrRefused].
func RollBackService(ctx context.Context, c *awsecs.Client, rollback ServiceRollback, opts *ensure.Options) (ServiceResult, error) {
	ctx, client := ecsapi.Open(ctx, c)
	defer client.Close()
	call := serviceRollbackCall{client: client, spec: rollback}
	report, err := converge.RunParent(ctx, serviceSubject(rollback.Cluster, rollback.Name), &call, opts)
	return serviceResult(report, call.service), err
}

// serviceRollbackCall is a parent, and its own first child. As that child it decides where to go, and stops
// a deployment if ECS would then go there. Otherwise the children of a Deploy move the service.
type serviceRollbackCall struct {
	client *ecsapi.Client
	spec   ServiceRollback

	service *types.Service // as last read or written
	left    string         // the ARN of the revision that the service was on when the target was chosen
	target  *rollbackTarget

	history []types.ServiceDeploymentBrief // newest first
	denial  error                          // of the history

	stopped  *types.ServiceDeployment // the record that this call, or ECS, rolls back; nil if the service is to be moved
	reverted bool                     // ECS has made the earlier deployment primary again
}

func (u *serviceRollbackCall) Validate(problems *errs.Problems) {
	validateClient(problems, u.client)
	problems.Include("", u.spec.Validate())
}

func (u *serviceRollbackCall) RunChildren(ctx context.Context, group *converge.Group) error {
	wait := &rollout{client: u.client, cluster: u.spec.Cluster, name: u.spec.Name, timeout: u.spec.Timeout}
	err := group.Run(ctx, 1, converge.Child{ID: "service", Call: wait.subject(), Planner: u, Path: servicePath})
	switch {
	case err != nil:
		return err
	case u.stopped == nil && u.target != nil:
		return u.move(ctx, group)
	case !u.reverted || u.spec.NoWait:
		return nil
	}
	wait.followed, wait.service, wait.justRead = ecsapi.PrimaryDeployment(u.service), u.service, u.service
	err = group.Run(ctx, 1, converge.Child{ID: "rollout", Call: wait.subject(), Planner: deployRollout{rollout: wait}, OnlyWaits: true})
	u.service = wait.service
	return err
}

// move deploys the target's task definition.
func (u *serviceRollbackCall) move(ctx context.Context, group *converge.Group) error {
	target, definition := u.target.definition, specOf(u.target.definition)
	if group.Warn(u.target.warnings...); target.Active() {
		definition.Revision, definition.Tags = target.Number(), nil
	} else {
		group.Warn(ecsapi.ShortName(target.ARN()) + " has been deregistered, so the service goes back to a copy of it")
	}
	deploy := newDeployCall(u.client, DeploySpec{
		TaskDefinition: definition, Service: ServiceSpec{Cluster: u.spec.Cluster, Name: u.spec.Name, MustExist: true},
		KeepRevision: true, NoWait: u.spec.NoWait, Timeout: u.spec.Timeout,
	})
	deploy.definition.isCopy = true
	deploy.service.spec.TaskDefinition = ecsapi.RevisionName(definition.Family, definition.Revision)
	deploy.checkService = func(live *types.Service) error {
		if now := taskDefinitionOf(live); live != nil && now != u.left && now != target.ARN() && now != deploy.definition.revision.ARN() {
			return errs.Conflict("another caller has just moved the service to %s, so it is not rolled back", ecsapi.ShortName(now))
		}
		return nil
	}
	err := deploy.RunChildren(ctx, group)
	u.service = cmp.Or(deploy.rollout.service, deploy.service.latest(), u.service)
	return err
}

func (u *serviceRollbackCall) Plan(ctx context.Context, past converge.History) (plan converge.Plan, _ error) {
	live, err := activeService(ctx, u.client, u.spec.Cluster, u.spec.Name)
	if err != nil {
		err = plan.NoteMissing(err)
		return plan, err
	}
	u.service = live
	if err := cmp.Or(checkWritable(live), checkRollsOut(live.DeploymentController)); err != nil {
		return plan, err
	}
	record, err := u.readRecord(ctx)
	if err != nil {
		return plan, err
	}
	if wasRolledBack(record) && (u.stopped != nil || u.spec.To == "") {
		if u.stopped = record; !past.Sent() {
			plan.Warnings = []string{"ECS has begun to roll the deployment back already"}
		}
		return plan, nil
	}
	if u.stopped = nil; u.target == nil {
		if err := u.readHistory(ctx); err != nil {
			return plan, err
		}
		if u.left = taskDefinitionOf(live); u.spec.From != "" && ecsapi.ShortName(u.spec.From) != ecsapi.ShortName(u.left) {
			plan.Warnings = []string{"nothing is rolled back: the service is on " + ecsapi.ShortName(u.left) + ", not " + ecsapi.ShortName(u.spec.From)}
			return plan, nil
		}
		if u.target, err = u.chooseTarget(ctx, isInProgress(record)); err != nil {
			err = plan.NoteMissing(err)
			return plan, err
		}
	}
	if !isInProgress(record) || !u.target.isWhereStopLeads || deploymentOf(record) != u.target.insteadOf {
		return plan, nil
	}
	u.stopped = record
	return u.planStop(ctx)
}

// readRecord returns the record that this call has tried to stop, or else that of the unfinished deployment, if any.
func (u *serviceRollbackCall) readRecord(ctx context.Context) (*types.ServiceDeployment, error) {
	arn := cmp.Or(ptr.Value(u.stopped).ServiceDeploymentArn, u.service.CurrentServiceDeployment)
	if arn == nil {
		return nil, nil
	}
	record, err := u.client.DescribeRecord(ctx, u.spec.Cluster, *arn)
	if awsapi.Denied(err) && u.stopped == nil { // an update takes the place of the deployment
		return nil, nil
	}
	if record == nil && err == nil {
		err = awsapi.ErrIncomplete
	}
	return record, err
}

func isInProgress(record *types.ServiceDeployment) bool {
	status := ptr.Value(record).Status
	return status == types.ServiceDeploymentStatusPending || status == types.ServiceDeploymentStatusInProgress
}

// wasRolledBack reports whether a rollback has begun, however it has gone since.
func wasRolledBack(record *types.ServiceDeployment) bool {
	status := ptr.Value(record).Status
	return isRollingBack(record) || status == types.ServiceDeploymentStatusRollbackSuccessful || status == types.ServiceDeploymentStatusRollbackFailed
}
