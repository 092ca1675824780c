package waitfor

import (
	"errors"

	"golang.org/x/sys/windows"
)

// processHandle keeps Windows from giving the process's ID to another process.
type processHandle struct{ handle windows.Handle }

// openProcess returns nil if there is no such process.
func openProcess(pid int) (*processHandle, error) {
	handle, err := windows.OpenProcess(windows.SYNCHRONIZE, false, uint32(pid)) //nolint:gosec // validated
	switch {
	case errors.Is(err, windows.ERROR_INVALID_PARAMETER):
		return nil, nil
	case err != nil:
		return nil, err
	default:
		return &processHandle{handle}, nil
	}
}

func (h *processHandle) exited() (bool, error) {
	event, err := windows.WaitForSingleObject(h.handle, 0)
	return err == nil && event == windows.WAIT_OBJECT_0, err
}

func (h *processHandle) close() { _ = windows.CloseHandle(h.handle) }
