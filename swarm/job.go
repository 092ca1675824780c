package swarm

import (
	"cmp"
	"context"
	"io"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/converge"
	"github.com/ensure/ensure/internal/diff"
	"github.com/ensure/ensure/internal/errs"
	"github.com/ensure/ensure/internal/ptr"
	"github.com/ensure/ensure/swarm/internal/dockerapi"
)

// JobSpec describes a run of a job, such as a database migration.
type JobSpec struct {
	// Service is the job's whole definition, as if Exact were set. Its Mode defaults to ModeReplicatedJob,
	// and its Restart.Condition to "none", so a task that fails is not restarted.
	Service ServiceSpec

	// Once is a key, such as the version that a migration is for. Once a run with the key has succeeded, later calls
	// are [ensure.Unchanged], whatever the rest of the spec. The job's labels remember the last 100 keys, for as
	// long as the service exists. Empty means that every call runs the job.
	Once string

	// Log gets the tasks' standard output and error while they run. Nil discards them. If the log cannot be
	// read or written, the report has a warning.
	Log io.Writer

	// Timeout limits the call. Zero means the context's deadline, or else 10 minutes. The job itself goes on.
	Timeout time.Duration
}

// These labels are stored on a job's service, so every later release must read them.
const (
	// jobKeyLabel holds the Once of the job's latest run. Any write would run the job again, so
	// only the run's tasks tell whether it has succeeded.
	jobKeyLabel = ownLabelPrefix + "once"
	// jobsDoneLabel lists earlier keys that have succeeded, oldest first and separated by commas.
	// An item is the first 16 hexadecimal digits of a key's SHA-256.
	jobsDoneLabel = ownLabelPrefix + "once-succeeded"

	maxJobsDone = 100
)

// Validate returns the [ensure.InvalidError] that [RunJob] would return for s, or nil. It sends no request.
func (s JobSpec) Validate() error {
	const maxKey = 256
	var problems errs.Problems
	service := s.service()
	if !service.Mode.job() {
		problems.Add("service.mode", "%q must be empty, %q or %q", service.Mode, ModeReplicatedJob, ModeGlobalJob)
	}
	if service.Restart.Condition == "any" {
		problems.Add("service.restart.condition", `must be empty, "none" or "on-failure"`)
	}
	for _, key := range slices.Sorted(maps.Keys(service.Labels)) {
		if strings.HasPrefix(key, ownLabelPrefix) {
			problems.Add("service.labels["+key+"]", "is reserved for this library")
		}
	}
	problems.Include("service", service.Validate())
	if len(s.Once) > maxKey || !utf8.ValidString(s.Once) {
		problems.Add("once", "must be UTF-8 text of up to %d bytes", maxKey)
	}
	problems.Duration("timeout", s.Timeout)
	return problems.Err()
}

func (s JobSpec) service() ServiceSpec {
	service := s.Service
	service.Exact, service.Mode, service.Restart.Condition = true, cmp.Or(service.Mode, ModeReplicatedJob), cmp.Or(service.Restart.Condition, "none")
	return service
}

// JobResult is the outcome of [RunJob].
type JobResult struct {
	ensure.Report

	// ID identifies the job's service. It is empty if there is no such service.
	ID string `json:"id,omitempty"`
	// Tasks are the tasks of the run, with their exit codes, also if the run has failed. The list is empty if the
	// run has not started, or if the key is that of an earlier run than the latest.
	Tasks []Task `json:"tasks,omitempty"`
}

// RunJob runs a job and waits for its end. The first run creates a service of the job's name, and is [ensure.Created].
// A later run updates the service, and is [ensure.Updated]. The service stays, with its log, until [RemoveService].
//
// It returns an [ensure.RolloutError] if a task fails and is not restarted, as after a non-zero exit code.
// While an earlier run is still going, a call with the same [JobSpec.Once] waits for that run, and any
// other call is [ensure.ErrRefused], since a new run would stop the earlier run.
func RunJob(ctx context.Context, c *Client, spec JobSpec, opts *ensure.Options) (JobResult, error) {
	call := jobCall{serviceCall: serviceCall{client: c, spec: spec.service().normal(), rerun: true}, job: spec, log: jobLog{to: spec.Log}}
	subject := c.call("swarm job", spec.Service.Name)
	subject.Timeout = spec.Timeout
	report, err := converge.Run(ctx, subject, &call, opts)
	result := JobResult{Report: report, ID: assigned(ptr.Value(call.live).ID)}
	if call.run.service != nil {
		result.Tasks = describeTasks(call.run.tasks, []dockerapi.Service{*call.run.service}, call.nodes)
	}
	return result, err
}

type jobCall struct {
	serviceCall
	job JobSpec
	log jobLog

	nodes   []dockerapi.Node
	sentTo  *dockerapi.Service // as read before the latest write; nil for a creation
	counter uint64             // the service's ForceUpdate during this call's run
	over    bool               // the key's run succeeded before this call
	run     taskSet            // as last read
	steady  steadyTasks
}

func (j *jobCall) Validate(problems *errs.Problems) {
	j.client.validate(problems, "client")
	problems.Include("", j.job.Validate())
}

func (j *jobCall) Plan(ctx context.Context, past converge.History) (plan converge.Plan, err error) {
	if err := j.read(ctx, &plan); err != nil {
		return plan, err
	}
	if plan.Missing == nil && j.nodes == nil {
		if j.nodes, err = listNodes(ctx, j.client); err != nil {
			return plan, err
		}
	}
	live := ptr.Value(j.live)
	if past.Unclear() && j.live != nil && live.Spec.TaskTemplate.ForceUpdate == j.counter && (j.sentTo == nil || j.sentTo.ID == live.ID) {
		return plan, nil
	}
	done := strings.FieldsFunc(live.Spec.Labels[jobsDoneLabel], func(r rune) bool { return r == ',' })
	if j.counter = 0; j.live != nil && modeOf(live.Spec.Mode).job() {
		j.counter = live.Spec.TaskTemplate.ForceUpdate
		var needed bool
		if done, needed, err = j.checkEarlierRuns(ctx, done); !needed {
			return plan, err
		}
		j.counter++
	}

	own := withoutEmpty(map[string]string{jobKeyLabel: j.job.Once, jobsDoneLabel: strings.Join(done[max(0, len(done)-maxJobsDone):], ",")})
	j.spec.Labels, j.sentTo, j.run = diff.Overlay(j.job.Service.Labels, own), j.live, taskSet{}
	err = j.planWrite(ctx, &plan)
	return plan, err
}

// checkEarlierRuns decides whether a run is needed. It adds the latest run's key to done if that run has succeeded.
func (j *jobCall) checkEarlierRuns(ctx context.Context, done []string) (_ []string, needed bool, _ error) {
	tasks, err := listTasks(ctx, j.client, "service", j.live.ID)
	if err != nil {
		return nil, false, err
	}
	latest, latestKey := newTaskSet(j.live, tasks).ofLatestRun(), j.live.Spec.Labels[jobKeyLabel]
	state := latest.jobState(decodeService(j.live.Spec, nil))
	if isServicePlanned(ctx, j.client, j.spec.Name) {
		state = jobSucceeded
	}
	if state == jobSucceeded && latestKey != "" {
		done = append(done, shortKey(latestKey))
	}
	sameKey := j.job.Once != "" && j.job.Once == latestKey
	if sameKey {
		j.run = latest
	}
	switch j.over = j.job.Once != "" && slices.Contains(done, shortKey(j.job.Once)); {
	case j.over, state == jobRunning && sameKey:
		return done, false, nil
	case state == jobRunning:
		return nil, false, errs.Refused("an earlier run has not ended, and a new run would stop it; wait for it with WaitForService, or stop it with RemoveService")
	default:
		return done, true, nil
	}
}

func shortKey(key string) string { return digestOf([]byte(key))[:16] }

// Settle waits for the run, and copies its log at each poll.
func (j *jobCall) Settle(ctx context.Context, _ converge.History) converge.Outcome {
	if j.over {
		return converge.Done()
	}
	converge.BeginWait(ctx)
	live, err := findService(ctx, j.client, j.spec.Name)
	switch {
	case err != nil:
		return converge.Failed(awaitManager(err))
	case live == nil || j.live != nil && j.live.ID != live.ID:
		return converge.Failed(&ensure.RolloutError{Reason: "the job's service was removed"})
	case live.Spec.TaskTemplate.ForceUpdate != j.counter:
		return converge.Failed(&ensure.RolloutError{Reason: "another caller has run the job again"})
	}
	j.live = live
	tasks, err := listTasks(ctx, j.client, "service", live.ID)
	if err != nil {
		return converge.Failed(awaitManager(err))
	}
	j.run = newTaskSet(live, tasks).ofLatestRun()
	j.log.copyNew(ctx, j.client, j.run.tasks)
	progress, err := j.run.assessJob(decodeService(live.Spec, nil), &j.steady)
	return converge.Outcome{Wait: j.run.detailed(progress), Err: err, Warnings: j.log.warnings()}
}
