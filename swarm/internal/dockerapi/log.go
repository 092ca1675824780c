package dockerapi

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/docker/docker/pkg/stdcopy"
)

// LogQuery selects the log of a service, or of a task if TaskID is set.
type LogQuery struct {
	ServiceID, TaskID string
	// TTY says that the container has a terminal. The daemon then sends its output as one plain stream.
	TTY bool

	Follow, Timestamps bool
	Since              time.Time
	// Tail is how many of each task's last lines to start with. Zero means all.
	Tail int
}

// CopyLog writes each message of a log with one call of Write. Unlike other requests, it has no time limit of its own.
func (c *Client) CopyLog(ctx context.Context, q LogQuery, stdout, stderr io.Writer) error {
	if c.FailsOver() {
		return c.failover.once(ctx, func(manager *Client) error { return manager.CopyLog(ctx, q, stdout, stderr) })
	}
	version, err := c.Version(ctx)
	if err != nil {
		return err
	}
	outgoing, err := c.encode(ctx, q.request(version))
	if err != nil {
		return err
	}
	response, err := c.pooled.RoundTrip(outgoing)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	switch {
	case response.StatusCode != http.StatusOK:
		const maxRefusal = 64 << 10
		body, _ := io.ReadAll(io.LimitReader(response.Body, maxRefusal)) // the status says enough
		return refusalOf(response, body)
	case q.TTY:
		return copyLines(stdout, response.Body)
	default:
		_, err = stdcopy.StdCopy(stdout, stderr, response.Body)
		return err
	}
}

func (q LogQuery) request(version string) request {
	r := request{method: http.MethodGet, path: "/v" + version + "/services/" + q.ServiceID + "/logs", query: url.Values{
		"stdout": {"true"}, "stderr": {"true"}, "follow": {strconv.FormatBool(q.Follow)}, "timestamps": {strconv.FormatBool(q.Timestamps)},
	}}
	if q.TaskID != "" {
		r.path = "/v" + version + "/tasks/" + q.TaskID + "/logs"
	}
	if !q.Since.IsZero() {
		r.query.Set("since", fmt.Sprintf("%d.%09d", q.Since.Unix(), q.Since.Nanosecond()))
	}
	if q.Tail > 0 {
		r.query.Set("tail", strconv.Itoa(q.Tail))
	}
	return r
}

func copyLines(to io.Writer, from io.Reader) error {
	for lines := bufio.NewReader(from); ; {
		line, err := lines.ReadBytes('\n')
		if len(line) > 0 {
			if _, err := to.Write(line); err != nil {
				return err
			}
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
	}
}
