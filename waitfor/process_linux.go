package waitfor

import (
	"bytes"
	"errors"
	"io"
	"os"
	"strconv"
	"syscall"
)

// processHandle is an open /proc/PID/stat, which fails with ESRCH once its own process has been reaped.
type processHandle struct{ stat *os.File }

// openProcess returns nil if there is no such process.
func openProcess(pid int) (*processHandle, error) {
	stat, err := os.Open("/proc/" + strconv.Itoa(pid) + "/stat")
	switch {
	case err == nil:
		return &processHandle{stat}, nil
	case errors.Is(syscall.Kill(pid, 0), syscall.ESRCH): // procfs may hide other users' processes, but kill does not
		return nil, nil
	case isAbsent(err):
		return nil, errors.New("it exists, but /proc does not show it")
	default:
		return nil, err
	}
}

func (h *processHandle) exited() (bool, error) {
	var buffer [1024]byte
	n, err := h.stat.ReadAt(buffer[:], 0)
	if errors.Is(err, syscall.ESRCH) {
		return true, nil
	} else if err != nil && !errors.Is(err, io.EOF) {
		return false, err
	}
	// The fields follow the program's name, which is in parentheses and may hold any character.
	const state, threads = 0, 17
	fields := bytes.Fields(buffer[bytes.LastIndexByte(buffer[:n], ')')+1 : n])
	if len(fields) <= threads {
		return false, errors.New(h.stat.Name() + " does not describe a process")
	}
	// The state is the main thread's. Until the other threads have ended too, the process keeps its ports.
	return string(fields[state]) == "Z" && string(fields[threads]) == "1", nil
}

func (h *processHandle) close() { _ = h.stat.Close() }
