package ecs

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/ecs/internal/ecsapi"
	"github.com/ensure/ensure/internal/converge"
	"github.com/ensure/ensure/internal/errs"
)

func beforePath(i int) string { return fmt.Sprintf("before[%d]", i) }

func (s *DeploySpec) validateBefore(problems *errs.Problems) {
	keys := s.beforeKeys()
	for i, task := range s.Before {
		var own errs.Problems
		forbid(&own, usedFeatures("",
			feature{"cluster", "", task.Cluster != "" && task.Cluster != s.Service.Cluster},
			feature{"taskDefinition", "", task.TaskDefinition != "" && task.TaskDefinition != s.TaskDefinition.Family},
			feature{"likeService", "", task.LikeService != "" && task.LikeService != s.Service.Name},
		), "comes from the deployment; leave it empty")
		task.validateRun(&own)
		if first := slices.Index(keys, keys[i]); first < i && task.Once != "" {
			own.Add("once", "is also the key of %s, so this task would never run; give each task a key of its own", beforePath(first))
		} else if first < i {
			own.Add("command", "is that of %s, and environment values do not tell two tasks apart; put the difference in the command", beforePath(first))
		}
		if len(s.TaskDefinition.Containers) > 0 {
			_, err := task.chooseContainer(s.TaskDefinition.Containers)
			own.Include("", err)
		}
		problems.Include(beforePath(i), own.Err())
	}
}

// beforeKeys identifies each task by what it does, so that adding a task does not run the others again.
// Environment values are left out, since a digest of a weak secret would give the secret away.
func (s *DeploySpec) beforeKeys() []recordKey {
	keys := make([]recordKey, len(s.Before))
	for i, task := range s.Before {
		work := digest(ecsapi.ServiceName(s.Service.Cluster, s.Service.Name), task.Container, digest(task.Command...), digest(slices.Sorted(maps.Keys(task.Environment))...))
		keys[i] = cmp.Or(onceKey(s.Service.Cluster, task.Once), recordKey(beforePrefix+work))
	}
	return keys
}

// checkBefore finds the tasks that could not start like the service, once the service has been planned.
func (d *deployCall) checkBefore() error {
	var problems errs.Problems
	for i, task := range d.spec.Before {
		problems.Include(beforePath(i), checkLaunch(new(task.launch(d.service.future)), d.service.definition))
	}
	return problems.Err()
}

// deployTask is the child of Deploy that runs one task of Before.
type deployTask struct {
	*taskCall
	deploy *deployCall
}

// beforeChildren returns a chain of children that begins after the revision, and the ID of its last link.
func (d *deployCall) beforeChildren() (children []converge.Child, last string) {
	d.abandonLogs()
	d.tasks, last = nil, "revision"
	for i, key := range d.spec.beforeKeys() {
		task := &taskCall{client: d.client, spec: d.spec.Before[i], key: key, readSource: d.taskSource, mayChooseAgain: true}
		task.spec.Cluster, d.tasks = d.spec.Service.Cluster, append(d.tasks, task)
		children = append(children, converge.Child{
			ID: beforePath(i), After: []string{last}, Call: d.taskSubject(i),
			Planner: deployTask{task, d}, Path: converge.Under(beforePath(i)),
		})
		last = beforePath(i)
	}
	return children, last
}

func (d *deployCall) taskSubject(i int) converge.Call {
	return d.tasks[i].subject(d.spec.Service.Name + " " + beforePath(i))
}

// taskSource makes a task like the service as the deployment will leave it.
// In a dry run, the revision has the records that the earlier tasks would write.
func (d *deployCall) taskSource(ctx context.Context) (taskSource, error) {
	return taskSource{revision: d.client.AsPlanned(ctx, d.definition.revision), like: d.service.future}, nil
}

func (t deployTask) Plan(ctx context.Context, past converge.History) (converge.Plan, error) {
	plan, err := t.taskCall.Plan(ctx, past)
	if past.Sent() || plan.Wait.Pending() {
		t.deploy.servicePlan = nil // it would be minutes old
		if len(t.spec.Command) == 0 && t.spec.Container == "" {
			plan.Warnings = append(plan.Warnings, "a task of Before names no command and no container, so it runs what the service runs, and may never end")
		}
	}
	return plan, err
}

func (t deployTask) Explain(ctx context.Context, err error, timedOut bool) error {
	return fmt.Errorf("the service is left as it was: %w", t.taskCall.Explain(ctx, err, timedOut))
}

// beforeIsDone reports whether every task has its record on the revision.
func (d *deployCall) beforeIsDone(r *revision) bool {
	return !slices.ContainsFunc(d.spec.beforeKeys(), func(key recordKey) bool { return !key.isOn(r) })
}

func (d *deployCall) abandonLogs() {
	for _, task := range d.tasks {
		task.log.abandon()
	}
}

// beforeResults has a result for each task that the call has reached.
func (d *deployCall) beforeResults(report ensure.Report) (results []TaskResult) {
	for i, task := range d.tasks {
		for _, part := range slices.Backward(report.Parts) { // a task has a second part if its revision had to be registered again
			if part.ResourceName == d.taskSubject(i).Name {
				results = append(results, task.result(part))
				break
			}
		}
	}
	return results
}
