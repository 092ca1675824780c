package ecstest

import (
	"fmt"
	"math"
	"slices"
	"time"
)

// stage is a lifecycle stage of a BLUE_GREEN, LINEAR or CANARY deployment.
type stage struct {
	name    string
	minutes int // of bake time
}

// stagesOf returns nil for a rolling deployment.
func stagesOf(config object) []stage {
	shifts, minutes := 1, 0
	switch config.text("strategy") {
	case "ROLLING":
		return nil
	case "CANARY":
		canary := config.child("canaryConfiguration").clone()
		canary.fill(object{"canaryBakeTimeInMinutes": 10})
		shifts, minutes = 2, canary.number("canaryBakeTimeInMinutes")
	case "LINEAR":
		linear := config.child("linearConfiguration").clone()
		linear.fill(object{"stepPercent": 10, "stepBakeTimeInMinutes": 6})
		shifts, minutes = int(math.Ceil(100/max(linear.float("stepPercent"), 1))), linear.number("stepBakeTimeInMinutes")
	}
	stages := []stage{{"PRE_SCALE_UP", 0}, {"SCALE_UP", 0}, {"POST_SCALE_UP", 0}, {"TEST_TRAFFIC_SHIFT", 0}, {"POST_TEST_TRAFFIC_SHIFT", 0}}
	for range shifts {
		stages = append(stages, stage{"PRE_PRODUCTION_TRAFFIC_SHIFT", 0}, stage{"PRODUCTION_TRAFFIC_SHIFT", minutes})
	}
	stages[len(stages)-1].minutes = 0
	return append(stages, stage{"POST_PRODUCTION_TRAFFIC_SHIFT", 0}, stage{"BAKE_TIME", config.number("bakeTimeInMinutes")})
}

// advanceStage moves a deployment on by one description, and reports whether it has passed its last stage.
func (r *record) advanceStage(primary *deployment) (passed bool) {
	switch hook := r.awaitedHook(); {
	case hook != nil && time.Now().Before(time.Unix(int64(hook.number("expiresAt")), 0)):
	case hook != nil:
		if r.resolveHook("TIMED_OUT"); hook.text("timeoutAction") == "ROLLBACK" {
			r.requestRollback(byHook)
		}
	case time.Now().Before(r.holdsTo):
	case len(r.stages) == 0:
		return true
	default:
		if r.data.text("lifecycleStage") == "SCALE_UP" {
			primary.data["runningCount"] = r.service.data.number("desiredCount")
		}
		r.enterNextStage()
	}
	return false
}

func (r *record) enterNextStage() {
	next := r.stages[0]
	r.stages, r.holdsTo = r.stages[1:], time.Now().Add(time.Duration(next.minutes)*time.Minute)
	r.data["lifecycleStage"] = next.name
	for _, hook := range r.data.child("deploymentConfiguration").children("lifecycleHooks") {
		if hook.text("targetType") == "PAUSE" && slices.Contains(hook.texts("lifecycleStages"), next.name) {
			timeout, details := hook.child("timeoutConfiguration"), r.data.list("lifecycleHookDetails")
			r.data["lifecycleHookDetails"] = append(details, object{
				"hookId": fmt.Sprintf("ecs-pause-%s-%d", lastSegment(r.arn()), len(details)+1), "targetType": "PAUSE", "status": awaitingAction,
				"timeoutAction": timeout.text("action"), "expiresAt": int(time.Now().Unix()) + 60*timeout.number("timeoutInMinutes"),
			})
			return
		}
	}
}

const awaitingAction = "AWAITING_ACTION"

// awaitedHook returns nil unless the deployment is paused.
func (r *record) awaitedHook() object {
	for _, hook := range r.data.children("lifecycleHookDetails") {
		if hook.text("status") == awaitingAction {
			return hook
		}
	}
	return nil
}

func (r *record) resolveHook(status string) {
	if hook := r.awaitedHook(); hook != nil {
		hook["status"] = status
	}
}
