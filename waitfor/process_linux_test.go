//go:build integration

package waitfor_test

import (
	"context"
	"fmt"
	"io"
	"os"
	"runtime"
	"strconv"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure/internal/testbed/netns"
	"github.com/ensure/ensure/waitfor"
)

func init() {
	if os.Getenv(childVariable) != "" {
		runtime.LockOSThread() // so that the child's steps run on its main thread
	}
	// end-main-thread makes the process look like a zombie, while its other threads live on.
	childSteps["end-main-thread"] = func(string) { _, _, _ = syscall.Syscall(syscall.SYS_EXIT, 0, 0, 0) }
	childSteps["check-exited"] = func(pid string) {
		number, _ := strconv.Atoi(pid)
		result, err := waitfor.Check(context.Background(), waitfor.ProcessExited{PID: number})
		fmt.Println(result.Met, err)
	}
}

func TestAProcessWhoseMainThreadHasEndedIsRunning(t *testing.T) {
	child, release := startChild(t, io.Discard, "end-main-thread")
	release()
	play(t, waitfor.FileMatches{Path: fmt.Sprintf("/proc/%d/status", child.Process.Pid), Pattern: "zombie"})
	play(t, waitfor.ProcessExited{PID: child.Process.Pid}, nothing, func() { require.NoError(t, child.Process.Kill()) })
}

func TestAReusedPIDIsAnotherProcess(t *testing.T) {
	netns.RunWithOwnProcesses(t, func() {
		last := 4999
		start := func() (pid int, end func()) {
			sysctl(t, "kernel/ns_last_pid", strconv.Itoa(last))
			pid, err := syscall.ForkExec("/bin/sleep", []string{"sleep", "600"}, nil)
			require.NoError(t, err)
			return pid, func() {
				require.NoError(t, syscall.Kill(pid, syscall.SIGKILL))
				_, err := syscall.Wait4(pid, nil, 0, nil)
				require.NoError(t, err)
			}
		}
		pid, end := start()
		play(t, waitfor.ProcessExited{PID: pid}, func() {
			// A new thread of this process can take the ID first, which reuses the ID just as well.
			end()
			last = pid - 1
			start()
			require.NoError(t, syscall.Kill(pid, 0), "the ID has been reused")
		})
	})
}

func TestAHiddenProcessHasNotExited(t *testing.T) {
	netns.RunWithOwnProcesses(t, func() {
		require.NoError(t, syscall.Mount("proc", "/proc", "proc", 0, "hidepid=2"))
		command := childCommand(t, "nobody", "check-exited=1", "check-exited=30000")
		command.Pattern = `(.*)\n(.*)`
		assert.Equal(t, []string{"false check process 1 to exit: process 1: it exists, but /proc does not show it", "true <nil>"}, check(t, command).Groups)
	})
}
