//go:build darwin || dragonfly || freebsd || netbsd || openbsd

package waitfor

import (
	"errors"

	"golang.org/x/sys/unix"
)

// processHandle is a kqueue that gets an event when the process exits.
type processHandle struct{ queue int }

// openProcess returns nil if there is no such process. For a zombie, either there is no such process or the
// event comes at once, depending on the system.
func openProcess(pid int) (*processHandle, error) {
	queue, err := unix.Kqueue() // a child does not inherit a kqueue
	if err != nil {
		return nil, err
	}
	exit := unix.Kevent_t{Fflags: unix.NOTE_EXIT}
	unix.SetKevent(&exit, pid, unix.EVFILT_PROC, unix.EV_ADD)
	if _, err = unix.Kevent(queue, []unix.Kevent_t{exit}, nil, nil); err == nil {
		return &processHandle{queue}, nil
	}
	_ = unix.Close(queue)
	if errors.Is(err, unix.ESRCH) {
		return nil, nil
	}
	return nil, err
}

func (h *processHandle) exited() (bool, error) {
	events, err := unix.Kevent(h.queue, nil, make([]unix.Kevent_t, 1), &unix.Timespec{})
	if errors.Is(err, unix.EINTR) {
		return false, nil
	}
	return events > 0, err
}

func (h *processHandle) close() { _ = unix.Close(h.queue) }
