package swarm_test

import (
	"context"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/swarm"
)

func TestBadUpdates(t *testing.T) {
	withSwarm(t, func(t *testing.T, h *host) {
		good, bad := web(), web()
		good.Update.FailureAction = "rollback"
		bad.Image = absentImage
		h.deploy(good, ensure.Created)

		err := h.await(once(h, swarm.EnsureService, bad, ensure.Updated))
		require.ErrorIs(t, err, ensure.ErrRolloutFailed)
		require.ErrorContains(t, err, "rolled back")
		require.ErrorContains(t, err, "No such image")
		require.NoError(t, h.await(once(h, swarm.EnsureService, good, ensure.Unchanged)), "that rollback is not this call's")
		require.ErrorIs(t, h.await(swarm.ServiceResult{}), ensure.ErrRolloutFailed)

		bad.Update.FailureAction = "pause"
		for _, want := range []ensure.Action{ensure.Updated, ensure.Unchanged} {
			err = h.await(once(h, swarm.EnsureService, bad, want))
			require.ErrorIs(t, err, ensure.ErrRolloutFailed)
			require.ErrorContains(t, err, "update paused")
		}
		h.deploy(good, ensure.Updated)
		assert.Len(t, h.runningTasks(), 2)
	})
}

func TestNewServiceThatNeverRunsTimesOutWithItsErrors(t *testing.T) {
	withSwarm(t, func(t *testing.T, h *host) {
		wait := swarm.ServiceWait{Name: "web", Timeout: 20 * time.Second}
		refused(h, swarm.WaitForService, wait, ensure.ErrNotFound, "no such service")
		spec := web()
		spec.Image = absentImage
		once(h, swarm.EnsureService, spec, ensure.Created)
		_, err := swarm.WaitForService(t.Context(), h.client, wait, nil)
		require.ErrorIs(t, err, context.DeadlineExceeded)
		require.ErrorContains(t, err, "0 of 2 tasks run the present spec; task errors: No such image")
		plan, err := swarm.WaitForService(t.Context(), h.client, wait, dryRun)
		require.NoError(t, err)
		assert.Contains(t, plan.Warnings[0], "would wait")
	})
}

func TestModes(t *testing.T) {
	withSwarm(t, func(t *testing.T, h *host) {
		remove := func(force bool) {
			twice(h, swarm.RemoveService, swarm.ServiceRemoval{Name: "web", Force: force}, ensure.Removed)
		}
		h.deploy(swarm.ServiceSpec{Name: "web", Image: image, Mode: swarm.ModeGlobal, Update: web().Update}, ensure.Created)
		assert.Len(t, h.runningTasks(), 1)
		refused(h, swarm.EnsureService, swarm.ServiceSpec{Name: "web", Mode: swarm.ModeReplicated}, ensure.ErrImmutable, "mode: ")
		refused(h, swarm.EnsureService, swarm.ServiceSpec{Name: "web", Replicas: new(2)}, ensure.ErrInvalid, "cannot be set in mode")
		refused(h, swarm.RemoveService, swarm.ServiceRemoval{Name: "web"}, ensure.ErrRefused, "set Force")
		once(h, swarm.RemoveService, swarm.ServiceRemoval{Name: h.web().ID[:8], Force: true}, ensure.Unchanged)
		remove(true)

		job := swarm.ServiceSpec{Name: "web", Image: image, Args: []string{"exit", "0"}, Mode: swarm.ModeGlobalJob, Restart: swarm.RestartPolicy{Condition: "none"}}
		h.deploy(job, ensure.Created)
		remove(false)
		job.Mode, job.MaxConcurrent, job.TotalCompletions = swarm.ModeReplicatedJob, new(2), new(1)
		h.deploy(job, ensure.Created)
		job.Image = absentImage
		failed := once(h, swarm.EnsureService, job, ensure.Updated)
		assert.Equal(t, []string{"this runs the job again"}, failed.Warnings)
		require.ErrorContains(t, h.await(failed), "the job has given up: 0 of 1")
	})
}

func TestGlobalServiceWhoseTasksAllFailIsNoSuccess(t *testing.T) {
	withSwarm(t, func(t *testing.T, h *host) {
		spec := swarm.ServiceSpec{Name: "web", Image: absentImage, Mode: swarm.ModeGlobal, Update: web().Update, Restart: swarm.RestartPolicy{Condition: "none"}}
		err := h.await(once(h, swarm.EnsureService, spec, ensure.Created))
		require.ErrorIs(t, err, ensure.ErrRolloutFailed)
		require.ErrorContains(t, err, "stopped restarting its tasks: 0 of 1")
	})
}

func TestScaledToZeroCanBeRemovedAtOnce(t *testing.T) {
	withSwarm(t, func(_ *testing.T, h *host) {
		h.deploy(web(), ensure.Created)
		h.deploy(swarm.ServiceSpec{Name: "web", Replicas: new(0)}, ensure.Updated)
		once(h, swarm.RemoveService, swarm.ServiceRemoval{Name: "web"}, ensure.Removed)
	})
}

func TestAnyWriteResumesAPausedUpdate(t *testing.T) {
	withSwarm(t, func(t *testing.T, h *host) {
		spec := web()
		spec.Replicas, spec.Update.Parallelism = new(4), new(1)
		spec.Secrets = []swarm.File{{Name: once(h, swarm.EnsureSecret, password("one"), ensure.Created).Name}}
		h.deploy(spec, ensure.Created)
		spec.Image, spec.Secrets = absentImage, []swarm.File{}
		require.ErrorIs(t, h.await(once(h, swarm.EnsureService, spec, ensure.Updated)), ensure.ErrRolloutFailed)

		result := once(h, swarm.EnsureService, swarm.ServiceSpec{Name: "web", Labels: map[string]string{"a": "b"}}, ensure.Updated)
		assert.True(t, result.RestartsTasks)
		assert.Contains(t, result.Warnings[0], "resumes the paused update")
		// Neither spec names the secret now, but the healthy tasks have it.
		once(h, swarm.RemoveSecret, swarm.SecretRemoval{Name: "password", UnusedVersions: true}, ensure.Unchanged)
	})
}

func TestEarlierPauseThatHasHealedIsNoFailure(t *testing.T) {
	onFakes(t, 1, func(t *testing.T, hosts []*host) {
		h := hosts[0].readyForTasks()
		spec := swarm.ServiceSpec{Name: "web", Image: image}
		h.deploy(spec, ensure.Created)
		spec.Image = absentImage
		require.ErrorContains(t, h.await(once(h, swarm.EnsureService, spec, ensure.Updated)), "RestartService")
		h.fake.FailImage(absentImage, "")
		h.until("healed", func() bool { return len(h.runningTasks()) == 1 })
		require.NoError(t, h.await(once(h, swarm.EnsureService, spec, ensure.Unchanged)))
	})
}

// For a moment after such a change, the old tasks still look like the outcome.
func TestWaitGivesNewConstraintsTimeToMoveTasks(t *testing.T) {
	onFakes(t, 1, func(t *testing.T, hosts []*host) {
		h, spec := hosts[0].readyForTasks(), web()
		h.deploy(spec, ensure.Created)
		time.Sleep(time.Minute)
		spec.Placement.Constraints = []string{"node.labels.zone == a"}
		update := once(h, swarm.EnsureService, spec, ensure.Updated)

		start := time.Now()
		require.NoError(t, h.await(update))
		assert.GreaterOrEqual(t, time.Since(start), 2*time.Second)
	})
}

func TestTaskThatExitsWithZeroAndIsNotRestartedIsDone(t *testing.T) {
	withSwarm(t, func(t *testing.T, h *host) {
		if h.fake != nil {
			h.fake.CompleteImage(image)
		}
		spec := web()
		spec.Args, spec.Restart.Condition = []string{"exit", "0"}, "on-failure"
		h.deploy(spec, ensure.Created)
		spec.Env = map[string]string{"RUN": "2"} // Docker pauses an update whose tasks end so soon
		h.deploy(spec, ensure.Updated)
		once(h, swarm.RemoveService, swarm.ServiceRemoval{Name: "web", Force: true}, ensure.Removed)

		spec.Mode, spec.Replicas, spec.Restart.Condition = swarm.ModeGlobal, nil, "none"
		h.deploy(spec, ensure.Created)
		spec.Image = absentImage
		require.ErrorIs(t, h.await(once(h, swarm.EnsureService, spec, ensure.Updated)), ensure.ErrRolloutFailed)
	})
}

func TestUpdateThatAnExitWithZeroStopsIsAFailure(t *testing.T) {
	onFakes(t, 1, func(t *testing.T, hosts []*host) {
		h := hosts[0].readyForTasks()
		h.fake.CompleteImage("once:1")
		spec := web()
		spec.Restart.Condition = "on-failure"
		h.deploy(spec, ensure.Created)
		spec.Image = "once:1"
		requireKind(t, h.await(once(h, swarm.EnsureService, spec, ensure.Updated)), ensure.ErrRolloutFailed, "exited, with code 0", `"continue"`)
		spec.Update.FailureAction = "continue"
		h.deploy(spec, ensure.Updated)

		// Docker pauses a rollback too, when the earlier spec's task exits.
		h.on("/services", func(w http.ResponseWriter, r *http.Request) {
			listed := h.raw(r.Method, "/services", "").Body.String()
			_, _ = io.WriteString(w, strings.Replace(listed, `"State":"completed"`, `"State":"rollback_paused"`, 1))
		})
		require.ErrorIs(t, h.await(swarm.ServiceResult{}), ensure.ErrRolloutFailed)
	})
}

func TestWaitCountsTasksAndNamesStopReasons(t *testing.T) {
	t.Parallel()
	onFakes(t, 1, func(t *testing.T, hosts []*host) {
		h, spec := hosts[0].readyForTasks(), web()
		require.NoError(t, h.await(once(h, swarm.EnsureService, spec, ensure.Created)))
		spec.Image = absentImage
		once(h, swarm.EnsureService, spec, ensure.Updated)

		var counts [][2]int
		_, err := swarm.WaitForService(t.Context(), h.client, swarm.ServiceWait{Name: "web"}, &ensure.Options{OnEvent: func(event ensure.Event) {
			if event.Kind == ensure.EventWaiting {
				counts = append(counts, [2]int{event.Done, event.Total})
			}
		}})
		var failure *ensure.RolloutError
		require.ErrorAs(t, err, &failure)
		assert.Equal(t, []string{"No such image: " + absentImage}, failure.StopReasons)
		assert.Contains(t, counts, [2]int{0, 2})
	})
}
