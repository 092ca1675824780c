package ecs

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strings"
	"time"

	awsecs "github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/ecs/internal/ecsapi"
	"github.com/ensure/ensure/internal/converge"
	"github.com/ensure/ensure/internal/errs"
	"github.com/ensure/ensure/internal/ptr"
	"github.com/ensure/ensure/internal/retry"
)

// DeploySpec describes a task definition and the service that should run it.
type DeploySpec struct {
	// TaskDefinition is as for [EnsureTaskDefinition]. It may be empty only for a Service that names the EXTERNAL
	// controller, whose task sets have the revisions. Such a spec needs NoWait, and ensures only the service.
	TaskDefinition TaskDefinitionSpec

	// Service is as for [EnsureService]. Service.TaskDefinition must be empty, or be TaskDefinition.Family.
	Service ServiceSpec

	// Before lists tasks, such as a migration, to run in order on the spec's revision before the service is touched.
	// Each runs as with [RunTask], like the service as the spec leaves it, so Cluster, TaskDefinition and LikeService
	// stay empty. A task that has succeeded on the revision is not run again for this service, unless its Container,
	// its Command or the names in its Environment change. With Once, a task is not run again for later revisions either.
	// Each task has a Timeout of its own, which the deployment's does not replace.
	Before []TaskSpec

	// KeepRevision leaves the service on its revision if that has the spec's content, even if the family has a newer
	// revision. A deregistered revision is kept only if there is nothing else to do.
	KeepRevision bool

	// NoWait makes Deploy return as soon as ECS has accepted the change. It still waits for the tasks of Before.
	NoWait bool

	// Until ends the wait at a lifecycle stage, as [ServiceWait.Until] does.
	Until types.ServiceDeploymentLifecycleStage

	// Timeout limits the wait for the rollout, and separately the wait for a rollback. Zero means the context's
	// deadline, or else 10 minutes plus the service's bake time and traffic steps. While the deployment is
	// healthy, each PAUSE lifecycle hook extends the default limit.
	Timeout time.Duration

	// RollBack returns the service to the revision that it last ran, if the rollout fails or Timeout
	// passes. The service's other settings stay as the spec has them. Nothing is rolled back after the context
	// has ended, or if ECS or another deployment has already taken over. If the earlier revision has been
	// deregistered, Deploy registers a copy of it, and the service goes back to the copy.
	RollBack bool
}

// Validate returns an [*ensure.InvalidError] with every problem of the spec, or nil. It sends no request.
// [Deploy] also checks that the service can run the task definition, which depends on the live service.
func (s DeploySpec) Validate() error {
	var problems errs.Problems
	if !s.isOnlyAService() {
		problems.Include("taskDefinition", s.TaskDefinition.Validate())
	}
	problems.Include("service", s.Service.Validate())
	problems.Duration("timeout", s.Timeout)
	s.validateBefore(&problems)

	family := s.TaskDefinition.Family
	ref, ok := ecsapi.ParseRevisionRef(s.Service.TaskDefinition)
	if ok && (ref.Family != family || ref.Revision != 0 && ref.Revision != s.TaskDefinition.Revision) {
		problems.Add("service.taskDefinition", "is %s, but the service is to run the spec's revision of %s; leave it empty", ref, family)
	}
	if s.NoWait && (s.RollBack || s.Timeout != 0 || s.Until != "") {
		problems.Add("noWait", "Until, RollBack and Timeout need the wait that NoWait skips; unset NoWait, or unset them")
	}
	return problems.Err()
}

func (s *DeploySpec) isOnlyAService() bool {
	return ptr.Value(s.Service.DeploymentController).Type == types.DeploymentControllerTypeExternal &&
		s.TaskDefinition.Family == "" && len(s.TaskDefinition.Containers)+len(s.Before) == 0 && s.NoWait
}

// DeployResult is the outcome of [Deploy]. The paths of its changes begin with "taskDefinition.", "before[0]." and so on,
// "service." or "rollback.". The "taskDefinition." changes compare the spec with the revision that the service runs.
// The report's Parts are those of the task definition, the tasks and the service, and then those of a rollback.
// A field is empty if its resource does not exist, as in a dry run that would create the resource.
type DeployResult struct {
	ensure.Report

	// TaskDefinitionARN and Revision identify the revision of the spec, also after a rollback. If another
	// caller deployed the same content at the same time, they identify the revision that the service ended up with.
	TaskDefinitionARN string `json:"taskDefinitionARN,omitempty"`
	Revision          int    `json:"revision,omitempty"`

	// Before has the outcome of each task of [DeploySpec.Before], up to the first that failed.
	Before []TaskResult `json:"before,omitempty"`

	// ServiceARN identifies the service.
	ServiceARN string `json:"serviceARN,omitempty"`

	// DeploymentID is the deployment of the spec's revision. After NoWait, give it to [WaitForService].
	DeploymentID string `json:"deploymentID,omitempty"`

	// Stage and HookID are as in [ServiceResult].
	Stage  types.ServiceDeploymentLifecycleStage `json:"stage,omitempty"`
	HookID string                                `json:"hookID,omitempty"`

	// RolledBack means that this call has pointed the service at its earlier revision again. Recovered means
	// that the rollout of the earlier revision has succeeded. Both are false in a dry run.
	RolledBack bool `json:"rolledBack,omitempty"`
	Recovered  bool `json:"recovered,omitempty"`

	// TaskDefinition and Service are as ECS last returned them. They hold environment values and log
	// options, so they are left out of JSON and should not be printed.
	TaskDefinition *types.TaskDefinition `json:"-"`
	Service        *types.Service        `json:"-"`
}

// Deploy ensures a task definition, runs the tasks of Before on that revision, points a service at the revision,
// and waits for the rollout as [WaitForService] does. It checks the specs against each other, and against the
// live service, before it writes anything. If a task fails, the service is left as it was.
//
// With nothing to change it costs two requests and writes nothing, but still gives the outcome of the
// service's rollout. It waits for a rollout that is in progress. For a rollout that has failed it returns
// [ensure.ErrRolloutFailed], and rolls back if RollBack is set; a dry run shows that rollback in its changes.
//
// A service under the CODE_DEPLOY or EXTERNAL controller is [ensure.ErrRefused], unless NoWait is set and
// the change needs no new tasks.
func Deploy(ctx context.Context, c *awsecs.Client, spec DeploySpec, opts *ensure.Options) (DeployResult, error) {
	ctx, client := ecsapi.Open(ctx, c)
	defer client.Close()
	call := newDeployCall(client, spec)
	defer call.abandonLogs()
	report, err := converge.RunParent(ctx, subject("ecs deployment", ecsapi.ServiceName(spec.Service.Cluster, spec.Service.Name)), call, opts)
	service := serviceResult(report, call.service.latest())
	definition := taskDefinitionResult(report, cmp.Or(call.rollout.definition, call.definition.revision))
	return DeployResult{
		Report: report, Before: call.beforeResults(report),
		TaskDefinitionARN: definition.ARN, Revision: definition.Revision, TaskDefinition: definition.TaskDefinition,
		ServiceARN: service.ARN, DeploymentID: cmp.Or(call.rollout.id(), service.DeploymentID), Service: cmp.Or(call.rollout.service, service.Service),
		Stage: ptr.Value(call.rollout.record).LifecycleStage, HookID: awaitedHook(call.rollout.record),
		RolledBack: call.rolledBack, Recovered: call.recovered,
	}, err
}

func newDeployCall(client *ecsapi.Client, spec DeploySpec) *deployCall {
	call := &deployCall{
		client: client, spec: spec,
		definition: taskDefinitionCall{client: client, spec: spec.TaskDefinition},
		service:    serviceCall{client: client, spec: spec.Service, token: rand.Text()},
		rollout:    rollout{client: client, cluster: spec.Service.Cluster, name: spec.Service.Name, timeout: spec.Timeout, until: spec.Until},
	}
	call.service.spec.TaskDefinition, call.service.describeMove = spec.TaskDefinition.Family, call.describeMove
	return call
}

// deployCall is the parent of children that share its state: deployRevision, each deployTask, deployService and deployRollout.
type deployCall struct {
	client *ecsapi.Client
	spec   DeploySpec

	definition taskDefinitionCall
	tasks      []*taskCall
	service    serviceCall
	rollout    rollout

	described   map[string]*revision // by ARN
	before      *types.Service       // as first read
	servicePlan *converge.Plan       // from the revision's child, for as long as it is up to date

	// checkService, if set, can end the call after any read of the service that precedes its write.
	checkService func(*types.Service) error

	needsActive           bool // KeepRevision has found a deregistered revision, and there is work to do
	tasksAreDone          bool
	rolledBack, recovered bool
}

func (d *deployCall) Validate(problems *errs.Problems) {
	validateClient(problems, d.client)
	problems.Include("", d.spec.Validate())
}

func (d *deployCall) RunChildren(ctx context.Context, group *converge.Group) error {
	if d.spec.isOnlyAService() {
		return group.Run(ctx, 1, converge.Child{ID: "service", Call: d.serviceSubject(), Planner: &d.service, Path: servicePath, Main: true})
	}
	err := retryIfPruned(ctx, func() error {
		d.described, d.definition.newest = map[string]*revision{}, nil
		d.tasksAreDone = false
		tasks, last := d.beforeChildren()
		revision := converge.Child{ID: "revision", Call: d.definition.subject(), Planner: deployRevision{d}, Path: converge.Under("taskDefinition")}
		service := converge.Child{ID: "service", After: []string{last}, Call: d.serviceSubject(), Planner: deployService{d}, Path: servicePath, Main: true}
		return group.Run(ctx, 1, slices.Concat([]converge.Child{revision}, tasks, []converge.Child{service})...)
	})
	if err == nil && !d.spec.NoWait {
		err = group.Run(ctx, 1, converge.Child{ID: "rollout", Call: d.rollout.subject(), Planner: d.newRollout(), OnlyWaits: true})
	}
	if d.spec.RollBack && d.tasksAreDone && ctx.Err() == nil && (d.rollout.timedOut || errors.Is(err, ensure.ErrRolloutFailed)) {
		return d.rollBack(ctx, group, err)
	}
	return err
}

func (d *deployCall) serviceSubject() converge.Call {
	return serviceSubject(d.spec.Service.Cluster, d.spec.Service.Name)
}

// contentPath begins the paths of what describeMove adds to the service's changes. No field of a service is under it.
const contentPath = "taskDefinition."

func servicePath(path string) string {
	if strings.HasPrefix(path, contentPath) {
		return path
	}
	return "service." + path
}

// prunedError is ECS's rejection of a revision that was deregistered after an earlier child chose it.
type prunedError struct{ error }

func (e prunedError) Unwrap() error { return e.error }

// endIfPruned ends a child whose revision has gone, since only an earlier child can choose another.
func endIfPruned(outcome converge.Outcome) converge.Outcome {
	if ecsapi.RevisionIsGone(outcome.Err) {
		return converge.Failed(prunedError{outcome.Err})
	}
	return outcome
}

// retryIfPruned runs children again for as long as they end in a prunedError, as a lost race is retried.
func retryIfPruned(ctx context.Context, runChildren func() error) error {
	return converge.Poll(ctx, func() converge.Outcome {
		err := runChildren()
		if _, pruned := errors.AsType[prunedError](err); pruned {
			return converge.Retry(retry.Conflict, err)
		}
		return converge.Outcome{Err: err}
	})
}
