package ecstest

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

const (
	running = "RUNNING"
	stopped = "STOPPED"
)

func (a *account) newTask(c *cluster, definition object) object {
	a.lastID++
	return object{
		"taskArn": fmt.Sprintf("%stask/%s/%032x", arnPrefix, c.name(), a.lastID), "clusterArn": c.arn(),
		"taskDefinitionArn": definition.text("taskDefinitionArn"), "group": "family:" + definition.text("family"),
		"desiredStatus": running, "lastStatus": running,
	}
}

// failTask records a task of the deployment that did not stay up.
func (a *account) failTask(s *service, d *deployment, rollout Rollout) {
	const kept = 1000
	c, definition := a.clusters[lastSegment(s.data.text("clusterArn"))], a.findRevision(d.data.text("taskDefinition"), false)
	container := definition.children("containerDefinitions")[0].pick("name")
	if rollout.StoppedReason == "" || rollout.ExitCode != 0 {
		container["exitCode"] = cmp.Or(rollout.ExitCode, 1)
	}
	task := a.newTask(c, definition)
	maps.Copy(task, object{
		"group": "service:" + s.data.text("serviceName"), "startedBy": d.id(), "desiredStatus": stopped, "lastStatus": stopped,
		"stoppedReason": cmp.Or(rollout.StoppedReason, "Essential container in task exited"), "containers": []any{container},
	})
	s.stopped = append(s.stopped[max(len(s.stopped)-kept, 0):], task)
	d.data["failedTasks"] = d.data.number("failedTasks") + 1
}

// allTasks returns those that were run on their own, and those of services.
func (c *cluster) allTasks() []object {
	var tasks []object
	c.forgetStopped()
	for _, run := range c.runs {
		tasks = append(tasks, run.data)
	}
	for _, name := range slices.Sorted(maps.Keys(c.services)) {
		s := c.services[name]
		tasks = append(tasks, s.stopped...)
		for _, d := range s.deployments {
			for i := range d.running() {
				tasks = append(tasks, object{
					"taskArn": fmt.Sprintf("%stask/%s/%s%013d", arnPrefix, c.name(), lastSegment(d.id()), i), "clusterArn": c.arn(),
					"taskDefinitionArn": d.data.text("taskDefinition"), "group": "service:" + name, "startedBy": d.id(),
					"desiredStatus": running, "lastStatus": running,
				})
			}
		}
	}
	return tasks
}

func (c *cluster) runningTasks() int {
	count := 0
	for _, run := range c.runs {
		if run.ended.IsZero() {
			count++
		}
	}
	for _, s := range c.services {
		for _, d := range s.deployments {
			count += d.running()
		}
	}
	return count
}

func (a *account) listTasks(in object) (object, *Fault) {
	c, fault := a.cluster(in)
	if fault != nil {
		return nil, fault
	}
	if a.strict && in.has("startedBy") && (in.has("family") || in.has("serviceName")) {
		return nil, invalidParameter("You cannot specify startedBy with other arguments.")
	}
	var arns []string
	for _, task := range c.allTasks() {
		family, _, _ := strings.Cut(lastSegment(task.text("taskDefinitionArn")), ":")
		if task.text("desiredStatus") == cmp.Or(in.text("desiredStatus"), running) && family == cmp.Or(in.text("family"), family) &&
			(!in.has("serviceName") || task.text("group") == "service:"+in.text("serviceName")) &&
			(!in.has("startedBy") || task.text("startedBy") == in.text("startedBy")) {
			arns = append(arns, task.text("taskArn"))
		}
	}
	return page("taskArns", arns, in, 100)
}

func (a *account) describeTasks(in object) (object, *Fault) {
	const maxPerCall = 100
	c, fault := a.cluster(in)
	if fault != nil {
		return nil, fault
	}
	names := in.texts("tasks")
	if len(names) < 1 || len(names) > maxPerCall {
		return nil, invalidParameter("Tasks must have between 1 and %d items.", maxPerCall)
	}
	byID := map[string]object{}
	for _, task := range c.allTasks() {
		byID[lastSegment(task.text("taskArn"))] = task
	}
	found, failures := []object{}, []object{}
	for _, name := range names {
		task := byID[lastSegment(name)]
		if run := c.runByID(name); run != nil {
			task = a.describeRun(run)
		}
		if task != nil {
			found = append(found, task)
		} else {
			failures = append(failures, missing(name))
		}
	}
	return object{"tasks": found, "failures": failures}, nil
}
