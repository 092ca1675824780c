package ecstest

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"time"
)

// Task scripts the course of some tasks that RunTask starts, for [Server.SetTask].
type Task struct {
	// Image selects the tasks that have a container with this image, and Command the tasks whose
	// overrides give a container exactly this command. A field that is empty selects all.
	Image   string
	Command []string

	// Reads is how many DescribeTasks responses show the task before it stops, and Duration is the least time that it runs.
	Reads    int
	Duration time.Duration

	// ExitCode is the exit code of the container whose command is overridden, or else of the first essential
	// container. The other containers exit with 143, as after SIGTERM.
	ExitCode int

	// StoppedReason, if set, makes the task stop before any container runs, as when its image cannot be pulled.
	StoppedReason string

	// PlacementFailure, if set, makes RunTask start no task, and give this reason, such as "RESOURCE:MEMORY".
	PlacementFailure string

	// Log holds the lines that the container writes, if it has the awslogs driver. GetLogEvents shows
	// one more line after each DescribeTasks, and all lines once the task has stopped.
	Log []string
}

// SetTask scripts the tasks that are started later. If several scripts select the same task, the script
// that was set last wins. A task that no script selects runs until StopTask.
func (s *Server) SetTask(task Task) {
	s.mu.Lock()
	defer s.mu.Unlock()
	task.Command, task.Log = slices.Clone(task.Command), slices.Clone(task.Log)
	s.account.scripts = append(s.account.scripts, task)
}

// taskRun is a task that was run on its own.
type taskRun struct {
	data           object // as DescribeTasks shows it
	token, request string // of RunTask

	script           *Task  // nil if none selects the task
	main             object // the container in data that the script is about
	stream           string // the key in account.streams, if any
	reads, staleness int
	started, ended   time.Time
}

func (t *taskRun) arn() string { return t.data.text("taskArn") }

// forgetStopped drops the tasks that stopped over an hour ago, together with their client tokens.
func (c *cluster) forgetStopped() {
	c.runs = slices.DeleteFunc(c.runs, func(t *taskRun) bool { return !t.ended.IsZero() && time.Since(t.ended) > time.Hour })
}

// findRun returns nil if the cluster has no such task.
func (c *cluster) findRun(matches func(*taskRun) bool) *taskRun {
	if i := slices.IndexFunc(c.runs, matches); i >= 0 {
		return c.runs[i]
	}
	return nil
}

func (c *cluster) runByID(id string) *taskRun {
	return c.findRun(func(t *taskRun) bool { return lastSegment(t.arn()) == lastSegment(id) })
}

func (a *account) runTask(in object) (object, *Fault) {
	c, fault := a.cluster(in)
	if fault != nil {
		return nil, fault
	}
	c.forgetStopped()
	definition, token := a.findRevision(in.text("taskDefinition"), false), in.text("clientToken")
	switch {
	case definition == nil:
		return nil, clientError("TaskDefinition not found.")
	case definition.text("status") != active:
		return nil, invalidParameter("TaskDefinition is inactive")
	}
	if fault := a.ifStrict(checkRun(in, definition)); fault != nil {
		return nil, fault
	}

	run := c.findRun(func(t *taskRun) bool { return token != "" && t.token == token })
	switch script := a.scriptOf(in, definition); {
	case run != nil && run.request != string(encode(in)):
		return object{"resourceIds": []any{run.arn()}}, refusal("ConflictException", "The client token belongs to another request, which started %s.", run.arn())
	case run != nil:
	case script != nil && script.PlacementFailure != "":
		return object{"tasks": []any{}, "failures": []any{object{"arn": c.arn(), "reason": script.PlacementFailure}}}, nil
	default:
		run = a.startRun(c, in, definition, script)
	}
	return object{"tasks": []any{run.data}, "failures": []any{}}, nil
}

func (a *account) scriptOf(in, definition object) *Task {
	for _, script := range slices.Backward(a.scripts) {
		hasCommand := slices.ContainsFunc(in.child("overrides").children("containerOverrides"), func(override object) bool {
			return slices.Equal(override.texts("command"), script.Command)
		})
		if hasImage(definition, script.Image) && (len(script.Command) == 0 || hasCommand) {
			return &script
		}
	}
	return nil
}

// hasImage accepts any definition if the image is empty.
func hasImage(definition object, image string) bool {
	return image == "" || slices.ContainsFunc(definition.children("containerDefinitions"), func(c object) bool { return c.text("image") == image })
}

func (a *account) startRun(c *cluster, in, definition object, script *Task) *taskRun {
	run := &taskRun{
		data: a.newTask(c, definition), token: in.text("clientToken"), request: string(encode(in)),
		script: script, staleness: a.lag, started: time.Now(),
	}
	maps.Copy(run.data, in.pick("startedBy", "group", "overrides", "launchType", "platformVersion", "enableExecuteCommand"))
	var containers []any
	main := mainContainer(in, definition)
	for _, given := range slices.Backward(definition.children("containerDefinitions")) {
		container := given.pick("name", "image")
		container["runtimeId"] = lastSegment(run.arn()) + "-" + given.text("name")
		if containers = append(containers, container); given.text("name") == main.text("name") {
			run.main = container
		}
	}
	run.data["containers"], run.data["createdAt"] = containers, a.now()
	run.stream = streamOf(main, run)
	c.runs = append(c.runs, run)
	return run
}

func mainContainer(in, definition object) object {
	containers := definition.children("containerDefinitions")
	for _, override := range in.child("overrides").children("containerOverrides") {
		if i := slices.IndexFunc(containers, func(c object) bool { return c.text("name") == override.text("name") }); i >= 0 && override.has("command") {
			return containers[i]
		}
	}
	return containers[max(slices.IndexFunc(containers, func(c object) bool { return c.flag("essential") }), 0)]
}

var startedBy = regexp.MustCompile(`^[\w/-]{0,128}$`)

// checkRun has the strict mode's refusals.
func checkRun(in, definition object) *Fault {
	const maxToken, maxOverrides = 64, 8192
	switch {
	case len(in.text("clientToken")) > maxToken:
		return invalidParameter("Can not use a client token longer than %d characters.", maxToken)
	case !startedBy.MatchString(in.text("startedBy")):
		return invalidParameter("Invalid startedBy.")
	case in.has("launchType") && len(in.list("capacityProviderStrategy")) > 0:
		return invalidParameter("You may choose a capacity provider or a launch type but not both.")
	case in.has("propagateTags") && in.text("propagateTags") != "TASK_DEFINITION":
		return invalidParameter("Invalid value for propagateTags.")
	case len(encode(in.child("overrides"))) > maxOverrides:
		return invalidParameter("Container Overrides length must be at most %d.", maxOverrides)
	}
	for _, override := range in.child("overrides").children("containerOverrides") {
		if !slices.ContainsFunc(definition.children("containerDefinitions"), func(c object) bool { return c.text("name") == override.text("name") }) {
			return invalidParameter("Override for container named %s is not a container in the TaskDefinition.", override.text("name"))
		}
	}
	for _, volume := range definition.children("volumes") {
		named := func(config object) bool { return config.text("name") == volume.text("name") }
		if volume.flag("configuredAtLaunch") && !slices.ContainsFunc(in.children("volumeConfigurations"), named) {
			return invalidParameter("The volume %s is configured at launch, and has no configuration.", volume.text("name"))
		}
	}
	return checkServiceAgainst(in, definition)
}

// describeRun returns what one description shows of a task, which may be nil, and moves the task on.
func (a *account) describeRun(t *taskRun) object {
	if t.staleness > 0 {
		t.staleness--
		return nil
	}
	stopping, script := t.data.text("desiredStatus") == stopped, t.script
	if t.reads++; !stopping && script != nil && t.reads > script.Reads && time.Since(t.started) >= script.Duration {
		if script.StoppedReason != "" {
			t.data.fill(object{"stopCode": "TaskFailedToStart", "stoppedReason": script.StoppedReason})
		}
		t.data.fill(object{"stopCode": "EssentialContainerExited", "stoppedReason": "Essential container in task exited"})
		t.end(script.ExitCode)
	}
	view := t.data.clone()
	if stopping && t.ended.IsZero() {
		t.end(0) // as a program does that handles SIGTERM
	}
	a.writeLog(t)
	return view
}

func (t *taskRun) end(exitCode int) {
	const terminated = 143
	t.data["desiredStatus"], t.data["lastStatus"], t.ended = stopped, stopped, time.Now()
	if t.data.text("stopCode") == "TaskFailedToStart" {
		return
	}
	for _, container := range t.data.children("containers") {
		container["exitCode"] = terminated
	}
	t.main["exitCode"] = exitCode
}

// stopTask leaves the task running until it has been described once.
func (a *account) stopTask(in object) (object, *Fault) {
	c, fault := a.cluster(in)
	if fault != nil {
		return nil, fault
	}
	t := c.runByID(in.text("task"))
	if t == nil {
		return nil, invalidParameter("The referenced task was not found.")
	}
	t.data["desiredStatus"] = stopped
	t.data.fill(object{"stopCode": "UserInitiated", "stoppedReason": cmp.Or(in.text("reason"), "Task stopped by user")})
	return object{"task": t.data}, nil
}
