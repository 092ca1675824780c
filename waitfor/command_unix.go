//go:build unix

package waitfor

import (
	"os/exec"
	"syscall"
)

// startGroup starts a command in a process group of its own, and returns a function that kills the group.
func startGroup(cmd *exec.Cmd) (kill func(), err error) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	// The group's ID is not given to a new process while the group has a member.
	return func() { _ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }, nil
}
