package swarmtest

import (
	"bytes"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/docker/docker/pkg/stdcopy"
)

// script is what the tasks of an image do.
type script struct {
	output   string
	exitCode int
}

// ScriptImage makes every later task of an image print the output, on this daemon and all of its peers. Spell the
// image as the service stores it. With a non-zero exit code, the task then fails with that code. With zero, a job's
// task completes and any other task goes on running.
func (s *Server) ScriptImage(image, output string, exitCode int) {
	defer s.lock()()
	n := s.daemon.network
	if n.scripts == nil {
		n.scripts = map[string]script{}
	}
	n.scripts[image] = script{output, exitCode}
}

// stream is a response that is not JSON.
type stream []byte

func (c *cluster) serviceLogs(r request) (any, *Fault) {
	s, failure := find("service", c.Services, r.id, (*service).identify)
	if failure != nil {
		return nil, failure
	}
	return logOf(r, keep(c.Tasks, func(t *task) bool { return t.ServiceID == s.ID })...), nil
}

func (c *cluster) taskLogs(r request) (any, *Fault) {
	t, failure := find("task", c.Tasks, r.id, func(t *task) (id, name string) { return t.ID, t.ID })
	if failure != nil {
		return nil, failure
	}
	return logOf(r, t), nil
}

// logOf gives every line the time of its task's creation, and ends a followed log too.
func logOf(r request, tasks ...*task) stream {
	var log bytes.Buffer
	since, _ := strconv.ParseFloat(r.query.Get("since"), 64)
	tail, _ := strconv.Atoi(r.query.Get("tail"))
	for _, t := range keep(tasks, func(t *task) bool { return float64(t.CreatedAt.Unix()+1) > since }) {
		var to io.Writer = &log
		if !t.Spec.ContainerSpec.TTY {
			to = stdcopy.NewStdWriter(&log, stdcopy.Stdout)
		}
		lines := keep(strings.SplitAfter(t.output, "\n"), func(line string) bool { return line != "" })
		if tail > 0 {
			lines = lines[max(0, len(lines)-tail):]
		}
		for _, line := range lines {
			if r.flag("timestamps") {
				line = t.CreatedAt.UTC().Format(time.RFC3339Nano) + " " + line
			}
			_, _ = io.WriteString(to, line) // to memory
		}
	}
	return log.Bytes()
}
