package waitfor

import (
	"context"
	"fmt"
	"math"
	"strconv"
)

// ProcessExited holds when a process has exited, or if there is no process with its ID. The process need
// not be a child of the caller. A zombie has exited, and the wait never reaps it, so [os/exec.Cmd.Wait] still
// gets its status.
//
// The wait follows the process that has the ID when the wait begins. If the ID is given to a new process after
// that, the condition holds. A process that the caller may not inspect does not count as exited.
type ProcessExited struct {
	_ [0]func()

	// PID is the process's ID. It is required.
	PID int
}

func (c ProcessExited) describe(bool) string { return "process " + strconv.Itoa(c.PID) + " to exit" }

func (c ProcessExited) prepare(_ context.Context, w *wait) *node {
	p := &process{pid: c.PID}
	w.closers = append(w.closers, p.close)
	if c.PID < 1 || c.PID > math.MaxInt32 {
		w.addProblem("pid", "%d is not a process ID", c.PID)
	} else if !w.validateOnly {
		_, _ = p.exited() // to take hold of the process before Options.Delay; the first poll repeats any error
	}
	return leaf(func(context.Context) observation {
		exited, err := p.exited()
		seen := observation{met: exited}
		if err != nil {
			seen = failedPoll(fmt.Errorf("process %d: %w", c.PID, err))
		} else if !exited {
			seen.detail = "process " + strconv.Itoa(c.PID) + " is running"
		}
		seen.pace = fastPace
		return seen
	})
}

// process follows one process through a handle, which never comes to mean another process with the same ID.
type process struct {
	pid    int
	handle *processHandle // nil until it has been opened
	gone   bool
}

func (p *process) exited() (exited bool, err error) {
	if p.handle == nil && !p.gone {
		if p.handle, err = openProcess(p.pid); err != nil {
			return false, err
		}
		p.gone = p.handle == nil
	}
	if !p.gone {
		p.gone, err = p.handle.exited()
	}
	return p.gone, err
}

func (p *process) close() {
	if p.handle != nil {
		p.handle.close()
	}
}
