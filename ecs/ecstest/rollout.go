package ecstest

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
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

	// StoppedReason and ExitCode say why the tasks of an unsuccessful deployment stop. By default an
	// essential container exits with code 1. With only a StoppedReason, the tasks stop before any container runs.
	StoppedReason string
	ExitCode      int
}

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
	reads    int    // since it last had something to do
}

func (d *deployment) id() string    { return d.data.text("id") }
func (d *deployment) state() string { return d.data.text("rolloutState") }
func (d *deployment) running() int  { return d.data.number("runningCount") }

func (a *account) setState(d *deployment, state, reason string) {
	maps.Copy(d.data, object{"rolloutState": state, "rolloutStateReason": reason, "updatedAt": a.now()})
	d.reads = 0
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
	s.deployments = slices.Insert(s.deployments, 0, d)
}

func (a *account) rolloutOf(d *deployment) Rollout {
	containers := a.findRevision(d.data.text("taskDefinition"), false).children("containerDefinitions")
	for _, rollout := range slices.Backward(a.rollouts) {
		if rollout.Image == "" || slices.ContainsFunc(containers, func(c object) bool { return c.text("image") == rollout.Image }) {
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
	if rollout := a.rolloutOf(s.deployments[0]); rollout.Outcome == Succeed && rollout.Reads == 0 {
		a.advance(s)
	}
}

// advance moves the service's primary deployment on by one description.
func (a *account) advance(s *service) {
	if len(s.deployments) == 0 {
		return
	}
	primary, desired := s.deployments[0], s.data.number("desiredCount")
	if primary.state() == failed || primary.state() == completed && primary.running() == desired {
		return
	}
	rollout := a.rolloutOf(primary)
	primary.reads++
	switch early := primary.reads <= rollout.Reads; {
	case strings.Contains(primary.data.text("rolloutStateReason"), "rolling back") && primary.reads == 1:
	case rollout.Outcome == Succeed && early:
		primary.data["runningCount"] = primary.running() + (desired-primary.running())/2
	case rollout.Outcome == Succeed:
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
	}
	s.deployments = s.deployments[:1]
}

func (a *account) fail(s *service, primary *deployment, rollBack bool) {
	a.setState(primary, failed, "ECS deployment circuit breaker: tasks failed to start.")
	a.addEvent(s, "(deployment "+primary.id()+") deployment failed: tasks failed to start.")
	i := slices.IndexFunc(s.deployments, func(d *deployment) bool { return d.proven && d != primary })
	if !rollBack || i < 0 {
		return
	}
	previous := s.deployments[i]
	s.deployments = slices.Insert(slices.Delete(s.deployments, i, i+1), 0, previous)
	s.data = s.data.without(rolling...)
	s.data.fill(previous.settings)
	a.setState(previous, inProgress, "ECS deployment circuit breaker: rolling back to deploymentId "+previous.id()+".")
	a.addEvent(s, "rolling back to deployment "+previous.id()+".")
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
}
