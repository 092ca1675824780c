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

	// Timeout limits the call. Zero means the context's deadline, or else 10 minutes. When it passes,
	// the job keeps running, and a call with the same Once resumes the wait.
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

	// jobStoppedLabel marks a job whose latest run has failed, and that has been changed so that it starts no task.
	jobStoppedLabel = ownLabelPrefix + "stopped"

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
	if count := service.TotalCompletions; count != nil && *count == 0 {
		problems.Add("service.totalCompletions", "is 0, so the job would succeed without running")
	}
	if count := service.MaxConcurrent; count != nil && *count == 0 {
		problems.Add("service.maxConcurrent", "is 0, so the job would never run")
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
// It returns an [ensure.RolloutError] if a task fails and is not to be restarted, as after a non-zero exit code. It then
// stops the job by a further update, because Docker replaces a job's failed tasks, whatever the restart policy,
// each time another task ends or a manager takes over. In a job of several tasks, a replacement can run for a moment.
//
// While an earlier run is still going, a call with the same [JobSpec.Once] waits for that run, and any
// other call is [ensure.ErrRefused], since a new run would stop the earlier run. Only while no task has found
// a node does a call with the same key and a changed spec replace the run.
func RunJob(ctx context.Context, c *Client, spec JobSpec, opts *ensure.Options) (JobResult, error) {
	call := jobCall{service: serviceCall{client: c, spec: spec.service().normal(), rerun: true}, job: spec, log: jobLog{to: spec.Log}}
	subject := c.call("swarm job", spec.Service.Name)
	subject.Timeout = spec.Timeout
	report, err := converge.Run(ctx, subject, &call, opts)
	result := JobResult{Report: report, ID: assigned(ptr.Value(call.service.live).ID)}
	if call.run.service != nil {
		result.Tasks = describeTasks(call.run.tasks, []dockerapi.Service{*call.run.service}, call.nodes)
	}
	return result, err
}
