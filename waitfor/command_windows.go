package waitfor

import (
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"unsafe"

	"golang.org/x/sys/windows"

	"github.com/ensure/ensure/internal/errs"
)

// startGroup starts a command in a job of its own, and returns a function that kills the job.
func startGroup(cmd *exec.Cmd) (kill func(), err error) {
	// Windows drops a name's trailing dots and spaces.
	if extension := strings.ToLower(filepath.Ext(strings.TrimRight(cmd.Path, ". "))); extension == ".bat" || extension == ".cmd" {
		return nil, errs.Invalid("args", "Windows would run a batch file through a shell; if you mean that, begin with cmd.exe and /c")
	}
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return nil, fmt.Errorf("create a job: %w", err)
	}
	kill = func() {
		_ = windows.TerminateJobObject(job, 1)
		_ = windows.CloseHandle(job)
	}
	// The process starts suspended, so that it can start no child before it is in the job.
	cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: windows.CREATE_SUSPENDED | windows.CREATE_NEW_PROCESS_GROUP}
	if err := cmd.Start(); err != nil {
		kill()
		return nil, err
	}
	var assignErr error
	err = cmd.Process.WithHandle(func(process uintptr) { assignErr = windows.AssignProcessToJobObject(job, windows.Handle(process)) })
	if err = errors.Join(err, assignErr); err == nil {
		err = resume(uint32(cmd.Process.Pid)) //nolint:gosec // a process ID fits
	}
	if err != nil {
		_, _ = cmd.Process.Kill(), cmd.Wait()
		kill()
		return nil, fmt.Errorf("put the program in a job: %w", err)
	}
	return kill, nil
}

// resume resumes the threads of a suspended process. Package exec does not give out the first thread's handle.
func resume(pid uint32) error {
	snapshot, err := windows.CreateToolhelp32Snapshot(windows.TH32CS_SNAPTHREAD, 0)
	if err != nil {
		return err
	}
	defer func() { _ = windows.CloseHandle(snapshot) }()
	entry := windows.ThreadEntry32{Size: uint32(unsafe.Sizeof(windows.ThreadEntry32{}))}
	for err = windows.Thread32First(snapshot, &entry); err == nil; err = windows.Thread32Next(snapshot, &entry) {
		if entry.OwnerProcessID != pid {
			continue
		}
		thread, err := windows.OpenThread(windows.THREAD_SUSPEND_RESUME, false, entry.ThreadID)
		if err != nil {
			return err
		}
		_, err = windows.ResumeThread(thread)
		if err := errors.Join(err, windows.CloseHandle(thread)); err != nil {
			return err
		}
	}
	if errors.Is(err, windows.ERROR_NO_MORE_FILES) {
		return nil
	}
	return err
}
