package ecstest

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// The statuses of a service deployment, beside inProgress and stopped.
const (
	successful         = "SUCCESSFUL"
	rollbackRequested  = "ROLLBACK_REQUESTED"
	rollbackInProgress = "ROLLBACK_IN_PROGRESS"
	rollbackSuccessful = "ROLLBACK_SUCCESSFUL"
	rollbackFailed     = "ROLLBACK_FAILED"
)

// record is a service deployment, which is ECS's lasting record of a rollout.
type record struct {
	data    object // as DescribeServiceDeployments shows it
	service *service

	stages  []stage   // those after the current stage
	holdsTo time.Time // the end of the current stage's bake time
}

func (r *record) arn() string    { return r.data.text("serviceDeploymentArn") }
func (r *record) status() string { return r.data.text("status") }

// unfinished accepts a nil record.
func (r *record) unfinished() bool {
	return r != nil && slices.Contains([]string{inProgress, rollbackRequested, rollbackInProgress}, r.status())
}

// latestRecord returns nil for a service that ECS does not roll out.
func (s *service) latestRecord() *record {
	if len(s.records) == 0 {
		return nil
	}
	return s.records[len(s.records)-1]
}

// startRecord begins the record of a deployment that is about to become primary.
func (a *account) startRecord(s *service, d *deployment) {
	arn := strings.Replace(s.arn(), ":service/", ":service-deployment/", 1) + fmt.Sprintf("/sd-%x", a.lastID)
	if replaced := s.latestRecord(); replaced.unfinished() {
		a.finish(replaced, stopped, "Replaced by "+arn)
	}
	sources := []any{}
	for _, source := range s.deployments {
		sources = append(sources, revisionSummary(source, source.running()))
	}
	r := &record{service: s, data: object{
		"serviceDeploymentArn": arn, "status": inProgress, "createdAt": a.now(), "startedAt": a.now(),
		"sourceServiceRevisions": sources, "targetServiceRevision": revisionSummary(d, s.data.number("desiredCount")),
	}}
	r.data.fill(s.data.pick("serviceArn", "clusterArn", "deploymentConfiguration"))
	if r.stages = stagesOf(s.data.child("deploymentConfiguration")); len(r.stages) > 0 {
		r.data["lifecycleStage"] = "SCALE_UP"
		if a.rolloutOf(d).staged() {
			r.enterNextStage()
		}
	}
	s.records, a.records[arn] = append(s.records, r), r
}

func revisionSummary(d *deployment, requested int) object {
	return object{"arn": d.revision, "requestedTaskCount": requested, "runningTaskCount": d.running(), "pendingTaskCount": 0}
}

// finish ends a record. An empty reason keeps the earlier reason.
func (a *account) finish(r *record, status, reason string) {
	maps.Copy(r.data, object{"status": status, "finishedAt": a.now()})
	if delete(r.data, "lifecycleStage"); reason != "" {
		r.data["statusReason"] = reason
	}
	r.resolveHook("FAILED")
}

// recordCompletion is for the primary deployment, which a rollback may have brought back.
func (a *account) recordCompletion(s *service, primary *deployment) {
	switch r := s.latestRecord(); r.status() {
	case inProgress:
		r.data["targetServiceRevision"] = revisionSummary(primary, primary.running())
		a.finish(r, successful, "")
	case rollbackInProgress:
		a.finish(r, rollbackSuccessful, "")
	}
}

// requestRollback leaves the rollback itself to the next description of the service.
func (r *record) requestRollback(reason string) {
	maps.Copy(r.data, object{"status": rollbackRequested, "statusReason": reason})
	r.resolveHook("FAILED")
}

func (a *account) listServiceDeployments(in object) (object, *Fault) {
	s, fault := a.service(in)
	if fault != nil {
		return nil, fault
	}
	var arns []string // oldest first, since ECS promises no order
	for _, r := range s.records {
		if !in.has("status") || slices.Contains(in.texts("status"), r.status()) {
			arns = append(arns, r.arn())
		}
	}
	output, fault := page("serviceDeployments", arns, in, 20)
	if fault != nil {
		return nil, fault
	}
	briefs := []object{}
	for _, arn := range output["serviceDeployments"].([]string) {
		data := a.records[arn].data
		brief := data.pick("serviceDeploymentArn", "serviceArn", "clusterArn", "status", "statusReason", "createdAt", "startedAt", "finishedAt")
		brief["targetServiceRevisionArn"], briefs = data.child("targetServiceRevision")["arn"], append(briefs, brief)
	}
	output["serviceDeployments"] = briefs
	return output, nil
}

func (a *account) describeServiceDeployments(in object) (object, *Fault) {
	arns := in.texts("serviceDeploymentArns")
	if fault := a.ifStrict(checkARNs(arns)); fault != nil {
		return nil, fault
	}
	found, failures := []object{}, []object{}
	for _, arn := range arns {
		if r := a.records[arn]; r != nil && r.service.status() != inactive {
			found = append(found, r.data)
		} else {
			failures = append(failures, missing(arn))
		}
	}
	return object{"serviceDeployments": found, "failures": failures}, nil
}

// checkARNs is for the operations that describe service deployments and service revisions.
func checkARNs(arns []string) *Fault {
	const maxPerCall = 20
	switch {
	case len(arns) < 1 || len(arns) > maxPerCall:
		return invalidParameter("The list of ARNs must have between 1 and %d items.", maxPerCall)
	case len(slices.Compact(slices.Sorted(slices.Values(arns)))) < len(arns):
		return refusal("ServerException", "Service Unavailable. Please try again later.")
	default:
		return nil
	}
}

// unfinishedRecord returns the service deployment that a request names.
func (a *account) unfinishedRecord(in object) (*record, *Fault) {
	switch r := a.records[in.text("serviceDeploymentArn")]; {
	case r == nil || r.service.status() != active:
		return nil, refusal("ServiceDeploymentNotFoundException", "The service deployment does not exist.")
	case !r.unfinished():
		return nil, refusal("ConflictException", "The service deployment has already finished.")
	default:
		return r, nil
	}
}

const byUser = "Service deployment rolled back by user."

func (a *account) stopServiceDeployment(in object) (object, *Fault) {
	r, fault := a.unfinishedRecord(in)
	switch {
	case fault != nil:
		return nil, fault
	case in.text("stopType") != "ROLLBACK":
		return nil, invalidParameter("stopType must be ROLLBACK.")
	case r.status() == inProgress:
		r.requestRollback(byUser)
	}
	return r.data.pick("serviceDeploymentArn"), nil
}

func (a *account) continueServiceDeployment(in object) (object, *Fault) {
	r, fault := a.unfinishedRecord(in)
	switch {
	case fault != nil:
		return nil, fault
	case r.awaitedHook() == nil || r.awaitedHook().text("hookId") != in.text("hookId"):
		return nil, invalidParameter("The lifecycle hook is not awaiting action.")
	case in.text("action") == "ROLLBACK":
		r.requestRollback(byUser)
	default:
		r.resolveHook("SUCCEEDED")
	}
	return r.data.pick("serviceDeploymentArn"), nil
}
