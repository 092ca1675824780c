package swarm

import (
	"cmp"
	"context"
	"io"
	"math"
	"slices"
	"time"

	engine "github.com/docker/docker/api/types/swarm"

	"github.com/ensure/ensure/internal/converge"
	"github.com/ensure/ensure/internal/errs"
	"github.com/ensure/ensure/internal/ptr"
	"github.com/ensure/ensure/swarm/internal/dockerapi"
)

// LogSpec selects the output of a service or of a task.
type LogSpec struct {
	_ [0]func()

	// Service is a service's name, for the output of all its tasks. Task is a task's full ID. Set one of the two.
	Service, Task string

	// Since leaves out the lines from before this time.
	Since time.Time
	// Tail starts with this many of each task's last lines. Zero means all lines.
	Tail int
	// Timestamps puts each line's time before it, as in RFC 3339.
	Timestamps bool
	// Follow goes on copying new lines until the context ends.
	Follow bool
}

// Validate returns the [ensure.InvalidError] that [CopyLog] would return for s, or nil. It sends no request.
func (s LogSpec) Validate() error {
	var problems errs.Problems
	if (s.Service == "") == (s.Task == "") {
		problems.Add("service", "set either Service or Task")
	} else if s.Service != "" {
		validateDNSLabel(&problems, s.Service)
	}
	within(&problems, "tail", &s.Tail, 0, math.MaxInt32)
	return problems.Err()
}

// CopyLog writes the standard output and error of a service or a task to w, as the containers printed them, so
// secrets that they print are not hidden. The lines of different tasks come in no particular order.
//
// It returns [ensure.ErrNotFound] for a service or task that does not exist. If a node is down, or the stream breaks
// off, it returns an error after the lines that did arrive. Without Follow, and without a deadline, it gives up after 10 minutes.
func CopyLog(ctx context.Context, c *Client, log LogSpec, w io.Writer) error {
	var problems errs.Problems
	c.validate(&problems, "client")
	if problems.Include("", log.Validate()); w == nil {
		problems.Add("w", "is nil")
	}
	if _, hasDeadline := ctx.Deadline(); !hasDeadline && !log.Follow {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, converge.DefaultWaitLimit)
		defer cancel()
	}
	query := dockerapi.LogQuery{Follow: log.Follow, Timestamps: log.Timestamps, Since: log.Since, Tail: log.Tail}
	call := c.call("swarm log", cmp.Or(log.Service, log.Task))
	if err := converge.Inspect(ctx, call, problems.Err(), func(ctx context.Context) error { return c.asPrerequisite(log.resolve(ctx, c, &query)) }); err != nil {
		return err
	}
	// The stream is not retried, since that would repeat the lines that have been written.
	return errs.About(call.Kind+" "+call.Name, cmp.Or(c.api.CopyLog(ctx, query, w, w), ctx.Err()))
}

// resolve finds the exact ID, since the daemon would also match a prefix of any ID.
func (s LogSpec) resolve(ctx context.Context, c *Client, query *dockerapi.LogQuery) error {
	if s.Task != "" {
		tasks, err := listTasks(ctx, c, "id", s.Task)
		i := slices.IndexFunc(tasks, func(t engine.Task) bool { return t.ID == s.Task })
		if i < 0 {
			return cmp.Or(err, errs.NotFound("swarm task", s.Task, "give the full ID of a task that the swarm still remembers"))
		}
		query.TaskID, query.TTY = s.Task, ptr.Value(tasks[i].Spec.ContainerSpec).TTY
		return nil
	}
	service, err := findService(ctx, c, s.Service)
	if service == nil {
		return cmp.Or(err, errNoService(s.Service))
	}
	query.ServiceID, query.TTY = service.ID, ptr.Value(service.Spec.TaskTemplate.ContainerSpec).TTY
	return nil
}
