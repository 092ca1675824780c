package ecstest

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// Outcome is how a rollout ends.
type Outcome string

// The outcomes.
const (
	// Succeed completes the deployment, with all its tasks running. So does the empty Outcome.
	Succeed Outcome = "succeed"
	// Hang leaves the deployment IN_PROGRESS, as when no circuit breaker stops tasks that keep failing.
	Hang Outcome = "hang"
	// Fail makes the deployment FAILED, and leaves it primary.
	Fail Outcome = "fail"
	// RollBack makes the deployment FAILED, and brings back the last completed deployment, if any.
	RollBack Outcome = "roll back"
	// RollBackByAlarm and RollBackByHook bring back the last completed deployment although no task has failed.
	// Only the service deployment says why.
	RollBackByAlarm Outcome = "roll back by alarm"
	RollBackByHook  Outcome = "roll back by hook"
)

// Rollout scripts the course of some deployments, for [Server.SetRollout].
type Rollout struct {
	_ [0]func()

	// Image selects the deployments whose task definition has a container with this image. Empty selects all.
	Image string

	// Outcome is how the selected deployments end.
	Outcome Outcome

	// Reads is how many DescribeServices responses show a deployment, or a change of count, still in progress.
	Reads int

	// Duration is the least time for which a deployment, or a change of count, is in progress.
	Duration time.Duration

	// Staged takes a BLUE_GREEN, LINEAR or CANARY deployment through its lifecycle stages, one for each DescribeServices
	// response, unless the Outcome makes its tasks fail. Traffic steps and bake time then take their time on the
	// clock, and a PAUSE hook holds the deployment until it is continued or the hook times out.
	Staged bool

	// StoppedReason and ExitCode say why the tasks of an unsuccessful deployment stop. By default an
	// essential container exits with code 1. With only a StoppedReason, the tasks stop before any container runs.
	StoppedReason string
	ExitCode      int
}

func (r Rollout) tasksFail() bool {
	return r.Outcome == Hang || r.Outcome == Fail || r.Outcome == RollBack
}

func (r Rollout) staged() bool { return r.Staged && !r.tasksFail() }

// SetRollout scripts later deployments, and deployments in progress. If several rollouts select the same
// deployment, the rollout that was set last wins. A deployment that no rollout selects completes at once.
func (s *Server) SetRollout(rollout Rollout) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.account.rollouts = append(s.account.rollouts, rollout)
}

// The rollout states.
const (
	inProgress = "IN_PROGRESS"
	completed  = "COMPLETED"
	failed     = "FAILED"
)

type deployment struct {
	data     object // as DescribeServices shows it, but for its status and desired count
	settings object // what a rollback to it restores
	revision string // the ARN of its service revision
	proven   bool   // it has completed before

	// These two count from when it last had something to do.
	reads int
	since time.Time
}

func (d *deployment) id() string    { return d.data.text("id") }
func (d *deployment) state() string { return d.data.text("rolloutState") }
func (d *deployment) running() int  { return d.data.number("runningCount") }

func (a *account) setState(d *deployment, state, reason string) {
	maps.Copy(d.data, object{"rolloutState": state, "rolloutStateReason": reason, "updatedAt": a.now()})
	d.reads, d.since = 0, time.Now()
}

// deploy starts a deployment of the service's settings.
func (a *account) deploy(s *service) {
	if controllerOf(s.data) != "ECS" {
		s.deployments = nil
		return
	}
	a.lastID++
	number := fmt.Sprintf("%019d", a.lastID)
	d := &deployment{settings: s.data.pick(rolling...), revision: strings.Replace(s.arn(), ":service/", ":service-revision/", 1) + "/" + number}

	revision := d.settings.clone()
	revision.fill(s.data.pick("serviceArn", "clusterArn", "platformFamily"))
	revision.fill(object{"serviceRevisionArn": d.revision, "createdAt": a.now()})
	a.revisions[d.revision] = revision

	d.data = revision.without(slices.Concat(revisionOnly,
		[]string{"loadBalancers", "serviceRegistries", "serviceArn", "clusterArn", "serviceRevisionArn"})...)
	d.data.fill(object{"id": "ecs-svc/" + number, "runningCount": 0, "pendingCount": 0, "failedTasks": 0})
	resolveLatest(d.data)
	a.setState(d, inProgress, "ECS deployment "+d.id()+" in progress.")
	a.startRecord(s, d)
	s.deployments = slices.Insert(s.deployments, 0, d)
}

func (a *account) rolloutOf(d *deployment) Rollout {
	definition := a.findRevision(d.data.text("taskDefinition"), false)
	for _, rollout := range slices.Backward(a.rollouts) {
		if hasImage(definition, rollout.Image) {
			rollout.Outcome = cmp.Or(rollout.Outcome, Succeed)
			return rollout
		}
	}
	return Rollout{Outcome: Succeed}
}

// afterWrite completes a rollout or a change of count that is scripted to take no reads.
func (a *account) afterWrite(s *service) {
	if len(s.deployments) == 0 {
		return
	}
	if rollout := a.rolloutOf(s.deployments[0]); rollout.Outcome == Succeed && rollout.Reads == 0 && !rollout.Staged {
		a.advance(s)
	}
}

// Why ECS rolls a deployment back, as its service deployment says.
const (
	byBreaker = "Service deployment rolled back because the circuit breaker threshold was exceeded."
	byAlarm   = "Service deployment rolled back because of one or more active alarms."
	byHook    = "Service deployment rolled back because lifecycle hook(s) failed."
)

// advance moves the service's primary deployment on by one description.
func (a *account) advance(s *service) {
	if len(s.deployments) == 0 {
		return
	}
	primary, r := s.deployments[0], s.latestRecord()
	rollout := a.rolloutOf(primary)
	switch {
	case primary.state() == failed, primary.state() == completed && primary.running() == s.data.number("desiredCount"):
	case r.status() == rollbackRequested:
		if !a.rollBack(s) {
			a.setState(primary, failed, "ECS deployment "+primary.id()+" was stopped.")
			a.finish(r, rollbackFailed, "No rollback candidate was found to run the rollback.")
		}
	case r.status() != inProgress || !rollout.staged() || r.advanceStage(primary):
		a.advanceTasks(s, primary, rollout)
	}
}

func (a *account) advanceTasks(s *service, primary *deployment, rollout Rollout) {
	primary.reads++
	switch r, early := s.latestRecord(), primary.reads <= rollout.Reads || time.Since(primary.since) < rollout.Duration; {
	case r.status() == rollbackInProgress && primary.reads == 1:
	case !rollout.tasksFail() && early:
		primary.data["runningCount"] = primary.running() + (s.data.number("desiredCount")-primary.running())/2
	case rollout.Outcome == RollBackByAlarm && r.status() == inProgress:
		names := s.data.child("deploymentConfiguration").child("alarms").list("alarmNames")
		r.data["alarms"] = object{"status": "TRIGGERED", "alarmNames": names, "triggeredAlarmNames": names}
		r.requestRollback(byAlarm)
	case rollout.Outcome == RollBackByHook && r.status() == inProgress:
		r.requestRollback(byHook)
	case !rollout.tasksFail():
		a.complete(s, primary)
	case primary.state() == completed: // a change of count has no outcome of its own
	case rollout.Outcome == Hang || early:
		a.failTask(s, primary, rollout)
	default:
		a.failTask(s, primary, rollout)
		a.fail(s, primary, rollout.Outcome == RollBack)
	}
}

func (a *account) complete(s *service, primary *deployment) {
	primary.data["runningCount"], primary.reads, primary.proven = s.data.number("desiredCount"), 0, true
	if primary.state() != completed {
		a.setState(primary, completed, "ECS deployment "+primary.id()+" completed.")
		a.addEvent(s, "(deployment "+primary.id()+") deployment completed.")
		a.recordCompletion(s, primary)
	}
	s.deployments = s.deployments[:1]
}

func (a *account) fail(s *service, primary *deployment, rollBack bool) {
	a.setState(primary, failed, "ECS deployment circuit breaker: tasks failed to start.")
	a.addEvent(s, "(deployment "+primary.id()+") deployment failed: tasks failed to start.")
	switch r := s.latestRecord(); {
	case r.status() == rollbackInProgress:
		a.finish(r, rollbackFailed, "")
	case rollBack && a.rollBack(s):
		previous := s.deployments[0]
		previous.data["rolloutStateReason"] = "ECS deployment circuit breaker: rolling back to deploymentId " + previous.id() + "."
		r.data["statusReason"] = byBreaker
		a.addEvent(s, "rolling back to deployment "+previous.id()+".")
	default:
		a.finish(r, stopped, "Service deployment stopped because the circuit breaker threshold was exceeded.")
	}
}

// rollBack makes the last completed deployment primary again, and reports whether there is one.
func (a *account) rollBack(s *service) bool {
	i := slices.IndexFunc(s.deployments, func(d *deployment) bool { return d.proven && d != s.deployments[0] })
	if i < 0 {
		return false
	}
	previous, r := s.deployments[i], s.latestRecord()
	s.deployments = slices.Insert(slices.Delete(s.deployments, i, i+1), 0, previous)
	s.data = s.data.without(rolling...)
	s.data.fill(previous.settings)
	a.setState(previous, inProgress, "ECS deployment "+previous.id()+" in progress.")
	r.data["status"], r.data["rollback"] = rollbackInProgress, object{"serviceRevisionArn": previous.revision, "startedAt": a.now()}
	return true
}

func (a *account) addEvent(s *service, text string) {
	const kept = 100
	event := object{"createdAt": a.now(), "message": "(service " + s.data.text("serviceName") + ") " + text}
	s.events = slices.Insert(s.events[:min(len(s.events), kept-1)], 0, any(event))
}

// viewDeployments adds the deployments, and the counts that follow from them, to a service's description.
func viewDeployments(s *service, view object) {
	deployments, revisions, running := []any{}, []any{}, 0
	for i, d := range s.deployments {
		shown := d.data.clone()
		if shown["status"], shown["desiredCount"] = active, d.running(); i == 0 {
			shown["status"], shown["desiredCount"] = "PRIMARY", s.data.number("desiredCount")
		}
		deployments, revisions, running = append(deployments, shown), append(revisions, object{"arn": d.revision}), running+d.running()
	}
	view["deployments"], view["currentServiceRevisions"], view["runningCount"] = deployments, revisions, running
	if r := s.latestRecord(); r.unfinished() {
		view["currentServiceDeployment"] = r.arn()
	}
}
