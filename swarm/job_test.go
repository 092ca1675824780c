package swarm_test

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	engine "github.com/docker/docker/api/types/swarm"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/swarm"
)

// exiting returns a job that prints the lines and exits with the code.
func (h *host) exiting(code int, lines ...string) swarm.JobSpec {
	if h.fake != nil {
		h.fake.ScriptImage(image, strings.Join(append(lines, ""), "\n"), code)
	}
	return swarm.JobSpec{Service: swarm.ServiceSpec{Name: "migrate", Image: image, Args: append([]string{"exit", strconv.Itoa(code)}, lines...)}}
}

func exitCodes(result swarm.JobResult) (codes []int) {
	for _, task := range result.Tasks {
		codes = append(codes, *task.ExitCode)
	}
	return codes
}

func TestJobRunsOnceAndGivesItsLogAndExitCode(t *testing.T) {
	withSwarm(t, func(t *testing.T, h *host) {
		var log strings.Builder
		lines := strings.Fields("one two two two three four five six seven")
		job := h.exiting(0, lines...)
		job.Log = &log
		result := once(h, swarm.RunJob, job, ensure.Created)
		assert.Equal(t, []int{0}, exitCodes(result))
		assert.Equal(t, "node-1", result.Tasks[0].Node)
		assert.Equal(t, lines, strings.Fields(log.String()))
		assert.Empty(t, result.Warnings)

		log.Reset()
		job.Service.TTY = new(true)
		assert.Equal(t, []string{"tty", "forceUpdate"}, paths(once(h, swarm.RunJob, job, ensure.Updated).Report))
		assert.Equal(t, lines, strings.Fields(log.String()))

		log.Reset()
		job = h.exiting(3, "broken")
		job.Log = &log
		result, err := swarm.RunJob(t.Context(), h.client, job, nil)
		requireKind(t, err, ensure.ErrRolloutFailed, "non-zero exit (3)")
		assert.Equal(t, ensure.Updated, result.Action)
		assert.Equal(t, []int{3}, exitCodes(result))
		assert.Equal(t, "broken\n", log.String())

		assert.Contains(t, result.Diff(), "~ totalCompletions: 1 -> 0")
		_, err = swarm.WaitForService(t.Context(), h.client, swarm.ServiceWait{Name: "migrate"}, nil)
		requireKind(t, err, ensure.ErrRolloutFailed, "has been stopped")

		h.Restart() // a new leader replaces the failed tasks of a job that has not been stopped
		h.ensureCluster(swarm.ClusterSpec{})
		time.Sleep(6 * time.Second)
		tasks := must(swarm.ListTasks(t.Context(), h.client, swarm.TaskFilter{Service: "migrate"}))
		assert.Len(t, slices.DeleteFunc(tasks, func(task swarm.Task) bool { return task.State == "complete" }), 1)
	})
}

func TestJobWithAKeyIsIdempotent(t *testing.T) {
	withSwarm(t, func(t *testing.T, h *host) {
		keyed := func(key string, code int) swarm.JobSpec {
			job := h.exiting(code)
			job.Once, job.Service.MaxConcurrent = key, new(2)
			return job
		}
		twice(h, swarm.RunJob, keyed("v1", 0), ensure.Created)
		assert.Equal(t, []int{0, 0}, exitCodes(once(h, swarm.RunJob, keyed("v1", 1), ensure.Unchanged)))

		_, err := swarm.RunJob(t.Context(), h.client, keyed("v2", 1), nil)
		require.ErrorIs(t, err, ensure.ErrRolloutFailed)
		twice(h, swarm.RunJob, keyed("v2", 0), ensure.Updated)
		once(h, swarm.RunJob, keyed("", 0), ensure.Updated)
		for _, earlier := range []string{"v1", "v2"} {
			assert.Empty(t, once(h, swarm.RunJob, keyed(earlier, 0), ensure.Unchanged).Tasks)
		}
		// The format as it is stored for good, worked out with sha256sum.
		assert.Equal(t, "3bfc269594ef6492,fb04dcb6970e4c3d", must(swarm.ExportService(t.Context(), h.client, "migrate")).Labels["ensure.once-succeeded"])
	})
}

func TestFailedJobOfSeveralTasksIsStopped(t *testing.T) {
	everywhere(t, 2, func(t *testing.T, hosts []*host) {
		h := hosts[0].readyForTasks()
		hosts[1].join(h, swarm.RoleWorker)
		if h.fake == nil {
			hosts[1].machine.(interface{ LoadImage() }).LoadImage()
		}
		for _, mode := range []swarm.Mode{swarm.ModeReplicatedJob, swarm.ModeGlobalJob} {
			job := h.exiting(4)
			if job.Service.Name, job.Service.Mode = string(mode), mode; mode == swarm.ModeReplicatedJob {
				job.Service.MaxConcurrent = new(3)
			}
			result, err := swarm.RunJob(t.Context(), h.client, job, nil)
			requireKind(t, err, ensure.ErrRolloutFailed, "non-zero exit (4)")
			assert.Equal(t, ensure.Created, result.Action)
			h.until("free of tasks", func() bool {
				return !slices.ContainsFunc(must(swarm.ListTasks(t.Context(), h.client, swarm.TaskFilter{})), func(task swarm.Task) bool { return task.ExitCode == nil })
			})

			job.Service.Args = h.exiting(0).Service.Args
			assert.NotContains(t, exitCodes(once(h, swarm.RunJob, job, ensure.Updated)), 4)
		}
	})
}

func TestReplacementAgainstTheRestartPolicyFailsTheJob(t *testing.T) {
	onFakes(t, 1, func(t *testing.T, hosts []*host) {
		h := hosts[0].readyForTasks()
		h.on("/tasks", func(w http.ResponseWriter, _ *http.Request) {
			iteration := get[engine.Service](h, "/services/migrate").JobStatus.JobIteration
			tasks := []engine.Task{{ID: "first", JobIteration: &iteration}, {ID: "second", JobIteration: &iteration}}
			tasks[0].Status.State, tasks[1].Status.State = engine.TaskStateFailed, engine.TaskStateComplete
			assert.NoError(t, json.NewEncoder(w).Encode(tasks))
		})
		job := h.exiting(0)
		_, err := swarm.RunJob(t.Context(), h.client, job, nil)
		requireKind(t, err, ensure.ErrRolloutFailed, "against the restart policy")
		job.Service.Restart = swarm.RestartPolicy{Condition: "on-failure", MaxAttempts: new(1)}
		once(h, swarm.RunJob, job, ensure.Updated)
	})
}

func TestJobThatIsStillRunningIsNotStopped(t *testing.T) {
	withSwarm(t, func(t *testing.T, h *host) {
		once(h, swarm.EnsureNode, swarm.NodeSpec{Node: h.name, Availability: swarm.AvailabilityPause}, ensure.Updated)
		job := h.exiting(0)
		job.Once, job.Timeout = "v1", time.Second
		result, err := swarm.RunJob(t.Context(), h.client, job, nil)
		require.ErrorIs(t, err, context.DeadlineExceeded)
		assert.Equal(t, ensure.Created, result.Action)
		refused(h, swarm.RunJob, h.exiting(0), ensure.ErrRefused, "an earlier run has not ended")

		once(h, swarm.EnsureNode, swarm.NodeSpec{Node: h.name, Availability: swarm.AvailabilityActive}, ensure.Updated)
		job.Timeout = 0
		assert.Equal(t, []int{0}, exitCodes(once(h, swarm.RunJob, job, ensure.Unchanged)))
	})
}

func TestJobThatFindsNoNodeCanBeCorrected(t *testing.T) {
	withSwarm(t, func(t *testing.T, h *host) {
		first, second := h.exiting(0), h.exiting(0)
		first.Once, second.Once, second.Timeout = "v1", "v2", 2*time.Second
		once(h, swarm.RunJob, first, ensure.Created)
		once(h, swarm.EnsureNode, swarm.NodeSpec{Node: h.name, Availability: swarm.AvailabilityPause}, ensure.Updated)
		for _, role := range []string{"managr", "manager"} {
			second.Service.Placement.Constraints = []string{"node.role == " + role}
			result, err := swarm.RunJob(t.Context(), h.client, second, nil)
			require.ErrorIs(t, err, context.DeadlineExceeded)
			assert.Contains(t, result.Diff(), role)
		}

		once(h, swarm.EnsureNode, swarm.NodeSpec{Node: h.name, Availability: swarm.AvailabilityActive}, ensure.Updated)
		second.Timeout = 0
		assert.Equal(t, []int{0}, exitCodes(once(h, swarm.RunJob, second, ensure.Unchanged)))
		once(h, swarm.RunJob, first, ensure.Unchanged)
	})
}

func TestRivalsRunIsNotTakenForALostWrite(t *testing.T) {
	for _, keys := range [][2]string{{"ours", "theirs"}, {}} {
		t.Run(keys[0], func(t *testing.T) {
			onFakes(t, 1, func(t *testing.T, hosts []*host) {
				h := hosts[0].readyForTasks()
				ours, theirs := h.exiting(0), h.exiting(0, "theirs")
				once(h, swarm.RunJob, ours, ensure.Created)
				ours.Once, theirs.Once = keys[0], keys[1]
				h.on("/update", func(http.ResponseWriter, *http.Request) {
					h.on("/update", h.daemon.ServeHTTP)
					must(swarm.RunJob(t.Context(), h.client, theirs, nil))
					panic(http.ErrAbortHandler)
				})
				must(swarm.RunJob(t.Context(), h.client, ours, nil))
				assert.Equal(t, ours.Service.Args, must(swarm.ExportService(t.Context(), h.client, "migrate")).Args)
			})
		})
	}
}

func TestJobRefusals(t *testing.T) {
	onFakes(t, 1, func(t *testing.T, hosts []*host) {
		h := hosts[0].readyForTasks()
		refused(h, swarm.RunJob, swarm.JobSpec{Once: "\xff", Service: swarm.ServiceSpec{
			Name: "a", Mode: swarm.ModeGlobal, Restart: swarm.RestartPolicy{Condition: "any"}, Labels: map[string]string{"ensure.once": "a"},
		}}, ensure.ErrInvalid, `service.mode: "global" must be empty`)
		refused(h, swarm.RunJob, swarm.JobSpec{Service: swarm.ServiceSpec{Name: "a", Image: image, TotalCompletions: new(0)}}, ensure.ErrInvalid, "without running")
		refused(h, swarm.RunJob, swarm.JobSpec{Service: swarm.ServiceSpec{Name: "a", Image: image, MaxConcurrent: new(0)}}, ensure.ErrInvalid, "would never run")
		h.deploy(web(), ensure.Created)
		refused(h, swarm.RunJob, swarm.JobSpec{Service: swarm.ServiceSpec{Name: "web", Image: image}}, ensure.ErrImmutable, "mode")

		job := h.exiting(0, "lost")
		job.Log = new(strings.Builder)
		h.on("/logs", func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, "configured logging driver does not support reading", http.StatusNotImplemented)
		})
		assert.Contains(t, once(h, swarm.RunJob, job, ensure.Created).Diff(), "may be incomplete: Error response from daemon: configured logging driver")
	})
}

func TestWaitGivesUpAfterCrashes(t *testing.T) {
	withSwarm(t, func(t *testing.T, h *host) {
		spec := web()
		spec.Args, spec.Update.Monitor = h.exiting(3).Service.Args, time.Minute
		once(h, swarm.EnsureService, spec, ensure.Created)
		_, err := swarm.WaitForService(t.Context(), h.client, swarm.ServiceWait{Name: "web", MaxCrashes: 3}, nil)
		requireKind(t, err, ensure.ErrRolloutFailed, "tasks have crashed")
		failure, _ := errors.AsType[*ensure.RolloutError](err)
		assert.Equal(t, []string{"task: non-zero exit (3)"}, failure.StopReasons)
	})
}
