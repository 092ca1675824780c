package swarm

import (
	"bytes"
	"context"
	"io"
	"maps"
	"slices"
	"time"

	engine "github.com/docker/docker/api/types/swarm"

	"github.com/ensure/ensure/internal/ptr"
	"github.com/ensure/ensure/swarm/internal/dockerapi"
)

// jobLog copies the output of a job's tasks, a piece at each poll. It does not follow the log, because Docker never
// ends a followed log, and so nothing would tell when a task's last line has arrived.
type jobLog struct {
	to    io.Writer
	tasks map[string]*taskLog
}

type taskLog struct {
	stdout, stderr logCursor
	complete       bool  // the task had ended before its log was last read
	err            error // of the latest read
}

// copyNew writes what the tasks have printed since the last call.
func (l *jobLog) copyNew(ctx context.Context, c *Client, tasks []engine.Task) {
	const limit = 30 * time.Second // the manager waits without end for a node that has gone
	if l.tasks == nil {
		l.tasks = map[string]*taskLog{}
	}
	for _, task := range tasks {
		hasStarted := ptr.Value(task.Status.ContainerStatus).ContainerID != "" && (hasEnded(task) || task.Status.State == engine.TaskStateRunning)
		if l.tasks[task.ID] == nil {
			l.tasks[task.ID] = &taskLog{stdout: logCursor{to: l.to}, stderr: logCursor{to: l.to}}
		}
		if log := l.tasks[task.ID]; l.to != nil && hasStarted && !log.complete {
			limited, cancel := context.WithTimeout(ctx, limit)
			query := dockerapi.LogQuery{TaskID: task.ID, TTY: ptr.Value(task.Spec.ContainerSpec).TTY, Timestamps: true, Since: log.rewind()}
			log.err = c.api.CopyLog(limited, query, &log.stdout, &log.stderr)
			log.complete = log.err == nil && hasEnded(task)
			cancel()
		}
	}
}

// rewind prepares for a read, and returns the time to read from.
func (t *taskLog) rewind() time.Time {
	const reordering = time.Second // a line of one stream can be stored just after a later line of the other
	t.stdout.skip, t.stderr.skip = t.stdout.atLatest, t.stderr.atLatest
	if latest := slices.MaxFunc([]time.Time{t.stdout.latest, t.stderr.latest}, time.Time.Compare); !latest.IsZero() {
		return latest.Add(-reordering)
	}
	return time.Time{}
}

func (l *jobLog) warnings() (warnings []string) {
	for _, id := range slices.Sorted(maps.Keys(l.tasks)) {
		if err := l.tasks[id].err; err != nil {
			warnings = append(warnings, "the log of task "+id+" may be incomplete: "+err.Error())
		}
	}
	return warnings
}

// logCursor takes the messages of one stream, each with its time, and passes on the messages that are new.
type logCursor struct {
	to       io.Writer
	latest   time.Time
	atLatest int // how many messages with the latest time have been passed on; the parts of a long line share a time
	skip     int // how many of those the present read has yet to repeat
}

func (c *logCursor) Write(message []byte) (int, error) {
	stamp, text, _ := bytes.Cut(message, []byte(" "))
	at, err := time.Parse(time.RFC3339Nano, string(stamp))
	switch {
	case err != nil:
		text = message
	case at.Before(c.latest):
		return len(message), nil
	case at.After(c.latest):
		c.latest, c.atLatest, c.skip = at, 1, 0
	case c.skip > 0:
		c.skip--
		return len(message), nil
	default:
		c.atLatest++
	}
	_, err = c.to.Write(text)
	return len(message), err
}
