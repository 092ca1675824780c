package ecs

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	awsecs "github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/ecs/internal/awsapi"
	"github.com/ensure/ensure/ecs/internal/ecsapi"
	"github.com/ensure/ensure/internal/converge"
	"github.com/ensure/ensure/internal/errs"
	"github.com/ensure/ensure/internal/ptr"
	"github.com/ensure/ensure/internal/retry"
)

// TaskResult is the outcome of a one-off task. Its own fields are empty if the call has seen no task,
// as in a dry run, or when a record shows that the task has run before.
type TaskResult struct {
	ensure.Report

	// ARN identifies the task, and TaskDefinitionARN its revision.
	ARN               string `json:"arn,omitempty"`
	TaskDefinitionARN string `json:"taskDefinitionARN,omitempty"`

	// Container is the container whose exit code counts. ExitCode is nil if the container has not ended, or never ran.
	Container string `json:"container,omitempty"`
	ExitCode  *int   `json:"exitCode,omitempty"`

	// StopCode and StoppedReason say why the task stopped. Secrets that ECS quotes are masked.
	StopCode      types.TaskStopCode `json:"stopCode,omitempty"`
	StoppedReason string             `json:"stoppedReason,omitempty"`

	// Log is where the container's output is. It is the zero value unless the container has the awslogs driver.
	Log TaskLog `json:"log,omitzero"`

	// Task is the task as ECS last returned it. It holds the spec's environment values,
	// so it is left out of JSON and should not be printed.
	Task *types.Task `json:"-"`
}

// RunTask starts one task and waits until it has stopped. The action is [ensure.Created]. The run has succeeded
// only if the task ended because an essential container exited, and the spec's container exited with code 0.
// Anything else is an [*ensure.RolloutError]: another exit code or none, a stop by hand, or a task that ECS
// could not place in 30 seconds. A lost response starts no second task.
//
// With [TaskSpec.Once], a success is recorded in a tag of the task's revision and of the family's newest
// revision. A call that finds a task of its key running waits for that task, and starts no other.
// The record is no lock and no guarantee, so the task must still be safe to repeat. It runs again if:
//
//   - the caller ends between the success and the tag, and the next call comes over an hour later;
//   - another tool removes the tag, or registers the task's revision without copying tags;
//   - the revisions that have the tag are deregistered before another inherits it;
//   - 20 newer records have taken the place of its record.
func RunTask(ctx context.Context, c *awsecs.Client, spec TaskSpec, opts *ensure.Options) (TaskResult, error) {
	ctx, client := ecsapi.Open(ctx, c)
	defer client.Close()
	call := &taskCall{client: client, spec: spec, key: onceKey(spec.Cluster, spec.Once)}
	call.readSource = call.sourceFromSpec
	defer func() { call.log.abandon() }()
	report, err := converge.Run(ctx, call.subject(cmp.Or(ecsapi.ShortName(spec.TaskDefinition), spec.LikeService)), call, opts)
	return call.result(report), err
}

// taskCall starts a task, or adopts the task of an earlier call with its key. It then waits, and records a success.
type taskCall struct {
	client     *ecsapi.Client
	spec       TaskSpec
	key        recordKey
	readSource func(context.Context) (taskSource, error)
	// mayChooseAgain means that Deploy chooses another revision if the task's turns out to be deregistered.
	mayChooseAgain bool

	deadline  time.Time // by the spec's Timeout, or zero
	source    taskSource
	container types.ContainerDefinition // whose exit code counts

	nonce   string                 // keeps the token apart from those of other calls; empty while calls with one key should share it
	sent    *awsecs.RunTaskInput   // the request whose outcome is unclear, to be repeated exactly
	earlier map[string]*types.Task // the known tasks of this key that are not the call's own, by ARN; nil until described
	placing retry.Stopwatch

	task    *types.Task // the call's own, as last seen
	adopted bool        // another call has started the task, so this call does not stop it
	missing retry.Stopwatch
	log     *following
}

const runTask = "RunTask"

func (t *taskCall) subject(name string) converge.Call {
	call := subject(ecsapi.TaskKind, ecsapi.ClusterName(t.spec.Cluster)+"/"+name)
	call.Schedule = func(pause time.Duration) time.Duration {
		if pause = t.client.SchedulePoll(pause); t.deadline.IsZero() || t.isOverdue() {
			return pause
		}
		return min(pause, time.Until(t.deadline))
	}
	return call
}

func (t *taskCall) isOverdue() bool { return !t.deadline.IsZero() && !time.Now().Before(t.deadline) }

func (t *taskCall) Validate(problems *errs.Problems) {
	validateClient(problems, t.client)
	problems.Include("", t.spec.Validate())
}

// Plan keeps the spec's Timeout itself, since the engine would end the call before the task could be stopped.
func (t *taskCall) Plan(ctx context.Context, past converge.History) (plan converge.Plan, err error) {
	if t.deadline.IsZero() && t.spec.Timeout > 0 {
		t.deadline = time.Now().Add(t.spec.Timeout)
	}
	if t.task == nil {
		plan, err = t.planStart(ctx, past)
	}
	if t.task != nil {
		plan, err = t.planEnd(ctx, past)
	}
	if plan.Wait.Pending() {
		plan.Wait.Extra = t.spec.Timeout
	}
	if t.spec.Log != nil && t.container.Name != nil && ptr.Value(t.container.LogConfiguration).LogDriver != types.LogDriverAwslogs {
		plan.Warnings = append(plan.Warnings, "the log is not followed, since container "+*t.container.Name+" does not have the awslogs driver")
	}
	return plan, err
}

// planStart plans for a call that has no task yet. It may instead adopt a task.
func (t *taskCall) planStart(ctx context.Context, past converge.History) (plan converge.Plan, err error) {
	if t.sent == nil {
		t.source, err = t.readSource(ctx)
		if err := plan.NoteMissing(err); err != nil {
			return plan, err
		}
	}
	if t.source.revision == nil {
		ref, _ := ecsapi.ParseRevisionRef(t.spec.TaskDefinition)
		input := t.spec.request(taskSource{revision: &revision{TaskDefinition: new(types.TaskDefinition)}, like: t.source.like}, t.spec.Container)
		plan.Steps = []converge.Step{{Name: runTask, Action: ensure.Created, Changes: t.spec.changes(input, t.source, ref.String())}}
		return plan, nil
	}
	holders, err := t.recordHolders(ctx)
	if err != nil || t.sent == nil && slices.ContainsFunc(holders, t.key.isOn) {
		return plan, err
	}
	if t.container, err = t.spec.chooseContainer(t.source.revision.ContainerDefinitions); err != nil {
		return plan, err
	}
	wait, err := t.lookForTask(ctx, past)
	if err := plan.NoteMissing(err); err != nil || t.task != nil {
		return plan, err
	}
	if t.isOverdue() {
		return plan, t.timeout("no task was seen to start")
	}
	return t.planRun(ctx, plan, holders, wait)
}

// planRun adds the start of the task to a plan. wait is what must end first, if anything.
func (t *taskCall) planRun(ctx context.Context, plan converge.Plan, holders []*revision, wait converge.Progress) (converge.Plan, error) {
	own, name := t.source.revision, ecsapi.ShortName(t.source.revision.ARN())
	if !own.Active() {
		return plan, errs.Refused("taskDefinition: %s is %s, and only an ACTIVE revision can be run", name, own.Status)
	}
	input := t.spec.request(t.source, *t.container.Name)
	if err := checkLaunch(input, own); err != nil && plan.Missing == nil {
		return plan, err
	}
	record, err := t.planRecord(holders)
	if err != nil {
		return plan, err
	}
	if t.client.RegisteredInThisRun(ctx, own) { // a dry run can only guess the number
		name = newRevisionName(ptr.Value(own.Family))
	}
	plan.Steps = []converge.Step{{
		Name: runTask, Action: ensure.Created, Changes: t.spec.changes(input, t.source, name), Withheld: t.spec.Environment,
		Write:   func(ctx context.Context) converge.Outcome { return t.start(ctx, input) },
		Confirm: func() bool { return t.task != nil },
	}}
	plan.Wait = converge.Status("the task is starting")
	plan = waitFirst(wait, plan)
	plan.Later, plan.Predict, plan.Warnings = append(plan.Later, record.Steps...), record.Predict, record.Warnings
	return plan, nil
}

// startedBy is the same for all tasks of a key, and otherwise the call's own.
func (t *taskCall) startedBy() string {
	if t.key == "" {
		t.nonce = cmp.Or(t.nonce, rand.Text())
		return "ensure-" + digest(t.nonce)
	}
	return "ensure-" + digest(ptr.Value(t.source.revision.Family), string(t.key))
}

// start sends the request. Callers that share a key, and know the same earlier tasks, send the same token,
// so ECS starts one task for them all.
func (t *taskCall) start(ctx context.Context, input *awsecs.RunTaskInput) converge.Outcome {
	repeated := t.sent != nil
	if input = cmp.Or(t.sent, input); !repeated {
		input.StartedBy = new(t.startedBy())
		input.ClientToken = new(digest(*input.StartedBy, t.nonce, ptr.Value(ptr.Value(t.latestEarlier()).TaskArn)))
	}
	t.client.NoteUse(t.spec.Cluster, "", input.TaskDefinition)
	output, outcome := ecsapi.Write(ctx, t.client.RunTask, input, t.secrets()...)
	if outcome.Succeeded() && len(output.Tasks)+len(output.Failures) == 0 {
		outcome = converge.Unclear(awsapi.ErrIncomplete)
	}
	switch conflict, _ := errors.AsType[*types.ConflictException](outcome.Err); {
	case outcome.Unclear:
		t.sent = input
	case conflict != nil: // another caller has used the token with another request
		t.sent = nil
		t.noteEarlier(conflict.ResourceIds...)
	case outcome.Err != nil && t.mayChooseAgain && !repeated:
		return endIfPruned(outcome)
	case outcome.Err != nil:
	case len(output.Tasks) == 0:
		return t.notPlaced(output.Failures[0])
	case t.key != "" && !repeated && isStopping(&output.Tasks[0]):
		t.noteEarlier(ptr.Value(output.Tasks[0].TaskArn))
		return converge.Retry(retry.Inconsistent, errors.New("ECS answered with an earlier task of this key"))
	default:
		t.task = &output.Tasks[0]
	}
	return outcome
}

// notPlaced tries again for a while if ECS lacks room, which a task that is stopping may free.
//
// AWS does not say whether a refusal uses up the token. Callers with one key must keep sharing a token, so
// they change it only for a last attempt, and to a value that they are likely to agree on.
func (t *taskCall) notPlaced(failure types.Failure) converge.Outcome {
	const patience = 30 * time.Second
	reason := awsapi.HideSecrets(strings.TrimSpace(ptr.Value(failure.Reason)+" "+ptr.Value(failure.Detail)), t.secrets())
	mayPass := (strings.HasPrefix(reason, "RESOURCE:") || strings.Contains(reason, "Capacity is unavailable")) && t.placing.Under(patience)
	switch t.sent = nil; {
	case t.key == "" && mayPass:
		t.nonce = rand.Text()
	case mayPass:
	case t.key != "" && t.nonce == "":
		t.nonce = strconv.FormatInt(time.Now().Truncate(time.Minute).Unix(), 10)
	default:
		return converge.Failed(rolloutFailed("ECS could not place the task: %s", reason))
	}
	return converge.Waiting("ECS cannot place the task: %s", reason)
}

func (t *taskCall) result(report ensure.Report) TaskResult {
	if t.task == nil {
		return TaskResult{Report: report}
	}
	result := TaskResult{
		Report: report, ARN: ptr.Value(t.task.TaskArn), TaskDefinitionARN: ptr.Value(t.task.TaskDefinitionArn), Container: *t.container.Name,
		StopCode: t.task.StopCode, StoppedReason: awsapi.HideSecrets(ptr.Value(t.task.StoppedReason), t.secrets()),
		Log: logOf(t.task, t.container), Task: t.task,
	}
	if code := containerOf(t.task, result.Container).ExitCode; code != nil {
		result.ExitCode = new(int(*code))
	}
	return result
}
