// Package netns runs a test in a network namespace of its own, where there is only loopback.
package netns

import (
	"os"
	"os/exec"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

const marker = "ENSURE_TEST_IN_NETNS"

// Run starts the test binary again in a new namespace, and there calls test.
func Run(t *testing.T, test func()) {
	t.Helper()
	run(t, 0, test)
}

// RunWithOwnProcesses is Run for a test that also gets its own process IDs, mounts and /proc.
func RunWithOwnProcesses(t *testing.T, test func()) {
	t.Helper()
	run(t, syscall.CLONE_NEWPID|syscall.CLONE_NEWNS, func() {
		require.NoError(t, syscall.Mount("", "/", "", syscall.MS_REC|syscall.MS_PRIVATE, ""))
		require.NoError(t, syscall.Mount("proc", "/proc", "proc", 0, ""))
		test()
	})
}

func run(t *testing.T, namespaces uintptr, test func()) {
	t.Helper()
	if os.Getenv(marker) == t.Name() {
		require.NoError(t, LoopbackUp())
		test()
		return
	}
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run", "^"+t.Name()+"$") //nolint:gosec // this very binary
	cmd.Env = append(os.Environ(), marker+"="+t.Name())
	Isolate(cmd)
	cmd.SysProcAttr.Cloneflags |= namespaces
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, "this needs root or user namespaces\n%s", output)
	require.Contains(t, string(output), "--- PASS: "+t.Name())
	t.Logf("%s", output)
}

// Isolate makes cmd start in a new namespace.
func Isolate(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET}
	if os.Geteuid() != 0 {
		cmd.SysProcAttr.Cloneflags |= syscall.CLONE_NEWUSER
		cmd.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}
		cmd.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}}
	}
}

// LoopbackUp turns on the loopback of a new namespace.
func LoopbackUp() error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Close(fd) }()
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP)
	return unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, request)
}
